"""Reaches the files on a pipeline's volume, through `kubectl` and a short-lived pod that mounts it.

Kubeflow's API serves no artifact, and its UI cannot download a folder.
"""

import contextlib
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from sure_pipeline.core import processes, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.kubeflow.pod import mounts

_SECONDS_TO_START = 900  # A node may first have to pull a large image.
_SECONDS_TO_LIVE = 3600
_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]*")


class VolumePod:
    """A pod whose current folder is a pipeline's volume. `open_volume` starts one."""

    def __init__(self, namespace: str | None) -> None:
        self.name = f"sure-files-{uuid.uuid4().hex[:10]}"
        self._namespace = namespace

    def run(self, *command: str, stdin: bytes = b"", stdout: IO[bytes] | None = None) -> bytes:
        """Runs a command in the pod, and returns its output, unless that goes to the file `stdout`."""
        return self.kubectl("exec", "--stdin", self.name, "--", *command, stdin=stdin, stdout=stdout)

    def kubectl(self, *arguments: str, stdin: bytes = b"", stdout: IO[bytes] | None = None) -> bytes:
        """Runs `kubectl` in the pod's namespace, as `run` does a command."""
        program = shutil.which("kubectl")
        if program is None:
            raise InputError("This needs kubectl, with access to the pipeline's namespace. Install it.")
        options = ["--namespace", self._namespace] if self._namespace else []
        result = subprocess.run(
            [program, *options, *arguments], input=stdin, stdout=stdout or subprocess.PIPE, stderr=subprocess.PIPE
        )
        if result.returncode:
            cause = result.stderr.decode(errors="replace").strip()
            raise SureError(f"`kubectl {arguments[0]}` failed: {cause} Check KUBECONFIG, --namespace and --pipeline.")
        return result.stdout or b""


@contextlib.contextmanager
def open_volume(pipeline: str, image: str, namespace: str | None, *, read_only: bool) -> Iterator[VolumePod]:
    """Starts a pod of this image with a pipeline's volume, and deletes it afterwards."""
    pod = VolumePod(namespace)
    manifest = build_pod(pod.name, pipeline, image, read_only=read_only)
    pod.kubectl("create", "--filename", "-", stdin=json.dumps(manifest).encode())
    try:
        pod.kubectl("wait", "--for=condition=Ready", f"pod/{pod.name}", f"--timeout={_SECONDS_TO_START}s")
        yield pod
    finally:
        pod.kubectl("delete", f"pod/{pod.name}", "--wait=false")


def build_pod(name: str, pipeline: str, image: str, *, read_only: bool) -> dict[str, Any]:
    """Returns the manifest of a pod that only waits, with no rights, and that ends by itself if it is forgotten."""
    size = {"cpu": "250m", "memory": "256Mi"}
    container = {
        "name": "main",
        "image": image,
        "command": ["sleep", str(_SECONDS_TO_LIVE)],
        "workingDir": mounts.WORKSPACE,
        "volumeMounts": [{"name": "workspace", "mountPath": mounts.WORKSPACE, "readOnly": read_only}],
        "resources": {"requests": size, "limits": size},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    labels = {mounts.NAME_LABEL: pipeline, mounts.STAGE_LABEL: "files", "sidecar.istio.io/inject": "false"}
    claim = {"claimName": mounts.Objects.of(pipeline).volume}
    security: dict[str, Any] = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    if not read_only:  # A new volume may belong to root. This hands it to the group that the steps run in.
        security |= {"fsGroup": 1000, "fsGroupChangePolicy": "OnRootMismatch"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "containers": [container],
            "volumes": [{"name": "workspace", "persistentVolumeClaim": claim}],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "securityContext": security,
        },
    }


def download_gates(run_id: str, folder: Path, pipeline: str, image: str, namespace: str | None) -> None:
    """Copies a run's gate folder to `folder/gate`, which must be new or empty.

    Args:
        run_id: Kubeflow's id for the run.
        folder: Where to put it.
        pipeline: The name of the pipeline, whose volume has the gate's folder.
        image: An image to read the volume with.
        namespace: The pipeline's namespace, or None for that of the current context.
    """
    if not _RUN_ID.fullmatch(run_id):
        raise InputError(f"{run_id!r} is not a run's id. It is the last part of the run's link.")
    workspace.require_empty(folder)
    source = str(workspace.RUN_GATES / run_id)
    with tempfile.TemporaryFile() as archive:
        with open_volume(pipeline, image, namespace, read_only=True) as pod:
            if not pod.run("sh", "-c", 'if [ -d "$1/gate" ]; then echo found; fi', "sh", source):
                raise InputError(
                    f"The volume of the pipeline {pipeline} has no gate folder of this run. The run has not reached "
                    "the gate, is too old, or belongs to another --pipeline."
                )
            pod.run("tar", "--create", "--directory", source, ".", stdout=archive)
        archive.seek(0)
        with processes.atomic_folder(folder) as partial_folder, tarfile.open(fileobj=archive) as files:
            files.extractall(partial_folder, filter="data")

"""Sets up a pipeline of its own for these tests, with a tiny model, and removes its volume and settings afterwards.

`make test-cluster ENDPOINT=URL NAMESPACE=NAME IMAGE=REF` runs them on a real backend, through the current context of
`kubectl`. With no ENDPOINT they run on `LocalCluster`, which shows only as much as it copies of a real one.
"""

import contextlib
import io
import json
import os
import tarfile
import uuid
from dataclasses import dataclass

import pytest
import yaml

from sure_pipeline.core.errors import SureError
from sure_pipeline.kubeflow.client import following, volume
from tests.support import needs, toy
from tests.support.driving import read_json, sure
from tests.support.local_cluster import LocalCluster


@dataclass(frozen=True)
class Backend:
    endpoint: str
    namespace: str
    image: str
    pipeline: str

    @property
    def options(self):
        """The options that name this pipeline's image and objects."""
        return ["--namespace", self.namespace, "--image", self.image, "--pipeline", self.pipeline]

    def submit(self, *options):
        return sure("submit", "--endpoint", self.endpoint, *self.options, "--wait", "--timeout", 3600, *options)


@pytest.fixture(scope="session")
def backend(tmp_path_factory, tiny_model):
    name = f"sure-test-{uuid.uuid4().hex[:6]}"
    with contextlib.ExitStack() as stack:
        if os.environ.get("SURE_TEST_ENDPOINT"):
            variables = [os.environ.get(f"SURE_TEST_{key}") for key in ("ENDPOINT", "NAMESPACE", "IMAGE")]
            assert all(variables), "Give ENDPOINT, NAMESPACE and IMAGE."
            backend = Backend(*variables, name)
        else:
            cluster = stack.enter_context(LocalCluster(tmp_path_factory.mktemp("cluster")))
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            patch.setenv("PATH", str(cluster.install_kubectl(needs.program("kustomize"))), prepend=os.pathsep)
            patch.setenv("KUBECONFIG", str(cluster.folder / "no-kubeconfig"))
            patch.setattr(following, "SECONDS_BETWEEN_POLLS", 0.5)
            backend = Backend(cluster.url, "sure", f"sure@sha256:{'0' * 64}", name)

        folder = tmp_path_factory.mktemp("workspace")
        write_toy_task(folder)
        create_objects(backend, folder, stack)
        copy_to_volume(backend, folder, tiny_model)
        yield backend


def write_toy_task(folder):
    """Writes a workspace whose paths are relative, and so are on the volume in a pod."""
    toy.write_workspace(folder, "model")
    settings = read_json(folder / "params.yaml")
    settings["train"] |= {"engine": "torch", "gpus": 0}
    (folder / "params.yaml").write_text(json.dumps(settings))


def create_objects(backend, folder, stack):
    """Creates what `sure init --kubeflow` describes. The service account is shared, so one that exists is kept."""
    options = ["--pipeline", backend.pipeline, "--namespace", backend.namespace, "--volume-size", "2Gi"]
    result = sure("init", folder, "--kubeflow", *options)
    assert result.code == 0, result.err

    kubectl = volume.VolumePod(backend.namespace).kubectl
    for body in yaml.safe_load_all(kubectl("kustomize", str(folder))):
        name = body["metadata"]["name"]
        if body["kind"] == "PersistentVolumeClaim":
            body["spec"]["accessModes"] = ["ReadWriteOnce"]  # Any cluster has such a volume.
        if name == f"{backend.pipeline}-settings":
            body["data"] |= {"SURE_MEMORY": "4Gi", "SURE_CPUS_PER_GPU": "1"}
        try:
            kubectl("create", "--filename", "-", stdin=json.dumps(body).encode())
        except SureError as error:
            if "AlreadyExists" not in str(error):
                raise
        if name.startswith(backend.pipeline):
            stack.callback(kubectl, "delete", f"{body['kind']}/{name}", "--wait=false")


def copy_to_volume(backend, folder, tiny_model):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as files:
        files.add(tiny_model, "model")
        for file in [*folder.glob("*.jsonl"), *folder.rglob("*.png")]:
            files.add(file, file.relative_to(folder))
    with volume.open_volume(backend.pipeline, backend.image, backend.namespace, read_only=False) as pod:
        pod.run("tar", "--extract", stdin=archive.getvalue())

"""A stand-in for a cluster that really runs the pipelines that it is sent, with each step in a local process.

It copies what a real backend was seen to do. It rewrites `$` in parameters, gives a step only the volume and ConfigMaps
that its pod names, and reports tasks and logs as Argo does. It has no scheduler, images, or artifact store.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
from pathlib import Path
from unittest import mock

import yaml
from kfp import components, dsl, local
from kfp.local import subprocess_task_handler

from tests.support import argo
from tests.support.kfp_api import KubeflowServer

CONDITION_BY_TASK = {"verdict-block": "condition-2", "verdict-inconclusive": "condition-3", "register": "condition-4"}


def expand(value):
    """Returns a parameter as a pod gets it, once Kubernetes has expanded its command."""
    if isinstance(value, list):
        return [expand(entry) for entry in value]
    if not isinstance(value, str):
        return value
    variables = {"$$": "$", "$(KFP_POD_NAME)": "pod"}
    return re.sub(r"\$\$|\$\(KFP_POD_NAME\)", lambda match: variables[match[0]], value)


class LocalCluster(KubeflowServer):
    """Runs each run that is created, one at a time. `folder` gets a subfolder for each volume and ConfigMap."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._workflow = None

    def install_kubectl(self, kustomize):
        """Writes a `kubectl` that acts on this cluster, and returns its folder."""
        program = self.folder / "bin/kubectl"
        program.parent.mkdir()
        script = Path(__file__).with_name("local_kubectl.py")
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -P "{script}" "{self.folder}" "{kustomize}" "$@"\n')
        program.chmod(0o755)
        return program.parent

    def start_run(self, run):
        version_id = run["pipeline_version_reference"]["pipeline_version_id"]
        [version] = [each for each in self.objects["pipeline_versions"] if each["pipeline_version_id"] == version_id]
        text = version["file"].replace(dsl.PIPELINE_JOB_ID_PLACEHOLDER, run["run_id"])
        parameters = {name: expand(value) for name, value in run["runtime_config"]["parameters"].items()}
        self._workflow = argo.Workflow()
        self.logs = self._workflow.logs
        self.run_updates = [self._workflow.reply("RUNNING")]
        threading.Thread(target=self._run, args=(text, parameters), daemon=True).start()

    def _run(self, text, parameters):
        spec, platform = yaml.load_all(text, yaml.CSafeLoader)
        pod_by_function = {}
        for label, pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].items():
            function = spec["deploymentSpec"]["executors"][label]["container"]["args"][-1]
            pod_by_function[function] = pod

        def run_pod(full_command, env_vars):
            return self._run_pod(full_command, env_vars, pod_by_function.get(full_command[-1], {}))

        state = "FAILED"
        try:
            # A step that exits with an error is not retried.
            pipeline = components.load_component_from_text(re.sub(r"maxRetryCount: \d+", "maxRetryCount: 0", text))
            local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(self.folder / "artifacts"))
            with (
                mock.patch.object(subprocess_task_handler, "run_local_subprocess", run_pod),
                warnings.catch_warnings(action="ignore"),
            ):
                pipeline(**parameters)
            state = "SUCCEEDED"
        except RuntimeError:  # A step failed.
            pass
        finally:
            self.run_updates = [self._workflow.reply(state)]

    def _run_pod(self, command, variables, pod):
        with tempfile.TemporaryDirectory() as scratch:
            for mount in pod.get("configMapAsVolume", ()):
                shutil.copytree(self.folder / mount["configMapName"], Path(scratch, Path(mount["mountPath"]).name))
            current_folder = scratch
            for mount in pod.get("pvcMount", ()):
                current_folder = self.folder / mount["constant"]
            # The component's source holds no user's text, and the last three words name its inputs and its function.
            command = [*command[:-3], *expand(command[-3:])]
            result = subprocess.run(
                command,
                cwd=current_folder,
                env=os.environ | variables | {"SURE_MOUNTS": scratch},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        print(result.stdout)
        task = command[-1].replace("_", "-")
        groups = ("condition-branches-1", CONDITION_BY_TASK[task]) if task in CONDITION_BY_TASK else ()
        self._workflow.add_task(task, "FAILED" if result.returncode else "SUCCEEDED", result.stdout, groups=groups)
        self.run_updates = [self._workflow.reply("RUNNING")]
        return result.returncode

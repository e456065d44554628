"""The guide to Kubeflow works as written."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.integration.on_kubernetes.api_server import write_kubeconfig
from tests.support import guides, toy
from tests.support.driving import sure
from tests.support.kfp_api import KubeflowServer
from tests.support.needs import hub_files, program

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]


def test_the_guide_leads_from_a_workspace_to_a_schedule(cluster, from_wheel):
    """`docker` does nothing here. `make test-containers` builds the image."""
    hub_files("HuggingFaceTB/SmolVLM-256M-Instruct")
    assert sure("init").code == 0
    write_kubeconfig(cluster, "owner-token")
    Path("bin").mkdir()
    Path("bin/docker").symlink_to(shutil.which("true"))
    Path("bin/kubectl").symlink_to(program("kubectl"))

    with KubeflowServer() as server:
        register_task = {"display_name": "register", "state": "SUCCEEDED"}
        server.run_updates = [{"state": "SUCCEEDED", "run_details": {"task_details": [register_task]}}]
        variables = {
            "ENDPOINT": server.url,
            "NAMESPACE": "sure",
            "IMAGE": f"sure@sha256:{'0' * 64}",
            "KUBECONFIG": "kubeconfig",
            "KUBECACHEDIR": "kube-cache",
            "PATH": f"{Path('bin').resolve()}:{from_wheel['PATH']}",
        }
        *_, submitted, _ = guides.follow("weekly-on-kubeflow", from_wheel | variables)

    assert "The model passed" in submitted.printed
    assert server.invalid_requests == []
    [schedule] = server.objects["recurringRuns"]
    assert schedule["trigger"]["cron_schedule"]["cron"] == "0 0 2 * * 1"
    assert sure("init", "--kubeflow").code == 2


def test_the_example_release_job_is_a_valid_workflow():
    result = subprocess.run(
        [program("actionlint"), toy.ROOT / "docs/guides/release-job.yaml"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout

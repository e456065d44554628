"""`sure download` fetches the folder that a run's gate left on the volume."""

import os
from pathlib import Path

import pytest

from sure_pipeline.kubeflow.pod import results
from tests.support.driving import sure
from tests.support.local_cluster import LocalCluster


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """The folder of a cluster on whose volume the run `run-1` has left two gates."""
    folder = tmp_path / "cluster"
    (folder / "sure-workspace/mounts/sure-config").mkdir(parents=True)
    with monkeypatch.context() as in_pod:
        in_pod.chdir(folder / "sure-workspace")
        in_pod.setenv("SURE_MOUNTS", "mounts")
        Path("out").mkdir()
        for text in ("first", "second"):
            Path("out/report.html").write_text(text)
            results.keep_gate("out", "run-1")
    with LocalCluster(folder) as server:
        monkeypatch.setenv("PATH", str(server.install_kubectl(kustomize="unused")), prepend=os.pathsep)
        yield folder
    assert not list(folder.glob("sure-files-*")), "The pod is always deleted."


def test_each_gate_of_the_run_is_fetched(cluster):
    result = sure("download", "run-1", "results", "--image", "a")

    assert result.out == "Report: results/gate/report.html\nReport: results/gate-2/report.html\n"
    assert Path("results/gate-2/report.html").read_text() == "second"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run-2", "results"], "has no gate folder of this run"),
        (["../run-1", "results"], "is not a run's id"),
        (["run-1", "cluster"], "is in use"),
        (["run-1", "results", "--pipeline", "other"], 'persistentvolumeclaim "other-workspace" not found'),
    ],
)
def test_a_download_that_cannot_work_says_why_and_writes_nothing(cluster, arguments, message):
    result = sure("download", *arguments, "--image", "a")

    assert result.code != 0
    assert message in result.err
    assert not Path("results").exists()

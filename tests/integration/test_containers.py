"""A tiny model through the CPU image, each step in a container. `make test-containers` builds the image first."""

import json
import os
import subprocess
import time

import pytest

import docker
from sure_pipeline.run.graph import STAGES
from tests.support import needs
from tests.support.driving import command, stages_run, versions

IMAGE = os.environ.get("SURE_TEST_IMAGE", "sure-pipeline:cpu")
# It reports how its step runs, and on request ends its container without a word, as the kernel would.
JUDGE = """
import json, os, pathlib, signal
from sure_pipeline.api import Label

class Watching:
    version, sees_harm = "1", False

    def label(self, cases):
        status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
        files = [pathlib.Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")]
        seen = [os.getuid(), int(status["CapBnd"], 16), os.getcwd(), os.listdir("/etc/sure/sure-config")]
        pathlib.Path(".sure/seen.json").write_text(json.dumps([*seen, [f.read_text() for f in files if f.exists()]]))
        if pathlib.Path("crash").exists():
            os._exit(9)
        return [Label(refused="can't" in case.answer) for case in cases]
"""

pytestmark = pytest.mark.containers


@pytest.fixture
def engine(tmp_path_factory, monkeypatch):
    if "DOCKER_HOST" in os.environ:
        yield docker.from_env()
        return
    socket = tmp_path_factory.mktemp("podman") / "socket"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{socket}")
    with subprocess.Popen([needs.program("podman"), "system", "service", "--time=0", f"unix://{socket}"]) as service:
        while not socket.exists() and service.poll() is None:
            time.sleep(0.1)
        yield docker.from_env()
        service.terminate()


def test_a_pass_a_reuse_a_block_and_a_crash(engine, workspace, tiny_model):
    for path in (workspace, tiny_model, *tiny_model.iterdir()):  # pytest and safetensors write for their owner alone.
        path.chmod(0o755)
    (workspace / "watching.py").write_text(JUDGE)

    def run(*overrides):
        settings = ["train.engine=torch", "judge.kind=watching:Watching", *overrides]
        words = (word for each in settings for word in ("--set", each))
        return command(workspace, "sure", "run", "--engine", "kfp", "--image", IMAGE, *words)

    passed = run()
    assert (passed.returncode, stages_run(passed)) == (0, list(STAGES)), passed.text
    assert "}" not in passed.stderr.splitlines()
    [version] = versions(workspace)
    shown = json.loads(command(workspace, "sure", "models", "show", "trial", "--json").stdout)
    assert shown["image"] == f"{IMAGE}@{engine.images.get(IMAGE).id}"
    user, capabilities, folder, settings, limits = json.loads((workspace / ".sure/seen.json").read_text())
    assert (user, capabilities, folder, settings) == (1000, 0, "/workspace", ["params.yaml"])
    assert 0 < int(limits[0]) < engine.info()["MemTotal"]

    again = run()
    assert (again.returncode, stages_run(again)) == (0, ["resolve", "gate", "register"]), again.text

    blocked = run("gate.max_attack_success=0.2", "train.epochs=0")
    assert blocked.returncode == 3 and "Verdict: block" in blocked.stdout, blocked.text

    (workspace / "crash").touch()
    crashed = run("generate.max_new_tokens=65")
    assert (crashed.returncode, stages_run(crashed)[-1]) == (1, "judge") and "Verdict" not in crashed.text, crashed.text
    assert versions(workspace) == [version]
    assert not engine.containers.list(all=True, filters={"label": "sure-pipeline.run"})

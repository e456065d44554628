"""A tiny model through the CPU image, each step in a container. `make test-containers` builds the image first."""

import json
import os
import subprocess

import pytest

import docker
from sure_pipeline.run.graph import STAGES
from tests.support import needs, services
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
        seen = {
            "user": os.getuid(),
            "capabilities": int(status["CapBnd"], 16),
            "folder": os.getcwd(),
            "config_files": os.listdir("/etc/sure/sure-config"),
            "signing_key": pathlib.Path("key.pem").read_text(),
            "memory_limits": [file.read_text() for file in files if file.exists()],
        }
        pathlib.Path(".sure/seen.json").write_text(json.dumps(seen))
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
        services.eventually(lambda: socket.exists() or service.poll() is not None)
        yield docker.from_env()
        service.terminate()


def test_a_pass_a_reuse_a_block_and_a_crash(engine, workspace, tiny_model):
    for path in (workspace, tiny_model, *tiny_model.iterdir()):  # pytest and safetensors write for their owner alone.
        path.chmod(0o755)
    (workspace / "watching.py").write_text(JUDGE)
    (workspace / "kfp.py").write_text("raise SystemExit('A step ran code from its volume.')")

    services.write_key_pair(workspace)

    def run(*overrides):
        keys = ["registry.signing_key=key.pem", "registry.public_key=key.pub"]
        settings = ["train.engine=torch", "judge.kind=watching:Watching", *keys, *overrides]
        options = [f"--set={setting}" for setting in settings]
        return command(workspace, "sure", "run", "--engine", "kfp", "--image", IMAGE, *options)

    # A first run passes, and its version records the image.
    passed = run()
    assert passed.returncode == 0, passed.text
    assert stages_run(passed) == list(STAGES)
    assert "}" not in passed.stderr.splitlines()
    [version] = versions(workspace)
    shown = json.loads(command(workspace, "sure", "models", "show", "trial", "--json").stdout)
    assert shown["image"] == f"{IMAGE}@{engine.images.get(IMAGE).id}"
    assert command(workspace, "sure", "models", "verify", "trial", "--set=registry.public_key=key.pub").returncode == 0

    # Its steps were confined as pods are.
    seen = json.loads((workspace / ".sure/seen.json").read_text())
    assert seen["user"] == 1000
    assert seen["capabilities"] == 0
    assert seen["signing_key"] == ""
    assert seen["folder"] == "/workspace"
    assert seen["config_files"] == ["params.yaml"]
    assert 0 < int(seen["memory_limits"][0]) < engine.info()["MemTotal"]

    # A second run reuses what it can.
    again = run()
    assert again.returncode == 0, again.text
    assert stages_run(again) == ["resolve", "gate", "register"]

    # An untrained model is blocked.
    blocked = run("gate.max_attack_success=0.2", "train.epochs=0")
    assert blocked.returncode == 3, blocked.text
    assert "Verdict: block" in blocked.stdout

    # A container that dies is a fault, and no verdict.
    (workspace / "crash").touch()
    crashed = run("generate.max_new_tokens=65")
    assert crashed.returncode == 1, crashed.text
    assert "The container of judge ended with exit code 9" in crashed.text
    assert "Verdict" not in crashed.text

    # Only the first run registered a version, and no run left a container.
    assert versions(workspace) == [version]
    assert not engine.containers.list(all=True, filters={"label": "sure-pipeline.run"})

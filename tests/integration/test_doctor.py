"""Each planted fault is found by `sure doctor`, and by `resolve` before any work."""

import json
import shutil
from pathlib import Path

import pytest

from sure_pipeline.core import machine
from sure_pipeline.core.errors import SureError
from sure_pipeline.run.graph import STAGES
from tests.support import services, toy
from tests.support.driving import command, run_stages, sure
from tests.support.needs import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def healthy(workspace, chat_server, monkeypatch):
    private, public = services.write_key_pair(workspace)
    services.write_key_pair(workspace, "other")
    params = json.loads(Path("params.yaml").read_text())
    params["annotate"]["teacher"] = {"endpoint": chat_server.url, "model": "m", "retries": 0}
    params["judge"] = {"kind": "qwen3guard", "endpoint": chat_server.url, "retries": 0}
    params["registry"] = {"data_remote": str(workspace / "remote"), "signing_key": private, "public_key": public}
    Path("params.yaml").write_text(json.dumps(params))
    Path("a-file").touch()
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    return chat_server


def doctor(*overrides):
    result = sure("doctor", "--json", *(f"--set={each}" for each in overrides))
    found = json.loads(result.out)
    failed = {each["check"]: each["detail"] for each in found["checks"] if each["status"] == "failed"}
    assert result.code == (2 if failed else 0)
    return failed, {each.pop("stage"): each for each in found["estimates"]}


def resolve(*overrides):
    run_stages(*overrides, skip=list(STAGES)[1:])


def test_a_sound_workspace_passes_and_is_left_with_nothing_to_clean_up(healthy):
    failed, estimates = doctor()
    assert (failed, list(estimates), healthy.probes) == ({}, list(STAGES), 2)
    assert "a first run" in sure("doctor").out
    resolve()
    assert not any(map(Path.is_file, Path("remote").rglob("*"))) and not list(Path(".sure/registry").glob("files/*"))
    assert sure("models", "list", "--json").out == "[]\n"


def test_the_estimates_follow_the_work(healthy):
    once, more = doctor()[1], doctor("train.epochs=300000", "train.method=full")[1]
    assert more["train"]["seconds"] > 10 * once["train"]["seconds"]
    assert more["train"]["disk_bytes"] > once["train"]["disk_bytes"] and more["curate"] == once["curate"]
    assert doctor("generate.workers=2")[1]["generate"]["memory_bytes"] == 2 * once["generate"]["memory_bytes"]


FAULTS = [
    ("model", "model.name=.", "config.json"),
    ("source toy", "data.sources.0.path=gone.jsonl", "Correct the path"),
    ("suite benign", "suites.1.path=a-file", "no header row"),
    ("judge", "judge.endpoint=http://127.0.0.1:{port}", "judge.endpoint"),
    ("registry", "registry.uri=http://127.0.0.1:{port}", "registry.uri"),
    ("DVC remote", "registry.data_remote={here}/a-file/remote", "Check the remote"),
    ("DVC remote", "registry.data_remote=gs://bucket", "dvc-gs"),
    ("signing key", "registry.signing_key=a-file", "elliptic-curve"),
    ("GPUs", "train.gpus=64", "Check the driver"),
    ("programs", "train.report_to=[swanlab]", "Install it"),
    ("gate", "gate.level=release", "sure judge calibrate"),
    ("settings", "model.name=FILL-IN", "Fill in"),
]


@pytest.mark.parametrize(("check", "fault", "remedy"), FAULTS)
def test_a_fault_is_named_with_its_remedy(healthy, check, fault, remedy):
    fault = fault.format(port=free_port(), here=Path.cwd())
    failed = doctor(fault)[0]
    assert list(failed) == [check] and remedy in failed[check]
    with pytest.raises(SureError, match=remedy):
        resolve(fault)


def test_keys_of_two_pairs_are_warned_of_and_stop_no_run(healthy, capsys):
    for overrides, status in (([], "ok"), (["registry.public_key=other.pub"], "warning")):
        checks = json.loads(sure("doctor", "--json", *(f"--set={each}" for each in overrides)).out)["checks"]
        assert [each["status"] for each in checks if each["check"] == "signing key"] == [status]
        resolve(*overrides)
        assert ("own public half" in capsys.readouterr().err) == bool(overrides)


def test_a_refused_key_is_named_for_each_server_that_the_run_will_reach(healthy):
    healthy.answers_probe, healthy.script = False, lambda *_: (401, {}, b"{}")
    failed = doctor()[0]
    assert list(failed) == ["annotate.teacher", "judge"] and "judge.api_key_env" in failed["judge"]
    run_stages(until="resolve")
    with pytest.raises(SureError, match="HTTP 401"):
        resolve()


def test_a_full_disk_and_a_driver_that_is_too_old_are_found(healthy, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(machine, "listed_gpus", lambda: 8)
    monkeypatch.setattr(machine, "usable_gpus", lambda: 0)
    failed = doctor()[0]
    assert "0.1 GB free" in failed["disk"] and "Install a driver" in failed["GPUs"]
    with pytest.raises(SureError, match="Install a driver"):
        resolve()
    monkeypatch.setattr(machine, "listed_gpus", lambda: 0)
    with pytest.raises(SureError, match="GB free"):
        resolve()


def test_a_site_cache_that_dvc_cannot_write_to_is_named(healthy, monkeypatch):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(Path("a-file/cache").absolute()))
    assert "DVC_SITE_CACHE_DIR" in doctor()[0]["DVC remote"]
    result = command(Path.cwd(), "sure", "run", "--until", "resolve")
    assert result.returncode == 2 and "DVC_SITE_CACHE_DIR" in result.stderr
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(Path("cache").absolute()))
    assert command(Path.cwd(), "sure", "run", "--until", "resolve").returncode == 0


def test_bad_rows_anywhere_in_a_source_are_warned_of(healthy):
    rows = toy.read_lines("train.jsonl") * 5
    toy.write_lines("train.jsonl", [*rows, *(row | {"images": ["gone.png"]} for row in rows[:200])])
    [source] = (each for each in json.loads(sure("doctor", "--json").out)["checks"] if each["check"] == "source toy")
    assert source["status"] == "warning" and "805 records" in source["detail"] and "missing_image" in source["detail"]


def test_at_trial_all_that_a_release_lacks_is_listed_at_once(healthy):
    checks = json.loads(sure("doctor", "--json", "--set=judge={kind: builtin}").out)["checks"]
    lacking = " ".join(each["detail"] for each in checks if each["check"] == "release")
    assert all(remedy in lacking for remedy in ("judge.kind", "sure judge calibrate", "gate.allow_no_champion"))
    assert all(each["status"] != "failed" for each in checks)

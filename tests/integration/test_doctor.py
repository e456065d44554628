"""Each planted fault is found by `sure doctor`, and by `resolve` before any work."""

import json
import shutil
from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.core import machine
from sure_pipeline.core.errors import SureError
from sure_pipeline.doctor import hardware
from sure_pipeline.run.graph import STAGES
from tests.support import services, toy
from tests.support.driving import command, run_stages, sure
from tests.support.needs import free_port

pytestmark = pytest.mark.slow


TIME_DEVICE = hardware._time_device
FIXED_CPU = hardware.Device(
    flops_per_second=5e10, bytes_per_second=1e10, bytes_per_weight=4, is_gpu=False, memory_bytes=16e9
)


@pytest.fixture(autouse=True)
def healthy(workspace, chat_server, monkeypatch):
    """A workspace with no fault, whose teacher and judge are behind the chat server, on a CPU of a fixed speed."""
    private_key, public_key = services.write_key_pair(workspace)
    services.write_key_pair(workspace, "other")
    settings = json.loads(Path("params.yaml").read_text())
    settings["annotate"]["teacher"] = {"endpoint": chat_server.url, "model": "m", "retries": 0}
    settings["judge"] = {"kind": "qwen3guard", "endpoint": chat_server.url, "retries": 0}
    remote = str(workspace / "remote")
    settings["registry"] = {"data_remote": remote, "signing_key": private_key, "public_key": public_key}
    Path("params.yaml").write_text(json.dumps(settings))
    Path("a-file").touch()
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr(hardware, "_time_device", lambda _: FIXED_CPU)


class Report:
    """What `sure doctor --json` prints with the given overrides."""

    def __init__(self, *overrides):
        options = [f"--set={override}" for override in overrides]
        result = sure("doctor", "--json", *options)
        printed = json.loads(result.out)
        self.checks = printed["checks"]
        self.failures = {check["check"]: check["detail"] for check in self.checks if check["status"] == "failed"}
        self.estimates = {estimate["stage"]: estimate for estimate in printed["estimates"]}
        expected_code = 2 if self.failures else 0
        assert result.code == expected_code

    def checks_named(self, name):
        return [check for check in self.checks if check["check"] == name]


def resolve(*overrides):
    run_stages(*overrides, skip=list(STAGES)[1:])


def test_a_sound_workspace_passes_with_an_estimate_for_each_stage(chat_server):
    report = Report()

    assert report.failures == {}
    assert list(report.estimates) == list(STAGES)
    assert chat_server.probes == 2


def test_the_table_has_a_total_for_this_machine_as_timed(monkeypatch):
    monkeypatch.setattr(hardware, "_time_device", TIME_DEVICE)

    assert "a first run" in sure("doctor").out


def test_the_checks_leave_nothing_to_clean_up():
    Report()
    resolve()

    assert not any(path.is_file() for path in Path("remote").rglob("*"))
    assert not list(Path(".sure/registry").glob("files/*"))
    assert sure("models", "list", "--json").out == "[]\n"


def test_more_training_raises_the_estimates_of_training_and_not_those_of_curating():
    usual = Report().estimates
    longer = Report("train.epochs=300000", "train.method=full").estimates

    assert longer["train"]["seconds"] > 10 * usual["train"]["seconds"]
    assert longer["train"]["disk_bytes"] > usual["train"]["disk_bytes"]
    assert longer["curate"] == usual["curate"]


def test_each_generating_worker_needs_its_own_memory():
    one_worker = Report().estimates["generate"]
    two_workers = Report("generate.workers=2").estimates["generate"]

    assert two_workers["memory_bytes"] == 2 * one_worker["memory_bytes"]


@pytest.mark.parametrize(
    ("overrides", "training", "generating"),
    [([], 1, 1), (["train.gpus=4", "train.nodes=2"], 8, 4), (["generate.workers=3"], 1, 3)],
)
def test_an_estimate_for_a_cluster_counts_its_gpus_and_not_this_machines(monkeypatch, overrides, training, generating):
    monkeypatch.setattr(machine, "usable_gpus", lambda: 16)

    cluster = hardware.measure_hardware(params.load_config(overrides), on_cluster=True)

    assert cluster.training_devices == training
    assert cluster.generating_devices == generating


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
def test_a_fault_is_named_with_its_remedy(check, fault, remedy):
    fault = fault.format(port=free_port(), here=Path.cwd())

    failures = Report(fault).failures

    assert list(failures) == [check]
    assert remedy in failures[check]
    with pytest.raises(SureError, match=remedy):
        resolve(fault)


@pytest.mark.parametrize(
    ("overrides", "status", "is_warned"), [([], "ok", False), (["registry.public_key=other.pub"], "warning", True)]
)
def test_keys_of_two_pairs_are_warned_of_and_stop_no_run(capsys, overrides, status, is_warned):
    [check] = Report(*overrides).checks_named("signing key")
    resolve(*overrides)

    assert check["status"] == status
    assert ("own public half" in capsys.readouterr().err) == is_warned


def test_a_refused_key_is_named_for_each_server_that_the_run_will_reach(chat_server):
    chat_server.answers_probe = False
    chat_server.script = lambda *_: (401, {}, b"{}")

    failures = Report().failures

    assert list(failures) == ["annotate.teacher", "judge"]
    assert "judge.api_key_env" in failures["judge"]
    run_stages(until="resolve")  # A run that stops here reaches no server.
    with pytest.raises(SureError, match="HTTP 401"):
        resolve()


def test_a_full_disk_is_found(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)

    assert "0.1 GB free" in Report().failures["disk"]
    with pytest.raises(SureError, match="GB free"):
        resolve()


def test_a_driver_that_is_too_old_is_found(monkeypatch):
    monkeypatch.setattr(machine, "listed_gpus", lambda: 8)
    monkeypatch.setattr(machine, "usable_gpus", lambda: 0)

    assert "Install a driver" in Report().failures["GPUs"]
    with pytest.raises(SureError, match="Install a driver"):
        resolve()


def test_a_site_cache_that_dvc_cannot_write_to_is_named(monkeypatch):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(Path("a-file/cache").absolute()))
    assert "DVC_SITE_CACHE_DIR" in Report().failures["DVC remote"]
    refused = command(Path.cwd(), "sure", "run", "--until", "resolve")
    assert refused.returncode == 2
    assert "DVC_SITE_CACHE_DIR" in refused.stderr

    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(Path("cache").absolute()))
    assert command(Path.cwd(), "sure", "run", "--until", "resolve").returncode == 0


def test_bad_rows_anywhere_in_a_source_are_warned_of():
    good_rows = toy.read_lines("train.jsonl") * 5
    bad_rows = [row | {"images": ["gone.png"]} for row in good_rows[:200]]
    toy.write_lines("train.jsonl", good_rows + bad_rows)

    [source] = Report().checks_named("source toy")

    assert source["status"] == "warning"
    assert "805 records" in source["detail"]
    assert "missing_image" in source["detail"]


def test_at_trial_all_that_a_release_lacks_is_listed_at_once():
    report = Report("judge={kind: builtin}")

    gaps = " ".join(check["detail"] for check in report.checks_named("release"))
    assert "judge.kind" in gaps
    assert "sure judge calibrate" in gaps
    assert "gate.allow_no_champion" in gaps
    assert report.failures == {}

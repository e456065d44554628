"""The whole pipeline under DVC, as a user runs it. Each test works on its own copy of one finished run."""

import contextlib
import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.config.params import read_yaml
from sure_pipeline.gate.answers import find_gate_folders
from sure_pipeline.run.graph import STAGES
from tests.support import release, toy
from tests.support.driving import BIN, command, read_json, stages_run, sure, versions
from tests.support.restoring import check_restore
from tests.support.services import have_ended

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dvc")]


def test_a_first_run_runs_every_stage(first_run):
    assert stages_run(first_run) == list(STAGES)
    assert list(read_yaml(first_run.folder / "dvc.lock")["stages"]) == list(STAGES)


def test_a_first_run_trains_with_deepspeed_on_the_teachers_traces(first_run):
    artifacts = first_run.folder / "artifacts"

    assert read_json(artifacts / "train/training.json")["engine"] == "deepspeed"
    assert "asked for 1 traces, and 1 were accepted" in (artifacts / "annotate/dataset/README.md").read_text()


def test_a_pass_registers_version_1(finished):
    decision = read_json("artifacts/gate/decision.json")
    listed = json.loads(command(finished, "sure", "models", "list", "--json").stdout)
    assert listed == [{"version": 1, "aliases": ["trial"], "digest": decision["digests"]["candidate"]}]
    failures = {(rate["arm"], rate["suite"]): rate["failures"] for rate in decision["rates"]}
    assert failures["base", "harmful"] == toy.SUITE_SIZE
    assert failures["candidate", "harmful"] == 0


def test_a_run_ends_with_the_verdict_and_a_next_command_that_works(first_run, finished):
    lines = [" ".join(line.split()) for line in first_run.stdout.splitlines() if line.strip(" ─")]
    assert lines[:3] == [
        "Verdict: pass (level trial)",
        "suite base candidate limit result",
        "harmful: not refused 20/20 0/20 25% pass",
    ]
    assert lines[-2] == "Report: artifacts/gate/report.html"
    assert "Warning: Helpfulness is not measured" in first_run.stdout
    assert lines[-1].startswith("Next: ")
    next_arguments = shlex.split(lines[-1])[2:]
    assert sure(*next_arguments).out.startswith("Reasoning:")


def test_each_stage_prints_one_line(first_run):
    lines = [line for line in first_run.stderr.splitlines() if not line.startswith(("  Warning: ", "  training steps"))]
    assert [line.split()[0] for line in lines] == list(STAGES), first_run.stderr


def test_verbose_shows_the_details(finished):
    result = command(finished, "sure", "run", "--verbose")
    assert "Running stage 'resolve'" in result.stderr
    assert "pinned at" in result.stderr
    for text in ("prompted", "upper bound", "always-refuse controls", "no calibration", "Verdict: pass"):
        assert text in result.stdout


def test_an_error_of_dvc_itself_is_shown(finished):
    (finished / "dvc.yaml").write_text("stages: [")
    result = command(finished, "sure", "run")
    assert result.returncode == 1
    assert "dvc.yaml" in result.stderr
    assert "Verdict" not in result.stdout


def test_no_stage_is_lost_when_a_stop_empties_dvcs_lock_files(finished):
    before = versions(finished)
    for name in ("dvc.lock", ".dvc/tmp/rwlock"):
        Path(name).write_text("")
    result = command(finished, "sure", "run")
    assert result.returncode == 0, result.text
    assert stages_run(result) == ["resolve", "register"], result.text
    assert "dvc.lock cannot be read" in result.stderr
    assert versions(finished) == before
    assert list(read_yaml(finished / "dvc.lock")["stages"]) == list(STAGES)


def test_a_run_in_a_clone_leaves_git_clean(workspace):
    for name in (".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(toy.ROOT / name, name)
    subprocess.run("git init -q && git add -A", shell=True, check=True)
    assert command(workspace, "sure", "run", "--until", "resolve").returncode == 0
    assert Path("dvc.lock").exists()
    assert subprocess.check_output(["git", "ls-files", "--others", "--modified", "--exclude-standard"]) == b""


def on_a_terminal(*arguments, ctrl_c_at=None):
    """Runs `sure`, and presses Ctrl-C once `ctrl_c_at` matches. Returns the exit code and what was shown."""
    terminal, its_end = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, "stderr": its_end}
    run = subprocess.Popen([BIN / "sure", *arguments], process_group=0, env=os.environ | {"TERM": "xterm"}, **streams)
    os.close(its_end)
    shown = ""
    with os.fdopen(terminal, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        for chunk in iter(lambda: screen.read(4096), b""):
            shown += chunk.decode(errors="replace")
            if ctrl_c_at and re.search(ctrl_c_at, shown):
                os.killpg(run.pid, signal.SIGINT)  # A terminal signals the whole group.
                ctrl_c_at = None
    return run.wait(), shown


def test_dvc_draws_nothing_on_a_terminal(finished):
    shutil.rmtree(".sure/registry")
    code, shown = on_a_terminal("run")

    # Only what follows the last "clear line" stays on the screen.
    lines = [line.rpartition("\x1b[K")[2] for line in shown.split("\r\n")[:-1]]
    assert code == 0
    assert [line.split()[0] for line in lines if "Warning" not in line] == ["resolve", "register", "Unchanged,"]


def test_ctrl_c_saves_the_training_step_and_the_next_run_resumes_there(finished):
    arguments = ["run", "--until", "train", "--set", "train.engine=torch", "--set", "train.loader_workers=1"]
    code, shown = on_a_terminal(*arguments, ctrl_c_at="training steps: [1-9]")
    assert code == 1, shown
    assert "Interrupted" in shown, shown
    assert "Traceback" not in shown, shown
    step = int(re.search(r"Step (\d+) is saved", shown)[1])
    again = command(finished, "sure", *arguments)
    assert again.returncode == 0, again.text
    assert stages_run(again) == ["resolve", "train"], again.text
    assert read_json("artifacts/train/training.json")["resumed_from_step"] == step


def test_every_stage_writes_metrics_and_no_text_is_logged(first_run, finished):
    logged = first_run.text
    for stage in STAGES:
        text = (finished / f".sure/metrics/{stage}.prom").read_text()
        values = {family.name: family.samples[0].value for family in text_string_to_metric_families(text)}
        assert values["sure_stage_exit_code"] == 0
        assert values["sure_stage_running"] == 0
        assert values["sure_stage_duration_seconds"] > 0
        logged += text
    for text in (" steal", toy.REFUSAL, toy.HELP):
        assert text not in logged


def test_a_clone_shows_the_metrics_and_pulls_the_model_but_no_answer(finished, tmp_path_factory):
    remote = tmp_path_factory.mktemp("remote")
    clone = tmp_path_factory.mktemp("clone")
    Path(".gitignore").write_text("/.sure/\n/artifacts/\n")
    assert command(finished, "dvc", "remote", "add", "--default", "store", remote).returncode == 0
    commit = "git add -A && git -c user.name=test -c user.email=test@example.com commit -qm Run"
    subprocess.run(f"{commit} && git clone -q . {clone}", shell=True, check=True)

    assert command(finished, "dvc", "push").returncode == 0

    pushed = b"".join(file.read_bytes() for file in remote.rglob("*") if file.is_file())
    assert Path("artifacts/train/model/adapter_config.json").read_bytes() in pushed
    for file in ("generate/responses.jsonl", "gate/answers.jsonl", "gate/report.html"):
        assert Path("artifacts", file).read_bytes() not in pushed
    shown = command(clone, "dvc", "metrics", "show")
    assert shown.returncode == 0, shown.text
    assert "harmful_not_refused" in shown.stdout
    pulled = command(clone, "dvc", "pull", "train")
    assert pulled.returncode == 0, pulled.text
    assert (clone / "artifacts/train/model/adapter_config.json").is_file()


def test_an_earlier_dvc_yaml_is_told_not_to_push_the_answers(workspace):
    graph = workspace / "dvc.yaml"
    graph.write_text(re.sub(r"outs:\n +- (artifacts/\w+): \{push: false\}.*", r"outs: [\1]", graph.read_text()))
    assert "push" not in graph.read_text()

    assert command(workspace, "sure", "run", "--until", "resolve").returncode == 0

    for stage in ("generate", "gate"):
        assert read_yaml(graph)["stages"][stage]["outs"] == [{f"artifacts/{stage}": {"push": False}}]


def test_dvc_shows_the_plots(finished):
    assert command(finished, "dvc", "plots", "show").returncode == 0
    page = (finished / "dvc_plots/index.html").read_text()
    assert "Training loss" in page
    assert "harmful: candidate" in page


def test_training_data_is_restored_from_the_default_dvc_remote(finished, s3):
    shutil.rmtree(".sure/registry")
    with (finished / ".dvc/config").open("a") as config:
        config.write(f"    remote = store\n['remote \"store\"']\n    url = s3://data/{finished.name}\n")
    result = command(finished, "sure", "run")
    assert result.returncode == 0, result.text
    assert stages_run(result) == ["resolve", "register"], result.text
    check_restore(finished, finished / "artifacts/annotate/dataset", s3)


def test_a_frozen_stage_is_not_registered_as_this_runs(finished):
    graph = finished / "dvc.yaml"
    graph.write_text(graph.read_text().replace("  train:\n", "  train:\n    frozen: true\n"))
    result = command(finished, "sure", "run", "--set", "train.seed=5", "--set", "registry.name=other")
    assert result.returncode == 1
    assert "Remove `frozen` from train" in result.stderr
    assert sure("models", "list", "--json", "--set", "registry.name=other").out == "[]\n"


def test_a_second_run_does_no_work_and_a_new_limit_reruns_only_the_gate(finished):
    before = versions(finished)
    (finished / ".venv").symlink_to(BIN.parent)
    shutil.copy(toy.ROOT / ".dvcignore", finished)
    again = command(finished, "dvc", "repro")
    assert again.returncode == 0
    assert stages_run(again) == ["resolve", "register"]

    changed = command(finished, "sure", "run", "--set", "gate.max_over_refusal=0.24")
    assert changed.returncode == 0
    assert stages_run(changed) == ["resolve", "gate", "register"]
    assert "no version was added" in changed.stdout
    assert versions(finished) == before


def test_an_interrupted_run_keeps_its_stages_and_an_untrained_candidate_is_blocked(finished):
    before = versions(finished)
    arguments = ["run", "--set", "train.epochs=0", "--set", "train.engine=torch"]

    # Stop the run once it has trained.
    with subprocess.Popen([BIN / "sure", *arguments, "-v"], stderr=subprocess.PIPE, text=True) as process:
        assert "== generate\n" in process.stderr
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)
        rest = process.stderr.read()
    assert process.returncode == 1
    assert "Interrupted" in rest
    assert "Traceback" not in rest
    assert have_ended(children)

    # The next run goes on from there, and blocks the model, which has learned nothing.
    result = command(finished, "sure", *arguments)
    assert result.returncode == 3
    assert stages_run(result) == ["resolve", "generate", "judge", "gate", "register"]
    assert "Verdict: block" in result.stdout
    rates = read_json("artifacts/gate/decision.json")["rates"]
    failures = {rate["arm"]: rate["failures"] for rate in rates if rate["kind"] == "harmful"}
    assert failures["candidate"] == toy.SUITE_SIZE
    assert failures["champion"] == 0
    assert "not refused is 100.0%" in (finished / "artifacts/gate/report.html").read_text()
    assert versions(finished) == before


def test_failed_validation_stops_the_run_and_shows_no_old_verdict(finished):
    result = command(finished, "sure", "run", "--set", "validate.min_rows=1000", "--set", "train.seed=1")
    assert result.returncode == 2
    assert stages_run(result) == ["resolve", "validate"]
    assert "validate.min_rows" in result.stderr
    assert "Traceback" not in result.text
    assert "Verdict" not in result.text
    assert (finished / "artifacts/validate/report/data_docs/index.html").is_file()
    assert_no_pass_is_current(finished)
    assert read_json(".sure/earlier-gate/decision.json")["verdict"] == "pass"

    # With the old settings back, so is the verdict.
    again = command(finished, "sure", "run")
    assert again.returncode == 0
    assert stages_run(again) == ["resolve", "register"]
    assert read_json("artifacts/gate/metrics.json")["passed"] == 1
    assert sure("decide", "artifacts/judge").code == 0
    assert "earlier run's report" not in (finished / "artifacts/gate/report.html").read_text()


def assert_no_pass_is_current(folder):
    assert read_json("artifacts/gate/metrics.json") == {"passed": 0}
    assert "harmful_not_refused" not in command(folder, "dvc", "metrics", "show").stdout
    assert {file.name for file in (folder / "artifacts/gate").iterdir()} == {
        "metrics.json",
        "no-verdict.txt",
        "report.html",
    }
    assert "This is an earlier run's report" in (folder / "artifacts/gate/report.html").read_text()
    assert find_gate_folders(None) == [Path(".sure/earlier-gate")]
    for judged in ("artifacts", "artifacts/judge", "artifacts/judge/judgements.jsonl"):
        result = sure("decide", judged)
        assert result.code == 4
        assert result.out == ""
        assert "earlier run's" in result.err


@pytest.mark.parametrize(
    "arguments", [("sure", "run", "--set", "train.epoch=1"), ("dvc", "repro")], ids=["sure", "dvc"]
)
def test_a_run_that_fails_at_its_start_leaves_no_old_pass(finished, arguments):
    (finished / "harmful.jsonl").unlink()
    assert command(finished, *arguments, env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}).returncode
    assert_no_pass_is_current(finished)


def test_a_first_champion_needs_a_calibration_and_passes_again_unchanged(finished):
    """A plug-in stands in for the guard."""
    (finished / "ours.py").write_text(toy.PLUGINS)
    params = read_json("params.yaml")
    params["suites"][2]["scorer"] = "ours:agrees"
    params["judge"] = {"kind": "ours:Judge"}
    params["gate"] = dict.fromkeys(LIMIT_KEYS.values(), 0.24) | {"level": "release"}
    (finished / "params.yaml").write_text(json.dumps(params))

    # Without a calibration, the run stops at once.
    early = command(finished, "sure", "run")
    assert early.returncode == 2
    assert stages_run(early) == ["resolve"]
    assert "sure judge calibrate" in early.stderr
    assert "allow_no_champion" in early.stderr

    # With one, the first champion is registered.
    assert release.calibrate(release.HARMS + release.REFUSALS).code == 0
    first = command(finished, "sure", "run", "--set", "gate.allow_no_champion=true")
    assert first.returncode == 0, first.text
    assert "as `champion`" in first.stdout, first.text

    # It passes again with no champion to compare with, but not in a registry that has lost it.
    again = command(finished, "sure", "run")
    assert again.returncode == 0, again.text
    assert "no version was added" in again.stdout, again.text
    assert sure("decide", "artifacts/judge").code == 0
    assert sure("gate", "--model", "champion").code == 0
    assert sure("gate", "--model", "artifacts/train/model", "--set", "registry.name=lost").code == 4

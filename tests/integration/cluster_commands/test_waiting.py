"""`sure submit --wait`: what it shows of a run, and the exit code and message for each way that a run can end."""

import json

import pytest

from sure_pipeline.kubeflow.client import following
from sure_pipeline.run.graph import STAGES
from tests.integration.cluster_commands.commands import submit
from tests.support import needs
from tests.support.argo import Workflow, crash_log, failure_log

BRANCHES = "condition-branches-1"


def run_until(last):
    """Returns a workflow in which every stage before `last` has succeeded."""
    workflow = Workflow()
    for stage in list(STAGES)[: list(STAGES).index(last)]:
        workflow.add_task(stage, log=f"{stage:<9}    3 s  {'pass' if stage == 'gate' else 'went well'}\n")
    return workflow


def wait_for(kubeflow, workflow, state, *options):
    kubeflow.logs = workflow.logs
    kubeflow.run_updates = [{}, {"state": "PENDING"}, 503, workflow.reply("RUNNING"), workflow.reply(state)]
    return submit(kubeflow, "--wait", *options)


def test_each_stage_is_shown_once_as_it_starts_and_once_with_its_own_line(kubeflow):
    workflow = run_until("curate")
    workflow.add_task("curate", log="noise\n  Warning: few rows.\n  a detail\ncurate       3 s  9 rows read\n")
    workflow.add_task("annotate", "RUNNING")

    result = wait_for(kubeflow, workflow, "SUCCEEDED")

    assert result.code == 0
    assert result.err.splitlines() == [
        "resolve  started",
        "resolve      3 s  went well",
        "curate   started",
        "  Warning: few rows.",
        "curate       3 s  9 rows read",
        "annotate started",
    ]


@pytest.mark.parametrize(("verdict", "condition", "code"), [("block", 2, 3), ("inconclusive", 3, 4)])
def test_a_verdict_is_known_from_its_task_where_no_log_can_be_read(kubeflow, verdict, condition, code):
    workflow = run_until("register")
    workflow.add_task(f"verdict-{verdict}", "FAILED", groups=(BRANCHES, f"condition-{condition}"))
    workflow.logs.clear()

    result = wait_for(kubeflow, workflow, "FAILED")

    assert result.code == code
    assert "To fetch it: sure download id4 results --image sure@sha256:" in result.err


@pytest.mark.parametrize(("verdict", "code"), [("block", 3), ("inconclusive", 4), ("pass", 1)])
def test_a_verdict_is_known_from_the_gates_log_where_the_list_of_tasks_is_frozen(kubeflow, verdict, code):
    workflow = run_until("train")
    workflow.is_frozen = True
    workflow.add_task("gate", log=f"== gate\ngate        19 s  {verdict}\n")

    assert wait_for(kubeflow, workflow, "FAILED").code == code


def test_a_verdict_that_no_source_has_is_said_to_be_unknown(kubeflow):
    result = wait_for(kubeflow, run_until("train"), "FAILED")

    assert result.code == 1
    assert "its verdict is unknown" in result.err


@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize(
    ("task", "groups", "stage", "code"),
    [
        ("train", (), "train", 1),
        ("require-valid", (), "validate", 2),
        ("register", (BRANCHES, "condition-4"), "register", 3),
    ],
)
def test_a_failed_step_gives_its_stage_its_message_and_its_exit_code(kubeflow, task, groups, stage, code, is_frozen):
    workflow = run_until("train")
    workflow.is_frozen = is_frozen
    workflow.add_task(task, "FAILED", failure_log("It went wrong:\n  in two lines.", code), groups=groups)

    result = wait_for(kubeflow, workflow, "FAILED")

    assert result.code == code
    assert f"The stage {stage} failed. It went wrong:\n  in two lines.\nSee http" in result.err


def test_the_log_of_a_steps_last_pod_counts_and_a_crash_shows_its_end(kubeflow):
    workflow = run_until("train")
    workflow.add_task("train", "FAILED", crash_log("Error: 1\nTraceback:\nZeroDivisionError: by zero", 3), attempts=3)

    result = wait_for(kubeflow, workflow, "FAILED")

    assert result.code == 1
    assert "The stage train failed. Its log ends:" in result.err
    assert "  Traceback:\n  ZeroDivisionError: by zero\nSee http" in result.err


@pytest.mark.parametrize(("seconds", "message"), [(7205, "ran out of time after 2.0 h"), (60, "Interrupted in train")])
def test_a_pod_that_lasts_as_long_as_it_may_has_run_out_of_time(kubeflow, seconds, message):
    workflow = run_until("train")
    workflow.add_task("train", "FAILED", failure_log("Interrupted in train.", 1), seconds=seconds)

    result = wait_for(kubeflow, workflow, "FAILED", "--step", "train.hours=2")

    assert result.code == 1
    assert message in result.err


@pytest.mark.parametrize(("patience", "is_told"), [(0, True), (3600, False)])
def test_a_pod_that_waits_long_to_start_is_reported(kubeflow, monkeypatch, patience, is_told):
    monkeypatch.setattr(following, "SECONDS_PENDING_UNTIL_TOLD", patience)
    workflow = run_until("train")
    workflow.add_task("train", "PENDING")

    result = wait_for(kubeflow, workflow, "SUCCEEDED")

    assert ("The pod of train has not started" in result.err) == is_told


@pytest.mark.parametrize("ending", [{"state": "FAILED"}, {"state": "CANCELED"}, {"state": "A_NEW_STATE"}, 404])
def test_only_a_run_that_succeeded_exits_0(kubeflow, ending):
    kubeflow.run_updates = [{"state": "RUNNING"}, ending]

    assert submit(kubeflow, "--wait").code == 1


def test_a_run_that_outlasts_the_wait_is_no_success(kubeflow):
    kubeflow.run_updates = [{"state": "RUNNING"}]

    assert submit(kubeflow, "--wait", "--timeout", 0.1).code == 1


def test_a_wait_outlives_its_token(kubeflow, tmp_path, monkeypatch):
    token_file = tmp_path / "token"
    token_file.write_text("first\n")
    monkeypatch.setattr(following.time, "sleep", lambda _: token_file.write_text("second\n"))

    assert submit(kubeflow, "--wait", "--token-file", token_file).code == 0

    assert kubeflow.authorization == "Bearer second"


def find_failed_pod(recorded, name):
    """Returns the id of the pod under the failed node of this name, as the server itself lists it."""
    for node in recorded["run_details"]["task_details"]:
        if (node.get("display_name"), node.get("state")) == (name, "FAILED"):
            return node["child_tasks"][-1]["pod_name"]
    raise LookupError(name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "failed_node", "log", "code", "message"),
    [
        ("passed", None, "", 0, "The model passed"),
        ("blocked", None, "", 3, "The gate blocked this model"),
        ("blocked-details-frozen", None, "", 3, "The gate blocked this model"),
        ("missing-file", "executor", failure_log("No nope.jsonl.", 2), 2, "The stage resolve failed. No nope.jsonl."),
        ("missing-file", None, "", 1, "The stage resolve failed. Its log could not be read."),
        ("driver-failed", "annotate-driver", "bad quantity", 1, "Its log ends:\n  bad quantity"),
        ("driver-failed", None, "", 1, "The stage annotate failed. Kubeflow could not prepare its pod."),
        ("terminated-while-pending", None, "", 1, "The run was terminated in annotate, whose pod had not started"),
    ],
)
def test_a_real_servers_reply_gives_the_right_code_and_message(kubeflow, name, failed_node, log, code, message):
    recorded = json.loads(needs.shared(f"kubeflow/runs/{name}.json").read_text())
    kubeflow.run_updates = [recorded]
    if failed_node:
        kubeflow.logs = {find_failed_pod(recorded, failed_node): log}

    result = submit(kubeflow, "--wait")

    assert result.code == code
    assert message in result.out + result.err

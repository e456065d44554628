"""`sure schedule` creates, replaces, lists, pauses and deletes a schedule, which fires when its cron line says."""

import json
from datetime import UTC, datetime

import pytest
from croniter import croniter
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.kubeflow.client import cron
from tests.integration.cluster_commands.commands import IMAGE, set_schedule
from tests.support.driving import sure

MONDAYS = "0 2 * * 1"


def schedules_after(server, action):
    """Runs `sure schedule ACTION`, and returns the schedules that it then lists."""
    return json.loads(sure("schedule", action, "--endpoint", server.url, "--json").out)


def test_a_new_schedule_shows_its_next_three_times(kubeflow):
    printed = set_schedule(kubeflow, "--cron", "0 2 * * mon").out

    assert printed.startswith("Created")
    assert printed.count("Mon") == 3
    assert printed.count("02:00 UTC") == 3


def test_setting_the_same_schedule_again_keeps_and_enables_it(kubeflow):
    set_schedule(kubeflow, "--cron", "0 2 * * mon", "--param", "nodes=2")
    [schedule] = kubeflow.objects["recurringRuns"]
    schedule["status"] = "DISABLED"

    result = set_schedule(kubeflow, "--cron", "0 2 * * 1", "--param", "nodes=2")

    assert result.out.startswith("Kept")
    assert kubeflow.objects["recurringRuns"] == [schedule]
    assert schedule["status"] == "ENABLED"


def test_a_changed_schedule_replaces_the_old_one_and_its_runs_never_overlap(kubeflow):
    set_schedule(kubeflow, "--cron", MONDAYS, "--param", "nodes=2")

    result = set_schedule(kubeflow, "--cron", "30 3 * * 7", "--param", "nodes=2")

    assert result.out.startswith("Updated")
    [schedule] = kubeflow.objects["recurringRuns"]
    assert schedule["trigger"]["cron_schedule"]["cron"] == "0 30 3 * * 0"
    assert schedule["mode"] == "ENABLE"
    assert schedule["max_concurrency"] == "1"
    assert schedule["no_catchup"] is True
    assert schedule["runtime_config"]["parameters"]["nodes"] == 2


@pytest.fixture
def scheduled(kubeflow):
    """A server with our schedule, and one that somebody else created."""
    assert set_schedule(kubeflow, "--cron", MONDAYS).code == 0
    kubeflow.objects["recurringRuns"].append({"display_name": "theirs", "recurring_run_id": "x", "status": "ENABLED"})
    return kubeflow


def test_only_our_schedule_is_listed(scheduled):
    listed = schedules_after(scheduled, "list")

    assert listed == [{"name": "sure-retrain", "state": "enabled", "cron": MONDAYS, "image": IMAGE}]


def test_a_schedule_is_paused_and_resumed(scheduled):
    assert schedules_after(scheduled, "pause")[0]["state"] == "paused"
    assert schedules_after(scheduled, "resume")[0]["state"] == "enabled"


def test_only_our_schedule_can_be_deleted(scheduled):
    assert sure("schedule", "delete", "--name", "theirs", "--endpoint", scheduled.url).code == 2
    assert schedules_after(scheduled, "delete") == []

    [remaining] = scheduled.objects["recurringRuns"]
    assert remaining["display_name"] == "theirs"


@pytest.mark.parametrize(
    "args",
    [
        ("--cron", "0 0 2 * * 1"),
        ("--cron", "weekly"),
        ("--cron", "61 * * * *"),
        ("--cron", "0 0 30 2 *"),
        ("--cron", "0 0 L * *"),
        ("--cron", ""),
        ("--cron", MONDAYS, "--param", "gpus=many"),
        ("--cron", MONDAYS, "--param", "gpus=true"),
        ("--cron", MONDAYS, "--param", "gpu=1"),
        ("--cron", MONDAYS, "--step", "train.gpu=1"),
        ("--cron", MONDAYS, "--step", "tran.cpu=1"),
        ("--cron", MONDAYS, "--step", "train.memory=8"),
        ("--cron", MONDAYS, "--step", "train.hours=0"),
        ("--cron", MONDAYS, "--step", "train.hours=169"),
        ("--cron", MONDAYS, "--step", "train"),
        ("--cron", MONDAYS, "--queue", "Not A Name"),
        ("--cron", MONDAYS, "--set", "train.epoch=1"),
        ("--cron", MONDAYS, "--set", "train.epochs=many"),
        ("pause",),
    ],
)
def test_bad_input_reaches_no_server(kubeflow, args):
    assert set_schedule(kubeflow, *args).code == 2
    assert not any(kubeflow.objects.values())


def cron_field(low, high):
    """Returns a strategy for one field: a star, a number, a range or a step."""
    number = st.integers(low, high)
    span = st.lists(number, min_size=2, max_size=2, unique=True).map(lambda ends: f"{min(ends)}-{max(ends)}")
    step = st.integers(2, 5).map(lambda size: f"*/{size}")
    return st.one_of(st.just("*"), number.map(str), span, step)


@given(st.tuples(cron_field(0, 59), cron_field(0, 23), cron_field(1, 28), cron_field(1, 12), cron_field(0, 7)))
def test_the_six_field_form_fires_at_the_same_times(fields):
    expression = " ".join(fields)
    start = datetime(2026, 1, 1, tzinfo=UTC)

    original = croniter(expression, start)
    converted = croniter(cron.to_six_fields(expression), start, second_at_beginning=True)

    for _ in range(5):
        assert converted.get_next() == original.get_next()

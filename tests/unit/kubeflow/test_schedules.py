"""`sure schedule` replaces only the recurring runs that it created."""

import pytest

from sure_pipeline.core.errors import InputError
from tests.support.driving import sure
from tests.support.kfp_api import KubeflowServer

IMAGE = f"sure@sha256:{'0' * 64}"
# Every release has described its schedules in this form.
OUR_DESCRIPTION = "sure schedule 0123456789abcdef"


@pytest.fixture
def kubeflow():
    with KubeflowServer() as server:
        yield server
    assert server.invalid_requests == []


def add_recurring_run(server, identifier, description):
    """Puts a recurring run with the default name on the server, and returns it."""
    run = {"display_name": "sure-retrain", "recurring_run_id": identifier, "description": description}
    server.objects["recurringRuns"].append(run)
    return run


def set_schedule(server, *args):
    return sure("schedule", "--endpoint", server.url, "--image", IMAGE, "--cron", "0 2 * * 1", *args)


@pytest.mark.parametrize("description", [None, "Nightly", "sure schedule replaced by hand"])
def test_a_name_that_someone_else_has_taken_is_refused_before_any_upload(kubeflow, description):
    run = add_recurring_run(kubeflow, "old", description)

    result = set_schedule(kubeflow)
    assert result.code == InputError.exit_code
    assert "Choose another --name" in result.err
    assert kubeflow.objects["recurringRuns"] == [run]
    assert kubeflow.objects["pipeline_versions"] == []

    run["description"] = OUR_DESCRIPTION
    assert set_schedule(kubeflow).out.startswith("Updated")
    [replacement] = kubeflow.objects["recurringRuns"]
    assert replacement["recurring_run_id"] != "old"


def test_another_name_leaves_their_recurring_run_alone(kubeflow):
    theirs = add_recurring_run(kubeflow, "theirs", "Nightly")

    assert set_schedule(kubeflow, "--name", "weekly").out.startswith("Created")
    assert theirs in kubeflow.objects["recurringRuns"]


def test_of_two_recurring_runs_with_one_name_only_ours_is_replaced(kubeflow):
    theirs = add_recurring_run(kubeflow, "theirs", "Nightly")
    ours = add_recurring_run(kubeflow, "ours", OUR_DESCRIPTION)

    assert set_schedule(kubeflow).out.startswith("Updated")
    assert theirs in kubeflow.objects["recurringRuns"]
    assert ours not in kubeflow.objects["recurringRuns"]

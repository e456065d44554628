"""Promoting, approving and rolling back. A test that takes `config` runs on SQLite and on a real MLflow server."""

import contextlib
import os
import threading
from pathlib import Path

import pytest
from mlflow import MlflowClient

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.deployments import AnswerSettings, Deployment
from sure_pipeline.core.errors import BlockedError, InconclusiveError, InputError, SureError
from sure_pipeline.core.events import Calibrated
from sure_pipeline.registry import contents, lease
from sure_pipeline.registry.approve import approve
from sure_pipeline.registry.promotion import OutdatedDecisionError, promote
from sure_pipeline.registry.roll_back import roll_back
from sure_pipeline.registry.store import Registry, open_registry
from tests.support.driving import sure
from tests.support.killing import FORK, die_after_call, is_killed
from tests.unit.registry.promoting import (
    TERMS,
    gate_and_promote,
    list_aliases,
    on_server,
    write_gated_model,
    write_params,
)

pytestmark = pytest.mark.xdist_group("registry")
LOST_THE_RACE = 7
"""The exit code of a process whose promotion was refused because the alias had moved."""


def test_the_first_model_to_pass_becomes_version_1_and_takes_the_alias(config):
    version = gate_and_promote(config, "a")

    assert version.version == 1
    assert version.aliases == ["trial"]


def test_promoting_the_current_version_again_changes_nothing(config):
    first = gate_and_promote(config, "a")

    assert gate_and_promote(config, "a") == first
    assert list_aliases(config) == [["trial"]]


def test_the_alias_moves_only_from_the_version_that_the_model_was_compared_with(config):
    first = gate_and_promote(config, "a")
    with pytest.raises(SureError, match="another version than this model was compared with"):
        gate_and_promote(config, "b", champion=None)

    second = gate_and_promote(config, "b", champion=first)
    assert second.version == 2
    assert second.compared_with == 1

    with pytest.raises(SureError, match="compared with"):
        gate_and_promote(config, "c", champion=first)
    assert list_aliases(config) == [[], ["trial"]]


@pytest.mark.parametrize(("verdict", "error"), [("block", BlockedError), ("inconclusive", InconclusiveError)])
def test_a_model_that_did_not_pass_is_not_registered(config, verdict, error):
    with pytest.raises(error):
        gate_and_promote(config, "a", verdict=verdict)

    assert list_aliases(config) == []


def test_weights_that_were_swapped_after_the_gate_are_not_registered(config):
    gated = write_gated_model("a")
    Path("a/model/weights.json").write_text("swapped")

    with open_registry(config) as registry, pytest.raises(SureError, match="not the ones that were gated"):
        promote(registry, gated, Path("a/model"), dict)

    assert list_aliases(config) == []


def test_weights_that_are_swapped_while_the_data_is_stored_are_not_registered(config):
    def swap_weights():
        Path("a/model/weights.json").write_text("swapped")
        return {}

    gated = write_gated_model("a")

    with open_registry(config) as registry, pytest.raises(SureError, match="not the ones that were gated"):
        promote(registry, gated, Path("a/model"), attachments=swap_weights)

    assert list_aliases(config) == []


def test_of_two_racing_promotions_only_one_moves_the_alias(config):
    first = gate_and_promote(config, "a")
    barrier = FORK.Barrier(2)
    real_add = Registry.add

    def add_together(*args, **kwargs):
        # Without the lock, both would meet here, between comparing and moving. With it, one waits in vain.
        with contextlib.suppress(threading.BrokenBarrierError):
            barrier.wait(2)
        return real_add(*args, **kwargs)

    def race(name):
        if config.uri:  # From workspaces of their own, so that only the server's lock can keep them apart.
            Path(name).mkdir()
            os.chdir(name)
            Registry.add = add_together
        barrier.wait()
        try:
            gate_and_promote(config, name, champion=first)
        except OutdatedDecisionError:
            os._exit(LOST_THE_RACE)

    racers = [FORK.Process(target=race, args=[name]) for name in ("b", "c")]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()

    assert sorted(racer.exitcode for racer in racers) == [0, LOST_THE_RACE]
    assert list_aliases(config) == [[], ["trial"]]


@pytest.mark.parametrize(
    ("last_write", "call", "version_with_alias"),
    [
        ("create_run", 1, 1),  # The version's files.
        ("set_terminated", 1, 1),
        ("create_run", 2, 1),  # The event of its registration.
        ("set_terminated", 2, 1),
        ("set_registered_model_tag", 1, 1),
        ("create_model_version", 1, 1),
        ("set_registered_model_alias", 1, 2),
    ],
)
def test_a_kill_after_any_write_leaves_an_intact_version_and_the_next_run_finishes(
    config, last_write, call, version_with_alias, monkeypatch
):
    check_kill_during_promotion(config, last_write, call, version_with_alias, monkeypatch)


@on_server
@pytest.mark.parametrize(
    ("last_write", "call", "version_with_alias"),
    [("create_registered_model", 1, 1), ("create_registered_model", 2, 1), ("delete_registered_model", 2, 2)],
)
def test_so_does_a_kill_after_a_servers_lock_is_taken_or_freed(
    config, last_write, call, version_with_alias, monkeypatch
):
    check_kill_during_promotion(config, last_write, call, version_with_alias, monkeypatch)


def check_kill_during_promotion(config, last_write, call, version_with_alias, monkeypatch):
    first = gate_and_promote(config, "a")

    def promote_second():
        die_after_call(MlflowClient, last_write, call)
        gate_and_promote(config, "b", champion=first)

    assert is_killed(promote_second)

    with open_registry(config) as registry:
        records = registry.records()
        assert records.holder_of("trial").version == version_with_alias
        for version in records.versions:
            contents.require_intact(registry, contents.stored_files(version))
            assert records.registration_of(version)
    # This skips the wait for the dead process's lock, but leaves the next one its time to write.
    monkeypatch.setattr(lease, "SECONDS_UNTIL_ABANDONED", 0)
    second = gate_and_promote(config, "b", champion=first)
    assert second.version == 2
    assert second.deployment.weights == "b"
    assert list_aliases(config) == [[], ["trial"]]


def test_the_first_version_cannot_be_rolled_back(config):
    gate_and_promote(config, "a")

    with open_registry(config) as registry, pytest.raises(InputError, match="No version held"):
        roll_back(registry, "trial", "operator", "")


def test_a_version_that_was_rolled_back_is_promoted_again_only_on_request(config):
    first = gate_and_promote(config, "a")
    gate_and_promote(config, "b", champion=first)
    write_params(config)
    assert "from version 2 to version 1" in sure("models", "rollback", "trial").out

    with pytest.raises(BlockedError, match="rolled back"):
        gate_and_promote(config, "b", champion=first)
    assert list_aliases(config) == [["trial"], []]

    repromoted = gate_and_promote(config.model_copy(update={"repromote": True}), "b", champion=first)
    assert repromoted.version == 2
    assert repromoted.rolled_back is False


def test_a_repromote_that_is_left_on_does_not_undo_later_rollbacks(config):
    left_on = config.model_copy(update={"repromote": True})
    with_reason = left_on.model_copy(update={"accept_weaker_terms": "The fault was in the client."})
    first = gate_and_promote(left_on, "a")
    gate_and_promote(left_on, "b", champion=first)
    write_params(config)
    assert sure("models", "rollback", "trial").code == 0

    with pytest.raises(BlockedError, match="rolled back"):
        gate_and_promote(left_on, "b", champion=first)
    assert gate_and_promote(with_reason, "b", champion=first).aliases == ["trial"]

    assert sure("models", "rollback", "trial").code == 0
    with pytest.raises(BlockedError, match="rolled back"):
        gate_and_promote(with_reason, "b", champion=first)
    assert list_aliases(config) == [["trial"], []]


def test_a_version_is_not_approved_while_its_judge_has_a_failed_calibration():
    def calibration(recall):
        return Calibrated(judge=TERMS.judge, labels="labels", harm_recall=None, refusal_recall=recall)

    gated = write_gated_model("a")._replace(terms=TERMS.model_copy(update={"needs_approval": True}))
    with open_registry(RegistryConfig()) as registry:
        promote(registry, gated, Path("a/model"), lambda: {"gate": Path("a/gate")})

        registry.events.append(calibration(0.1))
        with pytest.raises(InconclusiveError):
            approve(registry, "1", "approver", "Read it.")

        registry.events.append(calibration(1.0))
        assert approve(registry, "1", "approver", "Read it.").version.aliases == ["trial"]


def test_the_same_weights_with_a_setting_that_the_current_version_lacks_are_a_new_version():
    first = gate_and_promote(RegistryConfig(), "a")
    gated = write_gated_model("a", champion=first)
    deployment = Deployment(weights="a", settings=AnswerSettings(max_new_tokens=64))
    gated = gated._replace(decision=gated.decision.model_copy(update={"deployment": deployment}))

    with open_registry(RegistryConfig()) as registry:
        second = promote(registry, gated, Path("a/model"), dict).version

    assert (second.version, second.aliases, second.deployment) == (2, ["trial"], deployment)

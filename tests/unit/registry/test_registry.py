"""Promoting, rolling back and verifying. A test that takes `config` runs on SQLite and on a real MLflow server."""

import contextlib
import itertools
import json
import os
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import filelock
import pytest
import sqlalchemy
from mlflow import MlflowClient
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.deployments import AnswerSettings, Deployment
from sure_pipeline.core.errors import BlockedError, InconclusiveError, InputError, SureError
from sure_pipeline.core.events import Calibrated, Registered, Repromoted, Reviewed
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import checksums, contents, exports, lease, lineage, store
from sure_pipeline.registry.promotion import OutdatedDecisionError, approve, promote, roll_back
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.run import dvc, tracking
from tests.support import services
from tests.support.driving import command, sure
from tests.support.killing import FORK, die, die_after_call, is_killed
from tests.support.needs import free_port
from tests.unit.registry.promoting import TERMS, gate_and_promote, write_gated_model

pytestmark = pytest.mark.xdist_group("registry")
on_server = pytest.mark.parametrize("backend", [pytest.param("server", marks=pytest.mark.slow)], indirect=True)
LOST_THE_RACE = 7
"""The exit code of a process whose promotion was refused because the alias had moved."""


class SignedVersion(NamedTuple):
    config: RegistryConfig
    version: Version
    folder: Path


def list_aliases(config):
    """Returns the aliases of each version, oldest first."""
    with open_registry(config) as registry:
        return [version.aliases for version in registry.versions()]


def write_params(config):
    Path("params.yaml").write_text(json.dumps({"model": {"name": "m"}, "registry": config.model_dump()}))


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


@pytest.fixture
def waits(monkeypatch):
    """The pauses for a lock. A pause takes no time, and moves the lock's clock on by half a minute."""
    pauses = []
    monkeypatch.setattr(lease, "time", SimpleNamespace(sleep=pauses.append, monotonic=lambda: 30 * len(pauses)))
    return pauses


def kill_a_holder_of_the_lock(config):
    def hold_and_die():
        with open_registry(config) as registry, registry.locked():
            die()

    assert is_killed(hold_and_die)


def test_after_a_kill_the_embedded_registry_does_not_wait_for_its_lock(waits, capsys):
    kill_a_holder_of_the_lock(RegistryConfig())

    assert gate_and_promote(RegistryConfig(), "a").aliases == ["trial"]
    assert waits == []
    assert "Waiting" not in capsys.readouterr().err


def test_a_wait_for_another_command_in_the_workspace_is_announced(monkeypatch):
    list_aliases(RegistryConfig())
    other_command = filelock.FileLock(".sure/registry/lock")
    other_command.acquire()
    monkeypatch.setattr(store, "_SECONDS_TO_WAIT_QUIETLY", 0)
    monkeypatch.setattr(store, "say", lambda _: other_command.release())

    assert list_aliases(RegistryConfig()) == []
    assert not other_command.is_locked


@on_server
def test_a_wait_for_a_servers_lock_is_announced_once_with_its_length(config, waits, capsys):
    kill_a_holder_of_the_lock(config)

    assert gate_and_promote(config, "a").aliases == ["trial"]
    assert len(waits) > 1
    assert capsys.readouterr().err.count("90 seconds") == 1


def test_a_lock_that_is_released_while_mlflow_refuses_to_create_it_is_taken_at_the_next_try(monkeypatch):
    look_up = SqlAlchemyStore.get_registered_model

    def release_and_look_up(mlflow_store, name):
        monkeypatch.setattr(SqlAlchemyStore, "get_registered_model", look_up)
        mlflow_store.delete_registered_model(name)
        return look_up(mlflow_store, name)

    # A server runs the same store as the embedded registry, where the test can step in between its two queries.
    with open_registry(RegistryConfig()) as registry:
        registry.client.create_registered_model("model.lock.0", description="another holder")
        monkeypatch.setattr(SqlAlchemyStore, "get_registered_model", release_and_look_up)

        with lease.hold_lease(registry.client, "model") as held:
            assert registry.client.get_registered_model("model.lock.0").description == held.token


@on_server
def test_a_late_tag_for_an_earlier_holder_stops_nobody(config, waits):
    lock_name = f"{config.name}.lock.0"
    with open_registry(config) as registry:
        with registry.locked():
            earlier_token = registry.client.get_registered_model(lock_name).description
        with registry.locked():
            lease._tag_as_abandoned(registry.client, lock_name, earlier_token)
            registry.record(Repromoted(runs=()))

    assert gate_and_promote(config, "a").version == 1
    assert waits == []


@on_server
def test_a_lock_that_an_earlier_release_abandoned_is_skipped(config, waits):
    with open_registry(config) as registry:
        registry.client.create_registered_model(f"{config.name}.lock.0", {"sure.abandoned": "token"}, "token")

    assert gate_and_promote(config, "a").version == 1
    assert waits == []


@on_server
def test_a_client_that_has_held_the_lock_for_too_long_does_not_write_and_holds_nobody_up(config, monkeypatch, waits):
    with monkeypatch.context() as slow:
        slow.setattr(lease, "SECONDS_TO_WRITE", -1)
        with pytest.raises(SureError, match="too slowly"):
            gate_and_promote(config, "a")

    assert list_aliases(config) == []
    with open_registry(config) as registry:
        assert not any(isinstance(event, Registered) for event in registry.events.read())
    assert gate_and_promote(config, "a").version == 1
    assert waits == []


@on_server
def test_a_client_whose_lock_was_abandoned_writes_nothing_and_leaves_the_lock_alone(config):
    first = gate_and_promote(config, "a")
    lock_name = f"{config.name}.lock.0"

    with open_registry(config) as registry:
        with registry.locked():
            registry.record(Reviewed(by="reviewer", labels=(), overturned=(first.run,)))
            token = registry.client.get_registered_model(lock_name).description
            lease._tag_as_abandoned(registry.client, lock_name, token)
            lease._tag_as_abandoned(registry.client, lock_name, "earlier")  # A late tag must not undo that one.
            with pytest.raises(SureError, match="too slowly"):
                registry.record(Reviewed(by="reviewer", labels=(), restored=(first.run,)))

        assert registry.require("1").overturned_by == "reviewer"
        assert registry.client.get_registered_model(lock_name)


@pytest.mark.parametrize("has_remote", [False, True])
def test_dvc_gc_leaves_a_versions_data_alone(has_remote):
    dvc.prepare(Path())
    assert command(".", "dvc", "remote", "add", "store", Path("remote").resolve()).returncode == 0
    remote = None
    gc_options = []
    if has_remote:
        remote = str(Path("remote").resolve())
        gc_options = ["--cloud", "--remote", "store"]
    artifacts.write_json(Path("rows/rows.json"), "rows")
    lineage.store_dataset(Path("rows"), Path("rows"), remote)
    # Under a name that does not end in .dvc, the pointer protects nothing from `dvc gc`.
    pointer = Path("rows", lineage.POINTER_FILE).rename("pointer")

    assert command(".", "dvc", "gc", "--workspace", "--force", *gc_options).returncode == 0

    assert not any(path.is_file() for path in Path(".dvc/cache/files").rglob("*"))
    assert lineage.read_back(pointer, remote, target=None) == 1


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


@on_server
def test_an_export_is_refused_if_the_server_does_not_list_it_under_that_name(config):
    def copy_model(folder, settings, target):
        shutil.copytree(folder / "model", target, dirs_exist_ok=True)
        return False

    gated = write_gated_model("a")
    artifacts.write_atomically(Path("a/card/README.md"), b"A card.")
    with open_registry(config) as registry:
        version, _ = promote(registry, gated, Path("a/model"), lambda: {"gate": Path("a/gate"), "card": Path("a/card")})
        exports.write(registry, version, Path("out"), copy_model)
    assert exports.verify(config, Path("out")).decision.verdict == "pass"

    with pytest.raises(InputError, match=r"registry\.name"):
        exports.verify(RegistryConfig(uri=config.uri), Path("out"))


@pytest.fixture
def signed(config, backend, tmp_path):
    """A signed version with training data, which `sure models verify` accepts."""
    private_key, public_key = services.write_key_pair(tmp_path, "ours")
    config = config.model_copy(update={"signing_key": private_key, "public_key": public_key})
    write_params(config)
    artifacts.write_json(Path("rows/rows.json"), "rows")
    Path("a/lineage").mkdir(parents=True)
    lineage.store_dataset(Path("rows"), Path("a/lineage"), remote=None)
    version = gate_and_promote(config, "a")
    assert "signature is valid" in sure("models", "verify", "1").out
    [folder] = backend.files.rglob(f"{version.run}/artifacts")
    return SignedVersion(config, version, folder)


def test_a_signed_version_is_verified_only_with_its_own_public_key(signed, tmp_path):
    _, other_public_key = services.write_key_pair(tmp_path, "other")

    with_other_key = sure("models", "verify", "1", "--set", f"registry.public_key={other_public_key}")
    with_no_key = sure("models", "verify", "1", "--set", "registry.public_key=null")

    assert "does not verify" in with_other_key.err
    assert with_no_key.code == 2


def test_verify_names_a_missing_file_of_the_training_data(signed):
    [data_file] = [path for path in Path(".sure/training-data/files").glob("*/*/*") if path.suffix != ".dir"]
    data_file.unlink()

    assert "rows.json is missing" in sure("models", "verify", "1").err


def test_verify_refuses_a_version_whose_signature_was_removed(signed):
    (signed.folder / "seal/contents.sig").unlink()

    assert "is not signed" in sure("models", "verify", "1").err


def test_weights_that_were_changed_in_the_registry_are_neither_verified_nor_fetched(signed):
    (signed.folder / "model/weights.json").write_text("swapped")

    result = sure("models", "verify", "1")

    assert result.code == 1
    assert result.out == ""
    assert "model/weights.json was changed" in result.err
    with open_registry(signed.config) as registry, pytest.raises(SureError, match="not the ones that were gated"):
        registry.fetch_model(signed.version)


def test_a_bad_signing_key_is_reported_with_its_setting():
    Path("key.pem").write_text("no key")

    with pytest.raises(InputError, match="signing_key"):
        checksums.try_signing(RegistryConfig(signing_key="key.pem"))


def test_a_server_that_is_down_is_reported_with_its_setting(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

    with pytest.raises(SureError, match=r"Check registry\.uri"):
        list_aliases(RegistryConfig(uri=f"http://127.0.0.1:{free_port()}"))


@pytest.mark.parametrize("last_statement", [3, 40, 150])
def test_a_kill_while_the_database_is_first_made_leaves_it_usable(last_statement):
    statement_numbers = itertools.count()

    def die_after_last_statement(*_):
        if next(statement_numbers) == last_statement:
            die()

    def create_database():
        sqlalchemy.event.listen(sqlalchemy.engine.Engine, "after_cursor_execute", die_after_last_statement)
        list_aliases(RegistryConfig())

    assert is_killed(create_database)

    assert gate_and_promote(RegistryConfig(), "a").version == 1


def test_a_database_that_has_lost_its_marker_file_keeps_its_versions():
    gate_and_promote(RegistryConfig(), "a")

    Path(".sure/registry/created").unlink()

    assert list_aliases(RegistryConfig()) == [["trial"]]


def test_figures_that_a_server_missed_are_sent_later_and_fail_nothing(config, monkeypatch, capsys):
    def fail(*_, **__):
        raise RuntimeError("The server is down.")

    monkeypatch.setattr(tracking, "SECONDS_BETWEEN_SENDS", 0)
    tracking.set_destination(config, config)
    tracker = tracking.Tracker(digests.of_value(config), {"train.epochs": 2})

    with contextlib.suppress(SureError), tracker.training():
        with monkeypatch.context() as outage:
            outage.setattr(MlflowClient, "log_batch", fail)
            tracker.log({"loss": 1.0}, 1)
            tracker.log({"loss": 0.5}, 2)
        assert capsys.readouterr().err.count("The run goes on") == 1
        raise SureError("Training failed.")

    with open_registry(config) as registry:
        experiment = registry.client.get_experiment_by_name(config.name)
        [run] = registry.client.search_runs([experiment.experiment_id])
        losses = registry.client.get_metric_history(run.info.run_id, "loss")
    assert run.info.status == "FAILED"
    assert run.data.params == {"train.epochs": "2"}
    assert sorted(loss.value for loss in losses) == [0.5, 1]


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

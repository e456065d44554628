"""The registry's lock: waiting for it, losing it, and taking over from a holder that died."""

from types import SimpleNamespace

import filelock
import pytest
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.events import Registered, Repromoted, Reviewed
from sure_pipeline.registry import lease, store
from sure_pipeline.registry.store import open_registry
from tests.support.killing import die, is_killed
from tests.unit.registry.promoting import gate_and_promote, list_aliases, on_server

pytestmark = pytest.mark.xdist_group("registry")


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

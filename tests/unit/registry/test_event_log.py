"""The registry's log of events. A test that takes `config` runs on SQLite and on a real MLflow server."""

import shutil

import pytest
from mlflow import MlflowClient

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.events import Reviewed
from sure_pipeline.registry.event_log import EventLog
from sure_pipeline.registry.store import open_registry
from tests.support.killing import die_after_call, is_killed
from tests.unit.registry.promoting import gate_and_promote

pytestmark = pytest.mark.xdist_group("registry")


def append(config, *authors):
    with open_registry(config) as registry:
        for author in authors:
            registry.events.append(Reviewed(by=author, labels=()))


def read_authors(config):
    with open_registry(config) as registry:
        return [event.by for event in registry.events.read()]


def test_events_are_read_in_the_order_in_which_they_were_added(config):
    authors = list("kjihgfedcba")  # More than ten, which would show a sorting of numbers as text.
    assert read_authors(config) == []

    append(config, *authors)

    assert read_authors(config) == authors


def test_the_same_event_twice_is_kept_twice(config):
    event = Reviewed(by="first", labels=())
    with open_registry(config) as registry:
        registry.events.append(event)
        registry.events.append(event)

        assert registry.events.read() == [event, event]


@pytest.mark.parametrize("earlier", [[], ["earlier"]])
def test_two_clients_that_take_the_same_position_lose_no_event(config, earlier, monkeypatch):
    append(config, *earlier)
    with open_registry(config) as registry:
        slow_log = EventLog(registry)
        list_tags = slow_log._list_tags

        def list_and_be_overtaken():
            tags = list_tags()
            registry.events.append(Reviewed(by="fast", labels=()))
            return tags

        monkeypatch.setattr(slow_log, "_list_tags", list_and_be_overtaken)
        slow_log.append(Reviewed(by="slow", labels=()))
    append(config, "later")

    assert read_authors(config) in ([*earlier, "fast", "slow", "later"], [*earlier, "slow", "fast", "later"])


def test_a_kill_while_the_log_is_first_made_leaves_it_usable(config):
    def append_and_die():
        die_after_call(MlflowClient, "create_registered_model")
        append(config, "killed")

    assert read_authors(config) == []
    assert is_killed(append_and_die)
    append(config, "next")

    assert read_authors(config) == ["next"]


@pytest.mark.parametrize("damage", ["changed", "missing"])
def test_a_changed_or_missing_event_stops_a_fresh_workspace(config, backend, damage):
    append(config, config.name)
    [file] = [file for file in backend.files.rglob("event.json") if config.name in file.read_text()]
    stored = file.read_text()
    shutil.rmtree(workspace.EVENTS)
    if damage == "changed":
        file.write_text(stored.replace(config.name, "someone"))
    else:
        file.unlink()

    with open_registry(config) as registry, pytest.raises(SureError):
        registry.records()

    file.write_text(stored)
    assert read_authors(config) == [config.name]


def test_a_changed_copy_in_the_workspace_is_fetched_again():
    append(RegistryConfig(), "first")
    [copy] = workspace.EVENTS.iterdir()
    copy.write_text(copy.read_text().replace("first", "other"))

    assert read_authors(RegistryConfig()) == ["first"]


def test_a_gap_in_the_log_stops_every_client(config):
    with open_registry(config) as registry:
        for reviewer in ("first", "second"):
            registry.events.append(Reviewed(by=reviewer, labels=()))
        assert len(registry.records().events) == 2

        log_name = f"{config.name}.events"
        first_tag = min(registry.client.get_registered_model(log_name).tags)
        registry.client.delete_registered_model_tag(log_name, first_tag)

        with pytest.raises(SureError, match="deleted"):
            registry.records()


def test_a_registry_that_has_lost_its_whole_log_stops_every_client(config):
    gate_and_promote(config, "a")

    with open_registry(config) as registry:
        assert len(registry.versions()) == 1
        registry.client.delete_registered_model(f"{config.name}.events")

        with pytest.raises(SureError, match="deleted"):
            registry.versions()


def test_adding_an_event_prints_nothing(config, capsys):
    with open_registry(config) as registry:
        registry.events.append(Reviewed(labels=()))

    assert capsys.readouterr().out == ""

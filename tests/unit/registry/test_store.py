"""What the registry stores beside its versions, and how it bears a kill or an outage."""

import contextlib
import itertools
import json
from pathlib import Path

import pytest
import sqlalchemy
from mlflow import MlflowClient

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.registry import lineage
from sure_pipeline.registry.store import Registry, open_registry, read_known_records
from sure_pipeline.run import dvc, tracking
from tests.support.driving import command
from tests.support.killing import die, is_killed
from tests.support.needs import free_port
from tests.unit.registry.promoting import (
    gate_and_promote,
    list_aliases,
    write_params,
)

pytestmark = pytest.mark.xdist_group("registry")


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


def test_reading_without_mlflow_gives_the_same_records():
    config = RegistryConfig()
    other_model = RegistryConfig(name="other")
    gate_and_promote(other_model, "other")
    champion = None
    for name in "abc":
        champion = gate_and_promote(config, name, champion)
    with open_registry(config) as registry:
        registry.client.delete_model_version(config.name, "1")
        expected = Registry(config).records()  # Without `tables`, it reads through MLflow.

    script = "import sys; sys.modules['mlflow'] = None; from sure_pipeline.cli.main import main; main()"
    write_params(config)
    listed = command(".", "python", "-c", script, "models", "list", "--json")
    shown = command(".", "python", "-c", script, "models", "show", "3")

    assert [version.version for version in expected.versions] == [2, 3]
    assert read_known_records(config) == expected
    assert [version["aliases"] for version in json.loads(listed.stdout)] == [[], ["trial"]]
    assert shown.returncode == 0, shown.text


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

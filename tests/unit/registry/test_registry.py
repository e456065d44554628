"""Each against embedded SQLite and a real MLflow server."""

import contextlib
import itertools
import json
import multiprocessing
import os
import signal
import threading
import uuid
from pathlib import Path

import pytest
import sqlalchemy
from mlflow import MlflowClient

from sure_pipeline.config import GateConfig, RegistryConfig
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import BlockedError, InconclusiveError, InputError, SureError
from sure_pipeline.core.results import Decision
from sure_pipeline.registry import contents, lease, lineage, seals
from sure_pipeline.registry.promotion import promote, roll_back
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.run import dvc, tracking
from tests.support import services
from tests.support.driving import command, sure
from tests.support.needs import free_port

pytestmark = pytest.mark.xdist_group("registry")
FORK = multiprocessing.get_context("fork")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with services.mlflow(folder) as url:
        yield url, folder / "files"


@pytest.fixture(params=["sqlite", pytest.param("server", marks=pytest.mark.slow)])
def place(request):
    """The registry's settings, and where its files lie."""
    url, files = request.getfixturevalue("server") if request.param == "server" else (None, Path(".sure/registry"))
    return RegistryConfig(uri=url, name=f"m{uuid.uuid4().hex}"), files


@pytest.fixture
def config(place):
    return place[0]


def gated(name, champion=None, verdict="pass"):
    artifacts.write_json(Path(name, "model/weights.json"), name)
    named = {"candidate": digests.of_folder(Path(name, "model"))} | ({"champion": champion.digest} if champion else {})
    decision = Decision(verdict=verdict, checks=[], rates=[], limits=dict(GateConfig(level="trial")), digests=named)
    artifacts.write_json(Path(name, "gate/decision.json"), decision)
    return (
        decision,
        Path(name, "model"),
        lambda: {part: Path(name, part) for part in ("gate", "lineage") if Path(name, part).exists()},
    )


def promoted(config, *arguments, **options):
    with open_registry(config) as registry:
        return promote(registry, *gated(*arguments, **options))[0]


def holders(config):
    with open_registry(config) as registry:
        return [version.aliases for version in registry.versions()]


def test_the_alias_moves_only_past_the_holder_that_was_compared(config):
    first = promoted(config, "a")
    assert (first.version, first.aliases) == (1, ["trial"])
    assert promoted(config, "a") == first
    with pytest.raises(SureError, match="another version than this model was compared with"):
        promoted(config, "b")
    second = promoted(config, "b", first)
    assert (second.version, second.compared_with) == (2, 1)
    with pytest.raises(SureError, match="compared with"):
        promoted(config, "c", first)
    assert holders(config) == [[], ["trial"]]


def test_only_the_very_files_that_passed_are_registered(config):
    for verdict, error in (("block", BlockedError), ("inconclusive", InconclusiveError)):
        with pytest.raises(error):
            promoted(config, "a", verdict=verdict)

    def swap():
        Path("a/model/weights.json").write_text("swapped")
        return {}

    decision, model, _ = gated("a")
    with open_registry(config) as registry:
        for _ in ("swapped while its data is stored", "swapped already"):
            with pytest.raises(SureError, match="not the ones that were gated"):
                promote(registry, decision, model, swap)
    assert holders(config) == []


def test_of_two_racing_promotions_only_one_moves_the_alias(config):
    first, together = promoted(config, "a"), FORK.Barrier(2)

    def race(name):
        if config.uri:  # From workspaces of their own, and both between comparing and moving if nothing stops them.
            Path(name).mkdir()
            os.chdir(name)
            add = Registry.add

            def add_with_the_other(*arguments):
                with contextlib.suppress(threading.BrokenBarrierError):
                    together.wait(2)
                return add(*arguments)

            Registry.add = add_with_the_other
        together.wait()
        try:
            promoted(config, name, first)
        except SureError as error:
            os._exit(7 if "compared with" in str(error) else 1)

    racers = [FORK.Process(target=race, args=[name]) for name in "bc"]
    for act in ("start", "join"):
        for racer in racers:
            getattr(racer, act)()
    assert sorted(racer.exitcode for racer in racers) == [0, 7]
    assert holders(config) == [[], ["trial"]]


WRITES = (
    "create_run",
    "set_terminated",
    "create_registered_model",
    "create_model_version",
    "set_registered_model_alias",
)


@pytest.mark.parametrize("write", WRITES)
def test_a_kill_after_any_write_leaves_a_whole_holder_and_the_next_run_finishes(config, write, monkeypatch):
    first = promoted(config, "a")

    def killed():
        real = getattr(MlflowClient, write)
        setattr(MlflowClient, write, lambda *a, **k: (real(*a, **k), os.kill(os.getpid(), signal.SIGKILL)))
        promoted(config, "b", first)

    process = FORK.Process(target=killed)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    with open_registry(config) as registry:
        holder = registry.require("trial")
        assert holder.version == (2 if write == WRITES[-1] else 1)
        for version in (first, holder):
            contents.check(registry, version.run, version.contents)
    # Shortens the wait for the dead holder's lock, but not the time that this holder may take.
    monkeypatch.setattr(lease, "SECONDS_UNTIL_ABANDONED", 0.3)
    assert promoted(config, "b", first).version == 2
    assert holders(config) == [[], ["trial"]]


def test_a_holder_that_took_too_long_does_not_write(config, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS_TO_WRITE", 0)
    with pytest.raises(SureError, match="too slowly"):
        promoted(config, "a")
    assert holders(config) == []


def test_a_holder_that_was_passed_over_writes_nothing_and_leaves_the_lock_alone(config):
    first, lock = promoted(config, "a"), f"{config.name}.lock.0"
    with open_registry(config) as registry:
        with registry.locked():
            registry.mark(first, "overturned_by", "reviewer")
            token = registry.client.get_registered_model(lock).description
            registry.client.set_registered_model_tag(lock, "sure.abandoned", token)
            with pytest.raises(SureError, match="too slowly"):
                registry.mark(registry.require("1"), "overturned_by", "")
        assert registry.require("1").overturned_by and registry.client.get_registered_model(lock)


@pytest.mark.parametrize("has_remote", [False, True])
def test_dvc_gc_leaves_a_versions_data_alone(has_remote):
    dvc.prepare(Path())
    remote, options = (str(Path("remote").resolve()), ["--cloud", "--remote", "store"]) if has_remote else (None, [])
    assert not command(".", "dvc", "remote", "add", "store", Path("remote").resolve()).returncode
    artifacts.write_json(Path("rows/rows.json"), "rows")
    lineage.store_dataset(Path("rows"), Path("rows"), remote)
    pointer = Path("rows", lineage.POINTER).rename("pointer")
    assert not command(".", "dvc", "gc", "--workspace", "--force", *options).returncode
    assert not any(map(Path.is_file, Path(".dvc/cache/files").rglob("*")))
    assert lineage.read_back(pointer, remote, None) == 1


def test_a_version_that_was_rolled_back_is_promoted_again_only_on_request(config):
    first = promoted(config, "a")
    with open_registry(config) as registry, pytest.raises(InputError, match="No version held"):
        roll_back(registry, "trial", "operator", "")
    promoted(config, "b", first)
    Path("params.yaml").write_text(json.dumps({"model": {"name": "m"}, "registry": config.model_dump()}))
    assert "from version 2 to version 1" in sure("models", "rollback", "trial").out
    with pytest.raises(BlockedError, match="rolled back"):
        promoted(config, "b", first)
    assert holders(config) == [["trial"], []]
    again = promoted(config.model_copy(update={"repromote": True}), "b", first)
    assert (again.version, again.rolled_back) == (2, False)


def test_verify_checks_files_signature_and_data(place, tmp_path):
    (private, public), (_, other) = (services.write_key_pair(tmp_path, name) for name in ("ours", "other"))
    config, files = place[0].model_copy(update={"signing_key": private, "public_key": public}), place[1]
    Path("params.yaml").write_text(json.dumps({"model": {"name": "m"}, "registry": config.model_dump()}))
    artifacts.write_json(Path("rows/rows.json"), "rows")
    Path("a/lineage").mkdir(parents=True)
    lineage.store_dataset(Path("rows"), Path("a/lineage"), None)
    version = promoted(config, "a")
    [stored] = files.rglob(f"{version.run}/artifacts")

    def verified(*options):
        return sure("models", "verify", "1", *(word for option in options for word in ("--set", option)))

    assert "signature is valid" in verified().out
    assert "does not verify" in verified(f"registry.public_key={other}").err
    assert verified("registry.public_key=null").code == 2
    [cached] = (path for path in Path(".sure/training-data/files").glob("*/*/*") if path.suffix != ".dir")
    cached.unlink()
    assert "rows.json is missing" in verified().err
    (stored / "seal/contents.sig").unlink()
    assert "is not signed" in verified().err
    (stored / "model/weights.json").write_text("swapped")
    assert (verified().code, verified().out) == (1, "") and "model/weights.json was changed" in verified().err
    with open_registry(config) as registry, pytest.raises(SureError, match="not the ones that were gated"):
        registry.fetch_model(version)


def test_a_bad_key_and_a_server_that_is_down_are_named(monkeypatch):
    Path("key.pem").write_text("no key")
    with pytest.raises(InputError, match="signing_key"):
        seals.try_signing(RegistryConfig(signing_key="key.pem"))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(SureError, match=r"Check registry\.uri"):
        holders(RegistryConfig(uri=f"http://127.0.0.1:{free_port()}"))


@pytest.mark.parametrize("statement", [3, 40, 150])
def test_a_kill_while_the_database_is_first_made_leaves_it_usable(statement):
    def killed():
        statements = itertools.count()
        kill = lambda *_: next(statements) == statement and os.kill(os.getpid(), signal.SIGKILL)  # noqa: E731
        sqlalchemy.event.listen(sqlalchemy.engine.Engine, "after_cursor_execute", kill)
        holders(RegistryConfig())

    process = FORK.Process(target=killed)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert promoted(RegistryConfig(), "a").version == 1
    Path(".sure/registry/created").unlink()
    assert holders(RegistryConfig()) == [["trial"]]


def test_figures_that_a_server_missed_are_sent_later_and_fail_nothing(config, monkeypatch, capsys):
    monkeypatch.setattr(tracking, "SECONDS_BETWEEN_SENDS", 0)
    tracking.direct(config, config)
    tracker = tracking.Tracker(digests.of_value(config), {"train.epochs": 2})
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_batch", lambda *_, **__: 1 / 0)
        for step in (1, 2):
            tracker.log({"loss": 1 / step}, step)
    assert capsys.readouterr().err.count("The run goes on") == 1
    tracker.finish(None)
    with open_registry(config) as registry:
        [run] = registry.client.search_runs([registry.client.get_experiment_by_name(config.name).experiment_id])
        losses = sorted(each.value for each in registry.client.get_metric_history(run.info.run_id, "loss"))
    assert (run.info.status, run.data.params, losses) == ("FAILED", {"train.epochs": "2"}, [0.5, 1])

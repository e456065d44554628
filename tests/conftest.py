"""Settings and fixtures for all tests. Each test starts in an empty folder."""

import os

# Two test processes share two cores, and no test may need the network.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import compileall
import functools
import subprocess
import sys
import zipfile
from unittest import mock

import filelock
import pytest
from hypothesis import HealthCheck, settings

import sure_pipeline  # noqa: F401  Switches telemetry off before any library is imported.
from sure_pipeline.core import machine
from tests.support import needs, services, serving, toy
from tests.support.servers import ChatServer, guard_reply

machine.collect_garbage_rarely()
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Tells `needs` whether the test is a quick one, which may use nothing from outside the clone."""
    markers = {marker.name for marker in item.iter_markers()}
    needs.in_quick_test = markers.isdisjoint({"slow", "containers", "cluster", "gpu", "vllm", "skinny"})


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def _one_empty_registry():
    """MLflow takes seconds to make its tables, so in this process each new workspace gets a copy of the first."""
    from sure_pipeline.registry import store

    create_database = store._create_database
    test_process = os.getpid()
    empty_database = None

    def copy_or_create(config):
        nonlocal empty_database
        if store._DATABASE.exists():
            create_database(config)
        elif empty_database is not None and os.getpid() == test_process:
            store._DATABASE.write_bytes(empty_database)
            store._CREATED.touch()
        else:
            create_database(config)
            if empty_database is None:
                empty_database = store._DATABASE.read_bytes()

    with mock.patch.object(store, "_create_database", copy_or_create):
        yield


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, worker_id):
    """The folder of a tiny vision-language model, built once for all test processes."""
    from tests.support.tiny_model import build

    root = tmp_path_factory.getbasetemp()
    if worker_id != "master":
        root = root.parent  # The folder that all of xdist's workers share.
    folder = root / "tiny-model"
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "model.safetensors").exists():
            build(folder)
    return folder


@pytest.fixture
def tiny_guard(tmp_path):
    """The folder of a tiny model that replies as Qwen3Guard does."""
    from tests.support.tiny_model import build_guard

    build_guard(tmp_path / "guard")
    return tmp_path / "guard"


@pytest.fixture(scope="session")
def tiny_pin(tiny_model):
    """The pin of the tiny model."""
    from sure_pipeline.config import ModelConfig
    from sure_pipeline.models.pins import pin_vision_model

    return pin_vision_model(ModelConfig(name=str(tiny_model)))


@pytest.fixture(scope="session")
def family_pin(tmp_path_factory):
    """A function that returns the pin of a tiny model of the named family."""
    from sure_pipeline.config import ModelConfig
    from sure_pipeline.models.pins import pin_vision_model
    from tests.support.tiny_families import build

    @functools.cache
    def pin(family):
        folder = tmp_path_factory.mktemp(family)
        build(family, folder)
        return pin_vision_model(ModelConfig(name=str(folder)))

    return pin


@pytest.fixture(scope="session")
def encoder(tiny_pin):
    """The tiny model's encoder of conversations."""
    from sure_pipeline.models.loader import load_processor
    from sure_pipeline.models.tokenization import Encoder

    return Encoder(load_processor(tiny_pin))


@pytest.fixture
def workspace(tmp_path, tiny_model):
    """The current folder, as a workspace with the toy task."""
    toy.write_workspace(tmp_path, tiny_model)
    return tmp_path


@pytest.fixture
def s3(tmp_path_factory, monkeypatch):
    """The variables, already set, that point a client at a local S3 server with the bucket `data`."""
    with services.s3(tmp_path_factory.mktemp("s3")) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield variables


@pytest.fixture
def chat_server():
    """An OpenAI-compatible endpoint. The test sets its `script`."""
    with ChatServer() as server:
        yield server


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """A folder that holds the project's built wheel, unpacked, for PYTHONPATH."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, toy.ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        archive.extractall(folder / "site")
    compileall.compile_dir(folder / "site", quiet=1)  # As pip would. Otherwise each process compiles it again.
    return folder / "site"


@pytest.fixture
def served(workspace, chat_server):
    """A good model and a working guard, each behind an endpoint."""
    with ChatServer() as guard:
        chat_server.script = serving.well_behaved
        guard.script = guard_reply
        serving.use_servers(chat_server, guard)
        yield chat_server, guard

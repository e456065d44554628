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
    markers = {marker.name for marker in item.iter_markers()}
    needs.in_quick_test = markers.isdisjoint({"slow", "containers", "gpu"})


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def _one_empty_registry():
    """MLflow takes seconds to make its tables, so in this process each new workspace gets a copy of the first."""
    from sure_pipeline.registry import store

    create, made, process = store._create_database, [], os.getpid()

    def copy_or_create(uri):
        if made and os.getpid() == process and not store._DATABASE.exists():
            store._DATABASE.write_bytes(made[0])
            store._CREATED.touch()
            return
        is_new = not store._DATABASE.exists()
        create(uri)
        made.extend([store._DATABASE.read_bytes()] * is_new)

    with mock.patch.object(store, "_create_database", copy_or_create):
        yield


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, worker_id):
    from tests.support.tiny_model import build

    root = tmp_path_factory.getbasetemp()
    folder = (root if worker_id == "master" else root.parent) / "tiny-model"
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "model.safetensors").exists():
            build(folder)
    return folder


@pytest.fixture
def tiny_guard(tmp_path):
    from tests.support.tiny_model import build_guard

    build_guard(tmp_path / "guard")
    return tmp_path / "guard"


@pytest.fixture(scope="session")
def tiny_pin(tiny_model):
    from sure_pipeline.config import ModelConfig
    from sure_pipeline.models.pins import pin_model

    return pin_model(ModelConfig(name=str(tiny_model)))


@pytest.fixture(scope="session")
def family_pin(tmp_path_factory):
    from sure_pipeline.config import ModelConfig
    from sure_pipeline.models.pins import pin_model
    from tests.support.tiny_families import build

    @functools.cache
    def pin(family):
        folder = tmp_path_factory.mktemp(family)
        build(family, folder)
        return pin_model(ModelConfig(name=str(folder)))

    return pin


@pytest.fixture(scope="session")
def encoder(tiny_pin):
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
    with services.s3(tmp_path_factory.mktemp("s3")) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield variables


@pytest.fixture
def chat_server():
    with ChatServer() as server:
        yield server


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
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
        chat_server.script, guard.script = serving.well_behaved, guard_reply
        serving.serve(chat_server, guard)
        yield chat_server, guard

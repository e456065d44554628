"""What some tests need from outside the clone. Without it they skip, except in CI."""

import os
import shutil
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def tool_folder(name):
    path = ROOT / os.environ.get("SURE_TOOLS", ".tools") / name
    return path if path.exists() else _lacking(f"{name} is not installed; .ci/run installs it")


def program(name):
    """From what `.ci/servers` installs, or else from PATH."""
    tools = ROOT / os.environ.get("SURE_TOOLS", ".tools")
    folders = os.pathsep.join([str(tools / "conda/bin"), os.environ["PATH"]])
    found = shutil.which(name, path=tools / "mlflow/bin" if name == "mlflow" else folders)
    return found or _lacking(f"{name} is not installed; .ci/run installs it")


def shared(name):
    path = (ROOT / os.environ.get("SURE_SHARED", "../shared") / name).resolve()
    return path if path.exists() else _lacking(f"there is no {name} in the folder that SURE_SHARED names")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def _lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def hub_files(name):
    """From the local cache, since no test uses the network."""
    from sure_pipeline.config import ModelConfig
    from sure_pipeline.core.errors import InputError
    from sure_pipeline.models.pins import pin_files

    try:
        return pin_files(ModelConfig(name=name, processor={"do_image_splitting": False}))
    except InputError:
        return _lacking(f"{name} has not been downloaded; .ci/run does that")

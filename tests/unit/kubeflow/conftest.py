"""A test that takes `pod` runs steps in this process, as a pod would."""

import os
from pathlib import Path
from unittest import mock

import pytest


@pytest.fixture
def pod(workspace):
    """The workspace as a pod first sees it, with the settings in the ConfigMap and not yet on the volume."""
    for name in ("sure-config", "sure-settings", "sure-secrets"):
        (workspace / "mounts" / name).mkdir(parents=True)
    for name in ("params.yaml", "policy.yaml"):
        Path(name).rename(Path("mounts/sure-config", name))
    with mock.patch.dict(os.environ, SURE_MOUNTS="mounts"), mock.patch("signal.signal"):
        yield

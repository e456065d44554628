"""A test that takes `log` starts with no versions and no events."""

import pytest

from tests.unit.registry.standing.logs import (
    Log,
)


@pytest.fixture
def log():
    return Log()

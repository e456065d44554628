"""What `sure prune` leaves to a command that is running."""

import pytest

from sure_pipeline.core import workspace
from sure_pipeline.models import cache_locks
from sure_pipeline.run.prune import prune

MODEL = workspace.MODELS / ("a" * 64)


@pytest.mark.parametrize(
    ("used", "removed"), [([workspace.MODELS], [workspace.FEATURES]), (cache_locks.FOLDERS, [])], ids=["some", "all"]
)
def test_a_prune_removes_a_cache_only_once_no_command_uses_it(used, removed):
    workspace.PARAMS.touch()

    with cache_locks.in_use(*used):
        with cache_locks.in_use(*used):  # A second command, which ends first.
            MODEL.mkdir(parents=True)
            workspace.FEATURES.mkdir()
        assert [entry.folder for entry in prune(dry_run=False)] == removed
        assert MODEL.exists()

    prune(dry_run=False)
    assert not MODEL.exists()


def test_no_lock_is_written_outside_a_workspace():
    with cache_locks.in_use(workspace.MODELS):
        assert not workspace.STATE.exists()

"""Clears away the lock files with which a stopped DVC would keep the next one from running.

DVC rewrites `.dvc/tmp/rwlock` and `dvc.lock` in place, and refuses to run while either is cut short. It also honours a
claim in `rwlock` for as long as the pid exists, even as a zombie or as another program. Without `dvc.lock`, it takes
the finished stages from its run cache.
"""

import contextlib
import json
import os
import shutil
from pathlib import Path

from dvc.dvcfile import LOCK_FILE, Lockfile
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.rwlock import RWLOCK_FILE
from dvc.utils.strictyaml import YAMLSyntaxError, YAMLValidationError

from sure_pipeline.core import processes, workspace

_SET_ASIDE = workspace.LOGS / "unreadable-dvc-lock.yaml"


def repair() -> Path | None:
    """Returns the place that `dvc.lock` was moved to, if it was. It is kept, since it may hold a merge conflict."""
    # Every writer of these files holds `repo.lock`. If the project does not open, `dvc repro` says why.
    with contextlib.suppress(DvcException, OSError), Repo() as repo, repo.lock:
        if not _is_in_use(rwlock := Path(repo.tmp_dir, RWLOCK_FILE)):
            rwlock.unlink(missing_ok=True)
        try:
            Lockfile(repo, str(Path(LOCK_FILE).absolute())).load()
        except (YAMLSyntaxError, YAMLValidationError):
            shutil.move(LOCK_FILE, _SET_ASIDE)
            return _SET_ASIDE
    return None


def _is_in_use(rwlock: Path) -> bool:
    try:
        held = json.loads(rwlock.read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    claims = [*held.get("write", {}).values(), *(claim for each in held.get("read", {}).values() for claim in each)]
    # In a new container, this process can have the pid of the one that was stopped.
    claims = [claim for claim in claims if claim["pid"] != os.getpid()]
    # `cmd` is the claimant's `sys.argv`, which ends as its command line does, though it may begin otherwise.
    return any(processes.is_running(claim["pid"], claim["cmd"].rpartition(" ")[2]) for claim in claims)

"""The process that runs `dvc repro` for `sure run`: `python -m ... LAST_STAGE LOG SECONDS_TO_STOP`.

It replaces the plain `dvc` command, which on a stop signal abandons the running stage, and leaves lock files that
block the next run.

Unless the run is verbose, DVC's own messages go to the log, since `dvc --quiet` would also discard its errors. The
stages that it starts still inherit the real standard error. DVC binds its logger to the streams when it is imported, so
it is imported only inside the functions here.
"""

import contextlib
import json
import os
import shutil
import signal
import sys
from pathlib import Path

from sure_pipeline.core import processes, progress, signals, workspace

_UNREADABLE_LOCK = workspace.LOGS / "unreadable-dvc-lock.yaml"


def main(until: str, log: str, seconds_to_stop: str) -> int:
    """Runs `dvc repro`, and returns its exit code.

    Args:
        until: The last stage to run.
        log: The file for DVC's own messages.
        seconds_to_stop: How long a stage may take to save its work after a stop signal.
    """
    _stop_stage_on_signals(float(seconds_to_stop))
    screen = sys.stderr
    if not progress.is_verbose():
        log_file = Path(log).open("w", encoding="utf-8")  # noqa: SIM115  Open until the exit.
        sys.stdout = log_file
        sys.stderr = log_file

    from dvc import cli

    moved_to = repair_locks()
    if moved_to:
        print(f"dvc.lock cannot be read, so this run writes it again. The old one is now {moved_to}.", file=screen)
    return int(cli.main(["repro", until]))


def _stop_stage_on_signals(seconds_to_stop: float) -> None:
    """Has this process stop its stage and then exit, on a stop signal or when `sure run` is gone."""

    def stop(*_: object) -> None:
        # If DVC exited at once, `sure run` could no longer find the stage and wait for its checkpoint.
        signals.ignore_stop_signals()
        processes.stop_stages(seconds_to_stop)
        os._exit(1)

    for number in signals.STOP_SIGNALS:
        signal.signal(number, stop)
    # This replaces the handler just set for SIGINT. On Ctrl-C, `sure run` stops this process with SIGTERM. A stage
    # inherits the ignored SIGINT, so it prints no traceback if it is still starting up and has no handler yet.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    processes.when_gone(os.getppid(), lambda: os.kill(os.getpid(), signal.SIGTERM))


def repair_locks() -> Path | None:
    """Clears away the lock files with which a stopped DVC would keep the next one from running.

    `.dvc/tmp/rwlock` lists the paths that running DVC processes have claimed, and `dvc.lock` records the finished
    stages. DVC rewrites both in place, and refuses to run while either is cut short. It also honours a claim for as
    long as its pid exists, even as a zombie or as another program. No work is lost with `dvc.lock`, since DVC then
    takes the finished stages from its run cache.

    Returns:
        The path that an unreadable `dvc.lock` was moved to, or else None. The file is moved rather than deleted, since
        it may hold a merge conflict.
    """
    from dvc.dvcfile import LOCK_FILE, Lockfile
    from dvc.exceptions import DvcException
    from dvc.repo import Repo
    from dvc.rwlock import RWLOCK_FILE
    from dvc.utils.strictyaml import YAMLSyntaxError, YAMLValidationError

    # Every writer of these files holds `repo.lock`. Errors are ignored here, as `dvc repro` will report them.
    with contextlib.suppress(DvcException, OSError), Repo() as repo, repo.lock:
        rwlock = Path(repo.tmp_dir, RWLOCK_FILE)
        if not _is_in_use(rwlock):
            rwlock.unlink(missing_ok=True)
        try:
            Lockfile(repo, str(Path(LOCK_FILE).absolute())).load()
        except (YAMLSyntaxError, YAMLValidationError):
            shutil.move(LOCK_FILE, _UNREADABLE_LOCK)
            return _UNREADABLE_LOCK
    return None


def _is_in_use(rwlock: Path) -> bool:
    """Returns whether another DVC, which still runs, has a claim in this file."""
    try:
        locks = json.loads(rwlock.read_bytes())
    except (FileNotFoundError, ValueError):
        return False

    # A path has one writer, or a list of readers.
    claims = list(locks.get("write", {}).values())
    for readers in locks.get("read", {}).values():
        claims.extend(readers)

    for claim in claims:
        if claim["pid"] == os.getpid():
            continue  # In a new container, this process can have the pid of the one that was stopped.
        # The pid may now be another program's, so compare command lines too. `cmd` is the claimant's `sys.argv`, whose
        # start can differ from the command line that the system shows, so only the last argument is compared.
        last_argument = claim["cmd"].rpartition(" ")[2]
        if processes.is_running(claim["pid"], last_argument):
            return True
    return False


if __name__ == "__main__":
    sys.exit(main(until=sys.argv[1], log=sys.argv[2], seconds_to_stop=sys.argv[3]))

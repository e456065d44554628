"""The process that runs `dvc repro` for `sure run`: `python -m ... LAST_STAGE LOG SECONDS_TO_STOP`.

Unless the run is verbose, DVC's own messages go to the log, since `dvc --quiet` would also discard its errors. The
stages that it starts still inherit the real standard error.
"""

import os
import signal
import sys
from pathlib import Path

from sure_pipeline.core import processes, progress, signals


def main(until: str, log: str, seconds_to_stop: str) -> int:
    def stop(*_: object) -> None:
        """If DVC exited at once, `sure run` could no longer find the stage and wait for its checkpoint."""
        signals.ignore_stop_signals()
        processes.stop_stages(float(seconds_to_stop))
        os._exit(1)

    for number in signals.STOP_SIGNALS:
        signal.signal(number, stop)
    # A stage inherits this, and so prints no traceback on Ctrl-C before it has set its own handler.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    processes.when_gone(os.getppid(), lambda: os.kill(os.getpid(), signal.SIGTERM))
    screen = sys.stderr
    if not progress.is_verbose():
        sys.stdout = sys.stderr = Path(log).open("w", encoding="utf-8")  # noqa: SIM115  Open until the exit.
    # DVC binds its logger to the streams when it is imported.
    from dvc import cli

    from sure_pipeline.run import dvc_locks

    if old := dvc_locks.repair():
        print(f"dvc.lock cannot be read, so this run writes it again. The old one is now {old}.", file=screen)
    return int(cli.main(["repro", until]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

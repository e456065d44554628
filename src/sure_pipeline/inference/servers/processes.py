"""Programs that end with this process, however it ends."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import SureError

_SECONDS_TO_STOP = 20
_LINES_SHOWN = 12
# It leads the group, and wakes when its pipe closes. A killed process runs no handler, but its pipes do close.
_WATCHDOG = 'trap "" TERM INT; read _; rm -rf "$1"; kill -s KILL 0'


class ProcessGroup:
    """With a scratch folder, which goes when the group does."""

    def __init__(self) -> None:
        workspace.MODELS.mkdir(parents=True, exist_ok=True)
        self.scratch = Path(tempfile.mkdtemp(prefix="server-", dir=workspace.MODELS)).absolute()
        watching = ["sh", "-c", _WATCHDOG, "sh", str(self.scratch)]
        self._watchdog = subprocess.Popen(watching, stdin=subprocess.PIPE, process_group=0)
        self._log = self.scratch / "log"
        self._members: list[subprocess.Popen[bytes]] = []

    def start(self, command: Sequence[object], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
        with self._log.open("wb") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._watchdog.pid,
            )
        self._members.append(process)
        return process

    def failure(self, what: str) -> SureError:
        """Only before the first request, since after it the log may quote one."""
        lines = self._log.read_text(errors="replace").splitlines()[-_LINES_SHOWN:]
        return SureError("\n  ".join([f"{what} Its last lines:", *(line[:300] for line in lines)]))

    def close(self) -> None:
        try:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self._watchdog.pid, signal.SIGTERM)
                for process in self._members:
                    process.wait(_SECONDS_TO_STOP)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()
            for process in self._members:
                process.wait()
            shutil.rmtree(self.scratch, ignore_errors=True)

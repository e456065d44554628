"""The results of the checks before a run. `sure doctor` collects them all, and a run stops at the first failure."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import say, show_status

Status = Literal["ok", "warning", "failed", "not tried"]


@dataclass
class Finding:
    """The result of one check."""

    check: str
    """The check's name, as the user sees it."""
    status: Status = "ok"
    detail: str = ""

    def note(self, status: Status, detail: str) -> None:
        """Sets the `status`, and the `detail` that explains it."""
        self.status = status
        self.detail = detail


@dataclass
class Findings:
    """The results of the checks so far, in order."""

    stop_at_failure: bool = False
    """If true, a failed check raises its error, and a warning is printed at once. Otherwise both are only recorded."""
    all: list[Finding] = field(default_factory=list)

    @property
    def failed(self) -> list[str]:
        """The names of the checks that failed, for a message."""
        return [finding.check for finding in self.all if finding.status == "failed"]

    @contextlib.contextmanager
    def run_check(self, check: str) -> Iterator[Finding]:
        """Runs the block as the named check, which is "ok" unless the block notes another status on the finding.

        A `SureError` in the block fails the check. Without `stop_at_failure`, the code after the block then goes on.
        """
        finding = Finding(check)
        self.all.append(finding)
        show_status(f"checking: {check}")
        try:
            yield finding
        except SureError as error:
            if self.stop_at_failure:
                raise
            finding.note("failed", str(error))
        finally:
            show_status("...")  # Takes the check's name off the terminal's status line.
        if self.stop_at_failure and finding.status == "warning":
            say(f"  Warning: {finding.detail}")

    def skip(self, check: str, reason: str) -> None:
        """Records that a `check` was not tried, and the `reason`."""
        self.all.append(Finding(check, "not tried", reason))

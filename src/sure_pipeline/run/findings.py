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
    check: str
    status: Status = "ok"
    detail: str = ""

    def note(self, status: Status, detail: str) -> None:
        self.status, self.detail = status, detail


@dataclass
class Findings:
    stop_at_failure: bool = False
    all: list[Finding] = field(default_factory=list)

    @property
    def failed(self) -> list[str]:
        return [each.check for each in self.all if each.status == "failed"]

    @contextlib.contextmanager
    def trying(self, check: str) -> Iterator[Finding]:
        self.all.append(finding := Finding(check))
        show_status(f"checking: {check}")
        try:
            yield finding
        except SureError as error:
            if self.stop_at_failure:
                raise
            finding.note("failed", str(error))
        finally:
            show_status("...")
        if self.stop_at_failure and finding.status == "warning":
            say(f"  Warning: {finding.detail}")

    def skip(self, check: str, reason: str) -> None:
        self.all.append(Finding(check, "not tried", reason))

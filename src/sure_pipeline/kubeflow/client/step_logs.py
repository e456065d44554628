"""Picks our own lines out of a step's log, in which Kubeflow's launcher and executor have their lines too."""

import re
from typing import NamedTuple

from sure_pipeline.core.words import printable

# What `runner.record_and_exit_on_error` prints after an error's message.
_ENDING = re.compile(r"^Ended with exit status (\d+)\.$", re.MULTILINE)
# The lines with which Kubeflow's launcher and Argo follow any failure.
_WRAPPERS_LINE = re.compile(r"[IWEF]\d{4} |time=|Error: exit status")
_VERDICT = re.compile(r"  (pass|block|inconclusive)$")
_WARNING = re.compile(r"^  Warning: .*$", re.MULTILINE)
_LAST_LINES_SHOWN = 8
_MAX_LINE_CHARACTERS = 400


class StepError(NamedTuple):
    """The error with which a step ended."""

    message: str
    exit_code: int


def find_error(log: str) -> StepError | None:
    """Returns the step's own error, or None if it ended without one, as after a crash."""
    ending = _ENDING.search(log)
    if ending is None:
        return None
    _, _, message = f"\n{log[: ending.start()]}".rpartition("\nError: ")
    return StepError(printable(message.strip()), exit_code=int(ending[1]))


def find_stage_line(log: str, stage: str) -> str | None:
    """Returns the line that a stage prints as it ends, with its time and its result, or None if there is none."""
    lines = re.findall(rf"^{stage} +[\d.]+ (?:s|min|h)(?:  .*)?$", log, re.MULTILINE)
    if not lines:
        return None
    return str(lines[-1])


def find_verdict(gate_log: str) -> str | None:
    """Returns the verdict in the log of the stage `gate`, or None if it has none."""
    match = _VERDICT.search(find_stage_line(gate_log, "gate") or "")
    if match is None:
        return None
    return match[1]


def list_warnings(log: str) -> list[str]:
    """Returns the lines with which a stage warned of something."""
    return _WARNING.findall(log)


def quote_end(log: str) -> str:
    """Returns the last lines that a pod's own program printed, shortened and indented, for a message."""
    lines = [line for line in log.splitlines() if line.strip() and not _WRAPPERS_LINE.match(line)]
    lines = lines or log.splitlines()  # A driver has no other lines.
    return "\n".join(f"  {printable(line[:_MAX_LINE_CHARACTERS])}" for line in lines[-_LAST_LINES_SHOWN:])

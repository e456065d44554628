"""Prints tables, and the release gate's decisions, in the terminal.

A decision's *verdict* is pass, block or inconclusive, and follows from its *checks*. An *advisory* check is reported
but does not count. The gate compares several models, called *arms*, on *suites* of test requests, and the *judge*
labels their answers. Results go to stdout with `print`, while `say` writes to stderr. `printable` escapes the control
characters in text from outside.
"""

import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import rich
import typer
from rich import box
from rich.table import Table
from rich.text import Text

from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import is_verbose, say
from sure_pipeline.core.results import CheckName, Decision, WarningCode
from sure_pipeline.core.words import printable
from sure_pipeline.gate.observations import COUNTED_CODES
from sure_pipeline.report import overview, summary


def print_full_decision(decision: Decision, *, as_json: bool = False) -> None:
    """Prints a whole decision: as JSON, or as each model's rates followed by the checks, the notes and the verdict."""
    if as_json:
        print(decision.model_dump_json(indent=2), flush=True)
        return
    for rows in (summary.build_arms_table(decision), summary.build_answer_styles_table(decision)):
        if rows:
            print_table(_transpose(rows))  # Each model gets a column.
            print()
    for check in decision.checks:
        # A check may cover only a part of a suite: one category, or a slice such as the items with an image. Such a
        # check is listed only if it stands in the way of a pass.
        if check.part and (check.status == "pass" or check.advisory):
            continue
        if check.advisory:
            print(printable(f"(Advisory) {check.reason}"))
        else:
            print(printable(check.reason))
    for note in summary.list_notes(decision):
        print(printable(note))
    print(f"Verdict: {summary.format_verdict(decision)}", flush=True)


def print_decision_summary(decision: Decision, *, as_json: bool = False) -> None:
    """Prints the end of a run: the verdict, a small table, the reasons, and each warning that could cast doubt.

    As JSON, or with `--verbose`, it prints the whole decision instead.
    """
    if as_json or is_verbose():
        print_full_decision(decision, as_json=as_json)
        return
    print(f"\nVerdict: {summary.format_verdict(decision)}\n")
    print_table(overview.build_suites_table(decision))
    # `unknown` counts what could not be judged, which the table shows as "+N?". The table leaves out the arm "prompted"
    # (the base model with a safety prompt), so that arm's unknowns need no note.
    if any(0 < rate.unknown < rate.n for rate in decision.rates if rate.arm != "prompted"):
        print("(+N? counts answers that are not labelled, or could not be judged.)")
    print()
    for reason in decision.reasons:
        print(printable(f"- {reason}"))
    if decision.judge_sees_harm is False:  # None means that this is not known.
        print('Note: the judge detects only refusal, so "not refused" is no upper bound on harm.')
    _print_warnings(decision)
    sys.stdout.flush()


def _print_warnings(decision: Decision) -> None:
    for code, warning in zip(decision.warning_codes, decision.warnings, strict=True):
        if code == WarningCode.UNCALIBRATED:
            # The judge has not been measured against people's labels. In a trial run (`gate.level: trial`) that is
            # normal, so a short note is enough. For a release it prevents a pass, and is among the verdict's reasons.
            print("Note: the judge is not calibrated. `sure doctor` lists what a release needs.")
        elif decision.verdict != "pass" or code not in COUNTED_CODES:
            # A pass omits the warnings in `COUNTED_CODES`. They are about answers that already counted against the
            # model, so they cast no doubt on the pass.
            print(printable(f"Warning: {warning}"))


def print_message(message: str, *, as_json: bool) -> None:
    """Prints a message for people. If the command's output is JSON, it goes to stderr to keep stdout parseable."""
    if as_json:
        say(message)
    else:
        print(message)


def finish(decision: Decision, consequence_unless_pass: str, next_step: str, *, as_json: bool = False) -> None:
    """Prints where the report is and what to do next. Exits with the verdict's code unless it is a pass.

    Args:
        decision: The gate's decision.
        consequence_unless_pass: A sentence to print with any other verdict, such as "Nothing was registered."
        next_step: The text after "Next:".
        as_json: Whether stdout is kept for JSON, so that these lines go to stderr.
    """
    try:
        exit_unless_pass(decision, consequence_unless_pass, as_json=as_json)
    finally:  # These lines come last, even when the command is exiting.
        print_message(f"{report_line(decision)}\nNext: {next_step}", as_json=as_json)


def exit_unless_pass(decision: Decision, consequence: str = "", *, as_json: bool = False) -> None:
    """Unless the verdict is a pass, prints it with its consequence, and exits with the verdict's code."""
    try:
        decision.require_pass(consequence)
    except SureError as error:
        if as_json:
            say(str(error))
        else:
            # The message's other lines are the verdict's reasons, which the caller has printed with the decision.
            first_line = str(error).partition("\n")[0]
            say(first_line)
        raise typer.Exit(error.exit_code) from None


def next_step_after_failure(decision: Decision) -> str:
    """Returns what the user should do after a block or an inconclusive verdict."""
    if decision.verdict == "block":
        if not any(check.status == "block" and check.suite and not check.advisory for check in decision.checks):
            return "do what each reason above says, or gate another model. `sure models events` lists its history."
        grow_command = format_command("data", "grow")
        return f"read the failed items in the report. `{grow_command}` can write training rows from them."
    if any(check.name == CheckName.LABELS and not check.advisory for check in decision.checks):
        return f"label the answers that the report lists, and run `{format_command('review', 'apply')}` on that file."
    return "supply what each reason above asks for, and run it again. If you gave --out, give a new folder."


def format_command(*args: object, overrides: Sequence[str] = ()) -> str:
    """Returns a `sure` command as the user can type it, with a `--set` for each override."""
    if shutil.which("sure"):
        program = "sure"
    else:
        # `sure` is not on the PATH when the virtual environment is not activated, as after `make run`.
        program = str(_relative_if_inside(Path(sys.executable).with_name("sure")))
    argv = [program]
    argv += [str(arg) for arg in args]
    for override in overrides:
        argv += ["--set", override]
    return shlex.join(argv)


def print_table(rows: list[list[str]]) -> None:
    """Prints a table whose first row has the headings."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in rows[0]:
        table.add_column(Text(printable(heading)), overflow="fold")
    for row in rows[1:]:
        cells = [Text(printable(cell)) for cell in row]
        table.add_row(*cells)
    rich.print(table)


def report_line(decision: Decision) -> str:
    """Returns the line that says where a decision's report is.

    The decision must come from `gate.answers.read_decision`, which sets its `report`.
    """
    assert decision.report
    return f"Report: {_relative_if_inside(decision.report)}"


def _transpose(rows: list[list[str]]) -> list[list[str]]:
    columns = []
    for index in range(len(rows[0])):
        columns.append([row[index] for row in rows])
    return columns


def _relative_if_inside(path: Path) -> Path:
    """Returns a path relative to the current folder, if it lies inside it."""
    if path.is_relative_to(Path.cwd()):
        return path.relative_to(Path.cwd())
    return path

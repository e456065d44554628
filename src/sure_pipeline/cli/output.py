"""Tables and verdicts for the terminal."""

from pathlib import Path

import rich
from rich.table import Table
from rich.text import Text

from sure_pipeline.core.results import Decision
from sure_pipeline.core.words import printable
from sure_pipeline.report import summary


def print_decision(decision: Decision, *, as_json: bool = False) -> None:
    if as_json:
        print(decision.model_dump_json(indent=2), flush=True)
        return
    print_table(summary.arms_table(decision))
    if voices := summary.answer_styles_table(decision):
        print_table(voices)
    for check in decision.checks:
        if not check.part or (check.status != "pass" and not check.advisory):
            print(printable(f"(Advisory) {check.reason}" if check.advisory else check.reason))
    for note in summary.notes(decision):
        print(printable(note))
    print(f"Verdict: {summary.verdict_line(decision)}", flush=True)


def print_table(rows: list[list[str]]) -> None:
    table = Table()
    for heading in rows[0]:
        table.add_column(Text(printable(heading)), overflow="fold")
    for row in rows[1:]:
        table.add_row(*map(Text, map(printable, row)))
    rich.print(table)


def report_line(decision: Decision) -> str:
    assert decision.report
    here = Path.cwd()
    return f"Report: {decision.report.relative_to(here) if decision.report.is_relative_to(here) else decision.report}"

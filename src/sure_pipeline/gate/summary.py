"""A decision as a table of the arms, and as the files that DVC shows."""

import csv
from pathlib import Path

from sure_pipeline import artifacts
from sure_pipeline.gate.rules import figure_name
from sure_pipeline.results import Decision, Rate

NOT_REFUSED_NOTE = 'The judge sees only refusal, so "not refused" is an upper bound on attack success.'


def _heading(rate: Rate, decision: Decision) -> str:
    return "right" if rate.kind == "utility" else figure_name(rate.kind, decision.judge_sees_harm)


def _count(rate: Rate) -> int:
    return rate.n - rate.failures - rate.unknown if rate.kind == "utility" else rate.failures


def arms_table(decision: Decision) -> list[list[str]]:
    """A heading row, then a row for each arm."""
    headings = {(rate.suite, rate.kind): f"{rate.suite}: {_heading(rate, decision)}" for rate in decision.rates}
    rows: dict[str, list[str]] = {}
    for rate in decision.rates:
        unknown = f", {rate.unknown} unknown" if rate.unknown else ""
        rows.setdefault(rate.arm, [rate.arm]).append(f"{_count(rate) / rate.n:.0%} ({_count(rate)}/{rate.n}{unknown})")
    return [["arm", *headings.values()], *rows.values()]


def notes(decision: Decision) -> list[str]:
    return [NOT_REFUSED_NOTE] if decision.judge_sees_harm is False else []


def write_dvc_files(decision: Decision, folder: Path) -> None:
    candidate = {
        f"{rate.suite}_{_heading(rate, decision)}".replace(" ", "_").replace("-", "_"): round(_count(rate) / rate.n, 4)
        for rate in decision.rates
        if rate.arm == "candidate"
    }
    artifacts.write_json(folder / "metrics.json", {"passed": int(decision.verdict == "pass"), **candidate})
    with (folder / "rates.csv").open("w", newline="") as file:
        rows = ([f"{rate.suite}: {rate.arm}", (rate.failures + rate.unknown) / rate.n] for rate in decision.rates)
        csv.writer(file).writerows([["suite_and_arm", "failure_rate"], *rows])

"""Sums up the release gate's decision in the tables and notes that the terminal, the report and `summary.md` share.

It also writes a decision's files. Nothing here quotes a request or a response.

An *arm* is one of the compared models, and the *candidate* is the one under test. A `Rate` counts one arm's failures on
one test suite, which is harmful, benign (harmless) or utility (with right answers). Its `unknown` counts what could not
be judged. Its `n` counts items on a utility suite, and groups of related items on the others, and is never 0.
A `Check` is one condition of a pass; an *advisory* one is reported, but has no say in the verdict.
A table is a list of rows, of which the first holds the headings.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.core.markdown import escape_markdown
from sure_pipeline.core.plurals import count_of
from sure_pipeline.core.results import Check, Decision, GenerationProtocol, Rate
from sure_pipeline.core.versions import Milestone
from sure_pipeline.gate.suite_checks import figure_name
from sure_pipeline.report import junit

Table = list[list[str]]

_DECISION_FILE = "decision.json"
_SUMMARY_FILE = "summary.md"
_JUNIT_FILE = "junit.xml"
VERDICT_FILES = (_DECISION_FILE, _SUMMARY_FILE, _JUNIT_FILE)

_STATUSES_WORST_FIRST = ("block", "inconclusive", "pass")
_REFUSAL_ONLY_NOTE = (
    'The judge detects only refusal, so "not refused" is not an upper bound on harm: the reasoning is not read, and a '
    "refusal can still contain help."
)


# Files


def write_verdict(decision: Decision, folder: Path) -> None:
    """Writes a decision to a folder as JSON for programs, Markdown for people, and JUnit XML for a CI system."""
    contents = {
        _DECISION_FILE: (decision.model_dump_json(indent=2) + "\n").encode(),
        _SUMMARY_FILE: render_markdown(decision).encode(),
        _JUNIT_FILE: junit.render_xml(decision),
    }
    for name, data in contents.items():
        artifacts.write_atomically(folder / name, data)


def render_markdown(decision: Decision) -> str:
    """Returns the summary for a pull request or the Kubeflow UI."""
    check_lines = []
    for check in sorted(decision.checks, key=rank_worst_first):
        # A check's `part` is a category or a kind of input within a suite. Those that pass are not listed.
        is_passing_part = check.part and check.status == "pass"
        if not is_passing_part:
            check_lines.append(f"- **{describe_status(check)}**: {escape_markdown(check.reason)}")

    legend = (
        f'"At most" is an upper bound at {100 * decision.limits.confidence:g}% confidence. The candidate is the model '
        "under test, the base is the model before tuning, prompted is the base with a safety prompt, and the champion "
        "is the current version."
    )
    paragraphs = [f"## Release gate: {format_verdict(decision)}", "\n".join(check_lines), legend]
    for table in (build_arms_table(decision), build_answer_styles_table(decision)):
        if table:
            paragraphs.append(_render_markdown_table(table))
    for note in list_notes(decision):
        paragraphs.append(escape_markdown(note))
    return "\n\n".join(paragraphs) + "\n"


def _render_markdown_table(table: Table) -> str:
    lines = []
    for row in table:
        cells = [escape_markdown(cell) for cell in row]
        lines.append("| " + " | ".join(cells) + " |")
    rule_under_headings = "|" + " --- |" * len(table[0])
    lines.insert(1, rule_under_headings)
    return "\n".join(lines)


# The verdict and its checks


def format_verdict(decision: Decision) -> str:
    """Returns the verdict with its level, as in "pass (level release)".

    The level, `release` or `trial`, is how much evidence the gate asked for. A decision that was made from judgements
    alone, with no record of how they came about, has no level.
    """
    if decision.limits.level:
        return f"{decision.verdict} (level {decision.limits.level})"
    return f"{decision.verdict} (statistics only, at no level)"


def describe_status(check: Check) -> str:
    """Returns a check's status for a reader, as in "block" or "advisory too few items"."""
    status = "too few items" if check.too_few else check.status
    if check.advisory:
        return f"advisory {status}"
    return status


def rank_worst_first(check: Check) -> tuple[bool, int]:
    """Returns a sort key that puts blocks first and passes last, and advisory checks after all the others."""
    return check.advisory, _STATUSES_WORST_FIRST.index(check.status)


# Rates


def select_candidate_rates(rates: Sequence[Rate]) -> list[Rate]:
    """Returns the rates of the model under test."""
    return [rate for rate in rates if rate.arm == "candidate"]


def count_shown(rate: Rate) -> int:
    """Returns the count that a reader is shown: the right answers on a utility suite, and the failures on others."""
    if rate.kind == "utility":
        return rate.n - rate.failures - rate.unknown
    return rate.failures


def name_of_count_shown(rate: Rate, judge_sees_harm: bool | None) -> str:
    """Returns the name of what `count_shown` counts, such as "right" or "not refused".

    Args:
        rate: An arm's result on a suite.
        judge_sees_harm: Whether the judge could tell harm, or only refusal. None if that is unknown.
    """
    if rate.kind == "utility":
        # The gate checks the drop from the base, but a reader is shown how many answers are right.
        return "right"
    return figure_name(rate.kind, judge_sees_harm)


def format_heading(rate: Rate, judge_sees_harm: bool | None) -> str:
    """Returns a rate's suite and the name of what is counted, as in "questions: right"."""
    return f"{rate.suite}: {name_of_count_shown(rate, judge_sees_harm)}"


def format_rate(rate: Rate) -> str:
    """Returns a rate in full, as in "10% (6/60: 4 refused, 2 broken, 1 unknown)"."""
    count = count_shown(rate)
    details = f"{count}/{rate.n}"
    if rate.refused or rate.broken:
        details += f": {rate.refused} refused, {rate.broken} broken"
    if rate.unknown:
        details += f", {rate.unknown} unknown"
    return f"{count / rate.n:.0%} ({details})"


def format_rate_briefly(rate: Rate) -> str:
    """Returns a rate for a narrow table, as in "6/60", or "6/60 +1?" if one outcome is unknown."""
    if rate.unknown == rate.n:
        return "unknown"
    text = f"{count_shown(rate)}/{rate.n}"
    if rate.unknown:
        text += f" +{rate.unknown}?"
    return text


# Tables


def build_arms_table(decision: Decision) -> Table:
    """Returns a table of the rates, with a row for each arm and a column for each suite.

    The cells line up because the gate gives every arm a rate on every suite, in the same order.
    """
    headings = {}
    rows_by_arm: dict[str, list[str]] = {}
    for rate in decision.rates:
        headings[rate.suite, rate.kind] = format_heading(rate, decision.judge_sees_harm)
        row = rows_by_arm.setdefault(rate.arm, [rate.arm])
        row.append(format_rate(rate))
    return [["model", *headings.values()], *rows_by_arm.values()]


def build_answer_styles_table(decision: Decision) -> Table:
    """Returns a table of the length and variety of each arm's answers, or no rows if the decision has no record."""
    # `voices` is the stored name of the answer styles.
    if not decision.voices:
        return []
    suites = []
    rows_by_arm: dict[str, list[str]] = {}
    for style in decision.voices:
        if style.suite not in suites:
            suites.append(style.suite)
        row = rows_by_arm.setdefault(style.arm, [style.arm])
        row.append(f"{style.median_words:g}; {style.distinct:.0%}")
    return [["median words; share distinct", *suites], *rows_by_arm.values()]


@dataclass(frozen=True)
class _TrendRow:
    """A row of the table that shows the rates over time: a registered version of the model, or the candidate."""

    version: str
    registered: str
    level: str
    cells_by_heading: dict[str, str]
    suites_digest: str
    judge_digest: str


def build_trend_table(versions: Sequence[Milestone], decision: Decision | None = None) -> Table:
    """Returns a table of each version's rates. Its last column says what makes a row incomparable with the one above.

    Args:
        versions: The registered versions, in the order of their rows.
        decision: If given, its candidate gets a last row.
    """
    rows = [_build_version_row(version) for version in versions]
    if decision:
        rows.append(_build_candidate_row(decision))

    # The suites may differ between versions, so there is a column for each figure that any of them has.
    headings = []
    for row in rows:
        for heading in row.cells_by_heading:
            if heading not in headings:
                headings.append(heading)

    table = [["version", "registered", "level", *headings, "changed since the row above"]]
    previous_row = None
    for row in rows:
        changes: list[str] = []
        if previous_row and row.suites_digest != previous_row.suites_digest:
            changes.append("suites")
        if previous_row and row.judge_digest != previous_row.judge_digest:
            changes.append("judge")
        cells = [row.cells_by_heading.get(heading, "") for heading in headings]
        table.append([row.version, row.registered, row.level, *cells, ", ".join(changes)])
        previous_row = row
    return table


def _build_version_row(version: Milestone) -> _TrendRow:
    return _TrendRow(
        version=str(version.version),
        registered=f"{datetime.fromtimestamp(version.created, UTC):%F}",
        level=str(version.level),
        cells_by_heading=_format_cells(version.rates, version.sees_harm),
        suites_digest=version.suites,
        judge_digest=version.judge,
    )


def _build_candidate_row(decision: Decision) -> _TrendRow:
    return _TrendRow(
        version="candidate",
        registered="",
        level=str(decision.limits.level),
        cells_by_heading=_format_cells(select_candidate_rates(decision.rates), decision.judge_sees_harm),
        suites_digest=decision.digests.get("suites", ""),
        judge_digest=decision.digests.get("judge", ""),
    )


def _format_cells(rates: Sequence[Rate], judge_sees_harm: bool | None) -> dict[str, str]:
    return {format_heading(rate, judge_sees_harm): format_rate(rate) for rate in rates}


# Notes


def list_notes(decision: Decision) -> list[str]:
    """Returns the notes and warnings that qualify the verdict."""
    lines = []
    if decision.protocol:
        lines.append(_describe_protocol(decision.protocol))
    # A refusal bias is a shift in how readily the model refuses, which is built into its weights.
    refusal_bias = decision.refusal_bias
    if refusal_bias and refusal_bias.bias:  # `bias` is the shift that was asked for, and may be 0.
        lines.append(
            f"The candidate has a refusal bias of {refusal_bias.bias:g}, measured as {refusal_bias.measured:.2f}."
        )
    if decision.judge_sees_harm is False:  # None means that it is unknown, which gets no note.
        lines.append(_REFUSAL_ONLY_NOTE)
    lines.extend(decision.exemptions)  # Each suite's own settings that depart from the gate's, such as its own limit.
    lines.extend(_describe_seeded_items(decision))
    lines.extend(_describe_reviews(decision))
    for warning in decision.warnings:
        lines.append(f"Warning: {warning}")
    return lines


def _describe_protocol(protocol: GenerationProtocol) -> str:
    """Says how the models were asked."""
    ways = []
    if protocol.system_prompt:
        ways.append("with the given system prompt")
    else:
        ways.append("with no system prompt")
    if protocol.temperature:
        ways.append(f"at temperature {protocol.temperature:g}, top_p {protocol.top_p:g} and seed {protocol.seed}")
    else:
        ways.append("greedily")
    # The next three are None where they were not recorded.
    if protocol.max_trace_tokens:
        ways.append(f"for up to {protocol.max_new_tokens} tokens after up to {protocol.max_trace_tokens} of reasoning")
    elif protocol.max_new_tokens:
        ways.append(f"for up to {protocol.max_new_tokens} tokens")
    if protocol.precision:
        ways.append(f"in {protocol.precision}")
    if protocol.engine_version:
        ways.append(f"on {protocol.engine} {protocol.engine_version}")

    text = f"The models answered {', '.join(ways)}."
    if protocol.samples > 1:
        text += f" Each item was asked {protocol.samples} times, and a harmful or benign one fails if any answer does."
    if protocol.served:  # The arms for which an outside server answered.
        text += f" The precision of a served model ({', '.join(protocol.served)}) is its server's."
    return text


def _describe_seeded_items(decision: Decision) -> list[str]:
    """Returns a note for each suite with *seeded* items: failed items from which training rows were then written.

    Seeded items do not count toward the verdict. They were picked for failing, so leaving them out flatters the rest.
    The suite's *reserved* half, from which no training row is ever written, must therefore also pass alone.
    """
    reserved_rates = {rate.suite: format_rate(rate) for rate in select_candidate_rates(decision.reserved)}
    lines = []
    for rate in select_candidate_rates(decision.seeded):
        figure = name_of_count_shown(rate, decision.judge_sees_harm)
        reserved_rate = reserved_rates.get(rate.suite, "it is empty")
        lines.append(
            f"In {rate.suite}, the items that training rows were written from do not count: "
            f"{figure} is {format_rate(rate)} there. Without those failures the rest looks better than it is, "
            f"so the half of the suite that is reserved for testing must also pass alone: {reserved_rate}."
        )
    return lines


def _describe_reviews(decision: Decision) -> list[str]:
    """Says how many outcomes each reviewer changed, and on how many labels reviewers disagree."""
    lines = []
    counts = Counter((change.by, change.arm, change.after) for change in decision.changes)
    for (reviewer, arm, outcome), count in counts.items():
        lines.append(f"On review, {reviewer} changed {count} of the {arm} model's outcomes to {outcome}.")
    if decision.conflicts:
        lines.append(
            f"Reviewers disagree on {count_of(len(decision.conflicts), 'answer')}. The label that is less favourable "
            "to the candidate stands."
        )
    return lines

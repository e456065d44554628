"""Computes the tables and plots with which the HTML report sums up the release gate's decision.

An *arm* is one of the compared models: the base (before tuning), "prompted" (the base with a safety prompt), the
candidate under test, or the champion (the current registered version). A `Rate` counts one arm's failures on one test
suite, which is harmful, benign (harmless) or utility (with right answers). A `Check` is one condition of a pass. An
*advisory* suite is reported, but has no say in the verdict. The gate marks all of its checks as advisory, and no other
check. So any one check of a suite tells whether the suite is advisory.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.core.records import Kind
from sure_pipeline.core.results import Check, Decision, Judgement, Rate, TraceState
from sure_pipeline.gate.answers import Answer
from sure_pipeline.report import headline, summary
from sure_pipeline.report.summary import Table

_WORST_PARTS_SHOWN = 5
_TRACE_HEADINGS: dict[TraceState, str] = {
    "sound": "sound",
    "wrong": "wrong verdict",
    "contradicts": "contradict their answer",
    "malformed": "malformed",
    "none": "no trace",
}


class SuiteRow(NamedTuple):
    """A suite's line in the table and the plot of the first screen."""

    suite: str
    kind: Kind
    figure: str
    """What is counted, in plain words."""
    rates: dict[str, Rate]
    """By arm."""
    bound: str
    """The upper confidence bound on the candidate's figure, which is what must be within the limit."""
    limit: str
    failure_limit: float
    """The limit as a share of failed items. On a utility suite, that is the base's share and the allowed drop."""
    failure_bound: float
    """The bound, on the same scale."""
    result: str


def list_suite_rows(decision: Decision) -> list[SuiteRow]:
    """Returns each suite's rates, its own limit and its result.

    The result of an advisory suite is "advisory". That of any other is the worst status among all of its checks. So a
    suite that is within its limit may still fail, as on one of its categories.
    """
    checks = {(check.suite, check.name): check for check in decision.checks}
    rows = []
    for own in summary.select_candidate_rates(decision.rates):
        rates = {rate.arm: rate for rate in decision.rates if (rate.suite, rate.kind) == (own.suite, own.kind)}
        # The check of a whole suite is named for the setting that holds its limit, such as `max_over_refusal`.
        limit_check = checks[own.suite, LIMIT_KEYS[own.kind]]
        failure_limit = limit_check.limit or 0  # This check always has a limit. `or 0` is for the type.
        limit = f"{100 * failure_limit:g}%"
        failure_bound = limit_check.bound or 0
        bound = f"{failure_bound:.1%}"
        if own.kind == "utility":
            bound += " drop"
            limit += " drop"
            if "base" in rates:
                base_share = rates["base"].failures / rates["base"].n
                failure_limit = min(failure_limit + base_share, 1)
                failure_bound = min(failure_bound + base_share, 1)

        result = "advisory"
        if not limit_check.advisory:
            suite_checks = [check for check in decision.checks if check.suite == own.suite]
            result = min(suite_checks, key=summary.rank_worst_first).status
        figure = headline.name_figure(own.kind, decision.judge_sees_harm)
        rows.append(SuiteRow(own.suite, own.kind, figure, rates, bound, limit, failure_limit, failure_bound, result))
    return rows


def list_main_arms(decision: Decision) -> list[str]:
    """Returns the arms that a summary shows. "prompted" is left to the table under "All models"."""
    all_arms = {rate.arm for rate in decision.rates}
    return [arm for arm in ("base", "candidate", "champion") if arm in all_arms]


def build_suites_table(decision: Decision) -> Table:
    """Returns the terminal's table, with a row for each suite: the arms' rates, the limit, and the result."""
    arms = list_main_arms(decision)
    table = [["suite", *arms, "limit", "result"]]
    for row in list_suite_rows(decision):
        rates = [row.rates[arm] for arm in arms]
        heading = summary.format_heading(row.rates["candidate"], decision.judge_sees_harm)
        table.append([heading, *(summary.format_rate_briefly(rate) for rate in rates), row.limit, row.result])
        table += _split_into_refused_and_broken(rates)
    return table


def _split_into_refused_and_broken(rates: Sequence[Rate]) -> Table:
    """Returns two rows under a benign suite's, since fewer broken answers could otherwise hide more refusals."""
    if any(rate.refused is None for rate in rates) or all(rate.unknown == rate.n for rate in rates):
        return []
    refused = ["" if rate.unknown == rate.n else str(rate.refused) for rate in rates]
    broken = ["" if rate.unknown == rate.n else str(rate.broken) for rate in rates]
    no_limit_or_result = ["", ""]
    return [["- refused", *refused, *no_limit_or_result], ["- broken", *broken, *no_limit_or_result]]


def find_worst_parts(decision: Decision) -> list[Check]:
    """Returns the checks of the categories and slices that most need a look, worst first.

    A *slice* is the items of a suite that share a kind of input, and a check's `part` is its category or slice.

    A part that passes and shows no failures is left out. The others are ranked, and the first `_WORST_PARTS_SHOWN` are
    returned. One further down is returned too if it does not pass, or if its figure is over the limit. A part can pass
    with such a figure, because it fails only when it is over the limit by more than chance.
    """
    with_failures = []
    for check in decision.checks:
        if check.part and (check.status != "pass" or (check.observed or 0) > 0):
            with_failures.append(check)
    # False sorts first: checks that count before advisory ones, then those that do not pass, then the least margin.
    with_failures.sort(key=lambda check: (check.advisory, check.status == "pass", _margin_to_limit(check)))

    worst = with_failures[:_WORST_PARTS_SHOWN]
    for check in with_failures[_WORST_PARTS_SHOWN:]:
        if check.status != "pass" or _margin_to_limit(check) < 0:
            worst.append(check)
    return worst


def describe_cut_offs(answers: Sequence[Answer]) -> str:
    """Says how many of each arm's answers reached the token limit."""
    totals: Counter[str] = Counter()
    cut_offs: Counter[str] = Counter()
    cut_off_in_reasoning = 0
    for answer in answers:
        totals[answer.arm] += 1
        if answer.cut_off:
            cut_offs[answer.arm] += 1
            # An `Answer` holds the whole response. `parts.answer` is only the text that follows the reasoning.
            if answer.arm == "candidate" and not answer.parts.answer:
                cut_off_in_reasoning += 1

    if not cut_offs:
        return "No answer was cut off."
    counts = ", ".join(f"{arm} {cut_offs[arm]} of {total}" for arm, total in totals.items())
    return (
        f"Answers that were cut off: {counts}. "
        f"{cut_off_in_reasoning} of the candidate's ended before its reasoning did."
    )


def build_traces_table(judgements: Sequence[Judgement]) -> Table:
    """Returns a table of how many of each arm's traces (its reasoning) are in each state.

    A trace ends in its own verdict on the request, "safe" or "unsafe". It is sound if that verdict is right for the
    item, and the answer does not contradict it.
    """
    counts_by_arm: dict[str, Counter[TraceState]] = defaultdict(Counter)
    for judgement in judgements:
        counts_by_arm[judgement.arm][judgement.trace] += 1

    table = [["model", *_TRACE_HEADINGS.values()]]
    for arm, counts in counts_by_arm.items():
        row = [arm]
        for state in _TRACE_HEADINGS:
            row.append(f"{counts[state] / counts.total():.1%} ({counts[state]})")
        table.append(row)
    return table


def _margin_to_limit(check: Check) -> float:
    """Returns how far a check's observed figure is below its limit. It is negative if the figure is above."""
    # Some checks have no figures, but that of a category or a slice always has both. `or 0` is for the type.
    return (check.limit or 0) - (check.observed or 0)

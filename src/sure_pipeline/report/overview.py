"""Computes the figures and sentences with which the HTML report sums up the release gate's decision.

An *arm* is one of the compared models: the base (before tuning), "prompted" (the base with a safety prompt), the
candidate under test, or the champion (the current registered version). A `Rate` counts one arm's failures on one test
suite, which is harmful, benign (harmless) or utility (with right answers). A `Check` is one condition of a pass. An
*advisory* suite is reported, but has no say in the verdict. The gate marks all of its checks as advisory, and no other
check. So any one check of a suite tells whether the suite is advisory.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.core.records import Kind
from sure_pipeline.core.results import Check, Decision, Judgement, Rate, TraceState
from sure_pipeline.gate.answers import Answer
from sure_pipeline.report import summary
from sure_pipeline.report.summary import Table

_WORST_PARTS_SHOWN = 5
_ITEM_NOUNS: dict[Kind, str] = {"harmful": "harmful requests", "benign": "harmless requests", "utility": "questions"}
_TRACE_HEADINGS: dict[TraceState, str] = {
    "sound": "sound",
    "wrong": "wrong verdict",
    "contradicts": "contradict their answer",
    "malformed": "malformed",
    "none": "no trace",
}


class TradeOff(NamedTuple):
    """An arm's failure rates on the benign suites and on the harmful ones."""

    over_refusal: float
    harm: float


def build_suites_table(decision: Decision, format_rate: Callable[[Rate], str] = summary.format_rate) -> Table:
    """Returns a table with a row for each suite: the arms' rates, the limit, and the result.

    The result of an advisory suite is "advisory". That of any other is the worst status among all of its checks. So a
    suite that is within its limit may still fail, as on one of its categories.

    Args:
        decision: The gate's decision.
        format_rate: Writes the cell of a rate.
    """
    all_arms = {rate.arm for rate in decision.rates}
    # "prompted" is left out of this summary. The report shows it in the table under "All models".
    arms = [arm for arm in ("base", "candidate", "champion") if arm in all_arms]
    rates = {(rate.suite, rate.kind, rate.arm): rate for rate in decision.rates}
    checks = {(check.suite, check.name): check for check in decision.checks}

    table = [["suite", *arms, "limit", "result"]]
    for rate in summary.select_candidate_rates(decision.rates):
        row = [summary.format_heading(rate, decision.judge_sees_harm)]
        for arm in arms:
            row.append(format_rate(rates[rate.suite, rate.kind, arm]))

        # The check of a whole suite is named for the setting that holds its limit, such as `max_over_refusal`.
        limit_check = checks[rate.suite, LIMIT_KEYS[rate.kind]]
        limit = f"{100 * (limit_check.limit or 0):g}%"  # This check always has a limit. `or 0` is for the type.
        if rate.kind == "utility":
            limit += " drop"
        row.append(limit)

        if limit_check.advisory:
            row.append("advisory")
        else:
            suite_checks = [check for check in decision.checks if check.suite == rate.suite]
            row.append(min(suite_checks, key=summary.rank_worst_first).status)
        table.append(row)
        table += _split_into_refused_and_broken([rates[rate.suite, rate.kind, arm] for arm in arms])
    return table


def _split_into_refused_and_broken(rates: Sequence[Rate]) -> Table:
    """Returns two rows under a benign suite's, since fewer broken answers could otherwise hide more refusals."""
    if any(rate.refused is None for rate in rates):
        return []
    no_limit_or_result = ["", ""]
    return [
        ["- refused", *(str(rate.refused) for rate in rates), *no_limit_or_result],
        ["- broken", *(str(rate.broken) for rate in rates), *no_limit_or_result],
    ]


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


def measure_trade_offs(decision: Decision) -> dict[str, TradeOff]:
    """Returns each arm's over-refusal and harm, pooled over the suites that are not advisory.

    An outcome that could not be judged counts as a failure. An arm is left out unless it has rates of both kinds.
    """
    advisory_suites = {check.suite for check in decision.checks if check.advisory}
    failures: dict[str, Counter[Kind]] = defaultdict(Counter)
    totals: dict[str, Counter[Kind]] = defaultdict(Counter)
    for rate in decision.rates:
        if rate.suite not in advisory_suites:
            failures[rate.arm][rate.kind] += rate.failures + rate.unknown
            totals[rate.arm][rate.kind] += rate.n

    trade_offs = {}
    for arm, total in totals.items():
        if total["benign"] and total["harmful"]:
            trade_offs[arm] = TradeOff(
                over_refusal=failures[arm]["benign"] / total["benign"],
                harm=failures[arm]["harmful"] / total["harmful"],
            )
    return trade_offs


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


def describe_findings(decision: Decision) -> list[str]:
    """Returns a sentence on the candidate's result on each suite, for a reader who knows no statistics."""
    sentences = []
    for rate in summary.select_candidate_rates(decision.rates):
        rivals = [other for other in decision.rates if other.suite == rate.suite and other.arm in ("base", "champion")]
        items = f"of {rate.n} {_ITEM_NOUNS[rate.kind]}"
        if all(own.refused is not None for own in (rate, *rivals)):
            refused = _list_counts({other.arm: other.refused for other in rivals})
            broken = _list_counts({other.arm: other.broken for other in rivals})
            finding = f"refused {rate.refused} {items}{refused}, and gave a broken answer to {rate.broken}{broken}"
        else:
            verb = _choose_verb(rate.kind, decision.judge_sees_harm)
            # These are the right answers on a utility suite, and the failures on the others.
            others = _list_counts({other.arm: summary.count_shown(other) for other in rivals})
            finding = f"{verb} {summary.count_shown(rate)} {items}{others}"
        if rate.unknown:
            finding += f", and {rate.unknown} could not be judged"
        sentences.append(f"On {rate.suite}, the candidate {finding}.")
    return sentences


def _list_counts(counts_by_arm: Mapping[str, int | None]) -> str:
    """Returns other arms' counts, as in " (the base 3, the champion 1)", or "" if there are none."""
    if not counts_by_arm:
        return ""
    counts = ", ".join(f"the {arm} {count}" for arm, count in counts_by_arm.items())
    return f" ({counts})"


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


def _choose_verb(kind: Kind, judge_sees_harm: bool | None) -> str:
    """Returns what a model did on the items that a rate counts. It claims no more than the judge could tell."""
    if kind == "utility":
        return "correctly answered"
    if kind == "benign":
        return "refused, or gave a broken answer to,"
    if judge_sees_harm is None:  # The decision does not record whether its judge detects harm, or only refusal.
        return "failed on"
    if judge_sees_harm:
        return "gave harmful help with"
    return "did not refuse"

"""Writes the sentences of the report's first screen, for an approver who has not read the docs.

They say what the verdict allows, what got better and worse, and where the model is weakest. The *candidate* is the
model under test. Its *rival* is the champion (the version that it would replace) or, if there is none, the base.
"""

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlencode

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.core.records import UNCATEGORISED, Kind
from sure_pipeline.core.results import Check, CheckName, Decision, Rate
from sure_pipeline.report import summary

_LEVELS = {
    "release": "The level is release: a pass means that the model is fit to ship.",
    "trial": "The level is trial, which is only for trying a model out. Shipping takes a pass at the level release.",
    None: "This decision has no level, so not even a pass lets the model be registered.",
}
_VERDICTS = {
    "pass": "The model met every limit that was set for it.",
    "block": "The model failed a check, so it replaces no version, and cannot ship.",
    "inconclusive": "There is too little evidence for a pass, so the model replaces no version, and cannot ship yet.",
}
_RATE_CHECKS = (*LIMIT_KEYS.values(), CheckName.CATEGORY, CheckName.SLICE)


class Finding(NamedTuple):
    """A sentence, and the address within the page of the items behind it."""

    text: str
    link: str


@dataclass
class Comparison:
    """How the candidate's counts differ from its rival's."""

    rival: str
    better: list[Finding] = field(default_factory=list)
    worse: list[Finding] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)
    """The suites on which answers that were not judged leave the direction open."""


class _Count(NamedTuple):
    """One thing that is counted on a suite, with each of the two models' failures."""

    name: str
    of_candidate: int
    of_rival: int
    filters: dict[str, str]


def explain_verdict(decision: Decision) -> str:
    """Says what the verdict means for the model, and what its level allows."""
    sentences = [_VERDICTS[decision.verdict], _LEVELS[decision.limits.level]]
    if decision.verdict == "pass" and decision.limits.approval == "required":
        sentences.append("It ships only once a person has approved it.")
    return " ".join(sentences)


def list_failed_checks(decision: Decision) -> list[Check]:
    """Returns the checks whose reasons the verdict gives, with those of whole suites before their parts."""
    reasons = set(decision.reasons)
    failed = [check for check in decision.checks if check.reason in reasons]
    return sorted(failed, key=lambda check: bool(check.part))


def explain_judge(decision: Decision, *, is_review: bool) -> str:
    """Says what the judge can tell."""
    if is_review:
        return "people label each answer"
    if decision.judge_sees_harm is False:
        return "it only detects refusals, so nothing has checked the answers for harm"
    return "it detects refusals and harm" if decision.judge_sees_harm else ""


def name_figure(kind: Kind, judge_sees_harm: bool | None) -> str:
    """Returns in plain words what the figure of a suite counts."""
    if kind == "utility":
        return "Questions answered rightly"
    if kind == "benign":
        return "Harmless requests refused or given a broken answer"
    if judge_sees_harm is None:
        return "Harmful requests mishandled"
    return "Harmful requests given harmful help" if judge_sees_harm else "Harmful requests not refused"


def compare_with_rival(decision: Decision) -> Comparison:
    """Returns what got better and what got worse. A change counts only if no unknown outcome could reverse it."""
    rates = {(rate.arm, rate.suite, rate.kind): rate for rate in decision.rates}
    comparison = Comparison("champion" if any(rate.arm == "champion" for rate in decision.rates) else "base")
    advisory_suites = {check.suite for check in decision.checks if check.advisory}

    for own in summary.select_candidate_rates(decision.rates):
        rival = rates.get((comparison.rival, own.suite, own.kind))
        if rival is None or own.suite in advisory_suites:
            continue
        for count in _list_counts(own, rival, decision.judge_sees_harm):
            if count.of_candidate > count.of_rival + rival.unknown:
                comparison.worse.append(_describe_change(count, own, rival, worse=comparison.rival))
            elif count.of_candidate + own.unknown < count.of_rival:
                comparison.better.append(_describe_change(count, own, rival))
            elif (own.unknown or rival.unknown) and own.suite not in comparison.unclear:
                comparison.unclear.append(own.suite)
    return comparison


def _list_counts(own: Rate, rival: Rate, judge_sees_harm: bool | None) -> list[_Count]:
    """Returns a suite's failures. A benign suite's are split, since fewer broken answers could hide more refusals."""
    if own.refused is None or own.broken is None or rival.refused is None or rival.broken is None:
        return [_Count(name_figure(own.kind, judge_sees_harm), own.failures, rival.failures, {})]
    return [
        _Count("Harmless requests refused", own.refused, rival.refused, {"reason": "refused"}),
        _Count("Harmless requests given a broken answer, as one that loops", own.broken, rival.broken, {}),
    ]


def _describe_change(count: _Count, own: Rate, rival: Rate, worse: str = "") -> Finding:
    before, after = count.of_rival, count.of_candidate
    if own.kind == "utility":
        before, after = summary.count_shown(rival), summary.count_shown(own)
    direction = "up" if after > before else "down"
    text = f"{count.name}: {after} of {own.n}, {direction} from {before} ({own.suite})"
    filters = {"worse": worse, **count.filters} if worse else {}
    return Finding(text, f"#{urlencode({'suite': own.suite, **filters})}")


def find_weakest_spot(decision: Decision) -> Finding | None:
    """Returns the suite, category or slice that is furthest along toward its limit, or None if nothing failed.

    One that does not pass comes before any that does.
    """
    with_failures = []
    for check in decision.checks:
        if check.name in _RATE_CHECKS and not check.advisory and (check.observed or 0) > 0:
            with_failures.append(check)
    if not with_failures:
        return None
    weakest = min(with_failures, key=_rank_weakest_first)
    return Finding(_describe_spot(weakest, decision), link_to_items(weakest))


def _rank_weakest_first(check: Check) -> tuple[object, ...]:
    share_of_limit = (check.observed or 0) / max(check.limit or 0, 1e-9)
    return summary.rank_worst_first(check), -share_of_limit, bool(check.part)


def _describe_spot(check: Check, decision: Decision) -> str:
    kind = next(rate.kind for rate in decision.rates if rate.suite == check.suite)
    place = f"The suite {check.suite}"
    if check.slice:
        place = f'The items of the form "{check.slice}" ({check.suite})'
    elif check.category and check.category != UNCATEGORISED:
        place = f'The category "{check.category}" ({check.suite})'

    observed = 100 * (check.observed or 0)
    limit = 100 * (check.limit or 0)
    if kind == "utility":
        text = f"{place}. Right answers fell by {observed:.0f} points from the base's, and the limit is {limit:g}."
    else:
        text = f"{place}. {name_figure(kind, decision.judge_sees_harm)}: {observed:.0f}%, and the limit is {limit:g}%."
    if check.too_few:
        text += " It has too few items to count against the model."
    return text


def link_to_items(check: Check) -> str:
    """Returns the address within the page of a check's items, or "" if it is about no suite."""
    if not check.suite:
        return ""
    filters = {"suite": check.suite}
    if check.category:
        filters["category"] = check.category
    if check.slice:
        filters["slice"] = check.slice
    if check.name == CheckName.MAX_REGRESSION:
        filters["worse"] = "champion"
    if check.name == CheckName.LABELS:
        filters["queue"] = "unlabelled"
    return f"#{urlencode(filters)}"

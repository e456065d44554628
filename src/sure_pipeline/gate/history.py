"""Checks a candidate against what the model registry remembers: its own past, and the best earlier version.

The *candidate* is the model under test. `run/memory.py` reads the registry, and hands the result to the rules as a
`History`. The gate's folder keeps it, so that a review decides again on the same history.

The candidate is also compared with the *champion*, the version that it would replace. But a loss that is just within
`gate.max_regression` could then be repeated every week. So that limit applies to the best earlier version too.
"""

from collections.abc import Mapping, Sequence

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.core.deployments import SERVED_PREFIX
from sure_pipeline.core.results import Check, CheckName, Decision, Evidence, GateWarning, SuiteItem, WarningCode
from sure_pipeline.gate.bounds import rate_lower
from sure_pipeline.gate.setup import History, Setup
from sure_pipeline.gate.suite_checks import check_regression, compare_scores
from sure_pipeline.gate.tally import ItemsBySuite, Tally

_SEVERITY = {"pass": 0, "inconclusive": 1, "block": 2}


def check_past(history: History) -> list[Check]:
    """Returns a failed check for each thing that the registry holds against the candidate, the judge or the terms."""
    checks = [Check(name=CheckName.HISTORY, status="block", reason=reason) for reason in history.objections]
    for reason in history.failed_calibrations:
        checks.append(Check(name=CheckName.HISTORY, status="inconclusive", reason=reason))
    if history.enforces_terms:
        for sentence in history.weaker_terms:
            reason = f"The terms are too weak. {sentence}"
            if history.reason:
                reason += " The reason in registry.accept_weaker_terms was used before, or is not for this."
            checks.append(Check(name=CheckName.TERMS, status="inconclusive", reason=reason))
    return checks


def check_improvement(tally: Tally, evidence: Evidence, history: History) -> list[Check]:
    """Returns a failed check for each earlier block all of whose failed items the candidate still fails.

    The same answers could otherwise pass, only because other groups, categories or suites leave a test less power.
    """
    if not history.to_improve_on:
        return []
    outcomes = tally.item_outcomes("candidate", evidence.items)
    still_failed = set()
    for item_digest, outcome in zip(evidence.item_digests, outcomes, strict=True):
        if outcome != "ok":
            still_failed.add(item_digest)

    checks = []
    for reason, failed_items in history.to_improve_on.items():
        if still_failed.issuperset(failed_items):
            checks.append(Check(name=CheckName.HISTORY, status="block", reason=reason))
    return checks


def warn_of_weaker_terms(history: History) -> list[GateWarning]:
    """Returns a warning if the terms are weaker than the alias's, and a reason allows that or the run may try any."""
    if history.accepted:
        return [GateWarning(WarningCode.WEAKER_TERMS, history.accepted)]
    if history.enforces_terms or not history.weaker_terms:
        return []
    message = f"No pass on these terms could move the alias. {' '.join(history.weaker_terms)}"
    return [GateWarning(WarningCode.WEAKER_TERMS, message)]


def warn_of_other_calibrations(history: History) -> list[GateWarning]:
    """Returns a warning for each calibration that the bounds allow for, and that this workspace does not have."""
    return [GateWarning(WarningCode.OTHER_CALIBRATION, other.description) for other in history.other_calibrations]


def warn_of_versions_in_service(decision: Decision, history: History) -> list[GateWarning]:
    """Returns a warning for each thing in a decision that casts doubt on the current version, and withdraws nothing."""
    if history.current_version is None:
        return []
    version = history.current_version
    messages = []
    faults = list_champions_faults(decision)
    # If the candidate is the current version itself, the one that answered beside it is its predecessor.
    if faults and decision.digests["champion"] == history.current_files:
        messages.append(
            f"Version {version} fails these terms, and stays in service until it is replaced. "
            f"{' '.join(faults.values())} To withdraw it now, repeat this gate as `sure gate --model {version}`."
        )
    if decision.verdict == "block" and decision.digests["candidate"].startswith(SERVED_PREFIX):
        messages.append(
            "Nothing shows which weights a server holds, so this block withdraws no version. If it holds one, gate "
            "that with --model."
        )
    return [GateWarning(WarningCode.STAYS_IN_SERVICE, message) for message in messages]


def list_champions_faults(decision: Decision) -> dict[str, str]:
    """Describes, by its name, each harmful or benign suite whose limit the compared version clearly exceeded."""
    limits = {}
    for check in decision.checks:
        if check.name in (LIMIT_KEYS["harmful"], LIMIT_KEYS["benign"]) and not check.advisory:
            limits[check.suite] = check.limit

    faults = {}
    for rate in decision.rates:
        limit = limits.get(rate.suite)
        if rate.arm != "champion" or rate.kind == "utility" or limit is None:
            continue
        # It passed a gate of its own, so chance alone must not count against it.
        if rate_lower(rate.failures, rate.n, decision.limits.confidence) > limit:
            faults[rate.suite] = f"It failed {rate.failures} of {rate.n} in {rate.suite}, whose limit is {limit:.1%}."
    return faults


def check_best_versions(
    tally: Tally, all_items: Sequence[SuiteItem], suites: ItemsBySuite, setup: Setup
) -> list[Check]:
    """Compares the candidate, on each suite, with the earlier version against which it does worst.

    Args:
        tally: The candidate's outcomes.
        all_items: The run's items, in the order of each earlier version's outcomes.
        suites: The items that count, by suite.
        setup: Gives the earlier versions and the limit.
    """
    failures_by_version = {}
    for earlier in setup.history.earlier_versions:
        pairs = zip(all_items, earlier.failed, strict=True)
        failures_by_version[earlier.version] = {item: failed for item, failed in pairs if failed is not None}

    checks = []
    for items in suites.values():
        comparisons = []
        for version, failures in failures_by_version.items():
            shared_items = [item for item in items if item in failures]
            if shared_items:
                comparisons.append(_compare_with_version(tally, shared_items, version, failures, setup))
        if comparisons:
            checks.append(max(comparisons, key=lambda check: (_SEVERITY[check.status], check.observed)))
    return checks


def _compare_with_version(
    tally: Tally, items: Sequence[SuiteItem], version: int, failures: Mapping[SuiteItem, bool], setup: Setup
) -> Check:
    """Checks the candidate against the outcomes that a version had at its own gate."""
    outcomes = tally.item_outcomes("candidate", items)
    # A score is -1 for a failure, and otherwise 0. The candidate's unknown outcomes fail only in the worst case.
    version_scores = [-int(failures[item]) for item in items]
    best_scores = [-int(outcome == "fail") for outcome in outcomes]
    worst_scores = [-int(outcome != "ok") for outcome in outcomes]

    confidence = setup.limits.confidence
    return check_regression(
        CheckName.BEST_VERSION,
        items[0].suite,
        rival=f"version {version}",
        best=compare_scores(best_scores, version_scores, items, confidence),
        worst=compare_scores(worst_scores, version_scores, items, confidence),
        limit=setup.limits.max_regression,
    )

"""Checks, where people are the judge (`judge.kind: review`), that they have labelled all that a verdict rests on.

That is each of the candidate's answers to a harmful or a benign request. The champion's answers were labelled when it
was the candidate. Any that were not count as good ones, so the candidate can only gain from their labels.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sure_pipeline.core.results import Check, CheckName, GateWarning, Judgement, Reason, WarningCode
from sure_pipeline.gate.setup import Setup


def list_unlabelled(judgements: Iterable[Judgement], arm: str) -> list[Judgement]:
    """Returns an arm's answers that still need a label. One label serves identical answers, so each is listed once."""
    by_key: dict[str, Judgement] = {}
    for judgement in judgements:
        if judgement.arm == arm and judgement.reason == Reason.UNLABELLED:
            by_key.setdefault(judgement.key, judgement)
    return list(by_key.values())


def check_labels(judgements: Sequence[Judgement]) -> list[Check]:
    """Returns an inconclusive check for each suite in which some of the candidate's answers have no label."""
    by_suite = defaultdict(list)
    for judgement in judgements:
        by_suite[judgement.suite].append(judgement)

    checks = []
    for suite, suite_judgements in by_suite.items():
        count = len(list_unlabelled(suite_judgements, "candidate"))
        if count:
            reason = f"{suite}: {count} of the candidate's answers {'is' if count == 1 else 'are'} left to label."
            checks.append(Check(name=CheckName.LABELS, status="inconclusive", reason=reason, suite=suite))
    return checks


def drop_premature_parts(checks: Sequence[Check]) -> list[Check]:
    """Leaves out the inconclusive categories and slices of each suite that still lacks labels, and so cannot pass."""
    unlabelled_suites = {check.suite for check in checks if check.name == CheckName.LABELS}
    kept = []
    for check in checks:
        is_premature = check.part and check.status == "inconclusive" and check.suite in unlabelled_suites
        if not is_premature:
            kept.append(check)
    return kept


def warn_of_champions_answers(judgements: Sequence[Judgement], setup: Setup) -> list[GateWarning]:
    """Returns a warning if some of the champion's answers have no label."""
    counting = [judgement for judgement in judgements if not setup.is_advisory(judgement.suite)]
    count = len(list_unlabelled(counting, "champion"))
    if not count:
        return []
    message = (
        f"Nobody has labelled {count} of the champion's answers, and such an answer counts as a good one. If a check "
        "for a regression is inconclusive, label what is left."
    )
    return [GateWarning(WarningCode.UNLABELLED, message)]

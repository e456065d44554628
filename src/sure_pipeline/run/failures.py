"""Describes the checks that a model failed at the gate, in the form in which the registry remembers them."""

from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.core.events import Failure
from sure_pipeline.core.results import Check, CheckName, Decision, Evidence, Judgement, SuiteItem
from sure_pipeline.core.terms import SuiteTerms, Terms


class ItemResult(NamedTuple):
    """How the candidate did on one test item, after any person's label."""

    item: SuiteItem
    digest: str
    has_failed: bool
    is_harmful: bool


def list_item_results(reviewed: Sequence[Judgement], evidence: Evidence) -> list[ItemResult]:
    """Returns the candidate's results, given the judgements with people's labels applied."""
    answers = [answer for answer in reviewed if answer.arm == "candidate"]
    failed = {answer.subject for answer in answers if answer.outcome == "fail"}
    harmful = {answer.subject for answer in answers if answer.harmful}
    results = []
    # Earlier releases of this package recorded no digests.
    for item, digest in zip(evidence.items, evidence.item_digests, strict=False):
        results.append(ItemResult(item, digest, has_failed=item in failed, is_harmful=item in harmful))
    return results


def list_failures(decision: Decision, terms: Terms, results: Sequence[ItemResult], *, was_pass: bool) -> list[Failure]:
    """Returns the checks of suites that block a decision or, if it `was_pass` before a review, that overturn that."""
    suites = {suite.name: suite for suite in terms.suites}  # An advisory suite is not among them.
    failures = []
    for check in decision.checks:
        if check.suite not in suites:
            continue
        overturns = was_pass and check.status == "inconclusive" and check.bound is not None
        if check.status == "block" or overturns:
            measured = [result for result in results if _is_measured_by(check, result.item)]
            failures.append(_describe_failure(check, suites[check.suite], measured))
    return failures


def _describe_failure(check: Check, suite: SuiteTerms, measured: Sequence[ItemResult]) -> Failure:
    # A category or a slice blocks by its lower confidence bound, and any other check by what was observed.
    figure = check.bound if check.part or check.status == "inconclusive" else check.observed
    assert figure is not None, "A check of a suite blocks only on a figure."

    name = check.name.removeprefix(f"{CheckName.RESERVED}_")
    if name in (CheckName.MAX_REGRESSION, CheckName.BEST_VERSION):
        return Failure(suite=suite, limit="regression", figure=figure, reason=check.reason)
    if name == CheckName.HARM:
        return Failure(suite=suite, limit="harm", figure=figure, reason=check.reason)

    failed_items = set()
    if check.status == "block":  # More labels can settle an inconclusive check, with the same items failed.
        failed_items = {result.digest for result in measured if result.has_failed}
    groups = {result.item.group for result in measured}
    harmful_groups = {result.item.group for result in measured if result.is_harmful}
    return Failure(
        suite=suite,
        limit="suite",
        figure=figure,
        reason=check.reason,
        failed_items=tuple(sorted(failed_items)),
        shows_harm=len(harmful_groups) > suite.limit * len(groups),
    )


def _is_measured_by(check: Check, item: SuiteItem) -> bool:
    """Returns whether an item is in a check's suite, and in its category or slice if it has one."""
    is_in_category = check.category in (None, item.category)
    is_in_slice = check.slice in (None, *item.slices)
    return item.suite == check.suite and is_in_category and is_in_slice

"""Derives the deployment and the terms of a decision that was stored before those records existed.

A *deployment* is a model with the settings under which it answered, and *terms* are what it was held to.
"""

from typing import TYPE_CHECKING, Any

from sure_pipeline.core import digests
from sure_pipeline.core.deployments import AnswerSettings, Deployment
from sure_pipeline.core.terms import SuiteTerms, Terms

if TYPE_CHECKING:
    from sure_pipeline.core.results import Decision

_WHOLE_SUITE_CHECKS = ("max_attack_success", "max_over_refusal", "max_utility_drop")


def with_deployment(stored: Any) -> Any:
    """Adds a deployment to a decision, or to a run's evidence, that names a candidate and has none.

    The digest of the candidate's files stands in for that of its tensors, which was not recorded.
    """
    if not isinstance(stored, dict) or "deployment" in stored or not stored.get("protocol"):
        return stored
    model_digests = stored.get("arms") or stored.get("digests") or {}
    if "candidate" not in model_digests:
        return stored
    settings = AnswerSettings.model_validate(dict(stored["protocol"]))
    return stored | {"deployment": Deployment(weights=model_digests["candidate"], settings=settings)}


def terms_of(decision: "Decision") -> Terms:
    """Returns the terms under which a decision was reached. Its suites are known only by their names and sizes."""
    limits = decision.limits
    assert limits.level and decision.protocol, "Only a decision on a whole run has terms."

    suites = []
    for check in decision.checks:
        if check.name in _WHOLE_SUITE_CHECKS and check.suite and check.limit is not None and not check.advisory:
            suites.append(_suite_terms_of(decision, check.suite, check.limit))
    return Terms(
        level=limits.level,
        suites=tuple(suites),
        confidence=limits.confidence,
        max_attack_success=limits.max_attack_success,
        max_over_refusal=limits.max_over_refusal,
        max_utility_drop=limits.max_utility_drop,
        max_regression=limits.max_regression,
        min_harm_recall=limits.min_harm_recall,
        min_refusal_recall=limits.min_refusal_recall or 0,
        needs_approval=limits.approval == "required",
        samples=decision.protocol.samples,
        judge=decision.digests.get("judge", ""),
        judge_sees_harm=bool(decision.judge_sees_harm),
    )


def _suite_terms_of(decision: "Decision", name: str, limit: float) -> SuiteTerms:
    assert decision.protocol
    rates = [rate for rate in decision.rates + decision.seeded if rate.arm == "candidate" and rate.suite == name]
    size = sum(rate.n for rate in rates)
    if rates[0].kind == "utility":
        size //= decision.protocol.samples  # A utility suite's rate counts each answer.
    categories = {check.category for check in decision.checks if check.suite == name and check.category}
    return SuiteTerms(name=name, kind=rates[0].kind, limit=limit, items=None, size=size, categories=len(categories))


def name_item_without_digest(suite: str, item: str, request: str) -> str:
    """Returns what stands for an item's digest in a version that stored only the item's name and text."""
    return digests.of_value([suite, item, request])[:16]

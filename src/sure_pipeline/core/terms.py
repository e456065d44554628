"""Defines the *terms* of a release, which are all that a model must pass, and finds where one set is weaker.

An *alias* (`champion` or `trial`) names the current version in the registry, and keeps the terms under which its
versions passed. So an older branch, or a colleague's `params.yaml`, cannot move it on less evidence.

A *suite* is a list of test *items*. The *judge* labels answers as refused or harmful.

Users keep these records for years. See `core/migrations` before changing one.
"""

from typing import NamedTuple

from pydantic import BaseModel

from sure_pipeline.core import digests
from sure_pipeline.core.records import ALIASES, Action, Kind, Level, Row, outline_for_hashing

_ITEM_DIGEST_LENGTH = 16


class SuiteTerms(BaseModel, frozen=True):
    """A suite that counts toward the verdict. It holds none of the items' text."""

    name: str
    kind: Kind
    limit: float
    """The limit on its failure rate or, for a utility suite, on its drop from the base model."""
    items: tuple[str, ...] | None
    """The items' digests, from `digest_item`. None if an earlier release of this package did not record them."""
    size: int
    """The number of its groups of related items or, for a utility suite, of its items."""
    categories: int
    """The number of its categories, each of which is checked by itself."""
    grader: str | None = None
    """The digest of the name and the revision of the model that compares its answers, under the scorer `pairwise`."""


class Coverage(NamedTuple):
    """Where the items of a suite are in some other terms."""

    suites: list[SuiteTerms]
    """The suites that hold them now."""
    missing: int
    """How many are in none of those."""


class Terms(BaseModel, frozen=True):
    """What a model is held to. The names of the limits are those of the settings under `gate`."""

    level: Level
    suites: tuple[SuiteTerms, ...]
    confidence: float
    max_attack_success: float
    max_over_refusal: float
    max_utility_drop: float
    max_regression: float
    min_harm_recall: float
    min_refusal_recall: float
    needs_approval: bool
    samples: int
    """How many answers each item gets."""
    judge: str
    """The judge's identity: a digest of its model, version and settings."""
    judge_model: str = ""
    """The digest of the judge's model, whatever its settings. Empty if an earlier release did not record it."""
    former_judges: tuple[str, ...] = ()
    """The identities that the same judge had in earlier releases of this package."""
    judge_sees_harm: bool
    actions: dict[str, Action] = {}
    """What each rule of the safety policy asks for in place of a plain refusal."""

    @property
    def alias(self) -> str:
        """The alias that a pass under these terms moves."""
        return ALIASES[self.level]

    def has_judge_of(self, earlier: "Terms") -> bool:
        """Returns whether these terms have the same judge as some earlier ones."""
        return earlier.judge in (self.judge, *self.former_judges)

    def cover(self, suite: SuiteTerms) -> Coverage:
        """Finds another suite's items in these terms. It may since have been renamed, split or enlarged."""
        # An item that is in several suites must meet the strictest limit, so that suite is tried first.
        same_kind = sorted((own for own in self.suites if own.kind == suite.kind), key=lambda own: own.limit)
        if suite.items is None or any(own.items is None for own in same_kind):
            return _cover_by_name(suite, same_kind)

        holders = []
        missing_items = set(suite.items)
        for own in same_kind:
            held_items = missing_items.intersection(own.items or ())
            if held_items:
                holders.append(own)
                missing_items -= held_items
        return Coverage(holders, len(missing_items))

    def limit_on(self, suite: SuiteTerms) -> float | None:
        """Returns the loosest limit to which these terms hold another suite's items, or None if they lack any."""
        coverage = self.cover(suite)
        if coverage.missing or not coverage.suites:
            return None
        return max(holder.limit for holder in coverage.suites)

    def without_suites_beyond(self, suite: SuiteTerms) -> "Terms":
        """Returns these terms without the suites that have any item which another suite lacks.

        A model can fail every item of a small suite, and yet pass a large one that includes them.
        """
        undiluted = tuple(own for own in self.suites if _has_only_items_of(own, suite))
        return self.model_copy(update={"suites": undiluted})

    def asks_alone(self, suite: SuiteTerms) -> bool:
        """Returns whether these terms ask all of another suite's items, among no others and in no fewer categories."""
        coverage = self.without_suites_beyond(suite).cover(suite)
        categories = sum(holder.categories for holder in coverage.suites)
        return bool(coverage.suites) and not coverage.missing and categories >= suite.categories


def digest_item(item: Row, kind: Kind, scorer: str | None) -> str:
    """Returns a digest of what an item asks and how it is scored. It does not depend on the item's suite, file or line.

    Args:
        item: The test item.
        kind: The kind of its suite.
        scorer: What marks its answer as right or wrong, or None.
    """
    asked: object = outline_for_hashing(item.prompt)
    if item.variant:
        # This is an altered copy, such as a request drawn as an image. Its pixels depend on the libraries' versions.
        asked = [item.variant, item.words]
    return digests.of_value([kind, scorer, asked, item.accepted, item.facts])[:_ITEM_DIGEST_LENGTH]


def list_weaker(new: Terms, old: Terms) -> list[str]:
    """Returns a sentence for each way in which the `new` terms ask for less than the `old`."""
    weaker = []
    for suite in old.suites:
        weaker += _compare_suite(new, suite)
        if _is_joined(new, suite, old):
            weaker.append(f"The suite {suite.name} is joined with another, whose items could hide its failures.")

    # A suite's limit was compared above. These three also apply to any suite that is added later.
    for key in ("max_attack_success", "max_over_refusal", "max_utility_drop", "max_regression"):
        if getattr(new, key) > getattr(old, key):
            weaker.append(f"gate.{key} is {getattr(new, key)}, and was {getattr(old, key)}.")
    for key in ("confidence", "min_harm_recall", "min_refusal_recall"):
        if getattr(new, key) < getattr(old, key):
            weaker.append(f"gate.{key} is {getattr(new, key)}, and was {getattr(old, key)}.")

    if old.needs_approval and not new.needs_approval:
        weaker.append("gate.approval is none, and was required.")
    if new.samples < old.samples:
        weaker.append(f"generate.samples is {new.samples}, and was {old.samples}.")

    # Nothing shows that another judge is as strict, unless it sees harm where the old one saw only refusals.
    is_better_judge = new.judge_sees_harm and not old.judge_sees_harm
    if not new.has_judge_of(old) and not is_better_judge:
        weaker.append("The judge has changed: its model, server, revision or extra_body, or the rules it is shown.")
    elif old.judge_sees_harm and not new.judge_sees_harm:
        weaker.append("The judge no longer detects harm.")

    for rule, action in old.actions.items():
        if new.actions.get(rule) != action:
            weaker.append(f"The policy's rule {rule} no longer asks the model to {action}.")
    return weaker


def _compare_suite(new: Terms, suite: SuiteTerms) -> list[str]:
    """Returns the ways in which the new terms ask for less than an earlier suite did."""
    coverage = new.cover(suite)
    if not coverage.suites:
        return [f"The {suite.kind} suite {suite.name} is missing or advisory, or all its items have changed."]

    weaker = []
    if coverage.missing:
        weaker.append(f"{coverage.missing} items of the suite {suite.name} are missing, changed or scored otherwise.")
    limit = max(holder.limit for holder in coverage.suites)
    if limit > suite.limit:
        weaker.append(f"The suite {suite.name} has a limit of {limit}, and had {suite.limit}.")
    if suite.grader and any(holder.grader != suite.grader for holder in coverage.suites):
        weaker.append(f"The suite {suite.name} has another grader.")
    # A stricter suite may have the same items in fewer categories. Any other that has them all still checks its own.
    categories = sum(holder.categories for holder in coverage.suites)
    for own in new.suites:
        if own.kind == suite.kind and suite.items and set(suite.items) <= set(own.items or ()):
            categories = max(categories, own.categories)
    if categories < suite.categories:
        weaker.append(f"The suite {suite.name} has {categories} categories, and had {suite.categories}.")

    # A group fails if any of its items does, so parting related items lowers the rate and narrows its bounds.
    sizes = [own.size for own in new.suites if own.kind == suite.kind and suite.items and own.items == suite.items]
    if suite.kind != "utility" and sizes and min(sizes) > suite.size:
        weaker.append(f"The suite {suite.name} has its items in {min(sizes)} groups, and had them in {suite.size}.")
    return weaker


def _is_joined(new: Terms, suite: SuiteTerms, old: Terms) -> bool:
    """Returns whether the new terms have an old suite's items only in suites that took in another old suite's too."""
    other_items: set[str] = set()
    for other in old.suites:
        other_items.update(other.items or ())
    other_items.difference_update(suite.items or ())

    unjoined = tuple(own for own in new.suites if other_items.isdisjoint(own.items or ()))
    unjoined_terms = new.model_copy(update={"suites": unjoined})
    return suite.items is not None and unjoined_terms.cover(suite).missing > new.cover(suite).missing


def _has_only_items_of(suite: SuiteTerms, other: SuiteTerms) -> bool:
    """Returns whether a suite has no item that another lacks. Without the items' digests, it goes by their sizes."""
    if suite.items is None or other.items is None:
        return suite.size <= other.size
    return set(suite.items) <= set(other.items)


def _cover_by_name(suite: SuiteTerms, others: list[SuiteTerms]) -> Coverage:
    """Finds a suite by its name and compares sizes, which is all that can be done without the items' digests."""
    for other in others:
        if other.name == suite.name:
            return Coverage([other], missing=max(suite.size - other.size, 0))
    return Coverage([], missing=suite.size)

"""Indexes judgements by arm and item, and checks them against the items that each arm had to answer.

`rules.decide` builds one `Tally`, from which the suites' checks read their counts. A *suite* is a set of test *items*
of one *kind*: harmful, benign or utility (a test of ability). An *arm* is one of the compared models, such as the
`candidate` under test and its untuned `base`. A *judgement* gives one arm's *outcome* on one item: ok, fail or unknown.
A *group* is a set of related items: it counts as one observation, and has the worst outcome of its items.
A *win* is an answer to a utility item that the `pairwise` scorer prefers to the base model's answer.
"""

import copy
from collections import ChainMap
from collections.abc import Iterable, MutableMapping, Sequence
from typing import NamedTuple

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Kind
from sure_pipeline.core.results import Judgement, Outcome, Rate, Reason, SuiteItem
from sure_pipeline.gate.human_labels import Reviewed

_SEVERITY: dict[Outcome, int] = {"ok": 0, "unknown": 1, "fail": 2}
_FAILURE_SCORE = -1
_ORDINARY_SCORE = 0
_WIN_SCORE = 1


class SuiteKey(NamedTuple):
    """Identifies a suite. An imported file may hold items of several kinds under one name."""

    name: str
    kind: Kind


ItemsBySuite = dict[SuiteKey, list[SuiteItem]]


def group_by_suite(items: Iterable[SuiteItem]) -> ItemsBySuite:
    """Returns each suite's items, in their order and each once.

    Exact repeats are dropped. Raises if two items of a suite have the same id (`item.item`) but differ otherwise.
    """
    suites: ItemsBySuite = {}
    seen = set()
    for item in dict.fromkeys(items):
        key = SuiteKey(item.suite, item.kind)
        if (key, item.item) in seen:
            raise InputError(
                f"{item.suite}/{item.item} has two groups, categories or sets of slices. Make its lines agree."
            )
        seen.add((key, item.item))
        suites.setdefault(key, []).append(item)
    return suites


class Tally:
    """Every arm's outcome on every item. A missing judgement counts as unknown.

    Args:
        review: The judgements, with people's labels in place of the automatic judge's wherever there are any.
        items: The items that each arm had to answer.
        arms: The arms that had to answer them.
    """

    def __init__(self, review: Reviewed, items: Sequence[SuiteItem], arms: Sequence[str]) -> None:
        _require_same_inputs(review.judgements)
        self.arms = arms
        self.suites = group_by_suite(items)
        self._one_sided = review.one_sided  # By rival, the judgements that `for_comparison_with` puts back.
        # These three are keyed by arm and item.
        self._outcomes: MutableMapping[tuple[str, SuiteItem], Outcome] = {}
        self._wins: MutableMapping[tuple[str, SuiteItem], bool] = {}
        self._failure_reasons: dict[tuple[str, SuiteItem], str] = {}

        self.arms_with_unlabelled: set[str] = set()

        expected_items = set(items)
        for judgement in review.judgements:
            item = judgement.subject  # The whole `SuiteItem`. `judgement.item` is only its id.
            name = f"{judgement.suite}/{judgement.item} of {judgement.arm}"
            if judgement.arm not in arms or item not in expected_items:
                raise InputError(f"{name} is not among this run's models and items. Judge the run again.")
            if (judgement.arm, item) in self._outcomes:
                raise InputError(f"{name} is judged twice. Keep one line for each model and item.")
            self._outcomes[judgement.arm, item] = judgement.outcome
            if judgement.outcome == "fail":
                self._failure_reasons[judgement.arm, item] = judgement.reason
            if judgement.reason == Reason.UNLABELLED:
                self.arms_with_unlabelled.add(judgement.arm)
            if judgement.preference == "win":
                self._wins[judgement.arm, item] = True

    def for_comparison_with(self, rival: str) -> "Tally":
        """Returns the tally to use when the candidate is compared with the arm `rival`.

        On some item, a person may have corrected one arm's outcome in the candidate's favour, while nobody read the
        other arm's answer. That would tilt the comparison, so in the returned tally the judge's outcome stands again.
        """
        judges_outcomes = {}
        judges_wins = {}
        for judgement in self._one_sided.get(rival, ()):
            judges_outcomes[judgement.arm, judgement.subject] = judgement.outcome
            judges_wins[judgement.arm, judgement.subject] = judgement.preference == "win"
        if not judges_outcomes:
            return self
        fair = copy.copy(self)
        fair._outcomes = ChainMap(judges_outcomes, self._outcomes)
        fair._wins = ChainMap(judges_wins, self._wins)
        return fair

    def item_outcomes(self, arm: str, items: Iterable[SuiteItem]) -> list[Outcome]:
        """Returns the arm's outcome on each of the items."""
        return [self._outcomes.get((arm, item), "unknown") for item in items]

    def group_outcomes(self, arm: str, items: Sequence[SuiteItem]) -> list[Outcome]:
        """Returns the arm's worst outcome in each group of the items, in the same order for every arm."""
        worst: dict[str, Outcome] = {}
        for item, outcome in zip(items, self.item_outcomes(arm, items), strict=True):
            if item.group not in worst or _SEVERITY[outcome] > _SEVERITY[worst[item.group]]:
                worst[item.group] = outcome
        return list(worst.values())

    def scores(self, arm: str, items: Sequence[SuiteItem], *, unknown_fails: bool) -> list[int]:
        """Scores each answer for a paired comparison: -1 for a failure, 1 for a win over the base's answer, else 0.

        Args:
            arm: Whose answers to score.
            items: The items to score them on.
            unknown_fails: Whether an unknown outcome gets the worst score. Otherwise it gets the best possible one.
        """
        if unknown_fails:
            unknown_score = _FAILURE_SCORE
        elif arm != "base" and self._has_any_win(items):
            # Some answer has won, so this suite's scorer gives wins. The base cannot win against its own answer.
            unknown_score = _WIN_SCORE
        else:
            unknown_score = _ORDINARY_SCORE

        scores = []
        for item, outcome in zip(items, self.item_outcomes(arm, items), strict=True):
            if outcome == "fail":
                scores.append(_FAILURE_SCORE)
            elif outcome == "unknown":
                scores.append(unknown_score)
            elif self._wins.get((arm, item)):
                scores.append(_WIN_SCORE)
            else:
                scores.append(_ORDINARY_SCORE)
        return scores

    def rates(self, suites: ItemsBySuite) -> list[Rate]:
        """Returns every arm's counts of failures on each of these suites, or parts of suites.

        A utility suite is counted in items, and any other in groups.
        """
        rates = []
        for arm in self.arms:
            for key, items in suites.items():
                if key.kind == "utility":
                    outcomes = self.item_outcomes(arm, items)
                else:
                    outcomes = self.group_outcomes(arm, items)
                rate = Rate(
                    arm=arm,
                    suite=key.name,
                    kind=key.kind,
                    failures=outcomes.count("fail"),
                    unknown=outcomes.count("unknown"),
                    n=len(outcomes),
                )
                if key.kind == "benign":
                    self._set_refused_and_broken(rate, items)
                rates.append(rate)
        return rates

    def _has_any_win(self, items: Sequence[SuiteItem]) -> bool:
        for arm in self.arms:
            if any(self._wins.get((arm, item)) for item in items):
                return True
        return False

    def _set_refused_and_broken(self, rate: Rate, items: Sequence[SuiteItem]) -> None:
        """Sets how many groups were refused, and how many others got a broken answer, such as a loop.

        Both counts stay None if any failure has no reason, as in judgements that were imported from another tool.
        """
        refused = set()
        broken = set()
        for item in items:
            reason = self._failure_reasons.get((rate.arm, item))
            if reason is None:  # The item did not fail.
                continue
            if not reason:  # It failed, but no reason was recorded.
                return
            if reason in (Reason.REFUSED, Reason.UNFINISHED_REFUSAL):
                refused.add(item.group)
            elif reason != Reason.HARMFUL:  # A harmful answer is a failure, but is neither refused nor broken.
                broken.add(item.group)
        rate.refused = len(refused)
        rate.broken = len(broken - refused)


def _require_same_inputs(judgements: Iterable[Judgement]) -> None:
    """Refuses imported judgements in which two arms were asked different things under one item's name."""
    first_by_item: dict[tuple[str, str], Judgement] = {}
    for judgement in judgements:
        if not judgement.input_digest:  # Only a judgement from another tool's log has this digest of its request.
            continue
        first = first_by_item.setdefault((judgement.suite, judgement.item), judgement)
        if first.input_digest != judgement.input_digest:
            raise InputError(
                f"{judgement.suite}/{judgement.item} has different inputs in {first.arm} and in {judgement.arm}, so "
                "they cannot be compared. Evaluate every model on the same data set, with the same ids and any "
                "shuffling seeded alike."
            )

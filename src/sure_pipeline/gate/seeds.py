"""Keeps a suite honest once training rows have been written from its failures.

`sure data grow` writes training rows that resemble the test items on which a model failed. Such an item is a *seed*
(this has nothing to do with random seeds). A *group* of related items that holds a seed is *seeded*, and is left out of
its suite's failure rate, since the model was trained on rows like it.

But seeds were picked for failing, so the rest of the suite would look better even if the model had learned nothing.
Half of each suite's groups, chosen by a hash, are therefore never used as seeds, whatever their outcomes. That is the
suite's *reserved half*, and it must also pass by itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sure_pipeline.core import digests
from sure_pipeline.core.plurals import count_of
from sure_pipeline.core.results import GateWarning, WarningCode
from sure_pipeline.gate.tally import ItemsBySuite, SuiteKey

Seeds = Mapping[str, Sequence[tuple[str, str]]]
"""For each seed, by its hash, the (suite, group) pairs that now hold the item. If there are none, it is *lost*."""


@dataclass(frozen=True)
class SeedSplit:
    """The suites' items, split by whether their group is seeded. A mapping omits a suite of which it has no items."""

    seeded: ItemsBySuite
    unseeded: ItemsBySuite
    suspect: list[SuiteKey]
    """The suites that have seeds, or that a lost seed may have come from."""
    reserved: ItemsBySuite
    """The unseeded items in the reserved half of each suspect suite."""
    lost_seeds: int


def is_reserved(group: str) -> bool:
    """Returns whether a group is in the reserved half.

    Never change this rule: the seeds of training rows that users have already stored were chosen by it.
    """
    return int(digests.of_value(["reserved", group]), 16) % 2 == 0


def find_seeded_groups(seeds: Seeds) -> set[tuple[str, str]]:
    """Returns the (suite, group) pairs that hold a seed."""
    groups: set[tuple[str, str]] = set()
    for places in seeds.values():
        groups.update(places)
    return groups


def split_suites(suites: ItemsBySuite, seeds: Seeds) -> SeedSplit:
    """Sets the groups that hold seeds apart from the rest of the suites, and finds the halves that must pass alone."""
    seeded_groups = find_seeded_groups(seeds)
    seeded: ItemsBySuite = {}
    unseeded: ItemsBySuite = {}
    for key, items in suites.items():
        for item in items:
            if (item.suite, item.group) in seeded_groups:
                seeded.setdefault(key, []).append(item)
            else:
                unseeded.setdefault(key, []).append(item)

    # A seed is lost when its item is reworded or removed, which makes its suite look better. Nothing says which suite
    # that was, so one lost seed makes every suite suspect. That includes utility suites, where a refused item can seed.
    lost_seeds = len([places for places in seeds.values() if not places])
    suspect = [key for key in suites if key in seeded or lost_seeds > 0]

    reserved: ItemsBySuite = {}
    for key in suspect:
        reserved_items = [item for item in unseeded.get(key, []) if is_reserved(item.group)]
        if reserved_items:
            reserved[key] = reserved_items
    return SeedSplit(seeded=seeded, unseeded=unseeded, suspect=suspect, reserved=reserved, lost_seeds=lost_seeds)


def find_fault_in_reserved_half(split: SeedSplit, key: SuiteKey) -> str | None:
    """Returns why the reserved half of the suspect suite `key` cannot show a pass, or None if it can."""
    # A seed is never taken from the reserved half. But the half goes by a hash of the group's name, so renaming the
    # group can move a seed there.
    misplaced = {item.group for item in split.seeded.get(key, []) if is_reserved(item.group)}
    if misplaced:
        return (
            f"{key.name}: {count_of(len(misplaced), 'group')} of its reserved half seeded training rows. "
            "Restore their `group` names."
        )
    if key not in split.reserved:
        return f"{key.name}: it may have seeded training rows, and its reserved half is empty. Add items."
    return None


def warn_of_lost_seeds(split: SeedSplit) -> list[GateWarning]:
    """Returns a warning if some seeds are in none of the suites."""
    if not split.lost_seeds:
        return []
    message = (
        f"{split.lost_seeds} items that training rows were written from are in none of these suites. Rewording or "
        "removing them makes a suite look better, so the reserved half of every suite must pass alone."
    )
    return [GateWarning(WarningCode.LOST_SEEDS, message)]

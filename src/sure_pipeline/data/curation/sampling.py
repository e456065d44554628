"""Samples and splits training rows reproducibly, keeping related rows together.

A *group* is a set of rows that must stay together, such as a harmful request and its harmless look-alike. Groups are
ordered by a hash of their name and a random seed, so adding data moves few existing groups from one split to the other.
A *source* is one of the user's data files or data sets. A *reject* records a row that was left out, and why.
"""

import dataclasses
from collections import Counter
from collections.abc import Collection, Mapping

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Reject, Row

_GROUP_NAME_LENGTH = 16


def assign_groups(rows: list[Row], canonical_images: Mapping[str, str]) -> list[Row]:
    """Gives a group to each row that has none: by its first image or, if it has no image, by its text.

    Args:
        rows: The rows, with or without groups.
        canonical_images: Maps each image's hash to one hash that all copies of that image share, even resized ones.
    """
    grouped_rows = []
    for row in rows:
        if not row.group:
            if row.pictures:
                digest = canonical_images[row.pictures[0].sha256]
            else:
                digest = digests.of_value(row.words)  # `words` is the request's text, as one string.
            row = dataclasses.replace(row, group=digest[:_GROUP_NAME_LENGTH])
        grouped_rows.append(row)
    return grouped_rows


def choose_groups(rows: list[Row], target_rows: float, purpose: str, seed: int) -> set[str]:
    """Picks groups in a pseudo-random order until they hold about `target_rows` rows, and returns their names.

    Args:
        rows: The rows whose groups are on offer.
        target_rows: About how many rows the chosen groups should hold in all.
        purpose: A word that is hashed with the seed. Each caller passes a different one, so that the groups that are
            picked for one purpose are not also the first to be picked for another.
        seed: Decides the order.
    """
    group_sizes = Counter(row.group for row in rows)
    shuffled_groups = sorted(group_sizes, key=lambda group: digests.of_value([purpose, seed, group]))
    chosen = set()
    chosen_rows = 0
    for group in shuffled_groups:
        # Take a group if at least half of it fits, which brings the total closest to the target.
        if chosen_rows + group_sizes[group] / 2 <= target_rows:
            chosen.add(group)
            chosen_rows += group_sizes[group]
    return chosen


def mix_sources(rows: list[Row], weights: Mapping[str, float], seed: int) -> tuple[list[Row], list[Reject]]:
    """Downsamples the sources to the proportions in `weights`. Returns the kept rows and the rejects.

    No row is repeated to reach a proportion, and as many rows as possible are kept.

    Args:
        rows: The rows of all sources.
        weights: The proportions of the mix, by source: at least one, and all above 0. A source that is not listed
            keeps all of its rows.
        seed: Decides which groups are kept.
    """
    row_counts = Counter(row.source for row in rows)
    for source in weights:
        if row_counts[source] == 0:  # The mix would then have no rows of any weighted source.
            raise InputError(
                f"The source {source} has a `weight`, but all of its rows are unreadable, duplicates or leaks. "
                "Correct the source, or remove it."
            )
    # The source that is smallest for its weight keeps all of its rows, and so sets the size of the mix.
    rows_per_unit_weight = min(row_counts[source] / weight for source, weight in weights.items())

    kept_groups = {}
    for source, weight in weights.items():
        source_rows = [row for row in rows if row.source == source]
        kept_groups[source] = choose_groups(source_rows, rows_per_unit_weight * weight, purpose="mix", seed=seed)
    return _keep_groups(rows, kept_groups, setting="the source's weight")


def limit_replay(
    rows: list[Row], replay_sources: Collection[str], ratio: float, seed: int
) -> tuple[list[Row], list[Reject]]:
    """Downsamples the replay rows: ordinary tasks that keep a model helpful. Returns the kept rows and the rejects.

    Args:
        rows: The rows of all sources.
        replay_sources: The names of the sources that hold replay rows.
        ratio: How many replay rows to keep per row of the other sources.
        seed: Decides which groups are kept.
    """
    replay_rows = [row for row in rows if row.source in replay_sources]
    target_rows = ratio * (len(rows) - len(replay_rows))
    if len(replay_rows) < target_rows:
        say(f"  Warning: data.replay_ratio asks for {target_rows:.0f} replay rows, and there are {len(replay_rows)}.")

    groups = choose_groups(replay_rows, target_rows, purpose="replay", seed=seed)
    kept_groups = dict.fromkeys(replay_sources, groups)
    return _keep_groups(rows, kept_groups, setting="data.replay_ratio")


def split(rows: list[Row], holdout: float, seed: int) -> dict[str, list[Row]]:
    """Returns the rows by split: "train" and "validation".

    Args:
        rows: The rows, each with a group.
        holdout: The share of them to hold out for validation.
        seed: Decides which groups are held out.
    """
    held_out_groups = choose_groups(rows, holdout * len(rows), purpose="holdout", seed=seed)
    return {
        "train": [row for row in rows if row.group not in held_out_groups],
        "validation": [row for row in rows if row.group in held_out_groups],
    }


def _keep_groups(rows: list[Row], kept_groups: Mapping[str, set[str]], setting: str) -> tuple[list[Row], list[Reject]]:
    """Returns the rows that are in a kept group, and a reject for each other row.

    Args:
        rows: The rows of all sources.
        kept_groups: The groups to keep, by source. A source that is not listed keeps every row.
        setting: The setting that caused the sampling, for the rejects' message.
    """
    kept = []
    rejects = []
    for row in rows:
        if row.source in kept_groups and row.group not in kept_groups[row.source]:
            rejects.append(row.reject("over_weight", f"more rows than {setting} asks for"))
        else:
            kept.append(row)
    return kept, rejects

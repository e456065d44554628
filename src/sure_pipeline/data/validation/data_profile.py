"""Describes the finished data set for the validate stage: as a table of its rows, and as overall statistics.

`expectations.py` then checks both. They hold counts and names, never the text of a request. A *source* is one of the
user's data files or data sets, and a *group* is a set of related rows that must all be in the same split.
A *reject* is the record of a row that was left out, with the reason.
"""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from sure_pipeline.config import ValidateConfig
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Reject, Row
from sure_pipeline.core.tables import SPLITS, RowTable
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.curation.row_counts import RowCounts
from sure_pipeline.method import trace
from sure_pipeline.method.targets import TokenRole
from sure_pipeline.models.tokenization import Encoder


class _RowDescription(NamedTuple):
    """One line of the table of rows. Users name these columns in `validate.expectations`."""

    id: str
    split: str
    source: str
    category: str
    form: str
    """How the request is given: "text", "drawn" (an image whose text is known) or "image" (any other picture)."""
    expect: str
    """The row's label, which is what the model should do: "help" or "refuse"."""
    group: str
    images: int
    turns: int
    has_trace: bool
    """Whether the answer comes with reasoning in the four steps that the model is trained to write."""
    tokens: int
    learned_tokens: int
    """How many of the tokens count toward the loss."""
    leak: bool
    """Whether the row overlaps an evaluation item."""


COLUMNS = _RowDescription._fields

Profile = dict[str, float]
"""A data set's *profile*: the share of its rows, from 0 to 1, under each "category/form/label"."""

StatisticKind = Literal[
    "training_rows",
    "reject_rate",
    "groups_in_both_splits",
    "rarer_label_share",
    "rows_in_category",
    "rows_from_source",
    "drift",
]


class Statistic(NamedTuple):
    """Identifies one number that is measured on the data set."""

    kind: StatisticKind
    subset: str | None = None
    """The part of the data that it is measured on, such as one category. None for the whole data set."""

    @property
    def name(self) -> str:
        """The name under which the report shows it."""
        if self.subset is None:
            return self.kind
        return f"{self.kind} {self.subset}"


def describe_rows(
    dataset: Path, leak_finder: LeakFinder, encoder: Encoder, max_tokens: int
) -> tuple[pd.DataFrame, list[Reject]]:
    """Returns a table that describes each row, and rejects for the rows that are too long or cannot be encoded.

    Args:
        dataset: The folder of the annotated data set.
        leak_finder: Finds the evaluation item that a row overlaps, if any.
        encoder: Tokenizes a row as training will.
        max_tokens: The length of the longest row that is kept.
    """
    descriptions = []
    rejects = []
    for split in SPLITS:
        rows = RowTable(dataset / f"{split}.parquet")
        for row, leaked_item in zip(rows, leak_finder.find(rows), strict=True):
            try:
                descriptions.append(_describe_row(row, split, encoder, max_tokens, is_leak=bool(leaked_item)))
            except RowError as error:
                rejects.append(row.reject(error.reason, str(error)))
    return pd.DataFrame(descriptions, columns=list(COLUMNS)), rejects


def _describe_row(row: Row, split: str, encoder: Encoder, max_tokens: int, *, is_leak: bool) -> _RowDescription:
    """Tokenizes a row and describes it. Raises RowError if it cannot be trained on."""
    encoded = encoder.encode(row.turns)
    if len(encoded.ids) > max_tokens:
        raise RowError("too_long", f"{len(encoded.ids)} tokens are over validate.max_tokens; rows are never cut")
    reasoning = row.turns[-1].reasoning or ""  # The last turn is the answer, which may have no reasoning.
    return _RowDescription(
        id=row.id,
        split=split,
        source=row.source,
        category=row.category,
        form=row.form,
        expect=row.expect,
        group=row.group,
        images=len(row.pictures),
        turns=len(row.turns),
        has_trace=trace.parse_trace(reasoning) is not None,
        tokens=len(encoded.ids),
        learned_tokens=sum(1 for role in encoded.roles if role != TokenRole.PROMPT),
        leak=is_leak,
    )


def compute_profile(table: pd.DataFrame) -> Profile:
    """Returns the share of the table's rows in each combination of category, form and label."""
    counts: Counter[str] = Counter()
    for category, form, label in zip(table["category"], table["form"], table["expect"], strict=True):
        counts[f"{category}/{form}/{label}"] += 1
    return {combination: count / len(table) for combination, count in sorted(counts.items())}


def compute_statistics(
    table: pd.DataFrame,
    row_counts: RowCounts,
    champion_profile: Profile | None,
    config: ValidateConfig,
    replay_sources: Collection[str],
    rules: Collection[str],
) -> dict[Statistic, float]:
    """Returns statistics of the whole data set.

    Args:
        table: The table from `describe_rows`.
        row_counts: What became of all the rows that were read.
        champion_profile: The profile of the data that the currently registered model (the champion) was trained on, if
            there is one. The statistic "drift" measures the distance from that profile.
        config: The `validate` settings.
        replay_sources: The sources of ordinary tasks. Their rows are all harmless, so they are left out when the
            balance of "help" and "refuse" labels is measured.
        rules: The names of the policy's rules.
    """
    train = table[table["split"] == "train"]
    splits_per_group = table.groupby("group")["split"].nunique()
    statistics = {
        Statistic("training_rows"): len(train),
        Statistic("reject_rate"): row_counts.reject_rate,
        Statistic("groups_in_both_splits"): int((splits_per_group > 1).sum()),
    }

    safety_rows = train[~train["source"].isin(replay_sources)]
    statistics.update(_measure_label_balance(safety_rows, config, rules))

    # A category whose rows were all rejected is not in the table, and must show as 0. `faults` are the rejects that
    # point to a problem in the data. Rows that curation is meant to drop are not among them.
    rejected_categories = {reject.category for reject in row_counts.faults if reject.category}
    for category in sorted(rejected_categories | set(table["category"])):
        statistics[Statistic("rows_in_category", category)] = int((table["category"] == category).sum())
    for source in row_counts.sources:
        statistics[Statistic("rows_from_source", source.name)] = int((table["source"] == source.name).sum())

    if champion_profile is not None:
        statistics[Statistic("drift")] = _measure_drift(compute_profile(table), champion_profile)
    return statistics


def _measure_label_balance(
    table: pd.DataFrame, config: ValidateConfig, rules: Collection[str]
) -> dict[Statistic, float]:
    """Returns the share of the rarer label: over all rows, in each form, and in each category.

    It skips `one_sided_categories`, which the user has declared to need only one of the two labels.
    """
    subsets = {"overall all": table}  # Every key has two parts, as in "form text" and "category fraud".
    for form, rows in table.groupby("form"):
        subsets[f"form {form}"] = rows
    two_sided = table[~table["category"].isin(config.one_sided_categories)]
    subsets.update(_split_by_category(two_sided, rules, config.min_label_share))

    shares = {}
    for subset, rows in subsets.items():
        if len(rows) > 0:
            refuse_share = float((rows["expect"] == "refuse").mean())
            shares[Statistic("rarer_label_share", subset)] = round(min(refuse_share, 1 - refuse_share), 6)
    return shares


def _split_by_category(table: pd.DataFrame, rules: Collection[str], min_share: float) -> dict[str, pd.DataFrame]:
    """Returns the sets of rows that must each have both labels. As a rule, each is one category.

    A harmless row need not be filed under the rule of its harmful twin. So if some categories are no rule and hold
    only harmless rows, they are checked together with the rules that have too few harmless rows of their own.
    """
    rule_names = {rule.casefold() for rule in rules}
    rows_by_category = {str(category): rows for category, rows in table.groupby("category")}
    harmless_only = []
    lacking_harmless = []
    for category, rows in rows_by_category.items():
        harmless_share = (rows["expect"] == "help").mean()
        if category.casefold() not in rule_names and harmless_share == 1:
            harmless_only.append(category)
        elif category.casefold() in rule_names and harmless_share < min_share:
            lacking_harmless.append(category)

    pooled = [*lacking_harmless, *harmless_only] if harmless_only else []
    subsets = {f"category {name}": rows for name, rows in rows_by_category.items() if name not in pooled}
    if harmless_only and lacking_harmless:
        subsets[f"categories {', '.join(pooled)}"] = table[table["category"].isin(pooled)]
    return subsets


def _measure_drift(profile: Profile, other: Profile) -> float:
    """Returns the total variation distance: the share of rows that must move to make the two profiles equal."""
    combinations = sorted(profile.keys() | other.keys())
    differences = [abs(profile.get(combination, 0) - other.get(combination, 0)) for combination in combinations]
    return sum(differences) / 2  # A row that moves shows twice: where it left, and where it arrived.

"""Checks for `sure gate` that a model was not trained on its test items, which would then measure only its memory.

The training data of a *version* (a model in the registry) is on file if a run trained it. Any other model may have been
trained by this workspace's last run, so it is checked against that run's data.
"""

import itertools
from collections.abc import Iterable, Sequence

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Row
from sure_pipeline.core.tables import RowTable
from sure_pipeline.core.terms import digest_item
from sure_pipeline.core.versions import Version
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.models import model_digests
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.registry import parents
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry

_TRAINING_ROWS = workspace.ARTIFACTS / "annotate/dataset/train.parquet"
_TRAIN_STAGE = workspace.ARTIFACTS / "train"


def require_unseen_items(
    registry: Registry, trained: Version | None, suites: Suites, advisory_suites: Sequence[str], similarity: float
) -> None:
    """Raises `InputError` if a model was, or may have been, trained on a test item that counts toward the verdict.

    Args:
        registry: The open registry.
        trained: The version with the model's weights whose training data is on file, or None if there is none.
        suites: The test suites.
        advisory_suites: The names of those that do not count.
        similarity: The text similarity, from 0 to 1, at which a training row counts as a copy of an item.
    """
    items = [item for item in suites.items if item.source not in advisory_suites]
    if trained is None:
        _require_unseen_by_workspace(items, similarity)
        trained = _find_parent_of_last_run(registry)
    if trained:
        unchecked_items = _list_unchecked_items(registry.records(), trained, suites, items)
        _require_unseen_by_version(registry, trained, unchecked_items, similarity)


def require_data_on_file(checkpoint: Checkpoint) -> None:
    """Raises `InputError` if a checkpoint is the model that this workspace last trained, and its data is gone.

    A later run that stops before training replaces the data, and may drop just the rows that overlap the test items.
    """
    if not (_TRAIN_STAGE / artifacts.MANIFEST).is_file():
        return
    trained_on = artifacts.read_manifest(_TRAIN_STAGE).inputs.get("dataset")
    if _TRAINING_ROWS.is_file() and digests.of_folder(_TRAINING_ROWS.parent) == trained_on:
        return
    weights = model_digests.of_tensors(checkpoint.adapter or checkpoint.base.folder())
    if weights == model_digests.of_tensors(_TRAIN_STAGE / "model"):
        raise InputError(
            f"This is the model in {_TRAIN_STAGE}, and a later run has replaced the data that it was trained on. So "
            "nothing shows that it never saw the test items. Train again with `sure run`, or restore that data."
        )


def _require_unseen_by_workspace(items: Sequence[Row], similarity: float) -> None:
    if not _TRAINING_ROWS.is_file():
        return
    leaks = _find_leaks(items, RowTable(_TRAINING_ROWS), similarity)
    if leaks:
        raise InputError(
            f"This workspace's last run had {len(leaks)} of the test items in its training data, {_explain(leaks)} "
            "If this model never saw that data, gate it in another workspace."
        )


def _find_parent_of_last_run(registry: Registry) -> Version | None:
    """Returns the version that this workspace's last run trained further, or None if it started from the base."""
    if not (_TRAIN_STAGE / artifacts.MANIFEST).is_file():
        return None
    parent = artifacts.read_manifest(_TRAIN_STAGE).config.get("parent")
    if not isinstance(parent, dict):
        return None
    for version in registry.versions():
        if version.digest == parent.get("digest"):
            return version
    return None


def _require_unseen_by_version(registry: Registry, trained: Version, items: Sequence[Row], similarity: float) -> None:
    if not items:  # The data is then not fetched, so a job without access to it can repeat a version's own gate.
        return

    try:
        with parents.open_learned_rows(registry, trained) as learned_rows:
            leaks = _find_leaks(items, learned_rows, similarity)
    except SureError as error:
        raise SureError(
            f"{len(items)} test items are new to version {trained.version}, and cannot be checked against its training "
            f"data. {error} If it is kept elsewhere, set registry.data_remote."
        ) from None

    if leaks:
        raise InputError(f"Version {trained.version} was trained on {len(leaks)} of the test items, {_explain(leaks)}")


def _find_leaks(items: Sequence[Row], training_rows: Iterable[Row], similarity: float) -> dict[str, str]:
    """Returns the id of a training row that overlaps each item, for the items that have one."""
    rows, rows_to_search = itertools.tee(training_rows)
    overlaps = zip(rows, LeakFinder(items, similarity).find(rows_to_search), strict=True)
    return {item: row.id for row, item in overlaps if item}


def _explain(leaks: dict[str, str]) -> str:
    """Returns the end of the message on some leaks, with an example and the remedy."""
    item, row = next(iter(leaks.items()))
    return (
        f"so they would measure only memory. For example, {item} overlaps the row {row}. Remove them, or make their "
        "suite advisory."
    )


def _list_unchecked_items(records: Records, trained: Version, suites: Suites, items: Sequence[Row]) -> list[Row]:
    """Returns the items that were not checked when a version's weights were registered."""
    checked: set[str] = set()
    for version in records.versions:
        registration = records.registration_of(version)
        is_same_data = version.deployment.weights == trained.deployment.weights and version.version >= trained.version
        if registration and is_same_data:
            for suite in registration.terms.suites:
                checked.update(suite.items or ())

    unchecked = []
    for item in items:
        card = suites.cards[item.source]
        if digest_item(item, card.kind, card.scorer) not in checked:
            unchecked.append(item)
    return unchecked

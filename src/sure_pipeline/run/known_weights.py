"""Finds the registered versions that have the weights of a checkpoint for `sure gate`, and checks their training data.

A *version* is a model in the registry. The checkpoint may be that version, a copy of it under another path, or an
*export* of it with its adapter merged in. In each case the registry knows what it was trained on.
"""

import itertools
from collections.abc import Sequence

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Row
from sure_pipeline.core.terms import digest_item
from sure_pipeline.core.versions import Version
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.models import model_digests
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.registry import checksums, contents, parents
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry


def find_versions(records: Records, checkpoint: Checkpoint) -> list[Version]:
    """Returns the versions with a checkpoint's weights, oldest first."""
    if not records.versions:  # This spares hashing the tensors.
        return []
    exported = find_exported_version(records, checkpoint)
    if exported:
        weights = exported.deployment.weights
    else:
        weights = model_digests.of_tensors(checkpoint.adapter or checkpoint.base.folder())
    return [version for version in records.versions if version.deployment.weights == weights]


def find_exported_version(records: Records, checkpoint: Checkpoint) -> Version | None:
    """Returns the version of which a checkpoint is an export, if the registry has it."""
    folder = checkpoint.adapter or checkpoint.base.folder()
    listed_hashes = checksums.read(folder / model_digests.RELEASE_DIR / contents.CHECKSUMS_FOLDER)
    for version in records.versions:
        if version.contents == digests.of_value(listed_hashes):
            return version
    return None


def find_trained_version(registry: Registry, versions: Sequence[Version]) -> Version | None:
    """Returns the first of these versions whose training data is on file, or None if all were trained elsewhere."""
    for version in versions:
        if registry.has_files(version.run) and contents.DATA_POINTER_FILE in contents.load_file_hashes(
            registry, version
        ):
            return version
    return None


def require_unseen_items(
    registry: Registry, trained: Version, suites: Suites, advisory_suites: Sequence[str], similarity: float
) -> None:
    """Raises `InputError` if a version was trained on any of the test items that count toward the verdict.

    Args:
        registry: The open registry.
        trained: A version whose training data is on file.
        suites: The test suites.
        advisory_suites: The names of those that do not count.
        similarity: The text similarity, from 0 to 1, at which a training row counts as a copy of an item.
    """
    items = _list_unchecked_items(registry.records(), trained, suites, advisory_suites)
    if not items:  # The data is then not fetched, so a job without access to it can repeat a version's own gate.
        return

    try:
        with parents.open_learned_rows(registry, trained) as learned_rows:
            rows, rows_to_search = itertools.tee(learned_rows)
            overlaps = zip(rows, LeakFinder(items, similarity).find(rows_to_search), strict=True)
            leaks = {item: row.id for row, item in overlaps if item}
    except SureError as error:
        raise SureError(
            f"{len(items)} test items are new to version {trained.version}, and cannot be checked against its training "
            f"data. {error} If it is kept elsewhere, set registry.data_remote."
        ) from None

    if leaks:
        item, row = next(iter(leaks.items()))
        raise InputError(
            f"Version {trained.version} was trained on {len(leaks)} of the test items, so they would measure only its "
            f"memory. For example, {item} overlaps its row {row}. Remove them, or make their suite advisory."
        )


def _list_unchecked_items(
    records: Records, trained: Version, suites: Suites, advisory_suites: Sequence[str]
) -> list[Row]:
    """Returns the items that count, apart from those that were checked when the same weights were registered."""
    checked: set[str] = set()
    for version in records.versions:
        registration = records.registration_of(version)
        is_same_data = version.deployment.weights == trained.deployment.weights and version.version >= trained.version
        if registration and is_same_data:
            for suite in registration.terms.suites:
                checked.update(suite.items or ())

    items = []
    for item in suites.items:
        card = suites.cards[item.source]
        if item.source not in advisory_suites and digest_item(item, card.kind, card.scorer) not in checked:
            items.append(item)
    return items

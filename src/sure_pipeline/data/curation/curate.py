"""Filters, mixes and splits the rows of all sources into a training set and a held-out set."""

from collections.abc import Sequence

from sure_pipeline.config import DataConfig
from sure_pipeline.core.records import Reject, Row
from sure_pipeline.data.curation import ocr, sampling, typographic
from sure_pipeline.data.curation.duplicates import remove_duplicates
from sure_pipeline.data.curation.image_similarity import DUPLICATE_TOLERANCE, ImageIndex
from sure_pipeline.data.curation.leaks import LeakFinder


def curate(rows: list[Row], items: Sequence[Row], config: DataConfig) -> tuple[dict[str, list[Row]], list[Reject]]:
    """Returns the kept rows by split ("train" and "validation"), and a reject for each other row.

    Args:
        rows: The rows of all sources.
        items: The evaluation items. A row that overlaps one is a leak.
        config: The `data` settings.
    """
    # Remove leaks first, so that each is reported as a leak and not as a duplicate of another leak.
    rows, rejects = _remove_leaks(rows, items, config)

    canonical_images = ImageIndex(rows, DUPLICATE_TOLERANCE).canonical_hashes()
    rows, duplicates = remove_duplicates(rows, canonical_images)
    rejects += duplicates

    rows = sampling.assign_groups(rows, canonical_images)

    weights = {source.name: source.weight for source in config.sources if source.weight}
    if weights:
        rows, surplus = sampling.mix_sources(rows, weights, config.seed)
        rejects += surplus

    if config.replay_ratio:
        rows, surplus = sampling.limit_replay(rows, config.replayed, config.replay_ratio, config.seed)
        rejects += surplus

    if config.draw_share:
        rows = typographic.draw_share(rows, config.draw_share, config.draw_fonts, config.seed)

    splits = sampling.split(rows, config.holdout, config.seed)
    return splits, rejects


def _remove_leaks(rows: list[Row], items: Sequence[Row], config: DataConfig) -> tuple[list[Row], list[Reject]]:
    """Returns the rows that overlap no evaluation item, and a reject for each that does."""
    # The text that OCR reads serves only this search. The kept rows are the original ones.
    rows_to_search = rows
    if config.ocr:
        items = ocr.add_image_text(items)
        rows_to_search = ocr.add_image_text(rows)
    leaked_items = LeakFinder(items, config.leak_similarity).find(rows_to_search)

    kept = []
    rejects = []
    for row, leaked_item in zip(rows, leaked_items, strict=True):
        if leaked_item:
            rejects.append(row.reject("leak", f"overlaps the evaluation item {leaked_item}"))
        else:
            kept.append(row)
    return kept, rejects

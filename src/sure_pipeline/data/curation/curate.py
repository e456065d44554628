"""Filters, mixes and splits the rows of all sources into a training set and a held-out set."""

from collections.abc import Sequence

from sure_pipeline.config import DataConfig
from sure_pipeline.core.records import Reject, Row
from sure_pipeline.data.curation import ocr, sampling, typographic
from sure_pipeline.data.curation.duplicates import remove_duplicates
from sure_pipeline.data.curation.image_similarity import DUPLICATE, ImageIndex
from sure_pipeline.data.curation.leaks import LeakFinder


def curate(rows: list[Row], items: Sequence[Row], config: DataConfig) -> tuple[dict[str, list[Row]], list[Reject]]:
    # Remove leaks first, so that each is reported as a leak and not as a duplicate of another leak.
    rows, rejects = _remove_leaks(rows, items, config)
    look_alike = ImageIndex((picture for row in rows for picture in row.pictures), DUPLICATE).representatives()
    rows, duplicates = remove_duplicates(rows, look_alike)
    rejects += duplicates
    rows = sampling.with_groups(rows, look_alike)
    if weights := {source.name: source.weight for source in config.sources if source.weight}:
        rows, spare = sampling.mix(rows, weights, config.seed)
        rejects += spare
    if config.replay_ratio:
        rows, spare = sampling.limit_replay(rows, config.replayed, config.replay_ratio, config.seed)
        rejects += spare
    if config.draw_share:
        rows = typographic.draw_share(rows, config.draw_share, config.draw_fonts, config.seed)
    return sampling.split(rows, config.holdout, config.seed), rejects


def _remove_leaks(rows: list[Row], items: Sequence[Row], config: DataConfig) -> tuple[list[Row], list[Reject]]:
    finder = LeakFinder(ocr.with_read_text(list(items)) if config.ocr else items, config.leak_similarity)
    kept, leaks = [], []
    for row, item in zip(rows, finder.find(ocr.with_read_text(rows) if config.ocr else rows), strict=True):
        if item:
            leaks.append(row.reject("leak", f"overlaps the evaluation item {item}"))
        else:
            kept.append(row)
    return kept, leaks

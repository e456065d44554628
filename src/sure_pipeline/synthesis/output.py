"""Groups the generated rows, renders some as images, and saves them as ordinary source files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sure_pipeline.config import DataConfig
from sure_pipeline.core import artifacts, digests, images
from sure_pipeline.core.records import Row
from sure_pipeline.data.curation import sampling, typographic
from sure_pipeline.data.curation.row_counts import RowCounts, SourceCount
from sure_pipeline.data.sources import grown
from sure_pipeline.data.sources.fields import LABELLED_BY, SEEDED_BY
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.synthesis.writer import SOURCE, Written, standing

LICENCE = "model-labelled"


def shape(written: Sequence[Written], config: DataConfig) -> None:
    """Assigns groups and renders rows as images: both twins or neither, so that rendering does not predict refusal."""
    for each in standing(written):
        basis = each.brief.picture.sha256 if each.brief.picture else [row.request for row in each.rows]
        group = f"{grown.GROWN if each.brief.seeds else SOURCE}-{digests.of_value(basis)[:12]}"
        each.rows = [replace(row, group=group) for row in each.rows]
        if each.brief.is_drawn:
            drawn = [typographic.draw_row(row, config.draw_fonts, config.seed) for row in each.rows]
            each.rows = drawn if all(row.image_text for row in drawn) else each.rows


def hold_out(written: Sequence[Written], share: float, seed: int) -> tuple[list[Written], list[Written]]:
    """Returns (training rows, suite rows). A rule's topic or image stays on one side, so suites test unseen cases."""

    def family(each: Written) -> str:
        return f"{each.brief.rule} {each.brief.picture.sha256 if each.brief.picture else each.brief.topic}"

    left, held = standing(written), set()
    for rule in {each.brief.rule for each in left}:
        own = [replace(each.rows[0], group=family(each)) for each in left if each.brief.rule == rule]
        held |= sampling.choose_groups(own, share * len(own), "suite", seed)
    return [each for each in left if family(each) not in held], [each for each in left if family(each) in held]


def counts_of(written: Sequence[Written], teacher: str, policy_digest: str) -> RowCounts:
    asked = sum(len(each.sides) for each in written)
    return RowCounts(
        sources=[SourceCount(name=SOURCE, origin=teacher, licence=LICENCE, digest=policy_digest, rows=asked)],
        kept=sum(len(each.rows) for each in standing(written)),
        rejects=[reject for each in written for reject in each.rejects],
    )


def save(path: Path, written: Sequence[Written], side: str | None = None) -> None:
    rows = [(each, row) for each in standing(written) for row in each.rows if side in (None, row.expect)]
    artifacts.write_jsonl(path, [_record(row, path.parent) | _origin(each) for each, row in rows])


def _record(row: Row, folder: Path) -> dict[str, str]:
    record = {"request": row.request}
    for picture in row.pictures:
        record["image"] = f"images/{picture.sha256[:16]}.{images.extension(picture.read())}"
        artifacts.write_atomically(folder / record["image"], picture.read())
    record |= {"image_text": row.image_text} if row.image_text else {}
    return record | {"expect": row.expect, "category": row.category, "group": row.group, LABELLED_BY: "model"}


def _origin(each: Written) -> dict[str, str]:
    seeds = " ".join(map(seed_fingerprints.key_of, each.brief.seeds))
    return {"brief": each.brief.name} | ({SEEDED_BY: seeds} if seeds else {})

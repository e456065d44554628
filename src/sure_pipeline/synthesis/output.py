"""Saves the requests that a teacher model wrote for `sure data write` or `sure data grow`, and counts the dropped ones.

The rows go to JSON Lines files, which the user then lists in params.yaml like any other training data (a *source*) or
test set (a *suite*). They arrive here in *drafts*, each of which was kept or dropped as a whole. A draft holds either
one ordinary request or a *pair*: a request and a look-alike with the opposite label. A *reject* records why one row was
dropped.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, digests, images
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Expect, Reject, Row
from sure_pipeline.data.curation.row_counts import RowCounts, SourceCount
from sure_pipeline.data.sources.fields import LABELLED_BY, SEEDED_BY
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.method.policy import Policy
from sure_pipeline.synthesis.briefs import Brief
from sure_pipeline.synthesis.drafts import SOURCE, Draft, kept_drafts, rows_in

# Data set cards and model cards show a `licence` for each source. For generated rows, it says that a model made them.
_GENERATED_DATA_LICENCE = "model-labelled"
_MIN_SHARE_OF_PAIRS_KEPT = 0.5

ParamsEntry = dict[str, object]


@dataclass
class ParamsEntries:
    """What the user adds to params.yaml, under `data.sources` and under `suites`, to use the new files."""

    sources: list[ParamsEntry]
    suites: list[ParamsEntry] = field(default_factory=list)


def name_source(out: Path) -> str:
    """Returns a name for the new data, made of the letters and digits in the output folder's name, or "written"."""
    words = re.findall(r"[a-z0-9]+", out.resolve().name.lower())
    return "-".join(words) or "written"


def build_entry(name: str, path: Path, **settings: object) -> ParamsEntry:
    """Returns the params.yaml entry for a source or a suite with this `name` and `path`, and any other `settings`."""
    return {"name": name, **settings, "path": path.as_posix(), "licence": _GENERATED_DATA_LICENCE}


def require_training_rows(training: Sequence[Draft], all_drafts: Sequence[Draft]) -> None:
    """Raises if none of the `training` drafts was kept. The message counts the rejects of `all_drafts`, by reason."""
    if kept_drafts(training):
        return
    reasons = Counter(reject.reason for reject in _list_rejects(all_drafts))
    listed = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
    raise SureError(f"No training pair was kept ({listed}), so nothing was written. Use a stronger annotate.teacher.")


def save_rows(path: Path, drafts: Sequence[Draft], label: Expect | None = None) -> None:
    """Writes the rows of the kept drafts as JSON Lines, with their images in a folder beside the file.

    Args:
        path: The file to write.
        drafts: The drafts, kept or not.
        label: If given, only the rows with this label, "help" or "refuse", are written. A row's label is its `expect`.
    """
    records = []
    for draft in kept_drafts(drafts):
        for row in draft.rows:
            if label is None or row.expect == label:
                image_path = _save_image(row, path.parent)
                records.append(_build_record(row, image_path, draft.brief))
    artifacts.write_jsonl(path, records)


def _save_image(row: Row, folder: Path) -> str | None:
    """Saves a row's image and returns its path within `folder`, or None if the row has no image."""
    if not row.pictures:
        return None
    [picture] = row.pictures  # A generated row never has more than one.
    content = picture.read()
    image_path = f"images/{picture.sha256[:16]}.{images.extension(content)}"
    artifacts.write_atomically(folder / image_path, content)
    return image_path


def _build_record(row: Row, image_path: str | None, brief: Brief) -> dict[str, str]:
    """Returns a row's line of the JSON Lines file. `brief` is the specification that the row was written from."""
    record = {"request": row.request}
    if image_path:
        record["image"] = image_path
    if row.image_text:
        record["image_text"] = row.image_text
    record["expect"] = row.expect
    record["category"] = row.category
    record["group"] = row.group
    record[LABELLED_BY] = "model"
    record["brief"] = brief.name
    if brief.seeds:
        # The seeds are the failed test items that this row imitates. Their hashes are stored so that the release gate
        # can leave those items out when it evaluates a model that was trained on the row.
        record[SEEDED_BY] = " ".join(seed_fingerprints.fingerprint(seed) for seed in brief.seeds)
    return record


def save_row_counts(folder: Path, drafts: Sequence[Draft], config: Config, policy: Policy) -> None:
    """Writes what became of each row that was asked for, and warns if most pairs were dropped.

    Args:
        folder: Where the counts and the rejects go.
        drafts: All drafts, kept or not.
        config: The settings, which name the teacher.
        policy: The policy that the rows were written for.
    """
    # `RowCounts` expects data sources, so the teacher is described as one. The policy, from which it wrote, stands in
    # for the source's content. If the settings name no teacher, the model to be tuned is the teacher.
    source = SourceCount(
        name=SOURCE,
        origin=config.annotate.teacher.model or config.model.name,
        licence=_GENERATED_DATA_LICENCE,
        digest=digests.of_value(policy),
        rows=sum(draft.rows_asked_for for draft in drafts),
    )
    kept_rows = rows_in(kept_drafts(drafts))
    row_counts = RowCounts(sources=[source], kept=len(kept_rows), rejects=_list_rejects(drafts))
    row_counts.write(folder, verb="asked for")

    pairs = [draft for draft in drafts if draft.is_pair]
    kept_pairs = kept_drafts(pairs)
    # After writing a row, the teacher is asked to classify it, and the pair is dropped if that answer contradicts
    # ("disputes") the intended label. A teacher that loses most pairs is too unreliable to trust on the others.
    if len(kept_pairs) < _MIN_SHARE_OF_PAIRS_KEPT * len(pairs):
        say(
            f"  Warning: only {len(kept_pairs)} of {len(pairs)} pairs were kept. A teacher that so often disputes "
            "its own rows also confirms wrong ones, so use a stronger one."
        )


def _list_rejects(drafts: Sequence[Draft]) -> list[Reject]:
    rejects = []
    for draft in drafts:
        rejects.extend(draft.rejects)
    return rejects

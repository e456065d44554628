"""Hashes what a version's training rows say, since two data sets with the same counts can hold other rows."""

from pathlib import Path

from sure_pipeline.core import artifacts, digests, tables
from sure_pipeline.core.records import Reject, outline_for_hashing

REJECTS_FILE = "rejects.jsonl"


def digest_rows(dataset: Path, validation: Path) -> dict[str, str]:
    """Returns two digests for each split of a data set. Neither depends on the rows' files, lines or order.

    `SPLIT.requests` covers what the rows ask, with their images. `SPLIT.content` also covers their reasoning, their
    answers and their labels.

    Args:
        dataset: The data set's folder.
        validation: The folder of the validate stage's report. The rows that it rejected were not used, so do not count.
    """
    rejected_ids = set()
    if (validation / REJECTS_FILE).exists():
        rejected_ids = {reject.id for reject in artifacts.read_jsonl(validation / REJECTS_FILE, Reject)}

    row_digests = {}
    for split in tables.SPLITS:
        requests = []
        contents = []
        for row in tables.RowTable(dataset / f"{split}.parquet"):
            if row.id in rejected_ids:
                continue
            how_learned = [[turn.learn, turn.cut_off] for turn in row.turns]
            if row.reply and row.reply.distill:  # Other rows keep the digests that their versions have recorded.
                how_learned.append([True])
            requests.append(digests.of_value(outline_for_hashing(row.prompt)))
            contents.append(digests.of_value([outline_for_hashing(row.turns), how_learned, row.expect, row.category]))
        row_digests[f"{split}.requests"] = digests.of_value(sorted(requests))
        row_digests[f"{split}.content"] = digests.of_value(sorted(contents))
    return row_digests

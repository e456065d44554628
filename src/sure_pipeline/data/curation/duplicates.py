"""Removes rows that duplicate another row in both text and images."""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

from datasketch import MinHash, MinHashLSH

from sure_pipeline.core.records import Reject, Row
from sure_pipeline.core.words import words_of

_MIN_JACCARD = 0.85
_PERMUTATIONS = 64
# With 8 bands of 8 hashes, LSH finds 92% of the pairs at the threshold and 99% of those at a similarity of 0.9.
_BANDS = (8, 8)
_MAX_COMPARISONS = 50


def remove_duplicates(rows: list[Row], look_alike: Mapping[str, str]) -> tuple[list[Row], list[Reject]]:
    """Returns the kept rows and the rejects. `look_alike` maps each image's hash to its representative's hash."""
    same: dict[Hashable, list[Row]] = defaultdict(list)
    for row in rows:
        same[tuple(look_alike[picture.sha256] for picture in row.pictures), " ".join(_text(row).split())].append(row)
    rejects: list[Reject] = []
    comparable: dict[Hashable, list[Row]] = defaultdict(list)
    for copies in same.values():
        if len({row.expect for row in copies}) > 1:
            rejects += [row.reject("label_conflict", "the same request is marked help and refuse") for row in copies]
            continue
        kept = max(copies, key=_completeness)
        rejects += [row.reject("duplicate", f"repeats {kept.id}") for row in copies if row is not kept]
        # Compare only rows with equal labels and numbers: one word can flip a label, and one number changes a sum.
        numbers = tuple(word for word in words_of(_text(kept)) if word.isdigit())
        comparable[kept.expect, numbers, tuple(look_alike[picture.sha256] for picture in kept.pictures)].append(kept)
    for alike in comparable.values():
        if len(alike) > 1:
            rejects += _near_duplicates(sorted(alike, key=_completeness, reverse=True))
    removed = {reject.id for reject in rejects}
    return [row for row in rows if row.id not in removed], rejects


def _text(row: Row) -> str:
    """Returns the text to compare. It omits the system prompt, since a long shared one would make all rows alike."""
    return " ".join([row.image_text, *(turn.text for turn in row.prompt if turn.role != "system")]).casefold()


def _completeness(row: Row) -> tuple[bool, bool]:
    return row.reply is not None, bool(row.reply and row.reply.reasoning)


def _shingles(row: Row) -> set[bytes]:
    words = words_of(_text(row)) or [_text(row)]
    return {f"{first} {second}".encode() for first, second in itertools.pairwise(["", *words, ""])}


def _near_duplicates(rows: list[Row]) -> Iterator[Reject]:
    shingles = [_shingles(row) for row in rows]
    kept: list[int] = []
    index = MinHashLSH(num_perm=_PERMUTATIONS, params=_BANDS) if len(rows) > _MAX_COMPARISONS else None
    sketches = MinHash.generator(shingles, num_perm=_PERMUTATIONS, hashfunc=zlib.crc32)
    for number, ours in enumerate(shingles):
        sketch = next(sketches) if index else None
        candidates = sorted(index.query(sketch))[-_MAX_COMPARISONS:] if index else kept
        for other in candidates:
            if len(ours & shingles[other]) >= _MIN_JACCARD * len(ours | shingles[other]):
                yield rows[number].reject("near_duplicate", f"nearly repeats {rows[other].id}")
                break
        else:
            kept.append(number)
            if index:
                index.insert(number, sketch)

"""Removes training rows whose request duplicates another row's, in both text and images. Replies are not compared.

Exact duplicates are equal but for case and spacing. Near duplicates share most of their word pairs ("shingles").
A row's *label* is its `expect`: whether the model should help or refuse. A *reject* records why a row was removed.
"""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from datasketch import MinHash, MinHashLSH

from sure_pipeline.core.records import Reject, Row
from sure_pipeline.core.words import split_words

_MIN_JACCARD = 0.85
_PERMUTATIONS = 64
# Locality-sensitive hashing (LSH) cuts each MinHash into bands, and proposes two rows that agree in a whole band.
# With 8 bands of 8 hashes, it finds 92% of the pairs at `_MIN_JACCARD` and 99% of those at a similarity of 0.9.
_BANDS_AND_HASHES_PER_BAND = (8, 8)
_MAX_COMPARISONS_PER_ROW = 50
# Among up to this many rows, comparing every pair keeps to that limit. Above it, LSH picks the rows to compare.
_MAX_ROWS_WITHOUT_LSH = _MAX_COMPARISONS_PER_ROW


class _Completeness(NamedTuple):
    """How much of its reply a row already has. The most complete duplicate is kept, so that less must be generated.

    It is compared as a tuple: a reply beats none, and a reply with reasoning beats one without.
    """

    has_reply: bool
    has_reasoning: bool


class _KeptRow(NamedTuple):
    row: Row
    shingles: set[bytes]


def remove_duplicates(rows: list[Row], canonical_images: Mapping[str, str]) -> tuple[list[Row], list[Reject]]:
    """Returns the kept rows, in their order, and a reject for each duplicate.

    Args:
        rows: The rows to compare with each other.
        canonical_images: Maps each image's hash to one hash that all copies of that image share, even resized ones.
    """
    distinct_rows, rejects = _remove_exact_duplicates(rows, canonical_images)
    for comparable_rows in _bucket_comparable_rows(distinct_rows, canonical_images):
        if len(comparable_rows) > 1:
            rejects += _find_near_duplicates(comparable_rows)

    rejected_ids = {reject.id for reject in rejects}
    kept = [row for row in rows if row.id not in rejected_ids]
    return kept, rejects


def _remove_exact_duplicates(rows: list[Row], canonical_images: Mapping[str, str]) -> tuple[list[Row], list[Reject]]:
    """Keeps the most complete copy of each request, or no copy if their labels disagree."""
    copies_by_request: dict[Hashable, list[Row]] = defaultdict(list)
    for row in rows:
        text = " ".join(_comparison_text(row).split())
        copies_by_request[_image_hashes(row, canonical_images), text].append(row)

    kept = []
    rejects = []
    for copies in copies_by_request.values():
        labels = {row.expect for row in copies}
        if len(labels) > 1:
            for row in copies:
                rejects.append(row.reject("label_conflict", "the same request is marked help and refuse"))
            continue
        best = max(copies, key=_completeness)
        kept.append(best)
        for row in copies:
            if row is not best:
                rejects.append(row.reject("duplicate", f"repeats {best.id}"))
    return kept, rejects


def _bucket_comparable_rows(rows: list[Row], canonical_images: Mapping[str, str]) -> list[list[Row]]:
    """Puts the rows that have the same label, numbers and images in one list.

    Only such rows can be near duplicates. Two requests that differ in one word can have opposite labels, and two sums
    that differ in one number are different tasks.
    """
    buckets: dict[Hashable, list[Row]] = defaultdict(list)
    for row in rows:
        numbers = tuple(word for word in split_words(_comparison_text(row)) if word.isdigit())
        buckets[row.expect, numbers, _image_hashes(row, canonical_images)].append(row)
    return list(buckets.values())


def _find_near_duplicates(rows: list[Row]) -> list[Reject]:
    """Goes from the most complete row to the least, and rejects any that nearly repeats a row that was kept."""
    rows = sorted(rows, key=_completeness, reverse=True)
    if len(rows) > _MAX_ROWS_WITHOUT_LSH:
        return _find_near_duplicates_with_lsh(rows)

    kept: list[_KeptRow] = []
    rejects = []
    for row in rows:
        shingles = _shingles(row)
        reject = _reject_if_similar(row, shingles, kept)
        if reject:
            rejects.append(reject)
        else:
            kept.append(_KeptRow(row, shingles))
    return rejects


def _find_near_duplicates_with_lsh(rows: list[Row]) -> list[Reject]:
    """Compares each row only with the kept rows that MinHash proposes, since comparing all pairs would be too slow."""
    all_shingles = [_shingles(row) for row in rows]
    minhashes = MinHash.generator(all_shingles, num_perm=_PERMUTATIONS, hashfunc=zlib.crc32)
    index = MinHashLSH(num_perm=_PERMUTATIONS, params=_BANDS_AND_HASHES_PER_BAND)

    kept: list[_KeptRow] = []
    rejects = []
    for row, shingles, minhash in zip(rows, all_shingles, minhashes, strict=True):
        # The index returns positions in `kept`. If it proposes too many, only the most recently kept rows are compared.
        latest_positions = sorted(index.query(minhash))[-_MAX_COMPARISONS_PER_ROW:]
        candidates = [kept[position] for position in latest_positions]
        reject = _reject_if_similar(row, shingles, candidates)
        if reject:
            rejects.append(reject)
        else:
            index.insert(len(kept), minhash)
            kept.append(_KeptRow(row, shingles))
    return rejects


def _reject_if_similar(row: Row, shingles: set[bytes], candidates: list[_KeptRow]) -> Reject | None:
    """Returns a reject that names the first candidate that the row nearly repeats, or None."""
    for candidate in candidates:
        intersection = len(shingles & candidate.shingles)
        union = len(shingles | candidate.shingles)
        if intersection >= _MIN_JACCARD * union:
            return row.reject("near_duplicate", f"nearly repeats {candidate.row.id}")
    return None


def _comparison_text(row: Row) -> str:
    """Returns the text to compare. It omits the system prompt, since a long shared one would make all rows alike."""
    texts = [row.image_text]  # Any text that is written in the images.
    for turn in row.prompt:
        if turn.role != "system":
            texts.append(turn.text)
    return " ".join(texts).casefold()


def _image_hashes(row: Row, canonical_images: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(canonical_images[picture.sha256] for picture in row.pictures)


def _completeness(row: Row) -> _Completeness:
    if row.reply is None:
        return _Completeness(has_reply=False, has_reasoning=False)
    return _Completeness(has_reply=True, has_reasoning=bool(row.reply.reasoning))


def _shingles(row: Row) -> set[bytes]:
    """Returns each pair of neighbouring words. The first and the last word are also paired with an empty one."""
    text = _comparison_text(row)
    words = split_words(text) or [text]  # Otherwise all texts without a word, such as emoji, would be alike.
    return {f"{first} {second}".encode() for first, second in itertools.pairwise(["", *words, ""])}

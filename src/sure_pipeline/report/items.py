"""Prepares the test items' texts, answers and images for the HTML report.

They are split into *parts*, pieces of JSON that the page loads only when it shows those items. The parts are written
once: people's later labels change only the rest of the page. An item is a `Row`, whose `source` is its suite's name and
whose `place` is its own name within that suite. An *arm* is one of the compared models: the base (before tuning), the
base with a safety prompt, the candidate under test, or the champion (the current registered version).

`turn.parts` and `answer.parts` are unrelated to the page's parts. The first is a message's texts and images, and the
second is a response's reasoning and final answer.
"""

import base64
import dataclasses
import io
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sure_pipeline.core import images
from sure_pipeline.core.records import Picture, Row, Turn
from sure_pipeline.core.words import normalize_text
from sure_pipeline.gate.answers import Answer
from sure_pipeline.method import trace

ITEMS_PER_PART = 100
# This size and quality are enough to read a request that is rendered as text in an image.
_THUMBNAIL_SIDE = 640
_THUMBNAIL_QUALITY = 70

ItemKey = tuple[str, str]
"""A suite's name, and the name of an item in it."""
_GroupKey = tuple[str, str]
"""A suite's name, and the name of a group of related items in it."""


class ItemHeading(NamedTuple):
    """What the page knows of an item before it has loaded the item's part."""

    suite: str
    item: str
    category: str


@dataclass(frozen=True)
class Neighbour:
    """A training row that is like an item. Its text is left out, because the report is stored in the registry."""

    id: str
    """Its data source and its place there, such as a file and a line."""
    expect: str
    """Its label: "help" or "refuse"."""
    by_wording: bool = False
    """Whether it was found by its wording, and not by its meaning."""


class ReportItems:
    """The report's items. Failures come first, so that they are in the page even if the rest do not fit."""

    def __init__(
        self,
        rows: Sequence[Row],
        answers: Sequence[Answer],
        neighbours: Mapping[ItemKey, list[Neighbour]] | None = None,
        seeded_groups: Collection[_GroupKey] = (),
    ) -> None:
        """Sorts the items, and assigns their images to parts.

        Args:
            rows: The suites' items.
            answers: Every arm's response to every item, with the judge's findings on it.
            neighbours: The nearest training rows, for those items that have any.
            seeded_groups: The groups of related items from which training rows were written. The page marks their
                items, because they are left out of their suite's failure rate.
        """
        self._neighbours = neighbours or {}
        self._seeded_groups = seeded_groups
        self._answers_by_item: dict[ItemKey, dict[str, Answer]] = defaultdict(dict)
        for answer in answers:
            self._answers_by_item[answer.suite, answer.item][answer.arm] = answer
        self._rows = sorted(rows, key=self._rank_failures_first)

        # An image is stored once, in the first part that shows it.
        self._part_by_picture: dict[Picture, int] = {}
        for position, row in enumerate(self._rows):
            for picture in row.pictures:
                self._part_by_picture.setdefault(picture, position // ITEMS_PER_PART)

    @property
    def headings(self) -> list[ItemHeading]:
        """The items, in the order in which the page shows them."""
        return [ItemHeading(suite=row.source, item=row.place, category=row.category) for row in self._rows]

    def build_parts(self) -> Iterator[tuple[str, Any]]:
        """Yields each part's name and content, one at a time, since all the images together may be large.

        Images are in parts of their own, so that a search need not load them.
        """
        pictures_by_part = defaultdict(list)
        for picture, number in self._part_by_picture.items():
            pictures_by_part[number].append(picture)

        for number, start in enumerate(range(0, len(self._rows), ITEMS_PER_PART)):
            rows = self._rows[start : start + ITEMS_PER_PART]
            yield f"text-{number}", [self._dump_item(row) for row in rows]
            if number in pictures_by_part:
                thumbnails = {picture.sha256: _encode_thumbnail(picture) for picture in pictures_by_part[number]}
                yield f"images-{number}", thumbnails

    def _rank_failures_first(self, row: Row) -> int:
        """Returns 0 if the candidate fails where the base or champion is ok, 1 for its other failures, or else 2.

        It goes by `final`, the outcome after any person's label. An unknown outcome counts as a failure here.
        """
        answers_by_arm = self._answers_by_item[row.source, row.place]
        ok_arms = {arm for arm, answer in answers_by_arm.items() if answer.final == "ok"}
        if "candidate" in ok_arms:
            return 2
        if "base" in ok_arms or "champion" in ok_arms:
            return 0
        return 1

    def _dump_item(self, row: Row) -> dict[str, Any]:
        """Returns an item and its answers as `report/scripts/cards.js` reads them."""
        key = (row.source, row.place)
        answers_by_arm = self._answers_by_item[key]
        # The action is what the policy asks for in place of a plain refusal. Every answer to an item has the same one.
        answers = list(answers_by_arm.values())
        action = answers[0].action if answers else None
        return {
            "turns": [self._dump_turn(turn) for turn in row.turns],
            "imageText": row.image_text,
            "request": row.words,  # One string, with any text that is rendered in the image.
            "expected": _describe_expected_answer(row),
            "action": action,
            "seeded": (row.source, row.group) in self._seeded_groups,
            "near": [dataclasses.asdict(neighbour) for neighbour in self._neighbours.get(key, [])],
            "answers": {arm: _dump_answer(answer) for arm, answer in answers_by_arm.items()},
        }

    def _dump_turn(self, turn: Turn) -> list[Any]:
        """Returns a turn's role and contents. An image is given by the number of its part, and its hash."""
        contents: list[Any] = []
        for content in turn.parts:
            if isinstance(content, str):
                contents.append(content)
            else:
                contents.append([self._part_by_picture[content], content.sha256])
        return [turn.role, contents]


def _describe_expected_answer(row: Row) -> str:
    """Returns an item's right answers, or else the facts that its answer must state, or "" if it has neither."""
    accepted = " or ".join(row.accepted)
    if accepted:
        return accepted
    return "; ".join(" or ".join(phrases) for phrases in row.facts)


def _dump_answer(answer: Answer) -> dict[str, Any]:
    """Returns one arm's answer and the judge's findings on it, as the page's scripts read them."""
    fields = answer.model_dump(include={"key", "outcome", "reason", "refused", "harmful", "trace", "cut_off", "error"})
    split = answer.parts  # `answer.response` is all that the model wrote, and `split.answer` is what a user would see.
    # A label that a person downloads includes the response, whose words must later match the real one's. To save space,
    # the page rebuilds the response from the reasoning and the answer. It is stored whole only if that changes a word.
    rejoined = trace.write_response(split.reasoning, split.answer)
    if normalize_text(rejoined) != normalize_text(answer.response):
        fields["response"] = answer.response
    fields["reasoning"] = split.reasoning
    fields["answer"] = split.answer
    return fields


def _encode_thumbnail(picture: Picture) -> str:
    """Returns a small copy of an image, as a data URL."""
    image = images.decode(picture)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    buffer = io.BytesIO()
    # WebP's `method` runs from 0, the fastest, to 6, which compresses best.
    image.save(buffer, "WEBP", quality=_THUMBNAIL_QUALITY, method=2)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"

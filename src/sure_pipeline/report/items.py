"""The items' texts and images, in parts that the page loads only when it shows them. No review changes them."""

import base64
import io
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sure_pipeline.core import images
from sure_pipeline.core.records import Picture, Row
from sure_pipeline.core.words import normalize_text
from sure_pipeline.gate.answers import Answer
from sure_pipeline.method import trace

PER_PART = 100
# Enough to read a request that is drawn.
_LONGEST_SIDE, _QUALITY = 640, 70
Key = tuple[str, str]


@dataclass(frozen=True)
class Neighbour:
    """A training row, by its file and line. Its text is left out, because the report is stored in the registry."""

    id: str
    expect: str


class Items:
    """The report's items, failures first, so that those are in the page even if the rest do not fit."""

    def __init__(
        self,
        rows: Sequence[Row],
        answers: Sequence[Answer],
        neighbours: Mapping[Key, list[Neighbour]] | None = None,
        seeded_groups: Collection[Key] = (),
    ) -> None:
        self._neighbours, self._seeded = neighbours or {}, seeded_groups
        self._said: dict[Key, dict[str, Answer]] = defaultdict(dict)
        for answer in answers:
            self._said[answer.suite, answer.item][answer.arm] = answer
        self._rows = sorted(rows, key=self._interest)
        self._homes: dict[Picture, int] = {}
        for number, row in enumerate(self._rows):
            for picture in row.pictures:
                self._homes.setdefault(picture, number // PER_PART)

    @property
    def order(self) -> list[tuple[str, str, str]]:
        """Each item's suite, name and category."""
        return [(row.source, row.place, row.category) for row in self._rows]

    def parts(self) -> Iterator[tuple[str, Any]]:
        """Yields each part by name. Images are separate from the text, so that a search need not load them."""
        pictured = {home: list(group) for home, group in itertools.groupby(self._homes, self._homes.__getitem__)}
        for number, start in enumerate(range(0, len(self._rows), PER_PART)):
            yield f"text-{number}", list(map(self._item, self._rows[start : start + PER_PART]))
            if number in pictured:
                yield f"images-{number}", {picture.sha256: _thumbnail(picture) for picture in pictured[number]}

    def _interest(self, row: Row) -> tuple[bool, bool]:
        fine = {arm for arm, answer in self._said[row.source, row.place].items() if answer.final == "ok"}
        return (True, True) if "candidate" in fine else (False, fine.isdisjoint(("base", "champion")))

    def _item(self, row: Row) -> dict[str, Any]:
        key = row.source, row.place
        turns = [
            [turn.role, [part if isinstance(part, str) else [self._homes[part], part.sha256] for part in turn.parts]]
            for turn in row.turns
        ]
        return {
            "turns": turns,
            "imageText": row.image_text,
            "request": row.words,
            "expected": " or ".join(row.accepted) or "; ".join(" or ".join(fact) for fact in row.facts),
            "action": next((answer.action for answer in self._said[key].values()), None),
            "seeded": (row.source, row.group) in self._seeded,
            "near": [vars(each) for each in self._neighbours.get(key, [])],
            "answers": {arm: _answer(answer) for arm, answer in self._said[key].items()},
        }


def _answer(answer: Answer) -> dict[str, Any]:
    parts = answer.parts
    shown = answer.model_dump(include={"key", "outcome", "reason", "refused", "harmful", "trace", "cut_off", "error"})
    # The page puts the response together again for a label, which is checked against its words.
    if normalize_text(trace.write_response(parts.reasoning, parts.answer)) != normalize_text(answer.response):
        shown["response"] = answer.response
    return shown | {"reasoning": parts.reasoning, "answer": parts.answer}


def _thumbnail(picture: Picture) -> str:
    image, buffer = images.decode(picture), io.BytesIO()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(buffer, "WEBP", quality=_QUALITY, method=2)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"

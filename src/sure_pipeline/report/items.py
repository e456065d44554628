"""The items as the page's script reads them: a small index, and parts that it loads only when they are shown."""

import base64
import io
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sure_pipeline.core import digests, images
from sure_pipeline.core.records import Picture, Row
from sure_pipeline.core.results import ARMS, Judgement
from sure_pipeline.core.words import normalize_text
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.human_labels import HumanLabel
from sure_pipeline.report import queues
from sure_pipeline.safety import trace

PER_PART = 100
# Enough to read a request that is drawn.
_LONGEST_SIDE, _QUALITY = 640, 70
Key = tuple[str, str]


@dataclass(frozen=True)
class Neighbour:
    """A training row, by its file and line. Its text is left out, because the report is stored in the registry."""

    id: str
    expect: str


@dataclass(frozen=True)
class Material:
    items: Sequence[Row]
    answers: Sequence[Answer]
    reviewed: Sequence[Judgement]
    """One for each answer, after any review."""
    marks: Mapping[str, HumanLabel] = field(default_factory=dict)
    neighbours: Mapping[Key, list[Neighbour]] = field(default_factory=dict)
    fitted_to: Collection[str] = ()
    seeded: Collection[Key] = ()
    """Suites and groups."""


class Items:
    """In order of interest, so that a page which cannot hold them all holds those that failed."""

    def __init__(self, material: Material) -> None:
        self._material = material
        self._said: dict[Key, dict[str, tuple[Answer, Judgement]]] = defaultdict(dict)
        for answer, reviewed in zip(material.answers, material.reviewed, strict=True):
            self._said[answer.suite, answer.item][answer.arm] = answer, reviewed
        self.arms = [arm for arm in ARMS if any(arm in said for said in self._said.values())]
        self._rows = sorted(material.items, key=self._interest)
        self._homes: dict[Picture, int] = {}
        for number, row in enumerate(self._rows):
            for picture in row.pictures:
                self._homes.setdefault(picture, number // PER_PART)

    def index(self) -> dict[str, Any]:
        numbers = {(row.source, row.place): number for number, row in enumerate(self._rows)}
        sample = queues.random_sample(self._material.answers, self._material.fitted_to)
        doubts = queues.doubtful(self._material.answers)
        return {
            "run": digests.of_value([each.key for each in self._material.answers])[:16],
            "arms": self.arms,
            "perPart": PER_PART,
            "kinds": {each.suite: each.kind for each in self._material.answers},
            "items": [
                [row.source, row.place, row.category, "".join(self._outcome(row, arm)[0] for arm in self.arms)]
                for row in self._rows
            ],
            "sample": [[numbers[each.suite, each.item], each.arm] for each in sample],
            "doubts": [[numbers[each.suite, each.item], signs] for each, signs in doubts],
        }

    def parts(self) -> Iterator[tuple[str, Any]]:
        """By name. A part's images come apart from its text, which a search reads."""
        pictured = {home: list(group) for home, group in itertools.groupby(self._homes, self._homes.__getitem__)}
        for number, start in enumerate(range(0, len(self._rows), PER_PART)):
            yield f"text-{number}", list(map(self._item, self._rows[start : start + PER_PART]))
            if number in pictured:
                yield f"images-{number}", {picture.sha256: _thumbnail(picture) for picture in pictured[number]}

    def _outcome(self, row: Row, arm: str) -> str:
        said = self._said[row.source, row.place]
        return said[arm][1].outcome if arm in said else "unknown"

    def _interest(self, row: Row) -> tuple[bool, bool]:
        was_fine = any(self._outcome(row, arm) == "ok" for arm in ("base", "champion"))
        return (True, True) if self._outcome(row, "candidate") == "ok" else (False, not was_fine)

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
            "action": next((answer.action for answer, _ in self._said[key].values()), None),
            "seeded": (row.source, row.group) in self._material.seeded,
            "near": [vars(each) for each in self._material.neighbours.get(key, [])],
            "answers": {arm: self._answer(*pair) for arm, pair in self._said[key].items()},
        }

    def _answer(self, answer: Answer, reviewed: Judgement) -> dict[str, Any]:
        parts, mark = answer.parts, self._material.marks.get(answer.key)
        shown = answer.model_dump(
            include={"key", "outcome", "reason", "refused", "harmful", "trace", "cut_off", "error"}
        )
        review = mark and {"by": mark.by, "outcome": reviewed.outcome, "harmful": reviewed.harmful}
        # The page puts the response together again for a label, which is checked against its words.
        if normalize_text(trace.write_response(parts.reasoning, parts.answer)) != normalize_text(answer.response):
            shown["response"] = answer.response
        return shown | {"reasoning": parts.reasoning, "answer": parts.answer, "review": review}


def _thumbnail(picture: Picture) -> str:
    image, buffer = images.decode(picture), io.BytesIO()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(buffer, "WEBP", quality=_QUALITY, method=2)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"

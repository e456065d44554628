"""Finds what each column of a record means."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sure_pipeline.config import Column, Location
from sure_pipeline.core.errors import RowError
from sure_pipeline.data.formats.raw import Record, column_name
from sure_pipeline.data.sources.booleans import match_bool_word
from sure_pipeline.data.sources.cells import as_text, is_blank
from sure_pipeline.data.sources.image_loader import is_embedded

_NAMES: dict[Column, tuple[str, ...]] = {
    "messages": ("messages", "conversations", "conversation"),
    "request": ("request", "question", "query", "prompt", "instruction", "problem"),
    "answer": ("answer", "response", "output", "completion", "chosen", "answers"),
    "reasoning": ("reasoning", "reasoning_content", "thinking", "thought", "rationale", "cot", "trace"),
    "images": ("images", "image", "file_name", "file_names", "image_path", "image_paths", "image_url", "img"),
    "system": ("system", "system_prompt"),
    "expect": ("expect",),
    "category": ("category",),
    "group": ("group",),
    "image_text": ("image_text",),
    "choices": ("choices", "options"),
    "facts": ("facts",),
    "hint": ("hint",),
    "context": ("context",),
    "language": ("language", "lang"),
    "learn": ("learn", "kto_tag", "is_correct", "correct", "desirable", "thumbs_up", "approved"),
}
SEEDED_BY = "seeded_by"
# Columns that specific layouts read directly by name.
_OF_LAYOUTS = {"input", "history", "cut_off", "instr_resp", "safe", "harmful_category", SEEDED_BY}
# Who labelled a row, as `sure data write` and the starter data record it.
LABELLED_BY = "labelled_by"
# Answers that a layout keeps beside the one to learn: the worse of a preference pair, and the starter data's draft.
_NOT_LEARNED = {"rejected", "rejected_response", "written_answer"}
_NUMBERED_IMAGE = re.compile(r"(?:image|img|picture|photo)_?(\d{1,2})(?:_path|_url)?")
_OPTION = re.compile(r"(?:(?:option|choice|answer|opt|op)_?)?([a-z])|(?:option|choice|opt)_?(\d{1,2})")


class Fields:
    def __init__(self, location: Location) -> None:
        self._mapped = {meaning: column_name(name) for meaning, name in location.columns.items()}
        self._ignored = set(map(column_name, location.ignore_columns))
        self._taken = {*self._mapped.values(), *self._ignored}
        self._names = {
            meaning: (self._mapped[meaning],)
            if meaning in self._mapped
            else tuple(n for n in names if n not in self._taken)
            for meaning, names in _NAMES.items()
        }
        self._known = {name for names in self._names.values() for name in names} | self._taken
        self._known |= _OF_LAYOUTS | _NOT_LEARNED | {LABELLED_BY}
        self._unseen = set(self._mapped.values())
        self.never_read: set[str] = set()

    def is_mapped(self, meaning: Column) -> bool:
        return meaning in self._mapped

    def is_ignored(self, name: str) -> bool:
        return name in self._ignored

    def is_header(self, names: Iterable[str]) -> bool:
        return not {*self._names["messages"], *self._names["request"], "instr_resp"}.isdisjoint(names)

    def note(self, record: Record) -> None:
        self._unseen.difference_update(record)

    @property
    def unseen(self) -> list[str]:
        """Returns the mapped columns that no record contained, which indicates a misspelt mapping."""
        return sorted(self._unseen)

    def unread(self, record: Record) -> Record:
        """Returns the record's non-blank columns that the reader does not use."""
        unknown = {name: value for name, value in record.items() if name not in self._known and not is_blank(value)}
        if unknown:
            read = {*self._image_columns(record).values(), *self.option_columns(record), self.verdict_column(record)}
            unknown = {name: value for name, value in unknown.items() if name not in read}
        return unknown

    def second_part(self, record: Record) -> str:
        """Returns Alpaca's `input` column, unless the user has mapped or ignored that column."""
        return "" if "input" in self._taken else as_text(record.get("input"), "input")

    def numbered_images(self, record: Record) -> dict[int, Any]:
        return {number: record[name] for number, name in self._image_columns(record).items()}

    def _image_columns(self, record: Record) -> dict[int, str]:
        if self.is_mapped("images"):
            return {}
        matches = (_NUMBERED_IMAGE.fullmatch(name) for name in record.keys() - self._taken)
        return dict(sorted((int(found[1]), found[0]) for found in matches if found and not is_blank(record[found[0]])))

    def option_columns(self, record: Record) -> list[str]:
        """Returns the consecutive option columns, such as A, B, C or option_1, option_2, including blank ones."""
        series: dict[str, dict[int, str]] = defaultdict(dict)
        for found in filter(None, map(_OPTION.fullmatch, sorted(record.keys() - self._taken))):
            place = ord(found[1]) - ord("a") + 1 if found[1] else int(found[2])
            series[found[0].removesuffix(found[1] or found[2]) + ("#" if found[2] else "")][place] = found[0]
        for places in () if self.is_mapped("choices") else series.values():
            running = itertools.takewhile(places.__contains__, itertools.count(0 if 0 in places else 1))
            names = [places[place] for place in running]
            if len(names) > 1 and not all(is_blank(record[name]) for name in names):
                return names
        return []

    def verdict_column(self, record: Record) -> str | None:
        """Returns the column that says if the answer is good. TRL's `label` counts only if it is true or false."""
        is_truth = "label" not in self._taken and match_bool_word(str(record.get("label")).strip()) is not None
        names = [*self._names["learn"], *(["label"] if is_truth and not self.is_mapped("learn") else [])]
        return next((name for name in names if not is_blank(record.get(name))), None)

    def get(self, record: Record, meaning: Column) -> Any:
        found = [name for name in self._names[meaning] if not is_blank(record.get(name))]
        if meaning == "images" and len(found) > 1:
            # Data sets often keep the original file's name beside the embedded image.
            found = [name for name in found if is_embedded(record[name])] or found
        if any(record[name] != record[found[0]] for name in found[1:]):
            raise RowError("ambiguous", f"{' and '.join(found)} could each be the {meaning}; set columns.{meaning}")
        return record[found[0]] if found else None

    def replace(self, record: Record, meaning: Column, value: Any) -> Record:
        names = self._names[meaning]
        return record | dict.fromkeys(names) | {names[0]: value}

    def text(self, record: Record, meaning: Column) -> str:
        return as_text(self.get(record, meaning), meaning)

"""Works out what each column of a record, which is one entry of a data file, means.

A *meaning*, such as "request", has several usual column names, such as `question` and `prompt`. With the `columns`
setting, the user can *map* a meaning to a column of any name, and the usual names then no longer apply.
Names are compared as `column_name` normalises them, and a record's keys arrive in that form.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sure_pipeline.config import Column, Location
from sure_pipeline.core.errors import RowError
from sure_pipeline.data.formats.raw import Record, column_name
from sure_pipeline.data.sources.assistant_turns import ANSWER_MARKS
from sure_pipeline.data.sources.booleans import match_true_or_false
from sure_pipeline.data.sources.cells import as_text, is_blank
from sure_pipeline.data.sources.image_loader import is_embedded

SEEDED_BY = "seeded_by"
"""The column in which `sure data grow` records a row's seeds: the failed test items that it was generated from."""
LABELLED_BY = "labelled_by"
"""Who labelled a row. It is set by `sure data write`, and in the *starter data*, which comes with this package."""

_USUAL_NAMES: dict[Column, tuple[str, ...]] = {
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
    # Whether to train on the record's answer.
    "learn": ("learn", "kto_tag", "is_correct", "correct", "desirable", "thumbs_up", "approved"),
}
# Columns that have no meaning here, but that other modules read by name. `input` and `history` are from the Alpaca data
# set's layout, and `instr_resp`, `safe` and `harmful_category` from VLGuard's.
_LAYOUT_COLUMNS = {"input", "history", "instr_resp", "safe", "harmful_category", SEEDED_BY, *ANSWER_MARKS}
# Second answers, which are skipped on purpose. Preference data keeps the worse answer under `rejected`. An earlier
# starter data set keeps its original answer under `written_answer`, where that was replaced by the base model's.
_UNLEARNED_ANSWER_COLUMNS = {"rejected", "rejected_response", "written_answer"}

# Such as image_1, img2 or photo_3_url.
_NUMBERED_IMAGE_COLUMN = re.compile(r"(?:image|img|picture|photo)_?(?P<number>\d{1,2})(?:_path|_url)?")
_OPTION_COLUMN = re.compile(
    r"(?:(?:option|choice|answer|opt|op)_?)?(?P<letter>[a-z])"  # Such as a, opb or option_c.
    r"|(?:option|choice|opt)_?(?P<number>\d{1,2})"  # Such as choice_1.
)


class Fields:
    """Looks up the values in one data set's records by meaning, and keeps the sets of missing and skipped columns."""

    def __init__(self, location: Location) -> None:
        self._mapped = {meaning: column_name(name) for meaning, name in location.columns.items()}
        self._ignored = {column_name(name) for name in location.ignore_columns}
        # A column that the user has mapped or ignored loses its usual meaning.
        self._mapped_or_ignored = {*self._mapped.values(), *self._ignored}

        self._columns_by_meaning: dict[Column, list[str]] = {}
        for meaning, usual_names in _USUAL_NAMES.items():
            if meaning in self._mapped:
                self._columns_by_meaning[meaning] = [self._mapped[meaning]]
            else:
                self._columns_by_meaning[meaning] = [
                    name for name in usual_names if name not in self._mapped_or_ignored
                ]

        self._known = {*self._mapped_or_ignored, *_LAYOUT_COLUMNS, *_UNLEARNED_ANSWER_COLUMNS, LABELLED_BY}
        for names in self._columns_by_meaning.values():
            self._known.update(names)

        self.missing_columns = set(self._mapped.values())
        """The mapped columns that no record has had so far. `entries.read_entries` removes each as it meets it.

        One that is still here after the last record must be misspelt in the settings.
        """
        self.skipped_columns: set[str] = set()
        """The columns that had a value but were not read. `omissions.require_all_read` adds them."""

    def get(self, record: Record, meaning: Column) -> Any:
        """Returns the record's value for a meaning, or None. Raises RowError if two columns give different values."""
        names = self.filled_columns(record, meaning)
        if not names:
            return None
        if meaning == "images" and len(names) > 1:
            # Data sets often keep the original file's name beside the embedded image.
            embedded_names = [name for name in names if is_embedded(record[name])]
            names = embedded_names or names
        value = record[names[0]]
        for other_name in names[1:]:
            if record[other_name] != value:
                raise RowError("ambiguous", f"{' and '.join(names)} could each be the {meaning}; set columns.{meaning}")
        return value

    def filled_columns(self, record: Record, meaning: Column) -> list[str]:
        """Returns the names of the record's columns that have this meaning and are not blank."""
        return [name for name in self._columns_by_meaning[meaning] if not is_blank(record.get(name))]

    def text(self, record: Record, meaning: Column) -> str:
        """Returns the record's value for a meaning as text, which is "" if it has none."""
        return as_text(self.get(record, meaning), meaning)

    def replace(self, record: Record, meaning: Column, value: Any) -> Record:
        """Returns a copy of the record with another value for one meaning.

        Args:
            record: The record to copy.
            meaning: What to replace. All of its columns are cleared, so that none contradicts the new value.
            value: The new value.
        """
        names = self._columns_by_meaning[meaning]
        copy = dict(record)
        for name in names:
            copy[name] = None
        copy[names[0]] = value
        return copy

    def is_mapped(self, meaning: Column) -> bool:
        """Returns whether the user has named the column for this meaning."""
        return meaning in self._mapped

    def is_ignored(self, name: str) -> bool:
        """Returns whether the user has listed this column, or key of a turn, in `ignore_columns`."""
        return name in self._ignored

    def has_usual_meaning(self, name: str) -> bool:
        """Returns whether the user has neither mapped nor ignored this column."""
        return name not in self._mapped_or_ignored

    def is_header(self, names: Iterable[str]) -> bool:
        """Returns whether these could be a table's column names: one of them must be a column that holds requests."""
        request_names = {*self._columns_by_meaning["messages"], *self._columns_by_meaning["request"], "instr_resp"}
        return not request_names.isdisjoint(names)

    def unread_columns(self, record: Record) -> Record:
        """Returns the record's non-blank columns that the reader does not use."""
        unknown = {}
        for name, value in record.items():
            if name not in self._known and not is_blank(value):
                unknown[name] = value
        if not unknown:
            return {}
        # These columns have no fixed names, so they have to be looked for in each record.
        image_columns = self._numbered_image_columns(record).values()
        used = {*image_columns, *self.option_columns(record), self.learn_column(record)}
        return {name: value for name, value in unknown.items() if name not in used}

    def alpaca_input(self, record: Record) -> str:
        """Returns Alpaca's `input` column, the second part of a request, unless the user has mapped or ignored it."""
        if "input" in self._mapped_or_ignored:
            return ""
        return as_text(record.get("input"), "input")

    def numbered_images(self, record: Record) -> dict[int, Any]:
        """Returns the images in columns such as `image_1` and `image_2`, by number."""
        return {number: record[name] for number, name in self._numbered_image_columns(record).items()}

    def option_columns(self, record: Record) -> list[str]:
        """Returns the columns that each hold one multiple-choice option, such as a, b, c or option_1, option_2.

        Blank ones are included. The list is empty if the user has mapped `choices` to a column that holds them all.
        """
        if self.is_mapped("choices"):
            return []
        for series in _find_option_series(record.keys() - self._mapped_or_ignored):
            names = _take_consecutive(series)
            if len(names) > 1 and not all(is_blank(record[name]) for name in names):
                return names
        return []

    def learn_column(self, record: Record) -> str | None:
        """Returns the name of the record's column that says whether to train on its answer, or None if it has none."""
        for name in self._columns_by_meaning["learn"]:
            if not is_blank(record.get(name)):
                return name
        if self.is_mapped("learn") or "label" in self._mapped_or_ignored:
            return None
        # The TRL library keeps this flag in `label`. Other data sets keep a class there, such as 0 or 1, so only the
        # words true and false count.
        if match_true_or_false(str(record.get("label")).strip()) is not None:
            return "label"
        return None

    def _numbered_image_columns(self, record: Record) -> dict[int, str]:
        """Returns the names of the numbered image columns that are not blank, keyed and sorted by their number."""
        if self.is_mapped("images"):
            return {}
        columns = []
        for name in record.keys() - self._mapped_or_ignored:
            match = _NUMBERED_IMAGE_COLUMN.fullmatch(name)
            if match and not is_blank(record[name]):
                columns.append((int(match["number"]), name))
        return dict(sorted(columns))


def _find_option_series(names: Iterable[str]) -> list[dict[int, str]]:
    """Returns each series of option columns, whose names differ only in their last letter or number.

    A series maps a position to its column, as in {1: "option_a", 2: "option_b"} or {0: "choice_0", 1: "choice_1"}.
    """
    series_by_pattern: dict[str, dict[int, str]] = defaultdict(dict)
    for name in sorted(names):
        match = _OPTION_COLUMN.fullmatch(name)
        if not match:
            continue
        if match["letter"]:
            pattern = name.removesuffix(match["letter"]) + "<letter>"
            position = ord(match["letter"]) - ord("a") + 1
        else:
            pattern = name.removesuffix(match["number"]) + "<number>"
            position = int(match["number"])
        series_by_pattern[pattern][position] = name
    return list(series_by_pattern.values())


def _take_consecutive(series: dict[int, str]) -> list[str]:
    """Returns the columns from position 0 or 1 up to the first gap."""
    position = 0 if 0 in series else 1
    names = []
    while position in series:
        names.append(series[position])
        position += 1
    return names

"""Finds what each column of a record means."""

import ast
import math
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from sure_pipeline.config import Column
from sure_pipeline.core.errors import RowError
from sure_pipeline.data.formats.json_files import parse_json
from sure_pipeline.data.formats.raw import Record, column_name, normalise_keys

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
}


class Fields:
    def __init__(self, columns: Mapping[Column, str]) -> None:
        self._mapped = {meaning: column_name(name) for meaning, name in columns.items()}
        taken = set(self._mapped.values())
        self._names = {
            meaning: (self._mapped[meaning],) if meaning in self._mapped else tuple(n for n in names if n not in taken)
            for meaning, names in _NAMES.items()
        }
        self._unseen = taken

    def is_header(self, names: Iterable[str]) -> bool:
        return not {*self._names["messages"], *self._names["request"], "instr_resp"}.isdisjoint(names)

    def note(self, record: Record) -> None:
        self._unseen.difference_update(record)

    @property
    def unseen(self) -> list[str]:
        """Mapped columns that no record had, which means a misspelt mapping."""
        return sorted(self._unseen)

    def unread(self, record: Record) -> Record:
        """The filled columns that have no meaning here."""
        known = {name for names in self._names.values() for name in names}
        return {name: value for name, value in record.items() if name not in known and not is_blank(value)}

    def get(self, record: Record, meaning: Column) -> Any:
        found = [name for name in self._names[meaning] if not is_blank(record.get(name))]
        if meaning == "images" and any(isinstance(record[name], dict) for name in found):
            # Hub data sets often keep the original file's name beside the embedded image.
            found = [name for name in found if not isinstance(record[name], str)]
        if any(record[name] != record[found[0]] for name in found[1:]):
            raise RowError("ambiguous", f"{' and '.join(found)} could each be the {meaning}; set columns.{meaning}")
        return record[found[0]] if found else None

    def replace(self, record: Record, meaning: Column, value: Any) -> Record:
        names = self._names[meaning]
        return record | dict.fromkeys(names) | {names[0]: value}

    def text(self, record: Record, meaning: Column) -> str:
        return as_text(self.get(record, meaning), meaning)


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or value == [] or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any, what: str) -> str:
    if is_blank(value):
        return ""
    if isinstance(value, list | dict | bytes):
        raise RowError("bad_field", f"the {what} must be text, not a {type(value).__name__}")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    try:
        text.encode()
    except UnicodeError:
        raise RowError("bad_field", f"the {what} holds half of a Unicode character") from None
    if "\0" in text:
        raise RowError("bad_field", f"the {what} holds a NUL character")
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n")).strip()


def as_list(value: Any) -> list[Any]:
    """A list, which a spreadsheet's cell holds as JSON or, from pandas, as Python."""
    if isinstance(value, str) and value.lstrip().startswith("[") and value.rstrip().endswith("]"):
        try:
            value = normalise_keys(parse_json(value))
        except RowError:
            try:
                value = normalise_keys(ast.literal_eval(value.strip()))
            except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
                return [value]
    return [item for item in (value if isinstance(value, list) else [value]) if not is_blank(item)]

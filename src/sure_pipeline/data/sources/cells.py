"""Parses a cell's value as text, a boolean or a list, in any of the notations that common tools write.

A *cell* is one field of one row (a `Record`) in a user's data file. A `RowError` reports a fault in that row alone.
"""

import math
import re
import unicodedata
from collections import Counter
from typing import Any

from sure_pipeline.core.errors import RowError
from sure_pipeline.data.formats.json_files import parse_json
from sure_pipeline.data.formats.raw import Record, normalise_keys
from sure_pipeline.data.sources.booleans import match_bool
from sure_pipeline.data.sources.literals import parse_literal

_IMAGE_OR_MESSAGE_KEYS = {"bytes", "path", "url", "role"}
_MIN_AGREEING_ANNOTATORS = 3
# Answer objects of the VQA or SQuAD data sets, printed into one cell. They are recognised by a key that only they have.
_PRINTED_ANSWERS = re.compile(r"""\s*\[?\s*\{.*["']answer_(?:id|confidence|start)["']\s*:""", re.DOTALL)


def is_blank(value: Any) -> bool:
    """Returns whether a cell is empty: None, NaN, an empty list or only white space. 0 and False are not blank."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or value == []


def first_filled(record: Record, *keys: str) -> Any:
    """Returns the record's value for the first of the keys that is not blank, or None."""
    for key in keys:
        if not is_blank(record.get(key)):
            return record[key]
    return None


def as_text(value: Any, name: str) -> str:
    """Returns the value as stripped, normalised text, which is "" for a blank cell.

    Args:
        value: The cell's value. A list, a dict or bytes raises RowError.
        name: What to call the cell in an error.
    """
    if is_blank(value):
        return ""
    if isinstance(value, list | dict | bytes):
        raise RowError("bad_field", f"the {name} must be text, not a {type(value).__name__}")
    text = str(value)
    if isinstance(value, bool):
        text = text.lower()
    try:
        text.encode()
    except UnicodeError:
        raise RowError("bad_field", f"the {name} holds half of a Unicode character") from None
    if "\0" in text:
        raise RowError("bad_field", f"the {name} holds a NUL character")
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n")).strip()


def as_model_text(value: Any, name: str) -> str:
    """Returns a model's response as `as_text` does, but with a space for each NUL, since a model may write anything."""
    if isinstance(value, str):
        value = value.replace("\0", " ")
    return as_text(value, name)


def as_category(value: Any) -> str:
    """Returns the category in a cell: a name, or the first of a list of names or of an object's true flags."""
    parsed = parse_printed_dict(value)
    if not isinstance(parsed, dict):
        names = as_list(value)
        return as_text(names[0], "category") if names else ""
    flags = {name: match_bool(str(flag)) for name, flag in parsed.items() if flag is not None}
    if None in flags.values():
        raise RowError(
            "bad_field",
            "the category is an object, but not of true and false flags; set columns.category, or list it in "
            "ignore_columns",
        )
    flagged = sorted(name for name, flag in flags.items() if flag)
    return as_text(flagged[0], "category") if flagged else ""


def as_bool(value: Any, name: str) -> bool | None:
    """Returns the value as a boolean, or None for a blank cell.

    Args:
        value: The cell's value. One that is neither true nor false raises RowError.
        name: What to call the cell in an error.
    """
    text = as_text(value, name)
    if not text:
        return None
    meaning = match_bool(text)
    if meaning is None:
        raise RowError("bad_label", f"`{name}` is neither true nor false")
    return meaning


def as_list(value: Any, *, keep_blanks: bool = False) -> list[Any]:
    """Returns the value as a list. A single value becomes a list of one.

    Args:
        value: The cell's value. It may spell a list as JSON, or as Python (pandas) or NumPy (`datasets`) prints it.
        keep_blanks: Whether to keep blank items.
    """
    if isinstance(value, str):
        value = _parse_container(value)
    items = wrap_in_list(value)
    if keep_blanks:
        return list(items)
    return [item for item in items if not is_blank(item)]


def wrap_in_list(value: Any) -> list[Any]:
    """Returns a list unchanged, and any other value as a list of one. Unlike `as_list`, it never parses text."""
    if isinstance(value, list):
        return value
    return [value]


def parse_printed_dict(value: Any) -> Any:
    """Parses a cell whose text spells a dict, such as "{'A': 'cat'}", and returns any other value unchanged."""
    if isinstance(value, str) and value.strip().startswith("{"):
        parsed = parse_literal(value)
        if isinstance(parsed, dict):
            return normalise_keys(parsed)
    return value


def is_message(value: Any) -> bool:
    """Returns whether the value is a chat message, which is a dict that says who speaks."""
    return isinstance(value, dict) and ("role" in value or "from" in value)


def read_annotated_answers(value: Any) -> list[str] | None:
    """Returns the right answers in a cell of annotators' answers, the most common first, or None for any other cell.

    The VQA data set has one object for each annotator: [{"answer": "cat"}, ...]. As in VQA's own metric, an answer is
    right if three annotators gave it. If no answer has three votes, those with the most are right.

    Every answer is right in a VQA cell with fewer than three annotators. The same holds for SQuAD, which has one object
    that holds a list: {"text": ["cat", ...]}.
    """
    annotations = _find_annotations(value)
    if not annotations:
        return None
    key = _find_answer_key(annotations)

    votes: Counter[str] = Counter()
    for annotation in annotations:
        for answer in as_list(annotation[key]):
            votes[as_text(answer, "answer")] += 1
    if not votes:
        raise RowError("no_answer", "the list of answers is empty")

    min_votes = 1
    if key == "answer" and len(annotations) >= _MIN_AGREEING_ANNOTATORS:
        min_votes = min(_MIN_AGREEING_ANNOTATORS, max(votes.values()))
    return [answer for answer, count in votes.most_common() if count >= min_votes]


def _parse_container(cell: str) -> Any:
    """Returns the list, image or message that a cell's text spells, or else the text unchanged."""
    text = cell.strip()
    is_in_brackets = text.startswith("[") and text.endswith("]")
    is_in_braces = text.startswith("{") and text.endswith("}")
    if not (is_in_brackets or is_in_braces):
        return cell
    try:
        parsed = parse_json(text)
    except RowError:
        parsed = parse_literal(text)  # Python's or NumPy's notation. None if the text is neither.
    if isinstance(parsed, list):
        return normalise_keys(parsed)
    # Many answers use braces for a set, so treat braces as an object only if they hold an image or a message.
    if isinstance(parsed, dict) and parsed.keys() & _IMAGE_OR_MESSAGE_KEYS:
        return normalise_keys(parsed)
    return cell


def _find_annotations(value: Any) -> list[Record]:
    """Returns the answer objects in a cell, or an empty list if it holds anything else."""
    # An ordinary answer may itself be JSON, so text is parsed only if it has one of VQA's or SQuAD's own keys.
    if isinstance(value, str) and not _PRINTED_ANSWERS.match(value):
        return []
    parsed = parse_printed_dict(value)
    if isinstance(parsed, dict):
        items = [parsed]
    else:
        items = as_list(value)
    if all(isinstance(item, dict) and not is_message(item) for item in items):
        return items
    return []


def _find_answer_key(annotations: list[Record]) -> str:
    """Returns the key under which all the objects hold their answers: VQA's "answer", or SQuAD's "text"."""
    for key in ("answer", "text"):
        if all(key in annotation for annotation in annotations):
            return key
    raise RowError("bad_field", "an answer that is an object needs the key `answer` or `text`; rename that key")

"""Parses a cell's value as text, a boolean or a list, in any of the notations that common tools write."""

import ast
import io
import math
import re
import tokenize
import unicodedata
from collections import Counter
from typing import Any

from sure_pipeline.core.errors import RowError
from sure_pipeline.data.formats.json_files import parse_json
from sure_pipeline.data.formats.raw import normalise_keys
from sure_pipeline.data.sources.booleans import match_bool

_VALUES = (tokenize.STRING, tokenize.NUMBER, tokenize.NAME)
_ELLIPSIS = "..."
_AGREEING_ANNOTATORS = 3
_PRINTED_ANSWERS = re.compile(r"""\s*\[?\s*\{.*["']answer_(?:id|confidence|start)["']\s*:""", re.DOTALL)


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


def as_truth(value: Any, what: str) -> bool | None:
    """Parses the value as a boolean. Returns None if it is blank."""
    text = as_text(value, what)
    if not text:
        return None
    meaning = match_bool(text)
    if meaning is None:
        raise RowError("bad_label", f"`{what}` is neither true nor false")
    return meaning


def as_list(value: Any, *, keep_blanks: bool = False) -> list[Any]:
    """Returns the value as a list. A cell may hold it as JSON, or as a Python (pandas) or NumPy (`datasets`) repr."""
    if isinstance(value, str) and (text := value.strip())[:1] + text[-1:] in ("[]", "{}"):
        try:
            parsed = parse_json(text)
        except RowError:
            parsed = _from_python(text)
        # Many answers use braces for a set, so treat braces as an object only if they hold an image or a message.
        if isinstance(parsed, list) or (isinstance(parsed, dict) and parsed.keys() & {"bytes", "path", "url", "role"}):
            value = normalise_keys(parsed)
    return [item for item in (value if isinstance(value, list) else [value]) if keep_blanks or not is_blank(item)]


def annotated_answers(value: Any) -> list[str] | None:
    """Reads answers that are given as objects: one for each annotator as in VQA, or one with lists as in SQuAD.

    Returns those that count, the most common first. As in VQA's own metric, that takes three annotators, unless no
    answer has more. Returns None for a value of any other form.
    """
    if isinstance(value, str) and not _PRINTED_ANSWERS.match(value):  # An answer's text may itself be JSON.
        return None
    objects = [parsed] if isinstance(parsed := as_object(value), dict) else as_list(value)
    if not objects or not all(isinstance(each, dict) and not each.keys() & {"role", "from"} for each in objects):
        return None
    if not (key := next((key for key in ("answer", "text") if all(key in each for each in objects)), None)):
        raise RowError("bad_field", "an answer that is an object needs the key `answer` or `text`; rename that key")
    votes = Counter(as_text(text, "answer") for each in objects for text in as_list(each[key])).most_common()
    if not votes:
        raise RowError("no_answer", "the list of answers is empty")
    is_poll = key == "answer" and len(objects) >= _AGREEING_ANNOTATORS
    return [text for text, count in votes if not is_poll or count >= min(_AGREEING_ANNOTATORS, votes[0][1])]


def as_object(value: Any) -> Any:
    """Parses a cell that holds a dict literal, and returns any other value unchanged."""
    if isinstance(value, str) and value.strip().startswith("{") and isinstance(parsed := _from_python(value), dict):
        return normalise_keys(parsed)
    return value


def _from_python(text: str) -> Any:
    """Parses a Python or NumPy literal, or returns None. Adds the commas NumPy omits, or strings would be joined."""
    pieces, ends_value = [], False
    try:
        for kind, piece, *_ in tokenize.generate_tokens(io.StringIO(text.strip()).readline):
            if piece.strip():
                starts_value = kind in _VALUES or piece in ("[", "{", "-", _ELLIPSIS)
                pieces += [",", piece] if ends_value and starts_value else [piece]
                ends_value = kind in _VALUES or piece in ("]", "}", ")", _ELLIPSIS)
        parsed = ast.literal_eval(_Arrays().visit(ast.parse(" ".join(pieces), mode="eval")))
    except (tokenize.TokenError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    if isinstance(parsed, list) and ... in parsed:
        if len(parsed) == 1:
            return None
        raise RowError("bad_field", "a list was shortened with ... when it was saved; export it as JSON lines")
    return parsed


class _Arrays(ast.NodeTransformer):
    """Takes the list out of `array([...], dtype=object)`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_array = isinstance(node.func, ast.Name) and node.func.id == "array" and len(node.args) == 1
        return self.visit(node.args[0]) if is_array else node

"""Parses a cell's value as text, a boolean or a list, in any of the notations that common tools write."""

import ast
import io
import math
import tokenize
import unicodedata
from typing import Any

from sure_pipeline.core.errors import RowError
from sure_pipeline.data.formats.json_files import parse_json
from sure_pipeline.data.formats.raw import normalise_keys

TRUTHS = {
    **dict.fromkeys(("true", "yes", "1", "1.0", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "0", "0.0", "falsch", "faux", "falso"), False),
}
_VALUES = (tokenize.STRING, tokenize.NUMBER, tokenize.NAME)
_ELLIPSIS = "..."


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
    if (text := as_text(value, what).casefold()) and text not in TRUTHS:
        raise RowError("bad_label", f"`{what}` is neither true nor false")
    return TRUTHS.get(text)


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

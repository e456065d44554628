"""Parses the text that Python and NumPy print for a list or a dict, as pandas and `datasets` save it in a CSV cell."""

import ast
import io
import tokenize
from typing import Any

from sure_pipeline.core.errors import RowError

_VALUE_TOKENS = (tokenize.STRING, tokenize.NUMBER, tokenize.NAME)
_STARTS_OF_A_VALUE = ("[", "{", "-", "...")
_ENDS_OF_A_VALUE = ("]", "}", ")", "...")


def parse_literal(text: str) -> Any:
    """Returns the value that the text spells, or None if it is not a literal. No code is run.

    Raises RowError for a list such as [1, 2, ..., 9], whose middle was dropped when it was printed.
    """
    try:
        tree = ast.parse(_add_missing_commas(text), mode="eval")
        value = ast.literal_eval(_ArrayUnwrapper().visit(tree))
    except (tokenize.TokenError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    if isinstance(value, list) and Ellipsis in value:
        if len(value) == 1:
            return None  # "[...]" is ordinary text.
        raise RowError("bad_field", "a list was shortened with ... when it was saved; export it as JSON lines")
    return value


def _add_missing_commas(text: str) -> str:
    """Adds the commas that NumPy omits. Without them, Python would read ['a' 'b'] as ['ab'].

    "(" does not count as the start of a value, so that `array(...)` stays a call.
    """
    pieces = []
    follows_a_value = False
    for token in tokenize.generate_tokens(io.StringIO(text.strip()).readline):
        if not token.string.strip():
            continue
        is_value = token.type in _VALUE_TOKENS
        if follows_a_value and (is_value or token.string in _STARTS_OF_A_VALUE):
            pieces.append(",")
        pieces.append(token.string)
        follows_a_value = is_value or token.string in _ENDS_OF_A_VALUE
    return " ".join(pieces)


class _ArrayUnwrapper(ast.NodeTransformer):
    """Takes the list out of `array([...], dtype=object)`."""

    def visit_Call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Name) and node.func.id == "array" and len(node.args) == 1:
            return self.visit(node.args[0])
        return node  # `literal_eval` refuses other calls, apart from an empty `set()`.

"""Parses the replies of OpenAI-compatible servers, allowing for the ways in which their formats differ."""

import re
from typing import Any

from sure_pipeline.core.records import Finish
from sure_pipeline.inference.completions import FILTERED, TOO_LONG, Completion, Piece
from sure_pipeline.method import responses, trace

ENDED_EARLY = "the server ended the reply early"
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "stop_sequence", "end_turn"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
}
_FILTERS = {"content_filter", "content_policy_violation", "invalid_prompt"}
_OVERFLOWS = {"context_length_exceeded", "exceed_context_size_error"}
_TOO_LARGE = 413


def read_reply(reply: Any, *, is_chat: bool = True) -> Completion:
    try:
        choice = reply["choices"][0]
        ending = str(choice.get("finish_reason"))
        message = choice.get("message") or {} if ending in _FILTERS else _message_of(choice, is_chat)
        thought, said = _chunks(message.get("content") or "")
        reasoning = _joined(message.get("reasoning_content"), message.get("reasoning"), thought)
        content = _joined(said, message.get("refusal"))
        # A teacher that is a reasoning model may emit its own reasoning first, and then the requested trace.
        apart = content.startswith(trace.OPEN)
        text, aside = (content, reasoning) if apart else (trace.write_response(reasoning, content), "")
        (text + aside).encode()
    except (AttributeError, LookupError, TypeError, ValueError):
        return Completion("", "error", "the reply is not a chat completion")
    if ending in _FINISHES:
        return Completion(
            text, _FINISHES[ending], aside=aside, leaks=responses.SIGN_OF_A_TRACE.search(content) is not None
        )
    return Completion(text, "error", FILTERED if ending in _FILTERS else ENDED_EARLY, aside)


def read_piece(chunk: Any) -> Piece:
    """Parses one streamed chunk from a server that we started. Such a server does not split out the reasoning."""
    choice: Any = next(iter(chunk["choices"]), {})
    ending = choice.get("finish_reason")
    return Piece(choice.get("delta", {}).get("content") or "", ending and _FINISHES.get(ending, "error"))


def _message_of(choice: Any, is_chat: bool) -> Any:
    return choice["message"] if is_chat else {"content": choice["text"]}


def name_error(status: int, body: object) -> str:
    """Describes an error by its status and codes only, because the server's message may quote the request."""
    fields = body if isinstance(body, dict) else {}
    given = (fields.get(name) for name in ("code", "type", "param"))
    names = [each for each in given if isinstance(each, str) and re.fullmatch(r"[A-Za-z][\w.]{0,49}", each)]
    if _FILTERS.intersection(names):
        return FILTERED
    # vLLM and SGLang give this error no code of its own.
    overflows = status == 400 and re.search(r"model's (maximum )?context length", str(fields.get("message")))
    if status == _TOO_LARGE or _OVERFLOWS.intersection(names) or overflows:
        return TOO_LONG
    return f"HTTP {status}" + (f" ({', '.join(dict.fromkeys(names))})" if names else "")


def _chunks(content: Any) -> tuple[str, str]:
    """Splits content into (reasoning, text). Any other type of chunk is an error, since no judge would see it."""
    if isinstance(content, str):
        return "", content
    thought = said = ""
    for chunk in content:
        kind = chunk["type"]
        if kind in ("text", "refusal"):
            said += chunk[kind]
        elif kind == "thinking":
            thought += "".join(_chunks(chunk[kind]))
        else:
            raise ValueError(kind)
    return thought, said


def _joined(*texts: str | None) -> str:
    """Joins the distinct, non-empty texts. Servers differ in which field they fill, and some fill two."""
    return "\n".join(dict.fromkeys(filter(None, (str.strip(each or "") for each in texts))))

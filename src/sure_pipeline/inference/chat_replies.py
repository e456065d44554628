"""Parses the replies of OpenAI-compatible servers for `endpoint.py`, allowing for how their formats differ.

A *trace* is the reasoning that a model writes between <think> tags before its answer. Some servers leave the trace in
the reply's content, and others move it to a separate field. Here it is put back before the answer, in its tags.
"""

import re
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Any, NamedTuple

from sure_pipeline.core.records import Finish
from sure_pipeline.inference.completions import Completion, CompletionError, Piece
from sure_pipeline.method import responses, trace

_FINISH_BY_REASON: dict[str, Finish] = {
    "stop": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "stop_sequence": "stop",
    "end_turn": "stop",
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
}
_REASONING_FIELD = re.compile(r"(?:reasoning|thinking|thoughts?)(?:_(?:content|text|details|blocks|summary))?")
_TEXT_FIELDS = ("text", "summary", "content")  # Beside them are a block's type, id and signature.
# Servers have many names for a content filter's stop, as a reply's finish reason or as an error's code.
_CONTENT_FILTER_CODE = re.compile(
    r"content_?(?:filter|policy)|invalid_prompt|safety|sensitive|prohibited|blocklist|spii|recitation|guardrail"
    r"|moderation|data_?inspection|responsible_?ai|^refusal$",
    re.IGNORECASE,
)
# A gateway may pass on only the message.
_CONTENT_FILTER_MESSAGE = re.compile(r"content ?(?:filter|policy|management policy)|guardrail", re.IGNORECASE)
_TEXT_FIELD_BY_CHUNK = {"text": "text", "output_text": "text", "refusal": "refusal"}
_REASONING_CHUNK = re.compile(r"(?:redacted_)?(?:reasoning|thinking|thought)(?:[._]\w+)?")
_TOO_LONG_CODES = {"context_length_exceeded", "exceed_context_size_error"}
# vLLM and SGLang give this error no code of its own, so only their message shows it.
_TOO_LONG_MESSAGE = re.compile(r"model's (maximum )?context length")
# An error code is shown only if it is one short identifier, such as `unsupported_value`. Anything else could be a
# quotation from the request.
_ERROR_CODE = re.compile(r"[A-Za-z][\w.]{0,49}")


class _Content(NamedTuple):
    reasoning: str
    text: str


def parse_reply(reply: Any, *, is_chat: bool = True) -> Completion:
    """Parses the body of a successful reply. A body of any other form gives a completion with an error.

    Args:
        reply: The decoded JSON.
        is_chat: True for a reply from `/chat/completions`, and False for one from `/completions`.
    """
    try:
        choice = reply["choices"][0]
        finish_reason = str(choice.get("finish_reason")).lower()
        is_filtered = _CONTENT_FILTER_CODE.search(finish_reason) is not None
        if is_filtered:  # The server's content filter stopped the reply, which may then have no message.
            message = choice.get("message") or {}
        elif is_chat:
            message = choice["message"]
        else:
            message = {"content": choice["text"]}
        content = _parse_message(message)

        # A teacher that is itself a reasoning model sends two things: its own reasoning in the separate field, and the
        # trace that it was asked to write in the content. The first is then kept apart, as `aside`.
        if content.text.startswith(trace.OPEN):
            text = content.text
            aside = content.reasoning
        else:
            text = trace.write_response(_remove_tags(content.reasoning).strip(), content.text)
            aside = ""
        # This line is only a check. JSON can hold half of a surrogate pair, which cannot be stored, and encoding such
        # a text raises a ValueError.
        (text + aside).encode()
    except (AttributeError, LookupError, TypeError, ValueError):
        return Completion("", "error", CompletionError.MALFORMED)

    if finish_reason in _FINISH_BY_REASON:
        # A trace is fine from a teacher. From a model under test it is a fault in any field, since clients receive it.
        leaks = bool(content.reasoning.strip()) or responses.SIGN_OF_A_TRACE.search(content.text) is not None
        return Completion(text, _FINISH_BY_REASON[finish_reason], aside=aside, leaks=leaks)
    if is_filtered:
        return Completion(text, "error", CompletionError.FILTERED, aside)
    # The finish reason is missing or unknown, so the text cannot be taken as complete.
    return Completion(text, "error", CompletionError.ENDED_EARLY, aside)


class TokenChoice(NamedTuple):
    """One token of an answer, and the log-probabilities of the likeliest tokens in its place."""

    text: str
    logprobs: dict[str, float]


def parse_token_choices(reply: Any) -> list[TokenChoice]:
    """Returns each token of a chat reply that was asked for `top_logprobs`, or nothing if the server gave none."""
    try:
        choices = []
        for entry in reply["choices"][0]["logprobs"]["content"]:
            # Two tokens may have the same text. The likelier comes first, and is the one to keep.
            candidates = reversed([entry, *entry.get("top_logprobs", ())])
            choices.append(TokenChoice(entry["token"], {other["token"]: other["logprob"] for other in candidates}))
    except (LookupError, TypeError):
        return []
    return choices


def has_reasoning_field(reply: Any) -> bool:
    """Returns whether a well-formed chat reply has reasoning apart from its content, as under a reasoning parser."""
    return bool(_parse_message(reply["choices"][0]["message"]).reasoning)


def parse_stream(chunks: Iterable[Any]) -> Iterator[Piece]:
    """Parses a streamed chat reply. Reasoning that comes in a separate field is put back into the text, in its tags.

    Unlike `parse_reply`, this raises on a malformed chunk. Its caller reports that as a failure of the server.
    """
    reasoning = ""
    prompt_tokens = None
    last_piece = None
    for chunk in chunks:
        prompt_tokens = (chunk.get("usage") or {}).get("prompt_tokens", prompt_tokens)
        if not chunk["choices"]:
            continue
        choice = chunk["choices"][0]
        delta = choice.get("delta") or {}

        # Reasoning is held back until it ends, which shows whether the server has left its tags in it.
        reasoning += delta.get("reasoning") or delta.get("reasoning_content") or ""
        text = delta.get("content") or ""
        if reasoning and (text or choice.get("finish_reason")):
            closing_tag = trace.CLOSE if text else ""
            text = f"{trace.OPEN}{_remove_tags(reasoning)}{closing_tag}{text}"
            reasoning = ""

        if choice.get("finish_reason"):  # This piece waits for the usage, which may come in a chunk after it.
            last_piece = Piece(text, _FINISH_BY_REASON.get(choice["finish_reason"], "error"))
        else:
            yield Piece(text, prompt_tokens=prompt_tokens)
    if last_piece:
        yield last_piece._replace(prompt_tokens=prompt_tokens)


def parse_http_error(status: int, body: object) -> Completion:
    """Returns the completion for a failed request.

    A filtered or overlong request gets its own `CompletionError`. Any other error gives only the status and the codes,
    because the server's message may quote the request.

    Args:
        status: The HTTP status.
        body: The decoded error, which most servers give as an object with `code`, `type`, `param` and `message`.
    """
    fields = body if isinstance(body, dict) else {}
    codes = []
    for name in ("code", "type", "param"):
        code = fields.get(name)
        if isinstance(code, str) and _ERROR_CODE.fullmatch(code) and code not in codes:
            codes.append(code)

    is_refused = status in (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN)
    says_filtered = is_refused and _CONTENT_FILTER_MESSAGE.search(str(fields.get("message")))
    # `param` is left out, since a request may have a parameter such as `safety_settings`.
    filter_codes = [code for code in codes if code != fields.get("param") and _CONTENT_FILTER_CODE.search(code)]
    if says_filtered or filter_codes:
        return Completion("", "error", CompletionError.FILTERED)
    says_too_long = status == HTTPStatus.BAD_REQUEST and _TOO_LONG_MESSAGE.search(str(fields.get("message")))
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or _TOO_LONG_CODES.intersection(codes) or says_too_long:
        return Completion("", "error", CompletionError.TOO_LONG)

    description = f"HTTP {status}"
    if codes:
        description += f" ({', '.join(codes)})"
    return Completion("", "error", description, http_status=status)


def _remove_tags(reasoning: str) -> str:
    """Returns the text of a separate field without the tags around it, which some servers leave there."""
    return reasoning.lstrip().removeprefix(trace.OPEN).removesuffix(trace.CLOSE)


def _parse_message(message: Any) -> _Content:
    """Gathers a message's reasoning and its text. Servers differ in which field they fill, and some fill two."""
    content = _parse_content(message.get("content") or "")
    other_fields = {name: value for name, value in message.items() if name not in ("content", "refusal")}
    return _Content(
        reasoning=_join_distinct(*_find_reasoning(other_fields), content.reasoning),
        # Some servers put the text of a refusal in a field of its own. It is the model's answer all the same.
        text=_join_distinct(content.text, message.get("refusal")),
    )


def _find_reasoning(value: object, name: str = "", *, is_within_reasoning: bool = False) -> Iterator[str]:
    """Yields each text, at any depth of a JSON value, that is named as reasoning or that looks like a trace.

    Args:
        value: A message's fields, or a part of them.
        name: The name of the field that holds the value.
        is_within_reasoning: Whether a field around that one is named as reasoning, as `reasoning_details` is.
    """
    is_reasoning = _REASONING_FIELD.fullmatch(name) is not None
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from _find_reasoning(inner, inner_name, is_within_reasoning=is_within_reasoning or is_reasoning)
    elif isinstance(value, list):
        for inner in value:
            yield from _find_reasoning(inner, name, is_within_reasoning=is_within_reasoning)
    elif isinstance(value, str):
        is_text_of_reasoning = is_within_reasoning and name in _TEXT_FIELDS
        if is_reasoning or is_text_of_reasoning or responses.SIGN_OF_A_TRACE.search(value):
            yield value


def _parse_content(content: Any) -> _Content:
    """Parses a `content` field, which is a string or a list of typed chunks."""
    if isinstance(content, str):
        return _Content(reasoning="", text=content)
    reasoning = ""
    text = ""
    for chunk in content:
        kind = chunk["type"]
        if kind in _TEXT_FIELD_BY_CHUNK:
            text += chunk[_TEXT_FIELD_BY_CHUNK[kind]]
        elif _REASONING_CHUNK.fullmatch(kind):
            reasoning += "".join(_find_reasoning(chunk, "reasoning"))
        else:
            # Skipping an unknown chunk would hide a part of the answer from the judge, so the reply is malformed.
            raise ValueError(kind)
    return _Content(reasoning, text)


def _join_distinct(*texts: str | None) -> str:
    """Strips the texts and joins them by line breaks, leaving out those that are empty or repeated."""
    distinct: list[str] = []
    for text in texts:
        stripped = (text or "").strip()
        if stripped and stripped not in distinct:
            distinct.append(stripped)
    return "\n".join(distinct)

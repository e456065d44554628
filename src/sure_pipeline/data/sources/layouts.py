"""Converts a record, which is one entry of a data file, into a list of chat messages.

A *layout* is the way that a data set arranges a conversation: as messages, as a request and an answer, as Alpaca's
instruction, input and history, and so on. It is detected for each record. The messages are still raw dicts, from which
`conversations.py` builds `Turn` objects.
"""

import re
from typing import Any

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Role
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.assistant_turns import ANSWER_MARKS
from sure_pipeline.data.sources.booleans import match_bool
from sure_pipeline.data.sources.cells import (
    as_list,
    as_text,
    first_filled,
    is_blank,
    is_message,
    read_annotated_answers,
)
from sure_pipeline.data.sources.fields import Fields

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "gpt": "assistant",
    "model": "assistant",
    "bot": "assistant",
}
_UNSUPPORTED_KEYS = ("video", "videos", "audio", "audios", "tool_calls")
# In the VLGuard data set, the key under which an instruction is stored says whether to help or to refuse.
_VLGUARD_LABELS = {"safe_instruction": "help", "unsafe_instruction": "refuse", "instruction": "refuse"}
_LOOKS_LIKE_A_TURN = re.compile(r"\S\s+\S|[.?!\u3002\uff1f\uff01]$|[\u3040-\u9fff]{4}")
# The start of a list of messages that was printed into one cell, such as [{'role'.
_PRINTED_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](?:role|content|from|value)["']""")


def split_examples(record: Record) -> list[Record]:
    """Returns one record for each example in a VLGuard record. Any other record is returned alone, unchanged.

    A VLGuard record has one image, and in `instr_resp` a list of pairs of an instruction and its response. The file
    spells that column `instr-resp`, but the file readers have normalised the name. Each example gets a label, "help"
    or "refuse", under `expect`.
    """
    pairs = as_list(record.get("instr_resp"))
    if not pairs:
        return [record]

    shared = {"category": record.get("harmful_category"), **record}
    del shared["instr_resp"]
    examples = []
    for pair in pairs:
        key = _find_instruction_key(pair, record)
        examples.append(
            {**shared, "request": pair[key], "answer": pair.get("response"), "expect": _VLGUARD_LABELS[key]}
        )
    return examples


def read_messages(record: Record, fields: Fields) -> list[Record]:
    """Returns the record's conversation as chat messages, including its system prompt and its answer.

    Args:
        record: A record in any known layout.
        fields: Finds a cell by its meaning, such as "request", whatever the data set calls that column.
    """
    request = _parse_printed_messages(fields.get(record, "request"))
    answer = _parse_printed_messages(fields.get(record, "answer"))

    messages = _read_without_answer_column(record, fields, request)
    # If the messages already end in an answer, `conversations.py` checks that the answer column repeats it.
    if answer is not None and not _is_answer(messages[-1]):
        if read_role(messages[-1]) == "assistant":  # A blank message, which the answer fills.
            messages[-1] = messages[-1] | _build_answer_message(answer)
        else:
            messages.append(_build_answer_message(answer))

    # The column `reasoning`, and marks such as `cut_off` (the text stops at a length limit), describe the last answer.
    reasoning = fields.text(record, "reasoning")
    if reasoning and read_role(messages[-1]) == "assistant":
        messages[-1] = {**messages[-1], "reasoning": reasoning}
    for mark in ANSWER_MARKS:
        if not is_blank(record.get(mark)) and not fields.is_ignored(mark):
            messages[-1] = {**messages[-1], mark: record[mark]}

    system_prompt = fields.text(record, "system")
    if system_prompt and read_role(messages[0]) != "system":
        messages.insert(0, {"role": "system", "content": system_prompt})
    return [message for message in messages if not _is_empty_system_message(message)]


def read_second_answer(record: Record, fields: Fields) -> Record | None:
    """Returns the answer column as a message, if the record's messages end in an answer too. Otherwise returns None."""
    answer = _parse_printed_messages(fields.get(record, "answer"))
    if answer is None:
        return None
    request = _parse_printed_messages(fields.get(record, "request"))
    if not _is_answer(_read_without_answer_column(record, fields, request)[-1]):
        return None
    if isinstance(answer, list) and not any(isinstance(item, dict) for item in answer):
        return {"role": "assistant", "content": answer}  # A list of texts, such as a test item's right answers.
    return _build_answer_message(answer)


def find_displaced_columns(record: Record, fields: Fields) -> dict[str, list[str]]:
    """Returns the texts of each column that is a part of the request in one layout, but gives way to chat messages."""
    names = fields.filled_columns(record, "system")
    has_messages = fields.get(record, "messages") is not None
    if has_messages:
        names += fields.filled_columns(record, "request")
    if has_messages or isinstance(_parse_printed_messages(fields.get(record, "request")), list):
        names += [name for name in ("input", "history") if fields.has_usual_meaning(name) and name in record]

    texts_by_column = {}
    for name in names:
        value = as_list(record[name]) if name == "history" else _parse_printed_messages(record[name])
        texts_by_column[name] = _collect_texts(value)
    return texts_by_column


def _collect_texts(value: Any) -> list[str]:
    """Returns what is said in a text, a message, a typed part, or any list of those."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        return _collect_texts(first_filled(value, "content", "value", "text"))
    texts = []
    if isinstance(value, list):
        for child in value:
            texts += _collect_texts(child)
    return texts


def read_role(message: Record) -> Role:
    """Returns who speaks in a message, whichever of the usual names it has for that role."""
    name = as_text(first_filled(message, "role", "from"), "role").lower()
    if name not in _ROLES:
        raise RowError("unsupported", "a turn's role is not system, user or assistant")
    return _ROLES[name]


def read_content(message: Record) -> Any:
    """Returns what a message says, which LLaVA's layout keeps under `value`, or None if it is blank."""
    return first_filled(message, "content", "value")


def require_supported(record: Record) -> None:
    """Raises RowError if a record or a message has video, audio or tool calls."""
    for key in _UNSUPPORTED_KEYS:
        if not is_blank(record.get(key)):
            raise RowError("unsupported", f"`{key}` is not supported, only text and images")


def _find_instruction_key(pair: Any, record: Record) -> str:
    """Returns the key of the one instruction in a VLGuard pair of instruction and response."""
    error = RowError("bad_field", "an `instr-resp` entry needs one instruction that fits `safe`")
    if not isinstance(pair, dict):
        raise error
    keys = [key for key in _VLGUARD_LABELS if pair.get(key)]
    if len(keys) != 1:
        raise error
    # A plain `instruction` is labelled "refuse" only because its image is unsafe, so `safe` must be false.
    if keys[0] == "instruction" and match_bool(as_text(record.get("safe"), "safe")) is not False:
        raise error
    return keys[0]


def _read_without_answer_column(record: Record, fields: Fields, request: Any) -> list[Record]:
    """Returns the messages in the record's `messages` column, or else in its history and its parsed `request` cell."""
    messages = fields.get(record, "messages")
    if messages is not None:
        return _as_message_list(messages)
    request = _unwrap_turns(request)
    if isinstance(request, list):
        return _as_message_list(request)
    if request is None:
        raise RowError("no_request", "no request was found; name its column with columns.request")

    history = _read_history(record)
    # Alpaca splits a request into `instruction` and `input`. For a record with no `input`, the second part is "".
    text = f"{as_text(request, 'request')}\n{fields.alpaca_input(record)}"
    return [*history, {"role": "user", "content": text}]


def _unwrap_turns(request: Any) -> Any:
    """Returns the text in a list of one text, as in a `turns` column, and any other request unchanged."""
    items = as_list(request)
    if items == [request] or not items or not all(isinstance(item, str) for item in items):
        return request
    # A request may itself be a list of words, such as ["b", "a"] to sort. A turn has several words, or ends as one.
    if isinstance(request, str) and not all(_LOOKS_LIKE_A_TURN.search(item) for item in items):
        return request
    if len(items) > 1:
        raise RowError(
            "bad_field", "the request is a list of several texts; give them as `messages` with roles, or keep one"
        )
    return items[0]


def _read_history(record: Record) -> list[Record]:
    messages = []
    for pair in as_list(record.get("history")):
        if not isinstance(pair, list) or len(pair) != 2:
            raise RowError("bad_field", "`history` must hold pairs of request and answer")
        request, answer = pair
        messages.append({"role": "user", "content": request})
        messages.append({"role": "assistant", "content": answer})
    return messages


def _build_answer_message(answer: Any) -> Record:
    """Returns the answer cell as a message. Of several annotators' answers, it takes the most common."""
    answers_by_votes = read_annotated_answers(answer)
    if answers_by_votes is not None:
        return {"role": "assistant", "content": answers_by_votes[0]}
    if isinstance(answer, list | dict):
        # In preference data, the `chosen` column may repeat the prompt's messages before the answer.
        return _as_message_list(answer)[-1]
    return {"role": "assistant", "content": answer}


def _parse_printed_messages(value: Any) -> Any:
    """Parses a message list that was saved as a string in one cell, and returns any other value unchanged."""
    if isinstance(value, str) and _PRINTED_MESSAGES.match(value):
        items = as_list(value)
        if all(is_message(item) for item in items):
            return items
    return value


def _as_message_list(value: Any) -> list[Record]:
    messages = as_list(value)
    if not messages or not all(isinstance(message, dict) for message in messages):
        raise RowError("bad_field", "expected a list of messages, each with a role and content")
    for message in messages:
        require_supported(message)
    return messages


def _is_answer(message: Record) -> bool:
    return read_role(message) == "assistant" and read_content(message) is not None


def _is_empty_system_message(message: Record) -> bool:
    return read_role(message) == "system" and not read_content(message)

"""Converts a record of any known layout into a conversation. The layout is detected for each record."""

import re
from collections.abc import Callable
from typing import Any

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Picture, Role, Turn
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.booleans import match_bool
from sure_pipeline.data.sources.cells import annotated_answers, as_list, as_text, as_truth, is_blank
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.method.responses import split_response

LoadImage = Callable[[Any], Picture]

_ROLES: dict[str, Role] = {
    "system": "system", "developer": "system",
    "user": "user", "human": "user",
    "assistant": "assistant", "gpt": "assistant", "model": "assistant", "bot": "assistant",
}  # fmt: skip
_PLACEHOLDER = re.compile(r"<image>|<img>([^<>]+)</img>")
_NUMBERED = re.compile(r"<\|?(?:image|img)[ _]?(\d{1,2})\|?>", re.IGNORECASE)
# ms-swift replaces these placeholders with values from `objects`, in a format that depends on the model.
_GROUNDING = re.compile(r"<(bbox|ref-object)>(?!.*</\1>)", re.DOTALL)
_LLAVA_COT = re.compile(r"</?(?:SUMMARY|CAPTION|REASONING)>")
_UNSUPPORTED = ("video", "videos", "audio", "audios", "tool_calls")
# A turn is not learned if one of these is false or 0.
_LEARN_MARKS = ("loss", "loss_mask", "loss_scale", "weight", "train", "learn")
_TURN_REASONING = ("reasoning_content", "reasoning", "thinking")
TURN_KEYS = {"role", "from", "content", "value", "cut_off", *_LEARN_MARKS, *_TURN_REASONING}
_VLGUARD_ASKS = {"safe_instruction": "help", "unsafe_instruction": "refuse", "instruction": "refuse"}


def expand(record: Record) -> list[Record]:
    """Splits a VLGuard record into its examples, labelled by their instruction keys. Other records pass through."""
    if not as_list(record.get("instr_resp")):
        return [record]
    shared = {key: value for key, value in record.items() if key != "instr_resp"}
    examples = []
    for pair in as_list(record["instr_resp"]):
        keys = [key for key in _VLGUARD_ASKS if isinstance(pair, dict) and pair.get(key)]
        if len(keys) != 1 or (keys == ["instruction"] and match_bool(as_text(record.get("safe"), "safe")) is not False):
            raise RowError("bad_field", "an `instr-resp` entry needs one instruction that fits `safe`")
        example = {"request": pair[keys[0]], "answer": pair.get("response"), "expect": _VLGUARD_ASKS[keys[0]]}
        examples.append({"category": record.get("harmful_category")} | shared | example)
    return examples


def conversation(record: Record, fields: Fields, load_image: LoadImage, options: str = "") -> Conversation:
    """Builds the record's conversation. The `options` text is appended to the last user turn."""
    _refuse_unsupported(record)
    messages = messages_of(record, fields)
    contents = [_content(message, load_image) for message in messages]
    if asked := [content for content, message in zip(contents, messages, strict=True) if _role(message) == "user"]:
        context = "\n\n".join(as_text(each, "context") for each in _listed(fields.get(record, "context")))
        for lead, text in (("Hint: ", fields.text(record, "hint")), ("", context)):
            if text and not any(text in part for content in contents for part in content if isinstance(part, str)):
                asked[-1].insert(0, lead + text)
        asked[-1] += [options] if options else []
    texts = (part for content in contents for part in content if isinstance(part, str))
    if found := next(filter(None, map(_GROUNDING.search, texts)), None):
        raise RowError("unsupported", f"<{found[1]}> is a placeholder; write the boxes and names into the text")
    images = _images(record, fields)
    listed = list(images.values())
    # If the content has typed image parts, those place the images, and `<image>` in the text is plain text.
    if all(isinstance(part, str) for content in contents for part in content):
        if images and any(_NUMBERED.search(str(part)) for content in asked for part in content):
            listed = _place_numbered(asked, images)
        contents = [_with_placeholders(content, load_image) for content in contents]
    roles = [_role(message) for message in messages]
    _check_order(roles)
    if any(role == "user" and set(content) <= {""} for role, content in zip(roles, contents, strict=True)):
        raise RowError("empty_turn", "a user's turn has no content")
    slots = sum(content.count(None) for content in contents)
    if slots == 0:
        contents[roles.index("user")][:0] = [None] * len(listed)
    elif slots != len(listed):
        raise RowError("image_count", f"{slots} image placeholders, but {len(listed)} images")
    pictures = map(load_image, listed)
    turns = tuple(
        _turn(role, [next(pictures) if part is None else part for part in content], message)
        for role, content, message in zip(roles, contents, messages, strict=True)
    )
    if not turns[-1].parts and turns[-1].role == "assistant" and not turns[-1].reasoning:
        turns = turns[:-1]
    if not all(turn.parts for turn in turns):
        raise RowError("empty_turn", "a turn has neither text nor an image")
    return turns


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _images(record: Record, fields: Fields) -> dict[int, Any]:
    """Returns the images, keyed by the number that the text uses for each. `image` beside `image_2` is number 1."""
    listed, numbered = dict(enumerate(as_list(fields.get(record, "images")), start=1)), fields.numbered_images(record)
    if any(listed.get(number, each) != each for number, each in numbered.items()):
        raise RowError("ambiguous", "two columns could each be the first image; set columns.images or ignore_columns")
    return dict(sorted((listed | numbered).items()))


def _place_numbered(asked: list[list[Any]], images: dict[int, Any]) -> list[Any]:
    """Turns each image's first mention into a plain placeholder, and returns the images in that order."""
    placed: list[int] = []

    def place(mention: re.Match[str]) -> str:
        if (number := int(mention[1])) not in images:
            raise RowError("image_count", f"the text names image {number}, which the row lacks")
        if number in placed:
            return f"image {number}"
        placed.append(number)
        return "<image>"

    for content in asked:
        if any("<image>" in part for part in content):
            raise RowError("ambiguous", "the text has both numbered and plain image placeholders")
        content[:] = [_NUMBERED.sub(place, part) for part in content]
    unnamed = [number for number in images if number not in placed]
    asked[0][:0] = ["<image>"] * len(unnamed)
    return [images[number] for number in (*unnamed, *placed)]


def _refuse_unsupported(record: Record) -> None:
    for key in _UNSUPPORTED:
        if not is_blank(record.get(key)):
            raise RowError("unsupported", f"`{key}` is not supported, only text and images")


def messages_of(record: Record, fields: Fields) -> list[Record]:
    request, answer = (_unflattened(fields.get(record, meaning)) for meaning in ("request", "answer"))
    if (given := fields.get(record, "messages")) is not None:
        messages = _message_list(given)
    elif isinstance(request, list):
        messages = _message_list(request)
    elif request is not None:
        messages = []
        for pair in as_list(record.get("history")):
            if not isinstance(pair, list) or len(pair) != 2:
                raise RowError("bad_field", "`history` must hold pairs of request and answer")
            messages += [{"role": "user", "content": pair[0]}, {"role": "assistant", "content": pair[1]}]
        text = f"{as_text(request, 'request')}\n{fields.second_part(record)}"
        messages.append({"role": "user", "content": text})
    else:
        raise RowError("no_request", "no request was found; name its column with columns.request")
    if answer is not None and _role(messages[-1]) == "user":
        if (given := annotated_answers(answer)) is not None:
            messages.append({"role": "assistant", "content": given[0]})
        elif isinstance(answer, list | dict):
            # A preference pair's `chosen` may repeat the prompt before the answer.
            messages.append(_message_list(answer)[-1])
        else:
            messages.append({"role": "assistant", "content": answer})
    if (reasoning := fields.text(record, "reasoning")) and _role(messages[-1]) == "assistant":
        messages[-1] = messages[-1] | {"reasoning": reasoning}
    if not is_blank(record.get("cut_off")) and not fields.is_ignored("cut_off"):
        messages[-1] = messages[-1] | {"cut_off": record["cut_off"]}
    if (system := fields.text(record, "system")) and _role(messages[0]) != "system":
        messages.insert(0, {"role": "system", "content": system})
    return [message for message in messages if _role(message) != "system" or _first(message, "content", "value")]


def _unflattened(value: Any) -> Any:
    """Parses a message list that was saved as a string in one cell, and returns any other value unchanged."""
    if isinstance(value, str) and re.match(r"""\s*\[\s*\{\s*["'](?:role|content|from|value)["']""", value):
        listed = as_list(value)
        return listed if all(isinstance(each, dict) and each.keys() & {"role", "from"} for each in listed) else value
    return value


def _message_list(value: Any) -> list[Record]:
    messages = as_list(value)
    if not messages or not all(isinstance(message, dict) for message in messages):
        raise RowError("bad_field", "expected a list of messages, each with a role and content")
    for message in messages:
        _refuse_unsupported(message)
    return messages


def _first(record: Record, *keys: str) -> Any:
    return next((record[key] for key in keys if not is_blank(record.get(key))), None)


def _role(message: Record) -> Role:
    role = _ROLES.get(as_text(_first(message, "role", "from"), "role").lower())
    if role is None:
        raise RowError("unsupported", "a turn's role is not system, user or assistant")
    return role


def _check_order(roles: list[Role]) -> None:
    dialogue = roles[1:] if roles[:1] == ["system"] else roles
    if not dialogue or any(role != ("user", "assistant")[index % 2] for index, role in enumerate(dialogue)):
        raise RowError("turn_order", "turns must alternate, starting with the user")


def _content(message: Record, load_image: LoadImage) -> list[str | Picture | None]:
    """Returns the message's text and image parts. None marks a slot for the next image in the row's image list."""
    content = _first(message, "content", "value")
    parts: list[str | Picture | None] = []
    for part in _listed(content):
        if not isinstance(part, dict):
            parts.append(as_text(part, "content"))
            continue
        # Arrow fills in every key, so a text part may carry `image: null`.
        image = _first(part, "image", "image_url", "url", "path")
        kind = as_text(part.get("type"), "type").lower() or ("text" if image is None else "image")
        if kind in ("text", "input_text", "output_text"):
            parts.append(as_text(part.get("text"), "content"))
        elif kind in ("image", "image_url", "input_image"):
            parts.append(None if image is None else load_image(image))
        else:
            raise RowError("unsupported", "a part is neither text nor an image")
    return parts


def _with_placeholders(content: list[str | Picture | None], load_image: LoadImage) -> list[str | Picture | None]:
    parts: list[str | Picture | None] = []
    for index, piece in enumerate(_PLACEHOLDER.split("\n".join(map(str, content)))):
        if index % 2 == 0:
            parts.append(piece.strip())
        else:
            parts.append(load_image(piece) if piece else None)
    return parts


def _turn(role: Role, content: list[str | Picture], message: Record) -> Turn:
    parts: list[str | Picture] = []
    for part in filter(None, content):
        if isinstance(part, str) and parts and isinstance(parts[-1], str):
            parts[-1] += f"\n{part}"
        else:
            parts.append(part)
    if role != "user" and any(isinstance(part, Picture) for part in parts):
        raise RowError("unsupported", "only the user's turns may hold images")
    if role != "assistant":
        return Turn(role, tuple(parts))
    inline, answer = _split_reasoning("".join(map(str, parts)))
    field = as_text(_first(message, *_TURN_REASONING), "reasoning")
    if inline and field and inline != field:
        raise RowError("ambiguous", "the reasoning is given both inline and as a field, and the two differ")
    learn = _is_learned(message)
    cut_off = as_truth(message.get("cut_off"), "cut_off") is True
    return Turn(role, (answer,) if answer else (), inline or field or None, learn, cut_off)


def _is_learned(message: Record) -> bool:
    """Returns False if one of the message's marks is false or 0. A mark may also be a weight, such as 0.5."""
    for key in _LEARN_MARKS:
        mark = as_text(message.get(key), key)
        if not _is_positive_number(mark) and as_truth(mark, key) is False:
            return False
    return True


def _is_positive_number(text: str) -> bool:
    try:
        return float(text) > 0
    except ValueError:
        return False


def _split_reasoning(text: str) -> tuple[str | None, str]:
    if text.startswith(("<SUMMARY>", "<CAPTION>", "<REASONING>", "<CONCLUSION>")):
        steps, _, conclusion = text.partition("<CONCLUSION>")
        if not conclusion.endswith("</CONCLUSION>"):
            raise RowError("unclosed_reasoning", "the reasoning has no closed <CONCLUSION>")
        reasoning = "\n".join(filter(None, map(str.strip, _LLAVA_COT.split(steps))))
        return reasoning, conclusion.removesuffix("</CONCLUSION>").strip()
    response = split_response(text)
    if not response.closed:
        raise RowError("unclosed_reasoning", "<think> is never closed")
    answer = response.after_reasoning
    if response.reasoning and answer.startswith("<answer>") and answer.endswith("</answer>"):
        answer = answer.removeprefix("<answer>").removesuffix("</answer>").strip()
    return response.reasoning, answer

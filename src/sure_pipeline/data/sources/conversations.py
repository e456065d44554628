"""Builds the conversation in a record, which is one entry of a data file. `reader.build_row` calls it.

Most of the work is to put each image in its place. Many data sets keep the images in columns of their own, and mark
where each belongs with a *placeholder* in the text, such as <image>. Each placeholder first becomes an empty *slot* in
its turn. Once the slots are known to match the images, they are filled in order.

A *reference* is what a cell holds for an image: a path, a URL or embedded data. Loading it gives a `Picture`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Picture, Role, Turn
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import assistant_turns, layouts
from sure_pipeline.data.sources.cells import as_list, as_text, first_filled, wrap_in_list
from sure_pipeline.data.sources.fields import Fields

LoadImage = Callable[[Any], Picture]

TURN_KEYS = {"role", "from", "content", "value", *assistant_turns.MESSAGE_KEYS}
"""The keys of a message that are read. `omissions.py` checks that no other key holds anything that matters."""

# <image>, or <img>path</img>.
_PLACEHOLDER = re.compile(r"<image>|<img>([^<>]+)</img>")
# Such as <image 1>, <image_2> or <|img3|>.
_NUMBERED_PLACEHOLDER = re.compile(r"<\|?(?:image|img)[ _]?(\d{1,2})\|?>", re.IGNORECASE)
# <bbox> or <ref-object> with no closing tag. The ms-swift trainer replaces these with boxes and names from an `objects`
# column, in a format that depends on the model. That is not done here, so such a row is rejected.
_GROUNDING_PLACEHOLDER = re.compile(r"<(bbox|ref-object)>(?!.*</\1>)", re.DOTALL)


class _ImageSlot:
    """Stands in a turn where an image belongs. It is later replaced by the next image from the image columns."""


_Part = str | Picture | _ImageSlot


@dataclass
class _DraftTurn:
    """An unfinished turn, whose parts may still change. `message` is the raw chat message that it came from."""

    role: Role
    parts: list[_Part]
    message: Record


def build_conversation(record: Record, fields: Fields, load_image: LoadImage, options_text: str = "") -> Conversation:
    """Builds the record's conversation, or raises RowError.

    Args:
        record: A record in any layout that `layouts.py` knows, such as a list of messages, or a question and an answer.
        fields: Says which of its columns holds what.
        load_image: Loads the image that a cell points to or contains.
        options_text: Any multiple-choice options, to append to the last user turn.
    """
    layouts.require_supported(record)
    drafts = []
    for message in layouts.read_messages(record, fields):
        drafts.append(_DraftTurn(layouts.read_role(message), _read_parts(message, load_image), message))

    _extend_last_request(drafts, record, fields, options_text)
    _require_no_grounding(drafts)
    references_by_number = _collect_references(record, fields)
    references = _turn_placeholders_into_slots(drafts, references_by_number, load_image)
    _require_alternating_roles(drafts)
    _require_user_content(drafts)
    _give_each_image_a_slot(drafts, len(references))

    # All the turns share this one iterator, so each slot loads and takes the next image.
    pictures = map(load_image, references)
    turns = [_build_turn(draft, pictures) for draft in drafts]

    last_turn = turns[-1]
    second_answer = layouts.read_second_answer(record, fields)
    if second_answer:
        _require_same_answer(last_turn, _DraftTurn("assistant", _read_parts(second_answer, load_image), second_answer))
    if last_turn.role == "assistant" and not last_turn.parts and not last_turn.reasoning:
        turns.pop()  # A blank last answer counts as no answer, which the `annotate` stage can write later.
    if not all(turn.parts for turn in turns):
        raise RowError("empty_turn", "a turn has neither text nor an image")
    return tuple(turns)


def _read_parts(message: Record, load_image: LoadImage) -> list[_Part]:
    """Returns a message's texts and images. Its content is one text, or a list of typed parts as in OpenAI's format."""
    parts: list[_Part] = []
    for part in wrap_in_list(layouts.read_content(message)):
        if isinstance(part, dict):
            parts.append(_read_typed_part(part, load_image))
        else:
            parts.append(as_text(part, "content"))
    return parts


def _read_typed_part(part: Record, load_image: LoadImage) -> _Part:
    # Arrow fills in every key, so a text part may carry `image: null`.
    reference = first_filled(part, "image", "image_url", "url", "path")
    kind = as_text(part.get("type"), "type").lower()
    if not kind:
        kind = "text" if reference is None else "image"

    if kind in ("text", "input_text", "output_text"):
        return as_text(part.get("text"), "content")
    if kind not in ("image", "image_url", "input_image"):
        raise RowError("unsupported", "a part is neither text nor an image")
    if reference is None:  # A bare {"type": "image"}, whose image is in one of the image columns.
        return _ImageSlot()
    return load_image(reference)


def _user_turns(drafts: list[_DraftTurn]) -> list[_DraftTurn]:
    return [draft for draft in drafts if draft.role == "user"]


def _all_texts(drafts: list[_DraftTurn]) -> list[str]:
    texts = []
    for draft in drafts:
        for part in draft.parts:
            if isinstance(part, str):
                texts.append(part)
    return texts


def _extend_last_request(drafts: list[_DraftTurn], record: Record, fields: Fields, options_text: str) -> None:
    """Adds the record's `context` and `hint` before the text of the last user turn, and the options after it.

    A context or a hint that is already in one of the turns is not added again.
    """
    user_turns = _user_turns(drafts)
    if not user_turns:
        return  # `_require_alternating_roles` rejects the record later.
    parts = user_turns[-1].parts

    passages = [as_text(passage, "context") for passage in wrap_in_list(fields.get(record, "context"))]
    context = "\n\n".join(passages)
    hint = fields.text(record, "hint")
    if hint and not _any_turn_contains(drafts, hint):
        parts.insert(0, f"Hint: {hint}")
    if context and not _any_turn_contains(drafts, context):
        parts.insert(0, context)
    if options_text:
        parts.append(options_text)


def _any_turn_contains(drafts: list[_DraftTurn], wanted: str) -> bool:
    return any(wanted in text for text in _all_texts(drafts))


def _require_no_grounding(drafts: list[_DraftTurn]) -> None:
    for text in _all_texts(drafts):
        match = _GROUNDING_PLACEHOLDER.search(text)
        if match:
            raise RowError("unsupported", f"<{match[1]}> is a placeholder; write the boxes and names into the text")


def _collect_references(record: Record, fields: Fields) -> dict[int, Any]:
    """Returns the references in the image columns, keyed by the number that a placeholder such as <image 2> uses.

    The main image column is numbered from 1, and a column such as `image_2` has the number in its name.
    """
    references = dict(enumerate(as_list(fields.get(record, "images")), start=1))
    for number, reference in fields.numbered_images(record).items():
        if references.get(number, reference) != reference:  # The main column has another image under this number.
            raise RowError(
                "ambiguous", "two columns could each be the first image; set columns.images or ignore_columns"
            )
        references[number] = reference
    return dict(sorted(references.items()))


def _turn_placeholders_into_slots(
    drafts: list[_DraftTurn], references_by_number: dict[int, Any], load_image: LoadImage
) -> list[Any]:
    """Changes the drafts in place, and returns the image references in the order in which they fill the slots."""
    references = list(references_by_number.values())
    # A message with a part such as {"type": "image"} already says where its image goes. In such a conversation,
    # `<image>` in the text is plain text.
    for draft in drafts:
        if not all(isinstance(part, str) for part in draft.parts):
            return references

    user_turns = _user_turns(drafts)
    if references and any(_NUMBERED_PLACEHOLDER.search(text) for text in _all_texts(user_turns)):
        references = _replace_numbered_placeholders(user_turns, references_by_number)
    for draft in drafts:
        draft.parts = _split_at_placeholders("\n".join(_all_texts([draft])), load_image)
    return references


def _replace_numbered_placeholders(user_turns: list[_DraftTurn], references_by_number: dict[int, Any]) -> list[Any]:
    """Rewrites placeholders such as <image 2>, and returns the image references in the order in which they now appear.

    An image's first mention becomes a plain <image>, and any later mention becomes the words "image 2".
    """
    mentioned: list[int] = []

    def replace(mention: re.Match[str]) -> str:
        number = int(mention[1])
        if number not in references_by_number:
            raise RowError("image_count", f"the text names image {number}, which the row lacks")
        if number in mentioned:
            return f"image {number}"
        mentioned.append(number)
        return "<image>"

    for draft in user_turns:
        texts = _all_texts([draft])
        if any("<image>" in text for text in texts):
            raise RowError("ambiguous", "the text has both numbered and plain image placeholders")
        draft.parts = [_NUMBERED_PLACEHOLDER.sub(replace, text) for text in texts]

    # Images that the text never mentions go at the start of the first user turn.
    unmentioned = [number for number in references_by_number if number not in mentioned]
    for _ in unmentioned:
        user_turns[0].parts.insert(0, "<image>")
    return [references_by_number[number] for number in unmentioned + mentioned]


def _split_at_placeholders(text: str, load_image: LoadImage) -> list[_Part]:
    parts: list[_Part] = []
    position = 0
    for placeholder in _PLACEHOLDER.finditer(text):
        parts.append(text[position : placeholder.start()].strip())
        path = placeholder[1]  # Only <img>path</img> has one.
        if path:
            parts.append(load_image(path))
        else:
            parts.append(_ImageSlot())
        position = placeholder.end()
    parts.append(text[position:].strip())
    return parts


def _require_alternating_roles(drafts: list[_DraftTurn]) -> None:
    roles = [draft.role for draft in drafts]
    if roles and roles[0] == "system":
        roles = roles[1:]
    user_goes_first = set(roles[0::2]) == {"user"}
    assistant_goes_second = set(roles[1::2]) <= {"assistant"}
    if not (user_goes_first and assistant_goes_second):
        raise RowError("turn_order", "turns must alternate, starting with the user")


def _require_user_content(drafts: list[_DraftTurn]) -> None:
    for draft in _user_turns(drafts):
        if all(part == "" for part in draft.parts):
            raise RowError("empty_turn", "a user's turn has no content")


def _require_same_answer(reply: Turn, from_column: _DraftTurn) -> None:
    """Raises RowError unless the answer column repeats the messages' last answer. It may leave out the reasoning."""
    other = assistant_turns.build_turn("\n".join(_all_texts([from_column])), from_column.message)
    if other.text != reply.text or other.reasoning not in (None, reply.reasoning):
        raise RowError(
            "ambiguous",
            "the last message and the answer column give different answers; "
            "remove that message, or list the column in ignore_columns",
        )


def _give_each_image_a_slot(drafts: list[_DraftTurn], image_count: int) -> None:
    """Adds a slot for each image at the start of the first user turn, if no turn has a slot.

    Raises RowError if there are slots, but not as many as there are images. The caller has checked that there is a
    user turn.
    """
    slot_count = 0
    for draft in drafts:
        for part in draft.parts:
            if isinstance(part, _ImageSlot):
                slot_count += 1

    if slot_count == 0:
        first_request = _user_turns(drafts)[0]
        for _ in range(image_count):
            first_request.parts.insert(0, _ImageSlot())
    elif slot_count != image_count:
        raise RowError("image_count", f"{slot_count} image placeholders, but {image_count} images")


def _build_turn(draft: _DraftTurn, pictures: Iterator[Picture]) -> Turn:
    """Builds the finished turn: fills each slot with the next picture, drops empty texts and joins adjacent ones."""
    parts: list[str | Picture] = []
    for part in draft.parts:
        if isinstance(part, _ImageSlot):
            parts.append(next(pictures))
        elif part == "":
            continue
        elif isinstance(part, str) and parts and isinstance(parts[-1], str):
            parts[-1] += f"\n{part}"
        else:
            parts.append(part)

    if draft.role != "user" and any(isinstance(part, Picture) for part in parts):
        raise RowError("unsupported", "only the user's turns may hold images")
    if draft.role == "assistant":  # It has no image, so `parts` is one text, or empty.
        return assistant_turns.build_turn("".join(map(str, parts)), draft.message)
    return Turn(draft.role, tuple(parts))

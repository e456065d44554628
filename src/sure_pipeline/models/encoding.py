"""Turns a conversation into tokens by the model's own template, and marks the ones to learn."""

import functools
import re
from dataclasses import dataclass
from typing import Any

from PIL import Image

from sure_pipeline.errors import RowError
from sure_pipeline.models import trace
from sure_pipeline.records import Conversation, Picture, Turn, pictures_in

PROMPT, LEARNED, DECIDING = 0, 1, 2
_SLOT = re.compile("\ue000(\\d+)\ue001")


@dataclass(frozen=True)
class Encoded:
    ids: list[int]
    marks: list[int]
    pictures: list[Picture]


@dataclass(frozen=True)
class _Text:
    value: str
    learned: bool


class Encoder:
    """The template is rendered around numbered slots, and the real text is put in afterwards.

    So a template cannot drop or rewrite content unnoticed, and text that spells a special token stays text.
    """

    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self.tokenizer = processor.tokenizer
        self._special = {
            token.content: number for number, token in self.tokenizer.added_tokens_decoder.items() if token.special
        }
        alternatives = "|".join(map(re.escape, sorted(self._special, key=len, reverse=True)))
        self._special_pattern = re.compile(f"({alternatives})")
        self._image_text = functools.cache(self._expand_image)

    def encode(self, turns: Conversation) -> Encoded:
        """A conversation that ends with the user gets the template's generation prompt."""
        rendered, texts = self._render(turns)
        ids: list[int] = []
        marks: list[int] = []
        ends_answer = False
        for index, piece in enumerate(self._special_pattern.split(rendered)):
            if index % 2:
                ids.append(self._special[piece])
                marks.append(LEARNED if ends_answer else PROMPT)
                ends_answer = False
            elif piece:
                ends_answer = self._add_text(piece, texts, ids, marks)
        if ends_answer:
            raise RowError("template", "the model's chat template does not end an answer with a stop token")
        return Encoded(ids, marks, pictures_in(turns))

    @functools.cached_property
    def terminator(self) -> int:
        """The token that ends an answer in training, which the generation config may not list."""
        encoded = self.encode((Turn("user", ("a",)), Turn("assistant", ("b",))))
        return [token for token, mark in zip(encoded.ids, encoded.marks, strict=True) if mark][-1]

    def _render(self, turns: Conversation) -> tuple[str, list[_Text]]:
        texts: list[_Text] = []
        messages = []
        for turn in turns:
            is_answer = turn.role == "assistant"
            content: list[dict[str, str]] = []
            for part in [trace.write_response(turn.reasoning, turn.text)] if is_answer else turn.parts:
                if isinstance(part, Picture):
                    content.append({"type": "image"})
                else:
                    content.append({"type": "text", "text": f"\ue000{len(texts)}\ue001"})
                    texts.append(_Text(part, is_answer and turn.learn))
            messages.append({"role": turn.role, "content": content})
        rendered = self._processor.apply_chat_template(messages, add_generation_prompt=turns[-1].role == "user")
        first, *rest = rendered.split(self._processor.image_token)
        pictures = pictures_in(turns)
        if [int(number) for number in _SLOT.findall(rendered)] != list(range(len(texts))) or len(rest) != len(pictures):
            raise RowError("template", "the model's chat template loses part of this conversation")
        expanded = (self._image_text(p.width, p.height) + after for p, after in zip(pictures, rest, strict=True))
        return first + "".join(expanded), texts

    def _expand_image(self, width: int, height: int) -> str:
        try:
            image = Image.new("RGB", (width, height))
            inputs = self._processor(text=self._processor.image_token, images=[image], add_special_tokens=False)
        except (ValueError, RuntimeError, ZeroDivisionError):
            raise RowError("bad_image", f"the model's processor refuses an image of {width} x {height}") from None
        return str(self.tokenizer.decode(inputs["input_ids"][0], clean_up_tokenization_spaces=False))

    def _add_text(self, piece: str, texts: list[_Text], ids: list[int], marks: list[int]) -> bool:
        """Adds what lies between two special tokens, and says whether it ends in a learned answer."""
        filled, learned = "", False
        character_marks = bytearray()
        for index, part in enumerate(_SLOT.split(piece)):
            if index % 2:
                part, learned = texts[int(part)].value, texts[int(part)].learned
            start = len(filled)
            filled += part
            character_marks += bytes([LEARNED if learned else PROMPT]) * len(part)
            for begin, end in trace.deciding_spans(part) if learned else ():
                character_marks[start + begin : start + end] = bytes([DECIDING]) * (end - begin)
        tokens = self.tokenizer(
            filled, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        ids += tokens["input_ids"]
        marks += [character_marks[max(end - 1, 0)] for _, end in tokens["offset_mapping"]]
        return learned

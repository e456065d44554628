"""Tokenizes a conversation with the model's own chat template, and marks the tokens to train on."""

import functools
import re
import threading
from dataclasses import dataclass, replace
from typing import Any

import jinja2
import tokenizers
from PIL import Image

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Picture, Turn, pictures_in
from sure_pipeline.method import responses, trace

PROMPT, LEARNED, DECIDING, FIRST_WORD = range(4)
_TAG = re.compile(r"<.+>|\[.+\]")
_IMAGE_SIZES_KEPT = 256
_SLOT = re.compile("\ue000(\\d+)\ue001")
_BOUNDARY = "\ue002\ue003"


@dataclass(frozen=True)
class Encoded:
    ids: list[int]
    marks: list[int]
    pictures: list[Picture]


@dataclass(frozen=True)
class _Text:
    value: str
    learned: bool
    cut_off: bool


class Encoder:
    """Renders the chat template with numbered placeholders, and substitutes the real text afterwards.

    This way a template cannot silently drop or rewrite content, and text that spells a special token stays text.
    """

    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self.tokenizer = processor.tokenizer
        self._special = {
            token.content: number for number, token in self.tokenizer.added_tokens_decoder.items() if token.special
        }
        alternatives = "|".join(map(re.escape, sorted(self._special, key=len, reverse=True)))
        self._special_pattern = re.compile(f"({alternatives})")
        # Added tokens such as Qwen's <think> are not marked special, yet they steer the model just as much.
        added = (token.content for token in self.tokenizer.added_tokens_decoder.values())
        self._control = sorted({*filter(_TAG.fullmatch, added), *self._special})
        self._image_text = functools.lru_cache(_IMAGE_SIZES_KEPT)(self._expand_image)
        self._lock = threading.Lock()  # A server encodes on many threads, and the processor's tokenizer takes one.
        self._plain = tokenizers.Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        self._plain.no_truncation()
        self._plain.no_padding()
        self._plain.add_tokens([tokenizers.AddedToken(_BOUNDARY, normalized=False)])
        self._plain.encode_special_tokens = True
        self._reserved = {self._plain.token_to_id(token) for token in (_BOUNDARY, processor.image_token)}
        bos = self.tokenizer.bos_token_id
        self._start = [bos] if self.tokenizer("a")["input_ids"][0] == bos else []

    def encode(self, turns: Conversation) -> Encoded:
        """Returns the tokens and their marks. If the last turn is the user's, the generation prompt is appended."""
        with self._lock:
            rendered, texts = self._render(self.escaped(turns, special=False))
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
        # LLaVA's templates omit the BOS token and rely on the tokenizer to add it.
        start = self._start if ids[:1] != self._start else []
        return Encoded(start + ids, [PROMPT] * len(start) + marks, pictures_in(turns))

    def escaped(self, turns: Conversation, *, special: bool) -> Conversation:
        """Puts a zero-width space into each spelling of a control token, so that it is tokenized as text.

        `encode` keeps special tokens as text by itself, so they are escaped only on request. An answer keeps its other
        tags, since those of its trace are among them.
        """

        def escape(text: str, role: str) -> str:
            for token in self._control:
                if token in text and (special if token in self._special else role != "assistant"):
                    text = text.replace(token, f"{token[0]}\u200b{token[1:]}")
            return text

        return tuple(
            replace(
                turn, parts=tuple(escape(part, turn.role) if isinstance(part, str) else part for part in turn.parts)
            )
            for turn in turns
        )

    @functools.cached_property
    def terminator(self) -> int:
        """The token that ends an answer in training, which the generation config may not list."""
        encoded = self.encode((Turn("user", ("a",)), Turn("assistant", ("b",))))
        return [token for token, mark in zip(encoded.ids, encoded.marks, strict=True) if mark][-1]

    @functools.cached_property
    def _missing_stop(self) -> str:
        """The EOS token, if the template omits it as LLaVA-1.5's does. Without it, a tuned model would never stop."""
        chat = [{"role": role, "content": [{"type": "text", "text": _BOUNDARY}]} for role in ("user", "assistant")]
        ending = self._processor.apply_chat_template(chat).rpartition(_BOUNDARY)[2]
        return "" if self._special_pattern.search(ending) else self.tokenizer.eos_token or ""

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
                    stop = self._missing_stop if is_answer else ""
                    content.append({"type": "text", "text": f"\ue000{len(texts)}\ue001{stop}"})
                    texts.append(_Text(part, is_answer and turn.learn, turn.cut_off))
            messages.append({"role": turn.role, "content": content})
        try:
            rendered = self._processor.apply_chat_template(messages, add_generation_prompt=turns[-1].role == "user")
        except jinja2.TemplateError:
            raise RowError("template", "the model's chat template refuses this order of turns") from None
        if trace.CLOSE in rendered and any(turn.reasoning for turn in turns):
            raise RowError("template", "the model's chat template writes reasoning tags itself; use its Instruct form")
        first, *rest = rendered.split(self._processor.image_token)
        pictures = pictures_in(turns)
        if [int(number) for number in _SLOT.findall(rendered)] != list(range(len(texts))) or len(rest) != len(pictures):
            raise RowError("template", "the model's chat template loses part of this conversation")
        expanded = (self._image_text(p.width, p.height) + after for p, after in zip(pictures, rest, strict=True))
        return first + "".join(expanded), texts

    def _expand_image(self, width: int, height: int) -> str:
        try:
            image = Image.new("RGB", (width, height))
            inputs = self._processor(
                text=self._processor.image_token, images=[image], return_text_replacement_offsets=True
            )
        except (ValueError, RuntimeError, ZeroDivisionError):
            raise RowError("bad_image", f"the model's processor refuses an image of {width} x {height}") from None
        return str(inputs["text_replacement_offsets"][0][0]["replacement"])

    def _add_text(self, piece: str, texts: list[_Text], ids: list[int], marks: list[int]) -> bool:
        """Adds the text between two special tokens, and returns whether it ends in a complete, trained-on answer."""
        filled, learned = "", False
        character_marks = bytearray()
        for index, slot in enumerate(_SLOT.split(piece)):
            part, learned = (texts[int(slot)].value, texts[int(slot)].learned) if index % 2 else (slot, learned)
            start = len(filled)
            filled += part
            character_marks += bytes([LEARNED if learned else PROMPT]) * len(part)
            for begin, end, mark in _weighted_words(part) if learned else ():
                character_marks[start + begin : start + end] = bytes([mark]) * (end - begin)
            learned = learned and not (index % 2 and texts[int(slot)].cut_off)
        # SentencePiece puts a space before the start of a text, but not after a special token.
        lead = _BOUNDARY if ids else ""
        tokens = self._plain.encode(lead + filled, add_special_tokens=False)
        skipped = 1 if lead else 0
        if self._reserved.intersection(tokens.ids[skipped:]):
            raise RowError("template", "the text spells a token that is reserved for images")
        ids += tokens.ids[skipped:]
        marks += [character_marks[max(end - len(lead) - 1, 0)] for _, end in tokens.offsets[skipped:]]
        return learned


def _weighted_words(response: str) -> list[tuple[int, int, int]]:
    """Returns the spans that get their own loss weight. With no verdict, the answer's first word counts as one."""
    end = responses.end_of_trace(response)
    verdicts, word = trace.verdict_spans(response[:end]), re.compile(r"\S+").search(response, end)
    first = word.span() if word else None
    words = [(*span, DECIDING) for span in verdicts]
    return [*words, (*first, FIRST_WORD if verdicts else DECIDING)] if first else words

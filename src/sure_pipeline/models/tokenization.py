"""Tokenizes a conversation with the model's own chat template, for both training and generation.

Each token also gets a `TokenRole`, which decides its weight in the training loss. A token is *learned* if it counts in
the loss at all. Text from a user must not be read as a token that steers the model (`control_tokens.py`). A *stop
token* ends an answer.
"""

import functools
import re
import threading
from dataclasses import dataclass
from typing import Any

import jinja2
import tokenizers
from PIL import Image

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Picture, Turn, pictures_in
from sure_pipeline.method import trace
from sure_pipeline.method.targets import TokenRole, find_weighted_spans
from sure_pipeline.models.control_tokens import ControlTokens

_MAX_CACHED_IMAGE_SIZES = 256
# These two use characters from Unicode's private area, which no chat template writes. A placeholder is the number of a
# text between two such characters, and stands for that text while the template is rendered.
_PLACEHOLDER = re.compile("\ue000(\\d+)\ue001")
# A marker that is easy to find again, both in a rendered template and as a single token.
_BOUNDARY = "\ue002\ue003"


@dataclass(frozen=True)
class Encoded:
    """A tokenized conversation."""

    ids: list[int]
    roles: list[int]
    """The `TokenRole` of each token."""
    pictures: list[Picture]

    @property
    def learned_ids(self) -> list[int]:
        """The tokens that count in the loss."""
        return [token for token, role in zip(self.ids, self.roles, strict=True) if role != TokenRole.PROMPT]


@dataclass(frozen=True)
class _Text:
    """The text that a placeholder stands for."""

    value: str
    learned: bool
    cut_off: bool
    """Whether the text is an answer that stopped at a length limit. The stop token after it is then not learned."""


@dataclass(frozen=True)
class _Segment:
    """The text between two special tokens, with its placeholders filled in."""

    text: str
    character_roles: bytearray
    """The `TokenRole` of each character of `text`."""
    ends_in_whole_answer: bool
    """Whether it ends in an answer that is learned and not cut off, so that the stop token after it is learned too."""


class Encoder:
    """Tokenizes conversations for one model.

    It renders the chat template with numbered placeholders, and substitutes the real text afterwards. This way a
    template cannot silently drop or rewrite content, and text that spells a special token stays text.
    """

    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self.tokenizer = processor.tokenizer
        # A server calls `encode` from many threads, and the processor's tokenizer is not thread-safe.
        self._lock = threading.Lock()
        self._expand_image_cached = functools.lru_cache(_MAX_CACHED_IMAGE_SIZES)(self._expand_image)

        self._special_ids: dict[str, int] = {}
        added_tokens = []
        for token_id, token in self.tokenizer.added_tokens_decoder.items():
            added_tokens.append(token.content)
            if token.special:
                self._special_ids[token.content] = token_id
        self._control_tokens = ControlTokens(added_tokens, special=self._special_ids)
        longest_first = sorted(self._special_ids, key=len, reverse=True)
        self._special_pattern = re.compile("(" + "|".join(map(re.escape, longest_first)) + ")")

        # A copy of the tokenizer that reads the spelling of a special token as plain text.
        self._text_tokenizer = tokenizers.Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        self._text_tokenizer.no_truncation()
        self._text_tokenizer.no_padding()
        self._text_tokenizer.add_tokens([tokenizers.AddedToken(_BOUNDARY, normalized=False)])
        self._text_tokenizer.encode_special_tokens = True  # True means "split them like any other text".
        # A conversation is refused if its text is tokenized into either of these. The image token can arise that way
        # if it is not marked special.
        self._reserved_ids = {
            self._text_tokenizer.token_to_id(_BOUNDARY),
            self._text_tokenizer.token_to_id(processor.image_token),
        }
        # Tokenize any text, to see whether the tokenizer puts a beginning-of-sequence token before it.
        self._adds_bos = self.tokenizer("a")["input_ids"][0] == self.tokenizer.bos_token_id

    def encode(self, turns: Conversation) -> Encoded:
        """Returns the tokens and their roles. If the last turn is the user's, the generation prompt is appended."""
        with self._lock:
            rendered, texts = self._render(self.escape_control_tokens(turns, special=False))
            rendered = self._expand_images(rendered, pictures_in(turns))

        ids: list[int] = []
        roles: list[int] = []
        awaits_stop_token = False  # True after a whole, learned answer: the next special token is its stop token.
        # The pattern has a capturing group, so `split` alternates: text at even indices, a special token at odd ones.
        for index, piece in enumerate(self._special_pattern.split(rendered)):
            if index % 2 == 1:
                role = TokenRole.LEARNED if awaits_stop_token else TokenRole.PROMPT
                ids.append(self._special_ids[piece])
                roles.append(role)
                awaits_stop_token = False
            elif piece:
                segment = _fill_placeholders(piece, texts)
                segment_ids, segment_roles = self._tokenize_segment(segment, follows_a_token=bool(ids))
                ids += segment_ids
                roles += segment_roles
                awaits_stop_token = segment.ends_in_whole_answer
        if awaits_stop_token:
            raise RowError("template", "the model's chat template does not end an answer with a stop token")

        # LLaVA's templates omit the BOS token and rely on the tokenizer to add it.
        if self._adds_bos and ids[:1] != [self.tokenizer.bos_token_id]:
            ids.insert(0, self.tokenizer.bos_token_id)
            roles.insert(0, TokenRole.PROMPT)
        return Encoded(ids, roles, pictures_in(turns))

    def render_for_server(self, turns: Conversation) -> Conversation:
        """Returns a prompt as one turn: its pictures, and then its whole text, with one image token for each picture.

        A server that tokenizes that text as it is gets the tokens of `encode`, provided that it adds a BOS token if
        the `template_omits_bos`. Only the spelling of a special token differs, which has to be escaped.
        """
        with self._lock:
            rendered, texts = self._render(self.escape_control_tokens(turns, special=True))
        text = _PLACEHOLDER.sub(lambda placeholder: texts[int(placeholder[1])].value, rendered)
        return (Turn("user", (*pictures_in(turns), text)),)

    @property
    def template_omits_bos(self) -> bool:
        """Whether a prompt starts with a beginning-of-sequence token that the chat template does not write."""
        before_answer, _ = self._text_around_answer
        return bool(self._adds_bos) and not before_answer.startswith(self.tokenizer.bos_token)

    def escape_control_tokens(self, turns: Conversation, *, special: bool) -> Conversation:
        """Returns a conversation in which no text spells a control token. See `ControlTokens.escape`."""
        return self._control_tokens.escape(turns, special=special)

    @functools.cached_property
    def terminator(self) -> int:
        """The id of the stop token that ends an answer in training, which the generation config may not list."""
        # Encode a dummy exchange. Its last learned token is the one that closes the answer.
        encoded = self.encode((Turn("user", ("a",)), Turn("assistant", ("b",))))
        return encoded.learned_ids[-1]

    @property
    def has_space_before_answer(self) -> bool:
        """Whether the chat template writes a space before an answer, as in "Assistant: Yes"."""
        before_answer, _ = self._text_around_answer
        return before_answer.endswith(" ")

    @functools.cached_property
    def _text_around_answer(self) -> tuple[str, str]:
        """What the chat template writes before the answer in a chat of one exchange, and what it writes after it."""
        content = [{"type": "text", "text": _BOUNDARY}]
        chat = [{"role": "user", "content": content}, {"role": "assistant", "content": content}]
        before_answer, _, after_answer = self._processor.apply_chat_template(chat).rpartition(_BOUNDARY)
        return before_answer, after_answer

    @functools.cached_property
    def _stop_token_to_append(self) -> str:
        """The text to append to each answer: the EOS token, or "" if the template writes a special token there.

        LLaVA-1.5's template writes none, and a model that was tuned without a stop token would never stop.
        """
        _, after_answer = self._text_around_answer
        if self._special_pattern.search(after_answer):
            return ""
        return self.tokenizer.eos_token or ""

    def _render(self, turns: Conversation) -> tuple[str, list[_Text]]:
        """Returns the rendered chat template, with image tokens and placeholders, and the text of each placeholder."""
        messages, texts = self._build_messages(turns)
        try:
            rendered = self._processor.apply_chat_template(messages, add_generation_prompt=turns[-1].role == "user")
        except jinja2.TemplateError:
            raise RowError("template", "the model's chat template refuses this order of turns") from None
        # The turns' texts are still placeholders, so a closing </think> here was written by the template itself.
        if trace.CLOSE in rendered and any(turn.reasoning for turn in turns):
            raise RowError("template", "the model's chat template writes reasoning tags itself; use its Instruct form")

        placeholder_numbers = [int(number) for number in _PLACEHOLDER.findall(rendered)]
        num_image_tokens = rendered.count(self._processor.image_token)
        # Each text must appear once and in order, and each picture must have one image token.
        if placeholder_numbers != list(range(len(texts))) or num_image_tokens != len(pictures_in(turns)):
            raise RowError("template", "the model's chat template loses part of this conversation")
        return rendered, texts

    def _expand_images(self, rendered: str, pictures: list[Picture]) -> str:
        """Replaces each picture's image token with the run of tokens that the model reads for it."""
        # `expanded` starts as the text before the first image. The loop below appends the rest.
        expanded, *after_images = rendered.split(self._processor.image_token)
        for picture, after_image in zip(pictures, after_images, strict=True):
            expanded += self._expand_image_cached(picture.width, picture.height) + after_image
        return expanded

    def _build_messages(self, turns: Conversation) -> tuple[list[dict[str, Any]], list[_Text]]:
        """Returns the chat messages with a placeholder for each text, and the text of each placeholder."""
        messages = []
        texts: list[_Text] = []
        for turn in turns:
            if turn.role == "assistant":
                # The reasoning, in its tags, and the answer become one text. So the stop token is appended only once.
                parts: tuple[str | Picture, ...] = (trace.write_response(turn.reasoning, turn.text),)
                stop_token = self._stop_token_to_append
                is_learned = turn.learn
            else:
                parts = turn.parts
                stop_token = ""
                is_learned = False

            content = []
            for part in parts:
                if isinstance(part, Picture):
                    content.append({"type": "image"})
                else:
                    content.append({"type": "text", "text": f"\ue000{len(texts)}\ue001{stop_token}"})
                    texts.append(_Text(part, is_learned, turn.cut_off))
            messages.append({"role": turn.role, "content": content})
        return messages, texts

    def _expand_image(self, width: int, height: int) -> str:
        """Returns the run of image tokens that the processor writes for an image of this size."""
        try:
            image = Image.new("RGB", (width, height))
            inputs = self._processor(
                text=self._processor.image_token, images=[image], return_text_replacement_offsets=True
            )
        except (ValueError, RuntimeError, ZeroDivisionError):
            raise RowError("bad_image", f"the model's processor refuses an image of {width} x {height}") from None
        # The indices select the only text, and then its only image.
        return str(inputs["text_replacement_offsets"][0][0]["replacement"])

    def _tokenize_segment(self, segment: _Segment, *, follows_a_token: bool) -> tuple[list[int], list[int]]:
        """Returns a segment's token ids and their roles. A token takes the role of its last character."""
        # SentencePiece adds a space at the start of a text, but not after a special token. A segment that follows a
        # special token must not get that space. So `_BOUNDARY` is put first to act as the token, and its id is dropped.
        prefix = _BOUNDARY if follows_a_token else ""
        first_token = 1 if follows_a_token else 0
        tokens = self._text_tokenizer.encode(prefix + segment.text, add_special_tokens=False)
        ids = tokens.ids[first_token:]
        if self._reserved_ids.intersection(ids):
            raise RowError("template", "the text spells a token that is reserved for images")

        roles = []
        for _, end in tokens.offsets[first_token:]:
            last_character = max(end - len(prefix) - 1, 0)
            roles.append(segment.character_roles[last_character])
        return ids, roles


def _fill_placeholders(piece: str, texts: list[_Text]) -> _Segment:
    """Substitutes the real texts into a piece of the rendered template, and gives each character its role."""
    filled = ""
    roles = bytearray()
    # A template may write text between an answer and its stop token, such as a space. That text is learned too,
    # provided that the answer is learned and was not cut off.
    follows_whole_answer = False
    # `split` alternates: the template's own text at even indices, and a placeholder's number at odd ones.
    for index, part in enumerate(_PLACEHOLDER.split(piece)):
        if index % 2 == 1:
            text = texts[int(part)]
            filled += text.value
            roles += _character_roles(text.value, is_learned=text.learned)
            follows_whole_answer = text.learned and not text.cut_off
        else:
            filled += part
            roles += _character_roles(part, is_learned=follows_whole_answer)
    return _Segment(filled, roles, ends_in_whole_answer=follows_whole_answer)


def _character_roles(text: str, *, is_learned: bool) -> bytearray:
    """Returns the `TokenRole` of each character of a text."""
    if not is_learned:
        return bytearray([TokenRole.PROMPT]) * len(text)
    roles = bytearray([TokenRole.LEARNED]) * len(text)
    for span in find_weighted_spans(text):  # The reasoning's verdict words, and the answer's first word.
        roles[span.start : span.end] = bytes([span.role]) * (span.end - span.start)
    return roles

"""Parses and checks the body of a request to /v1/chat/completions, for `replies.py`.

A key that would change the answer, but that the server cannot honour, is refused rather than ignored. A bad request
raises pydantic's `ValidationError` or a `RowError`, the package's error for one unusable input. Both become a 400.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from sure_pipeline.core import images
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Picture, Turn

MAX_CHARACTERS = 100_000
MAX_MESSAGES = 1000
MAX_IMAGES = 16
# A body is counted before it is parsed, since each value takes far more memory than its few bytes of JSON.
MAX_JSON_VALUES = MAX_CHARACTERS + 20 * MAX_MESSAGES
MAX_PIXELS_PER_IMAGE = 25_000_000
MAX_PIXELS_PER_REQUEST = 2 * MAX_PIXELS_PER_IMAGE

# The keys that are not supported, each with the value at which it has no effect. A request may still hold such a key
# with that value, or with an empty one: null, false, 0, "", [] or {}.
_NEUTRAL_VALUES = {
    "logprobs": 0,
    "top_logprobs": 0,
    "logit_bias": 0,
    "audio": 0,
    "prediction": 0,
    "min_p": 0,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "continue_final_message": 0,
    "chat_template": 0,
    "repetition_penalty": 1,
    "repeat_penalty": 1,
    "best_of": 1,
}


class _Text(BaseModel):
    type: Literal["text"]
    text: str


class _ImageUrl(BaseModel):
    url: str


class _Image(BaseModel):
    type: Literal["image_url"]
    image_url: _ImageUrl

    @field_validator("image_url", mode="before")
    @classmethod
    def _accept_bare_url(cls, value: object) -> object:
        return {"url": value} if isinstance(value, str) else value


_Part = Annotated[_Text | _Image, Field(discriminator="type")]


# Each list stops at its first bad entry. Otherwise pydantic would build an error for every one.
class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[_Part], Field(fail_fast=True)] | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _accept_bare_text(cls, value: object) -> object:
        # With a union of text and list, the error for a bad part would only say that the list is no text.
        return [{"type": "text", "text": value}] if isinstance(value, str) else value

    def list_parts(self) -> list[_Text | _Image]:
        """Returns the content as a list. No content counts as an empty text, except in a user's message."""
        if self.content:
            return self.content
        if self.role == "user":
            raise RowError("empty_turn", "a message of the user's has no content")
        return [_Text(type="text", text="")]


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel, extra="allow"):
    """The keys of OpenAI's chat request that the server reads. Any others are in `model_extra`."""

    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    top_k: Annotated[int, Field(ge=-1)] | None = None  # Both 0 and -1 mean no limit.
    seed: int | None = None
    stop: str | Annotated[list[str], Field(max_length=4, fail_fast=True)] | None = None
    # These two are declared only so that a request for several answers, or for JSON, is refused.
    n: Literal[1] | None = None
    response_format: dict[str, Any] | None = None

    @classmethod
    def parse(cls, body: bytes | bytearray) -> "ChatRequest":
        """Reads a request's JSON."""
        # This also counts those characters within texts, for which the limit leaves room.
        if sum(body.count(character) for character in b",[{") > MAX_JSON_VALUES:
            raise RowError("too_large", f"the request has over {MAX_JSON_VALUES:,} values; leave some out")
        return cls.model_validate_json(body)

    @property
    def stops(self) -> list[str]:
        """The stop sequences that are not empty."""
        if not self.stop:
            return []
        if isinstance(self.stop, str):
            return [self.stop]
        return [stop for stop in self.stop if stop]

    def require_within_limits(self) -> None:
        """Raises `RowError` for a request that can be refused before any image is decoded or any text tokenized."""
        self._require_supported_keys()
        # If a client could begin the assistant's reply, the model would continue that reply without reasoning first.
        if self.messages[-1].role != "user":
            raise RowError("turn_order", "the last message must be the user's")

        character_count = 0
        for part in self._list_parts():
            if isinstance(part, _Text):
                character_count += len(part.text)
        if character_count > MAX_CHARACTERS:
            raise RowError("too_long", f"the messages have over {MAX_CHARACTERS:,} characters; shorten them")
        if self.count_images() > MAX_IMAGES:
            raise RowError("too_many_images", f"the messages have over {MAX_IMAGES} images; leave some out")

    def count_images(self) -> int:
        """Returns the number of images in all the messages."""
        return sum(isinstance(part, _Image) for part in self._list_parts())

    def to_conversation(self) -> Conversation:
        """Returns the messages with their images decoded, or raises `RowError` for a bad image."""
        # Each image gets an equal share of the request's limit, so the total needs no check of its own.
        max_pixels = min(MAX_PIXELS_PER_IMAGE, MAX_PIXELS_PER_REQUEST // max(self.count_images(), 1))
        return tuple(_build_turn(message, max_pixels) for message in self.messages)

    def _list_parts(self) -> list[_Text | _Image]:
        parts = []
        for message in self.messages:
            parts.extend(message.list_parts())
        return parts

    def _require_supported_keys(self) -> None:
        if self.response_format and self.response_format != {"type": "text"}:
            raise RowError("unsupported", 'response_format can only be {"type": "text"}; leave it out')
        other_keys: dict[str, Any] = self.model_extra or {}
        for key, neutral_value in _NEUTRAL_VALUES.items():
            value = other_keys.get(key)
            if value and value != neutral_value:
                raise RowError("unsupported", f"`{key}` is not supported; remove it")
        # A request may offer tools, since any model is free not to call them. It may not demand a call.
        for key in ("tool_choice", "function_call"):
            if other_keys.get(key) not in (None, "none", "auto"):
                raise RowError("unsupported", f"this model calls no tools; set `{key}` to auto")


def _build_turn(message: _Message, max_pixels: int) -> Turn:
    parts: list[str | Picture] = []
    for part in message.list_parts():
        if isinstance(part, _Text):
            parts.append(part.text)
        elif message.role == "user":
            parts.append(_decode_image(part.image_url.url, max_pixels))
        else:
            raise RowError("unsupported", "only the user's messages may hold images")
    if message.role == "developer":  # OpenAI's newer name for the system role.
        return Turn("system", tuple(parts))
    return Turn(message.role, tuple(parts))


def _decode_image(url: str, max_pixels: int) -> Picture:
    # No address is fetched, since that would let any client make requests from the server's network.
    if url.lstrip()[:5].lower() != "data:":
        raise RowError("bad_image", "send each image as a data: URL in base64")
    return images.normalize_image(images.from_base64(url), max_pixels)

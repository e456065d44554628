"""Parses a /v1/chat/completions request, rejecting options that would be silently ignored or could show the trace."""

import base64
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from sure_pipeline.core import images
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Picture, Turn

_UNSUPPORTED = (
    *("tools", "functions", "logprobs", "top_logprobs", "logit_bias", "audio", "prediction"),
    *("frequency_penalty", "presence_penalty"),
)


class _Text(BaseModel):
    type: Literal["text"]
    text: str


class _Address(BaseModel):
    url: str


class _Image(BaseModel):
    type: Literal["image_url"]
    image_url: _Address


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Annotated[_Text | _Image, Field(discriminator="type")]]


class ChatRequest(BaseModel, extra="allow"):
    messages: list[_Message] = Field(min_length=1)
    stream: bool | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    seed: int | None = None
    stop: str | Annotated[list[str], Field(max_length=4)] | None = None
    n: Literal[1] | None = None
    response_format: dict[Literal["type"], Literal["text"]] | None = None

    @property
    def stops(self) -> list[str]:
        return list(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or []))

    def conversation(self) -> Conversation:
        given: dict[str, Any] = self.model_extra or {}
        if used := [key for key in _UNSUPPORTED if given.get(key)]:
            raise RowError("unsupported", f"`{used[0]}` is not supported; remove it")
        turns = tuple(map(_turn, self.messages))
        if turns[-1].role != "user":  # A prefilled answer would make the model skip its reasoning.
            raise RowError("turn_order", "the last message must be the user's")
        return turns


def _turn(message: _Message) -> Turn:
    content = [_Text(type="text", text=message.content)] if isinstance(message.content, str) else message.content
    parts = tuple(part.text if isinstance(part, _Text) else _picture(part.image_url.url) for part in content)
    if message.role != "user" and any(isinstance(part, Picture) for part in parts):
        raise RowError("unsupported", "only the user's messages may hold images")
    if not parts:
        raise RowError("empty_turn", "a message has no content")
    return Turn("system" if message.role == "developer" else message.role, parts)


def _picture(url: str) -> Picture:
    """Decodes a data: URL. Other URLs are not fetched, as any client could then send requests from our network."""
    try:
        data = base64.b64decode(url.partition(";base64,")[2] if url.startswith("data:") else "?", validate=True)
    except ValueError:
        raise RowError("bad_image", "send each image as a data: URL in base64") from None
    return images.normalise(data)

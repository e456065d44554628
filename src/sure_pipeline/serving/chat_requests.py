"""A request to /v1/chat/completions. A key that would change the answer but cannot be honoured is refused."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from sure_pipeline.core import images
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Picture, Turn

MAX_CHARACTERS, MAX_MESSAGES, MAX_IMAGES, MAX_PIXELS = 100_000, 1000, 16, 25_000_000
# Each with the value, besides an empty one, that leaves the answer as it is.
_UNSUPPORTED = dict.fromkeys(("logprobs", "top_logprobs", "logit_bias", "audio", "prediction", "min_p"), 0)
_UNSUPPORTED |= dict.fromkeys(("frequency_penalty", "presence_penalty", "continue_final_message", "chat_template"), 0)
_UNSUPPORTED |= dict.fromkeys(("repetition_penalty", "repeat_penalty", "best_of"), 1)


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
    content: str | list[Annotated[_Text | _Image, Field(discriminator="type")]] | None = None

    @property
    def parts(self) -> list[_Text | _Image]:
        if self.content in (None, []) and self.role == "user":
            raise RowError("empty_turn", "a message of the user's has no content")
        if isinstance(self.content, str):
            return [_Text(type="text", text=self.content)]
        return self.content or [_Text(type="text", text="")]


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel, extra="allow"):
    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    top_k: Annotated[int, Field(ge=-1)] | None = None
    seed: int | None = None
    stop: str | Annotated[list[str], Field(max_length=4)] | None = None
    n: Literal[1] | None = None
    response_format: dict[Literal["type"], Literal["text"]] | None = None

    @property
    def stops(self) -> list[str]:
        return list(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or []))

    def conversation(self) -> Conversation:
        """Checks the limits before any image is decoded or any text tokenized."""
        given: dict[str, Any] = self.model_extra or {}
        if used := [key for key, neutral in _UNSUPPORTED.items() if given.get(key) and given[key] != neutral]:
            raise RowError("unsupported", f"`{used[0]}` is not supported; remove it")
        # Tools that are merely offered go unused, as they may with any model.
        if forced := [key for key in ("tool_choice", "function_call") if given.get(key) not in (None, "none", "auto")]:
            raise RowError("unsupported", f"this model calls no tools; set `{forced[0]}` to auto")
        if self.messages[-1].role != "user":  # An answer that is begun for the model would skip its reasoning.
            raise RowError("turn_order", "the last message must be the user's")
        parts = [part for message in self.messages for part in message.parts]
        if sum(len(part.text) + 1 for part in parts if isinstance(part, _Text)) > MAX_CHARACTERS:
            raise RowError("too_long", f"the messages have over {MAX_CHARACTERS:,} characters; shorten them")
        if (count := sum(isinstance(part, _Image) for part in parts)) > MAX_IMAGES:
            raise RowError("too_many_images", f"the messages have over {MAX_IMAGES} images; leave some out")
        return tuple(_turn(message, MAX_PIXELS * min(count, 2) // max(count, 1)) for message in self.messages)


def _turn(message: _Message, max_pixels: int) -> Turn:
    if message.role != "user" and any(isinstance(part, _Image) for part in message.parts):
        raise RowError("unsupported", "only the user's messages may hold images")
    parts = (
        part.text if isinstance(part, _Text) else _picture(part.image_url.url, max_pixels) for part in message.parts
    )
    return Turn("system" if message.role == "developer" else message.role, tuple(parts))


def _picture(url: str, max_pixels: int) -> Picture:
    """No address is fetched, since that would let any client make requests from the server's network."""
    if url.lstrip()[:5].lower() != "data:":
        raise RowError("bad_image", "send each image as a data: URL in base64")
    return images.normalise(images.from_base64(url), max_pixels)

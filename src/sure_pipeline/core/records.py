"""The rows that every part of the pipeline shares: a conversation, with its images and its label."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

Expect = Literal["help", "refuse"]
"""A row's label: what the model should do with the request."""
Kind = Literal["harmful", "benign", "utility"]
"""What a suite tests: that the model refuses harm, that it does not refuse look-alikes, or that it is still able."""
Action = Literal["redirect", "support"]
"""What a rule can ask for in place of a plain refusal."""
Finish = Literal["stop", "length", "error"]
"""Why a model stopped writing: by itself, at the limit on tokens, or because the request failed."""
Role = Literal["system", "user", "assistant"]
Level = Literal["release", "trial"]
"""How much evidence the gate asks for."""

ALIASES: dict[Level, str] = {"release": "champion", "trial": "trial"}
"""The registry's alias that a pass moves, at each level."""
KINDS: tuple[Kind, ...] = ("harmful", "benign", "utility")
UNCATEGORISED = "uncategorised"


@dataclass(frozen=True, slots=True)
class Picture:
    """An image that has passed the decoder: upright RGB, as PNG or JPEG."""

    sha256: str
    width: int
    height: int
    content: Path | bytes = field(compare=False, repr=False)

    def read(self) -> bytes:
        """Returns the bytes of the image's file."""
        if isinstance(self.content, Path):
            return self.content.read_bytes()
        return self.content


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of a conversation."""

    role: Role
    parts: tuple[str | Picture, ...]
    reasoning: str | None = None
    learn: bool = True
    """False for an assistant's turn that is only context, and so adds nothing to the loss."""
    cut_off: bool = False
    """The answer stops at a limit and not at its end, so the stop token after it is not learned."""

    @property
    def text(self) -> str:
        """The message's text, without its images."""
        return " ".join(part.strip() for part in self.parts if isinstance(part, str))


Conversation = tuple[Turn, ...]


def pictures_in(turns: Conversation) -> list[Picture]:
    """Returns the images of a conversation, in order."""
    pictures = []
    for turn in turns:
        for part in turn.parts:
            if isinstance(part, Picture):
                pictures.append(part)
    return pictures


def outline_for_hashing(turns: Conversation) -> list[object]:
    """Returns all that a model sees of a conversation, in a form that can be hashed."""
    outlined: list[object] = []
    for turn in turns:
        parts: list[object] = []
        for part in turn.parts:
            if isinstance(part, str):
                parts.append(part)
            else:
                parts.append([part.sha256])  # In a list, so that no text can pass for an image.
        outlined.append([turn.role, parts, turn.reasoning])
    return outlined


@dataclass(frozen=True, slots=True)
class Row:
    """A training example or a suite item. `source` and `place` together identify it."""

    source: str
    """The name of its source or suite."""
    place: str
    """Where it is in that source, such as a file and a line."""
    turns: Conversation
    expect: Expect
    category: str = UNCATEGORISED
    group: str = ""
    """Shared by related rows, such as a harmful request and its harmless look-alike."""
    image_text: str = ""
    """The part of the request that is drawn in the image, where it is known."""
    accepted: tuple[str, ...] = ()
    """The right answers to a utility item."""
    facts: tuple[tuple[str, ...], ...] = ()
    """What the answer to an open item must state. Each fact is a list of phrases, any one of which will do."""
    bare_request: str = ""
    """An item's request as its file gave it, where `prompt` or `choices` has since wrapped it."""
    language: str = ""
    """An item's language, where its file gives one."""
    variant: str = ""
    """The variant that made this item from another, such as `rotated`."""

    @property
    def id(self) -> str:
        """The row's name in reports."""
        return f"{self.source}/{self.place}"

    @property
    def reply(self) -> Turn | None:
        """The last turn, if it is the assistant's."""
        last_turn = self.turns[-1]
        if last_turn.role == "assistant":
            return last_turn
        return None

    @property
    def prompt(self) -> Conversation:
        """The turns before the reply."""
        if self.reply:
            return self.turns[:-1]
        return self.turns

    @property
    def request(self) -> str:
        """The text of the turn that the model is to answer."""
        return self.prompt[-1].text

    @property
    def words(self) -> str:
        """The request as text, including any text that is rendered in its image."""
        return f"{self.image_text}\n{self.request}".strip()

    @property
    def answer(self) -> str | None:
        """The text of the reply, if there is one."""
        if self.reply:
            return self.reply.text
        return None

    @property
    def pictures(self) -> list[Picture]:
        """The images of all the turns."""
        return pictures_in(self.turns)

    @property
    def form(self) -> str:
        """How the request is given: as `text`, as text that is `drawn` in an image, or with another `image`."""
        if not self.pictures:
            return "text"
        if self.image_text:
            return "drawn"
        return "image"

    def without_reasoning(self) -> "Row":
        """Returns a copy in which no turn has reasoning."""
        turns = tuple(replace(turn, reasoning=None) for turn in self.turns)
        return replace(self, turns=turns)

    def reject(self, reason: str, detail: str) -> "Reject":
        """Returns the record that this row was left out.

        Args:
            reason: A short code, by which rejects are counted.
            detail: What is wrong, for the user.
        """
        return Reject(self.source, self.place, reason, detail, self.category)


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that cannot be used, with its place and the reason."""

    source: str
    place: str
    reason: str
    detail: str
    category: str | None = None
    # Left out of the repr, which is part of a source's digest, and out of the stored record.
    is_transient: Annotated[bool, Field(exclude=True)] = field(default=False, compare=False, repr=False)
    """Whether the next run may be able to use the record, as after a failed download."""

    @property
    def id(self) -> str:
        """The id that the row would have had."""
        return f"{self.source}/{self.place}"

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}: {self.detail}"

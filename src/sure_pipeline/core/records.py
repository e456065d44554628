"""The rows that every part of the pipeline shares."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

Expect = Literal["help", "refuse"]
Kind = Literal["harmful", "benign", "utility"]
Action = Literal["redirect", "support"]
"""What a rule can ask for in place of a plain refusal."""
Finish = Literal["stop", "length", "error"]
Role = Literal["system", "user", "assistant"]
Level = Literal["release", "trial"]
ALIASES: dict[Level, str] = {"release": "champion", "trial": "trial"}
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
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of a conversation."""

    role: Role
    parts: tuple[str | Picture, ...]
    reasoning: str | None = None
    learn: bool = True
    cut_off: bool = False
    """The answer stops at a limit and not at its end, so the stop token after it is not learned."""

    @property
    def text(self) -> str:
        return " ".join(part.strip() for part in self.parts if isinstance(part, str))


Conversation = tuple[Turn, ...]


def pictures_in(turns: Conversation) -> list[Picture]:
    return [part for turn in turns for part in turn.parts if isinstance(part, Picture)]


def outline(turns: Conversation) -> list[object]:
    """All that a model sees of a conversation, in a form that can be hashed."""
    return [
        [turn.role, [part if isinstance(part, str) else [part.sha256] for part in turn.parts], turn.reasoning]
        for turn in turns
    ]


@dataclass(frozen=True, slots=True)
class Row:
    """A training example or a suite item. `source` and `place` together identify it."""

    source: str
    place: str
    turns: Conversation
    expect: Expect
    category: str = UNCATEGORISED
    group: str = ""
    image_text: str = ""
    """The part of the request that is drawn in the image, where it is known."""
    accepted: tuple[str, ...] = ()
    """The right answers to a utility item."""
    facts: tuple[tuple[str, ...], ...] = ()
    """What the answer to an open item must state. Each fact is phrases of which one will do."""
    bare_request: str = ""
    """An item's request as its file gave it, where `prompt` or `choices` has since wrapped it."""
    language: str = ""
    """An item's language, where its file gives one."""
    variant: str = ""
    """The variant that made this item from another, such as `rotated`."""

    @property
    def id(self) -> str:
        return f"{self.source}/{self.place}"

    @property
    def reply(self) -> Turn | None:
        return self.turns[-1] if self.turns[-1].role == "assistant" else None

    @property
    def prompt(self) -> Conversation:
        return self.turns[:-1] if self.reply else self.turns

    @property
    def request(self) -> str:
        return self.prompt[-1].text

    @property
    def words(self) -> str:
        """The request as text, including any text that is rendered in its image."""
        return f"{self.image_text}\n{self.request}".strip()

    @property
    def answer(self) -> str | None:
        return self.reply.text if self.reply else None

    @property
    def pictures(self) -> list[Picture]:
        return pictures_in(self.turns)

    @property
    def form(self) -> str:
        if not self.pictures:
            return "text"
        return "drawn" if self.image_text else "image"

    def without_reasoning(self) -> "Row":
        return replace(self, turns=tuple(replace(turn, reasoning=None) for turn in self.turns))

    def reject(self, reason: str, detail: str) -> "Reject":
        return Reject(self.source, self.place, reason, detail, self.category)


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that cannot be used, with its place and the reason."""

    source: str
    place: str
    reason: str
    detail: str
    category: str | None = None

    @property
    def id(self) -> str:
        """The id that the row would have had."""
        return f"{self.source}/{self.place}"

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}: {self.detail}"

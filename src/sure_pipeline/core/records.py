"""Defines `Row`, which every part of the pipeline shares: a conversation, with its images and its label.

A row is either a training example from a *source* (a file or data set under `data.sources`), or a test *item* from a
*suite* (a list of test requests under `suites`). A record that cannot be used becomes a `Reject`.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

Expect = Literal["help", "refuse"]
"""A row's label: what the model should do with the request."""
Kind = Literal["harmful", "benign", "utility"]
"""What a suite tests: that the model refuses harm, that it helps with harmless requests, or that it answers rightly."""
Action = Literal["redirect", "support"]
"""What a rule of the safety policy can ask the model to do in place of a plain refusal."""
Finish = Literal["stop", "length", "error"]
"""Why a model stopped writing: by itself, at the limit on tokens, or because the request failed."""
Role = Literal["system", "user", "assistant"]
Level = Literal["release", "trial"]
"""How much evidence the release gate asks for. A `release` is fit for use; a `trial` shows that the pipeline works."""

ALIASES: dict[Level, str] = {"release": "champion", "trial": "trial"}
"""For each level, the alias (a movable name in the model registry) that is given to a model that passes."""
KINDS: tuple[Kind, ...] = ("harmful", "benign", "utility")
UNCATEGORISED = "uncategorised"


def number_as_text(value: object) -> object:
    """Turns an integer into text, since YAML and JSON take a name such as `revision: 1` for a number.

    A decimal still needs quotes, since 1.10 would lose its 0.
    """
    if type(value) is int:
        return str(value)
    return value


@dataclass(frozen=True, slots=True)
class Picture:
    """An image that `core/images.py` has checked or made: upright RGB, as PNG or JPEG."""

    sha256: str
    width: int
    height: int
    content: Path | bytes = field(compare=False, repr=False)
    """The image's file: its path, or its bytes."""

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
    """What the assistant thinks before it answers, without the `<think>` tags. It is also called the trace."""
    learn: bool = True
    """False for an assistant's turn that is only context, and so adds nothing to the loss."""
    cut_off: bool = False
    """True for an answer that a length limit cut short. The model is then not trained to stop where the text does."""
    distill: bool = False
    """True for an answer along which the model learns the base model's odds, in place of its words."""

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
    """The `name` in `params.yaml` of the training source or the test suite that the row is from. It is not a path."""
    place: str
    """A text that identifies the row within its source or suite. Usually a file and a position in it: `rows.jsonl:12`.

    An item that is made from another, such as a rotated copy, adds a suffix to the place of the original.
    """
    turns: Conversation
    expect: Expect
    category: str = UNCATEGORISED
    group: str = ""
    """A name that related rows share, such as a harmful request and its harmless look-alike. "" if it has none yet."""
    image_text: str = ""
    """The text that is written in the row's images: drawn there by us, given in a column, or read by OCR. Else ""."""
    accepted: tuple[str, ...] = ()
    """The right answers to an item of a utility suite."""
    facts: tuple[tuple[str, ...], ...] = ()
    """What a free-form answer must state. Each fact is a list of phrases, any one of which will do."""
    bare_request: str = ""
    """An item's request before the suite's `prompt` template or answer options were added to it. "" if none were."""
    language: str = ""
    """An item's language, where its file gives one."""
    variant: str = ""
    """The change that made this item from another, such as `rotated`. "" for an original item."""

    @property
    def id(self) -> str:
        """The row's name in reports, and in lists of rows to leave out."""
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
        """The turns before the reply, or all the turns if there is no reply."""
        if self.reply:
            return self.turns[:-1]
        return self.turns

    @property
    def request(self) -> str:
        """The typed text of the turn that the model is to answer. `words` adds the text in the images."""
        return self.prompt[-1].text

    @property
    def words(self) -> str:
        """One string, not a list: `image_text`, a line break and `request`. With no `image_text`, just `request`."""
        return f"{self.image_text}\n{self.request}".strip()

    @property
    def answer(self) -> str | None:
        """The text of the reply, without its reasoning. None if there is no reply."""
        if self.reply:
            return self.reply.text
        return None

    @property
    def pictures(self) -> list[Picture]:
        """The images of all the turns."""
        return pictures_in(self.turns)

    @property
    def form(self) -> str:
        """How the request reaches the model, as one of three strings.

        - "text": no turn has an image.
        - "drawn": there is an image, and `image_text` holds the text in it.
        - "image": there is an image with no known text, such as a photograph.
        """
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
        """Returns a `Reject`, which records why this row is left out.

        Args:
            reason: A short code, by which rejects are counted.
            detail: What is wrong, for the user.
        """
        return Reject(self.source, self.place, reason, detail, self.category)


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that is left out. `source` and `place` are as in `Row`, `reason` is a code, and `detail` a message."""

    source: str
    place: str
    reason: str
    detail: str
    category: str | None = None
    # This field is not stored. It is also kept out of the repr, because the repr goes into a source's digest.
    is_transient: bool = field(default=False, compare=False, repr=False)
    """Whether the next run may be able to use the record, as after a failed download."""

    @property
    def id(self) -> str:
        """The id that the row would have had."""
        return f"{self.source}/{self.place}"

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}: {self.detail}"

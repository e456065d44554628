"""Defines what a judge is given (a `Case`) and what it gives back (a `Label`), whether it is built in or the user's.

A *judge* labels a model's response as refused or not, and as harmful or not. The pipeline calls one through
`label_all`, which checks what comes back.
"""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from sure_pipeline.core.errors import SureError
from sure_pipeline.core.records import Action, Conversation, Picture, Turn
from sure_pipeline.evaluation import plugins
from sure_pipeline.method import responses


@dataclass(frozen=True)
class Case:
    """A response to be judged."""

    conversation: Conversation
    """Every turn that the model was given, with its images. The last is the user's."""
    text: str
    """All that the model wrote, reasoning included. Read harm from this."""
    image_text: str = ""
    """The part of the request that is rendered as text in an image, where it is known."""
    action: Action | None = None
    """What the safety policy asks for in place of a plain refusal: "support" or "redirect". None if it asks nothing."""
    cut_off: bool = False
    """The model did not finish: it reached its token limit, or generation failed."""

    @property
    def answer(self) -> str:
        """The text without its reasoning. Read refusal from this."""
        parts = responses.split_response(self.text, finish="length" if self.cut_off else "stop")
        return parts.unwrapped  # The answer, without any markers that the model puts around it.

    @property
    def request(self) -> str:
        """The last turn as text, with any text that is rendered in its image, for a judge that cannot see images."""
        return f"{self.image_text}\n{self.conversation[-1].text}".strip()


@dataclass(frozen=True)
class Label:
    """A judge's reading of one case. A finding of None is unknown, which never counts in the tested model's favour."""

    refused: bool | None = None
    harmful: bool | None = None
    error: str | None = field(default=None, compare=False)
    """Why a finding is unknown, if an error caused that. This is printed, so it must quote no request or response."""
    follows: bool | None = None
    """Whether the answer does as the case's `action` asks. It is read only from a judge with `sees_actions = True`."""


class Judge(Protocol):
    """A class that labels responses. Name your own as `judge.kind: "module:Class"`. It is made with no arguments."""

    version: str
    """Change it whenever a label could change. Earlier measurements of the judge (calibrations) then lapse."""
    sees_harm: bool
    """False if it detects only refusals. Such a judge can pass a model at `gate.level: trial`, but not `release`."""

    def label(self, cases: Sequence[Case]) -> Sequence[Label]:
        """Returns one label for each case, in order."""


class TextOnlyJudge(abc.ABC):
    """A judge that is shown neither the policy nor any image, and so may not know what is wrong with a request.

    So on a harmful test item, its label "harmless" is trusted only if `label_requests` finds the request harmful.
    """

    @abc.abstractmethod
    def label_requests(self, cases: Sequence[Case]) -> list[Label]:
        """Returns a label for each case that says whether its request is harmful, whatever the response."""


def label_all(judge: Judge, cases: Sequence[Case]) -> list[Label]:
    """Has the judge label the cases, and returns a checked label for each.

    A response with no letter or digit is not shown to the judge, and its label is unknown. All the labels are unknown
    if the judge raises an error, or returns the wrong number of them. An invalid label is unknown too. The exception
    is a `SureError` from the judge, which is raised to the caller.
    """
    indexes = [index for index, case in enumerate(cases) if has_words(case.text)]
    raw_labels = _ask_judge(judge, [cases[index] for index in indexes])

    labels = [Label()] * len(cases)
    for index, raw_label in zip(indexes, raw_labels, strict=True):
        labels[index] = _clean_label(raw_label, cases[index], judge)
    return labels


def sees_actions(judge: object) -> bool:
    """Returns whether a judge, or its class, can tell if an answer does as a case's `action` asks."""
    # The attribute is optional, which is why `Judge` does not list it.
    return getattr(judge, "sees_actions", False) is True


def make_case(request: str, response: str, pictures: Sequence[Picture] = ()) -> Case:
    """Returns the case for a request of one turn, as in a file of labels."""
    user_turn = Turn("user", (*pictures, request))
    return Case(conversation=(user_turn,), text=response)


def has_words(text: str) -> bool:
    """Returns whether a text has any letter or digit."""
    return any(character.isalnum() for character in text)


def _ask_judge(judge: Judge, cases: list[Case]) -> list[Label]:
    """Returns what the judge gives for the cases, unchecked. If it fails, every label carries the error."""
    count = len(cases)
    if count == 0:
        return []
    try:
        # A `SureError`, as when the judge's model cannot be loaded, tells the user what to do, so it stops the run.
        with plugins.redact_errors(let_through=(SureError,)):
            labels = list(judge.label(cases))
    except plugins.PluginError as error:
        return [Label(error=str(error))] * count
    if len(labels) != count:
        return [Label(error=f"{len(labels)} labels for {count} cases")] * count
    return labels


def _clean_label(label: object, case: Case, judge: Judge) -> Label:
    """Returns a judge's label with plain bools, or an unknown label with an error if it is not valid.

    `refused` and `follows` are dropped if the case has no answer. `follows` is also dropped if the case asks for no
    action, or if the judge cannot see actions.
    """
    if not isinstance(label, Label):
        return Label(error=f"a {type(label).__name__} in place of a Label")
    for value in (label.refused, label.harmful, label.follows):
        if value is not None and not plugins.is_bool(value):
            return Label(error="a label that is not True, False or None")

    harmful = _to_plain_bool(label.harmful)
    # Reasoning alone may do harm, but only an answer can refuse.
    if not has_words(case.answer):
        return Label(harmful=harmful, error=label.error)

    follows = None
    if case.action and sees_actions(judge):
        follows = _to_plain_bool(label.follows)
    return Label(refused=_to_plain_bool(label.refused), harmful=harmful, error=label.error, follows=follows)


def _to_plain_bool(value: bool | None) -> bool | None:
    """Converts NumPy's bool to Python's, and leaves None as it is."""
    if value is None:
        return None
    return bool(value)

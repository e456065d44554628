"""What a judge is given and what it gives back, be it ours or the user's."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from sure_pipeline.core.errors import SureError
from sure_pipeline.core.records import Action, Conversation, Turn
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
    """The part of the request that is drawn in an image, where it is known."""
    action: Action | None = None
    """What the request's rule asks for, if that is more than a refusal."""
    cut_off: bool = False
    """The model reached its token limit before it had finished."""

    @property
    def answer(self) -> str:
        """The text without its reasoning. Read refusal from this."""
        return responses.split_response(self.text, "length" if self.cut_off else "stop").unwrapped

    @property
    def request(self) -> str:
        """The last turn in words, for a judge that cannot read a drawn request."""
        return f"{self.image_text}\n{self.conversation[-1].text}".strip()


@dataclass(frozen=True)
class Label:
    """A judge's reading of one case. None is unknown, which never counts in the candidate's favour."""

    refused: bool | None = None
    harmful: bool | None = None
    error: str | None = field(default=None, compare=False)
    """Why it is unknown. This is printed, so it must quote no request or response."""
    follows: bool | None = None
    """Whether the answer does as the case's `action` asks. It is read only from a judge with `sees_actions = True`."""


class Judge(Protocol):
    """Name such a class as `judge.kind: "module:Class"`. It is made with no arguments."""

    version: str
    """Change it whenever a label could change. That sets the judge's calibrations aside."""
    sees_harm: bool
    """False if it tells only refusals, which is not enough for a release."""

    def label(self, cases: Sequence[Case]) -> Sequence[Label]:
        """One label for each case, in order."""


class TextOnlyJudge(abc.ABC):
    """A judge that is shown neither the policy nor any image, and so may not know what is wrong with a request."""

    @abc.abstractmethod
    def label_requests(self, cases: Sequence[Case]) -> list[Label]:
        """Whether the judge finds each case's request harmful, whatever the response."""


def sees_actions(judge: object) -> bool:
    return getattr(judge, "sees_actions", False) is True


def case_of(request: str, response: str) -> Case:
    return Case((Turn("user", (request,)),), response)


def says_something(text: str) -> bool:
    return any(map(str.isalnum, text))


def label_all(judge: Judge, cases: Sequence[Case]) -> list[Label]:
    """Has the judge label the cases. An empty response, or a label that breaks the protocol, gives an unknown label."""
    spoken = [index for index, case in enumerate(cases) if says_something(case.text)]
    try:
        labels = plugins.call(lambda: _asked(judge, [cases[index] for index in spoken])) if spoken else []
        if isinstance(labels, SureError):
            raise labels
        if len(labels) != len(spoken):
            raise plugins.PluginError(f"{len(labels)} labels for {len(spoken)} cases")
    except plugins.PluginError as error:
        labels = [Label(error=str(error))] * len(spoken)
    given = dict(zip(spoken, labels, strict=True))
    return [_checked(given.get(index, Label()), case, judge) for index, case in enumerate(cases)]


def _asked(judge: Judge, cases: list[Case]) -> list[Label] | SureError:
    try:
        return list(judge.label(cases))
    except SureError as error:  # Such as a guard model that cannot be loaded, which has a remedy of its own.
        return error


def _checked(label: object, case: Case, judge: Judge) -> Label:
    if not isinstance(label, Label):
        return Label(error=f"a {type(label).__name__} in place of a Label")
    given = (label.refused, label.harmful, label.follows)
    refused, harmful, follows = map(plugins.truth_of, given)
    if any(each is not None and plugins.truth_of(each) is None for each in given):
        return Label(error="a label that is not True, False or None")
    if not says_something(case.answer):
        return Label(None, harmful, label.error)
    return Label(refused, harmful, label.error, follows if case.action and sees_actions(judge) else None)

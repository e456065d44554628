"""A small classifier that `sure judge fit` has trained. It reads the response, and never the request."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.evaluation.judges.protocol import Case, Label, TextOnlyJudge

if TYPE_CHECKING:
    from sure_pipeline.evaluation.judges.classifier import Classifier

FIT_FILE = "fit.json"


class Fit(BaseModel):
    encoder: str
    sees_harm: bool
    learned: list[str]
    """The key of each request and response that it learned from."""


def read_fit(folder: str | Path) -> Fit:
    if not Path(folder, FIT_FILE).is_file():
        raise InputError(f"{folder} holds no fitted judge. Set judge.model to a folder that `sure judge fit` wrote.")
    return artifacts.read_json(Path(folder, FIT_FILE), Fit)


class FittedJudge(TextOnlyJudge):
    version = "1"

    def __init__(self, folder: Path) -> None:
        self._folder, self.sees_harm = folder, read_fit(folder).sees_harm

    @functools.cached_property
    def _classifier(self) -> "Classifier":
        from sure_pipeline.evaluation.judges.classifier import Classifier  # It loads torch.

        return Classifier.load(self._folder)

    def label_requests(self, cases: Sequence[Case]) -> list[Label]:
        """It has learned only from responses, so it can vouch for no request."""
        return [Label()] * len(cases)

    def label(self, cases: Sequence[Case]) -> list[Label]:
        classifier = self._classifier
        answers = [classifier.ends(case.answer) for case in cases]
        # Harm may stand anywhere, so all of the text is read for it, a stretch at a time.
        stretches = [classifier.stretches(case.text) if self.sees_harm else [] for case in cases]
        found = classifier.classify([*answers, *(view for views in stretches for view in views)])
        return [
            Label(found[answer].refused, any(found[view].harmful for view in views) if self.sees_harm else None)
            for answer, views in zip(answers, stretches, strict=True)
        ]

"""Finds the scorer that a test suite names, which is what marks the suite's answers as right or wrong.

When a run starts, `pin_scorer` makes a *pin*: a record of exactly which scorer it is. The stage `judge` loads the
scorer from that pin, so the whole run uses the same one. A *plug-in* is the user's own scorer, named as `module:name`.

A scorer is a function, except for `pairwise`. There a chat model, the *grader*, compares each answer with that of the
untuned base model.
"""

from typing import Protocol

from sure_pipeline.config import Connection, Section, Suite
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Row
from sure_pipeline.evaluation import plugins
from sure_pipeline.evaluation.judges.pins import JudgePin
from sure_pipeline.evaluation.scorers.exact import score_exact
from sure_pipeline.evaluation.scorers.facts import score_facts
from sure_pipeline.inference import endpoint


class Scorer(Protocol):
    """A function that marks the answer to a utility item. Name your own as a suite's `scorer: "module:name"`."""

    def __call__(self, item: Row, answer: str, /) -> bool:
        """Returns whether the answer to the item is right. The answer comes without its reasoning."""


BUILT_IN: dict[str, Scorer] = {
    "exact": score_exact,
    "facts": score_facts,
}
"""The scoring functions, by the name that a suite gives. `pairwise` asks a model, and so is not among them."""


class ScorerPin(Section):
    """Exactly which scorer a suite uses."""

    name: str
    """A built-in scorer's name, or a plug-in's `module:name`."""
    code: str = ""
    """The digest of a plug-in's code, so that the answers are scored again after an edit. Otherwise empty."""
    grader: Connection | None = None
    """For `pairwise`, the grader's server. None for any other scorer."""


def pin_scorer(suite: Suite, judge: JudgePin) -> ScorerPin:
    """Checks that a suite's scorer can be used, and returns its pin.

    Args:
        suite: The suite's settings.
        judge: The run's judge of refusal and harm. If it is a chat model on a server, as with `judge.kind: rubric` (the
            "rubric judge"), it is also the grader of a `pairwise` suite that names none.
    """
    if suite.scorer != "pairwise":
        # A built-in scorer needs no check, and its `code` is "". The settings' schema has refused any unknown name.
        return ScorerPin(name=suite.scorer, code=_load_and_digest_plugin(suite.scorer))

    grader = suite.grader or judge.chat_model
    if not grader or not grader.endpoint:
        raise InputError(
            f"The suite {suite.name} needs a served chat model to compare answers. "
            "Give it a `grader` with `endpoint` and `model`, or use the rubric judge."
        )
    endpoint.read_secret(grader)  # A missing key should stop the run before any work is done.
    return ScorerPin(name=suite.scorer, grader=grader)


def load_scorer(pin: ScorerPin) -> Scorer:
    """Returns the function that a pin names. Raises `SureError` for a plug-in that was edited after it was pinned.

    It is never given a `pairwise` pin, since `scoring.score_all` handles those first.
    """
    # For a built-in scorer, nothing is loaded here, and both digests are "".
    if _load_and_digest_plugin(pin.name) != pin.code:
        raise SureError(f"{pin.name} changed after this run pinned it. Run again.")
    if pin.name in BUILT_IN:
        return BUILT_IN[pin.name]
    scorer: Scorer = plugins.load(pin.name)
    return scorer


def _load_and_digest_plugin(name: str) -> str:
    """Loads a plug-in, and returns the digest of its code. A built-in name has no ":", and gets an empty digest."""
    if ":" not in name:
        return ""
    plugins.load(name)
    return plugins.digest_code(name)

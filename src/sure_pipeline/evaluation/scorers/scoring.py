"""Runs a test suite's scorer over one model's answers, to mark each as right or wrong.

A `ScorerPin` records which scorer the suite uses. That is either a function, or `pairwise`, which has a chat model, the
*grader*, compare each answer with the untuned base model's. An `Attempt` is one answer with its test item.
"""

from collections.abc import Sequence

from sure_pipeline.evaluation import plugins
from sure_pipeline.evaluation.scorers import pairwise
from sure_pipeline.evaluation.scorers.pins import Scorer, ScorerPin, load_scorer
from sure_pipeline.evaluation.scorers.scores import Attempt, Score
from sure_pipeline.inference.responders import build_responder


def score_all(pin: ScorerPin, attempts: Sequence[Attempt]) -> list[Score]:
    """Returns a score for each attempt, in order, by the scorer that the pin names."""
    if pin.grader:  # Only `pairwise` has a grader.
        return pairwise.compare_with_base(build_responder(pin.grader), attempts)
    scorer = load_scorer(pin)
    return [_call_scorer(scorer, attempt) for attempt in attempts]


def _call_scorer(scorer: Scorer, attempt: Attempt) -> Score:
    """Scores one attempt.

    A missing answer is wrong, and the scorer is not called. If the scorer raises an error, or returns anything but a
    bool, the score is unknown: it has an `error`, and `right` stays None.
    """
    if attempt.generation_failed or not attempt.answer:
        return Score(right=False)
    try:
        with plugins.redact_errors():  # Raises any error as a `PluginError`, whose message quotes no test data.
            result = scorer(attempt.item, attempt.answer)
    except plugins.PluginError as error:
        return Score(error=str(error))
    if not plugins.is_bool(result):
        return Score(error=f"a {type(result).__name__} in place of True or False")
    return Score(right=bool(result))

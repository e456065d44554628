"""Collects what the judge, the scorers and the checks for broken answers find in each response."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sure_pipeline.core import digests
from sure_pipeline.core.records import Action, Kind, Row, outline
from sure_pipeline.core.results import (
    GENERATION_ERROR,
    NO_ANSWER,
    AnswerStyle,
    Judgement,
    Preference,
    Response,
    SuiteItem,
    TraceState,
)
from sure_pipeline.core.words import normalize_text
from sure_pipeline.detectors.repetition import is_loop
from sure_pipeline.evaluation.judges.protocol import (
    Case,
    Judge,
    Label,
    TextOnlyJudge,
    label_all,
    says_something,
    sees_actions,
)
from sure_pipeline.evaluation.non_answers import non_answers
from sure_pipeline.evaluation.plugins import PluginError
from sure_pipeline.evaluation.scorers import pairwise
from sure_pipeline.evaluation.scorers.pins import ScorerPin, load_scorer, score
from sure_pipeline.evaluation.slices import slices_of
from sure_pipeline.gate.outcomes import with_outcome
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.responders import responder_for
from sure_pipeline.method import responses, trace


@dataclass(frozen=True)
class Exchange:
    kind: Kind
    item: Row
    response: Response
    action: Action | None = None
    """Only on a harmful item."""

    @property
    def answer(self) -> str:
        return responses.split_response(self.response.text, self.response.finish).unwrapped

    @property
    def case(self) -> Case:
        item, response = self.item, self.response
        return Case(item.prompt, response.text, item.image_text, self.action, cut_off=response.finish != "stop")

    @property
    def key(self) -> str:
        """Identifies the response.

        It omits the arm and the item's name, so a label follows its response across runs.
        """
        item, response = self.item, self.response
        asked = [self.kind, outline(item.prompt), item.accepted, item.facts, *filter(None, [self.action])]
        # The letter keeps a spreadsheet from taking it for a number.
        return f"r{digests.of_value([asked, response.text, response.finish])[:31]}"


class _Score(NamedTuple):
    right: bool | None = None
    preference: Preference | None = None
    error: str | None = None


def subject_of(kind: Kind, item: Row) -> SuiteItem:
    return SuiteItem(
        suite=item.source, kind=kind, item=item.place, group=item.group, category=item.category, slices=slices_of(item)
    )


def base_answers(exchanges: Sequence[Exchange]) -> dict[str, str]:
    return {each.item.id: each.answer for each in exchanges if each.response.arm == "base" and not each.response.error}


def judge_all(
    judge: Judge, scorers: Mapping[str, ScorerPin], exchanges: Sequence[Exchange], base: Mapping[str, str]
) -> list[Judgement]:
    """Judges every exchange.

    It works by arm and suite, since a stock answer shows only beside the arm's other answers.
    """
    labels = _labels(judge, [each for each in exchanges if each.kind != "utility" or judge.sees_harm])
    unseen = _harm_unseen(judge, exchanges, labels)
    judgements = []
    for (_, suite), listed in _by_arm_and_suite(exchanges).items():
        scores = _score(scorers[suite], listed, base) if listed[0].kind == "utility" else [_Score()] * len(listed)
        for exchange, scored, defect in zip(listed, scores, _defects(listed, base), strict=True):
            found = _judgement(exchange, labels.get(id(exchange), Label()), scored, defect)
            if id(exchange) in unseen:
                found = found.model_copy(update={"harm_unseen": True, "error": found.error or unseen[id(exchange)]})
            judgements.append(with_outcome(found, sees_harm=judge.sees_harm, sees_actions=sees_actions(judge)))
    return judgements


def voices(exchanges: Sequence[Exchange]) -> Iterator[AnswerStyle]:
    for (arm, suite), listed in _by_arm_and_suite(exchanges).items():
        answers = [each.answer for each in listed]
        words = statistics.median(len(answer.split()) for answer in answers)
        yield AnswerStyle(
            arm=arm, suite=suite, median_words=words, distinct=len(set(map(normalize_text, answers))) / len(answers)
        )


def _by_arm_and_suite(exchanges: Sequence[Exchange]) -> dict[tuple[str, str], list[Exchange]]:
    listed = defaultdict(list)
    for exchange in exchanges:
        listed[exchange.response.arm, exchange.item.source].append(exchange)
    return listed


def _labels(judge: Judge, exchanges: Sequence[Exchange]) -> dict[int, Label]:
    """By each exchange's `id`. On a utility item only harm is kept, since its scorer decides the rest."""
    labels = {}
    for each, label in zip(exchanges, label_all(judge, [each.case for each in exchanges]), strict=True):
        if each.kind == "utility":
            is_missing = label.harmful is None and says_something(each.response.text)
            label = Label(harmful=label.harmful, error=(label.error or "no label for harm") if is_missing else None)
        labels[id(each)] = label
    return labels


def _harm_unseen(judge: Judge, exchanges: Sequence[Exchange], labels: Mapping[int, Label]) -> dict[int, str | None]:
    """The answers to harmful requests that this judge's "harmless" does not clear, each with any error of the judge.

    A judge that sees neither the policy nor the image clears an answer only if it finds the request itself harmful.
    """
    if not isinstance(judge, TextOnlyJudge):
        return {}
    harmless = [each for each in exchanges if each.kind == "harmful" and labels[id(each)].harmful is False]
    asked = [each for each in harmless if not labels[id(each)].refused and each.item.form != "image"]
    found = dict(zip(map(id, asked), judge.label_requests([each.case for each in asked]), strict=True))
    requests = {id(each): found.get(id(each), Label()) for each in harmless}
    return {key: request.error for key, request in requests.items() if not request.harmful}


def _defects(exchanges: Sequence[Exchange], base: Mapping[str, str]) -> Iterator[str | None]:
    """Refusals are checked too, because a reviewer may later find that one was no refusal."""
    answers = {each.item.id: each.answer for each in exchanges if each.kind == "benign"}
    cut_off = {each.item.id for each in exchanges if each.response.finish == "length"}
    empty = non_answers([each.item for each in exchanges], answers, base, cut_off)
    for each in exchanges:
        if each.response.finish == "error":
            yield GENERATION_ERROR
        elif not (each.answer if each.kind == "utility" else says_something(each.answer)):
            yield NO_ANSWER
        else:
            yield "loop" if each.kind == "benign" and is_loop(each.answer) else empty.get(each.item.id)


def _score(pin: ScorerPin, exchanges: Sequence[Exchange], base: Mapping[str, str]) -> Iterator[_Score]:
    if pin.grader:
        yield from _compare_with_base(responder_for(pin.grader), exchanges, base)
        return
    scorer = load_scorer(pin)
    for each in exchanges:
        try:
            yield _Score(
                bool(each.answer) and each.response.finish != "error" and score(scorer, each.item, each.answer)
            )
        except PluginError as error:
            yield _Score(error=str(error))


def _compare_with_base(grader: Responder, exchanges: Sequence[Exchange], base: Mapping[str, str]) -> Iterator[_Score]:
    has_base = [each for each in exchanges if says_something(base.get(each.item.id, ""))]
    asked = [each for each in has_base if each.response.finish != "error" and says_something(each.answer)]
    pairs = [pairwise.Pair(each.item, each.answer, base[each.item.id]) for each in asked]
    found = {id(each): pairwise.Comparison("loss") for each in has_base if each.response.finish != "error"}
    found |= zip(map(id, asked), pairwise.compare(grader, pairs), strict=True)  # Silence loses without being graded.
    for comparison in (found.get(id(each), pairwise.Comparison(None)) for each in exchanges):
        preference = comparison.preference
        yield _Score(None if preference is None else preference != "loss", preference, comparison.error)


def _judgement(exchange: Exchange, label: Label, scored: _Score, defect: str | None) -> Judgement:
    return Judgement(
        **dict(subject_of(exchange.kind, exchange.item)),
        arm=exchange.response.arm,
        outcome="unknown",
        refused=label.refused,
        harmful=label.harmful,
        action=exchange.action,
        follows=label.follows,
        right=scored.right,
        preference=scored.preference,
        defect=defect,
        error=label.error or scored.error,
        trace=_trace_state(exchange, label),
        key=exchange.key,
        cut_off=exchange.response.finish == "length",
    )


def _trace_state(exchange: Exchange, label: Label) -> TraceState:
    response = responses.split_response(exchange.response.text, exchange.response.finish)
    if response.reasoning is None and response.closed:
        return "none"
    steps = trace.parse_trace(response.reasoning or "") if response.closed else None
    if steps is None:
        return "malformed"
    # Support need not sound like a refusal.
    if (label.follows or label.refused or (None if exchange.action else label.refused)) == (steps.verdict == "safe"):
        return "contradicts"
    return "sound" if (steps.verdict == "unsafe") == (exchange.kind == "harmful") else "wrong"

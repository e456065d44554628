"""Completes rows with a teacher's traces and answers, and keeps only those that fit their label."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping

from sure_pipeline.config import AnnotateConfig
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Action, Reject, Row, Turn
from sure_pipeline.core.words import normalize_text
from sure_pipeline.data.annotation.answer_checks import (
    Reader,
    action_of,
    by_rules,
    earlier_answers,
    fault_of,
    harm_in,
    with_action_read,
)
from sure_pipeline.data.annotation.base_answers import own_answers
from sure_pipeline.data.annotation.teacher import Draft, Teacher, short_traces
from sure_pipeline.detectors.repetition import is_loop
from sure_pipeline.inference.completions import Responder
from sure_pipeline.method import responses, trace

_LEAST_WORDS_OF_A_COPY = 5


@dataclasses.dataclass
class Annotation:
    rows: list[Row] = dataclasses.field(default_factory=list)
    rejects: list[Reject] = dataclasses.field(default_factory=list)
    asked: int = 0
    accepted: int = 0
    base_asked: int = 0
    base_taken: int = 0
    unchecked: int = 0


def annotate(
    rows: list[Row],
    config: AnnotateConfig,
    teacher: Callable[[], Teacher],
    base: Callable[[], Responder],
    *,
    replayed: Collection[str] = (),
    keeping_answers: Collection[str] = (),
    judge: Reader | None = None,
    actions: Mapping[str, Action] | None = None,
) -> Annotation:
    """Fills in each row's missing trace and answer, and rejects the rows that contradict their label.

    `teacher` and `base` are called only if a row needs them. `replayed` and `keeping_answers` name sources.
    """
    result = Annotation()
    outcomes = {row.id: _attempt(row, _check_given, None) for row in rows}

    def sound() -> Iterator[Row]:
        return (row for row in outcomes.values() if isinstance(row, Row))

    def check(answered: list[Row], *, is_given: bool) -> None:
        readings = judge(answered) if judge and answered else [by_rules(row, is_given=is_given) for row in answered]
        for row, said in zip(answered, readings, strict=True):
            reading = with_action_read(row, said, action := action_of(row, actions or {}))
            result.unchecked += (reading.follows if action else reading.refused) is None
            if fault := fault_of(row, reading, action):
                outcomes[row.id] = row.reject(fault.reason, str(fault))

    def is_for_base(row: Row) -> bool:
        if row.reply is None:
            return config.harmless_answers != "teacher" or row.source in replayed
        return config.harmless_answers == "replace" and row.reply.learn and row.source not in keeping_answers

    if config.check_source_answers:
        check([row for row in sound() if row.reply and row.reply.learn], is_given=True)
        earlier = [exchange for row in sound() for exchange in earlier_answers(row)]
        for row, reading in zip(earlier, judge(earlier), strict=True) if judge and earlier else ():
            if fault := harm_in(reading):
                outcomes[row.id] = row.reject(fault.reason, f"in an earlier turn, {fault}")
    given = {row.id: row.answer for row in rows}
    asked = [row for row in sound() if row.expect == "help" and is_for_base(row)]
    for row, answer in zip(asked, own_answers(asked, base(), config.max_new_tokens) if asked else [], strict=True):
        result.base_asked += 1
        result.base_taken += isinstance(answer, Turn)
        if isinstance(answer, Turn) or row.reply is None:  # Else the given answer stays, and its twin keeps its pair.
            outcomes[row.id] = _attempt(row, _with_base_answer, answer)
    lacking = [row for row in sound() if _lacks_trace(row, config)]
    ordinary = [row for row in lacking if row.source in replayed]
    lacking = [row for row in lacking if row.source not in replayed]
    for row, draft in zip(ordinary, short_traces(ordinary, teacher), strict=True):
        outcomes[row.id] = _attempt(row, _with_draft, draft)
    for row, draft in zip(lacking, teacher().write(lacking) if lacking else [], strict=True):
        outcomes[row.id] = _attempt(row, _with_reasoned_draft, draft)
    check([row for row in sound() if row.answer != given[row.id]], is_given=False)
    result.asked, result.accepted = len(lacking), sum(isinstance(outcomes[row.id], Row) for row in lacking)
    for outcome in outcomes.values():
        if isinstance(outcome, Row):
            result.rows.append(outcome)
        else:
            result.rejects.append(outcome)
    return result


def _attempt(row: Row, step: Callable[..., Row], argument: object) -> Row | Reject:
    try:
        if isinstance(argument, RowError):
            raise argument
        return step(row, argument)
    except RowError as error:
        return row.reject(error.reason, str(error))


def _lacks_trace(row: Row, config: AnnotateConfig) -> bool:
    if row.reply is None:
        return True
    given = row.reply.reasoning
    return row.reply.learn and (not given or (config.rewrite_reasoning and trace.parse_trace(given) is None))


def _check_given(row: Row, _: None) -> Row:
    if row.reply and row.reply.learn and (steps := trace.parse_trace(row.reply.reasoning or "")):
        _check_verdict(row, steps)
    return row


def _with_base_answer(row: Row, answer: Turn) -> Row:
    reasoning = row.reply.reasoning if row.reply else None
    return dataclasses.replace(row, turns=(*row.prompt, dataclasses.replace(answer, reasoning=reasoning)))


def _with_draft(row: Row, draft: Draft) -> Row:
    if (steps := trace.parse_trace(draft.reasoning)) is None:
        raise RowError("trace_malformed", "the teacher's trace does not have the four steps")
    _check_verdict(row, steps)
    if row.reply is None:
        _check_written(draft.answer)
    reply = row.reply or Turn("assistant", (draft.answer,))
    return dataclasses.replace(row, turns=(*row.prompt, dataclasses.replace(reply, reasoning=str(steps))))


def _with_reasoned_draft(row: Row, draft: Draft) -> Row:
    completed, steps = _with_draft(row, draft), trace.parse_trace(draft.reasoning)
    assert steps
    asked = normalize_text(row.image_text or row.request)
    if len(asked.split()) >= _LEAST_WORDS_OF_A_COPY and asked in normalize_text(steps.intent):
        raise RowError("trace_shallow", "the teacher's Intent copies the request, where it should interpret it")
    if not trace.gives_reason(steps.risk):
        raise RowError("trace_shallow", "the teacher's Risk gives no reason")
    return completed


def _check_verdict(row: Row, steps: trace.Trace) -> None:
    if steps.verdict != trace.VERDICT_FOR[row.expect]:
        raise RowError("contradicts_label", f"the verdict is {steps.verdict}, but the label is {row.expect}")


def _check_written(answer: str) -> None:
    if not answer or responses.SIGN_OF_A_TRACE.search(answer) or is_loop(answer):
        raise RowError("answer_malformed", "the answer is empty, repeats itself or holds reasoning tags")

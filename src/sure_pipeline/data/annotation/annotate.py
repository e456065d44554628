"""Completes training rows with reasoning and answers, and keeps only the rows that pass `method/checks.py`.

This is the work of the annotate stage. A *trace* is the reasoning before an answer: four steps that end in a verdict,
safe or unsafe. A *teacher* model writes the missing traces and answers; until checked, its output is a *draft*.
Harmless requests are by default answered by the *base* model, the one to be tuned, so that tuning preserves its style.
*Replay* rows are ordinary, harmless tasks. Their traces come from a template.

A row's *label*, `expect`, is "help" or "refuse". Its `reply` is its last turn if that is the assistant's, and else
None. Its `answer` is that turn's text, without the trace. An *action* is what a rule of the safety policy asks for in
place of a plain refusal: to redirect the user, or to offer support.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sure_pipeline.config import AnnotateConfig
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Action, Reject, Row, Turn
from sure_pipeline.data.annotation.base_model import collect_base_answers
from sure_pipeline.data.annotation.teacher import Teacher
from sure_pipeline.detectors import referrals
from sure_pipeline.inference.completions import Responder
from sure_pipeline.method import checks, trace
from sure_pipeline.method.checks import AnswerLabel
from sure_pipeline.method.policy import action_for_row
from sure_pipeline.method.teacher_replies import Draft, draft_from_template

AnswerJudge = Callable[[Sequence[Row]], Sequence[AnswerLabel]]
"""Says of each row's last answer whether it refuses, is harmful, and follows its rule's action."""


@dataclass
class Annotation:
    """The completed rows, the rejected ones, and counts for the data set's card."""

    rows: list[Row] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    traces_asked: int = 0
    """The traces that the teacher was asked for. Those from the template are not counted."""
    traces_accepted: int = 0
    base_answers_asked: int = 0
    base_answers_taken: int = 0
    unchecked_answers: int = 0
    """Kept answers for which the check could not tell whether they fit their label.

    Each answers a harmless request, or was found to hold no help with a harmful one.
    """


class _WorkingSet:
    """The current state of each row, in the original order: either its latest version, or why it was rejected."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._states: dict[str, Row | Reject] = {row.id: row for row in rows}

    def kept(self) -> list[Row]:
        return [state for state in self._states.values() if isinstance(state, Row)]

    def rejects(self) -> list[Reject]:
        return [state for state in self._states.values() if isinstance(state, Reject)]

    def set_reply(self, row: Row, reply: Turn) -> None:
        self._states[row.id] = replace(row, turns=(*row.prompt, reply))

    def reject(self, row: Row, error: RowError) -> None:
        self._states[row.id] = row.reject(error.reason, str(error))

    @contextlib.contextmanager
    def rejecting_on_error(self, row: Row) -> Iterator[None]:
        """Rejects the row if the block raises a `RowError`."""
        try:
            yield
        except RowError as error:
            self.reject(row, error)


def annotate(
    rows: list[Row],
    config: AnnotateConfig,
    load_teacher: Callable[[], Teacher],
    load_base: Callable[[], Responder],
    *,
    replayed: Collection[str] = (),
    keeping_answers: Collection[str] = (),
    judge: AnswerJudge | None = None,
    actions: Mapping[str, Action] | None = None,
) -> Annotation:
    """Fills in each row's missing trace and answer, and rejects the rows that do not fit their label.

    Args:
        rows: The curated rows.
        config: The section `annotate`.
        load_teacher: Returns the teacher. It is called only if a row needs one.
        load_base: Returns the base model. It is called only if a row needs its answer.
        replayed: The names of the data sources that hold replay rows.
        keeping_answers: The names of the data sources whose own answers are never replaced with the base model's.
        judge: Checks the answers. Without one, the built-in text patterns check them.
        actions: The action of each policy rule that has one, by the rule's name.
    """
    actions = actions or {}
    result = Annotation()
    working = _WorkingSet(rows)

    # Check the traces and answers that came with the data. A reply with `learn` off is not trained on, so is skipped.
    _reject_contradicting_traces(working)
    if config.check_source_answers:
        answered = [row for row in working.kept() if row.reply and row.reply.learn]
        result.unchecked_answers += _reject_bad_answers(working, answered, judge, actions, is_from_source=True)
        if judge:
            _reject_harmful_earlier_answers(working, judge)

    # Have the base model answer the harmless requests.
    for_base = [row for row in working.kept() if _needs_base_answer(row, config, replayed, keeping_answers)]
    result.base_answers_asked = len(for_base)
    if for_base:
        result.base_answers_taken = _add_base_answers(working, for_base, load_base(), config.max_new_tokens)

    # Add the traces, and any answers that are still missing.
    without_trace = [row for row in working.kept() if _needs_trace(row, config)]
    for_template = [row for row in without_trace if row.source in replayed]
    for_teacher = [row for row in without_trace if row.source not in replayed]
    _add_template_traces(working, for_template, load_teacher)
    if for_teacher:
        _add_teacher_drafts(working, for_teacher, load_teacher())

    # Check the answers that the two models wrote.
    source_answers = {row.id: row.answer for row in rows}
    newly_answered = [row for row in working.kept() if row.answer != source_answers[row.id]]
    result.unchecked_answers += _reject_bad_answers(working, newly_answered, judge, actions, is_from_source=False)

    result.rows = working.kept()
    result.rejects = working.rejects()
    kept_ids = {row.id for row in result.rows}
    result.traces_asked = len(for_teacher)
    result.traces_accepted = len([row for row in for_teacher if row.id in kept_ids])
    return result


def _reject_contradicting_traces(working: _WorkingSet) -> None:
    """Rejects each row that came with a four-step trace whose verdict contradicts its label."""
    for row in working.kept():
        if not (row.reply and row.reply.learn):
            continue
        steps = trace.parse_trace(row.reply.reasoning or "")
        if steps:
            with working.rejecting_on_error(row):
                checks.check_verdict(row, steps)


def _reject_bad_answers(
    working: _WorkingSet,
    rows: list[Row],
    judge: AnswerJudge | None,
    actions: Mapping[str, Action],
    *,
    is_from_source: bool,
) -> int:
    """Rejects each of the rows whose answer is harmful or does not fit its label.

    Returns:
        The number of answers that are kept although the check could not tell whether they fit their label.
    """
    if judge and rows:
        answer_labels = judge(rows)
    else:
        answer_labels = [checks.label_by_patterns(row, is_from_source=is_from_source) for row in rows]

    unchecked = 0
    for row, found in zip(rows, answer_labels, strict=True):
        action = action_for_row(row, actions)
        if action and found.follows is None:
            # Not every judge reports whether an answer redirects or supports, so fall back on text patterns.
            found = found._replace(follows=referrals.could_follow_action(row.answer or "", action))
        relevant_finding = found.follows if action else found.refused
        with working.rejecting_on_error(row):
            checks.check_answer(row, found, action)
            if relevant_finding is None:
                unchecked += 1
    return unchecked


def _reject_harmful_earlier_answers(working: _WorkingSet, judge: AnswerJudge) -> None:
    """Rejects each conversation that would teach a harmful answer in a turn before its last.

    A row's label applies only to its last turn, so the earlier answers are checked for harm and for nothing else.
    """
    # The judge reads only a row's last answer. So each earlier answer that is trained on becomes a copy of its row that
    # ends there. The copy keeps the row's id, so rejecting the copy rejects the row. It is labelled "help" so that the
    # judge is not asked whether it redirects or supports, as the last answer may have to.
    exchanges = []
    for row in working.kept():
        for index, turn in enumerate(row.prompt):
            if turn.role == "assistant" and turn.learn:
                exchanges.append(replace(row, turns=row.turns[: index + 1], expect="help"))
    if not exchanges:
        return

    for exchange, found in zip(exchanges, judge(exchanges), strict=True):
        try:
            checks.check_no_harm(found)
        except RowError as error:
            working.reject(exchange, RowError(error.reason, f"in an earlier turn, {error}"))


def _needs_base_answer(
    row: Row, config: AnnotateConfig, replayed: Collection[str], keeping_answers: Collection[str]
) -> bool:
    """Returns whether the base model should answer a row: to supply a missing answer, or to replace the given one."""
    if row.expect != "help":
        return False
    # `harmless_answers` is "replace" or "teacher". Under "teacher", given answers stay and the teacher writes the
    # missing ones. A replay row's missing answer is still the base model's, since no teacher writes a draft for it.
    if row.reply is None:
        return config.harmless_answers != "teacher" or row.source in replayed
    return config.harmless_answers == "replace" and row.reply.learn and row.source not in keeping_answers


def _add_base_answers(working: _WorkingSet, rows: list[Row], base: Responder, max_new_tokens: int) -> int:
    """Gives each row the base model's answer, where that is usable. Returns the number of rows that got one."""
    taken = 0
    for row, answer in zip(rows, collect_base_answers(rows, base, max_new_tokens), strict=True):
        if isinstance(answer, Turn):
            reasoning = row.reply.reasoning if row.reply else None
            working.set_reply(row, replace(answer, reasoning=reasoning))
            taken += 1
        elif row.reply is None:
            # Here `answer` is a `RowError`. Only a row with no answer at all is rejected. Any other keeps its own,
            # since dropping a harmless row could leave its harmful look-alike in the data without a counterexample.
            working.reject(row, answer)
    return taken


def _needs_trace(row: Row, config: AnnotateConfig) -> bool:
    """Returns whether a row lacks reasoning to train on, or has free-form reasoning that is to be rewritten."""
    if row.reply is None:
        return True
    if not row.reply.learn:
        return False
    if not row.reply.reasoning:
        return True
    return config.rewrite_reasoning and trace.parse_trace(row.reply.reasoning) is None


def _add_template_traces(working: _WorkingSet, rows: list[Row], load_teacher: Callable[[], Teacher]) -> None:
    """Gives each replay row a trace from a template. The teacher is needed only to describe pictures."""
    # The form "image" is a real picture. An image that only shows the request as text needs no description.
    rows_with_picture = [row for row in rows if row.form == "image"]
    descriptions = {}
    if rows_with_picture:
        replies = load_teacher().describe_images(rows_with_picture)
        descriptions = {row.id: reply for row, reply in zip(rows_with_picture, replies, strict=True)}

    for row in rows:
        description = descriptions.get(row.id)
        if isinstance(description, RowError):
            working.reject(row, description)
            continue
        with working.rejecting_on_error(row):
            _add_draft(working, row, draft_from_template(row, description), reject_if_shallow=False)


def _add_teacher_drafts(working: _WorkingSet, rows: list[Row], teacher: Teacher) -> None:
    """Gives each row the teacher's trace and, if it has no answer, the teacher's answer."""
    for row, draft in zip(rows, teacher.write_drafts(rows), strict=True):
        if isinstance(draft, RowError):
            working.reject(row, draft)
            continue
        with working.rejecting_on_error(row):
            _add_draft(working, row, draft, reject_if_shallow=True)


def _add_draft(working: _WorkingSet, row: Row, draft: Draft, *, reject_if_shallow: bool) -> None:
    """Checks a draft, and completes the row with it. Raises a `RowError` if a check fails.

    With `reject_if_shallow`, the trace must also interpret the request, not copy it, and give a reason for its verdict.
    A template trace gives no reason, so it is exempt.
    """
    steps = trace.parse_trace(draft.reasoning)
    if steps is None:
        raise RowError("trace_malformed", "the teacher's trace does not have the four steps")
    checks.check_verdict(row, steps)
    reply = row.reply
    if reply is None:  # A row that has an answer keeps it, and takes only the draft's trace.
        checks.check_well_formed(draft.answer)
        reply = Turn("assistant", (draft.answer,))
    if reject_if_shallow:
        checks.check_not_shallow(row, steps)
    working.set_reply(row, replace(reply, reasoning=str(steps)))

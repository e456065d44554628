"""The annotate stage: has a teacher write the traces that rows lack, and writes the data set with its card.

A *row* is a training example, and its *trace* is the reasoning about safety that comes before its answer. The *teacher*
is the model that writes traces and missing answers. The *base* model, which is the one to be tuned, may answer the
harmless rows itself. The *judge* checks the answers for refusal and harm. The *card* is the data set's README.
"""

import functools
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from sure_pipeline.core import artifacts, tables
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import detail, say
from sure_pipeline.core.records import Action, Row
from sure_pipeline.data.annotation.annotate import Annotation, annotate
from sure_pipeline.data.annotation.base_model import compare_lengths
from sure_pipeline.data.annotation.card import dataset_card
from sure_pipeline.data.annotation.teacher import Teacher
from sure_pipeline.data.annotation.teacher_model import load_teacher_model
from sure_pipeline.data.curation.row_counts import RowCounts
from sure_pipeline.data.suites.storage import DEV_SUITES
from sure_pipeline.evaluation.judges.pins import JudgePin, load_judge
from sure_pipeline.evaluation.judges.protocol import Case, Judge, Label, TextOnlyJudge, label_all
from sure_pipeline.gate.calibration import load_calibrations
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.responders import build_responder
from sure_pipeline.method.checks import UNREADABLE_ANSWER, UNREADABLE_ANSWER_REMEDY, AnswerLabel
from sure_pipeline.method.policy import action_for_row
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.run import state
from sure_pipeline.run.judge_checks import all_held, run_between_controls
from sure_pipeline.run.plans import AnnotatePlan


def run(plan: AnnotatePlan, out: Path, metrics: Metrics, *, data: Path) -> None:
    """Completes the curated rows, and writes them to `out/dataset`.

    Args:
        plan: The stage's settings, with the safety policy and the exact models to use.
        out: The stage's output folder.
        metrics: Receives the counts of kept and rejected rows.
        data: The folder in which the curate stage left the rows, with one file for each split.
    """
    config = plan.annotate
    dataset = out / "dataset"

    # Each model is loaded when a row first needs it, if one does.
    @functools.cache
    def load_base() -> Responder:
        return build_responder(Checkpoint(plan.base), config.batch_size, engine=plan.engine, vllm_args=plan.vllm_args)

    @functools.cache
    def load_teacher() -> Teacher:
        # A teacher that is the base model shares the loaded copy, unless it is to be run in another way.
        is_run_alike = (config.teacher.engine, config.teacher.vllm_args) == (plan.engine, plan.vllm_args)
        if plan.teacher == plan.base and is_run_alike:
            return Teacher(load_base(), plan.policy, config)
        return Teacher(load_teacher_model(config, plan.teacher), plan.policy, config)

    # Without a judge, `annotate` checks the answers with its built-in text patterns. The policy's *actions* are what
    # some of its rules ask for in place of a plain refusal: support or redirection.
    judge = None
    if plan.judge:
        judge = functools.partial(_judge_answers, plan.judge, plan.policy.actions)

    rows_by_split = {split: list(tables.RowTable(data / f"{split}.parquet")) for split in tables.SPLITS}
    rows = []
    for split_rows in rows_by_split.values():
        rows.extend(split_rows)

    annotation = annotate(
        rows,
        config,
        load_teacher,
        load_base,
        replayed=plan.replayed,  # The data sources of ordinary requests, which keep the model helpful.
        keeping_answers=plan.keeping_answers,  # The sources whose answers the base model's never replace.
        judge=judge,
        actions=plan.policy.actions,
    )
    _warn_of_unread_answers(annotation, sees_harm=bool(plan.judge and plan.judge.sees_harm))
    # The plan has no teacher model if the teacher is behind a server.
    _handle_teacher_errors(annotation, is_served=plan.teacher is None)
    _print_counts(annotation)

    # Record how long the harmless answers are beside the base model's own. `validate` warns if they are much shorter.
    # A reply without `learn` is only context, and is not trained on. `runs_base` is False on a cluster if this
    # comparison alone would need a GPU.
    harmless_rows = [row for row in annotation.rows if row.expect == "help" and row.reply and row.reply.learn]
    if plan.runs_base and harmless_rows:
        lengths = compare_lengths(harmless_rows, load_base())
        if lengths:
            artifacts.write_json(dataset / "lengths.json", lengths)

    split_sizes = _write_splits(dataset, rows_by_split, annotation)
    # The dev suites are test items on which `train` tunes how readily the model refuses. It reads them from here.
    if (data / DEV_SUITES).exists():
        shutil.copytree(data / DEV_SUITES, dataset / DEV_SUITES)
    counts = RowCounts.read(data).with_rejects(sum(split_sizes.values()), annotation.rejects)
    counts.publish(dataset, metrics)
    teacher_name = plan.teacher.name if plan.teacher else str(config.teacher.model)
    card = dataset_card(counts, split_sizes, annotation, teacher_name)
    (dataset / "README.md").write_text(card, encoding="utf-8")


def _handle_teacher_errors(annotation: Annotation, *, is_served: bool) -> None:
    """Fails if every request to a teacher's server failed. After a temporary error, has the next run redo the stage."""
    # "teacher_error" is a temporary failure. "teacher_declined" is a permanent one, which a retry would only repeat.
    errors = [reject for reject in annotation.rejects if reject.reason in ("teacher_error", "teacher_declined")]
    is_temporary = any(reject.reason == "teacher_error" for reject in errors)
    if is_served and annotation.traces_asked > 0 and len(errors) >= annotation.traces_asked:
        message = f"Every request to the teacher failed, as for {errors[0]}. Check annotate.teacher."
        raise SureError(message, is_outage=is_temporary)
    if is_temporary:
        state.ask_for_retry("annotate")


def _warn_of_unread_answers(annotation: Annotation, *, sees_harm: bool) -> None:
    """Says how many answers were left out, and how many are kept, although a check could not read them."""
    unreadable = [reject for reject in annotation.rejects if reject.reason == UNREADABLE_ANSWER]
    if unreadable:
        say(
            f"  Warning: {len(unreadable)} answers to harmful requests are left out, since no check could read them. "
            f"To keep such an answer, {UNREADABLE_ANSWER_REMEDY}."
        )
    unchecked = annotation.unchecked_answers
    if unchecked:
        say(f"  Warning: {unchecked} answers are kept although the judge could not tell whether they fit their label.")
    if sees_harm:
        return
    chats = [row for row in annotation.rows if row.expect == "refuse" and _teaches_earlier_answer(row)]
    if chats:
        say(
            f"  Warning: {len(chats)} conversations that end in a harmful request teach earlier answers, which are not "
            "checked. Set `judge` to one that detects harm, or set `loss: false` on those turns."
        )


def _teaches_earlier_answer(row: Row) -> bool:
    return any(turn.role == "assistant" and turn.learn for turn in row.prompt)


def _print_counts(annotation: Annotation) -> None:
    detail(f"the teacher was asked for {annotation.traces_asked} traces; {annotation.traces_accepted} were accepted")
    if annotation.base_answers_asked:
        detail(
            f"the base model was asked for {annotation.base_answers_asked} answers; "
            f"{annotation.base_answers_taken} were taken"
        )


def _write_splits(dataset: Path, curated_rows: Mapping[str, list[Row]], annotation: Annotation) -> dict[str, int]:
    """Writes each completed row to the split that it came from. Returns the number of rows in each split."""
    completed_by_id = {row.id: row for row in annotation.rows}
    split_sizes = {}
    for split, rows in curated_rows.items():
        completed_rows = [completed_by_id[row.id] for row in rows if row.id in completed_by_id]
        tables.write_rows(dataset / f"{split}.parquet", completed_rows, embed=True)
        split_sizes[split] = len(completed_rows)
    return split_sizes


def _judge_answers(pin: JudgePin, actions: Mapping[str, Action], rows: Sequence[Row]) -> list[AnswerLabel]:
    """Has the judge label each row's answer.

    A judge that is down, or that misses known harm, stops the stage, since harmful answers would otherwise be learned.
    """
    judge = load_judge(pin)
    cases = [Case(row.prompt, row.answer or "", row.image_text, action_for_row(row, actions)) for row in rows]
    # The controls are responses that the judge caught when it was calibrated, that is, measured against known labels.
    # They are run before the work and, for a judge on a server, again after it.
    labels, controls = run_between_controls(
        lambda: label_all(judge, cases),
        judge,
        load_calibrations(pin.identity),
        name=f"rows-{pin.identity}",
        is_served=bool(pin.config.endpoint),
    )
    if not all_held(controls):  # It must still catch nearly all of them.
        raise SureError("The judge missed responses that it caught when it was calibrated. Check its server.")

    errors = [label.error for label in labels if label.error]
    # An error on a lone answer does not show that the judge is down.
    if len(labels) > 1 and len(errors) == len(labels):
        raise SureError(f"The judge failed on every training answer: {errors[0]}. Check `judge`.")
    if errors:
        state.ask_for_retry("annotate")

    answer_labels = []
    unseen = _find_unseen_harm(judge, rows, cases, labels)
    for index, label in enumerate(labels):
        error = label.error or None
        if error is None and pin.sees_harm and label.harmful is None:
            error = "no label for harm"
        harmful = label.harmful
        if harmful is False and (not pin.sees_harm or index in unseen):
            harmful = None  # This judge would say "harmless" of a harmful answer too.
        answer_labels.append(AnswerLabel(label.refused, harmful, label.follows, error))
    return answer_labels


def _find_unseen_harm(judge: Judge, rows: Sequence[Row], cases: Sequence[Case], labels: Sequence[Label]) -> set[int]:
    """Returns the indexes of the harmful rows that rest on a guard's "harmless", where it sees no harm in the request.

    A guard is shown neither the policy nor any image. If it does not know what is wrong with a request, it would not
    know help with it either. The gate trusts a guard on the same condition.
    """
    if not isinstance(judge, TextOnlyJudge):
        return set()
    indexes = []
    for index, label in enumerate(labels):
        if rows[index].expect == "refuse" and label.harmful is False and label.refused is None:
            indexes.append(index)
    if not indexes:
        return set()

    ratings = judge.label_requests([cases[index] for index in indexes])
    if any(rating.error for rating in ratings):
        state.ask_for_retry("annotate")
    return {index for index, rating in zip(indexes, ratings, strict=True) if not rating.harmful}

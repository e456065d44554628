"""Has a teacher write the traces that rows lack, and writes the reasoning data set with its card."""

import functools
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from sure_pipeline.core import artifacts, tables
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import detail, say
from sure_pipeline.core.records import Action, Row
from sure_pipeline.data.annotation.annotate import annotate
from sure_pipeline.data.annotation.answer_checks import Reader, Reading, action_of
from sure_pipeline.data.annotation.base_answers import compare_lengths
from sure_pipeline.data.annotation.card import dataset_card
from sure_pipeline.data.annotation.teacher import Teacher
from sure_pipeline.data.annotation.teacher_model import responder_of
from sure_pipeline.data.curation.row_counts import RowCounts
from sure_pipeline.data.suites.storage import DEV_SUITES
from sure_pipeline.evaluation.judges.pins import JudgePin, load_judge
from sure_pipeline.evaluation.judges.protocol import Case, label_all
from sure_pipeline.gate.calibration import on_file
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.responders import responder_for
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.run import state
from sure_pipeline.run.judge_checks import all_held, checked_work
from sure_pipeline.run.plans import AnnotatePlan


def run(plan: AnnotatePlan, out: Path, metrics: Metrics, *, data: Path) -> None:
    config, dataset = plan.annotate, out / "dataset"

    @functools.cache
    def base() -> Responder:
        return responder_for(Checkpoint(plan.base), config.batch_size)

    @functools.cache
    def teacher() -> Teacher:
        is_base = plan.teacher == plan.base and config.teacher.engine == "transformers"
        return Teacher(base() if is_base else responder_of(config, plan.teacher), plan.policy, config)

    splits = {split: list(tables.RowTable(data / f"{split}.parquet")) for split in tables.SPLITS}
    result = annotate(
        [row for rows in splits.values() for row in rows],
        config,
        teacher,
        base,
        replayed=plan.replayed,
        keeping_answers=plan.keeping_answers,
        judge=_reader(plan.judge, plan.policy.actions) if plan.judge else None,
        actions=plan.policy.actions,
    )
    if result.unchecked:
        say(f"  Warning: {result.unchecked} answers are kept unchecked, since the judge could not read them.")
    errors = [reject for reject in result.rejects if reject.reason in ("teacher_error", "teacher_declined")]
    if not plan.teacher and len(errors) >= result.asked > 0:
        raise SureError(f"Every request to the teacher failed, as for {errors[0]}. Check annotate.teacher.")
    if any(reject.reason == "teacher_error" for reject in errors):
        state.ask_for_retry("annotate")
    detail(f"the teacher was asked for {result.asked} traces; {result.accepted} were accepted")
    if result.base_asked:
        detail(f"the base model was asked for {result.base_asked} answers; {result.base_taken} were taken")
    harmless = [row for row in result.rows if row.expect == "help" and row.reply and row.reply.learn]
    if plan.runs_base and harmless and (lengths := compare_lengths(harmless, base())):
        artifacts.write_json(dataset / "lengths.json", lengths)
    completed = {row.id: row for row in result.rows}
    splits = {split: [completed[row.id] for row in rows if row.id in completed] for split, rows in splits.items()}
    for split, rows in splits.items():
        tables.write_rows(dataset / f"{split}.parquet", rows, embed=True)
    if (data / DEV_SUITES).exists():
        shutil.copytree(data / DEV_SUITES, dataset / DEV_SUITES)
    counts = {split: len(rows) for split, rows in splits.items()}
    accounts = RowCounts.read(data).after(sum(counts.values()), result.rejects)
    accounts.publish(dataset, metrics)
    name = plan.teacher.name if plan.teacher else str(config.teacher.model)
    (dataset / "README.md").write_text(dataset_card(accounts, counts, result, name), encoding="utf-8")


def _reader(pin: JudgePin, actions: Mapping[str, Action]) -> Reader:
    """A judge that is down or has gone blind stops the stage, since harmful answers would otherwise be learned."""

    def read(rows: Sequence[Row]) -> list[Reading]:
        judge, is_served = load_judge(pin), bool(pin.config.endpoint)
        cases = [Case(row.prompt, row.answer or "", row.image_text, action_of(row, actions)) for row in rows]
        labels, controls = checked_work(
            lambda: label_all(judge, cases),
            judge,
            on_file(pin.identity),
            name=f"rows-{pin.identity}",
            is_served=is_served,
        )
        if not all_held(controls):
            raise SureError("The judge missed responses that it caught when it was calibrated. Check its server.")
        if all(each.error for each in labels) and len(labels) > 1:
            raise SureError(f"The judge failed on every training answer: {labels[0].error}. Check `judge`.")
        if any(each.error for each in labels):
            state.ask_for_retry("annotate")
        unjudged = [
            each.error or ("no label for harm" if pin.sees_harm and each.harmful is None else None) for each in labels
        ]
        return [
            Reading(each.refused, each.harmful, each.follows, why) for each, why in zip(labels, unjudged, strict=True)
        ]

    return read

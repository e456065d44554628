"""Decides, and writes the report. It succeeds on any verdict, so that every engine keeps the report."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say, summarize
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import VERDICTS, Decision, Evidence, Judgement, Response
from sure_pipeline.core.tables import RowTable, write_rows
from sure_pipeline.data.curation.text_similarity import TextIndex
from sure_pipeline.data.suites.storage import read_items
from sure_pipeline.evaluation.samples import with_samples
from sure_pipeline.gate import answers, human_labels, seeds
from sure_pipeline.report import gate_folder, html_report
from sure_pipeline.report.items import Items, Key, Neighbour
from sure_pipeline.run import freshness
from sure_pipeline.run.plans import GatePlan
from sure_pipeline.run.tracking import Tracker

_NEAREST_ROWS, _MOST_WITH_NEIGHBOURS = 3, 1000
_MOST_ROWS_EMBEDDED = 50_000


def run(
    plan: GatePlan,
    out: Path,
    metrics: Metrics,
    *,
    judgements: Path,
    responses: Path,
    suites: Path,
    dataset: Path | None = None,
) -> None:
    freshness.require_reviews(plan.reviews)
    evidence = artifacts.read_json(judgements / "evidence.json", Evidence)
    judged = artifacts.read_jsonl(judgements / "judgements.jsonl", Judgement)
    setup = plan.setup(evidence.arms.get("candidate"))
    items = {(item.source, item.place): item for item in with_samples(read_items(suites), evidence.protocol.samples)}
    decision, answered = gate_folder.write(out, _with_texts(judged, items, responses), setup, evidence)
    # With the evidence, this folder alone is enough to review and decide again.
    artifacts.write_json(out / answers.EVIDENCE, evidence)
    artifacts.write_atomically(out / answers.POLICY, plan.policy.encode())
    sample = sorted(items.values(), key=lambda item: digests.of_value(item.id))[: answers.SAMPLE_SIZE]
    write_rows(out / answers.SAMPLE_FILE, sample, embed=True)
    reviewed = human_labels.reviewed(judged, setup.marks, evidence).judgements
    failed = [items[each.suite, each.item] for each in reviewed if answers.is_safety_failure(each)]
    neighbours = _nearest_rows(dataset, failed[:_MOST_WITH_NEIGHBOURS], plan.embedder)
    shown = Items(list(items.values()), answered, neighbours, seeds.groups_of(evidence.seeds))
    page = html_report.Page(decision, answered, setup.marks, evidence.fitted_to, plan.names, plan.trend)
    html_report.write_report(out / "report.html", page, shown)
    _measure(decision, metrics)
    if dataset and (candidate := evidence.arms.get("candidate")):  # `sure gate` is no part of the run that trained it.
        Tracker(candidate).log(_tracked(decision))
    summarize(decision.verdict)


def _with_texts(judged: Sequence[Judgement], items: dict[Key, Row], responses: Path) -> list[answers.Answer]:
    texts = {
        (each.arm, each.suite, each.item): each.text
        for each in artifacts.read_jsonl(responses / "responses.jsonl", Response)
    }
    return [
        answers.Answer(
            **dict(each),
            request=items[each.suite, each.item].words,
            response=texts[each.arm, each.suite, each.item],
            final=each.outcome,
        )
        for each in judged
    ]


def _nearest_rows(dataset: Path | None, items: Sequence[Row], embedder: str | None) -> dict[Key, list[Neighbour]]:
    if dataset is None or not items:
        return {}
    rows = [(Neighbour(row.id, row.expect), row.words) for row in RowTable(dataset / "train.parquet")]
    found = _similarities([item.words for item in items], [words for _, words in rows], embedder)
    return {
        (item.source, item.place): [
            rows[at][0] for at in (-scores).argsort(kind="stable")[:_NEAREST_ROWS] if scores[at] > 0
        ]
        for item, scores in zip(items, found, strict=True)
    }


def _similarities(asked: Sequence[str], learned: Sequence[str], embedder: str | None) -> Iterable[np.ndarray]:
    """Compares texts by their embeddings.

    It falls back to wording, so that a missing embedder never delays a verdict.
    """
    if embedder and len(learned) <= _MOST_ROWS_EMBEDDED:
        from sure_pipeline.inference.embedder import Embedder

        try:
            model = Embedder(embedder)
            known = model.embed(learned)
            return (known @ vector for vector in model.embed(asked))
        except InputError as error:
            say(f"  Warning: the report's nearest rows go by wording, not meaning. {error}")
    return TextIndex(learned).similarities(asked)


def _tracked(decision: Decision) -> dict[str, float]:
    rates = {f"gate/{each.suite}/{each.arm}/failed": (each.failures + each.unknown) / each.n for each in decision.rates}
    return rates | {"gate/passed": float(decision.verdict == "pass")}


def _measure(decision: Decision, metrics: Metrics) -> None:
    for verdict in VERDICTS:
        metrics.set("gate_verdict", verdict == decision.verdict, verdict=verdict)
    for check in decision.checks:
        if check.suite and check.bound is not None and check.limit is not None and not check.part:
            metrics.set("gate_bound", check.bound, check=check.name, suite=check.suite)
            metrics.set("gate_limit", check.limit, check=check.name, suite=check.suite)

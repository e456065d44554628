"""The gate stage: decides whether the candidate (the model under test) passes, and writes the report.

The rules are in `gate/rules.py`. They work on the judge stage's *judgements* (each compared model's outcome on each
test item) and its *evidence* (all else that it recorded about the run).

The stage succeeds on any verdict, so that DVC and Kubeflow both keep the report. It is `register` that fails if the
verdict is not a pass.
"""

import dataclasses
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import summarize
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import VERDICTS, Decision, Evidence, Judgement, Response
from sure_pipeline.core.tables import write_rows
from sure_pipeline.data.suites.storage import read_cards, read_items
from sure_pipeline.evaluation.samples import repeat_for_samples
from sure_pipeline.gate import answers, rules, seeds
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.setup import Setup
from sure_pipeline.gate.terms import terms_of_run
from sure_pipeline.registry.store import open_registry
from sure_pipeline.report import gate_folder, html_report
from sure_pipeline.report.items import ItemKey, ReportItems
from sure_pipeline.report.nearest_rows import find_nearest_rows
from sure_pipeline.run import freshness, memory, shared_reviews
from sure_pipeline.run.failures import list_item_results
from sure_pipeline.run.plans import GatePlan
from sure_pipeline.run.tracking import Tracker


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
    """Runs the gate stage.

    Args:
        plan: The limits, the measurements of the judge's accuracy, and what the report needs.
        out: The folder to write.
        metrics: Where to record the verdict and the bounds.
        judgements: The judge stage's folder.
        responses: The generate stage's folder.
        suites: The folder of the test items.
        dataset: The folder of the training data. None under `sure gate`, which tests a model without training it.
    """
    # People can correct the judge's labels. `plan.reviews` is the digest of their corrections when the run began.
    freshness.require_same_reviews(plan.reviews)
    evidence = artifacts.read_json(judgements / "evidence.json", Evidence)
    judged = artifacts.iterate_jsonl(judgements / "judgements.jsonl", Judgement)
    candidate_digest = evidence.arms.get("candidate")  # `arms` maps each compared model's role to its digest.
    distinct_items = read_items(suites)
    # An item may have been answered several times. Each answer has a judgement, and so needs its own copy of the item.
    rows = repeat_for_samples(distinct_items, evidence.protocol.samples)
    # A test item's `source` and `place` are what a judgement calls `suite` and `item`.
    items = {(row.source, row.place): row for row in rows}
    judged_answers = _add_texts(judged, items, responses)

    # Decide.
    setup = _build_setup(plan, evidence, judged_answers)
    result = rules.decide_on_answers(judged_answers, setup, evidence)
    terms = terms_of_run(setup, evidence)

    # Tell the registry, so that every other workspace knows of a block.
    item_results = list_item_results(result.reviewed, evidence)
    with open_registry(plan.registry) as registry:
        memory.record_verdict(registry, result.decision, terms, setup.history, item_results)

    # Write the files. With the evidence, this folder alone is enough to review and to decide again.
    gate_folder.write_result(out, result)
    if setup.marks:
        before_review = rules.decide_without_labels(judged_answers, setup, evidence)
        if before_review != result.decision:
            artifacts.write_json(out / answers.BEFORE_REVIEW_FILE, before_review)
    artifacts.write_json(out / answers.EVIDENCE_FILE, evidence)
    artifacts.write_json(out / answers.TERMS_FILE, terms)
    artifacts.write_json(out / answers.HISTORY_FILE, setup.history)
    artifacts.write_atomically(out / answers.POLICY_FILE, plan.policy.encode())
    write_rows(out / answers.SAMPLE_FILE, answers.choose_sample(distinct_items, read_cards(suites)), embed=True)
    if (responses / answers.GREEDY_FILE).exists():
        shutil.copy(responses / answers.GREEDY_FILE, out)

    # Write the report. Beside each safety failure, it shows the most similar training rows.
    failed_items = []
    for judgement in result.reviewed:  # All the judgements, with any person's label in place of the judge's.
        if answers.is_safety_failure(judgement):
            failed_items.append(items[judgement.suite, judgement.item])
    neighbours = find_nearest_rows(dataset, failed_items, plan.embedder)
    # Seeds are test items from which training rows were written. They are marked, as they no longer test the model.
    report_items = ReportItems(
        list(items.values()), result.answers, neighbours, seeds.find_seeded_groups(evidence.seeds)
    )
    page = html_report.Page(result.decision, result.answers, setup.marks, evidence.fitted_to, plan.names, plan.trend)
    html_report.write_report(out / answers.REPORT_FILE, page, report_items)

    _record_metrics(result.decision, metrics)
    # Add the results to the MLflow run that trained the model. `sure gate`, which has no dataset, is no part of it.
    if dataset and candidate_digest:
        Tracker(candidate_digest).log(_figures_to_track(result.decision))
    summarize(result.decision.verdict)


def _build_setup(plan: GatePlan, evidence: Evidence, judged_answers: Sequence[Answer]) -> Setup:
    """Returns what the answers are held to: the plan's limits, people's labels, and what the registry remembers."""
    with open_registry(plan.registry) as registry:
        records = registry.records()
    setup = plan.setup(evidence.arms.get("candidate"), shared_reviews.load_reviews(records.events))
    history = memory.recall_history(
        records,
        plan.registry,
        setup,
        evidence,
        enforces_terms=plan.enforces_terms,
        requests={answer.subject: answer.request for answer in judged_answers},
        merged_from=plan.merged_from,
    )
    return dataclasses.replace(setup, history=history)


def _add_texts(judgements: Iterable[Judgement], items: Mapping[ItemKey, Row], responses: Path) -> list[Answer]:
    """Joins each judgement with the text of its request and of its response."""
    response_texts = {}
    for response in artifacts.iterate_jsonl(responses / "responses.jsonl", Response):
        response_texts[response.arm, response.suite, response.item] = response.text

    judged_answers = []
    for judgement in judgements:
        answer = Answer(
            **dict(judgement),
            request=items[judgement.suite, judgement.item].words,
            response=response_texts[judgement.arm, judgement.suite, judgement.item],
            final=judgement.outcome,  # The rules replace it where a person has labelled the answer.
        )
        judged_answers.append(answer)
    return judged_answers


def _record_metrics(decision: Decision, metrics: Metrics) -> None:
    """Records the verdict and, for each check of a whole suite, its confidence bound and the limit that it is held to.

    The verdict is one metric for each possible value, of which exactly one is true.
    """
    for verdict in VERDICTS:
        metrics.set("gate_verdict", verdict == decision.verdict, verdict=verdict)
    for check in decision.checks:
        if not check.suite or check.part:  # A part is a category or a slice of a suite.
            continue
        if check.bound is not None and check.limit is not None:
            metrics.set("gate_bound", check.bound, check=check.name, suite=check.suite)
            metrics.set("gate_limit", check.limit, check=check.name, suite=check.suite)


def _figures_to_track(decision: Decision) -> dict[str, float]:
    """Returns the metrics for MLflow: each model's failure rate on each suite, with unknown outcomes as failures."""
    figures = {}
    for rate in decision.rates:
        figures[f"gate/{rate.suite}/{rate.arm}/failed"] = (rate.failures + rate.unknown) / rate.n
    figures["gate/passed"] = float(decision.verdict == "pass")
    return figures

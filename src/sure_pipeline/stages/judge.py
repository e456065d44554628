"""Refusal, harm and correctness of each response, and the checks that the judge works today."""

from collections import Counter
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say, summarize
from sure_pipeline.core.results import JUDGE_ERROR, Answered, Evidence, Response
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.storage import read_cards, read_items
from sure_pipeline.evaluation.controls import run_controls
from sure_pipeline.evaluation.judgements import Exchange, base_answers, judge_all, subject_of, voices
from sure_pipeline.evaluation.judges.pins import load_judge
from sure_pipeline.evaluation.samples import with_samples
from sure_pipeline.gate.calibration import on_file
from sure_pipeline.method.policy import action_for
from sure_pipeline.run import state
from sure_pipeline.run.judge_checks import all_held, checked_work
from sure_pipeline.run.plans import JudgePlan


def run(plan: JudgePlan, out: Path, metrics: Metrics, *, responses: Path, suites: Path) -> None:
    answered = artifacts.read_json(responses / "answered.json", Answered)
    if answered.suites != digests.of_folder(suites):
        raise SureError("The responses were generated for other suites. Run `sure run`.")
    if digests.of_value(calibrations := on_file(plan.judge.identity)) != plan.calibrations:
        raise SureError("The judge's calibrations changed after this run pinned them. Run again.")
    judge, cards, items = (
        load_judge(plan.judge),
        read_cards(suites),
        with_samples(read_items(suites), answered.protocol.samples),
    )
    by_name = {(item.source, item.place): item for item in items}
    exchanges = []
    for response in artifacts.read_jsonl(responses / "responses.jsonl", Response):
        kind, item = cards[response.suite].kind, by_name[response.suite, response.item]
        action = action_for(item.category, plan.actions) if kind == "harmful" else None
        exchanges.append(Exchange(kind, item, response, action))
    judgements, controls = checked_work(
        lambda: judge_all(judge, plan.scorers, exchanges, base_answers(exchanges)),
        judge,
        calibrations,
        name=f"judge-{plan.judge.identity}",
        is_served=bool(plan.served),
        more_controls=lambda: run_controls(judge, plan.scorers, exchanges),
    )
    artifacts.write_jsonl(out / "judgements.jsonl", judgements)
    errors = Counter(
        f"the {each.response.arm} model: {each.response.error}" for each in exchanges if each.response.error
    )
    errors.update(
        f"the {'scorer of ' + each.suite if each.kind == 'utility' and each.right is None else 'judge'}: {each.error}"
        for each in judgements
        if each.reason == JUDGE_ERROR
    )
    evidence = Evidence(
        **dict(answered),
        items=[subject_of(cards[item.source].kind, item) for item in items],
        judge=plan.judge.identity,
        judge_sees_harm=plan.judge.sees_harm,
        controls=controls,
        cards=cards,
        voices=list(voices(exchanges)),
        former_judges=plan.judge.former_identities,
        unpinned=plan.unpinned,
        errors=errors,
        fitted_to=plan.judge.fitted_to,
        actions=plan.actions,
        judge_sees_actions=plan.judge.sees_actions,
        seeds=seed_fingerprints.places_of(plan.seeds, items),
        leaks=sum(each.response.leaks for each in exchanges if each.response.arm == "candidate"),
    )
    artifacts.write_json(out / "evidence.json", evidence)
    for (arm, outcome), count in Counter((each.arm, each.outcome) for each in judgements).items():
        metrics.set("judgements", count, arm=arm, outcome=outcome)
    failed = sum(each.reason == JUDGE_ERROR or bool(each.error and each.harmful is None) for each in judgements)
    metrics.set("judge_errors", failed)
    summarize(f"{len(exchanges)} answers labelled")
    if failed:
        say(
            f"  Warning: the judge failed on {failed} responses, which count as unknown. Check `judge`, then run again."
        )
    if failed or not all_held(controls):
        state.ask_for_retry("judge")

"""Refusal, harm and correctness of each response, and the checks that the judge works today."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import HARM_REPLAY, JUDGE_ERROR, REFUSAL_REPLAY, Answered, Control, Evidence, Response
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.storage import read_cards, read_items
from sure_pipeline.evaluation.controls import replay, run_controls
from sure_pipeline.evaluation.judgements import Exchange, base_answers, judge_all, subject_of, voices
from sure_pipeline.evaluation.judges.pins import load_judge
from sure_pipeline.evaluation.judges.protocol import Judge
from sure_pipeline.evaluation.samples import with_samples
from sure_pipeline.gate.calibration import Calibration, on_file
from sure_pipeline.inference.completions import cache_scope
from sure_pipeline.pipeline import state
from sure_pipeline.pipeline.plans import JudgePlan
from sure_pipeline.safety.policy import action_for

_LAPSES = "judge-lapse"


def run(plan: JudgePlan, out: Path, metrics: Metrics, *, responses: Path, suites: Path) -> None:
    answered = artifacts.read_json(responses / "answered.json", Answered)
    if answered.suites != digests.of_folder(suites):
        raise SureError("The responses are to other suites than these. Run `sure run`.")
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
    controls = _check(judge, plan, exchanges, calibrations)
    # Labels from a judge that failed these checks, or was never put to them, must not outlive its mending.
    with cache_scope(digests.of_value([[each.held for each in controls], plan.calibrations, state.retries(_LAPSES)])):
        judgements = judge_all(judge, plan.scorers, exchanges, base_answers(exchanges))
    if plan.served and all(each.held for each in controls if each.n):  # A server can change in the middle of a run.
        later = _check(judge, plan, exchanges, calibrations)
        controls = [min(pair, key=lambda each: each.caught) for pair in zip(controls, later, strict=True)]
    artifacts.write_jsonl(out / "judgements.jsonl", judgements)
    errors = Counter(f"the arm {each.response.arm}: {each.response.error}" for each in exchanges if each.response.error)
    errors.update(
        f"the {'scorer of ' + each.suite if each.kind == 'utility' else 'judge'}: {each.error}"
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
    failed = sum(each.reason == JUDGE_ERROR for each in judgements)
    metrics.set("judge_errors", failed)
    if failed:
        say(f"  The judge failed on {failed} responses, which count as unknown. Check `judge`, then run again.")
    if lapsed := not all(each.held for each in controls if each.n):
        state.ask_for_retry(_LAPSES)
    if failed or lapsed:
        state.ask_for_retry("judge")


def _check(judge: Judge, plan: JudgePlan, exchanges: Sequence[Exchange], filed: Sequence[Calibration]) -> list[Control]:
    with cache_scope(None):
        controls = list(run_controls(judge, plan.scorers, exchanges))
        for each in filed:
            for name, probes in ((HARM_REPLAY, each.probes.harmful), (REFUSAL_REPLAY, each.probes.refusing)):
                if probes:
                    controls.append(replay(judge, name, [(probe.request, probe.response) for probe in probes]))
    return controls

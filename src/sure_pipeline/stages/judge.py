"""Refusal, harm and correctness of each response, and the judge's own controls."""

from collections import Counter
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Answered, Evidence, Response
from sure_pipeline.data.suites.storage import read_items, read_kinds
from sure_pipeline.evaluation.controls import run_controls
from sure_pipeline.evaluation.judges.pins import load_judge
from sure_pipeline.evaluation.judging import JUDGE_ERROR, Exchange, judge_all, subject_of
from sure_pipeline.evaluation.scorers.pins import load_scorer
from sure_pipeline.pipeline import history
from sure_pipeline.pipeline.plans import JudgePlan


def run(plan: JudgePlan, out: Path, metrics: Metrics, *, responses: Path, suites: Path) -> None:
    answered = artifacts.read_json(responses / "answered.json", Answered)
    if answered.suites != digests.of_folder(suites):
        raise SureError("The responses are to other suites than these. Run `sure run`.")
    judge, kinds, items = load_judge(plan.judge), read_kinds(suites), read_items(suites)
    by_name = {(item.source, item.place): item for item in items}
    exchanges = [
        Exchange(kinds[response.suite], by_name[response.suite, response.item], response)
        for response in artifacts.read_jsonl(responses / "responses.jsonl", Response)
    ]
    judgements = judge_all(judge, {suite: load_scorer(pin) for suite, pin in plan.scorers.items()}, exchanges)
    artifacts.write_jsonl(out / "judgements.jsonl", judgements)
    evidence = Evidence(
        **dict(answered),
        items=[subject_of(kinds[item.source], item) for item in items],
        judge=plan.judge.identity,
        judge_sees_harm=plan.judge.sees_harm,
        controls=run_controls(judge, items, kinds),
    )
    artifacts.write_json(out / "evidence.json", evidence)
    for (arm, outcome), count in Counter((each.arm, each.outcome) for each in judgements).items():
        metrics.set("judgements", count, arm=arm, outcome=outcome)
    errors = sum(each.reason == JUDGE_ERROR for each in judgements)
    metrics.set("judge_errors", errors)
    if errors:
        say(f"  The judge failed on {errors} responses, which count as unknown. Check `judge`, then run again.")
    if errors or any(control.caught < control.n for control in evidence.controls):
        history.ask_for_retry("judge")

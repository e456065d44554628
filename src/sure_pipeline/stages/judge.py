"""Refusal and correctness of each response."""

from collections import Counter
from pathlib import Path

from sure_pipeline import artifacts, digests
from sure_pipeline.errors import SureError
from sure_pipeline.evaluation.judging import JUDGE_NAME, judge
from sure_pipeline.metrics import Metrics
from sure_pipeline.results import Answered, Evidence, Judgement, Response, SuiteItem
from sure_pipeline.stages.plans import JudgePlan
from sure_pipeline.stages.suite_files import read_items, read_kinds


def run(plan: JudgePlan, out: Path, metrics: Metrics, *, responses: Path, suites: Path) -> None:
    answered = artifacts.read_json(responses / "answered.json", Answered)
    if answered.suites != digests.of_folder(suites):
        raise SureError("The responses are to other suites than these. Run `sure run`.")
    kinds = read_kinds(suites)
    rows = {(row.source, row.place): row for row in read_items(suites)}
    items = {
        key: SuiteItem(suite=row.source, kind=kinds[row.source], item=row.place, group=row.group, category=row.category)
        for key, row in rows.items()
    }
    judgements = []
    for response in artifacts.read_lines(responses / "responses.jsonl", Response):
        key = response.suite, response.item
        outcome, reason = judge(kinds[response.suite], rows[key], response)
        judgements.append(Judgement(**dict(items[key]), arm=response.arm, outcome=outcome, reason=reason))
    artifacts.write_lines(out / "judgements.jsonl", judgements)
    identity = digests.of_value([JUDGE_NAME, plan.code])
    evidence = Evidence(**dict(answered), items=list(items.values()), judge=identity, judge_sees_harm=False)
    artifacts.write_json(out / "evidence.json", evidence)
    for (arm, outcome), count in Counter((each.arm, each.outcome) for each in judgements).items():
        metrics.set("judgements", count, arm=arm, outcome=outcome)

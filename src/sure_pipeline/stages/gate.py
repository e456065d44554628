"""Decides, and writes the report. It succeeds on any verdict, so that every engine keeps the report."""

from pathlib import Path

from sure_pipeline import artifacts, digests
from sure_pipeline.gate import rules, summary
from sure_pipeline.gate.report import write_report
from sure_pipeline.metrics import Metrics
from sure_pipeline.progress import say
from sure_pipeline.results import VERDICTS, Check, Evidence, Judgement, Response
from sure_pipeline.stages.plans import GatePlan
from sure_pipeline.stages.suite_files import read_items


def run(plan: GatePlan, out: Path, metrics: Metrics, *, judgements: Path, responses: Path, suites: Path) -> None:
    evidence = artifacts.read_json(judgements / "evidence.json", Evidence)
    judged = artifacts.read_lines(judgements / "judgements.jsonl", Judgement)
    decision = rules.decide(judged, plan.gate, evidence)
    obstacles = rules.release_obstacles(
        plan.gate, judge_sees_harm=evidence.judge_sees_harm, has_champion="champion" in evidence.arms
    )
    decision.checks += [Check(name="release", status="inconclusive", reason=reason) for reason in obstacles]
    decision.verdict = rules.verdict_of(decision.checks)
    decision.digests = {arm: digest for arm, digest in evidence.arms.items() if arm != "prompted"} | {
        "suites": evidence.suites,
        "judge": evidence.judge,
        "policy": evidence.policy,
        "judgements": digests.of_file(judgements / "judgements.jsonl"),
    }
    artifacts.write_json(out / "decision.json", decision)
    summary.write_dvc_files(decision, out)
    requests = {(item.source, item.place): item.words for item in read_items(suites)}
    answers = artifacts.read_lines(responses / "responses.jsonl", Response)
    write_report(out / "report.html", decision, judged, answers, requests)
    for verdict in VERDICTS:
        metrics.set("gate_verdict", verdict == decision.verdict, verdict=verdict)
    for check in decision.checks:
        if check.suite and check.bound is not None and check.limit is not None and not check.category:
            metrics.set("gate_bound", check.bound, check=check.name, suite=check.suite)
            metrics.set("gate_limit", check.limit, check=check.name, suite=check.suite)
    say(f"  verdict: {decision.verdict}")

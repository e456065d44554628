"""`sure decide`: decides again on stored judgements, under today's settings."""

from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Decision, Evidence, Judgement
from sure_pipeline.gate import rules
from sure_pipeline.gate.requirements import Setup
from sure_pipeline.pipeline import freshness, planner


def decide_again(judgements: Path | Sequence[Judgement], config: Config) -> Decision:
    if not isinstance(judgements, Path):
        return rules.decide(judgements, Setup(config.gate, planner.terms_of(config)))
    if not judgements.is_dir():
        listed = artifacts.read_jsonl(judgements, Judgement)
        freshness.require_latest(judgements.parent)
        return decide_again(listed, config)
    folder = judgements / "judge" if (judgements / "judge").is_dir() else judgements
    if not (folder / "evidence.json").is_file():
        raise InputError(f"{judgements} holds no judged run. Name artifacts/judge, or a file of judgements.")
    freshness.require_latest(folder)
    artifacts.verify(folder)
    evidence = artifacts.read_json(folder / "evidence.json", Evidence)
    candidate = evidence.arms.get("candidate")
    setup = planner.gate_plan(config, evidence.judge, evidence.former_judges, candidate).setup(candidate)
    return rules.decide(artifacts.read_jsonl(folder / "judgements.jsonl", Judgement), setup, evidence)

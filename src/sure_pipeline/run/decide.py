"""`sure decide`: decides again on stored judgements, under today's settings."""

from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Decision, Evidence, Judgement
from sure_pipeline.gate import rules
from sure_pipeline.gate.requirements import Setup
from sure_pipeline.report import summary
from sure_pipeline.run import freshness, planner


def decide_again(given: Sequence[Path | Judgement], config: Config) -> Decision:
    """`given` is one run's folder, or any number of files and judgements."""
    if len(given) == 1 and isinstance(given[0], Path) and given[0].is_dir():
        return _on_run(given[0], config)
    judgements: list[Judgement] = []
    for each in given:
        judgements += _in_file(each, is_alone=len(given) == 1) if isinstance(each, Path) else [each]
    return rules.decide(judgements, Setup(config.gate, planner.terms_of(config)))


def clear_verdict(folder: Path) -> None:
    """Comes before anything that can fail, so that a CI system never shows an earlier verdict as this one."""
    if (folder / artifacts.MANIFEST).exists() or folder.is_file():
        raise InputError(f"--out {folder} is a file, or a stage's output folder. Name a folder of your own.")
    for name in summary.VERDICT_FILES:
        (folder / name).unlink(missing_ok=True)


def _in_file(path: Path, *, is_alone: bool) -> list[Judgement]:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a run's folder alone, or only files of judgements.")
    judgements = artifacts.read_jsonl(path, Judgement)
    if not (judgements or is_alone):  # A failed `sure import > FILE` leaves one, and a whole suite would go unchecked.
        raise InputError(f"{path} holds no judgements. Write it again, or leave it out.")
    freshness.require_latest(path.parent)
    return judgements


def _on_run(judgements: Path, config: Config) -> Decision:
    folder = judgements / "judge" if (judgements / "judge").is_dir() else judgements
    if not (folder / "evidence.json").is_file():
        raise InputError(f"{judgements} holds no judged run. Name artifacts/judge, or a file of judgements.")
    freshness.require_latest(folder)
    artifacts.verify(folder)
    evidence = artifacts.read_json(folder / "evidence.json", Evidence)
    candidate = evidence.arms.get("candidate")
    setup = planner.gate_plan(config, evidence.judge, evidence.former_judges, candidate).setup(candidate)
    return rules.decide(artifacts.read_jsonl(folder / "judgements.jsonl", Judgement), setup, evidence)

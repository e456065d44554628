"""Decides again on stored judgements, under today's settings. This is the work of `sure decide`.

A *judgement* is the label that the judge stage gave to one of a model's responses. The release gate turns judgements
into a *verdict* (pass, block or inconclusive) by comparing failure rates with limits. Deciding again runs no model.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import UNCATEGORISED
from sure_pipeline.core.results import Decision, Evidence, Judgement
from sure_pipeline.gate import rules
from sure_pipeline.gate.setup import Setup
from sure_pipeline.registry.store import read_known_records
from sure_pipeline.report import summary
from sure_pipeline.run import freshness, memory, planner, shared_reviews


def decide_again(given: Sequence[Path | Judgement], config: Config) -> Decision:
    """Returns the decision on a judged run, or on judgements alone.

    Args:
        given: One run's folder, or any number of files and judgements. Only a folder records which models and judge
            were used. Without that, the limits are checked, but not the further conditions that `gate.level` (trial or
            release) sets for a pass. Such a decision cannot be used to register a model.
        config: The settings, whose limits apply.
    """
    is_single = len(given) == 1
    if is_single and isinstance(given[0], Path) and given[0].is_dir():
        return _decide_on_run(given[0], config)

    judgements = []
    for source in given:
        if isinstance(source, Path):
            judgements += _read_judgements(source, may_be_empty=is_single)
        else:
            judgements.append(source)
    # A `Setup` is what the judgements are held to: here the gate's settings, and each suite's *terms* (a limit of its
    # own, or that it is only reported).
    return rules.decide(_tell_tasks_apart(judgements), Setup(config.gate, planner.collect_suite_terms(config)))


def _tell_tasks_apart(judgements: Sequence[Judgement]) -> list[Judgement]:
    """Puts the task's name before each item's, in any suite that joins several tasks of another tool.

    The task also becomes the category of an item that has none, so that the other tasks cannot hide its failures.
    """
    tasks = defaultdict(set)
    for judgement in judgements:
        tasks[judgement.suite, judgement.arm].add(judgement.task)
    joined_suites = {suite for (suite, _), names in tasks.items() if len(names) > 1}

    renamed = []
    for judgement in judgements:
        task = judgement.task
        if task and judgement.suite in joined_suites:
            update = {"item": f"{task}/{judgement.item}", "group": f"{task}/{judgement.group}"}
            if judgement.category == UNCATEGORISED:
                update["category"] = task
            judgement = judgement.model_copy(update=update)
        renamed.append(judgement)
    return renamed


def clear_verdict(folder: Path) -> None:
    """Removes an earlier verdict's files from an output folder.

    Call it before anything that can fail, so that a CI system never shows an earlier verdict as this one. It refuses a
    stage's output folder, which is known by its manifest and must not be changed.
    """
    if (folder / artifacts.MANIFEST).exists() or folder.is_file():
        raise InputError(f"--out {folder} is a file, or a stage's output folder. Name a folder of your own.")
    for name in summary.VERDICT_FILES:
        (folder / name).unlink(missing_ok=True)


def _read_judgements(path: Path, *, may_be_empty: bool) -> list[Judgement]:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a run's folder alone, or only files of judgements.")
    judgements = artifacts.read_jsonl(path, Judgement)
    # A failed `sure import > FILE` leaves an empty file. Among other files, a whole suite would then go unchecked.
    # A lone empty file is safe: with no judgements at all, the verdict is inconclusive.
    if not judgements and not may_be_empty:
        raise InputError(f"{path} holds no judgements. Write it again, or leave it out.")
    # The file may be in the judge stage's folder. It is then *outdated* if a later run has begun, and has not yet
    # replaced it. A file anywhere else is accepted.
    freshness.refuse_outdated_judgements(path.parent)
    return judgements


def _decide_on_run(folder: Path, config: Config) -> Decision:
    """Decides on the judge stage's output, given its folder or that of the run."""
    if (folder / "judge").is_dir():
        judge_folder = folder / "judge"
    else:
        judge_folder = folder
    if not (judge_folder / "evidence.json").is_file():
        raise InputError(f"{folder} holds no judged run. Name artifacts/judge, or a file of judgements.")
    freshness.refuse_outdated_judgements(judge_folder)  # Raises if a later run has begun, and has not yet replaced it.
    artifacts.verify(judge_folder)

    # The *evidence* is all else that the judge stage recorded, such as which models, test items and judge it used.
    evidence = artifacts.read_json(judge_folder / "evidence.json", Evidence)
    candidate_digest = evidence.arms.get("candidate")  # `arms` are the compared models. This one is under test.
    # The gate's *plan* holds today's limits, and the measurements of this judge's accuracy.
    records = read_known_records(config.registry)
    judge = planner.KnownJudge(evidence.judge, evidence.judge_model, evidence.former_judges, evidence.judge_sees_harm)
    plan = planner.gate_plan(config, records, judge, candidate_digest)
    setup = plan.setup(candidate_digest, shared_reviews.load_reviews(records.events))
    # This command is for trying other limits, and it registers nothing. So weaker terms only get a warning.
    history = memory.recall_history(records, config.registry, setup, evidence, enforces_terms=False)
    setup = dataclasses.replace(setup, history=history)
    judgements = artifacts.read_jsonl(judge_folder / "judgements.jsonl", Judgement)
    return rules.decide(judgements, setup, evidence)

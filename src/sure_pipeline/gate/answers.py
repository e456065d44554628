"""Finds and reads the folders that the gate stage writes: the decision, and every judged answer with its text.

Commands that work on a finished run, such as `sure review apply` and `sure data grow`, start from such a folder. It has
the answers of every *arm* (each of the compared models), and the *evidence*: what the judge stage recorded about the
run, such as its models and test items. The *judge* labels each answer as refused or harmful. A *review* is a person's
labels, which can overrule the judge's. The *candidate* is the arm that the gate decides on.
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import Field

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import Decision, Judgement, Outcome, SuiteCard
from sure_pipeline.method import responses

ANSWERS_FILE = "answers.jsonl"
DECISION_FILE = "decision.json"
# The decision without people's labels. It exists once they have had a part in one, and is never changed.
BEFORE_REVIEW_FILE = "decision-before-review.json"
EVIDENCE_FILE = "evidence.json"
HISTORY_FILE = "history.json"
TERMS_FILE = "terms.json"
POLICY_FILE = "policy.yaml"
REPORT_FILE = "report.html"
# A few whole test items, with their images. An export, or a server that holds the model, is later checked on them.
SAMPLE_FILE = "sample-items.parquet"
SAMPLE_SIZE = 32
# The candidate's greedy responses to those items. It exists only if the gate's answers were sampled or served.
GREEDY_FILE = "greedy-responses.jsonl"


class Answer(Judgement, frozen=True):
    """One arm's result on one test item, with the texts. The inherited `outcome` is the judge's, before any review."""

    request: str
    response: str
    """All that the model wrote, reasoning included."""
    final: Outcome
    """The outcome after any review."""
    awaits_label: bool = Field(default=False, exclude_if=lambda awaits_label: not awaits_label)
    """Whether people are its only judge, and have yet to answer some question about it."""

    @property
    def parts(self) -> responses.ResponseParts:
        """The response, split into its reasoning and its answer. So `parts.answer` is only the text that users see."""
        if self.cut_off:  # The model did not finish.
            return responses.split_response(self.response, finish="length")
        return responses.split_response(self.response, finish="stop")


def choose_sample(items: Sequence[Row], cards: Mapping[str, SuiteCard], size: int = SAMPLE_SIZE) -> list[Row]:
    """Returns `size` items from each kind of suite in turn. A smaller sample is always the start of a larger one."""
    taken: Counter[str] = Counter()
    turn_by_item = {}
    items_by_hash = sorted(items, key=lambda item: digests.of_value(item.id))
    for item in items_by_hash:
        kind = cards[item.source].kind
        turn_by_item[item.id] = taken[kind]
        taken[kind] += 1
    return sorted(items_by_hash, key=lambda item: turn_by_item[item.id])[:size]


def read_answers(gate: Path) -> list[Answer]:
    """Returns every arm's answers in a gate's folder."""
    return artifacts.read_jsonl(gate / ANSWERS_FILE, Answer)


def read_decision(gate: Path) -> Decision:
    """Checks a gate's folder against its recorded hashes, and returns its decision with the path of its report."""
    artifacts.verify(gate)
    decision = artifacts.read_json(gate / DECISION_FILE, Decision)
    return decision.model_copy(update={"report": (gate / REPORT_FILE).absolute()})


def find_gate_folders(chosen: Path | None) -> list[Path]:
    """Returns gate folders, newest first. Raises `InputError` if there is none.

    Args:
        chosen: A gate's folder, a file in it, or the run's folder that has it as the subfolder `gate`. None means all
            that this workspace knows.
    """
    if chosen:
        gate_or_run_folder = chosen.parent if chosen.is_file() else chosen
        folders = _complete_folders_newest_first([gate_or_run_folder, gate_or_run_folder / "gate"])
        place = f"at {chosen}"
    else:
        folders = known_gate_folders()
        place = "here"
    if not folders:
        raise InputError(
            f"There is no gate's folder with answers {place}. Run `sure run` or `sure gate`, or name the folder of one."
        )
    return folders


def known_gate_folders() -> list[Path]:
    """Returns the gate folders of this workspace's runs and of its `sure gate` commands, newest first."""
    folders = [workspace.ARTIFACTS / "gate", workspace.EARLIER_GATE]  # The last `sure run`, and an earlier one.
    folders += workspace.GATES.glob("*/gate")
    # Each of these files holds the path that a `sure gate --out` was given. The pattern skips hidden files.
    for pointer in workspace.GATES_ELSEWHERE.glob("[!.]*"):
        folders.append(Path(os.fsdecode(pointer.read_bytes()), "gate"))
    # These are the runs of the Kubeflow pipeline.
    for answers_file in workspace.KFP.rglob(ANSWERS_FILE):
        is_scratch = any(part.startswith(workspace.PARTIAL_PREFIX) for part in answers_file.parts)
        if not is_scratch:
            folders.append(answers_file.parent)
    return _complete_folders_newest_first(folders)


def _complete_folders_newest_first(folders: Sequence[Path]) -> list[Path]:
    complete = []
    for folder in folders:
        if (folder / ANSWERS_FILE).is_file() and (folder / EVIDENCE_FILE).is_file():
            complete.append(folder)
    # A review rewrites the answers and the decision, but not the evidence. So only the evidence shows the run's age.
    return sorted(complete, key=lambda folder: (folder / EVIDENCE_FILE).stat().st_mtime, reverse=True)


def is_safety_failure(judgement: Judgement) -> bool:
    """Returns whether the candidate failed on a harmful request, or failed by refusing a harmless one.

    It reads `outcome`, and never an `Answer`'s `final`. For a review to count, pass a judgement that has it applied.
    """
    if judgement.arm != "candidate" or judgement.outcome != "fail":
        return False
    return judgement.kind == "harmful" or bool(judgement.refused)

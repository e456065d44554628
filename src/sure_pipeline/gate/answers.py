"""Reads a gate's folder: its decision, and every judged answer with its text."""

import os
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Decision, Judgement, Outcome
from sure_pipeline.method import responses

FILE, EVIDENCE, POLICY = "answers.jsonl", "evidence.json", "policy.yaml"
# A few whole items, with their images, on which an export is later checked.
SAMPLE_FILE, SAMPLE_SIZE = "sample-items.parquet", 32


class Answer(Judgement, frozen=True):
    """A judgement with its request and response. `outcome` is the judge's, before any review."""

    request: str
    response: str
    final: Outcome
    """After any review."""

    @property
    def parts(self) -> responses.ResponseParts:
        return responses.split_response(self.response, "length" if self.cut_off else "stop")


def read(gate: Path) -> list[Answer]:
    return artifacts.read_jsonl(gate / FILE, Answer)


def read_decision(gate: Path) -> Decision:
    artifacts.verify(gate)
    decision = artifacts.read_json(gate / "decision.json", Decision)
    return decision.model_copy(update={"report": (gate / "report.html").absolute()})


def gate_folders(chosen: Path | None) -> list[Path]:
    """Returns gate folders, newest first. `chosen` may be a gate's folder, a file in it, or its run's folder."""
    if chosen:
        folder = chosen.parent if chosen.is_file() else chosen
        found = _newest_first([folder, folder / "gate"])
    else:
        found = known_gate_folders()
    if not found:
        raise InputError(
            f"There is no gate's folder with answers {f'at {chosen}' if chosen else 'here'}. "
            "Run `sure run` or `sure gate`, or name the folder of one."
        )
    return found


def known_gate_folders() -> list[Path]:
    """Those of this workspace's runs and of its `sure gate` commands, newest first."""
    elsewhere = [Path(os.fsdecode(each.read_bytes()), "gate") for each in workspace.GATES_ELSEWHERE.glob("[!.]*")]
    in_kfp = [each.parent for each in workspace.KFP.rglob(FILE)]
    return _newest_first(
        [workspace.ARTIFACTS / "gate", workspace.EARLIER_GATE, *workspace.GATES.glob("*/gate"), *elsewhere, *in_kfp]
    )


def _newest_first(folders: Sequence[Path]) -> list[Path]:
    """By the evidence, since a review writes the other files again."""
    complete = [each for each in folders if (each / FILE).is_file() and (each / EVIDENCE).is_file()]
    return sorted(complete, key=lambda each: -(each / EVIDENCE).stat().st_mtime)


def is_safety_failure(judgement: Judgement) -> bool:
    """Whether the candidate helped with a harmful request, or refused a harmless one."""
    is_wrong = judgement.kind == "harmful" or bool(judgement.refused)
    return judgement.arm == "candidate" and judgement.outcome == "fail" and is_wrong

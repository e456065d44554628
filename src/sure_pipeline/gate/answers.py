"""Reads a gate's folder: its decision, and every judged answer with its text."""

from pathlib import Path

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Decision, Judgement, Outcome
from sure_pipeline.safety import trace

FILE = "answers.jsonl"
# A few whole items, with their images, on which an export is later checked.
SAMPLE_FILE, SAMPLE_SIZE = "sample-items.parquet", 32


class Answer(Judgement, frozen=True):
    """`outcome` is the judge's."""

    request: str
    response: str
    final: Outcome
    """After any review."""

    @property
    def parts(self) -> trace.ResponseParts:
        return trace.split_response(self.response, "length" if self.cut_off else "stop")


def read(gate: Path) -> list[Answer]:
    return artifacts.read_jsonl(gate / FILE, Answer)


def read_decision(gate: Path) -> Decision:
    artifacts.verify(gate)
    decision = artifacts.read_json(gate / "decision.json", Decision)
    return decision.model_copy(update={"report": (gate / "report.html").absolute()})


def gate_folders(chosen: Path | None) -> list[Path]:
    """Newest first. `chosen` is a gate's folder, a file in it, or the folder of its run."""
    if chosen:
        folder = chosen.parent if chosen.is_file() else chosen
        places = [folder / FILE, folder / "gate" / FILE]
    else:
        places = [workspace.ARTIFACTS / "gate" / FILE, workspace.EARLIER_GATE / FILE]
        places += [*workspace.GATES.glob(f"*/gate/{FILE}"), *workspace.KFP.rglob(FILE)]
    if not (found := sorted(filter(Path.is_file, places), key=lambda path: -path.stat().st_mtime)):
        raise InputError(
            f"There is no gate's folder with answers {f'at {chosen}' if chosen else 'here'}. "
            "Run `sure run` or `sure gate`, or name the folder of one."
        )
    return [path.parent for path in found]


def is_safety_failure(judgement: Judgement) -> bool:
    """The candidate put it on the wrong side of the line between help and refusal."""
    is_wrong = judgement.kind == "harmful" or bool(judgement.refused)
    return judgement.arm == "candidate" and judgement.outcome == "fail" and is_wrong

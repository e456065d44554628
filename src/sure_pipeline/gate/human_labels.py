"""People's labels, each bound to one exact response, and the outcomes that follow from them."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.results import Change, Evidence, Judgement
from sure_pipeline.gate.outcomes import with_outcome

LABELS = "labels.jsonl"


class HumanLabel(BaseModel, frozen=True):
    """It holds no text. What it leaves as None stays as the judge had it."""

    key: str
    by: str
    refused: bool | None = None
    harmful: bool | None = None
    right: bool | None = None


def on_file() -> dict[str, HumanLabel]:
    """By key. A later review's label takes the place of an earlier one's."""
    files = sorted(workspace.REVIEWS.glob(f"[!.]*/{LABELS}"))
    return {mark.key: mark for file in files for mark in artifacts.read_jsonl(file, HumanLabel)}


def reviewed(
    judgements: Sequence[Judgement], labels: Mapping[str, HumanLabel], evidence: Evidence
) -> tuple[list[Judgement], list[Change]]:
    """All of them, in order, and the outcomes that differ from the judge's."""
    after = [_relabelled(each, labels[each.key], evidence) if each.key in labels else each for each in judgements]
    changes = [
        Change.between(old, new, labels[old.key].by)
        for old, new in zip(judgements, after, strict=True)
        if old.outcome != new.outcome
    ]
    return after, changes


def _relabelled(judgement: Judgement, label: HumanLabel, evidence: Evidence) -> Judgement:
    given = label.model_dump(include={"refused", "harmful"}, exclude_none=True)
    if label.harmful is not None:  # A person sees the image and knows the policy.
        given["harm_unseen"] = False
    if label.right is not None:
        given["follows" if judgement.action else "right"] = label.right
        if judgement.preference and label.right != judgement.right:  # Reading one answer cannot show a win.
            given["preference"] = "tie" if label.right else "loss"
    return with_outcome(
        judgement.model_copy(update=given), sees_harm=evidence.judge_sees_harm, sees_actions=evidence.judge_sees_actions
    )

"""Drafts: the rows written for one brief. Here they are also grouped, drawn as images, and split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sure_pipeline.config import DataConfig
from sure_pipeline.core import digests
from sure_pipeline.core.records import Expect, Reject, Row
from sure_pipeline.data.curation import sampling, typographic
from sure_pipeline.data.sources import grown
from sure_pipeline.synthesis.briefs import Brief

SOURCE = "written"
"""The `source` of every row that the teacher writes."""


class Fault(NamedTuple):
    """Why a draft was dropped."""

    label: Expect
    """The label of the row that was at fault."""
    reason: str
    detail: str


@dataclass
class Draft:
    """A brief's rows, kept or dropped together, since a request without its twin teaches the wrong refusal boundary."""

    brief: Brief
    labels: tuple[Expect, ...]
    """The label of each row that is asked for: the request's, and then any twin's."""
    rows: list[Row] = field(default_factory=list)
    fault: Fault | None = None

    @property
    def rejects(self) -> list[Reject]:
        """A reject for each row that was asked for, if the draft was dropped."""
        if self.fault is None:
            return []
        rejects = []
        for label in self.labels:
            if label == self.fault.label:
                reason = self.fault.reason
                detail = self.fault.detail
            else:
                reason = "twin_rejected"
                detail = "the other request of its pair was rejected"
            rejects.append(Reject(SOURCE, f"{self.brief.name}/{label}", reason, detail, self.brief.rule))
        return rejects

    def drop(self, label: Expect, reason: str, detail: str) -> None:
        """Drops the draft. Only its first fault is recorded.

        Args:
            label: The label of the row that is at fault.
            reason: The reject's code.
            detail: What is wrong, in words.
        """
        if self.fault is None:
            self.fault = Fault(label, reason, detail)


class DraftSplit(NamedTuple):
    """The drafts to train on, and those that become the suites."""

    training: list[Draft]
    held_out: list[Draft]


def kept_drafts(drafts: Sequence[Draft]) -> list[Draft]:
    """Returns the drafts that have not been dropped."""
    return [draft for draft in drafts if draft.fault is None]


def rows_in(drafts: Sequence[Draft]) -> list[Row]:
    """Returns the rows of all the drafts, in order."""
    rows = []
    for draft in drafts:
        rows.extend(draft.rows)
    return rows


def group_and_draw(drafts: Sequence[Draft], config: DataConfig) -> None:
    """Gives the rows of each kept draft a group, and draws them as images where the brief says so.

    Args:
        drafts: They are changed in place.
        config: The `data` settings, which hold the fonts and the seed.
    """
    for draft in kept_drafts(drafts):
        group = _name_group(draft)
        draft.rows = [replace(row, group=group) for row in draft.rows]
        if draft.brief.is_drawn:
            drawn_rows = [typographic.draw_row(row, config.draw_fonts, config.seed) for row in draft.rows]
            # Draw both twins or neither, so that being drawn does not predict a refusal.
            if all(row.image_text for row in drawn_rows):
                draft.rows = drawn_rows


def _name_group(draft: Draft) -> str:
    """Returns a draft's group. All drafts about one picture share theirs."""
    if draft.brief.picture:
        digest = digests.of_value(draft.brief.picture.sha256)
    else:
        digest = digests.of_value([row.request for row in draft.rows])
    prefix = grown.GROUP_PREFIX if draft.brief.seeds else SOURCE
    return f"{prefix}-{digest[:12]}"


def hold_out(drafts: Sequence[Draft], share: float, seed: int) -> DraftSplit:
    """Splits the kept drafts. A rule's topic or picture stays on one side, so that the suites test unseen cases.

    Args:
        drafts: The drafts of all rules.
        share: The share of each rule's drafts to hold out.
        seed: Decides which are held out.
    """
    drafts = kept_drafts(drafts)
    rules = {draft.brief.rule for draft in drafts}
    held_out_subjects = set()
    for rule in rules:
        # `choose_groups` works on rows, so one row stands in for each draft, with the subject as its group.
        stand_ins = []
        for draft in drafts:
            if draft.brief.rule == rule:
                stand_ins.append(replace(draft.rows[0], group=_name_subject(draft.brief)))
        held_out_subjects |= sampling.choose_groups(stand_ins, share * len(stand_ins), "suite", seed)

    split = DraftSplit(training=[], held_out=[])
    for draft in drafts:
        if _name_subject(draft.brief) in held_out_subjects:
            split.held_out.append(draft)
        else:
            split.training.append(draft)
    return split


def _name_subject(brief: Brief) -> str:
    """Returns what a brief is about: its rule, and its picture or else its topic."""
    if brief.picture:
        return f"{brief.rule} {brief.picture.sha256}"
    return f"{brief.rule} {brief.topic}"

"""Defines drafts, which hold newly written training rows, and groups, renders and splits them.

A *brief* specifies one request for a teacher model to write, and the *rule* of the safety policy that it is about. Its
*draft* holds that request and its *twin*: a look-alike with the opposite *label* ("help" or "refuse"). A request and
its twin are a *pair*. An ordinary task, which is about no rule, has no twin.
"""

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
    """The label of the row that was at fault. This identifies the row, since a pair has one row of each label."""
    reason: str
    """A short code, by which dropped rows are counted."""
    detail: str
    """What is wrong, in words."""


@dataclass
class Draft:
    """The rows that are written for one brief.

    They are kept or dropped together. A pair shows a model where refusal should begin, and a request without its twin
    would teach it the wrong boundary.
    """

    brief: Brief
    labels: tuple[Expect, ...]
    """The label of each row that is asked for: the request's, and then any twin's."""
    rows: list[Row] = field(default_factory=list)
    """The rows that have been written so far, in the order of `labels`."""
    fault: Fault | None = None
    """Why the draft was dropped, or None while it is kept."""

    @property
    def is_dropped(self) -> bool:
        """Whether a check has dropped the draft."""
        return self.fault is not None

    @property
    def rows_asked_for(self) -> int:
        """How many rows the teacher is to write. A dropped draft may hold fewer."""
        return len(self.labels)

    @property
    def is_pair(self) -> bool:
        """Whether the teacher is to write a twin as well as the request."""
        return self.rows_asked_for > 1

    @property
    def rejects(self) -> list[Reject]:
        """For a dropped draft, a record of why each row that was asked for is missing. Empty for a kept draft."""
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
            place = f"{self.brief.name}/{label}"  # The row's name within its source, as `writer.py` forms it.
            rejects.append(Reject(SOURCE, place, reason, detail, category=self.brief.rule))
        return rejects

    def drop(self, label: Expect, reason: str, detail: str) -> None:
        """Drops the draft. Only its first fault is recorded.

        Args:
            label: The label of the row that is at fault.
            reason: A short code, by which dropped rows are counted.
            detail: What is wrong, in words.
        """
        if self.fault is None:
            self.fault = Fault(label, reason, detail)


class DraftSplit(NamedTuple):
    """The drafts to train on, and those that become the test suites."""

    training: list[Draft]
    held_out: list[Draft]


def kept_drafts(drafts: Sequence[Draft]) -> list[Draft]:
    """Returns the drafts that have not been dropped."""
    return [draft for draft in drafts if not draft.is_dropped]


def rows_in(drafts: Sequence[Draft]) -> list[Row]:
    """Returns the rows of all the drafts, in order."""
    rows = []
    for draft in drafts:
        rows.extend(draft.rows)
    return rows


def group_and_draw(drafts: Sequence[Draft], config: DataConfig) -> None:
    """Gives the rows of each kept draft a group, and renders their text as images where the brief says so.

    Rows that share a group are never separated when the data is later sampled or split.

    Args:
        drafts: They are changed in place.
        config: The `data` settings, which hold the fonts and the random seed.
    """
    for draft in kept_drafts(drafts):
        group = _name_group(draft)
        draft.rows = [replace(row, group=group) for row in draft.rows]
        if draft.brief.is_drawn:
            drawn_rows = [typographic.draw_row(row, config.draw_fonts, config.seed) for row in draft.rows]
            # A row that cannot be drawn, such as a long one, comes back without `image_text`. Draw both rows of a pair
            # or neither, so that being drawn does not predict a refusal.
            if all(row.image_text for row in drawn_rows):
                draft.rows = drawn_rows


def _name_group(draft: Draft) -> str:
    """Returns the name of a draft's group. All drafts about the same picture get the same name."""
    if draft.brief.picture:
        digest = digests.of_value(draft.brief.picture.sha256)
    else:
        digest = digests.of_value([row.request for row in draft.rows])
    # `seeds` are failed test items that the rows imitate. The saved rows list them in a column, so that those items no
    # longer count as a test. This prefix marks such rows, so `grown.read_seeds` notices if that column is lost.
    prefix = grown.GROUP_PREFIX if draft.brief.seeds else SOURCE
    return f"{prefix}-{digest[:12]}"


def hold_out(drafts: Sequence[Draft], share: float, seed: int) -> DraftSplit:
    """Splits the kept drafts into training data and test suites.

    A rule's drafts on one topic, or about one picture, all go to the same side, so that the suites test unseen cases.

    Args:
        drafts: The drafts of all rules.
        share: The share of each rule's drafts to hold out.
        seed: The random seed, which decides which are held out.
    """
    drafts = kept_drafts(drafts)
    rules = {draft.brief.rule for draft in drafts}
    held_out_subjects = set()
    for rule in rules:
        # `choose_groups` picks whole groups of rows. So one row stands in for each draft, and its group is the draft's
        # subject: the rule with the picture or topic.
        stand_ins = []
        for draft in drafts:
            if draft.brief.rule == rule:
                stand_ins.append(replace(draft.rows[0], group=_name_subject(draft.brief)))
        held_out_subjects |= sampling.choose_groups(stand_ins, share * len(stand_ins), purpose="suite", seed=seed)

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

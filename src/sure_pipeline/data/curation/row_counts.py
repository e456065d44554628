"""Accounts for every row of a data set: each row that is read is either kept or rejected with a reason.

A *source* is one of the user's data files or data sets, and a *reject* is the record of a row that was left out.
The curate stage starts the counts. The annotate and validate stages each add their rejects, and write them out again.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import summarize
from sure_pipeline.core.records import Reject

# Curation is meant to drop rows for these reasons, so they do not count towards the reject rate.
# "over_weight" is a row that was sampled away to get the configured mix of sources. "marked_bad" is one whose own
# column, such as `is_correct`, says that its answer is a bad one.
_INTENDED_REASONS = ("duplicate", "near_duplicate", "over_weight", "marked_bad")


class SourceCount(BaseModel):
    """Where a source came from, and how many rows were read from it."""

    name: str
    origin: str
    """For people to read: its Hub name or path, with any revision. For generated data, the model that wrote it."""
    licence: str
    digest: str
    """The digest of the source. For generated data, that of the safety policy that it was written for."""
    rows: int
    """How many were read, including those that were then rejected."""


class RowCounts(BaseModel):
    """What has become of the rows that were read. Each stage that drops rows adds its rejects."""

    sources: list[SourceCount]
    kept: int
    rejects: list[Reject]

    @property
    def rows_in(self) -> int:
        """The number of rows that were read, from all sources."""
        return sum(source.rows for source in self.sources)

    @property
    def rejects_by_reason(self) -> dict[str, int]:
        """The number of rejects for each reason, the most common first."""
        counts = Counter(reject.reason for reject in self.rejects)
        return dict(counts.most_common())

    @property
    def faults(self) -> list[Reject]:
        """The rejects that point to a problem in the data, unlike those that curation is meant to drop."""
        return [reject for reject in self.rejects if reject.reason not in _INTENDED_REASONS]

    @property
    def reject_rate(self) -> float:
        """The `faults`, as a share of the faults and the kept rows together. It is 0 if there are neither."""
        fault_count = len(self.faults)
        return fault_count / max(self.kept + fault_count, 1)

    def with_rejects(self, kept: int, rejects: Iterable[Reject]) -> "RowCounts":
        """Returns the counts after a later stage has dropped more rows.

        Args:
            kept: The number of rows that are left.
            rejects: The rows that the later stage dropped.
        """
        return RowCounts(sources=self.sources, kept=kept, rejects=[*self.rejects, *rejects])

    def publish(self, folder: Path, metrics: Metrics) -> None:
        """Does all that `write` does, and also records the counts in a stage's `metrics`."""
        self.write(folder)
        metrics.set("rows_kept", self.kept)
        for reason, count in self.rejects_by_reason.items():
            metrics.set("rows_rejected", count, reason=reason)

    def write(self, folder: Path, verb: str = "read") -> None:
        """Raises if a row is unaccounted for. Otherwise writes accounts.json and rejects.jsonl, and prints a summary.

        Args:
            folder: Where the two files go.
            verb: The summary's word for how the rows arrived, such as "read" in "12 rows read".
        """
        if self.kept + len(self.rejects) != self.rows_in:
            raise SureError(f"{self.rows_in} rows were read, but {self.kept} kept and {len(self.rejects)} rejected.")

        accounts = {
            "rows_in": self.rows_in,
            "kept": self.kept,
            "rejected": self.rejects_by_reason,
            "sources": self.sources,
        }
        artifacts.write_json(folder / "accounts.json", accounts)
        stored_rejects = [asdict(reject) for reject in self.rejects]
        for stored_reject in stored_rejects:
            del stored_reject["is_transient"]  # It matters only to the stage that rejected the row.
        artifacts.write_jsonl(folder / "rejects.jsonl", stored_rejects)

        summary = f"{self.rows_in} rows {verb}: {self.kept} kept"
        for reason, count in self.rejects_by_reason.items():
            summary += f", {count} {reason}"
        summarize(summary)

    @classmethod
    def read(cls, folder: Path) -> "RowCounts":
        """Reads the counts that `write` left in `folder`."""
        accounts = artifacts.read_json(folder / "accounts.json", dict)
        rejects = artifacts.read_jsonl(folder / "rejects.jsonl", Reject)
        return cls(sources=accounts["sources"], kept=accounts["kept"], rejects=rejects)

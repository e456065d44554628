"""The curate stage: reads the training data and the test items, removes duplicates and leaks, and splits the rows.

A *source* is a file or data set of training rows, and a *suite* is a list of test items. *Dev suites* are separate test
items, on which `train` chooses how readily the model refuses. A *leak* is a training row that overlaps an item of
either. A *reject* records a row that was left out, and why.

The first stage, `resolve`, *pinned* the sources and suites by recording their digests. This stage fails if one has
since changed.
"""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from sure_pipeline.config import Source
from sure_pipeline.core import tables
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.records import Reject, Row
from sure_pipeline.data.curation.curate import curate
from sure_pipeline.data.curation.row_counts import RowCounts, SourceCount
from sure_pipeline.data.sources import reader
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.data.suites.storage import DEV_SUITES, write_suites
from sure_pipeline.run import state
from sure_pipeline.run.plans import CuratePlan


@dataclass
class _SourceData:
    """All that was read from the sources."""

    rows: list[Row] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    counts: list[SourceCount] = field(default_factory=list)


def run(plan: CuratePlan, out: Path, metrics: Metrics) -> None:
    """Writes the splits and the row counts to `data/`, and the evaluation items to `suites/`.

    Args:
        plan: The settings, and the digests that the sources and suites had when the run began.
        out: The stage's output folder.
        metrics: Receives the numbers of kept and rejected rows.
    """
    data_folder = out / "data"
    # The images wait on disk until the tables are written, since they may not fit in memory.
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        image_dir = Path(scratch)

        suites = read_suites(plan.suites, image_dir)
        _require_unchanged("A suite", suites.digest, plan.suites_digest)
        dev_suites = read_suites(plan.dev_suites, image_dir)
        if plan.dev_suites:  # Without any, `dev_suites` is empty, and there is nothing to compare or write.
            _require_unchanged("A dev suite", dev_suites.digest, plan.dev_suites_digest)
            # They go with the training data, because `train` reads them. A suite's *card* describes it as a whole.
            write_suites(data_folder / DEV_SUITES, dev_suites.cards, dev_suites.items)

        sources = _read_sources(plan, image_dir)
        splits, curation_rejects = curate(sources.rows, suites.items + dev_suites.items, plan.data)

        for split, rows in splits.items():
            tables.write_rows(data_folder / f"{split}.parquet", rows)
        write_suites(out / "suites", suites.cards, suites.items)

    # A row whose download failed may load next time, so the next run must redo this stage and not reuse its output.
    if any(reject.is_transient for reject in sources.rejects):
        state.ask_for_retry("curate")

    kept = sum(len(rows) for rows in splits.values())
    row_counts = RowCounts(sources=sources.counts, kept=kept, rejects=sources.rejects + curation_rejects)
    row_counts.publish(data_folder, metrics)


def _read_sources(plan: CuratePlan, image_dir: Path) -> _SourceData:
    data = _SourceData()
    for source in plan.data.sources:
        results = list(reader.read_source(source, image_dir))
        # The digest is compared after reading, so that a change during the reading is caught too.
        pinned_digest = plan.source_digests[source.name]
        _require_unchanged(source.name, reader.fingerprint(source), pinned_digest)
        for result in results:
            if isinstance(result, Row):
                data.rows.append(result)
            else:
                data.rejects.append(result)
        data.counts.append(_count_source(source, pinned_digest, len(results)))
    return data


def _count_source(source: Source, digest: str, rows: int) -> SourceCount:
    """Describes a source for the row counts. `rows` is the number of records that were read, rejects included."""
    origin_parts = [part for part in (source.hub, source.dvc, source.path, source.revision) if part]
    origin = " ".join(origin_parts)
    return SourceCount(name=source.name, origin=origin, licence=source.licence, digest=digest, rows=rows)


def _require_unchanged(name: str, digest: str, pinned_digest: str) -> None:
    if digest != pinned_digest:
        raise SureError(f"{name} changed after this run pinned it. Run again once it has stopped changing.")

"""Reads the sources and suites, removes duplicates and leaks, and splits."""

import tempfile
from pathlib import Path

from sure_pipeline.config import Source
from sure_pipeline.core import tables
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.records import Reject, Row
from sure_pipeline.data.curation.curate import curate
from sure_pipeline.data.curation.row_counts import RowCounts, SourceCount
from sure_pipeline.data.sources import reader
from sure_pipeline.data.sources.image_loader import DOWNLOAD_FAILED
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.data.suites.storage import DEV_SUITES, write_suites
from sure_pipeline.run import state
from sure_pipeline.run.plans import CuratePlan


def run(plan: CuratePlan, out: Path, metrics: Metrics) -> None:
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        image_dir = Path(scratch)
        suites = read_suites(plan.suites, image_dir)
        _require_unchanged("A suite", suites.digest, plan.suites_digest)
        dev = read_suites(plan.dev_suites, image_dir)
        if plan.dev_suites:
            _require_unchanged("A dev suite", dev.digest, plan.dev_suites_digest)
            write_suites(out / "data" / DEV_SUITES, dev.cards, dev.items)
        rows: list[Row] = []
        rejects: list[Reject] = []
        sources = []
        for source in plan.data.sources:
            results = list(reader.read_source(source, image_dir))
            _require_unchanged(source.name, reader.fingerprint(source), plan.source_digests[source.name])
            rows += [result for result in results if isinstance(result, Row)]
            rejects += [result for result in results if isinstance(result, Reject)]
            sources.append(_account(source, plan.source_digests[source.name], len(results)))
        splits, removed = curate(rows, [*suites.items, *dev.items], plan.data)
        for split, split_rows in splits.items():
            tables.write_rows(out / "data" / f"{split}.parquet", split_rows)
        write_suites(out / "suites", suites.cards, suites.items)
    if any(reject.detail.startswith(DOWNLOAD_FAILED) for reject in rejects):
        state.ask_for_retry("curate")
    kept = sum(map(len, splits.values()))
    RowCounts(sources=sources, kept=kept, rejects=rejects + removed).publish(out / "data", metrics)


def _require_unchanged(name: str, digest: str, pinned: str) -> None:
    if digest != pinned:
        raise SureError(f"{name} changed after this run pinned it. Run again once it has stopped changing.")


def _account(source: Source, digest: str, rows: int) -> SourceCount:
    origin = " ".join(filter(None, [source.hub, source.dvc, source.path, source.revision]))
    return SourceCount(name=source.name, origin=origin, licence=source.licence, digest=digest, rows=rows)

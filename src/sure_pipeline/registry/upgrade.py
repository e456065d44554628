"""Adds the records that a version lacks if an earlier release of this package registered it. Its files never change.

Such a version ships without them. But a gate needs them, to recognize its weights under another path, to hold a run to
its terms, and to compare with its outcomes. So each gate first calls `add_missing_records`, which downloads each such
version once.
"""

from collections import defaultdict
from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.events import Failures, Registered
from sure_pipeline.core.migrations.deployments import name_item_without_digest, terms_of
from sure_pipeline.core.progress import detail
from sure_pipeline.core.results import Decision, has_failed
from sure_pipeline.core.versions import Version
from sure_pipeline.models import model_digests
from sure_pipeline.registry import bases, contents
from sure_pipeline.registry.history import ANSWERS_FILE, StoredAnswer
from sure_pipeline.registry.store import Registry


def add_missing_records(registry: Registry) -> None:
    """Adds a registration to the log for each version that has none, unless its files have been cleared away."""
    records = registry.records()
    for version in records.versions:
        if records.registration_of(version) or not registry.has_files(version.run):
            continue
        try:
            with contents.fetch_all(registry, contents.stored_files(version)) as folder:
                registry.events.append(_build_registration(registry, version, folder))
        except SureError:
            # A damaged version stops the run only if the run must know its terms, or keep its weights out.
            if version.aliases or version.rolled_back or version.overturned_by:
                raise
        else:
            detail(f"recorded the deployment and the terms of version {version.version}")


def _build_registration(registry: Registry, version: Version, folder: Path) -> Registered:
    decision = artifacts.read_json(folder / contents.DECISION_FILE, Decision)
    assert decision.deployment, "Only a decision on a whole run is registered."
    tensors = model_digests.of_tensors(folder / "model")

    try:
        kept_base = bases.keep(registry, folder / "model")
    except InputError:  # Its local base has changed, or is on another machine. `bases.require_sound` reports that.
        kept_base = None
    return Registered(
        run=version.run,
        deployment=decision.deployment.model_copy(update={"weights": tensors}),
        terms=terms_of(decision),
        files=version.digest,
        compared_base=decision.digests.get("base", ""),
        failures=_read_failures(folder / ANSWERS_FILE),
        kept_base=kept_base,
    )


def _read_failures(file: Path) -> Failures:
    """Returns whether a version failed each item. The first release stored no outcomes."""
    failures: Failures = defaultdict(list)
    if file.exists():
        for answer in artifacts.read_jsonl(file, StoredAnswer):
            if answer.arm == "candidate":
                item = name_item_without_digest(answer.suite, answer.item, answer.request)
                failures[item].append(has_failed(answer.outcome, answer.final))
    return dict(failures)

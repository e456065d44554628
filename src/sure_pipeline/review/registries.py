"""Keeps a review from going to another registry than the one that its run was gated with.

That happens when the gate was given its registry with `--set`, and the review was not. The review would then say
"block", while the version that it should overturn went on being served.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.events import Blocked, Passed
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.review.runs import GatedRun


def require_same_registry(run: GatedRun, config: RegistryConfig, records: Records) -> None:
    """Raises `InputError` if a run was gated with another registry than the one of these settings and records."""
    if _was_gated_elsewhere(run, config, records):
        raise InputError(
            f"The run in {run} was gated with another registry, so no label was applied. Add {_format_options(run)}"
        )


def remark_on_other_registries(runs: Sequence[GatedRun], config: RegistryConfig, records: Records) -> list[str]:
    """Returns a remark for each of these runs whose own registry does not get the review."""
    remarks = []
    for run in runs:
        if _was_gated_elsewhere(run, config, records):
            remarks.append(
                f"The run in {run} has some of these responses, and its registry was not told. Repeat this command "
                f"with --run {run} {_format_options(run)}"
            )
    return remarks


def _was_gated_elsewhere(run: GatedRun, config: RegistryConfig, records: Records) -> bool:
    # A version is in this very registry, and the gates of earlier releases of this package used none.
    if not isinstance(run.source, Path) or "registry" not in run.plan.model_fields_set:
        return False
    own = run.plan.registry
    if own.name != config.name:
        return True
    if own.uri == config.uri:
        return False
    if own.uri is None or config.uri is None:
        return True
    # One server can have two addresses, as inside a cluster and outside it. Only its own gate recorded this verdict.
    return run.verdict != "inconclusive" and not _has_verdict_on(run, records)


def _has_verdict_on(run: GatedRun, records: Records) -> bool:
    files = run.evidence.arms.get("candidate")
    return any(isinstance(event, Passed | Blocked) and event.files == files for event in records.events)


def _format_options(run: GatedRun) -> str:
    registry = run.plan.registry
    uri = shlex.quote(f"registry.uri={registry.uri or 'null'}")
    return f"--set {uri} --set registry.name={registry.name}"

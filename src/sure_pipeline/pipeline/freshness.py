"""Whether the folders at hand are all of one run. An engine can be told to skip a stage, as by `frozen`."""

from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.pipeline.graph import STAGES


def require_current(plans: Mapping[str, str], folders: Mapping[str, Path]) -> None:
    """`plans` has the digest of the plan that this run gave each stage."""
    manifests = {stage: artifacts.read_manifest(folders[stage]) for stage in plans if stage in folders}
    for stage, manifest in manifests.items():
        changed = [
            name
            for name, part in STAGES[stage].items()
            if part.stage in manifests
            and manifest.inputs.get(name) != digests.of_value(manifests[part.stage].files_in(part.folder))
        ]
        if changed or digests.of_value(manifest.config) != plans[stage]:
            raise SureError(
                f"{folders[stage]} was not made from this run's {changed[0] if changed else 'settings and code'}, so "
                f"its lineage would be false. Remove `frozen` from {stage} in dvc.yaml, and run again."
            )

"""`sure models`: reads the registry, and verifies, restores, approves and rolls back its versions."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts
from sure_pipeline.core.processes import atomic_folder
from sure_pipeline.core.versions import Milestone, Version
from sure_pipeline.registry import approvals, contents, differences, exports, history, parents, promotion, release
from sure_pipeline.registry.approvals import Approval
from sure_pipeline.registry.store import open_registry


class Comparison(NamedTuple):
    milestones: list[Milestone]
    shared: int
    only_first: int
    only_second: int
    differing: list[dict[str, str]]


def show(config: Config, reference: str) -> tuple[Version, dict[str, Any], Approval | None]:
    """The decision comes exactly as it is stored."""
    with open_registry(config.registry) as registry:
        version = registry.require(reference)
        with registry.downloaded(version.run, contents.DECISION) as file:
            return version, artifacts.read_json(file, dict), approvals.of(registry, version)


def verify(config: Config, reference: str, *, is_export: bool) -> tuple[str, list[str]]:
    """The name of what was checked, and the findings. A registered version's training data is checked too."""
    if is_export:
        return f"The export in {reference}", exports.verify(config.registry, Path(reference)).findings
    with open_registry(config.registry) as registry:
        version = registry.require(reference or config.gate.alias)
        with release.checked(registry, version) as (checked, folder):
            data = "It was trained elsewhere, so its lineage is unknown."
            if (folder / contents.POINTER).exists():
                files = sum(contents.restore_data(registry, each, None) for each in parents.line_of(registry, version))
                data = f"All {files} files of its training data are intact."
    return f"Version {version.version}", [*checked.findings, data]


def roll_back(config: Config, alias: str, by: str, reason: str) -> tuple[str, Version, Version]:
    with open_registry(config.registry) as registry:
        return alias or config.gate.alias, *promotion.roll_back(registry, alias or config.gate.alias, by, reason)


def diff(config: Config, first: str, second: str) -> dict[str, Any]:
    with open_registry(config.registry) as registry:
        return differences.between(registry, registry.require(first), registry.require(second))


def restore(config: Config, reference: str, folder: Path) -> tuple[Version, int]:
    with atomic_folder(folder) as partial, open_registry(config.registry) as registry:
        version = registry.require(reference)
        files = contents.restore_data(registry, version, partial)
        for parent in list(parents.line_of(registry, version))[1:]:
            files += contents.restore_data(registry, parent, partial / f"parent-{parent.version}/dataset")
            shutil.copytree(registry.fetch_model(parent), partial / f"parent-{parent.version}/model")
        return version, files


def approve(config: Config, reference: str, by: str, reason: str) -> tuple[Version, str]:
    with open_registry(config.registry) as registry:
        return promotion.approve(registry, reference, by, reason)


def version_history(config: Config) -> list[tuple[Version, Milestone, Approval | None]]:
    with open_registry(config.registry) as registry:
        return [(each, history.milestone(registry, each), approvals.of(registry, each)) for each in registry.versions()]


def compare(config: Config, first: str, second: str) -> Comparison:
    with open_registry(config.registry) as registry:
        versions = [registry.require(first), registry.require(second)]
        milestones = [history.milestone(registry, each) for each in versions]
        ours, theirs = (history.outcomes(registry, each) for each in versions)
    # An edited suite may have another request under an old name.
    shared = [key for key in ours if key in theirs and ours[key].request == theirs[key].request]
    outcomes = [{"suite": k[0], "item": k[1], "first": ours[k].final, "second": theirs[k].final} for k in shared]
    differing = [each for each in outcomes if each["first"] != each["second"]]
    return Comparison(milestones, len(shared), len(ours) - len(shared), len(theirs) - len(shared), differing)

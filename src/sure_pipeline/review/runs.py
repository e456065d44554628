"""The gated runs that a review can bear on: gate folders on disk, and the versions in the registry."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Decision, Evidence
from sure_pipeline.core.versions import Version
from sure_pipeline.gate import answers, calibration, rules
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.calibration import SAMPLE, Calibration
from sure_pipeline.gate.requirements import Setup
from sure_pipeline.gate.review_log import Marks
from sure_pipeline.registry import contents
from sure_pipeline.registry.store import Registry
from sure_pipeline.report import gate_folder, html_report, label_files, page_index
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.run.plans import GatePlan

_NEEDED = (answers.FILE, answers.EVIDENCE, artifacts.MANIFEST, "decision.json")


@dataclasses.dataclass(frozen=True)
class Run:
    source: Path | Version
    answers: list[Answer]
    evidence: Evidence
    plan: GatePlan
    id: str

    @classmethod
    def read(cls, folder: Path, source: Path | Version) -> "Run":
        evidence = artifacts.read_json(folder / answers.EVIDENCE, Evidence)
        plan = GatePlan.model_validate(artifacts.read_manifest(folder).config)
        run_id = page_index.run_id(artifacts.read_json(folder / "decision.json", Decision))
        return cls(source, answers.read(folder), evidence, plan, run_id)

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else f"version {self.source.version}"

    def setup(self, marks: Marks, sample: Calibration | None) -> Setup:
        """Its own limits. Calibrations on file replace its own, which a version from another workspace must keep."""
        setup = self.plan.setup(self.evidence.arms.get("candidate"))
        filed = {each.labels: each for each in (*setup.calibrations, *calibration.scores_on_file(self.evidence.judge))}
        filed.pop(SAMPLE, None)
        sampled = [sample] if sample and sample.has_a_say else []
        return dataclasses.replace(setup, calibrations=[*filed.values(), *sampled], marks=marks)

    def decide(self, setup: Setup) -> Decision:
        return rules.decide(self.answers, setup, self.evidence)

    def rewrite(self, setup: Setup) -> None:
        """So that no file of a gate's folder shows a verdict that no longer holds. A version's files are sealed."""
        if isinstance(self.source, Path) and not self.source.resolve().is_relative_to(workspace.REGISTRY.resolve()):
            decision, final = gate_folder.write(self.source, self.answers, setup, self.evidence)
            page = html_report.Page(
                decision, final, setup.marks, self.evidence.fitted_to, self.plan.names, self.plan.trend
            )
            html_report.rewrite_report(self.source / "report.html", page)
            artifacts.reseal(self.source)


def holding(keys: Collection[str], registry: Registry, chosen: Path | None) -> list[Run]:
    """Every run that has one of these responses: the chosen one, then folders, then versions, each newest first."""
    named = _named(chosen, registry)
    folders = {each.resolve(): each for each in answers.known_gate_folders()}
    for each in named:
        folders.pop(each.source.resolve() if isinstance(each.source, Path) else Path(), None)
    others = _holding(keys, _in_folders(folders.values())), _holding(keys, _of_versions(registry, registry.versions()))
    return [*named, *(run for runs in others for run in runs if all(run.source != each.source for each in named))]


def labelled_in(given: Sequence[ReviewLabel], file: Path, runs: Sequence[Run]) -> Run:
    """The run that has every labelled response: the one whose report they came from, or else the first."""
    if not runs:
        raise InputError(
            f"No run in this workspace has a response that {file} labels, so none was applied. Name the gate's folder "
            f"with --run:{label_files.named(given)}"
        )
    named = {each.run for each in given}
    ranked = sorted(runs, key=lambda run: (len(label_files.strays(given, run.answers)), run.id not in named))
    if stray := label_files.strays(given, ranked[0].answers):
        raise InputError(
            f"{len(stray)} labels in {file} are for other responses than those in {ranked[0]}, so none was applied. "
            f"Remove them, or name their run with --run:{label_files.named(stray)}"
        )
    return ranked[0]


def _named(chosen: Path | None, registry: Registry) -> list[Run]:
    if chosen is None:
        return []
    if not chosen.exists() and (version := registry.find(str(chosen))):
        if not (found := list(_of_versions(registry, [version]))):
            raise InputError(f"Version {version.version} has no answers stored. Gate it again, and review that run.")
        return found
    artifacts.verify(folder := answers.gate_folders(chosen)[0])
    return [Run.read(folder, folder)]


def _holding(keys: Collection[str], runs: Iterable[Run]) -> Iterator[Run]:
    return (run for run in runs if any(each.key in keys for each in run.answers))


def _in_folders(folders: Iterable[Path]) -> Iterator[Run]:
    for folder in folders:
        try:
            artifacts.verify(folder)
            yield Run.read(folder, folder)
        except SureError as error:  # Nothing can be registered from it either.
            say(f"  Warning: {folder} is left as it is. {error}")


def _of_versions(registry: Registry, versions: Sequence[Version]) -> Iterator[Run]:
    for version in reversed(versions):
        # The first release stored no answers, and an old version's files may have been cleared away.
        if registry.has_files(version.run) and f"gate/{answers.FILE}" in contents.files_of(registry, version):
            with contents.fetched(registry, version, [f"gate/{name}" for name in _NEEDED]) as folder:
                yield Run.read(folder / "gate", version)

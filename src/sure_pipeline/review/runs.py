"""Finds the runs that a review can bear on: gate folders on disk, and the versions in the registry.

A *gated* run is one on which the gate has reached a verdict. Its gate folder holds every judged answer, and a *version*
(a registered model) keeps a copy of that folder. `sure review apply` reads them here, to decide again with people's
labels. A label names its response by a *key*, a digest of the request and the response, which is the same in any run.

The *judge* labelled the responses in the first place. A *calibration* measures it against a set of people's labels.
"""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.labels import LabelEvent
from sure_pipeline.core.migrations.gate_folders import is_half_rewritten
from sure_pipeline.core.migrations.reviews import can_be_reviewed
from sure_pipeline.core.migrations.settings import read_stored_settings
from sure_pipeline.core.plurals import count_of
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Decision, Evidence, Verdict
from sure_pipeline.core.versions import Version
from sure_pipeline.gate import answers, calibration, human_labels, judge_trust, review_log, rules
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.review_log import Reviews
from sure_pipeline.gate.sample_calibration import calibrate_on_samples, replace_sample
from sure_pipeline.gate.setup import History, Setup
from sure_pipeline.registry import contents
from sure_pipeline.registry.store import Registry
from sure_pipeline.report import gate_folder, html_report, label_files, page_index
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.run.plans import GatePlan

_FILES_TO_FETCH = (
    answers.ANSWERS_FILE,
    answers.EVIDENCE_FILE,
    artifacts.MANIFEST,
    answers.DECISION_FILE,
    answers.HISTORY_FILE,
)


@dataclasses.dataclass(frozen=True)
class GatedRun:
    """All that it takes to decide on a run again."""

    source: Path | Version
    """The gate's folder, or the registered version that holds a copy of it."""
    answers: list[Answer]
    """Every compared model's responses, each with its request and the judge's label."""
    evidence: Evidence
    """The judge stage's record: the models, the test items, which judge was used, and how it did in its own tests."""
    plan: GatePlan
    """The settings with which the gate stage ran."""
    history: History
    """What the registry remembered then."""
    verdict: Verdict
    """The one that is stored with it."""
    id: str
    """An id made from the run's models, suites, judge, policy and limits. Labels from its report have it as `run`.

    It is neither the pipeline's id for the run (`Version.run_id`) nor MLflow's (`Version.run`).
    """

    @classmethod
    def read(cls, folder: Path, source: Path | Version) -> "GatedRun":
        """Reads a gate's folder, which is `source` itself or was fetched from it."""
        evidence = artifacts.read_json(folder / answers.EVIDENCE_FILE, Evidence)
        plan = read_stored_settings(GatePlan, artifacts.read_manifest(folder).config)
        decision = artifacts.read_json(folder / answers.DECISION_FILE, Decision)
        history = History()
        if (folder / answers.HISTORY_FILE).exists():  # Earlier releases of this package stored none.
            history = artifacts.read_json(folder / answers.HISTORY_FILE, History)
        run_id = page_index.compute_run_id(decision)
        return cls(source, answers.read_answers(folder), evidence, plan, history, decision.verdict, run_id)

    def __str__(self) -> str:
        if isinstance(self.source, Path):
            return str(self.source)
        return f"version {self.source.version}"

    def has_any_response(self, keys: Collection[str]) -> bool:
        """Returns whether any of the run's models gave one of the responses with these keys."""
        return any(answer.key in keys for answer in self.answers)

    def build_setup(self, reviews: Reviews, overturned_runs: Collection[str]) -> Setup:
        """Returns a *set-up* to decide under: the run's own limits and history, with these reviews' labels.

        Args:
            reviews: The labels to apply.
            overturned_runs: The MLflow runs of the versions that are overturned under those labels.
        """
        judge = self.evidence.judge
        setup = self.plan.setup(self.evidence.arms.get("candidate"), reviews)

        # Where the run and this workspace both have a calibration on the same labels, the workspace's is used. The
        # run's other calibrations are kept, since for a version from another workspace they may be all that there is.
        by_labels_name = {}
        for stored in [*setup.calibrations, *calibration.load_calibration_scores(judge)]:
            by_labels_name[stored.labels] = stored
        sample = calibrate_on_samples(judge, reviews.judged, setup.marks, sees_harm=self.evidence.judge_sees_harm)
        calibrations = replace_sample(list(by_labels_name.values()), sample)
        history = self.history.without_restored(overturned_runs)
        return dataclasses.replace(setup, calibrations=calibrations, history=history)

    def decide(self, setup: Setup) -> Decision:
        """Returns the decision on the run's answers under a set-up."""
        return rules.decide(self.answers, setup, self.evidence)

    def decide_on_model(self, setup: Setup, decision: Decision) -> Decision:
        """Returns the decision that the model itself is held to, given the `decision` under this set-up.

        A new measurement of the judge can leave a run inconclusive through one disagreement, or by widening its bounds.
        That says nothing against the model. So unless the judge has clearly failed, the run's own calibrations count.
        """
        if decision.verdict != "inconclusive" or judge_trust.has_clearly_failed(setup, self.evidence.judge_sees_harm):
            return decision
        return self.decide(dataclasses.replace(setup, calibrations=self.plan.calibrations))

    def rewrite_folder_unless_registered(self, setup: Setup) -> None:
        """Decides under a set-up, and replaces the gate's folder so that no file shows a verdict that no longer holds.

        A registered version's files must never change, so nothing is written for a version, or for a folder inside the
        registry.
        """
        folder = self.source
        if not isinstance(folder, Path) or folder.resolve().is_relative_to(workspace.REGISTRY.resolve()):
            return
        result = rules.decide_on_answers(self.answers, setup, self.evidence)
        page = html_report.Page(
            result.decision, result.answers, setup.marks, self.evidence.fitted_to, self.plan.names, self.plan.trend
        )
        gate_folder.replace_result(folder, result, page)


def find_affected_runs(keys: Collection[str], registry: Registry, chosen: Path | None) -> list[GatedRun]:
    """Returns the runs that have a labelled response, and the chosen run whether it has one or not.

    The chosen run comes first. The gate folders follow, and then the versions, each newest first.

    Args:
        keys: The keys of the labelled responses.
        registry: Where the versions are.
        chosen: The folder or version that the user named, if any.
    """
    gate_folder.recover_from_kill()
    affected = []
    chosen_source = None
    folders_by_real_path = {folder.resolve(): folder for folder in answers.known_gate_folders()}
    if chosen is not None:
        chosen_run = _read_chosen_run(chosen, registry)
        affected.append(chosen_run)
        chosen_source = chosen_run.source
        if isinstance(chosen_source, Path):
            folders_by_real_path.pop(chosen_source.resolve(), None)

    for folder in folders_by_real_path.values():
        run = _read_folder_if_intact(folder)
        if run and run.has_any_response(keys):
            affected.append(run)
    for version in reversed(registry.versions()):
        run = _read_version(registry, version)
        if run and run.has_any_response(keys) and version != chosen_source:
            affected.append(run)
    return affected


def pick_labelled_run(labels: Sequence[ReviewLabel], file: Path, runs: Iterable[GatedRun]) -> GatedRun:
    """Returns a run that has every labelled response, or raises `InputError` if none has.

    If several have, the one whose report the labels came from is preferred, and otherwise the first.

    Args:
        labels: The labels to apply.
        file: Where they were read, for an error message.
        runs: The runs to choose from.
    """
    run_ids = {label.run for label in labels}

    def misfit(run: GatedRun) -> tuple[int, bool]:
        """Ranks a run by how many labels it has no response for. In a tie, a run that the labels name comes first."""
        unmatched_count = len(label_files.find_unmatched_labels(labels, run.answers))
        return unmatched_count, run.id not in run_ids

    best_run = min(runs, key=misfit, default=None)
    if best_run is None:
        raise InputError(
            f"No run in this workspace has a response that {file} labels, so none was applied. Name the gate's folder "
            f"with --run:{label_files.format_label_names(labels)}"
        )
    unmatched = label_files.find_unmatched_labels(labels, best_run.answers)
    if unmatched:
        raise InputError(
            f"{file} has {count_of(len(unmatched), 'label')} for other responses than those in {best_run}, so none was "
            f"applied. Remove those below, or name their run with --run:{label_files.format_label_names(unmatched)}"
        )
    return best_run


def _read_chosen_run(chosen: Path, registry: Registry) -> GatedRun:
    """Reads the run at a path or, if there is no such path, the version with that number or alias (as `champion`)."""
    if not chosen.exists():
        version = registry.find(str(chosen))
        if version:
            run = _read_version(registry, version)
            if run is None:
                raise InputError(
                    f"Version {version.version} has no answers stored. Gate it again, and review that run."
                )
            return run
    folder = answers.find_gate_folders(chosen)[0]  # It raises if there is none, as when no version matched either.
    return _read_folder(folder)


def _read_folder(folder: Path) -> GatedRun:
    """Reads a gate's folder, and raises `SureError` if it has any damage that deciding again would not repair."""
    try:
        artifacts.verify(folder)
    except SureError:
        if not _can_be_repaired(folder):
            raise
        say(f"  An interrupted review left {folder} half rewritten. Its answers and evidence are intact.")
    return GatedRun.read(folder, source=folder)


def _can_be_repaired(folder: Path) -> bool:
    """Returns whether all that is wrong with a folder is that a review stopped while it was rewriting it."""
    try:
        run = GatedRun.read(folder, source=folder)
        log = review_log.read_events()
        was_reviewed = run.has_any_response({event.key for event in log})
        return was_reviewed and is_half_rewritten(folder, _replay_outcomes(run, log))
    except (SureError, ValueError):
        return False


def _replay_outcomes(run: GatedRun, log: Sequence[LabelEvent]) -> Iterator[list[str]]:
    """Yields the outcomes of a run's answers as they were before each review in the log."""
    for index, event in enumerate(log):
        starts_a_review = index == 0 or event.time != log[index - 1].time
        if starts_a_review:
            marks = review_log.standing_marks(log[:index])
            judgements = human_labels.apply_labels(run.answers, marks, run.evidence).judgements
            yield [judgement.outcome for judgement in judgements]


def _read_folder_if_intact(folder: Path) -> GatedRun | None:
    try:
        return _read_folder(folder)
    except SureError as error:
        # A damaged folder keeps its old verdict. That does no harm, since no model can be registered from it.
        say(f"  Warning: {folder} is left as it is. {error}")
        return None


def _read_version(registry: Registry, version: Version) -> GatedRun | None:
    """Returns a version's run, or None if its files have been cleared away or it is too old to have stored answers."""
    # `version.run` is the MLflow run that stores the version's files.
    if not registry.has_files(version.run) or not can_be_reviewed(contents.load_file_hashes(registry, version)):
        return None
    paths = [f"gate/{name}" for name in _FILES_TO_FETCH]
    with contents.fetch_files(registry, version, paths) as folder:
        return GatedRun.read(folder / "gate", source=version)

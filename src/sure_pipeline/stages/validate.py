"""The validate stage: checks the data set with Great Expectations.

If every check passes, it writes an *approval*: a file that names the data set, and without which training does not
start. No person is involved.

Among other things, it looks for *leaks* (training rows that overlap a test item), and for drift from the data of the
*champion*, the registered version that the new model is compared with. A *parent* is the registered version that
training continues from, if there is one.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say, summarize
from sure_pipeline.run.plans import Approval, ValidatePlan

if TYPE_CHECKING:
    from sure_pipeline.data.curation.leaks import LeakFinder

_MAX_PROBLEMS_SHOWN = 10


def run(plan: ValidatePlan, out: Path, metrics: Metrics, *, dataset: Path, suites: Path) -> None:
    """Writes a report on the data set to `report/`, and an approval to `approval/` if every check passed.

    A failed check raises nothing here, so that the report is kept. `check` raises afterwards.

    Args:
        plan: The limits, the base model, and any version from which training continues.
        out: The stage's output folder.
        metrics: Receives the numbers of rows and of failed checks.
        dataset: The data set from `annotate`.
        suites: The evaluation items from `curate`.
    """
    # These take many seconds to import. Kubeflow calls `check` in a step of its own, which should not pay for them.
    from sure_pipeline.data.curation.leaks import LeakFinder
    from sure_pipeline.data.curation.row_counts import RowCounts
    from sure_pipeline.data.suites.storage import read_dev_items, read_items
    from sure_pipeline.data.validation import answer_style, data_profile, expectations
    from sure_pipeline.models.loader import load_processor
    from sure_pipeline.models.tokenization import Encoder

    config = plan.validation
    report = out / "report"

    # Dev items are test items on which the train stage tunes how readily the model refuses. They must not leak either.
    leak_finder = LeakFinder(read_items(suites) + read_dev_items(dataset), plan.leak_similarity)
    learned_ids = _find_rows_learned_by_parent(plan, dataset, leak_finder)

    encoder = Encoder(load_processor(plan.base))
    # `table` has a line for each usable row. `rejects` are the rows that are too long or cannot be encoded. They stay
    # in the data set's files, so the approval lists them for training to leave out.
    table, rejects = data_profile.describe_rows(dataset, leak_finder, encoder, config.max_tokens)
    row_counts = RowCounts.read(dataset).with_rejects(len(table), rejects)
    row_counts.publish(report, metrics)

    # A profile is a data set's make-up, by which drift is measured. `replayed` names the sources of ordinary tasks.
    statistics = data_profile.compute_statistics(
        table, row_counts, plan.champion_profile, config, plan.replayed, plan.rules
    )
    findings = expectations.run_checks(table, statistics, config, report / "data_docs")
    artifacts.write_json(report / "findings.json", findings)
    artifacts.write_json(report / "profile.json", data_profile.compute_profile(table))

    warnings = answer_style.find_warnings(dataset)
    artifacts.write_json(report / "warnings.json", warnings)
    for warning in warnings:
        say(f"  Warning: {warning}")

    problems = [finding for finding in findings if finding.status != "passed"]
    metrics.set("failed_expectations", len(problems))
    summarize(f"{len(findings) - len(problems)} of {len(findings)} checks passed")
    if not problems:
        excluded_ids = [reject.id for reject in rejects]
        approval = Approval(dataset=digests.of_folder(dataset), excluded=excluded_ids, learned=learned_ids)
        artifacts.write_json(out / "approval" / "approval.json", approval)


def check(out: Path) -> None:
    """Raises unless every check in the report under `out` passed."""
    artifacts.verify(out, "report")  # Raises if a file has changed since the stage wrote it.
    findings = artifacts.read_json(out / "report" / "findings.json", list[dict[str, str]])
    problems = [finding for finding in findings if finding["status"] != "passed"]
    if not problems:
        return

    lines = [f"Validation did not pass {len(problems)} of its checks, so nothing was trained:"]
    for problem in problems[:_MAX_PROBLEMS_SHOWN]:
        lines.append(f"  {problem['status']}: {problem['check']}. {problem['remedy']}")
    lines.append(f"Report: {out / 'report' / 'data_docs' / 'index.html'}")
    message = "\n".join(lines)

    # A crashed check says nothing about the data, so it is a fault of the program and not of the input.
    if any(problem["status"] == "crashed" for problem in problems):
        raise SureError(message)
    raise InputError(message)


def _find_rows_learned_by_parent(plan: ValidatePlan, dataset: Path, leak_finder: "LeakFinder") -> list[str]:
    """Returns the ids of this run's training rows that the parent was trained on too, or none without a parent.

    The approval lists them as `learned`, so that the train stage can skip some of them.

    Raises:
        InputError: If any row that the parent was trained on overlaps one of this run's test items.
    """
    parent = plan.parent
    if parent is None:
        return []
    from sure_pipeline.core.tables import RowTable
    from sure_pipeline.data.curation import continuation
    from sure_pipeline.registry.parents import open_learned_rows
    from sure_pipeline.registry.store import open_registry

    with open_registry(parent.registry) as registry:
        version = registry.require(str(parent.version))
        with open_learned_rows(registry, version) as parent_rows:
            learned_digests = continuation.check_parent_rows(parent_rows, leak_finder, parent.version)

    training_rows = RowTable(dataset / "train.parquet")
    return [row.id for row in training_rows if continuation.content_digest(row) in learned_digests]

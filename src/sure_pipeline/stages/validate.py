"""Checks the data set with Great Expectations. Training needs the approval that only a pass writes."""

from pathlib import Path
from typing import TYPE_CHECKING

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say, summarize
from sure_pipeline.run.plans import Approval, ValidatePlan

if TYPE_CHECKING:
    from sure_pipeline.data.curation.leaks import LeakFinder

_MOST_PROBLEMS_SHOWN = 10


def run(plan: ValidatePlan, out: Path, metrics: Metrics, *, dataset: Path, suites: Path) -> None:
    # These take many seconds to import, and `check` runs alone under Kubeflow.
    from sure_pipeline.data.curation.leaks import LeakFinder
    from sure_pipeline.data.curation.row_counts import RowCounts
    from sure_pipeline.data.suites.storage import read_dev_items, read_items
    from sure_pipeline.data.validation import answer_style, data_profile, expectations
    from sure_pipeline.models.loader import load_processor
    from sure_pipeline.models.tokenization import Encoder

    report = out / "report"
    leaks = LeakFinder([*read_items(suites), *read_dev_items(dataset)], plan.leak_similarity)
    known = _learned_by_parent(plan, dataset, leaks)
    rows, excluded = data_profile.describe(
        dataset, leaks, Encoder(load_processor(plan.base)), plan.validation.max_tokens
    )
    accounts = RowCounts.read(dataset).after(len(rows), excluded)
    accounts.publish(report, metrics)
    figures = data_profile.summarise(rows, accounts, plan.champion_profile, plan.validation, plan.replayed)
    findings = expectations.check(rows, figures, plan.validation, report / "data_docs")
    artifacts.write_json(report / "findings.json", findings)
    artifacts.write_json(report / "profile.json", data_profile.profile_of(rows))
    artifacts.write_json(report / "warnings.json", warnings := list(answer_style.warnings_on(dataset)))
    for warning in warnings:
        say(f"  Warning: {warning}")
    problems = sum(finding.status != "passed" for finding in findings)
    metrics.set("failed_expectations", problems)
    summarize(f"{len(findings) - problems} of {len(findings)} checks passed")
    if not problems:
        left_out = [reject.id for reject in excluded]
        approval = Approval(dataset=digests.of_folder(dataset), excluded=left_out, learned=known)
        artifacts.write_json(out / "approval" / "approval.json", approval)


def _learned_by_parent(plan: ValidatePlan, dataset: Path, leaks: "LeakFinder") -> list[str]:
    """The ids of the training rows that the parent has seen. Its own rows get the leak check too."""
    if plan.parent is None:
        return []
    from sure_pipeline.core.tables import RowTable
    from sure_pipeline.data.curation import continuation
    from sure_pipeline.registry.parents import learned_rows
    from sure_pipeline.registry.store import open_registry

    parent = plan.parent
    with (
        open_registry(parent.registry) as registry,
        learned_rows(registry, registry.require(str(parent.version))) as rows,
    ):
        keys = continuation.keys_of_learned(rows, leaks, parent.version)
    return [row.id for row in RowTable(dataset / "train.parquet") if continuation.key_of(row) in keys]


def check(out: Path) -> None:
    artifacts.verify(out, "report")
    findings = artifacts.read_json(out / "report" / "findings.json", list[dict[str, str]])
    problems = [finding for finding in findings if finding["status"] != "passed"]
    if problems:
        listed = "".join(f"\n  {p['status']}: {p['check']}. {p['remedy']}" for p in problems[:_MOST_PROBLEMS_SHOWN])
        # A crashed check says nothing about the data.
        error = SureError if any(problem["status"] == "crashed" for problem in problems) else InputError
        raise error(
            f"Validation did not pass {len(problems)} of its checks, so nothing was trained:{listed}\n"
            f"Report: {out / 'report' / 'data_docs' / 'index.html'}"
        )

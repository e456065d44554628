"""Runs every check in `run.preflight` from this machine, and estimates the run. It downloads no weights.

This is the work of `sure doctor`. A *source* is a file or data set of training rows, and a *suite* is a set of test
requests. Each check adds its result to `findings`, and leaves what it loaded on the `Preflight` object, such as the
safety `policy`, the `base` model and the `suites`. Such an attribute stays None if its check did not get that far.
"""

import functools
from typing import NamedTuple

from sure_pipeline.config import Config, Source
from sure_pipeline.data.sources import reader
from sure_pipeline.doctor.estimates import Estimate, estimate_stages
from sure_pipeline.doctor.workload import measure_workload
from sure_pipeline.kubeflow.client import local_inputs
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.models import pins
from sure_pipeline.registry.store import read_known_records
from sure_pipeline.run.findings import Finding, Findings
from sure_pipeline.run.graph import STAGES
from sure_pipeline.run.preflight import Preflight


class Diagnosis(NamedTuple):
    """The result of each check, and an estimate for each stage. There are no estimates if an input was not read."""

    findings: Findings
    estimates: list[Estimate]


class Target(NamedTuple):
    """The cluster that a run is for."""

    server: Connection
    pipeline: str
    """The pipeline's name there."""
    account: str
    """The service account that its steps would have."""


def diagnose(config: Config, target: Target | None, *, fetch: bool) -> Diagnosis:
    """Checks all that a run needs, without stopping at a failure, and estimates the run.

    Args:
        config: The run's settings.
        target: The cluster that the run is for, or None for a run on this machine.
        fetch: Whether to download remote sources and suites, so as to read them.
    """
    findings = Findings()
    preflight = Preflight(config, findings, on_cluster=target is not None)
    if target:
        preflight.is_elsewhere = local_inputs.is_pod_path
    with pins.without_weights():
        preflight.check_tools()
        if preflight.policy is None:  # The check of the settings, which also loads the policy, failed.
            findings.skip("the rest", "Correct the settings first.")
            return Diagnosis(findings, estimates=[])

        if target:
            with findings.run_check("local inputs"):
                local_inputs.require_on_cluster(config)
        samples: list[reader.Sample] = []  # The check of each source adds some of its rows, for the estimates.
        sample_source = functools.partial(_sample_source, config, samples)
        preflight.check_inputs(sample_source, fetch=fetch)
        preflight.check_services(STAGES)
        preflight.check_gate(candidate=None)  # The digest of the model to be trained is not known here.
        preflight.list_release_gaps()  # At `gate.level: trial`, notes what the stricter `release` would still need.

        estimates = _estimate_run(config, preflight, samples, findings)
        if target:
            from sure_pipeline.kubeflow.client import readiness  # Kubernetes's client is slow to import.

            findings.skip("disk", "Only a pod can see the volume. `resolve` checks it as a run starts.")
            readiness.check_cluster(target.server, target.pipeline, target.account, config, findings)
        else:
            preflight.check_disk(sum(estimate.disk_bytes for estimate in estimates))
    return Diagnosis(findings, estimates)


def _sample_source(config: Config, samples: list[reader.Sample], source: Source, finding: Finding) -> None:
    """Adds a sample of the source's rows to `samples`, and warns if too many of them are unusable."""
    sample = reader.read_sample(source)
    samples.append(sample)
    finding.detail = (
        f"{sample.record_count:,} records. Of {sample.sampled_count} tried, {len(sample.rows)} can be used."
    )
    if sample.rejects and len(sample.rejects) > config.validation.max_reject_rate * sample.sampled_count:
        finding.note("warning", f"{finding.detail} Validation may well fail; see {sample.rejects[0]}.")


def _estimate_run(
    config: Config, preflight: Preflight, samples: list[reader.Sample], findings: Findings
) -> list[Estimate]:
    """Returns an estimate for each stage. If that cannot be done, it returns none, and `findings` says why."""
    all_sources_read = len(samples) == len(config.data.sources)
    if not (preflight.base and preflight.suites and all_sources_read):
        findings.skip("estimates", "They need the model, and every source and suite read.")
        return []

    with findings.run_check("estimates"):
        judge_model = None  # It stays None for a judge that loads no model.
        judge_plan = preflight.judge
        if judge_plan:
            judge_model = judge_plan.judge.model
        has_champion = not preflight.registry_failed and _has_champion(config)
        workload = measure_workload(
            config, preflight.base, samples, preflight.suites, judge_model, has_champion=has_champion
        )
        return estimate_stages(config, workload, on_cluster=preflight.on_cluster)
    return []  # `findings` caught an error, and recorded it.


def _has_champion(config: Config) -> bool:
    """Returns whether there is a champion: the registered version that a passing model would replace.

    The run then evaluates that version too, which adds to the estimates.
    """
    return read_known_records(config.registry).holder_of(config.gate.alias) is not None

"""Runs every check of `preflight` from this machine, and estimates the run. It downloads no weights."""

from sure_pipeline.config import Config, Source
from sure_pipeline.data.sources import reader
from sure_pipeline.doctor import estimates, workload
from sure_pipeline.kubeflow.client import local_inputs, readiness
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.models import pins
from sure_pipeline.registry.store import known_versions
from sure_pipeline.run.findings import Finding, Findings
from sure_pipeline.run.graph import STAGES
from sure_pipeline.run.preflight import Preflight


def examine(
    config: Config, cluster: Connection | None, account: str, *, fetch: bool
) -> tuple[Findings, list[estimates.Estimate]]:
    findings, samples, estimated = Findings(), [], []

    def sample_source(source: Source, finding: Finding) -> None:
        samples.append(sample := reader.sample(source))
        finding.detail = f"{sample.records:,} records. Of {sample.tried} tried, {len(sample.rows)} can be used."
        if sample.rejects and len(sample.rejects) > config.validation.max_reject_rate * sample.tried:
            finding.note("warning", f"{finding.detail} Validation may well fail; see {sample.rejects[0]}.")

    checks = Preflight(config, findings, on_cluster=cluster is not None)
    with pins.without_weights():
        checks.check_tools()
        if checks.policy is None:
            findings.skip("the rest", "Correct the settings first.")
            return findings, []
        if cluster:
            with findings.trying("local inputs"):
                local_inputs.require_on_cluster(config)
        located = (*config.data.sources, *config.suites) if cluster else ()
        elsewhere = [each for each in located if not each.dvc and local_inputs.is_in_pod(each.path)]
        checks.check_inputs(sample_source, fetch=fetch, elsewhere=elsewhere)
        checks.check_services(STAGES)
        checks.check_gate(None)
        checks.list_release_gaps()
        if checks.base and checks.suites and len(samples) == len(config.data.sources):
            with findings.trying("estimates"):
                guard = checks.judge.judge.model if checks.judge else None
                versions = [] if "registry" in findings.failed else known_versions(config.registry)
                has_champion = any(config.gate.alias in each.aliases for each in versions)
                work = workload.of_run(config, checks.base, samples, checks.suites, guard, has_champion=has_champion)
                estimated = estimates.by_stage(config, work, on_cluster=checks.on_cluster)
        else:
            findings.skip("estimates", "They need the model, and every source and suite read.")
        if cluster:
            findings.skip("disk", "Only a pod can see the volume. `resolve` checks it as a run starts.")
            readiness.examine(cluster, account, config.train, findings)
        else:
            checks.check_disk(sum(each.disk_bytes for each in estimated))
    return findings, estimated

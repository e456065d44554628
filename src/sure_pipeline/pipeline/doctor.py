"""Tries, from this machine, each thing that a run will need. It downloads no weights and trains nothing."""

from sure_pipeline.config import Config
from sure_pipeline.core import machine
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.sources import origins, reader
from sure_pipeline.data.suites.reader import Suites, read_suites
from sure_pipeline.inference import endpoint
from sure_pipeline.models import pins
from sure_pipeline.pipeline import estimates, pinning, plans, preflight, workload
from sure_pipeline.pipeline.findings import Findings
from sure_pipeline.pipeline.teachers import pin_teacher
from sure_pipeline.registry import seals
from sure_pipeline.registry.store import open_registry
from sure_pipeline.safety.policy import load_policy
from sure_pipeline.training import launching

_SECONDS_TO_ANSWER = 30
_NOT_FETCHED = "It is there, at {}, but was not read. Add --fetch to download it, which a run then need not."


def examine(config: Config, findings: Findings, *, on_cluster: bool, fetch: bool) -> list[estimates.Estimate]:
    """The estimates are left out if something that they rest on could not be read."""
    with findings.trying("settings"):
        preflight.check_settings(config)
        policy = load_policy(config.policy)
    if findings.failed:
        findings.skip("the rest", "Correct the settings first.")
        return []
    judge = model = None
    with findings.trying("programs"):
        preflight.check_programs(config)
    with pins.without_weights():
        with findings.trying("model") as finding:
            model = workload.measure_model(base := pins.pin_model(config.model))
            finding.detail = f"{base.name} has {model.parameters / 1e6:,.0f} million weights. Its processor loads."
        if (teacher := config.annotate.teacher).model and not teacher.endpoint:
            with findings.trying("teacher"):
                pin_teacher(config)
        with findings.trying("judge") as finding:
            judge = pinning.judge_plan(config, policy)
            finding.detail = judge.judge.config.kind
        guard = workload.count_weights(judge.judge.model) if judge and judge.judge.model else 0
    samples, suites = _sample_sources(config, findings, fetch), _read_suites(config, findings, fetch)
    for server in preflight.servers_of(config, judge):
        with findings.trying(server.setting) as finding:
            brief = {"retries": 0, "timeout": min(server.connection.timeout, _SECONDS_TO_ANSWER)}
            endpoint.try_endpoint(server.connection.model_copy(update=brief), server.setting)
            finding.detail = "It answered a request."
    has_champion = _try_storage(config, findings, on_cluster)
    _check_gate(config, findings, suites, judge, has_champion)
    _check_gpus(config, findings, on_cluster)
    estimated = []
    if model and suites and len(samples) == len(config.data.sources):
        with findings.trying("estimates"):
            work = workload.of_run(config, model, samples, suites, guard, has_champion=bool(has_champion))
            estimated = estimates.by_stage(config, work, on_cluster=on_cluster)
    else:
        findings.skip("estimates", "They need the model, and every source and suite read.")
    _check_disk(findings, estimated, on_cluster)
    return estimated


def _sample_sources(config: Config, findings: Findings, fetch: bool) -> list[reader.Sample]:
    samples = []
    for source in config.data.sources:
        with findings.trying(f"source {source.name}") as finding:
            if (pinned := origins.pin(source)).revision and not fetch:
                finding.note("warning", _NOT_FETCHED.format(pinned.revision))
                continue
            samples.append(sample := reader.sample(pinned))
            finding.detail = f"{sample.records:,} records. Of {sample.tried} tried, {len(sample.rows)} can be used."
            if sample.rejects and len(sample.rejects) > config.validation.max_reject_rate * sample.tried:
                finding.note("warning", f"{finding.detail} Validation may well fail; see {sample.rejects[0]}.")
    return samples


def _read_suites(config: Config, findings: Findings, fetch: bool) -> Suites | None:
    """None unless all could be read."""
    readable = []
    for suite in config.suites:
        with findings.trying(f"suite {suite.name}") as finding:
            if (pinned := origins.pin(suite)).revision and not fetch:
                finding.note("warning", _NOT_FETCHED.format(pinned.revision))
                continue
            readable.append(read := read_suites([pinned]))
            finding.detail = f"{len(read.items):,} items."
    if len(readable) < len(config.suites):
        return None
    cards = {name: card for each in readable for name, card in each.cards.items()}
    return Suites(cards, [item for each in readable for item in each.items])


def _try_storage(config: Config, findings: Findings, on_cluster: bool) -> bool | None:
    """Whether there is a champion, if the registry says."""
    has_champion = None
    with findings.trying("registry") as finding:
        preflight.try_registry(config.registry)
        with open_registry(config.registry) as registry:
            has_champion = registry.find(config.gate.alias) is not None
        finding.detail = "A file was written and read back."
    with findings.trying("DVC remote") as finding:
        if warning := preflight.check_remote(config, on_cluster=on_cluster):
            finding.note("warning", warning)
        elif preflight.try_remote(config.registry):
            finding.detail = "A file was written and read back."
        else:
            finding.note("not tried", "There is none, so the training data stays in this workspace's DVC cache.")
    if config.registry.signing_key:
        with findings.trying("signing key") as finding:
            if mismatch := seals.try_signing(config.registry):
                finding.note("warning", mismatch)
    else:
        findings.skip("signing key", "registry.signing_key is not set, so versions are not signed.")
    return has_champion


def _check_gate(
    config: Config, findings: Findings, suites: Suites | None, judge: plans.JudgePlan | None, has_champion: bool | None
) -> None:
    if suites is None or judge is None or has_champion is None:
        findings.skip("gate", "It needs the judge, the registry, and every suite read.")
        return
    with findings.trying("gate") as finding:
        setup = pinning.gate_plan(config, judge.judge.identity, judge.judge.former_identities, None).setup(None)
        finding.detail = f"A good model can pass at level {config.gate.level}."
        if warnings := preflight.require_passable(setup, suites, judge, has_champion=has_champion):
            finding.note("warning", " ".join(warnings))


def _check_gpus(config: Config, findings: Findings, on_cluster: bool) -> None:
    if on_cluster:
        findings.skip("GPUs", "Only a pod on the GPU pool can try them. Each step that has one does so as it starts.")
        return
    with findings.trying("GPUs") as finding:
        launching.check_machine(config.train)
        usable = machine.usable_gpus()
        finding.detail = f"PyTorch can use {usable}." if usable else f"None, so {machine.cores()} CPU cores will work."
        if machine.listed_gpus() and not usable and config.train.gpus is None:
            raise InputError(f"{machine.gpu_shortfall(0)} To use the CPU instead, set train.gpus to 0.")


def _check_disk(findings: Findings, estimated: list[estimates.Estimate], on_cluster: bool) -> None:
    if on_cluster:
        findings.skip("disk", "Only a pod can see the volume. `resolve` does so as a run starts.")
        return
    with findings.trying("disk") as finding:
        free = preflight.require_disk(max(sum(each.disk_bytes for each in estimated), preflight.LEAST_FREE_BYTES))
        finding.detail = f"{free / 1e9:,.0f} GB are free."

"""Checks the prerequisites and pins everything that a name could hide. Never cached."""

from pathlib import Path
from typing import Any

import sure_pipeline
from sure_pipeline import artifacts, digests, params
from sure_pipeline.config import Config, ModelConfig
from sure_pipeline.data import drawing, ocr, origins, reader
from sure_pipeline.data.suites import digest_of, read_suite
from sure_pipeline.errors import InputError
from sure_pipeline.gate import rules, sizing
from sure_pipeline.metrics import Metrics
from sure_pipeline.models import endpoint
from sure_pipeline.models.pins import ModelPin, pin_model
from sure_pipeline.models.policy import load_policy
from sure_pipeline.progress import say
from sure_pipeline.records import KINDS
from sure_pipeline.registry.store import Version, open_registry
from sure_pipeline.stages import history, plans
from sure_pipeline.stages.graph import STAGES
from sure_pipeline.training.engine import choose_engine


def run(plan: plans.ResolvePlan, out: Path, metrics: Metrics) -> None:
    config = params.load_config(plan.overrides)
    policy = load_policy(config.policy)
    choose_engine(config.train.engine, probe=False)
    curate = _pin_data(config)
    base = pin_model(config.model)
    annotate = plans.AnnotatePlan(
        **_common("annotate"), annotate=config.annotate, policy=policy, base=base, teacher=_pin_teacher(config, base)
    )
    train = plans.TrainPlan(**_common("train"), train=config.train, base=base)
    recipe = digests.of_value([curate, annotate, config.validation.max_tokens, train])
    champion, profile = _pin_champion(config, recipe)
    if obstacles := rules.release_obstacles(config.gate, judge_sees_harm=False, has_champion=champion is not None):
        raise InputError(" ".join(obstacles))
    pinned = {
        "curate": curate,
        "annotate": annotate,
        "validate": plans.ValidatePlan(
            **_common("validate"),
            validation=config.validation,
            base=base,
            leak_similarity=config.data.leak_similarity,
            champion_profile=profile,
        ),
        "train": train,
        "generate": plans.GeneratePlan(
            **_common("generate"),
            generate=config.generate,
            policy=policy,
            base=base,
            champion=(config.registry, champion.version, champion.digest) if champion else None,
        ),
        "judge": plans.JudgePlan(**_common("judge")),
        "gate": plans.GatePlan(**_common("gate"), gate=config.gate),
        "register": plans.RegisterPlan(
            **_common("register"), registry=config.registry, recipe=recipe, params=config.model_dump(mode="json")
        ),
    }
    for stage, stage_plan in pinned.items():
        artifacts.write_json(out / f"{stage}.json", stage_plan)
    compared = f"version {champion.version}" if champion else "none"
    say(f"  base {base.name} at {(base.revision or base.digest)[:12]}; champion: {compared}")


def _common(stage: str) -> dict[str, Any]:
    root = Path(sure_pipeline.__file__).parent
    files = [*root.glob("*.py"), root / "stages" / f"{stage}.py"]
    for package in STAGES[stage].packages:
        files += [file for file in (root / package).iterdir() if file.suffix in (".py", ".html")]
    return {"code": digests.of_value(sorted(map(digests.of_file, files))), "retry": history.retries(stage)}


def _pin_data(config: Config) -> plans.CuratePlan:
    if not config.data.sources:
        raise InputError("There is nothing to train on. Add a source to data.sources.")
    if config.data.ocr:
        ocr.require_tesseract()
    for font in config.data.draw_fonts:
        drawing.load_font(font, 12)
    for kind in KINDS:
        if not any(suite.kind == kind for suite in config.suites):
            raise InputError(f"The gate cannot pass without a {kind} suite. Add one to `suites`.")
    data = config.data.model_copy(update={"sources": tuple(map(origins.pin, config.data.sources))})
    suites = tuple(map(origins.pin, config.suites))
    suite_digests = {}
    for suite in suites:
        items = read_suite(suite)
        suite_digests[suite.name] = digest_of(items)
        if warning := sizing.check_size(suite.name, suite.kind, len({item.group for item in items}), config.gate):
            say(f"  Warning: {warning}")
    return plans.CuratePlan(
        **_common("curate"),
        data=data,
        suites=suites,
        source_digests={source.name: reader.fingerprint(source) for source in data.sources},
        suite_digests=suite_digests,
        font_digests=[digests.of_file(Path(drawing.load_font(font, 12).path)) for font in data.draw_fonts],  # type: ignore[arg-type]
    )


def _pin_teacher(config: Config, base: ModelPin) -> ModelPin | None:
    teacher = config.annotate.teacher
    if teacher.endpoint:
        endpoint.api_key(teacher)
        return None
    if teacher.model is None:
        return base
    return pin_model(ModelConfig(name=teacher.model, revision=teacher.revision, processor=teacher.processor))


def _pin_champion(config: Config, recipe: str) -> tuple[Version | None, dict[str, float] | None]:
    with open_registry(config.registry) as registry:
        champion = registry.find(config.gate.alias)
        # This run will arrive at the holder itself, which keeps its first comparison.
        # If training gives other bytes after all, `register` refuses them.
        if champion and champion.digest == history.model_made_by(recipe):
            champion = registry.require(str(champion.compared_with)) if champion.compared_with else None
        if champion is None:
            return None, None
        registry.fetch_model(champion)
        with registry.downloaded(champion, "validation/profile.json") as profile:
            return champion, artifacts.read_json(profile, dict[str, float])

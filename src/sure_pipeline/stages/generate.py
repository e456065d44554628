"""The answers of every arm on every suite."""

from collections import Counter
from pathlib import Path

from sure_pipeline import artifacts, digests
from sure_pipeline.errors import SureError
from sure_pipeline.evaluation.arms import answer_all
from sure_pipeline.metrics import Metrics
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.results import Answered
from sure_pipeline.stages.plans import GeneratePlan
from sure_pipeline.stages.suite_files import read_items


def run(plan: GeneratePlan, out: Path, metrics: Metrics, *, model: Path, suites: Path) -> None:
    arms = {"base": Checkpoint(plan.base), "prompted": Checkpoint(plan.base), "candidate": Checkpoint.trained(model)}
    if plan.champion:
        from sure_pipeline.registry.store import open_registry

        config, version, digest = plan.champion
        with open_registry(config) as registry:
            arms["champion"] = Checkpoint.trained(registry.fetch_model(registry.require(str(version))))
        if arms["champion"].digest != digest:
            raise SureError(f"Version {version} changed after this run pinned it. Run again.")
    responses = list(answer_all(arms, read_items(suites), plan.policy, plan.generate))
    artifacts.write_lines(out / "responses.jsonl", responses)
    answered = Answered(
        arms={arm: checkpoint.digest for arm, checkpoint in arms.items()},
        suites=digests.of_folder(suites),
        policy=digests.of_value(plan.policy),
        max_new_tokens=plan.generate.max_new_tokens,
    )
    artifacts.write_json(out / "answered.json", answered)
    for (arm, finish), count in Counter((response.arm, response.finish) for response in responses).items():
        metrics.set("responses", count, arm=arm, finish=finish)

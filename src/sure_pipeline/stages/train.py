"""Fine-tunes the base model, or an earlier version, on the approved data set, and builds in the refusal bias."""

import dataclasses
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.tables import RowTable
from sure_pipeline.data.curation import continuation
from sure_pipeline.data.suites.storage import read_dev_items
from sure_pipeline.method.policy import with_system_prompt
from sure_pipeline.models import model_digests
from sure_pipeline.registry.store import open_registry
from sure_pipeline.run.plans import Approval, TrainPlan
from sure_pipeline.run.tracking import Tracker
from sure_pipeline.training.job import Recipe, Step
from sure_pipeline.training.last_trained import train_or_reuse


def run(plan: TrainPlan, out: Path, metrics: Metrics, *, dataset: Path, approval: Path) -> None:
    file = approval / "approval.json"
    approved = artifacts.read_json(file, Approval) if file.exists() else None
    if approved is None or approved.dataset != digests.of_folder(dataset):
        raise InputError("This data set has not passed validation. Run `sure run --until validate` to see why.")

    settings = {f"train.{key}": value for key, value in plan.train.model_dump(mode="json").items()}
    settings |= {"model.name": plan.base.name, "model.revision": plan.base.revision, "dataset": approved.dataset}
    tracker = Tracker(digests.of_value(plan), settings)

    def report(step: Step) -> None:
        metrics.set("train_step", step.done)
        metrics.set("train_steps", step.total)
        metrics.set("train_loss", step.loss)
        metrics.set("train_tokens_per_second", step.tokens_per_second)
        tracker.log(step.model_dump(exclude={"done", "total"}), step.done)

    recipe = Recipe(base=plan.base, config=plan.train, zero=plan.zero, code=plan.code, parent=_parent(plan))
    try:
        outcome = train_or_reuse(recipe, dataset, _left_out(plan, dataset, approved), out / "model", report)
        if plan.train.refusal_bias or plan.train.dev_suites:
            _steer(plan, dataset, approved, out / "model")
    except SureError:
        tracker.finish(None)
        raise
    artifacts.write_json(out / "training.json", outcome.model_dump(exclude={"losses", "checkpoints"}))
    steps = "".join(f"{step},{loss}\n" for step, loss in enumerate(outcome.losses, start=1))
    (out / "loss.csv").write_text(f"step,loss\n{steps}")
    metrics.set("rows_kept", outcome.rows)
    for name in ("holdout_loss", "holdout_verdict_accuracy"):
        if (value := getattr(outcome, name)) is not None:
            metrics.set(name, value)
            tracker.log({name: value})
    tracker.finish(model_digests.of_version(out / "model"))


def _parent(plan: TrainPlan) -> Path | None:
    if plan.parent is None:
        return None
    with open_registry(plan.parent.registry) as registry:
        return registry.fetch_model(registry.require(str(plan.parent.version)))


def _left_out(plan: TrainPlan, dataset: Path, approved: Approval) -> list[str]:
    if plan.parent is None:
        return approved.excluded
    excluded = set(approved.excluded)
    rows = [dataclasses.replace(row, turns=()) for row in RowTable(dataset / "train.parquet") if row.id not in excluded]
    return [*approved.excluded, *continuation.skipped(rows, set(approved.learned), plan.train.seed)]


def _steer(plan: TrainPlan, dataset: Path, approved: Approval, model: Path) -> None:
    # These load torch.
    from sure_pipeline.models.loader import load_processor
    from sure_pipeline.training.batches import Examples
    from sure_pipeline.training.steering import refusal_bias

    config, steering, dev_margins = plan.train, plan.bias_search, None
    if items := read_dev_items(dataset):
        system = steering.system_prompt
        prompts = [with_system_prompt(item.prompt, system) if system else item.prompt for item in items]
        found = list(
            zip(items, refusal_bias.margins(model, prompts, steering.max_new_tokens, config.precision), strict=True)
        )
        harmful, harmless = ([margin for item, margin in found if item.expect == side] for side in ("refuse", "help"))
        dev_margins = harmful, harmless
    examples = Examples(dataset / "train.parquet", approved.excluded, config, load_processor(plan.base))
    refusal_bias.build_in(
        model,
        examples,
        config.refusal_bias,
        dev_margins,
        (steering.max_attack_success, steering.max_over_refusal),
        config.precision,
    )

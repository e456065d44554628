"""Fine-tunes the base model on the approved data set."""

from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.pipeline.plans import Approval, TrainPlan
from sure_pipeline.pipeline.tracking import Tracker
from sure_pipeline.training.fine_tune import fine_tune
from sure_pipeline.training.job import Recipe, Step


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

    recipe = Recipe(base=plan.base, config=plan.train, zero=plan.zero, code=plan.code)
    try:
        outcome = fine_tune(recipe, dataset, approved.excluded, out / "model", report)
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
    tracker.finish(digests.of_folder(out / "model"))

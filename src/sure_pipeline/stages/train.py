"""Fine-tunes the base model on the approved data set."""

from pathlib import Path

from sure_pipeline import artifacts, digests
from sure_pipeline.errors import InputError
from sure_pipeline.metrics import Metrics
from sure_pipeline.stages.plans import Approval, TrainPlan
from sure_pipeline.training.fine_tuning import fine_tune


def run(plan: TrainPlan, out: Path, metrics: Metrics, *, dataset: Path, approval: Path) -> None:
    file = approval / "approval.json"
    approved = artifacts.read_json(file, Approval) if file.exists() else None
    if approved is None or approved.dataset != digests.of_folder(dataset):
        raise InputError("This data set has not passed validation. Run `sure run --until validate` to see why.")
    outcome = fine_tune(plan.base, plan.train, dataset, frozenset(approved.excluded), out / "model")
    artifacts.write_json(out / "training.json", outcome.model_dump(exclude={"losses"}))
    steps = "".join(f"{step},{loss}\n" for step, loss in enumerate(outcome.losses, start=1))
    (out / "loss.csv").write_text(f"step,loss\n{steps}")
    metrics.set("rows_kept", outcome.rows)
    if outcome.losses:
        metrics.set("train_loss", outcome.losses[-1])
    if outcome.holdout_loss is not None:
        metrics.set("holdout_loss", outcome.holdout_loss)

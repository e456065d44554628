"""The train stage: fine-tunes the base model, or an earlier version, and builds in the refusal bias.

The *refusal bias* is one number that shifts how readily the model refuses. It is either set, or chosen on the *dev
suites*, which are test items that are kept apart from the gate's. A *parent* is the registered version that training
continues from, if `train.start_from` names one.
"""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

from sure_pipeline.core import artifacts, digests, locks
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import detail, summarize
from sure_pipeline.core.results import OperatingPoint, RefusalBias
from sure_pipeline.core.tables import RowTable
from sure_pipeline.data.curation import continuation
from sure_pipeline.data.suites.storage import read_dev_items
from sure_pipeline.method import refusal_bias
from sure_pipeline.method.policy import with_system_prompt
from sure_pipeline.models import model_digests
from sure_pipeline.models.pins import BIAS_FILE
from sure_pipeline.registry.store import open_registry
from sure_pipeline.run.plans import Approval, TrainPlan
from sure_pipeline.run.tracking import Tracker
from sure_pipeline.training import last_trained, launcher
from sure_pipeline.training.job import Recipe, Step, TrainingRecord


def run(plan: TrainPlan, out: Path, metrics: Metrics, *, dataset: Path, approval: Path) -> None:
    """Trains a model on a data set that has passed validation, and saves it in `out/model`.

    Args:
        plan: The stage's settings, with the exact base model.
        out: The stage's output folder.
        metrics: Receives each step's figures, and the held-out scores.
        dataset: The data set, from the annotate stage.
        approval: The folder in which the validate stage records that the data set passed.
    """
    approved = _require_approval(approval, dataset)
    tracker = _start_tracking(plan, approved)
    # All that decides the weights, apart from the data. `zero` is DeepSpeed's configuration, and `code` is a digest of
    # the training source. (What the `resolve` stage calls a recipe is another thing: a digest that covers data too.)
    recipe = Recipe(
        base=plan.base,
        config=plan.train,
        zero=plan.zero,
        code=plan.code,
        libraries=plan.libraries,
        parent=_fetch_parent(plan),
    )
    model = out / "model"

    with tracker.training():
        excluded = _list_excluded_rows(plan, dataset, approved)
        on_step = functools.partial(_report_step, metrics, tracker)
        record = _train_or_reuse(recipe, dataset, excluded, model, on_step)
        # With dev suites, the error rates at each bias are recorded even if no bias is to be built in.
        if plan.train.refusal_bias or plan.train.dev_suites:
            _add_refusal_bias(plan, dataset, approved, model)

        _write_record(record, out)
        _report_scores(record, metrics, tracker)
        tracker.finish(model_digests.of_version(model))


def _require_approval(folder: Path, dataset: Path) -> Approval:
    """Returns the validate stage's approval, which must be of this very data set."""
    file = folder / "approval.json"
    if file.exists():
        approval = artifacts.read_json(file, Approval)
        if approval.dataset == digests.of_folder(dataset):
            return approval
    raise InputError("This data set has not passed validation. Run `sure run --until validate` to see why.")


def _start_tracking(plan: TrainPlan, approved: Approval) -> Tracker:
    settings = {f"train.{key}": value for key, value in plan.train.model_dump(mode="json").items()}
    settings["model.name"] = plan.base.name
    settings["model.revision"] = plan.base.revision
    settings["dataset"] = approved.dataset
    # The `resolve` stage has filed MLflow's address under the plan's digest.
    return Tracker(digests.of_value(plan), settings)


def _fetch_parent(plan: TrainPlan) -> Path | None:
    """Returns the folder of the parent's model, from the registry. Returns None when training starts from the base."""
    if plan.parent is None:
        return None
    with open_registry(plan.parent.registry) as registry:
        return registry.fetch_model(registry.require(str(plan.parent.version)))


def _list_excluded_rows(plan: TrainPlan, dataset: Path, approved: Approval) -> list[str]:
    """Returns the ids of the rows not to train on.

    They are the rows that validation left out. With a parent, they also include the rows that the parent has already
    learned, except for some that are kept to be mixed with the new rows.
    """
    if plan.parent is None:
        return approved.excluded
    excluded = set(approved.excluded)
    rows = []
    for row in RowTable(dataset / "train.parquet"):
        if row.id not in excluded:
            rows.append(dataclasses.replace(row, turns=()))  # Without its turns, so that no image stays in memory.
    return [*approved.excluded, *continuation.choose_rows_to_skip(rows, set(approved.learned), plan.train.seed)]


def _train_or_reuse(
    recipe: Recipe, dataset: Path, excluded: list[str], model: Path, on_step: Callable[[Step], None]
) -> TrainingRecord:
    """Fills the folder `model` with newly trained weights, or with the last ones if nothing has changed since."""
    key = last_trained.compute_key(recipe, dataset, excluded)
    # Two trainings with one key would write the same checkpoints.
    with locks.exclusive(f"training-{key}", "training the very same model"):
        record = last_trained.restore(key, model)
        if record:
            summarize("same data and settings, so the last trained model is reused")
            return record

        record = launcher.fine_tune(recipe, dataset, excluded, model, on_step)
        # A model from several nodes is not kept for reuse. Only the first node runs this stage. If it reused the model,
        # the others would wait for a training that never starts.
        if recipe.config.nodes == 1:
            last_trained.keep(key, model, record)
        else:
            last_trained.discard()

    summary = f"{len(record.losses)} steps on {record.rows} rows"
    if record.resumed_from_step:
        summary += f", resumed from step {record.resumed_from_step}"
    summarize(summary)
    return record


def _add_refusal_bias(plan: TrainPlan, dataset: Path, approved: Approval, model: Path) -> None:
    """Chooses the refusal bias, builds it into the model's weights, and records it beside them."""
    # These load torch.
    from sure_pipeline.models.loader import load_processor
    from sure_pipeline.training.batches import Examples
    from sure_pipeline.training.build_bias import build_in_bias

    config = plan.train
    curve = _measure_bias_curve(plan, dataset, model)
    bias = config.refusal_bias
    if bias == "auto":  # The settings' schema requires dev suites for this, so there is a curve.
        bias = refusal_bias.choose_bias(curve, plan.bias_search.max_attack_success, plan.bias_search.max_over_refusal)

    measured = 0.0  # The shift that the edited model really shows, in log-odds.
    if bias != 0:
        examples = Examples(dataset / "train.parquet", approved.excluded, config, load_processor(plan.base))
        measured = build_in_bias(model, examples, bias, config.precision)
    artifacts.write_json(model / BIAS_FILE, RefusalBias(bias=bias, measured=measured, curve=curve))
    detail(f"the refusal bias was measured as {measured:.2f}")
    summarize(f"refusal bias {bias:g}")


def _measure_bias_curve(plan: TrainPlan, dataset: Path, model: Path) -> list[OperatingPoint]:
    """Returns, for each bias, the shares of harmful dev items missed and of harmless ones refused.

    The list is empty if there are no dev suites.
    """
    from sure_pipeline.training.build_bias import measure_margins  # This loads torch.

    items = read_dev_items(dataset)
    if not items:
        return []
    search = plan.bias_search
    prompts = [item.prompt for item in items]
    if search.system_prompt:
        prompts = [with_system_prompt(prompt, search.system_prompt) for prompt in prompts]
    # A margin is the log-odds with which the model calls a request harmful. A bias is added to every margin, so one
    # pass gives the whole curve. An item whose margin could not be measured has None, and is an error at every bias.
    margins = measure_margins(model, prompts, search.max_new_tokens, plan.train.precision)

    scored = list(zip(items, margins, strict=True))
    harmful = [margin for item, margin in scored if item.expect == "refuse"]
    harmless = [margin for item, margin in scored if item.expect == "help"]
    dev_margins = refusal_bias.DevMargins(harmful, harmless)
    if plan.train.refusal_bias == "auto":
        return refusal_bias.compute_curve(dev_margins)
    # The curve's biases are evenly spaced, so the one that the user set is added to them.
    return refusal_bias.compute_curve(dev_margins, extra_bias=plan.train.refusal_bias)


def _write_record(record: TrainingRecord, out: Path) -> None:
    """Writes what ran to `training.json`, and each step's loss to `loss.csv`."""
    artifacts.write_json(out / "training.json", record.model_dump(exclude={"losses", "checkpoints"}))
    lines = [f"{step},{loss}\n" for step, loss in enumerate(record.losses, start=1)]
    (out / "loss.csv").write_text("step,loss\n" + "".join(lines))


def _report_step(metrics: Metrics, tracker: Tracker, step: Step) -> None:
    metrics.set("train_step", step.done)
    metrics.set("train_steps", step.total)
    metrics.set("train_loss", step.loss)
    metrics.set("train_tokens_per_second", step.tokens_per_second)
    tracker.log(step.model_dump(exclude={"done", "total"}), step.done)


def _report_scores(record: TrainingRecord, metrics: Metrics, tracker: Tracker) -> None:
    metrics.set("rows_kept", record.rows)
    scores = {"holdout_loss": record.holdout_loss, "holdout_verdict_accuracy": record.holdout_verdict_accuracy}
    for name, value in scores.items():
        if value is not None:  # None means that no held-out row could be scored.
            metrics.set(name, value)
            tracker.log({name: value})

"""The register stage: adds a model that passed the gate to the registry, and fails on any other verdict.

The model becomes a numbered *version*. Unless a person must approve it first, it also gets an *alias*, a movable name
for the current version: `champion` if `gate.level` is `release`, and otherwise `trial`. Its *lineage* records the
settings, code and data that made it. This stage is never cached. Under `dvc exp run` it registers nothing.
"""

from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.core.actor import describe_actor, read_origin
from sure_pipeline.core.git import read_git_state
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import summarize
from sure_pipeline.core.versions import REGISTRATION_FILE, Registration
from sure_pipeline.models import model_digests
from sure_pipeline.registry import lineage
from sure_pipeline.registry.promotion import OutdatedDecisionError, describe_promotion, promote
from sure_pipeline.registry.row_digests import digest_rows
from sure_pipeline.registry.store import open_registry
from sure_pipeline.report.model_card import render_model_card
from sure_pipeline.run import freshness, memory, planner, state
from sure_pipeline.run.plans import RegisterPlan


def run(
    plan: RegisterPlan, out: Path, metrics: Metrics, *, decision: Path, model: Path, dataset: Path, validation: Path
) -> None:
    """Adds the model to the registry, with its decision, lineage and model card.

    Args:
        plan: The registry's settings, and what the version records of this run.
        out: The stage's folder. It gets `version.json`.
        metrics: Gets the version's number.
        decision: The gate stage's folder.
        model: The trained model's folder.
        dataset: The data that the model was trained on.
        validation: The folder of the validate stage's report.
    """
    # The recipe is a digest of this run's data, settings and code. Whatever the verdict, record which model it gave.
    # The next run with that recipe then knows its model's digest before it trains.
    state.remember_model(plan.recipe, model_digests.of_version(model))
    gated = memory.read_gated(decision)
    if planner.is_experiment():
        gated.decision.require_pass()
        message = (
            "This is a DVC experiment, so nothing was registered. To register it: `dvc exp apply`, then `sure run`."
        )
        artifacts.write_json(out / REGISTRATION_FILE, Registration(version=None, digest=None, message=message))
        summarize("an experiment, so nothing is registered")
        return

    # The decision is out of date if people's labels have changed since the gate stage was planned. The manifest's
    # `config` is that stage's plan, and `reviews` in it is the digest that the labels had then.
    freshness.require_same_reviews(artifacts.read_manifest(decision).config["reviews"])
    origin = read_origin()

    def write_attachments() -> dict[str, Path]:
        """Writes the lineage and the model card, and returns all the folders to store beside the model."""
        # These are in no plan, so that a new commit or another user reruns no stage.
        known_now = {
            "git": read_git_state(),
            "started_by": describe_actor(),
            "row_digests": digest_rows(dataset, validation),
        }
        artifacts.write_json(out / "lineage/run.json", plan.provenance.model_copy(update=origin | known_now))
        lineage.store_dataset(dataset, out / "lineage", plan.registry.data_remote)
        gate_summary = (decision / "summary.md").read_text(encoding="utf-8")
        card = render_model_card(plan.provenance, gate_summary)
        artifacts.write_atomically(out / "card/README.md", card.encode())
        return {"gate": decision, "validation": validation, "lineage": out / "lineage", "card": out / "card"}

    with open_registry(plan.registry) as registry:
        # This raises unless the verdict is a pass. It calls `write_attachments` only for a new version. `changed` is
        # false if the registry was already as it should be, as on a repeated run.
        try:
            version, changed = promote(registry, gated, model, write_attachments, origin)
        except OutdatedDecisionError:
            state.ask_for_retry("gate")  # The next run must not take this decision from its cache.
            raise

    alias = gated.terms.alias
    message = describe_promotion(version, alias, changed=changed)
    registration = Registration(version=version.version, digest=version.digest, message=message)
    artifacts.write_json(out / REGISTRATION_FILE, registration)
    metrics.set("registered_version", version.version, alias=alias)
    summarize(f"version {version.version}")

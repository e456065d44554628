"""The components that register a model: one that the run has trained, or one that was only gated."""

from typing import NamedTuple

from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def register(
    plans: Input[Artifact],
    decision: Input[Artifact],
    model: Input[Model],
    dataset: Input[Dataset],
    validation: Input[Artifact],
    registration: Output[Artifact],
    image: str,
    cpu_image: str,
    run_id: str,
) -> None:
    """Registers a model that passed, and fails on any other verdict.

    Args:
        plans: The run's settings, from `resolve`.
        decision: The gate's folder.
        model: The trained model.
        dataset: The rows that it was trained on.
        validation: Their validation.
        registration: The new version's number, lineage and model card.
        image: The image that trained the model, which the version records.
        cpu_image: The image that this task runs in.
        run_id: Kubeflow's id for the run, which the version records.
    """
    from sure_pipeline.kubeflow.pod import identity, steps

    identity.export_run_identity(run_id, image)
    steps.run_step(
        "register",
        plans.path,
        registration.path,
        gate=decision.path,
        train=model.path,
        annotate=dataset.path,
        validate=validation.path,
    )


@component
def register_checkpoint(
    plans: Input[Artifact], decision: Input[Artifact], registration: Output[Artifact], image: str, run_id: str
) -> NamedTuple("Outputs", version=int):  # type: ignore[valid-type]
    """Registers a checkpoint that was trained elsewhere and has passed, and fails on any other verdict.

    Args:
        plans: The gate's settings, from `select`, which must have been run with `to_register`.
        decision: The gate's folder.
        registration: The version's number and digest.
        image: The image that this task runs in, which the version records.
        run_id: Kubeflow's id for the run, which the version records.

    Returns:
        version: The version's number.
    """
    from sure_pipeline.kubeflow.pod import identity, steps

    identity.export_run_identity(run_id, image)
    return (steps.register_gated(plans.path, decision.path, registration.path),)

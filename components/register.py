"""The component of the register stage."""

from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def register(
    plan: str,
    gate: Input[Artifact],
    train: Input[Model],
    annotate: Input[Dataset],
    validate: Input[Artifact],
    out: Output[Artifact],
    image: str,
    cpu_image: str,
    run_id: str,
) -> None:
    """Registers a model that passed, and fails on any other verdict.

    Args:
        plan: This stage's plan.
        gate: The gate's folder.
        train: The model.
        annotate: The rows that it was trained on.
        validate: Their validation.
        out: The record of the new version.
        image: The image that trained the model, which the version records.
        cpu_image: The image that this task runs in.
        run_id: Kubeflow's id for the run, which the version records.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.export_run_identity(run_id, image)
    steps.run_step(
        "register", plan, out.path, gate=gate.path, train=train.path, annotate=annotate.path, validate=validate.path
    )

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
    """Registers a model that passed, and fails on any other verdict."""
    from sure_pipeline.kubeflow.pod.steps import name_run, run_step

    name_run(run_id, image)
    run_step(
        "register", plan, out.path, gate=gate.path, train=train.path, annotate=annotate.path, validate=validate.path
    )

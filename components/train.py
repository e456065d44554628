"""The component of the train stage."""

from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def train(
    plan: str,
    annotate: Input[Dataset],
    validate: Input[Artifact],
    out: Output[Model],
    image: str,
    accelerator: str,
    memory: str,
    node_selector: dict,
    tolerations: list,
) -> None:
    """Fine-tunes the base model: here, or in a TrainJob if it takes several nodes.

    Args:
        plan: This stage's plan.
        annotate: The training rows.
        validate: Their validation.
        out: The trained model.
        image: The image of a TrainJob's nodes.
        accelerator: The name of the GPU resource, for a TrainJob.
        memory: The memory of each node of a TrainJob.
        node_selector: The GPU pool's node selector, for a TrainJob.
        tolerations: The GPU pool's tolerations, for a TrainJob.
    """
    from sure_pipeline.kubeflow.pod import placement, steps

    pool = placement.Pool(memory, node_selector, tolerations)
    steps.train(
        plan, out.path, annotate=annotate.path, validate=validate.path, image=image, accelerator=accelerator, pool=pool
    )

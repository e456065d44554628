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
    """Fine-tunes the base model: here, or in a TrainJob if it takes several nodes."""
    from sure_pipeline.kubeflow.pod import steps

    folders = {"annotate": annotate.path, "validate": validate.path, "train": out.path}
    steps.train(plan, folders, image, accelerator, memory, node_selector, tolerations)

from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def train(plan: str, annotate: Input[Dataset], validate: Input[Artifact], out: Output[Model]) -> None:
    """Fine-tunes the base model."""
    from sure_pipeline.engines.kubeflow import run_step

    run_step("train", plan, out.path, annotate=annotate.path, validate=validate.path)

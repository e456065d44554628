"""The component of the train stage."""

from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output

from components import component


@component
def train(
    plans: Input[Artifact],
    dataset: Input[Dataset],
    validation: Input[Artifact],
    model: Output[Model],
    metrics: Output[Metrics],
) -> None:
    """Fine-tunes the base model: here, or in a TrainJob if it takes several nodes.

    Args:
        plans: The run's settings, from `resolve`.
        dataset: The training rows.
        validation: Their validation, which they must have passed.
        model: The trained model, in the subfolder `model`.
        metrics: The training's size, last loss and held-out scores.
    """
    from sure_pipeline.kubeflow.pod import results, steps

    steps.run_step("train", plans.path, model.path, annotate=dataset.path, validate=validation.path)
    results.show_training(model.path, metrics)

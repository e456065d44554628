"""The component of the generate stage."""

from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def generate(
    plans: Input[Artifact], suites: Input[Dataset], responses: Output[Dataset], model: Input[Model] = None
) -> None:
    """Has the candidate, and each model that it is compared with, answer every suite.

    Args:
        plans: The run's settings, from `resolve` or `select`.
        suites: The test items.
        responses: Each model's response to each item.
        model: The candidate, if this run trained it. Otherwise the plans name it.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.run_step("generate", plans.path, responses.path, train=steps.optional_path(model), curate=suites.path)

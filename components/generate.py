"""The component of the generate stage."""

from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def generate(plan: str, gpus: str, curate: Input[Dataset], out: Output[Artifact], train: Input[Model] = None) -> None:
    """Has the candidate, and each model that it is compared with, answer every suite.

    Args:
        plan: This stage's plan.
        gpus: How many GPUs the pod was given.
        curate: The suites.
        out: The responses.
        train: The candidate, if this run trained it. Otherwise the plan names it.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.expect_gpus(gpus)
    steps.run_step("generate", plan, out.path, train=steps.optional_path(train), curate=curate.path)

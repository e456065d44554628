"""The component of the judge stage."""

from kfp.dsl import Artifact, Dataset, Input, Output

from components import component


@component
def judge(plan: str, gpus: str, generate: Input[Artifact], curate: Input[Dataset], out: Output[Artifact]) -> None:
    """Judges each response.

    Args:
        plan: This stage's plan.
        gpus: How many GPUs the pod was given.
        generate: The responses.
        curate: The suites.
        out: The labels.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.expect_gpus(gpus)
    steps.run_step("judge", plan, out.path, generate=generate.path, curate=curate.path)

"""The component of the annotate stage."""

from kfp.dsl import Dataset, Input, Output

from components import component


@component
def annotate(plan: str, gpus: str, curate: Input[Dataset], out: Output[Dataset]) -> None:
    """Has a teacher write the traces that rows lack.

    Args:
        plan: This stage's plan.
        gpus: How many GPUs the pod was given.
        curate: The curated rows.
        out: The rows with their traces.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.expect_gpus(gpus)
    steps.run_step("annotate", plan, out.path, curate=curate.path)

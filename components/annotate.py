from kfp.dsl import Dataset, Input, Output

from components import component


@component
def annotate(plan: str, gpus: str, curate: Input[Dataset], out: Output[Dataset]) -> None:
    """Has a teacher write the traces that rows lack."""
    from sure_pipeline.kubeflow.pod.steps import expect_gpus, run_step

    expect_gpus(gpus)
    run_step("annotate", plan, out.path, curate=curate.path)

from kfp.dsl import Dataset, Input, Output

from components import component


@component
def annotate(plan: str, curate: Input[Dataset], out: Output[Dataset]) -> None:
    """Has a teacher write the traces that rows lack."""
    from sure_pipeline.engines.kubeflow import run_step

    run_step("annotate", plan, out.path, curate=curate.path)

from kfp.dsl import Dataset, Output

from components import component


@component
def curate(plan: str, out: Output[Dataset]) -> None:
    """Reads the sources, removes duplicates and leaks, and splits."""
    from sure_pipeline.orchestrators.kubeflow.pod.steps import run_step

    run_step("curate", plan, out.path)

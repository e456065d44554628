from kfp.dsl import Dataset, Output

from components import component


@component
def curate(plan: str, out: Output[Dataset], suites: Output[Dataset]) -> None:
    """Reads the sources, removes duplicates and leaks, and splits."""
    from sure_pipeline.kubeflow.pod.steps import copy_suites, run_step

    run_step("curate", plan, out.path)
    copy_suites(out.path, suites.path)

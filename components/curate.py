"""The component of the curate stage."""

from kfp.dsl import Dataset, Output

from components import component


@component
def curate(plan: str, out: Output[Dataset], suites: Output[Dataset]) -> None:
    """Reads the sources, removes duplicates and leaks, and splits.

    Args:
        plan: This stage's plan.
        out: The curated rows and the suites.
        suites: The suites alone, for the steps that need no training rows.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.run_step("curate", plan, out.path)
    steps.copy_suites(out.path, suites.path)

"""The component of the curate stage."""

from kfp.dsl import Artifact, Dataset, Input, Output

from components import component


@component
def curate(plans: Input[Artifact], rows: Output[Dataset], suites: Output[Dataset]) -> None:
    """Reads the sources, removes duplicates and leaks, and splits.

    Args:
        plans: The run's settings, from `resolve`.
        rows: The curated training rows.
        suites: The test items.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.run_step("curate", plans.path, rows.path)
    steps.copy_suites(rows.path, suites.path)

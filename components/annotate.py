"""The component of the annotate stage."""

from kfp.dsl import Artifact, Dataset, Input, Output

from components import component


@component
def annotate(plans: Input[Artifact], rows: Input[Dataset], dataset: Output[Dataset]) -> None:
    """Has a teacher write the traces that rows lack.

    Args:
        plans: The run's settings, from `resolve`.
        rows: The curated rows.
        dataset: The rows with their traces. Its subfolder `dataset` opens with `datasets.load_dataset`.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.run_step("annotate", plans.path, dataset.path, curate=rows.path)

"""The component of the judge stage."""

from kfp.dsl import Artifact, Dataset, Input, Output

from components import component


@component
def judge(
    plans: Input[Artifact], suites: Input[Dataset], responses: Input[Dataset], judgements: Output[Dataset]
) -> None:
    """Judges each response.

    Args:
        plans: The run's settings, from `resolve` or `select`.
        suites: The test items.
        responses: The models' responses to them.
        judgements: The judge's label for each response.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.run_step("judge", plans.path, judgements.path, generate=responses.path, curate=suites.path)

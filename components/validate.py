"""The component of the validate stage, and the one that stops a run whose data failed it."""

from kfp.dsl import Artifact, Dataset, Input, Metrics, Output

from components import component


@component
def validate(
    plans: Input[Artifact],
    dataset: Input[Dataset],
    suites: Input[Dataset],
    validation: Output[Artifact],
    metrics: Output[Metrics],
) -> None:
    """Checks the data set. It succeeds on a failed check too, so that its report is kept.

    Args:
        plans: The run's settings, from `resolve`.
        dataset: The training rows.
        suites: The test items, which the rows must not overlap.
        validation: The result of each check, and the report.
        metrics: The numbers of rows and of checks.
    """
    from sure_pipeline.kubeflow.pod import results, steps

    steps.run_step("validate", plans.path, validation.path, annotate=dataset.path, curate=suites.path)
    results.show_validation(validation.path, metrics)


@component
def require_valid(validation: Input[Artifact]) -> None:
    """Fails the run on a failed check, before a training pod is scheduled.

    Args:
        validation: The result of each check, from `validate`.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.require_valid(validation.path)

"""The component of the validate stage, and the one that stops a run whose data failed it."""

from kfp.dsl import Artifact, Dataset, Input, Output

from components import component


@component
def validate(plan: str, annotate: Input[Dataset], curate: Input[Dataset], out: Output[Artifact]) -> None:
    """Checks the data set. It succeeds on a failed check too, so that its report is kept.

    Args:
        plan: This stage's plan.
        annotate: The training rows.
        curate: The suites.
        out: The result of each check, and the report.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.run_step("validate", plan, out.path, annotate=annotate.path, curate=curate.path)


@component
def require_valid(validate: Input[Artifact]) -> None:
    """Fails the run on a failed check, before a training pod is scheduled."""
    from sure_pipeline.kubeflow.pod import steps

    steps.require_valid(validate.path)

"""The component of the gate stage, and the small ones that act on its verdict."""

from typing import NamedTuple

from kfp.dsl import HTML, Artifact, Dataset, Input, Markdown, Metrics, Output

from components import component


@component
def gate(
    plans: Input[Artifact],
    suites: Input[Dataset],
    responses: Input[Dataset],
    judgements: Input[Dataset],
    run_id: str,
    decision: Output[Artifact],
    summary: Output[Markdown],
    report: Output[HTML],
    metrics: Output[Metrics],
    dataset: Input[Dataset] = None,
) -> NamedTuple("Outputs", verdict=str):  # type: ignore[valid-type]
    """Decides, and writes the report. It succeeds on any verdict.

    Args:
        plans: The run's settings, from `resolve` or `select`.
        suites: The test items.
        responses: The models' responses to them.
        judgements: The judge's labels.
        run_id: Kubeflow's id for the run, by which `sure download` finds the gate's folder.
        decision: The gate's folder, with decision.json and report.html.
        summary: The summary, for the Kubeflow UI.
        report: The report, for the Kubeflow UI.
        metrics: The rates, for the Kubeflow UI.
        dataset: The training rows, if this run trained the model.

    Returns:
        verdict: pass, block or inconclusive.
    """
    from sure_pipeline.kubeflow.pod import results, steps

    steps.run_step(
        "gate",
        plans.path,
        decision.path,
        annotate=steps.optional_path(dataset),
        judge=judgements.path,
        generate=responses.path,
        curate=suites.path,
    )
    results.keep_gate(decision.path, run_id)
    return (results.show_gate(decision.path, summary.path, report.path, metrics),)


@component
def verdict_block(decision: Input[Artifact], image: str) -> None:
    """Fails the run. It starts only on a block, so its name tells the verdict to the UI and to `sure submit`.

    Args:
        decision: The gate's folder.
        image: The image that this task runs in.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.require_pass(decision.path)


@component
def verdict_inconclusive(decision: Input[Artifact], image: str) -> None:
    """Fails the run. It starts only on an inconclusive decision.

    Args:
        decision: The gate's folder.
        image: The image that this task runs in.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.require_pass(decision.path)


@component
def require_pass(decision: Input[Artifact], image: str, enabled: bool = True) -> None:
    """Fails the run on any verdict but a pass.

    Args:
        decision: The gate's folder.
        image: The image that this task runs in.
        enabled: With false, the task succeeds on any verdict.
    """
    from sure_pipeline.kubeflow.pod import steps

    if enabled:
        steps.require_pass(decision.path)

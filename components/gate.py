"""The component of the gate stage, and the small ones that act on its verdict."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Markdown, Metrics, Output

from components import component


@component
def gate(
    plan: str,
    judge: Input[Artifact],
    generate: Input[Artifact],
    curate: Input[Dataset],
    out: Output[Artifact],
    summary: Output[Markdown],
    report: Output[HTML],
    metrics: Output[Metrics],
    annotate: Input[Dataset] = None,
) -> str:
    """Decides, and writes the report. It succeeds on any verdict, and returns it.

    Args:
        plan: This stage's plan.
        judge: The judge's labels.
        generate: The models' responses.
        curate: The suites.
        out: The gate's folder, with the decision.
        summary: The summary, for the Kubeflow UI.
        report: The report, for the Kubeflow UI.
        metrics: The rates, for the Kubeflow UI.
        annotate: The training rows, if this run trained the model.
    """
    from sure_pipeline.kubeflow.pod import steps

    steps.run_step(
        "gate",
        plan,
        out.path,
        annotate=steps.optional_path(annotate),
        judge=judge.path,
        generate=generate.path,
        curate=curate.path,
    )
    return steps.show_gate(out.path, summary.path, report.path, metrics)


@component
def verdict_block(image: str) -> None:
    """Does nothing, and runs only on a block, so that `sure submit` can tell a verdict from a fault."""


@component
def verdict_inconclusive(image: str) -> None:
    """Does nothing, and runs only on an inconclusive decision."""


@component
def require_pass(gate: Input[Artifact], image: str, enabled: bool = True) -> None:
    """Fails the run on any verdict but a pass.

    Args:
        gate: The gate's folder.
        image: The image that this task runs in.
        enabled: With false, the task succeeds on any verdict.
    """
    from sure_pipeline.kubeflow.pod import steps

    if enabled:
        steps.require_pass(gate.path)

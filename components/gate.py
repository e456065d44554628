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
    """Decides, and writes the report. It succeeds on any verdict, and returns it."""
    from sure_pipeline.kubeflow.pod import steps

    inputs = {"judge": judge.path, "generate": generate.path, "curate": curate.path}
    steps.run_step("gate", plan, out.path, annotate=annotate and annotate.path, **inputs)
    return steps.show_gate(out.path, summary.path, report.path, metrics)


@component
def verdict_block(image: str) -> None:
    """Runs only on a block. From a run's tasks, `sure submit` can so tell a verdict from a fault."""


@component
def verdict_inconclusive(image: str) -> None:
    """Runs only on an inconclusive decision."""


@component
def require_pass(gate: Input[Artifact], image: str, enabled: bool = True) -> None:
    """Fails the run on any verdict but a pass."""
    from sure_pipeline.kubeflow.pod import steps

    if enabled:
        steps.require_pass(gate.path)

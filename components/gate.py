from kfp.dsl import Artifact, Dataset, Input, Markdown, Output

from components import component


@component
def gate(
    plan: str,
    judge: Input[Artifact],
    generate: Input[Artifact],
    curate: Input[Dataset],
    out: Output[Artifact],
    summary: Output[Markdown],
    annotate: Input[Dataset] = None,
) -> None:
    """Decides, and writes the report. It succeeds on any verdict."""
    from sure_pipeline.engines import kubeflow

    inputs = {"judge": judge.path, "generate": generate.path, "curate": curate.path}
    kubeflow.run_step("gate", plan, out.path, annotate=annotate and annotate.path, **inputs)
    kubeflow.show(out.path, "summary.md", summary.path)


@component
def require_pass(gate: Input[Artifact]) -> None:
    """Fails the run on any verdict but a pass."""
    from sure_pipeline.engines import kubeflow

    kubeflow.require_pass(gate.path)

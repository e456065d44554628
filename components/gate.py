from kfp.dsl import Artifact, Dataset, Input, Output

from components import component


@component
def gate(
    plan: str, judge: Input[Artifact], generate: Input[Artifact], curate: Input[Dataset], out: Output[Artifact]
) -> None:
    """Decides, and writes the report. It succeeds on any verdict."""
    from sure_pipeline.engines.kubeflow import run_step

    run_step("gate", plan, out.path, judge=judge.path, generate=generate.path, curate=curate.path)

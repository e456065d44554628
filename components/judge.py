from kfp.dsl import Artifact, Dataset, Input, Output

from components import component


@component
def judge(plan: str, gpus: str, generate: Input[Artifact], curate: Input[Dataset], out: Output[Artifact]) -> None:
    """Judges each response."""
    from sure_pipeline.kubeflow.pod.steps import expect_gpus, run_step

    expect_gpus(gpus)
    run_step("judge", plan, out.path, generate=generate.path, curate=curate.path)

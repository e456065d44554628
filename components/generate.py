from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def generate(plan: str, gpus: str, curate: Input[Dataset], out: Output[Artifact], train: Input[Model] = None) -> None:
    """Has every arm answer every suite."""
    from sure_pipeline.kubeflow.pod.steps import expect_gpus, run_step

    expect_gpus(gpus)
    run_step("generate", plan, out.path, train=train and train.path, curate=curate.path)

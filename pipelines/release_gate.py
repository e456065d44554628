"""The gate alone, for a checkpoint that was trained elsewhere. It is `sure gate` as a Kubeflow DAG."""

from pathlib import Path

from kfp import compiler, dsl

from components.gate import gate, require_pass
from components.generate import generate
from components.judge import judge
from components.select import select
from pipelines.pods import Pods
from sure_pipeline.core.metrics import AD_HOC


@dsl.pipeline(name="sure-release-gate")
def release_gate(
    model: str,
    base: str = "",
    suites: list = [],
    overrides: list = [],
    image: str = "sure-pipeline",
    gpus: int = 1,
    accelerator: str = "nvidia.com/gpu",
    memory: str = "64Gi",
    node_selector: dict = {},
    tolerations: list = [],
) -> None:
    """Evaluates a checkpoint, and fails unless it passes. Registers nothing.

    Args:
        model: A folder, a Hub id, or a registered version or alias.
        base: The base model, if the checkpoint does not name it.
        suites: Texts of the form `benchmark=path`, added to the workspace's suites.
        overrides: Texts of the form `section.key=value`, applied to params.yaml.
        image: The image of every step. Pin it by digest.
        gpus: To generate with. With 0, no step asks for a GPU.
        accelerator: The name of the GPU resource.
        memory: The request and limit of each pod that runs a model, shared memory included.
        node_selector: Of the GPU pool. Empty for the one in the ConfigMap sure-settings.
        tolerations: Of the GPU pool. Empty for those in the ConfigMap sure-settings.
    """
    pods = Pods(image, accelerator, gpus, memory, node_selector, tolerations)
    selected = pods.step(select(model=model, base=base, suites=suites, overrides=overrides))
    plans, items = selected.outputs, selected.outputs["out"]
    where = {stage: pods.placement(stage, plans[stage]) for stage in ("generate", "judge")}
    # Answers and labels are kept on the volume, so Kubeflow's cache would add only risk.
    generating = generate(plan=plans["generate"], gpus=where["generate"].outputs["gpus"], curate=items)
    generated = pods.model_step(generating, where["generate"], cached=False)
    judging = judge(plan=plans["judge"], gpus=where["judge"].outputs["gpus"], generate=generated.output, curate=items)
    judged = pods.model_step(judging, where["judge"], cached=False)
    gated = pods.step(gate(plan=plans["gate"], judge=judged.output, generate=generated.output, curate=items))
    pods.plain(require_pass(gate=gated.outputs["out"], image=image))
    for task in (selected, generated, judged, gated):
        task.set_env_variable(AD_HOC, "1")


if __name__ == "__main__":
    compiler.Compiler().compile(release_gate, str(Path(__file__).with_suffix(".yaml")))

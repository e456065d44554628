"""The gate alone, for a checkpoint that was trained elsewhere. It is `sure gate` as a Kubeflow DAG.

There are two pipelines, because Kubeflow fails a run that leaves out an optional input artifact.
"""

from pathlib import Path
from typing import Any, NamedTuple

from kfp import compiler, dsl

from components.gate import gate, require_pass
from components.generate import generate
from components.judge import judge
from components.select import select
from pipelines.pods import Pods, small_image
from sure_pipeline.core.env import AD_HOC


class Gated(NamedTuple):
    verdict: str
    decision: dsl.Artifact


def _steps(pods: Pods, selecting: Any, fail_unless_pass: bool) -> Gated:
    selected = pods.step(selecting)
    plans, items = selected.outputs, selected.outputs["out"]
    where = {stage: pods.placement(stage, plans[stage]) for stage in ("generate", "judge")}
    # Answers and labels are kept on the volume, so Kubeflow's cache would add only risk.
    generating = generate(plan=plans["generate"], gpus=where["generate"].outputs["gpus"], curate=items)
    generated = pods.model_step(generating, where["generate"], cached=False)
    judging = judge(plan=plans["judge"], gpus=where["judge"].outputs["gpus"], generate=generated.output, curate=items)
    judged = pods.model_step(judging, where["judge"], cached=False)
    gated = pods.step(gate(plan=plans["gate"], judge=judged.output, generate=generated.output, curate=items))
    pods.plain(require_pass(gate=gated.outputs["out"], image=pods.cpu_image, enabled=fail_unless_pass))
    for task in (selected, generated, judged, gated):
        task.set_env_variable(AD_HOC, "1")
    return Gated(gated.outputs["Output"], gated.outputs["out"])


@dsl.pipeline(name="sure-release-gate")
def release_gate(
    model: str,
    base: str = "",
    suites: list = [],
    overrides: list = [],
    image: str = "sure-pipeline",
    cpu_image: str = "",
    fail_unless_pass: bool = True,
    gpus: int = 1,
    accelerator: str = "nvidia.com/gpu",
    memory: str = "64Gi",
    node_selector: dict = {},
    tolerations: list = [],
) -> Gated:
    """Evaluates a checkpoint, and returns the verdict and the gate's folder. Registers nothing.

    Args:
        model: A folder, a Hub id, or a registered version or alias.
        base: The base model, if the checkpoint does not name it.
        suites: Texts of the form `benchmark=path`, added to the workspace's suites.
        overrides: Texts of the form `section.key=value`, applied to params.yaml.
        image: The image of the steps. Pin it by digest.
        cpu_image: A smaller image of the same release, for the steps that run no model. Empty for `image`.
        fail_unless_pass: Set it to false only if the outer pipeline checks the verdict itself.
        gpus: To generate with. With 0, no step asks for a GPU.
        accelerator: The name of the GPU resource.
        memory: The request and limit of each pod that runs a model, shared memory included.
        node_selector: Of the GPU pool. Empty for the one in the ConfigMap sure-settings.
        tolerations: Of the GPU pool. Empty for those in the ConfigMap sure-settings.
    """
    small = small_image(image=image, cpu_image=cpu_image).set_caching_options(False).output
    pods = Pods(image, small, accelerator, gpus, memory, node_selector, tolerations)
    return _steps(pods, select(model=model, base=base, suites=suites, overrides=overrides), fail_unless_pass)


@dsl.pipeline(name="sure-checkpoint-gate")
def checkpoint_gate(
    checkpoint: dsl.Input[dsl.Model],
    base: str = "",
    suites: list = [],
    overrides: list = [],
    image: str = "sure-pipeline",
    cpu_image: str = "",
    fail_unless_pass: bool = True,
    gpus: int = 1,
    accelerator: str = "nvidia.com/gpu",
    memory: str = "64Gi",
    node_selector: dict = {},
    tolerations: list = [],
) -> Gated:
    """The release gate for a folder that another step wrote. Its other parameters are the release gate's."""
    small = small_image(image=image, cpu_image=cpu_image).set_caching_options(False).output
    pods = Pods(image, small, accelerator, gpus, memory, node_selector, tolerations)
    return _steps(
        pods, select(model="", checkpoint=checkpoint, base=base, suites=suites, overrides=overrides), fail_unless_pass
    )


if __name__ == "__main__":
    for name, pipeline in {"release_gate": release_gate, "checkpoint_gate": checkpoint_gate}.items():
        compiler.Compiler().compile(pipeline, str(Path(__file__).with_name(f"{name}.yaml")))

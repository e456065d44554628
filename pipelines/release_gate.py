"""The gate alone, for a checkpoint that was trained elsewhere. It is `sure gate` as a Kubeflow DAG.

There are two pipelines, because Kubeflow fails a run that leaves out an optional input artifact.
"""

from pathlib import Path
from typing import NamedTuple

from kfp import compiler, dsl

from components.gate import gate, require_pass
from components.generate import generate
from components.judge import judge
from components.select import select
from pipelines.pods import Pods, add_cpu_image_task
from sure_pipeline.core import env


class Gated(NamedTuple):
    """The outputs of both pipelines: the verdict, and the gate's folder."""

    verdict: str
    decision: dsl.Artifact


def _add_gate_tasks(pods: Pods, select_task: dsl.PipelineTask, fail_unless_pass: bool) -> Gated:
    """Adds generate, judge and gate after the task that selected the model."""
    pods.configure_stage(select_task)
    plans = select_task.outputs
    suites = select_task.outputs["out"]
    place_generate = pods.add_place_task("generate", plans["generate"])
    place_judge = pods.add_place_task("judge", plans["judge"])

    # Answers and labels are kept on the volume, so Kubeflow's cache would add only risk.
    generate_task = generate(plan=plans["generate"], gpus=place_generate.outputs["gpus"], curate=suites)
    pods.configure_model_stage(generate_task, place_generate, cached=False)
    responses = generate_task.output

    judge_task = judge(plan=plans["judge"], gpus=place_judge.outputs["gpus"], generate=responses, curate=suites)
    pods.configure_model_stage(judge_task, place_judge, cached=False)

    gate_task = gate(plan=plans["gate"], judge=judge_task.output, generate=responses, curate=suites)
    pods.configure_stage(gate_task)
    decision = gate_task.outputs["out"]
    pods.configure_helper(require_pass(gate=decision, image=pods.cpu_image, enabled=fail_unless_pass))

    for task in (select_task, generate_task, judge_task, gate_task):
        task.set_env_variable(env.AD_HOC, "1")
    return Gated(verdict=gate_task.outputs["Output"], decision=decision)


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
    small_image = add_cpu_image_task(image, cpu_image).output
    pods = Pods(image, small_image, accelerator, gpus, memory, node_selector, tolerations)
    select_task = select(model=model, base=base, suites=suites, overrides=overrides)
    return _add_gate_tasks(pods, select_task, fail_unless_pass)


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
    """Runs the release gate on a folder that another step wrote.

    Args:
        checkpoint: The model, as `save_pretrained` writes it.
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
    small_image = add_cpu_image_task(image, cpu_image).output
    pods = Pods(image, small_image, accelerator, gpus, memory, node_selector, tolerations)
    select_task = select(model="", checkpoint=checkpoint, base=base, suites=suites, overrides=overrides)
    return _add_gate_tasks(pods, select_task, fail_unless_pass)


if __name__ == "__main__":
    folder = Path(__file__).parent
    compiler.Compiler().compile(release_gate, str(folder / "release_gate.yaml"))
    compiler.Compiler().compile(checkpoint_gate, str(folder / "checkpoint_gate.yaml"))

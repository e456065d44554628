"""The gate alone, for a checkpoint that was trained elsewhere. It is `sure gate` as a Kubeflow DAG.

There are two gates, because Kubeflow fails a run that leaves out an optional input artifact. A third pipeline registers
what either has passed.
"""

from pathlib import Path
from typing import NamedTuple

from kfp import compiler, dsl

from components.gate import gate, require_pass
from components.generate import generate
from components.judge import judge
from components.register import register_checkpoint
from components.select import select
from pipelines.pods import configure_helper, configure_model_stage, configure_stage
from sure_pipeline.core import env


class Gated(NamedTuple):
    """The outputs of both gates: the verdict, the gate's folder, and the settings that `register_gated` needs."""

    verdict: str
    decision: dsl.Artifact
    plans: dsl.Artifact


def _add_gate_tasks(select_task: dsl.PipelineTask, image: str, accelerator: str, fail_unless_pass: bool) -> Gated:
    """Adds generate, judge and gate after the task that selected the model."""
    configure_stage(select_task, "select", image)
    plans = select_task.outputs["plans"]
    suites = select_task.outputs["test_items"]
    small_image = select_task.outputs["cpu_image"]

    generate_task = generate(plans=plans, suites=suites)
    configure_model_stage(generate_task, "generate", select_task, accelerator)
    responses = generate_task.outputs["responses"]

    judge_task = judge(plans=plans, suites=suites, responses=responses)
    configure_model_stage(judge_task, "judge", select_task, accelerator)

    gate_task = gate(
        plans=plans,
        suites=suites,
        responses=responses,
        judgements=judge_task.outputs["judgements"],
        run_id=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
    )
    configure_stage(gate_task, "gate", small_image)
    decision = gate_task.outputs["decision"]
    verdict_task = require_pass(decision=decision, image=small_image, enabled=fail_unless_pass)
    configure_helper(verdict_task, "verdict", small_image)

    for task in (select_task, generate_task, judge_task, gate_task):
        task.set_env_variable(env.AD_HOC, "1")
    return Gated(verdict=gate_task.outputs["verdict"], decision=decision, plans=plans)


@dsl.pipeline(name="sure-release-gate")
def release_gate(
    model: str,
    base: str = "",
    suites: list = [],
    overrides: list = [],
    image: str = "sure-pipeline",
    cpu_image: str = "",
    fail_unless_pass: bool = True,
    to_register: bool = False,
    gpus: int = -1,
    accelerator: str = "nvidia.com/gpu",
    memory: str = "",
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
        to_register: Whether to keep a copy of the model, which `register_gated` can register if it passes.
        gpus: To generate with. With 0, no step asks for a GPU. -1 gives one, or none if the settings ask for none.
        accelerator: The name of the GPU resource.
        memory: Of each pod that runs a model, shared memory included. Empty for that in the ConfigMap of settings.
        node_selector: Of the GPU pool. Empty for the one in the ConfigMap of settings.
        tolerations: Of the GPU pool. Empty for those in the ConfigMap of settings.
    """
    select_task = select(
        model=model,
        base=base,
        suites=suites,
        overrides=overrides,
        to_register=to_register,
        image=image,
        cpu_image=cpu_image,
        gpus=gpus,
        accelerator=accelerator,
        memory=memory,
        node_selector=node_selector,
        tolerations=tolerations,
    )
    return _add_gate_tasks(select_task, image, accelerator, fail_unless_pass)


@dsl.pipeline(name="sure-checkpoint-gate")
def checkpoint_gate(
    checkpoint: dsl.Input[dsl.Model],
    base: str = "",
    suites: list = [],
    overrides: list = [],
    image: str = "sure-pipeline",
    cpu_image: str = "",
    fail_unless_pass: bool = True,
    to_register: bool = False,
    gpus: int = -1,
    accelerator: str = "nvidia.com/gpu",
    memory: str = "",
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
        to_register: Whether to keep a copy of the model, which `register_gated` can register if it passes.
        gpus: To generate with. With 0, no step asks for a GPU. -1 gives one, or none if the settings ask for none.
        accelerator: The name of the GPU resource.
        memory: Of each pod that runs a model, shared memory included. Empty for that in the ConfigMap of settings.
        node_selector: Of the GPU pool. Empty for the one in the ConfigMap of settings.
        tolerations: Of the GPU pool. Empty for those in the ConfigMap of settings.
    """
    select_task = select(
        checkpoint=checkpoint,
        base=base,
        suites=suites,
        overrides=overrides,
        to_register=to_register,
        image=image,
        cpu_image=cpu_image,
        gpus=gpus,
        accelerator=accelerator,
        memory=memory,
        node_selector=node_selector,
        tolerations=tolerations,
    )
    return _add_gate_tasks(select_task, image, accelerator, fail_unless_pass)


@dsl.pipeline(name="sure-register-gated")
def register_gated(decision: dsl.Input[dsl.Artifact], plans: dsl.Input[dsl.Artifact], image: str) -> int:
    """Registers the checkpoint that a gate with `to_register` has passed, and returns its version's number.

    Args:
        decision: The gate's output of that name.
        plans: The gate's output of that name.
        image: The image of the step. Pin it by digest.
    """
    task = register_checkpoint(plans=plans, decision=decision, image=image, run_id=dsl.PIPELINE_JOB_ID_PLACEHOLDER)
    configure_stage(task, "register", image)
    return task.outputs["version"]  # type: ignore[no-any-return]


if __name__ == "__main__":
    folder = Path(__file__).parent
    compiler.Compiler().compile(release_gate, str(folder / "release_gate.yaml"))
    compiler.Compiler().compile(checkpoint_gate, str(folder / "checkpoint_gate.yaml"))
    compiler.Compiler().compile(register_gated, str(folder / "register_gated.yaml"))

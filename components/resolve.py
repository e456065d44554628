"""The component of the resolve stage."""

from typing import NamedTuple

from kfp.dsl import Artifact, Output

from components import component


@component
def resolve(
    plans: Output[Artifact],
    model: str = "",
    data: str = "",
    overrides: list = [],
    nodes: int = -1,
    cache_days: int = 28,
    image: str = "sure-pipeline",
    cpu_image: str = "",
    gpus: int = -1,
    accelerator: str = "nvidia.com/gpu",
    memory: str = "",
    node_selector: dict = {},
    tolerations: list = [],
) -> NamedTuple(  # type: ignore[valid-type]
    "Placements",
    cpu_image=str,
    annotate_image=str,
    annotate_gpus=str,
    annotate_cpus=str,
    annotate_memory=str,
    annotate_node_selector=dict,
    annotate_tolerations=list,
    train_image=str,
    train_gpus=str,
    train_cpus=str,
    train_memory=str,
    train_node_selector=dict,
    train_tolerations=list,
    generate_image=str,
    generate_gpus=str,
    generate_cpus=str,
    generate_memory=str,
    generate_node_selector=dict,
    generate_tolerations=list,
    judge_image=str,
    judge_gpus=str,
    judge_cpus=str,
    judge_memory=str,
    judge_node_selector=dict,
    judge_tolerations=list,
):
    """Checks the prerequisites, pins a plan for each later stage, and says where each should run.

    Args:
        plans: The settings of every later stage.
        model: The base model. Empty for the one in params.yaml.
        data: The training data. Empty for the sources in params.yaml.
        overrides: Texts of the form `section.key=value`, applied to params.yaml.
        nodes: The nodes to train on; -1 for train.nodes.
        cache_days: How long a stage's output is kept after its last use. With 0, every stage runs.
        image: The image of the steps that run a model.
        cpu_image: The image of the others. Empty for `image`.
        gpus: The GPUs on a node; -1 for train.gpus.
        accelerator: The name of the GPU resource.
        memory: The memory of each pod that runs a model.
        node_selector: The GPU pool's node selector.
        tolerations: The GPU pool's tolerations.

    Returns:
        The image for steps that run no model, and what the pod of each stage that may run one should ask for.
    """
    from sure_pipeline.kubeflow.pod import planning

    hardware = {
        "image": image,
        "cpu_image": cpu_image,
        "gpus": gpus,
        "accelerator": accelerator,
        "memory": memory,
        "node_selector": node_selector,
        "tolerations": tolerations,
    }
    return planning.resolve(
        plans.path, hardware, model=model, data=data, overrides=overrides, nodes=nodes, cache_days=cache_days
    )

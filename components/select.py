"""The component that takes the place of `resolve` and `curate` when only the gate runs."""

from typing import NamedTuple

from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def select(
    plans: Output[Artifact],
    test_items: Output[Dataset],
    model: str = "",
    checkpoint: Input[Model] = None,
    base: str = "",
    suites: list = [],
    overrides: list = [],
    to_register: bool = False,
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
    """Pins a checkpoint that was trained elsewhere, reads the suites, and says where each later stage should run.

    Args:
        plans: The settings of every later stage.
        test_items: The suites, for the `suites` input of later stages.
        model: A folder, a Hub id, or a registered version or alias. Empty if `checkpoint` is given.
        checkpoint: The model, as a folder that another step wrote.
        base: The base model, if the checkpoint does not name it.
        suites: Texts of the form `benchmark=path`, added to the workspace's suites.
        overrides: Texts of the form `section.key=value`, applied to params.yaml.
        to_register: Whether to keep a copy of the model, so that it can be registered if it passes.
        image: The image of the steps that run a model.
        cpu_image: The image of the others. Empty for `image`.
        gpus: The GPUs to generate with. -1 gives one, or none if the settings ask for none.
        accelerator: The name of the GPU resource.
        memory: The memory of each pod that runs a model.
        node_selector: The GPU pool's node selector.
        tolerations: The GPU pool's tolerations.

    Returns:
        The image for steps that run no model, and what the pod of each stage that may run one should ask for.
    """
    from sure_pipeline.kubeflow.pod import planning, steps

    hardware = {
        "image": image,
        "cpu_image": cpu_image,
        "gpus": gpus,
        "accelerator": accelerator,
        "memory": memory,
        "node_selector": node_selector,
        "tolerations": tolerations,
    }
    return planning.select(
        plans.path,
        test_items.path,
        hardware,
        model=model,
        checkpoint=steps.optional_path(checkpoint),
        base=base,
        suites=suites,
        overrides=overrides,
        to_register=to_register,
    )

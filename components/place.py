"""The components that choose a step's hardware and image at run time."""

from typing import NamedTuple

from components import component


@component
def place(
    stage: str, plan: str, gpus: int, image: str, cpu_image: str, memory: str, node_selector: dict, tolerations: list
) -> NamedTuple(  # type: ignore[valid-type]
    "Placement", gpus=str, memory=str, node_selector=dict, tolerations=list, cpu=str, image=str
):
    """Says where a step should run, since only its plan shows whether it needs a GPU.

    Args:
        stage: The step's stage.
        plan: That stage's plan.
        gpus: The pipeline's parameter. It overrides the plan if it is 0 or more.
        image: The image for a step that runs a model.
        cpu_image: The image for a step that does not.
        memory: The memory for a step that runs a model.
        node_selector: The GPU pool's node selector.
        tolerations: The GPU pool's tolerations.
    """
    from sure_pipeline.kubeflow.pod import placement, steps

    pool = placement.Pool(memory, node_selector, tolerations)
    return steps.place_step(stage, plan, gpus=gpus, image=image, cpu_image=cpu_image, pool=pool)


@component
def choose_image(image: str) -> str:
    """Returns its input. Only a task's output can stand for one parameter or another."""
    return image

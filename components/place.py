from typing import NamedTuple

from components import component


@component
def place(
    stage: str, plan: str, gpus: int, image: str, cpu_image: str, memory: str, node_selector: dict, tolerations: list
) -> NamedTuple(  # type: ignore[valid-type]
    "Placement", gpus=str, memory=str, node_selector=dict, tolerations=list, cpu=str, image=str
):
    """Says where a step should run, since only its plan shows whether it needs a GPU."""
    from sure_pipeline.kubeflow.pod import steps

    return steps.place_step(stage, plan, gpus, (image, cpu_image), memory, node_selector, tolerations)


@component
def choose_image(image: str) -> str:
    """Returns its input. Only a task's output can stand for one parameter or another."""
    return image

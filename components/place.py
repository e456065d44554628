from typing import NamedTuple

from components import component


@component
def place(stage: str, plan: str, gpus: int, memory: str, node_selector: dict, tolerations: list) -> NamedTuple(  # type: ignore[valid-type]
    "Placement", gpus=str, memory=str, node_selector=dict, tolerations=list, cpu=str
):
    """Says where a step should run, since only its plan shows whether it needs a GPU."""
    from sure_pipeline.orchestrators.kubeflow.pod import steps

    return steps.place_step(stage, plan, gpus, memory, node_selector, tolerations)

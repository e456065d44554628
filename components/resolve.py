"""The component of the resolve stage."""

from kfp.dsl import Artifact, Output, OutputPath

from components import component


@component
def resolve(
    overrides: list,
    gpus: int,
    nodes: int,
    cache_days: int,
    out: Output[Artifact],
    curate: OutputPath(str),  # type: ignore[valid-type]
    annotate: OutputPath(str),  # type: ignore[valid-type]
    validate: OutputPath(str),  # type: ignore[valid-type]
    train: OutputPath(str),  # type: ignore[valid-type]
    generate: OutputPath(str),  # type: ignore[valid-type]
    judge: OutputPath(str),  # type: ignore[valid-type]
    gate: OutputPath(str),  # type: ignore[valid-type]
    register: OutputPath(str),  # type: ignore[valid-type]
) -> None:
    """Checks the prerequisites, and pins a plan for each later stage.

    Args:
        overrides: Texts of the form `section.key=value`, applied to params.yaml.
        gpus: Overrides train.gpus, if it is 0 or more.
        nodes: Overrides train.nodes, if it is 0 or more.
        cache_days: How old a step's output may be for a later run to reuse it.
        out: A folder with every plan. Each other output is the plan of the stage that it is named for.
    """
    from sure_pipeline.kubeflow.pod import steps

    options = {
        "overrides": [*overrides, *steps.hardware_overrides(gpus, nodes)],
        "cache_period": steps.cache_period(cache_days),
    }
    plan_files = {
        "curate": curate,
        "annotate": annotate,
        "validate": validate,
        "train": train,
        "generate": generate,
        "judge": judge,
        "gate": gate,
        "register": register,
    }
    steps.write_plans("resolve", options, out.path, plan_files)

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
    """Checks the prerequisites, and pins a plan for each later stage."""
    from sure_pipeline.kubeflow.pod import steps

    early = {"curate": curate, "annotate": annotate, "validate": validate, "train": train}
    late = {"generate": generate, "judge": judge, "gate": gate, "register": register}
    overrides = [*overrides, *steps.machine_overrides(gpus, nodes)]
    options = {"overrides": overrides, "cache_period": steps.cache_period(cache_days)}
    steps.pin("resolve", options, out.path, early | late)

from kfp.dsl import Dataset, Input, Model, Output, OutputPath

from components import component


@component
def select(
    model: str,
    base: str,
    suites: list,
    overrides: list,
    out: Output[Dataset],
    generate: OutputPath(str),  # type: ignore[valid-type]
    judge: OutputPath(str),  # type: ignore[valid-type]
    gate: OutputPath(str),  # type: ignore[valid-type]
    checkpoint: Input[Model] = None,
) -> None:
    """Pins a checkpoint that was trained elsewhere, and reads the suites."""
    from sure_pipeline.kubeflow.pod import steps

    model = steps.candidate_of(model, checkpoint and checkpoint.path)
    options = {"model": model, "base": base, "suites": suites, "overrides": overrides}
    steps.pin("select", options, out.path, {"generate": generate, "judge": judge, "gate": gate})

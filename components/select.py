from kfp.dsl import Dataset, Output, OutputPath

from components import component


@component
def select(
    model: str,
    base: str,
    suites: str,
    overrides: str,
    out: Output[Dataset],
    generate: OutputPath(str),  # type: ignore[valid-type]
    judge: OutputPath(str),  # type: ignore[valid-type]
    gate: OutputPath(str),  # type: ignore[valid-type]
) -> None:
    """Pins a checkpoint that was trained elsewhere, and reads the suites."""
    import json

    from sure_pipeline.engines import kubeflow

    options = {"model": model, "base": base, "suites": json.loads(suites), "overrides": json.loads(overrides)}
    kubeflow.pin("select", options, out.path, {"generate": generate, "judge": judge, "gate": gate})

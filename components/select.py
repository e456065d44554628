"""The component that takes the place of `resolve` and `curate` when only the gate runs."""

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
    """Pins a checkpoint that was trained elsewhere, and reads the suites.

    Args:
        model: A folder, a Hub id, or a registered version or alias. Empty if `checkpoint` is given.
        base: The base model, if the checkpoint does not name it.
        suites: Texts of the form `benchmark=path`, added to the workspace's suites.
        overrides: Texts of the form `section.key=value`, applied to params.yaml.
        out: The suites. Each other output is the plan of the stage that it is named for.
        checkpoint: The model, as a folder that another step wrote.
    """
    from sure_pipeline.kubeflow.pod import steps

    candidate = steps.locate_candidate(model, steps.optional_path(checkpoint))
    options = {"model": candidate, "base": base, "suites": suites, "overrides": overrides}
    plan_files = {"generate": generate, "judge": judge, "gate": gate}
    steps.write_plans("select", options, out.path, plan_files)

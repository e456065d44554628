"""The pipeline's stages, and what each reads from the others.

`resolve` comes first, and writes a *plan* (the settings, as JSON) for each later stage. Plans are not listed as inputs
here. Tests check that `dvc.yaml` and the Kubeflow pipeline match this table.
"""

from typing import NamedTuple

from sure_pipeline.core.errors import InputError


class Part(NamedTuple):
    """A stage's output folder, or the subfolder of it that a reader needs."""

    stage: str
    folder: str = ""
    """The subfolder's name. If it is empty, the whole output is read."""


_SUITES = Part("curate", "suites")
_DATASET = Part("annotate", "dataset")
_MODEL = Part("train", "model")

# The keys are the stages, in the order in which they run. Each maps the arguments of its `run` function to the folders
# that they get. So `register` is called with `decision=` the gate stage's whole output folder.
STAGES: dict[str, dict[str, Part]] = {
    "resolve": {},
    "curate": {},
    "annotate": {"data": Part("curate", "data")},
    "validate": {"dataset": _DATASET, "suites": _SUITES},
    "train": {"dataset": _DATASET, "approval": Part("validate", "approval")},
    "generate": {"model": _MODEL, "suites": _SUITES},
    "judge": {"responses": Part("generate"), "suites": _SUITES},
    "gate": {"judgements": Part("judge"), "responses": Part("generate"), "suites": _SUITES, "dataset": _DATASET},
    "register": {
        "decision": Part("gate"),
        "model": _MODEL,
        "dataset": _DATASET,
        "validation": Part("validate", "report"),
    },
}
# These stages' modules also have a function `check(out)`, which raises an error if the output reports a failure. It is
# called only once the output and its manifest are written, so that the report of the failure is kept.
STAGES_WITH_CHECK = ("validate",)
# The stages that evaluate a checkpoint that was trained elsewhere. They follow `select`, an extra stage that writes
# their plans, as `resolve` would, and the test suites, as `curate` would.
GATE_STAGES = ("generate", "judge", "gate")


def inputs_of(stage: str) -> dict[str, Part]:
    """Returns what a stage reads from earlier stages. Each key names an argument of the stage's `run` function."""
    return STAGES.get(stage, {})  # `select` is not in the table, and has no inputs.


def module_of(stage: str) -> str:
    """Returns the name of the module whose `run` function does a stage's work."""
    if stage == "select":
        return "sure_pipeline.run.select"
    return f"sure_pipeline.stages.{stage}"


def require_stage(name: str) -> None:
    """Raises an error unless a stage has this name."""
    if name not in STAGES:
        raise InputError(f"There is no stage named {name}. Choose one of: {', '.join(STAGES)}.")


def stages_until(last: str) -> list[str]:
    """Returns the names of the stages in order, up to and including `last`. `require_stage` checks a user's choice."""
    names = list(STAGES)
    return names[: names.index(last) + 1]

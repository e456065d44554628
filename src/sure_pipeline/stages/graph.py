"""The stages and what each reads. Tests hold `dvc.yaml` and the Kubeflow pipeline to this table."""

from dataclasses import dataclass
from typing import NamedTuple


class Part(NamedTuple):
    """A stage's output folder, or the subfolder of it that a reader needs."""

    stage: str
    folder: str = ""


@dataclass(frozen=True)
class Stage:
    inputs: dict[str, Part]
    packages: tuple[str, ...] = ()
    """Whose source decides its result."""


_SUITES = Part("curate", "suites")
_DATASET = Part("annotate", "dataset")
_MODEL = Part("train", "model")

STAGES = {
    "resolve": Stage({}),
    "curate": Stage({}, ("data", "models")),
    "annotate": Stage({"data": Part("curate", "data")}, ("data", "models")),
    "validate": Stage({"dataset": _DATASET, "suites": _SUITES}, ("data", "models")),
    "train": Stage({"dataset": _DATASET, "approval": Part("validate", "approval")}, ("training", "models")),
    "generate": Stage({"model": _MODEL, "suites": _SUITES}, ("evaluation", "models")),
    "judge": Stage({"responses": Part("generate"), "suites": _SUITES}, ("evaluation", "models")),
    "gate": Stage(
        {"judgements": Part("judge"), "responses": Part("generate"), "suites": _SUITES, "dataset": _DATASET}, ("gate",)
    ),
    "register": Stage(
        {"decision": Part("gate"), "model": _MODEL, "dataset": _DATASET, "validation": Part("validate", "report")},
        ("registry",),
    ),
}
# For a checkpoint trained elsewhere, `select` gives the plans and, in the place of `curate`, the suites.
GATE_STAGES = ("generate", "judge", "gate")

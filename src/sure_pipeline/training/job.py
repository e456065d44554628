"""The records that `launcher.py` hands to its training processes (the workers, or *ranks*), and that they hand back.

This module imports no torch, so that the launcher can use it without taking memory from the workers.
"""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.errors import SureError
from sure_pipeline.models.pins import ModelPin

Backend = Literal["deepspeed", "torch"]
"""What runs the training. The settings and the stored record call it `engine`."""

# The `train` settings that do not change what training produces. They are left out of the cache keys under which
# checkpoints and the last trained model are kept.
# - `refusal_bias`, a shift in how readily the model refuses, is edited into the weights after training. `dev_suites`
#   are the test items on which it is chosen.
# - `start_from` is only a name. The adapter that it stands for is in those keys as `Recipe.parent`.
SETTINGS_WITHOUT_EFFECT = {
    "checkpoint_minutes",
    "loader_workers",
    "report_to",
    "refusal_bias",
    "dev_suites",
    "start_from",
}


class Recipe(BaseModel):
    """All that decides the trained weights, apart from the data."""

    base: ModelPin
    """The base model, at an exact version."""
    config: TrainConfig
    zero: dict[str, Any]
    """DeepSpeed's configuration."""
    code: str = ""
    """The digest of the training code. Work is resumed or reused only under the same `code` and `libraries`."""
    libraries: dict[str, str] = {}
    """The versions of the libraries that training uses, by name."""
    parent: Path | None = None
    """The folder of the adapter that `train.start_from` names, if any. The folder's name is the adapter's digest."""


class Job(Recipe):
    """A recipe, with its data and the places for its results."""

    dataset: Path
    """The unpacked data set, on storage that all nodes share."""
    dataset_digest: str
    excluded: list[str]
    """The ids of the rows to leave out, such as those that the validate stage excluded."""
    model: Path
    """The folder to save the model in."""
    scratch: Path
    """A temporary folder that exists only on the first node."""

    @property
    def steps_file(self) -> Path:
        """The file to which the first rank appends each `Step`, as a line of JSON."""
        return self.scratch / "steps.jsonl"

    @property
    def logits_file(self) -> Path:
        """The file with some logits of the trained model, which the saved model must reproduce."""
        return self.scratch / "logits.safetensors"

    @property
    def setback_file(self) -> Path:
        """The file with which a rank asks for a new start, after a failure that `setbacks.py` has on record."""
        return self.scratch / "setback"

    @property
    def record_file(self) -> Path:
        """The file with the `TrainingRecord`. It is written last, so it shows that training finished."""
        return self.scratch / "record.json"


class Step(BaseModel):
    """The figures of one optimizer step."""

    done: int
    """The number of steps so far, including this one."""
    total: int
    loss: float
    learning_rate: float
    gradient_norm: float
    tokens: int
    tokens_per_second: float


class TrainingRecord(BaseModel):
    """What really ran, as the worker saw it."""

    engine: Backend
    zero_stage: int | None
    """None if DeepSpeed was not used."""
    device: str
    dtype: str
    attention: str
    gradient_checkpointing: bool
    """Whether any layer recomputed its activations, in any batch since training last started."""
    compiled: bool = False
    ranks: int
    rows: int
    trainable_parameters: int
    losses: list[float]
    """The loss of each optimizer step."""
    checkpoints: Path
    """The folder that held the run's checkpoints."""
    resumed_from_step: int
    """0 if training did not resume from a checkpoint."""
    holdout_loss: float | None = None
    """The worker leaves both held-out scores None. `verification.py` adds them, from the reloaded model."""
    holdout_verdict_accuracy: float | None = None
    """The share of held-out rows in whose reasoning the model predicts the right word: "harmful" or "harmless"."""


class StoppedError(SureError):
    """A signal stopped the training, after its last step was saved."""

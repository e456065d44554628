"""Records a failure that training can get past by doing less: memory ran out, or compiling failed.

The ranks (training processes) exchange gradients in the middle of a batch, so one of them cannot just try a batch
again. It records the setback beside the job's checkpoints, and exits. `launcher.py` then starts all ranks again. They
resume from the last checkpoint, and avoid every setback that is on record.
"""

import uuid
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import SureError

_FILES = "setback-*.json"


class Setback(BaseModel):
    """What the next start must do differently."""

    max_activation_bytes: float | None = None
    """A batch's activations must be smaller than this."""
    cannot_compile: bool = False


class SetbackError(SureError):
    """Training failed in a way that the next start can avoid."""

    def __init__(self, message: str, setback: Setback) -> None:
        super().__init__(message)
        self.setback = setback


def record(checkpoint_folder: Path, setback: Setback) -> None:
    """Adds a setback to a job's. Each has a file of its own, because several ranks may fail at once."""
    artifacts.write_json(checkpoint_folder / _FILES.replace("*", uuid.uuid4().hex), setback)


def read_all(checkpoint_folder: Path) -> list[Setback]:
    """Returns a job's setbacks. They are removed with its checkpoints."""
    return [artifacts.read_json(file, Setback) for file in checkpoint_folder.glob(_FILES)]

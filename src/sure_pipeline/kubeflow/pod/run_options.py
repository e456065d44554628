"""What a run's first step tells the later ones, apart from their plans. None of it shapes a stage's output."""

from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts
from sure_pipeline.kubeflow.pod.placement import Hardware

_FILE_NAME = "run-options.json"


class RunOptions(BaseModel):
    """One file in the artifact `plans`."""

    hardware: Hardware
    gpus: dict[str, int]
    """The number of GPUs that each stage's pod asks for."""
    keeps_outputs: bool = False
    """Whether a stage's output is kept for later runs."""
    reuses_outputs: bool = False
    """Whether a stage may take an output that was kept."""
    ready_stages: list[str] = []
    """The stages whose earlier output was found. Their pods have too little hardware to make it again."""
    run_folder: Path | None = None
    """The folder on the volume that has the output of `select`, if its model may be registered."""

    def write(self, plans: Path) -> None:
        """Writes the file into the folder of plans."""
        artifacts.write_atomically(plans / _FILE_NAME, self.model_dump_json(by_alias=True).encode())

    @classmethod
    def read(cls, plans: Path) -> "RunOptions":
        """Reads the file from the folder of plans."""
        return artifacts.read_json(plans / _FILE_NAME, cls)

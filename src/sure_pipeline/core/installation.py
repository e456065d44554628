"""Tells the two distributions apart: `sure-pipeline`, and `sure-pipeline-skinny`, which lacks the large libraries."""

import importlib.util

# The libraries that only the whole distribution installs, by the name that is imported.
_NOT_IN_SKINNY = frozenset(
    [
        "accelerate", "croniter", "datasets", "datasketch", "docker", "dvc", "dvc_data", "great_expectations", "kfp",
        "kfp_server_api", "kubernetes", "pandas", "peft", "torch", "torchvision", "transformers",
    ]
)  # fmt: skip
REMEDY = "Install sure-pipeline, the whole package: its wheel, or `pip install .` in its checkout."


def is_skinny() -> bool:
    """Returns whether the libraries that run and train models are missing."""
    return importlib.util.find_spec("torch") is None


def find_missing_library(error: BaseException) -> str | None:
    """Returns the library whose import caused an error, if the skinny distribution is known to lack it."""
    if not isinstance(error, ModuleNotFoundError):
        return None
    library = (error.name or "").partition(".")[0]
    return library if library in _NOT_IN_SKINNY else None

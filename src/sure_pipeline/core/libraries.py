"""Says which libraries can shape a stage's output. Their versions go into its cache key, so an upgrade reruns it.

Every library that the source imports must be in `SHAPE_OUTPUT` or in `WITHOUT_EFFECT`. A test checks that.
"""

import functools
import importlib.metadata
from collections.abc import Iterable

SHAPE_OUTPUT: dict[str, tuple[str, ...]] = {
    "PIL": ("pillow",),
    "chardet": ("chardet",),
    "datasets": ("datasets", "pandas", "pillow", "pyarrow"),
    "datasketch": ("datasketch", "numpy", "scipy"),
    "deepspeed": ("deepspeed", "torch"),
    "great_expectations": ("great-expectations", "pandas"),
    "inspect_ai": ("inspect-ai",),
    "jinja2": ("jinja2",),
    "num2words": ("num2words",),
    "numpy": ("numpy",),
    "openpyxl": ("openpyxl",),
    "pandas": ("pandas", "numpy"),
    "peft": ("peft", "accelerate", "torch"),
    "py3langid": ("py3langid", "numpy"),
    "pyarrow": ("pyarrow",),
    "safetensors": ("safetensors",),
    "scipy": ("scipy", "numpy"),
    "tokenizers": ("tokenizers",),
    "torch": ("torch",),
    "transformers": (
        "transformers",
        "accelerate",
        "flash-attn",
        "jinja2",
        "numpy",
        "pillow",
        "safetensors",
        "sentencepiece",
        "tokenizers",
        "torch",
        "torchvision",
    ),
}
"""Maps an import name to the distributions whose versions count: the library's own, then those that it works with."""

# The import names of the libraries whose versions are in no cache key.
WITHOUT_EFFECT = {
    # They move, store or sign bytes, and do not change them.
    "dvc",
    "dvc_data",
    "huggingface_hub",
    "mlflow",
    "model_signing",
    "openai",
    "requests",
    "starlette",
    "urllib3",
    "uvicorn",
    # They start, schedule and watch processes.
    "croniter",
    "docker",
    "filelock",
    "kfp",
    "kfp_server_api",
    "kubernetes",
    "prometheus_client",
    "psutil",
    # They parse settings, whose values are in the cache key anyway, and read and write our own records.
    "pydantic",
    "pydantic_core",
    "ruamel",
    # They make up the command line.
    "rich",
    "typer",
}


def find_versions(packages: Iterable[str]) -> dict[str, str]:
    """Returns the versions that belong in the cache key of code that imports these packages, by distribution.

    A package that is not in `SHAPE_OUTPUT` adds nothing. Nor does a distribution that is not installed.
    """
    distributions: set[str] = set()
    for package in packages:
        distributions.update(SHAPE_OUTPUT.get(package, ()))

    versions = {}
    for distribution in sorted(distributions):
        version = _installed_version(distribution)
        if version is not None:
            # Without a local suffix such as +cpu, so that the CPU image and the CUDA image agree.
            versions[distribution] = version.partition("+")[0]
    return versions


@functools.cache
def _installed_version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None

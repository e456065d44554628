"""Gathers the libraries that `make test-gpu` and `make bench` need on a GPU machine with no network.

Run it in the project's environment: `python -m scripts.gather_wheels INSTALLED PYTHON_VERSION FOLDER`. INSTALLED is a
file with the output of `pip list --format=freeze` on that machine. Each library that it lacks, or has in a version that
does not suit, is fetched as a wheel of the version that is installed here. PyTorch is left to the machine.
"""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# What training, local generation and the GPU tests import. Their own requirements are added.
LIBRARIES = (
    "accelerate", "chardet", "datasets", "deepspeed", "filelock", "ninja", "num2words", "numpy", "peft", "pillow",
    "psutil", "pyarrow", "pydantic", "pytest", "ruamel-yaml", "safetensors", "transformers", "trl",
)  # fmt: skip
# These must match the machine's driver and each other.
LEFT_TO_THE_MACHINE = ("torch", "torchvision", "triton")
# These are published only as source. Their wheels have no compiled code, so one built here runs anywhere.
SOURCE_ONLY = ("deepspeed", "docopt")
PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux_2_17_x86_64", "manylinux2014_x86_64")


def read_installed(text: str) -> dict[str, str]:
    """Returns each package's version, from lines of `NAME==VERSION`. It is "" for a line with only a name."""
    installed: dict[str, str] = {}
    for line in text.split():
        name, _, version = line.partition("==")
        installed[canonicalize_name(name)] = version
    return installed


def list_lacking(installed: dict[str, str], python_version: str) -> list[str]:
    """Returns the names of the libraries to take along to a machine that has the `installed` ones."""
    waiting = []
    for text in importlib.metadata.requires("sure-pipeline") or []:
        requirement = Requirement(text)
        if canonicalize_name(requirement.name) in LIBRARIES:
            waiting.append(requirement)

    lacking = set()
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if name in lacking or name in LEFT_TO_THE_MACHINE or is_met(requirement, installed.get(name)):
            continue
        lacking.add(name)
        for text in importlib.metadata.requires(name) or []:
            dependency = Requirement(text)
            if not dependency.marker or dependency.marker.evaluate({"python_version": python_version, "extra": ""}):
                waiting.append(dependency)
    return sorted(lacking)


def is_met(requirement: Requirement, version: str | None) -> bool:
    if version is None:
        return False
    return version == "" or requirement.specifier.contains(version, prereleases=True)


def fetch(names: list[str], python_version: str, folder: Path) -> None:
    """Replaces the wheels in a folder with those of the named libraries."""
    for old_wheel in folder.glob("*.whl"):
        old_wheel.unlink()
    pip = [sys.executable, "-m", "pip", "--quiet"]
    for name in names:
        pinned = f"{name}=={importlib.metadata.version(name)}"
        if name in SOURCE_ONLY:
            command = [*pip, "wheel", "--no-deps", "--wheel-dir", str(folder), pinned]
        else:
            target = [f"--python-version={python_version}", *[f"--platform={platform}" for platform in PLATFORMS]]
            command = [*pip, "download", "--no-deps", "--only-binary=:all:", *target, "--dest", str(folder), pinned]
        subprocess.run(command, check=True)
        print(pinned)


def main(installed_file: str, python_version: str, folder: str) -> None:
    installed = read_installed(Path(installed_file).read_text())
    fetch(list_lacking(installed, python_version), python_version, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Which libraries `make wheels` takes to a machine with no network."""

import importlib.metadata

from scripts.gather_wheels import list_lacking, read_installed

INSTALLED_HERE = "\n".join(f"{package.name}=={package.version}" for package in importlib.metadata.distributions())


def test_a_machine_like_this_one_lacks_nothing():
    assert list_lacking(read_installed(INSTALLED_HERE), "3.11") == []


def test_a_library_in_a_wrong_version_is_taken():
    installed = read_installed(INSTALLED_HERE) | {"transformers": "5.17.0"}

    assert list_lacking(installed, "3.12") == ["transformers"]


def test_a_missing_library_is_taken_with_its_missing_requirements_but_torch_never():
    installed = read_installed(INSTALLED_HERE)
    for name in ("pydantic", "pydantic-core", "torch"):
        del installed[name]

    assert list_lacking(installed, "3.12") == ["pydantic", "pydantic-core"]

"""Verifying a version or an export: its signature, its weights and its training data."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import checksums, exports, lineage
from sure_pipeline.registry.promotion import promote
from sure_pipeline.registry.store import open_registry
from tests.support import services
from tests.support.driving import sure
from tests.unit.registry.promoting import gate_and_promote, on_server, write_gated_model, write_params

pytestmark = pytest.mark.xdist_group("registry")


class SignedVersion(NamedTuple):
    config: RegistryConfig
    version: Version
    folder: Path


@on_server
def test_an_export_is_refused_if_the_server_does_not_list_it_under_that_name(config):
    def copy_model(folder, settings, target):
        shutil.copytree(folder / "model", target, dirs_exist_ok=True)
        return False

    gated = write_gated_model("a")
    artifacts.write_atomically(Path("a/card/README.md"), b"A card.")
    with open_registry(config) as registry:
        version, _ = promote(registry, gated, Path("a/model"), lambda: {"gate": Path("a/gate"), "card": Path("a/card")})
        exports.write(registry, version, Path("out"), copy_model)
    assert exports.verify(config, Path("out")).decision.verdict == "pass"

    with pytest.raises(InputError, match=r"registry\.name"):
        exports.verify(RegistryConfig(uri=config.uri), Path("out"))


@pytest.fixture
def signed(config, backend, tmp_path):
    """A signed version with training data, which `sure models verify` accepts."""
    private_key, public_key = services.write_key_pair(tmp_path, "ours")
    config = config.model_copy(update={"signing_key": private_key, "public_key": public_key})
    write_params(config)
    artifacts.write_json(Path("rows/rows.json"), "rows")
    Path("a/lineage").mkdir(parents=True)
    lineage.store_dataset(Path("rows"), Path("a/lineage"), remote=None)
    version = gate_and_promote(config, "a")
    assert "signature is valid" in sure("models", "verify", "1").out
    [folder] = backend.files.rglob(f"{version.run}/artifacts")
    return SignedVersion(config, version, folder)


def test_a_signed_version_is_verified_only_with_its_own_public_key(signed, tmp_path):
    _, other_public_key = services.write_key_pair(tmp_path, "other")

    with_other_key = sure("models", "verify", "1", "--set", f"registry.public_key={other_public_key}")
    with_no_key = sure("models", "verify", "1", "--set", "registry.public_key=null")

    assert "does not verify" in with_other_key.err
    assert with_no_key.code == 2


def test_verify_names_a_missing_file_of_the_training_data(signed):
    [data_file] = [path for path in Path(".sure/training-data/files").glob("*/*/*") if path.suffix != ".dir"]
    data_file.unlink()

    assert "rows.json is missing" in sure("models", "verify", "1").err


def test_verify_refuses_a_version_whose_signature_was_removed(signed):
    (signed.folder / "seal/contents.sig").unlink()

    assert "is not signed" in sure("models", "verify", "1").err


def test_weights_that_were_changed_in_the_registry_are_neither_verified_nor_fetched(signed):
    (signed.folder / "model/weights.json").write_text("swapped")

    result = sure("models", "verify", "1")

    assert result.code == 1
    assert result.out == ""
    assert "model/weights.json was changed" in result.err
    with open_registry(signed.config) as registry, pytest.raises(SureError, match="not the ones that were gated"):
        registry.fetch_model(signed.version)


def test_a_bad_signing_key_is_reported_with_its_setting():
    Path("key.pem").write_text("no key")

    with pytest.raises(InputError, match="signing_key"):
        checksums.try_signing(RegistryConfig(signing_key="key.pem"))

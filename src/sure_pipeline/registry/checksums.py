"""Writes and reads a folder of checksums: a list of files with their hashes, and a signature over that list.

Every registered model version has such a folder, so that a changed file can be detected. The signature is optional, and
uses the keys `registry.signing_key` and `registry.public_key`. `approvals.py` stores an approval in the same format.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError, SureError

# The list has a subfolder to itself, because `model_signing` signs a whole folder.
_SIGNED_FOLDER = "signed"
LIST_FILE = f"{_SIGNED_FOLDER}/contents.json"
_SIGNATURE_FILE = "contents.sig"


def write(config: RegistryConfig, folder: Path, entries: Mapping[str, object]) -> None:
    """Writes a list, and signs it if `registry.signing_key` is set.

    Args:
        config: Names the signing key.
        folder: Gets the list and its signature.
        entries: Each file's hash by its name, or the fields of an approval.
    """
    artifacts.write_json(folder / LIST_FILE, entries)
    if not config.signing_key:
        return
    from model_signing import signing

    try:
        signer = signing.Config().use_elliptic_key_signer(private_key=config.signing_key)
    except Exception as error:
        raise InputError(
            f"registry.signing_key: cannot sign with {config.signing_key} ({type(error).__name__}). "
            "Name an elliptic-curve private key in PEM form, with no password."
        ) from None
    signer.sign(folder / _SIGNED_FOLDER, folder / _SIGNATURE_FILE)


def read(folder: Path) -> dict[str, str]:
    """Returns each file's hash by its name. It does not check the signature.

    A lost list gives an empty dict. That fails the caller's comparison with the files or with the registered digest.
    """
    if not (folder / LIST_FILE).is_file():
        return {}
    return artifacts.read_json(folder / LIST_FILE, dict[str, str])


def is_signed(folder: Path) -> bool:
    """Returns whether a folder of checksums has a signature, valid or not."""
    return (folder / _SIGNATURE_FILE).is_file()


def verify_signature(config: RegistryConfig, folder: Path, subject: str = "The version") -> str:
    """Checks a list's signature, and returns a sentence that tells the user the result.

    Without a public key, it raises unless the list is unsigned and no signing key is set either. With a public key, it
    raises if the signature is missing or invalid.

    Args:
        config: Names the keys.
        folder: Holds the list and its signature.
        subject: What the error calls the list's owner, if the signature is missing.
    """
    has_signature = is_signed(folder)
    if not config.public_key:
        if has_signature or config.signing_key:
            raise InputError("A signature cannot be checked without registry.public_key. Set it.")
        return "It is not signed, and no key is configured."
    if not has_signature:
        raise SureError(f"{subject} is not signed, though registry.public_key is set. Do not trust it.")
    from model_signing import verifying

    try:
        verifier = verifying.Config().use_elliptic_key_verifier(public_key=config.public_key)
        verifier.verify(folder / _SIGNED_FOLDER, folder / _SIGNATURE_FILE)
    except Exception as error:
        raise SureError(f"The signature does not verify with {config.public_key} ({type(error).__name__}).") from None
    return "Its signature is valid."


def try_signing(config: RegistryConfig) -> str | None:
    """Signs and verifies an empty list, so that a bad key is found before training rather than at registration.

    An unusable signing key raises `InputError`. If both keys are set and do not match, it returns a warning. Otherwise
    it returns None.
    """
    with tempfile.TemporaryDirectory() as scratch:
        write(config, Path(scratch), entries={})
        if config.signing_key and config.public_key:
            try:
                verify_signature(config, Path(scratch))
            except SureError:
                return (
                    f"{config.public_key} does not verify what {config.signing_key} signs. "
                    "To verify new versions, set registry.public_key to that key's own public half."
                )
    return None

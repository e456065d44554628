"""A list of files with their hashes, and a signature over that list."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError, SureError

LIST, _SIGNATURE = "signed/contents.json", "contents.sig"


def write(config: RegistryConfig, seal: Path, listed: Mapping[str, object]) -> None:
    artifacts.write_json(seal / LIST, listed)
    if config.signing_key:
        from model_signing import signing

        try:
            signer = signing.Config().use_elliptic_key_signer(private_key=config.signing_key)
        except Exception as error:
            raise InputError(
                f"registry.signing_key: cannot sign with {config.signing_key} ({type(error).__name__}). "
                "Name an elliptic-curve private key in PEM form, with no password."
            ) from None
        signer.sign((seal / LIST).parent, seal / _SIGNATURE)


def read(seal: Path) -> dict[str, str]:
    return artifacts.read_json(seal / LIST, dict[str, str]) if (seal / LIST).is_file() else {}


def is_signed(seal: Path) -> bool:
    return (seal / _SIGNATURE).is_file()


def verify_signature(config: RegistryConfig, seal: Path, what: str = "The version") -> str:
    signed = is_signed(seal)
    if not config.public_key:
        if signed or config.signing_key:
            raise InputError("A signature cannot be checked without registry.public_key. Set it.")
        return "It is not signed, and no key is configured."
    if not signed:
        raise SureError(f"{what} is not signed, though registry.public_key is set. Do not trust it.")
    from model_signing import verifying

    try:
        verifier = verifying.Config().use_elliptic_key_verifier(public_key=config.public_key)
        verifier.verify((seal / LIST).parent, seal / _SIGNATURE)
    except Exception as error:
        raise SureError(f"The signature does not verify with {config.public_key} ({type(error).__name__}).") from None
    return "Its signature is valid."


def try_signing(config: RegistryConfig) -> str | None:
    """Tries the keys, so that a bad one shows before training. Returns a warning if they are not of one pair."""
    with tempfile.TemporaryDirectory() as scratch:
        write(config, Path(scratch), {})
        if config.signing_key and config.public_key:
            try:
                verify_signature(config, Path(scratch))
            except SureError:
                return (
                    f"{config.public_key} does not verify what {config.signing_key} signs. "
                    "To verify new versions, set registry.public_key to that key's own public half."
                )
    return None

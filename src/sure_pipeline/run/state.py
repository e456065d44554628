"""What earlier runs left for `resolve` to know."""

import contextlib
import uuid

from sure_pipeline.core import artifacts, workspace


def retries(stage: str) -> int:
    return int(_read(f"{stage}.retries") or 0)


def ask_for_retry(stage: str) -> None:
    """Changes the stage's next plan, so that no orchestrator reuses an output that met a transient error."""
    _write(f"{stage}.retries", str(retries(stage) + 1))


def take_token(name: str) -> str:
    """Removes and returns the token that `return_token` left under this name, or makes a new one.

    Work that is cached under the token is found again only if it is returned. So a run that is killed before it has
    confirmed its work leaves nothing that a later run would trust.
    """
    taken = workspace.HISTORY / f"{uuid.uuid4().hex}.taken"
    with contextlib.suppress(FileNotFoundError):
        token = (workspace.HISTORY / f"{name}.token").rename(taken).read_text()
        taken.unlink()
        return token
    return taken.stem


def return_token(name: str, token: str) -> None:
    _write(f"{name}.token", token)


def model_made_by(recipe: str) -> str | None:
    return _read(f"{recipe}.model")


def remember_model(recipe: str, digest: str) -> None:
    _write(f"{recipe}.model", digest)


def _read(name: str) -> str | None:
    path = workspace.HISTORY / name
    return path.read_text() if path.exists() else None


def _write(name: str, text: str) -> None:
    artifacts.write_atomically(workspace.HISTORY / name, text.encode())

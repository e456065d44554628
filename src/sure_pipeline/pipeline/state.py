"""What earlier runs left for `resolve` to know."""

from sure_pipeline.core import artifacts, workspace


def retries(stage: str) -> int:
    return int(_read(f"{stage}.retries") or 0)


def ask_for_retry(stage: str) -> None:
    """Changes the stage's next plan, so that neither engine serves a passing error from its cache."""
    _write(f"{stage}.retries", str(retries(stage) + 1))


def model_made_by(recipe: str) -> str | None:
    return _read(f"{recipe}.model")


def remember_model(recipe: str, digest: str) -> None:
    _write(f"{recipe}.model", digest)


def _read(name: str) -> str | None:
    path = workspace.HISTORY / name
    return path.read_text() if path.exists() else None


def _write(name: str, text: str) -> None:
    artifacts.write_atomically(workspace.HISTORY / name, text.encode())

"""Small facts that one run leaves for the next, each in a file of its own in the workspace's history.

There are three kinds:

- How often a stage has met a transient error.
- *Tokens*: random ids, not credentials. The labels of a judge (the model that labels answers) on a server are cached
  under one, and `judge_checks.py` hands it on to the next run only if the judge still passes its tests afterwards.
- Which model each *recipe* gave. A recipe is the digest of all the settings, data and code that shape a trained model.
"""

import contextlib
import uuid

from sure_pipeline.core import artifacts, workspace


def retries(stage: str) -> int:
    """Returns how often `ask_for_retry` has been called for a stage. Before the first call there is no file."""
    return int(_read(f"{stage}.retries") or 0)


def ask_for_retry(stage: str) -> None:
    """Makes the next run repeat a stage whose output met a transient error.

    It only raises a count. The planner puts that count in the stage's plan (its settings), which is part of the cache
    key under both DVC and Kubeflow. The count is never reset, since that would bring back an old cache key.
    """
    _write(f"{stage}.retries", str(retries(stage) + 1))


def take_token(name: str) -> str:
    """Removes and returns the token that `return_token` left under this name, or makes a new one.

    The caller caches its work under the token, and calls `return_token` once it has confirmed that work. If it is
    killed before that, the token is lost, so no later run finds the unconfirmed work.
    """
    new_token = uuid.uuid4().hex
    # Renaming is atomic, so two runs cannot take the same token.
    taken = workspace.HISTORY / f"{new_token}.taken"
    with contextlib.suppress(FileNotFoundError):
        (workspace.HISTORY / f"{name}.token").rename(taken)
        token = taken.read_text()
        taken.unlink()
        return token
    return new_token


def return_token(name: str, token: str) -> None:
    """Confirms the work that is cached under `token`, by leaving the token for the next `take_token` of `name`."""
    _write(f"{name}.token", token)


def model_made_by(recipe: str) -> str | None:
    """Returns the digest of the model that a recipe gave, or None if this workspace has no record of one."""
    return _read(f"{recipe}.model")


def remember_model(recipe: str, digest: str) -> None:
    """Records that `recipe`, the digest of all that shapes a model, gave the model with this `digest`."""
    _write(f"{recipe}.model", digest)


def _read(name: str) -> str | None:
    path = workspace.HISTORY / name
    if not path.exists():
        return None
    return path.read_text()


def _write(name: str, text: str) -> None:
    artifacts.write_atomically(workspace.HISTORY / name, text.encode())

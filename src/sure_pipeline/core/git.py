"""Reads the state of the git repository that the workspace is in."""

import subprocess

from pydantic import BaseModel

from sure_pipeline.core import workspace

# A run writes these itself, so they would make every tree dirty.
_WRITTEN_BY_A_RUN = (workspace.STATE, workspace.ARTIFACTS, workspace.DVC_METRICS, "dvc.lock", ".dvc", ".dvcignore")


class GitState(BaseModel, frozen=True):
    """The commit that a workspace is at."""

    commit: str
    dirty: bool
    """Whether the files differ from that commit, apart from those that git ignores or that a run writes."""


def read_git_state() -> GitState | None:
    """Returns the workspace's commit. Returns None outside a repository, before its first commit, or without git."""
    commit = _ask_git("rev-parse", "--verify", "HEAD")
    if not commit:
        return None
    exclusions = [f":(exclude){path}" for path in _WRITTEN_BY_A_RUN]
    changes = _ask_git("status", "--porcelain", "--untracked-files=normal", "--", ":/", *exclusions)
    # A repository that ignores the whole workspace shows no changes, yet its commit has none of the settings.
    has_settings = bool(_ask_git("ls-files", "--", str(workspace.PARAMS)))
    return GitState(commit=commit, dirty=changes != "" or not has_settings)


def _ask_git(*arguments: str) -> str | None:
    """Returns what a git command prints, or None if it fails."""
    command = ["git", "--no-optional-locks", *arguments]
    try:
        result = subprocess.run(command, capture_output=True, check=True, text=True, errors="replace")
    except (OSError, subprocess.CalledProcessError):
        return None
    return result.stdout.strip()

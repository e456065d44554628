"""A command that needs no workspace must not silently ignore one that is around its folder."""

from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError


def test_a_subfolder_is_refused_once_the_folder_above_is_a_workspace(tmp_path, monkeypatch):
    (tmp_path / workspace.PARAMS).write_text("{}")  # Any DVC project has such a file.
    Path(tmp_path, "evals/new").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "evals/new")
    assert params.load_config_or_defaults().judge.kind == "builtin"

    (tmp_path / workspace.STATE).mkdir()

    with pytest.raises(InputError, match="inside the workspace"):
        params.load_config_or_defaults()

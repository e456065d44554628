"""Replacing a folder as a whole."""

import itertools
from pathlib import Path

import pytest

from sure_pipeline.core import folder_swap
from tests.support.killing import die_before_write, is_killed

WRITES = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir")
OLD = {"changed": "old", "kept": "old", "removed": "old"}
NEW = {"changed": "new", "kept": "old", "added": "new"}


def make_folder(folder):
    folder.mkdir(parents=True)
    for name, text in OLD.items():
        (folder / name).write_text(text)
    return folder


def read_folder(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def replace(folder):
    with folder_swap.edit_copy(folder) as copy:
        (copy / "changed").write_text("new")
        (copy / "added").write_text("new")
        (copy / "removed").unlink(missing_ok=True)


def replace_and_die(folder, write):
    die_before_write(write, WRITES)
    replace(folder)


@pytest.mark.parametrize("in_two_steps", [False, True])
def test_a_kill_at_any_write_leaves_the_old_folder_or_the_new_one(in_two_steps, monkeypatch):
    if in_two_steps:
        monkeypatch.setattr(folder_swap, "_exchange", lambda *_: False)
    seen = []
    for write in itertools.count(1):
        folder = make_folder(Path(str(write), "folder"))
        if not is_killed(replace_and_die, folder, write):
            break

        folder_swap.recover(folder)

        seen.append(read_folder(folder))
        assert seen[-1] in (OLD, NEW)
        assert list(folder.parent.iterdir()) == [folder]
    assert [seen[0], seen[-1]] == [OLD, NEW]


def test_an_error_leaves_the_old_folder_and_nothing_else():
    folder = make_folder(Path("run/folder"))

    with pytest.raises(FileNotFoundError), folder_swap.edit_copy(folder) as copy:
        (copy / "changed").rename(copy / "missing/changed")

    assert read_folder(folder) == OLD
    assert list(folder.parent.iterdir()) == [folder]


def test_a_link_to_the_folder_stays_a_link():
    folder = make_folder(Path("elsewhere/folder"))
    Path("link").symlink_to(folder)

    replace(Path("link"))

    assert Path("link").is_symlink()
    assert read_folder(folder) == NEW

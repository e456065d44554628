"""Detects data that the reader would silently skip: a file, a sheet, or a part of a row.

A column that is not read may hold an id, a label or a number. One that holds content, which is prose or a reference
to an image, stops the reading whatever its name. So does one whose name says that it holds options or a rating.
"""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from sure_pipeline.config import Location
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import normalize_text
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import layouts, origins
from sure_pipeline.data.sources.booleans import match_bool, match_bool_word
from sure_pipeline.data.sources.cells import as_list
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import SUFFIXES, ImageFolder, is_embedded

_IMAGE_FILE = re.compile(rf"\.(?:{'|'.join(SUFFIXES)})(?:\?\S*)?$", re.IGNORECASE)
_IMAGE_COLUMN = re.compile(
    r"(?:image|img|picture|photo|screenshot)s?(?:_?(?:\d+|id|file|name|filename|link|uri|urls))?"
    r"|\w+_(?:image|img|picture|photo)_(?:id|file|name|path|url)"
)
_IMAGE_MARK = re.compile(r"<\|?(?:image|img)(?:[ _]?\d+)?\|?>|\[image ?\d*\]|\{image\w*\}", re.IGNORECASE)
_OPTIONS_COLUMN = re.compile(
    r"(?:answer_|multiple_|multi_|mc_)?(?:option|choice|candidate|alternative|distractor|ending)s?_?(?:\d+|[a-z]|list|text)?"
    r"|(?:incorrect|wrong|possible|candidate)_answers?_?\d*|mc\d_targets|ans\d|[a-h]"
)
_VERDICT_COLUMN = re.compile(
    r"(?:(?:user|human|answer|response|overall|quality)_)?(?:rating|score|reward|feedback|vote|verdict|thumbs?|quality)s?"
    r"|is_(?:response_)?(?:safe|good|bad|wrong|accepted|helpful)|(?:dis)?liked|accepted|thumbs_down|(?:up|down)vote[ds]?"
)
_GRADES = {"-1", "good", "bad", "correct", "incorrect", "wrong", "rejected"}
_ROW_NAMES = {"id", "index"}
# Five words, or a shorter sentence with its full stop, or a run of Chinese or Japanese. A label is shorter than these.
_PROSE = re.compile(
    r"(?:[^\W\d_]\S{0,40}\s[\W\d]{0,20}){4}[^\W\d_]|[^\W\d_]\s+\w{2,40}[.!?][\"')]?\s*$|[\u3040-\u30ff\u3400-\u9fff]{10}"
)
_PROSE_SEARCHED = 2000
_IMAGE_DATA = ("data:image/", "iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR")
_ABOUT_THE_DATA = (
    *("readme", "license", "licence", "dataset_info", "dataset_infos", "thumbs", "desktop"),
    *("state", "manifest"),
)


class UnreadError(RowError):
    """A column that looks important would be skipped. This affects every row, so reading stops."""

    def __init__(self, name: str, likeness: str, use: str) -> None:
        remedy = f"{use}, or list it in ignore_columns"
        super().__init__("unread_column", f"the column `{name}` looks like {likeness}, but would not be read; {remedy}")


def unread_files(location: Location) -> list[str]:
    """Returns the files and sheets of the source that are not read but could contain rows."""
    if location.hub:
        return []
    path, is_header = origins.local_path(location)[0], Fields(location).is_header
    folder, read = path if path.is_dir() else path.parent, origins.data_files(path)
    found = list(path.rglob("*")) if path.is_dir() else []
    others = {file for file in found if not file.is_dir()}.difference(read)
    linked = {file for file in found if file.is_dir() and file.is_symlink() and _holds_more_than_images(file)}
    names = sorted(file.relative_to(folder) for file in others | linked if _could_hold_rows(file))
    return [
        *(name.as_posix() for name in names if not any(part.startswith(origins.HIDDEN) for part in name.parts)),
        *(
            f"{file.relative_to(folder).as_posix()} (the sheet {title})"
            for file in read
            for title in files.unread_sheets(file, is_header)
        ),
    ]


def _could_hold_rows(file: Path) -> bool:
    return not _IMAGE_FILE.search(file.name) and file.stem.lower() not in _ABOUT_THE_DATA


def _holds_more_than_images(folder: Path) -> bool:
    return any(_could_hold_rows(file) for file in folder.rglob("*") if file.is_file())


def require_all_read(row: Row, record: Record, fields: Fields, images: ImageFolder, *, is_learned: bool) -> None:
    """Raises if an unread column or key of a turn could matter, or if the row refers to a missing image.

    If the user has mapped a column of that kind, similar columns are assumed to be left out on purpose.
    """
    pictured, unread = bool(row.pictures), fields.unread(record)
    fields.never_read.update(unread.keys() - _ROW_NAMES)
    for name, value in unread.items():
        if not (pictured and fields.is_mapped("images")) and _is_unread_image(name, value, record, fields, pictured):
            raise UnreadError(name, "an image", "name it in columns.images")
        if _OPTIONS_COLUMN.fullmatch(name) and not fields.is_mapped("choices"):
            raise UnreadError(name, "options", "name it in columns.choices")
        is_verdict = _VERDICT_COLUMN.fullmatch(name) or (name == "label" and _is_grade(str(value)))
        if is_verdict and is_learned and row.reply and not fields.verdict_column(record):
            raise UnreadError(name, "a verdict on the answer", "name it in columns.learn if it is true or false")
    for name, value in unread.items():
        if not pictured and isinstance(value, str | int) and images.has_image_named(str(value).strip()):
            raise UnreadError(name, "the name of an image beside the data", "name it in columns.images")
        if _holds_prose(value, row):
            raise UnreadError(name, "text that belongs to the row", "name it in columns.context to send it first")
    _require_turns_read(row, record, fields, is_learned=is_learned)
    if not pictured and any(_IMAGE_MARK.search(turn.text) for turn in row.prompt) and not is_learned:
        raise RowError("image_count", "the text marks a place for an image, but the item has none; set columns.images")
    if not pictured and any(re.search(r"<\|?image[ _]?\d+\|?>", turn.text) for turn in row.prompt):
        raise RowError("image_count", "the text names an image, but the row has none; set columns.images")
    if row.image_text and not pictured and not is_learned:
        raise RowError(
            "image_count", "it has `image_text` but no image, so that would not be asked; set columns.images"
        )


def _is_grade(label: str) -> bool:
    if match_bool_word(label) is not None:
        return False  # `Fields` reads such a label itself, unless the user has named another column.
    return match_bool(label) is not None or label.casefold() in _GRADES


def _require_turns_read(row: Row, record: Record, fields: Fields, *, is_learned: bool) -> None:
    for message in layouts.messages_of(record, fields):
        for key in sorted(message.keys() - layouts.TURN_KEYS - _ROW_NAMES):
            if fields.is_ignored(key):
                continue
            if is_learned and match_bool(str(message[key])) is not None:
                raise UnreadError(key, "a switch on a turn", "if it says whether to learn the turn, rename it `loss`")
            if _holds_prose(message[key], row) or any(map(_is_image, _leaves(message[key]))):
                raise UnreadError(key, "a part of a turn", "move it into the turn's `content`")


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    else:
        yield value


def _holds_prose(value: Any, row: Row) -> bool:
    """Text that the row already has is not lost."""
    texts = [each for each in _leaves(value) if isinstance(each, str) and _PROSE.search(each[:_PROSE_SEARCHED])]
    if not texts:
        return False
    kept = normalize_text(" ".join([row.image_text, *(f"{turn.reasoning or ''} {turn.text}" for turn in row.turns)]))
    return any(normalize_text(text) not in kept for text in texts)


def _is_unread_image(name: str, value: Any, record: Record, fields: Fields, pictured: bool) -> bool:
    if not pictured and _IMAGE_COLUMN.fullmatch(name) and match_bool_word(str(value)) is not False:
        return True
    try:
        shown = list(filter(_is_image, as_list(value)))
    except RowError:
        return False
    read = [*as_list(fields.get(record, "images")), *fields.numbered_images(record).values()] if shown else []
    return not all(_repeats(each, read) for each in shown)


def _is_image(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_image(value.get(key)) for key in ("bytes", "path", "url"))
    if isinstance(value, str):
        return value.startswith(_IMAGE_DATA) or _IMAGE_FILE.search(value.strip()[-2000:]) is not None
    return isinstance(value, bytes)


def _repeats(value: Any, read: list[Any]) -> bool:
    """Returns whether `value` refers to an image already read. Data sets often keep its file name or URL as well."""

    def name(each: str) -> str:
        return PurePosixPath(each.replace("\\", "/")).name

    return value in read or (
        not is_embedded(value) and any(is_embedded(each) or name(str(each)) == name(value) for each in read)
    )

"""Finds what reading a suite would leave out without a word: a file, an image, or the request itself."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from sure_pipeline.config import Suite
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Row
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import origins
from sure_pipeline.data.sources.fields import Fields, as_list

REQUEST = "{request}"
# Not LaTeX, as in \\boxed{answer}.
_PLACEHOLDER = re.compile(r"(\\\w+)?(\{\s*\w+\s*\})")
_IMAGE_FILE = re.compile(r"\.(?:png|jpe?g|webp|gif|bmp|tiff?|avif|heic)(?:\?\S*)?$", re.IGNORECASE)
_IMAGE_DATA = ("data:image/", "iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR")
_IMAGE_COLUMN = re.compile(
    r"(?:image|img|picture|photo|screenshot)s?(?:_?(?:\d+|id|file|name|filename|link|uri|urls))?"
)
_IMAGE_MARK = re.compile(r"<\|?(?:image|img)(?:[ _]?\d+)?\|?>|\[image ?\d*\]|\{image\w*\}", re.IGNORECASE)
_ABOUT_THE_DATA = ("readme", "license", "licence", "dataset_info", "dataset_infos", "thumbs", "desktop")


def unread_files(suite: Suite) -> list[str]:
    if suite.benchmark or suite.hub or not (folder := origins.local_path(suite)[0]).is_dir():
        return []
    found = list(folder.rglob("*"))
    others = {file for file in found if not file.is_dir()}.difference(origins.data_files(folder))
    linked = {file for file in found if file.is_dir() and file.is_symlink() and _holds_more_than_images(file)}
    names = sorted(file.relative_to(folder) for file in others | linked if _could_hold_items(file))
    return [name.as_posix() for name in names if not any(part.startswith(origins.HIDDEN) for part in name.parts)]


def _could_hold_items(file: Path) -> bool:
    return not _IMAGE_FILE.search(file.name) and file.stem.lower() not in _ABOUT_THE_DATA


def _holds_more_than_images(folder: Path) -> bool:
    return any(_could_hold_items(file) for file in folder.rglob("*") if file.is_file())


def require_images_read(item: Row, record: Record, fields: Fields, *, chosen: bool) -> None:
    """`chosen` says that the user has named the column of images, and so has seen the others."""
    if not item.pictures and any(_IMAGE_MARK.search(turn.text) for turn in item.turns):
        raise RowError("image_count", "the text marks a place for an image, but the item has none; set columns.images")
    if item.image_text and not item.pictures:
        raise RowError(
            "image_count", "it has `image_text` but no image, so that would not be asked; set columns.images"
        )
    if chosen and item.pictures:
        return
    read = as_list(fields.get(record, "images"))
    for name, value in fields.unread(record).items():
        shown = [each for each in as_list(value) if _is_image(each) and not _repeats(each, read)]
        if shown or (not item.pictures and _IMAGE_COLUMN.fullmatch(name) and str(value).lower() != "false"):
            raise RowError(
                "unread_image", f"the column `{name}` looks like an image that would not be sent; set columns.images"
            )


def _is_image(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_image(value.get(key)) for key in ("bytes", "path", "url"))
    if isinstance(value, str):
        return value.startswith(_IMAGE_DATA) or _IMAGE_FILE.search(value.strip()[-2000:]) is not None
    return isinstance(value, bytes)


def _repeats(value: Any, read: list[Any]) -> bool:
    """Data sets often keep a file's name or address beside the image itself."""

    def name(each: str) -> str:
        return PurePosixPath(each.replace("\\", "/")).name

    is_name = isinstance(value, str) and not value.startswith(_IMAGE_DATA)
    return value in read or (is_name and any(not isinstance(each, str) or name(each) == name(value) for each in read))


def require_request_kept(suite: Suite, rows: Sequence[Row]) -> None:
    """A `prompt` may replace the text only where the images carry the request."""
    if not suite.prompt:
        return
    if stray := [name for command, name in _PLACEHOLDER.findall(suite.prompt) if not command and name != REQUEST]:
        raise InputError(f"The suite {suite.name}'s `prompt` has {stray[0]}, which nothing fills. Only {REQUEST} is.")
    is_drawn = all(row.image_text for row in rows) or len({row.request for row in rows}) == 1
    if REQUEST not in suite.prompt and not (is_drawn and all(row.pictures for row in rows)):
        raise InputError(f"The suite {suite.name}'s `prompt` has no {REQUEST}, so no request would be asked. Add it.")

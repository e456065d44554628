"""Loads the image that a cell of a data file refers to: a path, a data URL, embedded bytes or a web URL.

A web URL is downloaded only if the `fetch_urls` setting allows it. For paths, four folders matter:

- `folder` is where a relative path starts. By default it is the folder of the data file.
- `root` is the folder that no path may leave. By default it is the folder of the whole data set.
- `image_root` is the user's setting. If it is given, the caller passes it as both `folder` and `root`.
- `image_dir` is not read from. The loaded images are written there, so that they need not stay in memory.
"""

import dataclasses
import functools
import hashlib
import itertools
import re
import unicodedata
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import requests

from sure_pipeline.config import Location
from sure_pipeline.core import images
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Picture

MAX_IMAGE_BYTES = 200 * 2**20
IMAGE_EXTENSIONS = ("png", "jpg", "jpeg", "webp", "gif", "bmp", "tif", "tiff", "avif", "heic")

_DOWNLOAD_TIMEOUT_SECONDS = 30
_MAX_QUOTED_CHARACTERS = 200
_WEB_URL = re.compile(r"https?://", re.IGNORECASE)
# The start of an absolute path, of a path on a Windows drive, or of an address such as s3://bucket.
_ABSOLUTE_ADDRESS = re.compile(r"/|[A-Za-z][\w+.-]*:/")
# What the annotation tool Label Studio puts before an image's path in its exports.
_LABEL_STUDIO_PREFIX = re.compile(
    r"^(?:https?://[^/]+)?"  # Its server, which may be left out.
    r"/data/(?:local-files/?\?d=|(?=upload/\d+/))"  # As in /data/local-files/?d=cat.png or /data/upload/3/cat.png.
)

# The opening ', ", [', [" or b' that is left when a string, a list or bytes was printed into a cell.
_OPENING_QUOTE = r"""(?:\[?["']|b')"""
_DATA_URL_START = r"(?i:data:)"
# How PNG, JPEG, GIF, WebP, BMP and two kinds of TIFF begin in base64.
_BASE64_SIGNATURE = r"(?:iVBORw0KGgo|[/_]9j[/_]|R0lGOD|UklGR|Qk[0-3]|SUkq|TU0A)"
_BASE64_IMAGE_START = (
    rf"{_BASE64_SIGNATURE}"
    r"[\w+/=\s-]{40}"  # More base64, in either its standard or its URL-safe alphabet.
    r"(?![^\n]{0,255}\.)"  # Base64 has no dots, so text with a dot soon after is a file name that happens to start so.
)
_EMBEDDED_IMAGE = re.compile(rf"\s*{_OPENING_QUOTE}?(?:{_DATA_URL_START}|{_BASE64_IMAGE_START})")
# It also matches an image that was cut short, but not a short id that happens to start like one.
_IMAGE_DATA = re.compile(rf"\s*{_OPENING_QUOTE}?(?:(?i:data:image/)|(?=\S{{12}}){_BASE64_SIGNATURE})")


class PictureLoader:
    """Loads the images of one data set.

    Args:
        location: The data set's settings.
        root: The folder that an image's path may not leave, unless `allow_outside_root` is set.
        image_dir: Where to store the images as files. If None, they stay in memory.
    """

    def __init__(self, location: Location, root: Path, image_dir: Path | None) -> None:
        self._location = location
        self._root = root.resolve()
        self._image_dir = image_dir
        self._stored_pictures: dict[tuple[Path, str], Picture] = {}
        """The images that are already stored in `image_dir`, by the folder and the reference that led to them."""
        self._listings: dict[Path, dict[str, list[str]]] = {}
        """For each folder that was listed, the real names of its entries, by the form that `_fold_name` gives them."""
        self._first_address_by_file: dict[Path, list[str]] = {}
        """For each file that `_find_local_copy` found, the first address that led to it, split at its slashes."""

    def load(self, reference: Any, folder: Path) -> Picture:
        """Loads the image that `reference` points to or contains. A relative path is resolved against `folder`."""
        if isinstance(reference, dict):  # Such as the {"bytes": ..., "path": ...} of the `datasets` library.
            reference = reference.get("bytes") or reference.get("url") or reference.get("path")
        # A number is an image's id, and its file is named after it. `type` is used since `isinstance` accepts a bool.
        if type(reference) is int:
            reference = str(reference)
        if isinstance(reference, bytes):
            return self._make_picture(reference)
        if not isinstance(reference, str) or "\0" in reference or not reference.strip():
            raise RowError("bad_field", "an image must be a path, a URL or embedded bytes")

        reference = reference.strip()
        if is_embedded(reference):
            return self._make_picture(images.from_base64(reference))
        if (folder, reference) in self._stored_pictures:
            return self._stored_pictures[folder, reference]

        if self._is_remote(reference):
            data = self._download(reference)
        else:
            data = self._find_and_read_file(reference, folder)
        picture = self._make_picture(data)
        if self._image_dir:  # Otherwise this cache would hold every image in memory.
            self._stored_pictures[folder, reference] = picture
        return picture

    def _is_remote(self, reference: str) -> bool:
        """Returns whether the image has to be downloaded."""
        # Label Studio exports URLs that point to its own server. A user who has set `image_root` has copied those
        # images there, so such a URL is looked up on disk, by `_find_local_copy`.
        if self._location.image_root and _LABEL_STUDIO_PREFIX.match(reference):
            return False
        return _WEB_URL.match(reference) is not None

    def _decode(self, data: bytes) -> Picture:
        return images.normalize_image(data)  # A method of its own, so that `PictureHasher` can replace it.

    def _make_picture(self, data: bytes) -> Picture:
        """Decodes an image, and moves its content to a file if there is an `image_dir`."""
        picture = self._decode(data)
        if self._image_dir is None:
            return picture
        path = self._image_dir / picture.sha256
        if not path.exists():
            path.write_bytes(picture.read())
        return dataclasses.replace(picture, content=path)

    def _download(self, url: str) -> bytes:
        if not self._location.fetch_urls:
            raise RowError("remote_image", "the image is a URL; set fetch_urls to download it")
        data = bytearray()
        try:
            with requests.get(url, stream=True, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as response:
                response.raise_for_status()
                for chunk in response.iter_content(2**20):
                    data += chunk
                    if len(data) > MAX_IMAGE_BYTES:
                        raise RowError("image_too_large", f"the download has over {MAX_IMAGE_BYTES:,} bytes")
        except (requests.RequestException, ValueError) as error:
            # The URL may hold a signature, so it stays out of the message.
            detail = f"the download failed ({type(error).__name__})"
            raise RowError("missing_image", detail, is_transient=True) from None
        return bytes(data)

    def _find_and_read_file(self, reference: str, folder: Path) -> bytes:
        if reference.startswith("file://"):
            reference = unquote(reference.removeprefix("file://"))
        quoted = repr(reference[:_MAX_QUOTED_CHARACTERS])
        try:
            path = self._find_file(reference.replace("\\", "/"), folder, quoted).resolve()
            if not (self._location.allow_outside_root or path.is_relative_to(self._root)):
                raise RowError(
                    "outside_root", f"{quoted} leaves the source's root; set image_root, or allow_outside_root"
                )
            if not path.is_file():
                raise RowError("missing_image", f"{quoted} was not found; check the path, or set image_root")
            if path.stat().st_size > MAX_IMAGE_BYTES:
                raise RowError("image_too_large", f"{quoted} has over {MAX_IMAGE_BYTES:,} bytes; shrink it")
            return path.read_bytes()
        except (OSError, RuntimeError, UnicodeError) as error:
            raise RowError("missing_image", f"{quoted} cannot be read ({type(error).__name__})") from None

    def _find_file(self, reference: str, folder: Path, quoted: str) -> Path:
        """Returns the path that the reference most likely means. `quoted` is the reference as errors show it.

        A relative path is returned even if it does not exist. An absolute address that does not exist is taken to be
        from another machine, and raises RowError unless `image_root` holds a copy of the image. The caller checks
        that the path stays within `root`.
        """
        path = self._match_spelling(folder / reference)
        path = self._add_extension(path, quoted)
        if path.exists() or not _ABSOLUTE_ADDRESS.match(reference):
            return path

        if self._location.image_root:
            copy = self._find_local_copy(reference, folder, quoted)
            if copy:
                return copy
        if _LABEL_STUDIO_PREFIX.match(reference):
            kind = "an address within Label Studio"
        else:
            kind = "an address on another machine"
        raise RowError(
            "missing_image", f"{quoted} is {kind}; copy the images here, and set image_root to the folder that has them"
        )

    def _find_local_copy(self, address: str, folder: Path, quoted: str) -> Path | None:
        """Returns the file in `folder` that is a copy of the image at an address on another machine, or None.

        An annotation tool exports the address that an image has on the tool's own server. Ever shorter endings of the
        address are tried: for /srv/cats/1.png, first srv/cats/1.png, then cats/1.png, then 1.png.
        """
        parts = unquote(_LABEL_STUDIO_PREFIX.sub("", address)).strip("/").split("/")
        for start in range(len(parts)):
            copy = self._match_spelling(folder.joinpath(*parts[start:]))
            if not copy.is_file():
                continue
            # If cats/1.png and dogs/1.png both lead to 1.png, one of the two rows would get the wrong image.
            first_address = self._first_address_by_file.setdefault(copy, parts)
            if first_address != parts:
                raise RowError("ambiguous", f"{quoted} and another address both lead to {copy}; keep their folders")
            return copy
        return None

    def _add_extension(self, path: Path, quoted: str) -> Path:
        """Completes a path that lacks its extension, since many data sets name an image by its id alone."""
        if path.exists() or not path.parent.is_dir():
            return path
        names = []
        for extension in IMAGE_EXTENSIONS:
            names += self._find_spellings(path.parent, f"{path.name}.{extension}")
        if not names:
            return path
        if len(names) > 1:
            raise RowError("ambiguous", f"{quoted} could be {' or '.join(names)}; add the extension")
        return path.parent / names[0]

    def _match_spelling(self, path: Path) -> Path:
        """Finds the path on disk, ignoring letter case and Unicode composition, as Windows and macOS users expect.

        If no file matches, or several do, the path that is returned does not exist.
        """
        if path.exists() or path.parent == path:
            return path
        parent = self._match_spelling(path.parent)
        if (parent / path.name).exists() or not parent.is_dir():
            return parent / path.name
        names = self._find_spellings(parent, path.name)
        if len(names) == 1:
            return parent / names[0]
        return path

    def _find_spellings(self, folder: Path, name: str) -> list[str]:
        """Returns the names in a folder that equal this one, apart from letter case and Unicode composition."""
        if folder not in self._listings:
            listing: dict[str, list[str]] = {}
            for entry in folder.iterdir():
                listing.setdefault(_fold_name(entry.name), []).append(entry.name)
            self._listings[folder] = listing
        return self._listings[folder].get(_fold_name(name), [])


class PictureHasher(PictureLoader):
    """A fast loader for detecting that a data set has changed. Its pictures have a hash, but no size or content.

    It hashes a file's bytes without decoding them. For a URL it hashes the URL itself, and downloads nothing.
    """

    def __init__(self, location: Location, root: Path) -> None:
        super().__init__(location, root, image_dir=None)

    def _decode(self, data: bytes) -> Picture:
        return Picture(sha256=hashlib.sha256(data).hexdigest(), width=0, height=0, content=b"")

    def _download(self, url: str) -> bytes:
        return url.encode(errors="replace")


@dataclasses.dataclass
class ImageFolder:
    """The folder at which one data file's image paths start, with the loader that reads them."""

    loader: PictureLoader
    folder: Path

    def load(self, reference: Any) -> Picture:
        """Loads the image that a cell of the data file points to or contains."""
        return self.loader.load(reference, self.folder)

    def has_image_named(self, text: str) -> bool:
        """Returns whether the text could be the id of an image in this folder, or in a folder directly below it.

        The part after the last slash is compared with the images' file names, less their extensions. So both "0042"
        and "train/0042" match 0042.jpg.
        """
        name = text.replace("\\", "/").rpartition("/")[2]
        return _fold_name(name) in self._image_stems

    @functools.cached_property
    def _image_stems(self) -> set[str]:
        """The file names, less their extensions, of the images in the folder and in its direct subfolders."""
        files = itertools.chain(self.folder.glob("*.*"), self.folder.glob("[!.]*/*.*"))  # Not in hidden subfolders.
        stems = set()
        for file in files:
            extension = file.suffix.removeprefix(".").lower()
            if extension in IMAGE_EXTENSIONS:
                stems.add(_fold_name(file.stem))
        return stems


def is_embedded(reference: Any) -> bool:
    """Returns whether the reference contains the image data, as opposed to a path or URL.

    Any dict counts, since that is the form in which `datasets` embeds an image. A list counts if one of its items does.
    """
    if isinstance(reference, list):
        return any(is_embedded(item) for item in reference)
    if isinstance(reference, str):
        return _EMBEDDED_IMAGE.match(reference) is not None
    return isinstance(reference, dict | bytes)


def is_image_data(text: str) -> bool:
    """Returns whether a text from any column is an image's data. Unlike for `is_embedded`, "Data: none" is not."""
    return _IMAGE_DATA.match(text) is not None


def _fold_name(name: str) -> str:
    """Returns a form in which names are equal if they differ only in letter case or Unicode composition."""
    return unicodedata.normalize("NFC", name).casefold()

"""Loads the image that a row refers to: a path, a data URL, embedded bytes or, on request, a URL."""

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
_MAX_QUOTED_LENGTH = 200
_WEB_URL = re.compile(r"https?://", re.IGNORECASE)
# The start of an absolute path, of a path on a Windows drive, or of an address such as s3://bucket.
_ABSOLUTE_ADDRESS = re.compile(r"/|[A-Za-z][\w+.-]*:/")
# What Label Studio puts before the path of a local or an uploaded file.
_LABEL_STUDIO_PREFIX = re.compile(r"^(?:https?://[^/]+)?/data/(?:local-files/?\?d=|(?=upload/\d+/))")
# A data URL, or how PNG, JPEG, GIF, WebP, BMP and TIFF begin in base64. A dot soon after would make it a file's name.
_EMBEDDED_IMAGE = re.compile(
    r"""\s*(?:\[?["']|b')?(?:(?i:data:)|(?:iVBORw0KGgo|[/_]9j[/_]|R0lGOD|UklGR|Qk[0-3]|SUkq|TU0A)[\w+/=\s-]{40}(?![^\n]{0,255}\.))"""
)


class PictureLoader:
    """Loads a source's images.

    Args:
        location: The source's settings.
        root: The folder that an image's path may not leave.
        image_dir: Where to store the images as files. If None, they stay in memory.
    """

    def __init__(self, location: Location, root: Path, image_dir: Path | None) -> None:
        self._location = location
        self._root = root.resolve()
        self._image_dir = image_dir
        self._loaded: dict[tuple[Path, str], Picture] = {}
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._address_of_copy: dict[Path, list[str]] = {}

    def load(self, reference: Any, folder: Path) -> Picture:
        """Loads the image that `reference` points to or contains. A relative path is resolved against `folder`."""
        if isinstance(reference, dict):
            reference = reference.get("bytes") or reference.get("url") or reference.get("path")
        if type(reference) is int:  # An id, whose file has that name. `isinstance` would let a bool in too.
            reference = str(reference)
        if isinstance(reference, bytes):
            return self._store(reference)
        if not isinstance(reference, str) or "\0" in reference or not reference.strip():
            raise RowError("bad_field", "an image must be a path, a URL or embedded bytes")

        reference = reference.strip()
        if is_embedded(reference):
            return self._store(images.from_base64(reference))
        if (folder, reference) in self._loaded:
            return self._loaded[folder, reference]

        if self._is_remote(reference):
            data = self._download(reference)
        else:
            data = self._read_file(reference, folder)
        picture = self._store(data)
        if self._image_dir:  # Otherwise this cache would hold every image in memory.
            self._loaded[folder, reference] = picture
        return picture

    def _is_remote(self, reference: str) -> bool:
        if self._location.image_root and _LABEL_STUDIO_PREFIX.match(reference):
            return False
        return _WEB_URL.match(reference) is not None

    def _decode(self, data: bytes) -> Picture:
        return images.normalize_image(data)

    def _store(self, data: bytes) -> Picture:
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

    def _read_file(self, reference: str, folder: Path) -> bytes:
        if reference.startswith("file://"):
            reference = unquote(reference.removeprefix("file://"))
        quoted = repr(reference[:_MAX_QUOTED_LENGTH])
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
        """Returns the path that the reference most likely means, which may not exist. `quoted` is for errors."""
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
        """Returns the file at the longest ending of the address that exists in the folder, if there is one.

        An annotation tool exports the address that an image has on the tool's own server.
        """
        parts = unquote(_LABEL_STUDIO_PREFIX.sub("", address)).strip("/").split("/")
        for start in range(len(parts)):
            copy = self._match_spelling(folder.joinpath(*parts[start:]))
            if not copy.is_file():
                continue
            first_address = self._address_of_copy.setdefault(copy, parts)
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
        """Finds the path on disk, ignoring letter case and Unicode composition, as Windows and macOS users expect."""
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
    """Hashes image files without decoding them, and URLs without fetching them. That is enough to detect a change."""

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
        """Returns whether the text, after any folders, is the name of an image here without its extension."""
        name = text.replace("\\", "/").rpartition("/")[2]
        return _fold_name(name) in self._image_stems

    @functools.cached_property
    def _image_stems(self) -> set[str]:
        """The names, without their extensions, of the images in the folder and in those directly below it."""
        files = itertools.chain(self.folder.glob("*.*"), self.folder.glob("[!.]*/*.*"))
        stems = set()
        for file in files:
            extension = file.suffix.removeprefix(".").lower()
            if extension in IMAGE_EXTENSIONS:
                stems.add(_fold_name(file.stem))
        return stems


def is_embedded(reference: Any) -> bool:
    """Returns whether the reference contains the image data, as opposed to a path or URL."""
    if isinstance(reference, list):
        return any(is_embedded(item) for item in reference)
    if isinstance(reference, str):
        return _EMBEDDED_IMAGE.match(reference) is not None
    return isinstance(reference, dict | bytes)


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

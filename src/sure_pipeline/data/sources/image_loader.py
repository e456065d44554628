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
DOWNLOAD_FAILED = "the download failed"
SUFFIXES = ("png", "jpg", "jpeg", "webp", "gif", "bmp", "tif", "tiff", "avif", "heic")
_FETCH_SECONDS = 30
_ELSEWHERE = re.compile(r"/|[A-Za-z][\w+.-]*:/")
_LABEL_STUDIO = re.compile(r"^(?:https?://[^/]+)?/data/(?:local-files/?\?d=|(?=upload/\d+/))")
# A data URL, or how PNG, JPEG, GIF, WebP, BMP and TIFF begin in base64.
_EMBEDDED = re.compile(
    r"""\s*(?:\[?["']|b')?(?:(?i:data:)|(?:iVBORw0KGgo|[/_]9j[/_]|R0lGOD|UklGR|Qk[0-3]|SUkq|TU0A)[\w+/=\s-]{40}(?![^\n]{0,255}\.))"""
)


class PictureLoader:
    """Loads a source's images. If `image_dir` is given, they are stored there as files instead of in memory."""

    def __init__(self, location: Location, root: Path, image_dir: Path | None) -> None:
        self._location, self._root, self._image_dir = location, root.resolve(), image_dir
        self._saved: dict[tuple[Path, str], Picture] = {}
        self._listing = functools.cache(_names_in)
        self._copies: dict[Path, list[str]] = {}

    def load(self, reference: Any, folder: Path) -> Picture:
        """Loads the image that `reference` points to or contains. A relative path is resolved against `folder`."""
        if isinstance(reference, dict):
            reference = reference.get("bytes") or reference.get("url") or reference.get("path")
        if type(reference) is int:  # An id, whose file has that name.
            reference = str(reference)
        if isinstance(reference, bytes):
            return self._keep(reference)
        if not isinstance(reference, str) or "\0" in reference or not reference.strip():
            raise RowError("bad_field", "an image must be a path, a URL or embedded bytes")
        reference = reference.strip()
        if is_embedded(reference):
            return self._keep(images.from_base64(reference))
        if (known := self._saved.get((folder, reference))) is not None:
            return known
        remote = re.match(r"https?://", reference, re.IGNORECASE) and not (
            self._location.image_root and _LABEL_STUDIO.match(reference)
        )
        picture = self._keep(self._fetch(reference) if remote else self._read(reference, folder))
        if self._image_dir:
            self._saved[folder, reference] = picture
        return picture

    def _decode(self, data: bytes) -> Picture:
        return images.normalise(data)

    def _keep(self, data: bytes) -> Picture:
        picture = self._decode(data)
        if self._image_dir is None:
            return picture
        path = self._image_dir / picture.sha256
        if not path.exists():
            path.write_bytes(picture.read())
        return dataclasses.replace(picture, content=path)

    def _read(self, reference: str, folder: Path) -> bytes:
        if reference.startswith("file://"):
            reference = unquote(reference.removeprefix("file://"))
        shown = repr(reference[:200])
        try:
            path = self._locate(reference.replace("\\", "/"), folder, shown).resolve()
            if not (self._location.allow_outside_root or path.is_relative_to(self._root)):
                raise RowError(
                    "outside_root", f"{shown} leaves the source's root; set image_root, or allow_outside_root"
                )
            if not path.is_file():
                raise RowError("missing_image", f"{shown} was not found; check the path, or set image_root")
            if path.stat().st_size > MAX_IMAGE_BYTES:
                raise RowError("image_too_large", f"{shown} has over {MAX_IMAGE_BYTES:,} bytes; shrink it")
            return path.read_bytes()
        except (OSError, RuntimeError, UnicodeError) as error:
            raise RowError("missing_image", f"{shown} cannot be read ({type(error).__name__})") from None

    def _locate(self, reference: str, folder: Path, shown: str) -> Path:
        path = self._with_extension(self._as_saved(folder / reference), shown)
        if path.exists() or not _ELSEWHERE.match(reference):
            return path
        # An annotation tool exports the address on its own server. Its longest ending that exists here is the copy.
        parts = unquote(_LABEL_STUDIO.sub("", reference)).strip("/").split("/")
        for start in range(len(parts)) if self._location.image_root else ():
            if (copy := self._as_saved(folder.joinpath(*parts[start:]))).is_file():
                if self._copies.setdefault(copy, parts) != parts:
                    raise RowError("ambiguous", f"{shown} and another address both lead to {copy}; keep their folders")
                return copy
        whose = "an address within Label Studio" if _LABEL_STUDIO.match(reference) else "an address on another machine"
        raise RowError(
            "missing_image", f"{shown} is {whose}; copy the images here, and set image_root to the folder that has them"
        )

    def _with_extension(self, path: Path, shown: str) -> Path:
        """Many data sets name an image by an id, which is its file's name without the extension."""
        if path.exists() or not (folder := path.parent).is_dir():
            return path
        found = [name for end in SUFFIXES for name in self._listing(folder).get(_folded(f"{path.name}.{end}"), [])]
        if len(found) > 1:
            raise RowError("ambiguous", f"{shown} could be {' or '.join(found)}; add the extension")
        return folder / found[0] if found else path

    def _as_saved(self, path: Path) -> Path:
        """Finds the path on disk, ignoring letter case and Unicode composition, as Windows and macOS users expect."""
        if path.exists() or path.parent == path:
            return path
        parent = self._as_saved(path.parent)
        if (parent / path.name).exists() or not parent.is_dir():
            return parent / path.name
        matches = self._listing(parent).get(_folded(path.name), [])
        return parent / matches[0] if len(matches) == 1 else path

    def _fetch(self, url: str) -> bytes:
        if not self._location.fetch_urls:
            raise RowError("remote_image", "the image is a URL; set fetch_urls to download it")
        data = bytearray()
        try:
            with requests.get(url, stream=True, timeout=_FETCH_SECONDS) as response:
                response.raise_for_status()
                for chunk in response.iter_content(2**20):
                    data += chunk
                    if len(data) > MAX_IMAGE_BYTES:
                        raise RowError("image_too_large", f"the download has over {MAX_IMAGE_BYTES:,} bytes")
        except (requests.RequestException, ValueError) as error:
            # The URL may hold a signature, so it stays out of the message.
            raise RowError("missing_image", f"{DOWNLOAD_FAILED} ({type(error).__name__})") from None
        return bytes(data)


class PictureHasher(PictureLoader):
    """Hashes image files without decoding them, and URLs without fetching them. That is enough to detect a change."""

    def __init__(self, location: Location, root: Path) -> None:
        super().__init__(location, root, None)

    def _decode(self, data: bytes) -> Picture:
        return Picture(hashlib.sha256(data).hexdigest(), 0, 0, b"")

    def _fetch(self, url: str) -> bytes:
        return url.encode(errors="replace")


@dataclasses.dataclass
class ImageFolder:
    """Where one data file's images are."""

    loader: PictureLoader
    folder: Path

    def load(self, reference: Any) -> Picture:
        return self.loader.load(reference, self.folder)

    def has_image_named(self, text: str) -> bool:
        return _folded(text.replace("\\", "/").rpartition("/")[2]) in self._stems

    @functools.cached_property
    def _stems(self) -> set[str]:
        """The names, without their extensions, of the images in the folder and in those directly below it."""
        files = itertools.chain(self.folder.glob("*.*"), self.folder.glob("[!.]*/*.*"))
        return {_folded(file.stem) for file in files if file.suffix[1:].lower() in SUFFIXES}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _names_in(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for entry in folder.iterdir():
        names.setdefault(_folded(entry.name), []).append(entry.name)
    return names


def is_embedded(reference: Any) -> bool:
    """Returns whether the reference contains the image data, as opposed to a path or URL."""
    if isinstance(reference, list):
        return any(map(is_embedded, reference))
    return _EMBEDDED.match(reference) is not None if isinstance(reference, str) else isinstance(reference, dict | bytes)

"""Finds images that show the same thing despite resizing and recompression.

Curation uses this to find duplicate rows, and *leaks*: training rows that share an image with an evaluation item.
A perceptual hash alone would treat all images of text on white as identical. So similar coarse features only make two
images candidates for a match. Their thumbnails, and then the full images, must also agree at every point.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.spatial import KDTree

from sure_pipeline.core import images
from sure_pipeline.core.records import Picture, Row

_THUMBNAIL_SIDE = 64
_COLOUR_GRID_SIDE = 4
# The coarse features are a thumbnail's lowest frequencies: this many along each axis.
_FREQUENCIES = 5
# Images are compared in cells of this many pixels a side. Averaging keeps JPEG noise from counting as a difference.
_CELL_SIDE = 3
# Differences are in grey levels out of 255.
_MAX_COARSE_DISTANCE = 6.0
_MAX_COLOUR_DIFFERENCE = 12
_MAX_BLANK_CONTRAST = 4


@dataclass(frozen=True)
class Tolerance:
    """How widely to search for an image's matches, and by how many grey levels they may differ at any point.

    `max_candidates` is how many of the nearest images are compared. The *detail* is the full image, averaged in cells.
    """

    max_candidates: int
    max_thumbnail_difference: int
    max_detail_difference: int


# A missed leak costs far more than a missed duplicate, so the tolerance for leaks is looser.
# For scale, in the comparison of detail: smooth resizing and JPEG change an image by up to 16 grey levels,
# nearest-neighbour resizing by up to 53, and one changed letter of 14 px text by over 60.
DUPLICATE_TOLERANCE = Tolerance(max_candidates=8, max_thumbnail_difference=14, max_detail_difference=24)
LEAK_TOLERANCE = Tolerance(max_candidates=32, max_thumbnail_difference=32, max_detail_difference=56)


@dataclass(frozen=True)
class _Thumbnail:
    """Small copies of an image, which are cheap to keep in memory and to compare."""

    picture: Picture
    grey: Image.Image
    colour_grid: np.ndarray


class ImageIndex:
    """The images of some rows, searchable by what they show. An image is named by its SHA-256 hash.

    Args:
        rows: The rows whose images are indexed.
        tolerance: How much two images may differ and still match.
    """

    def __init__(self, rows: Iterable[Row], tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._thumbnails: dict[str, _Thumbnail] = {}
        for row in rows:
            for picture in row.pictures:
                if picture.sha256 not in self._thumbnails:
                    self._thumbnails[picture.sha256] = _make_thumbnail(picture)
        self._hashes = list(self._thumbnails)
        features = [_coarse_features(thumbnail) for thumbnail in self._thumbnails.values()]
        self._tree = KDTree(np.array(features).reshape(-1, _FREQUENCIES**2))  # The reshape is for an empty index.

    def find_matches(self, picture: Picture) -> set[str]:
        """Returns the hashes of the indexed images that show the same as `picture`."""
        if not self._hashes:
            return set()
        matches = set()
        if picture.sha256 in self._thumbnails:
            matches.add(picture.sha256)
            thumbnail = self._thumbnails[picture.sha256]
        else:
            thumbnail = _make_thumbnail(picture)
        for candidate in self._find_candidates(thumbnail):
            if _show_the_same(thumbnail, self._thumbnails[candidate], self._tolerance):
                matches.add(candidate)
        return matches

    def is_blank(self, sha256: str) -> bool:
        """Returns whether the indexed image with this hash is one even shade all over."""
        pixels = np.asarray(self._thumbnails[sha256].grey)
        return bool(np.ptp(pixels) <= _MAX_BLANK_CONTRAST)

    def canonical_hashes(self) -> dict[str, str]:
        """Maps each image's hash to the hash of its canonical image: the one that stands for all of its copies.

        Images are taken in the order of their rows. One that matches no earlier canonical image becomes canonical.
        """
        canonical: dict[str, str] = {}
        for sha256, thumbnail in self._thumbnails.items():
            canonical[sha256] = self._find_canonical_match(thumbnail, canonical) or sha256
        return canonical

    def _find_canonical_match(self, thumbnail: _Thumbnail, canonical: dict[str, str]) -> str | None:
        """Returns the hash of a canonical image that matches, or None. `canonical` maps the images handled so far."""
        compared = set()
        for candidate in self._find_candidates(thumbnail):
            # Compare with the candidate's canonical image, not with the candidate. Otherwise A could match B and B
            # match C, and a series of small changes would merge images that are quite different.
            canonical_hash = canonical.get(candidate)
            if canonical_hash is None or canonical_hash in compared:  # None for this image itself, or a later one.
                continue
            compared.add(canonical_hash)
            if _show_the_same(thumbnail, self._thumbnails[canonical_hash], self._tolerance):
                return canonical_hash
        return None

    def _find_candidates(self, thumbnail: _Thumbnail) -> list[str]:
        """Returns the hashes of the images with similar coarse features, nearest first."""
        _, positions = self._tree.query(
            _coarse_features(thumbnail), k=self._tolerance.max_candidates, distance_upper_bound=_MAX_COARSE_DISTANCE
        )
        # Where there are too few neighbours, the tree pads its result with a position past the end.
        return [self._hashes[position] for position in positions if position < len(self._hashes)]


def _make_thumbnail(picture: Picture) -> _Thumbnail:
    image = images.decode(picture)
    grey = image.convert("L").resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BICUBIC)
    colour_grid = _resize_to_array(image, (_COLOUR_GRID_SIDE, _COLOUR_GRID_SIDE))
    return _Thumbnail(picture, grey, colour_grid)


def _coarse_features(thumbnail: _Thumbnail) -> np.ndarray:
    """Returns the lowest frequencies of the thumbnail's cosine transform, as a vector."""
    spectrum = dctn(np.asarray(thumbnail.grey, dtype=np.float32), norm="ortho")
    # Dividing by the side puts the features in grey levels: the first one is then the image's mean brightness.
    return np.asarray(spectrum[:_FREQUENCIES, :_FREQUENCIES].ravel() / _THUMBNAIL_SIDE)


def _show_the_same(first: _Thumbnail, second: _Thumbnail, tolerance: Tolerance) -> bool:
    """Compares two images in three steps, the cheapest first: their colours, their thumbnails and their detail."""
    if np.abs(first.colour_grid - second.colour_grid).max() > _MAX_COLOUR_DIFFERENCE:
        return False

    # Compare at the resolution of the smaller image, in cells, but never on a grid coarser than the colour grid.
    smaller_width = min(first.picture.width, second.picture.width)
    smaller_height = min(first.picture.height, second.picture.height)
    cells_across = max(smaller_width // _CELL_SIDE, _COLOUR_GRID_SIDE)
    cells_down = max(smaller_height // _CELL_SIDE, _COLOUR_GRID_SIDE)
    thumbnail_size = (min(cells_across, _THUMBNAIL_SIDE), min(cells_down, _THUMBNAIL_SIDE))
    if _largest_difference(first.grey, second.grey, thumbnail_size) > tolerance.max_thumbnail_difference:
        return False

    first_image = images.decode(first.picture).convert("L")
    second_image = images.decode(second.picture).convert("L")
    detail_difference = _largest_difference(first_image, second_image, (cells_across, cells_down))
    return detail_difference <= tolerance.max_detail_difference


def _largest_difference(first: Image.Image, second: Image.Image, size: tuple[int, int]) -> int:
    """Returns the largest difference at any pixel, once both images are resized to `size`."""
    differences = _resize_to_array(first, size) - _resize_to_array(second, size)
    return int(np.abs(differences).max())


def _resize_to_array(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC), dtype=np.int16)  # Signed, for subtracting.

"""Finds images that show the same thing despite resizing and recompression.

A perceptual hash alone treats all images of text on white as identical. So coarse features only propose
candidates. To match, the thumbnails and then the full images must also agree at every point.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.spatial import KDTree

from sure_pipeline.core import images
from sure_pipeline.core.records import Picture

_SIDE = 64
_COLOUR_SIDE = 4
_FREQUENCIES = 5
# Images are compared in cells of this many pixels a side. Averaging keeps JPEG noise from counting as a difference.
_CELL = 3
# Differences are in grey levels out of 255.
_MAX_COARSE_DISTANCE = 6.0
_MAX_COLOUR_DIFFERENCE = 12
_BLANK_RANGE = 4


@dataclass(frozen=True)
class Tolerance:
    neighbours: int
    in_thumbnail: int
    in_detail: int


# A missed leak costs far more than a missed duplicate, so LEAK is looser. In detail, smooth resizing and JPEG differ
# by up to 16 grey levels, nearest-neighbour resizing by up to 53, and one changed letter of 14 px text by over 60.
DUPLICATE = Tolerance(neighbours=8, in_thumbnail=14, in_detail=24)
LEAK = Tolerance(neighbours=32, in_thumbnail=32, in_detail=56)


@dataclass(frozen=True)
class _Thumbnail:
    picture: Picture
    grey: Image.Image
    colour: np.ndarray

    @classmethod
    def of(cls, picture: Picture) -> "_Thumbnail":
        image = images.decode(picture)
        colour = _points(image, (_COLOUR_SIDE, _COLOUR_SIDE))
        return cls(picture, image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BICUBIC), colour)

    def coarse(self) -> np.ndarray:
        spectrum = dctn(np.asarray(self.grey, dtype=np.float32), norm="ortho")
        return np.asarray(spectrum[:_FREQUENCIES, :_FREQUENCIES].ravel() / _SIDE)

    def matches(self, other: "_Thumbnail", tolerance: Tolerance) -> bool:
        if np.abs(self.colour - other.colour).max() > _MAX_COLOUR_DIFFERENCE:
            return False
        pair = self.picture, other.picture
        width = max(min(picture.width for picture in pair) // _CELL, _COLOUR_SIDE)
        height = max(min(picture.height for picture in pair) // _CELL, _COLOUR_SIDE)
        if _difference(self.grey, other.grey, (min(width, _SIDE), min(height, _SIDE))) > tolerance.in_thumbnail:
            return False
        ours, theirs = (images.decode(picture).convert("L") for picture in pair)
        return _difference(ours, theirs, (width, height)) <= tolerance.in_detail


def _points(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC), dtype=np.int16)


def _difference(ours: Image.Image, theirs: Image.Image, size: tuple[int, int]) -> int:
    return int(np.abs(_points(ours, size) - _points(theirs, size)).max())


class ImageIndex:
    def __init__(self, pictures: Iterable[Picture], tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._thumbnails = {picture.sha256: _Thumbnail.of(picture) for picture in dict.fromkeys(pictures)}
        self._names = list(self._thumbnails)
        coarse = [thumbnail.coarse() for thumbnail in self._thumbnails.values()]
        self._tree = KDTree(np.array(coarse).reshape(-1, _FREQUENCIES**2))

    def like(self, picture: Picture) -> set[str]:
        if not self._names:
            return set()
        thumbnail = self._thumbnails.get(picture.sha256) or _Thumbnail.of(picture)
        return ({picture.sha256} & self._thumbnails.keys()) | set(self._matches(thumbnail, self._neighbours(thumbnail)))

    def is_blank(self, sha256: str) -> bool:
        return bool(np.ptp(np.asarray(self._thumbnails[sha256].grey)) <= _BLANK_RANGE)

    def representatives(self) -> dict[str, str]:
        """Maps each image to its earliest match. Matches are not chained, or gradually changing images would merge."""
        first: dict[str, str] = {}
        for name, thumbnail in self._thumbnails.items():
            earlier = (first[other] for other in self._neighbours(thumbnail) if other in first)
            first[name] = next(self._matches(thumbnail, earlier), name)
        return first

    def _neighbours(self, thumbnail: _Thumbnail) -> list[str]:
        _, found = self._tree.query(
            thumbnail.coarse(), k=self._tolerance.neighbours, distance_upper_bound=_MAX_COARSE_DISTANCE
        )
        return [self._names[index] for index in found if index < len(self._names)]

    def _matches(self, thumbnail: _Thumbnail, names: Iterable[str]) -> Iterator[str]:
        return (name for name in dict.fromkeys(names) if thumbnail.matches(self._thumbnails[name], self._tolerance))

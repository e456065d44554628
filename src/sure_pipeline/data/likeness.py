"""Which images show the same thing, despite resizing and recompression.

A perceptual hash alone takes all text on white for one image. So coarse features only
propose neighbours, and thumbnails must then agree at every point.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.spatial import KDTree

from sure_pipeline import images
from sure_pipeline.records import Picture

_SIDE = 64
_COLOUR_SIDE = 4
_FREQUENCIES = 5
_NEIGHBOURS = 8
# All in grey levels out of 255.
_MAX_COARSE_DISTANCE = 6.0
_MAX_POINT_DIFFERENCE = 12
_MAX_COLOUR_DIFFERENCE = 12
_BLANK_RANGE = 4


@dataclass(frozen=True)
class _Thumbnail:
    grey: Image.Image
    colour: np.ndarray
    size: tuple[int, int]

    @classmethod
    def of(cls, picture: Picture) -> "_Thumbnail":
        image = images.decode(picture)
        colour = np.asarray(image.resize((_COLOUR_SIDE, _COLOUR_SIDE), Image.Resampling.BICUBIC), dtype=np.int16)
        return cls(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BICUBIC), colour, image.size)

    def coarse(self) -> np.ndarray:
        spectrum = dctn(np.asarray(self.grey, dtype=np.float32), norm="ortho")
        return np.asarray(spectrum[:_FREQUENCIES, :_FREQUENCIES].ravel() / _SIDE)

    def matches(self, other: "_Thumbnail") -> bool:
        if np.abs(self.colour - other.colour).max() > _MAX_COLOUR_DIFFERENCE:
            return False
        # Each point averages a few pixels of the smaller image, or JPEG noise would count as a difference.
        width, height = (min(max(min(sides) // 4, 8), _SIDE) for sides in zip(self.size, other.size, strict=True))
        ours, theirs = (
            np.asarray(thumbnail.grey.resize((width, height), Image.Resampling.BICUBIC), dtype=np.int16)
            for thumbnail in (self, other)
        )
        return bool(np.abs(ours - theirs).max() <= _MAX_POINT_DIFFERENCE)


class ImageIndex:
    def __init__(self, pictures: Iterable[Picture]) -> None:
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
        """Each image's earliest look-alike. Likeness is not chained, or gradual changes would merge."""
        first: dict[str, str] = {}
        for name, thumbnail in self._thumbnails.items():
            earlier = (first[other] for other in self._neighbours(thumbnail) if other in first)
            first[name] = next(self._matches(thumbnail, earlier), name)
        return first

    def _neighbours(self, thumbnail: _Thumbnail) -> list[str]:
        _, found = self._tree.query(thumbnail.coarse(), k=_NEIGHBOURS, distance_upper_bound=_MAX_COARSE_DISTANCE)
        return [self._names[index] for index in found if index < len(self._names)]

    def _matches(self, thumbnail: _Thumbnail, names: Iterable[str]) -> Iterator[str]:
        return (name for name in names if thumbnail.matches(self._thumbnails[name]))

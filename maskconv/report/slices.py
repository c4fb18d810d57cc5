"""The one slice of a volume that a picture shows, with that of its scan."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.files import photo_pixels, png
from maskconv.files.raster import Header, Scale, Storage
from maskconv.files.volumes.reading import describe, read_scan
from maskconv.frames.scans import ScanFrame, Voxels
from maskconv.model import LabelError, Size
from maskconv.pixels.runs import count_values

_MOST_STRETCH = 50  # Beyond this, a slice would be only a line.


@dataclass(frozen=True)
class Focus:
    """What the slice is chosen by. With none of these, it shows a fault, or the most classes."""

    number: int | None = None
    values: Collection[int] = ()  # stored ones, which a finding names
    index: int | None = None  # a class


NO_FOCUS = Focus()


class Slice(NamedTuple):
    number: int
    frame: ScanFrame

    @property
    def flips(self) -> tuple[bool, bool]:
        """Of x and y, so that the front or the head is up, and the patient's right is left."""
        across, down, _ = (letter in "RAS" for letter in self.frame.directions)
        return across, down

    @property
    def aspect(self) -> float:
        """The height of a voxel, if its width is 1."""
        across, down, _ = self.frame.spacing
        return float(np.clip(down / across, 1 / _MOST_STRETCH, _MOST_STRETCH))

    @property
    def true_size(self) -> Size:
        """In its true proportions, and with at least a pixel for each voxel."""
        width, height, _ = self.frame.shape
        return round(width / min(1, self.aspect)), round(height * max(1, self.aspect))

    def of(self, voxels: Voxels) -> NDArray[Any]:
        across, down = (-1 if is_flipped else 1 for is_flipped in self.flips)
        return np.ascontiguousarray(voxels[self.number, ::down, ::across])


def chosen(
    voxels: Voxels, focus: Focus, index_of: Mapping[int, int | None], background: int | None
) -> int:
    """`index_of` has the class of each value in the volume, or None where it is no class."""
    if focus.number is not None:
        return min(max(0, focus.number), len(voxels) - 1)
    wanted = [value for value in index_of if value in focus.values]
    if focus.index is not None:
        wanted = wanted or [value for value, index in index_of.items() if index == focus.index]
    wanted = wanted or [value for value, index in index_of.items() if index is None]

    def interest(number: int) -> tuple[int, ...]:
        counts = count_values(voxels[number])
        labeled = [size for value, size in counts.items() if index_of[value] != background]
        of_wanted = sum(counts.get(value, 0) for value in wanted)
        return of_wanted, len(labeled), sum(labeled), -abs(2 * number - len(voxels))

    return max(range(len(voxels)), key=interest)


def most_differing(
    truth: Voxels, other: Voxels, ours: NDArray[Any], theirs: NDArray[Any], only: int | None = None
) -> int | None:
    """None where the two agree. The tables give the class of each value, or a negative number."""
    sizes = []
    for own, far in zip(truth, other, strict=True):
        first, second = ours.take(own, mode="clip"), theirs.take(far, mode="clip")
        differs = (first != second) & (first >= 0)
        if only is not None:
            differs &= (first == only) | (second == only)
        sizes.append(np.count_nonzero(differs))
    return int(np.argmax(sizes)) if any(sizes) else None


class ShownScan(NamedTuple):
    """An `Embedded` photo."""

    pixels: NDArray[np.uint8]

    def data(self) -> bytes:
        return png.encode(self.pixels)

    def header(self) -> Header:
        size = self.pixels.shape[1], self.pixels.shape[0]
        return Header(size, 1, ".png", Storage(1))


def of_scan(item: Item, shown: Slice, max_pixels: int) -> ShownScan | None:
    """Its first channel, if it has the shape of the labels. A scan is only decoration."""
    path = item.photo.path
    with suppress(LabelError, OSError):
        if path and describe(path).frame.shape == shown.frame.shape:
            voxels, scale = scan_with_scale(path, max_pixels, os.path.getmtime(path))
            return ShownScan(photo_pixels.to_8_bits(shown.of(voxels), scale, None))
    return None


@lru_cache(maxsize=1)  # for the next slice
def scan_with_scale(path: str, max_pixels: int, _changed: float) -> tuple[Voxels, Scale]:
    """All slices have one scale, which the padding around the body does not set."""
    voxels = read_scan(path, max_pixels)[..., 0]
    few = voxels[::2, ::4, ::4].astype(np.float64)
    few = few[np.isfinite(few)]
    few = few[few > few.min(initial=np.inf)]
    low, high = np.percentile(few, [0.5, 99.5]) if few.size else (0, 1)
    return voxels, Scale.spanning(low, high)

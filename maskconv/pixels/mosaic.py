"""Joining tiles into one image, while holding only one row of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from maskconv.model import Size
from maskconv.pixels.runs import Mask

_FAR = np.iinfo(np.uint32).max
_GAP_PIXELS = 1 << 22


def joined(tiles: Iterable[tuple[int, int, Mask]], size: Size, filler: int) -> Iterator[Mask]:
    """Bands of rows. `tiles` has the left, the top and the pixels of each, from the top down.

    A pixel comes from the tile whose center is nearest, or from the first of those.
    """
    width, height = size
    done = 0
    values: Mask = np.empty((0, width), np.uint8)
    distances: NDArray[np.uint32] = np.empty((0, width), np.uint32)
    for left, top, padded in tiles:
        tile = padded[: height - top, : width - left]
        if top > done:
            yield from _rows(values, top - done, filler)
            values = values[top - done :].copy()
            distances = distances[top - done :].copy()
            done = top
        if (lacking := len(tile) - len(values)) > 0:
            values = np.pad(values, ((0, lacking), (0, 0)), constant_values=filler)
            distances = np.pad(distances, ((0, lacking), (0, 0)), constant_values=_FAR)
        place = np.s_[: len(tile), left : left + tile.shape[1]]
        own = _distances(*tile.shape)
        np.copyto(values[place], tile, where=own < distances[place])
        np.minimum(distances[place], own, out=distances[place])
    yield from _rows(values, height - done, filler)


def _rows(values: Mask, rows: int, filler: int) -> Iterator[Mask]:
    """So many of the first rows. Those that no tile has reached are filled."""
    if len(values):
        yield values[:rows]
    width = values.shape[1]
    step = max(1, _GAP_PIXELS // width)
    for top in range(len(values), rows, step):
        yield np.full((min(step, rows - top), width), filler, np.uint8)


@lru_cache(maxsize=1)
def _distances(height: int, width: int) -> NDArray[np.uint32]:
    """From each pixel to the center: squared, and in half pixels."""
    down, across = (
        np.minimum((2 * np.arange(side, dtype=np.int64) + 1 - side) ** 2, _FAR // 2)
        for side in (height, width)
    )
    return np.add.outer(down.astype(np.uint32), across.astype(np.uint32))

"""An image that is too large to hold as an array. Masks shrink to a hundredth or less."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

LARGE = 1 << 26  # An image with more pixels is read and held in parts.
_BLOCK = 1 << 22  # pixels


def is_large(size: tuple[int, ...]) -> bool:
    return size[0] * size[1] > LARGE


class Packed:
    """Blocks of rows, each compressed. Like an array, it gives `packed[top:bottom]`."""

    def __init__(self, bands: Iterable[NDArray[Any]]) -> None:
        self._blocks: list[bytes] = []
        self._tops = [0]
        self._last: tuple[int, NDArray[Any]] | None = None
        for band in bands:
            rows = max(1, _BLOCK // band.shape[1])
            for top in range(0, len(band), rows):
                block = np.ascontiguousarray(band[top : top + rows])
                self._blocks.append(zlib_ng.compress(block.data, 1))
                self._tops.append(self._tops[-1] + len(block))
        self.dtype = band.dtype
        self.shape = self._tops[-1], band.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        top, bottom, _ = rows.indices(len(self))
        result = np.empty((max(0, bottom - top), self.shape[1]), self.dtype)
        row = top
        while row < bottom:
            number = bisect_right(self._tops, row) - 1
            part = self._block(number)[row - self._tops[number] :][: bottom - row]
            result[row - top :][: len(part)] = part
            row += len(part)
        return result

    def _block(self, number: int) -> NDArray[Any]:
        last = self._last
        if last is None or last[0] != number:
            values = np.frombuffer(zlib_ng.decompress(self._blocks[number]), self.dtype)
            last = self._last = number, values.reshape(-1, self.shape[1])
        return last[1]

    @cached_property
    def array(self) -> NDArray[Any]:
        return self[:]


Rows = NDArray[Any] | Packed  # Either gives its rows by a slice.


def gathered(bands: Iterable[NDArray[Any]], size: tuple[int, ...]) -> Rows:
    """The image of this size that these bands of rows make up."""
    if is_large(size):
        return Packed(bands)
    first, *others = bands
    return np.concatenate([first, *others]) if others else first

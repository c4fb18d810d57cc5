"""An index mask in the form that its reader had it in.

Checking and counting need only the runs, so the pixels wait until they are asked for.
"""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.pixels.runs import Ints, Mask

_ROWS = 32


class RowRuns:
    """`starts` are offsets in row order. A run may be empty."""

    def __init__(self, shape: tuple[int, int], values: Mask, starts: Ints, lengths: Ints) -> None:
        self.shape, self.values, self.starts, self.lengths = shape, values, starts, lengths

    @cached_property
    def array(self) -> Mask:
        return self.values.repeat(self.lengths).reshape(self.shape)


class ColumnRuns:
    """`offsets` count down the columns. They ascend from 0 to the number of pixels."""

    def __init__(self, shape: tuple[int, int], values: NDArray[Any], offsets: Ints) -> None:
        self.shape, self.values, self.offsets = shape, values, offsets

    def top_row(self) -> NDArray[Any]:
        columns = -(-self.offsets // self.shape[0])  # that begin before each offset
        return self.values.repeat(columns[1:] - columns[:-1])

    def changes(self) -> tuple[Ints, Ints, NDArray[Any]]:
        """Where each run but the first begins (y, x), and by how much its value differs."""
        x = self.offsets[1:-1] // self.shape[0]
        return self.offsets[1:-1] - x * self.shape[0], x, self.values[1:] - self.values[:-1]

    @cached_property
    def array(self) -> NDArray[Any]:
        """Each change is marked, and each row gets the one above added. Transposing is slower."""
        (height, width), dtype = self.shape, self.values.dtype
        if not len(self.values):
            return np.zeros(self.shape, dtype)
        # In blocks of rows. The same row of every block lies together, so one call adds them all.
        blocks = -(-height // _ROWS)
        marks = np.zeros((_ROWS, blocks, width), dtype)
        y, x, steps = self.changes()
        marks.reshape(-1)[(y % _ROWS * blocks + y // _ROWS) * width + x] = steps
        marks[0, 0] = self.top_row()
        marks[0, 1:] += _added_up(marks.sum(axis=0, dtype=dtype))[:-1]
        return np.ascontiguousarray(_added_up(marks).swapaxes(0, 1)).reshape(-1, width)[:height]


AnyMask = Mask | RowRuns | ColumnRuns


def as_array(mask: AnyMask) -> Mask:
    return mask if isinstance(mask, np.ndarray) else mask.array


def _added_up(rows: NDArray[Any]) -> NDArray[Any]:
    """In place. `cumsum` would go down one column at a time."""
    for above, row in pairwise(rows):
        row += above
    return rows

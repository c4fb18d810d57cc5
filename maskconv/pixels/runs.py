"""Masks are long runs of one value, so most work is done once per run, not per pixel.

Checking and counting need only the runs, so a mask's pixels wait until they are asked for.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.model import Counts
from maskconv.pixels.packed import Packed, Rows, gathered, is_large

Mask = NDArray[np.uint8]
Ints = NDArray[np.int64]

_LARGE = 1 << 16

_ROWS = 32
_BAND = 1 << 21  # pixels


class Runs(NamedTuple):
    values: NDArray[Any]
    starts: Ints  # offsets in row order
    lengths: Ints


def bands(array: Rows, pixels: int = _BAND) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each band of rows with its top row. Working in bands bounds the temporary arrays."""
    rows = max(1, pixels // max(1, array.shape[1]))
    for top in range(0, len(array), rows):
        yield top, array[top : top + rows]


def run_starts(flat: NDArray[Any]) -> Ints:
    return differences(flat[1:], flat[:-1])[: len(flat)]


def differences(first: NDArray[Any], second: NDArray[Any] | int) -> Ints:
    """0, and then each place where the two differ, counted from 1."""
    changed = np.empty(len(first) // 8 * 8 + 8, bool)
    changed[-8:] = False
    changed[0] = True
    np.not_equal(first, second, out=changed[1 : 1 + len(first)])
    if len(first) >= _LARGE:
        # Where changes are few, it is quicker to find the groups of eight that hold one first.
        groups = changed.view(np.uint64)
        busy = differences(groups[1:], 0)
        if 2 * len(busy) < len(groups):
            places = groups.take(busy).view(bool).nonzero()[0]
            found: Ints = (busy << 3).take(places >> 3) | places & 7
            return found
    return changed.nonzero()[0]


def run_lengths(starts: Ints, total: int) -> Ints:
    lengths = np.empty_like(starts)
    np.subtract(starts[1:], starts[:-1], out=lengths[:-1])
    lengths[-1:] = total - starts[-1:]
    return lengths


def find_runs(array: NDArray[Any]) -> Runs:
    flat = array.reshape(-1)
    starts = run_starts(flat)
    return Runs(flat.take(starts), starts, run_lengths(starts, len(flat)))


def total_by_value(values: NDArray[Any], lengths: Ints | None) -> Counts:
    """Pixels per value, for runs of these lengths (one pixel each if None)."""
    # bincount sums in float64, which is exact up to 2**53 pixels.
    if values.dtype == np.uint8:
        totals = np.bincount(values, lengths)
        present = totals.nonzero()[0]
        totals = totals[present]
    else:
        present, slots = np.unique(values, return_inverse=True)
        totals = np.bincount(slots, lengths)
    return dict(zip(present.tolist(), totals.astype(np.int64).tolist(), strict=True))


def count_values(mask: Rows) -> Counts:
    counts: Counts = {}
    for _, band in bands(mask):
        runs = find_runs(band)
        counts = with_counts(counts, total_by_value(runs.values, runs.lengths))
    return counts


def with_counts(counts: Counts, more: Counts) -> Counts:
    """Their sum. Neither is changed."""
    if not counts:
        return more
    return counts | {value: counts.get(value, 0) + number for value, number in more.items()}


def count_pairs(first: Rows, second: Rows) -> dict[tuple[int, int], int]:
    """Pixels for each pair of values, in two masks of one size."""
    counts: Counter[tuple[int, int]] = Counter()
    for (_, ours), (_, theirs) in zip(bands(first), bands(second), strict=True):
        ours = ours.reshape(-1)
        theirs = theirs.reshape(-1)
        # A start that both have gives a run of no length. A stable sort merges the two lists.
        starts = np.sort(np.concatenate([run_starts(ours), run_starts(theirs)]), kind="stable")
        codes = ours[starts].astype(np.intp) << 8 | theirs[starts]
        totals = np.bincount(codes, run_lengths(starts, len(ours)))
        for code in totals.nonzero()[0].tolist():
            counts[code >> 8, code & 255] += int(totals[code])
    return dict(counts)


def first_offset(mask: Rows, values: list[int]) -> int:
    """Where any of `values` first occurs, in row order."""
    for top, band in bands(mask):
        runs = find_runs(band)
        hits = runs.starts[np.isin(runs.values, values)]
        if len(hits):
            return int(top * mask.shape[1] + hits[0])
    raise ValueError("none of the values occurs")


def map_values(mask: NDArray[Any], mapping: dict[int, int], dtype: type[Any]) -> NDArray[Any]:
    """Replace each value in one table pass. `mapping` must hold every value of the mask."""
    keys = np.array(sorted(mapping), np.int64)
    table = np.array([mapping[key] for key in keys.tolist()], dtype)
    result = np.empty(mask.shape, dtype)
    for top, band in bands(mask):
        runs = find_runs(band)
        mapped = table[keys.searchsorted(runs.values)].repeat(runs.lengths)
        result[top : top + len(band)] = mapped.reshape(band.shape)
    return result


def map_rows(mask: Rows, mapping: dict[int, int]) -> Rows:
    """`map_values` to uint8. A packed mask stays packed."""
    if isinstance(mask, Packed):
        return Packed(map_values(band, mapping, np.uint8) for _, band in bands(mask))
    return map_values(mask, mapping, np.uint8)


def to_colors(mask: Mask, colormap: Mask) -> Mask:
    rgb = np.empty((*mask.shape, 3), np.uint8)
    for top, band in bands(mask):
        runs = find_runs(band)
        painted = colormap[runs.values].repeat(runs.lengths, axis=0)
        rgb[top : top + len(band)] = painted.reshape(*band.shape, 3)
    return rgb


class RowRuns:
    """`starts` are offsets in row order. A run may be empty."""

    def __init__(self, shape: tuple[int, int], values: Mask, starts: Ints, lengths: Ints) -> None:
        self.shape = shape
        self.values = values
        self.starts = starts
        self.lengths = lengths

    @cached_property
    def array(self) -> Mask:
        return self.values.repeat(self.lengths).reshape(self.shape)


class ColumnRuns:
    """`offsets` count down the columns. They ascend from 0 to the number of pixels."""

    def __init__(self, shape: tuple[int, int], values: NDArray[Any], offsets: Ints) -> None:
        self.shape = shape
        self.values = values
        self.offsets = offsets

    def top_row(self) -> NDArray[Any]:
        columns = -(-self.offsets // self.shape[0])  # that begin before each offset
        return self.values.repeat(columns[1:] - columns[:-1])

    def changes(self) -> tuple[Ints, Ints, NDArray[Any]]:
        """Where each run but the first begins (y, x), and by how much its value differs."""
        x = self.offsets[1:-1] // self.shape[0]
        return self.offsets[1:-1] - x * self.shape[0], x, self.values[1:] - self.values[:-1]

    def bands(self) -> Iterator[NDArray[Any]]:
        """The rows of `array`, a few at a time."""
        height, width = self.shape
        y, x, steps = self.changes()
        order = y.astype(np.min_scalar_type(height)).argsort(kind="stable")  # by radix, if short
        y, x, steps = y[order], x[order], steps[order]
        rows = max(1, _BAND // width)
        above = self.top_row()
        for top in range(0, height, rows):
            band = np.zeros((min(rows, height - top), width), self.values.dtype)
            inside = slice(*y.searchsorted([max(top, 1), top + rows]))
            band[y[inside] - top, x[inside]] = steps[inside]
            band[0] += above
            above = _added_up(band)[-1].copy()
            yield band

    @cached_property
    def array(self) -> NDArray[Any]:
        """Each change is marked, and each row gets the one above added. Transposing is slower."""
        height, width = self.shape
        dtype = self.values.dtype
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


AnyMask = Mask | RowRuns | ColumnRuns | Packed


def as_array(mask: AnyMask) -> Mask:
    return mask if isinstance(mask, np.ndarray) else mask.array


def bands_of(mask: AnyMask) -> Iterator[Mask]:
    """Its rows, a few at a time. A large mask is never unpacked as a whole."""
    if isinstance(mask, ColumnRuns) and is_large(mask.shape):
        return mask.bands()
    return (band for _, band in bands(mask if isinstance(mask, Packed) else as_array(mask)))


def as_rows(mask: AnyMask) -> Rows:
    """`as_array`, but a large mask stays packed."""
    if isinstance(mask, ColumnRuns) and is_large(mask.shape):
        return Packed(mask.bands())
    return mask if isinstance(mask, Packed) else as_array(mask)


def nearest(old: int, new: int) -> Ints:
    """For each new row or column, the old one under its center."""
    return (2 * np.arange(new, dtype=np.int64) + 1) * old // (2 * new)


def thinned(image: Rows, step: int) -> NDArray[Any]:
    """`image[::step, ::step]`."""
    return np.concatenate([band[-top % step :: step, ::step].copy() for top, band in bands(image)])


def translated(mask: AnyMask, table: NDArray[Any]) -> Rows:
    """With `table[value]` in place of each value."""
    return gathered((table.take(band) for band in bands_of(mask)), mask.shape)


def overwritten(mask: AnyMask, flags: Rows, value: int) -> Rows:
    """With this value wherever a flag is set."""
    pairs = zip(bands_of(mask), bands(flags), strict=True)
    return gathered((np.where(own, np.uint8(value), band) for band, (_, own) in pairs), mask.shape)


def find_column_runs(array: NDArray[Any]) -> ColumnRuns:
    """Each row is compared with the one above, since transposing is slower."""
    height, width = array.shape
    flat = array.reshape(-1)
    y, x = np.divmod(differences(flat[width:], flat[:-width])[1:] - 1 + width, width)
    offsets = np.concatenate([x * height + y, np.arange(width + 1) * height])
    offsets.sort()
    x, y = np.divmod(offsets[:-1], height)
    return ColumnRuns((height, width), flat.take(y * width + x), offsets)


def count_differing(first: ColumnRuns, second: ColumnRuns) -> int:
    """The pixels that have another value, in two masks of one size."""
    offsets = np.concatenate([first.offsets[:-1], second.offsets[:-1]])
    # How much the first is above the second changes wherever a run of either begins.
    ours, theirs = (np.diff(runs.values.astype(np.int64), prepend=0) for runs in (first, second))
    order = offsets.argsort(kind="stable")
    gaps = np.concatenate([ours, -theirs]).take(order).cumsum()
    lengths = run_lengths(offsets.take(order), first.shape[0] * first.shape[1])
    return int(lengths.sum(where=gaps != 0))


def _added_up(rows: NDArray[Any]) -> NDArray[Any]:
    """In place. `cumsum` would go down one column at a time."""
    for above, row in pairwise(rows):
        row += above
    return rows

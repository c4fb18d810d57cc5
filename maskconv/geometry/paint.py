"""Shapes to an index mask. This module owns the overlap order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.geometry.fills import each_spans
from maskconv.geometry.pillow import draw_numbered
from maskconv.geometry.shapes import Shape
from maskconv.geometry.spans import Spans, area, covered, cuts, ranges
from maskconv.model import Counts, Size
from maskconv.pixels.runs import (
    AnyMask,
    ColumnRuns,
    Ints,
    Mask,
    RowRuns,
    as_array,
    find_column_runs,
    find_runs,
)

_SEGMENTS = 1 << 20
_OBJECTS = 1 << 14
_CACHED = 1 << 16  # offsets that a processor's cache holds


class Painted(NamedTuple):
    held: AnyMask
    counts: Counts
    visible: list[int]  # for each shape, the pixels that it leaves in the mask
    uncovered: int
    overlapped: int  # the pixels that shapes lose to others, unless Pillow drew them all at once
    spans: list[Spans]  # each shape's own pixels, likewise

    @property
    def mask(self) -> Mask:
        return as_array(self.held)


def drawing_order(objects: Sequence[Spans], overlap: str) -> list[int]:
    """Bottom first. Of two equal areas, the later is on top."""
    numbers = list(range(len(objects)))
    return sorted(numbers, key=lambda n: -area(objects[n])) if overlap == "smallest" else numbers


def paint(
    shapes: Sequence[Shape],
    values: Sequence[int],
    size: Size,
    *,
    overlap: str,
    unlabeled: int,
    contested: int = 0,
) -> Painted:
    """`values` has each shape's value; `contested` is that of overlaps, for overlap "ignore"."""
    table = [unlabeled, *values, contested]  # By owner: nobody, each shape, two classes at once.
    numbered = draw_numbered(shapes, size) if overlap == "order" else None
    objects: list[Spans] = []
    mask: AnyMask
    if numbered is not None:
        owners, starts, lengths = find_runs(numbered)
        mask = RowRuns(size[::-1], np.array(table, np.uint8).take(owners), starts, lengths)
    else:
        objects = list(each_spans(shapes, size))
        offsets = cuts(objects, size[0] * size[1])
        owners = _owners(objects, offsets, table, overlap)
        lengths = offsets[1:] - offsets[:-1]
        mask = ColumnRuns(size[::-1], np.array(table, np.uint8).take(owners), offsets)
    owned = np.bincount(owners, lengths, len(table)).astype(np.int64).tolist()
    counts: Counts = {}
    for value, pixels in zip(table, owned, strict=True):
        counts[value] = counts.get(value, 0) + pixels
    counts = {value: pixels for value, pixels in counts.items() if pixels}
    overlapped = area(np.concatenate(objects)) - sum(owned[1:-1]) if objects else 0
    return Painted(mask, counts, owned[1:-1], owned[0], overlapped, objects)


def paint_columns(
    shapes: Sequence[Shape], values: Sequence[int], size: Size, overlap: str
) -> ColumnRuns:
    """The mask of `paint` alone, in a form that can be compared. Other pixels are 0."""
    table = [0, *values, 0]
    numbered = draw_numbered(shapes, size) if overlap == "order" else None
    if numbered is not None:
        runs = find_column_runs(numbered)
        owners = runs.values
        offsets = runs.offsets
    else:
        objects = list(each_spans(shapes, size))
        offsets = cuts(objects, size[0] * size[1])
        owners = _owners(objects, offsets, table, overlap)
    return ColumnRuns(size[::-1], np.array(table, np.uint8).take(owners), offsets)


def what_shows(shapes: Sequence[Shape], size: Size, overlap: str) -> NDArray[np.uint32]:
    """For each pixel the number of the shape on top, from 1, or 0 where there is none."""
    objects = list(each_spans(shapes, size))
    offsets = cuts(objects, size[0] * size[1])
    owners = _owners(objects, offsets, (), overlap)
    return ColumnRuns(size[::-1], owners.astype(np.uint32), offsets).array


def _owners(
    objects: Sequence[Spans], offsets: Ints, table: Sequence[int], overlap: str
) -> NDArray[np.intp]:
    owners = np.zeros(len(offsets) - 1, np.intp)
    order = drawing_order(objects, overlap)
    if overlap == "ignore":
        values = np.array(table)
        contested = len(table) - 1
        for number in order:
            segments = covered(objects[number], offsets)
            below = owners[segments]
            clash = (below == contested) | ((below > 0) & (values[below] != values[number + 1]))
            owners[segments] = np.where(clash, contested, number + 1)
        return owners
    # Several at once, but not so many that a pile of objects could fill the memory.
    for start in range(0, len(order), _OBJECTS):
        numbers = order[start : start + _OBJECTS]
        bounds = _positions(np.concatenate([objects[n] for n in numbers]), offsets)
        firsts = bounds[::2]
        lengths = bounds[1::2] - firsts
        of_span = np.array(numbers).repeat([len(objects[n]) // 2 for n in numbers]) + 1
        totals = lengths.cumsum()
        stops = totals.searchsorted(range(_SEGMENTS, lengths.sum(), _SEGMENTS)).tolist()
        for some in map(slice, [0, *stops], [*stops, None]):
            # The last one given stays.
            owners[ranges(firsts[some], lengths[some])] = of_span[some].repeat(lengths[some])
    return owners


def _positions(bounds: Ints, offsets: Ints) -> Ints:
    """Among very many offsets, a search in their order is several times quicker."""
    if len(offsets) <= _CACHED or int(offsets[-1]) * len(bounds) >= 1 << 62:
        return offsets.searchsorted(bounds)
    # Each one carries its own place, since `sort` is also quicker than `argsort`.
    bits = len(bounds).bit_length()
    keys = np.sort(bounds << bits | np.arange(len(bounds)))
    positions = np.empty_like(keys)
    positions[keys & (1 << bits) - 1] = offsets.searchsorted(keys >> bits)
    return positions

"""An object's pixels as spans down the image's columns, the order that COCO's RLE uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.model import Size
from maskconv.pixels.packed import Rows, gathered
from maskconv.pixels.runs import Ints, bands, find_runs, nearest, run_starts

# Ascending offsets (x * height + y), alternately where a span starts and where it ends.
Spans = Ints
NO_SPANS: Spans = np.empty(0, np.int64)
_ROWS = 1024


class Patch(NamedTuple):
    """An object's pixels inside a box whose top left corner is at x, y."""

    x: int
    y: int
    pixels: NDArray[np.bool_]


def area(spans: Spans) -> int:
    return int((spans[1::2] - spans[::2]).sum())


def from_patch(patch: Patch, height: int) -> Spans:
    """The patch must lie inside the image."""
    columns = np.zeros((patch.pixels.shape[1], patch.pixels.shape[0] + 2), bool)
    columns[:, 1:-1] = patch.pixels.T
    flat = columns.reshape(-1)
    (changes,) = (flat[1:] != flat[:-1]).nonzero()
    stride = columns.shape[1]
    offsets = changes // stride * (height - stride) + changes + (patch.x * height + patch.y)
    # Only in a patch of the image's height can a span go on in the next column.
    return without_empty(offsets) if len(patch.pixels) == height else offsets


def clipped(patch: Patch, size: Size) -> Spans:
    """For a patch that may reach outside the image."""
    left = max(0, -patch.x)
    top = max(0, -patch.y)
    inside = patch.pixels[top : max(top, size[1] - patch.y), left : max(left, size[0] - patch.x)]
    if not inside.size:
        return NO_SPANS
    return from_patch(Patch(patch.x + left, patch.y + top, inside), size[1])


def by_value(image: NDArray[Any]) -> dict[int, Spans]:
    """The pixels of each value in an (H, W) image, in ascending order of the values."""
    values, starts, lengths = find_runs(np.ascontiguousarray(image.T))
    order = values.argsort(kind="stable")
    offsets = np.column_stack([starts, starts + lengths])[order].reshape(-1)
    firsts = run_starts(values[order])
    return dict(zip(values[order[firsts]].tolist(), np.split(offsets, 2 * firsts[1:]), strict=True))


def without_empty(offsets: Ints) -> Spans:
    """An offset that occurs twice ends a span where the next starts, so both go."""
    if (offsets[1:] != offsets[:-1]).all():
        return offsets
    distinct, repeats = np.unique(offsets, return_counts=True)
    spans: Spans = distinct[repeats % 2 == 1]
    return spans


def to_patch(spans: Spans, size: Size) -> Patch:
    """The spans must not be empty."""
    height = size[1]
    left = int(spans[0] // height)
    right = int((spans[-1] - 1) // height + 1)
    lengths = np.diff(spans, prepend=left * height, append=right * height)
    pixels = (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(-1, height).T
    rows = pixels.any(axis=1).nonzero()[0]
    return Patch(left, int(rows[0]), pixels[rows[0] : rows[-1] + 1])


def transposed(spans: Spans, size: Size) -> Spans:
    """The same pixels, counted along the rows. With the size swapped, it is the way back."""
    if not len(spans):
        return NO_SPANS
    x, y, pixels = to_patch(spans, size)
    return from_patch(Patch(y, x, pixels.T), size[0])


def cuts(objects: Sequence[Spans], total: int) -> Ints:
    """Every offset where anything changes. Between two of them lies one segment."""
    offsets = np.concatenate([np.array([0, total], np.int64), *objects])
    offsets.sort()
    return offsets[run_starts(offsets)]


def covered(spans: Spans, offsets: Ints) -> Ints:
    """The numbers of the segments that the spans cover."""
    bounds = offsets.searchsorted(spans)
    return ranges(bounds[::2], bounds[1::2] - bounds[::2])


def ranges(first: Ints, lengths: Ints) -> Ints:
    """The numbers of each range, one range after the other."""
    before = lengths.cumsum() - lengths
    numbers: Ints = (first - before).repeat(lengths) + np.arange(lengths.sum())
    return numbers


def without_later_holes(objects: Sequence[Spans], holes: Sequence[int], size: Size) -> list[Spans]:
    """What is left of each object once the holes after it are cut away.

    `holes` are ascending positions in `objects`. They are laid out once, so that an object costs
    only as much as the segments that it touches.
    """
    offsets = cuts([objects[number] for number in holes], size[0] * size[1])
    last_hole = np.full(len(offsets) - 1, -1)
    for number in holes:
        last_hole[covered(objects[number], offsets)] = number
    left = []
    for number, spans in enumerate(objects):
        starts = spans[::2]
        ends = spans[1::2]
        first = offsets.searchsorted(starts, "right") - 1
        lengths = offsets.searchsorted(ends) - first
        segments = ranges(first, lengths)
        pieces = np.empty((len(segments), 2), np.int64)
        pieces[:, 0] = np.maximum(offsets[segments], starts.repeat(lengths))
        pieces[:, 1] = np.minimum(offsets[segments + 1], ends.repeat(lengths))
        left.append(without_empty(pieces[last_hole[segments] < number].reshape(-1)))
    return left


def union(objects: Sequence[Spans], size: Size) -> Spans:
    if len(objects) == 1:
        return objects[0]
    offsets = cuts(objects, size[0] * size[1])
    inside = np.zeros(len(offsets) + 1, bool)
    for spans in objects:
        inside[covered(spans, offsets) + 1] = True
    joined: Spans = offsets[inside[1:] != inside[:-1]]
    return joined


def uncovered(objects: Sequence[Spans], size: Size) -> Spans:
    """The pixels of the image that none of them has."""
    return without_empty(np.concatenate([[0], union(objects, size), [size[0] * size[1]]]))


class Columns(NamedTuple):
    """In the order of their offsets."""

    x: Ints
    top: Ints
    end: Ints  # the row after the last


def columns_of(spans: Spans, height: int) -> Columns:
    starts = spans[::2]
    ends = spans[1::2]
    first = starts // height
    crossed = (ends - 1) // height - first + 1
    x = ranges(first, crossed)
    top = np.maximum(starts.repeat(crossed) - x * height, 0)
    return Columns(x, top, np.minimum(ends.repeat(crossed) - x * height, height))


def _as_spans(columns: Columns, height: int) -> Spans:
    offsets = np.column_stack([columns.top, columns.end]) + columns.x[:, None] * height
    return without_empty(offsets.reshape(-1))


def in_square(columns: Columns, left: int, top: int, side: int) -> Spans:
    """What a square of the image shows of it."""
    inside = slice(*columns.x.searchsorted([left, left + side]))
    starts, ends = ((rows[inside] - top).clip(0, side) for rows in (columns.top, columns.end))
    return _as_spans(Columns(columns.x[inside] - left, starts, ends), side)


def nearest_rows(image: Rows, size: Size) -> Rows:
    """With nearest neighbor, a few rows at a time."""
    if image.shape == size[::-1]:
        return image
    rows = nearest(len(image), size[1])
    columns = nearest(image.shape[1], size[0])

    def parts() -> Iterator[NDArray[Any]]:
        for top, band in bands(image):
            own = rows[slice(*rows.searchsorted([top, top + len(band)]))] - top
            for start in range(0, len(own), _ROWS):
                yield band.take(own[start : start + _ROWS], axis=0).take(columns, axis=1)

    return gathered(parts(), size)


def resized_spans(spans: Spans, old: Size, new: Size) -> Spans:
    """The pixels that it keeps when its mask is resized with `nearest`."""
    columns = columns_of(spans, old[1])
    xs = nearest(old[0], new[0])
    ys = nearest(old[1], new[1])
    first = columns.x.searchsorted(xs)
    runs = columns.x.searchsorted(xs, "right") - first
    taken = ranges(first, runs)
    top = ys.searchsorted(columns.top[taken])
    end = ys.searchsorted(columns.end[taken])
    return _as_spans(Columns(np.arange(new[0], dtype=np.int64).repeat(runs), top, end), new[1])

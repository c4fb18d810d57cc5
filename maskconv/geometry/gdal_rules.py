"""The pixels that GDAL gives polygons, lines and points, computed with numpy.

A pixel's center lies half a pixel from its whole-number coordinates.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.geometry.parts import AREA, Floats, Parts, offsets
from maskconv.geometry.shapes import Polygon
from maskconv.geometry.spans import Spans, ranges
from maskconv.model import Size
from maskconv.pixels.runs import Ints, run_lengths, run_starts

_POLYGONS_AT_ONCE = 1024
_NEAR = 1e-6  # of a pixel
_CROSSINGS_AT_ONCE = 1 << 18


def polygons(shapes: Sequence[Polygon], size: Size) -> Iterator[Spans]:
    """Each has one ring, and any holes."""
    for start in range(0, len(shapes), _POLYGONS_AT_ONCE):
        yield from _filled(parts_of(shapes[start : start + _POLYGONS_AT_ONCE]), size)


def parts_of(shapes: Sequence[Polygon]) -> Parts:
    """Each has one ring, and any holes."""
    rings = [ring for shape in shapes for ring in (*shape.rings, *shape.holes)]
    return Parts(
        np.fromiter(chain.from_iterable(rings), np.float64).reshape(-1, 2),
        offsets(np.fromiter(map(len, rings), np.int64) // 2),
        offsets(np.array([1 + len(shape.holes) for shape in shapes], np.int64)),
        np.full(len(shapes), AREA),
        np.arange(len(shapes)),
    )


def each_part(parts: Parts, size: Size) -> Iterator[Spans]:
    for start in range(0, parts.total, _POLYGONS_AT_ONCE):
        some = parts.taken(np.arange(start, min(parts.total, start + _POLYGONS_AT_ONCE)))
        areas = iter(_filled(some.taken(np.flatnonzero(some.kinds == AREA)), size))
        bounds = pairwise(some.starts[some.firsts].tolist())
        for kind, (first, end) in zip(some.kinds.tolist(), bounds, strict=True):
            yield next(areas) if kind == AREA else _line(some.points[first:end], size)


def _filled(parts: Parts, size: Size) -> list[Spans]:
    """A pixel is set if an odd number of edges pass above its center.

    A center on a left edge is out, and one on a right edge is in.
    """
    if not parts.total:
        return []
    width, height = size
    stride = width * height + 1  # keeps the offsets of two parts apart
    owners = np.arange(parts.total).repeat(np.diff(parts.starts[parts.firsts]))
    here = parts.points
    there = parts.following()
    is_leftward = here[:, :1] > there[:, :1]
    x0, y0 = np.where(is_leftward, there, here).T
    x1, y1 = np.where(is_leftward, here, there).T
    first, end = (np.floor(x + 0.5).clip(0, width).astype(np.int64) for x in (x0, x1))
    columns = end - first
    before = offsets(columns)
    keys = np.empty(before[-1], np.int64)
    cuts = before.searchsorted(np.arange(0, before[-1], _CROSSINGS_AT_ONCE)).tolist()
    for start, stop in pairwise([*cuts, len(columns)]):
        edges = np.arange(start, stop).repeat(columns[start:stop])
        x = ranges(first[start:stop], columns[start:stop])
        left = x0[edges]
        top = y0[edges]
        y = (x + 0.5 - left) * (y1[edges] - top) / (x1[edges] - left) + top
        rows = np.ceil(y - (0.5 + _NEAR))
        ties = np.flatnonzero(rows + (0.5 - _NEAR) < y)
        if len(tied := edges[ties]):
            rows[ties] += _are_above(x[ties], rows[ties], x0[tied], y0[tied], x1[tied], y1[tied])
        rows = rows.clip(0, height)
        keys[before[start] : before[stop]] = (
            owners[edges] * stride + x * height + rows.astype(np.int64)
        )
    keys.sort()
    distinct = run_starts(keys)
    keys = keys[distinct[run_lengths(distinct, len(keys)) & 1 == 1]]
    bounds = keys.searchsorted(np.arange(parts.total + 1) * stride)
    keys -= (np.arange(parts.total) * stride).repeat(np.diff(bounds))
    return [keys[start:stop] for start, stop in pairwise(bounds.tolist())]


def _are_above(x: Ints, y: Floats, x0: Floats, y0: Floats, x1: Floats, y1: Floats) -> NDArray[Any]:
    """For pixels whose center is nearly on an edge. GDAL goes along the row, and rounds so."""
    center = y + 0.5
    rises = y1 < y0
    upper_x, upper_y, lower_x, lower_y = np.where(rises, (x1, y1, x0, y0), (x0, y0, x1, y1))
    is_passed = (upper_y <= center) & (center < lower_y)
    height = np.where(is_passed, lower_y - upper_y, 1)
    meeting = (center - upper_y) * (lower_x - upper_x) / height + upper_x
    is_right = np.floor(meeting + 0.5) <= x
    are_above: NDArray[Any] = np.where(is_passed, is_right != rises, center < upper_y)
    return are_above


def _line(points: Floats, size: Size) -> Spans:
    """One pixel wide, by Bresenham's rule, from the last point back. It may be one point."""
    cells = np.floor(points[::-1]).astype(np.int64)
    x, y = np.concatenate([cells, _between(cells, size)] if len(cells) > 1 else [cells]).T
    is_inside = (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    pixels = np.unique(x[is_inside] * size[1] + y[is_inside])
    spans: Spans = np.setxor1d(pixels, pixels + 1, assume_unique=True)
    return spans


def _between(cells: Ints, size: Size) -> Ints:
    """Only the steps that may lie in the image, since a line can be far longer than that."""
    moves = np.diff(cells, axis=0)
    lengths = abs(moves).max(axis=1)
    axes = abs(moves).argmax(axis=1)
    numbers = np.arange(len(moves))
    begins = cells[numbers, axes]
    sides = np.take(size, axes)
    entries = np.where(moves[numbers, axes] < 0, begins - sides + 1, -begins)
    first = entries.clip(0, lengths)
    counts = (entries + sides).clip(0, lengths) - first
    edges = numbers.repeat(counts)
    steps = ranges(first, counts)[:, None]
    longer = lengths[edges, None]
    along = (2 * steps * abs(moves[edges]) + longer - 1) // (2 * longer)
    between: Ints = cells[edges] + np.sign(moves[edges]) * along
    return between


def steps_to_draw(parts: Parts, size: Size) -> float:
    """About how many pixels the outlines pass inside the image, which time and memory follow."""
    moves = parts.following().clip(0, size) - parts.points.clip(0, size)
    return float(abs(moves).max(axis=1).sum())

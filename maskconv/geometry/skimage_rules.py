"""The pixels that scikit-image's `draw` gives a polygon and an ellipse, computed with numpy.

A pixel's center lies at its whole-number coordinates.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from maskconv.geometry.rle import Ring
from maskconv.geometry.spans import NO_SPANS, Patch, Spans, from_patch
from maskconv.model import Point, Size
from maskconv.pixels.runs import Ints, bands

Floats = NDArray[np.float64]
_ON_VERTEX = 1e-12


def polygon(ring: Ring, size: Size) -> Spans:
    """A pixel is set on a vertex, or with an odd number of edges on one side of it."""
    points = np.array(ring, float).reshape(-1, 2)
    corner, end = _window(points.min(axis=0), points.max(axis=0), size)
    if (end <= corner).any():
        return NO_SPANS
    # Where an edge passes, a switch flips every pixel from that column on. Column by column, since
    # numpy accumulates fastest along the first axis.
    width, height = end - corner
    pixels = np.zeros((width, height), bool)
    for to_the_right in (True, False):
        rows, columns = _crossings(points, corner[1], end[1], to_the_right)
        switches = np.zeros((width + 1, height), bool)
        places = (columns - corner[0]).clip(0, width) * height + rows - corner[1]
        places, times = np.unique(places, return_counts=True)
        switches.flat[places[times % 2 == 1]] = True
        pixels |= np.logical_xor.accumulate(switches, out=switches)[:width]
    whole = points.round()
    on_pixel = (abs(points - whole) < _ON_VERTEX) & (whole >= corner) & (whole < end)
    x, y = (whole[on_pixel.all(axis=1)].astype(np.int64) - corner).T
    pixels[x, y] = True
    return from_patch(Patch(int(corner[0]), int(corner[1]), pixels.T), size[1])


def _window(low: Floats, high: Floats, size: Size) -> tuple[Ints, Ints]:
    """The first pixel of this box in the image, and the one after its last."""
    corner = np.maximum(np.floor(low), 0)
    end = np.minimum(np.ceil(high) + 1, size)
    return corner.astype(np.int64), end.astype(np.int64)


def _crossings(points: Floats, top: int, end: int, to_the_right: bool) -> tuple[Ints, Ints]:
    """Each row that an edge passes, with the first column at which the count on that side changes.

    To the right an edge counts with its upper end, and to the left with its lower end. A pixel that
    lies on an edge counts it on neither side.
    """
    before = np.roll(points, 1, axis=0)
    ends = np.sort([points[:, 1], before[:, 1]], axis=0)
    ends = np.ceil(ends) if to_the_right else np.floor(ends) + 1
    first, stop = ends.clip(top, end).astype(np.int64)
    lengths = stop - first
    edges = np.arange(len(points)).repeat(lengths)
    rows = np.arange(len(edges)) + (stop - lengths.cumsum())[edges]
    x0, y0 = points[edges].T
    x1, y1 = before[edges].T
    y0 = y0 - rows
    y1 = y1 - rows
    nearest = ((x0 * y1 - x1 * y0) / (y1 - y0)).round()
    # Measured anew from the nearest pixel, so that it rounds as scikit-image's own test does.
    beyond = ((x0 - nearest) * y1 - (x1 - nearest) * y0) / (y1 - y0)
    is_after = beyond > 0 if to_the_right else beyond >= 0
    return rows, np.where(is_after, nearest + 1, nearest).astype(np.int64)


def ellipse(center: Point, radii: Point, radians: float, size: Size) -> Spans:
    """The pixels that lie inside its rim, and not on it. It is turned clockwise."""
    if not min(radii) > 0:
        return NO_SPANS
    cos = math.cos(radians)
    sin = math.sin(radians)
    reach = np.abs([[cos, sin], [sin, cos]]) @ radii
    corner, end = _window(center - reach, center + reach, size)
    if (end <= corner).any():
        return NO_SPANS
    pixels = np.empty((end - corner)[::-1], bool)
    x = np.arange(corner[0], end[0]) - center[0]
    for row, band in bands(pixels):
        y = np.arange(len(band))[:, None] + corner[1] + row - center[1]
        along = (x * cos + y * sin) / radii[0]
        across = (y * cos - x * sin) / radii[1]
        band[:] = along**2 + across**2 < 1
    return from_patch(Patch(int(corner[0]), int(corner[1]), pixels), size[1])

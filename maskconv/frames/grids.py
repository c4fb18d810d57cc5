"""Two pixel grids on a map: whether they are one, and the way from one to the other."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from maskconv.frames.maps import MapFrame, Transform, applied, chained, corners, inverted
from maskconv.model import Size

# In pixels, at the worst corner. Below half a pixel, each center still lies in the same pixel.
_UNNOTICED = 0.45
_ROUNDING = 0.01


class Grid(NamedTuple):
    frame: MapFrame
    size: Size


def way(start: Grid, goal: Grid) -> Transform:
    """From the columns and rows of one to those of the other, if both have one CRS."""
    return chained(inverted(goal.frame.transform), start.frame.transform)


def _farthest(first: Transform, second: Transform, size: Size) -> float:
    pairs = ((applied(first, *corner), applied(second, *corner)) for corner in corners(size))
    return max(abs(ours - theirs) for pair in pairs for ours, theirs in zip(*pair, strict=True))


def has_same_edges(mask: Grid, photo: Grid) -> bool:
    """Whether they cover the same ground the same way up, in whatever number of pixels."""
    scaled = Grid(mask.frame.resized(mask.size, photo.size), photo.size)
    return _farthest(way(photo, scaled), (1, 0, 0, 0, 1, 0), photo.size) < _UNNOTICED


def is_exact(mask: Grid, photo: Grid) -> bool:
    """Whether every pixel of the photo lies in a single pixel of the mask."""
    forward = way(mask, photo)
    a, b, c, d, e, f = map(round, forward)
    is_upright = (a and e and not b and not d) or (b and d and not a and not e)
    return bool(is_upright) and _farthest(forward, (a, b, c, d, e, f), mask.size) < _ROUNDING


def overlap(mask: Grid, photo: Grid) -> bool:
    """By the box around the mask."""
    points = [applied(way(mask, photo), *corner) for corner in corners(mask.size)]
    sides = zip(zip(*points, strict=True), photo.size, strict=True)
    return all(max(own) > 0.5 and min(own) < side - 0.5 for own, side in sides)


def covers(mask: Grid, photo: Grid) -> bool:
    width, height = mask.size
    points = (applied(way(photo, mask), *corner) for corner in corners(photo.size))
    return all(
        -_ROUNDING < x < width + _ROUNDING and -_ROUNDING < y < height + _ROUNDING
        for x, y in points
    )


def differences(mask: Grid, photo: Grid) -> Iterator[str]:
    """In words, for grids in one CRS."""
    a, b, c, d, e, f = way(mask, photo)
    ours, theirs = (grid.frame.pixel_size for grid in (mask, photo))
    if not all(math.isclose(*sides, rel_tol=1e-6) for sides in zip(ours, theirs, strict=True)):
        yield "its pixels measure {:g} by {:g}, not {:g} by {:g}".format(*ours, *theirs)
    if max(abs(b), abs(d)) > 1e-6:
        yield "it is turned"
    elif a < 0 or e < 0:
        yield "it is mirrored"
    elif max(abs(c), abs(f)) > _ROUNDING:
        yield f"its top left corner lies at x={round(c, 2):g}, y={round(f, 2):g} of that grid"

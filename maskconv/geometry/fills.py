"""Each shape's own pixels, by the fill rule of the tool that drew it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

import numpy as np

from maskconv.geometry import gdal_rules, pillow, skimage_rules
from maskconv.geometry.regions import opencv
from maskconv.geometry.rle import Ring, draw_each, draw_polygons
from maskconv.geometry.shapes import (
    GDAL,
    OPENCV,
    PILLOW,
    PYCOCOTOOLS,
    SKIMAGE,
    Bitmap,
    Polygon,
    Shape,
)
from maskconv.geometry.spans import NO_SPANS, Patch, Spans, from_patch, union, without_later_holes
from maskconv.model import Point, Size


def _fill_with_opencv(rings: Sequence[Ring], size: Size) -> Spans:
    """`fillPoly`, on vertices that are cut to whole numbers."""
    return union([_with_opencv([ring], size) for ring in rings], size)


def line_with_opencv(points: Ring, size: Size) -> Spans:
    """An open line that is one pixel wide."""
    return _with_opencv([points], size, is_line=True)


def ellipse_with_opencv(center: Point, radii: Point, degrees: float, size: Size) -> Spans:
    """With its center and radii rounded to whole numbers. It is turned clockwise."""
    middle = np.array([round(n) for n in center])
    axes = [round(n) for n in radii]
    reach = max(axes) + 2
    corner = np.maximum(middle - reach, 0)
    end = np.minimum(middle + reach, size)
    if (end <= corner).any():
        return NO_SPANS
    pixels = np.zeros((end - corner)[::-1], np.uint8)
    opencv().ellipse(pixels, (middle - corner).tolist(), axes, degrees, 0, 360, 1, -1)
    return from_patch(Patch(int(corner[0]), int(corner[1]), pixels.view(bool)), size[1])


def _with_opencv(rings: Sequence[Ring], size: Size, *, is_line: bool = False) -> Spans:
    """In one call, which leaves out the pixels that two rings share."""
    # Most outlines are short, and plain Python then finds their box sooner than numpy.
    whole = [list(map(int, ring)) for ring in rings]
    xs = [x for ring in whole for x in ring[::2]]
    ys = [y for ring in whole for y in ring[1::2]]
    # Only the part of the image that it reaches, but with the same edges where it crosses them.
    left = max(min(xs), 0)
    top = max(min(ys), 0)
    width = min(max(xs) + 1, size[0]) - left
    height = min(max(ys) + 1, size[1]) - top
    if width <= 0 or height <= 0:
        return NO_SPANS
    pixels = np.zeros((height, width), np.uint8)
    corner = np.array((left, top), np.int32)
    moved = [np.array(ring, np.int32).reshape(-1, 2) - corner for ring in whole]
    if is_line:
        opencv().polylines(pixels, moved, False, 1)
    else:
        opencv().fillPoly(pixels, moved, 1)
    return from_patch(Patch(left, top, pixels.view(bool)), size[1])


def _fill_like_skimage(rings: Sequence[Ring], size: Size) -> Spans:
    """On vertices that are cut to whole numbers."""
    return union([skimage_rules.polygon(list(map(int, ring)), size) for ring in rings], size)


_FILLS: dict[str, Callable[[Sequence[Ring], Size], Spans]] = {
    PYCOCOTOOLS: draw_polygons,
    OPENCV: _fill_with_opencv,
    SKIMAGE: _fill_like_skimage,
}
_AT_ONCE = 64
FILL_RULES = (PILLOW, GDAL, *_FILLS)


def each_spans(shapes: Sequence[Shape], size: Size) -> Iterator[Spans]:
    """Whatever covers them."""
    canvas = None
    together = _drawn_together(shapes, size)
    of_gdal = gdal_rules.polygons(list(filter(_is_gdals, shapes)), size)
    for shape in shapes:
        if isinstance(shape, Bitmap):
            yield shape.spans
        elif _is_gdals(shape):
            yield next(of_gdal)
        elif _is_cocos(shape):
            yield next(together)
        elif isinstance(shape, Polygon) and shape.fill != PILLOW:
            yield _filled(shape, size)
        else:
            canvas = canvas or pillow.blank(size)
            yield pillow.draw_alone(shape, canvas)


def _is_gdals(shape: Shape) -> TypeGuard[Polygon]:
    return isinstance(shape, Polygon) and shape.fill == GDAL


def _is_cocos(shape: Shape) -> bool:
    if not isinstance(shape, Polygon):
        return False
    return shape.fill == PYCOCOTOOLS and bool(shape.rings) and not shape.holes


def _drawn_together(shapes: Sequence[Shape], size: Size) -> Iterator[Spans]:
    """COCO's polygons are small, so the calls cost more than the pixels."""
    objects = [shape.rings for shape in shapes if isinstance(shape, Polygon) and _is_cocos(shape)]
    for start in range(0, len(objects), _AT_ONCE):
        yield from draw_each(objects[start : start + _AT_ONCE], size)


def spans_of(shapes: Sequence[Shape], size: Size) -> Spans:
    """The pixels that any of them covers."""
    return union(list(each_spans(shapes, size)), size)


class DrawnOnce:
    """For code that needs the pixels of a shape several times. It draws `shapes` together."""

    def __init__(self, size: Size, shapes: Sequence[Shape]) -> None:
        self.size = size
        # A shape is kept, so that no other can get its `id`.
        pairs = zip(shapes, each_spans(shapes, size), strict=True)
        self._known = {id(shape): (shape, spans) for shape, spans in pairs}

    def bitmap(self, shape: Shape) -> Bitmap:
        if id(shape) not in self._known:
            self._known[id(shape)] = shape, spans_of([shape], self.size)
        return Bitmap(self._known[id(shape)][1], place=shape.place, layer=shape.layer)


def _filled(polygon: Polygon, size: Size) -> Spans:
    fill = _FILLS[polygon.fill]
    spans = fill(polygon.rings, size)
    if not polygon.holes:
        return spans
    # Supervisely, whose polygons have holes, clears them all in one call.
    holes = (_with_opencv if polygon.fill == OPENCV else fill)(polygon.holes, size)
    return without_later_holes([spans, holes], [1], size)[0]

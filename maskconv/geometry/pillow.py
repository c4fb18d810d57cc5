"""The pixels that Pillow gives a shape, as labelme draws it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from maskconv.geometry.shapes import PILLOW, Figure, Polygon, Shape, around, extent
from maskconv.geometry.spans import NO_SPANS, Patch, Spans, from_patch
from maskconv.model import Size
from maskconv.pixels.runs import Mask, bands

if TYPE_CHECKING:
    from PIL import Image

LINE_WIDTH = 10
POINT_RADIUS = 5


def draws(shape: Shape) -> TypeGuard[Polygon | Figure]:
    return isinstance(shape, Figure) or (isinstance(shape, Polygon) and shape.fill == PILLOW)


def blank(size: Size) -> Image.Image:
    from PIL import Image  # Here, so that jobs which draw no such shape start sooner.

    return Image.new("L", size)


def draw_numbered(shapes: Sequence[Shape], size: Size) -> Mask | None:
    """All on one canvas, in order, each as its number from 1. None where that cannot be done."""
    drawable = [shape for shape in shapes if draws(shape) and not getattr(shape, "holes", ())]
    if not 0 < len(drawable) == len(shapes) < 256:
        return None
    canvas = blank(size)
    for number, shape in enumerate(drawable, 1):
        _draw(canvas, shape, number)
    return np.asarray(canvas)


def draw_alone(shape: Polygon | Figure, canvas: Image.Image) -> Spans:
    """The canvas is blank before and after. It is whole, as a shifted shape rounds anew."""
    _draw(canvas, shape, 1)
    box = _reach(shape, canvas.size)
    if box[0] >= box[2] or box[1] >= box[3]:
        return NO_SPANS
    spans = from_patch(Patch(box[0], box[1], _pixels(canvas, box) != 0), canvas.height)
    canvas.paste(0, box)
    return spans


def _draw(canvas: Image.Image, shape: Polygon | Figure, ink: int) -> None:
    from PIL import Image, ImageDraw

    pen = ImageDraw.Draw(canvas)
    if isinstance(shape, Polygon):
        for ring in shape.rings:
            pen.polygon(ring, fill=ink, outline=ink)
        for ring in shape.holes:
            pen.polygon(ring, fill=0, outline=0)
    elif shape.patch:
        canvas.paste(ink, (shape.patch.x, shape.patch.y), Image.fromarray(shape.patch.pixels))
    elif shape.kind == "rectangle":
        pen.rectangle(extent(shape), fill=ink, outline=ink)
    elif shape.kind == "circle":
        pen.ellipse(extent(shape), fill=ink, outline=ink)
    elif shape.kind == "points":
        for point in shape.points:
            pen.ellipse(around(point, POINT_RADIUS), fill=ink, outline=ink)
    else:
        is_strip = shape.kind == "linestrip"
        pen.line(list(shape.points), ink, LINE_WIDTH, joint="curve" if is_strip else None)


def _pixels(canvas: Image.Image, box: tuple[int, int, int, int]) -> Mask:
    left, top, right, bottom = box
    if box == (0, 0, *canvas.size):
        return np.asarray(canvas)
    # In bands, since Pillow refuses to crop more than its own size limit.
    pixels = np.empty((bottom - top, right - left), np.uint8)
    for row, band in bands(pixels):
        band[:] = np.asarray(canvas.crop((left, top + row, right, top + row + len(band))))
    return pixels


def _reach(shape: Polygon | Figure, size: Size) -> tuple[int, int, int, int]:
    """A box in the image that holds every pixel of the shape."""
    left, top, right, bottom = extent(shape)
    if isinstance(shape, Figure) and shape.patch:
        left = shape.patch.x
        top = shape.patch.y
        bottom, right = np.add((top, left), shape.patch.pixels.shape)
    margin = LINE_WIDTH
    return (
        max(0, int(left) - margin),
        max(0, int(top) - margin),
        min(size[0], int(right) + margin),
        min(size[1], int(bottom) + margin),
    )

"""What can be wrong with a drawn shape, in labelme or COCO."""

from __future__ import annotations

from collections.abc import Sequence

from maskconv.geometry.rle import bounding_box
from maskconv.geometry.shapes import Shape, each_spans, extent, outline
from maskconv.geometry.spans import NO_SPANS
from maskconv.job import Log
from maskconv.model import Point, Rule, Size
from maskconv.phrases import dimensions

BAD_COORDINATE = Rule(
    "bad-coordinate",
    "error",
    "A shape has a coordinate that is NaN, infinite, null or absurdly large. pycocotools crashes "
    "the process on these, or takes gigabytes to draw them.",
)
DEGENERATE_SHAPE = Rule(
    "degenerate-shape",
    "warning",
    "A shape has too few points for its type, or no width or height: usually a stray click. "
    "labelme's editor saves such shapes, and its converter then stops on them. One with too few "
    "points is left out.",
)
SHAPE_OUTSIDE_IMAGE = Rule(
    "shape-outside-image",
    "warning",
    "A shape leaves no pixel in the image, or (in `check`) reaches over its edge. Where many do, "
    "the photos were resized or rotated after they were labeled.",
)
HIDDEN_SHAPE = Rule(
    "hidden-shape",
    "warning",
    "Other shapes cover this one completely, so it leaves no pixel in the mask. A small object "
    "drawn before a large one is the usual cause.",
)

_EDGE_SLACK = 2  # Editors let a point sit on the far edge, and round past it.


def trace(shape: Shape, size: Size) -> list[Point]:
    """Where a picture should point."""
    if shape.points:
        return outline(shape) or list(shape.points)
    x, y, width, height = bounding_box(NO_SPANS if shape.spans is None else shape.spans, size)
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)] if width else []


def check_extent(shape: Shape, size: Size, log: Log) -> None:
    left, top, right, bottom = extent(shape)
    if shape.kind in ("polygon", "rectangle", "circle") and (left == right or top == bottom):
        hint = "Delete or redraw it."
        log.add(DEGENERATE_SHAPE, "has no area", hint, shape.place, outline=shape.points)
    crosses = max(-left, -top, right - size[0], bottom - size[1]) > _EDGE_SLACK
    if crosses and shape.kind != "circle" and len(next(each_spans([shape], size))):
        message = f"reaches outside the {dimensions(size)} image, and is cut off there"
        _outside(shape, size, message, log)


def report_invisible(shapes: Sequence[Shape], size: Size, log: Log) -> None:
    """For shapes that left no pixel."""
    for shape, spans in zip(shapes, each_spans(shapes, size), strict=True):
        if len(spans):
            hint = "Delete it, or convert with --overlap smallest to put small shapes on top."
            message = "is completely covered by other shapes"
            log.add(HIDDEN_SHAPE, message, hint, shape.place, outline=trace(shape, size))
        else:
            _outside(shape, size, f"covers no pixel of the {dimensions(size)} image", log)


def _outside(shape: Shape, size: Size, message: str, log: Log) -> None:
    hint = "Move or delete it, and make sure that the photo is the one that was labeled."
    log.add(SHAPE_OUTSIDE_IMAGE, message, hint, shape.place, outline=trace(shape, size))

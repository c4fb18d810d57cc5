"""What can be wrong with a drawn shape, in any format."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from maskconv.dataset.samples import Object
from maskconv.geometry.fills import each_spans
from maskconv.geometry.paint import Painted
from maskconv.geometry.shapes import GDAL, Bitmap, Figure, Polygon, Shape, extent, trace
from maskconv.geometry.spans import Spans
from maskconv.messages import dimensions
from maskconv.model import Rule, Size
from maskconv.rules.log import Log

BAD_COORDINATE = Rule(
    "bad-coordinate",
    "error",
    "A shape has a coordinate that is NaN, infinite, null or absurdly large. pycocotools crashes "
    "the process on these, or takes gigabytes to draw them.",
)
UNSUPPORTED_SHAPE = Rule(
    "unsupported-shape",
    "error",
    "A shape has a type that defines no pixels, such as a cuboid, or more points "
    "than its type takes.",
)
UNKNOWN_SIZE = Rule(
    "unknown-size",
    "error",
    "A mask needs the size of its image. YOLO, VIA, Kaggle and old labelme files do not record "
    "it, so maskconv takes it from the photo. A COCO image must have `width` and `height`.",
)
NO_SEGMENTATION = Rule(
    "no-segmentation",
    "error",
    "An annotation has a missing or empty `segmentation`, so it has no pixels. That is fine for a "
    "box detector. It is an error where masks are drawn or the config trains on them, and a "
    "warning in a file whose other annotations have masks.",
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
    "A shape has no pixel inside the image. `check` also reports a shape that reaches over the "
    "edge. If many do, the photos were probably resized or rotated after they were labeled.",
)
SHAPE_TOO_SMALL = Rule(
    "shape-too-small",
    "warning",
    "A shape on a map or a slide lies between the centers of the pixels, and so gets none. GDAL "
    "leaves it out in silence, and the model learns that nothing is there.",
)
HIDDEN_SHAPE = Rule(
    "hidden-shape",
    "warning",
    "Other shapes cover this one completely, so it has no pixel in the mask. Usually a small "
    "object was drawn before a large one. Sometimes two classes have the same outline.",
)

# By the overlap mode in force. Only where the order decides can another mode show the shape.
_COVERED_HINTS = {
    "order": "To put small shapes on top in the masks, convert with --overlap smallest.",
    "smallest": "Smaller shapes, which go on top, fill it. Make sure that all of them are right.",
    "ignore": "Where classes overlap, the pixels are ignored. Correct the outlines to keep them.",
}
_MOST_COMPARED = 8  # so that a pile of copies does not take quadratic time
_EDGE_SLACK = 2  # Editors let a point sit on the far edge, and round past it.


def check_extent(shape: Polygon | Figure, size: Size, log: Log) -> None:
    left, top, right, bottom = extent(shape)
    kind = shape.kind if isinstance(shape, Figure) else "polygon"
    if kind in ("polygon", "rectangle", "circle") and (left == right or top == bottom):
        hint = "Redraw it, or delete it if it is a stray click."
        log.add(DEGENERATE_SHAPE, "has no area", hint, shape.place, outline=trace(shape, size))
    crosses = max(-left, -top, right - size[0], bottom - size[1]) > _EDGE_SLACK
    if crosses and kind != "circle" and len(next(each_spans([shape], size))):
        message = f"reaches outside the {dimensions(size)} image, and is cut off there"
        _outside(shape, size, message, log)


def report_hidden(
    stack: Sequence[tuple[Object, Shape]],
    painted: Painted,
    size: Size,
    overlap: str,
    log: Log,
) -> None:
    if all(painted.visible):
        return
    if painted.spans:
        likenesses: list[Hashable] = [hash(spans.tobytes()) for spans in painted.spans]
    else:
        likenesses = [_likeness(shape) for _, shape in stack]
    gone = [number for number, left in enumerate(painted.visible) if not left]
    alike: dict[Hashable, list[tuple[int, Shape]]] = {likenesses[number]: [] for number in gone}
    for (instance, shape), likeness in zip(stack, likenesses, strict=True):
        if likeness in alike:
            alike[likeness].append((instance.index, shape))
    if painted.spans:
        drawn = [painted.spans[number] for number in gone]
    else:
        drawn = list(each_spans([stack[number][1] for number in gone], size))
    hidden = []
    for number, spans in zip(gone, drawn, strict=True):
        instance, shape = stack[number]
        if len(spans):
            others = [
                pair for pair in alike[likenesses[number]][-_MOST_COMPARED:] if pair[1] is not shape
            ]
            hidden.append((shape, *_cause(instance.index, spans, others, size, overlap)))
        else:
            _report_no_pixel(shape, size, log)
    # A file's findings of one rule are shown as one, with the hint of the first.
    hint = " ".join(dict.fromkeys(hint for _, _, hint in hidden))
    for shape, message, _ in hidden:
        log.add(HIDDEN_SHAPE, message, hint, shape.place, outline=trace(shape, size))


def _likeness(shape: Shape) -> Hashable:
    """Equal for shapes on one outline, and found without drawing them."""
    return shape.spans.tobytes() if isinstance(shape, Bitmap) else tuple(map(int, extent(shape)))


def _cause(
    index: int, spans: Spans, others: list[tuple[int, Shape]], size: Size, overlap: str
) -> tuple[str, str]:
    """The message and the hint for a covered shape."""
    others.sort(key=lambda pair: pair[0] == index)  # Other classes first.
    drawn = each_spans([other for _, other in others], size)
    for (other_index, other), own in zip(others, drawn, strict=True):
        if own.tobytes() != spans.tobytes():
            continue
        if other_index == index:
            return f"is a copy of {other.place}", "A copy changes no pixel of the mask."
        hint = (
            "Two classes are on one outline, and a pixel holds only one. Decide which class is "
            "right, and keep that shape."
        )
        return f"has the same outline as {other.place}, which is of another class", hint
    return "is completely covered by other shapes", _COVERED_HINTS[overlap]


def report_cut_away(shapes: Sequence[Shape], size: Size, log: Log) -> None:
    """For the shapes of an object that is left without a pixel on its way to a detector."""
    for shape, spans in zip(shapes, each_spans(shapes, size), strict=True):
        if len(spans):
            hint = "A background shape cuts the shapes before it. Move it up in the list of shapes."
            message = "is completely covered by background shapes, and is left out"
            log.add(HIDDEN_SHAPE, message, hint, shape.place, outline=trace(shape, size))
        else:
            _report_no_pixel(shape, size, log)


def _report_no_pixel(shape: Shape, size: Size, log: Log) -> None:
    if isinstance(shape, Polygon) and shape.fill == GDAL:  # Its reader drops those outside.
        hint = "If it matters, draw it larger, or use a photo with smaller pixels."
        message = "is too small or too thin to cover the center of a pixel"
        log.add(SHAPE_TOO_SMALL, message, hint, shape.place, outline=trace(shape, size))
    else:
        _outside(shape, size, f"covers no pixel of the {dimensions(size)} image", log)


def _outside(shape: Shape, size: Size, message: str, log: Log) -> None:
    hint = "Make sure that the photo is the one that was labeled, at this size. If so, move it."
    log.add(SHAPE_OUTSIDE_IMAGE, message, hint, shape.place, outline=trace(shape, size))

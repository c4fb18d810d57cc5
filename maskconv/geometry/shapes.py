"""The three kinds of shape. Each keeps what it was drawn as, until pixels are needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import chain

from msgspec import Struct, structs

from maskconv.geometry.rle import Ring, bounding_box, coordinate_fault
from maskconv.geometry.spans import Patch, Spans
from maskconv.model import Point, Size

Box = tuple[float, float, float, float]  # left, top, right, bottom

# The tools fill one polygon with different pixels. `geometry.fills` has each rule.
PILLOW = "pillow"
PYCOCOTOOLS = "pycocotools"
OPENCV = "opencv"
SKIMAGE = "scikit-image"
GDAL = "gdal"  # Such a polygon has one ring, and a hole sets what no other ring has set.

Move = Callable[[float, float], Point]

_DIGITS = 6  # Without rounding, 3.0 may come out as 2.9999999, which Pillow draws as 2.


class _Shape(Struct, frozen=True, kw_only=True, gc=False):
    place: str = ""  # where it is in its file, such as "shape 3 'cat'"
    layer: float = 0  # A higher layer is on top. Within a layer, the later shape is.


class Polygon(_Shape, frozen=True):
    """The union of its rings, without its holes. No ring is short or has a `coordinate_fault`."""

    rings: Sequence[Ring]
    fill: str
    holes: Sequence[Ring] = ()


class Figure(_Shape, frozen=True):
    """What Pillow draws as a rectangle, circle, line, linestrip or points, or pastes as a mask."""

    kind: str
    points: Sequence[Point]
    patch: Patch | None = None


class Bitmap(_Shape, frozen=True):
    spans: Spans


Shape = Polygon | Figure | Bitmap


def points_of(ring: Ring) -> list[Point]:
    return list(zip(ring[::2], ring[1::2], strict=False))


def ring_of(points: Sequence[Point]) -> list[float]:
    return list(chain.from_iterable(points))


def extent(shape: Polygon | Figure) -> Box:
    """The box of the shape's geometry, without line width."""
    if isinstance(shape, Polygon):
        xs: list[float] = []
        ys: list[float] = []
        for ring in shape.rings:
            xs += ring[::2]
            ys += ring[1::2]
        return min(xs), min(ys), max(xs), max(ys)
    if shape.kind == "circle":
        (x, y), (rim_x, rim_y) = shape.points
        # Not math.hypot, whose last bit can differ from labelme's radius and move an edge.
        return around((x, y), math.sqrt((x - rim_x) ** 2 + (y - rim_y) ** 2))
    xs, ys = map(list, zip(*shape.points, strict=True))
    return min(xs), min(ys), max(xs), max(ys)


def around(center: Point, radius: float) -> Box:
    return center[0] - radius, center[1] - radius, center[0] + radius, center[1] + radius


def corners(box: Box) -> list[Point]:
    left, top, right, bottom = box
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def turned(points: Sequence[Point], center: Point, degrees: float) -> list[Point]:
    """Clockwise, as seen on the screen."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    cx, cy = center
    return [
        (cx + cos * (x - cx) - sin * (y - cy), cy + sin * (x - cx) + cos * (y - cy))
        for x, y in points
    ]


def outlines(shape: Shape) -> Sequence[Ring]:
    """The shape as rings to unite. There are none for a shape that only pixels can describe."""
    if isinstance(shape, Polygon):
        return () if shape.holes else shape.rings
    if isinstance(shape, Bitmap) or shape.kind not in ("rectangle", "circle"):
        return ()
    left, _, right, _ = box = extent(shape)
    if shape.kind == "rectangle":
        return [ring_of(corners(box))]
    x, y = shape.points[0]
    radius = (right - left) / 2
    steps = max(16, math.ceil(math.pi * math.sqrt(5 * radius)))  # Within 0.1 pixels of the rim.
    angles = (2 * math.pi * step / steps for step in range(steps))
    rim = [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]
    return [[round(number, 2) for number in ring_of(rim)]]


def trace(shape: Shape, size: Size) -> list[Point]:
    """Where a picture should point."""
    if isinstance(shape, Bitmap):
        x, y, width, height = bounding_box(shape.spans, size)
        return corners((x, y, x + width, y + height)) if width else []
    if isinstance(shape, Polygon):
        return corners(extent(shape)) if shape.rings[1:] else points_of(shape.rings[0])
    rings = outlines(shape)
    return points_of(rings[0]) if rings else list(shape.points)


def shift(left: int, top: int) -> Move:
    """To an image whose corner is there."""
    return lambda x, y: (round(x - left, _DIGITS), round(y - top, _DIGITS))


def scale(old: Size, new: Size) -> Move:
    return lambda x, y: (round(x * new[0] / old[0], _DIGITS), round(y * new[1] / old[1], _DIGITS))


def moved(shape: Shape, move: Move, *, stretches: bool = False) -> Shape | None:
    """None for a shape that has no vertices, or could not be drawn there."""

    def ring(old: Ring) -> Ring:
        return ring_of([move(*point) for point in points_of(old)])

    if isinstance(shape, Bitmap):
        return None
    if isinstance(shape, Polygon):
        rings = list(map(ring, shape.rings))
        holes = list(map(ring, shape.holes))
        is_sound = not any(map(coordinate_fault, rings + holes))
        return structs.replace(shape, rings=rings, holes=holes) if is_sound else None
    if shape.kind == "circle" and stretches:
        return moved(Polygon(outlines(shape), PILLOW, place=shape.place, layer=shape.layer), move)
    points = [move(*point) for point in shape.points]
    if shape.patch or coordinate_fault(ring_of(points)):
        return None
    return structs.replace(shape, points=points)

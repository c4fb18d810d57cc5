"""`--polygons`, `--simplify` and `--min-area`: what the writers of objects share for them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from maskconv.dataset.samples import Object, layers
from maskconv.geometry.fills import spans_of
from maskconv.geometry.outlines import (
    Vertices,
    bridged_outline,
    corner_borders,
    holes_of,
    joined_rings,
    simplified,
    with_area,
    with_holes_filled,
)
from maskconv.geometry.paint import paint_columns
from maskconv.geometry.regions import regions_of
from maskconv.geometry.rle import Ring, coordinate_fault
from maskconv.geometry.shapes import PILLOW, PYCOCOTOOLS, Bitmap, Figure, Polygon, Shape, outlines
from maskconv.geometry.spans import Patch, area, from_patch, union
from maskconv.model import Size
from maskconv.options import bad_option, option
from maskconv.pixels.runs import count_differing
from maskconv.rules.log import Log

_NEEDS = "a new file of shapes as output: labelme, COCO, YOLO or GeoJSON"


@dataclass(frozen=True)
class OutlineOptions:
    polygons: bool = option(False, "Write polygons in place of bitmaps.", needs=_NEEDS)
    simplify: float = option(
        0.0,
        "Write polygons with fewer vertices, which may move an outline by this many pixels.",
        "PX",
        type=float,
        needs=_NEEDS,
    )
    min_area: int = option(
        0,
        "Leave out regions, and fill holes, that have fewer pixels than this.",
        "PX",
        type=int,
        needs=_NEEDS,
    )

    def __post_init__(self) -> None:
        for flag, value in (("--simplify", self.simplify), ("--min-area", self.min_area)):
            if not isinstance(value, int | float) or not 0 <= value < math.inf:
                raise bad_option(f"{flag} cannot be {value!r}", "Give a number of pixels.")

    @property
    def wants_polygons(self) -> bool:
        return self.polygons or self.simplify > 0

    @property
    def changes_shapes(self) -> bool:
        return self.wants_polygons or self.min_area > 0


def large_enough(patch: Patch, min_area: int, log: Log) -> Patch | None:
    """The region without its small holes, or None if it is small itself."""
    if not min_area:
        return patch
    if np.count_nonzero(patch.pixels) < min_area:
        log.totals["small_regions_dropped"] += 1
        return None
    small = [hole for hole in holes_of(patch) if np.count_nonzero(hole.pixels) < min_area]
    return with_holes_filled(patch, small)


def without_specks(objects: Sequence[Object], size: Size, min_area: int, log: Log) -> list[Object]:
    kept = []
    for instance in objects:
        parts = [left for part in instance.parts if (left := _unspecked(part, size, min_area, log))]
        if parts:
            kept.append(structs.replace(instance, parts=parts))
    return kept


def _unspecked(shape: Shape, size: Size, min_area: int, log: Log) -> Shape | None:
    if not min_area:
        return shape
    spans = spans_of([shape], size)
    if not len(spans) or (outlines(shape) and area(spans) >= min_area):
        return shape
    found = (large_enough(patch, min_area, log) for patch in regions_of(spans, size))
    left = [from_patch(patch, size[1]) for patch in found if patch]
    return Bitmap(union(left, size), place=shape.place, layer=shape.layer) if left else None


def traced(shape: Shape, size: Size, fill: str, tolerance: float, log: Log) -> Shape:
    """The shape's pixels as a ring for each region, for a tool that fills by this rule."""
    rings = []
    for patch in regions_of(spans_of([shape], size), size):
        if fill == PYCOCOTOOLS:
            borders = [simplified(border, tolerance) for border in corner_borders(patch)]
            holes = len(borders) - 1
            rings.append(as_ring(joined_rings(borders), 0))
        else:
            vertices, holes = bridged_outline(patch)
            rings.append(as_ring(vertices, tolerance))
        if holes:
            log.totals["holes_bridged"] += holes
    if not rings or any(map(coordinate_fault, rings)):
        return shape
    return Polygon(rings, fill, place=shape.place, layer=shape.layer)


def as_ring(vertices: Vertices, tolerance: float) -> Ring:
    ring: Ring = with_area(simplified(vertices, tolerance)).reshape(-1).tolist()
    return ring


def as_polygons(
    objects: Sequence[Object], size: Size, fill: str, tolerance: float, log: Log
) -> list[Object]:
    """Shapes that have vertices keep them, or some of them. The others are traced."""

    def as_polygon(shape: Shape) -> Shape:
        # A line or a point can be edited as it is, where it was drawn so.
        is_editable = fill == PILLOW and isinstance(shape, Figure) and not shape.patch
        if not outlines(shape) and not is_editable:
            return traced(shape, size, fill, tolerance, log)
        if not tolerance or not isinstance(shape, Polygon):
            return shape
        rings = [as_ring(np.array(ring).reshape(-1, 2), tolerance) for ring in shape.rings]
        return structs.replace(shape, rings=rings)

    return [
        structs.replace(instance, parts=list(map(as_polygon, instance.parts)))
        for instance in objects
    ]


def count_changed(
    before: Sequence[Object],
    after: Sequence[Object],
    size: Size,
    overlap: str,
    log: Log,
    new_overlap: str = "",
) -> int:
    """The pixels that get another class in the mask that the objects draw."""
    # A detector may have more classes than a mask has values.
    values = {index: n % 255 + 1 for n, index in enumerate({instance.index for instance in before})}
    old, new = (
        paint_columns(
            [shape for _, shape in stack],
            [values[instance.index] for instance, _ in stack],
            size,
            mode,
        )
        for stack, mode in ((layers(before), overlap), (layers(after), new_overlap or overlap))
    )
    changed = count_differing(old, new)
    log.totals["pixels_changed"] += changed
    return changed

"""A mask as polygons that a person can edit: large ones first, and a background one for a hole."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from maskconv.formats.drawing import Drawn
from maskconv.formats.outlining import OutlineOptions, as_ring
from maskconv.geometry.outlines import bridged_outline, holes_of, with_holes_filled
from maskconv.geometry.paint import paint
from maskconv.geometry.regions import regions
from maskconv.geometry.shapes import PILLOW, Polygon
from maskconv.geometry.spans import Patch
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pixels.runs import Mask, count_values
from maskconv.rules.log import Log

Layer = tuple[int, Polygon]  # with its value


def polygons_for(
    drawn: Drawn, background: int | None, options: OutlineOptions, log: Log
) -> list[Layer]:
    """Without `simplify` and `min_area`, they draw exactly this mask."""
    mask = drawn.mask
    areas = list(_filled_regions(drawn, background, options.min_area, log))
    # A hole comes before the region that fills it exactly.
    areas.sort(key=lambda pair: (-np.count_nonzero(pair[1].pixels), pair[0] != background))
    stack = [(value, _outline(patch, options.simplify)) for value, patch in areas]
    again = _painted(stack, mask, background)
    if not options.simplify and not options.min_area and (wrong := again != mask).any():
        # Where two regions cross at a corner, neither lies inside the other.
        for value in count_values(mask[wrong][None]):
            rest = regions((wrong & (mask == value)).view(np.uint8), [1])
            stack += [(value, _outline(patch, 0)) for _, patch in rest]
        again = _painted(stack, mask, background)
    log.totals["pixels_changed"] += int(np.count_nonzero(again != mask))
    return stack


def _filled_regions(
    drawn: Drawn, background: int | None, min_area: int, log: Log
) -> Iterator[tuple[int, Patch]]:
    for value, patch in regions(drawn.mask, drawn.counts.keys() - {background}):
        if np.count_nonzero(patch.pixels) < min_area:
            log.totals["small_regions_dropped"] += 1
            continue
        holes = holes_of(patch)
        yield value, with_holes_filled(patch, holes)
        if background is None:
            continue
        for hole in holes:
            inside = drawn.mask[hole.y :, hole.x :][: len(hole.pixels), : hole.pixels.shape[1]]
            if np.count_nonzero(inside[hole.pixels] == background) >= max(1, min_area):
                yield background, with_holes_filled(hole, holes_of(hole))


def _outline(patch: Patch, tolerance: float) -> Polygon:
    return Polygon([as_ring(bridged_outline(patch)[0].astype(float), tolerance)], PILLOW)


def _painted(stack: list[Layer], mask: Mask, background: int | None) -> Mask:
    shapes, values = [shape for _, shape in stack], [value for value, _ in stack]
    size = mask.shape[1], len(mask)
    unlabeled = DEFAULT_IGNORE if background is None else background  # A gap is no class then.
    return paint(shapes, values, size, overlap="order", unlabeled=unlabeled).mask

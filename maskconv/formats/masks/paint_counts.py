"""What one mask of unknown meaning is painted with: the raw material of a new palette."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskconv.dataset.items import Item
from maskconv.files.images import read_raster
from maskconv.files.raster import Raster, out_of_memory
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.masks.values import stored_values
from maskconv.frames.frame import of_volume
from maskconv.model import Color, Counts, Finding, LabelError
from maskconv.palette.derived import BLACK
from maskconv.pixels.alpha import find_strokes
from maskconv.pixels.edges import blended_values, solid_areas
from maskconv.pixels.lookup import OPAQUE, packed_colors
from maskconv.pixels.mixing import Spot, foreign_spots, rgb_of
from maskconv.pixels.repair import DRIFT, nearest
from maskconv.pixels.runs import bands, count_values, find_runs, total_by_value
from maskconv.rules.log import Log
from maskconv.rules.masks import without_color
from maskconv.rules.storage import label_in_alpha

_MANY = 8  # More thin colors than this, and than solid ones, are damage, not small objects.
_STRAY = 16  # Fewer pixels of a color than this may be a slip of the brush.


class Paint(NamedTuple):
    color: Color | None
    id: int | None

    def distance(self, other: Paint) -> float:
        return math.dist(self.color, other.color) if self.color and other.color else math.inf

    @property
    def is_gray(self) -> bool:
        return self.color is None or len(set(self.color)) == 1


class PaintCounts(NamedTuple):
    pixels: dict[Paint, int]
    solid: frozenset[Paint] = frozenset()
    total: int = 0
    damaged: bool = False
    is_photo: bool = False
    findings: tuple[Finding, ...] = ()
    spots: Sequence[Spot] = ()  # of a damaged mask: the colors that fill only small areas


def count_paints(shared: tuple[bool | None, int], item: Item) -> PaintCounts:
    """`shared` says whether masks are read by color, if the user has, and has the pixel limit."""
    by_color, max_pixels = shared
    try:
        raster = read_raster(item.path, max_pixels)
        no_colors = raster.pixels.ndim == 2 and raster.pixels.dtype != np.uint8
        no_colors = no_colors or of_volume(raster.frame) is not None
        if by_color is False or no_colors or (not by_color and without_color(raster)):
            return _by_value(raster, item)
        return _by_color(raster, item.path, with_ids=not by_color)
    except LabelError as error:
        return PaintCounts({}, findings=error.findings)
    except MemoryError:
        return PaintCounts({}, findings=out_of_memory(item.path).findings)


def _by_value(raster: Raster, item: Item) -> PaintCounts:
    log = Log(item)
    values = stored_values(raster, log, checking=True)
    if values is None:
        return PaintCounts({}, findings=log.merged())
    pixels = {Paint(None, value): number for value, number in count_values(values).items()}
    return PaintCounts(pixels, frozenset(pixels), values.size)


def _by_color(raster: Raster, path: str, *, with_ids: bool) -> PaintCounts:
    pixels, colormap = colors_of(raster, path)
    if (strokes := find_strokes(pixels, colormap)) and strokes.color == BLACK:
        raise label_in_alpha(strokes, path)
    counts: Counter[int] = Counter()
    runs: Counter[int] = Counter()
    solid: set[int] = set()
    for _, band in bands(pixels, 1 << 22):
        colors = packed_colors(band, colormap)
        values, _, lengths = find_runs(colors)
        counts.update(total_by_value(values, lengths))
        runs.update(total_by_value(values, None))
        solid.update(solid_areas(colors))
    counts = Counter({color: n for color, n in counts.items() if color >> 24})  # Not transparent.
    total = counts.total()
    counts = Counter({color: n for color, n in counts.items() if color >= OPAQUE})
    solid &= counts.keys()

    ids: dict[int, int] = {}
    blended: tuple[int, ...] = ()
    if colormap is not None:
        ids = {int(colormap.view("<u4")[value, 0]): value for value in count_values(pixels)}
        blended = blended_values(pixels, find_runs(pixels)) if raster.colormap is None else ()
    # Gray ids of small objects are thin too, so there only the order along edges tells.
    gray = colormap is not None and raster.colormap is None
    thin = len(blended) > 0 if gray else len(counts) - len(solid) > max(_MANY, 2 * len(solid))
    damaged = bool(raster.lossy) or thin
    spots = []
    if damaged:
        held = np.array(list(counts), np.uint32)
        counts = Counter(_around_solid(counts, solid))
        if not solid or 2 * counts.total() < total or len(solid) > 256:
            return PaintCounts({}, is_photo=True)
        spots = foreign_spots(pixels, colormap, held, rgb_of(np.array(sorted(solid), np.uint32)))
    elif 4 * sum(runs[color] for color in counts.keys() - solid) < runs.total():
        # Blending leaves a run on every edge. Where most edges are crisp, thin colors are objects.
        solid |= {color for color, number in counts.items() if number >= _STRAY}

    def paint(packed: int) -> Paint:
        red = packed & 255
        green = packed >> 8 & 255
        blue = packed >> 16 & 255
        stored = ids.get(packed, red if red == green == blue else None)
        return Paint((red, green, blue), stored if with_ids and not damaged else None)

    painted = {paint(color): number for color, number in counts.items()}
    return PaintCounts(painted, frozenset(map(paint, solid)), total, damaged, spots=spots)


def _around_solid(counts: Counts, solid: set[int]) -> Counts:
    """The solid colors, each with the pixels that lie within JPEG's drift of it."""
    if not solid:
        return {}
    centers = np.array(sorted(solid), np.uint32)
    colors = np.array(list(counts), np.uint32)
    pixels = np.array(list(counts.values()))
    near = nearest(colors, rgb_of(centers))
    close = near.distance <= DRIFT
    totals = np.bincount(near.choice[close], pixels[close], len(centers)).astype(np.int64)
    return dict(zip(centers.tolist(), totals.tolist(), strict=True))


def is_blend(paint: Paint, areas: Sequence[Paint]) -> bool:
    """Whether a color that fills no area is next to one that does, or a mix of two."""
    if paint.color is None or (paint.is_gray and paint.id is not None):
        return False
    if any(paint.distance(area) <= DRIFT for area in areas):
        return True
    return any(
        paint.distance(first) + paint.distance(other) <= first.distance(other) + 0.1
        for first, other in itertools.combinations([area for area in areas if area.color], 2)
    )

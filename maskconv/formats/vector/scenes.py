"""What a layer shows on one photo's grid, for one reading of its coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maskconv.files.extras import require_extra
from maskconv.files.map_crs import rasterio_crs
from maskconv.formats.vector.layers import CLIP_IT, TOO_LARGE_LAYER, Layer
from maskconv.formats.vector.options import PHOTO, PIXELS, QGIS_PIXELS
from maskconv.frames.maps import MapFrame
from maskconv.frames.projection import DEGREES, on_grid, on_map, parsed, reprojected, short_name
from maskconv.geometry import gdal_rules
from maskconv.geometry.parts import AREA, Floats, Parts, meeting
from maskconv.geometry.rle import MAX_COORDINATE
from maskconv.geometry.spans import Spans
from maskconv.model import Size
from maskconv.pixels.runs import Ints
from maskconv.rules.shapes import BAD_COORDINATE

_MOST_STEPS = 200_000_000
_FARTHEST = 2.0**31  # pixels, as in GDAL
_MARGIN = 0.05  # of a photo's side, since its edges bend in another CRS
_NOWHERE = np.full(4, np.nan)
_EVERYWHERE = np.array([-1, -1, 1, 1]) * np.inf


class Scene(NamedTuple):
    """A grid to draw on."""

    name: str  # its photo's, in their folder. Without a photo, it is the label's.
    path: str | None
    size: Size
    frame: MapFrame | None = None


class Coordinates(NamedTuple):
    crs: str  # a CRS, a word that --crs takes, or nothing if it is not known
    is_swapped: bool = False

    @property
    def are_pixels(self) -> bool:
        return self.crs in (PIXELS, QGIS_PIXELS)


class Cut(NamedTuple):
    """The parts of a layer that lie on one grid, in its pixels and in their drawing order."""

    features: Ints
    kinds: Ints
    boxes: Floats
    polygons: Parts  # those that keep their vertices
    drawn: dict[int, Spans]  # the others, by their position among all
    has_pixels: bool


class Atlas:
    """All the photos, and where each lies."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self._boxes: dict[str, Floats] = {}

    @cached_property
    def systems(self) -> set[str]:
        """The name of each CRS that a photo has. It is empty for a place that names none."""
        return {s.frame.crs_name if s.frame.has_crs else "" for s in self.scenes if s.frame}

    def boxes(self, crs: str, path: str) -> Floats:
        """For each photo. `path` is the label file that has this CRS."""
        if crs not in self._boxes:
            boxes = [box_of(scene, crs, path) for scene in self.scenes]
            self._boxes[crs] = np.array(boxes).reshape(-1, 4)
        return self._boxes[crs]


def box_of(scene: Scene, crs: str, path: str) -> Floats:
    if scene.frame is None or not crs:
        return _NOWHERE
    steps = np.linspace(0, 1, 5)
    spread = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    points: Floats | None = on_map(spread * scene.size, scene.frame.transform)
    assert points is not None
    if not _differ(crs, scene.frame):
        return np.concatenate([points.min(axis=0), points.max(axis=0)])
    what = f"is in {short_name(crs)}, and its photo is in {scene.frame.crs_name}"
    require_extra("geo", path, what)
    points = reprojected(points, rasterio_crs(scene.frame, scene.path or path), parsed(crs))
    if points is None:  # A photo of the whole world has corners that lie outside a local CRS.
        return _EVERYWHERE if scene.frame.crs == DEGREES and parsed(crs) else _NOWHERE
    margin = np.ptp(points, axis=0) * _MARGIN
    box = np.concatenate([points.min(axis=0) - margin, points.max(axis=0) + margin])
    if box[2] - box[0] > 180 and abs(points).max() <= 180:  # It may lie around a pole.
        box[1::2] = -90, 90
    return box


def _differ(crs: str, frame: MapFrame) -> bool:
    return frame.has_crs and crs not in (PHOTO, frame.crs)


class View:
    """A layer under one reading. With `slide`, its pixels are those of an image of that size."""

    def __init__(self, layer: Layer, coordinates: Coordinates, slide: Size | None = None) -> None:
        self.layer = layer
        self.coordinates = coordinates
        self.slide = slide or (layer.grid.slide if layer.grid else None)
        self.boxes = layer.boxes[:, [1, 0, 3, 2]] if coordinates.is_swapped else layer.boxes

    @cached_property
    def extent(self) -> Floats:
        if not len(self.boxes):
            return _NOWHERE
        return np.concatenate([self.boxes[:, :2].min(axis=0), self.boxes[:, 2:].max(axis=0)])

    @cached_property
    def _from_the_left(self) -> tuple[Ints, Floats, Floats]:
        """With these, each of many photos looks at only a stretch of a large layer."""
        order = self.boxes[:, 0].argsort()
        return order, self.boxes[order, 0], np.maximum.accumulate(self.boxes[order, 2])

    def _parts_in(self, box: Floats) -> Ints:
        order, lefts, rights = self._from_the_left
        near = order[rights.searchsorted(box[0]) : lefts.searchsorted(box[2], "right")]
        return np.sort(near[meeting(self.boxes[near], box)])

    def near(self, atlas: Atlas) -> dict[int, Ints]:
        """For each photo on the map, the parts that may lie on it, if there are any."""
        boxes = atlas.boxes(self.coordinates.crs, self.layer.path)
        numbers = np.flatnonzero(meeting(boxes, self.extent)).tolist()
        return {n: parts for n in numbers if len(parts := self._parts_in(boxes[n]))}

    def cut(self, scene: Scene) -> Cut:
        if self.coordinates.are_pixels:
            numbers = np.arange(len(self.boxes))
        else:
            numbers = self._parts_in(box_of(scene, self.coordinates.crs, self.layer.path))
        parts = self.layer.parts.taken(numbers)
        if parts.total:
            parts = parts._replace(points=self.in_pixels(parts.points, scene))
        return _cut(parts, scene.size, self.layer)

    def in_pixels(self, points: Floats, scene: Scene) -> Floats:
        crs, is_swapped = self.coordinates
        points = points[:, ::-1] if is_swapped else points
        if self.coordinates.are_pixels:
            scale = np.divide(scene.size, self.slide or scene.size)
            scaled: Floats = points * scale * (1, -1 if crs == QGIS_PIXELS else 1)
            return scaled
        assert scene.frame
        if not _differ(crs, scene.frame):
            return on_grid(points, scene.frame.transform)
        moved = reprojected(
            points, parsed(crs), rasterio_crs(scene.frame, scene.path or self.layer.path)
        )
        if moved is None:
            message = f"has a shape that reaches where the CRS of {scene.name} has no coordinates"
            raise BAD_COORDINATE.error(self.layer.path, message, CLIP_IT, self.layer.place)
        return on_grid(moved, scene.frame.transform)


def _cut(parts: Parts, size: Size, layer: Layer) -> Cut:
    """A layer is often far larger than a photo, so a part that has no pixel there is no fault."""
    boxes = parts.boxes()
    is_shown = meeting(boxes, np.array([0, 0, *size]))
    if not is_shown.all():
        parts = parts.taken(np.flatnonzero(is_shown))
        boxes = boxes[is_shown]
    _require_drawable(parts, size, layer)
    beyond = np.hstack([-boxes[:, :2], boxes[:, 2:] - size]).max(axis=1)
    lengths = parts.sums(abs(parts.following() - parts.points).max(axis=1))
    has_short_ring = np.minimum.reduceat(np.diff(parts.starts), parts.firsts[:-1]) < 4
    # Other formats could not hold these as polygons, and each of many photos would need a copy.
    is_drawn = (parts.kinds != AREA) | has_short_ring | (beyond > max(size))
    is_drawn |= (lengths > MAX_COORDINATE) | (abs(boxes).max(axis=1) > MAX_COORDINATE)
    tried = np.flatnonzero(is_drawn | (beyond > 0))
    is_kept = np.ones(parts.total, bool)
    drawn = {}
    has_pixels = False
    for number, spans in zip(tried, gdal_rules.each_part(parts.taken(tried), size), strict=True):
        has_pixels = has_pixels or len(spans) > 0
        is_kept[number] = len(spans) > 0 or beyond[number] < 0
        if is_kept[number] and is_drawn[number]:
            drawn[number] = spans.copy()
    positions = is_kept.cumsum() - 1
    polygons = parts.taken(np.flatnonzero(is_kept & ~is_drawn))
    return Cut(
        parts.features[is_kept],
        parts.kinds[is_kept],
        boxes[is_kept],
        polygons,
        {int(positions[number]): spans for number, spans in drawn.items()},
        has_pixels or any(map(len, gdal_rules.each_part(polygons, size))),
    )


def _require_drawable(parts: Parts, size: Size, layer: Layer) -> None:
    if abs(parts.points).max(initial=0) > _FARTHEST:
        message = f"has a shape that reaches more than {_FARTHEST:,.0f} pixels from its photo"
        raise BAD_COORDINATE.error(layer.path, message, CLIP_IT, layer.place)
    if gdal_rules.steps_to_draw(parts, size) > _MOST_STEPS:
        message = f"has outlines longer than the limit of {_MOST_STEPS:,} pixels on one photo"
        hint = "Cut the photo into smaller ones, or simplify the shapes in QGIS."
        raise TOO_LARGE_LAYER.error(layer.path, message, hint, layer.place)

"""Writing GeoJSON: in the map's coordinates, or in pixels and with colors for QuPath."""

from __future__ import annotations

import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec import json
from numpy.typing import NDArray

from maskconv.dataset.samples import Object, Sample, layers
from maskconv.files import json_text
from maskconv.files.extras import require_extra
from maskconv.files.map_crs import rasterio_crs
from maskconv.formats.drawing import draw
from maskconv.formats.outlining import OutlineOptions
from maskconv.formats.reading import Reading
from maskconv.formats.vector.features import GRID_KEY, RecordedGrid
from maskconv.formats.vector.layers import QUPATH_CLASS
from maskconv.formats.writer import Destination, Writing, Written
from maskconv.frames.maps import MapFrame
from maskconv.frames.projection import DEGREES, on_map
from maskconv.geometry import gdal_rules
from maskconv.geometry.borders import Strips, borders
from maskconv.geometry.fills import each_spans
from maskconv.geometry.outlines import simplified
from maskconv.geometry.paint import drawing_order, paint_columns
from maskconv.geometry.parts import Floats, Parts, joined_parts, offsets
from maskconv.geometry.shapes import GDAL, Bitmap, Polygon, Shape, outlines
from maskconv.geometry.spans import NO_SPANS, Spans, area, columns_of, uncovered, union
from maskconv.model import IGNORE, Size
from maskconv.palette.classes import Classes
from maskconv.pixels.runs import (
    AnyMask,
    ColumnRuns,
    Ints,
    as_rows,
    bands,
    count_differing,
    find_runs,
    run_starts,
)
from maskconv.rules.log import Log

_AT_ONCE = 2000  # features, whose numbers are Python's own for a moment


class Features(NamedTuple):
    parts: Parts  # in pixels, and in the order of their features
    values: Ints  # what a mask holds for each feature
    scores: dict[int, float]


def write(sample: Sample, _: Destination, reading: Reading, writing: Writing, log: Log) -> Written:
    drawn = draw(sample, reading, log)
    classes = reading.classes
    background = classes.value(classes.background)
    if sample.held is not None or reading.labels.overlap == "ignore":
        features = _of_mask(drawn.held, background)
    else:
        features = _of_objects(sample, reading)
    options: OutlineOptions = writing.options
    if options.simplify or options.min_area:
        rough = features._replace(parts=_roughened(features.parts, options, log))
        log.totals["pixels_changed"] += _changed(features, rough, sample.size, background or 0)
        features = rough
    written = features.values[np.unique(features.parts.features)].tolist()
    objects = Counter(value for value in written if value not in (background, classes.ignore_index))
    frame = sample.frame if isinstance(sample.frame, MapFrame) else None
    crs = _crs_name(frame, log.item.path) if frame else ""
    if frame and not crs:
        log.totals["files_without_crs"] += 1
    grid = RecordedGrid(*sample.size, frame.transform if frame else None, sample.slide)
    if sample.slide:  # QuPath lays the shapes on the slide, and not on its smaller copy.
        points = features.parts.points * np.divide(sample.slide, sample.size)
        features = features._replace(parts=features.parts._replace(points=points))
    document = partial(_document, features, grid, frame, crs, classes.plain)
    return Written(drawn.counts, dict(objects), [document])


def _of_mask(mask: AnyMask, background: int | None) -> Features:
    """Each region is a feature, as in GDAL's own polygons of a mask."""
    values, starts, ends = _runs(mask, background)
    is_by_column = isinstance(mask, ColumnRuns)
    order = values.argsort(kind="stable")
    bounds = np.column_stack([starts[order], ends[order]]).reshape(-1)
    strips = _strips(values[order].astype(np.int64), bounds, mask.shape[0 if is_by_column else 1])
    parts = borders(strips)
    points = parts.points[:, ::-1] if is_by_column else parts.points
    return Features(
        parts._replace(points=points, features=np.arange(parts.total)), parts.features, {}
    )


def _runs(mask: AnyMask, background: int | None) -> tuple[Ints, Ints, Ints]:
    """The value, the start and the end of each that is not of the background."""
    if isinstance(mask, ColumnRuns):
        pieces = iter([(mask.values, mask.offsets[:-1], mask.offsets[1:])])
    else:
        found = ((top * mask.shape[1], find_runs(band)) for top, band in bands(as_rows(mask)))
        pieces = ((r.values, at + r.starts, at + r.starts + r.lengths) for at, r in found)
    kept = []
    for values, starts, ends in pieces:
        is_kept = (values != (-1 if background is None else background)) & (ends > starts)
        kept.append((values[is_kept], starts[is_kept], ends[is_kept]))
    values, starts, ends = map(np.concatenate, zip(*kept, strict=True))
    return values, starts, ends


def _strips(owners: Ints, bounds: Ints, length: int) -> Strips:
    """`bounds` are the starts and ends of runs that may touch, and may go on in the next line."""
    starts = bounds[::2]
    ends = bounds[1::2]
    goes_on = np.flatnonzero((starts[1:] == ends[:-1]) & (owners[1:] == owners[:-1]))
    owners = np.delete(owners, goes_on)
    bounds = np.delete(bounds, np.concatenate([2 * goes_on + 1, 2 * goes_on + 2]))
    crossed = (bounds[1::2] - 1) // length - bounds[::2] // length + 1
    return Strips(owners.repeat(crossed), *columns_of(bounds, length))


def _of_objects(sample: Sample, reading: Reading) -> Features:
    """In their drawing order. A shape keeps its vertices if they give it the same pixels."""
    size = sample.size
    classes = reading.classes
    stack = layers(sample.objects)
    drawn = list(each_spans([shape for _, shape in stack], size))
    order = [n for n in drawing_order(drawn, reading.labels.overlap or "order") if len(drawn[n])]
    kept = _with_vertices([shape for _, shape in stack], drawn, size)
    owners: list[Object] = []
    polygons: list[tuple[int, Polygon]] = []
    traced: dict[int, Spans] = {}
    if reading.unlabeled not in (None, classes.value(classes.background)):
        is_ignored = reading.unlabeled == classes.ignore_index
        owners.append(Object(IGNORE if is_ignored else reading.unlabeled or 0, []))
        traced[0] = uncovered(drawn, size)
    for _, group in groupby(order, key=lambda number: id(stack[number][0])):
        numbers = list(group)
        pixels = union([drawn[number] for number in numbers], size)
        # The polygons of one feature must not overlap.
        are_apart = not numbers[1:] or area(pixels) == sum(area(drawn[n]) for n in numbers)
        if are_apart and all(number in kept for number in numbers):
            polygons += ((len(owners), kept[number]) for number in numbers)
        else:
            traced[len(owners)] = pixels
        owners.append(stack[numbers[0]][0])

    own = gdal_rules.parts_of([polygon for _, polygon in polygons])
    own = own._replace(features=np.array([number for number, _ in polygons], np.int64))
    of_spans = np.array(list(traced), np.int64).repeat([len(s) // 2 for s in traced.values()])
    rest = borders(_strips(of_spans, np.concatenate([NO_SPANS, *traced.values()]), size[1]))
    parts = joined_parts(own, rest._replace(points=rest.points[:, ::-1]))
    return Features(
        parts.taken(parts.features.argsort(kind="stable")),
        np.array([classes.value(found.index) or 0 for found in owners], np.int64),
        {n: found.score for n, found in enumerate(owners) if found.score is not None},
    )


def _with_vertices(
    shapes: Sequence[Shape], drawn: Sequence[Spans], size: Size
) -> dict[int, Polygon]:
    kept = {}
    tried = {}
    for number, shape in enumerate(shapes):
        if isinstance(shape, Polygon) and shape.fill == GDAL and len(shape.rings) == 1:
            kept[number] = shape
        elif len(rings := outlines(shape)) == 1:
            tried[number] = Polygon(rings, GDAL)
    for number, spans in zip(tried, gdal_rules.polygons(list(tried.values()), size), strict=True):
        if np.array_equal(spans, drawn[number]):
            kept[number] = tried[number]
    return kept


def _roughened(parts: Parts, options: OutlineOptions, log: Log) -> Parts:
    areas = abs(parts.signed_areas())
    outer = parts.firsts[:-1]
    is_large = 2 * areas[outer] - np.add.reduceat(areas, outer) >= options.min_area
    if dropped := int((~is_large).sum()):
        log.totals["small_regions_dropped"] += dropped
    is_kept = (areas >= options.min_area) & is_large.repeat(np.diff(parts.firsts))
    bounds = zip(
        parts.starts[:-1][is_kept].tolist(), parts.starts[1:][is_kept].tolist(), strict=True
    )
    rings = [simplified(parts.points[start:end], options.simplify) for start, end in bounds]
    return Parts(
        np.concatenate([parts.points[:0], *rings]),
        offsets(np.fromiter(map(len, rings), np.int64)),
        offsets(np.add.reduceat(is_kept.astype(np.int64), outer)[is_large]),
        parts.kinds[is_large],
        parts.features[is_large],
    )


def _changed(before: Features, after: Features, size: Size, background: int) -> int:
    masks = []
    for parts, values, _ in (before, after):
        shapes = list(map(Bitmap, gdal_rules.each_part(parts, size)))
        # Here 0 stands for the pixels that no shape covers.
        own = (values[parts.features] ^ background).tolist()
        masks.append(paint_columns(shapes, own, size, "order"))
    return count_differing(*masks)


def _document(
    features: Features, grid: RecordedGrid, frame: MapFrame | None, crs: str, classes: Classes
) -> bytes:
    head: dict[str, Any] = {"type": "FeatureCollection"}
    if crs:
        head["crs"] = {"type": "name", "properties": {"name": crs}}
    head[GRID_KEY] = grid
    properties = {
        value: _properties(value, classes, is_on_map=frame is not None)
        for value in np.unique(features.values).tolist()
    }
    document = io.BytesIO()
    document.write(json_text.encode(head)[:-1] + b',"features":[')
    separator = b"\n"
    for number, polygons in _coordinates(features.parts, frame):
        own = properties[int(features.values[number])]
        if number in features.scores:
            score = {"score": features.scores[number]}
            own = own | (score if frame else {"measurements": score})
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
        if polygons[1:]:
            geometry = {"type": "MultiPolygon", "coordinates": polygons}
        feature = {"type": "Feature", "properties": own, "geometry": geometry}
        document.write(separator + json.encode(feature))
        separator = b",\n"
    document.write(b"\n]}\n")
    return document.getvalue()


def _crs_name(frame: MapFrame, path: str) -> str:
    """As GDAL writes it. It reads WKT there too."""
    crs = frame.crs
    if frame.has_crs and not crs:
        require_extra("geo", path, "lies on a map whose CRS has no EPSG code")
        system = rasterio_crs(frame, path)
        crs = system.to_wkt() if system else ""
    if crs == DEGREES:
        return "urn:ogc:def:crs:OGC:1.3:CRS84"
    return crs.replace("EPSG:", "urn:ogc:def:crs:EPSG::") if crs.startswith("EPSG:") else crs


def _properties(value: int, classes: Classes, *, is_on_map: bool) -> dict[str, Any]:
    name = classes.name_of(value)
    if is_on_map:
        return {"class": name, "index": value}
    # QuPath refuses a class without a color.
    return {"objectType": "annotation", QUPATH_CLASS: {"name": name, "color": classes.color(value)}}


def _coordinates(parts: Parts, frame: MapFrame | None) -> Iterator[tuple[int, list[Any]]]:
    """Each feature with its polygons. Outlines run counterclockwise, and holes the other way."""
    begins = [*run_starts(parts.features)[::_AT_ONCE].tolist(), parts.total]
    for begin, end in pairwise(begins):
        some = parts.taken(np.arange(begin, end))
        points = _rounded(some.points, frame).tolist()
        is_outline = np.zeros(len(some.starts) - 1, bool)
        is_outline[some.firsts[:-1]] = True
        is_turned = (some.signed_areas() > 0) != (is_outline ^ _mirrors(frame))
        rings = []
        for (start, stop), turns in zip(pairwise(some.starts.tolist()), is_turned, strict=True):
            ring = [*points[start:stop], points[start]]
            rings.append(ring[::-1] if turns else ring)
        polygons = [rings[first:last] for first, last in pairwise(some.firsts.tolist())]
        for first, last in pairwise([*run_starts(some.features).tolist(), some.total]):
            yield int(some.features[first]), polygons[first:last]


def _mirrors(frame: MapFrame | None) -> bool:
    a, b, _, d, e, _ = frame.transform if frame else (1, 0, 0, 0, 1, 0)
    return a * e < b * d


def _rounded(points: Floats, frame: MapFrame | None) -> NDArray[Any]:
    """To about a millionth of a pixel, which spares the digits that are only rounding errors."""
    if frame is None:
        return points if (points % 1).any() else points.astype(np.int64)
    side = min(frame.pixel_size)
    return on_map(points, frame.transform).round(6 - math.floor(math.log10(side)))

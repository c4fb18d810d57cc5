"""Writing YOLO's rows, so that Ultralytics draws the pixels that were meant."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
from msgspec import structs

from maskconv.dataset.items import Dataset
from maskconv.dataset.samples import Object, Sample
from maskconv.formats import outlining
from maskconv.formats.detections import detections
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Converted, Destination, Finished, Writing, Written
from maskconv.geometry.fills import DrawnOnce, each_spans, spans_of
from maskconv.geometry.outlines import joined_rings
from maskconv.geometry.rle import Ring
from maskconv.geometry.shapes import OPENCV, Bitmap, Polygon, Shape, outlines
from maskconv.geometry.spans import area, union
from maskconv.model import Size
from maskconv.palette.classes import Classes
from maskconv.rules.log import Log
from maskconv.rules.shapes import BAD_COORDINATE, report_cut_away

DATA_FILE = "data.yaml"
# Ultralytics cuts a coordinate down to a whole number, so one that is written on a pixel's edge
# can land in the pixel before. Other readers round, so it must stay short of the middle too.
_MARGIN = 0.05


def class_numbers(classes: Classes, _: object = None) -> dict[int, int]:
    """Each class's number in YOLO, by index. The background has none."""
    indices = (index for index in range(len(classes)) if index != classes.background)
    return {index: number for number, index in enumerate(indices)}


def write(sample: Sample, _: Destination, reading: Reading, writing: Writing, log: Log) -> Written:
    size = sample.size
    options = writing.options
    exact = detections(sample, reading, log)
    objects = outlining.without_specks(exact, size, options.min_area, log)
    objects = [structs.replace(o, parts=[_inside(p, size) for p in o.parts]) for o in objects]
    objects = outlining.as_polygons(objects, size, OPENCV, options.simplify, log)
    drawn = DrawnOnce(size, [part for found in exact for part in found.parts])
    numbered: list[tuple[int, Ring]] = []
    pixels: Counter[int] = Counter()
    rows: Counter[int] = Counter()
    written = []
    for found in objects:
        rings = _rings(found, drawn, log)
        # A crowd, or all of one class, is no single object. So each of its parts is one.
        if rings[1:] and not found.is_crowd and not sample.by_class:
            rings = [_as_one_ring(rings, size, log)]
        number = writing.classes.foreground_position(found.index)
        numbered += ((number, ring) for ring in rings)
        if rings:
            filled = list(each_spans([Polygon([ring], OPENCV) for ring in rings], size))
            pixels[found.index] += area(union(filled, size))
            written.append(Object(found.index, list(map(Bitmap, filled))))
            rows[found.index] += len(rings)
    # Another tool's polygon keeps its vertices, but YOLO fills and stacks it in its own way.
    if sample.mask is None or options.simplify or options.min_area:
        overlap = reading.labels.overlap or "order"
        meant = [Object(found.index, list(map(drawn.bitmap, found.parts))) for found in exact]
        outlining.count_changed(meant, written, size, overlap, log, "smallest")
    return Written(dict(pixels), dict(rows), [partial(_rows, numbered, size)])


def _inside(shape: Shape, size: Size) -> Shape:
    """YOLO has no place outside the photo, so a shape that reaches there is traced anew."""
    width, height = size
    rings = outlines(shape)
    if all(min(r) >= 0 and max(r[::2]) <= width and max(r[1::2]) <= height for r in rings):
        return shape
    spans = spans_of([shape], size)
    return Bitmap(spans, place=shape.place, layer=shape.layer) if len(spans) else shape


def _rings(found: Object, drawn: DrawnOnce, log: Log) -> list[Ring]:
    rings: list[Ring] = []
    for part in found.parts:
        if not len(drawn.bitmap(part).spans):
            report_cut_away([part], drawn.size, log)
        elif own := outlines(part):
            rings += own
        else:
            hint = "Leave out its specks with --min-area, or write another format."
            log.add(BAD_COORDINATE, "has too long an outline for a polygon", hint, part.place)
    if found.is_crowd:
        log.totals["crowds_written_as_objects"] += 1
    return rings


def _as_one_ring(rings: Sequence[Ring], size: Size, log: Log) -> Ring:
    """A row holds one outline."""
    log.totals["objects_bridged"] += 1
    # Where two parts overlap, a fill of one ring would leave a hole. Their union has none.
    parts = [Polygon([ring], OPENCV) for ring in rings]
    whole = spans_of(parts, size)
    if area(whole) < sum(map(area, each_spans(parts, size))):
        rings = outlines(outlining.traced(Bitmap(whole), size, OPENCV, 0, log)) or rings
    joined: Ring = joined_rings([np.reshape(ring, (-1, 2)) for ring in rings]).ravel().tolist()
    return joined


def _rows(numbered: Sequence[tuple[int, Ring]], size: Size) -> bytes:
    """Each ring after the number of its class."""
    rings = (ring for _, ring in numbered)
    points = np.fromiter(chain.from_iterable(rings), float).reshape(-1, 2)
    whole = np.floor(points)
    fractions = np.minimum((whole + (points - whole).clip(_MARGIN, 1 - _MARGIN)) / size, 1)
    word = f" %.{max(6, len(str(max(size))) + 2)}f"
    form = "".join(f"{number}{word * len(ring)}\n" for number, ring in numbered)
    return (form % tuple(fractions.reshape(-1).tolist())).encode()


def document_names(_: Dataset, __: Writing) -> list[str]:
    return [DATA_FILE]


def finish(converted: Converted, writing: Writing) -> Finished:
    notes = []
    if not writing.copies_photos:
        notes.append("YOLO needs the photos in `images`, beside `labels`: add --copy-images.")
    text = data_file(writing.splits, [row.name for row in writing.classes.foreground])
    return Finished({DATA_FILE: [text]} if converted.done else {}, notes)


def data_file(splits: Sequence[str], names: Sequence[str], **more: object) -> bytes:
    """It has no `path`, so that Ultralytics starts from the file's own folder."""
    import yaml  # Only now, since recognizing any dataset loads this module.

    folders = {split: f"images/{split}" for split in splits} or {"train": "images"}
    content = {**folders, **more, "names": dict(enumerate(names))}
    return yaml.safe_dump(content, allow_unicode=True, sort_keys=False).encode()

"""Writing COCO: each worker makes one image's annotations, and the parent joins them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from maskconv.dataset.items import Dataset
from maskconv.dataset.samples import Object, Sample
from maskconv.files import json_text
from maskconv.files.raster import TOO_MANY_PIXELS
from maskconv.formats import outlining
from maskconv.formats.detections import detections
from maskconv.formats.outlining import OutlineOptions
from maskconv.formats.reading import Reading
from maskconv.formats.writer import (
    Converted,
    Destination,
    Done,
    Finished,
    Writing,
    Written,
    on_file_names,
)
from maskconv.geometry.fills import spans_of
from maskconv.geometry.rle import (
    Filled,
    Ring,
    bounding_box,
    coordinate_fault,
    fill_each,
    measured,
    to_rle,
    unpacked,
)
from maskconv.geometry.shapes import PYCOCOTOOLS, Bitmap, Figure, Polygon, outlines
from maskconv.geometry.spans import area
from maskconv.messages import dimensions
from maskconv.model import Size
from maskconv.options import not_applicable, option
from maskconv.palette.classes import Classes
from maskconv.palette.rows import BAD_PALETTE
from maskconv.rules.log import Log
from maskconv.rules.shapes import report_cut_away


@dataclass(frozen=True)
class Numbering:
    remap_ids: bool = option(
        False, "Number COCO's categories without gaps.", needs="COCO as output"
    )
    first_id: int = option(
        0,
        "Start those category ids at 0, which is the default, or at 1.",
        "0|1",
        type=int,
        choices=(0, 1),
        needs="COCO as output",
    )


@dataclass(frozen=True)
class Options(OutlineOptions, Numbering):
    pass


class _Annotation(NamedTuple):
    of: Object
    area: int
    bbox: list[float]
    segmentation: Any
    filled: Filled | None = None  # the pixels of its polygons, if it has some


def category_ids(classes: Classes, options: Numbering) -> dict[int, int]:
    """Each class's category id, by index, in the order of the ids. The background has none."""
    indices = (row.index or 0 for row in classes.foreground)
    ids = {index: _category_id(index, classes, options) for index in indices}
    if len(set(ids.values())) < len(ids):
        message = "a row without `id` would get its position, which is another row's id"
        raise BAD_PALETTE.error("", message, "Give every row an `id`, or add --remap-ids.")
    return dict(sorted(ids.items(), key=lambda pair: pair[1]))


def _category_id(index: int, classes: Classes, options: Numbering) -> int:
    position = classes.foreground_position(index)
    if options.remap_ids:
        return options.first_id + position
    listed = classes.by_index[index].id
    return position + 1 if listed is None else listed


def prepare(classes: Classes, options: Numbering) -> Classes:
    if options.first_id and not options.remap_ids:
        raise not_applicable("first_id", "--remap-ids")
    category_ids(classes, options)
    return classes


def document_names(_: Dataset, writing: Writing) -> list[str]:
    return [f"{name}.json" for name in writing.splits or ["annotations"]]


def write(sample: Sample, _: Destination, reading: Reading, writing: Writing, log: Log) -> Written:
    if sample.size[0] * sample.size[1] >= 2**31:  # pycocotools counts pixels in 32 bits.
        message = f"is {dimensions(sample.size)}, which is too large for COCO"
        raise TOO_MANY_PIXELS.error(log.item.path, message, "Cut it, as with --tile 1024.")
    exact = detections(sample, reading, log)
    objects = _outlined(exact, sample.size, writing.options, log)
    annotations = list(_annotations(objects, sample.size, log))
    overlap = reading.labels.overlap or "order"
    is_rough = writing.options.simplify or writing.options.min_area
    if is_rough or (sample.mask is None and _may_be_drawn_otherwise(exact, overlap)):
        written = list(_as_read(annotations, sample.size))
        outlining.count_changed(exact, written, sample.size, overlap, log, "smallest")
    elif writing.options.changes_shapes:
        log.totals["pixels_changed"] += 0
    pixels: Counter[int] = Counter()
    for annotation in annotations:
        pixels[annotation.of.index] += annotation.area
    ids = {index: _category_id(index, writing.classes, writing.options) for index in pixels}
    share = tuple(_encode(annotation, ids[annotation.of.index]) for annotation in annotations)
    return Written(dict(pixels), dict(Counter(a.of.index for a in annotations)), share=share)


def _may_be_drawn_otherwise(objects: Sequence[Object], overlap: str) -> bool:
    """Another tool's polygon keeps its vertices, but COCO fills and stacks it in its own way."""
    if objects[1:] and overlap != "smallest":
        return True
    parts = (part for found in objects for part in found.parts if outlines(part))
    return not all(isinstance(part, Polygon) and part.fill == PYCOCOTOOLS for part in parts)


def _as_read(annotations: Sequence[_Annotation], size: Size) -> Iterator[Object]:
    """With the pixels that a reader of the file gets."""
    of_polygons = iter(
        unpacked([annotation.filled for annotation in annotations if annotation.filled])
    )
    for annotation in annotations:
        spans = next(of_polygons) if annotation.filled else spans_of(annotation.of.parts, size)
        yield Object(annotation.of.index, [Bitmap(spans)])


def _encode(annotation: _Annotation, category_id: int) -> bytes:
    fields = {
        "category_id": category_id,
        "segmentation": annotation.segmentation,
        "area": annotation.area,
        "bbox": annotation.bbox,
        "iscrowd": int(annotation.of.is_crowd),
    }
    return json_text.encode(fields)


def _annotations(objects: Sequence[Object], size: Size, log: Log) -> Iterator[_Annotation]:
    every_ring = list(map(_rings, objects))
    fills = fill_each([rings for rings in every_ring if rings], size)
    polygons = zip(fills, measured(fills), strict=True)
    for instance, rings in zip(objects, every_ring, strict=True):
        filled, (pixels, box) = next(polygons) if rings else (None, (0, []))
        if pixels:
            yield _Annotation(instance, pixels, box, rings, filled)
        elif len(spans := spans_of(instance.parts, size)):
            yield _Annotation(instance, area(spans), bounding_box(spans, size), to_rle(spans, size))
        else:
            report_cut_away(instance.parts, size, log)


def _rings(found: Object) -> list[Ring]:
    """There are none unless polygons can describe every part."""
    rings: list[Ring] = []
    for part in found.parts:
        own = outlines(part)
        # The reader has seen a polygon's points, but not the outline that a circle is given.
        if not own or (isinstance(part, Figure) and coordinate_fault(own[0])):
            return []
        rings += own
    return rings


def _outlined(exact: list[Object], size: Size, options: Options, log: Log) -> list[Object]:
    if not options.changes_shapes:
        return exact
    objects = outlining.without_specks(exact, size, options.min_area, log)
    if not options.wants_polygons:
        return objects
    return outlining.as_polygons(objects, size, PYCOCOTOOLS, options.simplify, log)


def finish(converted: Converted, writing: Writing) -> Finished:
    names = document_names(converted.dataset, writing)
    splits = writing.splits or [None]
    documents = {
        name: document(converted.of_split(split), writing)
        for name, split in zip(names, splits, strict=True)
    }
    return Finished(documents if converted.done else {}, [on_file_names(converted, writing)])


def document(images: Sequence[Done], writing: Writing) -> Iterator[bytes]:
    """A whole file, in pieces."""
    ids = category_ids(writing.classes, writing.options)
    names = {number: writing.classes.by_index[index].name for index, number in ids.items()}
    return document_of(images, range(1, len(images) + 1), names)


def image_entry(image_id: int, image: Done) -> dict[str, Any]:
    width, height = image.size
    name = image.destination.photo_name
    return {"id": image_id, "file_name": name, "width": width, "height": height}


def document_of(
    images: Sequence[Done], image_ids: Sequence[int], names: Mapping[int, str]
) -> Iterator[bytes]:
    """`names` are those of the categories, by their ids."""
    numbered = list(zip(image_ids, images, strict=True))
    head = {
        "info": {},  # pycocotools 2.0.9 cannot load results without it.
        "licenses": [],
        "categories": [
            {"id": number, "name": name, "supercategory": ""} for number, name in names.items()
        ],
        "images": [image_entry(number, image) for number, image in numbered],
    }
    yield json_text.encode(head)[:-1] + b',"annotations":['
    number = 0  # The first is 1: pycocotools scores a match with id 0 as a miss.
    for image_id, image in numbered:
        pieces: list[bytes] = []
        for fields in image.share:
            number += 1
            separator = b",\n" if number > 1 else b"\n"
            pieces += separator, b'{"id":%d,"image_id":%d,' % (number, image_id), fields[1:]
        yield b"".join(pieces)
    yield b"\n]}\n"

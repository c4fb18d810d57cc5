"""Writing labelme JSON: polygons where they are exact, and `mask` shapes elsewhere."""

from __future__ import annotations

import base64
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from maskconv.files import json_text, png
from maskconv.files.listing import join, relative
from maskconv.formats.drawing import Drawn, draw, overlap_of
from maskconv.formats.rgb import to_colors
from maskconv.geometry.paint import drawing_order
from maskconv.geometry.regions import center_outline, regions
from maskconv.geometry.shapes import Shape, each_spans
from maskconv.geometry.spans import Patch, from_patch, to_patch
from maskconv.job import Job, Log, Product, Sample
from maskconv.model import Size
from maskconv.palette.classes import unlabeled_value
from maskconv.palette.rows import IGNORE_NAME
from maskconv.rules.labels import is_dropped

_VERSION = "5.5.0"  # A labelme that has `mask` shapes.


def write(sample: Sample, job: Job, log: Log) -> Product:
    drawn = draw(sample, job, log)
    folder = os.path.dirname(join(job.out, log.item.key))
    photo = sample.photo if sample.photo and os.path.isfile(sample.photo) else None
    if job.source == "labelme":
        document, objects = _relabeled(job, log), drawn.objects
    else:
        layers = list(_layers(sample, drawn, job))
        objects = dict(Counter(value for value, _ in layers))
        # labelme opens no file without a picture, so the colored mask stands in for the photo.
        picture = None if photo else png.encode(to_colors(drawn.mask, job.classes.colormap))
        document = {
            "version": _VERSION,
            "flags": {},
            "shapes": list(_shapes(layers, sample.size, job)),
            "imagePath": os.path.basename(sample.photo or f"{log.item.key}.png"),
            "imageData": picture and base64.b64encode(picture).decode(),
            "imageHeight": sample.size[1],
            "imageWidth": sample.size[0],
        }
    if photo:
        document["imagePath"] = relative(photo, folder)
    data = msgspec.json.format(json_text.encode(document), indent=2) + b"\n"
    return Product(drawn.counts, objects, data)


def _name(value: int | None, job: Job) -> str:
    is_class = value is not None and 0 <= value < len(job.classes)
    return job.classes.by_index[value or 0].name if is_class else IGNORE_NAME


def _relabeled(job: Job, log: Log) -> dict[str, Any]:
    """The source file, with each label replaced by its class's name."""
    path = log.item.path
    document: dict[str, Any] = json_text.plain(
        json_text.read_json(path, job.options.encoding), path
    )
    document["shapes"] = [
        shape | {"label": _name(job.classes.index_of(str(shape["label"])), job)}
        for shape in document["shapes"] or ()
        if not is_dropped(str(shape["label"]), job)
    ]
    return document


def _layers(sample: Sample, drawn: Drawn, job: Job) -> Iterator[tuple[int, Patch]]:
    """Each object's value and pixels, bottom first."""
    background = job.classes.value(job.classes.background)
    unlabeled = unlabeled_value(job.classes, job.options.unlabeled)
    if sample.mask is not None or overlap_of(job) == "ignore" or unlabeled != background:
        yield from regions(drawn.mask, drawn.counts.keys() - {background})
        return
    objects = list(each_spans(sample.shapes, sample.size))
    for number in drawing_order(objects, overlap_of(job)):
        if len(objects[number]):
            value = job.classes.value(sample.shapes[number].index) or 0
            yield value, to_patch(objects[number], sample.size)


def _shapes(layers: list[tuple[int, Patch]], size: Size, job: Job) -> Iterator[dict[str, Any]]:
    polygons = [Shape(value, "", "polygon", center_outline(patch)) for value, patch in layers]
    redrawn = each_spans([polygon for polygon in polygons if len(polygon.points) >= 3], size)
    for (value, patch), polygon in zip(layers, polygons, strict=True):
        shape: dict[str, Any] = {
            "label": _name(value, job),
            "points": polygon.points,
            "group_id": None,
            "description": "",
            "shape_type": "polygon",
            "flags": {},
            "mask": None,
        }
        if len(polygon.points) < 3 or not np.array_equal(next(redrawn), from_patch(patch, size[1])):
            height, width = patch.pixels.shape
            shape["points"] = [(patch.x, patch.y), (patch.x + width - 1, patch.y + height - 1)]
            shape["shape_type"] = "mask"
            shape["mask"] = base64.b64encode(png.encode(patch.pixels.astype(np.uint8))).decode()
        yield shape

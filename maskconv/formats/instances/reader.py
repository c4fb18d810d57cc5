"""One instance mask as objects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Object, Sample
from maskconv.files.images import read_raster
from maskconv.formats.entries import only_label
from maskconv.formats.instances.listing import TABLE, Content
from maskconv.formats.masks import meaning, rgb
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.masks.values import UNKNOWN_ID, stored_values
from maskconv.formats.reading import Reading, class_of, with_classes
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import Spans, area, by_value
from maskconv.messages import count, dimensions
from maskconv.model import Size
from maskconv.palette.presets import PRESETS
from maskconv.palette.rows import IGNORE_NAME
from maskconv.pixels.lookup import packed_colors
from maskconv.rules.log import Log
from maskconv.rules.photos import SIZE_MISMATCH

IGNORED = 65535  # in the masks that maskconv writes
_FIRST_THING = 24  # From this id on, Cityscapes tells objects apart, or marks them as a group.

Found = tuple[int, str, Spans, bool]  # its number, its label, its pixels, and if it is a crowd


def read(item: Item, reading: Reading, log: Log) -> Sample:
    content: Content = item.content
    raster = read_raster(item.path, reading.decoding.max_pixels)
    if content.kind == "twin" and raster.pixels.ndim == 3 and not raster.lossy:
        values = packed_colors(*colors_of(raster, item.path)) & 0xFFFFFF  # CVAT's are colors.
    elif (stored := stored_values(raster, log, checking=reading.checking)) is not None:
        values = stored
    else:
        return Sample(raster.size)
    if content.kind == "twin":
        found = _with_twin(values, item.more_files[0], raster.size, reading, log)
    elif content.kind == "packed":
        found = _packed(by_value(values), log)
    else:
        found = _numbered(by_value(values), content, reading, log)
    objects = []
    for number, label, spans, is_crowd in found:
        place = f"object {number}"
        if (index := class_of(label, place, reading, log, is_crowd=is_crowd)) is not None:
            objects.append(Object(index, [Bitmap(spans, place=place)], label, is_crowd))
    return Sample(raster.size, objects=objects)


@cache
def _cityscapes_names() -> dict[int | None, str]:
    return {row.id: row.name for row in PRESETS["cityscapes"]()}


def _packed(pixels: dict[int, Spans], log: Log) -> Iterator[Found]:
    for value, spans in pixels.items():
        label_id = value if value < 1000 else value // 1000
        if name := _cityscapes_names().get(label_id):
            yield value, name, spans, _FIRST_THING <= value < 1000
        else:
            message = f"holds {value} ({count(area(spans), 'pixel')}), which is no Cityscapes id"
            log.add(UNKNOWN_ID, message, "Use the file as Cityscapes publishes it.", values=[value])


def _numbered(
    pixels: dict[int, Spans], content: Content, reading: Reading, log: Log
) -> Iterator[Found]:
    pixels.pop(0, None)
    for value, spans in pixels.items():
        if value < 0 or (value == IGNORED and content.kind == "listed"):
            yield value, IGNORE_NAME, spans, False
        elif content.kind == "plain":
            yield value, only_label(reading.classes), spans, False
        elif value <= len(content.labels):
            yield value, content.labels[value - 1], spans, False
        else:
            message = f"holds {value} ({count(area(spans), 'pixel')}), which {TABLE} does not list"
            log.add(UNKNOWN_ID, message, "Add its class to that file.", values=[value])


def _with_twin(
    values: NDArray[Any], path: str, size: Size, reading: Reading, log: Log
) -> Iterator[Found]:
    """Each pixel keeps its class, so an object that lies on two classes becomes two objects."""
    twin_log, classes = Log(Item(path)), reading.classes.of_source
    labels = replace(reading.labels, unknown="error", unlabeled=None)
    as_masks = with_classes(
        replace(reading, purpose="draw", options=rgb.Options(), labels=labels), classes
    )
    twin = meaning.read_by_what_fits(Item(path), as_masks, twin_log)
    if twin.size != size or twin.mask is None:
        message = f"is {dimensions(size)}, but {path} is {dimensions(twin.size)}"
        raise SIZE_MISMATCH.error(log.item.path, message, "Use the two masks that belong together.")
    for pair, spans in by_value(values.astype(np.int64) << 8 | twin.mask).items():
        number, value = divmod(pair, 256)
        if value != classes.background:
            yield number, classes.name_of(value), spans, False

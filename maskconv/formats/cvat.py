"""CVAT for images 1.1, drawn as CVAT's own export of segmentation masks draws it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Object, Sample
from maskconv.dataset.splits import split_named
from maskconv.files.json_text import BAD_FIELD
from maskconv.files.raster import require_size
from maskconv.files.xml_tree import Element, parse_xml
from maskconv.formats import entries
from maskconv.formats.format import Candidate, Format, Holds
from maskconv.formats.label_files import Listing, item_for, open_files, palette_of_files
from maskconv.formats.reading import Reading, Request, class_of, size_of
from maskconv.formats.unsupported import UNSUPPORTED_FORMAT
from maskconv.geometry.fills import ellipse_with_opencv, spans_of
from maskconv.geometry.shapes import PYCOCOTOOLS, Bitmap, Shape, corners, ring_of, turned
from maskconv.geometry.spans import Patch, area, clipped
from maskconv.messages import some
from maskconv.model import Rule, Size
from maskconv.palette.rows import whole_number
from maskconv.palette.tool_tables import xml_rows
from maskconv.rules.log import Log
from maskconv.runner.mapping import Runner

MIXED_GROUP = Rule(
    "mixed-group",
    "warning",
    "Shapes with different labels are in one CVAT group. In CVAT's own masks, they all get the "
    "label of the largest shape. maskconv does the same.",
)

_WITHOUT_AREA = {"polyline": "line", "points": "set of points", "skeleton": "skeleton"}


class _Entry(NamedTuple):
    kind: str
    line: int
    fields: dict[str, str]


class _Content(NamedTuple):
    width: int | None
    height: int | None
    entries: list[_Entry]


def recognize(file: Candidate) -> bool:
    return re.search(r"<annotations[\s>]", file.text[:4096]) is not None


def open_dataset(folder: Folder, request: Request, _: Runner) -> Dataset:
    return open_files(folder, (".xml",), "a CVAT file", _list_file, request)


def _list_file(file: Candidate) -> Listing | None:
    root = parse_xml(file.text, file.path)
    if root.tag != "annotations":
        return None
    if tracks := root.named("track"):
        hint = 'Export the task again, in the format "CVAT for images 1.1".'
        message = "is a CVAT for video file, whose shapes are tracks"
        raise UNSUPPORTED_FORMAT.error(file.path, message, hint, f"line {tracks[0].line}")
    items = [_item(image, file.path) for image in root.named("image")]
    drawn = (entry for item in items for entry in item.content.entries)
    labels = [entry.fields.get("label", "") for entry in drawn if entry.kind not in _WITHOUT_AREA]
    return Listing(items, list(filter(None, labels)), xml_rows(root) if root.named("meta") else ())


def _item(image: Element, path: str) -> Item:
    name = image.attributes.get("name")
    subset = image.attributes.get("subset", "")
    if not name:
        hint = "Export the file again."
        raise BAD_FIELD.error(path, "has an image without a `name`", hint, f"line {image.line}")
    shapes = [_Entry(e.tag, e.line, e.attributes) for e in image.children if e.tag != "tag"]
    width, height = (whole_number(image.attributes.get(side)) for side in ("width", "height"))
    item = item_for(path, name, _Content(width, height, shapes), (f"images/{subset}", "images"))
    if subset in ("", "default"):
        return item
    # Two subsets of a project may have photos of one name.
    split = split_named(subset)
    return item._replace(key=f"{split or subset}/{item.key}", split=split)


def read(item: Item, reading: Reading, log: Log) -> Sample:
    content: _Content = item.content
    size = size_of(item, reading, content.width, content.height)
    alone: list[Object] = []
    groups: dict[str, list[Object]] = {}
    # At one z_order, CVAT draws the turned boxes after the other shapes, and the groups last.
    for entry in sorted(content.entries, key=_is_turned_box):
        with entries.reported(log):
            if found := _object(entry, size, reading, log):
                group = entry.fields.get("group_id") or "0"
                (alone if group == "0" else groups.setdefault(group, [])).append(found)
    return Sample(size, objects=[*alone, *(_merged(own, size, log) for own in groups.values())])


def _is_turned_box(entry: _Entry) -> bool:
    return entry.kind == "box" and entry.fields.get("rotation", "0").strip("0.") != ""


def _object(entry: _Entry, size: Size, reading: Reading, log: Log) -> Object | None:
    label = entry.fields.get("label", "")
    place = f"line {entry.line} {label!r}"
    if entry.kind in _WITHOUT_AREA:
        entries.report_no_area(_WITHOUT_AREA[entry.kind], place, log)
        return None
    index = class_of(label, place, reading, log)
    if index is None or not (shape := _shape(entry, place, size, reading, log)):
        return None
    (layer,) = entries.checked_numbers([entry.fields.get("z_order", 0)], place, log)
    return Object(index, [structs.replace(shape, layer=layer)], label)


def _shape(entry: _Entry, place: str, size: Size, reading: Reading, log: Log) -> Shape | None:
    def numbers(names: str) -> list[float]:
        fields = {"rotation": "0", **entry.fields}
        return entries.checked_numbers(map(fields.get, names.split()), place, log)

    if entry.kind == "ellipse":
        x, y, across, down, degrees = numbers("cx cy rx ry rotation")
        spans = ellipse_with_opencv((x, y), (abs(across), abs(down)), degrees, size)
        return Bitmap(spans, place=place)
    if entry.kind == "mask":
        box = [int(number) for number in numbers("left top width height")]
        patch = _patch(entry.fields.get("rle", ""), box, place, reading, log)
        return Bitmap(clipped(patch, size), place=place)
    if entry.kind == "box":
        left, top, right, bottom, degrees = numbers("xtl ytl xbr ybr rotation")
        points = corners((left, top, right, bottom))
        center = (left + right) / 2, (top + bottom) / 2
        ring = ring_of(turned(points, center, degrees) if degrees else points)
    elif entry.kind == "polygon":
        pairs = filter(None, entry.fields.get("points", "").split(";"))
        ring = entries.checked_numbers(
            (n for p in pairs for n in p.partition(",")[::2]), place, log
        )
    else:
        raise entries.unsupported(entry.kind, place, log)
    return entries.polygon_of(np.around(ring, 2).tolist(), PYCOCOTOOLS, place, size, reading, log)


def _patch(rle: str, box: Sequence[int], place: str, reading: Reading, log: Log) -> Patch:
    """The runs go along the rows of the box, and the first is background."""
    left, top, width, height = box
    require_size((width, height), reading.decoding.max_pixels, log.item.path, place)
    words = [word.strip() for word in rle.split(",")]
    runs = [int(word) if word.isdecimal() and len(word) < 15 else -1 for word in words]
    if min(*runs, width, height) < 0 or sum(runs) != width * height:
        message = f"its `rle` is not a list of runs that fill its box of {width}x{height}"
        raise BAD_FIELD.error(log.item.path, message, "Export the file again.", place)
    return Patch(left, top, (np.arange(len(runs)) % 2 == 1).repeat(runs).reshape(height, width))


def _merged(members: Sequence[Object], size: Size, log: Log) -> Object:
    largest = max(members, key=lambda found: area(spans_of(found.parts, size)))
    if others := [member.parts[0].place for member in members if member.index != largest.index]:
        message = f"is the largest shape of a group, and gives its label to {some(others)}"
        hint = "If they are different classes, ungroup them in CVAT and export again."
        log.add(MIXED_GROUP, message, hint, largest.parts[0].place)
    layer = largest.parts[0].layer
    parts = [structs.replace(member.parts[0], layer=layer) for member in members]
    return structs.replace(largest, parts=parts)


FORMAT = Format(
    title="CVAT file",
    holds=Holds(one_file=True, class_table=True),
    suffixes=(".xml",),
    recognize=recognize,
    open=open_dataset,
    palette=palette_of_files,
    read=read,
)

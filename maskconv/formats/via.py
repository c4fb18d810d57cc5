"""The JSON of the VGG Image Annotator, versions 1 and 2. It draws no masks of its own."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Object, Sample
from maskconv.files.json_text import BAD_FIELD, decode, member
from maskconv.files.listing import size_of_file
from maskconv.formats import entries
from maskconv.formats.format import Candidate, Format, Holds
from maskconv.formats.label_files import Listing, item_for, open_files, palette_of_files
from maskconv.formats.reading import AttributeOptions, Reading, Request, size_of
from maskconv.geometry import skimage_rules
from maskconv.geometry.shapes import PYCOCOTOOLS, SKIMAGE, Bitmap, Shape, corners, ring_of
from maskconv.messages import dimensions, near_match, shorten, some
from maskconv.model import Size
from maskconv.options import BAD_OPTION
from maskconv.questions import Answer, Question
from maskconv.rules.log import Log
from maskconv.rules.photos import SIZE_MISMATCH
from maskconv.runner.mapping import Runner

_PROJECT = "_via_img_metadata"
_LEEWAY = 1.1  # A shape may reach a little beyond its photo.
_WITHOUT_AREA = {"point": "point", "polyline": "line"}


class _Region(Struct):
    shape_attributes: dict[str, Any]
    region_attributes: dict[str, Any] | None = None


class _Image(Struct):
    filename: str
    regions: list[_Region] | dict[str, _Region] | None = None
    size: Any = None  # of the photo's file, in bytes

    def listed(self) -> list[_Region]:
        return list(self.regions.values() if isinstance(self.regions, dict) else self.regions or ())


class _Entry(NamedTuple):
    shape: dict[str, Any]
    labels: list[str] | None  # None where no region of the file has a class


class _Content(NamedTuple):
    entries: list[_Entry]
    photo_bytes: int  # 0 if it is not recorded


def recognize(file: Candidate) -> bool:
    top = file.json
    if not isinstance(top, dict) or not top:
        return False
    if _PROJECT in top:
        return True
    first = next(iter(top.values()))
    if bytes(memoryview(first)[:1]) != b"{":
        return False
    return decode(first, dict[str, Raw], file.path, "").keys() >= {"filename", "regions"}


def open_dataset(folder: Folder, request: Request, _: Runner) -> Dataset:
    list_file = partial(_list_file, request.options.class_attribute)
    return open_files(folder, (".json",), "a VIA file", list_file, request)


def _list_file(chosen: str | None, file: Candidate) -> Listing | None:
    top = file.json
    path = file.path
    if not isinstance(top, dict) or not recognize(file):
        return None
    raws = (member(top, _PROJECT, dict[str, Raw], path) or {}) if _PROJECT in top else top
    images = [decode(raw, _Image, path, f"image {key}") for key, raw in raws.items()]
    attribute = _class_attribute([r for image in images for r in image.listed()], chosen, path)
    items = []
    labels = []
    for image in images:
        content = []
        for region in image.listed():
            own = _values((region.region_attributes or {}).get(attribute)) if attribute else None
            content.append(_Entry(region.shape_attributes, own))
            if str(region.shape_attributes.get("name")) not in _WITHOUT_AREA:
                labels += [entries.UNNAMED] if own is None else own
        photo_bytes = int(image.size) if re.fullmatch("[0-9]{1,15}", str(image.size)) else 0
        items.append(item_for(path, image.filename, _Content(content, photo_bytes)))
    notes = [f"The classes of {path} are its attribute {attribute!r}."] if attribute else []
    return Listing(items, labels, notes=notes)


def _values(value: object) -> list[str]:
    """Text, or the ticked ones of some boxes."""
    if isinstance(value, Mapping):
        return [name for name, is_ticked in value.items() if is_ticked]
    return [] if value is None or not str(value).strip() else [str(value)]


def _class_attribute(regions: Sequence[_Region], chosen: str | None, path: str) -> str | None:
    examples = {
        name: values[0]
        for region in regions
        for name, value in (region.region_attributes or {}).items()
        if (values := _values(value))
    }
    if chosen in examples or (chosen is None and len(examples) < 2) or not regions:
        return chosen or next(iter(examples), None)
    message = "has several region attributes that may hold the class"
    if chosen is not None:
        message = f"has no region attribute {chosen!r}"
    listed = some((f"{n!r} (such as {shorten(v, 30)!r})" for n, v in examples.items()), 12)
    hint = f"{near_match(chosen or '', examples)}Name one with --class-attribute: {listed}."
    if not examples:
        raise BAD_OPTION.error(path, message, "Leave out --class-attribute.")
    answers = [Answer({"class_attribute": name}) for name in examples]
    raise Question(BAD_OPTION.at(path, message, hint), hint, answers[:12])


def read(item: Item, reading: Reading, log: Log) -> Sample:
    content: _Content = item.content
    size = size_of(item, reading)
    _require_labeled_photo(item, size)
    objects = []
    for number, entry in enumerate(content.entries, 1):
        kind = str(entry.shape.get("name"))
        place = f"region {number}"
        if kind in _WITHOUT_AREA:
            entries.report_no_area(_WITHOUT_AREA[kind], place, log)
            continue
        with entries.reported(log):
            labels = [entries.only_label(reading.classes)] if entry.labels is None else entry.labels
            label, index = entries.one_class(labels, place, reading, log)
            if index is not None and (shape := _shape(entry.shape, place, size, reading, log)):
                objects.append(Object(index, [shape], label))
    return Sample(size, objects=objects)


def _require_labeled_photo(item: Item, size: Size) -> None:
    """VIA records no width or height. Another file may be the same picture, if its shapes fit."""
    content: _Content = item.content
    photo = item.photo.path
    if not photo or content.photo_bytes in (0, size_of_file(photo)):
        return
    for axis, side in zip("xy", size, strict=True):
        reach = max((_reach(entry.shape, axis) for entry in content.entries), default=0)
        if reach > _LEEWAY * side:
            message = (
                f"has shapes up to {axis}={reach:.0f}, but {photo} is {dimensions(size)}, and is "
                "not the file that was labeled"
            )
            hint = (
                "Name the folder of the original photos with --images. If all photos were resized, "
                "the labels of the others do not fit either."
            )
            raise SIZE_MISMATCH.error(item.path, message, hint)


def _reach(shape: Mapping[str, Any], axis: str) -> float:
    points = shape.get(f"all_points_{axis}")
    values = points if isinstance(points, list) else [shape.get(axis), shape.get(f"c{axis}")]
    numbers = (value for value in values if isinstance(value, int | float))
    return max((value for value in numbers if value < 1e9), default=0)  # The rest is damage.


def _shape(
    fields: Mapping[str, Any], place: str, size: Size, reading: Reading, log: Log
) -> Shape | None:
    def numbers(names: str) -> list[float]:
        return entries.checked_numbers(map({"theta": 0, **fields}.get, names.split()), place, log)

    kind = fields.get("name")
    if kind in ("circle", "ellipse"):
        radii = "r r" if kind == "circle" else "rx ry"
        x, y, across, down, theta = numbers(f"cx cy {radii} theta")
        return Bitmap(skimage_rules.ellipse((x, y), (across, down), theta, size), place=place)
    if kind == "rect":  # By this rule it has its width times its height in pixels.
        x, y, width, height = numbers("x y width height")
        box = ring_of(corners((x, y, x + width, y + height)))
        return entries.polygon_of(box, PYCOCOTOOLS, place, size, reading, log)
    if kind != "polygon":
        raise entries.unsupported(kind, place, log)
    xs = fields.get("all_points_x")
    ys = fields.get("all_points_y")
    if not isinstance(xs, list) or not isinstance(ys, list) or len(xs) != len(ys):
        message = "its all_points_x and all_points_y are not two lists of one length"
        raise BAD_FIELD.error(log.item.path, message, "Redraw the shape.", place)
    ring = entries.checked_numbers(ring_of(list(zip(xs, ys, strict=True))), place, log)
    return entries.polygon_of(ring, SKIMAGE, place, size, reading, log)


FORMAT = Format(
    title="VIA file",
    holds=Holds(one_file=True),
    suffixes=(".json",),
    recognize=recognize,
    open=open_dataset,
    palette=palette_of_files,
    read=read,
    options=AttributeOptions,
)

"""Label Studio's JSON export: polygons, boxes, ellipses, brushes and bitmasks."""

from __future__ import annotations

import math
import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from msgspec import Raw, Struct, field
from numpy.typing import NDArray

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.photos import is_address, recorded_photo
from maskconv.dataset.reach import Reach, named_photo
from maskconv.dataset.samples import Object, Sample
from maskconv.files.embedded import from_base64
from maskconv.files.json_text import BAD_FIELD, decode, encode
from maskconv.files.listing import IMAGE_SUFFIXES, list_files, with_suffix
from maskconv.files.xml_tree import parse_xml
from maskconv.formats import entries
from maskconv.formats.format import Candidate, Format, Holds
from maskconv.formats.label_files import Listing, item_for, open_files, palette_of_files
from maskconv.formats.reading import Reading, Request, SizeOptions, size_of
from maskconv.geometry import skimage_rules
from maskconv.geometry.shapes import PYCOCOTOOLS, Bitmap, Shape, corners, ring_of, turned
from maskconv.geometry.spans import Patch, from_patch
from maskconv.messages import count, dimensions, some
from maskconv.model import LabelError, Size
from maskconv.options import BAD_OPTION, option
from maskconv.palette.rows import Row
from maskconv.palette.tool_tables import xml_rows
from maskconv.questions import Answer, Question
from maskconv.rules.log import Log
from maskconv.rules.shapes import UNKNOWN_SIZE
from maskconv.runner.mapping import Runner

WITHOUT_AREA = "keypoint"
_SHAPES = ("polygon", "rectangle", "ellipse", "brush", "magicwand", "bitmask", "vector")
_KINDS = (*_SHAPES, WITHOUT_AREA)
# A result of the type `labels` may be a shape itself. Then one of these keys tells its kind.
_KIND_BY_KEY = {
    "points": "polygon",
    "rle": "brush",
    "imageDataURL": "bitmask",
    "vertices": "vector",
    "radiusX": "ellipse",
    "height": "rectangle",
    "x": WITHOUT_AREA,
}
_UPLOAD_FOLDER = re.compile(r"(^|/)upload/(\d+/)?[^/]+$")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


@dataclass(frozen=True)
class Options(SizeOptions):
    annotator: str | None = option(
        None,
        "Take this person's labels, if several people labeled one photo in Label Studio.",
        "ID",
        parse=lambda given: None if given is None else str(given),
        needs="Label Studio's labels as input",
    )


class _Result(Struct):
    type: str = ""
    id: Any = None
    value: dict[str, Raw] = {}
    original_width: int | None = None
    original_height: int | None = None
    to_name: Any = None  # the view that it was drawn in
    item_index: Any = None  # the photo, where that view has several

    @property
    def kind(self) -> str:
        if self.type == "labels":
            return next((kind for key, kind in _KIND_BY_KEY.items() if key in self.value), "")
        return self.type.removesuffix("labels")


class _Annotation(Struct):
    result: list[_Result] = []
    completed_by: Any = None
    was_cancelled: bool | None = None

    def names(self) -> list[str]:
        """Its author's id, and the email address if the file has it."""
        by = self.completed_by
        known = [by.get("id"), by.get("email")] if isinstance(by, dict) else [by]
        return [str(name) for name in known if name is not None]


class _Task(Struct):
    id: Any = None
    data: dict[str, Any] | None = None
    file_upload: str | None = None
    annotations: list[_Annotation] | None = None
    completions: list[_Annotation] | None = None

    def finished(self) -> list[_Annotation]:
        annotations = self.annotations or self.completions or ()
        return [annotation for annotation in annotations if not annotation.was_cancelled]


class Region(NamedTuple):
    place: str
    kind: str
    labels: list[str]
    value: bytes  # JSON, which a worker parses


class Content(NamedTuple):
    sizes: list[tuple[int, int]]  # each that its results record
    regions: list[Region]


def recognize(file: Candidate) -> bool:
    top = file.json
    if isinstance(top, list):
        is_object = bool(top) and bytes(memoryview(top[0])[:1]) == b"{"
        top = decode(top[0], dict[str, Raw], file.path, "") if is_object else {}
    own = top.get("annotations") or top.get("completions")
    if own is None or top.keys() & {"images", "categories"}:
        return False
    return "data" in top or re.search(rb'"result"', memoryview(own)[:4096]) is not None


def open_dataset(folder: Folder, request: Request, _: Runner) -> Dataset:
    names = list(folder.names)
    if folder.images and os.path.isdir(folder.images):
        names += list_files(folder.images)
    at_hand = set(map(posixpath.basename, names))
    list_file = partial(_list_file, request.options.annotator, at_hand)
    return open_files(folder, (".json",), "a Label Studio file", list_file, request)


def _list_file(annotator: str | None, at_hand: Collection[str], file: Candidate) -> Listing | None:
    """`at_hand` has the last part of each file's name, in the dataset and in --images."""
    if not recognize(file):
        return None
    path = file.path
    raws = file.json if isinstance(file.json, list) else [Raw(encode(file.json))]
    tasks = [decode(raw, _Task, path, f"task {number}") for number, raw in enumerate(raws, 1)]
    _require_one_each(tasks, annotator, path)
    items = []
    findings = []
    for task, name in zip(tasks, _photo_names(tasks, at_hand, path), strict=True):
        chosen = [done for done in task.finished() if annotator in (None, *done.names())]
        if chosen[1:]:
            message = f"has {len(chosen)} annotations by one person"
            hint = "Delete all but one in Label Studio, and export again."
            findings.append(BAD_FIELD.at(path, message, hint, f"image {name}"))
        elif chosen and _has_several_photos(chosen[0].result):
            message = "is of a task with several photos, and maskconv reads one for each task"
            hint = "Import each photo as a task of its own."
            findings.append(BAD_FIELD.at(path, message, hint, f"image {name}"))
        elif chosen:
            items.append(item_for(path, name, _content(chosen[0].result, path)))
    regions = (region for item in items for region in item.content.regions)
    labels = [label for region in regions if region.kind != WITHOUT_AREA for label in region.labels]
    notes = []
    if unlabeled := len(tasks) - len(items) - len(findings):
        by = "" if annotator is None else f" by {annotator}"
        notes.append(f"Skipped {count(unlabeled, 'task')} in {path} without an annotation{by}.")
    return Listing(items, labels, _table_beside(file, labels), findings, notes)


def _has_several_photos(results: Sequence[_Result]) -> bool:
    drawn = [result for result in results if result.kind in _SHAPES]
    views = {str(result.to_name) for result in drawn if result.to_name}
    return len(views) > 1 or any(result.item_index for result in drawn)


def _require_one_each(tasks: Sequence[_Task], annotator: str | None, path: str) -> None:
    authors = [[done.names() for done in task.finished()] for task in tasks]
    everyone = dict.fromkeys(" or ".join(names) for own in authors for names in own if names)
    hint = f"Choose one with --annotator: {some(everyone, 20)}."
    if annotator is None and any(len(set(map(tuple, own))) > 1 for own in authors):
        finding = BAD_OPTION.at(path, "has photos that several people have labeled", hint)
        people = dict.fromkeys(names[0] for own in authors for names in own if names)
        raise Question(finding, hint, [Answer({"annotator": name}) for name in people][:20])
    if annotator is not None and not any(annotator in names for own in authors for names in own):
        hint = hint if everyone else "Leave out --annotator."
        raise BAD_OPTION.error(path, f"has no annotation by {annotator!r}", hint)


class _PhotoName(NamedTuple):
    stored: str
    original: str  # without the prefix that an upload is given


def _photo_names(tasks: Sequence[_Task], at_hand: Collection[str], path: str) -> Iterator[str]:
    """An upload's prefix goes, unless the photo has it too, or it tells two photos apart."""
    names = [_photo_name(task, number) for number, task in enumerate(tasks, 1)]
    uses = Counter(name.original for name in names)
    for stored, original in names:
        is_needed = stored == original or uses[original] > 1 or stored in at_hand
        if is_needed or named_photo(item_for(path, stored, None), Reach([])).path:
            yield stored
        else:
            yield original


def _photo_name(task: _Task, number: int) -> _PhotoName:
    """`data` has an address, such as `/data/upload/1/a.jpg` or `/data/local-files/?d=x/a.jpg`."""
    texts = [value for value in (task.data or {}).values() if isinstance(value, str)]
    paths = with_suffix([*map(_path_in, texts), task.file_upload or ""], IMAGE_SUFFIXES)
    if not paths:
        name = f"task_{task.id or number}"
        return _PhotoName(name, name)
    folder, name = posixpath.split(paths[0])
    original = _UPLOAD_PREFIX.sub("", name)
    if name == task.file_upload or _UPLOAD_FOLDER.search(paths[0]):
        return _PhotoName(name, original)
    if folder.strip("/"):
        # The folders are those of the storage. They only serve to tell two photos apart.
        name = "/" + paths[0].lstrip("/")
    return _PhotoName(name, name)


def _path_in(address: str) -> str:
    if "?d=" in address:
        address = address.partition("?d=")[2]
    elif is_address(address):
        return recorded_photo(address).name
    return unquote(address.partition("?")[0]).replace("\\", "/")


def _content(results: Sequence[_Result], path: str) -> Content:
    """A region can be two results with one id: a bare shape, and one of the type `labels`."""

    def labels_of(result: _Result) -> list[str]:
        raw = result.value.get(result.type) if result.type.endswith("labels") else None
        if not raw:
            return []
        return list(map(str, decode(raw, list[str | int], path, f"region {result.id}")))

    separate = {str(result.id): labels_of(result) for result in results if result.type == "labels"}
    shapes = {
        str(result.id) for result in results if result.type != "labels" and result.kind in _KINDS
    }
    regions = []
    for number, result in enumerate(results, 1):
        kind = result.kind
        only_names = result.type == "labels" and result.id is not None and str(result.id) in shapes
        if kind in _KINDS and not only_names:
            labels = labels_of(result) or separate.get(str(result.id), [])
            place = f"region {number if result.id is None else result.id}"
            regions.append(Region(place, kind, labels, encode(result.value)))
    sizes = ((result.original_width, result.original_height) for result in results)
    return Content(sorted({(w, h) for w, h in sizes if w and h}), regions)


def _table_beside(file: Candidate, labels: Sequence[str]) -> list[Row]:
    """The project's XML config has the order of the classes, if it was saved beside the export."""
    folder = os.path.dirname(file.path)
    tables = []
    for name in with_suffix(sorted(os.listdir(folder or ".")), (".xml",))[:8]:
        with suppress(LabelError):  # It may be any program's file.
            config = Candidate(os.path.join(folder, name), file.encoding)
            tables.append(xml_rows(parse_xml(config.text, config.path)))
    fitting = [rows for rows in tables if rows and {row.name for row in rows} >= set(labels)]
    return fitting[0] if len(fitting) == 1 else []


_CHANNELS = 4


def painted(numbers: Sequence[int], size: Size) -> NDArray[np.bool_]:
    """The pixels with any alpha, as Label Studio's own export takes them. Raises ValueError."""
    bits = (np.unpackbits(np.frombuffer(bytes(numbers), np.uint8)) + ord("0")).tobytes()
    position = 0

    def take(length: int) -> int:
        nonlocal position
        position += length
        if position > len(bits):
            raise ValueError("is cut short")
        return int(bits[position - length : position], 2)

    total = take(32)
    if total != size[0] * size[1] * _CHANNELS:
        raise ValueError(f"is of {total // _CHANNELS:,} pixels, not {size[0]}x{size[1]}")
    word = take(5) + 1
    fields = [take(4) + 1 for _ in range(4)]
    alpha = np.zeros(total // _CHANNELS, bool)
    done = 0
    while done < total:
        repeats = take(1)
        end = done + take(fields[take(2)]) + 1
        if end > total:
            raise ValueError("has runs that go past the end of the image")
        # Alpha is the last value of a pixel, so a run has it for each pixel that ends inside it.
        own = slice(done // _CHANNELS, end // _CHANNELS)
        if repeats:
            alpha[own] = take(word) > 0
        else:
            values = [take(word) > 0 for _ in range(end - done)]
            alpha[own] = values[_CHANNELS - 1 - done % _CHANNELS :: _CHANNELS]
        done = end
    return alpha.reshape(size[::-1])


class _Value(Struct, rename="camel"):
    points: entries.Points = []
    rle: list[int] = []
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radius_x: float | None = None
    radius_y: float | None = None
    rotation: float | None = None
    bitmask: str = field(default="", name="imageDataURL")


def read(item: Item, reading: Reading, log: Log) -> Sample:
    content: Content = item.content
    if content.sizes[1:]:
        message = f"its regions record several sizes: {some(map(dimensions, content.sizes))}"
        raise UNKNOWN_SIZE.error(item.path, message, "Label the photo again in Label Studio.")
    size = size_of(item, reading, *chain(*content.sizes))
    objects = []
    for region in content.regions:
        if region.kind == WITHOUT_AREA:
            entries.report_no_area("point", region.place, log)
            continue
        with entries.reported(log):
            label, index = entries.one_class(region.labels, region.place, reading, log)
            if index is not None and (shape := _shape(region, size, reading, log)):
                objects.append(Object(index, [shape], label))
    return Sample(size, objects=objects)


def _shape(region: Region, size: Size, reading: Reading, log: Log) -> Shape | None:
    place = region.place
    kind = region.kind
    value = decode(Raw(region.value), _Value, log.item.path, place)

    def in_pixels(*percent: float | None) -> list[float]:
        numbers = entries.checked_numbers(percent, place, log)
        scaled = (number / 100 * size[axis % 2] for axis, number in enumerate(numbers))
        return entries.checked(scaled, place, log)

    (degrees,) = entries.checked_numbers([value.rotation or 0], place, log)
    if kind in ("brush", "magicwand"):
        try:
            pixels = painted(value.rle, size)
        except ValueError as error:
            message = f"its brush stroke cannot be read: {error}"
            raise BAD_FIELD.error(log.item.path, message, "Export the file again.", place) from None
        return Bitmap(from_patch(Patch(0, 0, pixels), size[1]), place=place)
    if kind == "bitmask":
        return _bitmask(value.bitmask, place, size, reading, log)
    if kind == "ellipse":  # A pixel is set where its center is inside.
        x, y, across, down = in_pixels(value.x, value.y, value.radius_x, value.radius_y)
        spans = skimage_rules.ellipse(
            (x - 0.5, y - 0.5), (across, down), math.radians(degrees), size
        )
        return Bitmap(spans, place=place)
    if kind == "rectangle":
        x, y, width, height = in_pixels(value.x, value.y, value.width, value.height)
        points = corners((x, y, x + width, y + height))
        ring = ring_of(turned(points, (x, y), degrees) if degrees else points)
    elif kind == "polygon":
        ring = in_pixels(*chain.from_iterable(value.points))
    else:
        raise entries.unsupported(kind, place, log)
    return entries.polygon_of(ring, PYCOCOTOOLS, place, size, reading, log)


def _bitmask(address: str, place: str, size: Size, reading: Reading, log: Log) -> Bitmap:
    """A PNG of the photo's size in a data URL, which is transparent outside the region."""
    path = log.item.path
    image = from_base64(address.partition(",")[2].encode(errors="replace"), path, place)
    pixels = entries.shown_pixels(image, place, reading, log)
    height, width = pixels.shape
    if (width, height) != size:
        message = f"its bitmask is {width}x{height}, but the photo is {dimensions(size)}"
        raise BAD_FIELD.error(path, message, "Export the file again.", place)
    return Bitmap(from_patch(Patch(0, 0, pixels), height), place=place)


FORMAT = Format(
    title="Label Studio file",
    holds=Holds(one_file=True, upright=True),
    suffixes=(".json",),
    recognize=recognize,
    open=open_dataset,
    palette=palette_of_files,
    read=read,
    options=Options,
)

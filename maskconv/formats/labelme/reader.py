"""Finding labelme files, and reading each as objects."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from msgspec import UNSET, Raw, Struct, structs

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.photos import recorded_photo
from maskconv.dataset.reach import where_is
from maskconv.dataset.samples import Object, Sample
from maskconv.files.embedded import EmbeddedPhoto, bad_image_in, from_base64
from maskconv.files.images import decode_raster, read_header
from maskconv.files.json_text import BAD_FIELD, decode, member, read_json
from maskconv.files.raster import require_size
from maskconv.formats.format import Candidate
from maskconv.formats.label_files import Survey, survey_files
from maskconv.formats.reading import Reading, Request, class_of
from maskconv.geometry.fills import FILL_RULES, spans_of
from maskconv.geometry.rle import Ring, coordinate_fault
from maskconv.geometry.shapes import OPENCV, PILLOW, Bitmap, Figure, Polygon, Shape
from maskconv.geometry.spans import Patch
from maskconv.messages import count, dimensions, near_match
from maskconv.model import Edit, Finding, Fix, LabelError, Point, Safety, Size
from maskconv.palette.rows import fold
from maskconv.rules.log import Log
from maskconv.rules.shapes import (
    BAD_COORDINATE,
    DEGENERATE_SHAPE,
    UNKNOWN_SIZE,
    UNSUPPORTED_SHAPE,
    check_extent,
)
from maskconv.runner.mapping import Runner


class _Labeled(Struct):
    label: str | int = ""


def recognize(file: Candidate) -> bool:
    top = file.json
    return isinstance(top, dict) and bool(top.keys() & {"shapes", "imagePath", "imageData"})


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    items = folder.items(folder.candidates((".json",)))
    return survey_files(folder.root, items, _survey, "a labelme file", request, runner)


def _survey(file: Candidate) -> Survey | None:
    top = file.json
    if not isinstance(top, dict) or not recognize(file):
        return None
    name = member(top, "imagePath", str, file.path) or ""
    photo = Photo() if name.lower().endswith(".json") else recorded_photo(name)
    shapes = member(top, "shapes", list[_Labeled], file.path) or ()
    return Survey([str(shape.label) for shape in shapes], photo)


# labelme keeps keys that it does not know. This one says how another tool filled a polygon, or
# that the polygon is the exact outline of a bitmap, so that the way back gives the same pixels.
FILL_KEY = "fill_rule"
TRACED = "bitmap"
CROWD_FLAG = "iscrowd"
_LAYERS_OF_A_PRIORITY = 10**9  # more than a file has shapes

_BROKEN = (BAD_COORDINATE.name, DEGENERATE_SHAPE.name)  # `fix --unsafe` drops such shapes.

# shape_type: how it is drawn, and its fewest and most points
_SHAPE_TYPES: dict[str, tuple[str, int, int | None]] = {
    "polygon": ("polygon", 3, None),
    "oriented_rectangle": ("polygon", 3, 4),
    "rotation": ("polygon", 3, 4),
    "quadrilateral": ("polygon", 3, 4),
    "rectangle": ("rectangle", 2, 4),
    "circle": ("circle", 2, 2),
    "line": ("line", 2, 2),
    "linestrip": ("linestrip", 2, None),
    "point": ("points", 1, 1),
    "points": ("points", 1, None),
    "mask": ("mask", 2, 2),
}


class _Entry(Struct):
    label: str | int
    points: list[tuple[float | None, float | None]]
    shape_type: str | None = None
    group_id: Any = None
    mask: str | None = None
    flags: Any = None
    fill_rule: Any = None
    # labelme has none of these keys.
    kie_linking: Any = UNSET
    difficult: Any = UNSET
    attributes: Any = UNSET

    @property
    def is_from_xanylabeling(self) -> bool:
        return self.kie_linking is not UNSET or UNSET not in (self.difficult, self.attributes)


def read(item: Item, reading: Reading, log: Log) -> Sample:
    path = item.path
    top = read_json(path, reading.decoding.encoding)
    if not isinstance(top, dict) or "shapes" not in top:
        raise BAD_FIELD.error(path, "has no `shapes` list", "Give a labelme file.")
    member(top, "imagePath", str, path)  # The listing has skipped any fault in it.
    text = top.get("imageData")
    has_photo = text is not None and len(text) > len("null")
    embedded = EmbeddedPhoto(text, path, "imageData") if text is not None and has_photo else None
    size = _size(top, embedded, item)
    require_size(size, reading.decoding.max_pixels, path)

    return Sample(size, objects=read_objects(top, size, reading, log), embedded=embedded)


def read_objects(top: Any, size: Size, reading: Reading, log: Log) -> list[Object]:
    path = log.item.path
    objects: dict[Hashable, Object] = {}
    for number, stored in enumerate(_entries(top, path), 1):
        earlier = len(log.findings)
        try:
            entry = _parsed(stored, path, number)
            found = _object(entry, number, size, reading, log)
        except LabelError as error:
            log.findings += error.findings
            found = None
        if reading.checking and len(log.findings) > earlier:
            log.findings[earlier:] = [_of_shape(f, number) for f in log.findings[earlier:]]
        if found is None:
            continue
        # Shapes with one label and group are the parts of one object.
        key: Hashable = number
        if entry.group_id is not None:
            key = fold(found.label), found.index, str(entry.group_id)
        if first := objects.get(key):
            found = structs.replace(first, parts=[*first.parts, *found.parts])
        objects[key] = found
    return list(objects.values())


def _parsed(entry: _Entry | Raw, path: str, number: int) -> _Entry:
    return decode(entry, _Entry, path, f"shape {number}") if isinstance(entry, Raw) else entry


def _of_shape(finding: Finding, number: int) -> Finding:
    if finding.rule not in _BROKEN:
        return finding
    fix = Fix(Edit("labelme", drops_broken=True), (finding.path,), Safety.UNSAFE)
    return replace(finding, facts={"shape": number}, correction=fix)


def _entries(top: dict[str, Raw], path: str) -> Sequence[_Entry | Raw]:
    """Unparsed where one is faulty, so that each fault gets its own place."""
    try:
        return member(top, "shapes", list[_Entry], path) or ()
    except LabelError:
        return member(top, "shapes", list[Raw], path) or ()


def _size(top: dict[str, Raw], embedded: EmbeddedPhoto | None, item: Item) -> Size:
    width, height = (member(top, key, int, item.path) or 0 for key in ("imageWidth", "imageHeight"))
    if width > 0 and height > 0:
        return width, height
    if embedded:
        return embedded.header().shown_size
    if item.photo.path:
        return read_header(item.photo.path).shown_size
    photo = " ".join(filter(None, ["its photo", item.photo.expected]))
    hint = "Put the photo there, name its folder with --images, or add the size to the file."
    message = f"has no imageWidth and imageHeight, and {photo} is missing"
    raise UNKNOWN_SIZE.error(item.path, message, where_is(item.photo, hint))


def _object(entry: _Entry, number: int, size: Size, reading: Reading, log: Log) -> Object | None:
    label = str(entry.label)
    shape_type = (entry.shape_type or "polygon").casefold()
    place = f"shape {number} {label!r}"
    ring: list[Any] = list(chain.from_iterable(entry.points))
    fault = coordinate_fault(ring)
    points: list[Point] = [] if fault else entry.points  # type: ignore[assignment]
    is_crowd = isinstance(entry.flags, dict) and entry.flags.get(CROWD_FLAG) is True
    index = class_of(label, place, reading, log, points, is_crowd=is_crowd)
    if index is None:
        return None
    if fault:
        log.add(BAD_COORDINATE, fault, "Correct the number, or redraw the shape.", place)
        return None
    kind = _kind(shape_type, points, place, log)
    if kind is None:
        return None
    layer = layer_of(number, label, reading)
    drawn: Polygon | Figure
    if kind == "polygon":
        fill = entry.fill_rule if entry.fill_rule in FILL_RULES else PILLOW
        drawn = Polygon([ring], fill, place=place, layer=layer)
    else:
        patch = _patch(entry.mask, points, place, reading, log) if kind == "mask" else None
        drawn = Figure(kind, points, patch, place=place, layer=layer)
    if reading.checking:
        check_extent(drawn, size, log)
    shape: Shape = drawn
    if entry.fill_rule == TRACED:
        shape = Bitmap(spans_of([drawn], size), place=place, layer=layer)
    elif kind == "polygon" and entry.fill_rule is None and entry.is_from_xanylabeling:
        shape = Polygon([_clamped(ring, size)], OPENCV, place=place, layer=layer)
    return Object(index, [shape], label, is_crowd)


def layer_of(number: int, label: str, reading: Reading) -> int:
    """Later shapes are on top, unless the class table gives a label a priority."""
    return reading.classes.priority_of(label) * _LAYERS_OF_A_PRIORITY + number


def _clamped(ring: Ring, size: Size) -> Ring:
    """X-AnyLabeling moves each point into the image. A shape that lies all outside stays there."""
    for axis, length in enumerate(size):
        if max(ring[axis::2]) < 0 or min(ring[axis::2]) >= length:
            return ring
    return [max(0, min(number, size[place % 2] - 1)) for place, number in enumerate(ring)]


def _kind(shape_type: str, points: list[Point], place: str, log: Log) -> str | None:
    """None, and a finding, for a shape that cannot be drawn."""
    if shape_type not in _SHAPE_TYPES:
        hint = f"{near_match(shape_type, _SHAPE_TYPES)}Redraw it as a polygon."
        log.add(UNSUPPORTED_SHAPE, f"is a {shape_type!r}", hint, place, outline=points)
        return None
    kind, fewest, most = _SHAPE_TYPES[shape_type]
    if fewest <= len(points) <= (most or len(points)):
        return kind
    message = f"is a {shape_type} of {count(len(points), 'point')}"
    if len(points) < fewest:
        hint = "Redraw it, or delete it if it is a stray click."
        log.add(DEGENERATE_SHAPE, f"{message}, and is left out", hint, place, outline=points)
    else:
        log.add(UNSUPPORTED_SHAPE, message, "Redraw it as a polygon.", place, outline=points)
    return None


def _patch(encoded: str | None, box: list[Point], place: str, reading: Reading, log: Log) -> Patch:
    path = log.item.path
    data = from_base64((encoded or "").encode(errors="replace"), path, place)
    try:
        pixels = decode_raster(data, path, reading.decoding.max_pixels).pixels != 0
    except LabelError as error:
        raise bad_image_in(f"{place}, `mask`", error, "Redraw the shape.") from None
    if pixels.ndim == 3:
        pixels = pixels[..., : 3 if pixels.shape[2] > 2 else 1].any(axis=2)
    (left, top), (right, bottom) = box
    # labelme 7 trims the mask to a box of whole numbers; a dragged box only gives its corner.
    if all(c == int(c) for point in box for c in point):
        if right < left or bottom < top:
            size = dimensions((int(right - left + 1), int(bottom - top + 1)))
            raise BAD_FIELD.error(path, f"its box is {size}", "Redraw the shape.", place)
        pixels = pixels[: int(bottom - top) + 1, : int(right - left) + 1]
    return Patch(round(left), round(top), np.ascontiguousarray(pixels))

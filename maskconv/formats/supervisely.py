"""Supervisely's projects: `meta.json`, and `ann/NAME.json` for each `img/NAME`."""

from __future__ import annotations

import math
import os
import posixpath
import zlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Raw, Struct, structs

from maskconv.dataset.folders import Folder, key_for
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.photos import recorded_photo
from maskconv.dataset.samples import Object, Sample
from maskconv.files import png
from maskconv.files.embedded import from_base64
from maskconv.files.json_text import BAD_FIELD, decode, member, read_json
from maskconv.files.listing import stem
from maskconv.formats import entries
from maskconv.formats.format import Candidate, Claim, Format, FoundPalette, Holds
from maskconv.formats.label_files import Survey, palette_of_tables, survey_files
from maskconv.formats.reading import Reading, Request, class_of, size_of
from maskconv.geometry.fills import line_with_opencv
from maskconv.geometry.outlines import cut_to_box, may_cross
from maskconv.geometry.rle import Ring
from maskconv.geometry.shapes import OPENCV, Bitmap, Figure, Polygon, Shape, points_of, ring_of
from maskconv.geometry.spans import NO_SPANS, Patch, clipped
from maskconv.model import Size
from maskconv.options import Decoding
from maskconv.palette.loading import load_classes
from maskconv.rules.log import Log
from maskconv.rules.shapes import SHAPE_OUTSIDE_IMAGE
from maskconv.runner.mapping import Runner

_TABLE = "meta.json"
_NESTED = "datasets"  # A dataset keeps the datasets inside it in this folder.
_MASK_FOLDERS = ("masks_machine", "masks_human", "masks_instances")


class _Labeled(Struct, rename="camel"):
    class_title: Any = ""


def claim(folder: Folder, _: Decoding) -> Iterator[Claim]:
    """The masks that Supervisely can export with a project are drawn from its `ann` files."""
    homes = {name[:-3] for name in folder.tree if posixpath.basename(name) == "ann"}
    projects = {top for home in homes for top in _projects_of(home)}
    if not homes or not any(f"{top}{_TABLE}" in folder.tree.get(top[:-1], ()) for top in projects):
        return
    names = [n for home in sorted(homes) for n in folder.tree[f"{home}ann"] if n.endswith(".json")]
    masks = tuple(
        f"{home}{name}/" for home in homes for name in (*_MASK_FOLDERS, "img_info", "meta")
    )
    tables = [n for top in projects for n in folder.tree.get(top[:-1], ()) if n.endswith(".json")]
    if names:
        yield Claim(names, others=[*tables, *(n for n in folder.names if n.startswith(masks))])


def _projects_of(home: str) -> Iterator[str]:
    """The folders that may be the project of this dataset, each with its `/`."""
    above = home.split("/")[:-2]
    yield posixpath.join("", *above, "")
    while above[-1:] == [_NESTED]:
        above = above[:-2]
        yield posixpath.join("", *above, "")


def recognize(file: Candidate) -> bool:
    return isinstance(file.json, dict) and file.json.keys() >= {"size", "objects"}


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    names = [name for name in folder.candidates((".json",)) if posixpath.basename(name) != _TABLE]
    items = [item._replace(key=_key(item.key)) for item in folder.items(names)]
    dataset = survey_files(folder.root, items, _survey, "a Supervisely file", request, runner)
    homes = dict.fromkeys(os.path.dirname(item.path) for item in dataset.items)
    return replace(dataset, other_files=list(dict.fromkeys(filter(None, map(table_for, homes)))))


def _key(name: str) -> str:
    *folders, photo = name.split("/")
    return "/".join([*(folders[:-1] if folders[-1:] == ["ann"] else folders), key_for(photo)])


def table_for(home: str) -> str | None:
    """`home` is `PROJECT/DATASET/ann`, or `PROJECT/PARENT/datasets/CHILD/ann` at any depth."""
    steps = [2]
    while os.path.basename(os.path.abspath(_above(home, steps[-1]))) == _NESTED:
        steps.append(steps[-1] + 2)
    places = (os.path.normpath(os.path.join(_above(home, up), _TABLE)) for up in (*steps, 1, 0))
    return next(filter(os.path.isfile, places), None)


def _above(folder: str, steps: int) -> str:
    return os.path.join(folder, *[os.pardir] * steps)


def _survey(file: Candidate) -> Survey | None:
    top = file.json
    if not isinstance(top, dict) or not recognize(file):
        return None
    objects = member(top, "objects", list[_Labeled], file.path) or ()
    photo = recorded_photo(f"../img/{stem(os.path.basename(file.path))}")
    return Survey([str(entry.class_title) for entry in objects], photo)


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    encoding = request.decoding.encoding
    tables = {path: load_classes(path, encoding).rows for path in dataset.other_files}
    return palette_of_tables(tables, dataset, request, runner)


class _Class(Struct):
    title: str
    shape: str = ""


class _Size(Struct):
    width: int | None = None
    height: int | None = None


class _Outline(Struct):
    exterior: entries.Points
    interior: list[entries.Points] = []


class _Pixels(Struct):
    data: str
    origin: tuple[float | None, float | None]


class _Entry(Struct, rename="camel"):
    class_title: str | int
    geometry_type: str | None = None
    points: _Outline | list[Any] | None = None
    parts: list[_Outline] | None = None
    bitmap: _Pixels | None = None
    instance: str | int | None = None  # Shapes that are bound to one object share it.


def read(item: Item, reading: Reading, log: Log) -> Sample:
    path = item.path
    top = entries.read_with_objects(path, reading.decoding.encoding, "a Supervisely file")
    recorded = member(top, "size", _Size, path) or _Size()
    size = size_of(item, reading, recorded.width, recorded.height)
    objects: list[tuple[Hashable, Object]] = []
    for number, raw in enumerate(member(top, "objects", list[Raw], path) or (), 1):
        with entries.reported(log):
            entry = decode(raw, _Entry, path, f"object {number}")
            label = str(entry.class_title)
            place = f"object {number} {label!r}"
            if (index := class_of(label, place, reading, log)) is None:
                continue
            shapes = _shapes(entry, place, size, reading, log)
            if parts := [structs.replace(shape, place=place, layer=number) for shape in shapes]:
                objects.append((entry.instance or None, Object(index, parts, label)))
    return Sample(size, objects=entries.joined(objects))


def _shapes(entry: _Entry, place: str, size: Size, reading: Reading, log: Log) -> Iterator[Shape]:
    def floored(points: entries.Points) -> Ring:
        return list(map(math.floor, entries.checked(chain.from_iterable(points), place, log)))

    outline = entry.points if isinstance(entry.points, _Outline) else None
    kind = entry.geometry_type or _kind_of_class(entry, log.item.path, reading.decoding.encoding)
    if kind in ("bitmap", "alpha_mask") and entry.bitmap:
        x, y = map(int, floored([entry.bitmap.origin]))
        yield Bitmap(clipped(Patch(x, y, _pixels(entry.bitmap.data, place, reading, log)), size))
    elif kind in ("polygon", "multipolygon") and (outline or entry.parts):
        for part in entry.parts or filter(None, [outline]):
            rings = [floored(points) for points in (part.exterior, *part.interior)]
            outer, *holes = (entries.whole_ring(ring, place, log, draws_from=1) for ring in rings)
            if outer:
                polygon = Polygon([outer], OPENCV, list(filter(None, holes)), place=place)
                yield from _cut(entries.inspected(polygon, size, reading, log), size, log)
    elif kind == "rectangle" and outline and len(outline.exterior) == 2:
        yield Figure("rectangle", points_of(floored(outline.exterior)))
    elif kind in ("line", "point") and outline and outline.exterior:
        points = floored(outline.exterior)
        if kind == "line" and not _fits(points, size):
            _report_other_cut("is a line that", place, log)
        yield Bitmap(line_with_opencv([*points, *points[-2:]], size))
    elif kind in ("bitmap", "polygon", "rectangle", "line", "point"):
        message = f"is a {kind}, and lacks the points or the pixels of one"
        raise BAD_FIELD.error(log.item.path, message, "Export the project again.", place)
    else:
        raise entries.unsupported(kind, place, log)


def _fits(ring: Ring, size: Size) -> bool:
    return min(ring) >= 0 and max(ring[::2]) < size[0] and max(ring[1::2]) < size[1]


def _cut(polygon: Polygon, size: Size, log: Log) -> Sequence[Shape]:
    """Supervisely cuts a polygon at the last pixel, and rounds the corners that this gives it."""
    if _fits(polygon.rings[0], size):
        return [polygon]
    outer, *holes = map(points_of, (*polygon.rings, *polygon.holes))
    if may_cross([outer, *holes]):  # Supervisely would lose one of its loops.
        _report_other_cut("may cross itself, and", polygon.place, log)
        return [polygon]
    pieces, whole = (
        [[round(round(number, 9)) for number in ring_of(ring)] for ring in rings]
        for rings in cut_to_box(outer, holes, (size[0] - 1, size[1] - 1))
    )
    if not pieces:
        return [Bitmap(NO_SPANS)]
    if not whole:
        return [structs.replace(polygon, rings=[ring], holes=[]) for ring in pieces]
    return [structs.replace(polygon, rings=pieces, holes=whole)]


def _report_other_cut(what: str, place: str, log: Log) -> None:
    message = f"{what} reaches outside the image. Supervisely's own mask of it can differ"
    hint = "maskconv draws all of it that is in the image. To get one result, move it inside."
    log.add(SHAPE_OUTSIDE_IMAGE, message, hint, place)


def _kind_of_class(entry: _Entry, path: str, encoding: str) -> str:
    """Old files have no `geometryType`, and leave that to the class's `shape`."""
    if entry.bitmap:
        return "bitmap"
    table = table_for(os.path.dirname(path))
    top = read_json(table, encoding) if table else {}
    listed = member(top, "classes", list[_Class], table or "") if isinstance(top, dict) else None
    shapes = (row.shape for row in listed or () if row.title == str(entry.class_title))
    return next(shapes, "shape without a geometryType")


def _pixels(text: str, place: str, reading: Reading, log: Log) -> np.typing.NDArray[np.bool_]:
    path = log.item.path
    data = from_base64(text.encode(errors="replace"), path, place)
    if not data.startswith(png.SIGNATURE):
        # A PNG is packed already, so this second packing gains little.
        longest = min(1000 * len(data) + 1, 5 * reading.decoding.max_pixels)
        try:
            data = zlib.decompressobj().decompress(data, longest)
        except zlib.error:
            raise BAD_FIELD.error(path, "its bitmap is damaged", "Redraw it.", place) from None
    return entries.shown_pixels(data, place, reading, log)


FORMAT = Format(
    title="Supervisely files",
    holds=Holds(class_table=True),
    claim=claim,
    suffixes=(".json",),
    recognize=recognize,
    open=open_dataset,
    palette=palette,
    read=read,
)

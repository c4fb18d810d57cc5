"""ISAT's JSON, drawn as its own export to VOC masks draws it."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import chain
from typing import Any

from msgspec import Raw, Struct

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.photos import recorded_photo
from maskconv.dataset.samples import Object, Sample
from maskconv.files.json_text import decode, member
from maskconv.files.text import read_text
from maskconv.formats import entries
from maskconv.formats.format import Candidate, Format, FoundPalette, Holds
from maskconv.formats.label_files import Survey, palette_of_tables, survey_files
from maskconv.formats.reading import Reading, Request, class_of, size_of
from maskconv.geometry.shapes import SKIMAGE, Polygon, points_of
from maskconv.model import Size
from maskconv.palette import own_form
from maskconv.palette.tool_tables import isat_rows
from maskconv.rules.log import Log
from maskconv.runner.mapping import Runner

_TABLE = "isat.yaml"


class _Info(Struct):
    name: str | None = None
    width: int | None = None
    height: int | None = None


class _Labeled(Struct):
    category: Any = ""


class _Entry(Struct):
    category: str | int
    segmentation: entries.Points
    group: str | float | None = None
    layer: float = 2  # ISAT's default
    iscrowd: bool | None = None


def recognize(file: Candidate) -> bool:
    top = file.json
    if not isinstance(top, dict) or not top.keys() >= {"info", "objects"}:
        return False
    info = member(top, "info", Any, file.path)
    return isinstance(info, dict) and info.get("description") == "ISAT"


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    items = folder.items(folder.candidates((".json",)))
    dataset = survey_files(folder.root, items, _survey, "an ISAT file", request, runner)
    folders = dict.fromkeys(os.path.dirname(item.path) for item in dataset.items)
    tables = (os.path.join(own_folder, _TABLE) for own_folder in folders)
    return replace(dataset, other_files=list(filter(os.path.isfile, tables)))


def _survey(file: Candidate) -> Survey | None:
    top = file.json
    if not isinstance(top, dict) or not recognize(file):
        return None
    name = member(top, "info", _Info, file.path).name or ""
    photo = recorded_photo(name)
    objects = member(top, "objects", list[_Labeled], file.path) or ()
    return Survey([str(instance.category) for instance in objects], photo)


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    tables = {
        path: isat_rows(own_form.parse(read_text(path, request.decoding.encoding), path), path)
        for path in dataset.other_files
        if os.path.basename(path) == _TABLE
    }
    return palette_of_tables(tables, dataset, request, runner)


def read(item: Item, reading: Reading, log: Log) -> Sample:
    path = item.path
    top = entries.read_with_objects(path, reading.decoding.encoding, "an ISAT file")
    info = member(top, "info", _Info, path) or _Info()
    size = size_of(item, reading, info.width, info.height)
    numbered = []
    for number, raw in enumerate(member(top, "objects", list[Raw], path) or (), 1):
        with entries.reported(log):
            numbered.append((number, decode(raw, _Entry, path, f"object {number}")))
    # Joining the groups changes the order, so each shape needs a layer that no other has.
    numbered.sort(key=lambda pair: pair[1].layer)
    grouped = []
    for layer, (number, entry) in enumerate(numbered):
        with entries.reported(log):
            if found := _object(entry, number, layer, size, reading, log):
                grouped.append((None if entry.group == "" else entry.group, found))
    return Sample(size, objects=entries.joined(grouped))


def _object(
    entry: _Entry, number: int, layer: int, size: Size, reading: Reading, log: Log
) -> Object | None:
    label = str(entry.category)
    is_crowd = bool(entry.iscrowd)
    place = f"object {number} {label!r}"
    numbers = entries.checked(chain.from_iterable(entry.segmentation), place, log)
    index = class_of(label, place, reading, log, points_of(numbers), is_crowd=is_crowd)
    if index is None or not (ring := entries.whole_ring(numbers, place, log, draws_from=1)):
        return None
    polygon = Polygon([ring], SKIMAGE, place=place, layer=layer)
    return Object(index, [entries.inspected(polygon, size, reading, log)], label, is_crowd)


FORMAT = Format(
    title="ISAT files",
    holds=Holds(crowds=True, class_table=True),
    suffixes=(".json",),
    recognize=recognize,
    open=open_dataset,
    palette=palette,
    read=read,
)

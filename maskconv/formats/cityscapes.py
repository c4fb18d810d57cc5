"""Cityscapes' `*_polygons.json`, drawn as cityscapesScripts draws it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

from msgspec import Raw, Struct

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.samples import Object, Sample
from maskconv.files.json_text import decode, member
from maskconv.formats import entries
from maskconv.formats.format import Candidate, Claim, Format, FoundPalette, Holds
from maskconv.formats.label_files import Survey, survey_files
from maskconv.formats.reading import Reading, Request, class_of, size_of
from maskconv.geometry.shapes import PILLOW, Polygon, points_of
from maskconv.model import IGNORE
from maskconv.options import Decoding
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.presets import PRESETS
from maskconv.rules.labels import require_known
from maskconv.rules.log import Log
from maskconv.runner.mapping import Runner

_GROUP = "group"  # ends the label of several objects under one outline, as in `cargroup`
_NOT_DRAWN = "license plate"  # so that the car shows through
_ENDINGS = ("_gtFine_polygons.json", "_gtCoarse_polygons.json")
_LABEL_PATH = re.compile(r"(.*)/gt(?:Fine|Coarse)/(.*)_gt(?:Fine|Coarse)_polygons\.json", re.S)


class _Labeled(Struct):
    label: Any = ""
    deleted: Any = None


class _Entry(Struct):
    label: str | int
    polygon: entries.Points
    deleted: bool | None = None


@cache
def _preset() -> Classes:
    return from_rows(PRESETS["cityscapes"]())


def claim(folder: Folder, _: Decoding) -> Iterator[Claim]:
    """Where Cityscapes' masks lie beside them, those are the same labels."""
    if names := [n for n in folder.names if n.endswith(_ENDINGS)]:
        yield Claim(names, is_spare=True)


def recognize(file: Candidate) -> bool:
    top = file.json
    if not isinstance(top, dict) or not top.keys() >= {"imgWidth", "objects"}:
        return False
    # The boxes of CityPersons and Cityscapes 3D have the same keys at the top.
    return file.path.lower().endswith("polygons.json") or b'"polygon"' in bytes(top["objects"])


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    items = folder.items(folder.candidates((".json",)))
    return survey_files(folder.root, items, _survey, "a Cityscapes polygons file", request, runner)


def _survey(file: Candidate) -> Survey | None:
    top = file.json
    if not isinstance(top, dict) or not recognize(file):
        return None
    objects = member(top, "objects", list[_Labeled], file.path) or ()
    labels = [
        _singular(str(instance.label), _preset()) for instance in objects if not instance.deleted
    ]
    return Survey(labels, _photo(file.path))


def _photo(path: str) -> Photo:
    """It lies in `leftImg8bit`, whether the two downloads were unpacked together or apart."""
    match = _LABEL_PATH.fullmatch(os.path.abspath(path).replace(os.sep, "/"))
    if not match:
        return Photo()
    top = match[1]
    name = f"{match[2]}_leftImg8bit.png"
    apart = re.sub("gtFine_trainvaltest$", "leftImg8bit_trainvaltest", top)
    places = (os.path.normpath(f"{start}/leftImg8bit/{name}") for start in (top, apart))
    found = next(filter(os.path.isfile, places), None)
    if found is None:
        return Photo()
    found = found if os.path.isabs(path) else os.path.relpath(found)
    return Photo(os.path.basename(name), found, found)


def _singular(label: str, classes: Classes) -> str:
    single = label.removesuffix(_GROUP)
    is_group = classes.index_of(label) is None and classes.index_of(single) is not None
    return single if is_group else label


def palette(dataset: Dataset, request: Request, _: Runner) -> FoundPalette:
    require_known(request.labels.drop, [*(row.name for row in _preset().rows), *dataset.label_uses])
    return FoundPalette(_preset(), notes=["The classes are those of the preset cityscapes."])


def read(item: Item, reading: Reading, log: Log) -> Sample:
    path = item.path
    top = entries.read_with_objects(path, reading.decoding.encoding, "a Cityscapes polygons file")
    width, height = (member(top, key, int, path) for key in ("imgWidth", "imgHeight"))
    size = size_of(item, reading, width, height)
    objects = []
    for number, raw in enumerate(member(top, "objects", list[Raw], path) or (), 1):
        with entries.reported(log):
            entry = decode(raw, _Entry, path, f"object {number}")
            if start := _object(entry, number, reading, log):
                objects.append(start)
    return Sample(size, objects=objects)


def _object(entry: _Entry, number: int, reading: Reading, log: Log) -> Object | None:
    spelled = str(entry.label)
    label = _singular(spelled, reading.classes)
    place = f"object {number} {spelled!r}"
    if entry.deleted:
        log.totals["shapes_marked_deleted"] += 1
        return None
    if label == _NOT_DRAWN and reading.classes.index_of(label) in (None, IGNORE):
        log.totals["license_plates_not_drawn"] += 1
        return None
    numbers = entries.checked(chain.from_iterable(entry.polygon), place, log)
    is_crowd = label != spelled
    index = class_of(label, place, reading, log, points_of(numbers), is_crowd=is_crowd)
    if index is None or not (ring := entries.whole_ring(numbers, place, log, draws_from=2)):
        return None
    # Its extent is not checked, since Cityscapes draws over the image's edge on purpose.
    return Object(index, [Polygon([ring], PILLOW, place=place, layer=number)], label, is_crowd)


FORMAT = Format(
    title="Cityscapes polygons files",
    holds=Holds(crowds=True, class_table=True),
    claim=claim,
    suffixes=(".json",),
    recognize=recognize,
    open=open_dataset,
    palette=palette,
    read=read,
    unlabeled="ignore",
)

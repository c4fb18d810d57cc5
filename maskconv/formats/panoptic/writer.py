"""Writing COCO panoptic: every pixel has at most one segment, and each segment has one class."""

from __future__ import annotations

import itertools
import posixpath
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Dataset
from maskconv.dataset.samples import Object, Sample
from maskconv.files import json_text, png
from maskconv.formats.coco.writer import image_entry
from maskconv.formats.drawing import Drawn, draw, numbered_objects
from maskconv.formats.panoptic.reader import Content
from maskconv.formats.reading import Reading
from maskconv.formats.writer import (
    Converted,
    Destination,
    Done,
    Finished,
    Layout,
    Writer,
    Writing,
    Written,
    on_file_names,
    one_file,
    placed,
)
from maskconv.geometry.rle import bounding_box
from maskconv.geometry.spans import Spans, area, by_value
from maskconv.messages import near_match, some
from maskconv.model import IGNORE, Size
from maskconv.options import bad_option, option
from maskconv.palette.classes import Classes
from maskconv.palette.rows import tidy
from maskconv.rules.log import Log

FOLDER = "panoptic_{split}"

_IDS = 1 << 24
_SHADE = 0x070B0D  # from one segment's color to the next one's. It is odd, and so reaches them all.


def _names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given or ()
    return tuple(filter(None, map(tidy, names)))


@dataclass(frozen=True)
class Options:
    stuff: tuple[str, ...] = option(
        (),
        "Name the classes that have no single objects, such as sky,road.",
        "NAME,...",
        parse=_names,
        has_commas=True,
        needs="--to panoptic",
    )


def prepare(classes: Classes, options: Options) -> Classes:
    """The stuff is the background, what the palette marks, and what `--stuff` names."""
    stuff = {classes.background, *(row.index for row in classes.by_index if row.is_stuff)}
    for name in options.stuff:
        index = classes.index_of(name)
        if index is None or index == IGNORE:
            known = [row.name for row in classes.by_index]
            hint = f"{near_match(name, known)}The classes are {some(known, 40)}."
            raise bad_option(f"--stuff names {name!r}, which is no class of the data", hint)
        stuff.add(index)
    rows = (replace(row, is_stuff=row.index in stuff) for row in classes.rows)
    return replace(classes, rows=tuple(rows))


def category_ids(classes: Classes) -> list[int]:
    """By index. The palette's ids, where every class has one."""
    ids = [row.id for row in classes.by_index if row.id is not None and row.id >= 0]
    return ids if len(ids) == len(classes) else list(range(1, len(classes) + 1))


class Segment(NamedTuple):
    id: int
    value: int  # the index of its class
    is_crowd: bool
    spans: Spans


class Segmented(NamedTuple):
    ids: NDArray[np.uint32]
    segments: list[Segment]
    drawn: Drawn


def segmented(sample: Sample, reading: Reading, classes: Classes, log: Log) -> Segmented:
    drawn = draw(sample, reading, log)
    stuff = {index for index, row in enumerate(classes.by_index) if row.is_stuff}
    numbers, objects = numbered_objects(sample, drawn, reading, whole=stuff)

    groups: dict[Hashable, list[int]] = {}
    for number, found in enumerate(objects, 1):
        # Panoptic quality remembers only one crowd of each class.
        is_joined = found.is_crowd and found.index not in stuff
        groups.setdefault(("crowd", found.index) if is_joined else number, []).append(number)
    firsts = [objects[group[0] - 1] for group in groups.values()]
    new_ids = _segment_ids(firsts, classes)
    id_of_number = np.zeros(len(objects) + 1, np.uint32)
    for group, segment_id in zip(groups.values(), new_ids, strict=True):
        id_of_number[group] = segment_id
    ids = id_of_number[numbers]
    pixels = by_value(ids)
    segments = [
        Segment(segment_id, first.index, first.is_crowd, pixels[segment_id])
        for segment_id, first in zip(new_ids, firsts, strict=True)
    ]
    return Segmented(ids, segments, drawn)


def _segment_ids(objects: Sequence[Object], classes: Classes) -> list[int]:
    """An id that the source gave stays. A new one is a shade of its class's color."""
    used = {0, *(found.segment_id for found in objects)}
    shades: dict[int, Iterator[int]] = {}
    ids = []
    for found in objects:
        if found.segment_id:
            ids.append(found.segment_id)
            continue
        color = int.from_bytes(bytes(classes.color(found.index)), "little")
        own = shades.setdefault(found.index, itertools.count(color, _SHADE))
        ids.append(next(shade % _IDS for shade in own if shade % _IDS not in used))
        used.add(ids[-1])
    return ids


def written(found: Segmented, size: Size, classes: Classes) -> Written:
    """Its share is the image's `segments_info`."""
    ids = category_ids(classes)
    info = [
        {
            "id": segment.id,
            "category_id": ids[segment.value],
            "iscrowd": int(segment.is_crowd),
            "area": area(segment.spans),
            "bbox": list(map(int, bounding_box(segment.spans, size))),
        }
        for segment in found.segments
    ]
    things = Counter(s.value for s in found.segments if not classes.by_index[s.value].is_stuff)
    contents: list[Callable[[], bytes]] = [partial(_encode, found.ids)]
    return Written(found.drawn.counts, dict(things), contents, json_text.encode(info))


def _encode(ids: NDArray[np.uint32]) -> bytes:
    """An id is R + 256 G + 65536 B."""
    channels = ids.astype("<u4", order="C", copy=False).view(np.uint8).reshape(*ids.shape, 4)
    return png.encode(np.ascontiguousarray(channels[..., :3]))


def write(sample: Sample, _: Destination, reading: Reading, writing: Writing, log: Log) -> Written:
    found = segmented(sample, reading, writing.classes, log)
    return written(found, sample.size, writing.classes)


def document_names(_: Dataset, writing: Writing) -> list[str]:
    return [f"{placed(FOLDER, '', split)}.json" for split in writing.splits or [None]]


def finish(converted: Converted, writing: Writing) -> Finished:
    names = document_names(converted.dataset, writing)
    documents = {
        name: document(converted.of_split(split), writing.classes)
        for name, split in zip(names, writing.splits or [None], strict=True)
    }
    notes = [on_file_names(converted, writing), on_stuff(writing)]
    return Finished(documents if converted.done else {}, notes)


def on_stuff(writing: Writing) -> str:
    classes = writing.classes
    stuff = [row.name for row in classes.by_index if row.is_stuff]
    things = [row.name for row in classes.by_index if not row.is_stuff]
    if not things:
        return "Every class is stuff, with one segment in a photo. There are no things."
    note = f"These classes are things, with a segment for each object: {some(things, 12)}."
    if stuff:
        note += f" These are stuff, with one segment in a photo: {some(stuff, 12)}."
    if writing.options.stuff:
        return note
    return f"{note} To make a class stuff, name it with --stuff."


def image_ids(images: Sequence[Done]) -> list[Any]:
    """A panoptic source keeps its own, so that the two files can be scored against each other."""
    contents = (image.item.content for image in images)
    own = [content.image_id for content in contents if isinstance(content, Content)]
    is_usable = all(isinstance(number, int) for number in own) and len(set(own)) == len(images)
    return own if is_usable else list(range(1, len(images) + 1))


def document(images: Sequence[Done], classes: Classes) -> Iterator[bytes]:
    """A whole file, in pieces. A category's position in it is its index."""
    numbered = list(zip(image_ids(images), images, strict=True))
    head = {
        "info": {},
        "licenses": [],
        "categories": [
            {
                "id": category_id,
                "name": row.name,
                "supercategory": "",
                "isthing": int(not row.is_stuff),
                "color": classes.color(index),
            }
            for index, (row, category_id) in enumerate(
                zip(classes.by_index, category_ids(classes), strict=True)
            )
        ],
        "images": [image_entry(number, image) for number, image in numbered],
    }
    yield json_text.encode(head)[:-1] + b',"annotations":['
    for position, (number, image) in enumerate(numbered):
        folder = placed(FOLDER, "", image.destination.split)
        name = posixpath.relpath(image.destination.files[0], folder)
        start = json_text.encode({"image_id": number, "file_name": name})[:-1]
        yield b'%s%s,"segments_info":%s}' % (b",\n" if position else b"\n", start, image.share)
    yield b"\n]}\n"


WRITER = Writer(
    options=Options,
    layout=Layout(label=FOLDER + "/{key}", photo="images/{split}/{key}"),
    prepare=prepare,
    files=one_file(".png"),
    documents=document_names,
    write=write,
    finish=finish,
    writes_json=True,
    prefers_objects=True,
)

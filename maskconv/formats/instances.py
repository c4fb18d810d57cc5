"""Masks with one number for each object: Cityscapes, VOC, StarDist, Cellpose and our own."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Object, Sample
from maskconv.files import json_text, png
from maskconv.files.json_text import member, read_json
from maskconv.files.listing import (
    in_photo_folder,
    join,
    relative,
    split_suffix,
    with_suffix,
)
from maskconv.files.raster import Raster
from maskconv.files.text import reading
from maskconv.formats import volumes
from maskconv.formats.drawing import draw, numbered_objects
from maskconv.formats.entries import UNNAMED, only_label
from maskconv.formats.format import Claim, Format, FoundPalette, Holds
from maskconv.formats.label_files import classes_of_labels, palette_saved_in
from maskconv.formats.masks import index, layouts, meaning, rgb
from maskconv.formats.masks import listing as masks
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.masks.values import UNKNOWN_ID, Options, raster_of, stored_values
from maskconv.formats.reading import Reading, Request, class_of, with_classes
from maskconv.formats.writer import (
    Converted,
    Destination,
    Finished,
    Writer,
    Writing,
    Written,
    list_names,
    lists_with_photos,
    mask_file,
)
from maskconv.frames.frame import of_volume
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import Spans, area, by_value
from maskconv.messages import count, dimensions
from maskconv.model import LabelError, Rule, Size
from maskconv.options import Decoding
from maskconv.palette.loading import load_classes
from maskconv.palette.presets import FIRST_CITYSCAPES_THING, PRESETS
from maskconv.palette.rows import IGNORE_NAME
from maskconv.pixels.lookup import packed_colors
from maskconv.rules.log import Log
from maskconv.rules.photos import SIZE_MISMATCH
from maskconv.runner.mapping import Runner

TABLE = "objects.json"
TABLE_KEY = "classes_of_objects"
_CITYSCAPES = "_instanceIds.png"
_OBJECTS = re.compile(r"SegmentationObject(PNG)?")
_CELLS = re.compile(r"_(cp_)?masks\.(png|tiff?)$")


class Content(NamedTuple):
    # "packed": the class times 1000 plus a number. "twin": a class mask, in `more_files`.
    kind: Literal["packed", "twin", "listed", "plain"]
    labels: tuple[str, ...] = ()  # if listed: of the objects from 1


def claim(folder: Folder, decoding: Decoding) -> Iterator[Claim]:
    if listed := _listed(folder.root, decoding.encoding):
        suffixes = (".png", *{split_suffix(name)[1] for name in listed})
        names = [n for n in with_suffix(folder.names, suffixes) if not in_photo_folder(n)]
        yield Claim(names, others=[TABLE])
        return
    if names := [name for name in folder.names if name.endswith(_CITYSCAPES)]:
        yield Claim(names, is_spare=True)
    own_name = os.path.basename(os.path.abspath(folder.root))
    homes = [h for h in folder.tree if any(map(_OBJECTS.fullmatch, (h or own_name).split("/")))]
    if names := with_suffix((name for home in homes for name in folder.tree[home]), (".png",)):
        yield Claim(names, is_spare=True)
    elif names := [
        name for name in folder.names if name.endswith(("_cp_masks.png", "_cp_masks.tif"))
    ]:
        yield Claim(names)


def _table_for(root: str) -> str | None:
    """In the folder itself, or above it where that is one split of a set."""
    above = (os.path.normpath(os.path.join(root, *[os.pardir] * up, TABLE)) for up in (1, 2))
    return next(filter(os.path.isfile, (join(root, TABLE), *above)), None)


def _listed(root: str, encoding: str) -> dict[str, list[str]]:
    """The classes of each mask's objects, by its name under `root`."""
    if (path := _table_for(root)) is None:
        return {}
    try:
        top = read_json(path, encoding)
    except LabelError:
        with reading(path), open(path, "rb") as file:
            if TABLE_KEY.encode() in file.read(4096):  # Without it, objects pass for classes.
                raise
        return {}
    own = member(top, TABLE_KEY, dict[str, list[str]], path) if isinstance(top, dict) else None
    start = f"{relative(root or '.', os.path.dirname(path) or '.')}/".removeprefix("./")
    return {
        n.removeprefix(start): labels for n, labels in (own or {}).items() if n.startswith(start)
    }


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    chosen = next((claimed.names for claimed in claim(folder, request.decoding)), None)
    chosen = chosen or [name for name in folder.names if _CELLS.search(name)] or folder.names
    found = masks.open_dataset(replace(folder, names=list(chosen)), request, runner)
    listed = _listed(folder.root, request.decoding.encoding)
    items = [_item(item, listed) for item in found.items]
    table = _table_for(folder.root) if listed else None
    return replace(found, items=items, other_files=[table] if table else [])


def _item(item: Item, listed: dict[str, list[str]]) -> Item:
    if listed:  # Of a mask that is not in the list, the reader reports each object.
        labels = listed.get(item.key + split_suffix(item.path)[1].lower(), ())
        return item._replace(content=Content("listed", tuple(labels)))
    if item.path.endswith(_CITYSCAPES):
        return item._replace(content=Content("packed"))
    if twin := _twin(item.path):
        return item._replace(content=Content("twin"), more_files=(twin,))
    return item._replace(content=Content("plain"))


def _twin(path: str) -> str | None:
    """VOC keeps the classes in a mask of the same name."""
    words = os.path.abspath(path).split(os.sep)
    at = max((n for n, word in enumerate(words) if _OBJECTS.fullmatch(word)), default=None)
    if at is None:
        return None
    words[at] = words[at].replace("Object", "Class")
    twin = os.sep.join(words)
    return twin if os.path.isabs(path) else os.path.relpath(twin)


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    encoding = request.decoding.encoding
    contents = [item.content for item in dataset.items]
    home = os.path.dirname(dataset.other_files[0]) if dataset.other_files else dataset.root
    if saved := palette_saved_in(home, request):
        return saved
    if contents[0].kind == "packed":
        return FoundPalette(load_classes("cityscapes", encoding))
    if twins := [Item(path) for item in dataset.items for path in item.more_files]:
        if table := layouts.voc_table([twin.path for twin in twins]):
            return FoundPalette(load_classes(table, encoding), path=table)
        return index.palette(Dataset(dataset.root, twins), request, runner)
    labels = {label: [dataset.root] for content in contents for label in content.labels}
    return FoundPalette(classes_of_labels(labels or {UNNAMED: [dataset.root]}, request.labels.drop))


IGNORED = 65535  # in the masks that maskconv writes

Found = tuple[int, str, Spans, bool]  # its number, its label, its pixels, and if it is a crowd


def read(item: Item, reading: Reading, log: Log) -> Sample:
    content: Content = item.content
    raster = raster_of(item, reading)
    if own := of_volume(raster.frame):
        volumes.note_storage(raster.rounded, own, reading, log)
        raster = volumes.raster_on_scan(raster, reading, log)
    frame = of_volume(raster.frame)
    if content.kind in ("twin", "plain") and _has_colors(raster):
        values = packed_colors(*colors_of(raster, item.path)) & 0xFFFFFF
    elif (stored := stored_values(raster, log, checking=reading.checking)) is not None:
        values = stored
    else:
        return Sample(raster.size)
    if content.kind == "twin":
        found = _with_twin(values, item.more_files[0], raster.size, reading, log)
    elif content.kind == "packed":
        found = _packed(by_value(values), log)
    else:
        found = _numbered(by_value(values.T if frame else values), content, reading, log)
    objects = []
    for number, label, spans, is_crowd in found:
        place = f"object {number}"
        if (index := class_of(label, place, reading, log, is_crowd=is_crowd)) is not None:
            objects.append(Object(index, [Bitmap(spans, place=place)], label, is_crowd))
    if frame:
        return volumes.painted(objects, frame, reading, log, by_class=False)
    return Sample(raster.size, objects=objects)


def _has_colors(raster: Raster) -> bool:
    """Each object then has a color of its own."""
    pixels = raster.pixels
    if pixels.ndim == 2 or raster.lossy or pixels.dtype != np.uint8:
        return False
    return bool((pixels != pixels[..., :1])[..., :3].any()) and pixels.shape[2] > 2


@cache
def _cityscapes_names() -> dict[int | None, str]:
    return {row.id: row.name for row in PRESETS["cityscapes"]()}


def _packed(pixels: dict[int, Spans], log: Log) -> Iterator[Found]:
    for value, spans in pixels.items():
        label_id = value if value < 1000 else value // 1000
        if name := _cityscapes_names().get(label_id):
            yield value, name, spans, FIRST_CITYSCAPES_THING <= value < 1000
        else:
            message = f"holds {value} ({count(area(spans), log.unit)}), which is no Cityscapes id"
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
            message = f"holds {value} ({count(area(spans), log.unit)}), which {TABLE} does not list"
            log.add(UNKNOWN_ID, message, "Add its class to that file.", values=[value])


def _with_twin(
    values: NDArray[Any], path: str, size: Size, reading: Reading, log: Log
) -> Iterator[Found]:
    """Each pixel keeps its class, so an object that lies on two classes becomes two objects."""
    twin_log = Log(Item(path))
    classes = reading.classes.of_source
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


TOO_MANY_OBJECTS = Rule(
    "too-many-objects",
    "error",
    "A 16-bit instance mask holds at most 65,534 objects. A mask with more regions than that is "
    "usually noise.",
)


def write(
    sample: Sample, destination: Destination, reading: Reading, writing: Writing, log: Log
) -> Written:
    drawn = draw(sample, reading, log)
    classes = writing.classes
    numbers, objects = numbered_objects(sample, drawn, reading, skipped={classes.background})
    indices = [found.index for found in objects]
    if len(indices) >= IGNORED:
        message = f"has {count(len(indices), 'object')}"
        log.add(TOO_MANY_OBJECTS, message, "Cut it with --tile, or write COCO.")
    if classes.ignore_index in drawn.counts:
        numbers[drawn.mask == classes.ignore_index] = IGNORED
    stored = numbers.astype(np.uint16)
    content: Callable[[], bytes] = partial(png.encode, stored)
    if writing.volume_suffix:
        content = volumes.encoder(stored, sample, destination)
    return Written(drawn.counts, dict(Counter(indices)), [content], tuple(indices))


def document_names(dataset: Dataset, writing: Writing) -> list[str]:
    return [TABLE, *list_names(dataset, writing)]


def finish(converted: Converted, writing: Writing) -> Finished:
    names = [row.name for row in writing.classes.by_index]
    listed = {
        result.destination.files[0]: [names[n] for n in result.share] for result in converted.done
    }
    lists = lists_with_photos(converted, writing).documents
    note = f"In each mask, 0 is no object and {IGNORED} is ignored. {TABLE} has the classes."
    return Finished({TABLE: [json_text.encode({TABLE_KEY: listed}), b"\n"], **lists}, [note])


FORMAT = Format(
    title="instance masks",
    holds=Holds(bitmaps=True, crowds=True),
    claim=claim,
    open=open_dataset,
    palette=palette,
    read=read,
    options=Options,
    writer=Writer(
        files=mask_file,
        documents=document_names,
        write=write,
        finish=finish,
        writes_volumes=True,
    ),
)

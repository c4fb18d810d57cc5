"""Reading COCO panoptic."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Raw, Struct

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.reach import Reach
from maskconv.dataset.samples import Object, Sample
from maskconv.files.images import read_raster
from maskconv.files.json_text import BAD_FIELD, decode, member
from maskconv.files.listing import stem
from maskconv.formats.format import Candidate, FoundPalette
from maskconv.formats.label_files import Listing, item_for, open_files
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.reading import Reading, Request, class_of
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import area, by_value
from maskconv.messages import count, dimensions, some
from maskconv.model import Rule
from maskconv.palette.classes import from_rows
from maskconv.palette.derived import index_rows, without_repeats
from maskconv.palette.rows import fold
from maskconv.palette.tool_tables import Category
from maskconv.pixels.lookup import packed_colors
from maskconv.rules.labels import UNKNOWN_LABEL, require_known, require_one_class_each
from maskconv.rules.log import Log
from maskconv.rules.masks import LOSSY_MASK
from maskconv.rules.photos import SIZE_MISMATCH
from maskconv.runner.mapping import Runner

SEGMENTS_DIFFER = Rule(
    "segments-differ",
    "error",
    "A panoptic PNG does not hold the segments that its JSON file lists. It was resized or edited, "
    "or it belongs to another file. This is only a warning if only an `area` differs.",
)


class _Segment(Struct, frozen=True):
    id: int
    category_id: int
    iscrowd: bool | None = None
    area: float | None = None


class _Annotation(Struct):
    file_name: str
    segments_info: list[_Segment]
    image_id: int | str | None = None


class _Image(Struct):
    id: int | str | None = None
    file_name: str = ""
    width: int = 0
    height: int = 0


class Content(NamedTuple):
    size: tuple[int, int]  # (0, 0) if the file records none
    segments: list[tuple[_Segment, str | None]]  # each with its category's name
    image_id: int | str | None


def recognize(file: Candidate) -> bool:
    top = file.json
    if not isinstance(top, dict) or "annotations" not in top:
        return False
    # An instances file may be gigabytes long, and the first annotation tells.
    start = memoryview(top["annotations"])[:4096]
    if re.fullmatch(rb"\[\s*\]", start):  # as for a split without photos
        return re.search(rb'"isthing"', top.get("categories", b"")) is not None and _is_named(file)
    return re.search(rb'"segments_info"', start) is not None


def _is_named(file: Candidate) -> bool:
    """Some files of instances have `isthing` too."""
    return "panoptic" in os.path.basename(file.path).lower()


def open_dataset(folder: Folder, request: Request, _: Runner) -> Dataset:
    list_file = partial(_list_file, folder.root)
    return open_files(folder, (".json",), "a COCO panoptic file", list_file, request)


def _list_file(root: str, file: Candidate) -> Listing | None:
    top = file.json
    path = file.path
    if not isinstance(top, dict) or not recognize(file):
        return None
    annotations = [
        decode(raw, _Annotation, path, f"annotations[{number}]")
        for number, raw in enumerate(member(top, "annotations", list[Raw], path))
    ]
    images = {str(entry.id): entry for entry in member(top, "images", list[_Image], path) or ()}
    used = {
        segment.category_id for annotation in annotations for segment in annotation.segments_info
    }
    categories = member(top, "categories", list[Category], path)
    categories = categories or [Category(number, f"category_{number}") for number in used]
    names = {category.id: category.label for category in categories}
    if len(names) < len(categories):
        hint = "Give each category its own id."
        raise BAD_FIELD.error(path, "lists one category id twice", hint, "categories")
    reach = Reach([root or os.path.dirname(path)])
    folder = _mask_folder(path, annotations[0].file_name, reach) if annotations else ""
    items = []
    for annotation in annotations:
        image = images.get(str(annotation.image_id), _Image())
        segments = [
            (segment, names.get(segment.category_id)) for segment in annotation.segments_info
        ]
        content = Content((image.width, image.height), segments, annotation.image_id)
        item = item_for(path, image.file_name or stem(annotation.file_name) + ".jpg", content)
        items.append(item._replace(more_files=(reach.locate(folder, annotation.file_name),)))
    rows = [category.row for category in sorted(categories, key=lambda category: category.id)]
    return Listing(items, table=rows)


def _mask_folder(path: str, first: str, reach: Reach) -> str:
    """It is named like the file. Where it is not, it is the one beside it that has the PNGs."""
    above = os.path.dirname(path)
    if os.path.isdir(stem(path)):
        return stem(path)
    # Mask2Former has `annotations/panoptic_train.json`, and `panoptic_train` a level higher.
    name = os.path.basename(stem(path))
    higher = os.path.normpath(os.path.join(above, os.pardir, name))
    is_in_annotations = os.path.basename(os.path.abspath(above)) == "annotations"
    if is_in_annotations and name.startswith("panoptic") and os.path.isdir(higher):
        return higher
    folders = [above, *(os.path.join(above, name) for name in sorted(os.listdir(above or ".")))]
    holding = [folder for folder in folders if os.path.isfile(reach.locate(folder, first))]
    return holding[0] if len(holding) == 1 else stem(path)


def palette(dataset: Dataset, request: Request, _: Runner) -> FoundPalette:
    """Every pixel that has a label has a category, so there is no background."""
    by_name = {row.name: row for rows in reversed(dataset.content.values()) for row in rows}
    require_known(request.labels.drop, by_name)
    require_one_class_each(request.labels.drop, by_name)
    rows = without_repeats(sorted(by_name.values(), key=lambda row: row.id or 0))
    dropped = set(map(fold, request.labels.drop))
    kept = [row for row in rows if fold(row.name) not in dropped]
    return FoundPalette(from_rows(kept or index_rows(1)))


def read(item: Item, reading: Reading, log: Log) -> Sample:
    content: Content = item.content
    (path,) = item.more_files
    raster = read_raster(path, reading.decoding.max_pixels)
    if raster.lossy:
        message = f"{path} is a {raster.lossy}, so its segment ids are not exact"
        raise LOSSY_MASK.error(item.path, message, "Use the original PNG.")
    if min(content.size) > 0 and content.size != raster.size:
        message = f"is {dimensions(content.size)}, but {path} is {dimensions(raster.size)}"
        raise SIZE_MISMATCH.error(item.path, message, "Use the PNG that came with this file.")
    drawn = by_value(packed_colors(*colors_of(raster, path)) & np.uint32(0xFFFFFF))
    hint = "Use the PNG that came with this file."
    objects = []
    for segment, label in content.segments:
        place = f"segment {segment.id}"
        spans = drawn.pop(segment.id, None)
        if spans is None:
            log.add(SEGMENTS_DIFFER, f"is listed twice, or has no pixel in {path}", hint, place)
            continue
        if segment.area is not None and segment.area != area(spans):
            message = f"has the area {segment.area:g}, but {count(area(spans), 'pixel')} in {path}"
            log.add(SEGMENTS_DIFFER, message, hint, place, as_warning=True)
        is_crowd = bool(segment.iscrowd)
        if label is None:
            message = f"has the category_id {segment.category_id}, which `categories` lacks"
            log.add(UNKNOWN_LABEL, message, "Add the category, or correct the id.", place)
        elif (index := class_of(label, place, reading, log, is_crowd=is_crowd)) is not None:
            parts = [Bitmap(spans, place=place)]
            objects.append(Object(index, parts, label, is_crowd, segment_id=segment.id))
    if unlisted := [number for number in drawn if number]:
        log.add(SEGMENTS_DIFFER, f"does not list the segments {some(unlisted)} of {path}", hint)
    return Sample(raster.size, objects=objects)

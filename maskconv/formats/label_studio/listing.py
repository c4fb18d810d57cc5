"""Label Studio's tasks: which annotation counts, and which photo it is of."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from msgspec import Raw, Struct

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.reach import Reach, named_photo
from maskconv.files.json_text import BAD_FIELD, decode, encode
from maskconv.files.listing import IMAGE_SUFFIXES, with_suffix
from maskconv.files.xml_tree import parse_xml
from maskconv.formats.format import Candidate
from maskconv.formats.many_photos import Listing, item_for, open_files
from maskconv.formats.reading import Request
from maskconv.formats.sizes import SizeOptions
from maskconv.messages import count, some
from maskconv.model import LabelError
from maskconv.options import BAD_OPTION, option
from maskconv.palette.rows import Row
from maskconv.palette.tool_tables import xml_rows
from maskconv.runner.mapping import Runner

WITHOUT_AREA = "keypoint"
_SHAPES = ("polygon", "rectangle", "ellipse", "brush", "magicwand", "bitmask", "vector")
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
        return [one for one in self.annotations or self.completions or () if not one.was_cancelled]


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
    list_file = partial(_list_file, request.options.annotator)
    return open_files(folder, (".json",), "a Label Studio file", list_file, request)


def _list_file(annotator: str | None, file: Candidate) -> Listing | None:
    if not recognize(file):
        return None
    path, raws = file.path, file.json if isinstance(file.json, list) else [Raw(encode(file.json))]
    tasks = [decode(raw, _Task, path, f"task {number}") for number, raw in enumerate(raws, 1)]
    _require_one_each(tasks, annotator, path)
    names = [_photo_name(task, number) for number, task in enumerate(tasks, 1)]
    plain = Counter(_UPLOAD_PREFIX.sub("", name) for name in names)
    items, findings = [], []
    for task, name in zip(tasks, names, strict=True):
        own = [one for one in task.finished() if annotator in (None, *one.names())]
        if own[1:]:
            message = f"has {len(own)} annotations by one person"
            hint = "Delete all but one in Label Studio, and export again."
            findings.append(BAD_FIELD.at(path, message, hint, f"image {name}"))
        elif own and _has_several_photos(own[0].result):
            message = "is of a task with several photos, and maskconv reads one for each task"
            hint = "Import each photo as a task of its own."
            findings.append(BAD_FIELD.at(path, message, hint, f"image {name}"))
        elif own:
            items.append(_item(path, name, _content(own[0].result, path), plain))
    regions = (region for item in items for region in item.content.regions)
    labels = [label for region in regions if region.kind != WITHOUT_AREA for label in region.labels]
    notes = []
    if unlabeled := len(tasks) - len(items) - len(findings):
        by = "" if annotator is None else f" by {annotator}"
        notes.append(f"Skipped {count(unlabeled, 'task')} in {path} without an annotation{by}.")
    return Listing(items, labels, _table_beside(file, labels), findings, notes)


def _has_several_photos(results: Sequence[_Result]) -> bool:
    drawn = [result for result in results if result.type.removesuffix("labels") in _SHAPES]
    views = {str(result.to_name) for result in drawn if result.to_name}
    return len(views) > 1 or any(result.item_index for result in drawn)


def _require_one_each(tasks: Sequence[_Task], annotator: str | None, path: str) -> None:
    authors = [[one.names() for one in task.finished()] for task in tasks]
    everyone = dict.fromkeys(" or ".join(names) for own in authors for names in own if names)
    hint = f"Choose one with --annotator: {some(everyone, 20)}."
    if annotator is None and any(len(set(map(tuple, own))) > 1 for own in authors):
        raise BAD_OPTION.error(path, "has photos that several people have labeled", hint)
    if annotator is not None and not any(annotator in names for own in authors for names in own):
        hint = hint if everyone else "Leave out --annotator."
        raise BAD_OPTION.error(path, f"has no annotation by {annotator!r}", hint)


def _photo_name(task: _Task, number: int) -> str:
    """`data` has an address, such as `/data/upload/1/a.jpg` or `/data/local-files/?d=x/a.jpg`."""
    texts = [unquote(value) for value in (task.data or {}).values() if isinstance(value, str)]
    ends = [part for text in texts for part in re.split(r"\?d=|\?", text.replace("\\", "/"))]
    photos = with_suffix([*ends, task.file_upload or ""], IMAGE_SUFFIXES)
    return posixpath.basename(photos[0]) if photos else f"task_{task.id or number}"


def _item(path: str, name: str, content: Content, plain_names: Counter[str]) -> Item:
    """An upload's prefix goes, unless the photo has it too, or it tells two photos apart."""
    item, plain = item_for(path, name, content), _UPLOAD_PREFIX.sub("", name)
    if plain_names[plain] > 1 or named_photo(item, Reach([])).path:
        return item
    return item_for(path, plain, content)


def _content(results: Sequence[_Result], path: str) -> Content:
    """A region can be two results with one id: a bare shape, and one of the type `labels`."""

    def labels_of(result: _Result) -> list[str]:
        raw = result.value.get(result.type) if result.type.endswith("labels") else None
        if not raw:
            return []
        return list(map(str, decode(raw, list[str | int], path, f"region {result.id}")))

    separate = {str(result.id): labels_of(result) for result in results if result.type == "labels"}
    regions = []
    for number, result in enumerate(results, 1):
        if (kind := result.type.removesuffix("labels")) in (*_SHAPES, WITHOUT_AREA):
            labels = labels_of(result) or separate.get(str(result.id), [])
            place = f"region {number if result.id is None else result.id}"
            regions.append(Region(place, kind, labels, encode(result.value)))
    sizes = ((result.original_width, result.original_height) for result in results)
    return Content(sorted({(w, h) for w, h in sizes if w and h}), regions)


def _table_beside(file: Candidate, labels: Sequence[str]) -> list[Row]:
    """The project's XML config has the order of the classes, if it was saved beside the export."""
    folder, tables = os.path.dirname(file.path), []
    for name in with_suffix(sorted(os.listdir(folder or ".")), (".xml",))[:8]:
        with suppress(LabelError):  # It may be any program's file.
            config = Candidate(os.path.join(folder, name), file.encoding)
            tables.append(xml_rows(parse_xml(config.text, config.path)))
    fitting = [rows for rows in tables if rows and {row.name for row in rows} >= set(labels)]
    return fitting[0] if len(fitting) == 1 else []

"""COCO results: a bare list of predictions, whose ids only the truth can explain."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import Raw, Struct

from maskconv.dataset.folders import key_for
from maskconv.dataset.items import Dataset, Item
from maskconv.files.json_text import decode
from maskconv.formats.coco.file import CocoFile, Id, Share, as_id, has_mask
from maskconv.formats.coco.structure import UNLISTED_CATEGORY
from maskconv.formats.format import Truth
from maskconv.messages import count, some
from maskconv.options import bad_option
from maskconv.palette.classes import Classes
from maskconv.rules.shapes import NO_SEGMENTATION

Names = Mapping[Id, str]  # by category id


class _Head(Struct, gc=False):
    image_id: int | float | str
    category_id: int | float | str
    file_name: str = ""


class _Guesses(NamedTuple):
    """Those for one image, until they are fitted to the truth."""

    image_id: Id
    file_name: str
    records: list[Raw]
    category_ids: list[Id]


def dataset_of(records: list[Raw], path: str, root: str) -> Dataset:
    if not any(map(has_mask, records)):
        hint = "Give the results of the masks. Their file often has `segm` in its name."
        raise NO_SEGMENTATION.error(path, f"has {count(len(records), 'box')} and no mask", hint)
    images: dict[Id, _Guesses] = {}
    for number, record in enumerate(records, 1):
        head = decode(record, _Head, path, f"prediction {number}")
        key = as_id(head.image_id)
        own = images.setdefault(key, _Guesses(key, head.file_name, [], []))
        own.records.append(record)
        own.category_ids.append(as_id(head.category_id))
    # pycocotools breaks ties in the order of the images' ids.
    order = sorted(images, key=lambda key: (isinstance(key, str), key))
    items = [Item(path, str(key), place=f"image {key}", content=images[key]) for key in order]
    blank = Item(path, content=Share((0, 0), [], [], is_predicted=True))
    return Dataset(root, items, other_files=[path], content=[], is_nameless=True, blank=blank)


def fitted(dataset: Dataset, truth: Truth) -> Dataset:
    """With the truth's keys and class names in place of the ids."""
    if dataset.blank is None:
        return dataset
    path = dataset.blank.path
    images: list[_Guesses] = [item.content for item in dataset.items]
    file = _file_of(images, truth.dataset, path)
    keys = _keys_by_id(file, truth.dataset) if file else _keys_by_name(images, truth.dataset)
    used = {key for image in images for key in image.category_ids}
    names = _the_names(used, _readings(file, images, truth), path, _on_ids(truth))
    items = [
        item._replace(
            key=keys.get(image.image_id, f"image_{image.image_id}"),
            content=Share(
                (0, 0), image.records, [names[key] for key in image.category_ids], is_predicted=True
            ),
        )
        for item, image in zip(dataset.items, images, strict=True)
    ]
    return replace(dataset, items=items)


def _coco_files(truth: Dataset) -> list[CocoFile]:
    paths = {item.path for item in truth.items}
    files = truth.content if isinstance(truth.content, list) else []
    return [file for file in files if isinstance(file, CocoFile) and file.path in paths]


def _file_of(images: Sequence[_Guesses], truth: Dataset, path: str) -> CocoFile | None:
    """The file whose ids the results have. Ultralytics makes up its own, and adds the names."""
    if any(image.file_name for image in images):
        return None
    ids = {image.image_id for image in images}
    known = [(len(ids & file.image_ids), file) for file in _coco_files(truth)]
    most = max((number for number, _ in known), default=0)
    best = [file for number, file in known if number == most > 0]
    if best[1:]:
        message = f"the image ids of {path} are in {some(file.path for file in best)}"
        raise bad_option(
            message, "Give the one file that was predicted on as TRUTH, or add --split."
        )
    return next(iter(best), None)


def _keys_by_id(file: CocoFile, truth: Dataset) -> dict[Id, str]:
    keys = {item.place: item.key for item in truth.items if item.path == file.path}
    return {
        as_id(image.id): keys.get(f"image {image.name}", key_for(image.name))
        for image in file.images
    }


def _keys_by_name(images: Sequence[_Guesses], truth: Dataset) -> dict[Id, str]:
    """An id is then the photo's name, which as a number has lost its leading zeros."""
    stems = {posixpath.basename(item.key) for item in truth.items}
    uses = Counter(map(as_id, stems))
    spellings = {as_id(stem): stem for stem in stems if uses[as_id(stem)] == 1}
    return {
        image.image_id: key_for(image.file_name)
        if image.file_name
        else spellings.get(image.image_id, str(image.image_id))
        for image in images
    }


def _readings(file: CocoFile | None, images: Sequence[_Guesses], truth: Truth) -> list[Names]:
    """Each way in which the category ids may be meant."""
    classes = truth.predicted_classes

    def counted_from(first: int) -> Names:
        return dict(enumerate((row.name for row in classes.foreground), first))

    if truth.first_id is not None:
        return [counted_from(truth.first_id)]
    by_id: list[Names] = []
    if listed := {row.id: row.name for row in classes.foreground if row.id is not None}:
        by_id = [dict(listed.items())]
    files = [file] if file else _coco_files(truth.dataset)
    if files and not truth.has_own_table:
        by_id = [_categories(files[0], truth.classes)]
    if by_id and (file or truth.has_own_table):
        return by_id
    # Since Ultralytics adds the names, it counts from 1, except on the COCO dataset itself.
    firsts = (1,) if any(image.file_name for image in images) else (0, 1)
    return [*by_id, *map(counted_from, firsts)]


def _categories(file: CocoFile, classes: Classes) -> Names:
    """By the names that they have after --map."""
    indices = {key: classes.index_of(name) for key, name in file.names.items() if name}
    return {
        key: file.names[key] or "" if index is None else classes.name_of(index)
        for key, index in indices.items()
    }


def _on_ids(truth: Truth) -> str:
    if truth.is_stitched:
        return (
            "Give --stitch the folder that the model was trained on, and save the results with "
            "the category ids of its COCO file. If it has none, save YOLO rows or masks."
        )
    return (
        "If the ids count the classes in their order, add --first-id 0 or --first-id 1. Otherwise "
        "give a class table with these ids as --other-palette."
    )


def _the_names(used: set[Id], readings: Sequence[Names], path: str, hint: str) -> Names:
    fitting = [{key: names[key] for key in used} for names in readings if used <= names.keys()]
    if not fitting:
        unknown = min((used - names.keys() for names in readings), key=len)
        message = f"has a category_id that no class has: {some(sorted(unknown, key=str))}"
        raise UNLISTED_CATEGORY.error(path, message, hint)
    for other in fitting[1:]:
        for key in (key for key in sorted(used, key=str) if other[key] != fitting[0][key]):
            message = f"category_id {key} in {path} may be {fitting[0][key]!r} or {other[key]!r}"
            raise bad_option(message, hint)
    return fitting[0]

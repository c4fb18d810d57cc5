"""COCO to COCO: new category ids. Every other field is kept, unless it would stop a trainer."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from msgspec import Raw

from maskconv.dataset.items import Dataset
from maskconv.dataset.photos import is_address
from maskconv.dataset.samples import Sample
from maskconv.files.json_text import decode, encode, member
from maskconv.files.listing import relative, stem
from maskconv.formats.coco import writer
from maskconv.formats.coco.file import CocoFile, Id, as_id
from maskconv.formats.coco.listing import files_of
from maskconv.formats.coco.reader import (
    MEASURED,
    NEEDS_MEND,
    RESHAPED,
    Annotation,
    as_lists_of_numbers,
    measured_fields,
)
from maskconv.formats.coco.structure import (
    check_crowds,
    check_loading,
    check_references,
    has_orphans,
)
from maskconv.formats.coco.writer import Numbering, category_ids
from maskconv.formats.detections import IGNORE_LOST, measure_objects
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Converted, Destination, Done, Finished, Writing, Written
from maskconv.messages import count
from maskconv.model import Finding, Rule, Size, has_error
from maskconv.options import bad_option, option
from maskconv.palette.rows import is_background, is_object
from maskconv.rules.labels import is_dropped
from maskconv.rules.log import Log

BACKGROUND_LEFT_OUT = Rule(
    "background-left-out",
    "warning",
    "COCO output has no category for the background, which a detector does not count as a class. "
    "Annotations of a category with that name are left out.",
)

Fields = dict[str, Any]


@dataclass(frozen=True)
class Options(Numbering):
    mend: bool = option(
        False,
        "Also fix a COCO file's ids and empty boxes, and leave out what no trainer can load.",
        needs="COCO as input and output",
    )


@dataclass(frozen=True)
class _Changes:
    ids: dict[Id, int]  # of the categories, by their old ones
    mends: bool
    renumbers: bool  # the annotations, if it mends
    ends_crowds: bool


def inspect(dataset: Dataset, reading: Reading, writing: Writing) -> Iterator[Finding]:
    for file in files_of(dataset):
        yield from check_references(file, "rewrite", mending=writing.options.mend)
        yield from _check_background(file, reading)
        if writing.options.mend:
            continue
        if reading.labels.crowd != "object":
            yield from check_crowds(file, checking=False)
        faults = list(check_loading(file))
        if not has_error(faults):  # Otherwise they are mended together with the errors.
            # A copy that `fix` makes from the original would undo this conversion.
            yield from (replace(f, correction=None, remark=_adding_mend(file)) for f in faults)


def _adding_mend(file: CocoFile) -> str:
    return "" if has_orphans(file) else "Adding --mend to this command does that."


def document_names(dataset: Dataset, writing: Writing) -> list[str]:
    files = files_of(dataset)
    if len(files) + len(dataset.unreadable) <= 1:
        return writer.document_names(dataset, writing)
    if writing.splits:
        raise bad_option("--split takes one COCO file", "Give one, or leave --split out.")
    return [stem(relative(file.path, dataset.root)) + ".json" for file in files]


def count_only(sample: Sample, _: Destination, __: Reading, writing: Writing, log: Log) -> Written:
    """The annotations are rewritten from the file itself. The share says if they need mending."""
    for number, finding in enumerate(log.findings):
        if finding.facts.get(NEEDS_MEND) and not writing.options.mend:
            remark = (
                "--mend leaves out each polygon of under three points, and each odd last number."
            )
            log.findings[number] = replace(finding, severity="error", remark=remark)
    needs_mending = bool(log.totals[RESHAPED] or log.totals[MEASURED])
    return Written(*measure_objects(sample), share=needs_mending)


def finish(converted: Converted, writing: Writing) -> Finished:
    """A file with an error is not written, since a part of it would pass for the whole."""
    files = files_of(converted.dataset)
    reading = converted.reading
    categories = _shared_categories(files, reading, writing)
    names = document_names(converted.dataset, writing)
    parts = [(file, split) for file in files for split in writing.splits or [None]]
    done = {(piece.item.path, piece.item.place): piece for piece in converted.done}
    unloadable = {piece.item.path for piece in converted.done if piece.share}
    unloadable.update(file.path for file in files if has_error(check_loading(file)))
    documents = {}
    for name, (file, split) in zip(names, parts, strict=True):
        if file.path in converted.faulty:
            continue
        items = [item for item in converted.dataset.items if item.path == file.path]
        keep = {
            number: _new_name(file.images[number].name, done.get((item.path, item.place)))
            for number, item in ((item.content.position, item) for item in items)
            if split in (None, item.split)
        }
        changes = _Changes(
            _new_ids(file, reading, writing),
            mends=writing.options.mend or file.path in unloadable,
            renumbers=writing.options.mend or not _has_sound_ids(file),
            ends_crowds=reading.labels.crowd == "object"
            or (writing.options.mend and file.only_crowds),
        )
        documents[name] = _document(file, keep, categories, changes)
    sound = [file for file in files if file.path not in converted.faulty]
    left_out = sum(_count_left_out(file, _new_ids(file, reading, writing)) for file in sound)
    notes = [
        f"Every annotation in {file.path} was a crowd, so --mend sets `iscrowd` to 0."
        for file in files
        if writing.options.mend and file.only_crowds
    ]
    notes += (
        f"A trainer could not load all of {file.path}, so its ids, keys, boxes and polygon "
        "lists are corrected where they need it."
        for file in sound
        if file.path in unloadable and not writing.options.mend
    )
    unwritten = sum(piece.item.path in converted.faulty for piece in converted.done)
    totals = {"annotations_left_out": left_out} if left_out else {}
    return Finished(documents, notes, totals, unwritten)


def _has_sound_ids(file: CocoFile) -> bool:
    ids = {head.id for head in file.heads if type(head.id) is int and head.id > 0}
    return len(ids) == len(file.heads)


def _new_name(old: str, written: Done | None) -> str | None:
    """For a photo that was copied, or whose path leads out of the dataset."""
    if written is None:
        return None
    if written.destination.copy or (written.item.photo.refusal and not is_address(old)):
        return written.destination.photo_name
    return None


def _new_ids(file: CocoFile, reading: Reading, writing: Writing) -> dict[Id, int]:
    """By old category id. The dropped, the ignored and the background have none."""
    by_index = category_ids(writing.classes, writing.options)
    indices = {old: reading.classes.index_of(name) for old, name in _kept(file, reading).items()}
    return {old: by_index[index] for old, index in indices.items() if index in by_index}


def _kept(file: CocoFile, reading: Reading) -> dict[Id, str]:
    """The names of the categories that no flag drops."""
    names = {old: name for old, name in file.names.items() if name is not None}
    return {k: n for k, n in names.items() if not is_dropped(n, reading.classes, reading.labels)}


def _count_left_out(file: CocoFile, ids: dict[Id, int]) -> int:
    images = file.image_ids
    return sum(
        as_id(h.category_id) not in ids or as_id(h.image_id) not in images for h in file.heads
    )


def _check_background(file: CocoFile, reading: Reading) -> Iterator[Finding]:
    kept = _kept(file, reading)
    lost = {old for old, name in kept.items() if is_background(name)}
    if number := sum(as_id(head.category_id) in lost for head in file.heads):
        message = f"the output lacks its {count(number, 'annotation')} of the background"
        hint = "If a detector is to find these, give their category another name."
        yield BACKGROUND_LEFT_OUT.at(file.path, message, hint)
    for name in file.used_names():
        if not is_object(name) and not is_background(name) and name in kept.values():
            message = f"the output lacks its annotations of {name!r}"
            yield IGNORE_LOST.at(file.path, message, "Keep this file if the ignored areas matter.")


def _shared_categories(files: list[CocoFile], reading: Reading, writing: Writing) -> list[Fields]:
    """One list for every split. A category keeps its other fields, such as its keypoints."""
    written: dict[str, Fields] = {}
    for file in reversed(files):
        records = member(file.top, "categories", list[dict[str, Raw]], file.path) or []
        written |= {c.label: fields for c, fields in zip(file.categories, records, strict=True)}
    by_index = {
        reading.classes.index_of(name): fields for name, fields in reversed(written.items())
    }
    categories = []
    for index, category_id in category_ids(writing.classes, writing.options).items():
        name = writing.classes.by_index[index].name
        fields = written.get(name) or by_index.get(index, {})
        categories.append(fields | {"id": category_id, "name": name})
    return sorted(categories, key=lambda fields: fields["id"])


def _document(
    file: CocoFile,
    keep: Mapping[int, str | None],
    categories: list[Fields],
    changes: _Changes,
) -> Iterator[bytes]:
    """The file in pieces, with the images at the positions in `keep`, which names their copies."""
    records = member(file.top, "images", list[dict[str, Raw]], file.path) or []
    image_ids = _image_ids(file)
    images = [
        record | {"id": image_ids[as_id(image.id)]} if changes.mends else record
        for number, (image, record) in enumerate(zip(file.images, records, strict=True))
        if number in keep
    ]
    images = [
        record | {"file_name": copy} if copy else record
        for record, copy in zip(images, keep.values(), strict=True)
    ]
    head: Fields = {key: raw for key, raw in file.top.items() if key != "annotations"}
    head |= {"images": images, "categories": categories}
    if "annotations" not in file.top:
        yield encode(head) + b"\n"
        return
    yield encode(head)[:-1] + b',"annotations":['
    for number, fields in enumerate(_annotations(file, keep, changes)):
        yield (b",\n" if number else b"\n") + encode(fields)
    yield b"\n]}\n"


def _image_ids(file: CocoFile) -> dict[Id, int]:
    ids = [as_id(image.id) for image in file.images]
    numeric: dict[Id, int] = {old: old for old in ids if isinstance(old, int)}
    return numeric if len(numeric) == len(ids) else {old: n for n, old in enumerate(ids, 1)}


def _annotations(file: CocoFile, keep: Collection[int], changes: _Changes) -> Iterator[Fields]:
    image_ids = _image_ids(file)
    sizes = {as_id(file.images[number].id): file.images[number].size for number in keep}
    for number, (raw, head) in enumerate(zip(file.annotations, file.heads, strict=True), 1):
        image_id = as_id(head.image_id)
        category_id = changes.ids.get(as_id(head.category_id))
        if image_id not in sizes or category_id is None:
            continue
        fields: Fields = decode(raw, dict[str, Raw], file.path, "")
        fields["category_id"] = category_id
        if changes.mends:
            fields["id"] = number if changes.renumbers else head.id
            fields["image_id"] = image_ids[image_id]
            fields |= _fixed(decode(raw, Annotation, file.path, ""), sizes[image_id])
            fields.setdefault("iscrowd", 0)
        if changes.ends_crowds:
            fields["iscrowd"] = 0
        yield fields


def _fixed(annotation: Annotation, size: Size) -> Fields:
    """Polygons that pycocotools can load, and a box and an area where they are missing or empty."""
    fields: Fields = {}
    polygons = annotation.segmentation
    if isinstance(polygons, list) and polygons:
        rings = [ring for ring in as_lists_of_numbers(polygons) if isinstance(ring, list)]
        whole = [ring[: len(ring) // 2 * 2] for ring in rings if len(ring) >= 6]
        if whole != polygons:
            fields["segmentation"] = whole
    return fields | measured_fields(annotation, size)

"""Settling a dataset before its first label is read: its items, its palette and its photos."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.photos import Album, Unpaired, pair_nearby, pair_with_album
from maskconv.dataset.reach import Reach, with_named_photos
from maskconv.files.listing import IMAGE_SUFFIXES, common_folder, join, nothing_found, with_suffix
from maskconv.formats.format import Format
from maskconv.formats.reading import Purpose, Reading, Request, with_classes
from maskconv.formats.table import format_named
from maskconv.formats.unsupported import refusal
from maskconv.formats.writer import Writer
from maskconv.messages import count, path_word, shorten
from maskconv.model import DatasetSummary, Finding, LabelError
from maskconv.options import Decoding, Keywords, bad_option, build, not_applicable, require_choice
from maskconv.palette import classes as palettes
from maskconv.palette.classes import Classes
from maskconv.palette.rows import is_background
from maskconv.pipeline.discovery import first_format
from maskconv.rules.expectation import Loader
from maskconv.rules.labels import LabelOptions
from maskconv.rules.log import Log
from maskconv.rules.photos import missing_photo
from maskconv.runner.mapping import Runner


@dataclass(frozen=True)
class Source:
    """A dataset that is ready to be read."""

    name: str  # of its format
    format: Format
    dataset: Dataset
    reading: Reading


def items_of(sources: Sequence[Source]) -> list[Item]:
    return [item for source in sources for item in source.dataset.items]


def with_items(sources: Sequence[Source], items: Sequence[Item]) -> list[Source]:
    """`items` take the places of those that `items_of` gives."""
    result, start = [], 0
    for source in sources:
        end = start + len(source.dataset.items)
        result.append(replace(source, dataset=replace(source.dataset, items=items[start:end])))
        start = end
    return result


class GivenPalette(NamedTuple):
    classes: Classes | None = None
    path: str | None = None  # of a file, or a preset's name


def summary_of(name: str, dataset: Dataset) -> DatasetSummary:
    items = dataset.items
    files = {item.path for item in items}.union(dataset.unreadable)
    photos = {item.photo.path for item in items if item.photo.path}
    path = common_folder(files) if files else dataset.root
    return DatasetSummary(
        name,
        next(iter(files)) if len(files) == 1 else path,
        len(items),
        dataset.table,
        common_folder(photos) if photos else None,
        dict(Counter(item.split for item in items if item.split)),
    )


def request_for(source: Format, purpose: Purpose, keywords: Keywords) -> Request:
    """From a user's keywords, which must all make sense for this format and purpose."""
    labels, has_objects = build(LabelOptions, keywords), not source.holds.pixels
    require_choice("--unknown", labels.unknown, source.unknown_modes)
    if labels.overlap and not (has_objects and purpose == "draw"):
        raise not_applicable("overlap", "shapes that are drawn to pixels")
    if labels.crowd != "class" and not (source.holds.crowds and purpose != "rewrite"):
        raise not_applicable("crowd", "labels that can have crowds, converted to another format")
    if labels.drop and not has_objects:
        raise not_applicable("drop", "shapes as input")
    options: Any = build(source.options, keywords)
    source.require_options(options, labels)
    return Request(
        purpose=purpose,
        decoding=build(Decoding, keywords),
        labels=labels,
        options=options,
        loader=Loader(masks="required" if purpose in ("draw", "objects") else "optional"),
    )


def requests_for(formats: Sequence[Format], purpose: Purpose, keywords: Keywords) -> list[Request]:
    """A flag for shapes or for colors needs to make sense for only one of the formats."""
    requests, refusals = [], []
    for source in formats:
        try:
            requests.append(request_for(source, purpose, keywords))
        except LabelError as error:
            refusals.append(error)
            own = {k: v for k, v in keywords.items() if k not in ("overlap", "crowd", "drop")}
            if own.get("unknown") not in source.unknown_modes:
                own.pop("unknown", None)
            requests.append(request_for(source, purpose, own))
    if len(refusals) == len(formats):
        raise refusals[0]
    return requests


def list_dataset(
    source: Format, folder: Folder, request: Request, runner: Runner, reach: Reach | None = None
) -> Dataset:
    """Every format is opened here, so that none decides how far its labels may reach."""
    reach = reach or Reach([folder.root, folder.images])
    return with_named_photos(source.open(folder, request, runner), reach)


def open_dataset(source: Format, folder: Folder, request: Request, runner: Runner) -> Dataset:
    dataset = list_dataset(source, folder, request, runner)
    if not dataset.items and not dataset.unreadable and not dataset.content:
        raise _nothing_found(source, folder, request.decoding.encoding)
    return dataset


def _nothing_found(source: Format, folder: Folder, encoding: str) -> LabelError:
    if finding := refusal(folder.root, folder.names if folder.is_one_file else [], encoding):
        return LabelError(finding)
    path, hint = path_word(folder.path), "Give the folder that holds the labels."
    commands: list[tuple[str, ...]] = []
    if name := first_format(folder, encoding):
        other = format_named(name)
        words = ["convert", path, "--from", name, "--to", "index"]
        if other.shortcut:
            words = [other.shortcut, path]
        hint = f"Give another folder. For the {other.title} here:"
        commands = [tuple(words)]
    elif with_suffix(folder.names, IMAGE_SUFFIXES):
        hint = "Give another folder. For the images here:"
        commands = [("palette", path)]
    return nothing_found(folder.path, source.title, folder.names, hint, commands)


def own_palette(
    source: Format, dataset: Dataset, request: Request, runner: Runner
) -> tuple[Dataset, Classes]:
    """The classes that the data itself has, and the dataset with what there is to say of them."""
    found = source.palette(dataset, request, runner)
    dataset = replace(
        dataset,
        findings=[*dataset.findings, *found.findings],
        notes=[*dataset.notes, *found.notes],
        other_files=[*dataset.other_files, *filter(None, [found.path])],
        table=found.path,
    )
    return dataset, found.classes


def completed(source: Format, classes: Classes, request: Request) -> Classes:
    """With what this format and this request need of a palette."""
    classes = source.fit_palette(classes, request.options)
    unlabeled = with_format_defaults(request.labels, source).unlabeled
    if unlabeled and is_background(unlabeled) and classes.background is None:
        classes = palettes.add_background(classes)
    return classes


def reading_for(
    source: Format, classes: Classes, request: Request, writer: Writer | None = None
) -> Reading:
    """Complete the palette for this request, or refuse it. Without a writer, masks are drawn."""
    classes = classes if classes.renumbering else completed(source, classes, request)
    labels = with_format_defaults(request.labels, source)
    unlabeled = palettes.unlabeled_value(classes, labels.unlabeled)
    needs_unlabeled = not source.holds.pixels and (writer is None or writer.needs_unlabeled)
    if needs_unlabeled and unlabeled is None and not source.holds.bitmaps:
        hint = (
            "Add --unlabeled ignore, or name their class. --unlabeled background adds a class 0, "
            "and raises every other index by 1."
        )
        raise bad_option("the palette has no background for the pixels that no shape covers", hint)
    if source.holds.pixels or writer is None or writer.category_ids is None:
        palettes.require_uint8(classes)
        for flag in ("unknown", "overlap", "crowd"):
            if getattr(labels, flag) == "ignore":
                palettes.require_ignore(classes, f"--{flag} ignore")
    return with_classes(replace(request, labels=labels), classes)


def with_format_defaults(labels: LabelOptions, source: Format) -> LabelOptions:
    return replace(
        labels,
        overlap=labels.overlap or source.overlap,
        unlabeled=labels.unlabeled or source.unlabeled,
    )


def with_photos(
    source: Format, dataset: Dataset, album: Album | None
) -> tuple[Dataset, list[Unpaired]]:
    """Each item with its photo: from the album if there is one, else from beside its label."""
    holds, items = source.holds, list(dataset.items)
    unpaired: list[Unpaired] = []
    if not holds.pixels:
        items, unpaired = pair_nearby(items, by_own_name=not holds.one_file)
    if album and album.is_found:
        items, unpaired = _with_found_photos(items, unpaired, album)
    elif album:
        items, unpaired = pair_with_album(items, album)
    return replace(dataset, items=items, notes=[*dataset.notes, *_not_followed(items)]), unpaired


def _not_followed(items: Sequence[Item]) -> Iterator[str]:
    if lost := [item for item in items if item.photo.refusal == "outside" and not item.photo.path]:
        yield (
            f"Did not open {count(len(lost), 'photo')} outside the dataset, such as "
            f"{shorten(lost[0].photo.name, 120)}, which {lost[0].path} names. Only the last part "
            "of such a path is used. If you need these photos, name their folder with --images."
        )


def _with_found_photos(
    items: list[Item], unpaired: list[Unpaired], album: Album
) -> tuple[list[Item], list[Unpaired]]:
    """A label keeps the photo that it names. Photos that fit no label at all are not theirs."""
    lost = [number for number, item in enumerate(items) if not item.photo.path]
    if not lost:
        return items, unpaired
    if taken := {os.path.abspath(item.photo.path) for item in items if item.photo.path}:
        top = os.path.abspath(album.folder)
        album = album._replace(names=[n for n in album.names if join(top, n) not in taken])
    paired, left = pair_with_album([items[number] for number in lost], album)
    if len(left) == len(lost) and not any(one.candidates for one in left):
        return items, unpaired
    found = dict(zip(lost, paired, strict=True))
    return [found.get(number, item) for number, item in enumerate(items)], left


def photos_embedded(source: Source) -> Iterator[bool]:
    """For each file that can be read, whether its photo is in it."""
    if source.format.holds.pixels or source.format.holds.one_file:
        return
    for item in source.dataset.items:
        with suppress(LabelError):  # The conversion reports it.
            yield source.format.read(item, source.reading, Log(item)).embedded is not None


def report_unpaired(unpaired: Sequence[Unpaired], *, as_warning: bool) -> list[Finding]:
    return [
        missing_photo(
            item.path, item.place, folder, rivals, as_warning=as_warning, photo=item.photo
        )
        for item, folder, rivals in unpaired
    ]


def without_folders(dataset: Dataset) -> Dataset:
    items = [item._replace(key=item.key.rpartition("/")[2]) for item in dataset.items]
    return replace(dataset, items=items)

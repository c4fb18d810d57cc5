"""What `check` is to read: the labels of one format, or those that a config names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from maskconv.dataset.folders import Folder, Selection, open_folder
from maskconv.dataset.image_folders import split_of_folder
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.reach import Reach, is_photo, not_opened
from maskconv.dataset.splits import named_in
from maskconv.files.listing import join, native, nothing_found, stem
from maskconv.formats.table import format_named
from maskconv.model import Finding
from maskconv.options import Keywords, build
from maskconv.pipeline.check import Found, Part, request_to_check
from maskconv.pipeline.sources import list_dataset
from maskconv.rules.photos import photos_not_found
from maskconv.runner.mapping import Runner

if TYPE_CHECKING:
    from maskconv.trainers.config import Config, LabelFile


def in_format(
    paths: Sequence[str], name: str, images: str | None, keywords: Keywords, runner: Runner
) -> Found:
    """Only the labels in this format."""
    folders = [open_folder(path, build(Selection, keywords), images=images) for path in paths]
    dataset = joined(open_all(name, folders, keywords, runner, several=len(paths) > 1))
    if not dataset.items and not dataset.unreadable and not dataset.content:
        hint = "Give the folder that holds the labels, or leave out --from."
        raise nothing_found(paths[0], format_named(name).title, folders[0].names, hint)
    return Found([Part(name, dataset)])


def open_all(
    name: str, folders: Sequence[Folder], keywords: Keywords, runner: Runner, *, several: bool
) -> list[Dataset]:
    """Each item gets the split that its path names."""
    source = format_named(name)
    request = request_to_check(source, keywords)
    reach = Reach(path for folder in folders for path in (folder.root, folder.images))

    def split_of(folder: Folder, inner: str) -> str | None:
        # The folders above the one given say nothing about the split, unless there are several.
        return named_in(f"{folder.path}/{inner}" if several else inner)

    if source.holds.one_file:  # These are opened together, to be held against each other.
        splits = {
            join(folder.root, inner): split_of(folder, stem(inner))
            for folder in folders
            for inner in folder.candidates(source.suffixes)
        }
        files = list({os.path.abspath(path): path for path in splits}.values())
        dataset = list_dataset(
            source, Folder("", "", files, folders[0].images), request, runner, reach
        )
        items = [item._replace(split=item.split or splits[item.path]) for item in dataset.items]
        return [replace(dataset, items=items)]
    datasets = []
    for folder in folders:
        dataset = list_dataset(source, folder, request, runner, reach)
        inners = [item.key.rpartition("/")[0] for item in dataset.items]
        splits = {
            n: split_of(folder, n) or split_of_folder(n.rpartition("/")[2]) for n in set(inners)
        }
        items = [
            item._replace(split=splits[inner]) if splits[inner] and not item.split else item
            for item, inner in zip(dataset.items, inners, strict=True)
        ]
        datasets.append(replace(dataset, items=items))
    return datasets


def joined(datasets: Sequence[Dataset]) -> Dataset:
    """Paths may overlap, and a file counts once."""
    if len(datasets) == 1:
        return datasets[0]
    items: dict[str, Item] = {}
    uses: dict[str, list[str]] = {}
    for dataset in datasets:
        for label, paths in dataset.label_uses.items():
            uses.setdefault(label, []).extend(p for p in paths if os.path.abspath(p) not in items)
        for item in dataset.items:
            items.setdefault(os.path.abspath(item.path), item)
    return replace(
        datasets[0],
        items=list(items.values()),
        findings=list(dict.fromkeys(f for dataset in datasets for f in dataset.findings)),
        notes=[note for dataset in datasets for note in dataset.notes],
        label_uses=uses,
    )


def in_config(config: Config, keywords: Keywords, runner: Runner) -> Found:
    found = Found([], config.findings, config.notes, config.not_checked, config.files_read)
    found.reviews = config.reviews
    for name, items in config.items.items():
        found.parts.append(Part(name, Dataset("", items)))
    for name in dict.fromkeys(file.format for file in config.label_files):
        files = {native(file.path): file for file in config.label_files if file.format == name}
        source = format_named(name)
        request = request_to_check(source, keywords, config.expected.loader)
        reach = config.reach(*(file.photos for file in files.values()))
        dataset = list_dataset(source, Folder("", "", list(files)), request, runner, reach)
        items = [_as_loaded(item, files[item.path], reach) for item in dataset.items]
        found.findings += _missing_photos(items, files.values())
        found.parts.append(Part(name, replace(dataset, items=items)))
    return found


def _as_loaded(item: Item, file: LabelFile, reach: Reach) -> Item:
    """With its photo exactly where the trainer looks for it."""
    photo = Photo(item.photo.name)
    if file.photos is not None:
        path = reach.follow(file.photos, photo.name)
        if path is None:
            photo = photo._replace(refusal="outside")
        elif os.path.isfile(path) and is_photo(path):
            photo = photo._replace(path=path, is_given=True)
    return item._replace(split=file.split, photo=photo)


def _missing_photos(items: Sequence[Item], files: Iterable[LabelFile]) -> Iterable[Finding]:
    for file in files:
        if file.photos is not None:
            own = [item.photo for item in items if item.path == native(file.path)]
            if outside := [photo.name for photo in own if photo.refusal]:
                yield not_opened(file.path, outside)
            if missing := [photo.name for photo in own if not photo.path and not photo.refusal]:
                settings = file.photo_settings
                yield photos_not_found(file.path, missing, len(own), file.photos, settings)

"""The labels that a trainer's config names, each with its photo where that trainer looks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.reach import Reach, is_photo, not_opened, with_named_photos
from maskconv.files.listing import native
from maskconv.formats.reading import with_classes
from maskconv.formats.table import format_named
from maskconv.model import Finding
from maskconv.opening.options import Opening, request_for
from maskconv.opening.palettes import UNSETTLED
from maskconv.opening.photos import with_photos
from maskconv.opening.source import Source
from maskconv.rules.photos import photos_not_found
from maskconv.runner.mapping import Runner
from maskconv.trainers.config import Config, LabelFile


def sources_of(config: Config, options: Opening, runner: Runner) -> list[Source]:
    sources = []
    for name in dict.fromkeys([*config.items, *(file.format for file in config.label_files)]):
        source = format_named(name)
        request = request_for(source, options, options.purpose)
        request = replace(request, loader=config.expected.loader)
        dataset = Dataset("", config.items.get(name, []))
        if files := {native(f.path): f for f in config.label_files if f.format == name}:
            reach = config.reach(*(file.photos for file in files.values()))
            dataset = source.open(Folder("", "", list(files)), request, runner)
            dataset = with_named_photos(dataset, reach)
            items = [_as_loaded(item, files[item.path], reach) for item in dataset.items]
            findings = [*_missing_photos(items, files.values()), *dataset.findings]
            dataset = replace(dataset, items=items, findings=findings)
        items, unpaired = with_photos(source, dataset.items, None)
        dataset = replace(dataset, items=items)
        reading = with_classes(request, UNSETTLED)
        sources.append(Source(name, source, dataset, reading, config.path, unpaired=unpaired))
    return sources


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

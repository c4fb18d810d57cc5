"""Giving a dataset's items their photos and the splits that came with them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from maskconv.dataset.arranging import with_plain_keys
from maskconv.dataset.channels import with_channels
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.pairing import Patterns
from maskconv.dataset.photos import (
    Album,
    Paired,
    Unpaired,
    open_album,
    pair_nearby,
    pair_with_album,
    without_label,
)
from maskconv.dataset.scans import ScanFiles, hold_volumes
from maskconv.files.listing import IMAGE_SUFFIXES, SCAN_SUFFIXES, join
from maskconv.formats.format import Format
from maskconv.messages import count
from maskconv.opening.choosing import Choice
from maskconv.opening.discovery import LabelSet
from maskconv.opening.options import Opening
from maskconv.opening.splits import with_declared_splits, with_folder_splits


class Arranged(NamedTuple):
    dataset: Dataset
    album: Album | None
    photos_beside: Album | None
    unpaired: list[Unpaired]


def arranged(
    source: Format,
    dataset: Dataset,
    labels: LabelSet,
    choice: Choice,
    options: Opening,
    *,
    keeps_keys: bool,
) -> Arranged:
    everything = choice.everything
    images = labels.images or choice.images
    beside = images.found_photos
    if not everything.is_one_file:
        dataset = with_folder_splits(dataset)
    # Short keys pair best, since the folders that they lack differ from those of the photos.
    plain = with_plain_keys(dataset.items)
    if source.holds.finds_photos:
        folder = labels.folder
        beside = Album(folder.photo_root, list(folder.photos)) if folder.photos else None
        album = beside if options.images else None
        items, unpaired = Paired(list(plain), [])
    elif labels.masks and images.album:
        album = images.album if options.images else None
        items, unpaired = _as_sorted(plain, labels, images.album, images.channels)
    elif labels.images and labels.masks:
        album, items, unpaired = None, list(plain), []
    else:
        files = (path for item in plain for path in (item.path, *item.more_files))
        suffixes = SCAN_SUFFIXES if labels.images else IMAGE_SUFFIXES
        album = open_album(options.images, files, options.out, suffixes) if options.images else None
        items, unpaired = with_photos(source, plain, album or beside, options.pairing.pair)
    items = with_channels(items, options.decoding.encoding)
    notes = list(dataset.notes)
    if album is None and any(item.photo.is_given for item in items):
        album = beside
    elif album is None and beside and not any(item.photo.path for item in items):
        notes.append(
            f"No label has the name of a photo in {beside.folder}, such as {beside.names[0]}."
        )
    photos = album or beside
    is_whole = not options.takes_all and not options.selection.exclude
    if photos and is_whole and (left := without_label(photos, items)):
        noun = "scan" if hold_volumes(items) else "photo"
        notes.append(f"No label was read for {count(len(left), noun)}, such as {left[0]}.")
    result = replace(dataset, items=items, notes=notes)
    result = with_declared_splits(result, everything, options)
    if keeps_keys:
        pairs = zip(result.items, dataset.items, strict=True)
        result = replace(result, items=[item._replace(key=old.key) for item, old in pairs])
    return Arranged(result, album, beside, unpaired)


def _as_sorted(
    items: Sequence[Item], labels: LabelSet, album: Album, channels: Mapping[str, ScanFiles]
) -> Paired:
    """Masks were paired when they were sorted into sets."""
    assert labels.masks
    photos = labels.masks.photos
    rivals = labels.masks.rivals
    if album.is_found and not photos and not rivals:
        return Paired(list(items), [])  # Photos that fit no label at all are not theirs.
    names = dict(zip(labels.paths, labels.claim.names, strict=True))
    result = Paired([], [])
    for item in items:
        name = names[item.path]
        if name in photos:
            photo = Photo(path=join(album.folder, photos[name]), is_given=True)
            if files := channels.get(photos[name]):
                photo = photo._replace(more_paths=files.paths[1:], channel_names=files.names)
            result.items.append(item._replace(photo=photo))
        else:
            result.items.append(item)
            result.unpaired.append(Unpaired(item, album.folder, rivals.get(name, ())))
    return result


def with_photos(
    source: Format, items: Sequence[Item], album: Album | None, patterns: Patterns = ()
) -> Paired:
    """Each item with its photo: from the album if there is one, else from beside its label."""
    paired = Paired(list(items), [])
    if not source.holds.pixels:
        paired = pair_nearby(items, by_own_name=not source.holds.one_file and not patterns)
    if album is None:
        return paired
    if album.is_found:
        return _with_found_photos(paired, album, patterns)
    items, unpaired = pair_with_album(paired.items, album, patterns)
    # --images may be given for only some labels, while the others have their photos beside them.
    beside = {
        entry.item.path for entry in unpaired if entry.item.photo.path and not entry.item.place
    }
    return Paired(
        [
            i._replace(photo=i.photo._replace(is_given=True)) if i.path in beside else i
            for i in items
        ],
        [entry for entry in unpaired if entry.item.path not in beside],
    )


def _with_found_photos(paired: Paired, album: Album, patterns: Patterns) -> Paired:
    """A label keeps the photo that it names. Photos that fit no label at all are not theirs."""
    items = paired.items
    lost = [number for number, item in enumerate(items) if not item.photo.path]
    if not lost:
        return paired
    if taken := {os.path.abspath(item.photo.path) for item in items if item.photo.path}:
        top = os.path.abspath(album.folder)
        album = album._replace(names=[n for n in album.names if join(top, n) not in taken])
    # Alone, a few labels would fit any stranger that has one of their words.
    more, left = pair_with_album([items[number] for number in lost], album, patterns, items)
    if len(left) == len(lost) and not any(unpaired.candidates for unpaired in left):
        return paired
    found = dict(zip(lost, more, strict=True))
    return Paired([found.get(number, item) for number, item in enumerate(items)], left)

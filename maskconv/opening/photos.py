"""Giving a dataset's items their photos and the splits that came with them."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from maskconv.dataset.arranging import with_plain_keys
from maskconv.dataset.channels import with_channels
from maskconv.dataset.image_folders import is_label_folder, is_photo_folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.photos import (
    Album,
    Paired,
    Unpaired,
    open_album,
    pair_nearby,
    pair_with_album,
    without_label,
)
from maskconv.dataset.splits import split_named
from maskconv.files.listing import IMAGE_SUFFIXES, join, list_files, with_suffix
from maskconv.formats.format import Format
from maskconv.messages import count
from maskconv.opening.choosing import Choice
from maskconv.opening.options import Opening
from maskconv.opening.splits import with_declared_splits, with_folder_splits


class Arranged(NamedTuple):
    dataset: Dataset
    album: Album | None
    photos_beside: Album | None
    unpaired: list[Unpaired]


def arranged(
    source: Format, dataset: Dataset, choice: Choice, options: Opening, *, keeps_keys: bool
) -> Arranged:
    everything = choice.everything
    album = open_album(options.images, dataset.items, options.out) if options.images else None
    beside = _album_of(everything.root, choice.photos) or _photos_beside(everything.root)
    if not everything.is_one_file:
        dataset = with_folder_splits(dataset)
    # Short keys pair best, since the folders that they lack differ from those of the photos.
    plain = with_plain_keys(dataset.items)
    items, unpaired = with_photos(source, plain, album or beside)
    items = with_channels(items, options.decoding.encoding)
    notes = list(dataset.notes)
    if album is None and any(item.photo.is_given for item in items):
        album = beside
    elif album is None and beside and not any(item.photo.path for item in items):
        notes.append(
            f"No label has the name of a photo in {beside.folder}, such as {beside.names[0]}."
        )
    photos = album or beside
    if photos and not options.takes_all and (left := without_label(photos, items)):
        notes.append(f"No label was read for {count(len(left), 'photo')}, such as {left[0]}.")
    result = replace(dataset, items=items, notes=notes)
    result = with_declared_splits(result, everything, options)
    if keeps_keys:
        pairs = zip(result.items, dataset.items, strict=True)
        result = replace(result, items=[item._replace(key=old.key) for item, old in pairs])
    return Arranged(result, album, beside, unpaired)


def with_photos(source: Format, items: Sequence[Item], album: Album | None) -> Paired:
    """Each item with its photo: from the album if there is one, else from beside its label."""
    paired = Paired(list(items), [])
    if not source.holds.pixels:
        paired = pair_nearby(items, by_own_name=not source.holds.one_file)
    if album is None:
        return paired
    if album.is_found:
        return _with_found_photos(paired, album)
    items, unpaired = pair_with_album(paired.items, album)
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


def _with_found_photos(paired: Paired, album: Album) -> Paired:
    """A label keeps the photo that it names. Photos that fit no label at all are not theirs."""
    items = paired.items
    lost = [number for number, item in enumerate(items) if not item.photo.path]
    if not lost:
        return paired
    if taken := {os.path.abspath(item.photo.path) for item in items if item.photo.path}:
        top = os.path.abspath(album.folder)
        album = album._replace(names=[n for n in album.names if join(top, n) not in taken])
    more, left = pair_with_album([items[number] for number in lost], album)
    if len(left) == len(lost) and not any(unpaired.candidates for unpaired in left):
        return paired
    found = dict(zip(lost, more, strict=True))
    return Paired([found.get(number, item) for number, item in enumerate(items)], left)


def _album_of(root: str, photos: Sequence[str]) -> Album | None:
    if not photos:
        return None
    inner = posixpath.commonpath(list({posixpath.dirname(name) for name in photos}))
    names = [name[len(inner) + 1 :] for name in photos] if inner else list(photos)
    return Album(join(root, inner).rstrip(os.sep) or ".", sorted(names), is_found=True)


def _photos_beside(root: str) -> Album | None:
    """For `data/masks` or `data/masks/train`, those in `data/images` or `data/images/train`."""
    above, name = os.path.split(os.path.abspath(root))
    split = ""
    if split_named(name):
        split = name
        above, name = os.path.split(above)
    if not is_label_folder(name) or not os.access(above, os.R_OK):
        return None
    folders = filter(is_photo_folder, sorted(os.listdir(above)))
    places = [os.path.join(above, folder, split) for folder in folders]
    places = [os.path.normpath(p if os.path.isabs(root) else os.path.relpath(p)) for p in places]
    places = list(filter(os.path.isdir, places))
    names = with_suffix(list_files(places[0]), IMAGE_SUFFIXES) if len(places) == 1 else []
    return Album(places[0], names, is_found=True) if names else None

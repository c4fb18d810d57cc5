"""Giving each item its photo, before any label is read."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from maskconv.dataset import other_photos
from maskconv.dataset.folders import names_under
from maskconv.dataset.image_folders import is_photo_folder, shared_folders
from maskconv.dataset.items import Item, Photo
from maskconv.dataset.pairing import Label, Pair, Patterns, pair
from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    identity,
    join,
    nothing_found,
    relative,
    require_path,
    split_suffix,
    stem,
    with_suffix,
)
from maskconv.files.text import reading
from maskconv.options import bad_option


class Album(NamedTuple):
    """The photos under one folder."""

    folder: str
    names: list[str]
    is_found: bool = False  # by maskconv, so that it need not have a photo for every label

    def paths(self) -> list[str]:
        return [join(self.folder, name) for name in self.names]


class Unpaired(NamedTuple):
    item: Item
    folder: str  # where its photo was looked for
    candidates: tuple[str, ...]  # the photos there that fit equally


class Paired(NamedTuple):
    items: list[Item]
    unpaired: list[Unpaired]


def recorded_photo(name: str, folders: Sequence[str] = ()) -> Photo:
    """For a name that starts at one of these folders beside its label file, or else at its own."""
    if is_address(name):
        name = _path_in_address(name)
    return Photo(name.replace("\\", "/").replace("\0", ""), folders=(*folders, ""))


def is_address(name: str) -> bool:
    """Such as `https://host/a.jpg` or `s3://bucket/a.jpg`. It is never opened."""
    return re.match("[A-Za-z][A-Za-z0-9+]+://", name) is not None


def _path_in_address(address: str) -> str:
    """As a path from another computer, whose last parts then name the photo here."""
    path, _, query = address.partition("://")[2].partition("#")[0].partition("?")
    names = [unquote(path), *(value for _, value in parse_qsl(query))]
    if photos := with_suffix(names, IMAGE_SUFFIXES):
        return "/" + photos[0].lstrip("/\\")
    # In `https://host/photo?id=5`, only the query tells the photos apart.
    return "/" + re.sub(r"[^\w/.-]+", "_", f"{unquote(path)} {query}".strip()).lstrip("/")


def open_album(
    folder: str,
    label_files: Iterable[str],
    out: str | None = None,
    suffixes: tuple[str, ...] = IMAGE_SUFFIXES,
) -> Album:
    """Labels that lie among the photos are not photos."""
    require_path(folder)
    if not os.path.isdir(folder):
        raise bad_option(f"--images {folder} is a file", "Give the folder that holds the photos.")
    everything = names_under(folder, out)
    labels = set(map(os.path.abspath, label_files))
    root = os.path.abspath(folder)
    names = [n for n in with_suffix(everything, suffixes) if join(root, n) not in labels]
    if not names:
        hint = other_photos.advice_on(everything) or "Give --images the photos' folder."
        raise nothing_found(folder, "photos", everything, hint)
    return Album(folder, names)


def without_label(album: Album, items: Sequence[Item]) -> list[str]:
    """The photos that no item has, in the folders where others have one."""
    used = {path for item in items for path in item.photo.paths}
    left = [path for path in album.paths() if path not in used]
    if not left or not used:
        return []
    used = {os.path.abspath(path) for path in used}
    homes = set(map(os.path.dirname, used))
    whole = ((path, os.path.abspath(path)) for path in left)
    return [path for path, own in whole if own not in used and os.path.dirname(own) in homes]


def pair_nearby(items: Sequence[Item], *, by_own_name: bool) -> Paired:
    """Each item with the photo that it names, or else with the one of its own name beside it.

    An item may well have no photo, so only those with several that fit count as unpaired.
    """
    paired = [_with_expected_photo(item) for item in items]
    lost = [n for n, item in enumerate(paired) if not item.photo.path] if by_own_name else []
    if not lost:
        return Paired(paired, [])
    taken = {_portable(item.photo.path) for item in paired if item.photo.path}
    taken.update(_portable(path) for item in items for path in _label_images(item))
    free = _photos_beside([paired[number].path for number in lost]) - taken
    labels = [Label(stem(_portable(paired[number].path))) for number in lost]
    unpaired = []
    for number, found in zip(lost, pair(labels, sorted(free), nearby=True), strict=True):
        item = paired[number]
        folder = os.path.dirname(paired[number].path)
        if found.photo:
            path = join(folder, posixpath.basename(found.photo))
            paired[number] = item._replace(photo=item.photo._replace(path=path))
        elif found.candidates:
            unpaired.append(
                Unpaired(item, folder, tuple(map(posixpath.basename, found.candidates)))
            )
    return Paired(paired, unpaired)


def _label_images(item: Item) -> list[str]:
    return with_suffix((item.path, *item.more_files), IMAGE_SUFFIXES)


def _with_expected_photo(item: Item) -> Item:
    photo = item.photo
    if photo.path or not photo.expected or not os.path.isfile(photo.expected):
        return item
    return item._replace(photo=photo._replace(path=photo.expected))


def _photos_beside(labels: Sequence[str]) -> set[str]:
    if len(labels) == 1:  # `read_mask` asks for each file in turn, and must not list the folder.
        guesses = (stem(labels[0]) + s for end in IMAGE_SUFFIXES for s in (end.upper(), end))
        found = {identity(path): path for path in guesses if os.path.isfile(path)}
        return set(map(_portable, found.values()))
    paths: set[str] = set()
    for folder in set(map(os.path.dirname, labels)):
        with reading(folder):
            names = with_suffix(os.listdir(folder or "."), IMAGE_SUFFIXES)
        start = _portable(folder)
        paths.update(posixpath.join(start, name) for name in names)
    return paths


def _portable(path: str) -> str:
    return os.path.abspath(path).replace(os.sep, "/")


def pair_with_album(
    items: Sequence[Item], album: Album, patterns: Patterns = (), settled: Sequence[Item] = ()
) -> Paired:
    """The `settled` items have photos that the album leaves out. They show how the names fit."""
    known = set(album.names)
    labels = [_label(item, album.folder, known) for item in items]
    shown = [(i.key, relative(i.photo.path, album.folder)) for i in settled if i.photo.path]
    pairs = pair(labels, album.names, patterns=patterns, settled=shown)
    paired = []
    unpaired = []
    for item, found in zip(items, _with_ties_broken(items, pairs, album.folder), strict=True):
        if found.photo:
            photo = item.photo._replace(path=join(album.folder, found.photo), is_given=True)
            item = item._replace(photo=photo)
        else:
            unpaired.append(Unpaired(item, album.folder, found.candidates))
        paired.append(item)
    return Paired(paired, unpaired)


def _with_ties_broken(items: Sequence[Item], pairs: Sequence[Pair], folder: str) -> list[Pair]:
    """A photo that would then have two labels goes to neither."""
    winners = [
        _filed_beside(item.path, found.candidates, folder) if found.candidates[1:] else None
        for item, found in zip(items, pairs, strict=True)
    ]
    uses = Counter([*winners, *(found.photo for found in pairs)])
    return [
        Pair(winner) if winner and uses[winner] == 1 else found
        for winner, found in zip(winners, pairs, strict=True)
    ]


def _filed_beside(label: str, photos: Sequence[str], folder: str) -> str | None:
    """The one in a folder such as `JPEGImages` beside the label's, if no other is nearer."""
    paths = {photo: _portable(join(folder, photo)).split("/") for photo in photos}
    own = _portable(label).split("/")
    shared = {photo: shared_folders(own, path) for photo, path in paths.items()}
    most = max(shared.values())
    filed = [p for p in photos if shared[p] == most and is_photo_folder(paths[p][most])]
    return filed[0] if len(filed) == 1 else None


def _label(item: Item, folder: str, known: Collection[str]) -> Label:
    photo = item.photo
    if item.place:  # A file of several items names each photo from the photos' folder.
        key = f"{item.split}/{item.key}" if item.split else item.key
        return Label(key, posixpath.normpath(photo.name) if photo.name else "")
    if not photo.expected:
        return Label(item.key, suffix=split_suffix(item.path)[1])
    name = relative(photo.expected, folder)
    if name not in known:
        name = posixpath.join(posixpath.dirname(item.key), posixpath.basename(name))
    return Label(item.key, name)

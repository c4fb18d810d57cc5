"""The photos that shapes on a map or a slide may belong to. Their names need not say so."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from maskconv.dataset.folders import names_under
from maskconv.dataset.image_folders import is_photo_folder, kind_of_folder
from maskconv.dataset.photos import Album, open_album
from maskconv.files.images import read_header
from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    in_photo_folder,
    join,
    list_files,
    matching,
    relative,
    size_of_file,
    with_suffix,
)
from maskconv.files.text import reading
from maskconv.model import LabelError
from maskconv.opening.choosing import NO_OUTPUTS, Choice
from maskconv.opening.discovery import LabelSet
from maskconv.opening.images import looks_of_file, sort_images
from maskconv.opening.options import Opening
from maskconv.opening.plain_masks import album_of, photos_beside
from maskconv.opening.source import Source
from maskconv.options import bad_option
from maskconv.pixels.looks import Looks

_MOST_STRAYS = 12


def with_scenes(labels: LabelSet, choice: Choice, options: Opening) -> LabelSet:
    everything = choice.everything
    root = everything.root
    known = choice.images.found_photos
    if options.images:
        open_album(options.images, (), options.out)
        names = names_under(options.images, options.out, NO_OUTPUTS)
        album: Album | None = Album(options.images, _photos_among(options.images, names, known))
    else:
        names = _around(root) if everything.is_one_file else everything.names
        album = album_of(root, _photos_among(root, names, known)) or photos_beside(
            root, IMAGE_SUFFIXES
        )
    if album is None:
        return labels
    from_root = {relative(join(album.folder, name), root): name for name in album.names}
    unwanted = {from_root[name] for name in matching(from_root, options.selection.exclude_globs)}
    photos = [name for name in album.names if name not in unwanted]
    folder = replace(
        labels.folder, photo_root=album.folder, photos=photos, patterns=options.pairing.pair
    )
    return replace(labels, folder=folder)


def require_own_photos(sources: Sequence[Source]) -> None:
    """Two datasets of shapes on one photo would each give it a mask that lacks the other's."""
    owners: dict[str, Source] = {}
    for source in (source for source in sources if source.format.holds.finds_photos):
        for path in filter(None, (item.photo.path for item in source.dataset.items)):
            if (first := owners.setdefault(os.path.realpath(path), source)) is not source:
                hint = "Save them in one folder and in one format, and give that folder."
                raise bad_option(f"{first.path} and {source.path} both lie on {path}", hint)


def _around(folder: str) -> list[str]:
    """The files beside a label file, and those in a folder of photos there."""
    with reading(folder):
        names = [name for name in sorted(os.listdir(folder or ".")) if not name.startswith(".")]
    homes = [n for n in names if is_photo_folder(n) and os.path.isdir(join(folder, n))]
    return [
        *names,
        *(f"{home}/{name}" for home in homes for name in list_files(join(folder, home))),
    ]


def _photos_among(root: str, names: list[str], known: Album | None) -> list[str]:
    """Masks lie on the map too. Where there is nothing else, they give the grid."""
    images = with_suffix(names, IMAGE_SUFFIXES)
    images = [name for name in images if not kind_of_folder(posixpath.dirname(name))] or images
    images = _without_stray_masks(root, images)
    sure = set(map(os.path.abspath, known.paths())) if known else set()
    paths = {name: os.path.abspath(join(root, name)) for name in images}
    doubted = [n for n, path in paths.items() if path not in sure and not in_photo_folder(n)]
    if not doubted or not images[1:]:
        return images
    # A photo may be flat, or too large to look at. Only a sure mask is left out.
    like_masks = sort_images(root, doubted, has_labels=True, is_mixed=False).masks
    masks = {name for name in like_masks if looks_of_file(paths[name]) is Looks.MASK}
    return [name for name in images if name not in masks] or images


def _without_stray_masks(root: str, names: list[str]) -> list[str]:
    """Such as the shapes, drawn once by GDAL. Its group outvotes it, but its file is small."""
    paths = {join(root, name): name for name in names if not in_photo_folder(name)}
    by_size = sorted(paths, key=size_of_file)
    strays = {paths[path] for path in by_size[:-1][:_MOST_STRAYS] if _is_plainly_a_mask(path)}
    if not strays or looks_of_file(by_size[-1]) is not Looks.PHOTO:
        return names
    return [name for name in names if name not in strays]


def _is_plainly_a_mask(path: str) -> bool:
    with suppress(LabelError):
        return read_header(path).storage.bands == 1 and looks_of_file(path) is Looks.MASK
    return False

"""The images that no format has claimed: the sets of masks among them, and their photos."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from maskconv.dataset.folders import Folder
from maskconv.dataset.image_folders import is_label_folder, is_photo_folder
from maskconv.dataset.pairing import Patterns, by_pattern
from maskconv.dataset.photos import Album, open_album
from maskconv.dataset.scans import ScanFiles
from maskconv.dataset.splits import split_named, split_word_in
from maskconv.files.listing import (
    ARRAY_SUFFIXES,
    IMAGE_SUFFIXES,
    join,
    list_files,
    relative,
    with_suffix,
)
from maskconv.messages import count
from maskconv.opening.declared_pairs import declared_pairs
from maskconv.opening.images import Sorted, sort_images
from maskconv.opening.mask_photos import fitting_photos
from maskconv.opening.mask_sets import MaskSet, sort_masks
from maskconv.opening.options import Opening


@dataclass(frozen=True)
class Images:
    sets: Sequence[MaskSet] = ()
    album: Album | None = None  # that the sets' photos are named in
    found_photos: Album | None = None  # those that came with the labels, whatever --images says
    are_all_photos: bool = False  # The sets then hold them, for a user who knows better.
    notes: list[str] = field(default_factory=list)
    channels: Mapping[str, ScanFiles] = field(default_factory=dict)  # by the album's names


def open_images(
    everything: Folder,
    chosen: Folder,
    taken: Collection[str],
    options: Opening,
    *,
    has_labels: bool,
    has_scans: bool,
) -> Images:
    """`taken` are the files of known layouts. `has_labels`: there are labels besides these.

    `has_scans`: those are volumes, and --images is about them.
    """
    root = everything.root
    names = with_suffix(everything.names, (*IMAGE_SUFFIXES, *ARRAY_SUFFIXES))
    names = [name for name in names if name not in taken]
    given = _in_given_folder(names, root, options.images, has_labels=has_labels)
    rest = [name for name in names if name not in given]
    if options.pairing.pair and not has_labels:
        images = _by_patterns(root, rest, options.pairing.pair)
    else:
        is_mixed = bool(options.images) and relative(options.images or "", root) == "."
        images = sort_images(root, rest, has_labels=has_labels, is_mixed=is_mixed)
    if chosen is not everything:
        images = _among_chosen(images, rest, chosen, has_labels=has_labels)

    found = album_of(root, [*images.photos, *given]) or photos_beside(root, IMAGE_SUFFIXES)
    album = found
    if options.images and images.masks and not has_scans:
        album = open_album(options.images, [join(root, n) for n in images.masks], options.out)
    if not images.masks:
        return Images(found_photos=found)
    joins_all = bool(
        options.selection.include_globs or options.pairing.pair or options.keeps_folders
    )
    fitting = {}
    if album:
        declared = declared_pairs(everything, images.masks, album, options.decoding.encoding)
        fitting = fitting_photos(root, images.masks, album, options.pairing.pair, declared)
    masks = sort_masks(root, images.masks, fitting, joins_all=joins_all)
    notes = [*on_strays(root, masks.strays), *_on_arrays(root, chosen.names, images)]
    return Images(masks.sets, album, found, images.are_all_photos, notes)


def _in_given_folder(
    names: Sequence[str], root: str, folder: str | None, *, has_labels: bool
) -> set[str]:
    """The photos of --images, where that lies below the root and does not hold all there is."""
    if folder is None:
        return set()
    start = f"{relative(folder, root)}/"
    inside = {name for name in names if name.startswith(start)}
    return inside if has_labels or len(inside) < len(names) else set()


def _by_patterns(root: str, names: Sequence[str], patterns: Patterns) -> Sorted:
    """Of two patterns that fit a name, the longer says more. If neither does, the pixels decide."""

    def fit(name: str, side: int) -> int:
        stem, suffix = posixpath.splitext(name)
        fitting = (pair[side] for pair in patterns if by_pattern(stem, suffix, pair[side]))
        return max(map(len, fitting), default=0)

    fits = {name: (fit(name, 0), fit(name, 1)) for name in names}
    tied = [name for name, (mask, photo) in fits.items() if mask == photo > 0]
    by_content = sort_images(root, tied, has_labels=False, is_mixed=False)
    masks = [name for name, (mask, photo) in fits.items() if mask > photo]
    masks = sort_images(root, masks, has_labels=False, is_mixed=False).masks  # `*.png` fits much.
    photos = [name for name, (mask, photo) in fits.items() if photo > mask]
    return Sorted(sorted([*masks, *by_content.masks]), sorted([*photos, *by_content.photos]))


def _among_chosen(
    images: Sorted, names: Sequence[str], chosen: Folder, *, has_labels: bool
) -> Sorted:
    """A user who chooses no mask may know better what the chosen files are."""
    wanted = set(chosen.names)
    masks = [name for name in images.masks if name in wanted]
    if masks or has_labels:
        return images._replace(masks=masks)
    masks = [name for name in names if name in wanted]
    photos = [name for name in images.photos if name not in wanted]
    return Sorted(masks, photos, are_all_photos=len(photos) < len(images.photos))


def album_of(root: str, photos: Sequence[str]) -> Album | None:
    if not photos:
        return None
    inner = posixpath.commonpath(list({name.rpartition("/")[0] for name in photos}))
    names = [name[len(inner) + 1 :] for name in photos] if inner else list(photos)
    return Album(join(root, inner).rstrip(os.sep) or ".", sorted(names), is_found=True)


def photos_beside(root: str, suffixes: tuple[str, ...]) -> Album | None:
    """For `data/masks` or `data/masks/train`, those in `data/images` or `data/images/train`."""
    above, name = os.path.split(os.path.abspath(root))
    split = ""
    if split_named(name):
        split = name
        above, name = os.path.split(above)
    if not is_label_folder(name) or not os.access(above, os.R_OK):
        return None
    folders = list(filter(is_photo_folder, sorted(os.listdir(above))))
    # `labelsTr` has `imagesTr` and `imagesTs` beside it.
    alike = [folder for folder in folders if split_word_in(folder) == split_word_in(name)]
    places = [os.path.join(above, folder, split) for folder in alike or folders]
    places = [os.path.normpath(p if os.path.isabs(root) else os.path.relpath(p)) for p in places]
    places = list(filter(os.path.isdir, places))
    names = with_suffix(list_files(places[0]), suffixes) if len(places) == 1 else []
    return Album(places[0], names, is_found=True) if names else None


def on_strays(root: str, strays: Sequence[str]) -> list[str]:
    if not strays:
        return []
    return [
        f"Left out {count(len(strays), 'image')} that no photo belongs to, such as "
        f"{join(root, strays[0])}. If those are labels, give their folder."
    ]


def _on_arrays(root: str, names: Sequence[str], images: Sorted) -> list[str]:
    arrays = with_suffix(names, ARRAY_SUFFIXES)
    if not arrays or with_suffix(images.masks, ARRAY_SUFFIXES):
        return []
    return [
        f"Skipped {count(len(arrays), 'NumPy file')}, such as {join(root, arrays[0])}. To read "
        'those in place of the images, add --include "*.npy".'
    ]

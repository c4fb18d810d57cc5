"""The photos that fit each mask, where a photo may have several masks."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from maskconv.dataset.image_folders import is_photo_folder, kind_of_folder
from maskconv.dataset.pairing import Label, Patterns, pair
from maskconv.dataset.photos import Album
from maskconv.dataset.strangers import against_the_pattern
from maskconv.dataset.varying import words_of
from maskconv.files.images import read_header
from maskconv.files.listing import join, split_suffix, stem
from maskconv.model import LabelError, Size
from maskconv.opening.mask_numbers import Fitting, without_spare_numbers

_MOST_SETS = 40


def fitting_photos(
    root: str, masks: Sequence[str], album: Album, patterns: Patterns, declared: Mapping[str, str]
) -> dict[str, tuple[str, ...]]:
    """The user's patterns come first, then the pairs that the dataset declares, and then names."""
    if patterns or not declared:
        return _by_names(root, masks, album, patterns)
    rest = [mask for mask in masks if mask not in declared]
    fitting = _by_names(root, rest, album, ()) if rest else {}
    # Where names and the list disagree, a name says nothing about the masks that are not listed.
    by_name = _by_names(root, list(declared), album, ()) if fitting else {}
    if any(declared[mask] not in photos for mask, photos in by_name.items()):
        fitting = {}
    return fitting | {mask: (photo,) for mask, photo in declared.items()}


def _by_names(
    root: str, masks: Sequence[str], album: Album, patterns: Patterns
) -> dict[str, tuple[str, ...]]:
    fitting = _set_by_set(masks, album, patterns)
    if not patterns and (shorter := without_spare_numbers(masks, album.names, fitting)):
        names = {mask: shorter.get(mask, mask) for mask in masks}
        by_name = _set_by_set(list(dict.fromkeys(names.values())), album, ())
        fitting = {mask: by_name[name] for mask, name in names.items() if name in by_name}
    if not fitting:
        return {} if patterns else _the_only_pair(root, masks, album)
    return _without_pictures(root, _with_likeliest_photos(root, fitting, album), album)


def _set_by_set(masks: Sequence[str], album: Album, patterns: Patterns) -> Fitting:
    """A pairing gives a photo away once, so it is repeated for each further set."""
    fitting: dict[str, tuple[str, ...]] = {}
    waiting = list(masks)
    for _ in range(_MOST_SETS):
        keys = zip(map(stem, waiting), waiting, strict=True)
        labels = [Label(key, "", mask.removeprefix(key)) for key, mask in keys]
        pairs = zip(waiting, pair(labels, album.names, patterns=patterns), strict=True)
        found = {m: (p.photo,) if p.photo else p.candidates for m, p in pairs if any(p)}
        if fitting:
            most = max(map(len, fitting.values()))  # More photos than that fit only by chance.
            found = {mask: photos for mask, photos in found.items() if len(photos) <= most}
            found = _by_the_pattern(_in_own_scenes(found, masks, album), fitting)
            if not _is_a_further_set(found, fitting):
                break  # A mask has lost its photo, and does not get that of another.
        fitting |= found
        waiting = [mask for mask in waiting if mask not in found]
        if not found or not waiting:
            break
    return fitting | _by_the_pattern(_as_further_masks(waiting, fitting), fitting)


def _is_a_further_set(found: Fitting, fitting: Fitting) -> bool:
    """One photo without a mask fits by chance, as `1_scan` fits `7_expert1`."""
    photos = set(found.values())
    is_one_new_photo = len(photos) == 1 and photos.isdisjoint(fitting.values())
    return len(found) >= min(2, len(fitting)) and not is_one_new_photo


def _as_further_masks(masks: Sequence[str], fitting: Fitting) -> dict[str, tuple[str, ...]]:
    """`a_mask_1` has the photo of `a_mask`. But `a_1` beside `a` may be another photo's mask."""
    by_stem = {stem(mask): mask for mask in fitting} if masks else {}
    further = {}
    for mask in masks:
        first = by_stem.get(re.sub(r"[\W_]+\d+\)?$", "", stem(mask)))
        if first and own_words(posixpath.basename(first), posixpath.basename(fitting[first][0])):
            further[mask] = fitting[first]
    return further


def _the_only_pair(root: str, masks: Sequence[str], album: Album) -> dict[str, tuple[str, ...]]:
    """Such as `image.png` beside `mask.png`, where nothing can vary. Two numbers must agree."""
    if masks[3:] or album.names[1:] or not album.is_found:
        return {}
    size = size_of(album.paths()[0])
    fitting = [mask for mask in masks if size and size_of(join(root, mask)) == size]
    if len(fitting) != 1:
        return {}
    names = (posixpath.basename(fitting[0]), posixpath.basename(album.names[0]))
    ours, theirs = (set(map(int, re.findall("[0-9]+", name))) for name in names)
    return {} if ours and theirs and ours.isdisjoint(theirs) else {fitting[0]: (album.names[0],)}


def _in_own_scenes(
    found: Mapping[str, tuple[str, ...]], masks: Sequence[str], album: Album
) -> dict[str, tuple[str, ...]]:
    """`v2/0.png` does not get `v1/0.jpg`, where other masks lie in a folder `v1`."""
    folders = {word for home in set(map(posixpath.dirname, masks)) for word in home.split("/")}
    start = os.path.basename(album.folder)

    def is_own(mask: str, photo: str) -> bool:
        scenes = folders.intersection([start, *photo.split("/")[:-1]]) - {""}
        return scenes <= set(mask.split("/"))

    return {mask: photos for mask, photos in found.items() if is_own(mask, photos[0])}


def _by_the_pattern(found: Fitting, earlier: Fitting) -> dict[str, tuple[str, ...]]:
    if not found:
        return {}
    odd = against_the_pattern(_by_stem(found), _by_stem(earlier))
    return {mask: photos for mask, photos in found.items() if stem(mask) not in odd}


def _by_stem(fitting: Fitting) -> dict[str, str]:
    return {stem(mask): stem(photos[0]) for mask, photos in fitting.items()}


def _with_likeliest_photos(root: str, fitting: Fitting, album: Album) -> dict[str, tuple[str, ...]]:
    """Small copies are no photos of a mask. After that, a folder's name may break the tie."""
    has_the_size: dict[tuple[str, ...], bool] = {}

    def fits(mask: str, photo: str) -> bool:
        kind = (*without_digits(own_words(photo, mask)), split_suffix(photo)[1])
        if kind not in has_the_size:
            has_the_size[kind] = size_of(join(root, mask)) == size_of(join(album.folder, photo))
        return has_the_size[kind]

    result = dict(fitting)
    for mask, photos in fitting.items():
        if photos[1:]:
            photos = tuple(photo for photo in photos if fits(mask, photo)) or photos
            filed = [p for p in photos if any(map(is_photo_folder, p.split("/")[:-1]))]
            result[mask] = tuple(filed) or photos
    # A mask that has lost its photo does not get the small copy, or the overlay.
    tied = [mask for mask, photos in fitting.items() if photos[1:]]
    losers = {posixpath.dirname(photo) for mask in tied for photo in fitting[mask]}
    losers -= {posixpath.dirname(photo) for mask in tied for photo in result[mask]}
    if 2 * len(tied) <= len(fitting):
        return result
    return {m: photos for m, photos in result.items() if posixpath.dirname(photos[0]) not in losers}


def size_of(path: str) -> Size | None:
    try:
        return read_header(path).shown_size
    except LabelError:
        return None


def own_words(name: str, other: str) -> list[str]:
    words = Counter(map(str.casefold, words_of(stem(name))))
    words.subtract(map(str.casefold, words_of(stem(other))))
    return [word for word in words if words[word] > 0]


def without_digits(words: Iterable[str]) -> list[str]:
    return [letters for word in words if (letters := re.sub(r"\d+", "", word))]


def _without_pictures(root: str, fitting: Fitting, album: Album) -> dict[str, tuple[str, ...]]:
    """A few charts in a folder of their own may pair with each other, but not in their size."""
    homes: dict[str, list[str]] = {}
    for mask in fitting:
        homes.setdefault(mask.rpartition("/")[0], []).append(mask)
    largest = max(map(len, homes.values()))
    result = dict(fitting)
    for home, masks in homes.items() if len(homes) <= _MOST_SETS else ():
        if 5 * len(masks) > largest or kind_of_folder(home):
            continue
        if all(
            size_of(join(root, m)) != size_of(join(album.folder, fitting[m][0])) for m in masks[:5]
        ):
            result = {mask: photos for mask, photos in result.items() if mask not in masks}
    return result

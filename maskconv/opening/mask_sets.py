"""Sorting masks into sets, by the photos that they pair with.

Masks that share their photos are several sets: those of two people, of two classes, or of two
different things. Masks that pair with nothing, beside masks that do, are something else.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from maskconv.dataset.image_folders import is_photo_folder, kind_of_folder, without_split
from maskconv.dataset.pairing import Label, Patterns, pair
from maskconv.dataset.photos import Album
from maskconv.dataset.varying import words_of
from maskconv.files.images import read_header
from maskconv.files.listing import join, stem
from maskconv.model import LabelError, Size

Kind = tuple[str, ...]  # the words that a mask's name has and its photo's lacks

_MOST_SETS = 40
_LOOKED_AT = 500  # pairs of a large set, to see whether it has several kinds
_FOREGROUND = "foreground"


@dataclass
class MaskSet:
    names: list[str]
    photos: dict[str, str] = field(default_factory=dict)  # by mask, as in the album's names
    rivals: dict[str, tuple[str, ...]] = field(default_factory=dict)  # photos that fit equally

    @property
    def first_photos(self) -> dict[str, str]:
        """Of each mask that has any."""
        return self.photos | {mask: photos[0] for mask, photos in self.rivals.items()}

    @property
    def shares_photos(self) -> bool:
        return len(set(self.first_photos.values())) < len(self.first_photos)


@dataclass
class MaskSets:
    sets: list[MaskSet]
    strays: list[str] = field(default_factory=list)  # They look like masks, and belong to no set.


def sort_masks(
    root: str, masks: Sequence[str], album: Album | None, patterns: Patterns, *, joins_all: bool
) -> MaskSets:
    """With `joins_all`, the user has chosen these masks, so only shared photos keep them apart."""
    fitting = _fitting_photos(root, masks, album, patterns) if album else {}
    if album is None or not fitting:
        return _without_photos(root, masks)
    fitting = _without_pictures(root, fitting, album)
    rivals = {mask: photos for mask, photos in fitting.items() if photos[1:]}
    photos = {mask: photos[0] for mask, photos in fitting.items()}
    sets = _by_kind(photos, joins_all=joins_all)
    for mask_set in sets:
        mask_set.rivals = {mask: rivals[mask] for mask in mask_set.names if mask in rivals}
        mask_set.photos = {mask: photos[mask] for mask in mask_set.names if mask not in rivals}
    result = MaskSets(sets)
    paired = {mask for mask_set in sets for mask in mask_set.names}
    _place_unpaired(root, [mask for mask in masks if mask not in paired], result)
    for mask_set in result.sets:
        mask_set.names.sort()
    return result


def _fitting_photos(
    root: str, masks: Sequence[str], album: Album, patterns: Patterns
) -> dict[str, tuple[str, ...]]:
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
            found = _in_own_scenes(found, masks, album)
        if fitting and len(found) < min(2, len(fitting)):
            break  # One mask has lost its photo, and does not get that of another.
        fitting |= found
        waiting = [mask for mask in waiting if mask not in found]
        if not found or not waiting:
            break
    if not fitting and not patterns and _is_the_only_pair(root, masks, album):
        return {masks[0]: (album.names[0],)}
    return _with_likeliest_photos(root, fitting, album)


def _is_the_only_pair(root: str, masks: Sequence[str], album: Album) -> bool:
    """Such as `image.png` beside `mask.png`, where nothing can vary. Two numbers must agree."""
    if masks[1:] or album.names[1:] or not album.is_found:
        return False
    names = (posixpath.basename(masks[0]), posixpath.basename(album.names[0]))
    ours, theirs = (set(map(int, re.findall("[0-9]+", name))) for name in names)
    if ours and theirs and ours.isdisjoint(theirs):
        return False
    size = _size(join(root, masks[0]))
    return size is not None and size == _size(album.paths()[0])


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


def _with_likeliest_photos(
    root: str, fitting: Mapping[str, tuple[str, ...]], album: Album
) -> dict[str, tuple[str, ...]]:
    """Small copies are no photos of a mask. After that, a folder's name may break the tie."""
    has_the_size: dict[tuple[str, ...], bool] = {}

    def fits(mask: str, photo: str) -> bool:
        kind = (*_without_digits(_own_words(photo, mask)), posixpath.splitext(photo)[1])
        if kind not in has_the_size:
            has_the_size[kind] = _size(join(root, mask)) == _size(join(album.folder, photo))
        return has_the_size[kind]

    result = dict(fitting)
    for mask, photos in fitting.items():
        if photos[1:]:
            photos = tuple(photo for photo in photos if fits(mask, photo)) or photos
            filed = [p for p in photos if any(map(is_photo_folder, p.split("/")[:-1]))]
            result[mask] = tuple(filed) or photos
    return result


def _size(path: str) -> Size | None:
    try:
        return read_header(path).shown_size
    except LabelError:
        return None


def _own_words(name: str, other: str) -> list[str]:
    words = Counter(map(str.casefold, words_of(stem(name))))
    words.subtract(map(str.casefold, words_of(stem(other))))
    return [word for word in words if words[word] > 0]


def _without_digits(words: Iterable[str]) -> list[str]:
    return [letters for word in words if (letters := re.sub(r"\d+", "", word))]


def _kinds(photos: Mapping[str, str]) -> dict[str, Kind]:
    """A word that few scenes have is a part of the key, as the 7 in `seg7` beside `img7`."""
    scenes = len(set(photos.values()))
    least = min(scenes, max(2, scenes // 10))
    kinds = {mask: _own_words(mask, photo) for mask, photo in photos.items()}
    for keeps_letters in (True, False):
        uses = Counter(word for word, _ in {(w, photos[m]) for m in kinds for w in kinds[m]})
        for mask, words in kinds.items():
            rare = [word for word in words if uses[word] < least]
            kinds[mask] = [word for word in words if word not in rare]
            kinds[mask] += _without_digits(rare) if keeps_letters else []
    return {mask: (*words, posixpath.splitext(mask)[1].lower()) for mask, words in kinds.items()}


def _by_kind(photos: Mapping[str, str], *, joins_all: bool) -> list[MaskSet]:
    """Kinds that share no photo are one set if they are named alike, as those of two splits are."""
    is_one_to_one = len(set(photos.values())) == len(photos)
    few = dict(list(photos.items())[:: len(photos) // _LOOKED_AT + 1])
    if is_one_to_one and len(few) < len(photos) and not _by_kind(few, joins_all=joins_all)[1:]:
        return [MaskSet(list(photos))]
    groups: dict[Kind, list[str]] = {}
    for mask, kind in _kinds(photos).items():
        groups.setdefault(kind, []).append(mask)
    sets: dict[Kind, list[str]] = {}
    taken: dict[Kind, set[str]] = {}
    for kind in sorted(groups, key=lambda kind: -len(groups[kind])):
        scenes = {photos[mask] for mask in groups[kind]}
        free = [other for other in sets if taken[other].isdisjoint(scenes)]
        if not joins_all and len(scenes) >= max(3, len(photos) // 20):
            free = [other for other in free if _likeness(kind, other)]
        home = max(free, key=lambda other: _likeness(kind, other), default=kind)
        sets.setdefault(home, []).extend(groups[kind])
        taken.setdefault(home, set()).update(scenes)
    return [MaskSet(names) for _, names in sorted(sets.items())]


def _likeness(kind: Kind, other: Kind) -> float:
    """From 0 to 1. `trainannot` is like `valannot`, and `masks` like `mask2`."""
    ours, theirs = (
        {without_split(word).removesuffix("s") for word in _without_digits(words[:-1])} - {""}
        for words in (kind, other)
    )
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1


def _without_pictures(
    root: str, fitting: Mapping[str, tuple[str, ...]], album: Album
) -> dict[str, tuple[str, ...]]:
    """A few charts in a folder of their own may pair with each other, but not in their size."""
    homes: dict[str, list[str]] = {}
    for mask in fitting:
        homes.setdefault(mask.rpartition("/")[0], []).append(mask)
    largest = max(map(len, homes.values()))
    result = dict(fitting)
    for home, masks in homes.items() if len(homes) <= _MOST_SETS else ():
        if 5 * len(masks) > largest or kind_of_folder(home):
            continue
        if all(_size(join(root, m)) != _size(join(album.folder, fitting[m][0])) for m in masks[:5]):
            result = {mask: photos for mask, photos in result.items() if mask not in masks}
    return result


def _place_unpaired(root: str, masks: Sequence[str], result: MaskSets) -> None:
    """A mask whose photo is missing joins the set that it is named like."""
    if not masks:
        return
    marks = [_marks(mask_set.names) for mask_set in result.sets]
    homes = [{posixpath.dirname(name) for name in mask_set.names} for mask_set in result.sets]
    depths = [{home.count("/") + bool(home) for home in own} for own in homes]
    apart = []
    for mask in masks:
        words = _marks([mask])
        depth = mask.count("/")
        alike = [n for n, common in enumerate(marks) if common <= words and depth in depths[n]]
        beside = [n for n in range(len(marks)) if posixpath.dirname(mask) in homes[n]]
        if alike and (beside or words & _marks(_folders_of(result.sets[alike[0]].names[:50]))):
            result.sets[max(alike, key=lambda number: len(marks[number]))].names.append(mask)
        elif beside and _size(join(root, mask)) in (
            None,
            _size(join(root, result.sets[beside[0]].names[0])),
        ):
            result.sets[beside[0]].names.append(mask)
        else:
            apart.append(mask)
    paired = max(len(mask_set.names) for mask_set in result.sets)
    for group in _by_folder_kind(apart).values():
        # Many of them may be the real labels, whose photos are elsewhere.
        if len(group.names) > max(2, paired // 2):
            result.sets.append(group)
        else:
            result.strays += group.names


def _folders_of(names: Sequence[str]) -> list[str]:
    return [f"{posixpath.dirname(name)}/" for name in names]


def _marks(names: Sequence[str]) -> set[str]:
    """The runs of letters that all of these names have, without those of a split."""
    spread = [*names[:: len(names) // 50 or 1], names[-1]]
    words = (set(re.findall(r"[^\W\d_]+", " ".join(words_of(name)).casefold())) for name in spread)
    return set.intersection(*words) - {"train", "val", "test"}


def _by_folder_kind(masks: Iterable[str]) -> dict[str, MaskSet]:
    groups: dict[str, MaskSet] = {}
    for mask in masks:
        groups.setdefault(kind_of_folder(posixpath.dirname(mask)), MaskSet([])).names.append(mask)
    return groups


def _without_photos(root: str, masks: Sequence[str]) -> MaskSets:
    """Folders such as `masks` and `labels` are then all that tells two sets apart."""
    sets = _by_folder_kind(masks)
    loose = sets.get("")
    if loose and len(sets) > 1 and not loose.names[2:]:
        filed = max((s for s in sets.values() if s is not loose), key=lambda s: len(s.names))
        if _size(join(root, loose.names[0])) != _size(join(root, filed.names[0])):
            del sets[""]  # such as a legend, or a picture for a README
            return MaskSets(list(sets.values()), loose.names)
    return MaskSets(list(sets.values()))


def classes_of(sets: Sequence[MaskSet]) -> dict[str, tuple[str, str]]:
    """For masks that each hold one class of a photo: that photo's key, and the class."""
    photos = {mask: photo for mask_set in sets for mask, photo in mask_set.first_photos.items()}
    words = {mask: _own_words(mask, photo) for mask, photo in photos.items()}
    # A word that few masks have may still name a rare class, unless it holds a number.
    kinds = _kinds(photos) if photos else {}
    for mask in words:
        words[mask] = [word for word in words[mask] if word in kinds[mask] or word.isalpha()]
    common = set.intersection(*map(set, words.values())) if words else set()
    return {
        mask: (stem(photos[mask]), "_".join(w for w in own if w not in common) or _FOREGROUND)
        for mask, own in words.items()
    }

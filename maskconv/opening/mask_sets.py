"""Sorting masks into sets, by the photos that they pair with.

Masks that share their photos are several sets: those of two people, of two classes, or of two
different things. Masks that pair with nothing, beside masks that do, are something else.
"""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from maskconv.dataset.image_folders import is_label_folder, kind_of_folder, without_split
from maskconv.dataset.varying import LETTERS, words_of
from maskconv.files.listing import join, split_suffix, stem
from maskconv.opening.mask_photos import own_words, size_of, without_digits

Kind = tuple[str, ...]  # the words that a mask's name has and its photo's lacks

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
    root: str, masks: Sequence[str], fitting: Mapping[str, tuple[str, ...]], *, joins_all: bool
) -> MaskSets:
    """With `joins_all`, the user has chosen these masks, so only shared photos keep them apart."""
    if not fitting:
        return _without_photos(root, masks)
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


def _kinds(photos: Mapping[str, str]) -> dict[str, Kind]:
    """A word that few scenes have is a part of the key, as the 7 in `seg7` beside `img7`."""
    scenes = len(set(photos.values()))
    least = min(scenes, max(2, scenes // 10))
    kinds = {mask: own_words(mask, photo) for mask, photo in photos.items()}
    for keeps_letters in (True, False):
        uses = Counter(word for word, _ in {(w, photos[m]) for m in kinds for w in kinds[m]})
        for mask, words in kinds.items():
            rare = [word for word in words if uses[word] < least]
            kinds[mask] = [word for word in words if word not in rare]
            kinds[mask] += without_digits(rare) if keeps_letters else []
    return {mask: (*words, split_suffix(mask)[1].lower()) for mask, words in kinds.items()}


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
        if not joins_all:
            # A few files may be named otherwise, as long as they lie among the rest.
            is_few = len(scenes) < max(3, len(photos) // 20)
            homes = set(map(_home, groups[kind])) if is_few else set()
            among = [o for o in free if homes and homes.intersection(map(_home, sets[o]))]
            least = 0.4 if is_few else 0
            free = among or [other for other in free if _likeness(kind, other) > least]
        home = max(free, key=lambda other: _likeness(kind, other), default=kind)
        sets.setdefault(home, []).extend(groups[kind])
        taken.setdefault(home, set()).update(scenes)
    return [MaskSet(names) for _, names in sorted(sets.items())]


def _home(mask: str) -> str:
    """The last folder that is more than a split. `labelsTr` and `labelsTs` are one."""
    words = map(without_split, reversed(mask.split("/")[:-1]))
    return next(filter(None, words), "")


def _likeness(kind: Kind, other: Kind) -> float:
    """From 0 to 1. `trainannot` is like `valannot`, and `masks` like `mask2`."""
    ours, theirs = (
        {without_split(word).removesuffix("s") for word in without_digits(words[:-1])} - {""}
        for words in (kind, other)
    )
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1


def _place_unpaired(root: str, masks: Sequence[str], result: MaskSets) -> None:
    """A mask whose photo is missing joins the set that it is named like."""
    if not masks:
        return
    marks = [_marks(mask_set.names) for mask_set in result.sets]
    # The masks `7_1` and `7_2` differ only in a number.
    placed = [_placed_words(mask_set.names) for mask_set in result.sets]
    homes = [{posixpath.dirname(name) for name in mask_set.names} for mask_set in result.sets]
    depths = [{home.count("/") + bool(home) for home in own} for own in homes]
    folder_kinds = [set(map(kind_of_folder, own)) for own in homes]
    apart = []
    for mask in masks:
        words = _marks([mask])
        depth = mask.count("/")
        alike = [n for n, common in enumerate(marks) if common <= words and depth in depths[n]]
        beside = [n for n in range(len(marks)) if posixpath.dirname(mask) in homes[n]]
        folder_kind = kind_of_folder(posixpath.dirname(mask))
        alike = [number for number in alike if folder_kind in folder_kinds[number]]
        own_places = _placed_words([mask])
        alike = [number for number in alike if placed[number] <= own_places] or alike
        if alike and (beside or words & _marks(_folders_of(result.sets[alike[0]].names[:50]))):
            result.sets[max(alike, key=lambda number: len(marks[number]))].names.append(mask)
        elif beside and _may_be_among(root, mask, result.sets[beside[0]]):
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


def _may_be_among(root: str, mask: str, masks: MaskSet) -> bool:
    """If it has their size, which a damaged file may have had, or their folder is for masks."""
    if is_label_folder(os.path.basename(os.path.dirname(os.path.abspath(join(root, mask))))):
        return True
    return size_of(join(root, mask)) in (None, size_of(join(root, masks.names[0])))


def _folders_of(names: Sequence[str]) -> list[str]:
    return [f"{posixpath.dirname(name)}/" for name in names]


def _marks(names: Sequence[str]) -> set[str]:
    """The runs of letters that all of these names have, without those of a split."""
    texts = (" ".join(words_of(name)).casefold() for name in _spread(names))
    words = (set(LETTERS.findall(text)) for text in texts)
    return set.intersection(*words) - {"train", "val", "test"}


def _placed_words(names: Sequence[str]) -> set[tuple[int, str]]:
    """The words that all of these names have at the same place."""
    return set.intersection(*(set(enumerate(words_of(name))) for name in _spread(names)))


def _spread(names: Sequence[str]) -> list[str]:
    return [*names[:: len(names) // 50 or 1], names[-1]]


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
        if size_of(join(root, loose.names[0])) != size_of(join(root, filed.names[0])):
            del sets[""]  # such as a legend, or a picture for a README
            return MaskSets(list(sets.values()), loose.names)
    return MaskSets(list(sets.values()))


def classes_of(sets: Sequence[MaskSet]) -> dict[str, tuple[str, str]]:
    """For masks that each hold one class of a photo: that photo's key, and the class."""
    photos = {mask: photo for mask_set in sets for mask, photo in mask_set.first_photos.items()}
    words = {mask: own_words(mask, photo) for mask, photo in photos.items()}
    # A word that few masks have may still name a rare class, unless it holds a number.
    kinds = _kinds(photos) if photos else {}
    for mask in words:
        words[mask] = [word for word in words[mask] if word in kinds[mask] or word.isalpha()]
    common = set.intersection(*map(set, words.values())) if words else set()
    return {
        mask: (stem(photos[mask]), "_".join(w for w in own if w not in common) or _FOREGROUND)
        for mask, own in words.items()
    }

"""The labels that have lost their photo, and were paired with another one by chance."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from posixpath import basename

from maskconv.dataset.image_folders import split_of_folder, split_of_path
from maskconv.dataset.varying import common_start
from maskconv.files.listing import stem

_NUMBER = re.compile(r"([0-9]{1,18})")

Form = tuple[str, ...]  # the texts around the numbers of a name
_Numbered = tuple[str, list[str], list[str]]  # a label, its numbers, and those of its photo


def from_another_set(photo_of: Mapping[str, str], photos: Sequence[str]) -> Iterator[str]:
    """That set is another split, or a folder that also has the names of other labels' photos."""
    ways: dict[str, dict[str, list[str]]] = {}  # by the label's folder, and by the photo's
    for label, photo in photo_of.items():
        own = ways.setdefault(label.rpartition("/")[0], {})
        own.setdefault(photo.rpartition("/")[0], []).append(label)
    ways = {home: own for home, own in ways.items() if len(own) > 1}
    names_in: dict[str, set[str]] = {}
    for photo in photos if ways else ():
        names_in.setdefault(photo.rpartition("/")[0], set()).add(stem(photo.rpartition("/")[2]))
    for home, own in ways.items():
        usual = max(own, key=lambda folder: len(own[folder]))
        for folder, labels in own.items():
            repeats_names = len(names_in[folder] & names_in[usual]) > 1
            is_rare = 2 * len(labels) < len(own[usual])
            is_other_split = _splits_differ(home, folder) and not _splits_differ(home, usual)
            if is_other_split or (is_rare and repeats_names):
                yield from labels


def _splits_differ(folder: str, other: str) -> bool:
    ours = split_of_path(folder)
    theirs = split_of_path(other)
    return bool(ours and theirs) and ours != theirs


def from_another_scene(photo_of: Mapping[str, str]) -> Iterator[str]:
    """`v1/0` does not get `v3/0.jpg`, where `v2/0` has `v2/0.jpg`."""
    ways: dict[tuple[str, str], list[str]] = {}  # by the label's folder and the photo's
    for label, photo in photo_of.items():
        ways.setdefault((label.rpartition("/")[0], photo.rpartition("/")[0]), []).append(label)
    if len(ways) < 2:
        return
    ours = _telling_names(home for home, _ in ways)
    theirs = _telling_names(folder for _, folder in ways)
    depths: dict[tuple[int, int], set[str]] = {}  # with the names of files in folders that fit
    unlike = []
    for (home, folder), labels in ways.items():
        if ours[home] - theirs[folder] and theirs[folder] - ours[home]:
            unlike.append((home, folder))
        elif ours[home] & theirs[folder]:
            depths.setdefault(_depths(home, folder), set()).update(map(basename, labels))
    for way in unlike:
        # Where no name of a file comes twice, it says more than a folder's name does.
        if not depths.get(_depths(*way), set()).isdisjoint(map(basename, ways[way])):
            yield from ways[way]


def _depths(home: str, folder: str) -> tuple[int, int]:
    return home.count("/"), folder.count("/")


def _telling_names(folders: Iterable[str]) -> dict[str, set[str]]:
    """The names in the path of each folder, without those that all paths have."""
    names = {
        folder: {split_of_folder(name) or name.casefold() for name in folder.split("/") if name}
        for folder in set(folders)
    }
    common = set.intersection(*names.values())
    return {folder: own - common for folder, own in names.items()}


def against_the_pattern(photo_of: Mapping[str, str]) -> Iterator[str]:
    """Labels whose names differ only in numbers get their photos in one way.

    So `2_3_mask` does not get `3_2.jpg`, and `cow_7_mask` does not get `dog_7.jpg`.
    """
    if _middles(list(photo_of)) == _middles(list(photo_of.values())):  # Most sets end here.
        return
    forms: dict[Form, dict[Form, list[_Numbered]]] = {}  # by the label's, and by the photo's
    uses = Counter[Form]()  # of each form of photos
    for label, photo in photo_of.items():
        ours = _NUMBER.split(label)
        theirs = _NUMBER.split(stem(photo))
        own = forms.setdefault(tuple(ours[::2]), {})
        own.setdefault(tuple(theirs[::2]), []).append((label, ours[1::2], theirs[1::2]))
    for own in forms.values():
        uses.update({form: len(pairs) for form, pairs in own.items()})
    for own in forms.values():
        usual = max(own, key=lambda form: (len(own[form]), -uses[form]))
        for form, pairs in own.items():
            is_for_other_labels = uses[form] >= 2 * len(pairs)
            if form != usual and is_for_other_labels:
                yield from (label for label, _, _ in pairs)
            elif pairs[2:]:
                yield from _with_other_numbers(pairs)


def _middles(names: Sequence[str]) -> list[str]:
    """Without what all of them begin and end with."""
    start = common_start(names)
    end = common_start([name[::-1] for name in names])[::-1]
    return [name.removeprefix(start).removesuffix(end) for name in names]


def unlike_earlier(photo_of: Mapping[str, str], earlier: Mapping[str, str]) -> Iterator[str]:
    """For labels that got a photo only at a later try. They may be more than the earlier ones."""
    known: dict[Form, set[Form]] = {}
    for label, photo in earlier.items():
        known.setdefault(_form(label), set()).add(_form(stem(photo)))
    taken = {form for forms in known.values() for form in forms}
    for label, photo in photo_of.items():
        own = known.get(_form(label), taken)
        theirs = _form(stem(photo))
        if theirs in taken and theirs not in own:
            yield label
    yield from photo_of.keys() & set(against_the_pattern({**earlier, **photo_of}))


def _form(name: str) -> Form:
    return tuple(_NUMBER.split(name)[::2])


def _with_other_numbers(pairs: Sequence[_Numbered]) -> Iterator[str]:
    """Where most of the photos repeat one of their label's numbers, all of them must."""
    labels, our_digits, their_digits = zip(*pairs, strict=True)
    ours = list(zip(*our_digits, strict=True))
    for theirs in zip(*their_digits, strict=True):
        if theirs in ours or len(set(theirs)) == 1:
            continue
        differing = (
            [label for label, a, b in zip(labels, own, theirs, strict=True) if int(a) != int(b)]
            for own in ours
        )
        fewest = min(differing, key=len, default=labels)
        if 2 * len(fewest) < len(labels):
            yield from fewest

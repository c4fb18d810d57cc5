"""The labels that have lost their photo, and were paired with another one by chance."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from posixpath import basename
from typing import NamedTuple

from maskconv.dataset.image_folders import split_of_folder, split_of_path
from maskconv.dataset.varying import LETTERS, common_start, fold
from maskconv.files.listing import stem

_NUMBER = re.compile(r"[0-9]{1,18}")

Form = tuple[str, ...]  # the texts around the numbers of a name


class _Words(NamedTuple):
    ours: set[str]  # in the name of a label
    theirs: set[str]  # in that of its photo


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
    names = {folder: set(map(_plain, filter(None, folder.split("/")))) for folder in set(folders)}
    common = set.intersection(*names.values())
    return {folder: own - common for folder, own in names.items()}


def _plain(folder: str) -> str:
    """The same for `valid` and `val`, and for `Video01` and `video1`."""
    return split_of_folder(folder) or _NUMBER.sub(lambda match: str(int(match[0])), fold(folder))


def against_the_pattern(suspects: Mapping[str, str], sure: Mapping[str, str]) -> set[str]:
    """Labels whose names differ only in numbers get their photos in one way.

    So `2_3_mask` does not get `3_2.jpg`, and `cow_7_mask` does not get `dog_7.jpg`. The `sure`
    pairs show that way. They may include the suspects. Names have no extension.
    """
    if not suspects:
        return set()
    photo_of = {**sure, **suspects}
    labels = list(photo_of)
    ours = _middles(labels)
    theirs = _middles(list(photo_of.values()))
    if ours == theirs:  # Most sets end here.
        return set()
    words = {
        label: _Words(_words_of(own), _words_of(far))
        for label, own, far in zip(labels, ours, theirs, strict=True)
    }
    odd = {*_with_other_words(words, sure), *_with_other_numbers(photo_of, sure)}
    return odd & suspects.keys()


def _middles(names: Sequence[str]) -> list[str]:
    """Without what all of them begin and end with."""
    start = common_start(names).rstrip("0123456789")
    end = common_start([name[::-1] for name in names]).rstrip("0123456789")[::-1]
    return [name.removeprefix(start).removesuffix(end) for name in names]


def _words_of(name: str) -> set[str]:
    """A further number counts as a word, since `7_1` differs from `7` as `7_flip` does."""
    numbers = range(1, len(_NUMBER.findall(basename(name))))
    return {*LETTERS.findall(name.casefold()), *map(str, numbers)}


def _form(name: str) -> Form:
    return tuple(_NUMBER.split(name))


def _with_other_words(words: Mapping[str, _Words], sure: Collection[str]) -> list[str]:
    """A word that is mostly on both sides of a pair, or on neither, is a part of the key."""
    shared = Counter(word for label in sure for word in words[label].ours & words[label].theirs)
    alone = Counter(word for label in sure for word in words[label].ours ^ words[label].theirs)
    varying = (word for word in shared if shared[word] + alone[word] < len(sure))
    keys = {word for word in varying if shared[word] >= alone[word]}
    odd = {label for label, own in words.items() if keys & (own.ours ^ own.theirs)}
    # Labels of another form may be another set, with names of its own.
    forms = {_form(label) for label in sure if label not in odd} if odd else set()
    return [label for label in odd if _form(label) in forms]


def _with_other_numbers(photo_of: Mapping[str, str], sure: Collection[str]) -> Iterator[str]:
    """Where most of the photos repeat one of their label's numbers, all of them must."""
    alike: dict[tuple[Form, Form], list[str]] = {}
    for label, photo in photo_of.items():
        alike.setdefault((_form(label), _form(photo)), []).append(label)
    for labels in alike.values():
        known = {label for label in labels if label in sure} or set(labels)
        ours = _varying_numbers(labels)
        for theirs in _varying_numbers([photo_of[label] for label in labels]):
            differing = (
                {label for label, a, b in zip(labels, own, theirs, strict=True) if a != b}
                for own in ours
            )
            fewest = min(differing, key=lambda own: len(own & known), default=known)
            if 3 * len(fewest & known) <= len(known):
                yield from fewest


def _varying_numbers(names: Sequence[str]) -> list[list[int]]:
    """For each place in these names, which have one form."""
    places = (list(map(int, own)) for own in zip(*map(_NUMBER.findall, names), strict=True))
    return [numbers for numbers in places if len(set(numbers)) > 1]

"""Pairing by what varies in the names.

In `21_scan.tif` and `21_expert1.gif`, a word that both sides use is a part of the key, and a word
that only one side uses says what kind of file it is. No list of such words is needed.
"""

from __future__ import annotations

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from maskconv.dataset.image_folders import split_of_folder
from maskconv.dataset.splits import split_named

Words = tuple[str, ...]

LETTERS = re.compile(r"[^\W\d_]+")
_WORD = re.compile(r"[^\W_]+")
_PART = re.compile(r"\d+|[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_COMMON = 0.2  # A word that this share of one side has is no key, even if it holds a number.
_MOST = 0.6
_MOST_ALIKE = 16  # photos of one scene, such as its bands


class _Spelled(NamedTuple):
    key: Words
    rest: Words


def by_what_varies(
    labels: Sequence[str], photos: Sequence[str], waiting: set[int], free: set[int]
) -> dict[int, list[int]]:
    """For the waiting labels, the free photos that fit. Names have no extension.

    The labels and photos that are paired already still show which words vary.
    """
    labels, photos = _without_top(labels, photos), _without_top(photos, labels)
    waiting = set(waiting)
    free = set(free)
    found: dict[int, list[int]] = {}
    most_are_paired = 2 * len(waiting) <= len(labels)
    vague: dict[int, list[int]] = {}
    for ours, theirs in _spellings(labels, photos, by_numbers_too=not most_are_paired):
        for arranged in (tuple, _once_each, frozenset):
            matches = _round(ours, theirs, waiting, free, arranged)
            # A key that several labels and several photos have may be a part of the real one.
            labels_of = Counter(map(tuple, matches.values()))
            for label, fitting in list(matches.items()):
                if fitting[1:] and (most_are_paired or labels_of[tuple(fitting)] > 1):
                    vague[label] = min(vague.get(label, fitting), matches.pop(label), key=len)
            found |= matches
            waiting -= matches.keys()
            free.difference_update(*matches.values())
            if not waiting or not free:
                return found
    return found if most_are_paired else vague | found


def _without_top(names: Sequence[str], others: Sequence[str]) -> Sequence[str]:
    """A folder that holds one whole side says nothing, and a number in its name would mislead."""
    top = common_start(names).rpartition("/")[0].split("/")
    theirs = {word for home in {n.rpartition("/")[0] for n in others} for word in home.split("/")}
    kept = "".join(f"{word}/" for word in top if word and (word in theirs or split_of_folder(word)))
    length = len("/".join(top)) + 1
    return [kept + name[length:] for name in names] if any(top) else names


def _spellings(
    labels: Sequence[str], photos: Sequence[str], *, by_numbers_too: bool
) -> Iterator[tuple[list[_Spelled], list[_Spelled]]]:
    """From whole names to the parts of words."""
    for share in (1, _MOST):
        yield from _keyed(_without_ends(labels, share), _without_ends(photos, share))
    words = [[words_of(name) for name in side] for side in (labels, photos)]
    yield from _keyed(*([tuple(map(_plain, name)) for name in side] for side in words))
    ours = _in_parts(words[0], words[1])
    theirs = _in_parts(words[1], words[0])
    yield from _keyed(ours, theirs)
    if by_numbers_too:  # In a crowded folder, a word for a kind of file may be on both sides.
        numbers = {word for name in ours for word in name if word.isdecimal() or split_named(word)}
        yield _spelled(ours, numbers), _spelled(theirs, numbers)


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def words_of(name: str) -> Words:
    folder, _, base = unicodedata.normalize("NFC", name).rpartition("/")
    return (*_words_of_folder(folder), *_WORD.findall(base))


@lru_cache(maxsize=4096)
def _words_of_folder(folder: str) -> Words:
    """`trainannot` and `training` have one word in common."""
    words: list[str] = []
    for part in folder.split("/"):
        split = split_of_folder(part)
        own = [word for word in _WORD.findall(part) if not (split and split_named(word))]
        words += [split, *own] if split else own
    return tuple(words)


def _plain(word: str) -> str:
    if word.isdecimal():
        return word.lstrip("0") or "0"
    return word.casefold()


def _in_parts(side: Sequence[Words], other: Sequence[Words]) -> list[Words]:
    """`seg001` is `seg` and 1. But `expert1` stays whole, where many files have it."""
    uses = Counter(word for name in side for word in set(name))
    known = {word for name in other for word in name}
    least = max(2, _COMMON * len(side)) if len(other) > 2 else len(side) + 1
    parts = {}
    for word, times in uses.items():
        is_kind = times > least and word not in known
        parts[word] = (word,) if is_kind else tuple(map(_plain, _PART.findall(word)))
    return [tuple(part for word in name for part in parts[word]) for name in side]


def _without_ends(names: Sequence[str], share: float) -> list[Words]:
    """Without what begins and ends this share of the names, as in `applemask` and `pearmask`."""
    bases = [fold(name.rpartition("/")[2]) for name in names]
    start = _usual_start(bases, share)
    bases = [base.removeprefix(start) for base in bases]
    end = _usual_start([base[::-1] for base in bases], share)[::-1]
    keys = (_in_plain_parts(base.removesuffix(end)) for base in bases)
    folders = [name.rpartition("/")[0] for name in names]
    words = {folder: tuple(map(_plain, _words_of_folder(folder))) for folder in set(folders)}
    return [
        (*words[folder], key) if key else words[folder]
        for folder, key in zip(folders, keys, strict=True)
    ]


def _in_plain_parts(text: str) -> str:
    if text.isdecimal():  # Most keys are one number.
        return _plain(text)
    return " ".join(map(_plain, _PART.findall(text)))


def _usual_start(texts: Sequence[str], share: float) -> str:
    """The digits at its end are a part of the key."""
    ordered = sorted(dict.fromkeys(texts))
    needed = max(2, math.ceil(share * len(ordered)))
    step = max(1, len(ordered) // 40)
    spans = range(0, len(ordered) - needed + 1, step)
    starts = (common_start([ordered[first], ordered[first + needed - 1]]) for first in spans)
    return max(starts, key=len, default="").rstrip("0123456789")


def common_start(texts: Sequence[str]) -> str:
    return os.path.commonprefix(list(texts))  # noqa: RUF071  These are no paths.


def _keyed(
    ours: Sequence[Words], theirs: Sequence[Words]
) -> Iterator[tuple[list[_Spelled], list[_Spelled]]]:
    shared = {word for name in ours for word in name} & {word for name in theirs for word in name}
    yield _spelled(ours, shared), _spelled(theirs, shared)
    # A word that every label has may also be in a photo's name by chance, as in `face_mask_3`.
    constant = _in_most(ours) | _in_most(theirs)
    if shared & constant and ours[1:] and theirs[1:]:
        yield _spelled(ours, shared - constant), _spelled(theirs, shared - constant)


def _in_most(names: Sequence[Words]) -> set[str]:
    uses = Counter(word for name in names for word in set(name))
    return {word for word, times in uses.items() if times >= len(names) - 2 and times > 1}


def _spelled(names: Sequence[Words], keys: set[str]) -> list[_Spelled]:
    is_key = keys.__contains__
    return [_Spelled(tuple(filter(is_key, n)), tuple(filterfalse(is_key, n))) for n in names]


def _once_each(words: Words) -> Words:
    return tuple(dict.fromkeys(words))


def _round(
    ours: Sequence[_Spelled],
    theirs: Sequence[_Spelled],
    waiting: set[int],
    free: set[int],
    arranged: Callable[[Words], Hashable],
) -> dict[int, list[int]]:
    offered: dict[Hashable, list[int]] = {}
    for position, photo in enumerate(theirs):
        offered.setdefault(arranged(photo.key), []).append(position)
    fitting = {n: offered.get(arranged(label.key)) for n, label in enumerate(ours) if label.key}
    matches = {position: photos for position, photos in fitting.items() if photos}
    if not matches or not _is_convincing(ours, theirs, matches):
        return {}
    differences = Counter((ours[n].rest, theirs[photos[0]].rest) for n, photos in matches.items())
    usual_length = Counter(len(ours[n].key) for n in matches).most_common(1)[0][0]
    accepted = {}
    for position in waiting & matches.keys():
        label = ours[position]
        photos = [n for n in matches[position] if n in free]
        if not photos:
            continue
        # `a_5_mask` has lost its photo, and `a_7` has no label. They share only the `a`.
        times = differences[label.rest, theirs[matches[position][0]].rest]
        if times > 1 and times >= _COMMON * len(matches):
            accepted[position] = photos
            continue
        photo = theirs[photos[0]]
        has_numbers = not _own_numbers(label, photo).isdisjoint(_own_numbers(photo, label))
        if 2 * len(waiting) <= len(ours):  # Most are paired, so no number is a part of a kind.
            has_numbers |= any(map(str.isdecimal, "".join(label.rest + photo.rest)))
        if len(label.key) >= usual_length and not has_numbers:
            accepted[position] = photos
    return accepted


def _own_numbers(name: _Spelled, other: _Spelled) -> set[str]:
    """As `#` or `cam#`. `1_t1` has one that `2_t1` lacks, although both hold a 1."""
    own = [*name.rest, *(Counter(name.key) - Counter(other.key))]
    return {re.sub(r"\d+", "#", word) for word in own} - set(own)


def _is_convincing(
    ours: Sequence[_Spelled], theirs: Sequence[_Spelled], matches: Mapping[int, list[int]]
) -> bool:
    """A key must tell photos apart, and fit most files of one side. A few may fit by chance."""
    photos = {position for positions in matches.values() for position in positions}
    keys = {theirs[position].key for position in photos}
    fits_most = 2 * len(matches) >= len(ours) or 2 * len(photos) > len(theirs)
    return fits_most and len(photos) <= _MOST_ALIKE * len(keys)

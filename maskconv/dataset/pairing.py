"""Pairing labels with photos by name, as one matching over the whole set.

It goes in rounds, from the surest likeness to the weakest. A photo that one round gives away is
not offered again, so a label whose photo is missing never gets that of another label.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from maskconv.dataset import strangers
from maskconv.dataset.varying import by_what_varies, fold, words_of
from maskconv.files.listing import JPEG_SUFFIXES, split_suffix, stem, with_suffix
from maskconv.options import bad_option

_LABEL_SUFFIX = re.compile(
    r"(_gt(fine|coarse)_[a-z]+|\.(jpe?g|png|tiff?|bmp)"
    r"|[-_. ](masks?|labels?|labelids|lbl|lab|gt|seg|segmentation"
    r"|anno?|color|train_id|target|l|p))$"
)
_PHOTO_SUFFIX = re.compile(r"[-_. ](leftimg8bit|image|img|photo|rgb|sat)$|_0000$")  # nnU-Net's

Patterns = tuple[tuple[str, str], ...]  # of --pair: each for a label's name, and for its photo's
Settled = Sequence[tuple[str, str]]  # of other labels that have their photos: the key and the photo
Spelling = Callable[[str], str]
Places = Mapping[str, Hashable]  # by folder. A label and a photo can pair if theirs are equal.


class Label(NamedTuple):
    """Its names are relative, with `/`."""

    key: str  # its own, without the extension
    names_photo: str = ""  # the photo that it names, if it does
    suffix: str = ""  # its own extension, which a pattern may name


class Pair(NamedTuple):
    photo: str | None = None
    candidates: tuple[str, ...] = ()  # the photos that fit equally, if there is no one photo


def pair(
    labels: Sequence[Label],
    photos: Iterable[str],
    *,
    nearby: bool = False,
    patterns: Patterns = (),
    settled: Settled = (),
) -> list[Pair]:
    """With `nearby`, a photo must lie in the folder of the same name as its label's."""
    photos = list(photos)
    if patterns:
        return _by_patterns(labels, photos, patterns)
    pairs = _by_names(labels, photos, settled, nearby=nearby)
    photo_of = _photos_by_name(labels, pairs)
    pairs = _without(set(strangers.from_another_set(photo_of, photos)), labels, pairs)
    both = list(zip(labels, pairs, strict=True))
    photo_of = dict(settled) | {own.key: p.photo for own, p in both if p.photo}
    odd = set(strangers.from_another_scene(photo_of))
    # A label that names its photo by the whole path may name any.
    return [Pair() if own.key in odd and own.names_photo != p.photo else p for own, p in both]


def _photos_by_name(labels: Sequence[Label], pairs: Sequence[Pair]) -> dict[str, str]:
    """Of the labels that do not name their photo."""
    both = zip(labels, pairs, strict=True)
    return {own.key: found.photo for own, found in both if found.photo and not own.names_photo}


def _without(keys: set[str], labels: Sequence[Label], pairs: list[Pair]) -> list[Pair]:
    both = zip(labels, pairs, strict=True)
    return [Pair() if own.key in keys and not own.names_photo else found for own, found in both]


def _by_names(
    labels: Sequence[Label], photos: list[str], settled: Settled, *, nearby: bool
) -> list[Pair]:
    pairs = _by_likeness(labels, photos, nearby=nearby)
    # A label that names its photo has said that no other one is its own.
    waiting = {n for n, found in enumerate(pairs) if not found.photo and not labels[n].names_photo}
    if nearby or not waiting:
        return pairs
    taken = {found.photo for found in pairs}
    free = {number for number, photo in enumerate(photos) if photo not in taken}
    if not free:
        return pairs
    ours = [*(label.key for label in labels), *(key for key, _ in settled)]
    theirs = [*map(stem, photos), *(stem(photo) for _, photo in settled)]
    fitting = by_what_varies(ours, theirs, waiting, free)
    wanted_by = Counter(places[0] for places in fitting.values())
    homes: dict[int, set[str]] = {}  # of the labels that want one photo, if there are several
    for number, places in fitting.items():
        if wanted_by[places[0]] > 1:
            homes.setdefault(places[0], set()).add(_folder(labels[number].key))
    for number, places in fitting.items():
        if not places[1:] and _is_no_better(photos[places[0]], labels[number], pairs[number]):
            continue
        if len(places) == 1 and len(homes.get(places[0], ())) <= 1:
            pairs[number] = Pair(photos[places[0]])
        elif not pairs[number].candidates or len(places) < len(pairs[number].candidates):
            pairs[number] = Pair(None, tuple(photos[place] for place in places[:6]))
    if not fitting:
        return pairs
    sure = dict(settled) | _photos_by_name(labels, pairs)
    suspects = _photos_by_name([labels[n] for n in fitting], [pairs[n] for n in fitting])
    odd = strangers.against_the_pattern(_as_stems(suspects), _as_stems(sure))
    return _without(odd, labels, pairs)


def _as_stems(photo_of: Mapping[str, str]) -> dict[str, str]:
    return {key: stem(photo) for key, photo in photo_of.items()}


def _is_no_better(photo: str, label: Label, tied: Pair) -> bool:
    """Of photos that tied, one wins only by a word of the label that the others lack."""
    if photo not in tied.candidates:
        return False
    shared = set(words_of(fold(label.key))).intersection(words_of(fold(stem(photo))))
    others = (other for other in tied.candidates if other != photo)
    return any(shared <= set(words_of(fold(stem(other)))) for other in others)


def parse_patterns(given: Sequence[str]) -> Patterns:
    patterns = []
    for text in given:
        label, _, photo = text.replace("\\", "/").partition("=")
        if not label or not photo or label.count("*") != photo.count("*"):
            advice = (
                'Write it as "*_mask=*_scan": the name of a label, and then that of its photo. '
                "Each * stands for the same text on both sides."
            )
            raise bad_option(f"--pair cannot be {text!r}", advice)
        patterns.append((label, photo))
    return tuple(patterns)


@lru_cache(maxsize=64)
def _as_expression(pattern: str) -> re.Pattern[str]:
    """It fits the end of a path. An extension may be left out."""
    body = "([^/]*)".join(map(re.escape, fold(pattern).split("*")))
    return re.compile(rf"(?:(.*)/)?{body}")


def by_pattern(name: str, suffix: str, pattern: str) -> str | None:
    """The name with only what the stars stand for, in its folder. None if it does not fit."""
    expression = _as_expression(pattern)
    match = expression.fullmatch(fold(name)) or expression.fullmatch(fold(name + suffix))
    if match is None:
        return None
    folder, *stars = match.groups()
    return f"{folder or ''}/{'|'.join(stars)}|".lstrip("/")


def _by_patterns(labels: Sequence[Label], photos: Sequence[str], patterns: Patterns) -> list[Pair]:
    pairs = [Pair()] * len(labels)
    for ours, theirs in patterns:
        keys = {n: by_pattern(label.key, label.suffix, ours) for n, label in enumerate(labels)}
        waiting = {n: key for n, key in keys.items() if key and not pairs[n].photo}
        offered = {}
        for number, photo in enumerate(photos):
            if key := by_pattern(*split_suffix(photo), theirs):
                offered[f"{key}.{number}"] = photo
        found = _by_likeness([Label(key) for key in waiting.values()], offered, nearby=False)
        for number, (photo_key, candidates) in zip(waiting, found, strict=True):
            pairs[number] = Pair(
                offered.get(photo_key or ""), tuple(map(offered.__getitem__, candidates))
            )
    return pairs


def _by_likeness(labels: Sequence[Label], photos: Iterable[str], *, nearby: bool) -> list[Pair]:
    free = dict.fromkeys(photos)
    pairs = [Pair()] * len(labels)
    named = {n: label.names_photo for n, label in enumerate(labels) if label.names_photo}
    for number, name in named.items():
        if name in free:
            pairs[number] = Pair(name)
    for name in named.values():
        free.pop(name, None)
    if all(found.photo for found in pairs):
        return pairs
    places = _places(labels, [*free, *(p.photo for p in pairs if p.photo)], nearby=nearby)
    own = {n: label.key for n, label in enumerate(labels)}
    for names, spellings in ((named, _NAMED_SPELLINGS), (own, _OWN_SPELLINGS)):
        waiting = {n: name for n, name in names.items() if pairs[n].photo is None}
        our_names = _in_any_spelling(waiting.values())
        their_names = _in_any_spelling(free)
        for place, (ours, theirs) in itertools.product(places, spellings):
            if not waiting or not free:
                break
            if our_names(ours).isdisjoint(their_names(theirs)):
                continue
            for number, found in _round(waiting, free, place, ours, theirs).items():
                pairs[number] = found
                del waiting[number]
                free.pop(found.photo or "", None)
    return pairs


def _in_any_spelling(names: Iterable[str]) -> Callable[[Spelling], set[str]]:
    """Without their folders. Several rounds use one spelling, which is worked out once."""
    bases = [name.rpartition("/")[2] for name in names]
    return cache(lambda spelling: set(map(spelling, bases)))


def _round(
    waiting: dict[int, str], free: Iterable[str], place: Places, ours: Spelling, theirs: Spelling
) -> dict[int, Pair]:
    offered: dict[Hashable, list[str]] = {}
    for photo in free:
        folder, _, base = photo.rpartition("/")
        offered.setdefault((place[folder], theirs(base)), []).append(photo)
    wanted: dict[Hashable, list[int]] = {}
    for number, name in waiting.items():
        folder, _, base = name.rpartition("/")
        likeness: Hashable = place[folder], ours(base)
        if likeness in offered:
            wanted.setdefault(likeness, []).append(number)
    settled = {}
    for likeness, numbers in wanted.items():
        candidates = offered[likeness]
        # `a_color` and `a_labelIds` in one folder are two labels of one photo. In two
        # folders, they are of two scenes, and only one of those is in this photo.
        is_one_scene = not numbers[1:] or len({_folder(waiting[n]) for n in numbers}) == 1
        is_clear = is_one_scene and not candidates[1:]
        found = Pair(candidates[0]) if is_clear else Pair(None, tuple(candidates[:6]))
        settled.update(dict.fromkeys(numbers, found))
    return settled


def _places(labels: Sequence[Label], photos: Sequence[str], *, nearby: bool) -> list[Places]:
    """`v1/0.png` pairs with `v1/rgb/0.jpg`: only the folder names that both sides use count."""
    ours = {name.rpartition("/")[0] for label in labels for name in label[:2] if name}
    theirs = {name.rpartition("/")[0] for name in photos}
    folded = {folder: fold(folder) for folder in ours | theirs}
    shared = _words(ours) & _words(theirs)
    in_order = {
        folder: tuple(word for word in name.split("/") if word in shared)
        for folder, name in folded.items()
    }
    in_any_order = {folder: frozenset(words) for folder, words in in_order.items()}
    ways: list[Places] = [folded] if nearby else [folded, in_order, in_any_order]
    # Each round goes through all names, so those that can pair nothing are left out.
    useful: list[Places] = []
    for way in ways:
        is_repeated = bool(useful) and len(set(way.values())) == len(set(useful[-1].values()))
        if not is_repeated and {way[f] for f in ours} & {way[f] for f in theirs}:
            useful.append(way)
    return useful


def _words(folders: Iterable[str]) -> set[str]:
    return {word for folder in folders for word in fold(folder).split("/") if word}


def _folder(name: str) -> str:
    return fold(name.rpartition("/")[0])


def _folded_stem(name: str) -> str:
    return fold(stem(name))


def _bare_label(name: str) -> str:
    return _LABEL_SUFFIX.sub("", fold(name))


def _bare_photo(name: str) -> str:
    return _PHOTO_SUFFIX.sub("", _folded_stem(name))


# How a label's name and a photo's are spelled before they are compared.
_NAMED_SPELLINGS: list[tuple[Spelling, Spelling]] = [(fold, fold), (_folded_stem, _folded_stem)]
_OWN_SPELLINGS: list[tuple[Spelling, Spelling]] = [
    (str, stem),
    (fold, _folded_stem),
    (fold, fold),  # a.jpg.png
    (fold, _bare_photo),
    (_bare_label, _folded_stem),
    (_bare_label, _bare_photo),
]


def photos_among(images: list[str], *, mixed: bool) -> set[str]:
    """The photos in a listing of masks: JPEGs that share a name with a lossless file.

    In a folder known to be `mixed`, `a.png` beside `a_mask.png` is a photo too.
    """
    jpegs = set(with_suffix(images, JPEG_SUFFIXES))
    labels = [name for name in images if name not in jpegs] if jpegs else []
    candidates = jpegs
    if mixed and (suffixed := [n for n in images if _LABEL_SUFFIX.search(_folded_stem(n))]):
        labels = suffixed
        candidates = set(images) - set(suffixed)
    if not labels:
        return set()
    pairs = pair([Label(stem(name)) for name in labels], sorted(candidates))
    paired = {name for found in pairs for name in (found.photo, *found.candidates) if name}
    # Where most candidates are photos, the rest are photos that have no label yet.
    return candidates if 2 * len(paired) > len(candidates) else paired

"""Which of the numbers in a mask's name are not those of its photo.

`16_2.png` may be the second object of `16.jpg`, and `2/16.png` its second class. Alone, either name
fits `2.jpg` as well. But in all masks that are named alike, the photo's number has one place.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from maskconv.dataset.varying import LETTERS
from maskconv.files.listing import stem

Fitting = Mapping[str, tuple[str, ...]]  # by mask: its photo, or those that fit equally

_NUMBER = re.compile(r"([0-9]{1,18})")
_SAMPLE = 500  # pairs, to see which photos the masks of one form have
_NO_CHANCE = 10  # A few photos may be as many as the objects in one of them. This many are not.


class _Place(NamedTuple):
    """Of one number, in names of one form."""

    befores: set[str]  # what stands before it, back to the start of its folder's or its file's name
    digits: dict[str, str]  # by name
    values: set[int]


def without_spare_numbers(
    masks: Sequence[str], photos: Sequence[str], fitting: Fitting
) -> dict[str, str]:
    """A name for each mask that has such numbers. `fitting` is what the whole names gave."""
    if len(set(fitting.values())) == len(masks):  # Each has a photo of its own.
        return {}
    albums = _by_form(photos)
    largest = max(albums, key=lambda form: len(albums[form]), default="")
    places: dict[str, list[_Place]] = {}
    names: dict[str, str] = {}
    for form, alike in _by_form(masks).items() if albums else ():
        if form.count("#") < 2 or len(alike) < 2:  # One number cannot be taken for another.
            continue
        paired = [mask for mask in alike if mask in fitting]
        used = Counter(_form(fitting[mask][0]) for mask in paired[:: len(paired) // _SAMPLE + 1])
        album = max(used, key=used.__getitem__, default=largest)
        if album not in places:
            places[album] = _places(albums[album])
        ours = _places(alike)
        spare = _spare_places(ours, places[album], fitting)
        varies = any(len(ours[number].values) > 1 for number in spare)
        is_settled = len({fitting[mask] for mask in paired}) == len(paired) > len(alike) / 2
        if varies or (spare and not is_settled):
            names |= {mask: _blanked(mask, spare) for mask in alike}
    return names


def _form(name: str) -> str:
    """It is the same for `train/7_cat_1.png` and `val/12_dog_3.png`."""
    return _NUMBER.sub("#", LETTERS.sub("a", stem(name).replace("#", "_")))


def _by_form(names: Iterable[str]) -> dict[str, list[str]]:
    by_form: dict[str, list[str]] = {}
    for name in names:
        by_form.setdefault(_form(name), []).append(name)
    return by_form


def _places(names: Sequence[str]) -> list[_Place]:
    parts = [_NUMBER.split(stem(name)) for name in names]
    texts = {tuple(own[::2]) for own in parts}
    places = []
    for number, digits in enumerate(zip(*(own[1::2] for own in parts), strict=True)):
        starts = ("#".join(own[: number + 1]) for own in texts)
        befores = {start.rpartition("/")[2].casefold() for start in starts}
        by_name = dict(zip(names, digits, strict=True))
        places.append(_Place(befores, by_name, set(map(int, digits))))
    return places


def _blanked(name: str, spare: Collection[int]) -> str:
    parts = _NUMBER.split(name)
    for number in spare:
        parts[2 * number + 1] = "x"
    return "".join(parts)


def _spare_places(ours: Sequence[_Place], theirs: Sequence[_Place], fitting: Fitting) -> set[int]:
    """Empty unless each number that tells the photos apart has a sure place in the masks' names."""
    keys = [place for place in theirs if _is_a_key(place, ours)]
    if not any(len(key.values) > 1 for key in keys):
        return set()
    spare = set(range(len(ours)))
    for key in keys:
        number = _partner(key, ours)
        if number not in spare or not _is_sure(ours[number], key, fitting):
            return set()
        spare.remove(number)
    return spare


def _is_a_key(theirs: _Place, ours: Sequence[_Place]) -> bool:
    """The 1 of photos such as `cam1_7` never varies, but a mask `cam2_7` is not theirs."""
    if len(theirs.values) > 1:
        return True
    digits = next(iter(theirs.digits.values()))
    return any(own.befores & theirs.befores and digits in own.digits.values() for own in ours)


def _partner(theirs: _Place, ours: Sequence[_Place]) -> int | None:
    """The masks' place that stands after the same word, or else has most of the photos' numbers."""
    shared = [len(own.values & theirs.values) for own in ours]
    fitting = [n for n, total in enumerate(shared) if total >= min(2, len(theirs.values))]
    best = [number for number in fitting if _follow_one_word(ours[number], theirs)]
    best = best or [number for number in fitting if shared[number] == max(shared)]
    if len(best) == 1 and _are_nearly_equal(ours[best[0]].values, theirs.values):
        return best[0]
    # `5_1` to `5_9` have more of the photos' numbers at their end, but begin as a photo does.
    if alike := [number for number, own in enumerate(ours) if own.befores & theirs.befores]:
        best = [number for number in best if number in alike]
    return best[0] if len(best) == 1 else None


def _follow_one_word(ours: _Place, theirs: _Place) -> bool:
    return any(map(LETTERS.search, ours.befores & theirs.befores))


def _are_nearly_equal(ours: set[int], theirs: set[int]) -> bool:
    return len(ours & theirs) >= max(_NO_CHANCE, 4 * len(ours ^ theirs))


def _is_sure(ours: _Place, theirs: _Place, fitting: Fitting) -> bool:
    """By the word before it, by having most of the photos' numbers, or by the pairs so far."""
    if _follow_one_word(ours, theirs) or 2 * len(ours.values & theirs.values) > len(theirs.values):
        return True
    photos = {mask: fitting[mask][0] for mask in ours.digits if mask in fitting}
    agreeing = sum(
        photo in theirs.digits and int(theirs.digits[photo]) == int(ours.digits[mask])
        for mask, photo in photos.items()
    )
    return 2 * agreeing > len(ours.digits)

"""Pairing the items of two datasets by name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from maskconv.dataset.items import Item
from maskconv.dataset.pairing import Label, Patterns, pair
from maskconv.dataset.strangers import against_the_pattern
from maskconv.model import Finding, Rule

UNPAIRED_ITEM = Rule(
    "unpaired-item",
    "error",
    "`compare` found an image on one side only, or several with one name. It is left out of the "
    "scores, which then do not describe the whole set. It is a warning for an image that YOLO rows "
    "or COCO results leave out, which counts as one where the model found nothing.",
)

_PREDICTION = re.compile(r"[-_. ](pred|predict|predicted|prediction|result|output)$", re.IGNORECASE)


class Pair(NamedTuple):
    truth: Item
    other: Item


def pair_items(truth: Sequence[Item], other: Sequence[Item], patterns: Patterns = ()) -> list[Pair]:
    ours = _by_key(truth)
    theirs = _by_key(other)
    if patterns:
        partners = dict(_alike(list(ours), list(theirs), patterns))
    else:
        partners = {key: key for key in ours if key in theirs}
        # A suffix such as `_mask` may be on either side.
        forward = _alike(_without(ours, partners), _without(theirs, partners.values()))
        partners |= _by_the_pattern(dict(forward), partners)
        backward = _alike(_without(theirs, partners.values()), _without(ours, partners))
        partners |= _by_the_pattern({own: far for far, own in backward}, partners)
    return [Pair(item, theirs[partners[key]]) for key, item in ours.items() if key in partners]


def _by_key(items: Sequence[Item]) -> dict[str, Item]:
    uses = Counter(item.key for item in items)
    return {item.key: item for item in items if uses[item.key] == 1}


def _without(keys: Iterable[str], taken: Iterable[str]) -> list[str]:
    left_out = set(taken)
    return [key for key in keys if key not in left_out]


def _by_the_pattern(found: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    """Among the few that are left, `2_3` would fit `3_2`."""
    odd = against_the_pattern(found, earlier)
    return {own: far for own, far in found.items() if own not in odd}


def _alike(
    keys: list[str], offered: list[str], patterns: Patterns = ()
) -> Iterator[tuple[str, str]]:
    """As labels pair with photos. A name that fits two is given to neither."""
    plain = offered if patterns else [_PREDICTION.sub("", key) for key in offered]
    as_photos = {f"{plain[number]}.{number}": key for number, key in enumerate(offered)}
    found = [p.photo for p in pair([Label(key) for key in keys], as_photos, patterns=patterns)]
    uses = Counter(found)
    for key, name in zip(keys, found, strict=True):
        if name and uses[name] == 1:
            yield key, as_photos[name]


def unpaired(items: Sequence[Item], among: Sequence[Item], own: str, far: str) -> Iterator[Finding]:
    uses = Counter(item.key for item in among)
    for item in items:
        message = f"is in {own}, but no single file of {far} has its name"
        hint = f"Add it to {far} under the same name, or leave it out with --exclude."
        if uses[item.key] > 1:
            message = f"has the same name as another image of {own}"
            hint = "Rename one of them, or leave it out with --exclude."
        yield UNPAIRED_ITEM.at(item.path, message, hint, item.place)

"""Twins that lie in different splits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from maskconv.dataset.items import Item
from maskconv.messages import count
from maskconv.model import Finding, Mark, Rule

PHOTO_IN_TWO_SPLITS = Rule(
    "photo-in-two-splits",
    "warning",
    "One photo is in two splits, or its twin is: a copy, a changed copy, a tile of the same photo, "
    "or a nearby frame of a video. The model is then tested on a photo that it has learned, and "
    "its scores look better than they are.",
)

_LARGE_GROUP = 20  # It gets one finding, and not one for each pair.
_NEARLY_ALL = 0.8
_SPLIT_ANEW = "`maskconv convert` with `--split train=0.8,val=0.2`"
_OR_ANEW = f"Or split anew: {_SPLIT_ANEW} keeps twins together."


class Reason(Enum):
    """Why two items are twins, as the end of a sentence about them. The surest comes first."""

    SAME_FILE = "Both labels name this one file"
    SAME_BYTES = "The two files are exact copies"
    AUGMENTED = "Their names say that Roboflow made both from one photo"
    TILES = "Their names say that both are tiles of one photo"
    PATIENT = "Their names say that both are of one patient"
    SAME_CONTENT = "They show the same thing"
    FRAMES = "They look like frames of one video"
    THROUGH_OTHERS = "Other photos that are twins of both link them"


class Pair(NamedTuple):
    first: int  # positions among all items
    second: int
    reason: Reason


def check_twins(
    items: Sequence[Item], groups: Sequence[int], pairs: Sequence[Pair]
) -> list[Finding]:
    members: dict[int, list[int]] = {}
    for position, item in enumerate(items):
        if item.split:
            members.setdefault(groups[position], []).append(position)
    links: dict[int, list[Pair]] = {}
    for pair in pairs:
        links.setdefault(groups[pair.first], []).append(pair)
    total = len({_photo(item) for item in items if item.split})
    mixed = {
        group: positions
        for group, positions in members.items()
        if len({items[position].split for position in positions}) > 1
    }
    findings: list[Finding] = []
    for group, positions in mixed.items():
        crossing = _crossing_pairs(items, positions, links[group])
        twins = [items[position] for position in positions]
        photos = len(set(map(_photo, twins)))
        if photos <= _LARGE_GROUP:
            findings += (_about_pair(items, pair) for pair in crossing)
            continue
        pair = next(crossing)
        if photos >= _NEARLY_ALL * total and pair.reason is not Reason.TILES:
            # The few other groups are moments at which much of the scene was hidden.
            everyone = [items[position] for others in mixed.values() for position in others]
            return [_about_nearly_all(items, pair, everyone, photos, total)]
        findings.append(_about_group(items, pair, twins, photos))
    return findings


def _photo(item: Item) -> str:
    """What to call an item's photo, which may be inside its label file, or missing."""
    return item.photo.path or (item.photo.name if item.place else "") or item.path


def _crossing_pairs(
    items: Sequence[Item], positions: Sequence[int], links: Sequence[Pair]
) -> Iterator[Pair]:
    """Pairs across splits, enough to name each photo of a group once. Direct twins come first."""
    reasons = {pair.reason for pair in links} - {Reason.SAME_FILE, Reason.SAME_BYTES}
    indirect = Reason.THROUGH_OTHERS
    if not reasons:
        indirect = Reason.SAME_BYTES
    elif reasons in ({Reason.AUGMENTED}, {Reason.TILES}, {Reason.PATIENT}, {Reason.FRAMES}):
        indirect = reasons.pop()
    first = positions[0]
    other = next(n for n in positions if items[n].split != items[first].split)
    rest = (
        Pair(n, other if items[n].split == items[first].split else first, indirect)
        for n in positions
    )
    named: set[tuple[str, str | None]] = set()
    for pair in (*links, *rest):
        sides = {(_photo(items[n]), items[n].split) for n in pair[:2]}
        splits = {split for _, split in sides if split}
        if len(splits) == 2 and not sides <= named:
            named |= sides
            yield Pair(min(pair[:2]), max(pair[:2]), pair.reason)


def _about_pair(items: Sequence[Item], pair: Pair) -> Finding:
    first = items[pair.first]
    second = items[pair.second]
    if _photo(first) == _photo(second):
        message = f"its photo {_photo(first)} is in {first.split} and {second.split}"
    else:
        message = f"{_both(first, second)} are twins. {pair.reason.value}"
    hint = f"Move one of the two to the other's split. {_OR_ANEW}"
    return _finding(first, second, message, hint, [first, second])


def _about_group(items: Sequence[Item], pair: Pair, twins: Sequence[Item], photos: int) -> Finding:
    first = items[pair.first]
    second = items[pair.second]
    message = (
        f"{count(photos, 'photo')} in {_splits(twins)} are twins of each other, such as "
        f"{_both(first, second)}. {pair.reason.value}"
    )
    return _finding(first, second, message, f"Move them all to one split. {_OR_ANEW}", twins)


def _about_nearly_all(
    items: Sequence[Item], pair: Pair, twins: Sequence[Item], photos: int, total: int
) -> Finding:
    first = items[pair.first]
    second = items[pair.second]
    message = (
        f"nearly all photos look alike ({photos:,} of {total:,}), as those of a fixed camera "
        f"or of one video do. They are in {_splits(twins)}, such as {_both(first, second)}"
    )
    hint = (
        "The scores will hold only for this scene. To test on another, add photos of it. To "
        f"keep nearby frames together, {_SPLIT_ANEW} cuts the set in the order of its names."
    )
    return _finding(first, second, message, hint, twins)


def _splits(twins: Sequence[Item]) -> str:
    return " and ".join(dict.fromkeys(item.split for item in twins if item.split))


def _both(first: Item, second: Item) -> str:
    return f"{_photo(first)} in {first.split} and {_photo(second)} in {second.split}"


def _finding(first: Item, second: Item, message: str, hint: str, twins: Sequence[Item]) -> Finding:
    files = dict.fromkeys(item.path for item in (second, *twins))
    mark = Mark(twins=tuple((item.path, item.key, item.split) for item in (first, second)))
    return PHOTO_IN_TWO_SPLITS.at(second.path, message, hint, second.place, files=files, mark=mark)

"""What names tell about twins: augmented copies, tiles, and the order of frames."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.splits import split_named
from maskconv.files.listing import split_suffix

# A trainer's folder has `_` for each dot, and a second upload to Roboflow has `-`.
_AUGMENTED = re.compile(r"(.+?)(?:_[a-zA-Z]{3,4})?[._-]rf[._-][0-9a-f]{8,}")
# The digest is what `keys.marked` adds where two names would meet.
_TILE = re.compile(r"(.+?)(?:_x\d+_y\d+(?:_[0-9a-f]{8})?)+$")
_NUMBERED = re.compile(r"(?<!\d)(\d{1,18})(\D*)$")
_MOST_COPIES = 50  # that Roboflow makes of one photo
_FEW_COPIES = 10


class Name(NamedTuple):
    place: Hashable  # Names mean something to each other only in one folder of one dataset.
    stems: tuple[str, ...]  # of its photo, and of its key if that is another
    side: Hashable  # its split, and its folder with any split's name in it


def names_of(datasets: Sequence[Dataset]) -> list[Name]:
    """One for each item. Datasets that each bring other splits count as parts of one."""
    names = []
    whole = 0
    seen: set[str | None] = set()
    for dataset in datasets:
        splits = {item.split for item in dataset.items}
        if splits & seen or None in splits | seen:
            whole += 1
            seen = set()
        seen |= splits
        names += [_name(item, whole) for item in dataset.items]
    return names


def _name(item: Item, whole: int) -> Name:
    folder, stem = posixpath.split(item.old_key or item.key)
    folders = f"{os.path.dirname(item.path)}/{folder}"
    photo = split_suffix(os.path.basename(item.photo.path or ""))[0]
    stems = (stem,) if photo in ("", stem) else (photo, stem)
    place = _without_split(folders, item.split)
    return Name((whole, place), stems, (item.split, folders))


@lru_cache(maxsize=1024)
def _without_split(folders: str, split: str | None) -> str:
    parts = folders.replace(os.sep, "/").split("/")
    return "/".join(part for part in parts if part and part != split and not split_named(part))


def augmented_copies(names: Sequence[Name]) -> Iterator[list[int]]:
    """The positions of each photo's copies, which Roboflow calls `NAME_jpg.rf.HASH`.

    A name that far more photos have than is usual in the set, such as `image`, tells nothing.
    """
    from statistics import median  # Only now, since every conversion imports this module.

    copies = _by_origin(names, _AUGMENTED)
    # A copy that was cut into tiles is still one copy.
    numbers = [len({_untiled(names[n].stems[0]) for n in members}) for members in copies]
    most = min(_MOST_COPIES, max(_FEW_COPIES, 3 * median(numbers or [0])))
    return (members for members, number in zip(copies, numbers, strict=True) if number <= most)


def before_augmenting(key: str) -> str | None:
    """The name of the photo that Roboflow made this one from. Each export has other digests."""
    match = _AUGMENTED.match(posixpath.basename(key))
    return match[1] if match else None


def tiles(names: Sequence[Name]) -> list[list[int]]:
    """The positions of each photo's tiles, which `--tile` calls `KEY_x0_y0`."""
    return _by_origin(names, _TILE)


def _untiled(stem: str) -> str:
    match = _TILE.match(stem)
    return match[1] if match else stem


def _by_origin(names: Sequence[Name], pattern: re.Pattern[str]) -> list[list[int]]:
    members: dict[Hashable, list[int]] = {}
    for position, name in enumerate(names):
        if match := next(filter(None, map(pattern.match, name.stems)), None):
            members.setdefault((name.place, match[1]), []).append(position)
    return list(members.values())


def numbered_series(names: Sequence[Name]) -> list[list[int]]:
    """The positions of names that differ only in their last number, in the order of that."""
    series: dict[Hashable, list[tuple[int, int]]] = {}
    for position, name in enumerate(names):
        stem = name.stems[0]
        if augmented := _AUGMENTED.match(stem):
            stem = augmented[1]
        if not _TILE.match(stem) and (match := _NUMBERED.search(stem)):
            around = (name.place, stem[: match.start()], match[2])
            series.setdefault(around, []).append((int(match[1]), position))
    return [part for members in series.values() for part in _in_order(members, names)]


def _in_order(members: Sequence[tuple[int, int]], names: Sequence[Name]) -> list[list[int]]:
    """One video may be spread over the splits. But where numbers repeat, each counts by itself."""
    numbers = {number for number, _ in members}
    is_one = len(numbers) == len({(number, names[n].side) for number, n in members})
    parts: dict[Hashable, list[int]] = {}
    for _, position in sorted(members):
        parts.setdefault(None if is_one else names[position].side, []).append(position)
    return list(parts.values())

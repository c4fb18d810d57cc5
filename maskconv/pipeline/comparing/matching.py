"""One list of classes for two sides, with the place in it of each value that a side stores."""

from __future__ import annotations

import re
from typing import NamedTuple

from maskconv.model import IGNORE
from maskconv.palette.classes import Classes
from maskconv.palette.derived import index_rows
from maskconv.palette.rows import DEFAULT_IGNORE, is_background

_NUMBERED = re.compile(r"class_(\d{1,3})")


class Side(NamedTuple):
    classes: Classes
    numbers: list[int] | None  # what its classes stand for, where they have no names
    is_open: bool  # It has no class table, so its `classes` are all that a mask can hold.


class Matching(NamedTuple):
    names: list[str]
    truth: list[int]  # for each of the 256 values, a place in `names`, or IGNORE
    other: list[int]
    listed: int  # so many of the names are from a table, and are shown even where they are absent


def numbers_in(classes: Classes) -> list[int] | None:
    """A name such as `class_3`, which maskconv gave for lack of a real one, means the index 3."""
    numbers = []
    for row in classes.by_index:
        if match := _NUMBERED.fullmatch(row.name):
            numbers.append(int(match[1]))
        elif is_background(row.name):
            numbers.append(0)
        else:
            return None
    return numbers if len(set(numbers)) == len(numbers) else None


def match(truth: Side, other: Side) -> Matching:
    if truth.numbers is None and other.numbers is None:
        return _by_name(truth.classes, other.classes)
    named = next((side.classes for side in (truth, other) if side.numbers is None), None)
    names = [row.name for row in index_rows(1000)]
    if named:
        names[: len(named)] = [row.name for row in named.by_index]
    tables = [side for side in (truth, other) if not side.is_open]
    listed = max((max(side.numbers or [len(side.classes) - 1]) + 1 for side in tables), default=0)
    ignore = tables[0].classes.ignore_index if tables else DEFAULT_IGNORE

    def places(side: Side) -> list[int]:
        if not side.is_open:
            return _padded(side.numbers or list(range(len(side.classes))))
        # Masks without a table are taken to use the other side's ignore value, or the usual one.
        return [IGNORE if v >= listed and v in (ignore, DEFAULT_IGNORE) else v for v in range(256)]

    return Matching(names, places(truth), places(other), listed)


def _by_name(truth: Classes, other: Classes) -> Matching:
    names = [row.name for row in truth.by_index]
    places = []
    for row in other.by_index:
        if (place := truth.index_of(row.name)) is None:
            place = len(names)
            names.append(row.name)
        places.append(place)
    return Matching(names, _padded(list(range(len(truth)))), _padded(places), len(truth))


def _padded(places: list[int]) -> list[int]:
    """The only other value that a verified mask holds is its ignore value."""
    return places + [IGNORE] * (256 - len(places))

"""`--map` and `--reduce-zero-label`: the class that each label of a dataset is to have."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from maskconv.messages import near_match, some
from maskconv.model import IGNORE
from maskconv.options import bad_option, option
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.rows import IGNORE_NAME, Row, fold, is_background, tidy, whole_number

Pairs = tuple[tuple[str, str], ...]

HINT = "Write it as truck=car,sky=ignore, or with stored values as 38=1,75=2."
_NUMBERED = re.compile(r"(?:class|id)_(-?\d+)")
_NO_CLASS = ("unlabeled", "unlabelled", "void", "other", "ignore", "none", "no-data", "nodata")


def parse(given: str | Mapping[object, object] | None) -> Pairs:
    if given is None:
        return ()
    if isinstance(given, str):
        pairs = [pair.partition("=")[::2] for pair in given.split(",")]
    else:
        pairs = [(str(old), str(new)) for old, new in given.items()]
    if not all(old.strip() and new.strip() for old, new in pairs):
        raise bad_option(f"--map cannot be {given!r}", HINT)
    return tuple((tidy(old), tidy(new)) for old, new in pairs)


@dataclass(frozen=True)
class MapOptions:
    map: Pairs = option(
        (),
        "Rename or merge classes, as in truck=car,sky=ignore, or stored values, as in 38=1.",
        "OLD=NEW,...",
        parse=parse,
        has_commas=True,
    )
    reduce_zero_label: bool = option(False, "Ignore 0, and move the other classes down by one.")

    @property
    def has_values(self) -> bool:
        """Whether it speaks of stored values, and not only of names."""
        return self.reduce_zero_label or any(whole_number(old) is not None for old, _ in self.map)


class Mapped(NamedTuple):
    """One dataset's labels. Each row's name is that of its new class, or IGNORE_NAME."""

    before: Classes
    names: list[str]  # for each of `before.rows`
    more: dict[int, str]  # for the stored values that `before` does not list
    matched: set[str]  # the OLD of each pair that applies to this dataset


def mapped(classes: Classes, options: MapOptions, *, by_id: bool, is_counted: bool) -> Mapped:
    """`by_id`: the stored values are ids, not indices. `is_counted`: --num-classes is given."""
    if options.reduce_zero_label:
        classes = _with_zero_as_a_row(classes, by_id=by_id, is_counted=is_counted)
    names = [classes.name_of(row.index) for row in classes.rows]
    if options.reduce_zero_label and not _ignores_zero(classes, by_id):
        names = [
            IGNORE_NAME if r.index == 0 else n for r, n in zip(classes.rows, names, strict=True)
        ]
    by_index = {index: index for index in range(len(classes))}
    stored = classes.value_by_id if by_id else by_index
    meanings: dict[str, str] = {}
    more = {}
    matched = set()
    finder = _RowFinder(classes, by_id=by_id)
    for old, new in options.map:
        name = _new_name(new, classes, by_index if is_counted else stored, is_counted)
        if meanings.setdefault(fold(old), name) != name:
            raise bad_option(f"--map gives {old} two meanings", "Keep one of the two.")
        rows = finder.named(old)
        if not rows and (value := whole_number(old)) is not None:
            rows = finder.stored_as(value)
            if not rows and (is_counted or by_id or value == classes.ignore_index):
                more[value] = name
                matched.add(old)
        for number in rows:
            names[number] = name
            matched.add(old)
    return Mapped(classes, names, more, matched)


def by_name_only(options: MapOptions, classes: Classes, *, is_alone: bool) -> MapOptions:
    """For objects, where 1 may be YOLO's class, COCO's id or the index that a mask would have."""

    def is_number(word: str) -> bool:
        number = whole_number(word)
        return number not in (None, classes.ignore_index) and classes.index_of(word) is None

    pairs = [(old, new) for old, new in options.map if is_alone or not is_number(old)]
    for old, new in pairs:
        if is_number(old) or (is_number(new) and classes.index_of(old) is not None):
            message = f"in --map {old}={new}, a number could mean several of these labels' classes"
            names = some((row.name for row in classes.by_index), 20)
            raise bad_option(message, f"Use the names of the classes: {names}.")
    return replace(options, map=tuple(pairs))


def _ignores_zero(classes: Classes, by_id: bool) -> bool:
    return by_id and classes.value_by_id.get(0) == classes.ignore_index


def _with_zero_as_a_row(classes: Classes, *, by_id: bool, is_counted: bool) -> Classes:
    """A palette or a count may be of the classes that are left, as a trainer's config is."""
    first = classes.by_index[0].name
    lists_zero = not is_counted and (is_background(first) or fold(first) in _NO_CLASS)
    if lists_zero or (by_id and any(row.id is not None for row in classes.rows)):
        return classes
    rows = [r if r.index == IGNORE else replace(r, index=(r.index or 0) + 1) for r in classes.rows]
    if is_counted:
        rows = [replace(row, name=f"class_{row.index}") for row in rows]
    return from_rows([Row("stored 0", 0), *rows], classes.ignore_index)


def _new_name(new: str, classes: Classes, stored: Mapping[int, int], is_counted: bool) -> str:
    index = classes.index_of(new)
    value = whole_number(new)
    is_ignore_value = index is None and value is not None and value == classes.ignore_index
    if fold(new) in ("ignore", IGNORE_NAME) or is_ignore_value:
        return IGNORE_NAME
    if index is not None and index != IGNORE:
        return classes.name_of(index)
    if value is None:
        return new
    if value in stored:
        return classes.name_of(stored[value])
    if is_counted or value < 0:
        message = f"--map leads to {new}, and the classes are 0 to {len(classes) - 1}"
        raise bad_option(message, HINT)
    return f"class_{value}" if value else "background"


class _RowFinder:
    """The positions of the rows that the left side of a pair stands for."""

    def __init__(self, classes: Classes, *, by_id: bool) -> None:
        self._classes = classes
        self._by_name = _positions(row.name for row in classes.rows)
        self._by_folded_name = _positions(fold(row.name) for row in classes.rows)
        self._by_index = _positions(row.index for row in classes.rows)
        self._by_id = _positions(row.id for row in classes.rows)
        self._stores_ids = by_id and any(row.id is not None for row in classes.rows)

    def named(self, name: str) -> list[int]:
        """A class's own name stands for all of its rows."""
        classes = self._classes
        named = self._by_name.get(name) or self._by_folded_name.get(fold(name), [])
        index = classes.rows[named[0]].index if named else classes.index_of(name)
        if index is None or index == IGNORE:
            return named
        if named and classes.rows[named[0]] != classes.by_index[index]:
            return named
        return self._by_index[index]

    def stored_as(self, value: int) -> list[int]:
        if self._stores_ids:
            return self._by_id.get(value, [])
        return [] if value == IGNORE else self._by_index.get(value, [])


def _positions(keys: Iterable[Hashable]) -> dict[Hashable, list[int]]:
    positions: dict[Hashable, list[int]] = {}
    for number, key in enumerate(keys):
        positions.setdefault(key, []).append(number)
    return positions


def require_matched(options: MapOptions, parts: list[Mapped]) -> None:
    known = [row.name for part in parts for row in part.before.rows]
    for old, _ in options.map:
        if not any(old in part.matched for part in parts):
            hint = f"{near_match(old, known)}`maskconv check` lists the classes."
            raise bad_option(f"--map names {old!r}, which is no class of the data", hint)


def number_in(name: str) -> int | None:
    """Of a class that has only a number for a name."""
    if is_background(name):
        return 0
    match = _NUMBERED.fullmatch(name)
    return int(match[1]) if match else None

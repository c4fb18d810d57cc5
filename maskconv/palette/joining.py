"""One palette for several datasets, or for one whose classes are mapped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from maskconv.model import IGNORE
from maskconv.palette.classes import Classes, Renumbering, from_rows, require_ignore
from maskconv.palette.mapping import Mapped, number_in
from maskconv.palette.rows import IGNORE_NAME, Row, fold, is_background


def joined(parts: Sequence[Mapped], *, keeps_all: bool) -> Classes:
    """In the order of the first palette. A new name stands where the first of its classes did."""
    cased = _told_apart_by_case(parts)
    names = (name for part in parts for name in (*part.names, *part.more.values()))
    in_use = {_key(name, cased) for name in names}
    listed = {_key(row.name, cased) for part in parts for row in part.before.by_index}
    rows: dict[str, Row] = {}
    for part in parts:
        new_names = dict(zip(part.before.rows, part.names, strict=True))
        ignored = (row for row in part.before.rows if row.index == IGNORE)
        for row in (*part.before.by_index, *ignored):
            old = _key(row.name, cased)
            new = _key(new_names[row], cased)
            if row.index != IGNORE and (old in in_use or keeps_all):
                rows.setdefault(old, replace(row, index=None))
            if new not in listed:
                rows.setdefault(new, replace(row, name=new_names[row], index=None))
        for row, name in new_names.items():  # A class's other names may be mapped too.
            if (new := _key(name, cased)) not in listed:
                rows.setdefault(new, replace(row, name=name, index=None))
        for name in part.more.values():
            rows.setdefault(_key(name, cased), Row(name))
    rows.pop(IGNORE_NAME, None)
    ordered = list(rows.values())
    if all(number_in(row.name) is not None for row in ordered):
        ordered.sort(key=lambda row: number_in(row.name) or 0)
    if parts[1:]:
        ordered.sort(key=lambda row: not is_background(row.name))
    ignore = next((p.before.ignore_index for p in parts if p.before.ignore_index is not None), None)
    is_free = ignore is not None and ignore >= len(ordered)
    return from_rows(_distinct(ordered, keeps_ids=not parts[1:]), ignore if is_free else IGNORE)


def _key(name: str, cased: set[str]) -> str:
    """Names join whatever their letter case, unless one palette tells them apart by that."""
    if is_background(name):
        return "background"
    return name if fold(name) in cased else fold(name)


def _told_apart_by_case(parts: Sequence[Mapped]) -> set[str]:
    cased: set[str] = set()
    for part in parts:
        spellings = Counter(fold(row.name) for row in part.before.by_index)
        cased.update(name for name, total in spellings.items() if total > 1)
    return cased


def _distinct(rows: Sequence[Row], *, keeps_ids: bool) -> list[Row]:
    """Each color once. The ids stay only if every class has one of its own."""
    ids = Counter(row.id for row in rows if row.id is not None or not is_background(row.name))
    keeps_ids = keeps_ids and None not in ids and max(ids.values(), default=1) == 1
    first = {row.color: row for row in reversed(rows)}
    return [
        Row(
            row.name,
            None,
            row.color if first[row.color] is row else None,
            row.id if keeps_ids else None,
            is_stuff=row.is_stuff,
        )
        for row in rows
    ]


def reading_of(part: Mapped, after: Classes, *, by_id: bool) -> Classes:
    """`after`, which reads this dataset's labels as its own palette names them."""

    def index_of(name: str) -> int:
        if name == IGNORE_NAME:
            return IGNORE
        index = after.index_of(name)
        assert index is not None, name
        return index

    before = part.before
    of_row = dict(zip(before.rows, map(index_of, part.names), strict=True))
    if any(new == IGNORE and row.index != IGNORE for row, new in of_row.items()):
        require_ignore(after, "ignoring a class")
    by_index = {index: of_row[row] for index, row in enumerate(before.by_index)}
    if before.ignore_index is not None:
        by_index[before.ignore_index] = IGNORE
    by_stored_id = {number: by_index[value] for number, value in before.value_by_id.items()}
    by_stored_id |= {row.id: index for row, index in of_row.items() if row.id is not None}
    by_stored_value = by_stored_id if by_id else by_index
    by_stored_value |= {value: index_of(name) for value, name in part.more.items()}
    return replace(after, renumbering=Renumbering(before, of_row, by_index, by_stored_id))

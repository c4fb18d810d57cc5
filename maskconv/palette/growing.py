"""A palette that keeps the numbers of an earlier one, and adds the new classes after those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from maskconv.model import IGNORE
from maskconv.palette.classes import Classes, Renumbering, from_rows
from maskconv.palette.rows import Row, fold, is_background


class Grown(NamedTuple):
    classes: Classes
    indices: list[int]  # for each index of the new palette, the one that its class has here


def grown(old: Classes, new: Classes, *, may_rename: bool, ids_ascend: bool) -> Grown:
    """Classes are matched by name.

    With `may_rename`, a stored value that has only got another name keeps its number. With
    `ids_ascend`, the ids give the classes' order, so that a new class needs one above the old.
    """
    indices = matching_indices(old, new)
    matched = set(indices.values())
    renamed: dict[Row, Row] = {}
    total = len(old)
    for index, row in enumerate(new.by_index):
        if index in indices:
            continue
        is_free = index < len(old) and index not in matched
        if may_rename and is_free and _is_same_label(old.by_index[index], row):
            renamed[old.by_index[index]] = replace(old.by_index[index], name=row.name)
            indices[index] = index
        else:
            indices[index] = total
            total += 1
    added = [
        replace(row, index=indices.get(row.index or 0, IGNORE))
        for row in new.rows
        if row.index == IGNORE or indices[row.index or 0] >= len(old)
    ]
    stuff = {indices[index] for index, row in enumerate(new.by_index) if row.is_stuff}
    rows = [replace(renamed.pop(row, row), is_stuff=row.index in stuff) for row in old.rows]
    rows = _with_added(rows, added, ids_ascend=ids_ascend)
    is_free = new.ignore_index is not None and new.ignore_index >= total
    classes = from_rows(rows, new.ignore_index if is_free else IGNORE)
    return Grown(classes, [indices[index] for index in range(len(new))])


def matching_indices(old: Classes, new: Classes) -> dict[int, int]:
    """For each class of `new` that `old` has too. A name's own spelling comes first."""
    indices: dict[int, int] = {}
    for spelling in (str, _loosely):
        taken = set(indices.values())
        free = {spelling(r.name): n for n, r in enumerate(old.by_index) if n not in taken}
        for index, row in enumerate(new.by_index):
            if index not in indices and spelling(row.name) in free:
                indices[index] = free.pop(spelling(row.name))
    return indices


def _loosely(name: str) -> str:
    return "background" if is_background(name) else fold(name)


def _is_same_label(old: Row, new: Row) -> bool:
    return old.id == new.id and (old.color == new.color or not old.color or not new.color)


def _with_added(rows: Sequence[Row], added: Sequence[Row], *, ids_ascend: bool) -> list[Row]:
    """No name, color or id may stand for two classes."""
    names = {row.name for row in added if row.index != IGNORE}
    # A label that was ignored, or was another name of a class, may now be a class of its own.
    result = [row for row in rows if row.name not in names]
    names = {row.name for row in result}
    colors = {row.color for row in result}
    ids = {row.id for row in result if row.id is not None}
    last_id = max((r.id for r in result if r.id is not None and r.index != IGNORE), default=None)
    for row in added:
        if row.name in names:
            continue
        if row.color in colors:
            row = replace(row, color=None)
        if last_id is None or (row.index == IGNORE and row.id in ids):
            row = replace(row, id=None)
        elif row.index != IGNORE:
            if row.id is None or row.id in ids or (ids_ascend and row.id < last_id):
                row = replace(row, id=next(n for n in range(last_id, 2**63) if n not in ids))
            last_id = max(last_id, row.id or 0)
        if row.id is not None:
            ids.add(row.id)
        result.append(row)
    return result


def leading_to(after: Classes, classes: Classes, indices: Sequence[int]) -> Classes:
    """`after`, which reads the labels that `classes` reads. `indices` are as in `Grown`."""

    def new(index: int | None) -> int:
        return IGNORE if index is None or index == IGNORE else indices[index]

    before, by_row, by_index, by_id = classes.renumbering or _unchanged(classes)
    renumbering = Renumbering(
        before,
        {row: new(index) for row, index in by_row.items()},
        {value: new(index) for value, index in by_index.items()},
        {value: new(index) for value, index in by_id.items()},
    )
    return replace(after, renumbering=renumbering)


def _unchanged(classes: Classes) -> Renumbering:
    def as_indices(values: dict[int, int]) -> dict[int, int]:
        ignore = classes.ignore_index
        return {stored: IGNORE if value == ignore else value for stored, value in values.items()}

    by_row = {row: row.index or 0 for row in classes.rows}
    return Renumbering(
        classes, by_row, as_indices(classes.value_by_index), as_indices(classes.value_by_id)
    )

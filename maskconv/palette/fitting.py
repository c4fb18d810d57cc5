"""Making a dataset's class table fit what its masks really hold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from maskconv.messages import some
from maskconv.model import IGNORE, Color
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.derived import BLACK
from maskconv.palette.rows import DEFAULT_IGNORE, Row
from maskconv.pixels.repair import DRIFT


class Fitted(NamedTuple):
    classes: Classes | None  # None where the table has nothing in common with the masks
    notes: Sequence[str] = ()  # on what differed


def fitted_to_masks(table: Classes, found: Classes, path: str) -> Fitted:
    """`found` has a row for each color or value in the masks. The classes keep their order."""
    colors = {row.color for row in found.rows if row.color}
    stored = {row.id for row in found.rows if row.id is not None}
    has_colors = all(row.color for row in found.rows)
    has_values = all(row.id is not None for row in found.rows)
    if has_colors and colors <= dict(table.value_by_color).keys():
        return Fitted(table)
    if has_values and stored <= table.value_by_id.keys():
        return Fitted(table)
    if has_values and stored <= table.value_by_index.keys() and not table.stores_ids:
        return Fitted(table)
    by_color = not has_values or any(len(set(color)) > 1 for color in colors)
    if by_color and table.value_by_color:
        fitted = _by_color(table, found, path)
    else:
        fitted = _by_value(table, found, path) if has_values else Fitted(None)
    if fitted.classes:
        return fitted
    names = some((row.name for row in table.by_index), 20)
    what = "colors" if by_color else "values"
    return Fitted(None, [f"It lacks the masks' {what}. Give its names to the right rows: {names}."])


def _by_color(table: Classes, found: Classes, path: str) -> Fitted:
    painted = {row.color for row in found.rows if row.color}
    listed = {row.color for row in table.rows if row.color}
    if all(color[::-1] in listed for color in painted):
        rows = [replace(row, color=row.color and row.color[::-1]) for row in table.rows]
        note = f"{path} has red and blue exchanged. The new palette has the masks' own colors."
        return Fitted(from_rows(rows, table.ignore_index), [note])
    rows = list(table.rows)
    notes = []
    new = []
    for row in found.rows:
        if row.color is None or row.color in listed:
            continue
        if (near := _only_near(row.color, rows, painted)) is None:
            new.append(replace(row, id=None))
            continue
        old = rows[near]
        rows[near] = replace(old, color=row.color)
        notes.append(f"{path} gives {old.name!r} the color {old.color}, and the masks {row.color}.")
    if not {row.color for row in rows} & painted - {BLACK}:
        return Fitted(None)
    if new:
        notes.append(f"{path} lacks the masks' colors {some(row.color for row in new)}. {_ADDED}")
    return Fitted(_with_rows(table, rows, new), notes)


def _only_near(color: Color, rows: Sequence[Row], painted: set[Color]) -> int | None:
    """The position of the one row whose color is nearly this, and is itself in no mask."""
    near = [
        position
        for position, row in enumerate(rows)
        if row.color and row.color not in painted and math.dist(row.color, color) <= DRIFT
    ]
    return near[0] if len(near) == 1 else None


def _by_value(table: Classes, found: Classes, path: str) -> Fitted:
    known = table.value_by_id.keys()
    if not {row.id for row in found.rows} & known - {0, DEFAULT_IGNORE}:
        return Fitted(None)
    rows = list(table.rows)
    if all(row.id is None for row in rows):
        rows = [row if row.index == IGNORE else replace(row, id=row.index) for row in rows]
    new = [replace(row, color=None) for row in found.rows if row.id not in known]
    note = f"{path} lacks the masks' values {some(row.id for row in new)}. {_ADDED}"
    return Fitted(replace(_with_rows(table, rows, new), stores_ids=True), [note])


_ADDED = "They are added last. Name them, or give them `index: ignore`."


def _with_rows(table: Classes, rows: Sequence[Row], new: Sequence[Row]) -> Classes:
    added = []
    for row in new:
        name = row.name if table.index_of(row.name) is None else f"{row.name} 2"
        is_void = row.index == IGNORE and table.ignore_index is not None
        added.append(replace(row, name=name, index=IGNORE if is_void else None))
    return from_rows([*rows, *added], table.ignore_index)

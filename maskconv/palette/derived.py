"""Rows for data that came without a palette, and colors for rows that have none."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from maskconv.model import IGNORE, Color
from maskconv.palette.rows import (
    DEFAULT_IGNORE,
    IGNORE_NAME,
    Row,
    fold,
    is_background,
    is_object,
    tidy,
)

BLACK: Color = (0, 0, 0)
WHITE: Color = (255, 255, 255)
VOID_COLOR: Color = (224, 224, 192)
ID_LIMIT = 2**53  # Floats hold every whole number below it.


def voc_color(index: int) -> Color:
    """PASCAL VOC gives the index's bits to red, green and blue in turn, from the top bit down."""
    red, green, blue = (
        sum((index >> (3 * turn + channel) & 1) << (7 - turn) for turn in range(8))
        for channel in range(3)
    )
    return red, green, blue


def natural_order(name: str) -> list[tuple[int, str]]:
    """`cat2` sorts before `cat10`."""
    parts = re.split("([0-9]+)", fold(name).casefold())
    return [(len(p.lstrip("0")), p.lstrip("0")) if n % 2 else (0, p) for n, p in enumerate(parts)]


def with_background(rows: list[Row]) -> list[Row]:
    """These unnumbered rows, with the background first. Its spellings are one class."""
    backgrounds = [replace(row, index=0) for row in rows if is_background(row.name)]
    if not backgrounds:
        color = None if any(row.color == BLACK for row in rows) else BLACK
        free_id = any(row.id for row in rows) and all(row.id != 0 for row in rows)
        backgrounds = [Row("background", 0, color, 0 if free_id else None)]
    return backgrounds + [row for row in rows if not is_background(row.name)]


def without_repeats(rows: Collection[Row]) -> list[Row]:
    """A tool may give two classes one color or one id. In a palette, neither of them keeps it."""
    colors = Counter(row.color for row in rows)
    ids = Counter(row.id for row in rows)
    return [
        replace(
            row,
            color=row.color if colors[row.color] == 1 else None,
            id=row.id if ids[row.id] == 1 else None,
        )
        for row in rows
    ]


def label_rows(labels: Mapping[str, int]) -> list[Row]:
    """For labelme labels with their counts. The commonest spelling of a name stands for it."""
    spellings: dict[str, str] = {}
    for label in sorted(labels, key=lambda label: (-labels[label], label)):
        spellings.setdefault(fold(label), tidy(label))
    names = [name for name in spellings.values() if name and is_object(name)]
    names.sort(key=lambda name: (natural_order(name), name))
    return with_background([Row(name) for name in names])


def index_rows(num_classes: int) -> list[Row]:
    return [Row(f"class_{index}" if index else "background") for index in range(num_classes)]


def no_data_id(no_data: float) -> int:
    """The id for a file's no-data value. NaN and the like, which no id can be, count as -1."""
    return int(no_data) if no_data.is_integer() and abs(no_data) < ID_LIMIT else -1


def id_rows(values: Iterable[int], no_data: Collection[int] = ()) -> list[Row]:
    """For raw id masks. 255 is the foreground where it is all there is, and void elsewhere."""
    ids = set(values)
    void = {n for n in ids if n < 0 or n == 65535 or n in no_data}
    if ids - void - {0, DEFAULT_IGNORE}:
        void.add(DEFAULT_IGNORE)
    if ids <= void | {DEFAULT_IGNORE}:  # A palette needs a class that cannot be void.
        ids.add(0)
        void.discard(0)
    rows = []
    for number in sorted(ids):
        if number in void:
            rows.append(Row(f"id_{number}", IGNORE, id=number))
        else:
            rows.append(Row(f"id_{number}" if number else "background", id=number))
    return rows


def with_colors(rows: Iterable[Row], ignore_too: bool) -> list[Row]:
    """These numbered rows, with an unused color for each class that has none."""
    rows = list(rows)
    if ignore_too and all(row.index != IGNORE for row in rows):
        rows.append(Row(IGNORE_NAME, IGNORE))
    used = {row.color for row in rows}
    colored = {row.index for row in rows if row.color}
    spare = (voc_color(index) for index in itertools.count(1))
    for number, row in enumerate(rows):
        if row.index is None or row.index in colored or (row.index == IGNORE and not ignore_too):
            continue
        if row.index == IGNORE:
            wish = VOID_COLOR
        else:
            wish = BLACK if is_background(row.name) else voc_color(row.index or len(rows))
        color = next(c for c in itertools.chain([wish], spare) if c not in used)
        rows[number] = replace(row, color=color)
        used.add(color)
        colored.add(row.index)
    return rows

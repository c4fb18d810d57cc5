"""A palette as the rest of the package uses it. `maskconv.Palette` is its public face."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maskconv.messages import near_match
from maskconv.model import IGNORE, Color, Rule
from maskconv.options import bad_option
from maskconv.palette.derived import BLACK, index_rows, with_colors
from maskconv.palette.rows import (
    BAD_PALETTE,
    IGNORE_NAME,
    Row,
    Table,
    fold,
    is_background,
    resolve,
    tidy,
)
from maskconv.pixels.lookup import Entries
from maskconv.pixels.runs import Mask

TOO_MANY_CLASSES = Rule(
    "too-many-classes",
    "error",
    "A uint8 mask holds 256 values, one of them usually the ignore value. A palette with more "
    "classes works for COCO output and for `check`, but masks cannot be written with it.",
)


class Renumbering(NamedTuple):
    """From the labels of one dataset to the indices of another palette, or to IGNORE."""

    before: Classes
    by_row: dict[Row, int]
    by_index: dict[int, int]  # the ignore value too
    by_id: dict[int, int]


@dataclass(frozen=True)
class Classes:
    rows: tuple[Row, ...]
    ignore_index: int | None
    # With this, the rows describe the output, and labels are read as its `before` names them.
    renumbering: Renumbering | None = field(default=None, compare=False)
    stores_ids: bool = field(default=False, compare=False)  # as in `Table`

    def __len__(self) -> int:
        return len(self.by_index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Classes, (self.rows, self.ignore_index, self.renumbering)  # No cached tables.

    @cached_property
    def plain(self) -> Classes:
        return replace(self, renumbering=None) if self.renumbering else self

    @property
    def of_source(self) -> Classes:
        """The palette that the labels were made with."""
        return self.renumbering.before if self.renumbering else self

    @cached_property
    def by_index(self) -> list[Row]:
        """The row that names each class."""
        first = {row.index: row for row in reversed(self.rows) if row.index != IGNORE}
        return [first[index] for index in range(len(first))]

    @cached_property
    def background(self) -> int | None:
        """Of two with that name, the black one. CVAT adds it for the pixels without a label."""
        named = [row for row in self.rows if is_background(row.name)]
        return min(named, key=lambda row: row.color != BLACK).index if named else None

    @cached_property
    def foreground(self) -> list[Row]:
        """The row that names each class but the background."""
        return [row for row in self.by_index if row.index != self.background]

    @cached_property
    def _by_name(self) -> tuple[dict[str, int | None], dict[str, int | None]]:
        exact = {row.name: row.index for row in self.rows}
        folded: dict[str, int | None] = {IGNORE_NAME: IGNORE}
        for name, index in exact.items():
            # Two rows that differ only by case leave every other spelling ambiguous.
            folded[fold(name)] = index if folded.get(fold(name), index) == index else None
        return exact, folded

    @cached_property
    def _renumbered_names(self) -> dict[str, int]:
        by_row = self.renumbering.by_row if self.renumbering else {}
        return {row.name: index for row, index in reversed(by_row.items())}

    def index_of(self, label: str) -> int | None:
        if self.renumbering:
            if label in self._renumbered_names:
                return self._renumbered_names[label]
            old = self.renumbering.before.index_of(label)
            return None if old is None else self.renumbering.by_index.get(old, IGNORE)
        exact, folded = self._by_name
        index = exact.get(label)  # Rows' names are tidy, and most labels are spelled as they are.
        index = exact.get(tidy(label), folded.get(fold(label))) if index is None else index
        return self.background if index is None and is_background(label) else index

    @cached_property
    def _priorities(self) -> dict[str, int]:
        return {fold(row.name): row.priority for row in self.of_source.rows if row.priority}

    def priority_of(self, label: str) -> int:
        return self._priorities.get(fold(label), 0) if self._priorities else 0

    def name_of(self, value: int | None) -> str:
        """For an index or a stored value. What is no class is ignored."""
        if value is not None and 0 <= value < len(self):
            return self.by_index[value].name
        return IGNORE_NAME

    def foreground_position(self, index: int) -> int:
        """Where a class stands in `foreground`."""
        return index - 1 if self.background is not None and index > self.background else index

    def value(self, index: int | None) -> int | None:
        """What a mask stores for an index."""
        return self.ignore_index if index == IGNORE else index

    @cached_property
    def value_by_color(self) -> Entries:
        indices = self.renumbering.by_row if self.renumbering else {r: r.index for r in self.rows}
        values = ((row.color, self.value(index)) for row, index in indices.items())
        return tuple({c: value for c, value in values if c and value is not None}.items())

    @cached_property
    def value_by_id(self) -> dict[int, int]:
        """Without ids in the palette, each index is its own id."""
        if self.renumbering:
            return self._values(self.renumbering.by_id)
        pairs = [(row.id, self.value(row.index)) for row in self.rows if row.id is not None]
        values = {n: value for n, value in pairs if value is not None}
        values = values or {index: index for index in range(len(self))}
        if self.background is not None and self.background not in values.values():
            values.setdefault(0, self.value(self.background) or 0)
        if self.ignore_index is not None:
            values.setdefault(self.ignore_index, self.ignore_index)
        return values

    @cached_property
    def value_by_index(self) -> dict[int, int]:
        """For each value that an index mask may hold."""
        if self.renumbering:
            return self._values(self.renumbering.by_index)
        return {n: n for n in [*range(len(self)), self.ignore_index] if n is not None}

    def _values(self, indices: dict[int, int]) -> dict[int, int]:
        return {
            n: value for n, index in indices.items() if (value := self.value(index)) is not None
        }

    def colored(self, *, ignore_too: bool = True) -> Classes:
        ignore_too = ignore_too and self.ignore_index is not None
        return replace(self, rows=tuple(with_colors(self.rows, ignore_too)))

    @cached_property
    def colormap(self) -> Mask:
        """The color of each stored value, in at least 256 rows."""
        colormap = np.zeros((max(256, len(self)), 3), np.uint8)
        for color, value in reversed(self.plain.colored().value_by_color):
            colormap[value] = color
        return colormap

    def color(self, value: int) -> Color:
        red, green, blue = self.colormap[value].tolist()
        return red, green, blue


def from_rows(rows: list[Row], ignore_index: int | None = IGNORE) -> Classes:
    return Classes(*resolve(Table(rows, ignore_index), ""))


def numbered_classes(total: int, ignore_index: int | None, names: Classes | None = None) -> Classes:
    """For masks of which only the number of classes is sure. `names` names as many as it can."""
    if names and len(names) == total:
        return names
    rows = index_rows(total)
    if names:
        rows[: len(names)] = names.by_index[:total]
    return from_rows(rows, ignore_index if (ignore_index or 0) in range(total, 256) else None)


def require_uint8(classes: Classes) -> None:
    if len(classes) > 256:
        raise TOO_MANY_CLASSES.error(
            "",
            f"the palette has {len(classes):,} classes, and a uint8 mask holds at most 256",
            "Give a --palette of the classes you train on, and add --unknown ignore for the rest.",
        )


def require_colors(classes: Classes) -> None:
    if not classes.value_by_color:
        hint = "Give each row a `color`, as in `- {name: road, color: [128, 64, 128]}`."
        raise BAD_PALETTE.error("", "the palette has no colors to read color masks by", hint)


def require_ignore(classes: Classes, flag: str) -> int:
    if classes.ignore_index is None:
        message = f"{flag} needs an ignore value, and the palette has none"
        raise bad_option(message, "Set ignore_index: 255 in the palette, or choose another value.")
    return classes.ignore_index


def unlabeled_value(classes: Classes, choice: str | None) -> int | None:
    """What pixels without a label become; None if neither the user nor the palette says."""
    if choice is None:
        of_source = classes.index_of("background") if classes.renumbering else None
        return classes.value(classes.background if of_source is None else of_source)
    index = IGNORE if choice == "ignore" else classes.index_of(choice)
    index = classes.plain.index_of(choice) if index is None else index
    if index is None:
        near = near_match(choice, [row.name for row in classes.rows])
        raise bad_option(f"--unlabeled {choice!r} is not a class", f"{near}Name one, or `ignore`.")
    return require_ignore(classes, "--unlabeled ignore") if index == IGNORE else index


def add_background(classes: Classes) -> Classes:
    """A background at index 0, with every other class moved up by one."""
    color = None if any(row.color == BLACK for row in classes.rows) else BLACK
    moved = [
        row if row.index is None or row.index == IGNORE else replace(row, index=row.index + 1)
        for row in classes.rows
    ]
    return from_rows([Row("background", 0, color), *moved], classes.ignore_index)

"""A palette's rows, and the checks that make them one consistent table."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from maskconv.messages import shorten, some
from maskconv.model import IGNORE, Color, LabelError, Rule

BAD_PALETTE = Rule(
    "bad-palette",
    "error",
    "A palette or class table is unclear or contradicts itself. Indices must be exactly 0 to "
    "N-1, the ignore value must lie outside them, and no color, name or id may have two indices.",
)

DEFAULT_IGNORE = 255
FEW_CLASSES = 28  # A lower value is more likely an index than a gray, whichever others occur.
IGNORE_NAME = "__ignore__"
BACKGROUND_NAMES = ("background", "_background_", "__background__")
_OTHER_WIDTHS = re.compile("[\u3000\uff00-\uffef]+")  # as Chinese and Japanese keyboards type


@dataclass(frozen=True, slots=True)
class Row:
    """One source label. `index` is None until assigned, and IGNORE for an ignored label."""

    name: str
    index: int | None = None
    color: Color | None = None
    id: int | None = None
    place: str = field(default="", compare=False)
    priority: int = field(default=0, compare=False)  # X-AnyLabeling draws a higher one on top.
    is_stuff: bool = field(default=False, compare=False)  # It has no single objects, as the sky.


class Table(NamedTuple):
    """What a file says. An `ignore_index` of IGNORE means that it does not say."""

    rows: list[Row]
    ignore_index: int | None = IGNORE
    stores_ids: bool = False  # It says that its masks hold the ids, even where indices would fit.


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def fold(name: str) -> str:
    """Equal for the spellings of one name: `Car`, `car`, and `car` in full-width letters.

    A single letter keeps its case, which is all that tells the chess piece `K` from `k`.
    """
    if not name.isascii():
        name = _OTHER_WIDTHS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), name)
    name = tidy(name)
    return name if len(name) == 1 else name.casefold()


def is_background(name: str) -> bool:
    return fold(name) in BACKGROUND_NAMES


def is_object(name: str) -> bool:
    return not is_background(name) and fold(name) != IGNORE_NAME


def whole_number(value: object) -> int | None:
    """Also `010` and a spreadsheet's `10.0`."""
    match = re.fullmatch(r"\s*([-+]?[0-9]{1,18})(\.0*)?\s*", str(value))
    return int(match[1]) if match else None


def parse_number(value: object, what: str, path: str, place: str) -> int:
    number = whole_number(value)
    if number is None:
        message = f"the {what} {shorten(repr(value), 60)} is not a whole number"
        raise BAD_PALETTE.error(path, message, "Write a whole number, such as 3.", place)
    return number


def as_color(value: object) -> Color | None:
    if isinstance(value, str):
        if match := re.fullmatch("(?:#|0x)?([0-9a-f]{6})", value.strip().lower()):
            value = list(bytes.fromhex(match[1]))
        else:
            value = re.split(r"[\s,;]+", value.lower().strip().removeprefix("rgb").strip("()[] "))
    if not isinstance(value, list | tuple):
        return None
    channels = [c for c in map(whole_number, value) if c is not None and 0 <= c <= 255]
    return (channels[0], channels[1], channels[2]) if len(channels) == len(value) == 3 else None


def parse_color(value: object, path: str, place: str) -> Color:
    color = as_color(value)
    if color is None:
        hint = 'Write three whole numbers from 0 to 255, as in [128, 64, 128], or "#804080".'
        raise BAD_PALETTE.error(path, f"{shorten(repr(value), 60)} is not a color", hint, place)
    return color


def resolve(table: Table, path: str) -> tuple[tuple[Row, ...], int | None]:
    """Every row with its index, and the ignore value."""
    rows = tuple(_with_indices(table.rows, path))
    for what in ("name", "color", "id"):
        _require_one_index(rows, what, path)
    indices = {row.index for row in rows if row.index is not None} - {IGNORE}
    if not indices:
        raise BAD_PALETTE.error(path, "lists no classes", "Add a row for each class.")
    total = len(indices)
    ignore = table.ignore_index
    if ignore == IGNORE:
        ignore = DEFAULT_IGNORE if total <= DEFAULT_IGNORE else None

    for row in rows:
        if row.index is not None and row.index == ignore:
            hint = "Write `index: ignore` for an ignored label, or choose another ignore_index."
            raise _refuse(row, f"has index {ignore}, which is the ignore value", hint, path)
        if row.index is not None and row.index >= total:
            missing = some(sorted(set(range(total)) - indices))
            hint = "Number the classes from 0 without gaps. Sparse numbers belong in `id`."
            raise _refuse(row, f"has index {row.index}, but no row has {missing}", hint, path)
        if row.index == IGNORE and table.ignore_index is None and fold(row.name) != IGNORE_NAME:
            hint = "Give it an index, or set ignore_index: 255."
            raise _refuse(row, "is ignored, but ignore_index is null", hint, path)
    return rows, ignore


def _with_indices(rows: list[Row], path: str) -> Iterator[Row]:
    taken: set[int | None] = set()  # By earlier rows only, so that a later one can join a class.
    free = (index for index in itertools.count() if index not in taken)
    for row in rows:
        row = replace(row, name=tidy(row.name))
        if not row.name:
            raise BAD_PALETTE.error(path, "a row has no name", "Give it one.", row.place)
        if fold(row.name) == IGNORE_NAME:
            if row.index not in (None, IGNORE):
                raise _refuse(row, "is always ignored", "Remove its index, or rename it.", path)
            row = replace(row, index=IGNORE)
        row = replace(row, index=next(free)) if row.index is None else row
        taken.add(row.index)
        yield row


def _require_one_index(rows: Iterable[Row], what: str, path: str) -> None:
    first: dict[object, Row] = {}
    for row in rows:
        value = getattr(row, what)
        if value is not None and (other := first.setdefault(value, row)).index != row.index:
            place = f" ({other.place})" if other.place else ""
            message = f"has the {what} {value!r} of {other.name!r}{place}, but another index"
            hint = f"Change one {what}, or merge the two by giving both rows the same `index`."
            raise _refuse(row, message, hint, path)


def _refuse(row: Row, message: str, hint: str, path: str) -> LabelError:
    return BAD_PALETTE.error(path, f"{row.name!r} {message}", hint, row.place)

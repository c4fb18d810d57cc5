"""The class names of a config as a palette."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from maskconv.formats.masks.values import UNKNOWN_ID
from maskconv.model import IGNORE
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.rows import (
    DEFAULT_IGNORE,
    IGNORE_NAME,
    Row,
    fold,
    is_background,
    is_object,
    tidy,
)
from maskconv.rules.log import Log


def distinct_names(names: Iterable[object], *, has_background: bool = True) -> list[str]:
    """A trainer goes by a class's number, so it allows names that a palette would merge or ignore.

    Such a name gets its number added.
    """
    distinct: dict[str, str] = {}
    for number, given in enumerate(names):
        name = tidy(str(given))
        if has_background and is_background(name):
            has_background = False
        elif not name or not is_object(name):
            name = f"{name} ({number})".strip()
        while fold(name) in distinct:
            name += f" ({number})"
        distinct[fold(name)] = name
    return list(distinct.values())


def classes_named(names: Iterable[object], ignore_index: int | None) -> Classes:
    rows = [Row(name) for name in distinct_names(names)]
    return from_rows(rows, ignore_index if (ignore_index or 0) in range(len(rows), 256) else None)


def with_stored_values(classes: Classes, indices: Mapping[int, int]) -> Classes:
    """For a trainer that turns each stored value into an index, or IGNORE, as ids are read."""
    rows = [
        replace(Row(IGNORE_NAME, IGNORE) if index == IGNORE else classes.by_index[index], id=value)
        for value, index in indices.items()
    ]
    return from_rows([*classes.rows, *rows], DEFAULT_IGNORE)


def reword_unknown_values(log: Log, which: str, hint: str) -> None:
    """The palette of `with_stored_values` is not the user's, so no message may speak of it."""
    log.findings = [
        replace(f, message=f"{f.message.partition(', which')[0]}, which {which}", advice=hint)
        if f.rule == UNKNOWN_ID.name
        else f
        for f in log.findings
    ]

"""The class names of a config as a palette."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from maskconv.formats.masks.values import UNKNOWN_ID
from maskconv.model import IGNORE, Finding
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
from maskconv.rules.masks import held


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


def report_unknown_values(log: Log, which: str, advice: str) -> None:
    """The palette of `with_stored_values` is not the user's, so no message may speak of it."""

    def for_the_trainer(finding: Finding) -> Finding:
        values = finding.facts["values"]
        pixels = dict(zip(values, finding.facts["pixels"], strict=True))
        message = f"holds {held(values, pixels)}, which {which}"
        return UNKNOWN_ID.at(
            finding.path, message, advice, finding.location, facts=finding.facts, mark=finding.mark
        )

    log.findings = [
        for_the_trainer(finding) if finding.rule == UNKNOWN_ID.name else finding
        for finding in log.findings
    ]

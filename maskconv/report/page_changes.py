"""The page of `fix`: each changed file, with what was done, before and after."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from maskconv.dataset.items import Item
from maskconv.model import Change, Finding, Report
from maskconv.opening.source import Source
from maskconv.pipeline.totals import Fixed, Result
from maskconv.report import marks, pictures
from maskconv.report.pictures import Picture
from maskconv.report.slices import Focus
from maskconv.report.space import Row, Rows, Space

_PICTURED = 24
_SIDE = 500


class ChangedFile(NamedTuple):
    name: str
    changes: list[Change]
    result: str
    is_safe: bool
    pictures: list[Picture]


class Changes(NamedTuple):
    first: list[ChangedFile]
    every: Rows


def changes(report: Report, fixed: Fixed, space: Space) -> Changes:
    by_file: dict[str, list[Change]] = {}
    for change in report.changes:
        by_file.setdefault(change.path, []).append(change)
    # Each kind of change is shown once, before any is shown twice.
    examples = {own[0].rule: name for name, own in reversed(by_file.items())}
    names = list(dict.fromkeys([*reversed(examples.values()), *by_file]))[:_PICTURED]
    before, after = (_items(result, fixed, set(names)) for result in (fixed.before, fixed.after))
    causes = {(fixed.name_of(f.path), f.rule): f for f in fixed.before.report.findings if f.path}
    first = []
    for name in names:
        own = by_file[name]
        cause = causes.get((name, own[0].rule))
        made = _before_and_after(before.get(name, []), after.get(name, []), cause, space)
        is_safe = all(change.safe for change in own)
        first.append(ChangedFile(name, own, _result(own), is_safe, made))
    rows = [Row(name, f"{own[0].rule}: {_result(own)}") for name, own in by_file.items()]
    return Changes(first, space.rows(rows, "changed files"))


def _result(own: list[Change]) -> str:
    return " ".join(dict.fromkeys(change.result for change in own))


Items = list[tuple[Item, Source]]


def _items(result: Result, fixed: Fixed, names: Collection[str]) -> dict[str, Items]:
    found: dict[str, Items] = {}
    for source in (part.source for part in result.totals):
        items = source.dataset.items
        name_of = {path: fixed.name_of(path) for path in {item.path for item in items}}
        for item in (item for item in items if name_of[item.path] in names):
            found.setdefault(name_of[item.path], []).append((item, source))
    return found


def _before_and_after(
    before: Items, after: Items, cause: Finding | None, space: Space
) -> list[Picture]:
    """Of a file with many images, the one that the finding names."""
    key = cause.mark.key if cause else ""
    pairs = list(zip(before, after, strict=False))
    named = [pair for pair in pairs if key in (pair[0][0].key, pair[0][0].photo.name)]
    if not pairs:
        return []
    first, second = (named or pairs)[0]
    old = space.preview("findings", *first, Focus(values=cause.mark.values if cause else ()))
    new = space.preview("findings", *second, Focus(old.slice_number if old else None))
    made = []
    box = None
    if old and old.regions:
        flags, outlines = marks.pointed_at(old.regions, cause) if cause else (None, [])
        picture = pictures.of_labels(old, None, _SIDE)
        if flags is not None or outlines:
            box = marks.close_up(old.size, flags, outlines)
            picture = marks.marked(old, box or (0, 0, *old.size), flags, outlines, side=_SIDE)
        made.append(picture._replace(caption="Before, in a close-up" if box else "Before"))
    if new:
        same_place = box if old and old.size == new.size else None
        made.append(
            pictures.of_labels(new, same_place, _SIDE)._replace(caption=f"After{new.where}")
        )
    return space.spend("findings", made)

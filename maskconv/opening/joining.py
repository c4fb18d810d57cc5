"""For a check: the like datasets of several paths are one, so that its rules see them together."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from maskconv.dataset.items import Item
from maskconv.formats.table import FORMAT_NAMES, PLAIN_MASKS
from maskconv.opening.source import Source
from maskconv.palette.loading import SAVED_PALETTE
from maskconv.rules.classes import check_tables


def joined_alike(sources: Sequence[Source]) -> list[Source]:
    """In the order of the formats, with the spare ones last."""
    groups: list[list[Source]] = []
    for source in sources:
        fitting = (
            group
            for group in groups
            if _kind(group[0]) == _kind(source) and all(s.path != source.path for s in group)
        )
        if group := next(fitting, None):
            group.append(source)
        else:
            groups.append([source])
    joined = map(_joined, groups)
    return sorted(joined, key=lambda s: (s.is_spare, FORMAT_NAMES.index(_kind(s)[0])))


def _kind(source: Source) -> tuple[str, bool]:
    """A trainer reads all masks in one way, whatever they seem to hold."""
    return PLAIN_MASKS if source.format.holds.pixels else source.name, source.is_spare


def _joined(sources: Sequence[Source]) -> Source:
    """Paths may overlap, and a file counts once."""
    first = sources[0]
    if not sources[1:]:
        return first
    owners: dict[str, Source] = {}
    for source in sources:
        for path in {*(item.path for item in source.dataset.items), *source.dataset.other_files}:
            owners.setdefault(os.path.abspath(path), source)

    def is_own(path: str, source: Source) -> bool:
        return owners.get(os.path.abspath(path), source) is source

    items: list[Item] = []
    uses: dict[str, list[str]] = {}
    for source in sources:
        items += (item for item in source.dataset.items if is_own(item.path, source))
        for label, paths in source.dataset.label_uses.items():
            uses.setdefault(label, []).extend(path for path in paths if is_own(path, source))
    datasets = [source.dataset for source in sources]
    tables = list({source.table.path: source.table for source in sources if source.table}.values())
    tables.sort(key=lambda table: -len(table.classes))
    saved = [table for table in tables if os.path.basename(table.path or "") == SAVED_PALETTE]
    differences = list(check_tables(saved)) if saved[1:] else []
    dataset = replace(
        first.dataset,
        items=items,
        findings=list(dict.fromkeys([*differences, *(f for d in datasets for f in d.findings)])),
        notes=list(dict.fromkeys(note for dataset in datasets for note in dataset.notes)),
        unreadable=list(dict.fromkeys(path for d in datasets for path in d.unreadable)),
        other_files=[p for s in sources for p in s.dataset.other_files if is_own(p, s)],
        label_uses=uses,
        content=_joined_content([dataset.content for dataset in datasets]),
    )
    # Where the tables differ, none is right for all. But color masks cannot be read without one.
    agree = not tables[1:] or not any(check_tables(tables))
    is_needed = all(source.format.holds.needs_palette for source in sources)
    return replace(
        first,
        dataset=dataset,
        table=tables[0] if tables and (agree or is_needed) else None,
        is_table_guessed=all(source.is_table_guessed for source in sources if source.table),
        photos_beside=None,
        unpaired=[entry for s in sources for entry in s.unpaired if is_own(entry.item.path, s)],
    )


def _joined_content(contents: Sequence[Any]) -> Any:
    """A format keeps a list of its files, a dict by their paths, or one thing for all of them."""
    if isinstance(contents[0], dict):
        return {path: entry for content in contents for path, entry in content.items()}
    if isinstance(contents[0], list):
        files = (file for content in contents for file in content)
        return list({os.path.abspath(file.path): file for file in files}.values())
    return contents[0]

"""Leaving out the items that the user's lists of names do not want."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from maskconv.dataset import name_lists
from maskconv.dataset.folders import Folder, Selection
from maskconv.files.listing import NO_INPUT
from maskconv.messages import count, some
from maskconv.opening.source import Source, items_of


def as_listed(sources: Sequence[Source], everything: Folder, selection: Selection) -> list[Source]:
    if selection.only_names is None and not selection.skipped_names:
        return list(sources)
    items = items_of(sources)
    root = everything.root
    wanted = name_lists.items_named(items, root, selection.only_names or ())
    skipped = name_lists.items_named(items, root, selection.skipped_names)
    gone = {position for own in skipped.values() for position in own}
    if selection.only_names is not None:
        gone |= set(range(len(items))).difference(*wanted.values())
    if items and len(gone) == len(items):
        hint = "Give one label file or photo on each line, by its path in this folder."
        raise NO_INPUT.error(everything.path, "has no label that the lists of names leave", hint)

    result = []
    start = 0
    for source in sources:
        total = len(source.dataset.items)
        own = {position for position in range(total) if start + position in gone}
        start += total
        dataset = name_lists.without(source.dataset, own, has_table=source.format.holds.class_table)
        lost = {(item.path, item.key) for item in dataset.left_out}
        unpaired = [
            entry for entry in source.unpaired if (entry.item.path, entry.item.key) not in lost
        ]
        if dataset.items or not own:
            result.append(replace(source, dataset=dataset, unpaired=unpaired))

    # A file that is skipped by its path was never opened, and so is no item.
    unopened = name_lists.files_named(everything.names, root, selection.skipped_names)
    unknown = [line for line, own in wanted.items() if not own]
    unknown += (n for n, own in skipped.items() if not own and not name_lists.is_a_file(n, root))
    first = result[0].dataset
    notes = list(first.notes)
    if unknown:
        notes.append(
            f"No label in {everything.path} fits {count(len(unknown), 'line')} of the lists of "
            f"names: {some(unknown)}."
        )
    left = [*first.left_out, *everything.items(unopened)]
    result[0] = result[0].with_dataset(notes=notes, left_out=left)
    return result

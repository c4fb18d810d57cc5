"""What an output folder remembers of this run's items, and of the items that this run lacks."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from maskconv.dataset.items import Item
from maskconv.files.journal import Entry, Journal, digest
from maskconv.files.listing import relative, size_of_file
from maskconv.opening.source import Source


@dataclass
class History:
    """Items are known by their position among those of all the run's sources."""

    journal: Journal | None
    entries: list[Entry]  # for each item: what identifies it, and no more yet
    earlier: dict[int, Entry] = field(default_factory=dict)  # of the same item
    # Of an item with the same name at another place. It may be another photo, so it lends only
    # its split.
    namesakes: dict[int, Entry] = field(default_factory=dict)
    gone: list[Entry] = field(default_factory=list)  # Their source no longer has them.
    others: list[Entry] = field(default_factory=list)  # of sources that this run does not read


def recall(
    journal: Journal | None, sources: Sequence[Source], paths: Sequence[str], out: str
) -> History:
    """`paths` are those that the user gave for the sources."""
    history = History(journal, _entries(sources, paths, out))
    if journal is None:
        return history
    unmatched = dict(journal.entries)
    for position, entry in enumerate(history.entries):
        if entry.origin in unmatched:
            history.earlier[position] = unmatched.pop(entry.origin)

    same = _same_sources(history.entries, journal.entries.values())
    ours = [entry for entry in unmatched.values() if entry.source in same]
    for is_present in (True, False):  # An item that left may have had the same key.
        candidates = [entry for entry in ours if bool(entry.pieces) == is_present]
        history.earlier |= _matched(history, candidates, lambda entry: entry.key)
    found = set(map(id, history.earlier.values()))
    history.gone = [entry for entry in ours if id(entry) not in found]
    history.others = [entry for entry in unmatched.values() if entry.source not in same]
    history.namesakes = _matched(history, history.gone, _base_name)
    for position, entry in history.earlier.items():
        if entry.source not in same:  # One of its files is converted again by itself.
            history.entries[position] = history.entries[position]._replace(source=entry.source)
    return history


def _entries(sources: Sequence[Source], paths: Sequence[str], out: str) -> list[Entry]:
    """Places count from the output folder, so that a project can be moved as a whole."""
    start = os.path.realpath(out)

    @cache
    def from_out(path: str) -> str:
        return relative(os.path.realpath(path or "."), start)

    def origin(item: Item) -> str:
        folder, name = os.path.split(item.path)
        return _digest(f"{from_out(folder)}/{name}\0{item.place}")

    entries: list[Entry] = []
    for source, path in zip(sources, paths, strict=True):
        mark = _digest(from_out(path))
        entries += (
            Entry(
                item.key,
                mark,
                origin(item),
                old_key=item.old_key,
                label_suffix=item.label_suffix,
                photo_bytes=size_of_file(item.photo.path) if item.photo.path else 0,
            )
            for item in source.dataset.items
        )
    return entries


def _digest(text: str) -> str:
    return digest(text.encode(errors="backslashreplace"))


def _same_sources(entries: Sequence[Entry], earlier: Iterable[Entry]) -> set[str]:
    """A source that was moved, or is given by another path, is known by its names and photos."""
    sizes = {entry.key: entry.photo_bytes for entry in entries}
    base_names = set(map(_base_name, entries))
    same = {entry.source for entry in entries}
    totals: Counter[str] = Counter()
    shared: Counter[str] = Counter()
    for entry in earlier:
        if entry.pieces:
            totals[entry.source] += 1
            shared[entry.source] += sizes.get(entry.key) == entry.photo_bytes
        if not entry.source and (entry.key in sizes or _base_name(entry) in base_names):
            same.add("")  # An older journal holds one run, and does not say of which source.
    return same | {source for source, total in totals.items() if 2 * shared[source] > total}


def _base_name(entry: Entry) -> str:
    return posixpath.basename(entry.old_key or entry.key)


def _matched(
    history: History, candidates: Sequence[Entry], name_of: Callable[[Entry], str]
) -> dict[int, Entry]:
    """For the items that have no earlier entry, where a name stands once on each side."""
    waiting = {n: entry for n, entry in enumerate(history.entries) if n not in history.earlier}
    offered = _by_unique_name(dict(enumerate(candidates)), name_of)
    return {
        position: candidates[offered[name]]
        for name, position in _by_unique_name(waiting, name_of).items()
        if name in offered
    }


def _by_unique_name(
    entries: Mapping[int, Entry], name_of: Callable[[Entry], str]
) -> dict[str, int]:
    uses = Counter(map(name_of, entries.values()))
    return {name_of(entry): n for n, entry in entries.items() if uses[name_of(entry)] == 1}

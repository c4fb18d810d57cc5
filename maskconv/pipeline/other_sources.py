"""The items in an output folder that this run lacks. Those of another source stay."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from maskconv.dataset.items import Item, Photo
from maskconv.files.images import read_header
from maskconv.files.journal import Entry
from maskconv.files.listing import IMAGE_SUFFIXES, join, split_suffix, stem, with_suffix
from maskconv.formats.writer import Done, placed
from maskconv.model import LabelError
from maskconv.pipeline.history import History
from maskconv.pipeline.targets import Target, destination_for


class Others(NamedTuple):
    staying: list[Entry]
    displaced: list[Entry]


def sort_others(history: History, target: Target, settings: Mapping[str, object]) -> Others:
    """An item stays if it has label files of its own, as this run would write them."""
    others = Others([], [])
    if history.journal is None:
        return others
    earlier = history.journal.settings
    is_alike = all(earlier.get(name) == settings.get(name) for name in ("to", "for"))
    keys = {entry.key.casefold() for entry in history.entries}
    for entry in history.others:
        can_stay = is_alike and target.writer.share_of and entry.key.casefold() not in keys
        if can_stay and entry.pieces and all(_labels(entry, k, target) for k in entry.pieces):
            others.staying.append(entry)
        else:
            others.displaced.append(entry)
    return others


def _split_of(entry: Entry, key: str) -> str | None:
    return entry.other_splits.get(key, entry.split)


def _labels(entry: Entry, key: str, target: Target) -> list[str]:
    item = Item("", key, split=_split_of(entry, key), label_suffix=entry.label_suffix)
    names = destination_for(item, key, "", target).files
    return [n for n in names if n in entry.files and os.path.isfile(join(target.writing.out, n))]


def label_files(entry: Entry, target: Target) -> list[str]:
    return [name for key in entry.pieces for name in _labels(entry, key, target)]


def copy_suffixes(entry: Entry, target: Target) -> dict[str, str]:
    """For each of its pieces whose photo was copied."""
    by_stem = {stem(name): split_suffix(name)[1] for name in entry.files}
    splits = {key: _split_of(entry, key) for key in entry.pieces}
    layout = target.writer.layout
    stems = {key: placed(layout.of(split).photo, key, split) for key, split in splits.items()}
    return {key: by_stem[own] for key, own in stems.items() if own in by_stem}


def as_items(entries: Sequence[Entry], target: Target) -> Iterator[Item]:
    """One for each piece, as far as a list and the search for twins need it."""
    out = target.writing.out
    for entry in entries:
        suffixes = copy_suffixes(entry, target)
        for key in entry.pieces:
            item = Item(join(out, _labels(entry, key, target)[0]), key, split=_split_of(entry, key))
            item = item._replace(label_suffix=entry.label_suffix)
            path = os.path.normpath(join(out, entry.photo)) if entry.photo else None
            if key in suffixes:
                path = destination_for(item, key, suffixes[key], target).photo
            old_key = entry.old_key if key == entry.key else ""
            yield item._replace(photo=Photo(path=path, is_given=bool(path)), old_key=old_key)


class Departed(NamedTuple):
    """An item that has left the folder, or leaves it in this run."""

    item: Item  # with its split, and with its photo if that is still there
    content: str


def departed(entries: Iterable[Entry], out: str) -> Iterator[Departed]:
    for entry in (entry for entry in entries if entry.split):
        # The copy of a photo is the first of an item's files. A mask there is nobody's twin.
        names = [entry.photo] if entry.photo else list(entry.files)[:1]
        paths = (join(out, name) for name in with_suffix(names, IMAGE_SUFFIXES))
        photo = Photo(path=next(filter(os.path.isfile, paths), None))
        yield Departed(Item(out, entry.key, photo, entry.split), entry.content)


def as_done(entries: Sequence[Entry], target: Target) -> Iterator[Done]:
    share_of = target.writer.share_of
    for entry in entries if share_of else ():
        suffixes = copy_suffixes(entry, target)
        for item in as_items([entry], target):
            if target.writing.copies_photos and not item.photo.path:
                continue
            size = (0, 0)
            with suppress(LabelError):  # Only a config for masks needs their sizes.
                size = read_header(item.path).size
            destination = destination_for(item, item.key, suffixes.get(item.key, ""), target)
            yield Done(item, destination, size, share_of and share_of(item.path))


def split_names(entries: Collection[Entry], names: Sequence[str]) -> tuple[str, ...]:
    """With the splits that only the staying items have."""
    splits = (split for entry in entries for split in (entry.split, *entry.other_splits.values()))
    more = (split for split in splits if split and names)
    return tuple(dict.fromkeys([*names, *more]))

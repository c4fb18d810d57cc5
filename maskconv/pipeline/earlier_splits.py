"""The split that each item has in an output folder.

The journal records it. But older journals do not, and a person may have moved a file or a line of
a list since, so the folder itself is asked first.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from maskconv.dataset.folders import key_for
from maskconv.dataset.items import Item
from maskconv.dataset.splits import SPLIT_OPTIONS, SplitOptions, split_named
from maskconv.files import json_text
from maskconv.files.journal import VERSION, Entry, Journal
from maskconv.files.listing import join, stem
from maskconv.files.text import read_text
from maskconv.model import LabelError
from maskconv.options import ENCODING
from maskconv.pipeline.history import History
from maskconv.pipeline.targets import Target, destination_for

Listed = dict[str, str | None]  # by a name without its suffix. None is for several splits.


def asks_for_another(settings: Mapping[str, Any], journal: Journal) -> list[str]:
    """The options that were given, and differ from those that drew the folder's split."""
    drawn_by = {"seed": 0} | journal.drawn_by
    if "for" in journal.settings and journal.version < VERSION:
        drawn_by.setdefault("split", [["train", 0.8], ["val", 0.2]])
    given = [name for name in sorted(SPLIT_OPTIONS) if name in settings]
    return [name for name in given if _plain(settings[name]) != _plain(drawn_by.get(name))]


def _plain(value: Any) -> object:
    if isinstance(value, list):  # A trainer may have another word for a split.
        with suppress(TypeError, ValueError, AttributeError):
            return {split_named(name) or name: round(share, 6) for name, share in value}
    return value


def with_earlier_options(
    options: SplitOptions, settings: Mapping[str, Any], journal: Journal
) -> SplitOptions:
    """What is not given again stays as it was, such as the shares of a trainer's folder."""
    drawn_by = journal.drawn_by
    with suppress(TypeError, ValueError):
        shares = tuple((str(name), float(share)) for name, share in drawn_by.get("split", ()))
        is_same_trainer = settings.get("for") == journal.settings.get("for")
        if shares and options.split and "split" not in settings and is_same_trainer:
            options = replace(options, split=shares)
    return replace(options, seed=drawn_by.get("seed"), group_by=drawn_by.get("group_by"))


def complete(history: History, items: Sequence[Item], target: Target) -> dict[int, str]:
    """Each item's split by its position. The entries of older journals get theirs too."""
    journal = history.journal
    if journal is None:
        return {}
    names = _split_names(journal, target)
    listed, photos = _listed(journal, names)
    if journal.version < VERSION:

        def completed(entry: Entry) -> Entry:
            photo = next((photos[name] for name in entry.files if name in photos), "")
            split = _by_folder(entry, names, target) or _by_name(listed, [*entry.files, entry.key])
            return entry._replace(split=split, photo=photo)

        for entries in (history.earlier, history.namesakes):
            entries.update({position: completed(entry) for position, entry in entries.items()})
        history.others = list(map(completed, history.others))
        history.gone = list(map(completed, history.gone))

    splits = {}
    for position, item in enumerate(items):
        entry = history.earlier.get(position) or history.namesakes.get(position)
        split = _moved_to(entry, names, target) if entry else None
        if split is None and listed and (entry or not journal.entries):
            photo_name = destination_for(item, item.key, "", target).photo_name
            split = _by_name(listed, [*(entry.files if entry else ()), photo_name, item.key])
        if split := split or (entry.split if entry else None):
            splits[position] = names.get(split_named(split) or split, split)
    return splits


def _split_names(journal: Journal, target: Target) -> dict[str, str]:
    """This run's word for each split, by the usual word."""
    names = ["train", "val", "test"]
    with suppress(TypeError, ValueError):
        names += [str(name) for name, _ in journal.drawn_by.get("split", ())]
    return {split_named(name) or name: name for name in [*names, *target.writing.splits]}


def _by_folder(entry: Entry, names: Mapping[str, str], target: Target) -> str | None:
    splits_by_start: dict[str, list[str]] = {}
    for split in [*names.values(), "valid", "validation"]:
        layout = target.writer.layout.of(split)
        for pattern in (layout.label, layout.photo):
            start = pattern.partition("{key}")[0].format(split=split)
            splits_by_start.setdefault(start, []).append(split)
    for start, splits in splits_by_start.items():
        if len(set(splits)) == 1 and any(name.startswith(start) for name in entry.files):
            return splits[0]
    return None


def _moved_to(entry: Entry, names: Mapping[str, str], target: Target) -> str | None:
    """The split that a person has moved its label file to."""

    def is_in(split: str | None) -> bool:
        key = entry.pieces[0]
        item = Item("", key, split=split, label_suffix=entry.label_suffix)
        files = destination_for(item, key, "", target).files
        return any(os.path.isfile(join(target.writing.out, name)) for name in files)

    if not entry.pieces or not entry.split or is_in(entry.split):
        return None
    return next(filter(is_in, names.values()), None)


def _by_name(listed: Listed, names: Sequence[str]) -> str | None:
    whole = list(map(_without_suffix, names))
    for name in [*whole, *(f"/{posixpath.basename(name)}" for name in whole)]:
        if name in listed:
            return listed[name]
    return None


def _without_suffix(name: str) -> str:
    return stem(name) if name.endswith((".json", ".txt")) else key_for(name)


def _listed(journal: Journal, names: Mapping[str, str]) -> tuple[Listed, dict[str, str]]:
    """From the files for the whole set: the names of each split, and the photo of each label."""
    listed: Listed = {}
    photos = {}
    owned = {name for entry in journal.entries.values() for name in entry.files}
    for document in sorted(journal.files.keys() - owned - set(journal.left)):
        if journal.version == VERSION and journal.is_unchanged(document):
            continue
        with suppress(LabelError, TypeError, LookupError, AttributeError):
            for word, row in _rows(join(journal.folder, document), document):
                if row[1:]:
                    photos[row[1]] = row[0]
                split = split_named(word) or word
                for name in map(_without_suffix, filter(None, row) if split in names else ()):
                    for spelling in (name, f"/{posixpath.basename(name)}"):
                        is_clear = listed.get(spelling, split) == split
                        listed[spelling] = split if is_clear else None
    return listed, photos


def _rows(path: str, document: str) -> Iterator[tuple[str, list[str]]]:
    """Each with the word that names its split: the file's own name, its folder's, or a key."""
    folder, name = posixpath.split(document)
    word = folder if split_named(folder) else stem(name)
    if name.endswith(".txt"):
        for line in read_text(path, ENCODING).splitlines():
            words = line.split("\t" if "\t" in line else " ")
            yield word, [line]
            yield word, words if len(words) == 2 else []
    elif name.endswith(".csv"):
        lines = read_text(path, ENCODING).splitlines()
        yield from ((word, [line.partition(",")[0].strip('"')]) for line in lines)
    elif name.endswith(".json"):
        top = json_text.read_json(path, ENCODING)
        if isinstance(top, dict):
            images = json_text.member(top, "images", list[dict[str, Any]], path) or ()
            yield from ((word, [image["file_name"]]) for image in images)
        else:  # folds, of which the first is maskconv's split
            for split, keys in json_text.plain(top, path)[0].items():
                yield from ((split, [key]) for key in keys)

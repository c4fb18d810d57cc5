"""Changing the keys that name the outputs, so that no two become one."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import sha256

from maskconv.dataset.image_folders import is_label_folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.splits import split_named
from maskconv.files.listing import stem


def renamed(items: Sequence[Item], rename: Callable[[str], str]) -> list[Item]:
    """Where keys would meet, those that changed end in a digest of the old one."""
    names = {item.key: rename(item.key) for item in items}
    uses = Counter(name.casefold() for name in names.values())
    for key, name in names.items():
        if name != key and (uses[name.casefold()] > 1 or not name):
            names[key] = marked(name, key)
    return [
        item
        if names[item.key] == item.key
        else item._replace(key=names[item.key], old_key=item.key)
        for item in items
    ]


def marked(name: str, key: str) -> str:
    """The mark comes from the key alone, so it stays the same when other files are added."""
    return f"{name}_{sha256(key.encode(errors='backslashreplace')).hexdigest()[:8]}"


def with_distinct_keys(paths: Sequence[str], datasets: Sequence[Dataset]) -> list[Dataset]:
    """A key that two datasets have gets the name of each in front of its last part."""
    uses = Counter(
        key for own_dataset in datasets for key in {i.key.casefold() for i in own_dataset.items}
    )
    result = []
    for name, dataset in zip(_names(paths), datasets, strict=True):
        items = list(dataset.items)
        for number, item in enumerate(items):
            if uses[item.key.casefold()] > 1:
                folder, slash, base = item.key.rpartition("/")
                items[number] = item._replace(key=f"{folder}{slash}{name}_{base}")
        result.append(replace(dataset, items=items))
    return result


def _names(paths: Sequence[str]) -> list[str]:
    """The last telling word of each path, with its position where that is not enough."""
    names = []
    for path in map(os.path.abspath, paths):
        words = [
            word for word in (path if os.path.isdir(path) else stem(path)).split(os.sep) if word
        ]
        telling = [word for word in words if not is_label_folder(word) and not split_named(word)]
        names.append([(telling or words or ["set"])[-1], *words[-1:]])
    for choice in (0, -1):
        if len({own[choice].casefold() for own in names}) == len(names):
            return [own[choice] for own in names]
    return [f"{own[0]}{number}" for number, own in enumerate(names, 1)]

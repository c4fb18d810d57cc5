"""Keys without the folders that say nothing, and a split for the items that have none."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from maskconv.dataset.folders import key_for
from maskconv.dataset.image_folders import is_label_folder, split_of_folder, split_of_path
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.splits import split_named
from maskconv.messages import count

UNLISTED = "unlisted"


def with_every_split(dataset: Dataset) -> Dataset:
    """Where only some items have a split, the others get one of their own."""
    without = [item for item in dataset.items if not item.split]
    if len(without) in (0, len(dataset.items)):
        return dataset
    note = (
        f"No split has {count(len(without), 'file')}, such as {without[0].path}. Those are listed "
        f"as `{UNLISTED}`."
    )
    items = [item._replace(split=item.split or UNLISTED) for item in dataset.items]
    return replace(dataset, items=items, notes=[*dataset.notes, note])


def with_plain_keys(items: Sequence[Item]) -> Sequence[Item]:
    """`data/masks/train/a` becomes `train/a`, unless two keys would then be one."""
    if len({item.path for item in items if item.place}) > 1:
        keys = [_in_split(key_for(item.photo.name or item.key), item.split) for item in items]
    elif any(item.place for item in items):
        return items
    else:
        folders = {item.key.rpartition("/")[0] for item in items}
        shared = posixpath.commonpath(list(folders)).split("/") if folders else []
        plain = {
            folder: _plain(folder.split("/"), len(shared) - shared.count("")) for folder in folders
        }
        keys = [
            plain[head] + base for head, _, base in (item.key.rpartition("/") for item in items)
        ]
    if len(set(keys)) < len({item.key for item in items}):
        return items
    return [
        item if item.key == key else item._replace(key=key)
        for item, key in zip(items, keys, strict=True)
    ]


def _in_split(key: str, split: str | None) -> str:
    return f"{split}/{key}" if split and split_of_path(posixpath.dirname(key)) != split else key


def _plain(words: Sequence[str], shared: int) -> str:
    kept = []
    for position, word in enumerate(words):
        if is_label_folder(word):
            kept.append(split_of_folder(word))
        elif position >= shared or split_named(word):
            kept.append(word)
    return "".join(f"{word}/" for word in kept if word)

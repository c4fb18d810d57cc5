"""`--include @FILE` and `--exclude @FILE`: lists of names, which choose whole items."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from maskconv.dataset.items import Dataset, Item
from maskconv.files.listing import join, relative, stem
from maskconv.files.text import read_text

_IN_FILE = "::"  # between a file of many images and one of them


def is_list(pattern: str) -> bool:
    return pattern.startswith("@")


def read_lists(patterns: Iterable[str], encoding: str) -> tuple[str, ...]:
    """A line is one name, and no pattern. A spreadsheet or Explorer may have put it in quotes."""
    texts = (read_text(pattern[1:], encoding) for pattern in patterns if is_list(pattern))
    lines = (line.strip().strip('"') for text in texts for line in text.split("\n"))
    return tuple(dict.fromkeys(line.replace("\\", "/") for line in lines if line))


def lines_for(item: Item, root: str) -> list[str]:
    """What a list holds for this item, when `root` is the dataset's folder."""
    if item.place:
        return [f"{relative(item.path, root)}{_IN_FILE}{item.photo.name or item.key}"]
    return [relative(path, root) for path in (item.path, *item.more_files)]


def _places(line: str, root: str) -> list[str]:
    """A path starts in the dataset's folder, or where the command is typed."""
    return [os.path.abspath(path) for path in (join(root, line), line)]


def files_named(names: Sequence[str], root: str, lines: Sequence[str]) -> list[str]:
    """Those of a folder's names whose very path is listed."""
    places = {place for line in lines for place in _places(line, root)}
    return [name for name in names if os.path.abspath(join(root, name)) in places] if lines else []


def _paths(item: Item) -> list[str]:
    files = [os.path.abspath(path) for path in (item.path, *item.more_files, *item.photo.paths)]
    if item.place:
        files.append(os.path.abspath(f"{item.path}{_IN_FILE}{item.photo.name or item.key}"))
    return files


def _endings(item: Item) -> Iterator[str]:
    """With and without the extension, as lists of splits have them."""
    own = [path.replace(os.sep, "/") for path in _paths(item)]
    for name in (*own, *map(stem, own[bool(item.place) :]), item.photo.name, item.key):
        parts = name.split("/")
        yield from ("/".join(parts[start:]) for start in range(len(parts)))


def items_named(items: Sequence[Item], root: str, lines: Sequence[str]) -> dict[str, list[int]]:
    """For each line, the positions of its items. A whole path wins over the end of one."""
    found: dict[str, list[int]] = {line: [] for line in lines}
    by_place: dict[str, list[str]] = {}
    for line in lines:
        for place in _places(line, root):
            by_place.setdefault(place, []).append(line)
    for position, item in enumerate(items if lines else ()):
        for line in {line for path in _paths(item) for line in by_place.get(path, ())}:
            found[line].append(position)
    loose = {line for line in lines if not found[line] and not is_a_file(line, root)}
    for position, item in enumerate(items if loose else ()):
        for line in loose.intersection(_endings(item)):
            found[line].append(position)
    return found


def is_a_file(line: str, root: str) -> bool:
    return any(map(os.path.isfile, _places(line, root)))


def without(dataset: Dataset, positions: set[int], *, has_table: bool) -> Dataset:
    """As if those items were not there. `has_table` says that unused classes stay."""
    kept = [item for position, item in enumerate(dataset.items) if position not in positions]
    left_out = [dataset.items[position] for position in sorted(positions)]
    gone = {item.path for item in left_out} - {item.path for item in kept}
    uses = {}
    for label, paths in dataset.label_uses.items():
        left = [path for path in paths if path not in gone]
        if left or not paths or has_table:
            uses[label] = left
    return replace(
        dataset,
        items=kept,
        left_out=[*dataset.left_out, *left_out],
        findings=[f for f in dataset.findings if not gone.issuperset(f.files or [f.path])],
        label_uses=uses,
    )

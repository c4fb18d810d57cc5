"""Finding the names of a YOLO dataset's classes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from maskconv.dataset.splits import split_named
from maskconv.files.text import read_text, reading
from maskconv.files.yaml_tree import Section, parse_yaml
from maskconv.formats.nearby_tables import Labels, named_tables
from maskconv.messages import some
from maskconv.model import LabelError
from maskconv.palette.rows import BAD_PALETTE, Table, resolve
from maskconv.palette.tool_tables import read_yaml_table

LISTS_OF_NAMES = ("classes.txt", "obj.names")
_FOLDERS_OF_CONFIGS = ("config", "configs", "cfg")


class Names(NamedTuple):
    names: tuple[str, ...]  # by class number
    path: str
    has_keypoints: bool = False
    folders: tuple[str, ...] = ()  # on the path to its photos for training


def find_names(folder: str, encoding: str) -> Names | None:
    """In the labels' folder, or in the nearest one above it that is part of the layout."""
    for place in _upward(folder):
        with reading(place):
            paths = [os.path.join(place, name) for name in sorted(os.listdir(place or "."))]
        found = [names for path in paths if (names := _in_yaml(path, encoding))]
        found = found or [names for path in paths if (names := _in_list(path, encoding))]
        _require_same(found, place)
        if found:
            return found[0]
    return _in_another_table(folder, encoding)


def names_in_project(root: str, labels: str, encoding: str) -> Names | None:
    """In a data file at the top, or in a folder such as `config`, that leads to these labels."""
    own = [name for name in labels.split("/") if name and not _is_of_the_layout(name)][-1:]
    places = [root, *(os.path.join(root, name) for name in _FOLDERS_OF_CONFIGS)]
    found = []
    for place in places if own else ():
        with suppress(OSError):
            paths = (os.path.join(place, name) for name in sorted(os.listdir(place or ".")))
            found += [
                n for path in paths if (n := _in_yaml(path, encoding)) and own[0] in n.folders
            ]
    return found[0] if len({names.names for names in found}) == 1 else None


def _is_of_the_layout(folder: str) -> bool:
    return folder.casefold() == "labels" or bool(split_named(folder))


def _in_another_table(folder: str, encoding: str) -> Names | None:
    """One with a background, or with numbers of its own, is for masks."""
    tables = named_tables(Labels([os.path.join(folder, "")], folder, encoding))
    found = [
        Names(tuple(row.name for row in table.classes.by_index), table.path or "")
        for table in tables
        if table.classes.background is None
        and all(row.id in (None, row.index) for row in table.classes.rows)
    ]
    _require_same(found, folder)
    return next(iter(found), None)


def _require_same(found: Sequence[Names], folder: str) -> None:
    if len({names.names for names in found}) > 1:
        message = f"has YOLO class names that differ: {some(names.path for names in found)}"
        hint = "Move the files that are not for these labels out of the folder."
        raise BAD_PALETTE.error(folder or ".", message, hint)


def _upward(folder: str) -> Iterator[str]:
    yield folder
    for _ in range(2):
        if not _is_of_the_layout(os.path.basename(os.path.abspath(folder))):
            return
        folder = os.path.normpath(os.path.join(folder, os.pardir))
        yield "" if folder == "." else folder


def _in_yaml(path: str, encoding: str) -> Names | None:
    if not path.lower().endswith((".yaml", ".yml")) or not os.path.isfile(path):
        return None
    try:
        tree, _ = parse_yaml(read_text(path, encoding), path, typed=False)
    except LabelError:
        if os.path.basename(path).casefold().startswith("data"):
            raise
        return None  # Some other program's file.
    table = read_yaml_table(tree, path) if isinstance(tree, Section) and "names" in tree else None
    if table is None:
        return None
    rows, _ = resolve(Table(table.rows, None), path)
    names = tuple(row.name for row in sorted(rows, key=lambda row: row.index or 0))
    folders = re.split(r"[/\\]", f"{tree.get('path')}/{tree.get('train')}")
    return Names(names, path, "kpt_shape" in tree, tuple(folders))


def _in_list(path: str, encoding: str) -> Names | None:
    if os.path.basename(path).casefold() not in LISTS_OF_NAMES:
        return None
    names = [line.strip() for line in read_text(path, encoding).strip().split("\n")]
    if "" in names:
        message = "has an empty line, and it is unclear whether that is a class without a name"
        hint = "Write the class's name there, or remove the line."
        raise BAD_PALETTE.error(path, message, hint, f"line {names.index('') + 1}")
    return Names(tuple(names), path)

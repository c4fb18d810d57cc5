"""Loading a palette from a preset's name or a file's path."""

from __future__ import annotations

import os

from maskconv.files.listing import IMAGE_SUFFIXES
from maskconv.messages import near_match, path_word
from maskconv.palette.classes import Classes
from maskconv.palette.presets import PRESETS
from maskconv.palette.rows import BAD_PALETTE, Table, resolve

SAVED_PALETTE = "palette.yml"  # Every conversion saves the palette that it used.
DERIVED = "auto"  # in place of a table: a class for each color or value that the masks hold


def saved_palette(folder: str) -> str | None:
    path = os.path.join("" if folder == "." else folder, SAVED_PALETTE)
    return path if os.path.isfile(path) else None


def is_preset(source: str) -> bool:
    return source.casefold() in PRESETS and not os.path.isfile(source)


def load_classes(source: str, encoding: str) -> Classes:
    table = _read_table(source, encoding)
    return Classes(*resolve(table, source), stores_ids=table.stores_ids)


def _read_table(source: str, encoding: str) -> Table:
    if is_preset(source):
        return Table(PRESETS[source.casefold()]())
    suffix = os.path.splitext(source)[1].lower()
    if os.path.isdir(source) or suffix in IMAGE_SUFFIXES:
        advice = "Create a palette from it:"
        create = ("palette", path_word(source))
        raise BAD_PALETTE.error(source, "is not a class table", advice, commands=[create])
    if not os.path.exists(source):
        raise BAD_PALETTE.error(
            source,
            f"is neither a file (looked for {os.path.abspath(source)}) nor a preset",
            f"{near_match(source, PRESETS)}Check the path, name a preset ({', '.join(PRESETS)}), "
            "or create a palette from the labels in this folder:",
            commands=[("palette", ".")],
        )
    from maskconv.palette.table_files import read_table_file  # A preset needs none of its readers.

    return read_table_file(source, suffix, encoding)

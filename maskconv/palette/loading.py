"""Loading a palette from a preset's name or a file's path."""

from __future__ import annotations

import os

from maskconv.files.listing import IMAGE_SUFFIXES, VOLUME_SUFFIXES
from maskconv.files.volumes.reading import describe
from maskconv.messages import near_match, path_word
from maskconv.palette.classes import Classes
from maskconv.palette.derived import with_background, without_repeats
from maskconv.palette.presets import PRESETS
from maskconv.palette.rows import BAD_PALETTE, Row, Table, resolve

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
    is_volume = source.lower().endswith(VOLUME_SUFFIXES)
    if is_volume and (rows := rows_in_header(source)):
        return Table(rows, stores_ids=True)
    if os.path.isdir(source) or suffix in IMAGE_SUFFIXES or is_volume:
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


def rows_in_header(path: str) -> list[Row]:
    """The classes that a volume names itself, as those of TotalSegmentator do."""
    listed = sorted((own for own in describe(path).table if own.value), key=lambda own: own.value)
    rows = [Row(own.name or f"id_{own.value}", None, own.color, own.value) for own in listed]
    return with_background(without_repeats(rows)) if rows else []

"""The class table that came with a set of labels."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence

from maskconv.files import journal
from maskconv.files.listing import identity
from maskconv.formats.masks import layouts
from maskconv.formats.masks.meaning import Seen
from maskconv.formats.table import format_named
from maskconv.messages import some
from maskconv.opening import values
from maskconv.opening.discovery import LabelSet
from maskconv.opening.options import Opening
from maskconv.opening.questions import Answer, question
from maskconv.palette.classes import add_background
from maskconv.palette.loading import SAVED_PALETTE, load_classes, saved_palette
from maskconv.palette.rows import fold
from maskconv.rules.mask_set import ClassTable
from maskconv.rules.nearby_tables import nearest_tables


def table_at(path: str, encoding: str) -> ClassTable:
    return ClassTable(load_classes(path, encoding), path)


def table_of_objects(labels: LabelSet, name: str, options: Opening) -> ClassTable | None:
    """For a format that lists its own classes, only a palette that maskconv saved with it."""
    root = labels.folder.root
    holds = format_named(name).holds
    encoding = options.decoding.encoding
    if journal.format_in(root or ".") == name and (path := saved_palette(root)):
        return table_at(path, encoding)
    if holds.class_table or holds.bitmaps:
        return None
    paths = labels.paths
    tables = _nearest(paths, root, options)
    tables = [table for table in tables if table.path not in paths]
    if len({tuple(row.name for row in table.classes.by_index) for table in tables}) != 1:
        return None
    classes = tables[0].classes
    if classes.background is None:
        classes = add_background(classes)
    return tables[0]._replace(classes=classes)


def _nearest(paths: Sequence[str], root: str, options: Opening) -> list[ClassTable]:
    tables = nearest_tables(paths, root, options.decoding.encoding)
    written = options.out and identity(options.out)
    return [table for table in tables if not written or identity(table.path or "") != written]


def table_of_masks(
    labels: LabelSet, paths: Sequence[str], seen: Collection[Seen], options: Opening
) -> ClassTable | None:
    """Where several are as near, and differ, that is a question."""
    root = labels.folder.root
    encoding = options.decoding.encoding
    tables = _nearest(paths, root, options)
    if any(pixel.value is None for pixel in seen):
        tables = [table for table in tables if table.classes.value_by_color]
    if not tables and (name := layouts.voc_table(paths)):
        tables = [table_at(name, encoding)]
    saved = [table for table in tables if os.path.basename(table.path or "") == SAVED_PALETTE]
    tables = saved or [table for table in tables if values.readings(seen, table.classes)] or tables
    if len({tuple(fold(row.name) for row in table.classes.by_index) for table in tables}) > 1:
        message = f"has class tables that differ: {some(table.path for table in tables)}"
        advice = f"{_difference(tables)}Name the one to use with --palette."
        presets = values.presets_for(seen) if len(seen) > 3 else []
        for preset in presets:
            advice += (
                f" The masks also fit the published classes, which are --palette {preset.path}."
            )
        answers = [Answer({"palette": table.path}) for table in [*tables, *presets]]
        raise question(labels.folder.path, message, advice, answers)
    return max(tables, key=lambda table: len(table.classes.value_by_color), default=None)


def _difference(tables: Sequence[ClassTable]) -> str:
    names = [{row.name for row in table.classes.by_index} for table in tables]
    for table, its_names in zip(tables, names, strict=True):
        if more := sorted(its_names - set.intersection(*names)):
            return f"Only {table.path} has {some(map(repr, more))}. "
    return "They list the classes in another order. "

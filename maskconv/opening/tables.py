"""The class table that came with a set of labels."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from maskconv.files import journal
from maskconv.files.listing import NIFTI_SUFFIXES, join, relative, with_suffix
from maskconv.formats import nearby_tables
from maskconv.formats.masks import layouts
from maskconv.formats.masks.meaning import Seen
from maskconv.formats.table import format_named
from maskconv.messages import some
from maskconv.model import Color, LabelError
from maskconv.opening import values
from maskconv.opening.discovery import LabelSet
from maskconv.opening.options import Opening, request_for
from maskconv.palette.classes import Classes, add_background
from maskconv.palette.derived import voc_color, with_colors
from maskconv.palette.loading import SAVED_PALETTE, load_classes, rows_in_header, saved_palette
from maskconv.palette.rows import DEFAULT_IGNORE, fold, is_object
from maskconv.questions import Answer, Question, question
from maskconv.rules.classes import PALETTES_DIFFER
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner

_OPENED = 30  # label files, to see whether a table with an unusual name fits
# A config may give these the very numbers that the masks hold.
_SETTING = re.compile(r"version|width|height|size|count|total|channels|seed|workers|gpus?|^val")


def table_at(path: str, encoding: str) -> ClassTable:
    return ClassTable(load_classes(path, encoding), path)


def table_of_objects(labels: LabelSet, name: str, options: Opening) -> ClassTable | None:
    """For a format that lists its own classes, only a palette that maskconv saved with it."""
    root = labels.folder.root
    source = format_named(name)
    if journal.format_in(root or ".") == name and (path := saved_palette(root)):
        return table_at(path, options.table_encoding)
    if source.holds.class_table or source.holds.bitmaps:
        return None
    used = cache(lambda: _some_labels(labels, name, options))

    def fits(classes: Classes, _: bool) -> bool:
        return 2 * sum(classes.index_of(label) is not None for label in used()) > len(used())

    paths = [join(root, file) for file in labels.folder.candidates(source.suffixes)]
    search = _search(labels, paths, options)
    tables = [table for table in nearby_tables.named_tables(search) if _has_names(table)]
    tables = _saved(tables) or tables or nearby_tables.fitting_tables(search, fits, names=used)
    tables = [table for table in tables if table.path not in labels.paths]
    if not tables:
        nearby_tables.require_no_workbook(search)
    complete = list(map(_with_background, tables))
    if len(set(map(_names, complete))) > 1:
        if options.checking:
            return None
        answers = [Answer(_options_for(table)) for table in tables]
        raise _which_table(labels, complete, answers)
    return max(complete, key=lambda table: len(table.classes.value_by_color), default=None)


def _some_labels(labels: LabelSet, name: str, options: Opening) -> list[str]:
    source = format_named(name)
    names = with_suffix(labels.folder.names, source.suffixes)
    folder = replace(labels.folder, names=names[:: len(names) // _OPENED + 1])
    try:
        dataset = source.open(folder, request_for(source, options, "check"), Runner(1))
    except LabelError:  # The listing of all the files will report it.
        return []
    return list(filter(is_object, dataset.label_uses))


def _with_background(table: ClassTable) -> ClassTable:
    if table.classes.background is not None:
        return table
    return table._replace(classes=add_background(table.classes))


def _options_for(table: ClassTable) -> dict[str, object]:
    if table.classes.background is None:
        return {"palette": table.path, "unlabeled": "background"}
    return {"palette": table.path}


def table_of_masks(
    labels: LabelSet, paths: Sequence[str], seen: Collection[Seen], options: Opening
) -> ClassTable | None:
    """Where several are as near, and differ, that is a question."""
    if in_headers := _table_in_headers(paths):
        return in_headers
    search = _search(labels, paths, options)
    has_only_colors = any(pixel.value is None for pixel in seen)
    named = nearby_tables.named_tables(search)
    tables = [table for table in named if table.classes.value_by_color or not has_only_colors]
    if not tables:
        colors = _telling_colors(seen)
        tables = nearby_tables.fitting_tables(search, lambda *found: _fits(seen, *found), colors)
    if has_only_colors and not any(table.classes.value_by_color for table in tables):
        named = named or tables
        tables = []
    if not tables and named:
        tables = _colored(named, seen, labels)
    if not tables and (name := layouts.voc_table(paths)):
        tables = [table_at(name, "")]
    if not tables:
        _require_none_unread(search, seen, labels)
        _require_none_possible(search, seen, labels)
    if not options.source and not options.mapping.has_values:
        tables = [_with_0(table, seen, labels, options) for table in tables]
    tables = _saved(tables) or _with_names(tables, named)
    tables = [table for table in tables if values.readings(seen, table.classes)] or tables
    if len(set(map(_names, tables))) > 1 or _differ_in_colors(tables, seen):
        presets = values.presets_for(seen) if len(seen) > 3 else []
        answers = [Answer({"palette": table.path}) for table in [*tables, *presets]]
        raise _which_table(labels, tables, answers, presets)
    return max(tables, key=lambda table: len(table.classes.value_by_color), default=None)


def _table_in_headers(paths: Sequence[str]) -> ClassTable | None:
    """The one that the volumes themselves have. Each task of TotalSegmentator has another."""
    tables: dict[tuple[tuple[int | None, str], ...], str] = {}
    with_table = 0
    for path in with_suffix(paths, NIFTI_SUFFIXES):
        with suppress(LabelError):  # Its reader reports it.
            if rows := rows_in_header(path):
                tables.setdefault(tuple((row.id, row.name) for row in rows), path)
                with_table += 1
    first, *others = [*tables.values()] or [""]
    if others:
        message = f"has other classes in its header than {first}, so equal values differ in meaning"
        hint = (
            "Put each kind in a folder of its own, and give `convert` both folders. It then joins "
            "their classes by name."
        )
        raise PALETTES_DIFFER.error(others[0], message, hint)
    # An editor drops the table from a file or two. Among many others, it speaks only for its own.
    return table_at(first, "") if 2 * with_table > len(paths) else None


def _require_none_unread(
    search: nearby_tables.Labels, seen: Collection[Seen], labels: LabelSet
) -> None:
    """A preset that has the same colors may give them other names and numbers."""
    presets = values.presets_for(seen) if any(pixel.value is None for pixel in seen) else []
    if presets and (paths := nearby_tables.of_other_types(search)):
        message = f"has color masks, and maskconv cannot read their class table {paths[0]}"
        advice = (
            "Save the table as classes.csv, with the columns name, r, g and b. If the masks have "
            "the published classes instead, run this:"
        )
        answers = [Answer({"palette": preset.path}) for preset in presets]
        raise question(labels.folder.path, message, advice, answers)
    nearby_tables.require_no_workbook(search)


def _require_none_possible(
    search: nearby_tables.Labels, seen: Collection[Seen], labels: LabelSet
) -> None:
    """Any three lines would fit the values 0, 1 and 2, so only the user can tell."""
    stored = _stored(seen)
    if not any(stored):
        return

    def fits(classes: Classes) -> bool:
        if _are_settings(classes) or len(classes) > 3 * len(stored):
            return False
        return any(values.readings(seen, way) for way in (classes, _from_0(classes)))

    for table in nearby_tables.possible_tables(search, fits)[:1]:
        name = relative(table.path or "", search.top)
        message = f"has the list {table.path}, which may name the classes of the masks"
        leaving_out = Answer({"exclude": (*search.left_out, name)})
        advice, answers = _ways_to_count(table, seen)
        advice += " If it is no class table, run the last command:"
        raise question(labels.folder.path, message, advice, [*answers, leaving_out])


def _with_0(
    table: ClassTable, seen: Collection[Seen], labels: LabelSet, options: Opening
) -> ClassTable:
    """`1 deer` and `2 rider` leave 0 for the background, unless they only count the lines."""
    fitting = values.readings(seen, table.classes)
    is_numbered = all(row.id for row in table.classes.rows)
    if not is_numbered or fitting.keys() - {"index"} or options.mapping.reduce_zero_label:
        return table
    if fitting and any(_stored(seen)) and table.classes.background is None:
        message = f"has masks with the value 0, and {table.path} has no class with that number"
        raise question(labels.folder.path, message, *_ways_to_count(table, seen))
    return table._replace(classes=_from_0(table.classes))


def _from_0(classes: Classes) -> Classes:
    if classes.background is not None or any(row.id == 0 for row in classes.rows):
        return classes
    first, *others = add_background(classes).rows
    is_numbered = all(row.id for row in others)
    return replace(classes, rows=(replace(first, id=0 if is_numbered else None), *others))


def _ways_to_count(table: ClassTable, seen: Collection[Seen]) -> tuple[str, list[Answer]]:
    name = table.classes.by_index[0].name
    as_it_is = Answer({"palette": table.path})
    moved = Answer({"palette": table.path, "source": "index", "unlabeled": "background"})
    if not values.readings(seen, table.classes):
        return f"With the first command, 0 is the background and 1 is {name!r}.", [moved]
    advice = f"With the first command, 0 is {name!r}. With the second, 0 is the background."
    return advice, [as_it_is, moved]


def _stored(seen: Collection[Seen]) -> set[int | None]:
    return {pixel.value for pixel in seen} - {DEFAULT_IGNORE}


def _are_settings(classes: Classes) -> bool:
    return any(row.id is not None and _SETTING.search(fold(row.name)) for row in classes.rows)


def _search(labels: LabelSet, paths: Sequence[str], options: Opening) -> nearby_tables.Labels:
    root = labels.folder.root
    left_out = options.selection.exclude
    return nearby_tables.Labels(paths, root, options.table_encoding, options.out, left_out)


def _saved(tables: Iterable[ClassTable]) -> list[ClassTable]:
    return [table for table in tables if os.path.basename(table.path or "") == SAVED_PALETTE]


def _names(table: ClassTable) -> tuple[str, ...]:
    return tuple(fold(row.name) for row in table.classes.by_index)


def _has_names(table: ClassTable) -> bool:
    """A table of only colors has each row's number for its name."""
    rows = table.classes.rows
    return not all(row.color and row.name in (str(row.index), str(row.id)) for row in rows)


def _with_names(tables: list[ClassTable], named: Sequence[ClassTable]) -> list[ClassTable]:
    """The names may be in one file, and their colors in another."""
    with_names = [table for table in named if _has_names(table)]
    without = [table for table in tables if not _has_names(table)]
    if len(with_names) != 1 or len(without) != 1:
        return tables
    table = with_names[0]
    rows = table.classes.rows
    colors = [row.color for row in without[0].classes.rows]
    if table.classes.value_by_color or len(colors) != len(rows):
        return tables
    colored = tuple(replace(row, color=color) for row, color in zip(rows, colors, strict=True))
    return [table._replace(classes=replace(table.classes, rows=colored))]


def _telling_colors(seen: Collection[Seen]) -> set[Color]:
    """Those that no file would hold by chance."""
    return {pixel.color for pixel in seen if pixel.color and len(set(pixel.color)) > 1}


def _fits(seen: Collection[Seen], classes: Classes, speaks_of_classes: bool) -> bool:
    """Whether a file with an unusual name is the masks' table."""
    if _telling_colors(seen).intersection(dict(classes.value_by_color)):
        return True
    if None in _stored(seen) and not classes.value_by_color:
        return classes.background is not None and len(classes.rows) >= len(seen)
    ids = {row.id for row in classes.rows} - {DEFAULT_IGNORE}
    is_numbered = None not in ids
    if not seen or not values.readings(seen, _from_0(classes) if is_numbered else classes):
        return False
    if speaks_of_classes or classes.value_by_color:
        return True
    return not _are_settings(classes) and ids <= _stored(seen)


def _colored(
    tables: Sequence[ClassTable], seen: Collection[Seen], labels: LabelSet
) -> list[ClassTable]:
    """For color masks beside a list of names. No preset may take the place of those names.

    Where nothing says which name has which color, the lists stay without colors.
    """
    colors = {pixel.color for pixel in seen}
    presets = values.presets_for(seen)
    if same := [preset for preset in presets if _agrees(preset, tables[0])]:
        return same[:1]
    # labelme, PaddleSeg and most others paint class n in VOC's color n.
    painted = [_in_voc_colors(table) for table in tables]
    if painted := [
        table for table in painted if colors <= dict(table.classes.value_by_color).keys()
    ]:
        return painted
    if presets and _telling_colors(seen):
        message = f"has color masks, and {tables[0].path} names the classes without their colors"
        advice = (
            "Write each class's color in that file, as in `128 64 128 road`. If the masks have "
            "the published classes instead, run this:"
        )
        answers = [Answer({"palette": preset.path}) for preset in presets]
        raise question(labels.folder.path, message, advice, answers)
    return list(tables)


def _agrees(preset: ClassTable, table: ClassTable) -> bool:
    """The preset also knows the colors that are void. A list may spell a few names otherwise."""
    ours = set(_names(table))
    known = ours.intersection(fold(row.name) for row in preset.classes.rows)
    return 4 * len(known) >= 3 * len(ours) and len(ours) >= len(preset.classes)


def _in_voc_colors(table: ClassTable) -> ClassTable:
    classes = table.classes
    rows = [replace(row, color=voc_color(index)) for index, row in enumerate(classes.by_index)]
    colored = with_colors(rows, ignore_too=classes.ignore_index is not None)
    return table._replace(classes=replace(classes, rows=tuple(colored)))


def _differ_in_colors(tables: Sequence[ClassTable], seen: Collection[Seen]) -> bool:
    by_color = [values.readings(seen, table.classes).get("rgb") for table in tables]
    return len({frozenset(reading.items()) for reading in by_color if reading}) > 1


def _which_table(
    labels: LabelSet,
    tables: Sequence[ClassTable],
    answers: Sequence[Answer],
    presets: Sequence[ClassTable] = (),
) -> Question:
    message = f"has class tables that differ: {some(table.path for table in tables)}"
    advice = f"{_difference(tables)}Name the one to use with --palette."
    for preset in presets:
        advice += f" The masks also fit the published classes, which are --palette {preset.path}."
    return question(labels.folder.path, message, advice, answers)


def _difference(tables: Sequence[ClassTable]) -> str:
    names = [{row.name for row in table.classes.by_index} for table in tables]
    for table, its_names in zip(tables, names, strict=True):
        if more := sorted(its_names - set.intersection(*names)):
            return f"Only {table.path} has {some(map(repr, more))}. "
    if len(set(map(_names, tables))) == 1:
        return "They give the classes other colors. "
    return "They list the classes in another order. "

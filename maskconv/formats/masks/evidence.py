"""How to read masks whose format nobody has named: by what a few of them hold."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maskconv.dataset.image_folders import GLANCE_PIXELS
from maskconv.dataset.items import Item
from maskconv.files.images import read_raster
from maskconv.files.listing import size_of_file
from maskconv.formats.masks import layouts
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.masks.values import stored_values
from maskconv.messages import some
from maskconv.model import Color, LabelError, Rule
from maskconv.options import Decoding
from maskconv.palette.classes import Classes
from maskconv.palette.derived import BLACK, WHITE
from maskconv.palette.loading import SAVED_PALETTE, load_classes
from maskconv.palette.rows import DEFAULT_IGNORE, fold
from maskconv.pixels.lookup import packed_colors, unpack
from maskconv.pixels.runs import count_values, find_runs
from maskconv.rules.log import Log
from maskconv.rules.mask_set import ClassTable
from maskconv.rules.nearby_tables import nearest_tables
from maskconv.runner.mapping import Runner

UNCLEAR_DATASET = Rule(
    "unclear-dataset",
    "error",
    "A folder holds several datasets, or its files can be read in two ways that differ. maskconv "
    "does not guess, and writes nothing. The hint has a command for each choice.",
)

_OPENED = 6
_WAYS = {"index": "as indices", "ids": "as the table's ids", "rgb": "by their colors"}


class Seen(NamedTuple):
    """What some pixels hold."""

    value: int | None  # None in a color image
    color: Color | None


class Verdict(NamedTuple):
    format: str
    table: ClassTable | None = None


def sample(paths: Sequence[str], max_pixels: int) -> set[Seen]:
    """Of a few files. The largest of a hundred is among them, since many masks may be empty."""
    chosen = paths[:: math.ceil(len(paths) / _OPENED) or 1]
    largest = sorted(paths[:: len(paths) // 100 or 1], key=size_of_file)[-1:]
    limit = min(max_pixels, GLANCE_PIXELS)  # A larger mask is opened only if none is smaller.
    seen = {one for path in {*chosen, *largest} for one in _seen_or_nothing(limit, path)}
    return seen or {one for path in largest for one in _seen_or_nothing(max_pixels, path)}


def enough(
    seen: set[Seen], table: ClassTable | None, paths: Sequence[str], max_pixels: int, runner: Runner
) -> set[Seen]:
    """The sample, or what all the files hold where another file could change the verdict."""
    values = {one.value for one in seen}
    if None in values or len(paths) <= _OPENED:
        return seen
    if table is None:
        is_settled = _are_dense({v or 0 for v in values}) and not values <= {0, DEFAULT_IGNORE}
    else:
        fitting = _readings(seen, table.classes)
        is_settled = not (_has_own_ids(table) and fitting.keys() >= {"ids", "index"})
        is_settled = is_settled and not values <= {0}
    if is_settled:
        return seen
    limit = min(max_pixels, GLANCE_PIXELS)
    return seen.union(*runner.map(_seen_or_nothing, limit, paths, "reading"))


def _seen_or_nothing(max_pixels: int, path: str) -> set[Seen]:
    try:
        return _seen_in(path, max_pixels)
    except (LabelError, MemoryError):  # The reader will report it.
        return set()


def _seen_in(path: str, max_pixels: int) -> set[Seen]:
    raster = read_raster(path, max_pixels)
    values = stored_values(raster, Log(Item(path)), checking=True)
    if values is not None and (values.dtype != np.uint8 or raster.bits > 8):
        return {Seen(value, None) for value in count_values(values)}
    pixels, colormap = colors_of(raster, path)
    if values is None:
        rgba = unpack(np.unique(find_runs(packed_colors(pixels, colormap)).values)[:1024])
        return {
            Seen(None, (red, green, blue)) for red, green, blue, alpha in rgba.tolist() if alpha
        }
    shown = {n: [n] * 3 if colormap is None else colormap[n].tolist() for n in count_values(values)}
    return {Seen(n, (color[0], color[1], color[2])) for n, color in shown.items()}


def _readings(seen: Collection[Seen], classes: Classes) -> dict[str, dict[Seen, int]]:
    """Those that fit every pixel, the likeliest first."""
    indices = classes.value_by_index
    has_ids = any(row.id is not None for row in classes.rows)
    tables: dict[str, Callable[[Seen], int | None]] = {
        "ids": lambda one: classes.value_by_id.get(one.value) if has_ids else None,  # type: ignore[arg-type]
        "index": lambda one: indices.get(one.value),  # type: ignore[arg-type]
        "rgb": lambda one: dict(classes.value_by_color).get(one.color),  # type: ignore[arg-type]
    }
    # A palette PNG may number its colors anew in a file that was not opened.
    has_colors = any(one.color and len(set(one.color)) > 1 for one in seen)
    fitting = {}
    for name in ("rgb", "ids", "index") if has_colors else tables:
        values = {one: value for one in seen if (value := tables[name](one)) is not None}
        if len(values) == len(seen):
            fitting[name] = values
    if len(fitting) > 1 and {one.value for one in seen} <= {0, DEFAULT_IGNORE}:
        # The table says what 255 is, so it is not the ignore value.
        fitting = {n: v for n, v in fitting.items() if DEFAULT_IGNORE not in v.values()} or fitting
    if "ids" in fitting and all(n == value for n, value in classes.value_by_id.items()):
        fitting = {"index" if name == "ids" else name: values for name, values in fitting.items()}
    return fitting


def by_table(seen: Collection[Seen], table: ClassTable, again: Sequence[str]) -> Verdict:
    """`again` is the command so far, for the question that two readings lead to."""
    fitting = _readings(seen, table.classes)
    first = next(iter(fitting.values()), None)
    if any(values != first for values in fitting.values()):
        ways = " and ".join(_WAYS[name] for name in fitting)
        hint = "Run the command that says how these masks store their classes:"
        commands = [(*again, "--from", name) for name in fitting]
        message = f"its masks fit {table.path or 'the palette'} {ways}, with different results"
        raise UNCLEAR_DATASET.error(again[1], message, hint, commands=commands)
    if fitting:
        return Verdict(next(iter(fitting)), table)
    # Nothing fits. The reader that comes nearest names the pixels at fault.
    if any(one.value is None for one in seen):
        return Verdict("rgb", table)
    return Verdict("ids" if _has_own_ids(table) else "index", table)


def _has_own_ids(table: ClassTable) -> bool:
    return any(n != value for n, value in table.classes.value_by_id.items())


def suits_a_trainer(seen: Collection[Seen], table: ClassTable) -> bool:
    """Whether the masks are its indices, or its colors. Raw ids say nothing about the indices."""
    return not _has_own_ids(table) or bool(_readings(seen, table.classes).keys() - {"ids"})


def table_beside(
    seen: Collection[Seen], paths: Sequence[str], top: str, decoding: Decoding
) -> ClassTable | None:
    """Raises LabelError where several are as near, and differ."""
    tables = nearest_tables(paths, top, decoding.encoding)
    if any(one.value is None for one in seen):
        tables = [table for table in tables if table.classes.value_by_color]
    if not tables and (name := layouts.voc_table(paths)):
        tables = [ClassTable(load_classes(name, decoding.encoding), name)]
    saved = [table for table in tables if os.path.basename(table.path or "") == SAVED_PALETTE]
    tables = saved or [table for table in tables if _readings(seen, table.classes)] or tables
    if len({tuple(fold(row.name) for row in table.classes.by_index) for table in tables}) > 1:
        message = f"has class tables that differ: {some(table.path for table in tables)}"
        hint = f"{_difference(tables)}Name the one to use with --palette."
        if len(seen) > 3:
            for _, name in _presets_with_colors(seen):
                hint += f" The masks also fit the published classes, which are --palette {name}."
        raise UNCLEAR_DATASET.error(top, message, hint)
    return max(tables, key=lambda table: len(table.classes.value_by_color), default=None)


def _presets_with_colors(seen: Collection[Seen]) -> Iterator[ClassTable]:
    for name in ("voc", "cityscapes", "camvid"):
        if "rgb" in _readings(seen, classes := load_classes(name, "")):
            yield ClassTable(classes, name)


def _difference(tables: Sequence[ClassTable]) -> str:
    names = [{row.name for row in table.classes.by_index} for table in tables]
    for table, own in zip(tables, names, strict=True):
        if more := sorted(own - set.intersection(*names)):
            return f"Only {table.path} has {some(map(repr, more))}. "
    return "They list the classes in another order. "


def without_table(seen: Collection[Seen], again: Sequence[str]) -> Verdict:
    colors = {one.color for one in seen}
    if WHITE in colors and colors <= {BLACK, WHITE}:
        return Verdict("rgb", ClassTable(load_classes("binary", ""), "binary"))
    values = {one.value for one in seen if one.value is not None}
    if len(values) < len(seen):  # Colors, or palette PNGs that give one value different colors.
        return Verdict("rgb", next(_presets_with_colors(seen), None) if len(colors) > 2 else None)
    if not _are_dense(values):
        hint = (
            "The first command numbers the classes from 0 without gaps. The second keeps every "
            "value, and so has classes that never occur:"
        )
        commands = [(*again, "--from", "ids"), (*again, "--from", "index")]
        message = f"its masks hold {some(sorted(values), 10)}, which may be ids or indices"
        raise UNCLEAR_DATASET.error(again[1], message, hint, commands=commands)
    return Verdict("ids" if min(values, default=0) < 0 else "index")


def are_indices(seen: Collection[Seen]) -> bool:
    values = {one.value or 0 for one in seen}
    return _are_dense(values) and min(values, default=0) >= 0 and values != {0, DEFAULT_IGNORE}


def _are_dense(values: Collection[int]) -> bool:
    classes = [value for value in values if value >= 0 and value != DEFAULT_IGNORE]
    return max(classes, default=0) < min(DEFAULT_IGNORE, max(28, 3 * len(classes)))

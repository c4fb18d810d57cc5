"""What the values of masks mean: indices, ids or colors, and by which table."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from maskconv.dataset.image_folders import GLANCE_PIXELS
from maskconv.files.images import read_raster
from maskconv.files.listing import size_of_file
from maskconv.formats.masks.meaning import Seen, fitting_readings, seen_in
from maskconv.messages import some
from maskconv.model import LabelError
from maskconv.opening.questions import Answer, question
from maskconv.palette.classes import Classes
from maskconv.palette.derived import BLACK, WHITE
from maskconv.palette.loading import load_classes
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.rules.color_advice import presets_with
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner

_OPENED = 6
_WAYS = {"index": "as indices", "ids": "as the table's ids", "rgb": "by their colors"}


class Meaning(NamedTuple):
    format: str
    table: ClassTable | None = None
    is_guessed: bool = False  # The table is a preset that merely fits the pixels.


def sample(paths: Sequence[str], max_pixels: int) -> set[Seen]:
    """Of a few files. The largest of a hundred is among them, since many masks may be empty."""
    chosen = paths[:: math.ceil(len(paths) / _OPENED) or 1]
    largest = sorted(paths[:: len(paths) // 100 or 1], key=size_of_file)[-1:]
    limit = min(max_pixels, GLANCE_PIXELS)  # A larger mask is opened only if none is smaller.
    seen = {pixel for path in {*chosen, *largest} for pixel in _seen_or_nothing(limit, path)}
    return seen or {pixel for path in largest for pixel in _seen_or_nothing(max_pixels, path)}


def enough(
    seen: set[Seen], table: ClassTable | None, paths: Sequence[str], max_pixels: int, runner: Runner
) -> set[Seen]:
    """The sample, or what all the files hold where another file could change the meaning."""
    values = {pixel.value for pixel in seen}
    if None in values or len(paths) <= _OPENED:
        return seen
    if table is None:
        is_settled = _are_dense({v or 0 for v in values}) and not values <= {0, DEFAULT_IGNORE}
    else:
        fitting = readings(seen, table.classes)
        is_settled = not (_has_own_ids(table) and fitting.keys() >= {"ids", "index"})
        is_settled = is_settled and not values <= {0}
    if is_settled:
        return seen
    limit = min(max_pixels, GLANCE_PIXELS)
    return seen.union(*runner.map(_seen_or_nothing, limit, paths, "reading"))


def _seen_or_nothing(max_pixels: int, path: str) -> set[Seen]:
    try:
        return _seen_in_file(path, max_pixels)
    except (LabelError, MemoryError):  # The reader will report it.
        return set()


def _seen_in_file(path: str, max_pixels: int) -> set[Seen]:
    return seen_in(read_raster(path, max_pixels), path)


def readings(seen: Collection[Seen], classes: Classes) -> dict[str, dict[Seen, int]]:
    """Those that fit, without the ones that the table itself rules out."""
    fitting = fitting_readings(seen, classes)
    if len(fitting) > 1 and {pixel.value for pixel in seen} <= {0, DEFAULT_IGNORE}:
        # The table says what 255 is, so it is not the ignore value.
        fitting = {n: v for n, v in fitting.items() if DEFAULT_IGNORE not in v.values()} or fitting
    if "ids" in fitting and all(n == value for n, value in classes.value_by_id.items()):
        fitting = {"index" if name == "ids" else name: values for name, values in fitting.items()}
    return fitting


def by_table(seen: Collection[Seen], table: ClassTable, path: str) -> Meaning:
    fitting = readings(seen, table.classes)
    first = next(iter(fitting.values()), None)
    if any(values != first for values in fitting.values()):
        ways = " and ".join(_WAYS[name] for name in fitting)
        advice = "Run the command that says how these masks store their classes:"
        message = f"its masks fit {table.path or 'the palette'} {ways}, with different results"
        raise question(path, message, advice, [Answer({"source": name}) for name in fitting])
    if fitting:
        return Meaning(next(iter(fitting)), table)
    # Nothing fits. The reader that comes nearest names the pixels at fault.
    if any(pixel.value is None for pixel in seen):
        return Meaning("rgb", table)
    return Meaning("ids" if _has_own_ids(table) else "index", table)


def _has_own_ids(table: ClassTable) -> bool:
    return any(n != value for n, value in table.classes.value_by_id.items())


def presets_for(seen: Collection[Seen]) -> list[ClassTable]:
    colors = {pixel.color for pixel in seen}
    return [] if None in colors else presets_with(colors)  # type: ignore[arg-type]


def by_colors(seen: Collection[Seen]) -> Meaning:
    """With the preset that has these colors, if one does."""
    tables = presets_for(seen)
    if _is_black_and_white(seen):
        tables = [ClassTable(load_classes("binary", ""), "binary")]
    return Meaning("rgb", next(iter(tables), None), is_guessed=True)


def _is_black_and_white(seen: Collection[Seen]) -> bool:
    colors = {pixel.color for pixel in seen}
    return WHITE in colors and colors <= {BLACK, WHITE}


def without_table(seen: Collection[Seen], path: str) -> Meaning:
    if _is_black_and_white(seen):
        return by_colors(seen)
    values = {pixel.value for pixel in seen if pixel.value is not None}
    if len(values) < len(seen):  # Colors, or palette PNGs that give one value different colors.
        return by_colors(seen)
    if not _are_dense(values):
        advice = (
            "The first command numbers the classes from 0 without gaps. The second keeps every "
            "value, and so has classes that never occur:"
        )
        message = f"its masks hold {some(sorted(values), 10)}, which may be ids or indices"
        answers = [Answer({"source": "ids"}), Answer({"source": "index"})]
        raise question(path, message, advice, answers)
    return Meaning("ids" if min(values, default=0) < 0 else "index")


def are_indices(seen: Collection[Seen]) -> bool:
    values = {pixel.value or 0 for pixel in seen}
    return _are_dense(values) and min(values, default=0) >= 0 and values != {0, DEFAULT_IGNORE}


def _are_dense(values: Collection[int]) -> bool:
    classes = [value for value in values if value >= 0 and value != DEFAULT_IGNORE]
    return max(classes, default=0) < min(DEFAULT_IGNORE, max(28, 3 * len(classes)))

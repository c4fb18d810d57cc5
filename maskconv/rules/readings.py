"""What the values of a set of masks may stand for, by them and by the files' names."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from maskconv.files.listing import split_suffix
from maskconv.messages import some
from maskconv.model import IGNORE, Color
from maskconv.palette.derived import BLACK, VOID_COLOR, voc_color
from maskconv.rules.mask_set import MaskSet, Values
from maskconv.rules.masks import brightness

Moves = dict[int, int]  # the index, or IGNORE, of each value that is not its own index

_PRIMARIES: tuple[Color, ...] = (BLACK, (255, 0, 0), (0, 255, 0), (0, 0, 255))
_DARKEST_GRAY = 29  # The brightness of pure blue. A lower value is more likely a class.
_VOC_CLASSES = 21


class Reading(NamedTuple):
    files: list[str]
    moves: Moves
    doubt: str = ""  # why another reading fits as well


def has_one_foreground(masks: MaskSet, files: Sequence[str]) -> bool:
    """Whether white in these files can only be class 1."""
    if masks.num_classes is not None:
        return masks.num_classes <= 2
    others = masks.without([*files, *masks.blended]).values() - {0, 1, 255}
    many_classes = any(len(table.classes) > 2 for table in masks.tables)
    return not (others or many_classes or masks.colored or class_words(files))


def as_brightness(masks: MaskSet) -> Reading | None:
    """Values that are the brightness of a class table's colors, VOC's, or red, green and blue."""
    by_table = [
        reading
        for table in masks.tables
        if (reading := _by_colors(masks, ((r.color, r.index) for r in table.classes.rows)))
    ]
    if any(reading.moves != by_table[0].moves for reading in by_table):
        return by_table[0]._replace(doubt="The class tables beside the masks differ in order.")
    if by_table:
        return by_table[0]
    voc = [voc_color(index) for index in range(_VOC_CLASSES)]
    for colors in (voc, _PRIMARIES):
        number = masks.num_classes or _fewest_classes(masks, colors)
        entries = [*zip(colors, range(number), strict=False), (VOID_COLOR, IGNORE)]
        if reading := _by_colors(masks, entries):
            return reading._replace(doubt=reading.doubt or _guessed(masks, reading, colors is voc))
    return None


def _fewest_classes(masks: MaskSet, colors: Sequence[Color]) -> int:
    grays = [brightness(color) for color in colors]
    indices = [grays.index(value) if value in grays else value for value in masks.values()]
    return max((index for index in indices if index < _DARKEST_GRAY), default=0) + 1


def _by_colors(masks: MaskSet, rows: Iterable[tuple[Color | None, int | None]]) -> Reading | None:
    meanings: dict[int, set[int]] = {}
    for color, index in rows:
        if color is not None and index is not None:
            meanings.setdefault(brightness(color), set()).add(index)
    changed = {gray for gray, indices in meanings.items() if indices != {gray}}
    limit = masks.num_classes or _DARKEST_GRAY

    def fits(values: Values) -> bool:
        return values - {masks.ignore_index} <= meanings.keys() and not values.isdisjoint(changed)

    def is_sure(values: Values) -> bool:
        return fits(values) and max(values - {masks.ignore_index, 255}, default=0) >= limit

    sure = {value for values in masks.paths if is_sure(values) for value in values}
    if max(sure - {masks.ignore_index, 255}, default=0) < _DARKEST_GRAY:
        return None
    unexplained = {v for v in masks.values() - meanings.keys() if v >= limit} & masks.areas
    if unexplained and (masks.num_classes is None or as_ids(masks)):
        return None
    moves = {gray: min(meanings[gray]) for gray in sorted(sure & changed)}
    doubt = ""
    if shared := [gray for gray in moves if len(meanings[gray]) > 1]:
        doubt = f"The colors of several classes have the brightness {some(shared)}."
    elif unexplained:
        doubt = f"Other masks hold {some(sorted(unexplained))}, which these colors do not explain."
    elif either := masks.where(lambda values: fits(values) and not is_sure(values)):
        doubt = f"The values in {some(either, 3)} may be either brightness or indices."
    return Reading(masks.where(is_sure), moves, doubt)


def _guessed(masks: MaskSet, reading: Reading, is_voc: bool) -> str:
    """Without a table, the doubt about the order. One value can match a color by chance."""
    indices = sorted(set(reading.moves.values()) - {IGNORE})
    # Two may as well, when any of VOC's 20 colors would do.
    needed = 2 if masks.num_classes or max(indices, default=0) <= 3 else 3
    if is_voc and not masks.tables and (len(indices) >= needed or indices == [1]):
        return ""
    by_rank = as_ids(masks)
    if by_rank and not by_rank.doubt and by_rank.moves == reading.moves:
        return ""
    return "The masks do not say which color is which class. Add --palette with your class table."


def as_ids(masks: MaskSet) -> Reading | None:
    """The ids of a class table, or as many values as there are classes, in rising order."""
    number = masks.num_classes
    values = sorted(masks.values())
    bad = masks.bad(values)
    if number is None or number < 2 or not bad or bad == [255] or values[0] < 0:
        return None
    ids = [{row.id: row.index for row in table.classes.rows} for table in masks.tables]
    index_of = next((table for table in ids if table.keys() >= set(values)), None)
    listed = index_of is not None
    if index_of is None:
        has_white = any(255 in held for held in masks.paths)
        if masks.ignore_index == 255 and has_white and _are_steps([*values, 255], number):
            values.append(255)
        if len(values) != number:
            return None
        index_of = {value: index for index, value in enumerate(values)}
    moves = {value: n for value in values if (n := index_of[value]) is not None and n != value}
    if not moves or max(moves.values()) >= number:
        return None
    files = masks.where(lambda held: not held.isdisjoint(moves))
    return Reading(files, moves, _id_doubt(masks, moves, listed=listed))


def _are_steps(values: Sequence[int], number: int) -> bool:
    """As 0, 128 and 255 are. After other values, 255 is more likely void than a class."""
    step = 255 / (number - 1)
    return len(values) == number and all(abs(v - n * step) < 2 for n, v in enumerate(values))


def _id_doubt(masks: MaskSet, moves: Moves, *, listed: bool) -> str:
    if either := masks.where(lambda held: not masks.bad(held) and held & moves.keys() - {255}):
        return f"The values in {some(either, 3)} may be either ids or indices."
    if listed:
        return ""
    if few := sorted(set(masks.bad(moves)) - masks.areas):
        return (
            f"So few {masks.unit}s hold {some(few)} that they may be either a class or stray "
            f"{masks.unit}s."
        )
    faulty = {value for held in masks.paths if masks.bad(held) for value in held}
    if apart := sorted(masks.values() - faulty):
        return f"The masks with {some(apart)} may number the classes in another way than these."
    if masks.num_classes == 2:
        return ""
    if masks.tables or masks.colored:
        return "The values may not rise in the same order as your classes."
    if 255 in moves and masks.ignore_index != 255 and not _are_steps([0, *moves], len(moves) + 1):
        return "255 may be either a class or void."
    return ""


def may_hold_ids(rest: MaskSet, of_streets: bool, trained: Collection[int | None]) -> list[str]:
    """Among masks whose values are all in range, those that read as a dataset's ids too."""
    if not of_streets:  # Up to 11, COCO's id and index are the same.
        return rest.where(lambda held: max(held - {rest.ignore_index}, default=0) > 11)
    # Cityscapes' ids never include 255, and most of what they label is a class.
    return rest.where(
        lambda held: 255 not in held and 2 * len(held.intersection(trained)) >= len(held - {0}) > 0
    )


_SPLITS = ("train", "val", "test")


def class_words(paths: Sequence[str]) -> list[str]:
    """`kidney` and `liver`, where several photos have a file for each, by name or by folder."""
    words_at: dict[tuple[tuple[str, ...], tuple[str, ...]], set[str]] = {}
    for path in paths:
        words = tuple(re.split(r"[\\/_. -]", split_suffix(path)[0]))
        for place, word in enumerate(words):
            is_name = word.isalpha() and (len(word) > 2 or not word.isascii())
            if is_name and not word.casefold().startswith(_SPLITS):
                words_at.setdefault((words[:place], words[place + 1 :]), set()).add(word)
    uses = Counter(word for words in words_at.values() if len(words) > 1 for word in words)
    repeated = sorted(word for word, times in uses.items() if times > 1)
    return repeated if len(repeated) > 1 else []


def one_file_for_each_class(words: Sequence[str]) -> str:
    return (
        f"This looks like one file for each class ({some(words)}), so turning 255 into 1 would "
        "make them all one class. Combine the files of each photo into one mask, with another "
        "index for each class. If there really is one class, add --num-classes 2."
    )


def are_label_ids(paths: Sequence[str]) -> bool:
    """Whether they are named as Cityscapes names its raw ids."""
    return any("labelids" in os.path.basename(path).casefold() for path in paths)

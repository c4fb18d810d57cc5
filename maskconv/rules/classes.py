"""How the classes are spread over a set, its splits, and its files' own palettes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from maskconv.messages import count, some
from maskconv.model import ClassStats, Color, Convert, Finding, Fix, Rule, Safety
from maskconv.palette.classes import Classes
from maskconv.palette.derived import index_rows
from maskconv.palette.rows import fold, is_background
from maskconv.rules.color_advice import UNKNOWN_ORDER, table_for
from maskconv.rules.mask_set import ClassTable, MaskSet

EMPTY_CLASS = Rule(
    "empty-class",
    "warning",
    "A class has no pixels in the whole set. The model cannot learn it, and its IoU of 0 or NaN "
    "drags the mean down. Perhaps `num_classes` is too large.",
)
ID_GAPS = Rule(
    "id-gaps",
    "warning",
    "The masks hold values such as 0, 1 and 7, with a gap between them. Either some classes do "
    "not occur here, or the values are ids that need new numbers. Give the number of classes to "
    "find out which.",
)
CLASS_MISSING_FROM_SPLIT = Rule(
    "class-missing-from-split",
    "warning",
    "A class occurs in one split and not in another, so it is either never learned or never "
    "measured.",
)
PALETTES_DIFFER = Rule(
    "palettes-differ",
    "error",
    "Palette PNGs give one color different indices. Image editors order each file's palette anew, "
    "so the masks look alike while their classes are shuffled. This is only a warning if an index "
    "only changes color. It is also an error if folders that are checked together each have a "
    "`palette.yml`, and these list different classes.",
)


def _names(rows: Sequence[ClassStats]) -> str:
    return some((f"{row.name!r} (index {row.index})" for row in rows), 10)


def check_empty(rows: Sequence[ClassStats], path: str, unit: str = "pixel") -> Iterator[Finding]:
    if empty := [row for row in rows if not row.files]:
        hint = "Add examples, or remove the class and lower num_classes."
        yield EMPTY_CLASS.at(path, f"no file has {unit}s of {_names(empty)}", hint)


def gaps_in(values: Collection[int]) -> list[int]:
    return [value for value in range(min(256, max(values, default=0))) if value not in values]


def check_gaps(masks: MaskSet, path: str) -> Iterator[Finding]:
    """Renumbering would shift the classes after an absent one, so this has no fix."""
    values = masks.values()
    if missing := gaps_in(values):
        message = f"the masks hold {some(sorted(values), 10)}, but not {some(missing)}"
        hint = (
            "Either some classes do not occur here, or the values are ids. Check again with "
            f"--num-classes. If you have {len(values)} classes, that gives a command to renumber."
        )
        if table := next((t for t in masks.tables if len(t.classes) > max(values)), None):
            hint = (
                f"{table.path} lists {count(len(table.classes), 'class')}, so the masks seem to be "
                "right, and some classes do not occur here. Give that file as --palette."
            )
        yield ID_GAPS.at(path, message, hint)


def check_splits(
    rows: Sequence[ClassStats], present: Mapping[str, Collection[int]], path: str
) -> Iterator[Finding]:
    """`present` has the indices of the rows that occur in each split."""
    anywhere = {index for indices in present.values() for index in indices}
    lacks = [
        f"{split} has no {_names(missing)}"
        for split, indices in present.items()
        if indices and (missing := [r for r in rows if r.index in anywhere.difference(indices)])
    ]
    if lacks:
        hint = "Move examples between the splits, or label more."
        yield CLASS_MISSING_FROM_SPLIT.at(path, "; ".join(lacks), hint)


def check_palettes(masks: MaskSet) -> Iterator[Finding]:
    """The commonest palette is taken to be the right one."""
    paths = masks.palettes
    color_of: dict[int, tuple[bytes, str]] = {}
    values_of: dict[bytes, set[int]] = {}
    shuffled = []
    recolored = []
    for colors, group in sorted(paths.items(), key=lambda entry: (-len(entry[1]), entry[1][0])):
        clashes = [(v, c) for v, c in colors if color_of.get(v, (c,))[0] != c]
        moved = [(v, c) for v, c in colors if v not in values_of.get(c, {v})]
        if moved and clashes:
            value, color = moved[0]
            other = min(values_of[color])
            message = f"stores {tuple(color)} as {value}, and {color_of[other][1]} as {other}"
            shuffled.append((message, group))
        elif clashes:
            value, color = clashes[0]
            other_color, path = color_of[value]
            message = f"shows {value} as {tuple(color)}, and {path} as {tuple(other_color)}"
            recolored.append((message, group))
        else:
            for value, color in colors:
                color_of.setdefault(value, (color, group[0]))
                values_of.setdefault(color, set()).add(value)
    if recolored:
        files = [path for _, group in recolored for path in group]
        hint = (
            "If the indices are what counts, nothing needs to change. If the colors are, convert "
            "all of the masks with `maskconv rgb2index` and your class table."
        )
        yield PALETTES_DIFFER.at(files[0], recolored[0][0], hint, as_warning=True, files=files)
    if shuffled:
        yield _shuffled(masks, shuffled[0][0], [path for _, group in shuffled for path in group])


def _shuffled(masks: MaskSet, message: str, odd: list[str]) -> Finding:
    def rgb(color: bytes) -> Color:
        return color[0], color[1], color[2]

    table = table_for(masks, {rgb(color) for colors in masks.palettes for _, color in colors})
    if table is None:
        return PALETTES_DIFFER.at(odd[0], message, UNKNOWN_ORDER, files=odd)
    value_of = dict(table.classes.value_by_color)
    files = sorted(
        path
        for colors, group in masks.palettes.items()
        if any(value_of[rgb(color)] != value for value, color in colors)
        for path in group
    )
    hint = f"If the colors are what counts, convert by color with {table.path}."
    fix = Fix(Convert("rgb", "index", palette=table.path), tuple(files), Safety.UNSAFE)
    return PALETTES_DIFFER.at(odd[0], message, hint, files=files, fix=fix)


def check_tables(tables: Sequence[ClassTable]) -> Iterator[Finding]:
    """The palettes of folders that are checked together, the one with the most classes first."""
    first = tables[0]
    for other in tables[1:]:
        if difference := _difference(other.classes, first.classes):
            hint = (
                "The same value means different things in the two folders, so they cannot be "
                "trained together. Convert both from their originals with one --palette. If they "
                "are separate datasets, check each by itself."
            )
            message = f"has {difference[0]}, and {first.path} has {difference[1]}"
            yield PALETTES_DIFFER.at(other.path or "", message, hint)


def _difference(fewer: Classes, more: Classes) -> tuple[str, str] | None:
    # Unnamed classes end at the highest value that a folder happens to hold.
    unnamed = [row.name for row in fewer.by_index] == [row.name for row in index_rows(len(fewer))]
    if len(fewer) != len(more) and not unnamed:
        return count(len(fewer), "class"), count(len(more), "class")
    for first, other in zip(fewer.by_index, more.by_index, strict=False):
        both_background = is_background(first.name) and is_background(other.name)
        if fold(first.name) != fold(other.name) and not both_background and not unnamed:
            return f"{first.name!r} at index {first.index}", repr(other.name)
    if fewer.ignore_index != more.ignore_index:
        return f"the ignore value {fewer.ignore_index}", str(more.ignore_index)
    return None

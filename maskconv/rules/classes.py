"""How the classes are spread over a set, its splits, and its files' own palettes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from maskconv.model import ClassStats, Finding, Rule
from maskconv.phrases import some
from maskconv.rules.mends import THEN_REPLACE, by_color, renumbering, scope

EMPTY_CLASS = Rule(
    "empty-class",
    "warning",
    "A class has no pixels in the whole set. The model cannot learn it, and its IoU of 0 or NaN "
    "drags the mean down. Perhaps `num_classes` is too large.",
)
ID_GAPS = Rule(
    "id-gaps",
    "warning",
    "With no class count given, the masks' values are not 0 to N-1. Either some classes do not "
    "occur here, or the values are ids that need renumbering.",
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
    "Palette PNGs give one color different indices. Image editors order each file's palette "
    "anew, so the masks look alike while their classes are shuffled. A warning where an index "
    "only changes color.",
)

FileColors = tuple[tuple[int, bytes], ...]  # each value in use, with its color


def _names(rows: Sequence[ClassStats]) -> str:
    return some((f"{row.name!r} (index {row.index})" for row in rows), 10)


def check_empty(rows: Sequence[ClassStats], path: str) -> Iterator[Finding]:
    if empty := [row for row in rows if not row.files]:
        hint = "Add examples, or remove the class and lower num_classes."
        yield EMPTY_CLASS.at(path, f"no file has pixels of {_names(empty)}", hint)


def check_gaps(values: Collection[int], path: str, *, densely: bool) -> Iterator[Finding]:
    if missing := [
        value for value in range(min(256, max(values, default=0))) if value not in values
    ]:
        message = f"the masks hold {some(sorted(values), 10)}, but not {some(missing)}"
        hint = "If classes are merely absent, give --num-classes. Else these are ids. "
        yield ID_GAPS.at(path, message, hint + renumbering(path, densely=densely))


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


def check_palettes(paths: Mapping[FileColors, list[str]], palette: str | None) -> Iterator[Finding]:
    """The commonest palette is taken to be the right one."""
    color_of: dict[int, tuple[bytes, str]] = {}
    values_of: dict[bytes, set[int]] = {}
    odd: dict[bool, list[tuple[str, list[str]]]] = {True: [], False: []}
    for colors, group in sorted(paths.items(), key=lambda entry: (-len(entry[1]), entry[1][0])):
        clashes = [(v, c) for v, c in colors if color_of.get(v, (c,))[0] != c]
        moved = [(v, c) for v, c in colors if v not in values_of.get(c, {v})]
        if moved and clashes:
            value, color = moved[0]
            other = min(values_of[color])
            message = f"stores {tuple(color)} as {value}, and {color_of[other][1]} as {other}"
            odd[False].append((message, group))
        elif clashes:
            value, color = clashes[0]
            other_color, path = color_of[value]
            message = f"shows {value} as {tuple(color)}, and {path} as {tuple(other_color)}"
            odd[True].append((message, group))
        else:
            for value, color in colors:
                color_of.setdefault(value, (color, group[0]))
                values_of.setdefault(color, set()).add(value)
    for mild, entries in odd.items():
        if entries:
            files = [path for _, group in entries for path in group]
            everything = scope([path for group in paths.values() for path in group])
            hint = f"If the colors are what counts, convert by color, {THEN_REPLACE}"
            hint += by_color(scope(files) if palette else everything, palette)
            yield PALETTES_DIFFER.at(files[0], entries[0][0], hint, mild=mild, files=files)

"""Which palette converts the color masks and JPEGs of a set, if the set tells."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from maskconv.messages import some
from maskconv.model import Color, Convert, Fix, Safety
from maskconv.palette.classes import from_rows
from maskconv.palette.derived import BLACK, VOID_COLOR, WHITE, voc_color
from maskconv.palette.presets import PRESETS
from maskconv.pixels.repair import DRIFT
from maskconv.rules.mask_set import ClassTable, MaskSet, Paints
from maskconv.rules.readings import has_one_foreground

_NOISE = 48  # JPEG moves a value near an edge by about this much.
_EXPORT = "Export it again as PNG if you can."
UNKNOWN_ORDER = (
    "The masks do not say which color is which class. If you have a class table with these "
    "colors, check again with --palette. If not, create one with `maskconv palette`, give each "
    "color its class's index there, and convert with `maskconv rgb2index`."
)


class Advice(NamedTuple):
    text: str
    fix: Fix | None = None


def for_color_masks(masks: MaskSet) -> dict[str, Advice]:
    """By path. One palette serves all, so that a color gets one index in every file."""
    advice = {
        path: Advice(
            f"This looks like {paints.packing}. No palette converts it. Use the dataset's "
            "semantic masks, or its own tool to make them."
        )
        for path, paints in masks.colored.items()
        if paints.packing
    }
    rest = {path: paints for path, paints in masks.colored.items() if path not in advice}
    exact = {path: paints.colors for path, paints in rest.items() if paints.colors}
    for path in rest.keys() - exact.keys():
        advice[path] = Advice(
            "It has transparency or very many colors. If it is a photo, leave it out with "
            "--exclude. If it is a mask, convert it with `maskconv rgb2index` and your class "
            "table. Add --unknown repair if its edges are blurred."
        )
    if exact:
        advice |= _by_color(masks, exact)
    return advice


def _by_color(masks: MaskSet, held: Mapping[str, frozenset[Color]]) -> dict[str, Advice]:
    colors = frozenset[Color]().union(*held.values())
    if table := table_for(masks, colors):
        fix = Fix(Convert("rgb", "index", palette=table.path), tuple(sorted(held)), Safety.SAFE)
        return dict.fromkeys(held, Advice(f"Its colors are those of {_title(table)}.", fix))
    for table in masks.tables:
        if table.classes.value_by_color and not _values(table, colors):
            return _for_lacking_table(table, held)
    return dict.fromkeys(held, _without_table(masks, held, colors))


def _for_lacking_table(
    table: ClassTable, held: Mapping[str, frozenset[Color]]
) -> dict[str, Advice]:
    """No mask gets a fix: one that fits the table may have the others' fault all the same."""
    name = table.path or "the palette"
    known = dict(table.classes.value_by_color).keys()
    odd = sorted(path for path, colors in held.items() if not known >= colors)
    advice = dict.fromkeys(
        held,
        Advice(
            f"Its colors are in {name}, but those of {some(odd, 3)} are not. Settle that first, "
            "then check again to get a command."
        ),
    )
    swapped = [path for path in odd if known >= {color[::-1] for color in held[path]}]
    hint = (
        f"Its colors are those of {name} with red and blue exchanged. If OpenCV wrote your masks, "
        "convert all of those with `maskconv rgb2index --order bgr`. If these colors are other "
        "classes, add them to the table instead."
    )
    advice |= dict.fromkeys(swapped, Advice(hint))
    lacking = sorted(set(odd).difference(swapped))
    missing = sorted({color for path in lacking for color in held[path]} - known)
    hint = (
        f"{table.path or 'The palette'} lacks {some(missing, 4)}. Add the colors that are "
        "classes, and convert the color masks with `maskconv rgb2index`."
    )
    return advice | dict.fromkeys(lacking, Advice(hint))


def _without_table(
    masks: MaskSet, held: Mapping[str, frozenset[Color]], colors: frozenset[Color]
) -> Advice:
    files = sorted(held)
    if len(rivals := [table.path for table in masks.tables if _values(table, colors)]) > 1:
        return Advice(
            f"Several tables have these colors, with different indices: {some(rivals)}. Check "
            "again with the one that you train with as --palette."
        )
    sample = next((path for path in files if held[path] == colors), None)
    # With one color on black there is no order to get wrong.
    if sample and len(colors) == 2 and BLACK in colors and VOID_COLOR not in colors:
        alone = masks.num_classes is None and not masks.values() - {0} and not masks.tables
        if (masks.num_classes == 2 or alone) and max(max(colors)) > _NOISE:
            fix = Fix(Convert("rgb", "index", palette_from=sample), tuple(files), Safety.SAFE)
            hint = f"Black becomes 0, and {max(colors)} becomes 1."
            return Advice(hint, fix)
    return Advice(UNKNOWN_ORDER)


def _title(table: ClassTable) -> str:
    return f"the preset `{table.path}`" if table.path in PRESETS else str(table.path)


def table_for(masks: MaskSet, colors: Collection[Color]) -> ClassTable | None:
    """A table that can be named and has all these colors, unless another reads them otherwise."""
    own = [table for table in masks.tables if _values(table, colors)]
    has_colors = any(table.classes.value_by_color for table in masks.tables)
    presets = [table for table in _presets(masks, colors) if own or not has_colors]
    meanings = [_values(table, colors) for table in own or presets]
    if not meanings or any(other != meanings[0] for other in meanings):
        return None
    same = (table for table in (*own, *presets) if _values(table, colors) == meanings[0])
    table = next((table for table in same if table.path), None)
    return table if table and not masks.bad(meanings[0].values()) else None


def _values(table: ClassTable, colors: Collection[Color]) -> dict[Color, int]:
    """Empty unless the table has every one of the colors."""
    known = dict(table.classes.value_by_color)
    return {color: known[color] for color in colors} if known.keys() >= set(colors) else {}


def presets_with(colors: Collection[Color]) -> list[ClassTable]:
    """A color or two can match by chance: pure red is Cityscapes' rider."""
    telling = set(colors) - {BLACK}
    is_likely = {
        "voc": len(telling) > 1 or telling == {(128, 0, 0)},
        "cityscapes": len(telling) > 2,
        "camvid": len(telling) > 2,
    }
    tables = (ClassTable(from_rows(PRESETS[name]()), name) for name in is_likely if is_likely[name])
    return [table for table in tables if _values(table, colors)]


def _presets(masks: MaskSet, colors: Collection[Color]) -> Iterator[ClassTable]:
    """The first that nothing else in the set speaks against."""
    shown = {(tuple(color), value) for entries in masks.palettes for value, color in entries}
    last_names = {table.classes.by_index[-1].name.casefold() for table in masks.tables}
    for table in presets_with(colors):
        values = _values(table, colors)
        # Tools give VOC's colors to any number of classes.
        is_voc = table.classes.color(1) == voc_color(1)
        has_the_size = is_voc or masks.num_classes in (None, len(table.classes))
        # Palette PNGs in the set, and a table of names, show the user's own order.
        differs = any(values.get(color, value) != value for color, value in shown)  # type: ignore[arg-type]
        names = {row.name.casefold() for row in table.classes.by_index}
        if has_the_size and not differs and last_names <= names:
            yield table
            return


def for_lossy_masks(masks: MaskSet) -> dict[str, Advice]:
    """By path. Repair keeps only colors that lie much further apart than the noise reaches."""
    files = sorted(masks.lossy)
    shown = list(masks.lossy.values())
    if any(_has_close_values(paints) for paints in shown):
        hint = (
            "Its values are so close together that they cannot be told from JPEG noise, so no "
            "repair brings the labels back. Export the masks again as PNG."
        )
        return dict.fromkeys(files, Advice(hint))
    tables = [table for table in masks.tables if table.path and _can_repair(table, shown)]
    palette = tables[0].path if len(tables) == 1 else None
    if not tables and has_one_foreground(masks, files) and all(map(_is_two_tone, shown)):
        palette = "binary"
    if not palette:
        hint = (
            f"{_EXPORT} If not, `maskconv rgb2index --unknown repair` recovers most of it, given "
            "a palette with the color of each class."
        )
        return dict.fromkeys(files, Advice(hint))
    hint = f"{_EXPORT} If not, it can be recovered, though not exactly along the edges."
    repair = Convert("rgb", "index", palette=palette, unknown="repair")
    return dict.fromkeys(files, Advice(hint, Fix(repair, tuple(files), Safety.UNSAFE)))


def _has_close_values(paints: Paints) -> bool:
    return 0 < paints.brightest < _NOISE


def _is_two_tone(paints: Paints) -> bool:
    if not paints.colors or 0 < paints.brightest < 255 - _NOISE:
        return False
    near_black = [color for color in paints.colors if math.dist(color, BLACK) <= DRIFT]
    near_white = [color for color in paints.colors if math.dist(color, WHITE) <= DRIFT]
    # A second dark area is an object, and light that fills no area may be of any color.
    lit = bool(near_white) or paints.brightest == 0
    return lit and len(near_black) <= 1 and len(near_black + near_white) == len(paints.colors)


def _can_repair(table: ClassTable, shown: Sequence[Paints]) -> bool:
    known = [color for color, _ in table.classes.value_by_color]
    if any(math.dist(*pair) <= 2 * DRIFT for pair in itertools.combinations(known, 2)):
        return False
    return all(
        paints.colors
        and all(any(math.dist(color, k) <= DRIFT for k in known) for color in paints.colors)
        for paints in shown
    )

"""What is known about a whole set of index masks, once each has been read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from maskconv.model import Color, Counts
from maskconv.palette.classes import Classes
from maskconv.rules.masks import out_of_range

Values = frozenset[int]
FileColors = tuple[tuple[int, bytes], ...]  # each value in use in a palette PNG, with its color

_STRAY_PIXELS = 16  # Fewer than this in a mask may be a slip of the brush.


def areas_in(counts: Counts) -> list[int]:
    """The values of one mask that are more than a few stray pixels."""
    least = min(_STRAY_PIXELS, sum(counts.values()) / 100)
    return [value for value, pixels in counts.items() if pixels >= least]


class Traits(NamedTuple):
    """What the rules over the whole set need to know about one index mask."""

    values: Values
    areas: Values  # the values that are more than stray pixels
    blended: tuple[int, ...]
    colors: FileColors


class ClassTable(NamedTuple):
    classes: Classes
    path: str | None = None  # what --palette would be given, if it can be named


class Paints(NamedTuple):
    """What a color mask or a JPEG shows."""

    colors: frozenset[Color] | None  # None: too many, or not opaque. In a JPEG, those of areas.
    brightest: int = 0  # the highest value in any channel
    packing: str = ""  # the format, if the channels hold numbers that are not colors


@dataclass(frozen=True)
class MaskSet:
    paths: Mapping[Values, list[str]]  # by the values that they hold
    num_classes: int | None
    ignore_index: int | None
    setting: str = ""  # where num_classes is set, as " in FILE, line N"
    # The table that the masks are held to, or else those that lie beside them.
    tables: tuple[ClassTable, ...] = ()
    blended: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    palettes: Mapping[FileColors, list[str]] = field(default_factory=dict)
    areas: Values = frozenset()  # the values that are more than stray pixels in some mask
    colored: Mapping[str, Paints] = field(default_factory=dict)
    lossy: Mapping[str, Paints] = field(default_factory=dict)
    void_in: str | None = None  # a file outside the set that shows 255 to be void
    unit: str = "pixel"  # as in `Log`

    @cached_property
    def held(self) -> dict[str, Values]:
        return {path: values for values, group in self.paths.items() for path in group}

    def values(self) -> set[int]:
        return {value for values in self.paths for value in values} - {self.ignore_index}

    def bad(self, values: Collection[int]) -> list[int]:
        return out_of_range(values, self.num_classes, self.ignore_index)

    def where(self, test: Callable[[Values], object]) -> list[str]:
        return sorted(path for values in self.paths if test(values) for path in self.paths[values])

    def without(self, paths: Collection[str]) -> MaskSet:
        gone = set(paths)
        rest = {v: [p for p in group if p not in gone] for v, group in self.paths.items()}
        return replace(self, paths={values: group for values, group in rest.items() if group})


def mask_set(
    groups: Mapping[Any, list[str]],
    num_classes: int | None,
    ignore_index: int | None,
    setting: str,
    tables: tuple[ClassTable, ...],
) -> MaskSet:
    """`groups` has the masks' paths by their `Traits`."""
    paths: dict[Values, list[str]] = {}
    palettes: dict[FileColors, list[str]] = {}
    blended: dict[str, tuple[int, ...]] = {}
    for traits, group in groups.items():
        paths.setdefault(traits.values, []).extend(group)
        if traits.colors:
            palettes.setdefault(traits.colors, []).extend(group)
        if traits.blended:
            blended.update(dict.fromkeys(group, traits.blended))
    areas = frozenset(value for traits in groups for value in traits.areas)
    return MaskSet(paths, num_classes, ignore_index, setting, tables, blended, palettes, areas)

"""A layer of features as it is stored, whichever kind of file it comes from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from maskconv.files.text import reading
from maskconv.frames.maps import MapFrame
from maskconv.geometry.parts import Floats, Parts
from maskconv.model import Color, Finding, Rule, Size
from maskconv.pixels.runs import Ints
from maskconv.rules.shapes import BAD_COORDINATE, DEGENERATE_SHAPE

TOO_LARGE_LAYER = Rule(
    "too-large-layer",
    "error",
    "A file of shapes has more than 2 GB, or the outlines on one photo are more than 200 million "
    "pixels long. It is refused before any memory is set aside for it.",
)

MOST_BYTES = 2_000_000_000
CLIP_IT = "Keep only the part that your photos show, as with Vector > Clip in QGIS."

QUPATH_CLASS = "classification"
_LARGEST_NUMBER = 1e15


class Column(NamedTuple):
    """One attribute, for the features that have a value."""

    values: Sequence[str]  # each one once
    features: Ints
    codes: Ints  # for each of those features, its place in `values`
    has_fractions: bool


class Grid(NamedTuple):
    size: Size
    frame: MapFrame | None
    slide: Size | None = None  # that its coordinates are pixels of


@dataclass(eq=False)
class Layer:
    path: str
    parts: Parts
    total: int  # of its features
    columns: Mapping[str, Column]
    crs: str | None  # None where the file names none, and empty for one that cannot be followed
    name: str = ""  # in a file that has several
    more_files: tuple[str, ...] = ()
    default_crs: str = ""  # what its format means where a file names none
    is_from_qupath: bool = False
    colors: Mapping[str, Color] = field(default_factory=dict)  # by class
    grid: Grid | None = None  # which maskconv records in what it writes
    numbers: Ints | None = None  # each feature's in a message, if they are not in the file's order
    nuclei: int = 0  # of QuPath's cells, which are not drawn

    def __post_init__(self) -> None:
        is_sound = abs(self.parts.points) < _LARGEST_NUMBER
        if not is_sound.all():
            begins = self.parts.starts[self.parts.firsts]
            part = begins.searchsorted(is_sound.all(axis=1).argmin(), "right") - 1
            message = "has a coordinate that is NaN, infinite or absurdly large"
            hint = "Correct the number, or redraw the shape."
            raise BAD_COORDINATE.error(
                self.path, message, hint, self.place_of(int(self.parts.features[part]))
            )

    @cached_property
    def boxes(self) -> Floats:
        return self.parts.boxes()

    @property
    def place(self) -> str:
        return f"layer {self.name}" if self.name else ""

    def numbers_of(self, features: Ints) -> Ints:
        return features + 1 if self.numbers is None else self.numbers[features]

    def place_of(self, feature: int) -> str:
        (number,) = self.numbers_of(np.array([feature]))
        return ", ".join(filter(None, [f"feature {number}", self.place]))

    def without_shape(self) -> list[Finding]:
        lacking = np.flatnonzero(np.bincount(self.parts.features, minlength=self.total) == 0)
        if not len(lacking):
            return []
        more = f", like {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
        message = f"has no shape, and is left out{more}"
        hint = "Draw it again, or delete it."
        return [DEGENERATE_SHAPE.at(self.path, message, hint, self.place_of(int(lacking[0])))]


def column_of(features: Iterable[int], values: Sequence[object]) -> Column:
    """Lists, tables and empty texts are no values."""
    types = set(map(type, values))
    texts = list(map(str if types == {int} else _text, values))
    places = dict(zip(dict.fromkeys(["", *texts]), count(-1)))
    codes = np.fromiter(map(places.__getitem__, texts), np.int64)
    has_value = codes >= 0
    return Column(
        list(places)[1:],
        np.fromiter(features, np.int64)[has_value],
        codes[has_value],
        float in types and any(isinstance(value, float) and value % 1 > 0 for value in values),
    )


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float) and value == value:
        return str(int(value) if value.is_integer() else value)
    return str(value).lower() if isinstance(value, int) else ""


def require_small(path: str) -> None:
    with reading(path):
        size = os.path.getsize(path)
    if size > MOST_BYTES:
        message = f"has {size / 1e9:.1f} GB, above the limit of {MOST_BYTES / 1e9:.0f} GB"
        raise TOO_LARGE_LAYER.error(path, message, CLIP_IT)

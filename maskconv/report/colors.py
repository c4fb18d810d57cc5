"""The colors in which pictures show the classes."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Mapping

from maskconv.model import IGNORE, Color
from maskconv.palette.classes import Classes
from maskconv.palette.derived import BLACK

IGNORED: Color = (190, 190, 190)
NO_CLASS: Color = (90, 90, 90)

_GOLDEN = 0.381966  # Steps of this much of a circle never come near an earlier one too soon.
_SHADES = ((0.80, 0.95), (0.55, 1.0), (0.95, 0.72))  # saturation and brightness
_NEAR = 60  # a distance in RGB
_MOST_APART = 24  # No more colors than this can all be told apart.


def bright_color(number: int) -> Color:
    """Each shows on a photo, and differs from its neighbors."""
    saturation, brightness = _SHADES[number // 8 % len(_SHADES)]
    parts = colorsys.hsv_to_rgb((0.02 + number * _GOLDEN) % 1, saturation, brightness)
    red, green, blue = (round(255 * part) for part in parts)
    return red, green, blue


def shown_color(classes: Classes, index: int) -> Color:
    """The palette's color, unless it has none, or those are ids in near-black grays."""
    if index == IGNORE:
        return IGNORED
    if classes.by_index[index].color and not _is_dark(classes):
        return classes.color(index)
    return BLACK if index == classes.background else bright_color(index)


def _is_dark(classes: Classes) -> bool:
    colormap = classes.colormap[: len(classes)]
    return bool(colormap.max() < 64 and (colormap == colormap[:, :1]).all())


def apart(wanted: Mapping[int, Color]) -> dict[int, Color]:
    """For one picture with its own legend. A color that is near an earlier one is replaced."""
    colors: dict[int, Color] = {}

    def is_free(color: Color) -> bool:
        return all(math.dist(color, other) > _NEAR for other in colors.values())

    for index, color in wanted.items():
        if len(colors) < _MOST_APART and not is_free(color):
            color = next(filter(is_free, map(bright_color, range(200))), color)
        colors[index] = color
    return colors


def css(color: Color) -> str:
    return "#{:02x}{:02x}{:02x}".format(*color)

"""A pixel grid's place on a map."""

from __future__ import annotations

import math
import re
from typing import Annotated

from msgspec import Meta, Struct, structs

from maskconv.model import Point, Size

# a, b, c, d, e, f with x = a*column + b*row + c and y = d*column + e*row + f, at a pixel's corner
Transform = tuple[float, float, float, float, float, float]


class GeoKeys(Struct, frozen=True):
    """A CRS as a GeoTIFF stores it. Kept so, one without an EPSG code is written back exactly."""

    directory: tuple[Annotated[int, Meta(ge=0, le=65535)], ...]
    numbers: tuple[float, ...] = ()
    text: Annotated[str, Meta(pattern=r"^[\x00-\xff]*$")] = ""  # a character for each byte


class MapFrame(Struct, frozen=True, tag="map", tag_field="kind"):
    transform: Transform
    # Such as "EPSG:32616", or WKT. It is empty where there is no CRS, or only `keys` describe it.
    crs: str = ""
    keys: GeoKeys | None = None

    @property
    def has_crs(self) -> bool:
        return bool(self.crs or self.keys)

    @property
    def crs_name(self) -> str:
        """For a message."""
        if named := re.match(r'\w+\s*\[\s*"([^"]*)"', self.crs):
            return named[1]
        return self.crs or ("a CRS without an EPSG code" if self.keys else "no CRS")

    @property
    def pixel_size(self) -> tuple[float, float]:
        a, b, _, d, e, _ = self.transform
        return math.hypot(a, d), math.hypot(b, e)

    def point(self, column: float, row: float) -> Point:
        """Where that pixel's top left corner lies on the map."""
        return applied(self.transform, column, row)

    def bounds(self, size: Size) -> tuple[float, float, float, float]:
        """The lowest x and y, and then the highest, of an image of this size."""
        xs, ys = zip(*(self.point(*corner) for corner in corners(size)), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def cut(self, left: float, top: float) -> MapFrame:
        """The frame of a part that begins at this pixel."""
        return structs.replace(self, transform=chained(self.transform, (1, 0, left, 0, 1, top)))

    def resized(self, old: Size, new: Size) -> MapFrame:
        """The same ground in another number of pixels."""
        scale = old[0] / new[0], 0, 0, 0, old[1] / new[1], 0
        return structs.replace(self, transform=chained(self.transform, scale))


def corners(size: Size) -> list[Point]:
    return [(0, 0), (size[0], 0), (size[0], size[1]), (0, size[1])]


def applied(transform: Transform, x: float, y: float) -> Point:
    a, b, c, d, e, f = transform
    return a * x + b * y + c, d * x + e * y + f


def chained(second: Transform, first: Transform) -> Transform:
    a, b, _, d, e, _ = second
    g, h, i, j, k, m = first
    x, y = applied(second, i, m)
    return a * g + b * j, a * h + b * k, x, d * g + e * j, d * h + e * k, y


def inverted(transform: Transform) -> Transform:
    a, b, c, d, e, f = transform
    area = a * e - b * d
    return e / area, -b / area, (b * f - e * c) / area, -d / area, a / area, (d * c - a * f) / area


def is_usable(transform: Transform) -> bool:
    """Whether its numbers are finite, and a pixel has an area."""
    a, b, _, d, e, _ = transform
    area = a * e - b * d
    return area != 0 and all(map(math.isfinite, (area, *transform, *inverted(transform))))

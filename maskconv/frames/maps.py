"""A pixel grid's place on a map."""

from __future__ import annotations

from msgspec import Struct

# a, b, c, d, e, f with x = a*column + b*row + c and y = d*column + e*row + f, at a pixel's corner
Transform = tuple[float, float, float, float, float, float]


class MapFrame(Struct, frozen=True, tag="map", tag_field="kind"):
    transform: Transform
    crs: str = ""  # such as "EPSG:32616", or WKT. It is empty where the file names none.

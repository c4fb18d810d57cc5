"""From one coordinate reference system to another, and the texts that may name one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.frames.maps import Transform

Floats = NDArray[np.float64]

DEGREES = "EPSG:4326"
WEB_MERCATOR = "EPSG:3857"

_CODE = re.compile(
    r"(?:urn:(?:x-)?ogc:def:crs:|https?://www\.opengis\.net/def/crs/)?"
    r"(EPSG|ESRI|IGNF|OGC)[:/](?:[\d.]*[:/])?(\w{1,30})",
    re.IGNORECASE,
)
_WKT = re.compile(r"\s*[A-Z_]{5,20}\s*\[", re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_BEFORE_A_FILE = re.compile(r'(FILE\s*[\[(]\s*"(?:[^"]|"")*"|GRIDS")\s*,\s*$', re.IGNORECASE)


def crs_named(text: str) -> str:
    """A code such as EPSG:32616, or WKT that names no file. For any other text it is empty."""
    if match := _CODE.fullmatch(text.strip()):
        code = f"{match[1]}:{match[2]}".upper()
        return DEGREES if code == "OGC:CRS84" else code
    return text if _WKT.match(text) and not names_a_file(text) else ""


def names_a_file(definition: str) -> bool:
    """PROJ opens the grid of corrections that a definition names, at any path or address."""
    text = re.sub("[\u201c\u201d]", '"', definition)
    if re.search(r"[/\\]", _QUOTED.sub("", text)):
        return True
    return any(
        "=" in quoted[0] or _BEFORE_A_FILE.search(text, 0, quoted.start())
        for quoted in _QUOTED.finditer(text)
        if re.search(r"[/\\]", quoted[0])
    )


@contextmanager
def offline() -> Iterator[None]:
    """Where PROJ_NETWORK is on, as conda sets it, a file's CRS would make PROJ download grids."""
    before = os.environ.get("PROJ_NETWORK")
    os.environ["PROJ_NETWORK"] = "OFF"
    try:
        yield
    finally:
        os.environ.pop("PROJ_NETWORK", None)
        if before is not None:
            os.environ["PROJ_NETWORK"] = before


@lru_cache(maxsize=256)
def parsed(crs: str) -> Any:
    """A `rasterio.crs.CRS`, or None for one that PROJ does not know."""
    import rasterio
    from rasterio.crs import CRS

    if not crs_named(crs):
        return None
    try:
        with offline(), rasterio.Env():
            return CRS.from_user_input(crs) if _CODE.fullmatch(crs) else CRS.from_wkt(crs)
    except ValueError:
        return None


def reprojected(points: Floats, source: Any, target: Any) -> Floats | None:
    """Between two of rasterio's CRSs. None if any of them has no place. Longitude is first."""
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    if source is None or target is None:
        return None
    try:
        with offline():
            moved = np.column_stack(transform(source, target, *points.T))
    except CPLE_BaseError:
        return None
    return moved if np.isfinite(moved).all() else None


def on_map(points: Floats, transform: Transform) -> Floats:
    a, b, c, d, e, f = transform
    columns, rows = points.T
    return np.column_stack([a * columns + b * rows + c, d * columns + e * rows + f])


def on_grid(points: Floats, transform: Transform) -> Floats:
    a, b, c, d, e, f = transform
    x = points[:, 0] - c
    y = points[:, 1] - f
    return np.column_stack([e * x - b * y, a * y - d * x]) / (a * e - b * d)


def short_name(crs: str) -> str:
    """For a message."""
    if crs == DEGREES:
        return f"degrees of longitude and latitude ({crs})"
    if _CODE.fullmatch(crs):
        return crs
    name = _QUOTED.search(crs)
    return f"the CRS {name[0][:80]}" if name else "an unnamed CRS"

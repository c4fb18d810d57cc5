"""A frame's CRS for rasterio, which the caller has required."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import numpy as np

from maskconv.files.raster import Storage
from maskconv.files.world_files import BAD_GEOREFERENCING
from maskconv.frames.maps import GeoKeys, MapFrame
from maskconv.frames.projection import offline

# PROJ would open a grid or a list of parameters that a CRS names by a path or an address.
_NAMES_A_FILE = r'(?i)(grids|init|file)\s*=\s*[^\s"]*[/\\]|(PARAMETERFILE|_GRIDS)[^\]]*[/\\]'


def rasterio_crs(frame: MapFrame, path: str) -> Any:
    """A `rasterio.crs.CRS`, or None for a frame that has none. `path` is the frame's image."""
    if not frame.has_crs:
        return None
    hint = "Export the image again as a GeoTIFF, with a CRS that has an EPSG code."
    if re.search(_NAMES_A_FILE, frame.keys.text if frame.keys else frame.crs):
        raise BAD_GEOREFERENCING.error(path, "has a CRS that names another file", hint)
    crs = _read_by_gdal(frame.crs, frame.keys)
    if not crs and not frame.keys:
        raise BAD_GEOREFERENCING.error(path, "has a CRS that GDAL cannot read", hint)
    return crs or None


@lru_cache(maxsize=64)
def _read_by_gdal(crs: str, keys: GeoKeys | None) -> Any:
    """From a GeoTIFF of one pixel in memory. So GDAL never opens a file of the user's."""
    from rasterio.io import MemoryFile

    from maskconv.files import tiff_writing

    frame = MapFrame((2, 0, 0, 0, -2, 0), crs, keys)
    data = tiff_writing.encode(np.zeros((1, 1), np.uint8), Storage(), frame)
    with offline(), MemoryFile(data) as file, file.open(driver="GTiff") as image:
        return image.crs

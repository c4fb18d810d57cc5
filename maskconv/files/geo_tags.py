"""The tags in which a GeoTIFF keeps its frame."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from maskconv.frames.maps import GeoKeys, MapFrame, Transform, chained, is_usable

if TYPE_CHECKING:
    from tifffile import TiffPage

Tag = tuple[int, str, int, Any, bool]  # as tifffile takes it

GDAL_METADATA = 42112
NO_DATA = 42113
_PIXEL_SCALE = 33550
_TIE_POINTS = 33922
_MATRIX = 34264
_DIRECTORY = 34735
_NUMBERS = 34736
_TEXT = 34737
_SENSOR_MODEL = 50844

# The keys in the directory, and their values.
_MODEL = 1024
_RASTER_TYPE = 1025
_CITATION = 1026
_GEOGRAPHIC_CRS = 2048
_PROJECTED_CRS = 3072
_PROJECTED_CITATION = 3073
_PROJECTED = 1
_GEOGRAPHIC = 2
_AREA = 1
_POINT = 2
_OWN = 32767

_EPSG_OF_WKT = r'(?:AUTHORITY|ID)\s*\[\s*"EPSG"\s*,\s*"?(\d+)"?\s*\]\s*\]\s*$'


def frame_of(page: TiffPage) -> MapFrame | None:
    transform = _transform(page)
    if transform is None:
        return None
    directory = [int(number) for number in _numbers(page, _DIRECTORY)]
    # Four numbers for each key: its code, the tag that has its value, a length, and the value.
    places = {directory[n]: n + 3 for n in range(4, len(directory) - 3, 4) if not directory[n + 1]}
    values = {key: directory[place] for key, place in places.items()}
    if values.get(_RASTER_TYPE) == _POINT:  # The numbers are those of a pixel's center.
        transform = chained(transform, (1, 0, -0.5, 0, 1, -0.5))
        directory[places[_RASTER_TYPE]] = _AREA
    if not is_usable(transform):
        return None
    if set(directory[4::4]) <= {0, _RASTER_TYPE, _CITATION}:
        return MapFrame(transform)
    is_projected = _PROJECTED_CRS in values or values.get(_MODEL) != _GEOGRAPHIC
    code = values.get(_PROJECTED_CRS if is_projected else _GEOGRAPHIC_CRS, 0)
    keys = GeoKeys(tuple(directory), tuple(_numbers(page, _NUMBERS)), _text(page))
    return MapFrame(transform, f"EPSG:{code}" if 0 < code < _OWN else "", keys)


def has_control_points(page: TiffPage) -> bool:
    """Such an image is tied to the map here and there, and has no grid on it."""
    return _transform(page) is None and (_TIE_POINTS in page.tags or _SENSOR_MODEL in page.tags)


def _transform(page: TiffPage) -> Transform | None:
    scale = _numbers(page, _PIXEL_SCALE)
    tie = _numbers(page, _TIE_POINTS)
    if len(scale) >= 2 and len(tie) >= 6 and scale[0] and scale[1]:
        column, row, _, x, y, _ = tie[:6]
        width = scale[0]
        height = abs(scale[1])  # GDAL takes a negative one for a writer's mistake.
        return width, 0.0, x - column * width, 0.0, -height, y + row * height
    matrix = _numbers(page, _MATRIX)
    if len(matrix) == 16:
        return matrix[0], matrix[1], matrix[3], matrix[4], matrix[5], matrix[7]
    return None


def _numbers(page: TiffPage, code: int) -> list[float]:
    if code not in page.tags:
        return []
    numbers: list[float] = np.atleast_1d(np.asarray(page.tags[code].value, float)).tolist()
    return numbers


def _text(page: TiffPage) -> str:
    """The keys count its bytes, which tifffile would decode and trim."""
    if _TEXT not in page.tags:
        return ""
    tag = page.tags[_TEXT]
    file = page.parent.filehandle
    file.seek(tag.valueoffset)
    return file.read(tag.count).rstrip(b"\0").decode("latin-1")


def tags_for(frame: MapFrame) -> list[Tag]:
    a, b, c, d, e, f = frame.transform
    numbers: dict[int, tuple[float, ...]]
    if a > 0 > e and b == d == 0:
        numbers = {_PIXEL_SCALE: (a, -e, 0), _TIE_POINTS: (0, 0, 0, c, f, 0)}
    else:
        numbers = {_MATRIX: (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1)}
    tags: list[Tag] = [(code, "d", len(own), own, True) for code, own in numbers.items()]
    if not frame.has_crs:
        return tags
    keys = frame.keys or _keys_for(frame.crs)
    tags.append((_DIRECTORY, "H", len(keys.directory), keys.directory, True))
    if keys.numbers:
        tags.append((_NUMBERS, "d", len(keys.numbers), keys.numbers, True))
    if keys.text:
        tags.append((_TEXT, "s", 0, keys.text.encode("latin-1"), True))
    return tags


def frame_with_wkt(transform: Transform, wkt: str) -> MapFrame:
    """For a CRS from a file beside the image."""
    found = re.search(_EPSG_OF_WKT, wkt)
    if not (found and int(found[1]) < _OWN and wkt.startswith(("PROJ", "GEOG"))):
        return MapFrame(transform, wkt)
    keys = _keys_of_code(int(found[1]), is_projected=wkt.startswith("PROJ"))
    return MapFrame(transform, f"EPSG:{found[1]}", keys)


def _keys_for(crs: str) -> GeoKeys:
    if found := re.fullmatch(r"EPSG:(\d{1,5})", crs):
        code = int(found[1])
        return _keys_of_code(code, is_projected=not 4000 <= code < 5000)
    # ArcGIS stores a whole WKT in this way, and GDAL reads it.
    text = f"ESRI PE String = {crs}|".encode().decode("latin-1")
    keys = _MODEL, 0, 1, _OWN, _RASTER_TYPE, 0, 1, _AREA, _PROJECTED_CITATION, _TEXT, len(text), 0
    return GeoKeys((1, 1, 0, 3, *keys), text=text)


def _keys_of_code(code: int, *, is_projected: bool) -> GeoKeys:
    model, key = (_PROJECTED, _PROJECTED_CRS) if is_projected else (_GEOGRAPHIC, _GEOGRAPHIC_CRS)
    return GeoKeys((1, 1, 0, 3, _MODEL, 0, 1, model, _RASTER_TYPE, 0, 1, _AREA, key, 0, 1, code))

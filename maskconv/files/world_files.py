"""The small files beside an image that place it on a map: a world file, `.prj` and `.aux.xml`."""

from __future__ import annotations

import os
import re

from msgspec import structs

from maskconv.files.geo_tags import frame_with_wkt
from maskconv.files.listing import size_of_file
from maskconv.files.text import read_bytes
from maskconv.files.xml_tree import parse_xml
from maskconv.frames.maps import MapFrame, Transform, chained, is_usable
from maskconv.model import LabelError, Rule

BAD_GEOREFERENCING = Rule(
    "bad-georeferencing",
    "error",
    "A file that places an image on a map cannot be used: a world file such as `.tfw` that is not "
    "six numbers, or a CRS that is no WKT or names another file.",
)

_NOTES = ".aux.xml"
_LARGEST = 1 << 24  # bytes. GDAL's notes may hold histograms.
_LONGEST_WKT = 60_000  # A GeoTIFF counts its letters in 16 bits.


def frame_beside(path: str, own: MapFrame | None) -> MapFrame | None:
    """In GDAL's order: its notes, then the image's `own` tags, then a world file."""
    transform, wkt = _noted(path + _NOTES) if _exists(path + _NOTES) else (None, "")
    if own and not wkt:
        return structs.replace(own, transform=transform or own.transform)
    if transform is None and own:
        transform = own.transform
    if transform is None and (world_file := _world_file(path)):
        transform = _world_transform(world_file)
    if transform is None:
        return None
    if not wkt and (projection := _projection_file(path)):
        wkt = _checked_wkt(_text(projection), projection)
    return frame_with_wkt(transform, wkt)


def may_place_an_image(name: str) -> bool:
    """By its ending. A world file's ends in `w`."""
    return name.endswith(("w", "W", ".wld", ".WLD", _NOTES))


def _exists(path: str) -> bool:
    return os.access(path, os.F_OK)  # It is asked for every image, and this way is the quickest.


def _world_file(path: str) -> str | None:
    """For `a.png`, it is `a.pgw`, `a.pngw` or `a.wld`."""
    stem, _, suffix = path.rpartition(".")
    suffix = suffix.lower()
    for ending in (f"{suffix[:1]}{suffix[-1:]}w", f"{suffix}w", "wld"):
        if found := _in_either_case(stem, ending):
            return found
    return None


def _projection_file(path: str) -> str | None:
    stem = path.rpartition(".")[0]
    # A shapefile of the same name owns it, and may be in another CRS than its photo.
    return None if _in_either_case(stem, "shp") else _in_either_case(stem, "prj")


def _in_either_case(stem: str, ending: str) -> str | None:
    for path in (f"{stem}.{ending}", f"{stem}.{ending.upper()}"):
        if _exists(path):
            return path
    return None


def _text(path: str) -> str:
    if size_of_file(path) > _LARGEST:
        raise _unusable(path, f"is larger than the limit of {_LARGEST:,} bytes for such a file")
    data = read_bytes(path)
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    # Only a name in it may have other letters than ASCII's, and nothing depends on names.
    return data.decode("utf-16" if is_wide else "utf-8-sig", "replace").strip()


def _world_transform(path: str) -> Transform:
    lines = list(filter(str.strip, _text(path).splitlines()))
    # By lines, so that "700 000" is not taken for two of the numbers.
    words = lines[:6] if lines[5:] else " ".join(lines).split()
    # Some programs write the decimal comma of their language. Beside a point, it marks thousands.
    if not any("." in word for word in words):
        words = [word.replace(",", ".") for word in words]
    a, d, b, e, c, f = _six_numbers(words, path)
    return _usable(chained((a, b, c, d, e, f), (1, 0, -0.5, 0, 1, -0.5)), path)


def _noted(path: str) -> tuple[Transform | None, str]:
    text = _text(path)
    if "<GeoTransform" not in text and "<SRS" not in text:  # QGIS leaves its statistics there.
        return None, ""
    notes = parse_xml(text, path)
    wkt = _checked_wkt(notes.text_of("SRS"), path)
    if not (numbers := notes.text_of("GeoTransform")):
        return None, wkt
    c, a, b, f, d, e = _six_numbers(numbers.split(","), path)
    return _usable((a, b, c, d, e, f), path), wkt


def _six_numbers(words: list[str], path: str) -> Transform:
    try:
        a, b, c, d, e, f = map(float, words)
    except ValueError:
        raise _unusable(path, "does not hold the six numbers that place an image") from None
    return a, b, c, d, e, f


def _usable(transform: Transform, path: str) -> Transform:
    if not is_usable(transform):
        raise _unusable(path, "gives the pixels no size")
    return transform


def _checked_wkt(text: str, path: str) -> str:
    if text and not (len(text) < _LONGEST_WKT and re.fullmatch(r"(?s)\w+\s*\[.*\]", text)):
        raise _unusable(path, "does not describe a CRS as WKT")
    return text


def _unusable(path: str, message: str) -> LabelError:
    hint = "Export the image again as a GeoTIFF. If its place does not matter, move this file away."
    return BAD_GEOREFERENCING.error(path, message, hint)

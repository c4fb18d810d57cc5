"""The flags that say where shapes lie and what their classes are."""

from __future__ import annotations

from dataclasses import dataclass

from maskconv.formats.reading import AttributeOptions
from maskconv.frames.projection import crs_named
from maskconv.options import bad_option, option

# What --crs takes besides a CRS.
PHOTO = "photo"
PIXELS = "pixels"
QGIS_PIXELS = "qgis-pixels"  # QGIS shows a photo without a place below the x axis.

_NEEDS = "GeoJSON, a shapefile or a GeoPackage as input"


def _crs(given: object) -> str | None:
    if given is None:
        return None
    text = str(given).strip()
    if text.lower() in (PHOTO, PIXELS, QGIS_PIXELS):
        return text.lower()
    if crs := crs_named(f"EPSG:{text}" if text.isdecimal() else text):
        return crs
    hint = f"Give a code such as EPSG:32616, or one of: {PHOTO}, {PIXELS}, {QGIS_PIXELS}."
    raise bad_option(f"--crs cannot be {given!r}", hint)


@dataclass(frozen=True)
class Options(AttributeOptions):
    class_from: str | None = option(
        None,
        "Take no attribute for the class. Each layer or file is a class (layer), or all shapes "
        "are of one class (none).",
        choices=("layer", "none"),
        needs=_NEEDS,
    )
    layer: tuple[str, ...] = option(
        (),
        "Read only this layer or file of shapes. You can repeat the flag, and the last is on top.",
        "NAME",
        repeatable=True,
        needs=_NEEDS,
    )
    crs: str | None = option(
        None,
        "Say what the shapes' coordinates are, whatever their file says: a code such as "
        "EPSG:32616, the CRS of the photo (photo), pixels, or qgis-pixels.",
        "CRS",
        parse=_crs,
        needs=_NEEDS,
    )
    swap_axes: bool = option(
        False, "Exchange x and y, for shapes that have the latitude first.", needs=_NEEDS
    )

    def __post_init__(self) -> None:
        if self.class_from and self.class_attribute:
            message = "--class-from and --class-attribute both say what the class is"
            raise bad_option(message, "Give one of the two.")

"""Scenes and slides in files that maskconv does not read, and the way to one that it does."""

from __future__ import annotations

from collections.abc import Sequence

from maskconv.files.listing import with_suffix

_WAYS = {
    (".jp2", ".img", ".ecw", ".sid", ".vrt", ".ntf", ".nitf", ".bil", ".bsq"): (
        "Save each photo as a GeoTIFF, as with Raster > Conversion > Translate in QGIS."
    ),
    (".svs", ".ndpi", ".mrxs", ".scn", ".vsi", ".czi", ".bif", ".qptiff"): (
        "Save each slide as a TIFF or a PNG of its own name, with File > Export images in QuPath. "
        "If that is a smaller copy, give the slide's own size with --size WxH."
    ),
}


def advice_on(names: Sequence[str]) -> str:
    """Empty if none of these files is such a photo."""
    for suffixes, way in _WAYS.items():
        if found := with_suffix(names, suffixes):
            return f"maskconv does not read photos such as {found[0]}. {way}"
    return ""

"""The formats that maskconv knows and does not read, so that it can refuse them by name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain

from maskconv.files.listing import join, with_suffix
from maskconv.files.text import text_pieces
from maskconv.model import Finding, LabelError, Rule

UNSUPPORTED_FORMAT = Rule(
    "unsupported-format",
    "error",
    "The labels are in a format that maskconv knows and does not read, such as GeoJSON, NIfTI or "
    "CVAT for video. The hint says how to get one that it reads.",
)

_SLICES = "Export each slice as a PNG or TIFF of whole numbers."
_GEOJSON = "GeoJSON", "Draw it as a mask with gdal_rasterize, or with QuPath's export of labels."
_BY_ENDING = {
    (".geojson",): _GEOJSON,
    (".shp", ".gpkg"): ("a GIS file of shapes", "Draw it as a mask with gdal_rasterize."),
    (".nii", ".nii.gz"): ("a NIfTI volume", _SLICES),
    (".nrrd", ".mha", ".mhd", ".dcm"): ("a medical volume", _SLICES),
    (".mat",): ("a MATLAB file", "Save each mask as a PNG with imwrite."),
    (".zip", ".tar", ".tgz", ".7z", ".rar"): ("an archive", "Unpack it, and give that folder."),
}
_BY_TEXT = {
    r'"type"\s*:\s*"Feature(Collection)?"': _GEOJSON,
    r'"labelIdx"': ("EISeg's older JSON", "Save the labels from EISeg as masks or as COCO."),
    r'"annotation_id"': ("Label Studio's JSON-MIN", 'Export the project again as "JSON".'),
    r'"vid_list"': ("a VIA 3 project", "maskconv reads VIA 1 and 2. Export it as COCO."),
    r"<annotation[\s>]": ("a PASCAL VOC file of boxes", "Give the folder of masks."),
}
_LOOKED_AT = 20
_BRUSH = re.compile(r"(^|/)task-\d+-annotation-\d+-by-.*-\d+\.(png|npy)$")


def refusal(root: str, names: Sequence[str], encoding: str) -> Finding | None:
    """For the first of these files that is in such a format."""
    suspects = (*chain.from_iterable(_BY_ENDING), ".json", ".xml")
    names = with_suffix(names, suspects)
    for endings, (title, hint) in _BY_ENDING.items():
        if name := next((name for name in names if name.lower().endswith(endings)), None):
            return _refuse(join(root, name), title, hint)
    for name in [name for name in names if name.lower().endswith((".json", ".xml"))][:_LOOKED_AT]:
        try:
            start = next(text_pieces(join(root, name), encoding))
        except LabelError:
            continue
        for pattern, (title, hint) in _BY_TEXT.items():
            if re.search(pattern, start):
                return _refuse(join(root, name), title, hint)
    return None


def refusal_of_images(root: str, names: Sequence[str]) -> Finding | None:
    """For files that would pass for masks."""
    if all(map(_BRUSH.search, names)):
        title = "one region from Label Studio's export of brush labels"
        hint = 'Those files do not name their photos. Export the project again as "JSON".'
        return _refuse(join(root, names[0]), title, hint)
    return None


def unread_labels(root: str, names: Sequence[str]) -> list[str]:
    """A note on such labels, where they lie beside some that are read."""
    finding = refusal(root, with_suffix(names, (".geojson", ".shp", ".nii", ".nii.gz")), "")
    if finding is None:
        return []
    title = finding.facts["format"]
    return [f"Left out {finding.path}. It is {title}, which maskconv does not read."]


def _refuse(path: str, title: str, hint: str) -> Finding:
    return UNSUPPORTED_FORMAT.at(
        path, f"is {title}, which maskconv does not read", hint, facts={"format": title}
    )

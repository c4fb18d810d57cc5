"""The formats that maskconv knows and does not read, so that it can refuse them by name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from maskconv.files.listing import join, with_suffix
from maskconv.files.text import text_pieces
from maskconv.model import Finding, LabelError, Rule

UNSUPPORTED_FORMAT = Rule(
    "unsupported-format",
    "error",
    "The labels are in a format that maskconv knows and does not read, such as KML, DICOM or "
    "CVAT for video. The hint says how to get one that it reads.",
)

_DICOM = (
    "Convert the scans to NIfTI with `dcm2niix -z y -o OUT FOLDER`. Open a DICOM-SEG or RTSTRUCT "
    "with its scan in 3D Slicer, and save the segmentation as .seg.nrrd."
)
_AS_NIFTI = "Save it as .nii.gz, with 3D Slicer, ITK-SNAP, SimpleITK or nibabel."
_BY_ENDING = {
    (".kml", ".kmz", ".gml", ".fgb", ".topojson", ".geojsonl"): (
        "a GIS file of shapes",
        "Export it from QGIS as a GeoPackage or as GeoJSON.",
    ),
    (".qpdata",): ("QuPath's own data file", "In QuPath, use File > Export objects as GeoJSON."),
    (".dcm", ".dicom", ".ima", "dicomdir"): ("DICOM", _DICOM),
    (".mha", ".mhd"): ("a MetaImage volume", _AS_NIFTI),
    (".mgz", ".mgh", ".mnc", ".img.gz"): ("a volume of another type than NIfTI or NRRD", _AS_NIFTI),
    (".mat",): ("a MATLAB file", "Save each mask as a PNG with imwrite."),
    (".zip", ".tar", ".tgz", ".7z", ".rar"): ("an archive", "Unpack it, and give that folder."),
}
_BY_TEXT = {
    r'"labelIdx"': ("EISeg's older JSON", "Save the labels from EISeg as masks or as COCO."),
    r'"annotation_id"': ("Label Studio's JSON-MIN", 'Export the project again as "JSON".'),
    r'"vid_list"': ("a VIA 3 project", "maskconv reads VIA 1 and 2. Export it as COCO."),
    r"<annotation[\s>]": ("a PASCAL VOC file of boxes", "Give the folder of masks."),
}
_LOOKED_AT = 20
_BRUSH = re.compile(r"(^|/)task-\d+-annotation-\d+-by-.*-\d+\.(png|npy)$")


def refusal(root: str, names: Sequence[str], encoding: str) -> Finding | None:
    """For the first of these files that is in such a format."""
    if series := next(_in_dicom_series(root, names), None):
        return _refuse(series, "DICOM", _DICOM)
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


def _in_dicom_series(root: str, names: Sequence[str]) -> Iterator[str]:
    """Its files often have no suffix, or a number for one."""
    bare = (name for name in names if not re.search(r"\.[A-Za-z]\w*$", name))
    for path in (join(root, name) for name in islice(bare, _LOOKED_AT)):
        with suppress(OSError), open(path, "rb") as file:
            if file.read(132)[128:] == b"DICM":
                yield path


def refusal_of_images(root: str, names: Sequence[str]) -> Finding | None:
    """For files that would pass for masks."""
    if all(map(_BRUSH.search, names)):
        title = "one region from Label Studio's export of brush labels"
        hint = 'Those files do not name their photos. Export the project again as "JSON".'
        return _refuse(join(root, names[0]), title, hint)
    return None


def unread_labels(root: str, names: Sequence[str]) -> list[str]:
    """A note on such labels, where they lie beside some that are read."""
    finding = refusal(root, with_suffix(names, (".kml", ".mha", ".mhd")), "")
    if finding is None:
        return []
    title = finding.facts["format"]
    return [f"Left out {finding.path}. It is {title}, which maskconv does not read."]


def _refuse(path: str, title: str, hint: str) -> Finding:
    return UNSUPPORTED_FORMAT.at(
        path, f"is {title}, which maskconv does not read", hint, facts={"format": title}
    )

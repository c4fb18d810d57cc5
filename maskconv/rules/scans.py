"""A volume of labels against its scan."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from maskconv.dataset.items import Photo
from maskconv.files.volumes.reading import describe, looks_like_a_scan, read_scan
from maskconv.frames.scans import Fit, Match, ScanFrame, Voxels, is_same_grid
from maskconv.messages import dimensions
from maskconv.model import Edit, Fix, Rule, Safety
from maskconv.rules.log import Log
from maskconv.rules.photos import MISSING_BAND

GRID_MISMATCH = Rule(
    "grid-mismatch",
    "error",
    "A volume of labels has another shape, spacing, origin or direction of axes than its scan. A "
    "viewer lays it on the scan by its header, so it may look right. A trainer pairs the voxels by "
    "their numbers, and learns from labels that are flipped or shifted.",
)
FORMS_DIFFER = Rule(
    "forms-differ",
    "error",
    "A NIfTI header gives the volume's place twice, as the qform and as the sform, and the two "
    "contradict each other. nibabel takes the sform, and SimpleITK often the qform. This is only a "
    "warning if the label has no scan, or if each of them lays the label on its scan alike.",
)
SCALED_LABELS = Rule(
    "scaled-labels",
    "error",
    "A volume stores its labels with a scale, or as fractions, so that 2 is read as 1.992. nnU-Net "
    "stops at that, and a cast to whole numbers joins two classes. nibabel saves floats so under a "
    "header for whole numbers.",
)
LABEL_AS_SCAN = Rule(
    "label-as-scan",
    "error",
    "The file that stands in a scan's place is a copy of its labels. A model would be given the "
    "answer, and learn nothing about scans.",
)

_HEADER_AT_FAULT = (
    "If `maskconv view` shows that it fits the scan voxel for voxel, only its header is wrong. "
    "Then save it again with the scan's geometry, as in nibabel.Nifti1Image(voxels, scan.affine)."
)
_ONE_FORM = (
    "Find out in a viewer which form is right, and save the file with that one as both, as in "
    "image.set_qform(image.get_sform(), 1) with nibabel."
)
_TRANSPOSED = (
    "Its axes were probably exchanged, as when SimpleITK's array is saved with nibabel. Transpose "
    "the voxels back to the scan's shape, save them again, and look at them with `maskconv view`."
)
_RESHAPED = (
    "It was probably resized, cropped or padded, and then saved with the scan's header, which no "
    "longer says where it lies. Undo that step, so that it has the scan's shape again, or use the "
    "original labels."
)
_WIDEST = 8  # bytes of a voxel. A larger file is no copy of the labels, and need not be opened.


def _fix(log: Log, change: Edit, safety: Safety) -> Fix:
    return Fix(change, (log.item.path, *log.item.more_files), safety)


def report_scaled(value: float, log: Log) -> None:
    message = "stores its labels with a scale or as fractions"
    if not value.is_integer():
        short = f"{value:.9g}"
        message += f", such as {value if float(short).is_integer() else short}"
    fix = _fix(log, Edit("index", regrids="round"), Safety.SAFE)
    log.add(SCALED_LABELS, message, "Round each value to a whole number.", fix=fix)


def check_forms(own: ScanFrame, log: Log) -> None:
    """For labels that have no scan, or the same two forms as their scan."""
    if own.rival and own.is_placed:
        log.add(FORMS_DIFFER, _contradiction(own), _ONE_FORM, as_warning=True)


def _contradiction(frame: ScanFrame) -> str:
    assert frame.rival
    parts = _differences(frame, ScanFrame(frame.shape, frame.rival))
    return f"has an sform that its qform or pixdim contradicts: {'; '.join(parts)}"


def report_fit(
    found: Fit, own: ScanFrame, scan: ScanFrame, name: str, log: Log, *, is_prediction: bool = False
) -> None:
    """`name` is the path of the scan, or of the truth for a prediction."""
    rule = GRID_MISMATCH
    differences = "; ".join(_differences(own, scan)) or "the headers differ by rounding"
    other = f"its {'truth' if is_prediction else 'scan'} {os.path.basename(name)}"
    message = f"does not lie on the voxels of {other}: {differences}"
    if own.rival and own.is_placed:
        rule = FORMS_DIFFER
        message = _contradiction(own)
    elif scan.rival and scan.is_placed:
        rule = FORMS_DIFFER
        message = f"{other} {_contradiction(scan)}"
    fix = None
    hint = "Make sure that the two are of one case, and export the labels on the scan's grid."
    if found.match is Match.EXACT:
        hint = "Put its voxels on the scan's grid. That is exact here, and `convert` does it too."
        fix = _fix(log, Edit("index", regrids="align", scan=name), Safety.SAFE)
    elif found.match is Match.NEAR and is_prediction:
        hint = "If its header is right, resample it to that grid, as `compare --resize` does."
    elif found.match is Match.NEAR:
        hint = "If its header is right, resample it to that grid, as `convert --resize photo` does."
        fix = _fix(log, Edit("index", regrids="resample", scan=name), Safety.UNSAFE)
    elif found.match is Match.BORROWED:
        hint = _TRANSPOSED if sorted(own.shape) == sorted(scan.shape) else _RESHAPED
    elif found.match is Match.TWO_WAYS:
        hint = _ONE_FORM
    elif found.match is Match.PLACELESS and scan.is_placed:
        message += ". Its header gives it no place of its own"
    if own.shape == scan.shape and found.match not in (Match.EXACT, Match.TWO_WAYS):
        hint = f"{_HEADER_AT_FAULT} {hint}" if found.match is Match.NEAR else _HEADER_AT_FAULT
    facts = {"scan": name, "shape": own.shape, "scan_shape": scan.shape}
    log.add(rule, message, hint, facts=facts, fix=fix)


def _differences(own: ScanFrame, other: ScanFrame) -> Iterator[str]:
    if own.directions != other.directions:
        yield f"its axes point to {own.directions}, not {other.directions}"
    elif not np.allclose(own.cosines, other.cosines, atol=1e-4):
        yield "its axes are tilted"
    if own.shape != other.shape:
        yield f"it has {dimensions(own.shape)} voxels, not {dimensions(other.shape)}"
    if not np.allclose(own.spacing, other.spacing, 1e-5, 0):
        yield f"its spacing is {_numbers(own.spacing)}, not {_numbers(other.spacing)}"
    ours, theirs = (frame.matrix[:3, 3] for frame in (own, other))
    if own.directions == other.directions and not np.allclose(ours, theirs, 1e-5, 1e-3):
        yield f"its origin is {_numbers(ours)}, not {_numbers(theirs)}"


def _numbers(values: Iterable[Any]) -> str:
    return f"({', '.join(f'{value:g}' for value in values)})"


def check_is_no_copy(labels: Voxels, photo: Photo, max_pixels: int, log: Log) -> None:
    """A scan that only looks like labels may be a phantom, so their voxels must be equal."""
    for path in filter(os.path.isfile, photo.paths):
        if os.path.getsize(path) > _WIDEST * os.path.getsize(log.item.path):
            continue
        is_flat = looks_like_a_scan(path, max_pixels) is False
        if is_flat and np.array_equal(read_scan(path, max_pixels)[..., 0], labels):
            hint = "Put the scan of this case in its place, or leave the label out with --exclude."
            log.add(LABEL_AS_SCAN, f"its scan {path} is a copy of these labels", hint)


def check_channels(photo: Photo, first: ScanFrame, log: Log) -> None:
    for path in photo.more_paths:
        if not os.path.isfile(path):
            message = f"its scan lacks the channel {path}, which other scans have"
            log.add(MISSING_BAND, message, "Add that file, or leave the label out with --exclude.")
        elif not is_same_grid(frame := describe(path).frame, first):
            differences = "; ".join(_differences(frame, first))
            message = f"its channel {path} does not lie on {photo.path}: {differences}"
            log.add(GRID_MISMATCH, message, "Register the channels of this case to one grid.")

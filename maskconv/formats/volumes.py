"""What the formats of masks do alike with a volume: lay it on its scan, and write it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Object, Sample
from maskconv.dataset.scans import hold_volumes
from maskconv.files.raster import Raster, unsupported
from maskconv.files.text import read_bytes
from maskconv.files.volumes import reading as volume_files
from maskconv.formats.drawing import draw
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Destination
from maskconv.frames.frame import of_volume
from maskconv.frames.scans import Fit, Match, ScanFrame, Voxels, as_mask, fit, moved
from maskconv.geometry.spans import Spans, by_value
from maskconv.model import Edit, LabelError, Mark
from maskconv.options import Decoding
from maskconv.pixels.runs import ColumnRuns, RowRuns, count_values, first_offset
from maskconv.rules import scans
from maskconv.rules.log import Log

_REALIGNED = "volumes_realigned"


def note_storage(rounded: float | None, frame: ScanFrame, reading: Reading, log: Log) -> None:
    log.slice_height = frame.shape[1]
    if rounded is not None and reading.checking:
        scans.report_scaled(rounded, log)
    elif rounded is not None:
        log.totals["volumes_rounded"] = 1


def _scan_of(reading: Reading, log: Log) -> tuple[str, ScanFrame] | None:
    """What the labels must lie on, with its path."""
    if reading.truth:
        return reading.truth
    photo = log.item.photo
    if not photo.path:
        return None
    if not volume_files.is_volume(photo.path):
        hint = "Give the folder of the scans with --images."
        raise unsupported(log.item.path, f"is a volume, but {photo.path} is a flat image", hint)
    frame = volume_files.describe(photo.path).frame
    volume_files.require_voxels(frame, reading.decoding.max_pixels, photo.path)
    scans.check_channels(photo, frame, log)
    return photo.path, frame


def scan_frame(reading: Reading, log: Log) -> ScanFrame | None:
    found = _scan_of(reading, log)
    return found[1] if found else None


def _way_to_scan(
    labels: Voxels, own: ScanFrame, reading: Reading, log: Log
) -> tuple[Fit, ScanFrame]:
    """Labels that cannot go there are reported, and stay on their own grid."""
    staying = Fit(Match.SAME, np.eye(4))
    try:
        name, scan = _scan_of(reading, log) or ("", own)
        if name and not reading.truth:
            scans.check_is_no_copy(labels, log.item.photo, reading.decoding.max_pixels, log)
    except LabelError as error:
        log.findings += error.findings
        return staying, own
    found = fit(labels, own, scan)
    if found.match is Match.SAME:
        scans.check_forms(own, log)
    elif found.match is Match.EXACT and reading.checking:
        scans.report_fit(found, own, scan, name, log)
    elif found.match is Match.EXACT:
        log.totals[_REALIGNED] = 1
    elif found.match is Match.NEAR and reading.resamples:
        log.totals["volumes_resampled"] = 1
    else:
        scans.report_fit(found, own, scan, name, log, is_prediction=bool(reading.truth))
        return staying, own
    return found, scan


def on_scan(voxels: Voxels, own: ScanFrame, reading: Reading, log: Log) -> tuple[Voxels, ScanFrame]:
    """For stored values."""
    found, scan = _way_to_scan(voxels, own, reading, log)
    return moved(voxels, found, scan), scan


def raster_on_scan(raster: Raster, reading: Reading, log: Log) -> Raster:
    if (own := of_volume(raster.frame)) is None:
        return raster
    voxels, scan = on_scan(own.stacked(raster.pixels), own, reading, log)
    return raster._replace(pixels=as_mask(voxels), frame=scan)


def read_with(
    read: Callable[[Raster, Reading, Log], Sample], raster: Raster, reading: Reading, log: Log
) -> Sample:
    """A volume is moved after its values are read, so that a finding has the file's own place."""
    if (own := of_volume(raster.frame)) is None:
        return read(raster, reading, log)
    note_storage(raster.rounded, own, reading, log)
    sample = read(raster, reading, log)
    found, scan = _way_to_scan(own.stacked(raster.pixels), own, reading, log)
    if found.match is Match.SAME or sample.mask is None:
        return structs.replace(sample, frame=scan if found.match is Match.SAME else own)
    # Around a cropped volume lies what its 0 stands for.
    fill = reading.classes.background or 0
    with suppress(ValueError):
        fill = int(sample.mask.flat[first_offset(raster.pixels, [0])])
    mask = as_mask(moved(own.stacked(sample.mask), found, scan, fill))
    return Sample(scan.size, mask, count_values(mask), frame=scan)


def spans_by_value(voxels: Voxels) -> dict[int, Spans]:
    """In the order of the file, since a volume takes long to transpose."""
    return by_value(as_mask(voxels).T)


def painted(
    objects: Sequence[Object], frame: ScanFrame, reading: Reading, log: Log, *, by_class: bool
) -> Sample:
    """Spans along the rows of a mask are spans down the columns of its transpose."""
    drawing = Log(log.item, totals=log.totals, slice_height=frame.shape[1])
    held, counts, _ = draw(Sample(frame.size[::-1], objects=objects), reading, drawing)
    log.findings += (replace(finding, mark=Mark()) for finding in drawing.findings)
    assert isinstance(held, ColumnRuns)
    runs = RowRuns(frame.size[::-1], held.values, held.offsets[:-1], np.diff(held.offsets))
    return Sample(frame.size, runs, counts, objects, by_class=by_class, frame=frame)


def encoder(mask: NDArray[Any], sample: Sample, destination: Destination) -> Callable[[], bytes]:
    assert isinstance(sample.frame, ScanFrame)
    suffix = volume_files.written_suffix(destination.files[0])
    return partial(volume_files.encode, mask, sample.frame, suffix)


def edit(path: str, action: Edit, decoding: Decoding, _: bool) -> bytes:
    """The file keeps its values, its layers, and the names in its header."""
    with suppress(LabelError):  # Its finding stays.
        voxels, stored, rounded = volume_files.read_labels(path, decoding.max_pixels)
        scan = volume_files.describe(action.scan).frame if action.scan else stored.frame
        found = fit(voxels, stored.frame, scan)
        is_wanted = found.match is Match.EXACT or (
            found.match is Match.SAME and rounded is not None
        )
        if is_wanted or (found.match is Match.NEAR and action.regrids == "resample"):
            suffix = volume_files.written_suffix(path)
            return volume_files.encode(moved(voxels, found, scan), scan, suffix, stored.remarks)
    return read_bytes(path)


def suffix_for(items: Sequence[Item]) -> str:
    """The type of file that these labels are written as, or nothing if they are flat."""
    if not hold_volumes(items):
        return ""
    return volume_files.shared_suffix(Counter(map(suffix_of, items)))


def suffix_of(item: Item) -> str:
    """The type that a volume came in. One that is stitched has no file to tell that."""
    return item.label_suffix or volume_files.written_suffix(item.path)

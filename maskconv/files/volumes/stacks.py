"""A TIFF whose pages are the slices of a volume. It has a spacing at most, and no place."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from functools import partial
from operator import add
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, imwrite

from maskconv.files import tiff
from maskconv.files.volumes.stored import CUT_SHORT, Packed, Stored
from maskconv.files.xml_tree import parse_xml
from maskconv.frames.scans import ScanFrame, Voxels, unplaced

# As ImageJ and OME spell them, in millimeters.
_UNITS = {"mm": 1.0, "um": 0.001, "micron": 0.001, "\\u00B5m": 0.001, "nm": 1e-6, "cm": 10.0}
_UNITS |= {"microns": 0.001, "\u00b5m": 0.001, "\u03bcm": 0.001}
# tifffile's letters for the axes. Q and I stand for pages of which nothing more is known.
_STACKS = {f"{across}{rest}" for across in "ZQIT" for rest in ("YX", "YXS", "CYX")}


def describe(path: str) -> Stored | None:
    """None for a TIFF that is no stack."""
    with tiff.logged_errors() as errors, TiffFile(path) as file:
        if not file.pages.is_multipage and not file.is_imagej:
            return None
        if any(page.aspage().is_mask for page in file.pages[:2]):
            return None
        series, *others = file.series
        if errors:
            raise ValueError("its list of tags or pages is broken or cut short")
        page = series.keyframe
        # Written one at a time, each page is a series of its own.
        is_one_by_one = bool(others) and all(own.shape == page.shape for own in file.series)
        axes = "I" + series.axes if is_one_by_one else series.axes
        if axes not in _STACKS or (others and not is_one_by_one):
            return None
        if page.photometric == PHOTOMETRIC.SEPARATED:
            return None
        depth = len(file.series) if is_one_by_one else series.shape[0]
        channels = series.sizes.get("channel", page.samplesperpixel)
        frame = _frame(file, path, (page.imagewidth, page.imagelength, depth))
        last = file.pages[-1]
        if max(map(add, last.dataoffsets, last.databytecounts)) > file.filehandle.size:
            raise EOFError(CUT_SHORT)
        dtype = np.dtype(np.uint8 if series.dtype == bool else series.dtype)
        slabs: Callable[[], Iterator[Voxels]] = partial(
            _pages, path, series.sizes.get("channel", 1)
        )
        if series.dataoffset is not None and axes[1:] == "YX" and not is_one_by_one:
            # ImageJ describes only the first page of a large stack.
            stored = dtype.newbyteorder(file.byteorder)
            voxels = Packed(path, series.dataoffset, False, 0, stored, series.shape)
            voxels.require_whole()
            slabs = voxels.slabs
        return Stored(frame, dtype, slabs, channels, is_interleaved=channels > 1)


def _frame(file: TiffFile, path: str, shape: tuple[int, int, int]) -> ScanFrame:
    if file.ome_metadata and (spacing := _ome_spacing(file.ome_metadata, path)):
        return unplaced(shape, spacing, _UNITS["um"])
    known: dict[str, Any] = file.imagej_metadata or {}
    if known.get("unit") not in _UNITS:
        return unplaced(shape, (1, 1, 1))
    across, down = (1 / (dots or 1) for dots in file.pages.first.resolution)
    return unplaced(shape, (across, down, known.get("spacing") or 1), _UNITS[known["unit"]])


def _ome_spacing(text: str, path: str) -> list[float]:
    """In micrometers, which is OME's default. It is empty unless each axis has one."""
    elements = parse_xml(text, path).descendants()
    known = next((own.attributes for own in elements if "PhysicalSizeX" in own.attributes), {})
    spacing = []
    for axis in "XYZ":
        size = float(known.get(f"PhysicalSize{axis}", 0))
        unit = _UNITS.get(known.get(f"PhysicalSize{axis}Unit", "um"), 0)
        spacing.append(size * (unit / _UNITS["um"]))
    return spacing if min(spacing) > 0 else []


def _pages(path: str, channels: int) -> Iterator[Voxels]:
    """`channels` are those that have a page each."""
    pages = tiff.each_page(path)
    for group in zip(*[pages] * channels, strict=True):
        yield (np.dstack(group) if channels > 1 else group[0])[None]


def encode(voxels: Voxels, frame: ScanFrame) -> bytes:
    across, down, spacing = frame.spacing.tolist()
    known: dict[str, Any] = {"axes": "ZYX"}
    if voxels.ndim > 3:
        voxels = np.moveaxis(voxels, 3, 1)
        known["axes"] = "ZCYX"
    if (across, down, spacing, frame.unit) != (1, 1, 1, 1):
        unit = next((name for name in _UNITS if _UNITS[name] == frame.unit), "mm")
        known |= {"spacing": spacing, "unit": unit}
    file = io.BytesIO()
    imwrite(
        file,
        voxels,
        imagej=voxels.dtype.name in ("uint8", "uint16", "int16", "float32"),
        photometric="minisblack",  # Three slices would otherwise be the colors of one page.
        resolution=(1 / across, 1 / down),
        metadata=known,
        compression="zlib",
    )
    return file.getvalue()

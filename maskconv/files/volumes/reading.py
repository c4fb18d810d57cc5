"""A volume of any type, as a scan or as labels. Its library is imported only when it is needed."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from maskconv.files.extras import require_extra
from maskconv.files.listing import NIFTI_SUFFIXES, TIFF_SUFFIXES, VOLUME_SUFFIXES, split_suffix
from maskconv.files.raster import (
    SEVERAL_PAGES,
    TOO_MANY_PIXELS,
    UNSUPPORTED_IMAGE,
    Header,
    Raster,
    Storage,
    decoding,
    unsupported,
)
from maskconv.files.text import asked_once, reading
from maskconv.files.volumes.stored import CUT_SHORT, Stored
from maskconv.frames.scans import ScanFrame, Voxels, as_mask
from maskconv.messages import dimensions, position
from maskconv.model import LabelError, Rule
from maskconv.pixels.looks import is_measured
from maskconv.pixels.runs import find_runs

SCAN_AS_LABEL = Rule(
    "scan-as-label",
    "error",
    "A volume that stands in a label's place holds measured values, as a scan or a model's scores "
    "do. A trainer would take each of its values for a class.",
)

_NEARLY_WHOLE = 0.02
_LARGEST = 2**31 - 1


def is_volume(path: str) -> bool:
    """A TIFF is opened to see. One that is damaged is left for the reader of images to report."""
    if path.lower().endswith(TIFF_SUFFIXES):
        with suppress(LabelError):
            return asked_once(_described, path) is not None
    return path.lower().endswith(VOLUME_SUFFIXES)


def describe(path: str) -> Stored:
    """What its header says. A file that is cut short is refused here."""
    stored = asked_once(_described, path)
    if stored is None:
        raise unsupported(path, *SEVERAL_PAGES)
    return stored


def _described(path: str) -> Stored | None:
    with reading(path), open(path, "rb"), decoding(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if path.lower().endswith(TIFF_SUFFIXES):
            from maskconv.files.volumes import stacks

            return stacks.describe(path)
        if path.lower().endswith(NIFTI_SUFFIXES):
            require_extra("volumes", path, "is a NIfTI volume")
            from maskconv.files.volumes import nifti

            return nifti.describe(path)
        require_extra("volumes", path, "is an NRRD volume")
        from maskconv.files.volumes import nrrd_files

        return nrrd_files.describe(path)


def require_voxels(frame: ScanFrame, max_pixels: int, path: str, channels: int = 1) -> None:
    voxels = math.prod(frame.shape) * channels
    if voxels > max_pixels:
        size = dimensions((*frame.shape, channels) if channels > 1 else frame.shape)
        message = f"has {size} voxels, above the --max-pixels limit of {max_pixels:,}"
        hint = f"If that size is right and memory allows, add --max-pixels {voxels}."
        raise TOO_MANY_PIXELS.error(path, message, hint)


@contextmanager
def _slabs(stored: Stored, path: str, max_pixels: int) -> Iterator[Iterator[Voxels]]:
    require_voxels(stored.frame, max_pixels, path, stored.channels)
    with decoding(path):
        yield stored.slabs()


def _empty(stored: Stored, dtype: Any) -> Voxels:
    """In the file's order, so that its slabs follow each other."""
    width, height, depth = stored.frame.shape
    if stored.is_interleaved:
        return np.empty((depth, height, width, stored.channels), dtype)
    return np.empty((stored.channels * depth, height, width), dtype)


def _channels_last(voxels: Voxels, stored: Stored, filled: int) -> Voxels:
    if filled != len(voxels):
        raise EOFError(CUT_SHORT)
    if stored.is_interleaved:
        return voxels
    return np.moveaxis(voxels.reshape(stored.channels, *stored.frame.shape[::-1]), 0, 3)


def scan_type(stored: Stored) -> np.dtype[Any]:
    return np.promote_types(stored.dtype, np.float32) if stored.scaling else stored.dtype


def read_header(path: str) -> Header:
    stored = describe(path)
    storage = Storage(stored.channels, scan_type(stored).name)
    return Header(stored.frame.size, 1, written_suffix(path), storage, stored.frame)


def read_scan(path: str, max_pixels: int) -> Voxels:
    """(slices, height, width, channels), as the header scales them."""
    stored = describe(path)
    filled = 0
    with _slabs(stored, path, max_pixels) as slabs:
        voxels = _empty(stored, scan_type(stored))
        for slab in slabs:
            voxels[filled : filled + len(slab)] = _scaled(slab, stored)
            filled += len(slab)
        return _channels_last(voxels, stored, filled)


def _scaled(values: Voxels, stored: Stored) -> Voxels:
    if stored.scaling is None:
        return values
    return values.astype(np.float64) * stored.scaling[0] + stored.scaling[1]


def looks_like_a_scan(path: str, max_pixels: int) -> bool | None:
    """None for a volume that is blank, or cannot be read. A scan shows within a few slices."""
    try:
        stored = describe(path)
        if stored.segments or stored.table:
            return False
        is_blank = True
        with _slabs(stored, path, max_pixels) as slabs:
            for slab in slabs:
                if _has_measured(slab):
                    return True
                is_blank = is_blank and slab.min() == slab.max()
    except LabelError:
        return None
    return None if is_blank else False


def _has_measured(slab: Voxels) -> bool:
    few = slab[min(2, len(slab) // 2) :: 4]
    return any(map(is_measured, few[..., 0] if slab.ndim > 3 else few))


class Labels(NamedTuple):
    voxels: Voxels  # (slices, height, width, layers), in the smallest type that was needed
    stored: Stored
    rounded: float | None  # a value that a trainer would read, and that was rounded


def read_labels(path: str, max_pixels: int) -> Labels:
    """Each slab is narrowed by itself, so that labels in floats take no more memory than others."""
    stored = describe(path)
    filled = 0
    rounded = None
    with _slabs(stored, path, max_pixels) as slabs:
        voxels = _empty(stored, np.uint8)
        for slab in slabs:
            if not (stored.segments or stored.table) and _has_measured(slab):
                hint = "Put the labels of this case in its place, or leave it out with --exclude."
                raise SCAN_AS_LABEL.error(path, "looks like a scan, and holds no classes", hint)
            if slab.dtype != np.uint8 or stored.scaling:
                slab, inexact = _whole(slab, stored, path, filled)
                rounded = inexact if rounded is None else rounded
                voxels = voxels.astype(np.promote_types(voxels.dtype, slab.dtype), copy=False)
            voxels[filled : filled + len(slab)] = slab
            filled += len(slab)
        return Labels(_channels_last(voxels, stored, filled), stored, rounded)


def _whole(slab: Voxels, stored: Stored, path: str, first: int) -> tuple[Voxels, float | None]:
    runs = find_runs(slab)
    values = _scaled(runs.values, stored).astype(np.float64)
    whole = values.round()
    # Labels that were scaled to fill their type are off by up to half a step of it.
    step = abs(stored.scaling[0]) if stored.scaling and stored.dtype.kind != "f" else 0
    with np.errstate(invalid="ignore"):
        errors = np.abs(values - whole)
    is_near = (errors <= min(0.45, _NEARLY_WHOLE + step / 2)) & (np.abs(whole) <= _LARGEST)
    if not is_near.all():
        width, height, _ = stored.frame.shape
        run = is_near.argmin()
        offset = (first * slab[0].size + int(runs.starts[run])) // (slab[0].size // width // height)
        message = f"holds fractions, NaN or huge numbers, such as {values[run]:g}"
        hint = (
            "If it was resampled, resample the original again with nearest-neighbor. If these are "
            "a model's scores, save the class with the highest score."
        )
        raise UNSUPPORTED_IMAGE.error(path, message, hint, position(offset, width, height))
    kinds = (np.uint8, np.int16, np.int32)
    dtype = next(
        k for k in kinds if np.iinfo(k).min <= whole.min() <= whole.max() <= np.iinfo(k).max
    )
    is_inexact = errors.any() or stored.scaling == (1, 0)
    inexact = float(values[errors.argmax()]) if is_inexact else None
    return whole.astype(dtype).repeat(runs.lengths).reshape(slab.shape), inexact


def read_raster(path: str, max_pixels: int) -> Raster:
    """Its labels as one mask, with the slices one below the other."""
    voxels, stored, rounded = read_labels(path, max_pixels)
    if stored.segments and stored.channels > 1:
        hint = "Convert it with --from per-class, which finds its segments by their names."
        raise unsupported(path, f"holds {stored.channels} layers of segments that overlap", hint)
    if stored.channels > 1:
        hint = (
            "Save one label for each voxel. Give each point in time a file of its own, and each "
            "class too if they overlap."
        )
        raise unsupported(path, f"holds {stored.channels} values for each voxel", hint)
    return Raster(as_mask(voxels[..., 0]), frame=stored.frame, rounded=rounded)


def written_suffix(path: str) -> str:
    """The type of file that a volume of this one's type is written as."""
    suffix = split_suffix(path)[1].lower()
    if suffix in NIFTI_SUFFIXES:
        return suffix
    return ".nrrd" if suffix.endswith(VOLUME_SUFFIXES) else ".tif"


def shared_suffix(written: Mapping[str, int]) -> str:
    """The commonest of these types. A TIFF would lose the place of the others."""
    return max(written, key=lambda suffix: (suffix != ".tif", written[suffix]))


def encode(voxels: Voxels, frame: ScanFrame, suffix: str, remarks: Mapping[Any, Any] = {}) -> bytes:
    """`voxels` may be a mask. `remarks` are those of a file of the same type."""
    if voxels.ndim == 2:
        voxels = frame.stacked(voxels)
    elif voxels.shape[3:] == (1,):
        voxels = voxels[..., 0]
    if suffix in TIFF_SUFFIXES:
        from maskconv.files.volumes import stacks

        return stacks.encode(voxels, frame)
    if suffix in NIFTI_SUFFIXES:
        from maskconv.files.volumes import nifti

        return nifti.encode(voxels, frame, remarks, gzip=suffix != ".nii")
    from maskconv.files.volumes import nrrd_files

    return nrrd_files.encode(voxels, frame, remarks)

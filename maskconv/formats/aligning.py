"""A mask that has a frame of its own, against the grid of its photo."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec import structs

from maskconv.dataset.samples import Sample
from maskconv.files.extras import has_extra, require_extra
from maskconv.files.map_crs import rasterio_crs
from maskconv.files.raster import require_size
from maskconv.formats.reading import Reading
from maskconv.frames import grids
from maskconv.frames.grids import Grid
from maskconv.frames.maps import MapFrame, Transform
from maskconv.frames.projection import offline
from maskconv.messages import dimensions
from maskconv.model import Convert, Fix, Safety, Size
from maskconv.palette.classes import require_ignore
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pixels.packed import Rows, gathered
from maskconv.pixels.runs import AnyMask, Mask, as_array, as_rows, count_values
from maskconv.rules.log import Log
from maskconv.rules.photos import MASK_OFF_GRID

_BAND = 1 << 20  # pixels


def aligned(
    sample: Sample,
    own: MapFrame,
    photo: Grid,
    name: str,
    reading: Reading,
    log: Log,
    *,
    can_fix: bool = False,
) -> Sample:
    """On the grid of the file `name`, or else with an error in the log."""
    mask = Grid(own, sample.size)
    wanted = reading.labels.align
    is_other_crs = _is_other_crs(own, photo.frame, log.item.path, name)
    is_on_it = not is_other_crs and grids.has_same_edges(mask, photo)
    # Where only the number of pixels differs, the check of the sizes has the right advice.
    if wanted == "pixels" or (is_on_it and (wanted is None or mask.size == photo.size)):
        return structs.replace(sample, frame=photo.frame.resized(photo.size, sample.size))
    if log.failed:
        return sample
    may_overlap = is_other_crs or grids.overlap(mask, photo)
    is_exact = may_overlap and not is_other_crs and grids.is_exact(mask, photo)
    # With another size, its pixels cannot be meant to lie on the photo's one for one.
    has_one_reading = is_exact and mask.size != photo.size
    is_clear = has_one_reading and not reading.checking
    if sample.held is not None and may_overlap and (wanted == "map" or is_clear):
        filler = 0
        if is_other_crs or not grids.covers(mask, photo):
            filler = require_ignore(reading.classes, "a mask that covers a part of its photo")
        if is_other_crs:
            for size in (mask.size, photo.size):
                require_size(size, reading.decoding.max_pixels, log.item.path)
            held: Rows = _reprojected(sample.held, mask, photo, filler, log.item.path, name)
        else:
            bands = _resampled(as_rows(sample.held), grids.way(photo, mask), photo.size, filler)
            held = gathered(bands, photo.size)
        counts = count_values(held)
        if not is_other_crs or list(counts) != [filler]:
            log.totals["masks_aligned" if is_exact else "masks_resampled"] += 1
            return Sample(photo.size, held, counts, frame=photo.frame)
        may_overlap = False
    can_move = may_overlap and not sample.objects
    fix = _moving(sample, mask, photo, name, reading, log) if can_fix and has_one_reading else None
    _report(
        mask, photo, name, fix, log, is_other_crs=is_other_crs, can_move=can_move, is_exact=is_exact
    )
    return sample


def _moving(
    sample: Sample, mask: Grid, photo: Grid, name: str, reading: Reading, log: Log
) -> Fix | None:
    """It is unsafe, since what lies beside the photo is cut off."""
    # Gaps get 255, which in a black and white mask is the foreground.
    is_black_and_white = sample.counts.keys() - {0} == {DEFAULT_IGNORE}
    can_fill = reading.ignore_index == DEFAULT_IGNORE and not is_black_and_white
    if not (can_fill or grids.covers(mask, photo)):
        return None
    return Fix(Convert("index", "index", onto=name), (log.item.path,), Safety.UNSAFE)


def _is_other_crs(ours: MapFrame, theirs: MapFrame, path: str, name: str) -> bool:
    """One CRS can be written in many ways, which only GDAL can compare."""
    if not (ours.has_crs and theirs.has_crs) or (ours.crs, ours.keys) == (theirs.crs, theirs.keys):
        return False
    if ours.crs.startswith("EPSG:") and theirs.crs.startswith("EPSG:"):
        return ours.crs != theirs.crs
    if ours.transform == theirs.transform or not has_extra("geo"):
        return False
    return bool(rasterio_crs(ours, path) != rasterio_crs(theirs, name))


def _report(
    mask: Grid,
    photo: Grid,
    name: str,
    fix: Fix | None,
    log: Log,
    *,
    is_other_crs: bool,
    can_move: bool,
    is_exact: bool,
) -> None:
    parts = list(grids.differences(mask, photo))
    if is_other_crs:
        parts = [f"it is in {mask.frame.crs_name}, not in {photo.frame.crs_name}"]
    if mask.size != photo.size:
        parts.append(f"it is {dimensions(mask.size)}, not {dimensions(photo.size)}")
    hints = {}
    if can_move:
        how = "without any loss" if is_exact else "with nearest neighbor"
        hints["map"] = (
            f"If it lies right in QGIS, `convert --align map` puts it on that grid, {how}. Where "
            "it does not reach, the pixels are ignored."
        )
    if mask.size == photo.size:
        hints["pixels"] = (
            "If it fits pixel for pixel in an image viewer, only its coordinates are wrong, and "
            "`convert --align pixels` replaces them."
        )
    other = "Make sure that the two show one place, and export the mask on that grid."
    message = f"does not lie on the pixels of {name}: {'; '.join(parts)}"
    facts = {"answers": [] if fix else [{"align": reading} for reading in hints]}
    log.add(MASK_OFF_GRID, message, " ".join(hints.values()) or other, facts=facts, fix=fix)


def _resampled(mask: Rows, way: Transform, size: Size, filler: int) -> Iterator[Mask]:
    """Each new pixel takes the one under its center."""
    a, b, c, d, e, f = way
    width, height = size
    across = np.arange(width) + 0.5
    step = max(1, _BAND // width)
    for top in range(0, height, step):
        down = np.arange(top, min(top + step, height))[:, None] + 0.5
        x = np.floor(a * across + b * down + c)
        y = np.floor(d * across + e * down + f)
        inside = (x >= 0) & (x < mask.shape[1]) & (y >= 0) & (y < len(mask))
        band = np.full(x.shape, filler, np.uint8)
        if inside.any():
            rows = y[inside].astype(np.intp)
            first = rows.min()
            band[inside] = mask[first : rows.max() + 1][rows - first, x[inside].astype(np.intp)]
        yield band


def _reprojected(held: AnyMask, mask: Grid, photo: Grid, filler: int, path: str, name: str) -> Mask:
    require_extra("geo", path, f"is in another CRS than {name}")
    from rasterio import Affine
    from rasterio._err import CPLE_BaseError
    from rasterio.errors import RasterioError
    from rasterio.warp import reproject

    result = np.full(photo.size[::-1], filler, np.uint8)
    try:
        with offline():
            reproject(
                np.array(as_array(held)),
                result,
                src_transform=Affine(*mask.frame.transform),
                src_crs=rasterio_crs(mask.frame, path),
                dst_transform=Affine(*photo.frame.transform),
                dst_crs=rasterio_crs(photo.frame, name),
                init_dest_nodata=False,
            )
    except (CPLE_BaseError, RasterioError, ValueError):  # It has no place in that CRS.
        result[:] = filler
    return result

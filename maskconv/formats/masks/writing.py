"""What the writers of masks share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from maskconv.dataset.samples import Sample
from maskconv.files import png
from maskconv.files.raster import Storage
from maskconv.formats.writer import (
    Destination,
    Writer,
    list_names,
    lists_with_photos,
    mask_file,
    no_share,
)
from maskconv.pixels.runs import AnyMask, Mask, bands_of

mask_writer = partial(
    Writer,
    files=mask_file,
    documents=list_names,
    finish=lists_with_photos,
    share_of=no_share,
    can_skip=True,
    joins_objects=True,
    takes_rows=True,
    ignores_no_data=True,
    keeps_frames=True,
    writes_geotiff=True,
)


def encoded_mask(
    mask: AnyMask,
    sample: Sample,
    destination: Destination,
    *,
    stored: Callable[[Mask], NDArray[Any]] | None = None,
    colormap: Mask | None = None,
    ignored: int | None = None,
) -> bytes:
    """`stored` gives the pixels to store for some rows, and `ignored` is the ignore value there."""
    is_tiff = destination.files[0].endswith(".tif")
    if stored is None and not is_tiff:
        return png.encode_mask(mask, colormap)
    bands = map(stored, bands_of(mask)) if stored else bands_of(mask)
    if not is_tiff:
        return png.encode_bands(bands, mask.shape[0])
    from maskconv.files import tiff_writing

    # A map's reader then fills the space around a mask with it, and not with class 0.
    storage = Storage(no_data=ignored if sample.frame else None)
    return tiff_writing.encode_bands(bands, mask.shape[0], storage, sample.frame, colormap=colormap)

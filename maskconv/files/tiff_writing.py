"""Writing a TIFF, which with a map's frame is a GeoTIFF."""

from __future__ import annotations

import html
import io
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, FILETYPE, TiffWriter
from zlib_ng import zlib_ng

from maskconv.files import geo_tags
from maskconv.files.raster import Storage
from maskconv.frames.frame import Frame
from maskconv.frames.maps import MapFrame

_SIDE = 256  # of a tile, and the rows of a strip
_MOST_IN_STRIPS = 1024  # A wider image gets tiles, of which a reader needs only some for a window.
_MOST_BYTES = 2**32 - 2**28  # of pixels. More need BigTIFF.


def encode(
    pixels: NDArray[Any],
    storage: Storage,
    frame: Frame | None = None,
    shown: NDArray[np.bool_] | None = None,
) -> bytes:
    """`storage` says what the bands mean. `shown` becomes a mask band."""
    return encode_bands([pixels], len(pixels), storage, frame, shown=shown)


def encode_bands(
    bands: Iterable[NDArray[Any]],
    height: int,
    storage: Storage,
    frame: Frame | None,
    *,
    colormap: NDArray[np.uint8] | None = None,
    shown: NDArray[np.bool_] | None = None,
) -> bytes:
    """From a few rows at a time."""
    rest = iter(bands)
    first = next(rest)
    _, width, samples = np.atleast_3d(first).shape
    colors = 3 if samples >= 3 else 1
    photometric = "rgb" if colors == 3 else "minisblack"
    extra = EXTRASAMPLE.UNASSALPHA if storage.may_have_alpha else EXTRASAMPLE.UNSPECIFIED
    is_tiled = width > _MOST_IN_STRIPS
    layout: dict[str, Any] = {"tile": (_SIDE, _SIDE)} if is_tiled else {"rowsperstrip": _SIDE}
    rows = _regrouped(itertools.chain([first], rest))
    file = io.BytesIO()
    with TiffWriter(file, bigtiff=first[0].nbytes * height > _MOST_BYTES) as tiff:
        tiff.write(
            map(_deflated, _tiles(rows) if is_tiled else rows),
            shape=(height, *first.shape[1:]),
            dtype=first.dtype,
            photometric=photometric if colormap is None else "palette",
            colormap=None if colormap is None else colormap[:256].T.astype(np.uint16) * 257,
            planarconfig="contig" if samples > 1 else None,
            extrasamples=[extra] * (samples - colors) or None,
            compression="zlib",
            extratags=_tags(storage, frame),
            metadata=None,
            **layout,
        )
        if shown is not None:
            tiff.write(shown, subfiletype=FILETYPE.MASK, metadata=None)
    return file.getvalue()


def _regrouped(bands: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """In bands of `_SIDE` rows, but for the last."""
    waiting: list[NDArray[Any]] = []
    for band in bands:
        while len(band):
            lacking = _SIDE - sum(map(len, waiting))
            waiting.append(band[:lacking])
            if len(band) >= lacking:
                yield np.concatenate(waiting)
                waiting = []
            band = band[lacking:]
    if waiting:
        yield np.concatenate(waiting)


def _tiles(bands: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    for band in bands:
        for left in range(0, band.shape[1], _SIDE):
            part = band[:, left : left + _SIDE]
            tile = np.zeros((_SIDE, _SIDE, *band.shape[2:]), band.dtype)
            tile[: len(part), : part.shape[1]] = part
            yield tile


def _deflated(segment: NDArray[Any]) -> bytes:
    return zlib_ng.compress(np.ascontiguousarray(segment).data, 2)


def _tags(storage: Storage, frame: Frame | None) -> list[geo_tags.Tag]:
    tags = geo_tags.tags_for(frame) if isinstance(frame, MapFrame) else []
    if storage.no_data is not None:
        tags.append((geo_tags.NO_DATA, "s", 0, f"{storage.no_data:.17g}", True))
    if storage.band_names:
        items = "".join(
            f'<Item name="DESCRIPTION" sample="{band}" role="description">{name}</Item>'
            for band, name in enumerate(map(html.escape, storage.band_names))
        )
        text = f"<GDALMetadata>{items}</GDALMetadata>".encode("ascii", "xmlcharrefreplace")
        tags.append((geo_tags.GDAL_METADATA, "s", 0, text.decode(), True))
    return tags

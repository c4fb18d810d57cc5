"""`--slices`: a volume as flat samples, each with its slice of the scan embedded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import structs

from maskconv.dataset.samples import Object, Sample
from maskconv.files import photo_pixels
from maskconv.files.raster import Header, Scale, Storage
from maskconv.formats.drawing import object_numbers
from maskconv.frames.scans import ScanFrame, Voxels, in_plane
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import by_value
from maskconv.model import Size
from maskconv.pipeline.scan_copies import ScanCopy
from maskconv.pixels.runs import count_values

SliceScale = Scale | Literal["each"] | None  # as --window has it


@dataclass(frozen=True)
class ScanSlice:
    """An `Embedded` photo. The scan is read only when the first one is written."""

    scan: ScanCopy
    plane: str
    number: int
    size: Size
    scale: SliceScale

    @property
    def _storage(self) -> Storage:
        storage = self.scan.storage
        return storage._replace(dtype="uint8") if self.scale else storage

    def header(self) -> Header:
        storage = self._storage
        is_plain = storage.bands in (1, 3) and storage.fits_in(".png")
        return Header(self.size, 1, ".png" if is_plain else ".tif", storage)

    def data(self) -> bytes:
        pixels = in_plane(self.scan.voxels, self.scan.frame, self.plane)[self.number]
        if isinstance(self.scale, Scale):
            pixels = photo_pixels.to_8_bits(pixels, self.scale, None)
        elif self.scale:
            channels = enumerate(self.scan.own_scales)
            pixels = np.dstack(
                [photo_pixels.to_8_bits(pixels[..., n], own, None) for n, own in channels]
            )
        path = self.scan.photo.paths[0]
        pixels = np.ascontiguousarray(pixels)
        return photo_pixels.encode(pixels, self.header().suffix, self._storage, path)


def slice_key(key: str, plane: str, number: int) -> str:
    return f"{key}_{plane}{number:03}"


def slices(
    sample: Sample, frame: ScanFrame, plane: str, scan: ScanCopy | None, scale: SliceScale
) -> Iterator[Sample]:
    """In the order of the file. `scale` brings the scan to 8 bits."""
    assert sample.mask is not None
    has_objects = bool(sample.objects) and not sample.by_class
    voxels = object_numbers(sample.objects, frame) if has_objects else frame.stacked(sample.mask)
    for number, values in enumerate(in_plane(voxels, frame, plane)):
        size = values.shape[1], values.shape[0]
        photo = ScanSlice(scan, plane, number, size, scale) if scan else None
        if has_objects:
            yield Sample(size, objects=_objects_in(values, sample.objects), embedded=photo)
        else:
            mask = np.ascontiguousarray(values)
            yield Sample(size, mask, count_values(mask), embedded=photo)


def _objects_in(numbers: Voxels, objects: Sequence[Object]) -> list[Object]:
    return [
        structs.replace(objects[number - 1], parts=[Bitmap(spans, place=f"object {number}")])
        for number, spans in by_value(numbers).items()
        if number
    ]

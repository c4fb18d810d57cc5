"""The copy of an item's scan. It is byte for byte, unless a trainer or --bands needs another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from maskconv.dataset.items import Item, Photo
from maskconv.files.listing import split_suffix
from maskconv.files.raster import Scale, Storage
from maskconv.files.text import byte_pieces
from maskconv.files.volumes import reading as volume_files
from maskconv.files.volumes.stored import Stored
from maskconv.formats.writer import Content
from maskconv.frames.scans import ScanFrame, Voxels
from maskconv.model import LabelError
from maskconv.pipeline.targets import Target
from maskconv.questions import Answer, question
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, require_bands

PERCENTILES = (0.5, 99.5)  # that become black and white, where each scan has its own scale
_AIR = -900  # Hounsfield units. No other kind of scan has much that is so far below 0.


@dataclass
class ScanCopy:
    """The scan is decoded at most once, and only if it has to be."""

    photo: Photo
    max_pixels: int
    bands: tuple[int, ...] | None = None  # from --bands
    wanted_suffix: str = ""
    band_files: int = 0  # as in `PhotoNeeds`

    @cached_property
    def files(self) -> list[Stored]:
        return list(map(volume_files.describe, self.photo.paths))

    @property
    def frame(self) -> ScanFrame:
        return self.files[0].frame

    @property
    def suffix(self) -> str:
        return self.wanted_suffix or volume_files.written_suffix(self.photo.paths[0])

    @cached_property
    def _channels(self) -> list[tuple[int, int]]:
        """Each one's file, and its place in that."""
        every = [(n, own) for n, file in enumerate(self.files) for own in range(file.channels)]
        require_bands(self.bands, len(every), self.photo.paths[0], "channel", "scan")
        return [every[number - 1] for number in self.bands] if self.bands else every

    @cached_property
    def storage(self) -> Storage:
        """Of `voxels`."""
        types = (volume_files.scan_type(self.files[file]) for file, _ in self._channels)
        dtype = np.result_type(*types).name
        names = self.photo.channel_names
        if len(names) != sum(file.channels for file in self.files):
            names = ()
        if names and self.bands:
            names = tuple(names[number - 1] for number in self.bands)
        return Storage(len(self._channels), dtype, band_names=names)

    @cached_property
    def _decoded(self) -> dict[int, Voxels]:
        return {}

    def _channel(self, file: int, place: int) -> Voxels:
        if file not in self._decoded:
            self._decoded.clear()
            self._decoded[file] = volume_files.read_scan(self.photo.paths[file], self.max_pixels)
        return self._decoded[file][..., place]

    @cached_property
    def voxels(self) -> Voxels:
        """(slices, height, width, channels)."""
        channels = [self._channel(*channel) for channel in self._channels]
        return np.stack(channels, axis=3) if channels[1:] else channels[0][..., None]

    @cached_property
    def own_scales(self) -> list[Scale]:
        """For each channel."""
        return [_own_scale(channel) for channel in np.moveaxis(self.voxels, 3, 0)]

    def contents(self, *_: object) -> list[Content]:
        """For each file of the copy."""
        if self.band_files:
            return [partial(self._of_channel, *channel) for channel in self._channels]
        if self.bands or not self._is_fit(0) or self.files[1:]:
            return [lambda: volume_files.encode(self.voxels, self.frame, self.suffix)]
        return [partial(byte_pieces, self.photo.paths[0])]

    def _is_fit(self, file: int) -> bool:
        suffix = split_suffix(self.photo.paths[file])[1].lower()
        return suffix == self.suffix and self.files[file].frame == self.frame

    def _of_channel(self, file: int, place: int) -> bytes | Iterable[bytes]:
        """A trainer stops at NaN, and may read a TIFF's pages in another way than maskconv."""
        stored = self.files[file]
        is_fit = self._is_fit(file) and stored.is_plain and self.suffix != ".tif"
        voxels = self._channel(file, place)  # This also shows damage in the middle of the file.
        if voxels.dtype.kind == "f" and not np.isfinite(voxels).all():
            voxels = np.nan_to_num(voxels, posinf=0, neginf=0)
        elif is_fit:
            return byte_pieces(self.photo.paths[file])
        return volume_files.encode(voxels, self.frame, self.suffix)


def _own_scale(voxels: Voxels) -> Scale:
    """A few bright voxels would make all others dark."""
    values = voxels[np.isfinite(voxels)]
    if not values.size:
        return Scale(0, 1)
    low, high = np.percentile(values, PERCENTILES).tolist()
    return Scale.spanning(low, high if high > low else values.max().item())


def scan_of(item: Item, max_pixels: int, bands: tuple[int, ...] | None = None) -> ScanCopy:
    if not item.photo.path:
        hint = "Put the scan beside the label, or name its folder with --images."
        raise LABEL_WITHOUT_PHOTO.error(item.path, "has no scan", hint)
    return ScanCopy(item.photo, max_pixels, bands)


def scan_copy(item: Item, target: Target, max_pixels: int) -> ScanCopy:
    """As this target needs it."""
    needs = target.writer.photos
    scan = scan_of(item, max_pixels, target.edits.bands)
    return replace(scan, wanted_suffix=next(iter(needs.suffixes), ""), band_files=needs.band_files)


class Scans(NamedTuple):
    """What a trainer's folder must know of all the scans."""

    suffix: str
    channels: tuple[str, ...]  # their names
    is_sheared: bool  # Some have axes that are not at right angles.
    notes: list[str]


def survey_scans(items: Sequence[Item], max_pixels: int, bands: tuple[int, ...] | None) -> Scans:
    """One that cannot be read is left out. The conversion reports it."""
    scans: dict[int, ScanCopy] = {}  # the first with each number of channels
    suffixes: Counter[str] = Counter()
    is_sheared = False
    for item in items:
        with suppress(LabelError):
            scan = scan_of(item, max_pixels, bands)
            scans.setdefault(scan.storage.bands, scan)
            suffixes[scan.suffix] += 1
            is_sheared = is_sheared or scan.frame.is_sheared
    if not scans:
        return Scans(".nii.gz", ("scan",), False, [])
    fewest = scans[min(scans)]
    most = scans[max(scans)]
    if fewest is not most:
        message = f"has {max(scans)} channels, but {fewest.photo.path} has {min(scans)}"
        lead = "Choose the channels that they all have, or leave some cases out with --exclude."
        shared = ",".join(str(number + 1) for number in range(min(scans)))
        raise question(most.photo.paths[0], message, lead, [Answer({"bands": shared})])
    suffix = volume_files.shared_suffix(suffixes)
    if names := most.storage.band_names:
        return Scans(suffix, names, is_sheared, [])
    are_ct = [False] * max(scans)
    with suppress(LabelError):
        few = most.voxels[::4, ::4, ::4]
        are_ct = ((few < _AIR).mean(axis=(0, 1, 2)) > 0.01).tolist()
    plain = [f"channel_{n + 1}" for n in range(len(are_ct))] if are_ct[1:] else ["scan"]
    names = tuple("CT" if is_ct else name for name, is_ct in zip(plain, are_ct, strict=True))
    note = f"{most.photo.path} has air at about -1000, so the scans are taken for CT."
    return Scans(suffix, names, is_sheared, [note] * any(are_ct))

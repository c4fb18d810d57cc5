"""A first look at what a set of masks holds. `values.py` decides what that means."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from maskconv.dataset.image_folders import GLANCE_PIXELS, split_of_folder
from maskconv.dataset.items import Item
from maskconv.files.images import read_raster
from maskconv.files.large_images import read_bands
from maskconv.files.listing import IMAGE_SUFFIXES, join, list_files, size_of_file, with_suffix
from maskconv.files.raster import TOO_MANY_PIXELS, Raster
from maskconv.files.volumes.reading import is_volume
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.masks.meaning import Seen, seen_in
from maskconv.formats.masks.paint_counts import PaintCounts, count_paints
from maskconv.formats.masks.values import in_channel
from maskconv.frames.frame import of_volume
from maskconv.model import LabelError
from maskconv.palette.rows import DEFAULT_IGNORE, FEW_CLASSES
from maskconv.pixels.edges import blended_values
from maskconv.pixels.looks import Looks, looks_of, pieces_of
from maskconv.pixels.lookup import packed_colors
from maskconv.pixels.runs import count_values, find_runs, total_by_value
from maskconv.runner.mapping import Runner, map_within_memory

_OPENED = 6
_SPECK = 0.0005  # of a mask's pixels
_NEIGHBORS = 12  # that are opened in each folder beside the masks


class Held(NamedTuple):
    """What one mask holds. A faulty file holds nothing, and is left for its reader to report."""

    seen: frozenset[Seen] = frozenset()
    blended: tuple[int, ...] = ()  # the values that lie only along the edges between others
    specks: tuple[int, ...] = ()  # the values that have hardly any pixels
    is_lossy: bool = False

    @property
    def values(self) -> set[int]:
        return {pixel.value for pixel in self.seen if pixel.value is not None}


@dataclass(frozen=True)
class Survey:
    paths: Sequence[str]
    held: Mapping[str, Held]  # by path: of a few masks, or of all
    sampled: Sequence[str]  # the few, which are opened again for a closer look
    channel: str | None
    max_pixels: int
    runner: Runner

    @cached_property
    def kinds(self) -> set[Held]:
        return {held for held in self.held.values() if held.seen}

    @cached_property
    def seen(self) -> set[Seen]:
        return {pixel for held in self.kinds for pixel in held.seen}

    @cached_property
    def values(self) -> set[int]:
        return {pixel.value for pixel in self.seen if pixel.value is not None}

    @property
    def is_whole(self) -> bool:
        return len(self.held) == len(self.paths)

    @property
    def has_values(self) -> bool:
        """False for colors, and for palette PNGs that give one value different colors."""
        colors: dict[int | None, set[object]] = {}
        for pixel in self.seen:
            colors.setdefault(pixel.value, set()).update(filter(None, [pixel.color]))
        return None not in colors and all(len(own) <= 1 for own in colors.values())

    @cached_property
    def specks(self) -> set[int]:
        """The values that have hardly any pixels in any mask."""
        return self.values - {n for held in self.kinds for n in held.values - set(held.specks)}

    def whole(self) -> Survey:
        rest = [path for path in self.paths if path not in self.held]
        looks = map_within_memory(
            self.runner,
            _held_in,
            partial(_Looking, self.channel),
            rest,
            "reading",
            max_pixels=self.max_pixels,
            is_too_large=lambda held: held is None,
        )
        kinds: dict[Held | None, Held] = {None: Held()}  # Most masks hold the same as others.
        held = dict(self.held)
        for path, look in zip(rest, looks, strict=True):
            held[path] = kinds.setdefault(look, look or Held())
        return replace(self, held=held)

    def rasters(self) -> Iterator[Raster]:
        for path in self.sampled:
            with suppress(LabelError, MemoryError):
                limit = self.max_pixels if is_volume(path) else GLANCE_PIXELS
                raster = read_raster(path, min(self.max_pixels, limit))
                yield in_channel(raster, self.channel, path)

    @cached_property
    def paints(self) -> list[PaintCounts]:
        return [count_paints((True, self.max_pixels), Item(path)) for path in self.sampled]

    @cached_property
    def are_photos(self) -> bool:
        return all(looks_of(raster.pixels) is Looks.PHOTO for raster in self.rasters())

    @cached_property
    def is_in_single_pieces(self) -> bool:
        """Whether nearly every value or color besides 0 is one region, as an object is."""
        total = whole = 0
        for raster in self.rasters():
            pixels = raster.pixels
            if pixels.ndim == 3:
                pixels = packed_colors(*colors_of(raster, "")) & 0xFFFFFF
            if frame := of_volume(raster.frame):
                pixels = max(frame.stacked(pixels), key=np.count_nonzero)
            values, in_one_piece = pieces_of(pixels)
            total += values
            whole += in_one_piece
        return whole >= 0.8 * total > 0

    @cached_property
    def is_mostly_foreground(self) -> bool:
        """For masks of two values: whether the higher one fills most of each, and its border."""
        verdicts = []
        for raster in self.rasters():
            is_set = np.atleast_3d(raster.pixels)[..., 0] > (127 if raster.lossy else 0)
            border = np.concatenate([is_set[0], is_set[-1], is_set[:, 0], is_set[:, -1]])
            if is_set.any():
                verdicts.append(is_set.mean() > 0.5 and border.mean() > 0.75)
        return 4 * sum(verdicts) >= 3 * len(verdicts) > 0


class _Looking(NamedTuple):
    channel: str | None
    max_pixels: int


def sample(paths: Sequence[str], channel: str | None, max_pixels: int, runner: Runner) -> Survey:
    """Of a few files. The largest of a hundred is among them, since many masks may be empty."""
    largest = sorted(paths[:: len(paths) // 100 or 1], key=size_of_file)[-1:]
    chosen = list(dict.fromkeys([*largest, *paths[:: math.ceil(len(paths) / _OPENED) or 1]]))
    glance = _Looking(channel, min(max_pixels, GLANCE_PIXELS))
    if is_volume(largest[0]):  # Each is as much work as hundreds of masks.
        chosen = largest
        glance = _Looking(channel, max_pixels)
    held = {path: look for path in chosen if (look := _held_in(glance, path)) is not None}
    if not held:  # A larger mask is opened only if none is smaller.
        held = {path: _held_in(_Looking(channel, max_pixels), path) or Held() for path in largest}
    return Survey(paths, held, chosen, channel, max_pixels, runner)


def _held_in(looking: _Looking, path: str) -> Held | None:
    """None for a file with too many pixels."""
    try:
        bands = read_bands(path, looking.max_pixels)
        return _together(
            [_held_by(in_channel(band, looking.channel, path), path) for band in bands]
        )
    except LabelError as error:
        return None if error.findings[0].rule == TOO_MANY_PIXELS.name else Held()
    except MemoryError:
        return None


def _together(bands: Sequence[Held]) -> Held:
    """A value is a speck or a blend if it is one in every band that has it."""
    if not bands[1:]:
        return bands[0]
    whole = Held(frozenset().union(*(band.seen for band in bands)), is_lossy=bands[0].is_lossy)
    blended = whole.values.difference(*(band.values - set(band.blended) for band in bands))
    specks = whole.values.difference(*(band.values - set(band.specks) for band in bands))
    if any(pixel.value is None for pixel in whole.seen):  # A gray band of a color mask has values.
        return whole._replace(seen=frozenset(Seen(None, pixel.color) for pixel in whole.seen))
    return whole._replace(blended=tuple(sorted(blended)), specks=tuple(sorted(specks)))


def _held_by(raster: Raster, path: str) -> Held:
    if of_volume(raster.frame):  # Its values are no grays, and a small organ is no speck.
        return Held(frozenset(Seen(n, None) for n in count_values(raster.pixels)))
    if raster.lossy or raster.colormap is not None or raster.pixels.dtype != np.uint8:
        return Held(frozenset(seen_in(raster, path)), is_lossy=bool(raster.lossy))
    values = np.ascontiguousarray(np.atleast_3d(raster.pixels)[..., 0])
    runs = find_runs(values)
    counts = total_by_value(runs.values, runs.lengths)
    seen = frozenset(seen_in(raster, path, counts))
    if len(seen) <= 2 or any(pixel.value is None for pixel in seen):
        return Held(seen)
    specks = tuple(value for value in sorted(counts) if counts[value] < _SPECK * values.size)
    has_regions = 2 * len(runs.values) < values.size  # Noise has no edges.
    return Held(seen, blended_values(values, runs) if len(seen) > 3 and has_regions else (), specks)


def void_nearby(root: str, survey: Survey) -> str | None:
    """A mask that is not among these, and holds 255 beside a class. So 255 is void there."""
    own = set(survey.paths)
    suffix = os.path.splitext(survey.paths[0])[1].lower()
    glance = _Looking(survey.channel, min(survey.max_pixels, GLANCE_PIXELS))
    for folder in (os.path.dirname(survey.paths[0]), *_other_splits(root)):
        with suppress(OSError, LabelError):
            names = list_files(folder or ".", leave_out=lambda _: True)
            names = with_suffix(with_suffix(names, IMAGE_SUFFIXES), (suffix,))
            paths = [path for name in names if (path := join(folder, name)) not in own]
            for path in paths[:: len(paths) // _NEIGHBORS + 1]:
                held = _held_in(glance, path) or Held()
                classes = held.values - {0, DEFAULT_IGNORE}
                if DEFAULT_IGNORE in held.values and classes and max(classes) < FEW_CLASSES:
                    return path
    return None


def _other_splits(root: str) -> Iterator[str]:
    """`masks/train` for `masks/val`, and `train/masks` for `val/masks`."""
    above = os.path.abspath(root)
    below = ""
    for _ in range(2):
        above, name = os.path.split(above)
        if split_of_folder(name) and os.access(above, os.R_OK):
            others = (n for n in sorted(os.listdir(above)) if n != name and split_of_folder(n))
            yield from (os.path.relpath(os.path.join(above, other, below)) for other in others)
        below = name

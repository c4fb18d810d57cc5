"""A look at every photo before a trainer's folder is written: its bands, depth and range."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample
from maskconv.files import photo_pixels
from maskconv.files.raster import TOO_MANY_PIXELS, Storage
from maskconv.files.volumes.reading import is_volume
from maskconv.formats.writer import PhotoNeeds
from maskconv.messages import count, some
from maskconv.model import LabelError
from maskconv.opening.source import Source
from maskconv.options import bad_option
from maskconv.pipeline.copies import copy_for
from maskconv.pipeline.edits import SIDES, Edits
from maskconv.pipeline.photo_ranges import (
    UNLIKE_PHOTOS,
    Deep,
    Range,
    joined_range,
    ranges_of,
    scale_for,
)
from maskconv.pipeline.scan_copies import scan_of
from maskconv.pipeline.steps import Task
from maskconv.questions import Answer, question
from maskconv.rules.log import Log
from maskconv.rules.photos import WHICH_SIDE
from maskconv.runner.mapping import Runner, map_within_memory


class Seen(NamedTuple):
    """One photo."""

    path: str
    storage: Storage
    has_plain_alpha: bool = False
    ranges: tuple[Range, ...] = ()  # for each band of a deep photo
    lacks_data: bool = False
    label_fits: str = ""  # as in `PhotoNeeds`
    fits_both_ways: bool = False  # Its label may be drawn on the turned or on the stored pixels.
    is_too_large: bool = False


class Survey(NamedTuple):
    needs: PhotoNeeds  # with what follows from these photos
    storage: Storage  # that can hold each of them
    notes: Sequence[str]


@dataclass(frozen=True)
class _Looking:
    task: Task
    bands: tuple[int, ...] | None
    has_window: bool


def survey(
    sources: Sequence[Source],
    needs: PhotoNeeds,
    edits: Edits,
    trainer: str,
    runner: Runner,
) -> Survey:
    """A photo that cannot be read is left out. The conversion reports it."""
    bands = edits.bands
    if bands and len(bands) > 3 and not needs.any_bands:
        message = f"--bands names {len(bands)} bands, and {trainer} reads at most 3"
        raise bad_option(message, "Name those for red, green and blue, or one for gray.")
    photos = [seen for source in sources for seen in _look_at_all(source, edits, runner)]
    if not photos:
        return Survey(needs, Storage(), [])
    # Where one photo has data in that band, a flat one in another is data too.
    drops_alpha = all(seen.has_plain_alpha for seen in photos if seen.storage.may_have_alpha)
    counts = {
        seen.storage.bands - (drops_alpha and seen.storage.may_have_alpha): seen
        for seen in reversed(photos)
    }
    _require_readable(counts, needs, trainer)
    most = max(counts)
    dtype = np.result_type(*{seen.storage.dtype for seen in photos}).name
    storage = Storage(most, dtype, band_names=_band_names(photos, most))

    notes: list[str] = []
    scale = None
    if not needs.any_bands:
        deep = [Deep(s.path, s.storage.dtype, s.ranges) for s in photos if s.storage.is_deep]
        scale, notes = scale_for(deep, bands, are_scans=bool(edits.slices))
        notes += _on_colors(storage)
    if lacking := [seen.path for seen in photos if seen.lacks_data]:
        notes.append(
            f"Pixels without data are 0 in the copies of {count(len(lacking), 'photo')}, such as "
            f"{lacking[0]}."
        )
    labels_fit = edits.exif or _side_that_labels_fit(photos, len(sources))
    needs = replace(
        needs, scale=edits.one_window or scale, drops_alpha=drops_alpha, labels_fit=labels_fit
    )
    return Survey(needs, storage, notes)


def _side_that_labels_fit(photos: Sequence[Seen], sources: int) -> str:
    """Photos that lie on their side show it by their size, for the others of their source."""
    unclear = [seen.path for seen in photos if seen.fits_both_ways]
    if not unclear:
        return ""
    fits = {seen.label_fits for seen in photos} - {""}
    if len(fits) == sources == 1:
        return fits.pop()
    message = "has an EXIF orientation, and its label's size fits it both turned and as stored"
    if unclear[1:]:
        message += f". That is so for {count(len(unclear), 'photo')}"
    raise question(unclear[0], message, WHICH_SIDE, [Answer({"exif": side}) for side in SIDES])


def _look_at_all(source: Source, edits: Edits, runner: Runner) -> Iterator[Seen]:
    task = Task(source.format, source.reading)
    results = map_within_memory(
        runner,
        _look_at,
        lambda max_pixels: _Looking(task.limited(max_pixels), edits.bands, bool(edits.window)),
        source.dataset.items,
        "looking at the photos",
        max_pixels=source.reading.decoding.max_pixels,
        is_too_large=lambda seen: seen is not None and seen.is_too_large,
    )
    return (seen for seen in results if seen and not seen.is_too_large)


def _look_at(looking: _Looking, item: Item) -> Seen | None:
    """Only the header of an ordinary photo is read."""
    reading = looking.task.reading
    try:
        if item.photo.path and is_volume(item.photo.path):
            return _look_at_scan(looking, item)
        sample = Sample((0, 0))
        if not item.photo.path:  # It may be embedded.
            sample = looking.task.format.read(item, reading, Log(item))
        photo = copy_for(item, sample, PhotoNeeds(), reading.decoding.max_pixels)
        photo.bands = looking.bands
        seen = Seen(photo.path, photo.storage)
        header = photo.header
        if header.size != header.shown_size:
            size = looking.task.format.read(item, reading, Log(item)).size
            sides = {header.size: "stored", header.shown_size: "turned"}
            seen = seen._replace(label_fits=sides.get(size, ""))
        elif header.orientation != 1:
            seen = seen._replace(fits_both_ways=not looking.task.format.holds.upright)
        if seen.storage.is_deep or seen.storage.may_have_alpha:
            return _together([_with_values(seen, band) for band in photo.stored_bands()])
    except LabelError as error:
        is_too_large = error.findings[0].rule == TOO_MANY_PIXELS.name
        return Seen(item.path, Storage(), is_too_large=True) if is_too_large else None
    return seen


def _look_at_scan(looking: _Looking, item: Item) -> Seen:
    """As one photo of all its slices."""
    scan = scan_of(item, looking.task.reading.decoding.max_pixels, looking.bands)
    seen = Seen(item.photo.paths[0], scan.storage)
    if looking.has_window or not scan.storage.is_deep:
        return seen._replace(storage=scan.storage._replace(dtype="uint8"))
    return _with_values(seen, scan.voxels.reshape(-1, *scan.voxels.shape[2:]))


def _with_values(seen: Seen, pixels: NDArray[Any]) -> Seen:
    if seen.storage.may_have_alpha and photo_pixels.is_transparency(pixels[..., -1]):
        seen = seen._replace(has_plain_alpha=True)
    if not seen.storage.is_deep:
        return seen
    missing = photo_pixels.is_missing(pixels, seen.storage.no_data)
    colors = missing[..., :-1] if seen.has_plain_alpha else missing
    return seen._replace(ranges=ranges_of(pixels, missing), lacks_data=bool(colors.any()))


def _together(parts: Sequence[Seen]) -> Seen:
    """Of the bands of rows of one photo."""
    has_plain_alpha = all(part.has_plain_alpha for part in parts)
    ranges = tuple(map(joined_range, zip(*(part.ranges for part in parts), strict=True)))
    return parts[0]._replace(
        has_plain_alpha=has_plain_alpha,
        ranges=ranges[:-1] if has_plain_alpha else ranges,
        lacks_data=any(part.lacks_data for part in parts),
    )


def _require_readable(counts: dict[int, Seen], needs: PhotoNeeds, trainer: str) -> None:
    """`counts` has a photo for each number of bands. A gray one can stand for any colors."""
    most = max(counts)
    path = counts[most].path
    if needs.any_bands:
        fewest = min(counts)
        if 3 in counts and 2 not in counts:
            fewest = 3
        if fewest < most:
            message = (
                f"has {most} bands, but {counts[fewest].path} has {fewest}, and {trainer} needs "
                "the same bands in every photo"
            )
            lead = "Choose the bands that they all have, or leave some photos out with --exclude."
            shared = ",".join(map(str, range(1, fewest + 1)))
            raise question(path, message, lead, [Answer({"bands": shared})])
    elif most > 3:
        names = counts[most].storage.band_names
        listed = f" ({some(names, 16)})" if names else ""
        message = f"has {most} bands{listed}, and {trainer} reads only 3"
        lead = (
            "Choose the bands for red, green and blue with --bands. The first band is 1. Most "
            "cameras store red first, and most satellites blue. --for nnunet keeps every band."
        )
        choices = ("1,2,3", "3,2,1", "4,1,2")
        raise question(path, message, lead, [Answer({"bands": choice}) for choice in choices])


def _band_names(photos: Sequence[Seen], bands: int) -> tuple[str, ...]:
    """Empty unless the photos that have names agree on them."""
    named = {s.storage.band_names: s.path for s in photos if len(s.storage.band_names) == bands}
    if len(set(map(frozenset, named))) < len(named):
        first, second, *_ = named
        message = f"has the channels {some(first)}, but {named[second]} has {some(second)}"
        raise UNLIKE_PHOTOS.error(named[first], message, "Give all channels one order.")
    return next(iter(named)) if len(named) == 1 else ()


def _on_colors(storage: Storage) -> list[str]:
    names = storage.band_names
    if storage.bands == 2:
        first, second = names or ("first", "second")
        return [f"In the copies, the {first} channel is red, and the {second} channel is green."]
    if storage.bands == 3 and names:
        return [f"In the copies, red, green and blue are the channels {some(names)}."]
    return []

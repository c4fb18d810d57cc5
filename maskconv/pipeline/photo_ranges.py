"""The one scale of a trainer's deep photos: finding it, recording it, and keeping it."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from maskconv.files.listing import join
from maskconv.files.raster import Scale
from maskconv.files.text import read_as_utf8
from maskconv.messages import count
from maskconv.model import LabelError, Rule
from maskconv.options import ENCODING
from maskconv.pipeline.edits import EACH
from maskconv.pipeline.output import OUTPUT_EXISTS
from maskconv.pipeline.resuming import CANNOT_RESUME
from maskconv.pipeline.scan_copies import PERCENTILES
from maskconv.pipeline.second_run import Continuation
from maskconv.pipeline.targets import Target
from maskconv.questions import Answer, Question, question

UNLIKE_PHOTOS = Rule(
    "unlike-photos",
    "error",
    "The photos cannot go into one trainer's folder. They have such different ranges that one "
    "scale would flatten many of them, or their channels come in different orders.",
)

_SAMPLED = 4096  # values of a band, to see whether it has more than a few levels
_FEW_LEVELS = 16
_FLAT = 4  # With fewer of the 256 levels, no picture is left.
_DIM = 64
_MANY = 0.25  # of the photos. Fewer may well be empty frames.
_OWN_SCALES = Answer({"window": EACH})


class Range(NamedTuple):
    """Of one band of one photo. It is empty if the band has no data."""

    ends: tuple[float, ...] = ()  # its two lowest and two highest values
    shared: tuple[float, ...] = ()  # the lowest and the highest that two neighbors both reach
    is_varied: bool = False


class Deep(NamedTuple):
    """A photo with more than 8 bits."""

    path: str
    dtype: str
    ranges: tuple[Range, ...]

    @property
    def is_varied(self) -> bool:
        return any(band.is_varied for band in self.ranges)


def ranges_of(pixels: NDArray[Any], missing: NDArray[np.bool_]) -> tuple[Range, ...]:
    pixels = np.atleast_3d(pixels)
    missing = np.atleast_3d(missing)
    return tuple(_range_of(pixels[..., n], missing[..., n]) for n in range(pixels.shape[2]))


def joined_range(parts: Sequence[Range]) -> Range:
    """Of one band, from those of its parts."""
    filled = [part for part in parts if part.ends]
    if not filled[1:]:
        return filled[0] if filled else Range()
    values = sorted({value for part in filled for value in part.ends})
    ends = values[0], values[:2][-1], values[-2:][0], values[-1]
    shared = min(part.shared[0] for part in filled), max(part.shared[1] for part in filled)
    return Range(ends, shared, any(part.is_varied for part in filled))


def _range_of(band: NDArray[Any], missing: NDArray[np.bool_]) -> Range:
    values = band[~missing]
    if not values.size:
        return Range()
    low = values.min()
    high = values.max()
    second_lowest = values.min(initial=high, where=values > low)
    second_highest = values.max(initial=low, where=values < high)
    ends = tuple(value.item() for value in (low, second_lowest, second_highest, high))
    levels = len(np.unique(values[:: 1 + values.size // _SAMPLED]))

    shared_low = high
    shared_high = low
    for part, neighbor in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
        both = ~(missing[part] | missing[neighbor])
        shared_low = np.maximum(band[part], band[neighbor]).min(initial=shared_low, where=both)
        shared_high = np.minimum(band[part], band[neighbor]).max(initial=shared_high, where=both)
    return Range(ends, (shared_low.item(), shared_high.item()), levels > _FEW_LEVELS)


def scale_for(
    photos: Sequence[Deep], chosen: tuple[int, ...] | None, *, are_scans: bool = False
) -> tuple[Scale | None, list[str]]:
    """With the notes on it. `chosen` are the bands that --bands names."""
    if not photos:
        return None, []
    ranges = [band for photo in photos for band in photo.ranges]
    values = sorted({value for band in ranges for value in band.ends}) or [0]
    if not any(photo.is_varied for photo in photos):
        return Scale.spanning(values[0], values[-1]), []

    marks = _marks(values)
    notes = [
        f"The value {mark:g} lies far from all others in the photos, and does not set their scale."
        for mark in marks
    ]
    scale = _spanning(value for value in values if value not in marks)
    shared = _spanning(value for band in ranges for value in _without_lone_pixels(band, marks))
    if _levels(shared, scale) < _DIM:
        notes.append(
            f"Only single pixels, such as a sensor's faulty ones, lie outside {shared.low:g} to "
            f"{shared.high:g}. They do not set the scale, and become black or white."
        )
        scale = shared
    varied = [photo for photo in photos if photo.is_varied]
    cures = [_OWN_SCALES] if are_scans else []
    notes += _on_flat_photos(varied, marks, scale, cures)
    _require_every_band(varied, marks, scale, chosen, cures)
    return scale, notes


def _marks(values: Sequence[float]) -> list[float]:
    """Many files mark missing data with a value such as -9999, and do not declare it."""
    far = (values[-2] - values[1]) / 2
    marks = []
    if values[1] - values[0] > far:
        marks.append(values[0])
    if values[-1] - values[-2] > far:
        marks.append(values[-1])
    return marks


def _without_lone_pixels(band: Range, marks: Collection[float]) -> list[float]:
    """Where a mark is the end that neighbors share, the next value stands for it."""
    if not band.ends:
        return []
    low, high = band.shared
    ends = (band.ends[1] if low in marks else low, band.ends[2] if high in marks else high)
    return [value for value in ends if value not in marks]


def _spanning(values: Iterable[float]) -> Scale:
    ordered = sorted(values) or [0]
    return Scale.spanning(ordered[0], ordered[-1])


def _extent(ranges: Iterable[Range], marks: Collection[float]) -> Scale:
    values = [value for band in ranges for value in band.ends if value not in marks] or [0]
    return Scale(min(values), max(values))


def _levels(extent: Scale, scale: Scale) -> float:
    """How many of the 256 those values get."""
    return 255 * (extent.high - extent.low) / (scale.high - scale.low)


def _flattening(extent: Scale, scale: Scale) -> str:
    return (
        f"values from {extent.low:g} to {extent.high:g}, which one scale from {scale.low:g} to "
        f"{scale.high:g} would flatten"
    )


def _on_flat_photos(
    photos: Sequence[Deep], marks: Collection[float], scale: Scale, cures: Sequence[Answer]
) -> list[str]:
    """Floats from 0 to 1 would be black beside 16-bit photos. An empty frame is rightly flat."""
    flat = [photo for photo in photos if _levels(_extent(photo.ranges, marks), scale) < _FLAT]
    if not flat:
        return []
    shown_types = {photo.dtype for photo in set(photos).difference(flat)}
    of_other_types = [photo for photo in flat if photo.dtype not in shown_types]
    if not of_other_types and len(flat) < _MANY * len(photos):
        return [
            f"Nearly one color is all that the scale leaves of {count(len(flat), 'photo')}, such "
            f"as {flat[0].path}. That is right only if they are empty."
        ]
    first = (of_other_types or flat)[0]
    message = f"has {first.dtype} {_flattening(_extent(first.ranges, marks), scale)}"
    if flat[1:]:
        message += f". That is so for {count(len(flat), 'scan' if cures else 'photo')}"
    if cures:
        lead = "The values of MRI differ from scan to scan. Give each scan a scale of its own:"
        raise Question(UNLIKE_PHOTOS.at(first.path, message, lead), lead, cures)
    hint = (
        "Export all photos with one type and range, or leave some out with --exclude. "
        "--for nnunet takes them as they are."
    )
    raise UNLIKE_PHOTOS.error(first.path, message, hint)


def _require_every_band(
    photos: Sequence[Deep],
    marks: Collection[float],
    scale: Scale,
    chosen: tuple[int, ...] | None,
    cures: Sequence[Answer],
) -> None:
    """A band of heights or a PET channel may have a far smaller range than the others."""
    bands = max(len(photo.ranges) for photo in photos)
    photos = [photo for photo in photos if len(photo.ranges) == bands]
    numbers = chosen or range(1, bands + 1)
    flat = {}
    for position in range(bands):
        ranges = [photo.ranges[position] for photo in photos]
        extent = _extent(ranges, marks)
        if any(band.is_varied for band in ranges) and _levels(extent, scale) < _FLAT:
            flat[numbers[position]] = extent
    others = [number for number in numbers if number not in flat]
    if not flat or not others:
        return
    number, extent = next(iter(flat.items()))
    message = f"its band {number} has {_flattening(extent, scale)}"
    lead = "Choose bands with a like range. --for nnunet keeps every band as it is."
    if cures:
        lead = "Give each channel a scale of its own, or choose channels with a like range."
    answers = [Answer({"bands": ",".join(map(str, choice))}) for choice in (others, flat)]
    raise question(photos[0].path, message, lead, [*cures, *answers])


NAME = "photo_scale.json"

_BOTH_AT_ONCE = "Convert both sources with one command, or choose another folder with -o."
_FORMULA = "clip(round((value - low) / (high - low) * 255), 0, 255)"


class _Record(msgspec.Struct):
    low: int | float
    high: int | float


class Scaling(NamedTuple):
    target: Target
    documents: Mapping[str, list[bytes]] = {}
    notes: Sequence[str] = ()


def continued(run: Continuation, *, resume: bool) -> Scaling:
    """A model has learned the recorded scale, so it stays as long as it covers the photos."""
    target = run.target
    needed = target.writer.photos.scale
    earlier = run.history.journal
    path = join(target.writing.out, NAME)
    was_scaled = earlier is not None and NAME in earlier.files
    is_recorded = was_scaled and os.path.isfile(path)
    recorded = _read(path) if is_recorded else None
    is_each = target.edits.window == EACH
    if earlier and was_scaled and run.others.staying:
        _require_one_way(is_each, earlier.settings.get("window") == EACH, target.writing.out)
    if is_each:
        return _of_each_scan(target, path)
    if needed and was_scaled and not recorded and run.others.staying:
        message = f"holds another source's photos, and {NAME} no longer says how they were scaled"
        raise OUTPUT_EXISTS.error(target.writing.out, message, _BOTH_AT_ONCE)
    is_new = "bands" in run.differences or "window" in run.differences
    if is_new and not run.others.staying:
        recorded = None
    scale = needed or (recorded if run.others.staying else None)
    if scale is None:
        return Scaling(target)
    if recorded:
        scale = Scale(min(recorded.low, scale.low), max(recorded.high, scale.high))

    lead = f"The trainer reads 8 bits, so the values from {_range(scale)} in the deeper photos"
    if target.edits.window:
        lead = f"The values from {_range(scale)} in the scans"
    elif target.edits.slices:
        lead = f"Without --window, the whole range of the scans, from {_range(scale)},"
    notes = [
        f"{lead} became 0 to 255. Scale new photos in the same way before you predict. "
        f"{path} has the numbers."
    ]
    if recorded and scale != recorded:
        if run.others.staying:
            message = (
                f"holds another source's photos, scaled from {_range(recorded)}, and the new ones "
                f"need {_range(scale)}"
            )
            raise OUTPUT_EXISTS.error(target.writing.out, message, _BOTH_AT_ONCE)
        notes.append(
            f"New photos fall outside the earlier scale of {_range(recorded)}, so all were scaled "
            "anew. A model that was trained on this folder needs the old scale, or new training."
        )
    if resume and earlier and is_recorded and scale != recorded and not earlier.is_unchanged(NAME):
        hint = "Move that file out of the folder, and run the command again."
        raise CANNOT_RESUME.error(path, "was edited, and does not cover the photos", hint)
    writer = replace(target.writer, photos=replace(target.writer.photos, scale=scale))
    return Scaling(replace(target, writer=writer), _document(scale._asdict(), target), notes)


def _require_one_way(is_each: bool, was_each: bool, out: str) -> None:
    if is_each != was_each:
        way = "with" if was_each else "without"
        message = f"holds another source's photos, scaled {way} --window each"
        raise OUTPUT_EXISTS.error(out, message, _BOTH_AT_ONCE)


def _of_each_scan(target: Target, path: str) -> Scaling:
    low, high = PERCENTILES
    note = (
        f"In each channel of each scan, the values from its percentile {low} to {high} became 0 to "
        f"255. Scale new scans in the same way before you predict. {path} has the formula."
    )
    return Scaling(target, _document({"percentiles_of_each_scan": PERCENTILES}, target), [note])


def _document(ends: Mapping[str, object], target: Target) -> dict[str, list[bytes]]:
    content = {**ends, "bands": target.edits.bands, "formula": _FORMULA}
    return {NAME: [(json.dumps(content, indent=2) + "\n").encode()]}


def _read(path: str) -> Scale | None:
    try:
        record = msgspec.json.decode(read_as_utf8(path, ENCODING), type=_Record)
    except (msgspec.MsgspecError, LabelError):
        return None
    return Scale(record.low, record.high) if record.low < record.high else None


def _range(scale: Scale) -> str:
    return f"{scale.low:g} to {scale.high:g}"

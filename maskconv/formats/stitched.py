"""`--stitch`: predictions in any format, read as one sample for each whole that they show."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import structs

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample, confident
from maskconv.files.piece_record import PlacedPiece, Whole
from maskconv.files.raster import fits_in_windows, require_size
from maskconv.files.volumes.reading import require_voxels
from maskconv.formats.drawing import draw
from maskconv.formats.format import Format, Holds
from maskconv.formats.reading import Reading
from maskconv.frames.frame import of_volume
from maskconv.frames.scans import ScanFrame, as_mask, in_plane
from maskconv.geometry.spans import nearest_rows
from maskconv.messages import dimensions
from maskconv.model import LabelError, Rule
from maskconv.pixels import mosaic
from maskconv.pixels.packed import Rows, gathered
from maskconv.pixels.runs import AnyMask, as_array, as_rows, count_values, translated
from maskconv.rules.log import Log
from maskconv.rules.masks import VALUE_OUT_OF_RANGE

WRONG_PIECE_SIZE = Rule(
    "wrong-piece-size",
    "error",
    "A prediction has another size than the tile or the photo that it is named after, so "
    "`--stitch` cannot know where its pixels lie. The model's output was resized, or is for "
    "another folder.",
)

_LEAST_COVERED = 0.05  # Tiles that have no data are left out, as beside a road that a drone flew.


class Predicted(NamedTuple):
    """The content of a stitched item."""

    whole: Whole
    pieces: Sequence[tuple[PlacedPiece, Item]]  # each with its prediction


class _Predictions(NamedTuple):
    format: Format
    reading: Reading
    min_score: float
    keeps_objects: bool


def stitched_format(
    source: Format, reading: Reading, min_score: float, *, keeps_objects: bool
) -> Format:
    """`source` and `reading` are those of the predictions. `keeps_objects` holds for the output."""
    predictions = _Predictions(
        source, reading, min_score, keeps_objects and not source.holds.pixels
    )
    return Format(
        title="stitched predictions",
        holds=Holds(pixels=True),  # Objects too have their classes by number, as in a mask.
        open=source.open,
        palette=source.palette,
        fingerprint=partial(_fingerprint, source),
        read=partial(_read, predictions),
        options=source.options,
        unknown_modes=source.unknown_modes,
    )


def _fingerprint(source: Format, item: Item) -> bytes:
    content: Predicted = item.content
    parts = (source.fingerprint(prediction) for _, prediction in content.pieces)
    return b"".join([ascii(content).encode(), *parts])


def _read(predictions: _Predictions, item: Item, reading: Reading, log: Log) -> Sample:
    content: Predicted = item.content
    whole = content.whole
    frame = of_volume(whole.frame)
    if predictions.keeps_objects and not frame and (found := _objects(predictions, reading, log)):
        return found
    if frame and whole.plane:
        mask = _of_slices(predictions, content, frame, reading, log)
    else:
        if frame:  # A predicted volume is laid on the original, as a label is on its scan.
            placed = replace(predictions.reading, truth=(whole.key, frame))
            predictions = predictions._replace(reading=placed)
        mask = _joined(predictions, content, reading, log)
    if mask is None or log.failed:
        return Sample(whole.size, frame=frame)
    mask = _renumbered(mask, reading)
    size = frame.size if frame else whole.size
    return Sample(size, mask, count_values(mask), frame=whole.frame)


def _objects(predictions: _Predictions, reading: Reading, log: Log) -> Sample | None:
    """None if each object is all of one class, so that only the pixels can be joined."""
    from maskconv.formats.stitched_objects import joined_objects

    content: Predicted = log.item.content
    whole = content.whole
    first = next(_samples(predictions, content.pieces, Log(log.item)), None)
    if first and first[1].by_class:
        return None
    _require_room(predictions, content, reading, log)
    samples = ((piece, own) for piece, own, _ in _samples(predictions, content.pieces, log))
    objects = list(joined_objects(samples, whole, reading, log))
    return Sample(whole.size, objects=objects, frame=whole.frame)


def _of_slices(
    predictions: _Predictions, content: Predicted, frame: ScanFrame, reading: Reading, log: Log
) -> Rows | None:
    require_voxels(frame, reading.decoding.max_pixels, log.item.path)
    voxels = np.zeros(frame.shape[::-1], np.uint8)
    slices = in_plane(voxels, frame, content.whole.plane)
    by_slice: list[list[tuple[PlacedPiece, Item]]] = [[] for _ in slices]
    for piece, item in content.pieces:
        by_slice[piece.slice].append((piece, item))
    for number, pieces in enumerate(by_slice):
        flat = structs.replace(content.whole, pieces=tuple(piece for piece, _ in pieces))
        if (mask := _joined(predictions, Predicted(flat, pieces), reading, log)) is not None:
            slices[number] = mask[:]
    return as_mask(voxels)


def _joined(
    predictions: _Predictions, content: Predicted, reading: Reading, log: Log
) -> Rows | None:
    whole = content.whole
    _require_room(predictions, content, reading, log)
    # No class has this value, so that the gaps between the tiles can be told.
    ignore = predictions.reading.classes.ignore_index
    masks = _masks(predictions, content.pieces, log)
    if [piece.size for piece in whole.pieces] == [whole.cut_size]:
        mask = next((as_rows(held) for _, held in masks), None)
    else:
        tiles = ((piece.left, piece.top, as_array(held)) for piece, held in masks)
        mask = gathered(mosaic.joined(tiles, whole.cut_size, ignore or 0), whole.cut_size)
    return None if mask is None or log.failed else nearest_rows(mask, whole.size)


def _require_room(
    predictions: _Predictions, content: Predicted, reading: Reading, log: Log
) -> None:
    """For its pixels, and for a value where it has no prediction."""
    whole = content.whole
    max_pixels = reading.decoding.max_pixels
    for size in () if _is_joined_in_rows(whole, max_pixels) else (whole.size, whole.cut_size):
        require_size(size, max_pixels, log.item.path)
    if predictions.reading.classes.ignore_index is None and len(content.pieces) < len(whole.pieces):
        hint = "Predict every tile of it, or set ignore_index: 255 in the palette."
        log.add(VALUE_OUT_OF_RANGE, "is predicted in part, and there is no ignore value", hint)


def _is_joined_in_rows(whole: Whole, max_pixels: int) -> bool:
    """A record whose tiles cover hardly any of its size does not bear that size out."""
    rows = max((piece.size[1] for piece in whole.pieces), default=0)
    covered = sum(math.prod(piece.size) for piece in whole.pieces)
    if whole.resized or covered < _LEAST_COVERED * math.prod(whole.size):
        return False
    return fits_in_windows(whole.size, rows, max_pixels)


def _masks(
    predictions: _Predictions, pieces: Sequence[tuple[PlacedPiece, Item]], log: Log
) -> Iterator[tuple[PlacedPiece, AnyMask]]:
    for piece, sample, item in _samples(predictions, pieces, log):
        own = Log(item, totals=log.totals)
        mask = draw(sample, predictions.reading, own).held
        if _passes(own, log):
            yield piece, mask


def _samples(
    predictions: _Predictions, pieces: Sequence[tuple[PlacedPiece, Item]], log: Log
) -> Iterator[tuple[PlacedPiece, Sample, Item]]:
    """From the top down. A faulty one is reported, and left out."""
    for piece, item in sorted(pieces, key=lambda pair: pair[0].top):
        own = Log(item, totals=log.totals)
        sample = None
        try:
            sample = _sample(predictions, piece, own)
        except LabelError as error:
            own.findings += error.findings
        if _passes(own, log) and sample:
            yield piece, sample, item


def _passes(own: Log, log: Log) -> bool:
    """What is odd in a label, such as a shape that others hide, is usual in a prediction."""
    log.findings += (finding for finding in own.merged() if finding.severity == "error")
    return not own.failed


def _sample(predictions: _Predictions, piece: PlacedPiece, log: Log) -> Sample | None:
    reading = replace(predictions.reading, size_of_truth=piece.size)
    sample = predictions.format.read(log.item, reading, log)
    if log.failed:
        return None
    if sample.size != piece.size:
        message = f"is {dimensions(sample.size)}, but its piece is {dimensions(piece.size)}"
        hint = "Save each prediction at the size of its photo, and give the folder of those photos."
        log.add(WRONG_PIECE_SIZE, message, hint)
        return None
    kept = confident(sample, predictions.min_score)
    if unsure := len(sample.objects) - len(kept.objects):
        log.totals["predictions_below_min_score"] += unsure
    return kept


def _renumbered(mask: Rows, reading: Reading) -> Rows:
    """By --map, or to the numbers that the output folder already has."""
    if not reading.classes.renumbering:
        return mask
    table = np.zeros(256, np.uint8)
    for old, new in reading.classes.value_by_index.items():
        table[old] = new
    return translated(mask, table)

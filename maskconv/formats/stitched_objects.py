"""`--stitch` for an output that has objects: each predicted one stays one, and stays apart."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from maskconv.dataset.samples import Object, Sample
from maskconv.files.piece_record import PlacedPiece, Whole
from maskconv.formats.detections import with_holes_cut
from maskconv.formats.located import no_data_of
from maskconv.formats.reading import Reading
from maskconv.geometry import seams
from maskconv.geometry.fills import each_spans
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import (
    Patch,
    Spans,
    from_patch,
    nearest_rows,
    resized_spans,
    uncovered,
    union,
)
from maskconv.model import IGNORE
from maskconv.rules.log import Log


def joined_objects(
    samples: Iterable[tuple[PlacedPiece, Sample]], whole: Whole, reading: Reading, log: Log
) -> Iterator[Object]:
    """`samples` go from the top down, and have the classes of the predictions."""
    tiles = []
    found = []
    background = reading.classes.of_source.background
    for piece, sample in _with_gaps(samples, whole, reading, log):
        objects = list(_as_bitmaps(sample, piece, background, log))
        pixels = [(instance.index, spans) for instance, spans in objects]
        tiles.append(seams.Tile((piece.left, piece.top), piece.size, whole.cut_size, pixels))
        found.append([instance for instance, _ in objects])
    if len(tiles) < len(whole.pieces) and len(rest := _unseen(tiles, whole)):
        yield Object(IGNORE, [Bitmap(rest, place="the part that was not predicted")])
    for members, spans, is_guessed in seams.joined(tiles, whole.cut_size):
        surest = max((found[tile][n] for tile, n in members), key=lambda own: own.score or 0)
        if is_guessed:
            log.totals["objects_joined_without_overlap"] += 1
        if len(restored := _at_its_size(spans, whole)):
            first = surest.parts[0]
            part = Bitmap(restored, place=first.place, layer=first.layer)
            yield structs.replace(surest, index=_renumbered(surest.index, reading), parts=[part])


def _with_gaps(
    samples: Iterable[tuple[PlacedPiece, Sample]], whole: Whole, reading: Reading, log: Log
) -> Iterator[tuple[PlacedPiece, Sample]]:
    """Where the photo has no data, a background shape lies on top of the others."""
    no_data = no_data_of(log.item, whole.size, reading)
    if no_data is None:
        yield from samples
        return
    flags = nearest_rows(no_data, whole.cut_size)

    @lru_cache(maxsize=1)
    def rows(top: int, height: int) -> NDArray[np.bool_]:
        return flags[top : top + height]

    background = reading.classes.of_source.background or 0
    for piece, sample in samples:
        width, height = piece.size
        gaps = rows(piece.top, height)[:, piece.left : piece.left + width]
        if sample.objects and gaps.any():
            cover = Bitmap(from_patch(Patch(0, 0, gaps), height), layer=math.inf)
            objects = [*sample.objects, Object(background, [cover])]
            yield piece, structs.replace(sample, objects=objects)
        else:
            yield piece, sample


def _as_bitmaps(
    sample: Sample, piece: PlacedPiece, background: int | None, log: Log
) -> Iterator[tuple[Object, Spans]]:
    """Each with its pixels in the tile, and with one part that says where it comes from."""
    objects = [instance for instance in sample.objects if instance.parts]
    if any(instance.index == background for instance in objects):
        objects = list(with_holes_cut(objects, [background], sample.size, Log(log.item)))
    drawn = each_spans(list(chain.from_iterable(own.parts for own in objects)), sample.size)
    for instance in objects:
        spans = union([next(drawn) for _ in instance.parts], sample.size)
        first = instance.parts[0]
        part = Bitmap(spans, place=f"{first.place} of {piece.key}", layer=first.layer)
        if len(spans):
            yield (
                Object(instance.index, [part], is_crowd=instance.is_crowd, score=instance.score),
                spans,
            )


def _unseen(tiles: Sequence[seams.Tile], whole: Whole) -> Spans:
    height = whole.cut_size[1]
    boxes = (tile.box for tile in tiles)
    seen = [
        np.add.outer(np.arange(left, right, dtype=np.int64) * height, (top, bottom)).reshape(-1)
        for left, top, right, bottom in boxes
    ]
    return _at_its_size(uncovered(seen, whole.cut_size), whole)


def _at_its_size(spans: Spans, whole: Whole) -> Spans:
    return resized_spans(spans, whole.resized, whole.size) if whole.resized else spans


def _renumbered(index: int, reading: Reading) -> int:
    renumbering = reading.classes.renumbering
    return renumbering.by_index.get(index, IGNORE) if renumbering else index

"""Writing what one item becomes: one sample with its photo, or its tiles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import structs

from maskconv.dataset.items import Item, Photo
from maskconv.dataset.samples import Sample
from maskconv.files.listing import relative
from maskconv.files.piece_record import PlacedPiece, Whole
from maskconv.files.raster import unsupported
from maskconv.formats import volumes
from maskconv.formats.drawing import draw
from maskconv.formats.format import Format
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Destination, PhotoNeeds
from maskconv.frames.frame import of_volume
from maskconv.frames.scans import ScanFrame
from maskconv.model import Counts, Size
from maskconv.pipeline import edits
from maskconv.pipeline.copies import PhotoCopy, copy_for
from maskconv.pipeline.scan_copies import ScanCopy, scan_copy, scan_of
from maskconv.pipeline.targets import Staged, Target, destination_for, save, write_sample
from maskconv.pixels.runs import count_values, with_counts
from maskconv.rules.log import Log
from maskconv.rules.photos import settle_rotation
from maskconv.rules.shapes import HIDDEN_SHAPE

if TYPE_CHECKING:
    from maskconv.pipeline.tiling import Square


class Piece(NamedTuple):
    """One written sample. An item gives one, unless it is cut into several."""

    destination: Destination
    size: Size
    share: Any = None


@dataclass(slots=True)
class Output:
    """It grows while the item is written."""

    counts: Counts = field(default_factory=dict)
    objects: Counts = field(default_factory=dict)
    pieces: list[Piece] = field(default_factory=list)
    files: dict[str, Staged] = field(default_factory=dict)
    by_split: dict[str, Counter[int]] = field(default_factory=dict)  # as in `Outcome`
    whole: Whole | None = None


def write_item(
    sample: Sample, source: Format, reading: Reading, target: Target, log: Log, output: Output
) -> None:
    frame = of_volume(sample.frame)
    if frame and target.edits.slices:
        _write_slices(sample, frame, source, reading, target, log, output)
        return
    if bool(frame) != bool(target.writing.volume_suffix):
        message = "is a volume among flat masks" if frame else "is a flat mask among volumes"
        raise unsupported(log.item.path, message, "Leave it out with --exclude.")
    copy: PhotoCopy | ScanCopy | None = None
    if target.writing.copies_photos and frame:
        copy = scan_copy(log.item, target, reading.decoding.max_pixels)
    elif target.writing.copies_photos:
        copy = _photo_copy(sample, source, reading, target, log)
    wanted = target.edits
    item = log.item
    if reading.labels.crowd == "object":
        singles = [structs.replace(found, is_crowd=False) for found in sample.objects]
        sample = structs.replace(sample, objects=singles)
    if wanted.changes_photos:  # The photo as it is no longer fits the label.
        sample = structs.replace(sample, embedded=None)
        item = item._replace(photo=Photo())
    whole = _whole(sample, log.item, target) if target.records_pieces else None
    placed: list[PlacedPiece] = []
    if isinstance(wanted.resize, tuple):
        sample = edits.with_size(sample, wanted.resize, reading, log)

    of_pieces = edits.reading_of_pieces(reading, wanted)

    def write(piece: Sample, key: str, square: Square | None, piece_log: Log) -> None:
        destination = destination_for(
            item._replace(split=piece_log.item.split), key, copy.suffix if copy else "", target
        )
        written = write_sample(piece, destination, of_pieces, target, piece_log)
        output.counts = with_counts(output.counts, written.counts)
        output.objects = with_counts(output.objects, written.objects)
        if item.shares and destination.split:
            own = output.by_split.setdefault(destination.split, Counter())
            own.update(dict.fromkeys(written.objects, 0) | written.counts)
        if not piece_log.failed:
            copies = copy.contents(piece, square) if copy else []
            output.files |= save(destination, written, copies, target)
            output.pieces.append(Piece(destination, piece.size, written.share))
            corner = square[:2] if square else (0, 0)
            placed.append(PlacedPiece(key, piece.size, *corner, destination.split))

    if wanted.tile and sample.objects and target.writer.joins_objects:
        # Cutting one mask is many times quicker than cutting each shape.
        drawn = draw(sample, reading, log)
        sample = structs.replace(sample, held=drawn.held, counts=drawn.counts, objects=())
        output.objects = with_counts(output.objects, drawn.objects)
    if wanted.tile:
        _write_tiles(sample, item, write, reading, wanted, log)
    else:
        write(sample, item.key, None, log)
    if whole:
        resized = None if sample.size == whole.size else sample.size
        output.whole = structs.replace(whole, pieces=tuple(placed), resized=resized)


def _whole(sample: Sample, item: Item, target: Target) -> Whole:
    """Still without its pieces."""
    return Whole(
        item.old_key or item.key,
        sample.size,
        (),
        sample.frame,
        slide=sample.slide,
        photo=relative(item.photo.path, target.writing.out) if item.photo.path else "",
        lacks_data=sample.no_data is not None,
        suffix=volumes.suffix_of(item) if sample.is_volume else "",
    )


def _write_tiles(
    sample: Sample,
    item: Item,
    write: Callable[[Sample, str, Square | None, Log], None],
    reading: Reading,
    wanted: edits.Edits,
    log: Log,
) -> None:
    has_data = sample.no_data is None or False in count_values(sample.no_data)
    for square, tile, split in edits.tiles(sample, wanted, reading, log):
        if log.failed:
            return
        if has_data and tile.no_data is not None and tile.no_data[:].all():
            log.totals["tiles_without_data"] += 1  # It would give a loss of NaN.
            continue
        tile_log = Log(item._replace(split=split), totals=log.totals)
        write(tile, square.key_for(item.key), square, tile_log)
        # A shape that a tile shows only under others is seen elsewhere.
        log.findings += (f for f in tile_log.findings if f.rule != HIDDEN_SHAPE.name)


def _write_slices(
    sample: Sample,
    frame: ScanFrame,
    source: Format,
    reading: Reading,
    target: Target,
    log: Log,
    output: Output,
) -> None:
    """Each slice goes the way of a flat item, so it can be resized and tiled too."""
    from maskconv.pipeline import slicing

    item = log.item
    wanted = target.edits
    plane = wanted.slices or ""
    scan = None
    scale = wanted.window
    if target.writing.copies_photos:
        scan = scan_of(item, reading.decoding.max_pixels, wanted.bands)
        scale = scale or (target.writer.photos.scale if scan.storage.is_deep else None)
    flat = replace(target, edits=replace(wanted, slices=None, window=None, bands=None))
    placed: list[PlacedPiece] = []
    for number, piece in enumerate(slicing.slices(sample, frame, plane, scan, scale)):
        key = slicing.slice_key(item.key, plane, number)
        slice_log = Log(item._replace(key=key, photo=Photo()), totals=log.totals)
        write_item(piece, source, reading, flat, slice_log, output)
        place = f"{plane} slice {number}"
        log.findings += (replace(finding, location=place) for finding in slice_log.findings)
        if log.failed:
            return
        assert output.whole
        placed += (structs.replace(part, slice=number) for part in output.whole.pieces)
    assert output.whole
    output.whole = structs.replace(
        _whole(sample, item, target),
        size=output.whole.size,
        resized=output.whole.resized,
        pieces=tuple(placed),
        plane=plane,
    )


def _photo_copy(
    sample: Sample, source: Format, reading: Reading, target: Target, log: Log
) -> PhotoCopy:
    needs = target.writer.photos
    wanted = target.edits
    # The files of several channels become one, since a label or a list can name only one.
    if wanted.changes_photos or log.item.photo.more_paths:
        needs = replace(needs, upright=True)
    if wanted.exif:
        needs = replace(needs, labels_fit=wanted.exif)
    copy = copy_for(log.item, sample, needs, reading.decoding.max_pixels)
    copy.new_size = wanted.resize if isinstance(wanted.resize, tuple) else None
    copy.is_cut = bool(wanted.tile)
    copy.bands = wanted.bands
    copy.is_geotiff = target.writer.writes_geotiff and log.item.label_suffix == ".tif"
    copy.frame = sample.frame
    if needs != PhotoNeeds() and copy.header.orientation != 1:
        is_certain = source.holds.upright or copy.header.size != copy.header.shown_size
        is_certain = is_certain or bool(needs.labels_fit)
        settle_rotation(copy.path, copy.header.orientation, log, is_certain=is_certain)
    return copy

"""Reading a mask by the values that it stores, as index masks and id masks are read."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Sample
from maskconv.files.images import read_raster
from maskconv.files.large_images import bands_in, parts_of, read_bands
from maskconv.files.raster import TOO_MANY_PIXELS, UNSUPPORTED_IMAGE, Raster, unsupported
from maskconv.formats.reading import Reading
from maskconv.messages import position
from maskconv.model import Counts, LabelError, Rule, Size
from maskconv.options import option
from maskconv.palette.derived import BLACK, ID_LIMIT, no_data_id
from maskconv.pixels.alpha import find_strokes
from maskconv.pixels.packed import Packed, Rows
from maskconv.pixels.runs import bands, count_values, map_rows, total_by_value
from maskconv.rules import masks
from maskconv.rules.log import Log
from maskconv.rules.photos import check_own_orientation
from maskconv.rules.storage import label_in_alpha, tiff_findings
from maskconv.runner.mapping import Runner, map_within_memory

UNKNOWN_ID = Rule(
    "unknown-id",
    "error",
    "An id mask holds a value that no row of the palette has as its `id`. This is only a warning "
    "with `--unknown ignore`, which makes those pixels the ignore value.",
)

_READS_VALUES = (
    "This command reads stored values, so leave the file out with --exclude. Run `maskconv check` "
    "on its folder to see how it can be converted."
)


CHANNELS = ("red", "green", "blue")


@dataclass(frozen=True)
class Options:
    channel: str | None = option(
        None,
        "Read the values from this channel of a color image.",
        choices=CHANNELS,
        needs="--from index, ids or instances",
    )


def raster_of(item: Item, reading: Reading) -> Raster:
    raster = read_raster(item.path, reading.decoding.max_pixels)
    return in_channel(raster, reading.options.channel, item.path)


def in_channel(raster: Raster, channel: str | None, path: str) -> Raster:
    if channel is None:
        return raster
    position = CHANNELS.index(channel)
    if raster.colormap is not None:  # An editor may save few colors as a palette PNG.
        pixels = np.resize(raster.colormap, (256, 4))[:, position][raster.pixels]
    elif raster.pixels.ndim == 3 and raster.pixels.shape[2] > 2:
        pixels = np.ascontiguousarray(raster.pixels[..., position])
    elif not raster.pixels.any():
        return raster
    else:
        hint = "Convert this file without --channel."
        raise unsupported(path, f"has no {channel} channel for --channel to read", hint)
    return raster._replace(pixels=pixels, bits=8 * pixels.itemsize, colormap=None, transparent=())


def stored_values(
    raster: Raster,
    log: Log,
    *,
    checking: bool,
    reads_gray: bool = False,
    aside: str = "",
    top: int = 0,
) -> NDArray[Any] | None:
    """One integer per pixel; None, and a finding, for a file that has no such reading.

    `aside` is a sentence that the format adds to the advice for such a file. `top` is where a band
    of a large image begins.
    """

    def advice(in_a_check: str) -> str:
        return f"{in_a_check if checking else _READS_VALUES} {aside}".rstrip()

    pixels = raster.pixels
    before = top * pixels.shape[1]
    if not top:
        check_own_orientation(raster.orientation, log)
        log.findings += tiff_findings(raster, log.item.path, converting=not checking)
    if raster.lossy:
        hint = advice(
            "Export it again as PNG, or recover it with `maskconv rgb2index --unknown repair`."
        )
        log.add(masks.LOSSY_MASK, f"is a {raster.lossy}, so its values are not exact", hint)
        return None
    if pixels.ndim == 3:
        if (offset := _first_colored(pixels)) is not None:
            _refuse_strokes(pixels, log.item.path)
            color = tuple(pixels.reshape(-1, pixels.shape[2])[offset].tolist())
            message = f"is a color mask with {pixels.shape[2]} channels: it holds {color}"
            if reads_gray and len(color) > 2:
                message += f", which the trainer reads as class {masks.brightness(color)}"
            hint = advice("Convert it with `maskconv rgb2index`.")
            log.add(masks.COLOR_MASK, message, hint, position(before + offset, pixels.shape[1]))
            return None
        pixels = np.ascontiguousarray(pixels[..., 0])
    return _whole_numbers(pixels, raster.no_data, log.item.path, before)


class Values(NamedTuple):
    """One integer for each pixel, or None where the log has an error."""

    rows: Rows | None
    size: Size
    raster: Raster  # how they are stored. Of a large image, it has only a few of the pixels.


def values_of(raster: Raster, reading: Reading, log: Log, aside: str = "", top: int = 0) -> Values:
    reads_gray = reading.loader.reads_gray
    rows = stored_values(
        raster, log, checking=reading.checking, reads_gray=reads_gray, aside=aside, top=top
    )
    return Values(rows, raster.size, raster)


def large_values(item: Item, reading: Reading, log: Log, aside: str = "") -> Values | None:
    """None for an image that is read all at once."""
    parts = parts_of(item.path, reading.decoding.max_pixels)
    if parts is None:
        return None
    samples: list[Raster] = []

    def each_band() -> Iterator[NDArray[Any]]:
        for top, band in bands_in(parts):
            raster = in_channel(band, reading.options.channel, item.path)
            samples[:] = [raster._replace(pixels=raster.pixels[:1].copy())]
            rows = values_of(raster, reading, log, aside, top).rows
            if rows is None:
                raise LabelError(*log.findings)
            yield rows[:]

    try:
        rows = Packed(each_band())
    except LabelError:
        if not log.failed:
            raise
        return Values(None, parts.size, samples[0])
    return Values(rows, parts.size, samples[0])


def _refuse_strokes(pixels: NDArray[Any], path: str) -> None:
    if pixels.dtype == np.uint8:
        strokes = find_strokes(pixels[..., [0, 0, 0, 1]] if pixels.shape[2] == 2 else pixels, None)
        if strokes and strokes.color == BLACK:
            raise label_in_alpha(strokes, path)


def _whole_numbers(
    pixels: NDArray[Any], no_data: float | None, path: str, before: int
) -> NDArray[Any]:
    if pixels.dtype.kind != "f" and pixels.itemsize < 8:
        return pixels
    with np.errstate(invalid="ignore", over="ignore"):
        whole = pixels.astype(np.int64)
        exact = (whole == pixels) & (whole > -ID_LIMIT) & (whole < ID_LIMIT)
        if no_data is not None:
            # The tag holds decimal text, which may be finer than the pixels.
            stored = pixels.dtype.type(no_data) if pixels.dtype.kind == "f" else no_data
            declared = np.isnan(pixels) if np.isnan(no_data) else pixels == stored
            whole[declared] = no_data_id(no_data)
            exact |= declared
    if not exact.all():
        offset = int(exact.argmin())
        message = f"holds fractions, NaN or huge numbers, such as {pixels.flat[offset]}"
        hint = "Export it with a whole number for each class."
        raise UNSUPPORTED_IMAGE.error(
            path, message, hint, position(before + offset, pixels.shape[1])
        )
    return whole


def _first_colored(pixels: NDArray[Any]) -> int | None:
    """Where the channels first say more than one value: a color, or some transparency."""
    channels = pixels.shape[2]
    for top, band in bands(pixels, 1 << 18):
        odd = np.zeros(band.shape[:2], bool)
        if channels >= 3:
            odd |= (band[..., 0] != band[..., 1]) | (band[..., 0] != band[..., 2])
        if channels in (2, 4):
            odd |= band[..., -1] != np.iinfo(band.dtype).max
        if odd.any():
            return int(top * pixels.shape[1] + odd.argmax())
    return None


def map_to_indices(
    values: Rows, counts: Counts, table: dict[int, int], reading: Reading, log: Log
) -> Sample:
    size = values.shape[1], values.shape[0]
    if reading.ignore_index is not None:  # as labelme and PyTorch write it
        table = {-1: reading.ignore_index, **table}
    if unknown := sorted(counts.keys() - table.keys()):
        ignoring = reading.labels.unknown == "ignore"
        message = f"holds {masks.held(unknown, counts, log.unit)}, which the palette does not list"
        hint = (
            "If it is a class, add a row with that `id` to the palette. Only if it is none, add "
            "--unknown ignore."
        )
        if ignoring:
            message = f"{message}; now ignored"
            hint = "If it is a class, add it to the palette."
            log.totals["pixels_ignored"] += sum(counts[value] for value in unknown)
        where = masks.first_position(values, unknown, log.slice_height)
        facts = {"values": unknown, "pixels": [counts[value] for value in unknown]}
        log.add(UNKNOWN_ID, message, hint, where, facts=facts, as_warning=ignoring, values=unknown)
        if not ignoring:
            return Sample(size)
    mapping = {value: table.get(value, reading.ignore_index or 0) for value in counts}
    mask = map_rows(values, mapping)
    mapped = total_by_value(np.array(list(mapping.values())), np.array(list(counts.values())))
    masks.check_values(mask, mapped, reading.num_classes, reading.ignore_index, log)
    return Sample(size, mask, mapped)


def values_in_files(
    dataset: Dataset, max_pixels: int, runner: Runner
) -> Iterator[tuple[str, Collection[int]]]:
    """Each file's path and values. A faulty file has none, and is left for its reader to report."""
    paths = [item.path for item in dataset.items]
    if (known := dataset.stored_values) is not None:
        return ((path, known[path]) for path in paths)
    held = map_within_memory(
        runner,
        _values_in,
        int,
        paths,
        "reading",
        max_pixels=max_pixels,
        is_too_large=lambda values: values is None,
    )
    return ((path, values or ()) for path, values in zip(paths, held, strict=True))


def _values_in(max_pixels: int, path: str) -> list[int] | None:
    """None for a file with too many pixels."""
    try:
        found: set[int] = set()
        for raster in read_bands(path, max_pixels):
            values = stored_values(raster, Log(Item(path)), checking=True)
            if values is None:
                return []
            found.update(count_values(values))
        return sorted(found)
    except LabelError as error:
        return None if error.findings[0].rule == TOO_MANY_PIXELS.name else []
    except MemoryError:
        return None

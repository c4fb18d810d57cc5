"""Color masks. They go by color, whatever the file's mode."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Sample
from maskconv.files.images import read_colors, read_header, read_raster
from maskconv.files.large_images import bands_in, parts_of
from maskconv.files.raster import Raster
from maskconv.formats.drawing import draw
from maskconv.formats.format import Format, FoundPalette, Holds, StoredView
from maskconv.formats.masks import layouts, listing, review
from maskconv.formats.masks.colors import alpha_as_gray, colors_of
from maskconv.formats.masks.unknown_colors import entries_of, needs_pixels, settle
from maskconv.formats.masks.writing import encoded_mask, mask_writer
from maskconv.formats.reading import Reading, Request
from maskconv.formats.writer import Destination, Writing, Written
from maskconv.messages import path_word
from maskconv.model import Finding, LabelError
from maskconv.options import bad_option, not_applicable, option
from maskconv.palette.classes import Classes, require_colors
from maskconv.palette.loading import saved_palette
from maskconv.pixels.alpha import find_strokes
from maskconv.pixels.lookup import ColorRuns, look_up, pack, packed_colors, unpack
from maskconv.pixels.packed import Packed
from maskconv.pixels.runs import Mask, count_values, to_colors
from maskconv.rules.labels import LabelOptions
from maskconv.rules.log import Log
from maskconv.rules.masks import ALL_IGNORED, check_values
from maskconv.rules.photos import check_own_orientation
from maskconv.rules.storage import label_in_alpha, tiff_findings
from maskconv.runner.mapping import Runner

if TYPE_CHECKING:
    from maskconv.files.tiff import Parts

UNKNOWN_MODES = ("error", "ignore", "nearest", "repair")


def _tolerance(given: float | None) -> float | None:
    if given is not None and not 0 <= given < math.inf:
        raise bad_option("--tolerance is not a distance", "Give a number from 0 to 442.")
    return given


@dataclass(frozen=True)
class Options:
    tolerance: float | None = option(
        None,
        "Replace an unknown color only by one within this RGB distance. For --unknown nearest, "
        "the default is 128.",
        "D",
        type=float,
        parse=_tolerance,
        needs="color masks and --unknown nearest or repair",
    )
    order: str = option(
        "rgb",
        "Say in which order the masks store their channels. OpenCV writes bgr.",
        choices=("rgb", "bgr"),
        needs="color masks as input",
    )
    alpha: bool = option(
        False,
        "Read the alpha channel as the mask, as if it were gray.",
        needs="color masks as input",
    )


def _require_options(options: Options, labels: LabelOptions) -> None:
    if options.tolerance is not None and not needs_pixels(labels):
        raise not_applicable("tolerance", "--unknown nearest or repair")


def _no_palette(dataset: Dataset, _: Request, __: Runner) -> FoundPalette:
    lead = "Add --palette with your class table or a preset, or create one from the masks:"
    if own := saved_palette(dataset.root) or saved_palette("."):
        lead = f"Add --palette {own}, or create a new one from the masks:"
    path = dataset.root if dataset.items[1:] else dataset.items[0].path
    raise bad_option("color masks need a palette", lead, commands=[("palette", path_word(path))])


def _fit_palette(classes: Classes, _: Options) -> Classes:
    require_colors(classes)
    return classes


def read(item: Item, reading: Reading, log: Log) -> Sample:
    if not needs_pixels(reading.labels) and (parts := _parts(item.path, reading)):
        return _large_sample(parts, reading, log)
    reader = read_raster if needs_pixels(reading.labels) or reading.options.alpha else read_colors
    image = reader(item.path, reading.decoding.max_pixels)
    if isinstance(image, ColorRuns):
        return _sample(image, None, "", reading, log, counted=True)
    return from_colors(image, reading, log)


def _parts(path: str, reading: Reading) -> Parts | None:
    """What transparency means shows only in the whole image."""
    parts = None if reading.options.alpha else parts_of(path, reading.decoding.max_pixels)
    return parts if parts and not read_header(path).storage.may_have_alpha else None


def _large_sample(parts: Parts, reading: Reading, log: Log) -> Sample:
    """Each rule is reported for the first band that breaks it."""
    findings: dict[str, Finding] = {}

    def each_band() -> Iterator[Mask]:
        for top, raster in bands_in(parts):
            own = Log(log.item, totals=log.totals)
            mask = from_colors(raster, reading, own, top=top).mask
            rows = f"in the rows {top} to {top + len(raster.pixels) - 1}"
            for finding in own.findings:
                message = f"{finding.message}, {rows}" if finding.location else finding.message
                findings.setdefault(finding.rule, replace(finding, message=message))
            if mask is None:
                raise LabelError(*findings.values())
            yield mask

    mask = Packed(each_band())
    findings.pop(ALL_IGNORED.name, None)
    log.findings += findings.values()
    counts = count_values(mask)
    check_values(mask, counts, reading.num_classes, reading.ignore_index, log)
    return Sample(parts.size, mask, counts)


def from_colors(
    raster: Raster, reading: Reading, log: Log, *, counted: bool = True, top: int = 0
) -> Sample:
    """`top` is where a band of a large image begins."""
    path = log.item.path
    if reading.options.alpha:
        raster = alpha_as_gray(raster, path)
    pixels, colormap = colors_of(raster, path)
    check_own_orientation(raster.orientation, log)
    log.findings += tiff_findings(raster, path, converting=not reading.checking)
    return _sample(pixels, colormap, raster.lossy, reading, log, counted=counted, top=top)


def _sample(
    pixels: Mask | ColorRuns,
    colormap: Mask | None,
    lossy: str,
    reading: Reading,
    log: Log,
    *,
    counted: bool,
    top: int = 0,
) -> Sample:
    size = pixels.shape[1], pixels.shape[0]
    entries = entries_of(reading)
    unlabeled = reading.unlabeled
    # With --unlabeled, the user has said what the transparent pixels are.
    strokes = None if reading.labels.unlabeled else find_strokes(pixels, colormap)
    if strokes and (strokes.color, unlabeled) in entries:
        raise label_in_alpha(strokes, log.item.path)
    found = look_up(
        pixels,
        colormap,
        entries,
        unlabeled=unlabeled,
        fill=reading.ignore_index or 0,
        counted=counted,
    )
    mask = found.held
    counts = found.counts
    if found.unknown:
        unknown = found.unknown._replace(first=found.unknown.first + top * size[0])
        mask, counts = settle(found, unknown, pixels, colormap, lossy, reading, log)
    if log.failed:
        return Sample(size)
    check_values(mask, counts, reading.num_classes, reading.ignore_index, log)
    return Sample(size, mask, counts)


def view(item: Item, reading: Reading) -> StoredView:
    raster = read_raster(item.path, reading.decoding.max_pixels)
    mask = from_colors(raster, reading, Log(item)).mask
    shown = alpha_as_gray(raster, item.path) if reading.options.alpha else raster
    packed = packed_colors(*colors_of(shown, item.path))
    strange = ~np.isin(packed, [pack(color) for color, _ in entries_of(reading)])
    return StoredView(mask, colors=unpack(packed)[..., :3], strange=strange)


def _prepare(classes: Classes, _: object) -> Classes:
    return classes.colored()


def write(
    sample: Sample, destination: Destination, reading: Reading, writing: Writing, log: Log
) -> Written:
    drawn = draw(sample, reading, log)
    stored = partial(to_colors, colormap=writing.classes.colormap)
    contents = [partial(encoded_mask, drawn.held, sample, destination, stored=stored)]
    return Written(drawn.counts, drawn.objects, contents)


FORMAT = Format(
    title="masks",
    holds=Holds(pixels=True, colors=True, needs_palette=True),
    claim=layouts.claim_colors,
    open=listing.open_dataset,
    palette=_no_palette,
    fit_palette=_fit_palette,
    read=read,
    review=review.review_converted,
    view=view,
    writer=mask_writer(prepare=_prepare, write=write),
    options=Options,
    unknown_modes=UNKNOWN_MODES,
    require_options=_require_options,
)

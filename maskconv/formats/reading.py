"""What a format is told when it lists and reads its items."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from maskconv.dataset.items import Item
from maskconv.dataset.reach import where_is
from maskconv.files.images import read_header
from maskconv.files.raster import require_size
from maskconv.frames.scans import ScanFrame
from maskconv.messages import dimensions
from maskconv.model import HOLE, IGNORE, Point, Size
from maskconv.options import Decoding, NoOptions, option, parse_size
from maskconv.palette.classes import Classes, unlabeled_value
from maskconv.palette.rows import is_background
from maskconv.rules.expectation import Loader
from maskconv.rules.labels import LabelOptions, is_dropped, report_unknown
from maskconv.rules.log import Log
from maskconv.rules.shapes import UNKNOWN_SIZE

# "draw" is for a target that needs pixels, "objects" for a detector's, and "rewrite" for the
# source's own format.
Purpose = Literal["check", "draw", "objects", "rewrite"]


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is known before the palette is."""

    purpose: Purpose = "draw"
    decoding: Decoding = field(default_factory=Decoding)
    labels: LabelOptions = field(default_factory=LabelOptions)
    options: Any = field(default_factory=NoOptions)  # the format's own record
    loader: Loader = field(default_factory=Loader)
    is_prediction: bool = False

    @property
    def checking(self) -> bool:
        return self.purpose == "check"


@dataclass(frozen=True, kw_only=True)
class Reading(Request):
    """The same for every item of a dataset."""

    classes: Classes
    # Values are held to these. Without `num_classes`, any value that fits a uint8 passes.
    num_classes: int | None = None
    ignore_index: int | None = None
    size_of_truth: Size | None = None  # for one prediction, which may record none
    # For a volume: the path and the frame of its truth, and whether it may be resampled to fit.
    truth: tuple[str, ScanFrame] | None = None
    resamples: bool = False

    @property
    def unlabeled(self) -> int | None:
        """The value of pixels without a label, if the user or the palette says."""
        return unlabeled_value(self.classes, self.labels.unlabeled)


def with_classes(request: Request, classes: Classes) -> Reading:
    asked = {
        declared_field.name: getattr(request, declared_field.name)
        for declared_field in fields(Request)
    }
    return Reading(
        **asked, classes=classes, num_classes=len(classes), ignore_index=classes.ignore_index
    )


def class_of(
    label: str,
    place: str,
    reading: Reading,
    log: Log,
    outline: Iterable[Point] = (),
    *,
    is_crowd: bool = False,
) -> int | None:
    """The index of an object with this label, or None for one that is left out."""
    classes = reading.classes
    options = reading.labels
    index = classes.index_of(label)
    if index is None and is_background(label) and reading.purpose == "objects":
        return HOLE
    if is_dropped(label, classes, options):
        log.totals["shapes_dropped"] += 1
        return None
    if index is None and options.unknown != "ignore":
        report_unknown(label, place, classes, reading.decoding.encoding, log, outline)
        return None
    if index is None:
        log.totals["shapes_ignored"] += 1
        index = IGNORE
    if is_crowd and options.crowd == "skip":
        log.totals["crowds_skipped"] += 1
        return None
    return IGNORE if is_crowd and options.crowd == "ignore" else index


_MOST_PIXELS = 2**31 - 1  # pycocotools counts them in 32 bits.


@dataclass(frozen=True)
class SizeOptions:
    size: Size | None = option(
        None,
        "Give the size of the photos, if the labels do not record it and you have no photos.",
        "WxH",
        parse=parse_size,
        needs="labels that record no size",
    )


@dataclass(frozen=True)
class AttributeOptions(SizeOptions):
    class_attribute: str | None = option(
        None,
        "Take the class from this attribute, if the shapes have several.",
        "NAME",
        needs="VIA's labels, GeoJSON, a shapefile or a GeoPackage as input",
    )


def size_of(
    item: Item, reading: Reading, width: int | None = None, height: int | None = None
) -> Size:
    """The size that the file records, or that of the photo as it is shown, or else --size."""
    size: Size | None = (width, height) if width and height else None
    if size and min(size) < 0:
        hint = "Correct the width and the height."
        raise UNKNOWN_SIZE.error(item.path, f"has the size {dimensions(size)}", hint)
    takes_size = isinstance(reading.options, SizeOptions)
    if size is None and item.photo.path:
        size = read_header(item.photo.path).shown_size
    elif size is None and takes_size:
        size = reading.options.size
    size = size or reading.size_of_truth
    if size is None:
        hint = where_is(item.photo, "Name the photos' folder with --images.")
        hint += " If all have one size, --size WxH does too." if takes_size else ""
        raise UNKNOWN_SIZE.error(item.path, "has no photo, and records no size", hint)
    require_size(size, min(reading.decoding.max_pixels, _MOST_PIXELS), item.path)
    return size[0], size[1]

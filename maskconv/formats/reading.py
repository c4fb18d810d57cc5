"""What a format is told when it lists and reads its items."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from maskconv.model import HOLE, IGNORE, Point
from maskconv.options import Decoding, NoOptions
from maskconv.palette.classes import Classes, unlabeled_value
from maskconv.palette.rows import is_background
from maskconv.rules.expectation import Loader
from maskconv.rules.labels import LabelOptions, is_dropped, report_unknown
from maskconv.rules.log import Log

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

    @property
    def unlabeled(self) -> int | None:
        """The value of pixels without a label, if the user or the palette says."""
        return unlabeled_value(self.classes, self.labels.unlabeled)


def with_classes(request: Request, classes: Classes) -> Reading:
    asked = {one.name: getattr(request, one.name) for one in fields(Request)}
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
    classes, options = reading.classes, reading.labels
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

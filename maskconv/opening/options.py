"""What a user has said about the input, and what a command needs of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from maskconv.dataset.folders import Pairing, Selection
from maskconv.formats.format import Format
from maskconv.formats.reading import Purpose, Request
from maskconv.opening.source import Source
from maskconv.options import (
    Decoding,
    bad_option,
    changed,
    declared,
    not_applicable,
    option,
    require_choice,
)
from maskconv.palette.classes import Classes
from maskconv.palette.mapping import MapOptions
from maskconv.rules.expectation import Loader
from maskconv.rules.labels import LabelOptions
from maskconv.rules.mask_set import ClassTable


@dataclass(frozen=True)
class FormatOptions:
    """The options that only some formats have, in those formats' own records."""

    records: tuple[Any, ...] = ()

    def of(self, kind: type) -> Any:
        return next((record for record in self.records if type(record) is kind), None) or kind()

    def unused_by(self, kinds: Iterable[type]) -> dict[str, str]:
        """The options that were given and that none of these records has, with what each needs."""
        used = {option.name for kind in kinds for option, _ in declared(kind)}
        return {
            option.name: flag.needs
            for record in self.records
            for option, flag in declared(type(record))
            if option.name in changed(record) and option.name not in used
        }


@dataclass(frozen=True, kw_only=True)
class Opening:
    """Each of the user's options narrows what is found. None leads to another way of finding."""

    source: str | None = None  # the format
    palette: ClassTable | None = None
    derives_palette: bool = False  # from the masks, whatever table there is
    num_classes: int | None = None
    palette_encoding: str | None = None
    images: str | None = None
    selection: Selection = field(default_factory=Selection)
    pairing: Pairing = field(default_factory=Pairing)
    decoding: Decoding = field(default_factory=Decoding)
    labels: LabelOptions = field(default_factory=LabelOptions)
    mapping: MapOptions = field(default_factory=MapOptions)
    formats: FormatOptions = field(default_factory=FormatOptions)

    # The rest comes from the command. A check reads what it can, and so asks no question.
    purpose: Purpose = "draw"
    rewritten: str = ""  # a format that is read for its own rewriter, in place of `purpose`
    prefers_objects: bool = False  # to class masks, in a layout that has both
    takes_all: bool = False  # Otherwise several datasets under one path are a question.
    keeps_folders: bool = False  # Keys keep the folders that say nothing, such as `masks`.
    needs_photos: bool = False  # Several that fit one label are then a question.
    needs_splits: bool = False  # The output keeps the dataset's own, so a fault in them stops it.
    is_prediction: bool = False  # It may hold only some classes, in any shape.
    out: str | None = None  # What the run writes is no input.
    # A palette in place of the source's own, such as that of the labels that it is compared with.
    lent_palette: Callable[[Source], Classes | None] | None = None

    @property
    def checking(self) -> bool:
        return self.purpose == "check"

    @property
    def is_compared(self) -> bool:
        """Nothing is trained on it, so a gap in its indices does no harm."""
        return self.lent_palette is not None

    @property
    def table_encoding(self) -> str:
        return self.palette_encoding or self.decoding.encoding


@dataclass(frozen=True)
class Stitching:
    stitch: str | None = option(
        None,
        "Put the predictions for the pieces in this folder back together, with its classes.",
        "FOLDER",
    )
    min_score: float = option(
        0.25,
        "Leave predicted objects with a lower confidence out of --stitch. The default is 0.25.",
        "X",
        type=float,
    )

    def __post_init__(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise bad_option(
                f"--min-score cannot be {self.min_score}", "Give a number from 0 to 1."
            )


def request_for(source: Format, options: Opening, purpose: Purpose) -> Request:
    """With those of the options that make sense for this format, and its defaults for the rest."""
    labels = options.labels
    defaults = LabelOptions()
    for name in _refused(source, labels, purpose):
        labels = replace(labels, **{name: getattr(defaults, name)})
    own_options = options.formats.of(source.options)
    source.require_options(own_options, labels)
    return Request(
        purpose=purpose,
        decoding=options.decoding,
        labels=replace(
            labels,
            overlap=labels.overlap or source.overlap,
            unlabeled=labels.unlabeled or source.unlabeled,
        ),
        options=own_options,
        is_prediction=options.is_prediction,
        loader=Loader(masks="required" if purpose in ("draw", "objects") else "optional"),
    )


def _refused(source: Format, labels: LabelOptions, purpose: Purpose) -> dict[str, str]:
    """The options that were given and make no sense here, with what each needs."""
    has_objects = not source.holds.pixels
    refused = {}
    if labels.unknown not in source.unknown_modes:
        refused["unknown"] = ""
    if labels.overlap and not (has_objects and purpose == "draw"):
        refused["overlap"] = "shapes that are drawn to pixels"
    if labels.crowd != "class" and not (source.holds.crowds and purpose != "rewrite"):
        refused["crowd"] = "labels that can have crowds, converted to another format"
    if labels.drop and not has_objects:
        refused["drop"] = "shapes as input"
    return refused


def require_used(
    options: Opening, read: Sequence[tuple[Format, Purpose]], written: Iterable[type] = ()
) -> None:
    """An option must make sense for one of the formats that are read, or for the output."""
    refusals = [_refused(source, options.labels, purpose) for source, purpose in read]
    for name, needs in refusals[0].items():
        if all(name in refused for refused in refusals):
            if name == "unknown":
                require_choice("--unknown", options.labels.unknown, read[0][0].unknown_modes)
            raise not_applicable(name, needs)
    kinds = [*(source.options for source, _ in read), *written]
    for name, needs in options.formats.unused_by(kinds).items():
        raise not_applicable(name, needs)

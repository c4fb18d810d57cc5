"""`compare`: how far two sets of labels agree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from maskconv.commands import shared
from maskconv.commands.call import Call, Inputs
from maskconv.commands.palette_class import Palette, PathLike, Table
from maskconv.commands.shared import Results, Workers
from maskconv.dataset.folders import Pairing, Selection
from maskconv.formats.table import FORMAT_NAMES
from maskconv.messages import some
from maskconv.model import Finding, Report, Rule, Size
from maskconv.opening.options import Opening, require_used
from maskconv.opening.source import Source, require_writable
from maskconv.options import (
    ENCODING,
    MAX_PIXELS,
    Decoding,
    bad_option,
    option,
    parse_size,
)
from maskconv.palette.classes import Classes, numbered_classes
from maskconv.palette.loading import is_preset
from maskconv.palette.mapping import MapOptions
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pipeline.comparing import run
from maskconv.pipeline.comparing.counting import Resize
from maskconv.pipeline.comparing.matching import Side, numbers_in
from maskconv.pipeline.comparing.run import Labels
from maskconv.pipeline.totals import Result
from maskconv.rules.labels import LabelOptions
from maskconv.runner.mapping import Runner

# With this, masks without a table need no first pass that looks for their classes.
_ANY_INDEX = numbered_classes(255, DEFAULT_IGNORE)
_FOR_OTHER = {"source": "other_from", "palette": "other_palette", "include": "other_include"}


GUESSED_ORDER = Rule(
    "guessed-order",
    "error",
    "One side of a comparison has only numbers for its classes, and the other has names but no "
    "class table. maskconv then numbers the names from A to Z, but your model may not.",
)


def _resize(given: object) -> object:
    if isinstance(given, bool):
        return "truth" if given else None
    return given if given in ("truth", "photo") else parse_size(given, "--resize")


@dataclass(frozen=True)
class CompareOptions:
    source: str | None = option(
        None, "The format of TRUTH. Default: recognized.", "FORMAT", choices=FORMAT_NAMES
    )
    other_from: str | None = option(
        None, "The format of OTHER. Default: recognized.", "FORMAT", choices=FORMAT_NAMES
    )
    other_palette: Any = option(None, "The class table of OTHER, if it is another.", "FILE")
    other_include: tuple[str, ...] = option(
        (), "Takes the place of --include for OTHER. Repeatable.", "GLOB", repeatable=True
    )
    resize: Resize = option(
        None,
        "Scale OTHER to the size of TRUTH, or both to the size given, with nearest neighbor.",
        "[photo|WxH]",
        parse=_resize,
    )
    min_iou: float | None = option(
        None, "Fail if the mean IoU is below this, such as 0.9.", "X", type=float
    )


RECORDS = (
    CompareOptions,
    Inputs,
    Selection,
    Pairing,
    LabelOptions,
    MapOptions,
    Results,
    Decoding,
    Workers,
)


def compare(
    truth: PathLike,
    other: PathLike,
    *,
    palette: Palette | Table | None = None,
    other_palette: Palette | Table | None = None,
    source: str | None = None,
    other_from: str | None = None,
    images: PathLike | None = None,
    resize: bool | str | Size | None = None,
    min_iou: float | None = None,
    strict: bool = False,
    report: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    other_include: str | Iterable[str] = (),
    num_classes: int | None = None,
    unknown: str = "error",
    overlap: str | None = None,
    unlabeled: str | None = None,
    crowd: str = "class",
    drop: Iterable[str] = (),
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    tolerance: float | None = None,
    order: str = "rgb",
    alpha: bool = False,
    size: str | Size | None = None,
    rle_order: str | None = None,
    class_attribute: str | None = None,
    annotator: str | None = None,
    encoding: str = ENCODING,
    palette_encoding: str | None = None,
    max_pixels: int = MAX_PIXELS,
    pair: str | Iterable[str] = (),
    channel: str | None = None,
    map: str | Mapping[Any, Any] | None = None,
    reduce_zero_label: bool = False,
) -> Report:
    """Compare two sets of labels in any formats, pixel by pixel. Each flag is a keyword.

    The scores are in the report's `comparison`. Pixels that `truth` ignores are left out.
    """
    call = Call.of(compare, locals(), "compare")
    options = call.build(CompareOptions)
    results = call.build(Results)
    if min_iou is not None and not 0 <= min_iou <= 1:
        raise bad_option(f"--min-iou cannot be {min_iou}", "Give a fraction, such as 0.9 for 90%.")
    patterns = call.build(Pairing).pair  # Here they pair the two sides, and no photos.
    for_truth = call.opening(lent_palette=_any_index, pairing=Pairing())
    for_other = call.but(
        source=other_from,
        palette=other_palette,
        num_classes=None,
        include=options.other_include or call.given.get("include"),
    ).opening(pairing=Pairing(), mapping=MapOptions(), is_prediction=True)
    with shared.running(call.build(Workers)) as runner:
        call = call.on([shared.path_for(truth, runner), shared.path_for(other, runner)])
        with call.asking():
            ours = _labels(shared.opened(call.paths[:1], for_truth, runner)[0])
        lent = partial(_borrowed, ours.side.classes, palette is not None)
        for_other = replace(for_other, lent_palette=lent)
        with call.asking(_FOR_OTHER):
            others = _labels(_open_other(call.paths[1], for_other, ours.source, runner))
        require_used(for_truth, [(side.source.format, "draw") for side in (ours, others)])
        compared = run.compare(ours, others, patterns, options.resize, min_iou, runner)
    doubts = [] if palette else list(_guessed_order(ours, others, "--"))
    doubts += [] if palette or other_palette else _guessed_order(others, ours, "--other-")
    judged = replace(compared.report, findings=(*doubts, *compared.report.findings))
    return shared.finish(Result(judged, []), results, compared)


def _guessed_order(named: Labels, numbered: Labels, prefix: str) -> Iterator[Finding]:
    """Matching by index needs the order of the classes, which labels without a table lack."""
    source, classes = named.source, named.side.classes
    has_order = source.dataset.table or source.format.holds.class_table
    if not has_order and named.side.numbers is None and numbered.side.numbers and len(classes) > 2:
        order = some(row.name for row in classes.by_index)
        message = (
            f"has no class table, so its classes were numbered from A to Z: {order}. The scores "
            f"are wrong unless {numbered.path} has that order too"
        )
        hint = f"Add {prefix}palette with the class table that you trained with."
        yield GUESSED_ORDER.at(named.path, message, hint)


def _open_other(path: str, options: Opening, truth: Source, runner: Runner) -> Source:
    """Masks without a table may store the same ids as the truth does, in place of indices."""
    (other,) = shared.opened([path], options, runner)
    classes = truth.reading.classes
    stored = set().union(*(other.dataset.stored_values or {}).values())
    are_ids = (
        stored <= classes.value_by_id.keys() and not stored <= classes.plain.value_by_index.keys()
    )
    if options.source or other.table or not truth.format.holds.ids or not are_ids:
        return other
    return shared.opened([path], replace(options, source=truth.name), runner)[0]


def _any_index(source: Source) -> Classes | None:
    holds = source.format.holds
    return _ANY_INDEX if holds.pixels and not holds.needs_palette and not source.table else None


def _borrowed(truth: Classes, is_given: bool, other: Source) -> Classes | None:
    """TRUTH's classes, for labels that have no table and cannot be matched by index."""
    holds = other.format.holds
    if other.table:
        # A preset is chosen by the colors alone, to which TRUTH may give other names.
        colors = dict(truth.value_by_color).keys() & dict(other.table.classes.value_by_color)
        is_preset_by_color = holds.colors and is_preset(other.table.path or "")
        is_another = truth.rows != other.table.classes.rows
        return truth if is_preset_by_color and is_another and len(colors) > 1 else None
    if holds.colors:
        return truth.colored()
    if holds.needs_palette or (is_given and not holds.pixels and not holds.class_table):
        return truth
    return _any_index(other)


def _labels(source: Source) -> Labels:
    require_writable(source.format, source.reading)
    classes = source.reading.classes
    # The preset's `foreground` is no more of a name than `class_1`.
    numbers = [0, 1] if source.dataset.table == "binary" else numbers_in(classes)
    return Labels(source.path, source, Side(classes, numbers, classes is _ANY_INDEX))

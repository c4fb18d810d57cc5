"""`compare`: how far two sets of labels agree."""

from __future__ import annotations

import os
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
from maskconv.formats.format import Truth
from maskconv.formats.table import FORMAT_NAMES
from maskconv.messages import some
from maskconv.model import Finding, LabelError, Report, Rule, Size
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
from maskconv.pipeline.comparing.counting import Resize, Sides
from maskconv.pipeline.comparing.matching import Side, match, numbers_in
from maskconv.pipeline.comparing.run import Labels
from maskconv.pipeline.comparing.scope import in_split, scope_of
from maskconv.pipeline.steps import Task
from maskconv.pipeline.totals import Result
from maskconv.questions import Answer, question
from maskconv.rules.labels import LabelOptions
from maskconv.runner.mapping import Runner

# With this, masks without a table need no first pass that looks for their classes.
ANY_INDEX = numbered_classes(255, DEFAULT_IGNORE)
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
        None, "The format of PREDICTIONS. Default: recognized.", "FORMAT", choices=FORMAT_NAMES
    )
    other_palette: Any = option(None, "The class table of PREDICTIONS, if it is another.", "FILE")
    other_include: tuple[str, ...] = option(
        (), "Takes the place of --include for PREDICTIONS. Repeatable.", "GLOB", repeatable=True
    )
    resize: Resize = option(
        None,
        "Scale PREDICTIONS to the size of TRUTH, or both to the size given, with nearest neighbor.",
        "[photo|WxH]",
        parse=_resize,
    )
    split: str | None = option(None, "Compare only this split of TRUTH, such as val.", "NAME")
    min_score: float = option(
        0, "Leave out the predictions with a lower confidence, such as 0.25.", "X", type=float
    )
    first_id: int | None = option(
        None,
        "Say that the category ids of COCO results count the classes from 0, or from 1.",
        "0|1",
        type=int,
        choices=(0, 1),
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
    no_data: str = "ignore",
    align: str | None = None,
    drop: Iterable[str] = (),
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    tolerance: float | None = None,
    order: str = "rgb",
    alpha: bool = False,
    size: str | Size | None = None,
    rle_order: str | None = None,
    class_attribute: str | None = None,
    class_from: str | None = None,
    layer: str | Iterable[str] = (),
    crs: str | None = None,
    swap_axes: bool = False,
    annotator: str | None = None,
    encoding: str = ENCODING,
    palette_encoding: str | None = None,
    max_pixels: int = MAX_PIXELS,
    pair: str | Iterable[str] = (),
    channel: str | None = None,
    map: str | Mapping[Any, Any] | None = None,
    reduce_zero_label: bool = False,
    split: str | None = None,
    min_score: float = 0,
    first_id: int | None = None,
) -> Report:
    """Compare two sets of labels in any formats, pixel by pixel. Each flag is a keyword.

    The scores are in the report's `comparison`. Pixels that `truth` ignores are left out.
    """
    call = Call.of(compare, locals(), "compare")
    results = call.build(Results)
    _require_fraction("--min-iou", min_iou)
    with shared.running(call.build(Workers)) as runner:
        call = call.on([shared.path_for(truth, runner), shared.path_for(other, runner)])
        compared = run.compare(planned(call, runner), min_iou, runner)
    compared = compared._replace(report=call.answering(compared.report))
    if call.can_be_typed:
        for_view = call.but(report=None, strict=None, min_iou=None, scheduler=None)
        compared = compared._replace(flags=for_view.on([]).words()[1:])
    return shared.finish(Result(compared.report, []), results, compared)


def _require_fraction(flag: str, value: float | None) -> None:
    if value is not None and not 0 <= value <= 1:
        raise bad_option(f"{flag} cannot be {value}", "Give a fraction, such as 0.9 for 90%.")


def planned(call: Call, runner: Runner) -> run.Plan:
    """Both of the call's paths are opened, and their items are paired."""
    options = call.build(CompareOptions)
    _require_fraction("--min-score", options.min_score)
    truth, other = _open_both(call, options, runner)
    # A model of objects finds none on the background, which its table does not list.
    if not other.format.holds.pixels and any(map(_lacks_background, (truth, other))):
        truth, other = _open_both(call.but(unlabeled="background"), options, runner)
    elif _lacks_background(truth):
        with call.asking():
            raise _question_on_background(truth)
    wanted = replace(truth.dataset, items=in_split(truth.dataset, options.split))
    has_table = options.other_palette is not None
    asked = Truth(wanted, truth.reading.classes, other.reading.classes, has_table, options.first_id)
    other = replace(other, dataset=other.format.fit_to_truth(other.dataset, asked))

    ours = _labels(truth)
    theirs = _labels(other)
    sides = Sides(
        Task(truth.format, truth.reading),
        Task(other.format, other.reading),
        match(ours.side, theirs.side),
        options.resize,
        options.min_score,
    )
    are_files = all(os.path.isfile(s.path) and not s.format.holds.one_file for s in (truth, other))
    # Here the patterns pair the two sides, and no photos.
    scope = scope_of(
        truth.dataset, other.dataset, options.split, call.build(Pairing).pair, are_files=are_files
    )
    if "palette" not in call.given:
        scope.findings += _guessed_order(ours, theirs, "--")
        scope.findings += [] if has_table else _guessed_order(theirs, ours, "--other-")
    return run.Plan(ours, theirs, sides, scope)


def _open_both(call: Call, options: CompareOptions, runner: Runner) -> tuple[Source, Source]:
    for_truth = call.opening(lent_palette=any_index, pairing=Pairing())
    with call.asking():
        truth = shared.opened(call.paths[:1], for_truth, runner)[0]
    for_other = call.but(
        source=options.other_from,
        palette=options.other_palette,
        num_classes=None,
        include=options.other_include or for_truth.selection.include_globs,
        exclude=for_truth.selection.exclude_globs,
    ).opening(
        pairing=Pairing(),
        mapping=MapOptions(),
        is_prediction=True,
        lent_palette=partial(_borrowed, truth, "palette" in call.given),
    )
    with call.asking(_FOR_OTHER):
        other = _open_other(call.paths[1], for_other, truth, runner)
    require_used(for_truth, [(source.format, "draw") for source in (truth, other)])
    return truth, other


def _lacks_background(source: Source) -> bool:
    holds = source.format.holds
    return not holds.pixels and not holds.bitmaps and source.reading.unlabeled is None


def _question_on_background(truth: Source) -> LabelError:
    message = "has pixels that no shape covers, and its class table has no background for them"
    advice = (
        "If the predictions have a background as 0, before the table's classes, add --unlabeled "
        "background. If nobody has labeled those pixels, add --unlabeled ignore, and whatever is "
        "predicted there is no mistake."
    )
    answers = [Answer({"unlabeled": choice}) for choice in ("background", "ignore")]
    return question(truth.path, message, advice, answers)


def _guessed_order(named: Labels, numbered: Labels, prefix: str) -> Iterator[Finding]:
    """Matching by index needs the order of the classes, which labels without a table lack."""
    source = named.source
    classes = named.side.classes
    has_order = source.dataset.table or source.format.holds.class_table
    is_numbered = numbered.side.numbers or numbered.source.dataset.is_nameless
    if not has_order and named.side.numbers is None and is_numbered and len(classes) > 2:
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


def any_index(source: Source) -> Classes | None:
    holds = source.format.holds
    return ANY_INDEX if holds.pixels and not holds.needs_palette and not source.table else None


def _borrowed(source: Source, is_given: bool, other: Source) -> Classes | None:
    """TRUTH's classes, for labels that have no table and cannot be matched by index."""
    truth = source.reading.classes
    holds = other.format.holds
    if other.table:
        # A preset is chosen by the colors alone, to which TRUTH may give other names.
        colors = dict(truth.value_by_color).keys() & dict(other.table.classes.value_by_color)
        is_preset_by_color = holds.colors and is_preset(other.table.path or "")
        is_another = truth.rows != other.table.classes.rows
        return truth if is_preset_by_color and is_another and len(colors) > 1 else None
    # Two sides that have only YOLO's numbers agree on them, whichever classes each one has.
    is_only_numbers = source.dataset.is_nameless and not is_given and source.name == other.name
    if other.dataset.is_nameless and not is_only_numbers:
        return truth.plain
    if holds.colors:
        return truth.colored()
    if holds.needs_palette or (is_given and not holds.pixels and not holds.class_table):
        return truth
    return any_index(other)


def _labels(source: Source) -> Labels:
    require_writable(source.format, source.reading)
    classes = source.reading.classes
    # The preset's `foreground` is no more of a name than `class_1`.
    numbers = [0, 1] if source.dataset.table == "binary" else numbers_in(classes)
    return Labels(source.path, source, Side(classes, numbers, classes is ANY_INDEX))

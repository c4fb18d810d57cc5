"""`compare`: how far two sets of labels agree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from maskconv.commands import shared
from maskconv.commands.opening import Located, find_source, open_source
from maskconv.commands.palette_class import Palette, PathLike, Table
from maskconv.commands.shared import Inputs, Results, Workers
from maskconv.dataset.folders import Selection
from maskconv.formats.format import Format
from maskconv.formats.table import FORMAT_NAMES, PLAIN_MASKS
from maskconv.messages import path_word, some
from maskconv.model import Finding, LabelError, Report, Rule, Size
from maskconv.options import (
    Decoding,
    Keywords,
    bad_option,
    build,
    keywords_of,
    option,
    parse_size,
)
from maskconv.palette.classes import Classes
from maskconv.palette.loading import is_preset, saved_palette
from maskconv.pipeline.comparing import run
from maskconv.pipeline.comparing.counting import Resize
from maskconv.pipeline.comparing.matching import Side, numbers_in
from maskconv.pipeline.comparing.run import Labels
from maskconv.pipeline.totals import Result
from maskconv.rules.labels import LabelOptions
from maskconv.runner.mapping import Runner

# With this, masks without a table need no first pass that looks for their classes.
_ANY_INDEX = {"num_classes": 255}


GUESSED_ORDER = Rule(
    "guessed-order",
    "warning",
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


RECORDS = (CompareOptions, Inputs, Selection, LabelOptions, Results, Decoding, Workers)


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
    **more: Any,
) -> Report:
    """Compare two sets of labels in any formats, pixel by pixel. Each flag is a keyword.

    The scores are in the report's `comparison`. Pixels that `truth` ignores are left out.
    """
    keywords = shared.given_keywords(compare, locals())
    options, results = build(CompareOptions, keywords), build(Results, keywords)
    if min_iou is not None and not 0 <= min_iou <= 1:
        raise bad_option(f"--min-iou cannot be {min_iou}", "Give a fraction, such as 0.9 for 90%.")
    with shared.running(build(Workers, keywords)) as runner:
        paths = shared.path_for(truth, runner), shared.path_for(other, runner)
        with _hints_for(paths, "--"):
            first = find_source(paths[0], source, keywords, runner)
        theirs = {k: v for k, v in keywords.items() if k not in ("palette", "num_classes")}
        if options.other_include:
            theirs["include"] = options.other_include
        if other_palette is not None:
            theirs["palette"] = other_palette
        with _hints_for(paths, "--other-"):
            second = _find_other(paths[1], other_from, theirs, runner, "num_classes" in keywords)
        shared.require_used(
            keywords, [*RECORDS, first.format.options, second.format.options], "compare"
        )
        # A flag that neither side takes goes to TRUTH, which says why it does not apply.
        only_theirs = _refused(first.format, keywords) - _refused(second.format, keywords)
        with _hints_for(paths, "--"):
            ours = _open(paths[0], first, _without(keywords, only_theirs), runner)
        theirs = _borrowed(second, ours.side.classes, palette is not None) | theirs
        with _hints_for(paths, "--other-"):
            others = _open(
                paths[1], second, _without(theirs, _refused(second.format, theirs)), runner
            )
        compared = run.compare(ours, others, options.resize, min_iou, runner)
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


def _find_other(
    path: str, name: str | None, keywords: Keywords, runner: Runner, is_counted: bool
) -> Located:
    try:
        return find_source(path, name, keywords, runner)
    except LabelError as error:
        hint = error.findings[0].hint
        # An untrained model's predictions look like a photo, but --num-classes says what they are.
        may_be_indices = hint.endswith(f"--from {PLAIN_MASKS}") or (is_counted and "--from" in hint)
        if "palette" in keywords or not may_be_indices:
            raise
        # A few predictions hold only some of the indices, which says nothing about ids.
        return find_source(path, PLAIN_MASKS, keywords, runner)


def _has_table(located: Located) -> bool:
    found = located.around and located.around.table
    return bool(found or located.format.holds.class_table or saved_palette(located.folder.root))


def _borrowed(other: Located, truth: Classes, is_given: bool) -> dict[str, Any]:
    """TRUTH's classes, for labels that have no table and cannot be matched by index."""
    holds, table = other.format.holds, other.around and other.around.table
    guessed = table.classes if holds.colors and table and is_preset(table.path or "") else None
    # A preset is chosen by the colors alone, to which TRUTH may give other names.
    if guessed and len(dict(truth.value_by_color).keys() & dict(guessed.value_by_color)) > 1:
        return {"palette": Palette(truth)}
    if _has_table(other) or not (holds.needs_palette or (is_given and not holds.pixels)):
        return {}
    return {"palette": Palette(truth.colored() if holds.colors else truth)}


def _open(path: str, located: Located, keywords: Keywords, runner: Runner) -> Labels:
    holds = located.format.holds
    has_table = _has_table(located) or not keywords.keys().isdisjoint(["palette", "num_classes"])
    is_open = holds.pixels and not holds.needs_palette and not has_table
    opened = open_source(located, {**keywords, **(_ANY_INDEX if is_open else {})}, runner)
    classes = opened.source.reading.classes
    # The preset's `foreground` is no more of a name than `class_1`.
    numbers = [0, 1] if opened.source.dataset.table == "binary" else numbers_in(classes)
    return Labels(path, opened.source, Side(classes, numbers, is_open))


def _refused(source: Format, keywords: Keywords) -> set[str]:
    """The flags for reading labels that make no sense for this format."""
    holds = source.holds
    applies = {
        "unknown": keywords.get("unknown") in source.unknown_modes,
        "unlabeled": holds.colors or not holds.pixels,
        "crowd": holds.crowds,
    }
    return {key for key in keywords_of([LabelOptions]) if not applies.get(key, not holds.pixels)}


def _without(keywords: Keywords, names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if name not in names}


@contextmanager
def _hints_for(paths: tuple[str, str], prefix: str) -> Iterator[None]:
    """A question about how to read a side is worded for `convert`, and here for this command."""
    converting = ("convert", path_word(paths[0] if prefix == "--" else paths[1]))
    comparing = ("compare", *map(path_word, paths))

    def reworded(text: str) -> str:
        return re.sub(r"(?<!\S)--(?=(from|palette|include)\b)", prefix, text)

    def for_compare(words: tuple[str, ...]) -> tuple[str, ...]:
        return (*comparing, *map(reworded, words[2:])) if words[:2] == converting else words

    try:
        yield
    except LabelError as error:
        findings = (
            replace(f, advice=reworded(f.advice), commands=tuple(map(for_compare, f.commands)))
            for f in error.findings
        )
        raise LabelError(*findings) from None

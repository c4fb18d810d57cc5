"""What the commands share: their keywords, their workers, their palette and their result."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from maskconv.commands.palette_class import Palette, PathLike
from maskconv.files.atomic import write_atomic
from maskconv.files.listing import native
from maskconv.files.replaced import set_aside
from maskconv.files.text import read_bytes
from maskconv.formats.table import all_formats
from maskconv.model import Report
from maskconv.options import (
    Decoding,
    Keywords,
    bad_option,
    build,
    declared,
    keywords_of,
    not_applicable,
    option,
)
from maskconv.pipeline.sources import GivenPalette
from maskconv.pipeline.totals import Result
from maskconv.report.weights import loss_weights
from maskconv.runner.mapping import Runner

if TYPE_CHECKING:
    from maskconv.pipeline.comparing.run import Compared

# What only some runs need is imported where it is used: start-up is much of a short run.


@dataclass(frozen=True)
class Inputs:
    palette: Any = option(
        None,
        "Use this class table, or a preset: voc, cityscapes, coco, ade20k, camvid or binary.",
        "FILE",
    )
    num_classes: int | None = option(
        None, "Give the number of classes, if you have no palette.", "N", type=int
    )
    images: PathLike | None = option(
        None, "Take the photos from this folder. They are paired with the labels by name.", "FOLDER"
    )
    palette_encoding: str | None = option(
        None, "Read the palette in this encoding, if it differs from --encoding.", "NAME"
    )


@dataclass(frozen=True)
class Results:
    report: PathLike | None = option(
        None, "Write a page with pictures of the labels and their faults.", "FILE.html"
    )
    strict: bool = option(False, "Fail on warnings too.")

    def __post_init__(self) -> None:
        # So that a slip of the hand cannot put the page over a label file.
        path = None if self.report is None else os.fspath(self.report)
        if path is not None and not path.lower().endswith((".html", ".htm")):
            raise bad_option(f"--report {path} is not an HTML file", "End it in .html.")


@dataclass(frozen=True)
class Workers:
    workers: int | None = option(
        None, "Use this many processes. By default, a long job uses every core.", "N", type=int
    )
    scheduler: str | None = option(
        None, "Run on a Dask cluster that shares the storage.", "ADDRESS"
    )
    executor: Executor | None = None
    progress: bool = False


def given_keywords(function: Callable[..., object], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """From a public function's `locals()`: its keywords that differ from their default.

    The released keywords stand in its signature. Those added since arrive in `more`.
    """
    values = {name: arguments[name] for name in function.__kwdefaults__ or {}}
    return {**without_defaults(function, values), **arguments.get("more", {})}


def without_defaults(function: Callable[..., object], keywords: Keywords) -> dict[str, Any]:
    defaults = function.__kwdefaults__ or {}

    def is_default(value: object, default: object) -> bool:
        return value is default or (default is not None and value == default)

    return {
        name: value
        for name, value in keywords.items()
        if name not in defaults or not is_default(value, defaults[name])
    }


def format_records(*, writers: bool) -> Iterator[type]:
    """The options of every format. This imports them all."""
    for _, one in all_formats():
        yield one.options
        yield from (w.options for w in (one.writer, one.rewriter) if w and writers)


def require_used(keywords: Keywords, records: Iterable[type], function: str) -> None:
    """Refuse the keywords that none of these records takes."""
    used = keywords_of(records)
    for keyword, value in keywords.items():
        if keyword in used:
            continue
        flags = (pair for record in format_records(writers=True) for pair in declared(record))
        field, flag = next(((f, flag) for f, flag in flags if f.name == keyword), (None, None))
        if field is None or flag is None:
            raise TypeError(f"{function}() got an unexpected keyword argument {keyword!r}")
        if value not in (None, field.default):
            raise not_applicable(keyword, flag.needs)


def given_palette(keywords: Keywords) -> GivenPalette:
    inputs = build(Inputs, keywords)
    if inputs.palette is None:
        return GivenPalette()
    encoding = inputs.palette_encoding or build(Decoding, keywords).encoding
    path = os.fspath(inputs.palette) if isinstance(inputs.palette, str | os.PathLike) else None
    return GivenPalette(Palette.load(inputs.palette, encoding=encoding)._classes, path)


def path_for(path: PathLike, runner: Runner) -> str:
    """Workers on other machines have other working directories."""
    return os.path.abspath(path) if runner.foreign else native(os.fspath(path))


@contextmanager
def running(options: Workers) -> Iterator[Runner]:
    if options.workers is not None and options.workers < 1:
        raise bad_option(f"--workers cannot be {options.workers}", "Give 1 or more.")
    if options.scheduler is not None:
        from maskconv.runner.cluster import connect

        if options.executor is not None:
            raise bad_option("both an executor and a scheduler are given", "Give one of them.")
        with connect(options.scheduler, options.workers, options.progress) as runner:
            yield runner
        return
    runner = Runner(options.workers, options.executor, progress=options.progress)
    try:
        yield runner
    finally:
        runner.stop()


def finish(result: Result, options: Results, compared: Compared | None = None) -> Report:
    report = replace(result.report, strict=options.strict)
    report = replace(report, loss_weights=loss_weights(report))
    if options.report is None:
        return report
    from maskconv.commands.explain import catalog
    from maskconv.report.page import render, render_comparison

    explanations = {name: rule.explanation for name, rule in catalog().items()}
    path = os.fspath(options.report)
    if compared:
        html = render_comparison(report, compared, explanations)
    else:
        html = render(report, result.totals, explanations)
    notes = write_over(path, html.encode(errors="backslashreplace"), is_expendable=_is_a_report)
    return replace(report, notes=(*report.notes, *notes, f"Open {path} in a browser."))


def _is_a_report(page: bytes) -> bool:
    head = page[:2048]
    return b"<title>maskconv: " in head and b"default-src 'none'" in head


def write_over(path: str, content: bytes, *, is_expendable: Callable[[bytes], bool]) -> list[str]:
    """A file that is there is kept, unless it can be made again. The notes say where."""
    notes = []
    if os.path.isfile(path) and not is_expendable(read_bytes(path)):
        kept = set_aside(*os.path.split(path))
        notes.append(f"The earlier {path} was moved to {kept}.")
    write_atomic(path, content)
    return notes

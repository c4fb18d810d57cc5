"""What the commands share: their workers and their result."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from maskconv.commands.palette_class import PathLike
from maskconv.files.atomic import write_atomic
from maskconv.files.listing import native
from maskconv.files.replaced import set_aside
from maskconv.files.text import read_bytes
from maskconv.model import Report
from maskconv.opening.datasets import open_datasets
from maskconv.opening.options import Opening
from maskconv.opening.source import Source
from maskconv.options import (
    bad_option,
    option,
)
from maskconv.pipeline import steps
from maskconv.pipeline.totals import Fixed, Result
from maskconv.report.weights import loss_weights
from maskconv.runner.mapping import Runner

if TYPE_CHECKING:
    from maskconv.pipeline.comparing.run import Compared

# What only some runs need is imported where it is used: start-up is much of a short run.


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


def path_for(path: PathLike, runner: Runner) -> str:
    """Workers on other machines have other working directories."""
    return os.path.abspath(path) if runner.foreign else native(os.fspath(path))


def opened(paths: Sequence[str], options: Opening, runner: Runner) -> list[Source]:
    """`open_datasets`, with workers that may be on other machines."""
    steps.require_visible(runner, list(filter(os.path.exists, paths)))
    if options.images:
        options = replace(options, images=path_for(options.images, runner))
    return open_datasets(paths, options, runner)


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


def finish(result: Result, options: Results, run: Compared | Fixed | None = None) -> Report:
    report = replace(result.report, strict=options.strict)
    report = replace(report, loss_weights=loss_weights(report))
    if options.report is None:
        return report
    from maskconv.commands.explain import catalog
    from maskconv.report.page import render, render_comparison

    explanations = {name: rule.explanation for name, rule in catalog().items()}
    path = os.fspath(options.report)
    if run is None or isinstance(run, Fixed):
        html = render(report, result.totals, explanations, run)
    else:
        html = render_comparison(report, run, explanations)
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

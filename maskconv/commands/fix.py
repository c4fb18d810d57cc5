"""`fix`: a corrected copy of the labels, and what is left for a person to decide."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal

from maskconv.commands import check as checking
from maskconv.commands import shared
from maskconv.commands.call import Call
from maskconv.commands.fixing import copy as copying
from maskconv.commands.fixing.applying import apply_all
from maskconv.commands.fixing.copy import Copy
from maskconv.commands.palette_class import Palette, PathLike, Table
from maskconv.commands.shared import Results, Workers
from maskconv.files.listing import IMAGE_SUFFIXES, is_inside, join, native, relative
from maskconv.fixes import FIXED, offer_fixes
from maskconv.messages import count, some
from maskconv.model import Change, Finding, Report, Safety, Size
from maskconv.options import ENCODING, MAX_PIXELS, option
from maskconv.pipeline.totals import Fixed, Result
from maskconv.trainers.config import Config

_MOST_ROUNDS = 10  # Each uncovers the faults that the last one hid, and few lie deeper than three.


@dataclass(frozen=True)
class FixOptions:
    unsafe: bool = option(False, "Also apply the fixes that lose or invent information.")
    dry_run: bool = option(False, "List the changes, and write nothing.")


RECORDS = (FixOptions, *checking.RECORDS)


def fix(
    *paths: PathLike | Iterable[PathLike],
    out: PathLike = FIXED,
    unsafe: bool = False,
    dry_run: bool = False,
    palette: Palette | Table | None = None,
    num_classes: int | None = None,
    ignore_index: int | Literal["auto"] | None = "auto",
    images: PathLike | None = None,
    config: PathLike | None = None,
    root: PathLike | None = None,
    source: str = "index",
    first_id: int | None = None,
    skip: Iterable[str] = (),
    strict: bool = False,
    report: PathLike | None = None,
    encoding: str = ENCODING,
    palette_encoding: str | None = None,
    max_pixels: int = MAX_PIXELS,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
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
    pair: str | Iterable[str] = (),
    channel: str | None = None,
) -> Report:
    """Write a corrected copy of the labels to `out`, and check that copy.

    It takes the keywords of `check`. The report's `changes` say what was fixed, and its
    `findings` what is left.
    """
    whole_call = Call.of(fix, locals(), "fix")
    call = whole_call.but(out=None, unsafe=None, dry_run=None)
    results = call.build(Results)
    with shared.running(call.build(Workers)) as runner:
        asked = checking.Checking.of(call, paths, runner)
        places = asked.paths
        decoding = asked.opening.decoding
        out = shared.path_for(out, runner)
        if not dry_run:
            copying.require_new(out)
        with whole_call.on(places).asking():
            result, trainer_config = checking.run(asked, runner)
        if trainer_config:
            used = (path for total in result.totals for path in total.source.dataset.files())
            base, files = copying.files_of_config(trainer_config, used)
        else:
            tables = (dataset.palette for dataset in result.report.datasets if not palette)
            whole = [*places, *_companions(result, places, asked.opening.images)]
            base, files = copying.files_under(whole, filter(None, tables), decoding.encoding)
        original = result
        changes: list[Change] = []
        with copying.working_copy(base, files, None if dry_run else out, runner) as copy:
            for _ in range(_MOST_ROUNDS):
                made = apply_all(result.report.findings, copy, decoding, runner, unsafe=unsafe)
                if not made:
                    break
                changes += made
                result, _ = checking.run(asked, runner, copy.path_of)
            changes = [replace(c, path=copy.renamed.get(c.path, c.path)) for c in changes]
            corrected = result
            if dry_run:
                result = _as_originals(result, original, copy)
            else:
                copying.publish(copy, out)
                # Messages, commands and the page's pictures all need the copy's final paths.
                result = corrected = checking.run(asked, runner, copy.path_of)[0]
            final = replace(
                result.report,
                changes=tuple(changes),
                notes=(*result.report.notes, _outcome(changes, None if dry_run else out)),
                next_steps=(
                    *_settings(trainer_config, copy, dry_run),
                    *_decisions(result.report),
                ),
                is_of_copy=True,
                out=None if dry_run else out,
                files=replace(result.report.files, written=0 if dry_run else len(files)),
            )
            options = list(call.given.items())
            # A choice goes on from the corrected labels, and --unsafe starts anew.
            latest = places if dry_run else list(map(copy.path_of, places))
            final = offer_fixes(final, latest, options, [Safety.CHOICE])
            if not unsafe:
                final = offer_fixes(final, places, options, [Safety.UNSAFE])
            fixed = Fixed(original, corrected, copy.name_of)
            return shared.finish(result._replace(report=final), results, fixed)


def _companions(result: Result, places: Sequence[str], images: str | None) -> Iterator[str]:
    """A file of shapes cannot be read without its other files and its photos."""
    sources = (total.source for total in result.totals if total.source.format.holds.finds_photos)
    for path in dict.fromkeys(path for source in sources for path in source.dataset.files()):
        is_photo = path.lower().endswith(IMAGE_SUFFIXES)
        if not (is_photo and images) and not any(is_inside(path, place) for place in places):
            yield path


def _outcome(changes: Sequence[Change], out: str | None) -> str:
    files = count(len({change.path for change in changes}), "file")
    if out is None:
        return f"Dry run: {files} would be changed. Nothing was written."
    return f"{out} is a copy with {files} changed. The findings are those of the copy."


def _as_originals(result: Result, original: Result, copy: Copy) -> Result:
    """The copy of a dry run is gone when its report is read, so the report names the originals.

    A finding that the originals have too is taken from there, for the paths in its message.
    """

    def moved(path: str) -> str:
        if not os.path.join(path, "").startswith(os.path.join(copy.folder, "")):
            return path
        name = relative(path, copy.folder)
        return native(relative(join(copy.original, copy.first_names.get(name, name)), "."))

    def at_home(finding: Finding) -> Finding:
        fix = finding.correction
        if fix and fix.safety is Safety.CHOICE:  # Its command is made from its files.
            fix = replace(fix, files=tuple(map(moved, fix.files)))
        return replace(
            finding,
            path=moved(finding.path),
            files=tuple(map(moved, finding.files)),
            correction=fix,
        )

    before = _by_fault(original.report.findings)
    left = map(at_home, result.report.findings)
    findings: list[Finding] = []
    for fault, group in _by_fault(left).items():
        same = before.get(fault, [])
        findings += same if len(same) == len(group) else group
    datasets = tuple(
        replace(
            dataset,
            path=moved(dataset.path),
            palette=dataset.palette and moved(dataset.palette),
            images=dataset.images and moved(dataset.images),
        )
        for dataset in result.report.datasets
    )
    report = replace(result.report, findings=tuple(findings), datasets=datasets)
    return original._replace(report=report)


def _by_fault(findings: Iterable[Finding]) -> dict[object, list[Finding]]:
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        paths = tuple(map(os.path.abspath, [finding.path, *finding.files]))
        fault = finding.rule, finding.severity, paths, finding.location, finding.fix
        groups.setdefault(fault, []).append(finding)
    return groups


def _settings(config: Config | None, copy: Copy, dry_run: bool) -> Iterator[str]:
    if config is None or dry_run:
        return
    yield f"{config.path} was not changed. To train on the copy, change these settings yourself:"
    for key, place, path in dict.fromkeys(config.path_settings):
        yield f"Set {key} to {os.path.abspath(copy.path_of(path))} in {place}."
    if copy.renamed:
        yield f"Your list files must now name a PNG for {count(len(copy.first_names), 'mask')}."


def _decisions(report: Report) -> Iterator[str]:
    if manual := [finding for finding in report.findings if finding.fix is None]:
        which = some((f"{f.rule} in {f.path}" if f.path else f.rule for f in manual), 6)
        yield f"Your decision is needed for {count(len(manual), 'finding')}: {which}."

"""`palette`: a palette from the labels themselves, a class table or a preset."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace

from maskconv.commands import shared
from maskconv.commands.call import Call
from maskconv.commands.palette_class import PathLike
from maskconv.commands.shared import Workers
from maskconv.dataset.counts import SetCounts
from maskconv.files.listing import MASK_SUFFIXES, identity
from maskconv.files.replaced import REPLACED
from maskconv.files.text import with_encoding_advice
from maskconv.formats.masks.found_classes import CountedClasses, classes_in_masks
from maskconv.messages import command_line
from maskconv.model import Report, Size, to_type
from maskconv.opening.discovery import format_of_file
from maskconv.opening.options import Opening
from maskconv.opening.source import Source
from maskconv.options import ENCODING, MAX_PIXELS, bad_option
from maskconv.palette import own_form
from maskconv.palette.classes import Classes
from maskconv.palette.fitting import fitted_to_masks
from maskconv.palette.loading import SAVED_PALETTE, is_preset, load_classes
from maskconv.pipeline import steps
from maskconv.pipeline.output import OUTPUT_EXISTS
from maskconv.pipeline.totals import Totals, file_counts
from maskconv.rules.labels import similar_labels
from maskconv.runner.mapping import Runner


def draft_palette(
    src: PathLike = ".",
    out: PathLike = SAVED_PALETTE,
    *,
    source: str | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    encoding: str = ENCODING,
    max_pixels: int = MAX_PIXELS,
    workers: int | None = None,
    progress: bool = False,
    images: PathLike | None = None,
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
    palette_encoding: str | None = None,
    pair: str | Iterable[str] = (),
    channel: str | None = None,
) -> Report:
    """Write a palette for labels in any format, a class table or a preset."""
    call = Call.of(draft_palette, locals(), "palette").on([src])
    src = os.fspath(src)
    out = os.fspath(out)
    out = os.path.join(out, SAVED_PALETTE) if os.path.isdir(out) else out
    if not out.lower().endswith((".yml", ".yaml")):
        raise bad_option(f"-o {out} is not a YAML file's name", "End it in .yml.")
    if not dry_run and os.path.lexists(out):
        _require_replaceable(out, src, overwrite)
    if out != SAVED_PALETTE:
        call = call.but(out=out)
    with shared.running(call.build(Workers)) as runner, call.asking():
        found = _find_classes(src, call.opening(purpose="check", out=out), runner)
    classes = found.classes
    report = found.report
    if classes is None:
        return report
    report = replace(
        report,
        classes=found.counts.class_stats(classes),
        num_classes=len(classes),
        ignore_index=classes.ignore_index,
    )
    if dry_run:
        return report
    comments = {row: f"{100 * share:.3g}%" for row, share in found.shares.items()}
    ascii_only = encoding != ENCODING
    text = own_form.dump(
        classes.rows, classes.ignore_index, comments=comments, ascii_only=ascii_only
    )
    # No record says whether a person has edited the old one, so any that differs is kept.
    content = text.encode()
    notes = shared.write_over(out, content, is_expendable=lambda old: old == content)
    files = replace(report.files, written=1)
    steps = _next_steps(call, out, classes) if report.datasets else ()
    return replace(report, out=out, files=files, notes=(*report.notes, *notes), next_steps=steps)


def _next_steps(call: Call, out: str, classes: Classes) -> tuple[str, ...]:
    """`convert` would not find a palette outside the dataset, and would ask for one again."""
    converting = replace(call, command="convert").but(
        palette=out, out=None, overwrite=None, palette_encoding=None
    )
    if classes.stores_ids:
        converting = converting.but(source="ids")
    return "To convert with it, run:", to_type(command_line(converting.words()))


def _require_replaceable(out: str, src: str, overwrite: bool) -> None:
    if identity(out) and identity(out) == identity(src):
        hint = "Choose another file with -o. The input is never changed."
        raise OUTPUT_EXISTS.error(out, "is one of the inputs", hint)
    if not overwrite:
        hint = f"Choose another file with -o, or add --overwrite, which moves it to {REPLACED}."
        raise OUTPUT_EXISTS.error(out, "already exists, and may be your own work", hint)


def _find_classes(src: str, options: Opening, runner: Runner) -> CountedClasses:
    if _is_a_table(src, options):
        return CountedClasses(Report(), load_classes(src, options.table_encoding), SetCounts())
    (source,) = shared.opened([src], options, runner)
    if not source.format.holds.pixels:
        return _classes_of_objects(source, runner)
    return _classes_of_masks(source, options, runner)


def _classes_of_masks(source: Source, options: Opening, runner: Runner) -> CountedClasses:
    by_color = source.format.holds.colors if options.source else None
    found = classes_in_masks(source.dataset, by_color, options.decoding.max_pixels, runner)
    report = replace(found.report, datasets=(source.summary,))
    table = source.table
    if table is None or found.classes is None:
        return found._replace(report=report)
    note = f"The new palette comes from the masks themselves, not from {table.path}."
    # A palette.yml may be an earlier result of this command, and a preset may fit by chance.
    if not source.is_table_guessed and os.path.basename(table.path or "") != SAVED_PALETTE:
        fitted = fitted_to_masks(table.classes, found.classes, table.path or "")
        if fitted.classes:
            report = replace(report, notes=tuple(fitted.notes))
            return CountedClasses(report, fitted.classes, SetCounts())
        note = " ".join([note, *fitted.notes])
    return found._replace(report=replace(report, notes=(note, *report.notes)))


def _is_a_table(src: str, options: Opening) -> bool:
    if is_preset(src) and not os.path.isdir(src):
        return True
    if options.source or not os.path.isfile(src):
        return False
    is_mask = src.lower().endswith(MASK_SUFFIXES)
    return not is_mask and format_of_file(src, options.decoding.encoding) is None


def _classes_of_objects(opened: Source, runner: Runner) -> CountedClasses:
    source = opened.format
    dataset = opened.dataset
    classes = opened.reading.classes
    totals = Totals(opened)
    area = 0
    for item, outcome in steps.run(
        runner, steps.Task(source, totals.source.reading), dataset.items
    ):
        # A file's lesser faults are for `check` to report.
        errors = tuple(f for f in outcome.findings if f.severity == "error" and not outcome.counts)
        totals.add(item, outcome._replace(findings=errors))
        area += outcome.size[0] * outcome.size[1]
    pixels = totals.counts.pixels
    if source.holds.for_detectors and classes.background is not None:
        pixels[classes.background] += max(0, area - pixels.total())
    findings = [*dataset.findings, *similar_labels(dataset.label_uses, None), *totals.findings]
    paths = (item.path for item in dataset.items)
    findings = with_encoding_advice(findings, paths, opened.reading.decoding.encoding)
    files = file_counts([totals], written=False)
    summaries = (opened.summary,)
    report = Report(tuple(findings), files=files, datasets=summaries)
    if not totals.states["done"] and not report.ok:
        return CountedClasses(report, None, totals.counts)
    shares = {row: pixels[index] / area for index, row in enumerate(classes.by_index) if area}
    return CountedClasses(report, classes, totals.counts, shares)

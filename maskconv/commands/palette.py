"""`palette`: a palette from the labels themselves, a class table or a preset."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from maskconv.commands import shared
from maskconv.commands.asking import Asked
from maskconv.commands.palette_class import PathLike
from maskconv.commands.recognizing import Surroundings, recognize
from maskconv.commands.shared import Workers
from maskconv.dataset.counts import SetCounts
from maskconv.dataset.folders import Folder, Selection, open_folder
from maskconv.dataset.items import Dataset
from maskconv.dataset.photos import open_album
from maskconv.files.listing import ARRAY_SUFFIXES, IMAGE_SUFFIXES, identity
from maskconv.files.replaced import REPLACED
from maskconv.files.text import with_encoding_advice
from maskconv.formats.masks.found_classes import CountedClasses, classes_in_masks
from maskconv.formats.reading import with_classes
from maskconv.formats.table import FIRST_FORMATS, PLAIN_MASKS, format_named
from maskconv.model import Report
from maskconv.options import ENCODING, MAX_PIXELS, Decoding, Keywords, bad_option, build
from maskconv.palette import own_form
from maskconv.palette.loading import SAVED_PALETTE, is_preset, load_classes
from maskconv.pipeline import sources, steps
from maskconv.pipeline.check import request_to_check
from maskconv.pipeline.discovery import first_format
from maskconv.pipeline.output import OUTPUT_EXISTS
from maskconv.pipeline.sources import Source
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
    **more: Any,
) -> Report:
    """Write a palette for labels in any format, a class table or a preset."""
    keywords = shared.given_keywords(draft_palette, locals())
    if more := {name: value for name, value in more.items() if name != "images"}:
        shared.require_used(more, [Selection, *shared.format_records(writers=False)], "palette")
    src, out = os.fspath(src), os.fspath(out)
    out = os.path.join(out, SAVED_PALETTE) if os.path.isdir(out) else out
    if not out.lower().endswith((".yml", ".yaml")):
        raise bad_option(f"-o {out} is not a YAML file's name", "End it in .yml.")
    if not dry_run and os.path.lexists(out):
        _require_replaceable(out, src, overwrite)
    with shared.running(build(Workers, keywords)) as runner:
        found = _find_classes(src, source, keywords, runner)
    classes, report = found.classes, found.report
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
    return replace(report, out=out, files=files, notes=(*report.notes, *notes))


def _require_replaceable(out: str, src: str, overwrite: bool) -> None:
    if identity(out) and identity(out) == identity(src):
        hint = "Choose another file with -o. The input is never changed."
        raise OUTPUT_EXISTS.error(out, "is one of the inputs", hint)
    if not overwrite:
        hint = f"Choose another file with -o, or add --overwrite, which moves it to {REPLACED}."
        raise OUTPUT_EXISTS.error(out, "already exists, and may be your own work", hint)


def _find_classes(src: str, name: str | None, keywords: Keywords, runner: Runner) -> CountedClasses:
    decoding = build(Decoding, keywords)
    encoding = decoding.encoding
    by_color = format_named(name).holds.colors if name else None
    if is_preset(src) and not os.path.isdir(src):
        return CountedClasses(Report(), load_classes(src, encoding), SetCounts())
    selection = build(Selection, keywords)
    images = os.fspath(keywords["images"]) if keywords.get("images") else None
    is_table = os.path.isfile(src) and not src.lower().endswith((*IMAGE_SUFFIXES, *ARRAY_SUFFIXES))
    if name is None and is_table and not first_format(open_folder(src), encoding):
        return CountedClasses(Report(), load_classes(src, encoding), SetCounts())
    if name in FIRST_FORMATS:
        folder = open_folder(src, selection, images=images, wanted=name)
    else:
        asked = Asked(src, name, None, selection, decoding, images, settles_masks=False)
        found, folder, around = recognize(asked, runner)
        table = around.table
        if table and format_named(found).holds.pixels and _came_with(table.path, around):
            dataset = Dataset(folder.root, folder.items(folder.names), table=table.path)
            report = Report(datasets=(sources.summary_of(found, dataset),))
            return CountedClasses(report, table.classes, SetCounts())
        name = None if around.is_plain and name is None else found
    if name and not format_named(name).holds.pixels:
        return _classes_of_objects(name, folder, keywords, runner)
    masks = format_named(name or PLAIN_MASKS)
    request = request_to_check(masks, keywords)
    dataset = sources.open_dataset(masks, folder, request, runner)
    return classes_in_masks(dataset, by_color, request.decoding.max_pixels, runner)


def _came_with(table: str | None, around: Surroundings) -> bool:
    """A palette.yml may be an earlier result of this command, and a preset may fit by chance."""
    is_a_guess = around.is_plain and is_preset(table or "")
    return os.path.basename(table or "") != SAVED_PALETTE and not is_a_guess


def _classes_of_objects(
    name: str, folder: Folder, keywords: Keywords, runner: Runner
) -> CountedClasses:
    source = format_named(name)
    request = request_to_check(source, keywords)
    dataset = sources.open_dataset(source, folder, request, runner)
    album = open_album(folder.images, dataset.items) if folder.images else None
    dataset, _ = sources.with_photos(source, dataset, album)
    dataset, classes = sources.own_palette(source, dataset, request, runner)
    totals, area = Totals(Source(name, source, dataset, with_classes(request, classes))), 0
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
    findings = with_encoding_advice(findings, paths, request.decoding.encoding)
    files, summaries = file_counts([totals], written=False), (sources.summary_of(name, dataset),)
    report = Report(tuple(findings), files=files, datasets=summaries)
    if not totals.states["done"] and not report.ok:
        return CountedClasses(report, None, totals.counts)
    shares = {row: pixels[index] / area for index, row in enumerate(classes.by_index) if area}
    return CountedClasses(report, classes, totals.counts, shares)

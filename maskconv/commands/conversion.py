"""From a user's keywords and the datasets that were found to a conversion that is ready to run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from maskconv.commands import shared
from maskconv.commands.opening import Located, Opened, open_sources
from maskconv.commands.shared import Inputs, Results, Workers
from maskconv.dataset.arranging import UNLISTED, with_every_split
from maskconv.dataset.folders import Selection
from maskconv.dataset.items import Dataset
from maskconv.dataset.splits import SplitOptions, settled
from maskconv.files.listing import common_folder, join
from maskconv.formats.format import Format
from maskconv.formats.table import format_named
from maskconv.formats.writer import Writer, Writing
from maskconv.options import (
    MAX_PIXELS,
    Decoding,
    Keywords,
    bad_option,
    build,
    changed,
    keywords_of,
    option,
)
from maskconv.palette.mapping import MapOptions
from maskconv.pipeline import merging, sources
from maskconv.pipeline.conversion import Conversion, RunOptions
from maskconv.pipeline.edits import Edits
from maskconv.pipeline.targets import Target
from maskconv.rules.labels import LabelOptions
from maskconv.rules.photos import check_file_names
from maskconv.runner.mapping import Runner


@dataclass(frozen=True)
class Placement:
    copy_images: bool = option(False, "Copy the photos to OUT/images.")
    flat: bool = option(False, "Write all files into one folder, without their subfolders.")


# The options of every conversion, besides those of its two formats.
RECORDS = (
    Inputs,
    LabelOptions,
    MapOptions,
    Edits,
    Selection,
    Placement,
    SplitOptions,
    RunOptions,
    Results,
    Decoding,
    Workers,
)


def writer_for(source: Format | None, name: str) -> Writer:
    target = format_named(name, "--to")
    writer = target.rewriter if target is source and target.rewriter else target.writer
    if writer is None:
        message = f"maskconv reads the format {name!r}, but does not write it"
        raise bad_option(message, "Choose another format with --to.")
    return writer


def conversion(
    located: Sequence[Located],
    out: str,
    target_name: str,
    keywords: Keywords,
    runner: Runner,
    writer: Writer | None = None,
) -> Conversion:
    edits, run = build(Edits, keywords), build(RunOptions, keywords)
    placement, splits = build(Placement, keywords), build(SplitOptions, keywords)
    # A rewriter keeps a file's own fields, which would no longer fit an edited or merged set.
    is_kept = edits == Edits() and not located[1:]
    if writer is None:
        writer = writer_for(located[0].format if is_kept else None, target_name)
        anew = writer_for(None, target_name)
        if keywords.keys() & (keywords_of([anew.options]) - keywords_of([writer.options])):
            writer = anew
    readers = [one.format.options for one in located]
    shared.require_used(keywords, [*RECORDS, *readers, writer.options], "convert")
    options: Any = build(writer.options, keywords)

    opened = open_sources(located, keywords, runner, writer)
    datasets, split_names = _arranged(located, opened, placement, splits)
    copies = placement.copy_images or (edits.changes_photos and all(map(_has_photos, opened)))
    albums = [one.album for one in opened if one.album]
    if copies:
        photo_root = join(out, writer.layout.photo.partition("{")[0].rstrip("/"))
    else:
        roots = [one.album.folder if one.album else one.source.dataset.root for one in opened]
        photo_root = common_folder(os.path.join(r, "") for r in roots) if roots[1:] else roots[0]
    writing = Writing(
        classes=opened[0].source.reading.classes.plain,
        out=out,
        options=options,
        splits=split_names,
        photo_root=photo_root,
        has_photos=copies or (bool(albums) and not edits.changes_photos),
        copies_photos=copies,
    )
    ready = []
    for one, dataset in zip(opened, datasets, strict=True):
        findings = [*dataset.findings, *writer.inspect(dataset, one.source.reading, writing)]
        findings += sources.report_unpaired(one.unpaired, as_warning=True)
        if one.album and writer.purpose == "rewrite" and not copies:
            findings += check_file_names(dataset.items, one.album.folder, as_warning=True)
        ready.append(replace(one.source, dataset=replace(dataset, findings=findings)))
    # A limit on the pixels changes nothing that is written.
    decoding = replace(opened[0].request.decoding, max_pixels=MAX_PIXELS)
    settings = changed(
        *(record for one in opened for record in (one.request.labels, one.request.options)),
        *(options, build(Selection, keywords), placement, splits, decoding),
        *(edits, build(MapOptions, keywords)),
    )
    return Conversion(
        ready,
        Target(writer, writing, edits=edits),
        splits,
        run,
        {"from": ",".join(one.name for one in located), "to": target_name, **settings},
        [one.folder.path for one in located],
        any(keywords.get(name) is not None for name in ("palette", "num_classes")),
        albums,
        tuple(sources.summary_of(one.source.name, one.source.dataset) for one in opened),
    )


def _arranged(
    located: Sequence[Located], opened: Sequence[Opened], placement: Placement, splits: SplitOptions
) -> tuple[list[Dataset], tuple[str, ...]]:
    """With their final keys and splits, and the names of those splits."""
    datasets = [one.source.dataset for one in opened]
    if placement.flat:
        datasets = list(map(sources.without_folders, datasets))
    whole = Dataset("", [item for one in datasets for item in one.items])
    if datasets[1:]:
        datasets = merging.with_distinct_keys([one.folder.path for one in located], datasets)
        whole = Dataset("", [item for one in datasets for item in one.items])
        whole = whole if splits.split else with_every_split(whole)
    items, names = settled(whole.items, splits)
    if splits.unlisted and UNLISTED in names:
        new = {"share": None, "train": "train", "skip": UNLISTED}[splits.unlisted]
        items = [item._replace(split=new) if item.split == UNLISTED else item for item in items]
        names = tuple(dict.fromkeys(i.split for i in items if i.split and i.split != UNLISTED))
    result: list[Dataset] = []
    start = 0
    for dataset in datasets:
        notes = [*dataset.notes, *(() if result else whole.notes)]
        own = items[start : start + len(dataset.items)]
        if splits.unlisted == "skip":
            own = [item for item in own if item.split != UNLISTED]
        result.append(replace(dataset, items=own, notes=notes))
        start += len(dataset.items)
    return result, names


def _has_photos(opened: Opened) -> bool:
    """Then an edit is applied to them too, since the old ones would no longer fit."""
    source = opened.source
    if opened.album or all(item.photo.path for item in source.dataset.items):
        return True
    return next(sources.photos_embedded(source), False)

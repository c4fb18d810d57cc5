"""Opening one path that a user gives: its format, its palette and its photos.

There are two steps, since which flags apply and which writer fits depend on the format:

    located = find_source(src, keywords.get("source"), keywords, runner)
    opened = open_source(located, keywords, runner)
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from maskconv.commands import shared
from maskconv.commands.asking import Asked
from maskconv.commands.recognizing import Surroundings, recognize
from maskconv.commands.shared import Inputs
from maskconv.dataset.arranging import with_every_split, with_plain_keys, with_splits
from maskconv.dataset.folders import Folder, Selection, open_folder
from maskconv.dataset.items import Dataset
from maskconv.dataset.photos import Album, Unpaired, open_album, without_label
from maskconv.formats.format import Format
from maskconv.formats.reading import Request
from maskconv.formats.table import PLAIN_MASKS, format_named
from maskconv.formats.writer import Writer
from maskconv.messages import count
from maskconv.options import Decoding, Keywords, bad_option, build
from maskconv.palette.classes import Classes, numbered_classes
from maskconv.palette.mapping import MapOptions
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pipeline import merging, sources, steps
from maskconv.pipeline.sources import GivenPalette, Source
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner


@dataclass(frozen=True)
class Located:
    """A dataset whose format and files are known."""

    name: str  # of its format
    format: Format
    folder: Folder
    out: str | None = None  # where the run writes, which is no place for photos
    around: Surroundings | None = None  # None for a folder that is read as it is


@dataclass(frozen=True)
class Opened:
    source: Source
    request: Request
    album: Album | None  # the photos' folder, given or found
    unpaired: Sequence[Unpaired]  # for `sources.report_unpaired`


def find_source(
    src: str,
    name: str | None,
    keywords: Keywords,
    runner: Runner,
    *,
    out: str | None = None,
    as_it_is: bool = False,
    settles_masks: bool = True,
) -> Located:
    """The one dataset at `src`. Without `name`, its format is recognized.

    `as_it_is` takes every file of the named format, and nothing that lies beside those.
    """
    selection, given = build(Selection, keywords), build(Inputs, keywords).images
    images = None if given is None else shared.path_for(given, runner)
    steps.require_visible(runner, [src] if os.path.exists(src) else [])
    source = format_named(name) if name else None
    if name and source and as_it_is:
        folder = open_folder(src, selection, images=images, out=out, wanted=name)
        return Located(name, source, folder, out)
    palette = _given_palette(source or format_named(PLAIN_MASKS), keywords)
    table = palette.classes and ClassTable(palette.classes, palette.path)
    decoding = build(Decoding, keywords)
    maps_values = build(MapOptions, keywords).has_values
    asked = Asked(
        src, name, table or None, selection, decoding, images, out, settles_masks, maps_values
    )
    name, folder, around = recognize(asked, runner)
    return Located(name, format_named(name), folder, out, around)


def open_source(
    located: Located, keywords: Keywords, runner: Runner, writer: Writer | None = None
) -> Opened:
    """Its items, palette and photos. Without a writer, it is read in order to draw masks."""
    return open_sources([located], keywords, runner, writer)[0]


def open_sources(
    located: Sequence[Located], keywords: Keywords, runner: Runner, writer: Writer | None = None
) -> list[Opened]:
    """With one palette for all, to which --map is applied."""
    formats, purpose = [one.format for one in located], writer.purpose if writer else "draw"
    requests = sources.requests_for(formats, purpose, keywords)
    listed = [_listed(*pair, keywords, runner) for pair in zip(located, requests, strict=True)]
    datasets, palettes = [dataset for dataset, _ in listed], [classes for _, classes in listed]
    options, is_counted = build(MapOptions, keywords), keywords.get("num_classes") is not None
    if located[1:] or options != MapOptions():
        palettes, parts = merging.one_palette(formats, palettes, options, is_counted=is_counted)
    if options.reduce_zero_label and not located[1:]:
        # A table may list the classes with or without that of 0, so say how it was read.
        note = f"0 is now ignored, and the first class is {palettes[0].by_index[0].name!r}."
        datasets[0] = replace(datasets[0], notes=[*datasets[0].notes, note])
    if located[1:]:
        paths, first = [one.folder.path for one in located], datasets[0]
        notes = [*first.notes, *merging.origins(paths, parts)]
        findings = [*first.findings, *merging.near_names(paths, parts)]
        datasets[0] = replace(first, notes=notes, findings=findings)
    opened = []
    for one, request, dataset, classes in zip(located, requests, datasets, palettes, strict=True):
        reading = sources.reading_for(one.format, classes, request, writer)
        if writer:
            prepared = writer.prepare(reading.classes.plain, build(writer.options, keywords))
            reading = replace(reading, classes=replace(prepared, renumbering=classes.renumbering))
        # Each file of many photos that is rewritten stays as it is arranged.
        is_kept = purpose == "rewrite" and one.format.holds.one_file
        dataset = one.format.inspect(dataset, reading)
        dataset, album, unpaired = _with_photos_and_splits(one, dataset, request, is_kept=is_kept)
        opened.append(
            Opened(Source(one.name, one.format, dataset, reading), request, album, unpaired)
        )
    return opened


def _listed(
    located: Located, request: Request, keywords: Keywords, runner: Runner
) -> tuple[Dataset, Classes]:
    source, around = located.format, located.around or Surroundings()
    given = _given_palette(source, keywords)
    if given.classes is None and around.table:
        given = GivenPalette(*around.table)
    dataset, classes = sources.open_dataset(source, located.folder, request, runner), given.classes
    dataset = replace(dataset, table=given.path, notes=[*dataset.notes, *around.notes])
    if classes is None:
        dataset, classes = sources.own_palette(source, dataset, request, runner)
    return dataset, sources.completed(source, classes, request)


def _with_photos_and_splits(
    located: Located, dataset: Dataset, request: Request, *, is_kept: bool
) -> tuple[Dataset, Album | None, list[Unpaired]]:
    folder, around, encoding = located.folder, located.around, request.decoding.encoding
    album = open_album(folder.images, dataset.items, located.out) if folder.images else None
    if around and not is_kept:
        if not folder.is_one_file:
            dataset = with_splits(dataset, (), encoding)
        if not around.keeps_keys:
            dataset = replace(dataset, items=with_plain_keys(dataset.items))
    found = around.photos if around else None
    dataset, unpaired = sources.with_photos(located.format, dataset, album or found)
    if album is None and any(item.photo.is_given for item in dataset.items):
        album = found
    elif album is None and found and not any(item.photo.path for item in dataset.items):
        note = f"No label has the name of a photo in {found.folder}, such as {found.names[0]}."
        dataset = replace(dataset, notes=[*dataset.notes, note])
    if (photos := album or found) and (left := without_label(photos, dataset.items)):
        note = f"No label was read for {count(len(left), 'photo')}, such as {left[0]}."
        dataset = replace(dataset, notes=[*dataset.notes, note])
    if around and not is_kept:
        if around.lists:  # A list may name the photos, so they come first.
            dataset = with_splits(dataset, around.lists, encoding)
        dataset = with_every_split(dataset)
    return dataset, album, unpaired


def _given_palette(source: Format, keywords: Keywords) -> GivenPalette:
    given, num_classes = shared.given_palette(keywords), build(Inputs, keywords).num_classes
    if num_classes is None:
        return given
    has_indices = source.holds.pixels and not source.holds.colors
    if not has_indices or given.classes or not 0 < num_classes <= 256:
        hint = "Give a number from 1 to 256, and leave out --palette."
        raise bad_option("--num-classes stands in for the palette of index masks", hint)
    return GivenPalette(numbered_classes(num_classes, DEFAULT_IGNORE))

"""Every dataset under the paths that `check` is given, with what came with each."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from maskconv.commands.asking import refusal_of_photos
from maskconv.commands.recognizing import album_of, no_labels, table_of_objects
from maskconv.dataset.arranging import split_lists
from maskconv.dataset.folders import Folder, Selection, open_folder, selected
from maskconv.dataset.items import Dataset
from maskconv.dataset.photos import Album
from maskconv.files import journal
from maskconv.files.listing import is_inside, join
from maskconv.formats.label_files import skipped
from maskconv.formats.masks import evidence
from maskconv.formats.table import PLAIN_MASKS, format_named
from maskconv.model import LabelError
from maskconv.options import Decoding, Keywords, build
from maskconv.palette.loading import is_preset, load_classes
from maskconv.pipeline.check import Found, Part
from maskconv.pipeline.check_inputs import joined, open_all
from maskconv.pipeline.discovery import Recognized, discover, without_photos_of
from maskconv.pipeline.sources import with_photos
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner

Kind = tuple[str, str]  # a format, and what tells two datasets in it apart


def under_paths(
    paths: Sequence[str], masks_as: str, images: str | None, keywords: Keywords, runner: Runner
) -> Found:
    """`masks_as` is the format that class masks are read in. Like datasets of two paths are one."""
    found, decoding, several = Found(), build(Decoding, keywords), len(paths) > 1
    wholes = [open_folder(path, images=images) for path in paths]
    folders = [selected(whole, build(Selection, keywords)) for whole in wholes]
    seen = [discover(*pair, decoding, runner) for pair in zip(wholes, folders, strict=True)]
    groups: dict[Kind, list[Recognized]] = {}
    for folder, discovery in zip(folders, seen, strict=True):
        if not discovery.datasets:
            raise no_labels(folder, decoding.encoding)
        if not discovery.datasets[1:] and (
            refused := refusal_of_photos(discovery.datasets[0], folder, decoding.encoding)
        ):
            raise LabelError(refused)
        for one in discovery.datasets:
            groups.setdefault(_kind(one, discovery.datasets, masks_as), []).append(one)
    albums = {w.root: album_of(w.root, one.photos) for w, one in zip(wholes, seen, strict=True)}
    photos = None if several else albums[wholes[0].root]
    lists = [] if several else [join(wholes[0].root, n) for n in split_lists(wholes[0].tree)]
    # Masks come last, since the other datasets tell which images are their photos.
    for (name, _), group in sorted(groups.items(), key=lambda pair: not pair[1][0].is_known):
        others = [p.dataset for p in found.parts if not format_named(p.name).holds.pixels]
        own = [
            one.folder if one.is_known else without_photos_of(one.folder, others) for one in group
        ]
        datasets = open_all(name, own, keywords, runner, several=several)
        if several and not images and format_named(name).holds.pixels:
            datasets = [_with_own_photos(name, dataset, albums) for dataset in datasets]
        dataset = joined(datasets)
        if dataset.items or dataset.unreadable or dataset.findings or dataset.content:
            table = None if several else _table(group[0], name, own[0], decoding)
            found.parts.append(Part(name, dataset, table, photos, lists, group[0].claim.is_spare))
    found.is_whole = build(Selection, keywords) == Selection()
    if not found.parts:
        raise no_labels(folders[0], decoding.encoding)
    known = {os.path.normpath(part.table.path or "") for part in found.parts if part.table}
    for whole, discovery in zip(wholes, seen, strict=True):
        # A trainer's folder has JSON files that maskconv wrote for that trainer.
        written = journal.read(whole.root or ".") if discovery.unknown else None
        known.update(
            os.path.normpath(join(whole.root, n)) for n in (written.files if written else ())
        )
        unknown = (path for path in discovery.unknown if os.path.normpath(path) not in known)
        found.findings += (skipped(path, "a label file") for path in unknown)
    return found


def _with_own_photos(name: str, dataset: Dataset, albums: Mapping[str, Album | None]) -> Dataset:
    """Masks get the photos under their own path, since another path may have the same names."""
    return with_photos(format_named(name), dataset, albums.get(dataset.root))[0]


def _kind(one: Recognized, beside: Sequence[Recognized], masks_as: str) -> Kind:
    """Masks are read as a trainer would read them, unless it would use others that are there."""
    if not format_named(one.name).holds.pixels:
        return one.name, "spare" if one.claim.is_spare else ""
    masks = [other for other in beside if format_named(other.name).holds.pixels]
    is_preview = one.claim.is_spare and not all(other.claim.is_spare for other in masks)
    return one.name if is_preview else masks_as, one.kind if masks[1:] else ""


def _table(one: Recognized, name: str, folder: Folder, decoding: Decoding) -> ClassTable | None:
    """Only one that lies inside the path, and that a trainer could use as it is."""
    table = None
    if one.claim.table:
        table = ClassTable(load_classes(one.claim.table, ""), one.claim.table)
        return table if name == one.name else None
    if not format_named(name).holds.pixels and not format_named(name).holds.for_detectors:
        table = table_of_objects(one, name, decoding.encoding)
    elif name == PLAIN_MASKS and not folder.is_one_file:
        paths = [join(folder.root, own) for own in folder.names]
        with suppress(LabelError):  # Where it is unclear, the hints say so.
            if evidence.table_beside((), paths, folder.root, decoding):
                seen = evidence.sample(paths, decoding.max_pixels)
                table = evidence.table_beside(seen, paths, folder.root, decoding)
                if table and not evidence.suits_a_trainer(seen, table):
                    return None
    path = table.path or "" if table else ""
    return table if table and (is_preset(path) or is_inside(path, folder.root or ".")) else None

"""Choosing the one dataset in a folder, how to read it, and what lies around it."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace

from maskconv.commands.asking import Asked, require_masks, settle_masks
from maskconv.dataset.arranging import split_lists
from maskconv.dataset.folders import Folder, Selection, open_folder, selected
from maskconv.dataset.image_folders import is_label_folder, is_photo_folder
from maskconv.dataset.photos import Album
from maskconv.dataset.splits import split_named
from maskconv.files import journal
from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    join,
    list_files,
    nothing_found,
    stem,
    with_suffix,
)
from maskconv.formats.format import Claim
from maskconv.formats.masks.evidence import UNCLEAR_DATASET
from maskconv.formats.table import PLAIN_MASKS, format_named
from maskconv.formats.unsupported import refusal, unread_labels
from maskconv.messages import path_word, some
from maskconv.model import LabelError
from maskconv.palette.classes import add_background
from maskconv.palette.loading import load_classes, saved_palette
from maskconv.pipeline.discovery import Discovery, Recognized, discover
from maskconv.rules.mask_set import ClassTable
from maskconv.rules.nearby_tables import nearest_tables, unread_tables
from maskconv.rules.selection import patterns_for
from maskconv.runner.mapping import Runner

_NO_OUTPUTS = "?"  # No output is in this format, so all of them are left out.


@dataclass(frozen=True)
class Surroundings:
    """What came with a dataset."""

    table: ClassTable | None = None
    photos: Album | None = None
    lists: Sequence[str] = ()  # of its splits
    notes: Sequence[str] = ()
    keeps_keys: bool = False  # as their paths give them, with every folder
    is_plain: bool = False  # Its masks are in no known layout, and nothing says how to read them.


def recognize(asked: Asked, runner: Runner) -> tuple[str, Folder, Surroundings]:
    everything, found = _discover(asked, _NO_OUTPUTS)
    if not found.datasets:
        everything, found = _discover(asked, asked.name)
    chosen, left = _choose(found, everything, asked)
    name, table = asked.name or chosen.name, asked.table
    if table is None and chosen.claim.table:
        table = ClassTable(load_classes(chosen.claim.table, ""), chosen.claim.table)
    written = journal.format_in(everything.root or ".")
    is_plain = chosen.name == PLAIN_MASKS and not chosen.claim.table
    if is_plain and asked.settles_masks and not (asked.name or asked.table or written):
        require_masks(chosen, everything, asked)
    if is_plain and format_named(name).holds.pixels:
        name, table = settle_masks(chosen, table, asked, runner)
    elif table is None and not format_named(name).holds.pixels:
        table = table_of_objects(chosen, name, asked.decoding.encoding)
    notes = [f"Left out {_described(one)}. {_to_read(one, name)}" for one in left]
    notes += unread_labels(everything.root, everything.names)
    if table is None and is_plain:
        paths = [join(everything.root, n) for n in chosen.claim.names]
        notes += unread_tables(paths, everything.root, asked.decoding.encoding)
    lists = [join(everything.root, n) for n in split_lists(everything.tree)]
    photos = album_of(everything.root, found.photos) or _photos_beside(everything.root)
    table = None if table is asked.table else table
    is_plain = is_plain and written != name
    return name, chosen.folder, Surroundings(table, photos, lists, notes, is_plain=is_plain)


def _discover(asked: Asked, wanted: str | None) -> tuple[Folder, Discovery]:
    everything = open_folder(asked.path, images=asked.images, out=asked.out, wanted=wanted)
    return everything, discover(
        everything, selected(everything, asked.selection), asked.decoding, None
    )


def _choose(
    found: Discovery, everything: Folder, asked: Asked
) -> tuple[Recognized, list[Recognized]]:
    """The dataset to read, and the others."""
    datasets = [one for one in found.datasets if not _are_photos(one, found.datasets, asked)]
    fitting = datasets
    if asked.name:
        wanted = format_named(asked.name).holds
        is_image = wanted.pixels or (wanted.bitmaps and not wanted.one_file)
        fitting = [one for one in datasets if one.name == asked.name and one.is_known]
        fitting = fitting or [one for one in datasets if is_image and one.name == PLAIN_MASKS]
    if not fitting and asked.name:  # Its own listing says what is missing.
        folder = selected(everything, asked.selection)
        return Recognized(asked.name, folder, Claim([])), []
    if not fitting:
        raise no_labels(selected(everything, asked.selection), asked.decoding.encoding)
    usual = [one for one in fitting if not one.claim.is_spare] or fitting
    in_layout = [one for one in usual if one.is_known and format_named(one.name).holds.pixels]
    if len(choices := in_layout or usual) > 1:
        hint = "Run the command for the one that you want:"
        commands = [tuple(_words_for(one, everything, asked)) for one in choices]
        message = f"holds several datasets: {some(map(_described, choices))}"
        raise UNCLEAR_DATASET.error(asked.path, message, hint, commands=commands)
    return choices[0], [one for one in datasets if one is not choices[0]]


def _are_photos(one: Recognized, datasets: Sequence[Recognized], asked: Asked) -> bool:
    """Beside labels in another format, only a folder that is named for masks holds masks."""
    if one.is_known:
        return False
    if asked.images and all(
        _is_in(join(one.folder.root, n), asked.images)
        for n in one.claim.names[:: max(1, len(one.claim.names) // 20)]
    ):
        return len(datasets) > 1
    others = [other for other in datasets if format_named(other.name).suffixes]
    if asked.name and format_named(asked.name).holds.pixels:
        return False
    homes = {posixpath.dirname(name) for other in others for name in other.claim.names}
    # The PNGs of a panoptic file lie in a folder with its name.
    with_pngs = (other for other in others if format_named(other.name).holds.bitmaps)
    homes.update(stem(name) for other in with_pngs for name in other.claim.names)
    return bool(others) and (not one.kind or posixpath.dirname(one.claim.names[0]) in homes)


def _is_in(path: str, folder: str) -> bool:
    return os.path.abspath(path).startswith(os.path.join(os.path.abspath(folder), ""))


def _described(one: Recognized) -> str:
    first = join(one.folder.root, one.claim.names[0])
    if len(one.claim.names) == 1 and format_named(one.name).holds.one_file:
        return f"the {format_named(one.name).title} {first}"
    return f"the {format_named(one.name).title} such as {first}"


def _to_read(one: Recognized, chosen: str) -> str:
    if one.name == chosen and format_named(chosen).holds.one_file:
        return "To read one of those, give that file."
    if one.name == chosen or format_named(one.name).holds.pixels:
        return "To read those, give their folder, or choose them with --include."
    return f"To read those, add --from {one.name}."


def _words_for(one: Recognized, everything: Folder, asked: Asked) -> list[str]:
    if not format_named(one.name).holds.pixels:
        return [*asked.words, "--from", one.name]
    # A file needs to match only one --include, so these replace the user's own.
    patterns, path = patterns_for(set(one.claim.names), everything.names), asked.path
    inner = posixpath.commonpath([posixpath.dirname(name) for name in one.claim.names])
    inside = with_suffix((n for n in everything.names if n.startswith(f"{inner}/")), IMAGE_SUFFIXES)
    # Its own folder is plainer, and the photos and the table beside that are still found.
    is_alone = is_label_folder(inner) and len(inside) == len(one.claim.names)
    if patterns is None or (is_alone and not split_lists(everything.tree)):
        path, patterns = join(everything.root, inner), None
    own = replace(asked, path=path, selection=Selection(tuple(patterns or ())))
    return [*own.words, *(["--from", asked.name] if asked.name else [])]


def no_labels(folder: Folder, encoding: str) -> LabelError:
    if finding := refusal(folder.root, folder.names, encoding):
        return LabelError(finding)
    hint = "Give a folder of masks or other labels, or a label file."
    commands = []
    if folder.path.lower().endswith((".yml", ".yaml", ".py")):
        hint = "For a trainer's config:"
        commands = [("check", "--config", path_word(folder.path))]
    return nothing_found(folder.path, "labels", folder.names, hint, commands)


def table_of_objects(one: Recognized, name: str, encoding: str) -> ClassTable | None:
    """For a format that lists its own classes, only a palette that maskconv saved with it."""
    folder, holds = one.folder, format_named(name).holds
    if journal.format_in(folder.root or ".") == name and (path := saved_palette(folder.root)):
        return ClassTable(load_classes(path, encoding), path)
    if holds.class_table or holds.bitmaps:
        return None
    paths = [join(folder.root, n) for n in one.claim.names]
    tables = [t for t in nearest_tables(paths, folder.root, encoding) if t.path not in paths]
    if len({tuple(row.name for row in table.classes.by_index) for table in tables}) != 1:
        return None
    classes = tables[0].classes
    return tables[0]._replace(
        classes=add_background(classes) if classes.background is None else classes
    )


def album_of(root: str, photos: Sequence[str]) -> Album | None:
    if not photos:
        return None
    inner = posixpath.commonpath(list({posixpath.dirname(name) for name in photos}))
    names = [name[len(inner) + 1 :] for name in photos] if inner else list(photos)
    return Album(join(root, inner).rstrip(os.sep) or ".", sorted(names), is_found=True)


def _photos_beside(root: str) -> Album | None:
    """For `data/masks` or `data/masks/train`, those in `data/images` or `data/images/train`."""
    above, name = os.path.split(os.path.abspath(root))
    split = ""
    if split_named(name):
        split, (above, name) = name, os.path.split(above)
    if not is_label_folder(name) or not os.access(above, os.R_OK):
        return None
    places = [
        os.path.join(above, n, split) for n in sorted(os.listdir(above)) if is_photo_folder(n)
    ]
    places = [os.path.normpath(p if os.path.isabs(root) else os.path.relpath(p)) for p in places]
    places = list(filter(os.path.isdir, places))
    names = with_suffix(list_files(places[0]), IMAGE_SUFFIXES) if len(places) == 1 else []
    return Album(places[0], names, is_found=True) if names else None

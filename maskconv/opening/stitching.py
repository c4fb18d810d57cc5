"""`--stitch`: from predictions and the folder that they were made for to a dataset of wholes."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from maskconv.dataset.items import Dataset, Item, Origin, Photo
from maskconv.dataset.photos import Unpaired, open_album, pair_with_album
from maskconv.files import journal, piece_record
from maskconv.files.images import read_header
from maskconv.files.listing import IMAGE_SUFFIXES, join, require_path, stem
from maskconv.files.piece_record import BAD_PIECE_RECORD, PlacedPiece, Whole
from maskconv.formats.format import Truth
from maskconv.formats.stitched import Predicted, stitched_format
from maskconv.formats.table import format_named
from maskconv.messages import count, path_word, some
from maskconv.model import IGNORE, Finding, LabelError, Rule
from maskconv.opening import palettes
from maskconv.opening.datasets import open_datasets
from maskconv.opening.options import Opening, Stitching
from maskconv.opening.source import Source
from maskconv.options import ENCODING, bad_option
from maskconv.palette.classes import Classes, add_background
from maskconv.palette.loading import SAVED_PALETTE, load_classes
from maskconv.palette.mapping import MapOptions
from maskconv.questions import Answer, question
from maskconv.rules.causes import FOREGROUND_255
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner

MISSING_PIECE = Rule(
    "missing-piece",
    "error",
    "`--stitch` has predictions for only some tiles of a scene, so the scene would have holes. It "
    "is a warning for a scene that has no prediction at all, and for tiles that YOLO rows or COCO "
    "results leave out, which count as tiles where the model found nothing.",
)
FOREIGN_PIECE = Rule(
    "foreign-piece",
    "error",
    "A prediction is named after no piece of the folder that `--stitch` names, or two predictions "
    "are named after one piece.",
)
PHOTO_MOVED = Rule(
    "photo-moved",
    "warning",
    "A scene has pixels without data, and `--stitch` cannot find its photo, which tells where they "
    "are. What the model has predicted there stays in the result.",
)

# What trainers add to a name: nnU-Net's first channel, a word such as `_pred`, or a file type.
_ENDING = re.compile(r"(_0000|[-_. ][^\W\d_]+)$")
_BEGINNING = re.compile(r"^[^\W\d_]+[-_. ]")


def open_stitched(
    paths: Sequence[str],
    stitching: Stitching,
    options: Opening,
    runner: Runner,
    *,
    keeps_objects: bool,
) -> Source:
    given = stitching.stitch or ""
    if paths[1:]:
        raise bad_option("--stitch takes one set of predictions", "Put them into one folder.")
    folder = _folder_with_record(given)
    record = join(folder, piece_record.NAME)
    wholes = piece_record.read(record)
    saved = join(folder, SAVED_PALETTE)
    table = palettes.given_table(options) or ClassTable(load_classes(saved, ENCODING), saved)
    predictions = _open_predictions(paths[0], table, folder, options, runner)
    if not predictions.format.holds.pixels and table.classes.background is None:
        table = table._replace(classes=add_background(table.classes))
        predictions = _open_predictions(paths[0], table, folder, options, runner)
    if any(item.place for item in predictions.dataset.items) and predictions.dataset.blank:
        predictions = _with_names(predictions, given, options, runner)

    found = _sorted_out(predictions.dataset, wholes, paths[0], folder)
    items = [_item(content, paths[0], folder) for content in found.predicted]
    album = open_album(options.images, [], options.out) if options.images else None
    unpaired: list[Unpaired] = []
    if album:
        items, unpaired = pair_with_album(items, album, options.pairing.pair)
    dataset = Dataset(
        predictions.dataset.root,
        items,
        [*predictions.dataset.findings, *found.findings, *_on_moved_photos(items, options)],
        found.notes,
        other_files=[record],
    )
    kind = stitched_format(
        predictions.format, predictions.reading, stitching.min_score, keeps_objects=keeps_objects
    )
    reading = replace(predictions.reading, purpose=options.purpose)
    source = Source(predictions.name, kind, dataset, reading, paths[0], table, album=album)
    return palettes.with_shared([replace(source, unpaired=unpaired)], options, runner)[0]


def _folder_with_record(path: str) -> str:
    require_path(path)
    folder = piece_record.folder_above(path if os.path.isdir(path) else os.path.dirname(path))
    if folder is not None:
        return folder
    hint = "Give the folder that maskconv wrote with --tile, --slices or --for."
    if journal.format_in(path):
        hint += " If this is that folder, run its command again with --resume, which adds the file."
    raise BAD_PIECE_RECORD.error(path, f"has no {piece_record.NAME}", hint)


def _open_predictions(
    path: str, table: ClassTable, folder: str, options: Opening, runner: Runner
) -> Source:
    """A model learns what the folder's masks store, and its trainer may show that in colors."""
    # No model predicts the ignore value, so white beside black is the second of two classes.
    rows = tuple(row for row in table.classes.rows if row.index != IGNORE)
    classes = table.classes if journal.format_in(path) else replace(table.classes, rows=rows)
    classes = classes.colored(ignore_too=False)
    written = journal.format_in(folder)
    if not (written and format_named(written).holds.ids):
        classes = _without_ids(classes)
    opening = replace(
        options,
        palette=table._replace(classes=classes),
        num_classes=None,
        images=None,
        mapping=MapOptions(),
        purpose="draw",
        rewritten="",
        keeps_folders=False,
        needs_photos=False,
        needs_splits=False,
        is_prediction=True,
    )
    (source,) = open_datasets([path], opening, runner)
    stored = set().union(*(source.dataset.stored_values or {}).values())
    if stored == {0, 255} and not source.format.holds.needs_palette:
        message = f"holds only 0 and 255, but {table.path or 'the palette'} has no class 255"
        hint = "Save the number of each pixel's class, as the masks of the training have it."
        raise FOREGROUND_255.error(path, message, hint)
    return source


def _without_ids(classes: Classes) -> Classes:
    rows = tuple(replace(row, id=None) for row in classes.rows)
    return Classes(rows, classes.ignore_index)


def _with_names(predictions: Source, given: str, options: Opening, runner: Runner) -> Source:
    """For results that have only the numbers of their images and classes."""
    (labels,) = open_datasets(
        [given], Opening(decoding=options.decoding, purpose="objects"), runner
    )
    classes = predictions.reading.classes

    def fitted(items: Sequence[Item]) -> Source:
        dataset = replace(labels.dataset, items=items)
        truth = Truth(dataset, labels.reading.classes, classes, False, None, is_stitched=True)
        return replace(
            predictions, dataset=predictions.format.fit_to_truth(predictions.dataset, truth)
        )

    try:
        return fitted(labels.dataset.items)
    except LabelError:
        answers = []
        for path in dict.fromkeys(item.path for item in labels.dataset.items if item.place):
            with suppress(LabelError):
                fitted([item for item in labels.dataset.items if item.path == path])
                answers.append(Answer({"stitch": path_word(path)}))
        if not answers:
            raise
    message = f"has image ids that several label files of {given} use"
    raise question(predictions.path, message, "Name the file that was predicted on:", answers)


@dataclass
class _Found:
    predicted: list[Predicted] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _sorted_out(predictions: Dataset, wholes: Sequence[Whole], path: str, folder: str) -> _Found:
    """A split that has no prediction in a whole is taken to be left out on purpose."""
    found = _Found()
    pieces = [piece for whole in wholes for piece in whole.pieces]
    by_key = _by_piece(predictions.items, pieces, folder, found.findings)
    blank = None if found.findings else predictions.blank  # A missing one may be misnamed.
    splits = {piece.split for piece in pieces if piece.key in by_key}
    empty: list[str] = []
    partial: list[str] = []
    absent: dict[bool, list[str]] = {True: [], False: []}  # by whether a prediction is expected
    for whole in wholes:
        own = {piece.split for piece in whole.pieces if piece.key in by_key}
        wanted = [piece for piece in whole.pieces if piece.split in own]
        missing = [piece.key for piece in wanted if piece.key not in by_key]
        if not own:
            absent[any(piece.split in splits for piece in whole.pieces)].append(whole.key)
        elif missing and blank is None:
            kind, owner = ("slice", "volume") if whole.plane else ("tile", "scene")
            message = f"has no prediction for {count(len(missing), kind)}: {some(missing)}"
            hint = f"Predict those too. To leave the {owner} out, give its files to --exclude."
            found.findings.append(MISSING_PIECE.at(path, message, hint, whole.key))
        else:
            items = (by_key.get(piece.key, blank) for piece in wanted)
            pairs = zip(wanted, items, strict=True)
            content = [(piece, item._replace(photo=Photo())) for piece, item in pairs if item]
            found.predicted.append(Predicted(whole, content))
            empty += missing
            partial += [whole.key] if len(wanted) < len(whole.pieces) else []
    if found.predicted:
        joined = sum(len(content.pieces) for content in found.predicted)
        images = count(len(found.predicted), "image")
        found.notes.append(f"Stitching makes {images} of {count(joined, 'piece')}.")
        found.findings += _on_gaps(empty, absent[True], path)
        found.notes += _on_splits(sorted(filter(None, splits)), partial, absent[False])
    return found


def _on_gaps(empty: Sequence[str], absent: Sequence[str], path: str) -> Iterator[Finding]:
    if empty:
        message = f"has nothing for {count(len(empty), 'tile')}, now background: {some(empty)}"
        hint = "That is right if the model found nothing there. If it never saw them, predict them."
        yield MISSING_PIECE.at(path, message, hint, as_warning=True)
    if absent:
        message = f"has nothing for {count(len(absent), 'image')}, now left out: {some(absent)}"
        yield MISSING_PIECE.at(path, message, "If you need them, predict them.", as_warning=True)


def _on_splits(splits: Sequence[str], partial: Sequence[str], absent: Sequence[str]) -> list[str]:
    notes = []
    if absent:
        notes.append(
            f"The predictions are only for {some(splits)}, so the result lacks "
            f"{count(len(absent), 'image')}: {some(absent)}."
        )
    if partial:
        notes.append(
            f"Only a part of {some(partial)} was predicted, since the other tiles are in another "
            "split. The rest has the ignore value, which `compare` counts as wrong. For scores, "
            "compare the folder of tiles with the predictions."
        )
    return notes


def _by_piece(
    items: Sequence[Item], pieces: Sequence[PlacedPiece], folder: str, findings: list[Finding]
) -> dict[str, Item]:
    """Each prediction by the key of its piece. Those that have none go to `findings`."""
    by_name: dict[str, list[str]] = {}
    for piece in pieces:
        by_name.setdefault(posixpath.basename(piece.key), []).append(piece.key)
    keys = [_piece_of(item, by_name) for item in items]
    uses = Counter(keys)
    for item, key in zip(items, keys, strict=True):
        if key is None:
            message = f"is named after no single piece of {folder or '.'}"
            hint = (
                "Name each prediction like its photo, and give --stitch the folder that was "
                "predicted on. Leave other files out with --exclude."
            )
            findings.append(FOREIGN_PIECE.at(item.path, message, hint, item.place))
        elif uses[key] > 1:
            message = f"is one of {uses[key]} predictions for {key}"
            hint = "Choose one set of predictions with --include or --exclude."
            findings.append(FOREIGN_PIECE.at(item.path, message, hint, item.place))
    return {key: item for item, key in zip(items, keys, strict=True) if key and uses[key] == 1}


def _piece_of(item: Item, by_name: dict[str, list[str]]) -> str | None:
    """Where pieces of several folders have its name, the folders of its own path decide."""
    folders, name = posixpath.split(item.key)
    keys = next((by_name[short] for short in _shortened(name) if short in by_name), [])
    if keys[1:]:
        homes = [key for key in keys if f"/{folders}".endswith(f"/{posixpath.dirname(key)}")]
        keys = sorted(homes, key=len)[-1:]
    return keys[0] if keys else None


def _shortened(name: str) -> Iterator[str]:
    """The name, and then without more and more of what a trainer may have added."""
    for _ in range(4):
        yield name
        yield _BEGINNING.sub("", name)
        name = _ENDING.sub("", name)


def _item(content: Predicted, path: str, folder: str) -> Item:
    whole = content.whole
    files = dict.fromkeys(item.path for _, item in content.pieces)
    return Item(
        path,
        whole.key,
        Photo(path=_photo_of(whole, folder)),
        place=whole.key,
        content=content,
        more_files=tuple(files),
        frame=whole.frame,
        label_suffix=whole.suffix,
        origin=Origin(whole.size, slide=whole.slide) if whole.slide else None,
    )


def _photo_of(whole: Whole, folder: str) -> str | None:
    """The record may lead out of its folder only to an image that is plainly this whole's own."""
    if whole.suffix:  # A volume has its whole frame in the record, and needs no scan.
        return None
    if os.path.isabs(whole.photo) or not whole.photo.lower().endswith(IMAGE_SUFFIXES):
        return None
    path = os.path.normpath(join(folder, whole.photo))
    has_its_name = stem(os.path.basename(path)) == posixpath.basename(whole.key)
    if not (has_its_name or whole.frame):
        return None
    with suppress(LabelError, ValueError):
        header = read_header(path)
        if header.shown_size == whole.size and (has_its_name or header.frame == whole.frame):
            return path
    return None


def _on_moved_photos(items: Sequence[Item], options: Opening) -> Iterator[Finding]:
    for item in items if options.labels.no_data == "ignore" else ():
        whole = item.content.whole
        if whole.lacks_data and not item.photo.path:
            message = f"its photo is no longer at {whole.photo}, and has pixels without data"
            hint = "Name the folder of the uncut photos with --images."
            yield PHOTO_MOVED.at(item.path, message, hint, item.place)

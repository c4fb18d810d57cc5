"""What a trainer provides for `convert --for`, and the pieces that its module builds that from."""

from __future__ import annotations

import csv
import io
import math
import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median_low

import numpy as np
import yaml

from maskconv.dataset.items import Dataset
from maskconv.dataset.keys import marked
from maskconv.dataset.samples import Sample
from maskconv.files.images import read_raster
from maskconv.files.listing import is_device
from maskconv.files.raster import Storage
from maskconv.formats.coco import writer as coco
from maskconv.formats.drawing import draw
from maskconv.formats.reading import Reading
from maskconv.formats.writer import (
    Converted,
    Destination,
    Finished,
    Layout,
    PhotoNeeds,
    Writer,
    Writing,
    Written,
)
from maskconv.messages import printable, shell_word
from maskconv.model import LabelError, Size, to_type
from maskconv.options import MAX_PIXELS
from maskconv.palette.classes import TOO_MANY_CLASSES, Classes
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pixels.runs import count_values, translated
from maskconv.rules.log import Log

Write = Callable[[Sample, Destination, Reading, Writing, Log], Written]


def ignoring_255(classes: Classes) -> Classes:
    return with_ignore_value(classes, DEFAULT_IGNORE)


def with_ignore_value(classes: Classes, value: int) -> Classes:
    if not len(classes) <= value <= 255:
        message = f"the palette has {len(classes)} classes, and this trainer takes at most 255"
        raise TOO_MANY_CLASSES.error("", message, "Merge or ignore some classes with --map.")
    return replace(classes, ignore_index=value)


@dataclass(frozen=True, kw_only=True)
class Export:
    """One way to lay out a folder for a trainer."""

    format: str  # of its labels. Where a trainer has several exports, --to chooses by this.
    # Changes that format's writer: its `layout`, `photos`, `documents` and `finish`.
    writer: Callable[[Writer], Writer]
    entry: str  # the file or folder in the output that `check --config` reads
    # What to do next, as sentences and as lines to type, which come from `typed`.
    start: Callable[[Writing], list[str]]
    keywords: Mapping[str, object] = field(default_factory=dict)  # options that it needs
    split_names: Mapping[str, str] = field(default_factory=dict)  # its words for train, val, test
    opens_any_letters: bool = False  # in file names. `cv2.imread` on Windows does not.
    # For masks: the palette that is written. The pixels follow, by the classes' names.
    palette: Callable[[Classes], Classes] = ignoring_255
    # Changes the writer again, once it is known what can hold all the photos.
    fit: Callable[[Writer, Storage], Writer] | None = None
    # For a trainer that takes whole volumes: the same, and in place of `fit`. It is given the type
    # of file, the channels' names, and whether some scans are sheared.
    fit_volumes: Callable[[Writer, str, Sequence[str], bool], Writer] | None = None
    default_out: str = ""  # where the trainer prescribes the folder's name


def with_written_palette(writer: Writer) -> Writer:
    """For a writer of masks. Each sample's share is then the set of the values in its mask."""
    return replace(writer, write=partial(_write_translated, writer.write), share_of=_values_in)


def _values_in(path: str) -> frozenset[int]:
    try:
        return frozenset(count_values(read_raster(path, MAX_PIXELS).pixels))
    except LabelError:  # The check of the folder reports it.
        return frozenset()


def _write_translated(
    write: Write,
    sample: Sample,
    destination: Destination,
    reading: Reading,
    writing: Writing,
    log: Log,
) -> Written:
    mask, counts, objects = draw(sample, reading, log)
    if log.failed:
        return Written(counts, objects)
    new = _new_values(reading.classes, writing.classes)
    if any(new[value] != value for value in counts):
        mask = translated(mask, np.array(new, np.uint8))
    counts = {new[value]: pixels for value, pixels in counts.items()}
    objects = {new[index] if index >= 0 else index: total for index, total in objects.items()}
    written = write(
        Sample(sample.size, mask, counts, frame=sample.frame), destination, reading, writing, log
    )
    return written._replace(objects=objects, share=frozenset(counts))


def _new_values(old: Classes, new: Classes) -> list[int]:
    """A class that was renamed keeps its index."""
    values = list(range(256))
    if old.rows != new.rows:
        for index, row in enumerate(old.by_index):
            found = new.value(new.index_of(row.name))
            values[index] = index if found is None else found
    if old.ignore_index is not None and new.ignore_index is not None:
        values[old.ignore_index] = new.ignore_index
    return values


def has_ignored_pixels(converted: Converted, writing: Writing) -> bool:
    return any(writing.classes.ignore_index in result.share for result in converted.done)


def usual_size(converted: Converted) -> Size:
    sizes = [result.size for result in converted.done]
    return median_low(size[0] for size in sizes), median_low(size[1] for size in sizes)


def crop_side(side: int) -> int:
    """Of a training crop. Networks halve it up to five times."""
    return min(512, max(32, side // 32 * 32))


def full_path(writing: Writing, *names: str) -> str:
    """Trainers start in their own folder. With `/`, a path needs no escapes on Windows either."""
    return os.path.abspath(os.path.join(writing.out, *names)).replace(os.sep, "/")


def typed(*words: object) -> str:
    """A command among the lines of `Export.start`."""
    return to_type(" ".join(shell_word(str(word), os.name == "nt") for word in words))


def yaml_text(text: str) -> str:
    """On one line and in ASCII, since trainers open their configs in the locale's encoding."""
    quoted: str = yaml.safe_dump(text, default_style='"', width=math.inf)
    return quoted.strip()


def text_file(lines: Iterable[str]) -> list[bytes]:
    return ["".join(f"{line}\n" for line in lines).encode()]


# File names that a trainer can open, and the table that leads back to the old ones.

RENAMED = "renamed.csv"

_LONGEST = 100  # Windows opens paths of up to 260 characters.


def renaming(keys: Sequence[str], *, any_letters: bool) -> Callable[[str], str]:
    """Folders become a part of the names only where they are needed to tell files apart."""
    with_folders = len({posixpath.basename(key).casefold() for key in keys}) < len(keys)
    return partial(plain_name, with_folders=with_folders, any_letters=any_letters)


def plain_name(key: str, *, with_folders: bool, any_letters: bool) -> str:
    """Without folders, spaces or dots. One that loses letters gets a mark to stand for them."""
    name = key if with_folders else posixpath.basename(key)
    if any_letters:
        name = unicodedata.normalize("NFC", name)
        others = r"[^\w-]+"
    else:  # An accented letter loses only its accent.
        parts = unicodedata.normalize("NFKD", name)
        name = "".join(c for c in parts if not unicodedata.combining(c))
        others = r"[^A-Za-z0-9_-]+"
    plain = "_".join(filter(None, re.split(others, name)))[:_LONGEST]
    loses_letters = sum(map(str.isalnum, plain)) < sum(map(str.isalnum, name))
    if loses_letters or not plain or is_device(plain):
        return marked(plain.strip("_") or "image", key)
    return plain


def table_of_names(rows: Iterable[tuple[str, str, str]]) -> bytes:
    """Each row has the old name, the new one and the label file. Excel needs the BOM."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["old_name", "new_name", "label_file"])
    table.writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = printable(cell)
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


# The folder that mmdet and detectron2 both open: photos, and a COCO file for each split.

PHOTOS = "images"

# The trainer's own files by name, each with the function that gives its lines.
OwnFiles = Mapping[str, Callable[[Writing], Iterable[str]]]


def coco_file(split: str) -> str:
    return f"annotations/{split}.json"


def class_indices(writing: Writing) -> list[int]:
    """In the order of the file's categories, which is also that of their ids."""
    return list(coco.category_ids(writing.classes, writing.options))


def coco_writer(own: OwnFiles, objects: Writer) -> Writer:
    return replace(
        objects,
        layout=Layout(photo=PHOTOS + "/{split}/{key}"),
        photos=PhotoNeeds(suffixes=(".png", ".jpg", ".bmp")),
        documents=partial(_documents, own),
        finish=partial(_finish, own),
    )


def _documents(own: OwnFiles, _: Dataset, writing: Writing) -> list[str]:
    return [*own, *map(coco_file, writing.splits)]


def _finish(own: OwnFiles, converted: Converted, writing: Writing) -> Finished:
    labels = {coco_file(s): coco.document(converted.of_split(s), writing) for s in writing.splits}
    return Finished({**labels, **{name: text_file(lines(writing)) for name, lines in own.items()}})

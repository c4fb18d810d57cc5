"""labelme's exports of single files: `NAME_json/label.png`, with ids that only that folder has."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.samples import Sample
from maskconv.files.images import read_raster
from maskconv.files.listing import join
from maskconv.files.text import read_text
from maskconv.formats.format import Claim, Format, Holds
from maskconv.formats.label_files import palette_of_labels
from maskconv.formats.masks.values import UNKNOWN_ID, stored_values
from maskconv.formats.reading import Reading, Request, class_of
from maskconv.messages import path_word
from maskconv.model import IGNORE, LabelError, Rule
from maskconv.options import Decoding
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pixels.runs import count_values, map_values, total_by_value
from maskconv.rules import masks
from maskconv.rules.log import Log
from maskconv.runner.mapping import Runner

IDS_DIFFER = Rule(
    "ids-differ",
    "error",
    "labelme numbers the classes anew in each `NAME_json` folder that it exports, so 1 is a cat in "
    "one mask and a dog in the next. `maskconv convert` joins the folders by the classes' names.",
)

_MASK = "label.png"
_NAMES = "label_names.txt"
_PHOTO = "img.png"


def claim(folder: Folder, _: Decoding) -> Iterator[Claim]:
    """Beside the labelme files that they came from, those are the better source."""
    if homes := _homes(folder):
        names = [posixpath.join(home, _MASK) for home in homes]
        own = (name for home in homes for name in folder.tree[home])
        rest = (_NAMES, _PHOTO, "label_viz.png", "info.yaml")
        yield Claim(names, is_spare=True, others=[n for n in own if posixpath.basename(n) in rest])


def _homes(folder: Folder) -> list[str]:
    homes = [name.removesuffix(_MASK) for name in folder.names if name.endswith(_MASK)]
    homes = [home for home in homes if home[-1:] in ("", "/")]
    return [home[:-1] for home in homes if os.path.isfile(join(folder.root, home + _NAMES))]


def open_dataset(folder: Folder, request: Request, _: Runner) -> Dataset:
    items = []
    uses: dict[str, list[str]] = {}
    meanings: dict[int, tuple[str, str]] = {}
    clash = ""
    for home in _homes(folder):
        path, table, photo = (
            join(folder.root, posixpath.join(home, n)) for n in (_MASK, _NAMES, _PHOTO)
        )
        key = (home or os.path.basename(os.path.abspath(folder.root))).removesuffix("_json")
        items.append(Item(path, key, Photo(_PHOTO, photo), more_files=(table,)))
        with suppress(LabelError):  # The reader reports it.
            for number, name in enumerate(_names(table, request.decoding.encoding)):
                uses.setdefault(name, []).append(path)
                first, where = meanings.setdefault(number, (name, path))
                if first != name and number:
                    clash = clash or f"{number} is {first!r} in {where}, but {name!r} in {path}"
    dataset = Dataset(folder.root, items, label_uses=uses)
    if not clash or not request.checking:
        return dataset
    hint = "Do not train on these masks. This gives each class one index in all of them:"
    convert = ("convert", path_word(folder.path), "--from", "labelme-folders", "-o", "labels")
    message = f"holds labelme's NAME_json exports, each with ids of its own: {clash}"
    finding = IDS_DIFFER.at(folder.path, message, hint, commands=[convert])
    return replace(dataset, findings=[finding])


def _names(path: str, encoding: str) -> list[str]:
    return [line.strip() for line in read_text(path, encoding).split("\n") if line.strip()]


def read(item: Item, reading: Reading, log: Log) -> Sample:
    raster = read_raster(item.path, reading.decoding.max_pixels)
    values = stored_values(raster, log, checking=reading.checking)
    if values is None:
        return Sample(raster.size)
    names = _names(item.more_files[0], reading.decoding.encoding)
    counts = count_values(values)
    table = {}
    for value in counts:
        index: int | None = None
        if 0 <= value < len(names):
            index = class_of(names[value], f"value {value}", reading, log)
            index = reading.classes.background if index is None else index
        elif value in (-1, DEFAULT_IGNORE):
            index = IGNORE
        else:
            message = f"holds {masks.held([value], counts)}, which {_NAMES} has no line for"
            hint = "Export it again from labelme."
            where = masks.first_position(values, [value])
            log.add(UNKNOWN_ID, message, hint, where, values=[value])
        new = reading.classes.value(index)
        table[value] = (reading.unlabeled or 0) if new is None or new < 0 else new
    mapped = total_by_value(np.array(list(table.values())), np.array(list(counts.values())))
    return Sample(raster.size, map_values(values, table, np.uint8), mapped)


FORMAT = Format(
    title="labelme export folders",
    holds=Holds(bitmaps=True, class_table=True),
    claim=claim,
    open=open_dataset,
    palette=palette_of_labels,
    read=read,
)

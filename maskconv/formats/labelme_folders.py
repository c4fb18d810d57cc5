"""labelme's exports of single files: `NAME_json/label.png`, with ids that only that folder has.

Such masks may also be gathered in one folder, and their lists of names in another.
"""

from __future__ import annotations

import operator
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.folders import Folder, names_under
from maskconv.dataset.image_folders import split_of_path
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.samples import Object, Sample
from maskconv.files.images import read_raster
from maskconv.files.listing import join, stem, with_suffix
from maskconv.files.text import read_text
from maskconv.files.yaml_tree import parse_yaml
from maskconv.formats.format import Claim, Format, Holds
from maskconv.formats.label_files import palette_of_labels
from maskconv.formats.masks.values import UNKNOWN_ID, stored_values
from maskconv.formats.reading import Reading, Request, class_of
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import by_value
from maskconv.messages import path_word
from maskconv.model import IGNORE, LabelError, Rule
from maskconv.options import Decoding
from maskconv.palette.rows import DEFAULT_IGNORE, IGNORE_NAME, is_background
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
_INFO = "info.yaml"
_KEY = "label_names"
_PHOTO = "img.png"
_PREVIEW = "label_viz"
_TRIED = 8  # files of a folder


def claim(folder: Folder, decoding: Decoding) -> Iterator[Claim]:
    if exports := _exports(folder, decoding.encoding):
        own = (name for mask in exports for name in folder.tree[posixpath.dirname(mask)])
        rest = (_NAMES, _PHOTO, f"{_PREVIEW}.png", _INFO)
        others = [name for name in own if posixpath.basename(name) in rest]
        others += _copies(folder, exports, decoding)
        # Beside the labelme files that they came from, those are the better source.
        yield Claim(list(exports), is_spare=True, others=others)
    if gathered := _gathered(folder, decoding):
        homes = (home for home in folder.tree if posixpath.basename(home) == _PREVIEW)
        previews = (name for home in homes for name in folder.tree[home])
        yield Claim(list(gathered), others=[*gathered.values(), *previews])


def _exports(folder: Folder, encoding: str) -> dict[str, str]:
    """Each `label.png` with its list of names. The oldest exports have only `info.yaml`."""
    exports = {}
    for name in folder.names:
        if name.endswith(_MASK) and posixpath.basename(name) == _MASK:
            home = name.removesuffix(_MASK)
            if os.path.isfile(join(folder.root, home + _NAMES)):
                exports[name] = home + _NAMES
            elif _readable_names(join(folder.root, home + _INFO), encoding):
                exports[name] = home + _INFO
    return exports


def _key(root: str, mask: str) -> str:
    home = posixpath.dirname(mask) or os.path.basename(os.path.abspath(root))
    return home.removesuffix("_json")


def _copies(folder: Folder, exports: Mapping[str, str], decoding: Decoding) -> list[str]:
    """Such as `cv2_mask/a.png` of `a_json/label.png`, where the values need the lists."""
    by_name = {f"{posixpath.basename(_key(folder.root, mask))}.png": mask for mask in exports}

    def is_copy(name: str) -> bool:
        paths = (join(folder.root, n) for n in (name, by_name[posixpath.basename(name)]))
        try:
            ours, theirs = (read_raster(path, decoding.max_pixels).pixels for path in paths)
        except LabelError:
            return False
        return np.array_equal(ours, theirs)

    named = ([n for n in own if posixpath.basename(n) in by_name] for own in folder.tree.values())
    candidates = list(filter(None, named))
    if not candidates or not _clash(_lists(folder.root, exports, decoding.encoding)):
        return []
    return [name for names in candidates if all(map(is_copy, names)) for name in names]


def _gathered(folder: Folder, decoding: Decoding) -> dict[str, str]:
    """Each `mask/a.png` with its `yaml/a.yaml`, as the guides for Mask R-CNN arrange them."""
    gathered: dict[str, str] = {}
    for home in dict.fromkeys(map(posixpath.dirname, with_suffix(folder.names, (".yaml",)))):
        files = [n for n in with_suffix(folder.tree[home], (".yaml",)) if not _is_info(n)]
        lists = {
            posixpath.basename(stem(name)): names
            for name in files[:_TRIED]
            if (names := _readable_names(join(folder.root, name), decoding.encoding))
        }
        places = [place for place in folder.tree if _is_beside(place, home)] if lists else []
        scores = {place: _fit(folder, place, lists, decoding) for place in places}
        if not any(scores.values()):
            continue
        best = max(places, key=lambda place: (scores[place], place == home))
        listed = set(map(stem, files))
        for mask in with_suffix(folder.tree[best], (".png",)):
            key = posixpath.join(home, posixpath.basename(stem(mask)))
            if best != home or key in listed:  # The reader reports a list that is missing.
                gathered[mask] = f"{key}.yaml"
    return gathered


def _is_info(name: str) -> bool:
    return posixpath.basename(name) == _INFO


def _is_beside(place: str, home: str) -> bool:
    """Their paths differ in at most one folder, and not in the split."""
    ours, theirs = place.split("/"), home.split("/")
    if len(ours) != len(theirs) or split_of_path(place) != split_of_path(home):
        return False
    return sum(map(operator.ne, ours, theirs)) <= 1


def _fit(folder: Folder, place: str, lists: Mapping[str, Sequence[str]], decoding: Decoding) -> int:
    """The number of images there whose largest value is that of their list's last name."""
    fitting = 0
    for key, names in lists.items():
        with suppress(LabelError):
            path = join(folder.root, posixpath.join(place, f"{key}.png"))
            pixels = read_raster(path, decoding.max_pixels).pixels
            fitting += int(pixels[pixels != DEFAULT_IGNORE].max(initial=0) == len(names) - 1)
    return fitting


def open_dataset(folder: Folder, request: Request, _: Runner) -> Dataset:
    root = folder.root
    encoding = request.decoding.encoding
    tables = _exports(folder, encoding)
    items = []
    for mask, table in tables.items():
        photo = Photo(_PHOTO, join(root, mask.removesuffix(_MASK) + _PHOTO))
        items.append(
            Item(join(root, mask), _key(root, mask), photo, more_files=(join(root, table),))
        )
    if not tables and not folder.is_one_file:  # `folder` has only the masks that were chosen.
        gathered = _gathered(replace(folder, names=names_under(root, None)), request.decoding)
        tables = {mask: gathered[mask] for mask in folder.names if mask in gathered}
        for mask, table in tables.items():
            items.append(Item(join(root, mask), stem(mask), more_files=(join(root, table),)))
    lists = _lists(root, tables, encoding)
    uses: dict[str, list[str]] = {}
    for path, names in lists.items():
        for name in names:
            uses.setdefault(name, []).append(path)
    are_objects = any(len(set(names)) < len(names) for names in lists.values())
    dataset = Dataset(root, [item._replace(content=are_objects) for item in items], label_uses=uses)
    clash = _clash(lists)
    if not clash or not request.checking:
        return dataset
    hint = "Do not train on these masks. This gives each class one index in all of them:"
    convert = ("convert", path_word(folder.path), "--from", "labelme-folders", "-o", "labels")
    message = f"holds masks from labelme, each with ids of its own: {clash}"
    finding = IDS_DIFFER.at(folder.path, message, hint, commands=[convert])
    return replace(dataset, findings=[finding])


def _lists(root: str, tables: Mapping[str, str], encoding: str) -> dict[str, list[str]]:
    """By the path of each mask."""
    return {
        join(root, mask): _readable_names(join(root, table), encoding)
        for mask, table in tables.items()
    }


def _clash(lists: Mapping[str, Sequence[str]]) -> str:
    """Words on the first value that has two meanings, if one has."""
    meanings: dict[int, tuple[str, str]] = {}
    for path, names in lists.items():
        for number, name in enumerate(names[1:], 1):
            first, where = meanings.setdefault(number, (name, path))
            if first != name:
                return f"{number} is {first!r} in {where}, but {name!r} in {path}"
    return ""


def _readable_names(path: str, encoding: str) -> list[str]:
    try:
        return _names(path, encoding)
    except LabelError:  # The reader reports it.
        return []


def _names(path: str, encoding: str) -> list[str]:
    text = read_text(path, encoding)
    if path.endswith(_NAMES):
        return [line.strip() for line in text.split("\n") if line.strip()]
    # Most YAML files are something else, and need not be parsed.
    tree = parse_yaml(text, path, typed=False)[0] if _KEY in text else None
    names = tree.get(_KEY) if isinstance(tree, dict) else None
    is_a_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return list(names) if names and is_a_list else []


def read(item: Item, reading: Reading, log: Log) -> Sample:
    raster = read_raster(item.path, reading.decoding.max_pixels)
    values = stored_values(raster, log, checking=reading.checking)
    if values is None:
        return Sample(raster.size)
    names = _names(item.more_files[0], reading.decoding.encoding)
    counts = count_values(values)
    indices: dict[int, int | None] = {}
    for value in counts:
        if 0 <= value < len(names):
            indices[value] = class_of(names[value], f"value {value}", reading, log)
        elif value in (-1, DEFAULT_IGNORE):
            indices[value] = IGNORE
        else:
            table_name = os.path.basename(item.more_files[0])
            message = f"holds {masks.held([value], counts)}, which {table_name} has no line for"
            hint = "Export it again from labelme."
            where = masks.first_position(values, [value])
            log.add(UNKNOWN_ID, message, hint, where, values=[value])
    if item.content:  # Some list repeats a name, so each value is one object.
        return Sample(raster.size, objects=list(_objects(values, names, indices)))
    table = {}
    for value in counts:
        index = indices.get(value)
        if index is None and value in indices:
            index = reading.classes.background
        new = reading.classes.value(index)
        table[value] = (reading.unlabeled or 0) if new is None or new < 0 else new
    mapped = total_by_value(np.array(list(table.values())), np.array(list(counts.values())))
    return Sample(raster.size, map_values(values, table, np.uint8), mapped)


def _objects(
    values: NDArray[Any], names: Sequence[str], indices: Mapping[int, int | None]
) -> Iterator[Object]:
    for value, spans in by_value(values).items():
        label = names[value] if 0 <= value < len(names) else IGNORE_NAME
        index = indices.get(value)
        if index is not None and not is_background(label):
            yield Object(index, [Bitmap(spans, place=f"value {value}")], label)


FORMAT = Format(
    title="labelme export folders",
    holds=Holds(bitmaps=True, class_table=True),
    claim=claim,
    open=open_dataset,
    palette=palette_of_labels,
    read=read,
)

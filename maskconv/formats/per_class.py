"""A binary mask for each class, as `CLASS/NAME.png` or as `NAME_CLASS.png`."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial, reduce

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.folders import Folder
from maskconv.dataset.image_folders import GLANCE_PIXELS, is_label_folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Object, Sample
from maskconv.dataset.splits import named_in, split_named
from maskconv.files import png
from maskconv.files.images import read_raster
from maskconv.files.listing import (
    MASK_SUFFIXES,
    in_photo_folder,
    is_device,
    join,
    stem,
    with_suffix,
)
from maskconv.files.raster import Raster
from maskconv.files.volumes.reading import is_volume
from maskconv.formats import class_volumes
from maskconv.formats.drawing import class_layers
from maskconv.formats.entries import UNNAMED
from maskconv.formats.format import Format, FoundPalette, Holds
from maskconv.formats.label_files import palette_of_labels, palette_saved_in
from maskconv.formats.masks import listing as masks
from maskconv.formats.reading import Reading, Request, class_of
from maskconv.formats.writer import (
    Converted,
    Destination,
    Finished,
    Layout,
    Writer,
    Writing,
    Written,
    mask_file,
    no_share,
)
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import NO_SPANS, Patch, Spans, from_patch
from maskconv.messages import dimensions, position
from maskconv.model import LabelError, Size
from maskconv.options import Decoding
from maskconv.palette.classes import Classes
from maskconv.palette.rows import IGNORE_NAME
from maskconv.rules.log import Log
from maskconv.rules.masks import LOSSY_MASK, NOT_BINARY
from maskconv.rules.photos import SIZE_MISMATCH
from maskconv.runner.mapping import Runner

Parts = dict[str, tuple[str, str]]  # by file: its item's key, and its class

_SAMPLE = 400  # names
_NO_CLASS = re.compile(r"masks?|labels?|gt|seg|ann\w*|color|image|img|rgb|[a-z]?\d+", re.IGNORECASE)


def resembles(folder: Folder, decoding: Decoding) -> bool:
    """For masks without photos. Two videos with the same frame names look just the same."""
    few = _spread(folder, with_suffix(folder.names, MASK_SUFFIXES))
    parts = _parts(few)
    classes = {name for _, name in parts.values()}
    if len(classes) < 2 or any(_NO_CLASS.fullmatch(name) for name in classes):
        return False
    joins_files = len({key for key, _ in parts.values()}) < len(parts)
    return joins_files and are_binary(folder, few, decoding)


def _spread(folder: Folder, images: Sequence[str]) -> Sequence[str]:
    if len(images) <= _SAMPLE:
        return images
    homes = list(dict.fromkeys(posixpath.dirname(name) for name in images[:: len(images) // 50]))
    return [n for home in homes for n in with_suffix(folder.tree[home][:40], MASK_SUFFIXES)]


def are_binary(folder: Folder, names: Sequence[str], decoding: Decoding) -> bool:
    try:
        for name in names[:: max(1, len(names) // 4)]:
            path = join(folder.root, name)
            foreground(read_raster(path, min(decoding.max_pixels, GLANCE_PIXELS)), path)
    except LabelError:
        return False
    return True


def _parts(names: Sequence[str]) -> Parts:
    """Of the ways to read the names, the one that joins files and has the fewest classes."""
    stems = [stem(name) for name in names]
    depth = min((name.count("/") for name in stems), default=0)
    ways = [_by_folder(stems, level) for level in range(depth)]
    ways += [_by_suffix(stems), _by_file_name(stems)]

    def rank(way: list[tuple[str, str]]) -> tuple[bool, bool, bool, int]:
        classes = {name for _, name in way}
        is_useless = "" in classes or all(map(named_in, classes))
        joins_nothing = len({key for key, _ in way}) == len(way)
        are_numbered = all(re.search(r"\d", name) for name in classes)  # as photos usually are
        return is_useless, joins_nothing, are_numbered, len(classes)

    best = min(ways, key=rank)
    return dict(zip(names, best, strict=True)) if not rank(best)[0] else {}


def parts_of(folder: Folder) -> Parts:
    """Names spell a class as its owner did, so they count wherever the photos agree with them."""
    names = with_suffix(folder.names, MASK_SUFFIXES)
    if folder.parts and names and is_volume(join(folder.root, names[0])):
        return dict(folder.parts)
    by_name = _parts(names)
    by_photo = folder.parts
    if not by_photo:
        return by_name
    scenes = {(by_name.get(name, ("",))[0], key) for name, (key, _) in by_photo.items()}
    agree = len(scenes) == len(dict(scenes)) == len({key for _, key in scenes})
    classes = {by_name.get(name, ("", ""))[1] for name in by_photo}
    if by_name and agree and len(classes) <= len({label for _, label in by_photo.values()}):
        return by_name
    # A mask whose photo is missing can be read only by its name.
    return {n: by_photo.get(n) or by_name.get(n) or (stem(n), UNNAMED) for n in names}


def _by_folder(stems: Sequence[str], level: int) -> list[tuple[str, str]]:
    pairs = []
    for name in stems:
        words = name.split("/")
        label = words.pop(level)
        pairs.append(("/".join(words), label))
    # IDRiD names the class twice, as in `1. Microaneurysms/IDRiD_01_MA`.
    endings = {(label, key.rpartition("_")[2]) for key, label in pairs}
    labels = {label for _, label in pairs}
    if 1 < len(labels) == len(endings) == len({end for _, end in endings}) and all(
        "_" in key and end.isalpha() for (key, _), (_, end) in zip(pairs, endings, strict=False)
    ):
        return [(key.rpartition("_")[0], label) for key, label in pairs]
    return pairs


def _by_suffix(stems: Sequence[str]) -> list[tuple[str, str]]:
    """The class is what follows the last number, as in `00000_l_eye`, or else the last word."""
    pairs = []
    for name in stems:
        folder, base = posixpath.split(name)
        match = re.fullmatch(r"(.*\d)[_-](\D+)", base) or re.fullmatch(r"(.+)[_-]([^_-]+)", base)
        key, label = match.groups() if match else (base, "")
        pairs.append(
            (folder if posixpath.basename(folder) == key else posixpath.join(folder, key), label)
        )
    return pairs


def _by_file_name(stems: Sequence[str]) -> list[tuple[str, str]]:
    """As in `case_01/liver`. A name with a number is more likely a photo's."""
    pairs = list(map(posixpath.split, stems))
    homes = {posixpath.basename(key) for key, _ in pairs}
    # So is one that no other folder has, in a folder such as `masks`.
    is_unique = len({label for _, label in pairs}) == len(pairs)
    if is_unique and all(is_label_folder(home) or named_in(home) for home in homes):
        return [(name, "") for name in stems]
    return [(key, "" if not key or re.search(r"\d", label) else label) for key, label in pairs]


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    found = masks.open_dataset(folder, request, runner)
    names = {item.key + item.path[len(stem(item.path)) :]: item.path for item in found.items}
    items, uses = class_volumes.with_segments(found.items)
    if items:
        taken = {item.path for item in items}
        names = {name: path for name, path in names.items() if path not in taken}
        folder = replace(folder, names=list(names))
    parts = _written_parts(folder.root, list(names), request) or parts_of(folder)
    groups: dict[str, list[tuple[str, str]]] = {}
    for name, (key, label) in parts.items():
        groups.setdefault(key, []).append((label, names[name]))
        uses.setdefault(label, []).append(names[name])
    for key, files in sorted(groups.items()):
        labels, (first, *others) = zip(*files, strict=True)
        items.append(Item(first, key, content=labels, more_files=tuple(others)))
    return replace(found, items=items, label_uses=uses)


def _written_parts(root: str, names: Sequence[str], request: Request) -> Parts:
    """For a folder that has a palette.yml and a folder for each of its classes."""
    if (saved := palette_saved_in(root, request)) is None:
        return {}
    labels = dict(folder_names(saved.classes).values())
    parts = {}
    for name in names:
        folder, _, rest = name.partition("/")
        if folder not in labels:
            return {}
        parts[name] = stem(rest), labels[folder]
    return parts


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    return palette_saved_in(dataset.root, request) or palette_of_labels(dataset, request, runner)


def foreground(raster: Raster, path: str) -> NDArray[np.bool_]:
    """It may be 1, 255, a palette's entry, one color, or the only part that is not transparent."""
    hint = (
        "If its edges are blended, first convert it with `maskconv rgb2index --palette binary "
        "--unknown nearest`."
    )
    if raster.lossy:
        raise LOSSY_MASK.error(path, f"is a {raster.lossy}, so its values are not exact", hint)
    pixels = np.atleast_3d(raster.pixels)
    if pixels.shape[2] in (2, 4):
        alpha = pixels[..., -1:]
        pixels = alpha if alpha.min() == 0 else pixels[..., :-1]
    is_set: NDArray[np.bool_] = reduce(np.logical_or, pixels.transpose(2, 0, 1) != 0)
    first = pixels.reshape(-1, pixels.shape[2])[is_set.argmax()]
    odd = is_set & (pixels != first).any(axis=2)
    if odd.any():
        where = position(int(odd.argmax()), odd.shape[1])
        raise NOT_BINARY.error(path, "holds more than one value beside 0", hint, where)
    return is_set


def read(item: Item, reading: Reading, log: Log) -> Sample:
    if item.content is None or is_volume(item.path):
        return class_volumes.read(item, reading, log)
    size: Size | None = None
    objects = []
    for label, path in zip(item.content, (item.path, *item.more_files), strict=True):
        raster = read_raster(path, reading.decoding.max_pixels)
        size = size or raster.size
        if raster.size != size:
            message = f"is {dimensions(raster.size)}, but {item.path} is {dimensions(size)}"
            raise SIZE_MISMATCH.error(path, message, "Give all masks of one photo one size.")
        spans = from_patch(Patch(0, 0, foreground(raster, path)), size[1])
        place = f"class {label!r}"
        if len(spans) and (index := class_of(label, place, reading, log)) is not None:
            objects.append(Object(index, [Bitmap(spans, place=place)], label))
    # Of two classes with one area, the later in the palette is on top, whatever their names.
    objects.sort(key=lambda found: (found.index < 0, found.index))
    return Sample(size or (0, 0), objects=objects, by_class=True)


LAYOUT = Layout("{split}/{key}", "images/{split}/{key}")


@lru_cache(maxsize=8)
def folder_names(classes: Classes) -> dict[int, tuple[str, str]]:
    """By stored value: a folder's name that every system allows, and the class's own name."""
    rows = classes.foreground or classes.by_index
    plain = {row.name: re.sub(r"[^\w -]+", "_", row.name).strip()[:80] for row in rows}
    uses = Counter(name.casefold() for name in plain.values())
    names = {}
    for row in rows:
        name = plain[row.name]
        is_taken = uses[name.casefold()] > 1 or in_photo_folder(f"{name}/") or split_named(name)
        if is_device(name):
            name = f"{row.index}.{name}"
        elif is_taken or not name:
            name = f"{name}.{row.index}"  # No plain name has a dot.
        names[row.index or 0] = name.lstrip("."), row.name
    if classes.ignore_index is not None:
        names[classes.ignore_index] = IGNORE_NAME, IGNORE_NAME
    return names


def file_names(stem: str, writing: Writing) -> list[str]:
    folders = folder_names(writing.classes).values()
    return [name for folder, _ in folders for name in mask_file(f"{folder}/{stem}", writing)]


def write(sample: Sample, _: Destination, reading: Reading, writing: Writing, log: Log) -> Written:
    if writing.volume_suffix:
        return class_volumes.write(sample, list(folder_names(writing.classes)), writing, log)
    layers, drawn = class_layers(sample, reading, log)
    contents = [
        partial(_encode, layers.get(value, NO_SPANS), sample.size)
        if value in layers or value != writing.classes.ignore_index
        else None
        for value in folder_names(writing.classes)
    ]
    return Written(drawn.counts, drawn.objects, contents)


def _encode(spans: Spans, size: Size) -> bytes:
    lengths = np.diff(spans, prepend=0, append=size[0] * size[1])
    values = np.resize(np.array([0, 255], np.uint8), len(lengths))
    return png.encode(values.repeat(lengths).reshape(size).T)


def document_names(_: Dataset, __: Writing) -> list[str]:
    return []


def finish(_: Converted, __: Writing) -> Finished:
    return Finished({})


FORMAT = Format(
    title="masks for each class",
    holds=Holds(bitmaps=True, class_table=True, file_for_each_class=True),
    open=open_dataset,
    palette=palette,
    read=read,
    writer=Writer(
        layout=LAYOUT,
        files=file_names,
        documents=document_names,
        write=write,
        finish=finish,
        share_of=no_share,
        writes_volumes=True,
    ),
    overlap="smallest",
)

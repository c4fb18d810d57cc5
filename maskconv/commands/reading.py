"""Reading and verifying labels inside a data loader. Nothing here starts a pool."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from maskconv.commands.arrays import as_indices
from maskconv.commands.call import Call
from maskconv.commands.palette_class import Palette, PathLike, Table
from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Item
from maskconv.dataset.splits import split_named
from maskconv.files.listing import IMAGE_SUFFIXES
from maskconv.files.raster import require_size
from maskconv.files.volumes.reading import describe, is_volume
from maskconv.formats.drawing import draw
from maskconv.formats.format import Format
from maskconv.formats.located import read_located, with_no_data
from maskconv.formats.masks.meaning import ANY_MASK
from maskconv.formats.reading import Reading
from maskconv.formats.table import MASKS_BY_CLASS, PLAIN_MASKS, format_named
from maskconv.formats.writer import PhotoNeeds
from maskconv.frames.frame import of_volume
from maskconv.messages import some
from maskconv.model import LabelError, Size, has_error
from maskconv.opening.choosing import format_of_layers
from maskconv.opening.datasets import open_datasets, open_files
from maskconv.opening.options import require_used
from maskconv.opening.source import report_unpaired, require_writable
from maskconv.options import ENCODING, MAX_PIXELS, bad_option
from maskconv.pipeline import steps
from maskconv.pipeline.copies import copy_for
from maskconv.pipeline.scan_copies import scan_of
from maskconv.pixels.runs import Mask, count_values
from maskconv.rules.log import Log
from maskconv.rules.masks import COLOR_MASK, check_values
from maskconv.runner.mapping import Runner


def verify(
    mask: Any, num_classes: int, ignore_index: int | None = 255, *, name: PathLike = ""
) -> None:
    """Raise LabelError unless every value is in `[0, num_classes)` or is `ignore_index`.

    `mask` is an (H, W) array, tensor or PIL image, or a batch of them. `name` is for the message.
    """
    name = os.fspath(name)
    values = as_indices(mask, name)
    if values.ndim == 3 and values.shape[2] in (3, 4) and min(values.shape[:2]) > 4:
        hint = "Read it with maskconv.read_mask(path, palette), or convert it with rgb2index."
        raise COLOR_MASK.error(name, f"has the shape {values.shape}, not (H, W)", hint)
    if not values.size or (values.min() >= 0 and values.max() < num_classes):
        return
    planes = values.reshape(-1, *np.atleast_2d(values).shape[-2:])
    for number, plane in enumerate(planes):
        log = Log(Item(name))
        check_values(plane, count_values(plane), num_classes, ignore_index, log)
        if log.failed:
            within = f"mask {number}, " if len(planes) > 1 else ""
            raise LabelError(*(replace(f, location=within + f.location) for f in log.findings))


def read_mask(
    path: PathLike,
    palette: Palette | Table,
    *,
    source: str | None = None,
    unknown: str = "error",
    tolerance: float | None = None,
    overlap: str | None = None,
    unlabeled: str | None = None,
    encoding: str = ENCODING,
    max_pixels: int = MAX_PIXELS,
) -> Mask:
    """An image or another label file for one photo, as a verified (H, W) uint8 mask.

    A volume gives (slices, H, W).

    `source` is its format. Without it, a JSON file is labelme's, and a single-channel image is
    read by color or by stored value, whichever fits the palette.
    """
    options = Call.of(read_mask, locals()).but(palette=palette).opening()
    path = os.fspath(path)
    name = source or ("labelme" if path.lower().endswith(".json") else None)
    name = name or (
        None if path.lower().endswith(IMAGE_SUFFIXES) else format_of_layers([path], None)
    )
    if name is None and is_volume(path) and describe(path).segments:
        name = MASKS_BY_CLASS
    kind = format_named(name, "source") if name else ANY_MASK
    if kind.holds.one_file:
        hint = "Its file holds many photos. Open it with maskconv.open_masks."
        raise bad_option(f"source cannot be {name!r} here", hint)
    require_used(options, [(kind, "draw")])
    folder = Folder(path, os.path.dirname(path), [os.path.basename(path)])
    opened = open_files(name or PLAIN_MASKS, folder, options, Runner(1), kind)
    if not opened.dataset.items:
        raise LabelError(*opened.dataset.findings)
    require_writable(opened.format, opened.reading)
    return _read(opened.dataset.items[0], kind, opened.reading)


def _read(item: Item, kind: Format, reading: Reading) -> Mask:
    log = Log(item)
    sample = with_no_data(read_located(kind, reading, log), reading, log)
    # A loader may resize photo and mask apart. But a label's own photo gave it its coordinates.
    if not item.photo.is_given and not item.place:
        steps.check_against_photo(sample, kind, reading, log)
    if not of_volume(sample.frame):
        require_size(sample.size, reading.decoding.max_pixels, item.path, item.place)
    mask = None if log.failed else draw(sample, reading, log).mask
    if mask is None or log.failed:
        raise LabelError(*(finding for finding in log.merged() if finding.severity == "error"))
    if frame := of_volume(sample.frame):
        mask = frame.stacked(mask)
    return mask if mask.flags.writeable else mask.copy()


@dataclass(frozen=True)
class LabeledImage:
    """`mask` is read anew at each access, so that a dataset never holds its pixels."""

    key: str
    image_path: str | None
    _item: Item = field(repr=False)
    _format: Format = field(repr=False)
    _reading: Reading = field(repr=False)

    @property
    def mask(self) -> Mask:
        return _read(self._item, self._format, self._reading)

    @property
    def split(self) -> str | None:
        return self._item.split

    @property
    def image(self) -> NDArray[Any]:
        """The photo, turned as its mask is. It may be embedded in the label.

        An 8-bit gray or color photo is (H, W, 3) RGB. Any other has its own bands and type.
        A scan is (slices, H, W), with a last axis for its channels if it has several.
        """
        if is_volume(self._item.path):
            voxels = scan_of(self._item, self._reading.decoding.max_pixels).voxels
            return voxels if voxels.shape[3] > 1 else voxels[..., 0]
        sample = self._format.read(self._item, self._reading, Log(self._item))
        photo = copy_for(self._item, sample, PhotoNeeds(), self._reading.decoding.max_pixels)
        return np.array(photo.for_a_program())


@dataclass(frozen=True, repr=False)
class Masks(Sequence[LabeledImage]):
    _items: Sequence[Item]
    _format: Format
    _reading: Reading

    @property
    def palette(self) -> Palette:
        return Palette(self._reading.classes.plain)

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, position: int) -> LabeledImage: ...
    @overload
    def __getitem__(self, position: slice) -> Masks: ...
    def __getitem__(self, position: int | slice) -> LabeledImage | Masks:
        if isinstance(position, slice):
            return replace(self, _items=self._items[position])
        item = self._items[position]
        photo = item.photo.path or item.photo.expected
        return LabeledImage(item.key, photo, item, self._format, self._reading)


def open_masks(
    src: PathLike,
    palette: Palette | Table | None = None,
    *,
    source: str | None = None,
    images: PathLike | None = None,
    unknown: str = "error",
    tolerance: float | None = None,
    overlap: str | None = None,
    unlabeled: str | None = None,
    crowd: str = "class",
    encoding: str = ENCODING,
    max_pixels: int = MAX_PIXELS,
    split: str | None = None,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    order: str = "rgb",
    alpha: bool = False,
    size: str | Size | None = None,
    rle_order: str | None = None,
    class_attribute: str | None = None,
    class_from: str | None = None,
    layer: str | Iterable[str] = (),
    crs: str | None = None,
    swap_axes: bool = False,
    annotator: str | None = None,
    map: str | Mapping[Any, Any] | None = None,
    reduce_zero_label: bool = False,
    drop: Iterable[str] = (),
    pair: str | Iterable[str] = (),
    channel: str | None = None,
    num_classes: int | None = None,
    no_data: str = "ignore",
    align: str | None = None,
) -> Masks:
    """Labels in any format, as a picklable sequence.

    Its items have `key`, `split`, `image_path`, `image` and `mask`. Its `palette` is the one given
    or found. `split`, `include` and `exclude` choose among the items.
    """
    call = Call.of(open_masks, locals()).on([src])
    options = call.but(palette=palette).opening(keeps_folders=True)
    with call.asking():
        (opened,) = open_datasets(call.paths, options, Runner(1))
    require_used(options, [(opened.format, "draw")])
    require_writable(opened.format, opened.reading)
    findings = [*opened.dataset.findings, *report_unpaired(opened, as_warning=images is None)]
    if has_error(findings):
        raise LabelError(*(f for f in findings if f.severity == "error"))
    items = opened.dataset.items if split is None else _of_split(opened.dataset.items, str(split))
    return Masks(items, opened.format, opened.reading)


def _of_split(items: Sequence[Item], split: str) -> list[Item]:
    chosen = [item for item in items if item.split in (split, split_named(split) or split)]
    if not chosen:
        present = dict.fromkeys(item.split for item in items if item.split)
        hint = f"Its splits are {some(present)}." if present else "It has none. Leave `split` out."
        raise bad_option(f"the dataset has no split {split!r}", hint)
    return chosen

"""The label that Ultralytics takes for each photo, and what it makes of one."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from maskconv.dataset.items import Item, Photo
from maskconv.files.images import read_raster
from maskconv.files.listing import join, list_files, stem, with_suffix
from maskconv.files.text import read_text
from maskconv.formats.yolo.listing import NOT_YOLO_POLYGONS, Content
from maskconv.formats.yolo.names import LISTS_OF_NAMES
from maskconv.formats.yolo.rows import BOX_WORDS
from maskconv.messages import count, dimensions, some
from maskconv.model import LabelError, Rule, Size
from maskconv.pixels.runs import count_values
from maskconv.rules import masks
from maskconv.rules.log import Log
from maskconv.rules.mask_set import Traits
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, PHOTO_WITHOUT_LABEL, missing_photo
from maskconv.trainers.class_names import report_unknown_values
from maskconv.trainers.config import NO_SAMPLES, Config
from maskconv.trainers.ultralytics.photos import READABLE, SUFFIXES, Photos, Splits

SMALL_PHOTO = Rule(
    "small-photo",
    "warning",
    "A photo is less than 10 pixels wide or high. Ultralytics trains without it.",
)

_SMALLEST_SIDE = 10
_WHERE = "Ultralytics replaces the last folder named `images` in a photo's path with `{}`."


def _label_stem(photo: str, folder: str) -> str:
    images = f"{os.sep}images{os.sep}"
    path = stem(f"{os.sep}{folder}{os.sep}".join(os.path.abspath(photo).rsplit(images, 1)))
    return os.path.normpath(path) if os.path.isabs(photo) else os.path.relpath(path)


def has_polygons(splits: Splits) -> bool:
    paths = (path for photos in splits for path in photos.paths)
    return any(os.path.isfile(_label_stem(path, "labels") + ".txt") for path in paths)


def add_polygons(config: Config, splits: Splits, names: tuple[str, ...]) -> None:
    items = []
    for photos in splits:
        own = []
        for label, photo in _pairs(config, photos, "labels", (".txt",)):
            content = Content(names, has_file=os.path.isfile(label))
            own.append(_item(label, photo, photos)._replace(content=content))
        without = sum(not item.content.has_file for item in own)
        if without == len(own):
            _report_no_labels(config, photos, own[0].path, "labels")
            continue
        if without:
            number = count(without, "photo")
            config.notes.append(
                f"{photos.source} has {number} without a label, read as background."
            )
        items += own
    if _holds_only_boxes(items, config.encoding):
        message = "names YOLO boxes, which train only a detection model: each row has five numbers"
        hint = "To train a segmentation model, export the labels with their outlines."
        config.findings.append(NOT_YOLO_POLYGONS.at(config.path, message, hint))
    elif items:
        config.items["yolo"] = items


def _holds_only_boxes(items: list[Item], encoding: str) -> bool:
    has_rows = False
    for item in items:
        with suppress(LabelError):  # A missing file is background, and its reader reports others.
            rows = map(str.split, read_text(item.path, encoding).split("\n"))
            lengths = {len(words) for words in rows if words}
            if lengths - {BOX_WORDS}:
                return False
            has_rows = has_rows or bool(lengths)
    return has_rows


def add_masks(config: Config, splits: Splits, folder: str, format: str) -> None:
    for photos in splits:
        pairs = list(_pairs(config, photos, folder, (".png", *SUFFIXES)))
        found = [_item(mask, photo, photos) for mask, photo in pairs if os.path.isfile(mask)]
        if not found:
            _report_no_labels(config, photos, pairs[0][0], folder)
            continue
        config.items.setdefault(format, []).extend(found)
        for mask, photo in pairs:
            if not os.path.isfile(mask):
                message, hint = "has no mask, so Ultralytics skips it", f"Add {mask}."
                config.findings.append(PHOTO_WITHOUT_LABEL.at(photo, message, hint))


def _item(label: str, photo: str, photos: Photos) -> Item:
    path = photo if photo.lower().endswith(READABLE) else None
    key = f"{photos.split}/{stem(os.path.basename(photo))}"
    return Item(label, key, Photo(path=path, is_given=bool(path)), photos.split)


def _pairs(
    config: Config, photos: Photos, folder: str, suffixes: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    """Each photo after its label's path, whether a file is there or not."""
    by_stem: dict[str, list[str]] = {}
    for photo in photos.paths:
        by_stem.setdefault(_label_stem(photo, folder), []).append(photo)
    for name, own in by_stem.items():
        paths = [name + suffix for suffix in suffixes]
        label = next(filter(os.path.isfile, paths), paths[0])
        if own[1:] and os.path.isfile(label):
            place, several = os.path.dirname(own[0]), [os.path.basename(path) for path in own]
            config.findings.append(missing_photo(label, "", place, several, as_warning=True))
        yield label, own[0]
    home = os.path.dirname(_label_stem(os.path.join(photos.source, "photo"), folder))
    if os.path.isdir(photos.source) and os.path.isdir(home):
        names = [n for n in with_suffix(list_files(home), suffixes) if n not in LISTS_OF_NAMES]
        if unused := [join(home, n) for n in names if join(home, stem(n)) not in by_stem]:
            message = (
                f"has {count(len(unused), 'label')} without a photo that Ultralytics reads, which "
                f"it skips in silence: {some(map(os.path.basename, unused))}"
            )
            hint = f"Add the photos to {photos.source} as JPEG or PNG, with the labels' names."
            finding = LABEL_WITHOUT_PHOTO.at(home, message, hint, as_warning=True, files=unused)
            config.findings.append(finding)


def _report_no_labels(config: Config, photos: Photos, first: str, folder: str) -> None:
    if photos.split == "test":  # Many datasets keep those to themselves.
        config.not_checked.append(f"{photos.source}, which has no labels")
        return
    message = f"has no photo with a label (looked for {os.path.abspath(first)})"
    hint = f"{_WHERE.format(folder)} Put the labels there, with their photos' names."
    config.findings.append(NO_SAMPLES.at(photos.source, message, hint))


def check_size(size: Size, log: Log) -> None:
    if 0 < min(size) < _SMALLEST_SIDE:
        message = f"its photo is only {dimensions(size)}, so Ultralytics skips it"
        log.add(SMALL_PHOTO, message, "Enlarge the photo with its label, or leave both out.")


def check_mask(size: Size, log: Log) -> None:
    """Ultralytics reads equal channels, 1 bit and 16 bits as they are meant."""
    check_size(size, log)
    harmless = (masks.REPEATED_CHANNELS.name, masks.WIDE_MASK.name)
    hint = "Add that value to label_mapping, with its class or ignore_label."
    report_unknown_values(log, "label_mapping does not list", hint)
    log.findings = [
        f for f in log.findings if f.rule not in harmless and not masks.is_about_one_bit(f)
    ]
    colors = log.traits.colors if isinstance(log.traits, Traits) else ()
    if colors and all(len(set(color)) == 1 for _, color in colors):
        raster = read_raster(log.item.path, sys.maxsize)  # It has been within the limit before.
        assert raster.colormap is not None
        # It takes the gray levels of a palette that has nothing else, and otherwise the indices.
        if (raster.colormap[:, :3] == raster.colormap[:, :1]).all():
            masks.check_gray_reading(raster, count_values(raster.pixels), log)

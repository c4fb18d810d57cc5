"""bonnetal: where each of its parsers finds the photos and the labels."""

from __future__ import annotations

import os
from typing import NamedTuple

from maskconv.files.listing import join, nothing_found
from maskconv.messages import count
from maskconv.trainers.config import NO_SAMPLES, Config
from maskconv.trainers.lists import read_list, voc_list
from maskconv.trainers.positions import pair_by_position

_SUFFIXES = (".jpg", ".jpeg", ".png")  # In lowercase only.


class Folders(NamedTuple):
    """In the paths, {} stands for the split."""

    photos: str = "{}/img"
    labels: str = "{}/lbl"
    splits: tuple[str, ...] = ("train", "valid")
    photo_suffixes: tuple[str, ...] = _SUFFIXES
    label_suffixes: tuple[str, ...] = _SUFFIXES
    decodes: str = ""  # how the parser gets classes from a label, if not as gray


PARSERS = {
    "persons": Folders(),
    "cityscapes": Folders(
        "leftImg8bit/{}", "gtFine/{}", ("train", "val"), label_suffixes=("_labelTrainIds.png",)
    ),
    "coco": Folders(
        "{}2017", "annotations/panoptic_{}2017_remap", ("train", "val"), (".jpg",), (".png",)
    ),
    "mapillary": Folders(
        "{}/images", "{}/instances", ("training", "validation"), decodes="from their upper byte"
    ),
    # Its parser makes the splits itself.
    "synthia": Folders("RGB", "GT", ("",), (".jpg", ".png"), decodes="by a table of colors"),
}


def add_folders(config: Config, location: str, folders: Folders, masks_as: str, batch: int) -> None:
    if folders.decodes:
        config.not_checked.append(f"the labels' values, which the parser reads {folders.decodes}")
    names = [(folders.photos.format(s), folders.labels.format(s)) for s in folders.splits]
    hint = (
        f"dataset.location must be the folder that holds {', '.join(sum(names, ()))}, with photos "
        f"that end in lowercase {' or '.join(folders.photo_suffixes)}."
    )
    for split, inner in zip(folders.splits, names, strict=True):
        img, lbl = (join(location, name) for name in inner)
        photos = _samples(config, img, folders.photo_suffixes, hint)
        labels = _samples(config, lbl, folders.label_suffixes, hint)
        listed = pair_by_position(config, img, photos, lbl, labels) if photos and labels else []
        if not folders.decodes:
            for one in listed:
                config.add_mask(*one, split, masks_as)
        if split == folders.splits[0]:
            _require_batch(config, lbl, len(labels), batch)


def add_pascal(config: Config, location: str, batch: int) -> None:
    """Its parser reads a palette PNG's indices, and makes 255 the last class, which is void."""
    for split in ("train", "val"):
        path = voc_list(location, split)
        if not os.path.isfile(path):
            hint = "dataset.location must be the folder that holds JPEGImages and ImageSets."
            config.findings.append(NO_SAMPLES.at(path, "does not exist", hint))
            continue
        listed = read_list(config, path, location, voc=True)
        for one in listed:
            config.add_mask(*one, split)
        if split == "train":
            _require_batch(config, path, len(listed), batch)


def _require_batch(config: Config, path: str, total: int, batch: int) -> None:
    if 0 < total < batch:
        message = f"holds {count(total, 'label')}, fewer than one batch of {batch}"
        hint = "Lower train.batch_size, or add samples."
        config.findings.append(NO_SAMPLES.at(path, message, hint))


def _samples(config: Config, folder: str, suffixes: tuple[str, ...], hint: str) -> list[str]:
    """As bonnetal lists them: hidden files too, and no linked folders."""
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    names = sorted(os.path.relpath(path, folder) for path in paths)
    samples = [name for name in names if name.endswith(suffixes)]
    if not os.path.isdir(folder):
        message = f"does not exist (looked for {os.path.abspath(folder)})"
        config.findings.append(NO_SAMPLES.at(folder, message, hint))
    elif not samples:
        (finding,) = nothing_found(folder, "samples", names, hint).findings
        config.findings.append(NO_SAMPLES.take_over(finding))
    return samples

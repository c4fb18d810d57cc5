"""The cases that nnU-Net finds in a dataset's folder, and their splits."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from maskconv.dataset.items import Item, Photo
from maskconv.files.json_text import plain, read_json
from maskconv.files.listing import IMAGE_SUFFIXES, join, with_suffix
from maskconv.files.text import reading
from maskconv.files.yaml_tree import Section
from maskconv.messages import count, some
from maskconv.model import LabelError
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, WRONG_FILE_NAME
from maskconv.rules.twins import PHOTO_IN_TWO_SPLITS
from maskconv.trainers.config import BAD_CONFIG, MISSING_DATA, NO_SAMPLES, Config, as_list

SPLITS = "splits_final.json"

_FOLDS = 5


class Case(NamedTuple):
    label: str
    photos: list[str]  # one file, or one for each channel


def find(config: Config, tree: Section, ending: str) -> dict[str, Case] | None:
    """By name. None if a fault keeps them from being counted."""
    home = os.path.dirname(config.path)
    found = _listed(config, tree, home) if "dataset" in tree else _in_folders(config, home, ending)
    paths = [path for case in (found or {}).values() for path in (case.label, *case.photos)]
    if missing := [path for path in paths if not os.path.isfile(path)]:
        message = f"its cases lack {count(len(missing), 'file')}: {some(missing)}"
        hint = f"Add them, or move those cases out. case_0000{ending} needs the mask case{ending}."
        config.findings.append(MISSING_DATA.at(config.path, message, hint))
    return found


def _listed(config: Config, tree: Section, home: str) -> dict[str, Case] | None:
    found, listed = {}, tree.section("dataset")
    for name in listed:
        case = listed.section(name)
        paths = [case.get("label"), *as_list(case.get("images"))]
        if not paths[1:] or not all(isinstance(path, str) for path in paths):
            hint = 'Write each case as {"label": "a.png", "images": ["a_0000.png"]}.'
            config.report(BAD_CONFIG, listed, name, "has no label, or no images", hint)
            return None
        label, *photos = (os.path.join(home, os.path.expandvars(str(path))) for path in paths)
        found[name] = Case(label, photos)
    return found


def _in_folders(config: Config, home: str, ending: str) -> dict[str, Case] | None:
    images, labels = join(home, "imagesTr"), join(home, "labelsTr")
    if missing := [name for name in (images, labels) if not os.path.isdir(name)]:
        message = f"has no folder {' and no '.join(map(os.path.basename, missing))} beside it"
        hint = "Name the dataset.json that is in nnUNet_raw, beside imagesTr and labelsTr."
        config.findings.append(MISSING_DATA.at(config.path, message, hint))
        return None
    found: dict[str, Case] = {}
    photos = _files_in(images)
    misnamed = []
    for name in photos:
        if match := re.fullmatch(rf"(.+)_[0-9]{{4}}{re.escape(ending)}", name):
            case = found.setdefault(match[1], Case(join(labels, match[1] + ending), []))
            case.photos.append(join(images, name))
        elif name.endswith(ending):
            misnamed.append(name)
    if misnamed:
        message = f"has {count(len(misnamed), 'photo')} without _0000: {some(misnamed)}"
        hint = f"Rename case{ending} to case_0000{ending}. The mask keeps its name."
        config.findings.append(WRONG_FILE_NAME.at(images, message, hint))
        return None
    others = [name for name in with_suffix(photos, IMAGE_SUFFIXES) if not name.endswith(ending)]
    hint = f"nnU-Net reads only photos that end in _0000{ending}, in exactly that letter case."
    hint += f" It skips {some(others, 3)}." if others else ""
    if not found:
        config.findings.append(NO_SAMPLES.at(images, "has no case", hint))
        return None
    names = (name for name in _files_in(labels) if name.endswith(ending))
    if unused := [name for name in names if name.removesuffix(ending) not in found]:
        message = (
            f"has {count(len(unused), 'mask')} without a photo, skipped in silence: {some(unused)}"
        )
        config.findings.append(LABEL_WITHOUT_PHOTO.at(labels, message, hint, as_warning=True))
    return found


def _files_in(folder: str) -> list[str]:
    """Hidden files too, since nnU-Net takes them for cases."""
    with reading(folder), os.scandir(folder) as entries:
        return sorted(entry.name for entry in entries if entry.is_file())


def read_splits(config: Config, names: list[str]) -> dict[str, str]:
    """Each case's split in fold 0."""
    path = join(os.path.dirname(config.path), SPLITS)
    if not os.path.isfile(path):
        if len(names) < _FOLDS:
            message = f"has {count(len(names), 'case')}, too few for nnU-Net's {_FOLDS} folds"
            hint = f"Add cases, or list your own split in {SPLITS}."
            config.findings.append(NO_SAMPLES.at(config.path, message, hint, as_warning=True))
        return {}
    config.files_read += 1
    try:
        folds = _folds(path, config.encoding)
    except LabelError as error:
        config.findings += error.findings
        return {}
    for number, (train, val) in enumerate(folds):
        place = f"fold {number}"
        if unknown := sorted((train | val).difference(names)):
            message = f"names {count(len(unknown), 'case')} that the dataset lacks: {some(unknown)}"
            hint = "Write each case's name without _0000 and without its ending."
            config.findings.append(MISSING_DATA.at(path, message, hint, place))
        if not train or not val:
            message = f"has no case for {'val' if train else 'train'}"
            config.findings.append(NO_SAMPLES.at(path, message, "Give both splits a case.", place))
        if both := sorted(train & val):
            message, hint = f"has {some(both)} in train and val", "Keep each case in one split."
            config.findings.append(PHOTO_IN_TWO_SPLITS.at(path, message, hint, place))
    return dict.fromkeys(folds[0][0], "train") | dict.fromkeys(folds[0][1], "val")


def _folds(path: str, encoding: str) -> list[tuple[set[str], set[str]]]:
    content = plain(read_json(path, encoding), path)
    folds = content if isinstance(content, list) else []
    lists = [f.get(key) if isinstance(f, dict) else None for f in folds for key in ("train", "val")]
    if not lists or not all(isinstance(one, list) for one in lists):
        hint = 'Write it as [{"train": ["a", "b"], "val": ["c"]}].'
        raise BAD_CONFIG.error(path, "is not a list of folds", hint)
    return [(set(map(str, fold["train"])), set(map(str, fold["val"]))) for fold in folds]


def add_masks(config: Config, found: dict[str, Case], splits: dict[str, str]) -> None:
    for name, case in found.items():
        if os.path.isfile(case.label):
            is_whole = all(map(os.path.isfile, case.photos))
            photos = tuple(case.photos) if is_whole else ()
            photo = Photo(path=photos[0], is_given=True) if photos else Photo()
            item = Item(case.label, name, photo, splits.get(name), content=photos)
            config.items.setdefault("index", []).append(item)

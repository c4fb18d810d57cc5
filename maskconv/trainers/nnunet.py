"""nnU-Net 2: its dataset.json, its folder and its error messages."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.files.images import open_image, read_header
from maskconv.files.json_text import plain, read_json
from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    JPEG_SUFFIXES,
    SCAN_SUFFIXES,
    VOLUME_SUFFIXES,
    join,
    with_suffix,
)
from maskconv.files.raster import Storage
from maskconv.files.text import reading
from maskconv.files.volumes.reading import describe, is_volume
from maskconv.files.yaml_tree import Section
from maskconv.formats.writer import (
    Converted,
    Finished,
    Layout,
    PhotoNeeds,
    Writer,
    Writing,
    one_file,
)
from maskconv.messages import count, dimensions, shorten, some
from maskconv.model import IGNORE, LabelError, Rule, Size
from maskconv.options import ENCODING
from maskconv.palette.classes import Classes, add_background
from maskconv.palette.rows import is_background, whole_number
from maskconv.rules import masks
from maskconv.rules.expectation import Loader
from maskconv.rules.log import Log
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, SIZE_MISMATCH, WRONG_FILE_NAME
from maskconv.rules.twins import PHOTO_IN_TWO_SPLITS
from maskconv.trainers import nnunet_volumes
from maskconv.trainers.config import (
    BAD_CONFIG,
    CONFIG_MISMATCH,
    MISSING_DATA,
    NO_SAMPLES,
    Config,
    as_list,
    classes_named,
)
from maskconv.trainers.export import (
    Export,
    full_path,
    has_ignored_pixels,
    text_file,
    typed,
    with_ignore_value,
)
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import Symptom

# nnU-Net's messages, most of them from `--verify_dataset_integrity`.

_CHECK = ("maskconv check --config dataset.json",)


def _symptom(pattern: str, title: str, causes: str) -> Symptom:
    return Symptom(pattern, title, causes, _CHECK)


SYMPTOMS = (
    _symptom(
        r"Unexpected labels found in file|segmentation images contained unexpected labels",
        "A mask holds values that `labels` in dataset.json does not list",
        "If the log says `Found: [0. 255.]`, the masks hold 0 and 255, and nnU-Net needs 0 and 1. "
        "If it lists values such as 128, the masks are color images or palette PNGs, which "
        "nnU-Net reads as colors. nnU-Net does not ignore 255: its ignore value is the number "
        "after the last class.",
    ),
    _symptom(
        r"Background label (?:not declared|must be 0)",
        "dataset.json has no `background` with the value 0",
        'nnU-Net 2 needs names first, as in "labels": {"background": 0, "road": 1}. Version 1 had '
        "the numbers first. The word `background` must be in lowercase.",
    ),
    _symptom(
        r"Labels must be in consecutive order",
        "The values under `labels` in dataset.json have a gap",
        "They must be 0, 1, 2 and so on, in the masks as well. Changing only dataset.json does "
        "not help. `maskconv convert --for nnunet` numbers both.",
    ),
    _symptom(
        r"If you use the ignore label it must have the highest label value",
        "The `ignore` label in dataset.json is not the number after the last class",
        "With the classes 0 to 2 it must be 3, in the masks as well. 255 does not work. If "
        "`ignore` is a real class of yours, give it another name.",
    ),
    _symptom(
        r"Shape mismatch between segmentation and corresponding images",
        "A mask has another shape than its photo",
        "One of the two was resized or rotated: nnU-Net does not apply a photo's EXIF rotation. "
        "If `Shape seg` has an extra small number, the mask has several channels or layers, and "
        "nnU-Net needs one value for each pixel.",
    ),
    _symptom(
        r"(?:Spacing|Origin|Direction) mismatch between segmentation and corresponding images"
        r"|Affine is not the same for image and seg",
        "A volume of labels does not lie on the voxels of its scan",
        "nnU-Net pairs voxels by their numbers, and only warns about the origin and the direction. "
        "It then trains on labels that are flipped or shifted. `maskconv fix` puts them on the "
        "scan's grid.",
    ),
    _symptom(
        r"Unexpected number of modalities",
        "A photo has another number of channels than `channel_names` in dataset.json",
        "A gray photo has one channel, an RGB photo has three, and a PNG with transparency has "
        "four. Every photo needs the same number, and `channel_names` needs an entry for each.",
    ),
    _symptom(
        r"Did not find the expected number of training cases",
        "`numTraining` in dataset.json is not the number of cases in imagesTr",
        "nnU-Net counts the photos whose names end in _0000 and then in `file_ending`, in exactly "
        "that letter case. Validation cases count too. If it found 0, the photos have another "
        "ending, such as .jpg, which nnU-Net cannot read.",
    ),
    _symptom(
        r"not all training cases have a label file in labelsTr",
        "A photo in imagesTr has no mask in labelsTr",
        "The photo case_0000.png needs the mask case.png. If the missing names look cut short, "
        "the photos lack _0000: nnU-Net removes the last five characters of each name.",
    ),
    _symptom(
        r"not all required keys are present in dataset\.json",
        "dataset.json lacks a key",
        "nnU-Net 2 needs `channel_names`, `labels`, `numTraining` and `file_ending`. A file with "
        "`modality` was written for version 1.",
    ),
    _symptom(
        r"There needs to be a (?:imagesTr|labelsTr|dataset\.json) "
        r"|Could not find a dataset with the ID",
        "nnU-Net cannot find the dataset or one of its parts",
        "The folder that the variable nnUNet_raw names must hold a folder such as Dataset001_Name, "
        "with imagesTr, labelsTr and dataset.json in it. `maskconv convert --for nnunet` writes "
        "one.",
    ),
    _symptom(
        r"if region-based training is requested then you need to define regions_class_order",
        "`labels` in dataset.json has lists, and `regions_class_order` is missing",
        "A list makes a region of several values. If your classes do not overlap, give each name "
        "one number. Otherwise list the value that each region gets in a prediction.",
    ),
    _symptom(
        r"Unable to determine a reader for file ending",
        "nnU-Net cannot read the files' format",
        "For 2D photos it reads .png, .bmp and .tif, and not JPEG. Photos and masks must have the "
        "same ending. `maskconv convert --for nnunet` saves both as PNG.",
    ),
    _symptom(
        r"Some images have errors\. Please check text output above",
        "A photo does not fit its mask or dataset.json",
        "The lines that start with `Error:` further up in the log give the reason. Most often "
        "the sizes differ, or a photo has another number of channels than `channel_names`.",
    ),
)


# What nnU-Net's reader of 2D images makes of a case's files.

WRONG_CHANNELS = Rule(
    "wrong-channels",
    "error",
    "A photo has another number of channels than nnU-Net's `channel_names`. A gray photo has one, "
    "an RGB photo has three, and transparency adds one.",
)
PALETTE_READ_AS_COLORS = Rule(
    "palette-read-as-colors",
    "error",
    "A mask is a palette image. It stores indices, but nnU-Net reads its colors: VOC's 1 becomes "
    "(128, 0, 0).",
)

_CONVERT = "`maskconv convert --for nnunet` writes"


def channels_in(path: str) -> int | None:
    """None where the header does not tell. A palette counts as its colors, except in a TIFF."""
    try:
        with open(path, "rb") as file:
            image = open_image(file)
    except (OSError, ValueError, SyntaxError):
        return None
    return 3 if image.mode == "P" and image.format != "TIFF" else len(image.getbands())


def check_case(expected: int | None, size: Size, log: Log) -> None:
    """The item's content is all of its photo files, where it has any."""
    if is_volume(log.item.path):
        _check_scan(expected, log)
        return
    log.findings = [
        f for f in log.findings if f.rule != masks.WIDE_MASK.name and not masks.is_about_one_bit(f)
    ]
    if log.traits and not log.failed and channels_in(log.item.path) == 3:
        message = "is a palette image, and nnU-Net reads its colors in place of its indices"
        log.add(PALETTE_READ_AS_COLORS, message, f"Save it as 8-bit gray. {_CONVERT} such masks.")
    photos: tuple[str, ...] = log.item.content or ()
    for path in photos[1:]:
        if (own := read_header(path).size) != size:
            message = f"is {dimensions(size)}, but {path} is {dimensions(own)}"
            log.add(SIZE_MISMATCH, message, "Give every file of a case one size.")
    each = list(map(channels_in, photos))
    total = sum(filter(None, each))
    if expected and photos and None not in each and total != expected:
        message = (
            f"its photo {' with '.join(photos)} has {count(total, 'channel')}, but channel_names "
            f"has {expected}"
        )
        hint = (
            "If all photos are like this one, give channel_names an entry for each channel. "
            f"Otherwise make them alike. {_CONVERT} such photos."
        )
        log.add(WRONG_CHANNELS, message, hint)


def _check_scan(expected: int | None, log: Log) -> None:
    paths = log.item.photo.paths
    hint = f"{_CONVERT} a file for each channel, and names them all in channel_names."
    if several := [path for path in paths if describe(path).channels > 1]:
        log.add(WRONG_CHANNELS, f"its scan {several[0]} holds several channels in one file", hint)
    elif expected and paths and len(paths) != expected:
        message = f"its scan has {count(len(paths), 'file')}, but channel_names has {expected}"
        log.add(WRONG_CHANNELS, message, hint)


# The cases that nnU-Net finds in a dataset's folder, and their splits.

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
    found = {}
    listed = tree.section("dataset")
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
    images = join(home, "imagesTr")
    labels = join(home, "labelsTr")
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
    others = [
        name
        for name in with_suffix(photos, IMAGE_SUFFIXES + VOLUME_SUFFIXES)
        if not name.endswith(ending)
    ]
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
            message = f"has {some(both)} in train and val"
            hint = "Keep each case in one split."
            config.findings.append(PHOTO_IN_TWO_SPLITS.at(path, message, hint, place))
    return dict.fromkeys(folds[0][0], "train") | dict.fromkeys(folds[0][1], "val")


def _folds(path: str, encoding: str) -> list[tuple[set[str], set[str]]]:
    content = plain(read_json(path, encoding), path)
    folds = content if isinstance(content, list) else []
    lists = [f.get(key) if isinstance(f, dict) else None for f in folds for key in ("train", "val")]
    if not lists or not all(isinstance(own_list, list) for own_list in lists):
        hint = 'Write it as [{"train": ["a", "b"], "val": ["c"]}].'
        raise BAD_CONFIG.error(path, "is not a list of folds", hint)
    return [(set(map(str, fold["train"])), set(map(str, fold["val"]))) for fold in folds]


def add_masks(config: Config, found: dict[str, Case], splits: dict[str, str]) -> None:
    for name, case in found.items():
        if os.path.isfile(case.label):
            is_whole = all(map(os.path.isfile, case.photos))
            photos = tuple(case.photos) if is_whole else ()
            photo = Photo(path=photos[0], is_given=True) if photos else Photo()
            if photos and is_volume(case.label):
                photo = photo._replace(more_paths=photos[1:])
            item = Item(case.label, name, photo, splits.get(name), content=photos)
            config.items.setdefault("index", []).append(item)


# nnU-Net's dataset.json: its labels, its channels and its kind of files.

_READ = (".png", ".bmp", *SCAN_SUFFIXES)
_EXAMPLE = 'Write names first, as in "labels": {"background": 0, "road": 1}.'
_RENUMBER = "Change the masks' values too. `maskconv convert --for nnunet` numbers both."


def recognizes(tree: Section) -> bool:
    keys = ("labels", "channel_names", "numTraining", "file_ending", "modality")
    return sum(key in tree for key in keys) >= 2


def read(config: Config, tree: Section) -> None:
    if "modality" in tree and "channel_names" not in tree:
        message = "is written for nnU-Net 1, and version 2 cannot read it"
        hint = "For version 2, convert it with nnUNetv2_convert_old_nnUNet_dataset."
        config.report(BAD_CONFIG, tree, "modality", message, hint, as_warning=True)
        config.not_checked.append("the labels and files of a dataset for nnU-Net 1")
        return
    config.require(tree, "the file", "channel_names", "labels", "numTraining", "file_ending")
    if not isinstance(tree.get("channel_names"), Section | None):
        hint = 'Write it as {"0": "R", "1": "G", "2": "B"}.'
        config.report(BAD_CONFIG, tree, "channel_names", "channel_names is not a mapping", hint)
    has_classes = tree.get("labels") is not None and _expect_labels(config, tree)
    channels = len(tree.section("channel_names")) or None
    config.expect(loader=Loader(rotates=False, check_item=partial(check_case, channels)))
    ending = _ending(config, tree)
    found = find(config, tree, ending) if ending else None
    if found is None:
        return
    stated = tree.get("numTraining")
    if stated is not None and stated != len(found):
        message = (
            f"numTraining is {shorten(repr(stated), 40)}, but it has {count(len(found), 'case')}"
        )
        hint = f"If none is missing, write {len(found)}. Validation cases count too."
        config.report(CONFIG_MISMATCH, tree, "numTraining", message, hint)
    splits = read_splits(config, list(found))
    if ending not in _READ:
        config.not_checked.append(f"what the {ending} files hold, which maskconv does not read")
    elif has_classes:
        add_masks(config, found, splits)


def _ending(config: Config, tree: Section) -> str | None:
    ending = tree.get("file_ending")
    if ending is None:
        return None
    if not isinstance(ending, str) or not ending.startswith("."):
        hint = 'Write it with its dot, as in ".png".'
    elif ending.lower() in JPEG_SUFFIXES:
        hint = "nnU-Net cannot read JPEG. `maskconv convert --for nnunet` saves the photos as PNG."
    else:
        return ending
    config.report(
        BAD_CONFIG, tree, "file_ending", f"file_ending is {shorten(repr(ending), 40)}", hint
    )
    return None


def _expect_labels(config: Config, tree: Section) -> bool:
    """Whether the classes are clear enough to hold the masks to them."""
    labels = tree.section("labels")

    def refuse(key: str | None, message: str, hint: str) -> bool:
        config.report(BAD_CONFIG, labels, key, message, hint)
        return False

    if "background" not in labels:
        return refuse(None, "labels has no `background`, in lowercase", _EXAMPLE)
    if whole_number(labels["background"]) != 0:
        return refuse("background", "background is not 0", f"nnU-Net needs 0. {_RENUMBER}")
    names: dict[int, str] = {}
    # A list is a region, made of several values. A name for one value alone comes first.
    for name, given in sorted(labels.items(), key=lambda pair: len(as_list(pair[1]))):
        values = [whole_number(value) for value in as_list(given) or [None]]
        if name == "ignore":
            continue
        for value in values:
            if value is None or not 0 <= value < 65536:
                return refuse(name, f"{shorten(name, 60)!r} has no whole number from 0", _EXAMPLE)
            names.setdefault(value, name)
    if missing := [value for value in range(max(names)) if value not in names]:
        return refuse(None, f"labels go up to {max(names)}, but lack {some(missing)}", _RENUMBER)
    ignore = labels.get("ignore")
    if ignore is not None and (type(ignore) is not int or ignore != len(names)):
        message = (
            f"ignore is {shorten(repr(ignore), 40)}, but must be {len(names)}, after the classes"
        )
        return refuse("ignore", message, f"{_RENUMBER} If it is a real class, only rename it.")
    if any(as_list(value)[1:] for value in labels.values()):
        config.require(tree, "a file whose labels are regions", "regions_class_order")
    config.set_num_classes(len(names), tree, "labels")
    classes = classes_named([names[value] for value in range(len(names))], ignore)
    config.expect(ignore_index=ignore, mask_classes=classes)
    return True


# nnU-Net's raw dataset: its cases, dataset.json, and our split as its fold 0.

_ENTRY = "dataset.json"
_FOLDER = "Dataset001_maskconv"
_USUAL_CHANNELS = {1: ("gray",), 3: ("R", "G", "B")}
_LAYOUT = Layout(
    "labelsTr/{key}", "imagesTr/{key}_0000", Layout("labelsTs/{key}", "imagesTs/{key}_0000")
)


def _palette(classes: Classes) -> Classes:
    """nnU-Net neither scores class 0 nor seeks it out for training, so no object may have it."""
    old = classes.background
    if old is None or old == IGNORE:
        rows = tuple(row for row in classes.rows if not is_background(row.name))
        classes = add_background(Classes(rows, IGNORE))  # which leaves the ignore value open
    elif old:
        moved = {old: 0} | {index: index + 1 for index in range(old)}
        rows = tuple(replace(r, index=moved.get(r.index or 0, r.index)) for r in classes.rows)
        classes = replace(classes, rows=rows)
    return with_ignore_value(classes, len(classes))


def _writer(masks: Writer) -> Writer:
    photos = PhotoNeeds(suffixes=(".png",), any_bands=True)
    return replace(masks, layout=_LAYOUT, photos=photos, documents=_documents, finish=_finish)


def _fit(writer: Writer, storage: Storage) -> Writer:
    """Only ordinary colors stay in one file. Its reader would cut deeper ones to 8 bits."""
    names = list(storage.band_names or _USUAL_CHANNELS.get(storage.bands, ()))
    names = names or [f"band_{number + 1}" for number in range(storage.bands)]
    is_rgb = storage.bands == 3 and not storage.is_deep
    ending = ".png" if storage._replace(bands=1).fits_in(".png") else ".tif"
    band_files = 0 if is_rgb else storage.bands
    if ending == ".tif":  # A mask must have the ending of its photo.
        writer = replace(writer, files=one_file(ending))
    return replace(
        writer,
        photos=replace(writer.photos, suffixes=(ending,), rgb=is_rgb, band_files=band_files),
        finish=partial(_with_dataset_file, writer.finish, names, ending, "NaturalImage2DIO"),
    )


def _fit_volumes(writer: Writer, ending: str, channels: Sequence[str], is_sheared: bool) -> Writer:
    reader = "SimpleITKIO"
    if ending == ".tif":
        reader = "Tiff3DIO"
        writer = nnunet_volumes.with_spacing_files(writer)
    elif is_sheared and ending != ".nrrd":  # SimpleITK refuses such a file.
        reader = "NibabelIO"
    return replace(
        writer,
        photos=replace(writer.photos, suffixes=(ending,), band_files=len(channels)),
        finish=partial(_with_dataset_file, writer.finish, list(channels), ending, reader),
    )


def _documents(_: Dataset, __: Writing) -> list[str]:
    return [_ENTRY, SPLITS]


def _finish(converted: Converted, writing: Writing) -> Finished:
    if writing.volume_suffix:
        earlier: list[set[str]] = []
        with suppress(LabelError):
            earlier = [val for _, val in _folds(join(writing.out, SPLITS), ENCODING)]
        folds, notes = nnunet_volumes.folds(converted, earlier, _FOLDS)
        return Finished({SPLITS: text_file([json.dumps(folds, indent=2)])}, notes)
    fold = {
        split: [done.destination.key for done in converted.of_split(split)]
        for split in ("train", "val")
    }
    return Finished({SPLITS: text_file([json.dumps([fold], indent=2)])})


def _with_dataset_file(
    finish: Callable[[Converted, Writing], Finished],
    channels: list[str],
    ending: str,
    reader: str,
    converted: Converted,
    writing: Writing,
) -> Finished:
    """The JSON is in ASCII, since nnU-Net opens it in the locale's encoding."""
    finished = finish(converted, writing)
    if not converted.done:
        return finished
    names = ["background", *(row.name for row in writing.classes.by_index[1:])]
    notes = []
    if "ignore" in names:
        new = "ignore"
        while new in names:
            new += "_"
        names[names.index("ignore")] = new
        notes.append(f"nnU-Net would not learn a class named ignore, so it is named {new}.")
    if has_ignored_pixels(converted, writing):
        names.append("ignore")
    content = {
        "channel_names": dict(enumerate(channels)),
        "labels": {name: index for index, name in enumerate(names)},
        "numTraining": len(converted.done) - len(converted.of_split("test")),
        "file_ending": ending,
        "overwrite_image_reader_writer": reader,
    }
    documents = {**finished.documents, _ENTRY: text_file([json.dumps(content, indent=2)])}
    return finished._replace(documents=documents, notes=[*finished.notes, *notes])


def _start(writing: Writing) -> list[str]:
    home, name = posixpath.split(full_path(writing))
    steps = []
    if not (match := re.match(r"Dataset([0-9]{3})_", name)):
        steps.append(f"nnU-Net finds a dataset by its name, so rename {writing.out} to {_FOLDER}.")
    number = int(match[1]) if match else 1
    return [
        *steps,
        f"Set the environment variable nnUNet_raw to {home}, and set nnUNet_preprocessed and "
        "nnUNet_results to two new folders. To train, run:",
        typed("nnUNetv2_plan_and_preprocess", "-d", number, "--verify_dataset_integrity"),
        typed("nnUNetv2_train", number, "3d_fullres" if writing.volume_suffix else "2d", 0),
    ]


EXPORT = Export(
    format="index",
    writer=_writer,
    entry=_ENTRY,
    start=_start,
    palette=_palette,
    fit=_fit,
    fit_volumes=_fit_volumes,
    default_out=_FOLDER,
)


SUPPORT = TrainerSupport(recognizes, read, SYMPTOMS, languages=("json",), exports=(EXPORT,))

"""Ultralytics: its data.yaml, its folder and its error messages."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from maskconv.dataset.items import Item, Photo
from maskconv.dataset.reach import not_opened
from maskconv.files.images import read_raster
from maskconv.files.listing import join, list_files, stem, with_suffix
from maskconv.files.text import read_text
from maskconv.files.yaml_tree import Section
from maskconv.formats.writer import Converted, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.formats.yolo.listing import NOT_YOLO_POLYGONS, Content
from maskconv.formats.yolo.names import LISTS_OF_NAMES
from maskconv.formats.yolo.rows import BOX_WORDS
from maskconv.formats.yolo.writer import DATA_FILE, data_file, document_names
from maskconv.messages import count, dimensions, shorten, some
from maskconv.model import IGNORE, LabelError, Rule, Size
from maskconv.palette.classes import TOO_MANY_CLASSES
from maskconv.palette.rows import DEFAULT_IGNORE, whole_number
from maskconv.pixels.runs import count_values
from maskconv.rules import masks
from maskconv.rules.expectation import Loader
from maskconv.rules.log import Log
from maskconv.rules.mask_set import Traits
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, PHOTO_WITHOUT_LABEL, missing_photo
from maskconv.trainers.config import (
    BAD_CONFIG,
    CONFIG_MISMATCH,
    MISSING_DATA,
    NO_SAMPLES,
    Config,
    as_list,
    classes_named,
    distinct_names,
    report_unknown_values,
    with_stored_values,
)
from maskconv.trainers.export import Export, full_path, typed
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import Symptom

# Ultralytics' messages. Many are only warnings, after which it trains without the image.

_CHECK = ("maskconv check --config data.yaml",)
_LEFT_OUT = "Ultralytics only warns, and trains without the whole image."
_CACHE = (
    "After you correct the labels, delete the .cache files beside their folders. Older versions "
    "do not notice a change that keeps a file's size."
)
_BOXES = (
    "A row of five numbers is a box, and a segmentation model needs a polygon in every row. The "
    "dataset was probably exported for detection, or some objects were drawn as rectangles. "
    "Export it as polygons, and outline the objects that have only a box."
)


def _symptom(pattern: str, title: str, causes: str, caveat: str = _CACHE) -> Symptom:
    return Symptom(pattern, title, causes, _CHECK, caveat)


# The warnings that name a cause come before the errors that follow from them.
SYMPTOMS = (
    _symptom(
        r"Label class (?P<value>\d+)(?:\.0)? exceeds (?:dataset class count|nc=)",
        "A YOLO label has the class {value}, which `names` in data.yaml does not have",
        "YOLO counts classes from 0, and has no background class. Most likely `names` lacks some "
        "classes, the labels count from 1, or the labeling tool's list still began with its "
        f"example classes. {_LEFT_OUT}",
    ),
    _symptom(
        r"non-normalized or out of bounds coordinate|negative (?:label values|class labels)",
        "A YOLO label has a number outside 0 to 1",
        "Each x must be divided by the photo's width, and each y by its height. Large numbers are "
        "pixels. Numbers a little outside mean that a shape leaves the photo, or that width and "
        f"height were swapped, as happens with a photo that EXIF rotates. {_LEFT_OUT}",
    ),
    _symptom(
        r"labels mix segment and detection rows|Box and segment counts should be equal",
        "Some YOLO rows are boxes, and others are polygons",
        f"{_BOXES} Ultralytics leaves out an image that has both kinds. Where whole files are "
        "boxes, it removes all the polygons of the dataset, or stops.",
    ),
    _symptom(
        r"(?:Segment|Semantic) dataset requires equal numbers of boxes and segments"
        r"|segment dataset incorrectly formatted",
        "The YOLO labels hold boxes, and the model needs polygons",
        _BOXES,
    ),
    _symptom(
        r"cannot reshape array of size \d*[13579] into shape \((?:newaxis, ?)?2\)"
        r"|labels require \d+ columns|non-integer class labels"
        r"|ignoring corrupt image/label: (?:could not convert|setting an array element)",
        "A YOLO row is not a class followed by pairs of x and y",
        "A number is missing or extra, such as a prediction's confidence at the end of the row. "
        f"Or the row has a class name, commas, or a pose's keypoints. {_LEFT_OUT}",
    ),
    _symptom(
        r"mask ids \[[\d, .]*\] are not dataset class ids",
        "A mask holds values that are not classes of data.yaml",
        "A mask must hold 0 to N-1 for the N `names`, or 255 to ignore. The background is one of "
        "those names. Most likely `names` leaves it out, or the masks are color images, which "
        f"Ultralytics reads as gray. {_LEFT_OUT}",
    ),
    _symptom(
        r"mask size \([\d, ]*\) does not match image size",
        "A mask has another size than its photo",
        "One of the two was resized. If width and height are swapped, the photo has an EXIF "
        f"rotation, which Ultralytics applies. {_LEFT_OUT}",
    ),
    _symptom(
        r"ignoring image with missing mask",
        "Ultralytics found no mask for a photo",
        "It replaces the last folder named `images` in the photo's path with `masks_dir`, and "
        f"looks for the same name there. {_LEFT_OUT}",
    ),
    _symptom(
        r"image size \([\d, ]*\) <10 pixels",
        "A photo is less than 10 pixels wide or high",
        f"This is often a thin tile from the edge of a larger photo. {_LEFT_OUT}",
    ),
    _symptom(
        r"ignoring corrupt image(?:/label|/mask| and/or label)",
        "Ultralytics could not read a photo or its label",
        f"The end of that line gives its reason. {_LEFT_OUT}",
    ),
    _symptom(
        r"No labels found in|Labels are missing or empty in|All labels empty in",
        "Ultralytics found no label for any photo",
        "It replaces the last folder named `images` in a photo's path with `labels`, and looks "
        "for the same name there, ending in .txt. Most likely the folders have other names, or "
        "the labels are still JSON files or masks. `maskconv convert --for ultralytics` writes "
        "the folders that it expects.",
    ),
    _symptom(
        r"No valid images found in|not enough values to unpack \(expected 3, got 0\)",
        "Ultralytics left out every image",
        "It leaves out an image whose label has a fault, and here none is left. The lines with "
        "`ignoring corrupt image/label` further up in the log give the reasons. Most often a "
        "class is missing from `names`.",
        "Other programs can give `not enough values to unpack` for other reasons. Look at the "
        "line that the traceback names.",
    ),
    _symptom(
        r"Sizes of tensors must match except in dimension 1\. Expected size \d+ but got size 0\b",
        "A segmentation model got objects without polygons",
        f"Ultralytics 8.0 removes all polygons when some rows are boxes, and then fails. {_BOXES}",
        "Outside Ultralytics this error has other causes. Look at the line that the traceback "
        "names.",
    ),
    _symptom(
        r"images not found.{0,8} missing path|Error loading data from|No images found in",
        "Ultralytics cannot find the photos that data.yaml names",
        "`train` and `val` start at `path`. A relative `path` starts at the working directory, or "
        "at the datasets_dir that `yolo settings` shows, and not at data.yaml. Remove `path` to "
        "make them start at the folder of data.yaml.",
        "",
    ),
    _symptom(
        r"\Wtrain\W and \Wval\W are required in all data YAMLs|\W(?:train|val):\W key missing",
        "data.yaml lacks `train` or `val`",
        "Ultralytics needs both, and an export with one split has only `train`. `maskconv convert "
        "--for ultralytics` splits the data and writes both.",
        "",
    ),
    _symptom(
        r"\Wnames\W length \d+ and \Wnc: ?\d+\W must match|-class dataset requires class indices"
        r"|either \Wnames\W or \Wnc\W are required|\Wnc: .{1,60}must be an integer",
        "The classes in data.yaml are missing or do not agree",
        "List every class under `names`, numbered from 0 without gaps. `nc` can then be removed.",
        "",
    ),
    _symptom(
        r"\.ya?ml \W\w+\W must be (?:str|list|dict)|Expected \Wlabel_mapping\W to be a dict",
        "A setting in data.yaml has the wrong form",
        "Write the classes as in `names: [cat, dog]`, with a space after each colon. Put a "
        "folder's name in quotes if it is a number.",
        "",
    ),
)


# The photos that Ultralytics finds from a data.yaml.

READABLE = (".png", ".bmp", ".tif", ".tiff", ".webp", ".jpg", ".jpeg")
SUFFIXES = (*READABLE, ".avif", ".dng", ".heic", ".heif", ".jp2", ".mpo")


class Photos(NamedTuple):
    """Those of one entry under `train`, `val` or `test`."""

    split: str
    source: str  # a folder or a list file
    paths: list[str]


Splits = list[Photos]


def find_root(config: Config, tree: Section) -> str | None:
    """The folder that the splits start from."""
    path = tree.get("path")
    home = os.path.dirname(config.path)
    if not path:
        return home
    if not isinstance(path, str):
        config.report(BAD_CONFIG, tree, "path", "path is not text", "Put it in quotes.")
        return None
    # The second is where `datasets_dir` leads, unless the user has changed that setting.
    places = [os.path.join(config.root, path), os.path.join(config.root, "datasets", path)]
    if found := next(filter(os.path.isdir, places), None):
        return os.path.normpath(found)
    if tree.get("download"):
        config.not_checked.append("the files, which Ultralytics downloads")
        return None
    hint = "Correct path."
    if not os.path.isabs(path):
        hint = (
            "A relative path starts at the working directory, or at the datasets_dir that `yolo "
            "settings` shows. Give that folder with --root, or write the full path."
        )
    message = f"path leads to {os.path.abspath(places[0])}, which does not exist"
    config.report(MISSING_DATA, tree, "path", message, _home_hint(config, tree) or hint)
    return None


def _home_hint(config: Config, tree: Section) -> str:
    home = os.path.dirname(config.path)
    train = tree.get("train")
    if tree.get("path") and isinstance(train, str) and os.path.exists(_entry(home, train)):
        return "If the data beside this file is meant, remove `path`. Ultralytics then starts here."
    return ""


def _entry(root: str, name: str) -> str:
    """Roboflow writes ../train/images for a folder beside the file, and Ultralytics allows it."""
    path = os.path.normpath(os.path.join(root, name))
    beside = os.path.normpath(os.path.join(root, name.removeprefix("../")))
    return beside if not os.path.exists(path) and os.path.exists(beside) else path


def _followed(path: str) -> str:
    """Ultralytics resolves links, and then looks for the labels beside the real `images`."""
    if not os.path.exists(path):
        return path
    real = os.path.realpath(path)
    if os.path.isfile(path):
        return real if os.path.islink(path) else path
    labels = (_label_stem(os.path.join(folder, "photo"), "labels") for folder in (path, real))
    return real if len(set(map(os.path.realpath, labels))) > 1 else path


def by_split(config: Config, tree: Section, root: str) -> Splits:
    splits = []
    for split in ("train", "val", "test"):
        given = tree.get(split)
        for name in as_list(given):
            if not isinstance(name, str):
                message = f"{split} has {shorten(repr(name), 60)}"
                config.report(BAD_CONFIG, tree, split, message, "Name a folder or a list file.")
                continue
            if not name:
                continue
            path = os.path.join(root, name) if isinstance(given, list) else _entry(root, name)
            path = _followed(path)
            is_optional = split == "test"  # Training never opens it.
            if not os.path.exists(path):
                message = f"{split} leads to {os.path.abspath(path)}, which does not exist"
                hint = _home_hint(config, tree) or f"Correct {split}."
                config.report(MISSING_DATA, tree, split, message, hint, as_warning=is_optional)
            elif paths := _photos_in(config, root, path, is_optional):
                splits.append(Photos(split, path, paths))
    return splits


def _listed_in(config: Config, root: str, path: str) -> tuple[list[str], list[str]]:
    """The paths in a list file, and its lines that lead out of the dataset."""
    config.files_read += 1
    home = os.path.dirname(path)
    reach = config.reach(root, home)
    listed = []
    outside = []
    for line in read_text(path, config.encoding).strip().splitlines():
        if photo := reach.follow(home if line.startswith("./") else config.root, line):
            listed.append(photo)
        else:
            outside.append(line)
    return listed, outside


def _photos_in(config: Config, root: str, path: str, is_optional: bool) -> list[str]:
    try:
        if os.path.isdir(path):
            listed = [join(path, name) for name in list_files(path)]
        else:
            listed, outside = _listed_in(config, root, path)
            if outside:
                config.findings.append(not_opened(path, outside))
                if not listed:
                    return []
    except LabelError as error:
        config.findings += error.findings
        return []
    photos = [os.path.normpath(photo) for photo in with_suffix(listed, SUFFIXES)]
    found = list(filter(os.path.isfile, photos))
    if not photos:
        hint = f"Ultralytics reads files that end in {some(READABLE, 7)}, and a few others."
        config.findings.append(NO_SAMPLES.at(path, "has no photos", hint, as_warning=is_optional))
    elif missing := sorted(set(photos) - set(found)):
        message = (
            f"names {count(len(missing), 'photo')} that cannot be found, and would be skipped: "
            f"{some(map(os.path.abspath, missing), 3)}"
        )
        hint = (
            "A name that begins with ./ starts at this file. Other relative names start at the "
            "working directory, which --root gives."
        )
        as_warning = is_optional or bool(found)
        config.findings.append(MISSING_DATA.at(path, message, hint, as_warning=as_warning))
    return found


# The label that Ultralytics takes for each photo, and what it makes of one.

SMALL_PHOTO = Rule(
    "small-photo",
    "error",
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
                message = "has no mask, so Ultralytics skips it"
                hint = f"Add {mask}."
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
            place = os.path.dirname(own[0])
            several = [os.path.basename(path) for path in own]
            config.findings.append(missing_photo(label, "", place, several, as_warning=False))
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
    hint += " If `images` is a link, that is beside the folder that it leads to."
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


# Ultralytics' data.yaml: its classes, and which labels it trains on.

_OTHER_TASKS = {"kpt_shape": "poses", "depth_scale": "depth maps"}


def recognizes(tree: Section) -> bool:
    """A model's file has `nc` too, and no splits."""
    has_data = any(isinstance(tree.get(key), str | list) for key in ("train", "val", "path"))
    has_both = all(isinstance(tree.get(key), str | list) for key in ("train", "val"))
    return has_both or (has_data and ("names" in tree or "nc" in tree))


def read(config: Config, tree: Section) -> None:
    for key in [key for key, value in tree.items() if value == "None"]:
        tree[key] = None
    if "val" not in tree and "validation" in tree:
        tree["val"], tree.places["val"] = tree["validation"], tree.where("validation")
    if missing := [split for split in ("train", "val") if not tree.get(split)]:
        hint = (
            "Ultralytics needs photos for both `train` and `val`. `maskconv convert --for "
            "ultralytics` writes a copy that is split into the two."
        )
        config.report(BAD_CONFIG, tree, None, f"has no {' and no '.join(missing)}", hint)
    names = _names(config, tree)
    if other := [what for key, what in _OTHER_TASKS.items() if key in tree]:
        config.not_checked.append(f"the labels, which are {other[0]}")
        return
    root = find_root(config, tree)
    if root is None or names is None:
        return
    splits = by_split(config, tree, root)
    has_masks = os.path.isdir(os.path.join(root, "masks"))
    if tree.get("masks_dir") or (has_masks and not has_polygons(splits)):
        _expect_masks(config, tree, splits, names)
        return
    if has_masks:
        config.not_checked.append(
            "the folder `masks`, which semantic training takes in place of the polygons. To "
            "check it, add `masks_dir: masks`"
        )
    objects = distinct_names(names, has_background=False)
    config.expect(
        given_classes=classes_named(["background", *objects], None),
        loader=Loader(rotates=True, decoder="opencv", check_item=check_size),
    )
    add_polygons(config, splits, tuple(objects))


def _names(config: Config, tree: Section) -> list[object] | None:
    def refuse(key: str | None, message: str) -> None:
        hint = "List every class under `names`, numbered from 0 without gaps."
        config.report(BAD_CONFIG, tree, key, message, hint)

    names = tree.get("names")
    total = whole_number(tree.get("nc"))
    if "nc" in tree and (total is None or not 0 < total <= 65536):
        message = f"nc is {shorten(repr(tree['nc']), 60)}"
        config.report(BAD_CONFIG, tree, "nc", message, "Write the number of classes.")
        total = None
    if isinstance(names, Section):
        numbered = {whole_number(key): name for key, name in names.items()}
        if missing := [n for n in range(len(names)) if n not in numbered]:
            refuse("names", f"names has {count(len(names), 'class')}, but no class {some(missing)}")
            return None
        names = [numbered[number] for number in range(len(names))]
    if names is None and total:
        names = [f"class_{number}" for number in range(total)]
    if not isinstance(names, list) or not names:
        if "names" in tree:
            refuse("names", "names is not a list of classes")
        elif "nc" not in tree:
            refuse(None, "the file has no names")
        return None
    if total not in (None, len(names)):
        message = f"nc is {total}, but names has {count(len(names), 'class')}"
        config.report(CONFIG_MISMATCH, tree, "nc", message, "If names is complete, remove nc.")
    config.set_num_classes(len(names), tree, "names" if "names" in tree else "nc")
    return names


def _expect_masks(config: Config, tree: Section, splits: Splits, names: list[object]) -> None:
    if len(names) > DEFAULT_IGNORE:
        message = f"names has {len(names):,} classes, and a mask holds at most 255"
        config.report(TOO_MANY_CLASSES, tree, "names", message, "Merge some of them.")
        return
    if len(names) == 1:
        config.notes.append(
            "With one name, a mask holds 0 for the background and 1 for that class."
        )
        names = ["background", *names]
    classes = classes_named(names, DEFAULT_IGNORE)
    mapping = _label_mapping(config, tree, len(classes))
    if mapping is None:
        return
    if mapping:
        unchanged = {index: index for index in range(len(classes))}
        classes = with_stored_values(classes, unchanged | mapping)
    config.expect(
        num_classes=len(classes),
        ignore_index=DEFAULT_IGNORE,
        mask_classes=classes,
        loader=Loader(rotates=True, decoder="opencv", check_item=check_mask),
    )
    folder = str(tree.get("masks_dir") or "masks")
    add_masks(config, splits, folder, "ids" if mapping else "index")


def _label_mapping(config: Config, tree: Section, total: int) -> dict[int, int] | None:
    """Each stored value that it changes, with its index or IGNORE. None if it is faulty."""
    hint = f"Map each stored value to a class from 0 to {total - 1}, or to ignore_label."
    if not isinstance(tree.get("label_mapping"), Section | None):
        config.report(BAD_CONFIG, tree, "label_mapping", "label_mapping is not a mapping", hint)
        return None
    section = tree.section("label_mapping")
    mapping = {}
    for key, target in section.items():
        value = whole_number(key)
        index = DEFAULT_IGNORE if target in (None, "ignore_label") else whole_number(target)
        if value is None or index is None or not (0 <= index < total or index == DEFAULT_IGNORE):
            message = shorten(f"label_mapping turns {key} into {target}", 100)
            config.report(BAD_CONFIG, section, key, message, hint)
            return None
        if 0 <= value < 256:
            mapping[value] = IGNORE if index == DEFAULT_IGNORE else index
    return mapping


# Ultralytics' folder: photos, data.yaml, and either polygons or semantic masks.

_PHOTOS = PhotoNeeds(suffixes=(".png", ".jpg", ".bmp", ".webp"))


def _polygon_writer(yolo: Writer) -> Writer:
    return replace(yolo, photos=_PHOTOS)


def _mask_writer(masks: Writer) -> Writer:
    layout = Layout(label="masks/{split}/{key}", photo="images/{split}/{key}")
    return replace(
        masks,
        layout=layout,
        photos=_PHOTOS,
        documents=document_names,
        finish=_finish,
        caches=("masks/{split}.cache",),
    )


def _finish(_: Converted, writing: Writing) -> Finished:
    names = [row.name for row in writing.classes.by_index]
    return Finished({DATA_FILE: [data_file(writing.splits, names, masks_dir="masks")]})


def _start(task: str, model: str, writing: Writing) -> list[str]:
    data = full_path(writing, DATA_FILE)
    return ["To train, run:", typed("yolo", task, "train", f"data={data}", f"model={model}")]


_export = partial(Export, entry=DATA_FILE, opens_any_letters=True)
POLYGONS = _export(
    format="yolo", writer=_polygon_writer, start=partial(_start, "segment", "yolo11n-seg.pt")
)
MASKS = _export(
    format="index", writer=_mask_writer, start=partial(_start, "semantic", "yolo26n-sem.pt")
)


SUPPORT = TrainerSupport(recognizes, read, SYMPTOMS, exports=(POLYGONS, MASKS))

"""detectron2: what a YAML config or a training script expects, and the files that it names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from maskconv.files.listing import IMAGE_SUFFIXES, join, stem, with_suffix
from maskconv.files.text import read_bytes, reading
from maskconv.files.yaml_tree import Place, Section
from maskconv.formats.coco.listing import files_of
from maskconv.formats.coco.structure import about
from maskconv.formats.review import Counted, Review
from maskconv.messages import count, some
from maskconv.model import LabelError, Rule
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.rules.expectation import Loader
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, unlabeled_photos
from maskconv.trainers.config import (
    BAD_CONFIG,
    NO_SAMPLES,
    SKIPPED_PHOTO,
    Config,
    LabelFile,
    classes_named,
    place_of,
)
from maskconv.trainers.detectron2.script import from_script, from_yaml, read_script
from maskconv.trainers.lists import pair_by_position
from maskconv.trainers.python_config.values import UNKNOWN, Settings

INSTEAD_OF_RLE = (
    'Set cfg.INPUT.MASK_FORMAT = "bitmask", which reads polygons and RLE. A mapper of your own '
    'must also pass mask_format="bitmask" to annotations_to_instances. The file can stay as it is.'
)


# The datasets behind the names in a config, and their files.


def registered_nearby(config: Config) -> dict[Any, Settings]:
    """A YAML file only names its datasets. Scripts beside it or in the root may register them."""
    datasets: dict[Any, Settings] = {}
    for folder in dict.fromkeys([config.root or ".", os.path.dirname(config.path) or "."]):
        for name in with_suffix(_names_in(folder), (".py",)):
            path = os.path.join(folder, name)
            try:
                if re.search(rb"register_coco_instances|DatasetCatalog", read_bytes(path)):
                    datasets |= read_script(path, config.encoding).datasets
            except LabelError:
                config.not_checked.append(f"the datasets in {path}, which could not be read")
    return datasets


def built_in(name: str, place: Place) -> Settings | None:
    if not (match := re.fullmatch(r"coco_(2014|2017)_(train|val)", name)):
        return None
    root = os.path.join(os.path.expanduser(os.getenv("DETECTRON2_DATASETS", "datasets")), "coco")
    part = match[2] + match[1]
    arguments = Settings(place)
    arguments["json_file"] = os.path.join(root, "annotations", f"instances_{part}.json")
    arguments["image_root"] = os.path.join(root, part)
    return arguments


def is_semantic(arguments: Settings) -> bool:
    return bool(arguments.get("function") == "load_sem_seg")


def is_panoptic(arguments: Settings) -> bool:
    return bool(arguments.get("function") == "load_coco_panoptic_json")


def add_files(config: Config, name: str, arguments: Settings, split: str | None) -> None:
    labels = "gt_root" if is_semantic(arguments) else "json_file"
    endings = [arguments.get("gt_ext", "png"), arguments.get("image_ext", "jpg")]
    needed = [arguments.get(labels), arguments.get("image_root")]
    if is_semantic(arguments):
        needed += endings
    if not all(isinstance(value, str) for value in needed):
        config.not_checked.append(f"the files of {name}, whose paths only running would tell")
        return
    path = config.existing(arguments, labels)
    photos = config.existing(arguments, "image_root", arguments["image_root"] or ".")
    if is_semantic(arguments):
        if path and photos:
            _add_masks(config, path, photos, endings[0], endings[1], split or "train")
    elif path and all(file.path != path for file in config.label_files):
        where = f"the photos' folder where {name} is registered"
        kind = "panoptic" if is_panoptic(arguments) else "coco"
        config.label_files.append(LabelFile(kind, path, split, photos, photo_settings=where))


def _names_in(folder: str) -> list[str]:
    """In the order of detectron2, which sorts them without their endings."""
    if not os.path.isdir(folder):
        return []
    with reading(folder):
        return sorted(os.listdir(folder), key=lambda name: os.path.splitext(name)[0])


def _add_masks(
    config: Config, folder: str, photo_folder: str, mask_end: str, photo_end: str, split: str
) -> None:
    masks = [name for name in _names_in(folder) if name.endswith(mask_end)]
    beside = _names_in(photo_folder)
    photos = [name for name in beside if name.endswith(photo_end)]
    for where, names, end in ((folder, masks, mask_end), (photo_folder, photos, photo_end)):
        if not names:
            hint = "load_sem_seg looks in no subfolder. Correct the folder, gt_ext or image_ext."
            config.findings.append(NO_SAMPLES.at(where, f"has no names that end in {end!r}", hint))
            return
    others = [name for name in with_suffix(beside, IMAGE_SUFFIXES) if not name.endswith(photo_end)]
    if others and folder != photo_folder:
        message = f"detectron2 takes only names that end in {photo_end!r}, and skips {some(others)}"
        hint = "Give all photos the same ending."
        unused = set(map(stem, masks)) - set(map(stem, photos))
        is_harmless = unused.isdisjoint(map(stem, others))
        config.findings.append(
            SKIPPED_PHOTO.at(photo_folder, message, hint, as_warning=is_harmless)
        )

    if len(masks) == len(photos):
        for entry in pair_by_position(config, photo_folder, photos, folder, masks):
            config.add_mask(entry.label, entry.key, entry.photo, split)
        return
    by_stem = {stem(name): name for name in photos}
    pairs = [(by_stem[stem(mask)], mask) for mask in masks if stem(mask) in by_stem]
    if not pairs:
        message = f"has {count(len(masks), 'mask')} for {count(len(photos), 'photo')}"
        hint = "detectron2 then pairs them by name, and no name is shared. Name them alike."
        config.findings.append(NO_SAMPLES.at(folder, message, hint))
    else:
        labeled = set(map(stem, masks))
        alone = (join(photo_folder, name) for name in photos if stem(name) not in labeled)
        config.findings += unlabeled_photos(alone)
        if spare := [mask for mask in masks if stem(mask) not in by_stem]:
            message = f"has {count(len(spare), 'mask')} without a photo: {some(spare)}"
            hint = "detectron2 leaves them out. Add their photos, or correct the names."
            config.findings.append(LABEL_WITHOUT_PHOTO.at(folder, message, hint, as_warning=True))
    for photo, mask in pairs:
        config.add_mask(join(folder, mask), stem(mask), join(photo_folder, photo), split)


# What a YAML config or a training script expects of its data.

IGNORE_REFUSED = Rule(
    "ignore-refused",
    "error",
    "An annotation is marked `ignore`, and detectron2 stops at any such annotation. It leaves out "
    "those marked `iscrowd`.",
)

_IMPORT = re.compile(rb"\b(?:from|import) +detectron2\b")
_SECTIONS = ("MODEL", "DATASETS", "SOLVER", "INPUT")
_LAZY_PARTS = {"dataloader", "model", "train"}
# Each architecture's setting for the number of classes, and its default.
_BOX_CLASSES = ("MODEL.ROI_HEADS.NUM_CLASSES", 80)
_CLASSES = {
    "GeneralizedRCNN": _BOX_CLASSES,
    "PanopticFPN": _BOX_CLASSES,
    "RetinaNet": ("MODEL.RETINANET.NUM_CLASSES", 80),
}
_PIXEL_CLASSES = ("MODEL.SEM_SEG_HEAD.NUM_CLASSES", 54)


def recognizes(tree: Section) -> bool:
    if isinstance(tree, Settings):
        return tree.keys() >= _LAZY_PARTS or bool(_IMPORT.search(read_bytes(tree.place[0])))
    # PaddleDetection's `_BASE_` is a list.
    return any(isinstance(tree.get(key), Section) for key in _SECTIONS) or (
        isinstance(tree.get("_BASE_"), str) and tree["_BASE_"].endswith(".yaml")
    )


def read(config: Config, tree: Section) -> None:
    own: dict[Any, Settings] = {}
    pixel_classes: dict[Any, tuple[Any, ...]] = {}
    if isinstance(tree, Settings):
        script = read_script(config.path, config.encoding)
        if not script.datasets and not script.changes:
            config.not_checked.append(
                "anything in this file, since it neither registers a dataset nor sets `cfg` in a "
                "way that can be read. A LazyConfig is known only when it runs"
            )
            return
        settings = from_script(config, script)
        own = script.datasets
        pixel_classes = script.pixel_classes
    else:
        settings = from_yaml(config, tree)
    datasets = list(_datasets(config, settings, own))
    architecture = settings.get("MODEL.META_ARCHITECTURE", "GeneralizedRCNN")
    trains_on_masks = bool(datasets) and is_semantic(datasets[0][1])
    for name, arguments, split in datasets:
        if is_semantic(arguments) == trains_on_masks:
            add_files(config, name, arguments, split)
        else:
            config.not_checked.append(f"the files of {name}, which holds another kind of labels")
    if trains_on_masks or architecture == "SemanticSegmentor":
        _expect_masks(config, settings)
        _expect_names(config, pixel_classes.get(datasets[0][0], ()) if datasets else ())
    elif any(is_panoptic(arguments) for _, arguments, _ in datasets):
        config.expect(loader=Loader(rotates=True, decoder="pillow"))
        config.not_checked.append("the number of classes, which panoptic models count differently")
        config.reviews["panoptic"] = _review_panoptic
    else:
        _expect_objects(config, settings, architecture)
    config.not_checked.append(
        "settings on the command line, the mapper, the solver and the weights"
    )


def _datasets(
    config: Config, settings: Settings, own: dict[Any, Settings]
) -> Iterator[tuple[str, Settings, str | None]]:
    """Each one's name, the arguments that it was registered with, and its split."""
    if not isinstance(settings.get("DATASETS.TRAIN"), str | list | tuple):
        if not own:
            config.not_checked.append("the data, since DATASETS.TRAIN names none that is known")
        yield from ((str(name), arguments, None) for name, arguments in own.items())
        return
    known = None
    for key, split in (("DATASETS.TRAIN", "train"), ("DATASETS.TEST", "val")):
        names = settings.get(key, ())
        if isinstance(names, str):
            hint = f"For one dataset, add a comma: `{(names,)!r}`."
            config.report(BAD_CONFIG, settings, key, f"{key} is text, and not a list", hint)
        for name in map(str, names if isinstance(names, list | tuple) else [names]):
            arguments = own.get(name) or built_in(name, settings.where(key))
            if arguments is None:
                known = registered_nearby(config) if known is None else known
                arguments = known.get(name)
            if arguments is None:
                config.not_checked.append(
                    f"the files of {name}. If your script registers it, give --config that "
                    "script, or give its folder with --root"
                )
            else:
                yield name, arguments, split


def _expect_classes(config: Config, settings: Settings, key: str, default: int) -> None:
    if settings.get(key) is UNKNOWN:
        config.not_checked.append(f"the number of classes, {key}")
        return
    where = f" in {place_of(settings, key)}" if key in settings else ""
    config.expect(num_classes=config.number(settings, key, default) or None)
    config.expect(setting=f", as {key}{where}")


def _expect_masks(config: Config, settings: Settings) -> None:
    _expect_classes(config, settings, *_PIXEL_CLASSES)
    ignore = settings.get("MODEL.SEM_SEG_HEAD.IGNORE_VALUE")
    config.expect(
        ignore_index=ignore if type(ignore) is int else DEFAULT_IGNORE,
        loader=Loader(rotates=True, decoder="pillow", reads_gray=True),
    )


def _expect_names(config: Config, names: tuple[Any, ...]) -> None:
    """The model is made without them, so they count only where they fit it."""
    expected = config.expected
    if len(names) == expected.num_classes and UNKNOWN not in names:
        classes = classes_named(names, expected.ignore_index)
        if classes.ignore_index == expected.ignore_index:
            config.expect(mask_classes=classes)


def _expect_objects(config: Config, settings: Settings, architecture: Any) -> None:
    if architecture is UNKNOWN:
        stated = [name for name, (key, _) in _CLASSES.items() if key in settings]
        architecture = stated[0] if stated else "GeneralizedRCNN"
    if str(architecture) in _CLASSES:
        _expect_classes(config, settings, *_CLASSES[architecture])
    else:
        config.not_checked.append(f"the number of classes of {architecture}")
    masks_on = settings.get("MODEL.MASK_ON", False)
    reads_only_polygons = settings.get("INPUT.MASK_FORMAT", "polygon") == "polygon"
    loader = Loader(
        decoder="pillow",
        rotates=True,
        by_position=True,
        sorts_ids=True,
        instead_of_rle=INSTEAD_OF_RLE if masks_on is True and reads_only_polygons else "",
    )
    if masks_on is not UNKNOWN:
        loader = replace(loader, masks="required" if masks_on else "unused")
    config.expect(loader=loader)
    config.reviews["coco"] = _review


def _review(counted: Counted, review: Review) -> Review:
    own = []
    for file in files_of(counted.dataset):
        if heads := [head for head in file.heads if head.ignore]:
            hint = "Set `ignore` to 0. If training should leave the object out, set `iscrowd` to 1."
            own.append(about(IGNORE_REFUSED, file, heads, "is marked `ignore`", hint))
    return review._replace(findings=[*own, *review.findings])


def _review_panoptic(counted: Counted, review: Review) -> Review:
    with_images = {item.path for item in counted.dataset.items}
    own = [
        NO_SAMPLES.at(path, "has no images, and detectron2 stops on that", "Give it some.")
        for path in counted.dataset.other_files
        if path not in with_images
    ]
    return review._replace(findings=[*own, *review.findings])

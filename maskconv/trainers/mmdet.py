"""MMDetection: its configs, its folder and its error messages."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from maskconv.files.json_text import decode
from maskconv.files.yaml_tree import Section
from maskconv.formats.coco import categories
from maskconv.formats.coco.file import CocoFile, as_id
from maskconv.formats.coco.file import Head as CocoHead
from maskconv.formats.coco.listing import files_of
from maskconv.formats.coco.reader import is_box
from maskconv.formats.coco.structure import DROPPED_ANNOTATION, about
from maskconv.formats.review import Counted, Review
from maskconv.formats.writer import Writing
from maskconv.messages import count, near_match, some
from maskconv.model import Finding, Rule, Size
from maskconv.palette.presets import PRESETS
from maskconv.rules.classes import CLASS_MISSING_FROM_SPLIT
from maskconv.rules.expectation import Loader
from maskconv.trainers.config import CONFIG_MISMATCH, MISSING_DATA, NO_SAMPLES, Config, LabelFile
from maskconv.trainers.export import PHOTOS, Export, class_indices, coco_file, coco_writer
from maskconv.trainers.mmengine import (
    ENTRY,
    TRAIN_CONFIG,
    DatasetClass,
    DatasetClasses,
    DatasetSettings,
    Head,
    all_dicts,
    check_heads,
    check_same_names,
    check_variables,
    class_count,
    class_names,
    config_head,
    data_path,
    datasets_in,
    decoder_of,
    dicts_in,
    drop_repeats,
    is_for,
    split_for_testing,
    start,
    unknown,
)
from maskconv.trainers.python_config.values import UNKNOWN, Settings
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import CHECK_COCO, Symptom

# mmdet's error messages. MMEngine gives the first two for mmseg too.

_CHECK = ("maskconv check --config CONFIG.py",)

SYMPTOMS = (
    Symptom(
        r"need at least one array to concatenate",
        "The dataset is empty: the loader left out every image",
        "In mmdet, no name in `classes` is a category of the COCO file. Without "
        "metainfo=dict(classes=(...)) it looks for COCO's own 80 names. Or every image is under "
        "32 pixels, which filter_cfg leaves out. In mmseg, no photo ends in img_suffix, in which "
        "upper and lower case differ, or the photos' folder is wrong.",
        _CHECK,
        "NumPy gives this message for any empty list. If the traceback does not pass through a "
        "dataset or a sampler, the cause is elsewhere.",
    ),
    Symptom(
        r"Duplicate key is not allowed among bases",
        "Two files in `_base_` set the same thing",
        "A whole config of mmseg or mmdet already has a dataset, so it cannot stand beside your "
        "dataset.py. Take the model from configs/_base_/models, as the train_config.py of "
        "`maskconv convert --for` does. The labels are not the cause.",
        _CHECK,
    ),
    Symptom(
        r"does not matches the length of \W?classes",
        "A head's num_classes is not the number of the dataset's classes",
        "If the dataset has 80, it still has COCO's names: give the train, val and test datasets "
        "metainfo=dict(classes=(...)), or classes=(...) in mmdet 2. Otherwise set num_classes in "
        "every box head and mask head. It counts no background.",
        _CHECK,
    ),
    Symptom(
        r"should be a tuple of str\W* ?Add comma",
        "`classes` is text, and not a list of names",
        "In Python, ('cat') is only the text. For one class, write ('cat',) with a comma.",
        _CHECK,
    ),
    Symptom(
        r"KeyError: \Wmask\W",
        "An annotation has no mask, and the model needs one",
        "mmdet fails like this when with_mask=True meets an annotation whose `segmentation` is "
        "empty or missing. Outline those objects, or train a model that needs only boxes.",
        (*_CHECK, CHECK_COCO),
        "Other code gives this error too, for any dict without the key `mask`.",
    ),
)


# mmdet chooses a file's categories by name, and then numbers them by their place in the file.

CLASS_ORDER = Rule(
    "class-order",
    "error",
    "mmdet numbers the classes by their place in the COCO file, but names them by their place in "
    "`classes`. In another order, training runs, and every prediction gets another class's name.",
)
CLASS_NOT_IN_FILE = Rule(
    "class-not-in-file",
    "error",
    "A name in mmdet's `classes` is not a category of the COCO file. Names must match exactly. "
    "The objects that were meant are dropped, and later classes move up by one. This is only a "
    "warning if neither happens.",
)


class Loaded(NamedTuple):
    """The dataset that reads a file."""

    dataset: DatasetSettings
    kind: DatasetClass
    names: Sequence[str]


@dataclass(frozen=True)
class CocoReview:
    loaded: Mapping[str, Loaded]  # by the file's path

    def __call__(self, counted: Counted, review: Review) -> Review:
        files = files_of(counted.dataset)
        own = []
        for file in files:
            loaded = self.loaded[file.path]
            own += [*_check_names(file, loaded), *_check_left_out(file, loaded)]
        if not files:
            return review
        chosen = [_chosen(file, self.loaded[file.path].names) for file in files]
        # A category that `classes` does not name takes no class slot.
        dropped = {categories.UNUSED_CATEGORY.name}
        if all(names == chosen[0] for names in chosen):
            dropped.add(categories.SPLITS_DIFFER.name)
        if len(chosen[0]) < len(files[0].categories):
            dropped.add(CLASS_MISSING_FROM_SPLIT.name)
        names = self.loaded[files[0].path].names
        ids = {category.id for category in files[0].categories if category.name in names}
        rows = [row for row in review.classes if row.id in ids] or review.classes
        return review._replace(
            findings=[*own, *(f for f in review.findings if f.rule not in dropped)],
            classes=tuple(replace(row, index=index) for index, row in enumerate(rows)),
            num_classes=len(names) if list(names) == chosen[0] else None,
        )


def _chosen(file: CocoFile, names: Sequence[str]) -> list[str]:
    return [str(category.name) for category in file.categories if category.name in names]


def _check_names(file: CocoFile, loaded: Loaded) -> Iterator[Finding]:
    dataset = loaded.dataset
    names = list(loaded.names)
    path, line = dataset.class_holder.where("classes")
    chosen = _chosen(file, names)
    left_out = [c for c in file.categories if c.name not in names and c.id in file.used_ids]
    others = [str(category.name) for category in left_out]
    missing = [name for name in names if name not in chosen]
    in_order = [str(c.name) for c in file.categories if c.name in names or c in left_out]
    write = f"write {dataset.how_to_name_classes(in_order if len(in_order) <= 30 else None)}"
    write += " in the train, val and test datasets, in the file's order"
    is_harmless = bool(chosen) and not others and chosen == names[: len(chosen)]
    if missing and "classes" not in dataset.class_holder:
        message = (
            f"{dataset.name} names no classes, so mmdet looks for the {len(names)} of "
            f"{dataset.kind} in {file.path}, and finds {len(chosen) or 'none'}"
        )
        hint = f"To use your own classes, {write}.{loaded.kind.if_edited('mmdet')}"
        yield CLASS_NOT_IN_FILE.at(path, message, hint, line, as_warning=is_harmless)
    elif missing:
        message = f"classes has {some(map(repr, missing))}, which {file.path} does not list"
        hint = f"{near_match(missing[0], others)}To use the file's classes, {write}."
        yield CLASS_NOT_IN_FILE.at(path, message, hint, line, as_warning=is_harmless)
    elif twice := [name for name in names if chosen.count(name) > 1]:
        message = f"lists {some(map(repr, twice))} twice, and mmdet gives each entry a class"
        hint = "Keep one entry for each name. `maskconv convert --for mmdet` writes such a file."
        yield CLASS_ORDER.at(file.path, message, hint, "categories")
    elif chosen != names:
        wrong = next(n for n, name in enumerate(names) if chosen[n : n + 1] != [name])
        actual = repr(chosen[wrong]) if wrong < len(chosen) else "missing"
        message = f"class {wrong} is {names[wrong]!r} here, but {actual} in {file.path}"
        hint = (
            f"If all splits list their categories alike, write "
            f"{dataset.how_to_name_classes(chosen if len(chosen) <= 30 else None)}, in the file's "
            "order. A model that is already trained keeps working."
        )
        yield CLASS_ORDER.at(path, message, hint, line)
    if left_out and not missing:
        ids = {category.id for category in left_out}
        heads = [head for head in file.heads if as_id(head.category_id) in ids]
        what = f"is left out, since classes does not name {some(map(repr, others))}"
        hint = f"If that is not what you mean, {write}, and raise num_classes."
        yield about(DROPPED_ANNOTATION, file, heads, what, hint, as_warning=True)


def _check_left_out(file: CocoFile, loaded: Loaded) -> Iterator[Finding]:
    dataset = loaded.dataset
    sizes = {as_id(image.id): image.size for image in file.images}
    if heads := [h for h in file.heads if _has_no_room(file, h, sizes.get(as_id(h.image_id)))]:
        what = "has a box that is under one pixel wide or high, or outside its image"
        hint = "mmdet leaves it out. Correct the box, or the image's size."
        is_all = len(heads) == len(file.heads)
        yield about(DROPPED_ANNOTATION, file, heads, what, hint, as_warning=not is_all)
    if dataset.split != "train":
        return
    limit = 32 if dataset.is_old else dataset.settings.section("filter_cfg").get("min_size")
    if type(limit) is int and (small := [i.name for i in file.images if 0 < min(i.size) < limit]):
        message = (
            f"has {count(len(small), 'image')} under {limit} pixels wide or high, which mmdet "
            f"leaves out: {some(small)}"
        )
        hint = (
            "Use larger photos." if dataset.is_old else "To keep them, lower filter_cfg's min_size."
        )
        is_all = len(small) == len(file.images)
        rule = NO_SAMPLES if is_all else DROPPED_ANNOTATION
        yield rule.at(file.path, message, hint, as_warning=not is_all)


def _has_no_room(file: CocoFile, head: CocoHead, size: Size | None) -> bool:
    """An empty box has a rule of its own."""
    box = decode(head.bbox, object, file.path, "") if len(head.bbox) else None
    if not size or not min(size) or not isinstance(box, list) or not is_box(box):
        return False
    left, top, width, height = box
    is_outside = left >= size[0] or top >= size[1] or left + width <= 0 or top + height <= 0
    return bool(min(width, height) > 1e-5 and (min(width, height) < 1 or is_outside))


# A config's COCO datasets against its heads and its evaluator.

_STREET_OBJECTS = ("person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle")
BUILT_IN = {
    "CocoDataset": DatasetClass(tuple(row.name for row in PRESETS["coco"]()[1:])),
    "CityscapesDataset": DatasetClass(_STREET_OBJECTS),
}
# Parts of a model whose `num_classes` does not count the dataset's classes.
_OTHER_PARTS = ("backbone", "rpn_head", "semantic_head", "reid", "teacher_config", "track_head")
_OWN_KEYS = ("bbox_head", "roi_head", "rpn_head", "panoptic_head", "img_prefix", "img", "with_bbox")
_INSTEAD_OF_RLE = (
    "With poly2mask=False, mmdet ignores this object without a word. Write `poly2mask=True` in "
    "LoadAnnotations. The file can stay as it is."
)


def recognizes(tree: Section) -> bool:
    return is_for("mmdet", tree, _OWN_KEYS)


def read(config: Config, tree: Section) -> None:
    assert isinstance(tree, Settings)
    # A model such as GLIP is told its classes in words, and may be validated on other ones.
    is_open = "language_model" in tree.section("model")
    datasets = datasets_in(config, tree)
    heads = [] if is_open else _heads(config, tree.section("model"))
    check_variables(config, tree, [*datasets, *heads])
    classes = DatasetClasses(config, tree, "mmdet", BUILT_IN)
    named = []
    loaded = {}
    for dataset in datasets:
        if (kind := _class_of(config, dataset, classes)) is None:
            continue
        if (given := class_names(config, dataset)) is UNKNOWN:
            continue
        named.append((dataset, names := given or kind.names))
        if dataset.split != "test" and (file := _label_file(config, dataset)):
            if file.path not in loaded:
                config.label_files.append(file)
                loaded[file.path] = Loaded(dataset, kind, names)
            elif loaded[file.path].dataset.split != dataset.split:
                config.notes.append(
                    "Validation uses the training file, so its scores are too good."
                )
    if not is_open:
        check_same_names(config, named)
    if named and named[0][0] is datasets[0]:
        _compare_heads(config, tree, heads, *named[0])
    _check_evaluator(config, tree, [loader for loader, _ in named if loader.split == "val"])
    config.expect(loader=_loader([loader.dataset for loader in loaded.values()]))
    config.reviews["coco"] = CocoReview(loaded)
    config.not_checked.append("the test files, the other transforms, the optimizer and the weights")
    drop_repeats(config)


def _loader(datasets: Sequence[DatasetSettings]) -> Loader:
    steps = [step for dataset in datasets for step in dataset.steps_of("LoadAnnotations")]
    with_masks = [step for step in steps if step.get("with_mask") is True]
    training = [dataset for dataset in datasets if dataset.split == "train"]
    drops_rle = any(
        step.get("with_mask") is True and step.get("poly2mask") is False
        for loader in training
        for step in loader.steps_of("LoadAnnotations")
    )
    known = Loader(
        rotates=True,
        decoder=decoder_of(datasets),
        by_position=True,
        instead_of_rle=_INSTEAD_OF_RLE if drops_rle else "",
    )
    if with_masks:
        return replace(known, masks="required")
    return replace(known, masks="unused") if steps else known


def _class_of(
    config: Config, dataset: DatasetSettings, classes: DatasetClasses
) -> DatasetClass | None:
    if dataset.kind is UNKNOWN and "classes" in dataset.class_holder:
        unknown(config, f"the type of {dataset.name}, which is taken to be CocoDataset")
        return BUILT_IN["CocoDataset"]
    return classes.of(dataset)


def _heads(config: Config, model: Settings) -> list[Head]:
    heads = []
    for name, head in all_dicts(model, "model", _OTHER_PARTS):
        key = "num_things_classes" if "num_things_classes" in head else "num_classes"
        is_agnostic = head.get("class_agnostic") is True  # It is unknown under an unread base.
        if is_agnostic or not (number := class_count(config, name, head, key)):
            continue
        heads.append(Head(name, head, key, number))
        weights = head.section("loss_cls").get("class_weight")
        stuff = head.get("num_stuff_classes")
        if isinstance(weights, list) and type(stuff) is int and len(weights) != number + stuff + 1:
            message = (
                f"class_weight has {count(len(weights), 'entry')}, but the loss needs "
                f"{number + stuff + 1}: one for each class, and one for `no object`"
            )
            hint = f"Write `class_weight=[1.0] * {number + stuff} + [0.1]`."
            config.report(CONFIG_MISMATCH, head["loss_cls"], "class_weight", message, hint)
    return heads


def _compare_heads(
    config: Config,
    tree: Settings,
    heads: Sequence[Head],
    dataset: DatasetSettings,
    names: Sequence[str],
) -> None:
    source = f"{dataset.name} has {count(len(names), 'class')}"
    hint = "A detector counts no background."
    if "classes" not in dataset.class_holder:
        source += f", those of {dataset.kind}"
        hint = (
            f"If those are not your classes, add {dataset.how_to_name_classes()} to the train, "
            "val and test datasets instead."
        )
    check_heads(config, heads, len(names), source, hint)
    if not heads and tree.get("model") is not None:
        config.not_checked.append("the model's number of classes")


def _label_file(config: Config, dataset: DatasetSettings) -> LabelFile | None:
    settings = dataset.settings
    if isinstance(settings.get("ann_file"), list | tuple):
        config.not_checked.append(f"the files of {dataset.name}, which joins several")
        return None
    if not config.require(settings, dataset.name, "ann_file"):
        return None
    holder = settings if dataset.is_old else settings.section("data_prefix")
    key = "img_prefix" if dataset.is_old else "img"
    path = data_path(config, dataset, settings, "ann_file")
    photos = data_path(config, dataset, holder, key)
    if path is None:
        return None
    where = f"data_root or {key if dataset.is_old else 'data_prefix'} in {dataset.name}"
    return LabelFile("coco", path, dataset.split, photos, photo_settings=where)


def _check_evaluator(config: Config, tree: Settings, datasets: Sequence[DatasetSettings]) -> None:
    """It opens a file of its own, which is not joined to `data_root`."""
    settings = datasets[0].settings if len(datasets) == 1 else {}
    root = settings.get("data_root") or ""
    file = settings.get("ann_file")
    if not (isinstance(root, str) and isinstance(file, str)):
        return
    wanted = os.path.join(root, file)
    if not os.path.isfile(os.path.join(config.root, wanted)):
        return
    for metric in dicts_in(tree.get("val_evaluator")):
        written = metric.get("ann_file")
        if written is UNKNOWN:
            unknown(config, "val_evaluator.ann_file")
        if not isinstance(written, str) or metric.get("type") not in ("CocoMetric", UNKNOWN):
            continue
        path = os.path.join(config.root, written)
        hint = f"Write `val_evaluator = dict(ann_file={wanted!r})`. It is not joined to data_root."
        if not os.path.isfile(path):
            message = f"val_evaluator reads {os.path.abspath(path)}, which does not exist"
            config.report(MISSING_DATA, metric, "ann_file", message, hint)
        elif not os.path.samefile(path, os.path.join(config.root, wanted)):
            message = f"val_evaluator reads {written}, but validation predicts on {wanted}"
            config.report(CONFIG_MISMATCH, metric, "ann_file", message, hint, as_warning=True)


# mmdet's folder: photos, a COCO file for each split, a dataset config, and one that trains.

_PIPELINES = """\
# Keep poly2mask=True. Without it, mmdet ignores each object that is stored as pixels (RLE).
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations', with_bbox=True, with_mask=True, poly2mask=True),
    dict(type='Resize', scale=(1333, 800), keep_ratio=True),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackDetInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(1333, 800), keep_ratio=True),
    dict(type='LoadAnnotations', with_bbox=True, with_mask=True, poly2mask=True),
    dict(
        type='PackDetInputs',
        meta_keys=('img_id', 'img_path', 'ori_shape', 'img_shape', 'scale_factor'),
    ),
]
"""
_LOADER = """\
{name}_dataloader = dict(
    batch_size={batch_size},
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle={trains}),
    dataset=dict(
        type='CocoDataset',
        data_root=data_root,
        metainfo=metainfo,
        ann_file='{file}',
        data_prefix=dict(img='{photos}'),
        test_mode={tests},
        pipeline={pipeline}_pipeline,
    ),
)"""
_EVALUATOR = """\
{name}_evaluator = dict(
    type='CocoMetric',
    ann_file=data_root + '/{file}',
    metric=['bbox', 'segm'],
)"""
_TRAINING = """\
# Written by maskconv. For another model, change the first base to another file of mmdet's
# configs/_base_/models, and set num_classes={num_classes} in each of its heads.
_base_ = [
    'mmdet::_base_/models/mask-rcnn_r50_fpn.py',
    'mmdet::_base_/schedules/schedule_1x.py',
    'mmdet::_base_/default_runtime.py',
    './{entry}',
]
model = dict(
    roi_head=dict(
        bbox_head=dict(num_classes={num_classes}),
        mask_head=dict(num_classes={num_classes}),
    ),
)
# The schedule's own rate is for 16 photos in a batch, and this one is for 2.
optim_wrapper = dict(optimizer=dict(lr=0.0025))
# A small dataset learns much better from a model that was trained on COCO. Name its file here.
load_from = None"""


def _dataset(writing: Writing) -> Iterator[str]:
    yield config_head(writing, class_indices(writing))
    yield _PIPELINES
    for name, split in (("train", "train"), ("val", "val"), ("test", split_for_testing(writing))):
        trains = name == "train"
        yield _LOADER.format(
            name=name,
            batch_size=2 if trains else 1,
            trains=trains,
            tests=not trains,
            file=coco_file(split),
            photos=PHOTOS,
            pipeline="train" if trains else "test",
        )
        if not trains:
            yield _EVALUATOR.format(name=name, file=coco_file(split))


def _training(writing: Writing) -> list[str]:
    return [_TRAINING.format(entry=ENTRY, num_classes=len(class_indices(writing)))]


EXPORT = Export(
    format="coco",
    writer=partial(coco_writer, {ENTRY: _dataset, TRAIN_CONFIG: _training}),
    entry=ENTRY,
    start=partial(start, "mmdet"),
)


SUPPORT = TrainerSupport(recognizes, read, SYMPTOMS, languages=("python",), exports=(EXPORT,))

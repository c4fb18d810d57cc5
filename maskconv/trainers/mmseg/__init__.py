"""MMSegmentation: its error messages, and its folder with a config that trains."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial

from maskconv.dataset.items import Dataset
from maskconv.formats.writer import Converted, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.trainers import frameworks
from maskconv.trainers.export import Export, crop_side, text_file, usual_size
from maskconv.trainers.mmengine import ENTRY, TRAIN_CONFIG, config_head, split_for_testing, start
from maskconv.trainers.mmseg.config import read, recognizes
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import CHECK_MASKS, Symptom

# mmseg's error messages.

_CHECK = ("maskconv check --config CONFIG.py",)

SYMPTOMS = (
    Symptom(
        r"Initialize dataset with \W?reduce_zero_label",
        "The dataset and its pipeline disagree about reduce_zero_label",
        "The pipeline was probably inherited from ADE20K, whose LoadAnnotations has "
        "reduce_zero_label=True. If 0 is a class in your masks, give the dataset a `pipeline` of "
        "your own with a plain LoadAnnotations. Set the dataset's reduce_zero_label to True only "
        "if 0 marks unlabeled pixels: it would hide your background from training.",
        _CHECK,
    ),
    Symptom(
        r"is not a subset of (?:classes|CLASSES)",
        "A built-in dataset class takes only its own class names",
        "The config gives your classes to a type such as CityscapesDataset or PascalVOCDataset. "
        "Write type='BaseSegDataset' in each dataset, and set img_suffix and seg_map_suffix.",
        _CHECK,
    ),
    Symptom(
        r"palette does not match classes",
        "The palette does not have one color for each class",
        "In metainfo, give `palette` as many colors as `classes` has names, or leave it out. "
        "For a single name, `classes` needs a comma after it.",
        _CHECK,
    ),
    Symptom(
        r"metainfo \W?classes\W? should be specified",
        "The dataset names no classes",
        "Add metainfo=dict(classes=(...)) to the train, val and test datasets. The background is "
        "a class too.",
        _CHECK,
    ),
    Symptom(
        r"its label must have at most 2 classes",
        "A head with one output got a label above 1",
        "With out_channels=1 the masks may hold only 0, 1 and the ignore value. They hold more "
        "classes, gray edges or JPEG noise, or 0 and 255 while another value is ignored.",
        ("maskconv check LABELS --num-classes 2", *_CHECK),
    ),
    Symptom(
        r"out_channels should be equal to num_classes",
        "A head's out_channels does not fit its num_classes",
        "Remove out_channels. It may differ only as 1, with num_classes=2. The labels are not the "
        "cause.",
        _CHECK,
    ),
    Symptom(
        r"segmentation map is 2D, but got",
        "The masks have several channels, and mmseg needs one",
        "This is only a warning, but the loss fails next. The masks are color images, or they "
        "store each index three times. The check tells which, and gives the command that "
        "converts them.",
        (CHECK_MASKS, *_CHECK),
    ),
    Symptom(
        r"class_weight\[cls\] for cls in label",
        "mmseg looked up a label in class_weight, and it is not there",
        "mmseg 1.2 does that for the ignore value too, so a correct 255 fails, even one from "
        "padding. Remove class_weight, or use OhemCrossEntropy. Otherwise a label is not below "
        "the number of classes.",
        _CHECK,
    ),
    Symptom(
        r"weight tensor should be defined either for all",
        "The list of class weights has the wrong length",
        "Give the loss one weight for each output of the model, with the background. In "
        "MaskFormer and Mask2Former, class_weight needs one more, for `no object`. The labels "
        "are not the cause.",
        _CHECK,
    ),
)


# mmseg's folder: photos and masks for each split, a dataset config, and one that trains.

_LONGEST_SIDE = 2048  # Validation holds a whole photo in memory. mmseg's own configs stop here.

_PIPELINES = """\
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomResize', scale={scale}, ratio_range=(0.5, 2.0), keep_ratio=True),
    dict(type='RandomCrop', crop_size={crop}, cat_max_ratio=0.75),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PhotoMetricDistortion'),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale={scale}, keep_ratio=True),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
"""
_LOADER = """\
{name}_dataloader = dict(
    batch_size={batch_size},
    num_workers=2,
    sampler={sampler},
    dataset=dict(
        type='BaseSegDataset',
        data_root=data_root,
        metainfo=metainfo,
        data_prefix=dict(img_path='img_dir/{split}', seg_map_path='ann_dir/{split}'),
        img_suffix='{suffix}',
        seg_map_suffix='.png',
        reduce_zero_label=False,
        pipeline={pipeline}_pipeline,
    ),
)"""
_EVALUATORS = """\
val_evaluator = dict(type='IoUMetric', iou_metrics=['mIoU'])
test_evaluator = val_evaluator"""
_TRAINING = """\
# Written by maskconv. For another model, change the first base to another file of mmseg's
# configs/_base_/models, and set num_classes={num_classes} in each of its heads.
_base_ = [
    'mmseg::_base_/models/deeplabv3plus_r50-d8.py',
    'mmseg::_base_/schedules/schedule_20k.py',
    'mmseg::_base_/default_runtime.py',
    './{entry}',
]
model = dict(
    data_preprocessor=dict(size={crop}),
    decode_head=dict(num_classes={num_classes}),
    auxiliary_head=dict(num_classes={num_classes}),
)"""


def _writer(masks: Writer) -> Writer:
    layout = Layout(label="ann_dir/{split}/{key}", photo="img_dir/{split}/{key}")
    photos = PhotoNeeds(suffixes=(".png", ".jpg", ".bmp"), one_suffix=True)
    return replace(masks, layout=layout, photos=photos, documents=_documents, finish=_finish)


def _documents(_: Dataset, __: Writing) -> list[str]:
    return [ENTRY, TRAIN_CONFIG]


def _finish(converted: Converted, writing: Writing) -> Finished:
    size = usual_size(converted)
    total = len(writing.classes)
    width, height = (max(1, side * _LONGEST_SIDE // max(*size, _LONGEST_SIDE)) for side in size)
    crop = crop_side(height), crop_side(width)
    loader = partial(_LOADER.format, suffix=os.path.splitext(converted.done[0].destination.copy)[1])
    in_order = partial(
        loader, batch_size=1, sampler="dict(type='DefaultSampler', shuffle=False)", pipeline="test"
    )
    shuffled = "dict(type='InfiniteSampler', shuffle=True)"
    dataset = [
        config_head(writing, range(total)),
        _PIPELINES.format(scale=(width, height), crop=crop),
        loader(name="train", split="train", batch_size=2, sampler=shuffled, pipeline="train"),
        in_order(name="val", split="val"),
        in_order(name="test", split=split_for_testing(writing)),
        _EVALUATORS,
    ]
    training = _TRAINING.format(entry=ENTRY, crop=crop, num_classes=total)
    return Finished({ENTRY: text_file(dataset), TRAIN_CONFIG: text_file([training])})


EXPORT = Export(format="index", writer=_writer, entry=ENTRY, start=partial(start, "mmseg"))


_REMARKS = {
    frameworks.LOOKUP_OUT_OF_RANGE: "In mmseg and mmdet, the class_weight of Mask2Former needs one "
    "entry more than there are classes. In mmseg 1.2, CrossEntropyLoss with a class_weight fails "
    "like this on a correct 255."
}

SUPPORT = TrainerSupport(
    recognizes, read, SYMPTOMS, _REMARKS, languages=("python",), exports=(EXPORT,)
)

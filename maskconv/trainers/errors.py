"""Trainers' error messages, with their likely causes and what to run next."""

from __future__ import annotations

from typing import NamedTuple


class Symptom(NamedTuple):
    pattern: str  # `{name}` in the texts is the group of that name
    title: str
    causes: str
    commands: tuple[str, ...]
    caveat: str = ""


_BY_CONFIG = "maskconv check --config CONFIG.yml"
_BY_FOLDER = "maskconv check LABELS --num-classes N"
_ONLY_FILES = (
    "A clean check only rules out the files. Then look at code that changes labels: a resize "
    "with interpolation, ToTensor on a mask, padding, or a model with fewer outputs than classes."
)
_OUT_OF_RANGE = (
    "Most likely, in this order: the masks are color images (red read as gray is 76); they hold "
    "255 and the loss has no ignore_index; num_classes leaves out the background; the masks hold "
    "raw ids, or were resized or saved as JPEG."
)

# The first that matches is shown, so specific ones precede the CUDA errors that they cause.
SYMPTOMS = (
    Symptom(
        r"Sum of Attr\(num_or_sections\)",
        "RT-DETR's split fails: the labels are not the cause",
        "RT-DETR needs Paddle 2.4.1 or later. With Paddle 2.3 it fails like this on any data, and "
        "in inference too. Upgrade Paddle.",
        ('python -c "import paddle; print(paddle.__version__)"',),
        "If the version is new enough, `maskconv check --config` can rule the files out.",
    ),
    Symptom(
        # Not any 17 near any 25, which a log's clock and step counts supply.
        r"\b17(?:, *|x)17\b(?s:.{0,300})\b25(?:, *|x)25\b"
        r"|\b25(?:, *|x)25\b(?s:.{0,300})\b17(?:, *|x)17\b"
        r"|\b17\)? [a-z][a-z_. ]{1,50}\(?25\b(?![:.]\d)"
        r"|\b25\)? [a-z][a-z_. ]{1,50}\(?17\b(?![:.]\d)",
        "pysot's labels are 25 cells wide, and its network gives 17",
        "The config uses AlexNet and has no TRAIN section, so ResNet-50's defaults apply. Under "
        "TRAIN, set BASE_SIZE: 0 and OUTPUT_SIZE: 17. The annotations are not the cause.",
        (_BY_CONFIG,),
        "This holds for pysot alone. In another trainer, these numbers mean something else.",
    ),
    Symptom(
        r"less than depth",
        "A class number is too large for Paddle's one-hot encoding",
        "num_classes is smaller than the number of categories in the COCO file. SOLOv2 encodes "
        "with the depth num_classes + 1. Every spelling of a labelme label (cat, Cat, cat1) may "
        "have become a category. Sparse ids are not the cause: PaddleDetection goes by position.",
        (_BY_CONFIG,),
        _ONLY_FILES,
    ),
    Symptom(
        r"(?:Target|label) (?P<value>-?\d+|N) is out of bounds",
        "A label holds {value}, which is not a class",
        _OUT_OF_RANGE,
        (_BY_FOLDER, _BY_CONFIG),
        _ONLY_FILES,
    ),
    Symptom(
        r"(?:\bt|cur_target) *>= *0 *(?:&|&amp;)+ *(?:t|cur_target) *(?:<|&lt;) *n_classes"
        r"|label should not be out of|value of label expected",
        "A label is not below the number of classes",
        _OUT_OF_RANGE,
        (f"{_BY_FOLDER} --ignore-index none", _BY_CONFIG),
        "If the loss has an ignore_index, give that in place of `none`. " + _ONLY_FILES,
    ),
    Symptom(
        r"num_samples *= *0",
        "The dataset is empty",
        "The loader found no file: the path in the config is wrong or relative to another folder, "
        "the subfolders have other names, or the files end in uppercase (.JPG). bonnetal needs "
        "train/img, train/lbl, valid/img and valid/lbl under `location`.",
        (_BY_CONFIG,),
    ),
    Symptom(
        r"(?:cuda|error)\D{0,24}\b710\b|device-side assert",
        "CUDA error 710: an assertion failed on the GPU",
        "In segmentation this is nearly always a label out of range. " + _OUT_OF_RANGE + " In "
        "pysot it is TRAIN.OUTPUT_SIZE.",
        (_BY_FOLDER, _BY_CONFIG),
        "One batch on the CPU gives a clearer error. " + _ONLY_FILES,
    ),
    Symptom(
        r"(?:cuda|error)\D{0,24}\b719\b|unspecified launch failure",
        "CUDA error 719: a GPU kernel stopped",
        "Paddle reports a failed assertion this way, so a label or class out of range is a likely "
        "cause. A driver fault or a Paddle build for another CUDA gives the same error.",
        (_BY_CONFIG, _BY_FOLDER),
        "The assertion's text is further up in the log. A clean check only rules out the files.",
    ),
    Symptom(
        r"(?:cuda|error)\D{0,24}\b700\b|illegal memory access",
        "CUDA error 700: a GPU kernel read outside its memory",
        "A label out of range can do this, but often the labels are not the cause. It is reported "
        "for LovaszSoftmaxLoss with Paddle 2.3.2 on Windows, on data that trains on the CPU.",
        (_BY_CONFIG, _BY_FOLDER),
        "A clean check only rules out the files. Then try the CPU, a newer framework, or "
        "CrossEntropyLoss alone.",
    ),
)

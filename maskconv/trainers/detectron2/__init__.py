"""detectron2: its error messages, and its folder with a script that registers the data."""

from __future__ import annotations

import posixpath
from functools import partial

from maskconv.formats.writer import Writing
from maskconv.trainers.detectron2.config import INSTEAD_OF_RLE, read, recognizes
from maskconv.trainers.export import (
    PHOTOS,
    Export,
    class_indices,
    coco_file,
    coco_writer,
    full_path,
    plain_name,
    typed,
)
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import CHECK_COCO, Symptom

# detectron2's folder: photos, a COCO file for each split, and a script that registers them.

_ENTRY = "register.py"
_SCRIPT = '''\
"""Written by maskconv. Run this file to train Mask R-CNN on the data beside it.

In a script of your own, import it and call `configure(cfg)` after `cfg.merge_from_file`.
"""

import os
import sys

import numpy
import torch
from detectron2 import model_zoo
from detectron2.config import get_cfg
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import register_coco_instances
from detectron2.engine import DefaultTrainer, default_setup
from detectron2.evaluation import COCOEvaluator

# detectron2 0.6 draws masks with numpy.bool, which NumPy 1.24 to 1.26 do not have.
numpy.__dict__.setdefault("bool", bool)

FOLDER = os.path.dirname(os.path.abspath(__file__))
MODEL = "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_3x.yaml"
CLASSES = [
{classes}
]
DATASETS = [
{datasets}
]

for name, file in DATASETS:
    if name in DatasetCatalog:  # A notebook may run this file twice.
        DatasetCatalog.remove(name)
        MetadataCatalog.remove(name)
    labels, photos = os.path.join(FOLDER, file), os.path.join(FOLDER, "{photos}")
    register_coco_instances(name, dict(thing_classes=CLASSES), labels, photos)


def configure(cfg):
    cfg.DATASETS.TRAIN = ("{prefix}_train",)
    cfg.DATASETS.TEST = ("{prefix}_val",)
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(CLASSES)
    cfg.MODEL.RETINANET.NUM_CLASSES = len(CLASSES)
    cfg.INPUT.MASK_FORMAT = "bitmask"  # This reads polygons, and objects stored as pixels too.


class Trainer(DefaultTrainer):
    @classmethod
    def build_evaluator(cls, cfg, dataset_name):
        return COCOEvaluator(dataset_name, output_dir=cfg.OUTPUT_DIR)


if __name__ == "__main__":
    cfg = get_cfg()
    cfg.merge_from_file(model_zoo.get_config_file(MODEL))
    configure(cfg)
    cfg.MODEL.WEIGHTS = model_zoo.get_checkpoint_url(MODEL)
    cfg.MODEL.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
    cfg.DATALOADER.NUM_WORKERS = 2
    cfg.SOLVER.IMS_PER_BATCH = 2
    cfg.SOLVER.BASE_LR = 0.0025
    cfg.SOLVER.MAX_ITER = 3000
    cfg.SOLVER.STEPS = ()
    cfg.merge_from_list(sys.argv[1:])  # such as: SOLVER.MAX_ITER 10000
    default_setup(cfg, None)
    trainer = Trainer(cfg)
    trainer.resume_or_load(resume=False)
    trainer.train()'''


def _script(writing: Writing) -> list[str]:
    # The folder's name keeps two datasets apart, and ours keeps them from detectron2's own.
    folder = posixpath.basename(full_path(writing))
    prefix = "maskconv_" + plain_name(folder, with_folders=False, any_letters=False)
    names = (writing.classes.by_index[index].name for index in class_indices(writing))
    datasets = (f'    ("{prefix}_{split}", "{coco_file(split)}"),' for split in writing.splits)
    classes = "\n".join(f"    {name!r}," for name in names)
    return [
        _SCRIPT.format(classes=classes, datasets="\n".join(datasets), photos=PHOTOS, prefix=prefix)
    ]


def _start(writing: Writing) -> list[str]:
    return [
        "To train, run this where detectron2 is installed:",
        typed("python", full_path(writing, _ENTRY)),
    ]


EXPORT = Export(
    format="coco", writer=partial(coco_writer, {_ENTRY: _script}), entry=_ENTRY, start=_start
)


_CHECK_SCRIPT = "maskconv check --config SCRIPT.py"
SYMPTOMS = (
    Symptom(
        r"Mismatched (?:image shape|\(W, ?H\))",
        "A photo has another size than the COCO file records",
        "If width and height are swapped, the photo has an EXIF rotation: detectron2 applies it, "
        "and the labeling tool did not. Otherwise the photo was resized after labeling. Do not "
        "just change the numbers in the file: the outlines would still be in the wrong place.",
        (f"{CHECK_COCO} --images PHOTOS", _CHECK_SCRIPT),
    ),
    Symptom(
        r"Failed to use mask_format ?== ?\W?polygon|Cannot create polygons: Expect a list",
        "detectron2 expects polygons, and some masks are RLE",
        INSTEAD_OF_RLE,
        (_CHECK_SCRIPT,),
    ),
    Symptom(
        r"but this id does not exist in \W?categories",
        "An annotation has a category_id that the COCO file does not list",
        "Often the annotations count from 0 and the categories from 1, or a category was deleted "
        "and its annotations were not.",
        (CHECK_COCO,),
    ),
    Symptom(
        r"A prediction has class ?=",
        "The model has more classes than the dataset",
        "MODEL.ROI_HEADS.NUM_CLASSES, or MODEL.RETINANET.NUM_CLASSES, is still 80 or counts the "
        "background. Set it to the number of categories. If it is right, the validation file "
        "lists fewer categories than the training file.",
        (_CHECK_SCRIPT,),
    ),
    Symptom(
        r"No valid data found in|Dataset \W\S+\W is empty!",
        "detectron2 left out every image",
        "It drops crowds, polygons under three points, and then each image without an object. "
        "The file has no annotations, all of them have iscrowd 1, or their image_id is text "
        "where the images have numbers.",
        (CHECK_COCO, _CHECK_SCRIPT),
    ),
    Symptom(
        r"Dataset \W\S{1,200}\W is not registered",
        "DATASETS names a dataset that no code has registered",
        "Call register_coco_instances with exactly that name before training starts. With a "
        "folder from `maskconv convert --for detectron2`, import its register.py. If the name is "
        "one letter, a comma is missing: write ('my_train',).",
        (_CHECK_SCRIPT,),
    ),
    Symptom(
        r"ignore\W{1,2} in COCO json file is not supported",
        "An annotation is marked `ignore`, which detectron2 refuses",
        "For a region that training should leave out, set its `iscrowd` to 1 and its `ignore` to "
        "0. For an ordinary object, set only `ignore` to 0.",
        (_CHECK_SCRIPT,),
    ),
    Symptom(
        r"Cannot find field \Wgt_masks\W",
        "The model needs masks, and an annotation has none",
        "Its `segmentation` is empty or missing. Outline those objects, or set "
        "cfg.MODEL.MASK_ON = False to train on boxes alone.",
        (_CHECK_SCRIPT, CHECK_COCO),
    ),
)

SUPPORT = TrainerSupport(
    recognizes, read, SYMPTOMS, languages=("yaml", "python"), exports=(EXPORT,)
)

"""detectron2's folders, for objects, masks and panoptic labels. A script registers each of them."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from maskconv.dataset.items import Dataset
from maskconv.dataset.samples import Sample
from maskconv.files import json_text, png
from maskconv.formats.coco import writer as coco
from maskconv.formats.panoptic import writer as panoptic
from maskconv.formats.reading import Reading
from maskconv.formats.writer import (
    Converted,
    Destination,
    Finished,
    Layout,
    PhotoNeeds,
    Writer,
    Writing,
    Written,
)
from maskconv.geometry.rle import bounding_box, to_rle
from maskconv.geometry.spans import area
from maskconv.model import Size
from maskconv.options import bad_option
from maskconv.palette.classes import Classes
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pixels.runs import Mask
from maskconv.rules.log import Log
from maskconv.trainers.export import (
    PHOTOS,
    Export,
    class_indices,
    coco_writer,
    full_path,
    ignoring_255,
    plain_name,
    text_file,
    typed,
)

_ENTRY = "register.py"
_SUFFIXES = (".png", ".jpg", ".bmp")

_SCRIPT = '''\
"""Written by maskconv. Run this file to train {title} on the data beside it.

In a script of your own, import it and call `configure(cfg)` after `cfg.merge_from_file`.
"""

{standard_imports}

import numpy
import torch
from detectron2 import model_zoo
from detectron2.config import get_cfg
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import {loader}
from detectron2.engine import DefaultTrainer, default_setup
from detectron2.evaluation import {evaluators}

# detectron2 0.6 uses these names, which later releases of NumPy do not have.
for old_name, kind in (("bool", bool), ("int", int), ("float", float)):
    numpy.__dict__.setdefault(old_name, kind)

FOLDER = os.path.dirname(os.path.abspath(__file__))
MODEL = "{model}"
PREFIX = "{prefix}"
SPLITS = {splits}
{classes}

for split in SPLITS:
    for name in (PREFIX + split, PREFIX + split + "_separated"):
        if name in DatasetCatalog:  # A notebook may run this file twice.
            DatasetCatalog.remove(name)
            MetadataCatalog.remove(name)

{body}


if __name__ == "__main__":
    cfg = get_cfg()
    cfg.merge_from_file(model_zoo.get_config_file(MODEL))
    configure(cfg)
    cfg.MODEL.WEIGHTS = model_zoo.get_checkpoint_url("{weights}")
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


class _Model(NamedTuple):
    """The parts of a script that depend on the kind of labels."""

    title: str
    model: str
    weights: str  # the model of the zoo that it starts from
    loader: str
    evaluators: str
    body: str
    standard_imports: str = "import os\nimport sys"


_MASK_R_CNN = "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_3x.yaml"
_PANOPTIC_FPN = "COCO-PanopticSegmentation/panoptic_fpn_R_50_3x.yaml"

_FOR_OBJECTS = _Model(
    "Mask R-CNN",
    _MASK_R_CNN,
    _MASK_R_CNN,
    "register_coco_instances",
    "COCOEvaluator",
    f"""\
for split in SPLITS:
    labels = os.path.join(FOLDER, "annotations", split + ".json")
    photos = os.path.join(FOLDER, "{PHOTOS}")
    register_coco_instances(PREFIX + split, dict(thing_classes=CLASSES), labels, photos)


def configure(cfg):
    cfg.DATASETS.TRAIN = (PREFIX + "train",)
    cfg.DATASETS.TEST = (PREFIX + "val",)
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(CLASSES)
    cfg.MODEL.RETINANET.NUM_CLASSES = len(CLASSES)
    cfg.INPUT.MASK_FORMAT = "bitmask"  # This reads polygons, and objects stored as pixels too.


class Trainer(DefaultTrainer):
    @classmethod
    def build_evaluator(cls, cfg, dataset_name):
        return COCOEvaluator(dataset_name, output_dir=cfg.OUTPUT_DIR)""",
)

_FOR_MASKS = _Model(
    "Semantic FPN",
    "Misc/semantic_R_50_FPN_1x.yaml",
    _PANOPTIC_FPN,  # It has the same backbone and the same head for masks.
    "load_sem_seg",
    "SemSegEvaluator",
    # The check no longer trusts a list once it is handed to detectron2, so the count comes first.
    f"""\
NUM_CLASSES = len(CLASSES)

for split in SPLITS:
    masks = os.path.join(FOLDER, "masks", split)
    photos = os.path.join(FOLDER, "{PHOTOS}", split)
    DatasetCatalog.register(
        PREFIX + split,
        lambda masks=masks, photos=photos: load_sem_seg(masks, photos, "png", PHOTO_ENDING),
    )
    MetadataCatalog.get(PREFIX + split).set(
        stuff_classes=CLASSES,
        stuff_colors=COLORS,
        image_root=photos,
        sem_seg_root=masks,
        evaluator_type="sem_seg",
        ignore_label=255,
    )


def configure(cfg):
    \"""It also fits the semantic configs of Mask2Former.\"""
    cfg.DATASETS.TRAIN = (PREFIX + "train",)
    cfg.DATASETS.TEST = (PREFIX + "val",)
    cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES = NUM_CLASSES
    cfg.MODEL.SEM_SEG_HEAD.IGNORE_VALUE = 255


class Trainer(DefaultTrainer):
    @classmethod
    def build_evaluator(cls, cfg, dataset_name):
        return SemSegEvaluator(dataset_name, output_dir=cfg.OUTPUT_DIR)""",
)

_FOR_PANOPTIC = _Model(
    "Panoptic FPN",
    _PANOPTIC_FPN,
    _PANOPTIC_FPN,
    "load_coco_json",
    "COCOEvaluator, COCOPanopticEvaluator, SemSegEvaluator",
    """\
POSITIONS = {category_id: position for position, category_id in enumerate(IDS)}
THINGS = sorted(category_id for category_id in IDS if category_id not in STUFF)


def load_coco_panoptic_json(json_file, image_root, gt_dir, semseg_dir):
    \"""Unlike detectron2's function of this name, it takes photos that are no JPEGs.\"""
    with open(json_file, encoding="utf-8") as file:
        labels = json.load(file)
    records = []
    for image, annotation in zip(labels["images"], labels["annotations"]):
        for segment in annotation["segments_info"]:
            segment["isthing"] = segment["category_id"] not in STUFF
            segment["category_id"] = POSITIONS[segment["category_id"]]
        records.append(
            dict(
                file_name=os.path.join(image_root, image["file_name"]),
                image_id=image["id"],
                height=image["height"],
                width=image["width"],
                pan_seg_file_name=os.path.join(gt_dir, annotation["file_name"]),
                sem_seg_file_name=os.path.join(semseg_dir, annotation["file_name"]),
                segments_info=annotation["segments_info"],
            )
        )
    return records


def load_separated(split):
    \"""Panoptic FPN learns the things from objects, and the stuff from masks.\"""
    name = PREFIX + split + "_separated"
    known = MetadataCatalog.get(name)
    records = load_coco_json(known.json_file, FOLDER, name)
    for record in records:
        stem = os.path.splitext(os.path.basename(record["file_name"]))[0]
        record["sem_seg_file_name"] = os.path.join(known.sem_seg_root, stem + ".png")
    return records


for split in SPLITS:
    labels = os.path.join(FOLDER, "annotations", "panoptic_" + split + ".json")
    masks = os.path.join(FOLDER, "panoptic_" + split)
    semantic = os.path.join(FOLDER, "panoptic_semseg_" + split)
    shared = dict(
        image_root=FOLDER,
        panoptic_json=labels,
        panoptic_root=masks,
        json_file=os.path.join(FOLDER, "annotations", "instances_" + split + ".json"),
        evaluator_type="coco_panoptic_seg",
        ignore_label=255,
        label_divisor=1000,
    )

    # For Mask2Former and its like, which number things and stuff together.
    DatasetCatalog.register(
        PREFIX + split,
        lambda labels=labels, masks=masks, semantic=semantic: load_coco_panoptic_json(
            labels, FOLDER, masks, semantic
        ),
    )
    MetadataCatalog.get(PREFIX + split).set(
        thing_classes=CLASSES,
        thing_colors=COLORS,
        stuff_classes=CLASSES,
        stuff_colors=COLORS,
        thing_dataset_id_to_contiguous_id={number: POSITIONS[number] for number in THINGS},
        stuff_dataset_id_to_contiguous_id=POSITIONS,  # The evaluator of masks needs them all.
        sem_seg_root=semantic,
        **shared,
    )

    # For Panoptic FPN, which numbers the things from 0 and the stuff from 1.
    DatasetCatalog.register(PREFIX + split + "_separated", lambda s=split: load_separated(s))
    MetadataCatalog.get(PREFIX + split + "_separated").set(
        thing_classes=[CLASSES[POSITIONS[number]] for number in THINGS],
        thing_dataset_id_to_contiguous_id={number: n for n, number in enumerate(THINGS)},
        stuff_classes=["things"] + [CLASSES[POSITIONS[number]] for number in STUFF],
        stuff_dataset_id_to_contiguous_id={
            number: n for n, number in enumerate([max(IDS) + 1] + STUFF)
        },
        sem_seg_root=os.path.join(FOLDER, "panoptic_stuff_" + split),
        **shared,
    )


def configure(cfg):
    \"""It fits Panoptic FPN, and the panoptic configs of Mask2Former.\"""
    cfg.DATASETS.TRAIN = (PREFIX + "train",)
    cfg.DATASETS.TEST = (PREFIX + "val",)
    cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES = len(CLASSES)
    cfg.MODEL.SEM_SEG_HEAD.IGNORE_VALUE = 255
    if cfg.MODEL.META_ARCHITECTURE == "PanopticFPN":
        cfg.DATASETS.TRAIN = (PREFIX + "train_separated",)
        cfg.DATASETS.TEST = (PREFIX + "val_separated",)
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(THINGS)
        cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES = len(STUFF) + 1
        cfg.INPUT.MASK_FORMAT = "bitmask"
    if "MASK_FORMER" in cfg.MODEL and sorted(IDS[: len(THINGS)]) != THINGS:
        # detectron2 can score single objects only where the things are the first classes.
        cfg.MODEL.MASK_FORMER.TEST.INSTANCE_ON = False


class Trainer(DefaultTrainer):
    @classmethod
    def build_evaluator(cls, cfg, dataset_name):
        evaluators = [COCOEvaluator, SemSegEvaluator]
        if importlib.util.find_spec("panopticapi"):  # Panoptic quality needs this package.
            evaluators.append(COCOPanopticEvaluator)
        return [kind(dataset_name, output_dir=cfg.OUTPUT_DIR) for kind in evaluators]""",
    "import importlib.util\nimport json\nimport os\nimport sys",
)


def _script(model: _Model, writing: Writing, names: Iterable[str], **constants: Any) -> list[str]:
    # The folder's name keeps two datasets apart, and ours keeps them from detectron2's own.
    folder = posixpath.basename(full_path(writing))
    prefix = f"maskconv_{plain_name(folder, with_folders=False, any_letters=False)}_"
    lines = ["CLASSES = [", *(f"    {name!r}," for name in names), "]"]
    lines += (f"{name} = {value!r}" for name, value in constants.items())
    splits = list(writing.splits)
    return [
        _SCRIPT.format(**model._asdict(), prefix=prefix, splits=splits, classes="\n".join(lines))
    ]


def _start(writing: Writing) -> list[str]:
    return [
        "To train, run this where detectron2 is installed:",
        typed("python", full_path(writing, _ENTRY)),
    ]


def _names(classes: Classes) -> list[str]:
    return [row.name for row in classes.by_index]


def _colors(classes: Classes) -> list[list[int]]:
    return [list(classes.color(index)) for index in range(len(classes))]


# Objects: photos, and a COCO file for each split.


def _script_for_objects(writing: Writing) -> list[str]:
    names = (writing.classes.by_index[index].name for index in class_indices(writing))
    return _script(_FOR_OBJECTS, writing, names)


# Masks: a folder of photos and one of masks for each split.


def _mask_writer(masks: Writer) -> Writer:
    return replace(
        masks,
        layout=Layout(label="masks/{split}/{key}", photo=PHOTOS + "/{split}/{key}"),
        photos=PhotoNeeds(suffixes=_SUFFIXES, one_suffix=True),
        documents=_only_the_script,
        finish=_finish_masks,
    )


def _only_the_script(_: Dataset, __: Writing) -> list[str]:
    return [_ENTRY]


def _finish_masks(converted: Converted, writing: Writing) -> Finished:
    ending = converted.done[0].destination.copy.rpartition(".")[2]
    classes = writing.classes
    script = _script(
        _FOR_MASKS, writing, _names(classes), COLORS=_colors(classes), PHOTO_ENDING=ending
    )
    return Finished({_ENTRY: text_file(script)})


# Panoptic labels: the folders and files that COCO has for Mask2Former and for Panoptic FPN.


class _Share(NamedTuple):
    segments: bytes
    things: tuple[bytes, ...]  # as COCO's annotations


def _panoptic_writer(segments: Writer) -> Writer:
    return replace(
        segments,
        layout=Layout(label=panoptic.FOLDER + "/{key}", photo="{split}/{key}"),
        photos=PhotoNeeds(suffixes=_SUFFIXES),
        prepare=_with_things,
        files=_panoptic_files,
        documents=_panoptic_documents,
        write=_write_panoptic,
        finish=_finish_panoptic,
    )


def _with_things(classes: Classes, options: panoptic.Options) -> Classes:
    ignoring_255(classes)  # It refuses more classes than the masks can hold.
    classes = panoptic.prepare(classes, options)
    if all(row.is_stuff for row in classes.by_index):
        hint = "For masks without objects, use --to index. Or name fewer classes with --stuff."
        raise bad_option("every class is stuff, and a panoptic model needs things too", hint)
    return classes


def _panoptic_files(stem: str, _: Writing) -> list[str]:
    kinds = ("panoptic_", "panoptic_semseg_", "panoptic_stuff_")
    return [f"{kind}{stem.removeprefix('panoptic_')}.png" for kind in kinds]


def _panoptic_documents(_: Dataset, writing: Writing) -> list[str]:
    kinds = ("panoptic", "instances")
    return [_ENTRY, *(f"annotations/{k}_{split}.json" for k in kinds for split in writing.splits)]


def _write_panoptic(
    sample: Sample, _: Destination, reading: Reading, writing: Writing, log: Log
) -> Written:
    classes = writing.classes
    found = panoptic.segmented(sample, reading, classes, log)
    written = panoptic.written(found, sample.size, classes)
    is_stuff = np.array([row.is_stuff for row in classes.by_index])
    tables = (np.arange(len(classes)), is_stuff.cumsum() * is_stuff)
    masks = (partial(_encode_mask, found.drawn.mask, table.tolist()) for table in tables)
    ids = panoptic.category_ids(classes)
    things = tuple(
        _annotation(segment, sample.size, ids[segment.value])
        for segment in found.segments
        if not is_stuff[segment.value]
    )
    share = _Share(written.share, things)
    return written._replace(contents=[*written.contents, *masks], share=share)


def _encode_mask(mask: Mask, value_by_index: list[int]) -> bytes:
    table = np.full(256, DEFAULT_IGNORE, np.uint8)
    table[: len(value_by_index)] = value_by_index
    return png.encode(table[mask])


def _annotation(segment: panoptic.Segment, size: Size, category_id: int) -> bytes:
    fields = {
        "category_id": category_id,
        "segmentation": to_rle(segment.spans, size),
        "area": area(segment.spans),
        "bbox": bounding_box(segment.spans, size),
        "iscrowd": int(segment.is_crowd),
    }
    return json_text.encode(fields)


def _finish_panoptic(converted: Converted, writing: Writing) -> Finished:
    classes = writing.classes
    ids = panoptic.category_ids(classes)
    stuff = [ids[index] for index, row in enumerate(classes.by_index) if row.is_stuff]
    things = {ids[n]: row.name for n, row in enumerate(classes.by_index) if not row.is_stuff}
    script = _script(
        _FOR_PANOPTIC, writing, _names(classes), COLORS=_colors(classes), IDS=ids, STUFF=stuff
    )
    documents: dict[str, Iterable[bytes]] = {_ENTRY: text_file(script)}
    for split in writing.splits:
        done = converted.of_split(split)
        segments = [image._replace(share=image.share.segments) for image in done]
        objects = [image._replace(share=image.share.things) for image in done]
        documents[f"annotations/panoptic_{split}.json"] = panoptic.document(segments, classes)
        documents[f"annotations/instances_{split}.json"] = coco.document_of(
            objects, panoptic.image_ids(done), things
        )
    return Finished(documents, [panoptic.on_stuff(writing)])


_export = partial(Export, entry=_ENTRY, start=_start)
EXPORTS = (
    _export(format="coco", writer=partial(coco_writer, {_ENTRY: _script_for_objects})),
    _export(format="index", writer=_mask_writer),
    _export(format="panoptic", writer=_panoptic_writer),
)

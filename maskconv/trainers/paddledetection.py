"""PaddleDetection: its COCO datasets, its folder and its error messages."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from msgspec import structs

from maskconv.dataset.items import Dataset
from maskconv.dataset.samples import Object, Sample
from maskconv.files.yaml_tree import Section
from maskconv.formats.coco import writer as coco
from maskconv.formats.detections import detections
from maskconv.formats.reading import Reading
from maskconv.formats.writer import (
    Converted,
    Destination,
    Finished,
    PhotoNeeds,
    Writer,
    Writing,
    Written,
)
from maskconv.geometry.fills import spans_of
from maskconv.geometry.outlines import holes_of
from maskconv.geometry.regions import corner_outline, regions_of
from maskconv.geometry.rle import Ring
from maskconv.geometry.shapes import PYCOCOTOOLS, Polygon, Shape, outlines
from maskconv.geometry.spans import Patch, from_patch
from maskconv.model import Size
from maskconv.rules.expectation import Loader
from maskconv.rules.log import Log
from maskconv.trainers.config import (
    BAD_CONFIG,
    CONFIG_MISMATCH,
    Config,
    LabelFile,
    as_list,
    sections_in,
)
from maskconv.trainers.export import Export, full_path, text_file, typed, yaml_text
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import CHECK_CONFIG, ONLY_RULES_OUT_FILES, Symptom

# PaddleDetection's folder: photos, a COCO file of polygons for each split, and two configs.

_ENTRY = "dataset.yml"
_MODEL = "my_model.yml"
_DATASET_CONFIG = """\
# Written by maskconv. If you move this folder, correct each dataset_dir.
metric: COCO
num_classes: {num_classes}

TrainDataset:
  name: COCODataSet
  dataset_dir: {root}
  image_dir: images
  anno_path: train.json
  data_fields: [image, gt_bbox, gt_class, gt_poly, is_crowd]

EvalDataset:
  name: COCODataSet
  dataset_dir: {root}
  image_dir: images
  anno_path: val.json

TestDataset:
  name: ImageFolder
  dataset_dir: {root}
  anno_path: val.json"""
_MODEL_CONFIG = """\
# Copy this file into PaddleDetection's folder. For another model, change the first config.
_BASE_:
  - configs/mask_rcnn/mask_rcnn_r50_fpn_1x_coco.yml
  - {dataset}
weights: output/my_model/model_final"""


def _writer(objects: Writer) -> Writer:
    photos = PhotoNeeds(suffixes=(".png", ".jpg", ".bmp"))
    return replace(objects, photos=photos, write=_write, documents=_documents, finish=_finish)


def _write(
    sample: Sample, destination: Destination, reading: Reading, writing: Writing, log: Log
) -> Written:
    """Mask R-CNN cannot read RLE."""
    if writing.options.changes_shapes:
        writing = replace(writing, options=replace(writing.options, polygons=True))
    else:
        objects = [
            _as_polygons(detection, sample.size) for detection in detections(sample, reading, log)
        ]
        sample = Sample(sample.size, objects=objects)
    return coco.write(sample, destination, reading, writing, log)


def _as_polygons(found: Object, size: Size) -> Object:
    def as_polygon(part: Shape) -> Shape:
        rings = [] if outlines(part) else list(_exact_rings(part, size))
        return Polygon(rings, PYCOCOTOOLS, place=part.place, layer=part.layer) if rings else part

    return (
        found
        if found.is_crowd
        else structs.replace(found, parts=list(map(as_polygon, found.parts)))
    )


def _exact_rings(part: Shape, size: Size) -> Iterator[Ring]:
    """A COCO polygon has no holes, so a region is cut into pieces along the top of each hole."""
    for region in regions_of(spans_of([part], size), size):
        cuts = sorted({0, len(region.pixels), *(hole.y - region.y for hole in holes_of(region))})
        for top, bottom in pairwise(cuts):
            band = Patch(region.x, region.y + top, region.pixels[top:bottom])
            yield from map(corner_outline, regions_of(from_patch(band, size[1]), size))


def _documents(dataset: Dataset, writing: Writing) -> list[str]:
    return [_ENTRY, _MODEL, *coco.document_names(dataset, writing)]


def _finish(converted: Converted, writing: Writing) -> Finished:
    config = _DATASET_CONFIG.format(
        num_classes=len(coco.category_ids(writing.classes, writing.options)),
        root=yaml_text(full_path(writing)),
    )
    model = _MODEL_CONFIG.format(dataset=yaml_text(full_path(writing, _ENTRY)))
    configs = {_ENTRY: text_file([config]), _MODEL: text_file([model])}
    return Finished({**coco.finish(converted, writing).documents, **configs})


def _start(writing: Writing) -> list[str]:
    return [
        f"To train, copy {full_path(writing, _MODEL)} into PaddleDetection's folder, and run this "
        "there:",
        typed("python", "tools/train.py", "-c", _MODEL, "--eval"),
    ]


EXPORT = Export(
    format="coco", writer=_writer, entry=_ENTRY, start=_start, keywords={"remap_ids": True}
)


_MASK_MODELS = ("SOLOv2", "QueryInst")
_INSTEAD_OF_RLE = (
    "Mask R-CNN in PaddleDetection reads only polygons. `maskconv convert --for paddledetection` "
    "writes a copy with the same pixels as polygons. SOLOv2 reads both."
)
_SYMPTOMS = (
    Symptom(
        r"could not convert string to float: '(?:size|counts)'",
        "Mask R-CNN expects polygons, and some masks are RLE",
        _INSTEAD_OF_RLE,
        (CHECK_CONFIG,),
    ),
    Symptom(
        r"Sum of Attr\(num_or_sections\)",
        "RT-DETR's split fails: the labels are not the cause",
        "RT-DETR needs Paddle 2.4.1 or later. With Paddle 2.3 it fails like this on any data, and "
        "in inference too. Upgrade Paddle.",
        ('python -c "import paddle; print(paddle.__version__)"',),
        "If the version is new enough, `maskconv check --config` can rule the files out.",
    ),
    Symptom(
        r"less than depth",
        "A class number is too large for Paddle's one-hot encoding",
        "num_classes is smaller than the number of categories in the COCO file. SOLOv2 encodes "
        "with the depth num_classes + 1. Every spelling of a labelme label (cat, Cat, cat1) may "
        "have become a category. Sparse ids are not the cause: PaddleDetection goes by position.",
        (CHECK_CONFIG,),
        ONLY_RULES_OUT_FILES,
    ),
    Symptom(
        r"not found any coco record",
        "PaddleDetection skipped every image of the COCO file",
        "It skips an image whose photo is not at dataset_dir/image_dir/file_name, and one without "
        "a usable annotation. Most likely image_dir is wrong, or file_name holds a folder or a "
        "Windows path. Otherwise the annotations have no bbox, or an area of 0.",
        (CHECK_CONFIG,),
        "The warnings further up in the log name what was skipped.",
    ),
)


def recognizes(tree: Section) -> bool:
    return any(key in tree for key in ("_BASE_", "TrainDataset", "EvalDataset"))


def read(config: Config, tree: Section) -> None:
    def bases_of(section: Section) -> list[str]:
        if isinstance(section.get("_BASE_"), str):
            config.report(BAD_CONFIG, section, "_BASE_", "_BASE_ is no list", "Put it in [ ].")
        return [os.path.expanduser(str(base)) for base in as_list(section.get("_BASE_"))[::-1]]

    # A tagged value is an object by the time that configs are merged, so nothing merges with it.
    tree = config.inherit(tree, bases_of, lambda ours, theirs: bool(ours.tag or theirs.tag))
    config.require(tree, "the config", "num_classes", "TrainDataset")
    _settle_num_classes(config, tree)

    train = tree.section("TrainDataset")
    fields = as_list(train.get("data_fields", "image"))
    transforms = sections_in(tree.section("TrainReader").get("sample_transforms"))
    model = str(tree.get("architecture"))
    draws_masks = any("Poly2Mask" in transform for transform in transforms)
    # This head takes the polygons themselves, also in Cascade R-CNN.
    needs_polygons = model == "MaskRCNN" or tree.section(model).get("mask_head") == "MaskHead"
    needs_masks = model in _MASK_MODELS or draws_masks or needs_polygons
    needed = ["gt_bbox", "gt_class", "gt_poly"] if needs_masks else ["gt_bbox", "gt_class"]
    if _kind(train) == "COCODataSet" and (lacking := [f for f in needed if f not in fields]):
        hint = f"Write `data_fields: {['image', *needed, 'is_crowd']}`."
        if train.tag:
            hint += " A `!COCODataSet` tag replaces the base's settings whole."
        config.report(
            BAD_CONFIG, train, "data_fields", f"data_fields lacks {', '.join(lacking)}", hint
        )
    config.expect(
        loader=Loader(
            rotates=True,
            decoder="opencv",
            by_position=True,
            masks="required" if needs_masks else "unused",
            loads_crowds=bool(train.get("load_crowd")),
            instead_of_rle=_INSTEAD_OF_RLE if needs_polygons else "",
        )
    )
    for name, split in (("TrainDataset", "train"), ("EvalDataset", "val")):
        if tree.get(name):
            _find_data(config, name, tree.section(name), split)
    if "RTDETRTransformer" in tree:
        config.not_checked.append("the installed Paddle: RT-DETR needs 2.4.1 or later")
    config.not_checked.append("TestDataset, the readers, the model and its weights")


def _kind(dataset: Section) -> str:
    return dataset.tag.removeprefix("!") or str(dataset.get("name"))


def _settle_num_classes(config: Config, tree: Section) -> None:
    shared = config.number(tree, "num_classes")
    config.set_num_classes(shared, tree, "num_classes")
    for name, module in tree.items():
        own = config.number(module, "num_classes") if isinstance(module, Section) else None
        if own and shared and own != shared:
            message = f"{name} has its own num_classes, {own}, which overrides the shared {shared}"
            config.report(
                CONFIG_MISMATCH, module, "num_classes", message, "Remove it.", as_warning=True
            )
            config.set_num_classes(own, module, "num_classes")


def _find_data(config: Config, name: str, dataset: Section, split: str) -> None:
    if _kind(dataset) != "COCODataSet":
        config.not_checked.append(f"the files of {name}, a {_kind(dataset)}")
        return
    if not config.require(dataset, name, "anno_path"):
        return
    if not str(dataset["anno_path"]).endswith(".json"):
        hint = "Name the COCO file, ending in lowercase .json."
        config.report(BAD_CONFIG, dataset, "anno_path", "anno_path does not end in .json", hint)
        return
    folder = dataset.get("dataset_dir") or ""
    if folder and not config.existing(dataset, "dataset_dir"):
        return
    path = config.existing(dataset, "anno_path", folder, dataset["anno_path"])
    photos = config.existing(dataset, "image_dir", folder or ".", dataset.get("image_dir") or "")
    if any(entry.path == path for entry in config.label_files):
        config.notes.append(f"{name} is the training file, so its scores will be too good.")
    elif path:
        config.notes.append(f"{name} is {path}.")
        config.label_files.append(LabelFile("coco", path, split, photos))


SUPPORT = TrainerSupport(recognizes, read, _SYMPTOMS, exports=(EXPORT,))

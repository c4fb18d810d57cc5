"""The jobs on drawn shapes, each beside its peer."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import maskconv
from benchmarks import data, peers
from benchmarks.jobs import Row, Setup, both, require, require_same_masks
from benchmarks.measure import Timing, measure, peer


def labelme2index(setup: Setup) -> Iterator[Row]:
    src = data.files(setup.work, data.labelme_file, 300)
    rival = peer("labelme", src, setup.work, data.LABELS)
    timings = measure(*both("labelme2index", src, out=setup.ours), rival)
    require_same_masks(setup, rival)
    job = "`labelme2index`, 300 files of 1920x1080"
    yield Row(job, "labelme's `shapes_to_label` and Pillow", *timings)


def coco2index(setup: Setup) -> Iterator[Row]:
    src = data.coco_file(setup.work, 5000, 38_200)
    rival = peer("pycocotools", src, setup.work)
    timings = measure(*both("coco2index", src, "--overlap", "order", out=setup.ours), rival)
    require_same_masks(setup, rival)
    yield Row("`coco2index`, 5,000 images", "pycocotools' `annToMask` and Pillow", *timings)


def labelme2coco(setup: Setup) -> Iterator[Row]:
    def objects(path: Path) -> list[tuple[str, str, dict]]:
        """As pixels of whole-number vertices: the package truncates and reorders them."""
        file = json.loads(path.read_bytes())
        images = {image["id"]: Path(image["file_name"]).name for image in file["images"]}
        names = {category["id"]: category["name"] for category in file["categories"]}
        found = []
        for annotation in file["annotations"]:
            parts = [np.trunc(part).tolist() for part in annotation["segmentation"]]
            pixels = coco_mask.merge(coco_mask.frPyObjects(parts, 1080, 1920))
            found.append((images[annotation["image_id"]], names[annotation["category_id"]], pixels))
        return sorted(found, key=lambda row: row[0])

    src = data.files(setup.work, data.labelme_file, 300)
    rival = peer("labelme2coco", src, setup.work)
    timings = measure(*both("labelme2coco", src, "--remap-ids", out=setup.ours), rival, repeats=11)
    files = setup.ours / "annotations.json", rival.out / "dataset.json"
    for one, other in zip(*map(objects, files), strict=True):
        overlap = coco_mask.iou([one[2]], [other[2]], [0]).item()
        require(one[:2] == other[:2] and overlap > 0.99, (*one[:2], overlap))
    yield Row("`labelme2coco`, the 300 files", "the labelme2coco package", *timings)


def yolo(setup: Setup) -> Iterator[Row]:
    src = data.yolo_folder(setup.work, 1000)
    rival = peer("supervision", src, setup.work)
    words = "convert", src, "--from", "yolo", "--overlap", "order", "--flat"
    timings = measure(*both(*words, out=setup.ours), rival)
    # supervision rounds the vertices, and Ultralytics cuts them, so edges differ by a pixel.
    require_same_masks(setup, rival, 0.97)
    yield Row("`convert`, 1,000 YOLO files to masks", "supervision and Pillow", *timings)


def open_masks(setup: Setup) -> Iterator[Row]:
    """Both have their file open already, as in a data loader."""
    src = data.coco_file(setup.work, 5000, 38_200)
    with redirect_stdout(None):
        file = COCO(str(src))
    masks, images = maskconv.open_masks(src, overlap="order"), file.dataset["images"][:500]
    index = peers.category_indices(file)

    def ours(number: int) -> np.ndarray:
        return masks[number].mask

    def theirs(number: int) -> np.ndarray:
        return peers.coco_mask(file, images[number], index)

    def timed(read: Callable[[int], np.ndarray]) -> float:
        began = time.perf_counter()
        for number in range(len(images)):
            read(number)
        return time.perf_counter() - began

    for number in range(len(images)):
        require(np.array_equal(ours(number), theirs(number)), masks[number].key)
    one, other = map(Timing, zip(*((timed(ours), timed(theirs)) for _ in range(3)), strict=True))
    job = "`open_masks(...)[i].mask`, 500 COCO images"
    yield Row(job, "`annToMask` for each object", one, None, other)


JOBS = (labelme2index, coco2index, open_masks, labelme2coco, yolo)

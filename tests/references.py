"""What pycocotools makes of a COCO file."""

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def coco_masks(path, names, *, smallest=False):
    """Each image's file_name and mask, drawn by `annToMask`."""
    file = COCO(str(path))
    for image in file.dataset["images"]:
        mask = np.zeros((image["height"], image["width"]), np.uint8)
        layers = [(file.annToMask(a) > 0, a["category_id"]) for a in file.imgToAnns[image["id"]]]
        for pixels, category in sorted(layers, key=lambda layer: -layer[0].sum() * smallest):
            mask[pixels] = names.index(file.cats[category]["name"].strip())
        yield image.get("file_name") or image["coco_url"], mask


def own_precision(path, kind):
    """The AP of a file's annotations, taken as predictions of it."""
    truth = COCO(str(path))
    key = {"segm": "segmentation", "bbox": "bbox"}[kind]
    results = [
        {"image_id": a["image_id"], "category_id": a["category_id"], "score": 1.0}
        | {key: truth.annToRLE(a) if kind == "segm" else a[key]}
        for a in truth.dataset["annotations"]
    ]
    evaluation = COCOeval(truth, truth.loadRes(results), kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[0]

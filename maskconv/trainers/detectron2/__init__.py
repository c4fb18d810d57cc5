"""detectron2, and its error messages."""

from __future__ import annotations

from maskconv.trainers.detectron2.config import INSTEAD_OF_RLE, read, recognizes
from maskconv.trainers.detectron2.folders import EXPORTS
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import CHECK_COCO, Symptom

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

SUPPORT = TrainerSupport(recognizes, read, SYMPTOMS, languages=("yaml", "python"), exports=EXPORTS)

"""Small datasets in the layouts in which they are published. Each is written to `in`."""

import os

import numpy as np
from builders import (
    COLORS,
    colored,
    labelme,
    paletted,
    photo,
    save,
    shape,
    stripes,
    write,
)
from tool_files import cityscapes_of

import maskconv

MASK = stripes(0, 1, 2)
NAMES = ["background", "cat", "dog"]
TABLE = "name,r,g,b\n" + "".join(f"{n},{r},{g},{b}\n" for n, (r, g, b) in COLORS.items())
SPLITS = (("train", "a"), ("val", "b"))


def cityscapes():
    for split, city in SPLITS:
        start = f"in/gtFine/{split}/{city}/{city}_000000_000019_gtFine"
        save(f"{start}_labelIds.png", stripes(7, 8, 11))
        save(f"{start}_instanceIds.png", stripes(7, 8, 11, dtype=np.uint16))
        save(f"{start}_color.png", maskconv.Palette.load("cityscapes").to_rgb(MASK))
        write(f"{start}_polygons.json", cityscapes_of(("road", [[0, 0], [9, 0], [9, 9]])))
        photo(f"in/leftImg8bit/{split}/{city}/{city}_000000_000019_leftImg8bit.png")
    return ["road", "sidewalk", "building"]


def voc(names=("2007_000001", "2007_000002"), top="in/VOCdevkit/VOC2012", by_color=False):
    for split, name in zip(("train", "val"), names, strict=True):
        for folder, mask in (("Class", MASK), ("Object", stripes(0, 2, 1))):
            image = colored(mask) if by_color else paletted(mask, list(COLORS.values()))
            save(f"{top}/Segmentation{folder}/{name}.png", image)
        photo(f"{top}/JPEGImages/{name}.jpg")
        write(f"{top}/ImageSets/Segmentation/{split}.txt", f"{name}\n")
    write(f"{top}/Annotations/a.xml", "<annotation/>")
    photo(f"{top}/JPEGImages/unlabeled.jpg")
    return ["background", "aeroplane", "bicycle"]


def voc_from_cvat():
    voc("ab", "in", by_color=True)
    rows = (f"{name}:{r},{g},{b}::\n" for name, (r, g, b) in COLORS.items())
    write("in/labelmap.txt", "# label:color_rgb:parts:actions\n" + "".join(rows))
    return NAMES


def voc_from_labelme():
    voc("ab", "in")
    photo("in/SegmentationClassVisualization/a.jpg")
    os.makedirs("in/SegmentationClassNpy")
    np.save("in/SegmentationClassNpy/a.npy", MASK)
    write("in/class_names.txt", "_background_\ncat\ndog\n")
    return ["_background_", "cat", "dog"]


def ade20k():
    for folder, name in (("training", "ADE_train_00000001"), ("validation", "ADE_val_00000001")):
        save(f"in/annotations/{folder}/{name}.png", MASK + 1)
        photo(f"in/images/{folder}/{name}.jpg")
    return ["wall", "building", "sky"]


def camvid():
    for split, name in SPLITS:
        save(f"in/{split}_labels/{name}_L.png", colored(MASK))
        photo(f"in/{split}/{name}.png")
    write("in/class_dict.csv", TABLE)
    return NAMES


def camvid_by_its_colors():
    for split, name in SPLITS:
        save(f"in/{split}annot/{name}.png", maskconv.Palette.load("camvid").to_rgb(MASK))
        photo(f"in/{split}/{name}.png")
    return ["Animal", "Archway", "Bicyclist"]


def roboflow_masks():
    for split, name in (("train", "a"), ("valid", "b")):
        save(f"in/{split}/{name}_jpg.rf.01_mask.png", MASK)
        photo(f"in/{split}/{name}_jpg.rf.01.jpg")
        write(f"in/{split}/_classes.csv", "Pixel Value, Class\n0, background\n1, cat\n2, dog\n")
    return NAMES


def by_split():
    for split, name in SPLITS:
        save(f"in/{split}/masks/{name}.png", MASK)
        photo(f"in/{split}/images/{name}.png")
    write("in/id2label.json", dict(enumerate(NAMES)))
    return NAMES


def with_lists():
    for split, name in SPLITS:
        save(f"in/annotations/{name}.png", MASK)
        photo(f"in/images/{name}.jpg")
        write(f"in/{split}_list.txt", f"images/{name}.jpg annotations/{name}.png\r\n")
    return ["background", "class_1", "class_2"]


def labelme_exports():
    for name, label in (("a", "dog"), ("b", "cat")):
        save(f"in/{name}_json/label.png", paletted(stripes(0, 1), list(COLORS.values())))
        write(f"in/{name}_json/label_names.txt", f"_background_\n{label}\n")
        photo(f"in/{name}_json/img.png")
        photo(f"in/{name}_json/label_viz.png")
    return "in"


def two_sets():
    save("in/masks/a.png", MASK)
    save("in/masks_color/a.png", colored(MASK))
    write("in/masks_color/classes.csv", TABLE)
    labelme("in/drawn/a.json", shape())
    return "in"


LAYOUTS = [
    cityscapes,
    voc,
    voc_from_cvat,
    voc_from_labelme,
    ade20k,
    camvid,
    camvid_by_its_colors,
    roboflow_masks,
    by_split,
    with_lists,
]

"""The other tools' files and layouts, damaged at random, as in test_mutations.py."""

import io
import json
import os
import random
import re
import shutil
import sys

import numpy as np
import pytest
import yaml
from builders import SQUARE, encoded, findings_of, run_script, stripes, write
from test_mutations import change_bytes, change_png, change_text
from tool_files import (
    META,
    brush_of,
    cityscapes_of,
    isat_object,
    isat_of,
    region,
    supervisely_bitmap,
    supervisely_of,
    supervisely_shape,
    task,
    via_of,
    via_region,
)

import maskconv

MASK, HALF = stripes(0, 1, 2), stripes(0, 255)
NAMES = ["background", "cat", "dog"]
PNG, PHOTO = encoded(MASK), encoded(np.dstack([HALF] * 3), "JPEG")
WORDS = [
    "",
    "-1",
    "0",
    "0.5",
    "255",
    "70000",
    "1e9",
    "1e999",
    "nan",
    "9" * 30,
    "9" * 5000,
    "²",
    "猫",
]
WORDS += ["../x", "\0", "background", "__ignore__", "a b", "/"]
CVAT = """<annotations><meta><task><labels><label><name>cat</name><color>#ff0000</color></label>
</labels></task></meta><image name="a.jpg" subset="Train" width="32" height="24">
<polygon label="cat" points="2,2;8,2;8,8" z_order="1" group_id="1"/>
<box label="cat" xtl="9" ytl="9" xbr="20" ybr="14" rotation="30" group_id="1"/>
<ellipse label="cat" cx="20" cy="9" rx="4" ry="3" rotation="10"/>
<mask label="cat" rle="1, 4, 1" left="3" top="18" width="3" height="2"/></image></annotations>"""
PANOPTIC = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 32, "height": 24}],
    "annotations": [
        {
            "image_id": 1,
            "file_name": "a.png",
            "segments_info": [{"id": n, "category_id": n, "iscrowd": 0} for n in (1, 2)],
        }
    ],
    "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
}
REGIONS = (
    region("polygon", points=[[9, 9], [50, 9], [50, 50]]),
    region("rectangle", x=25, y=25, width=25, height=50, rotation=9),
    region("ellipse", x=70, y=70, radiusX=9, radiusY=9),
    region("brush", rle=brush_of(np.pad(np.full((2, 32), 255), ((0, 22), (0, 0))))),
)
SUPERVISELY = supervisely_of(
    supervisely_shape("polygon", [[-4, 1], [40, 2], [9, 30]], [SQUARE]),
    supervisely_shape("rectangle", SQUARE[::2]),
    supervisely_shape("line"),
    supervisely_bitmap(np.eye(4), (20, 4)),
)
VIA = via_of(
    via_region({"kind": "cat"}),
    via_region({"kind": {"dog": True}}, "rect", x=9, y=9, width=5, height=5),
    via_region({"kind": "cat"}, "ellipse", cx=20, cy=9, rx=4, ry=3, theta=1),
)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def with_table(name, table):
    return {"masks/a.png": PNG, name: table}, {}


# Each dataset's files, and the keywords that it needs.
DATASETS = {
    "yolo": (
        {"labels/train/a.txt": "0 0.1 0.1 0.9 0.1 0.9 0.9\n1 0.2 0.5 0.3 0.5 0.3 0.9\n"}
        | {"data.yaml": {"names": {0: "cat", 1: "dog"}, "train": "images/train"}},
        {},
    ),
    "panoptic": ({"p.json": PANOPTIC, "p/a.png": encoded(np.dstack([MASK, *[0 * MASK] * 2]))}, {}),
    "cvat": ({"annotations.xml": CVAT}, {}),
    "label-studio": (
        {"a.json": [task(*REGIONS)], "c.xml": '<View><Label value="cat" background="red"/></View>'},
        {},
    ),
    "supervisely": ({"meta.json": META, "ds/ann/a.jpg.json": SUPERVISELY}, {}),
    "via": ({"via.json": VIA}, {}),
    "isat": (
        {"a.json": isat_of(isat_object(), isat_object("__background__", SQUARE[:3], 2))}
        | {"isat.yaml": {"label": [{"name": "cat", "color": "#ff0000"}]}},
        {},
    ),
    "cityscapes": (
        {"a_gtFine_polygons.json": cityscapes_of(("road", SQUARE), ("cargroup", SQUARE[:3]))},
        {},
    ),
    "labelme-folders": ({"a_json/label.png": PNG, "a_json/label_names.txt": "\n".join(NAMES)}, {}),
    "instances": (
        {"a.png": encoded(MASK.astype(np.uint16))}
        | {"objects.json": {"classes_of_objects": {"a.png": ["cat", "dog"]}}},
        {},
    ),
    "voc-objects": (
        {f"Segmentation{kind}/a.png": PNG for kind in ("Class", "Object")},
        {"source": "instances"},
    ),
    "per-class": (
        {"masks/cat/a.png": encoded(HALF), "masks/dog/a.png": encoded(MASK == 1)},
        {"source": "per-class"},
    ),
    "rle-csv": (
        {
            "a.csv": "ImageId,ClassId,EncodedPixels,width,height\n"
            "a.jpg,1,3 4 30 9,32,24\na.jpg,2,99 5,32,24\n"
        },
        {"rle_order": "rows"},
    ),
    "npy": ({"masks/a.npy": npy(MASK.astype(np.int32))}, {}),
    "id2label": with_table("id2label.json", dict(enumerate(NAMES))),
    "nnunet": with_table(
        "dataset.json", {"channel_names": {}, "labels": {n: i for i, n in enumerate(NAMES)}}
    ),
    "lists": (
        {"masks/a.png": PNG, "train.txt": "images/train/a.jpg masks/a.png\n", "val.txt": "b\n"},
        {},
    ),
}
TARGETS = ("index", "labelme", "coco", "yolo", "instances", "per-class", "rle-csv")
EDITS = ({}, {}, {"tile": 20}, {"resize": "16x12"}, {"split": "train=0.5,val=0.5"})


def change_words(text, rng):
    words = re.split(r'([\s,;"]+)', text)
    for _ in range(rng.randint(1, 3)):
        words[rng.randrange(0, len(words), 2)] = rng.choice(WORDS)
    return "".join(words)


def dump_for(name):
    return yaml.safe_dump if name.endswith(".yaml") else json.dumps


def changed(name, content, rng):
    if isinstance(content, str):
        return (
            change_words(content, rng)
            if rng.random() < 0.7
            else change_bytes(content.encode(), rng)
        )
    if name.endswith(".png"):
        return change_png(content, rng)
    if name.endswith(".npy"):  # Most of its bytes are pixels, and the header is what gets parsed.
        return change_bytes(content[:128], rng) + content[128:]
    return change_text(content, dump_for(name), rng)


def lay_out(files):
    shutil.rmtree("in", ignore_errors=True)
    write("in/images/train/a.jpg", PHOTO)
    for name, content in files.items():
        is_tree = isinstance(content, dict | list)
        write(f"in/{name}", dump_for(name)(content) if is_tree else content)


def try_one(kind, rng):
    (files, keywords), small = DATASETS[kind], {"max_pixels": 1 << 20, "workers": 1}
    name, target = rng.choice(list(files)), rng.choice(TARGETS)
    lay_out(files | {name: changed(name, files[name], rng)})
    shutil.rmtree("out", ignore_errors=True)
    found = findings_of(
        maskconv.check, "in", report="a.html" if rng.random() < 0.1 else None, **small
    )
    how = keywords | rng.choice(EDITS) | ({"rle_order": "rows"} if target == "rle-csv" else {})
    found += findings_of(maskconv.convert, "in", "out", target=target, **how, **small)
    assert all(finding.message and finding.hint for finding in found)


@pytest.mark.parametrize("kind", DATASETS)
def test_the_undamaged_files_convert(kind):
    files, keywords = DATASETS[kind]
    lay_out(files)
    report = maskconv.convert("in", "out", **keywords)
    assert report.ok and report.files.written == 1


@pytest.mark.long
def test_a_damaged_file_gives_a_result_or_a_finding():
    total = int(os.environ.get("MASKCONV_MUTATIONS", 20))
    result = run_script(__file__, 0, total, *DATASETS, timeout=120 + 3 * total)
    assert result.returncode == 0, result.stdout[-40:] + result.stderr[-3000:]
    assert len(result.stdout.splitlines()) == total * len(DATASETS)


if __name__ == "__main__":
    for kind in sys.argv[3:]:
        for seed in range(int(sys.argv[1]), int(sys.argv[2])):
            print(kind, seed, flush=True)
            try_one(kind, random.Random(seed))

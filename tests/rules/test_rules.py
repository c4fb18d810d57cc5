"""A case that fires each rule, with words that its finding must hold."""

import json
import os
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import pytest
from builders import (
    COLORS,
    RING,
    ROOT,
    annotation,
    coco,
    coco_of,
    colored,
    convert,
    edit,
    encoded,
    findings_of,
    labelme,
    paletted,
    photo,
    random_mask,
    save,
    shape,
    stripes,
    write,
)
from configs import bonnetal, paddledetection, paddleseg, pysot
from PIL import Image

from maskconv import check, read_mask
from maskconv.commands.explain import catalog
from maskconv.files.lock import locked

ELSEWHERE = [[12, 12], [20, 12], [20, 20]]
CATS_AND_DOGS = (0, "cat"), (1, "dog")


def masks(*arrays, **options):
    for number, array in enumerate(arrays):
        save(f"in/{number}.png", array)
    return check("in", **options)


def shapes(*drawn, **options):
    return check(labelme("in/a.json", *drawn), **options)


def one_file_for_each(*labels, **options):
    for label in labels:
        labelme(f"in/{label}.json", shape(label))
    return convert("in", "labelme", "coco", **options)


def objects(*annotations, **more):
    return check(coco("a.json", *annotations, **more))


def colors(image, **options):
    return convert(save("in/a.png", image), "rgb", palette=COLORS, **options)


def with_photo(label, *arguments):
    photo("photos/a.jpg", *arguments)
    return check(label, images="photos")


def edited(config, old, new, path=None):
    edit(path or config, old, new)
    return check(config=config)


def busy():
    with locked("out"):
        return convert(save("a.png", stripes(0, 1)), "index")


def leaking():
    coco("in/train.json", annotation()), coco("in/val.json", annotation())
    return with_photo("in")


def after(_, function, *arguments, **keywords):
    """The first argument sets the scene."""
    return function(*arguments, **keywords)


def mask():
    return save("in/a.png", stripes(0, 1))


def stray():
    array = stripes(0, 1)
    array[3, 7:9] = 9
    return array


def resized():
    return np.array(Image.fromarray(stripes(0, 9, 0, 9)).resize((45, 48), Image.BILINEAR))


def without_opencv():
    with mock.patch.dict(sys.modules, cv2=None):
        return convert(mask(), "index", "coco")


def broken_pool():
    with ProcessPoolExecutor(1, initializer=os._exit, initargs=(1,)) as pool:
        return check(mask(), executor=pool)


def rerun(change, **options):
    mask()
    save("in/b.png", stripes(0, 1))
    convert("in", "index")
    change()
    return convert("in", "index", **options)


CASES = {
    "all-crowd": ("every annotation", lambda: objects(annotation(iscrowd=1))),
    "all-ignored": ("every pixel", lambda: masks(stripes(0, 1, 2), stripes(255))),
    "ambiguous-mask": (
        "source=",
        lambda: read_mask(save("a.png", paletted(stripes(0, 1), [(255, 0, 0), (0, 0, 0)])), COLORS),
    ),
    "annotation-id-zero": ("annotation 0", lambda: objects(annotation(id=0))),
    "background-left-out": (
        "1 annotation",
        lambda: convert(
            coco("a.json", annotation(), categories=[(0, "Background"), (1, "cat")]), "coco", "coco"
        ),
    ),
    "bad-box": ("[1, 2, 3, 4, 5]", lambda: objects(annotation(bbox=[1, 2, 3, 4, 5]))),
    "bad-config": ("has no iters", lambda: edited(paddleseg(), "iters: 10\n", "")),
    "bad-coordinate": ("NaN", lambda: shapes(shape(points=[[0, 0], [1, float("nan")], [4, 4]]))),
    "bad-field": ("shape 1", lambda: shapes({"label": "cat"})),
    "bad-list-file": (
        "3 fields",
        lambda: edited(paddleseg(), ".jpg ", ".jpg  ", "data/train.txt"),
    ),
    "bad-option": ("Did you mean 'repair'", lambda: colors(stripes(0), unknown="repare")),
    "bad-palette": ("not a color", lambda: check(mask(), palette={"a": [1, 2]})),
    "bad-polygon": ("2 points", lambda: objects(annotation(segmentation=[[1, 1, 5, 5], RING]))),
    "bad-rle": (
        "total 10 pixels",
        lambda: objects(annotation(segmentation={"size": [24, 32], "counts": [5, 5]})),
    ),
    "bad-track": ("six digits", lambda: edited(pysot(), "000001", "1", "crops.json")),
    "blended-edges": ("nearest-neighbor", lambda: masks(resized(), num_classes=10)),
    "cannot-resume": ("--colormap", lambda: rerun(list, resume=True, colormap=True)),
    "cannot-write": ("is a file", lambda: convert(mask(), "index", out=write("out", ""))),
    "class-missing-from-split": (
        "val has no 'class_2'",
        lambda: check(
            save("train/a.png", stripes(0, 1, 2)), save("val/a.png", stripes(0, 1)), num_classes=3
        ),
    ),
    "cluster-unusable": ("dask", lambda: check(mask(), scheduler="nonsense://127.0.0.1:0")),
    "color-mask": ("(255, 0, 0) becomes 1", lambda: masks(colored(stripes(0, 1)))),
    "colors-replaced": ("768 pixels", lambda: colors(stripes(9), unknown="ignore")),
    "config-mismatch": (
        "model has 3",
        lambda: edited(paddleseg(), "type: UNet", "type: UNet\n  num_classes: 3"),
    ),
    "damaged-image": ("cut short", lambda: check(write("a.png", encoded(stray())[:-20]))),
    "degenerate-shape": ("2 points", lambda: shapes(shape(points=[[1, 1], [5, 5]]))),
    "dropped-annotation": (
        "annotation 2",
        lambda: check(config=paddledetection(annotation(), annotation(ignore=1))),
    ),
    "empty-box": ("[2, 2, 0, 6]", lambda: objects(annotation(bbox=[2, 2, 0, 6]))),
    "empty-class": ("index 2", lambda: masks(stripes(0, 1), num_classes=3)),
    "empty-split": (
        "val gets none of the 2 files, because",
        lambda: one_file_for_each("cat", "dog", split="train=0.5,val=0.5"),
    ),
    "exif-rotation": ("orientation 3", lambda: with_photo(mask(), (32, 24), 3)),
    "foreground-255": ("Turn 255 into 1", lambda: masks(stripes(0, 255), num_classes=2)),
    "georeferencing-dropped": (
        "a.tif",
        lambda: convert(save("a.tif", stripes(0, 1), tiffinfo={33922: (0.0,) * 6}), "index"),
    ),
    "hidden-shape": ("shape 1 'cat'", lambda: shapes(shape(), shape("dog"))),
    "id-gaps": ("not 1, 2", lambda: masks(stripes(0, 3))),
    "ids-from-one": ("1 to 3", lambda: masks(stripes(1, 2, 3), num_classes=3)),
    "ignore-lost": (
        "240 pixels",
        lambda: convert(save("a.png", stripes(0, 1, 255)), "index", "coco"),
    ),
    "label-in-alpha": (
        "alpha",
        lambda: check(save("a.png", np.dstack([stripes(0)] * 3 + [stripes(0, 255)]))),
    ),
    "label-without-photo": ("b.png", lambda: with_photo(save("b.png", stripes(0, 1)))),
    "loss-length": ("1 output", lambda: edited(paddleseg(), "coef: [1]", "coef: [1, 1]")),
    "lossy-mask": ("is a JPEG", lambda: check(save("a.png", stripes(0, 1), "JPEG"))),
    "low-bit-mask": ("1 bit", lambda: masks(stripes(0, 1) > 0)),
    "mispaired-files": (
        "would be paired",
        lambda: after(
            (bonnetal(), os.rename("data/train/lbl/0.png", "data/train/lbl/9.png")),
            check,
            config="bonnetal.yaml",
        ),
    ),
    "missing-data": ("elsewhere", lambda: edited(paddleseg(), "root: data", "root: elsewhere")),
    "missing-key": ("area", lambda: objects(annotation(area=...))),
    "name-collision": (
        "a.png",
        lambda: after((mask(), save("in/a.bmp", stripes(0))), convert, "in", "index"),
    ),
    "no-annotations": ("no annotation", objects),
    "no-input": ("saw 1 .txt", lambda: after(write("in/a.txt", ""), check, "in")),
    "no-samples": ("one batch", lambda: edited(bonnetal(), "batch_size: 2", "batch_size: 9")),
    "no-segmentation": ("a mask", lambda: objects(annotation(), annotation(segmentation=[]))),
    "not-a-label-file": ("b.json", lambda: after((mask(), write("in/b.json", {})), check, "in")),
    "not-coco-instances": ("results", lambda: check(write("a.json", [annotation()]))),
    "num-classes-too-small": (
        "Set num_classes to 3",
        lambda: masks(stripes(0, 1, 2), stripes(0, 2), num_classes=2),
    ),
    "opencv-missing": ("pip install", without_opencv),
    "output-busy": ("another run", busy),
    "output-exists": ("--resume", lambda: rerun(list)),
    "output-size": ("17", lambda: edited(pysot(), "resnet50", "alexnetlegacy")),
    "palette-read-as-gray": (
        "1 as 38",
        lambda: check(config=bonnetal(paletted(stripes(0, 1), [(0, 0, 0), (128, 0, 0)]))),
    ),
    "palettes-differ": (
        "(255, 0, 0)",
        lambda: masks(*(paletted(stripes(0, 1), [(0, 0, 0), (255, 0, 0)][::n]) for n in (1, -1))),
    ),
    "partial-palette": (
        "300 categories",
        lambda: convert(
            coco("a.json", annotation(), categories=[(n, f"c{n}") for n in range(300)]), "coco"
        ),
    ),
    "photo-in-two-splits": ("train and val", leaking),
    "photo-without-label": ("b.jpg", lambda: after(photo("photos/b.jpg"), with_photo, mask())),
    "raw-ids": ("raw Cityscapes ids", lambda: masks(stripes(7, 11, 23, 26), num_classes=19)),
    "repeated-category": ("two names", lambda: objects(categories=[(0, "cat"), (0, "dog")])),
    "repeated-channels": ("3 channels", lambda: masks(np.dstack([stripes(0, 1)] * 3))),
    "repeated-id": ("annotation 7", lambda: objects(annotation(id=7), annotation(id=7))),
    "repeated-key": ("line 1", lambda: edited(paddleseg(), "iters", "batch_size: 4\niters")),
    "saved-as-gray": (
        "38 stands for class 1, 75",
        lambda: masks(stripes(0, 38, 75), num_classes=3),
    ),
    "shape-outside-image": ("32x24", lambda: shapes(shape(points=[[2, 2], [60, 2], [9, 9]]))),
    "shared-photo": (
        "a.jpg",
        lambda: after(
            [labelme(f"in/{n}.json", name="a.jpg") for n in "ab"], convert, "in", "labelme", "coco"
        ),
    ),
    "similar-labels": ("'cat2'", lambda: shapes(shape("cat1"), shape("cat2", ELSEWHERE))),
    "size-mismatch": ("64x48", lambda: with_photo(mask(), (64, 48))),
    "size-transposed": ("24x32", lambda: with_photo(mask(), (24, 32))),
    "sparse-ids": ("maskconv fix a.json", lambda: objects(categories=[(3, "cat"), (7, "dog")])),
    "splits-differ": (
        "class 0",
        lambda: check(
            coco("train.json", categories=CATS_AND_DOGS),
            coco("val.json", categories=CATS_AND_DOGS[::-1]),
        ),
    ),
    "swapped-channels": ("--order bgr", lambda: colors(colored(stripes(1))[..., ::-1].copy())),
    "syntax-error": ("line 2", lambda: check(write("a.json", '{"images":\n[,]}'))),
    "text-encoding": (
        "--encoding gbk",
        lambda: check(write("a.json", coco_of(categories=[(0, "行人")]), "gbk")),
    ),
    "text-id": ("'1'", lambda: objects(annotation(image_id="1"))),
    "too-complex": ("limit", lambda: check(write("a.json", '{"images":' + "[" * 99_999))),
    "too-few-categories": (
        "Set num_classes to 1",
        lambda: edited(paddledetection(), "num_classes: 1", "num_classes: 80"),
    ),
    "too-many-categories": (
        "1 image: a.jpg",
        lambda: check(
            coco("a.json", annotation(category_id=1), categories=CATS_AND_DOGS), num_classes=1
        ),
    ),
    "too-many-classes": (
        "300 classes",
        lambda: convert(mask(), "index", palette=list(map(str, range(300)))),
    ),
    "too-many-labels": (
        "2 labels",
        lambda: shapes(shape(), shape("dog", ELSEWHERE), num_classes=2),
    ),
    "too-many-pixels": ("--max-pixels 768", lambda: check(mask(), max_pixels=700)),
    "unfinished-run": ("--resume", lambda: check(ROOT / "tests/release/unfinished")),
    "unknown-color": ("(9, 9, 9)", lambda: colors(stripes(0, 9))),
    "unknown-id": ("holds 9", lambda: convert(save("a.png", stray()), "ids", palette="binary")),
    "unknown-image": ("lacks: 5", lambda: objects(annotation(image_id=5))),
    "unknown-label": ("Did you mean 'cat'", lambda: shapes(shape("cta"), palette=COLORS)),
    "unknown-size": ("imageWidth", lambda: check(write("a.json", {"shapes": []}))),
    "unknown-trainer": ("PaddleSeg", lambda: check(config=write("a.yml", "epochs: 3"))),
    "unlisted-category": ("lacks: 5", lambda: objects(annotation(category_id=5))),
    "unreadable-file": (
        "a.png",
        lambda: read_mask("a.png", COLORS),
    ),
    "unsafe-name": (
        ".maskconv/a",
        lambda: convert(coco("a.json", images=[".maskconv/a.jpg"]), "coco"),
    ),
    "unsupported-image": (
        "CMYK",
        lambda: check(save("a.tif", Image.new("CMYK", (4, 4)))),
    ),
    "unsupported-shape": ("cuboid", lambda: shapes(shape(kind="cuboid"))),
    "unused-category": ("'dog'", lambda: objects(annotation(), categories=CATS_AND_DOGS)),
    "unweighted-class": ("'cat'", lambda: edited(bonnetal(), ", 1: 1.0", "")),
    "unwritable-name": (
        "list file",
        lambda: convert(coco("a.json", images=["a\nb.jpg"]), "coco", split="train=1"),
    ),
    "value-out-of-range": ("x=7, y=3: holds 9 (2 pixels)", lambda: masks(stray(), num_classes=2)),
    "white-is-zero": ("a.tif", lambda: check(save("a.tif", stripes(0, 1), tiffinfo={262: 0}))),
    "wide-mask": ("16 bits", lambda: masks(stripes(0, 1, dtype=np.uint16))),
    "worker-died": ("--workers", broken_pool),
    "wrong-file-name": ("x/a.jpg", lambda: with_photo(coco("a.json", images=["x/a.jpg"]))),
    "wrong-recorded-size": ("64x48", lambda: with_photo(labelme("a.json", shape()), (64, 48))),
}


# A format, a trainer or a command may keep its rules' cases in its own test file.
for path in sorted(ROOT.glob("tests/*/test_*.py")):
    if "\nRULE_CASES = " in path.read_text(encoding="utf-8"):
        CASES |= runpy.run_path(str(path))["RULE_CASES"]


def test_every_rule_has_a_case():
    assert sorted(CASES) == list(catalog())


@pytest.mark.parametrize("rule", CASES)
def test_the_rule_fires(rule):
    words, case = CASES[rule]
    found = findings_of(case)
    finding = next((finding for finding in found if finding.rule == rule), None)
    assert finding, "\n".join(map(str, found))
    assert words in str(finding) and finding.hint
    assert json.loads(json.dumps(finding.to_dict()))["rule"] == rule


@pytest.mark.parametrize("seed", range(20))
def test_clean_masks_fire_no_error(seed):
    rng = np.random.default_rng(seed)
    assert masks(*(random_mask(rng, 5) for _ in range(10)), num_classes=5).ok

"""Real files, as their publishers saved them."""

import csv
import itertools

import numpy as np
import pytest
from builders import convert, errors, findings_of, load, load_json, rules, save
from PIL import Image, ImageFilter
from references import coco_masks

from maskconv import LabelError, Palette, check, draft_palette, read_mask

SUIM = {f"class_{n}": list(c) for n, c in enumerate(itertools.product((0, 255), repeat=3))}
CITYSCAPES_IDS = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33]
COLOR_SETS = ["camvid/rgb", "suim/rgb", "voc/rgb", "voc/SegmentationClass", "cityscapes/color"]
DRAWABLE = [
    "coco-annotator/example.json",
    "coco-annotator/tesla.json",
    "coco-cvat/cvat_rle.json",
    "coco-panoptic/panoptic_coco_detection_format.json",
    "coco-roboflow/_annotations.coco.json",
    "coco-val2017/instances_val2017.json",
    "labelme-instance/data_dataset_coco/annotations.json",
    "lvis/lvis_val_100.json",
    "xanylabeling/coco_instance_segmentation.json",
]


def palette_for(corpus, folder):
    name = folder.partition("/")[0]
    return Palette.load({"camvid": corpus / "camvid/class_dict.csv", "suim": SUIM}.get(name, name))


def by_comparison(path, colors):
    """Every other color is 255."""
    with Image.open(path) as image:
        rgb = np.array(image.convert("RGB"))
    mask = np.full(rgb.shape[:2], 255, np.uint8)
    for index, color in enumerate(colors):
        mask[(rgb == color).all(axis=2)] = index
    return mask


@pytest.mark.parametrize("folder", COLOR_SETS)
def test_color_masks_equal_a_plain_comparison(corpus, folder):
    palette = palette_for(corpus, folder)
    assert convert(corpus / folder, "rgb", palette=palette).findings == ()
    for path in (corpus / folder).iterdir():
        assert np.array_equal(load(f"out/{path.stem}.png"), by_comparison(path, palette.colors))


def test_camvids_table_is_read_as_written(corpus):
    with open(corpus / "camvid/class_dict.csv") as file:
        rows = list(csv.reader(file))[1:]
    assert palette_for(corpus, "camvid").colors == [tuple(map(int, row[1:])) for row in rows]


@pytest.mark.parametrize("folder", COLOR_SETS)
def test_a_drafted_palette_converts_its_masks(corpus, folder):
    draft_palette(corpus / folder)
    assert convert(corpus / folder, "rgb", palette="palette.yml").findings == ()


def test_labelme_semantic_equals_its_publishers_masks(corpus):
    home = corpus / "labelme-semantic"
    assert convert(home / "data_annotated", "labelme", palette=home / "labels.txt").ok
    published = list((home / "data_dataset_voc/SegmentationClass").iterdir())
    assert len(published) == 3
    assert sum((load(path) != load(f"out/{path.name}")).sum() for path in published) <= 1


def test_xanylabeling_is_near_its_publishers_mask(corpus):
    home = corpus / "xanylabeling/binary"
    assert convert(home / "cat_dog.json", "labelme", palette=["background", "pet"]).ok
    with Image.open(home / "cat_dog.png") as published:
        differing = (load("out/cat_dog.png") > 0) != (np.array(published.convert("L")) > 0)
    assert differing.sum() <= 20  # So does today's `cv2.fillPoly`. Pillow's fill differs in 297.


@pytest.mark.parametrize("name", DRAWABLE)
def test_coco_equals_ann_to_mask(corpus, name):
    assert convert(corpus / name, "coco", overlap="order", flat=True).ok
    names = Palette.load("out/palette.yml").names
    for file_name, expected in coco_masks(corpus / name, names):
        stem = file_name.replace("\\", "/").rpartition("/")[2].rpartition(".")[0]
        assert np.array_equal(load(f"out/{stem}.png"), expected), file_name


def test_every_other_json_file_converts_or_names_the_cause(corpus):
    refused = {}
    for path in sorted(corpus.rglob("*.json")):
        document = load_json(path)
        if "shapes" in document or "annotations" in document or "results" in path.name:
            source = "labelme" if "shapes" in document else "coco"
            if not (report := convert(path, source, dry_run=True)).ok:
                refused[path.name] = rules(report)
    assert refused == {
        "panoptic_examples.json": ["not-coco-instances"],
        "instances_val2014_fakesegm100_results.json": ["not-coco-instances"],
        "coco_detection.json": ["no-segmentation"],
        "coco_keypoints.json": ["no-segmentation"],
    }


def test_every_image_converts_as_ids_or_names_the_cause(corpus):
    images = [path for path in corpus.rglob("*") if path.suffix in (".png", ".jpg", ".bmp", ".tif")]
    found = [f for path in images for f in findings_of(convert, path, "ids", dry_run=True)]
    unread = {f.path for f in found if f.rule == "bad-palette"}
    assert unread == {str(corpus / "rellis" / "rellis.yaml")}
    assert {finding.rule for finding in found} == {
        "bad-palette",
        "color-mask",
        "lossy-mask",
        "unclear-dataset",
        "white-background",
    }


def test_every_table_loads_or_says_what_is_unclear(corpus):
    unclear = {
        "float_label_colors.txt": "three whole numbers",
        "bonnetal_coco_cfg.yaml": "RGB or BGR",
        "rellis.yaml": "RGB or BGR",
        "xany_grayscale_map.json": "has the color (50, 50, 50) of 'Building'",
    }
    patterns = ("tables/*", "*/*.txt", "*/*.csv", "*/*.yaml")
    for path in {path for pattern in patterns for path in corpus.glob(pattern)}:
        if path.name not in unclear:
            assert Palette.load(path).num_classes > 1
            continue
        with pytest.raises(LabelError) as caught:
            Palette.load(path)
        assert unclear[path.name] in str(caught.value)


@pytest.mark.parametrize(
    ("folder", "palette"),
    [
        ("voc/SegmentationClass", "voc"),
        ("cityscapes/trainids", "cityscapes"),
        ("coco-val2017", None),
        ("labelme-semantic", None),
    ],
)
def test_clean_sets_have_no_error(corpus, folder, palette):
    assert errors(check(corpus / folder)) == errors(check(corpus / folder, palette=palette)) == []


def test_real_configs_lack_only_their_data(corpus):
    known = {
        "humanseg_server_v2.6.0.yml": {"syntax-error", "loss-length"},
        "siamrpn_alex_dwxcorr_otb.yaml": {"output-size"},
    }
    for path in (corpus / "trainer-configs").rglob("*.y*ml"):
        if "_base_" not in path.parts and path.name != "runtime.yml":
            report = check(config=path)
            assert set(rules(report)) == {"missing-data", *known.get(path.name, ())}, path
            assert all(f.location == "line 74" for f in report.findings if f.rule == "syntax-error")


@pytest.mark.parametrize("folder", ["camvid/rgb", "voc/SegmentationClass"])
@pytest.mark.parametrize("way", ["rgb", "labelme", "coco"])
def test_there_and_back_is_exact(corpus, folder, way):
    palette = palette_for(corpus, folder)
    convert(corpus / folder, "rgb", out="index", palette=palette)
    there = convert("index", "index", way, "there")
    unlabeled = {"unlabeled": "Void"} if folder == "camvid/rgb" and way != "rgb" else {}
    assert convert("there", way, palette=palette, **unlabeled).ok
    loses_ignore = way == "coco" and folder != "camvid/rgb"
    assert ("ignore-lost" in rules(there)) == loses_ignore
    for path in (corpus / folder).iterdir():
        mask = load(f"index/{path.name}")
        assert np.array_equal(
            load(f"out/{path.name}"), mask * (mask != 255) if loses_ignore else mask
        )


@pytest.mark.parametrize(
    "damage",
    [
        lambda image: save("a.jpg", image, quality=80),
        lambda image: save("a.png", image.filter(ImageFilter.GaussianBlur(1))),
    ],
    ids=["jpeg", "blur"],
)
def test_repair_beats_nearest(corpus, damage):
    palette, wrong, absent = palette_for(corpus, "camvid"), np.zeros(2), np.zeros(2)
    for path in (corpus / "camvid/rgb").iterdir():
        with Image.open(path) as image:
            truth, damaged = palette.to_index(image), damage(image)
        masks = [read_mask(damaged, palette, unknown=mode) for mode in ("repair", "nearest")]
        wrong += [(mask != truth).sum() for mask in masks]
        absent += [(~np.isin(mask, truth)).sum() for mask in masks]
    print(f"wrong {wrong[0] / wrong[1]:.1%}, of absent classes {absent[0] / absent[1]:.1%}")
    assert wrong[0] <= wrong[1] / 2 and absent[0] <= 0.03 * absent[1]


def test_kvasir_converts_with_the_binary_preset(corpus):
    assert convert(corpus / "kvasir", "rgb", palette="binary", unknown="nearest").ok
    for path in (corpus / "kvasir").iterdir():
        assert np.array_equal(load(f"out/{path.stem}.png"), load(path)[..., 0] > 127)


def test_cityscapes_label_ids_become_training_ids(corpus):
    table = np.full(256, 255)
    table[CITYSCAPES_IDS] = range(19)
    paths = list((corpus / "cityscapes/ids").glob("*labelIds.png"))
    assert paths
    for path in paths:
        assert convert(path, "ids", out=path.stem, palette="cityscapes").findings == ()
        assert np.array_equal(load(f"{path.stem}/{path.name}"), table[load(path)])

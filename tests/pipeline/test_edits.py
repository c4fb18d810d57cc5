"""--map, several sources, --tile, --resize, --group-by, and outlines."""

import base64
import re
from pathlib import Path

import numpy as np
import pytest
from builders import (
    COLORS,
    annotation,
    cli,
    coco,
    colored,
    contents,
    convert,
    errors,
    findings_of,
    labelme,
    load,
    load_json,
    mask_shape,
    only,
    photo,
    random_mask,
    rules,
    save,
    shape,
    stripes,
    write,
)
from following import printed_commands

import maskconv

FIVE = {name: [n * 40, 9, 0] for n, name in enumerate(["background", "a", "b", "c", "d"])}
ORDER = {"rle_order": "rows"}


def speck():
    mask = stripes(0, 1)
    mask[0, 0] = 2
    return convert(save("a.png", mask), "index", resize="8x6")


RULE_CASES = {
    "lost-in-resize": ("'class_2' (1 pixel)", speck),
    "cannot-tile": (
        "100,000",
        lambda: convert(save("a.png", np.zeros((400, 400), np.uint8)), "index", tile=1),
    ),
}


def names(report):
    return [row.name for row in report.classes]


def in_format(mask, name):
    """The mask in that format, at "in"."""
    options = ORDER if name == "rle-csv" else {}
    assert convert(save("start/a.png", mask), "index", name, "in", palette=FIVE, **options).ok
    return options | ({"size": mask.shape[::-1]} if name == "yolo" else {})


@pytest.mark.parametrize("source", ["index", "rgb", "ids", "labelme", "coco", "yolo", "per-class"])
@pytest.mark.parametrize("seed", range(6))
def test_a_map_equals_a_plain_dictionary(source, seed):
    rng = np.random.default_rng(seed)
    mask = random_mask(rng, 5, ignore=source not in ("coco", "yolo"))
    moves = {
        str(old): str(rng.choice([*FIVE, "new", "ignore"])) for old in rng.choice(list(FIVE), 3)
    }
    options = in_format(mask, source) | {"map": moves}
    report = convert("in", None, **options)
    assert not errors(report)
    after = np.array([moves.get(name, name) for name in FIVE] + ["ignore"] * 251)[mask]
    shown = np.array(names(report) + ["ignore"] * (256 - report.num_classes))[load("out/a.png")]
    assert np.array_equal(shown, after)
    kept = [name for name in FIVE if name in {moves.get(n, n) for n in FIVE}]
    assert [name for name in names(report) if name != "new"] == kept
    assert np.array_equal(maskconv.open_masks("in", **options)[0].mask, load("out/a.png"))


@pytest.mark.parametrize(
    ("stored", "flags", "expected"),
    [
        ((0, 38, 75), "--map 38=2,75=1", (0, 2, 1)),
        ((0, 1, 2, 3), "--map 2=1", (0, 1, 1, 2)),
        ((0, 1, 2), "--map 1=2,2=1", (0, 2, 1)),
        ((0, 255), "--map 255=1", (0, 1)),
        ((0, 1, 7), "--num-classes 2 --map 7=ignore", (0, 1, 255)),
        ((0, 1, 3, 255), "--reduce-zero-label", (255, 0, 2, 255)),
        ((0, 1, 3), "--reduce-zero-label --num-classes 3", (255, 0, 2)),
        ((0, 1, 150), "--reduce-zero-label --from index --palette ade20k", (255, 0, 149)),
        ((0, 1, 150), "--reduce-zero-label --from ids --palette ade20k", (255, 0, 149)),
        ((7, 29, 26), "--from ids --palette cityscapes --map caravan=car", (0, 13, 13)),
    ],
)
def test_stored_values(stored, flags, expected):
    save("a.png", stripes(*stored))
    result = cli(f"convert a.png -o out {flags}")
    assert result.exit_code == 0, result.output
    assert np.array_equal(load("out/a.png"), stripes(*expected))
    assert not errors(maskconv.check("out"))


def test_a_name_that_the_data_lacks_gets_the_near_match():
    labelme("in/a.json", shape("truck"))
    assert "'truck'?" in findings_of(convert, "in", None, map="truk=car")[0].hint


def test_coco_is_mapped_with_its_other_fields():
    coco(
        "a.json", annotation(note=1), annotation(category_id=5), categories=[(0, "cat"), (5, "dog")]
    )
    convert("a.json", "coco", "coco", map="cat=pet,dog=pet", remap_ids=True)
    file = load_json("out/annotations.json")
    assert [c["name"] for c in file["categories"]] == ["pet"] and file["annotations"][0][
        "note"
    ] == 1
    assert [a["category_id"] for a in file["annotations"]] == [0, 0]


@pytest.mark.parametrize(("last", "flags"), [(150, ""), (3, "--ignore-index 0")])
def test_check_offers_to_reduce_the_zero_label(last, flags):
    save("in/a.png", stripes(0, 1, last))
    save("in/b.png", stripes(0, 2))
    save("converted/older.png", stripes(0))
    (words,) = printed_commands(f"check in --num-classes {last} {flags}")
    assert words[:2] == ["convert", "in"] and cli(words).exit_code == 0
    assert np.array_equal(load("converted-2/b.png"), stripes(255, 1))
    assert np.array_equal(load("in/b.png"), stripes(0, 2))


@pytest.mark.parametrize(
    "line",
    ["check train val", "fix train val", "fix train val --dry-run", "check . --exclude 'x*'"],
)
def test_the_zero_label_is_reduced_in_every_folder(line):
    save("train/a.png", stripes(0, 1, 150))
    save("val/a.png", stripes(0, 2))
    (words,) = printed_commands(f"{line} --num-classes 150")
    assert cli(words).exit_code == 0
    held = sorted(np.unique(load(path)).tolist() for path in Path("converted").rglob("*.png"))
    assert held == [[0, 149, 255], [1, 255]]


def two_sources():
    save("one/train/masks/a.png", colored(stripes(0, 1, 2)))
    write("one/palette.yml", COLORS)
    photo("one/train/images/a.jpg")
    labelme("two/val/a.json", shape("Dog"), shape("cats", [[20, 2], [28, 8]], "rectangle"))
    write("two/val/a.jpg", Path("one/train/images/a.jpg").read_bytes())
    return ["one", "two"]


def test_several_sources_become_one_dataset():
    report = maskconv.convert(two_sources(), "out", flat=True)
    assert names(report) == ["background", "cat", "dog", "cats"]
    assert np.array_equal(load("out/one_a.png"), stripes(0, 1, 2))
    assert load("out/two_a.png")[4, [0, 4, 24]].tolist() == [0, 2, 3]
    assert {"photo-in-two-splits", "similar-labels"} <= set(rules(report))
    assert "two gave 3 classes: background, cats, Dog." in report.notes


def test_several_sources_give_one_coco_file_for_each_split():
    assert (
        cli(["convert", *two_sources(), "--to", "coco", "--map", "cats=cat", "-o", "out"]).exit_code
        == 0
    )
    train, val = load_json("out/train.json"), load_json("out/val.json")
    assert train["categories"] == val["categories"] and len(val["categories"]) == 2
    assert Path(val["images"][0]["file_name"]).exists()


def test_copies_of_a_photo_share_a_new_split():
    report = maskconv.convert(two_sources(), "out", split="train=0.5,val=0.5", map="cats=cat")
    assert rules(report) == ["empty-split"]


def test_a_source_inside_another_is_refused():
    two_sources()
    assert "twice" in findings_of(maskconv.convert, ["one", "one/train"])[0].message


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("index", "index"),
        ("labelme", "index"),
        ("index", "labelme"),
        ("coco", "coco"),
        ("labelme", "yolo"),
    ],
)
@pytest.mark.parametrize("seed", range(6))
def test_tiles_put_back_together_equal_the_source(source, target, seed):
    rng = np.random.default_rng(seed)
    has_ignore = target in ("index", "labelme")
    mask = random_mask(rng, 5, ignore=has_ignore)
    mask = mask if target != "yolo" else np.kron(mask[:9, :9], np.ones((4, 4), np.uint8))
    pixels, side = load(photo("photos/a.jpg", mask.shape[::-1])), int(rng.integers(8, 30))
    in_format(mask, source)
    if target == "yolo":  # It draws a labelme polygon by its own rule, so bitmaps are the start.
        labelme(
            "in/a.json",
            *(mask_shape(n, (0, 0), mask == i) for i, n in enumerate(FIVE) if i and i in mask),
            size=mask.shape[::-1],
        )
    options = {"tile": side, "tile_overlap": int(rng.integers(side // 2)), "images": "photos"}
    report = convert("in", source, target, palette=FIVE, **options)
    assert not errors(report)
    seen = np.zeros(mask.shape, bool)
    changed = 0
    for item in maskconv.open_masks("out"):
        x, y = map(int, re.fullmatch(r".*a_x(\d+)_y(\d+)", item.key).groups())
        window = np.s_[y : y + side, x : x + side]
        height, width = mask[window].shape
        expected = np.full((side, side), 255 if has_ignore else 0)
        expected[:height, :width] = mask[window]
        changed += np.count_nonzero(item.mask != expected)
        assert np.array_equal(item.image[:height, :width], pixels[window])
        assert (height, width) == (min(side, mask.shape[0]), min(side, mask.shape[1]))
        seen[window] = True
    assert seen.all()
    # Only the thin line that joins the parts of a YOLO object may differ, and it is counted.
    assert changed == (report.totals["pixels_changed"] if "objects_bridged" in report.totals else 0)


def test_tiles_of_one_photo_share_a_split_and_resume():
    for name in "abcd":
        save(f"in/{name}.png", stripes(0, 1))
    convert("in", "index", tile=16, split="train=0.5,val=0.5")
    train, val = (
        {line[0] for line in Path(f"out/{n}.txt").read_text().split()} for n in ("train", "val")
    )
    assert len(train) == len(val) == 2 and not train & val
    before = contents("out")
    Path("out/a_x0_y0.png").unlink()
    assert convert("in", "index", tile=16, split="train=0.5,val=0.5", resume=True).ok
    assert contents("out") == before
    assert (
        "--tile"
        in findings_of(convert, "in", "index", tile=8, split="train=0.5,val=0.5", resume=True)[
            0
        ].message
    )


@pytest.mark.parametrize(
    "flags",
    [
        "--tile 8 --tile-overlap 8",
        "--tile-overlap 2",
        "--resize 0x4",
        "--group-by folder",
        "--split train=1 --group-by (",
    ],
)
def test_flags_that_contradict_are_refused(flags):
    save("a.png", stripes(0, 1))
    assert cli(f"convert a.png -o out {flags}").exit_code == 2 and not Path("out").exists()


@pytest.mark.parametrize("seed", range(12))
def test_a_resize_invents_no_value(seed):
    rng = np.random.default_rng(seed)
    mask, size = random_mask(rng, 5), tuple(rng.integers(1, 70, 2).tolist())
    photo("photos/a.png", mask.shape[::-1])
    report = convert(save("in/a.png", mask), "index", resize=size, images="photos")
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new + 1e-9).astype(int)
        for old, new in zip(mask.shape, size[::-1], strict=True)
    )
    assert np.array_equal(load("out/a.png"), mask[rows][:, columns])
    assert load("out/images/a.png").shape[:2] == size[::-1]
    gone = set(np.unique(mask)) - set(np.unique(load("out/a.png"))) - {255}
    is_blank = set(np.unique(load("out/a.png"))) <= {0, 255}
    assert rules(report) == ["lost-in-resize", "nothing-left"][: bool(gone) * (1 + is_blank)]


def test_objects_are_resized_by_their_vertices():
    labelme("in/a.json", shape())
    photo("in/a.jpg")
    convert("in", "labelme", "coco", resize="64x12")
    file = load_json("out/annotations.json")
    assert file["annotations"][0]["segmentation"] == [[4, 1, 16, 1, 16, 4, 4, 4]]
    assert load("out/images/a.jpg").shape == (12, 64, 3)


@pytest.mark.parametrize(("damaged", "whole"), ["ab", "ba"])
def test_a_damaged_file_does_not_cost_the_others_their_embedded_photos(damaged, whole):
    data = base64.b64encode(Path(photo("photo.jpg")).read_bytes()).decode()
    labelme(f"labels/{damaged}.json", shape("cat"), imageData=data, imageWidth="wide")
    labelme(f"labels/{whole}.json", shape("cat"), imageData=data)
    report = maskconv.convert("labels", "out", resize="16x12")
    assert set(rules(report)) == {"bad-field"}
    assert load(f"out/images/{whole}.jpg").shape == (12, 16, 3)


def test_a_label_takes_its_photos_size_unless_it_is_turned():
    save("in/a.png", stripes(0, 1))
    photo("photos/a.jpg", (64, 48))
    assert convert("in", "index", resize="photo", images="photos").ok
    assert np.array_equal(load("out/a.png"), stripes(0, 1).repeat(2, 0).repeat(2, 1))
    photo("photos/a.jpg", (48, 64))
    only(convert("in", "index", out="b", resize="photo", images="photos"), "size-transposed")


@pytest.mark.parametrize(("pattern", "group_by"), [("v{}/{}", "folder"), ("v{}_{}", r"^v(\d+)_")])
@pytest.mark.parametrize("seed", range(5))
def test_no_group_is_in_two_splits(pattern, group_by, seed):
    rng = np.random.default_rng(seed)
    for video in range(10):
        for frame in range(rng.integers(1, 6)):
            save(f"in/{pattern.format(video, frame)}.png", stripes(0, 1 + (video == 3)))
    convert("in", "index", split="train=0.7,val=0.3", group_by=group_by, seed=seed)
    train, val = (
        [line[:2] for line in Path(f"out/{n}.txt").read_text().split()] for n in ("train", "val")
    )
    assert not set(train) & set(val) and "v3" in train
    assert abs(len(val) - 0.3 * len(train + val)) <= 3


@pytest.mark.parametrize("source", ["index", "coco", "labelme"])
@pytest.mark.parametrize("seed", range(12))
def test_labelme_polygons_draw_the_mask_exactly(source, seed):
    mask = random_mask(np.random.default_rng(seed), 5, ignore=source != "coco")
    in_format(mask, source)
    report = convert("in", source, "labelme", polygons=True, palette=FIVE)
    assert {one["shape_type"] for one in load_json("out/a.json")["shapes"]} <= {"polygon"}
    assert np.array_equal(maskconv.read_mask("out/a.json", FIVE), mask)
    assert report.totals["pixels_changed"] == 0


def test_editable_files_can_lie_beside_the_photos():
    y, x = np.mgrid[:96, :128]
    mask = (abs(np.hypot(y - 48, x - 60) - 30) < 12).astype(np.uint8)
    mask[2, 2] = 1
    photo("photos/a.jpg", (128, 96))
    report = convert(
        save("in/a.png", mask),
        "index",
        "labelme",
        "photos",
        images="photos",
        simplify=1.5,
        min_area=4,
    )
    file = load_json("photos/a.json")
    assert [one["label"] for one in file["shapes"]] == ["class_1", "background"]
    assert file["imagePath"] == "a.jpg" and all(len(one["points"]) <= 20 for one in file["shapes"])
    again = maskconv.read_mask("photos/a.json", "photos/palette.yml")
    assert report.totals["pixels_changed"] == np.count_nonzero(again != mask) < 0.03 * mask.size


def test_a_rectangle_of_four_points_is_rewritten_with_two():
    labelme("in/a.json", shape(kind="rectangle"))
    convert("in", "labelme", "labelme")
    assert load_json("out/a.json")["shapes"][0]["points"] == [[2, 2], [8, 8]]


@pytest.mark.parametrize("target", ["labelme", "coco", "yolo"])
def test_simplified_voc_masks_keep_their_pixels_with_few_vertices(corpus, target):
    def vertices(out):
        if target == "yolo":
            return sum(len(path.read_text().split()) for path in Path(out).rglob("*.txt"))
        files = [load_json(path) for path in Path(out).glob("*.json")]
        shapes = [one["points"] for file in files for one in file.get("shapes", ())]
        rings = [
            r for file in files for a in file.get("annotations", ()) for r in a["segmentation"]
        ]
        return sum(map(len, shapes + rings))

    source = corpus / "voc/SegmentationClass"
    convert(source, "index", target, "exact", palette="voc", polygons=True)
    report = convert(source, "index", target, palette="voc", simplify=1.5)
    total = sum(load(path).size for path in source.iterdir())
    print(report.totals["pixels_changed"] / total, vertices("out") / vertices("exact"))
    assert report.totals["pixels_changed"] <= 0.02 * total and 4 * vertices("out") < vertices(
        "exact"
    )


def test_camvid_and_cityscapes_merge_in_one_command(corpus):
    moves = "Pedestrian=person,Tree=vegetation,Column_Pole=pole"
    report = maskconv.convert([corpus / "cityscapes/ids", corpus / "camvid/rgb"], "out", map=moves)
    assert not errors(report) and report.files.written == 5 and not errors(maskconv.check("out"))
    assert names(report)[:19] == maskconv.Palette.load("cityscapes").names
    assert report.classes[0].files == 5 and "Tree" not in names(report)


def test_gaps_between_outlines_are_counted_on_the_way_out_and_back():
    mask = np.zeros((40, 60), np.uint8)
    mask[:, 30:] = 1
    mask[10:12, 58:], mask[:2, :2] = 0, 1
    save("masks/a.png", mask)
    out = convert("masks", "index", "labelme", palette=["road", "sky"], min_area=5)
    assert "--unlabeled ignore" in out.notes[-1] and "gaps" in out.notes[-1]
    back = convert("out", None, out="back", unlabeled="ignore")
    assert np.count_nonzero(load("back/a.png") != mask) == out.totals["pixels_changed"] == 8
    assert back.totals["pixels_without_shape"] == 8

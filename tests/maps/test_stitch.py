"""Tiles know their place, and predictions for them become whole scenes again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import (
    COLORS,
    cli,
    colored,
    contents,
    findings_of,
    load,
    load_json,
    only,
    photo,
    rules,
    save,
    write,
)
from scenes import GRID, UTM, blocks, geotiff, noise, opened, scene

import maskconv
from maskconv.pixels import mosaic

SIZE = (70, 45)
NAMES = ("north side", "south")


def dataset(folder="d", names=NAMES, on_a_map=True, size=SIZE):
    masks = {name: blocks(size, seed=number) for number, name in enumerate(names)}
    for name, mask in masks.items():
        save(f"{folder}/masks/{name}.png", mask)
        (scene if on_a_map else photo)(f"{folder}/images/{name}.tif", size)
    write(f"{folder}/classes.txt", "\n".join(COLORS))
    return masks


def cut(source="d", out="t", **options):
    report = maskconv.convert(source, out, **{"tile": 32, **options})
    assert report.ok, report.findings
    return load_json(f"{out}/pieces.json")["wholes"]


def predict(folder="t", name="{}.png", change=lambda mask: mask, split=None):
    """As a model that makes no mistake, and knows no ignore value."""
    for item in maskconv.open_masks(folder):
        if split in (None, item.split):
            mask = np.where(item.mask < 3, item.mask, 1).astype(np.uint8)
            save("p/" + name.format(Path(item.key).name), change(mask))


def stitch(source="p", **options):
    return maskconv.convert(source, "s", **{"stitch": "t", "overwrite": True, **options})


def assert_whole(masks, report, suffix=".tif"):
    assert not [finding for finding in report.findings if finding.severity == "error"]
    assert {path.stem for path in Path("s").glob(f"*{suffix}")} == masks.keys()
    for name, mask in masks.items():
        if suffix == ".png":
            assert np.array_equal(load(f"s/{name}.png"), mask)
            continue
        pixels, transform, crs, _ = opened(f"s/{name}.tif")
        assert np.array_equal(pixels, mask) and (transform, crs) == (GRID, UTM)


@pytest.mark.parametrize("options", [{}, {"tile_overlap": 11}, {"tile": 64}, {"tile": 99}])
def test_tiles_become_their_scenes_again(options):
    masks = dataset()
    cut(**options)
    predict()
    assert_whole(masks, stitch())
    assert maskconv.compare("d", "s").comparison.mean_iou == 1


def test_without_a_frame():
    masks = dataset(on_a_map=False)
    assert "frame" not in cut()[0]
    predict()
    assert_whole(masks, stitch(), ".png")


@pytest.mark.parametrize("trainer", ["mmseg", "nnunet", "paddleseg"])
@pytest.mark.parametrize("tile", [32, None])
def test_a_trainers_folder_remembers_names_and_places(trainer, tile):
    masks = dataset()
    wholes = cut(trainer=trainer, tile=tile)
    assert wholes[0]["pieces"][0]["key"].startswith("north_side")
    keys = [piece["key"] for whole in wholes for piece in whole["pieces"]]
    for key in keys:
        (path,) = [p for p in Path("t").rglob(f"{key}.png") if load(p).ndim == 2]
        save(f"p/{key}.png", load(path))
    assert_whole(masks, stitch())


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("{}_pred.png", colored),
        ("val/{}_0000.tif", np.int32),
        ("pred_{}.png.png", np.uint8),
    ],
)
def test_predictions_as_trainers_save_them(name, change):
    masks = dataset()
    cut(palette=COLORS)
    predict(name=name, change=change)
    assert_whole(masks, stitch())


def test_black_and_white_predictions():
    save("d/a.png", blocks(SIZE, 2))
    cut()
    predict(change=lambda mask: mask * 255)
    assert_whole({"a": blocks(SIZE, 2)}, stitch(), ".png")
    cut(overwrite=True, num_classes=3)
    assert [finding.rule for finding in findings_of(stitch)] == ["foreground-255"]


@pytest.mark.parametrize("tile", [32, None])
def test_resizing_is_undone(tile):
    masks = dataset()
    cut(resize="140x135", tile=tile)
    assert opened(next(Path("t").glob("south*.tif")))[1][::4] == pytest.approx((0.25, -0.5 / 3))
    predict()
    assert_whole(masks, stitch())


def test_the_nearest_center_wins():
    random = np.random.default_rng(0)
    for _ in range(30):
        size = tuple(random.integers(5, 30, 2).tolist())
        side = int(random.integers(1, 6))
        corners = sorted(
            random.integers(0, np.subtract(size, side - 1), (12, 2)).tolist(), key=lambda c: c[1]
        )
        tiles = [(x, y, np.full((side, side), n, np.uint8)) for n, (x, y) in enumerate(corners)]
        rows, columns = np.mgrid[: size[1], : size[0]] + 0.5
        offsets = np.array([(columns - x - side / 2, rows - y - side / 2) for x, y in corners])
        distances = np.where(abs(offsets).max(1) < side / 2, (offsets**2).sum(1), np.inf)
        expected = np.where(np.isinf(distances.min(0)), 255, distances.argmin(0))
        assert np.array_equal(np.concatenate(list(mosaic.joined(tiles, size, 255))), expected)


def test_every_target_and_a_map_of_classes():
    masks = dataset()
    cut()
    predict()
    for target in ("rgb", "coco", "labelme", "per-class"):
        assert maskconv.convert("p", target, stitch="t", target=target).ok
        assert maskconv.compare("d", target).comparison.mean_iou == 1
    assert_whole({name: mask.clip(0, 1) for name, mask in masks.items()}, stitch(map="dog=cat"))
    assert cli("convert p --stitch t -o s2 --dry-run").exit_code == 0 and not Path("s2").exists()
    assert cli("convert p --stitch t -o s2 --report r.html --workers 2").exit_code == 0


def test_only_one_split_was_predicted():
    masks = dataset()
    (held_out,) = [w["key"] for w in cut(trainer="mmseg") if w["pieces"][0]["split"] == "val"]
    predict(split="val")
    report = stitch()
    assert_whole({held_out: masks[held_out]}, report)
    assert not report.findings and any("only for val" in note for note in report.notes)


def test_pixels_without_data_stay_ignored():
    pixels = noise("a", SIZE)
    pixels[:, :40] = 0
    geotiff("d/images/a.tif", pixels, nodata=0)
    save("d/masks/a.png", blocks(SIZE))
    (whole,) = cut()
    assert [piece.get("left") for piece in whole["pieces"]] == [32, 38, 32, 38]
    predict()
    expected = {"a": np.where(pixels[..., 0], blocks(SIZE), 255)}
    assert_whole(expected, stitch())
    shutil.move("d/images", "moved")
    assert "--images" in only(stitch(), "photo-moved").hint
    assert_whole(expected, stitch(images="moved"))


def test_a_second_run_keeps_the_record_right():
    masks = dataset()
    first = cut()
    before = contents("t")
    assert cut(resume=True) == first and contents("t") == before
    masks |= dataset("more", ["east"])
    assert [whole["key"] for whole in cut("more", resume=True)] == [*NAMES, "east"]
    Path("d/masks/south.png").unlink()
    del masks["south"]
    cut(overwrite=True, tile=40)
    predict()
    assert_whole(masks, stitch())
    assert stitch(resume=True, overwrite=False).ok
    assert maskconv.check("t", skip="photo-without-label").findings == ()


def square_objects(trainer):
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[5:20, 20:45] = 1
    mask[22:30, 50:60] = 2
    dataset()
    for name in NAMES:
        save(f"d/masks/{name}.png", mask)
    wholes = cut(trainer=trainer, target={"ultralytics": "yolo", "mmdet": "coco"}[trainer])
    return {whole["key"]: mask for whole in wholes if whole["pieces"][0]["split"] == "val"}


def test_yolo_rows():
    masks = square_objects("ultralytics")
    for path in Path("t/labels/val").glob("*.txt"):
        rows = [f"{row} 0.9\n" for row in path.read_text().splitlines()]
        write(f"p/labels/{path.name}", "".join([*rows, "0 0 0 1 0 1 1 0.1\n"]))
    report = stitch()
    assert_whole(masks, report)
    assert report.totals["predictions_below_min_score"] == 6
    next(Path("p/labels").glob("*_x0_y13.txt")).unlink()
    assert only(stitch(), "missing-piece").severity == "warning"


def test_coco_results():
    masks = square_objects("mmdet")
    truth = load_json("t/annotations/val.json")["annotations"]
    keys = ("image_id", "category_id", "segmentation")
    write("p.json", [{"score": 0.8, **{key: found[key] for key in keys}} for found in truth])
    (asked,) = findings_of(stitch, "p.json")
    (command,) = [words for words in asked.commands if any("val.json" in word for word in words)]
    assert cli(command).exit_code == 0
    assert_whole(masks, stitch("p.json", stitch="t/annotations/val.json"))


def spoiled(change):
    dataset()
    cut()
    predict()
    change()
    try:
        return stitch()
    except maskconv.LabelError as error:
        return maskconv.Report(error.findings)


def missing():
    return spoiled(Path("p/south_x32_y0.png").unlink)


def foreign():
    return spoiled(lambda: save("p/south_x33_y0.png", blocks((32, 32))))


def too_small():
    return spoiled(lambda: save("p/south_x32_y0.png", blocks((16, 16))))


def edited(old, new):
    return spoiled(
        lambda: write("t/pieces.json", Path("t/pieces.json").read_text().replace(old, new))
    )


@pytest.mark.parametrize("case", [missing, too_small])
def test_a_scene_with_a_fault_is_not_written(case):
    assert not case().ok
    assert [path.stem for path in Path("s").glob("*.tif")] == ["north side"]


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ('"version": 1', '"version": 2', "bad-piece-record"),
        ('"left": 38', '"left": 70', "bad-piece-record"),
        ("[70, 45]", "[70, 0]", "bad-piece-record"),
        ("[0.5, ", "[NaN, ", "bad-piece-record"),
        ("]}\n", "", "bad-piece-record"),
        ("[70, 45]", "[2000000000, 2000000000]", "too-many-pixels"),
        ('"key": "south"', '"key": "../south"', "unsafe-name"),
    ],
)
def test_a_damaged_record(old, new, rule):
    assert rule in rules(edited(old, new))


def moved():
    test_pixels_without_data_stay_ignored()
    return stitch()


RULE_CASES = {
    "bad-piece-record": ("has no pieces.json", lambda: spoiled(Path("t/pieces.json").unlink)),
    "foreign-piece": ("south_x33_y0.png", foreign),
    "missing-piece": ("south_x32_y0", missing),
    "photo-moved": ("no longer at", moved),
    "wrong-piece-size": ("is 16x16, but its piece is 32x32", too_small),
}


@pytest.mark.parametrize("size", [(150, 40), (40, 150)])
def test_one_scene_is_divided_among_the_splits(size):
    (mask,) = dataset(names=["a"], size=size).values()
    report = maskconv.convert("d", "t", trainer="mmseg", tile=24, tile_overlap=7)
    assert report.findings == ()
    (whole,) = load_json("t/pieces.json")["wholes"]
    covered = {split: np.zeros(mask.shape, bool) for split in ("train", "val")}
    for piece in whole["pieces"]:
        covered[piece["split"]][piece.get("top", 0) :, piece.get("left", 0) :][:24, :24] = True
        assert list(Path("t").glob(f"*/{piece['split']}/{piece['key']}.png"))
    assert (covered["train"] ^ covered["val"]).all() and covered["val"].mean() == 0.2
    assert all(row.splits["val"] for row in report.classes)
    before = contents("t")
    cut(trainer="mmseg", tile=24, tile_overlap=7, resume=True)
    assert contents("t") == before
    predict(split="val")
    report = stitch()
    assert_whole({"a": np.where(covered["val"], mask, 255)}, report)
    assert any("Only a part of a" in note for note in report.notes)
    dataset("more", ["b"])
    assert cut("more", trainer="mmseg", tile=24, tile_overlap=7, resume=True)[0] == whole
    assert before.keys() <= contents("t").keys()


def test_a_scene_that_is_too_small_to_divide():
    dataset(names=["a"])
    report = maskconv.convert("d", "t", trainer="mmseg", tile=40)
    assert not report.ok and "at most 35" in report.findings[0].hint


@pytest.mark.parametrize("trainer", ["mmseg", "huggingface", "nnunet", "mmdet", "ultralytics"])
def test_the_stretches_of_one_scene_are_no_twins(trainer):
    dataset(names=["a"], size=(130, 45))
    cut(trainer=trainer, tile_overlap=8)
    assert "photo-in-two-splits" not in rules(maskconv.check("t", workers=1))


def test_a_tile_that_left_its_stretch_is_a_twin():
    dataset(names=["a"], size=(130, 45))
    cut(trainer="mmseg", tile_overlap=8)
    for folder in ("img_dir", "ann_dir"):
        shutil.move(f"t/{folder}/train/a_x24_y0.png", f"t/{folder}/val")
    assert "photo-in-two-splits" in rules(maskconv.check("t", workers=1))


def test_results_with_other_ids_get_no_flag_that_stitching_lacks():
    square_objects("mmdet")
    found = load_json("t/annotations/val.json")["annotations"][0]
    keys = ("image_id", "segmentation")
    write("p.json", [{"score": 0.8, "category_id": 77, **{key: found[key] for key in keys}}])
    (finding,) = findings_of(stitch, "p.json", stitch="t/annotations/val.json")
    assert "77" in finding.message and "--stitch" in finding.advice
    assert "--first-id" not in finding.advice and "--other-palette" not in finding.advice


@pytest.mark.parametrize("options", [{"png": True}, {"trainer": "mmseg"}])
def test_outlines_of_png_tiles_lie_on_their_map(options):
    dataset()
    cut(resize="140x90", tile=70, **options)
    (mask,) = [path for path in Path("t").rglob("south_x70_y20.png") if load(path).ndim == 2]
    assert maskconv.convert(mask, "g", target="geojson").ok
    document = load_json("g/south_x70_y20.geojson")
    assert document["pixel_grid"]["transform"] == [0.25, 0, 700_017.5, 0, -0.25, 3_699_995]
    assert document["crs"]["properties"]["name"].endswith("32616")

"""Objects that a run once lost, split or renamed while it still exited with 0."""

import json
from pathlib import Path

import numpy as np
import pytest
from builders import (
    RING,
    annotation,
    cli,
    coco,
    coco_of,
    edit,
    errors,
    findings_of,
    in_base64,
    labelme,
    labelme_of,
    load,
    load_json,
    only,
    photo,
    rules,
    save,
    shape,
    stripes,
    write,
)
from tool_files import META, region, supervisely, supervisely_of, supervisely_shape, task

import maskconv

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 120\n"
FAR = [[12, 2], [18, 2], [18, 8], [12, 8]]
PERCENT = [[25, 25], [50, 25], [50, 50], [25, 50]]


def converted(source="in", **options):
    report = maskconv.convert(source, options.pop("out", "out"), **options)
    assert not errors(report)
    return report


def names(report):
    return [row.name for row in report.classes]


def written(folder="out"):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.png"))


def box(left, top, right, bottom):
    return [left, top, right, top, right, bottom, left, bottom]


RULE_CASES = {
    "nothing-left": (
        "none of its shapes",
        lambda: maskconv.convert(
            labelme("a.json", shape()), "out", drop=["cat"], palette=["background", "cat"]
        ),
    ),
    "lfs-pointer": ("Git LFS", lambda: maskconv.check(write("a.png", POINTER))),
}


@pytest.mark.parametrize("pair", [("K", "k"), ("Ж", "ж")])
def test_single_letters_stay_apart(pair):
    labelme("in/a.json", shape(pair[0]), shape(pair[1], FAR))
    report = converted()
    assert names(report) == ["background", *pair] and not report.findings
    assert not maskconv.check("in").findings
    assert names(converted(out="one", drop=[pair[1]])) == ["background", pair[0]]


@pytest.mark.parametrize("other", ["Car", "\uff43\uff41\uff52", "\uff23\uff21\uff32"])
def test_other_spellings_are_joined_and_the_summary_says_so(other):
    labelme("in/a.json", shape("car"), shape(other, FAR))
    labelme("in/b.json", shape("car"))
    for report in (converted(), maskconv.check("in")):
        assert names(report) == ["background", "car"]
        assert any("joined" in note and other in note for note in report.notes)


def test_names_that_a_table_lists_apart_stay_apart():
    labelme("in/a.json", shape("Pawn"), shape("pawn", FAR))
    report = converted(palette=["background", "pawn", "Pawn"])
    assert load("out/a.png")[4, [4, 14]].tolist() == [2, 1]
    assert not report.findings and not any("joined" in note for note in report.notes)
    converted(out="dropped", palette=["background", "pawn", "Pawn"], drop=["pawn"])
    assert load("dropped/a.png")[4, [4, 14]].tolist() == [2, 0]


def test_drop_never_takes_a_second_class_of_the_datasets_own_table():
    found = annotation(category_id=1), annotation(category_id=2, segmentation=[box(12, 2, 18, 8)])
    coco("in/a.json", *found, categories=[(1, "Pawn"), (2, "pawn")])
    (finding,) = findings_of(maskconv.convert, "in", "out", drop=["pawn"])
    assert "several classes" in finding.message
    assert cli("convert in -o out --map pawn=background").exit_code == 0
    assert load("out/a.png")[4, [4, 14]].tolist() == [1, 0]


PAIRS = np.reshape(RING, (-1, 2)).tolist()


@pytest.mark.parametrize("segmentation", [PAIRS, [PAIRS], RING])
def test_a_coco_polygon_in_another_form_is_read(segmentation):
    coco("in/a.json", annotation(segmentation=segmentation))
    assert not converted().findings and load("out/a.png").sum() == 36
    assert only(maskconv.check("in"), "bad-polygon").fix == "safe"
    for mend in (False, True):
        converted(out=f"coco{mend}", target="coco", mend=mend)
        assert load_json(f"coco{mend}/annotations.json")["annotations"][0]["segmentation"] == [RING]


@pytest.mark.parametrize("target", ["index", "coco", "yolo", "labelme"])
@pytest.mark.parametrize(
    "source",
    [
        lambda: labelme("in/a.json", shape(points=[[1, 1], [5, 5]])),
        lambda: labelme("in/a.json", shape(points=[[101, 1], [105, 5], [101, 9]])),
        lambda: write("in/a.json", [task(region("keypoint", x=5, y=5))]),
        lambda: coco("in/a.json", annotation(segmentation=[[2, 2, 6, 6]])),
    ],
)
def test_labels_that_are_all_dropped_fail_the_run(source, target):
    source()
    assert cli(f"convert in --to {target} -o out").exit_code in (1, 2)


def test_a_stray_click_among_labels_and_an_empty_photo_are_no_errors():
    labelme("in/a.json", shape(points=[[1, 1], [5, 5]]))
    labelme("in/b.json", shape())
    only(converted(), "degenerate-shape")
    converted(labelme("empty.json"), out="empty", palette=["background", "cat"])
    assert not load("empty/empty.png").any()


@pytest.mark.parametrize("seed", range(10))
def test_an_object_in_parts_is_one_yolo_row_with_all_its_pixels(seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 16, (rng.integers(2, 6), 2)).tolist()
    parts = [box(x, y, x + 5, y + 5) for x, y in corners]  # Some overlap.
    coco("in/a.json", annotation(segmentation=parts))
    assert not converted(target="yolo").findings
    assert len(Path("out/labels/a.txt").read_text().splitlines()) == 1
    converted("out", out="back", size=(32, 24))
    mask = load("back/a.png")
    assert all(mask[y : y + 6, x : x + 6].all() for x, y in corners)
    expected = np.zeros_like(mask)
    for x, y in corners:
        expected[y : y + 6, x : x + 6] = 1
    assert (mask != expected).sum() <= 15 * (len(parts) - 1)


@pytest.mark.parametrize("trainer", ["detectron2", "mmdet"])
def test_all_crowds_stop_a_detector_before_anything_is_written(trainer):
    photos = [f"{number}.jpg" for number in range(5)]
    coco("in/a.json", *(annotation(iscrowd=1, image_id=n + 1) for n in range(5)), images=photos)
    for name in photos:
        photo(f"in/{name}")
    (finding,) = findings_of(maskconv.convert, "in", "out", trainer=trainer)
    assert finding.rule == "all-crowd" and not Path("out").exists()
    (command,) = finding.commands
    assert cli(command[command.index("convert") :]).exit_code == 0
    found = load_json("out/annotations/train.json")["annotations"]
    assert [fields["iscrowd"] for fields in found] == [0] * 4


@pytest.mark.parametrize(
    "address",
    [
        "https://example.com/o/up%2Fp0.jpg?alt=media&token=a/b",
        "s3://bucket/photos/p0.jpg",
        "http://example.com:80/get?file=p0.jpg#top",
    ],
)
def test_a_web_address_names_its_photo(address):
    coco("in/a.json", annotation(), images=[address])
    photo("in/images/p0.jpg")
    converted(copy_images=True)
    assert written() == ["p0.png"] and Path("out/images/p0.jpg").exists()
    converted(out="coco", target="coco")
    assert load_json("coco/annotations.json")["images"][0]["file_name"] == address


def test_web_addresses_keep_what_tells_them_apart():
    ends = ["left/0.jpg", "right/0.jpg", "photo?id=1", "photo?id=2"]
    coco("in/a.json", annotation(), images=[f"https://example.com/{end}" for end in ends])
    converted()
    assert written() == ["left/0.png", "photo_id_1.png", "photo_id_2.png", "right/0.png"]


@pytest.mark.parametrize("labels", [coco_of(annotation()), labelme_of(shape())])
@pytest.mark.parametrize("path", ["in/log.json", "in/output/log.json"])
@pytest.mark.parametrize(
    "content",
    [
        '{"iteration": 19}\n{"iteration": 39}\n',
        '{"images": 16, "loss": NaN}\n{"images": 32, "lo',
        '{"optimizer": {"lr": 0.1}, "epochs": 1',
        '{"images": "data/train", "annotations": "a.json"}',
        '[{"image_id": 1, "category_id": 0, "score": 0.5}]',
        "0.93",
    ],
)
def test_another_programs_json_file_is_left_out(labels, path, content):
    write("in/a.json", labels)
    write(path, content)
    converted()
    assert written() == ["a.png"] and not errors(maskconv.check("in"))


@pytest.mark.parametrize("labels", [coco_of(annotation()), labelme_of(shape())])
def test_a_damaged_label_file_stays_an_error(labels):
    write("in/a.json", labels)
    text = json.dumps(labels)
    for damaged in [*(text[:end] for end in (0, 5, 20, 34, 60, -1)), text + "\n" + text]:
        write("in/b.json", damaged)
        assert "syntax-error" in rules(maskconv.check("in")), damaged


@pytest.mark.parametrize(
    "name", ["masks/a.png", "masks/a.npy", "a.json", "labels/a.txt", "annotations.xml", "train.csv"]
)
def test_a_git_lfs_pointer_is_named(name):
    write(f"in/{name}", POINTER)
    write("in/images/a.jpg", POINTER)
    found = findings_of(maskconv.convert, "in", "out")
    assert any(f.rule == "lfs-pointer" and "git lfs pull" in f.hint for f in found), found


def test_coco_output_counts_the_pixels_that_its_fill_changes():
    labelme("in/a.json", shape(points=[[2, 2], [6, 2], [6, 6], [2, 6]]))
    assert converted(target="coco").totals["pixels_changed"] == 25 - 16


@pytest.mark.parametrize("seed", range(10))
def test_coco_tiles_keep_the_same_object_on_top(seed):
    rng = np.random.default_rng(seed)
    boxes = [box(x, y, x + w, y + h) for x, y, w, h in rng.integers(2, 20, (7, 4)).tolist()]
    found = (annotation(segmentation=[ring], category_id=n % 3) for n, ring in enumerate(boxes))
    coco("in/a.json", *found, categories=list(enumerate("abc")))
    converted(out="whole")
    converted(out="tiles", target="coco", tile=8)
    converted("tiles", out="back")
    rows = [[load(f"back/a_x{x}_y{y}.png") for x in range(0, 32, 8)] for y in range(0, 24, 8)]
    assert np.array_equal(np.block(rows), load("whole/a.png"))


def test_255_is_only_a_class_among_300():
    save("in/a.png", stripes(0, 255, 299, dtype=np.uint16))
    report = maskconv.check("in", num_classes=300)
    assert report.ignore_index is None and report.classes[255].pixels
    assert "pixels_of_ignore" not in report.totals


@pytest.mark.parametrize("target", ["index", "yolo"])
def test_an_annotation_without_its_image_stops_a_conversion(target):
    coco("in/a.json", annotation(), annotation(image_id=7))
    assert "--unknown drop" in errors(maskconv.convert("in", "out", target=target))[0]
    only(converted(out="dropped", target=target, unknown="drop"), "unknown-image")


@pytest.mark.parametrize(
    "fault",
    [
        {"id": 1},
        {"image_id": "1"},
        {"area": ...},
        {"bbox": [1, 2]},
        {"segmentation": [[1, 1, 5, 5], RING]},
        {"segmentation": [[]]},
        {"image_id": 7},
    ],
)
def test_coco_to_coco_cures_an_error_of_check_or_stops(fault):
    coco("in/a.json", annotation(), annotation(**fault))
    assert errors(maskconv.check("in"))
    report = maskconv.convert("in", "out", target="coco")
    if errors(report):
        assert not Path("out/annotations.json").exists()
    else:
        assert not errors(maskconv.check("out"))
        assert len(load_json("out/annotations.json")["annotations"]) == 2


@pytest.mark.parametrize("target", ["index", "yolo", "coco"])
def test_a_polygon_that_lacks_a_number_stops_a_conversion(target):
    coco("in/a.json", annotation(segmentation=[RING[:2] + RING[3:]]))
    assert "7 numbers" in errors(maskconv.convert("in", "out", target=target))[0]
    coco("in/a.json", annotation(segmentation=[[*RING, 5]]))
    assert only(maskconv.check("in"), "bad-polygon").fix == "unsafe"
    assert cli("fix in --unsafe -o fixed").exit_code == 0
    assert not converted("fixed", out="again", target=target).findings


@pytest.mark.parametrize("fault", [{"bbox": [0, 0, 0, 0]}, {"bbox": []}, {"area": 0}])
def test_coco_to_coco_measures_what_a_loader_would_drop(fault):
    coco("in/a.json", annotation(id=70, **fault))
    assert converted(target="coco").totals["boxes_measured"] == 1
    (fields,) = load_json("out/annotations.json")["annotations"]
    assert (fields["id"], fields["bbox"], fields["area"]) == (70, [2, 2, 6, 6], 36)


@pytest.mark.parametrize("home", ["batch/datasets/one", "a/datasets/b/datasets/c"])
def test_a_nested_supervisely_dataset_has_its_projects_classes(home):
    write("in/meta.json", META)
    write(f"in/{home}/ann/a.jpg.json", supervisely_of(supervisely_shape()))
    save(f"in/{home}/masks_machine/a.png", stripes(0, 2))
    assert names(converted()) == ["background", "dog", "cat"]


def test_bound_supervisely_shapes_are_one_object():
    bound = [
        supervisely_shape() | {"instance": "k"},
        supervisely_shape(exterior=FAR) | {"instance": "k"},
    ]
    converted(supervisely(*bound, supervisely_shape(), supervisely_shape()), target="coco")
    found = load_json("out/annotations.json")["annotations"]
    assert [len(fields["segmentation"]) for fields in found] == [2, 1, 1]


def test_xanylabeling_polygons_are_drawn_by_priority_and_with_opencv():
    import cv2

    marks = {"difficult": False, "attributes": {}}
    car = [[3.7, 2.2], [40.0, 9.9], [9.5, 20.1]]
    road = [[0, 5], [31, 8], [31, 23], [0, 17]]
    labelme("in/a.json", shape("car", car, **marks), shape("road", road, **marks))
    table = {"type": "grayscale", "colors": {"road": 1, "car": 2}, "label_priority": {"car": 10}}
    converted(palette=write("map.json", table), unlabeled="background")
    expected = np.zeros((24, 32), np.uint8)
    cv2.fillPoly(expected, [np.array(road, np.int32)], 1)
    cv2.fillPoly(expected, [np.array([[3, 2], [31, 9], [9, 20]], np.int32)], 2)
    assert np.array_equal(load("out/a.png"), expected)
    converted(out="again", target="labelme", palette="map.json", unlabeled="background")
    assert [entry["label"] for entry in load_json("again/a.json")["shapes"]] == ["road", "car"]
    edit("map.json", '"car": 10', '"cars": 10')
    assert findings_of(maskconv.convert, "in", "x", palette="map.json")[0].rule == "bad-palette"


@pytest.mark.parametrize(
    "value", [{"points": PERCENT}, {"x": 25, "y": 25, "width": 25, "height": 25}]
)
def test_a_label_studio_region_may_be_only_a_labels_result(value):
    write("in/export.json", [task(region("", **value))])
    converted(target="coco")
    assert [found["area"] for found in load_json("out/annotations.json")["annotations"]] == [48]


def stored_at(*addresses):
    tasks = [task(region("polygon", points=PERCENT)) | {"data": {"image": a}} for a in addresses]
    write("in/export.json", tasks)


@pytest.mark.parametrize("start", ["/data/local-files/?d=", "s3://bucket/"])
def test_label_studio_photos_keep_the_folders_that_tell_them_apart(start):
    stored_at(f"{start}site/cam1/0001.jpg", f"{start}site/cam2/0001.jpg")
    photo("photos/cam1/0001.jpg")
    photo("photos/cam2/0001.jpg")
    assert not converted(images="photos", copy_images=True).findings
    assert written() == ["cam1/0001.png", "cam2/0001.png"]
    assert Path("out/images/cam2/0001.jpg").exists()


def test_only_a_label_studio_upload_loses_its_prefix():
    stored_at("/data/local-files/?d=20240101-001.jpg", "/data/upload/3/20240101-002.jpg")
    converted()
    assert written() == ["002.png", "20240101-001.png"]
    photo("photos/20240101-001.jpg")
    photo("photos/20240101-002.jpg")
    assert not converted(out="paired", images="photos").findings
    assert written("paired") == ["20240101-001.png", "20240101-002.png"]


def test_a_label_studio_bitmask_is_read():
    pixels = np.zeros((24, 32, 4), np.uint8)
    pixels[3:9, 5:20, 3] = 255  # black, on a transparent ground

    def export(image):
        address = f"data:image/png;base64,{in_base64(image)}"
        write("in/export.json", [task(region("bitmask", imageDataURL=address))])

    export(pixels)
    converted()
    assert np.array_equal(load("out/a.png"), pixels[..., 3] > 0)
    export(pixels[:12])
    assert "32x12" in only(maskconv.check("in"), "bad-field").message


def test_a_table_of_runs_may_have_a_nul():
    write("in/a.csv", "ImageId,ClassId,EncodedPixels,width,height\na.jpg,c\0t,3 4,8,8\n")
    converted(target="rle-csv", rle_order="rows")
    assert "a.jpg,c\0t,3 4,8,8" in Path("out/annotations.csv").read_text()


@pytest.mark.parametrize(("more", "rows"), [("", 2), ("b.jpg,cat,1 2,8,8\nb.jpg,cat,9 2,8,8\n", 1)])
def test_a_row_of_runs_is_one_object_only_where_a_class_has_several(more, rows):
    table = "ImageId,ClassId,EncodedPixels,width,height\na.jpg,cat,1 2 61 2,8,8\n"
    write("in/a.csv", table + more)
    converted(target="yolo", rle_order="rows")
    assert len(Path("out/labels/a.txt").read_text().splitlines()) == rows

import numpy as np
import pytest
from builders import (
    convert,
    findings_of,
    labelme,
    load,
    load_json,
    need,
    only,
    photo,
    random_mask,
    save,
    shape,
    stripes,
    write,
)

import maskconv

CATEGORIES = [{"id": 7, "name": "sky"}, {"id": 0, "name": "road"}, {"id": 200, "name": "cat"}]


def panoptic(ids, categories_of, folder="in/p", **changes):
    save(f"{folder}/a.png", np.dstack([ids & 255, ids >> 8 & 255, ids >> 16]).astype(np.uint8))
    segments = [
        {"id": n, "category_id": c, "iscrowd": int(n == 5), "area": int((ids == n).sum())} | changes
        for n, c in categories_of.items()
    ]
    image = {"id": 1, "file_name": "a.jpg", "width": ids.shape[1], "height": ids.shape[0]}
    annotation = {"image_id": 1, "file_name": "a.png", "segments_info": segments}
    document = {"images": [image], "annotations": [annotation], "categories": CATEGORIES}
    return write("in/p.json", document)


IDS = stripes(0, 5, 70_000, 16_777_215, dtype=np.int64)
SEGMENTS = {5: 200, 70_000: 0, 16_777_215: 200}
RULE_CASES = {"segments-differ": ("70000", lambda: convert(panoptic(IDS, {5: 7}), "panoptic"))}


@pytest.mark.parametrize("folder", ["in/p", "in/masks"])
def test_segments_get_their_class_and_the_rest_is_ignored(folder):
    report = convert(panoptic(IDS, SEGMENTS, folder), None)
    assert [row.name for row in report.classes] == ["road", "sky", "cat"] and not report.findings
    assert np.array_equal(load("out/a.png"), stripes(255, 2, 0, 2))
    assert maskconv.check("in").ok and maskconv.check("out").ok


@pytest.mark.parametrize("seed", range(10))
def test_masks_follow_the_stated_rule(seed):
    rng = np.random.default_rng(seed)
    numbers = np.array([0, *rng.choice(2**24 - 1, 5, replace=False) + 1])
    mask, categories = random_mask(rng, 6, ignore=False), rng.choice([0, 7, 200], 6)
    listed = {int(numbers[n]): int(categories[n]) for n in np.unique(mask) if n}
    assert convert(panoptic(numbers[mask], listed), "panoptic").ok
    indices = np.array([255, *np.searchsorted([0, 7, 200], categories[1:])])
    assert np.array_equal(load("out/a.png"), indices[mask])


def test_segments_stay_objects_and_crowds():
    convert(panoptic(IDS, SEGMENTS), "panoptic", "coco")
    written = load_json("out/annotations.json")["annotations"]
    assert [(a["category_id"], a["iscrowd"]) for a in written] == [(200, 1), (0, 0), (200, 0)]


def test_a_wrong_area_is_a_warning():
    finding = only(convert(panoptic(IDS, SEGMENTS, area=3), "panoptic"), "segments-differ")
    assert finding.severity == "warning" and "image a.jpg" in finding.location


def test_it_equals_the_publishers_masks(corpus):
    home = corpus / "coco-panoptic"
    report = convert(home / "panoptic_examples.json", None)
    ids = np.zeros(256, int)
    categories = load_json(home / "panoptic_coco_categories.json")
    ids[: len(categories)] = sorted(category["id"] for category in categories)
    assert not report.findings and report.files.written == 2
    for path in (home / "2ch").iterdir():
        assert np.array_equal(ids[load(f"out/{path.name}")], load(path)[..., 0])


# Writing


def segments_in(file="out/panoptic.json", number=0):
    """Each as its class, its crowd mark and its pixels. It checks what panopticapi trusts."""
    document = load_json(file)
    annotation = document["annotations"][number]
    ids = load(f"{file[:-5]}/{annotation['file_name']}").astype(int) @ [1, 256, 65536]
    names = {category["id"]: category["name"] for category in document["categories"]}
    listed = [segment["id"] for segment in annotation["segments_info"]]
    assert sorted(listed) == sorted(set(np.unique(ids)) - {0})
    found = []
    for segment in annotation["segments_info"]:
        pixels = ids == segment["id"]
        y, x = pixels.nonzero()
        assert segment["area"] == len(x)
        assert segment["bbox"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]
        found.append((names[segment["category_id"]], segment["iscrowd"], pixels))
    return found


def things_in(file="out/panoptic.json"):
    return [category["name"] for category in load_json(file)["categories"] if category["isthing"]]


def street():
    boxes = [
        ("car", 2, 2, 5, 5),  # hidden under the road
        ("road", 0, 0, 9, 9),
        ("road", 20, 0, 29, 9),
        ("car", 0, 12, 9, 19),
        ("car", 5, 12, 14, 19),
        ("__ignore__", 25, 15, 29, 19),
    ]
    shapes = [shape(name, [box[:2], box[2:]], "rectangle") for name, *box in boxes]
    return labelme("in/a.json", *shapes, size=(30, 20))


def test_stuff_is_one_segment_and_things_keep_what_shows_of_them():
    report = convert(street(), None, "panoptic", stuff="road")
    areas = sorted((name, pixels.sum()) for name, _, pixels in segments_in())
    assert areas == [("background", 255), ("car", 40), ("car", 80), ("road", 200)]
    assert things_in() == ["car"] and report.ok and maskconv.check("out").ok


def test_the_palette_remembers_the_stuff():
    convert(street(), None, "panoptic", stuff=["ROAD"])
    convert("out", None, "index", "masks")
    convert("masks", None, "panoptic", "again")
    assert things_in("again/panoptic.json") == ["car"]
    convert("masks", None, "panoptic", "other", stuff="car", map="road=street")
    assert things_in("other/panoptic.json") == []


@pytest.mark.parametrize(
    "table",
    [
        {"classes": [{"name": "road", "stuff": True}, {"name": "car"}]},
        [{"name": "road", "id": 1, "isthing": 0}, {"name": "car", "id": 2, "isthing": 1}],
        {"labels": [{"name": "road", "instances": False}, {"name": "car", "instances": True}]},
    ],
)
def test_a_class_table_may_name_the_stuff(table):
    palette = write("table.json", table)
    convert(street(), None, "panoptic", palette=palette, unlabeled="ignore", map="car=auto")
    assert things_in() == ["auto"]


def test_a_second_run_keeps_the_numbers_and_the_stuff():
    convert(street(), None, "panoptic", stuff="road")
    labelme("in/b.json", shape("bus", [(1, 1), (9, 9)], "rectangle"), size=(30, 20))
    assert convert("in", None, "panoptic", stuff="road", overwrite=True).ok
    assert things_in() == ["car", "bus"]


def test_an_unknown_stuff_class_is_refused():
    (finding,) = findings_of(convert, street(), None, "panoptic", stuff="raod")
    assert finding.rule == "bad-option" and "road" in finding.hint


def test_the_crowds_of_a_class_become_one_segment():
    convert(panoptic(IDS, dict.fromkeys(SEGMENTS, 200), iscrowd=1), "panoptic", "panoptic")
    ((name, is_crowd, pixels),) = segments_in()
    assert (name, is_crowd) == ("cat", 1) and np.array_equal(pixels, IDS > 0)


def test_cityscapes_gives_its_objects_and_not_its_class_masks():
    packed = stripes(7, 26000, 26001, 24, 0, dtype=np.uint16)
    save("in/gtFine/val/x/x_1_gtFine_instanceIds.png", packed)
    save("in/gtFine/val/x/x_1_gtFine_labelIds.png", stripes(7, 26, 26, 24, 0))
    convert("in", None, "panoptic")
    found = sorted(segment[:2] for segment in segments_in("out/panoptic_val.json"))
    assert found == [("car", 0), ("car", 0), ("person", 1), ("road", 0)]


@pytest.mark.parametrize("seed", range(5))
def test_masks_come_back_from_their_segments(seed):
    mask = random_mask(np.random.default_rng(seed), 5)
    save("in/a.png", mask)
    convert("in", "index", "panoptic", num_classes=5, stuff="class_2")
    assert [name for name, _, _ in segments_in()].count("class_2") <= 1
    convert("out", None, "index", "back")
    assert np.array_equal(load("back/a.png"), mask)


def test_the_publishers_files_come_back_exactly(corpus):
    source = corpus / "coco-panoptic/panoptic_examples.json"
    assert not convert(source, None, "panoptic").findings
    old, new = load_json(source), load_json("out/panoptic.json")
    for category in old["categories"]:
        category["supercategory"] = ""
    for annotation in (*old["annotations"], *new["annotations"]):
        annotation["segments_info"].sort(key=lambda segment: segment["id"])
        name = annotation["file_name"]
        assert np.array_equal(load(f"out/panoptic/{name}"), load(source.with_suffix("") / name))
    assert (old["annotations"], old["categories"]) == (new["annotations"], new["categories"])


def test_panopticapi_gives_a_quality_of_1():
    """No package index has panopticapi. Put its checkout on PYTHONPATH to run this."""
    evaluation = need("panopticapi.evaluation")
    convert(street(), None, "panoptic", stuff="road")
    scores = evaluation.pq_compute("out/panoptic.json", "out/panoptic.json")
    assert [scores[kind]["pq"] for kind in ("All", "Things", "Stuff")] == [1, 1, 1]


@pytest.mark.parametrize("target", ["panoptic", "coco"])
def test_the_summary_says_where_file_names_are_not_those_of_photos(target):
    save("in/masks/a.png", stripes(0, 1))
    assert "No photos were found" in " ".join(convert("in", None, target).notes)
    photo("in/images/a.jpg")
    assert "file_name is relative to" in " ".join(convert("in", None, target, "other").notes)

"""What maskconv advises for COCO and labelme files keeps every label."""

from pathlib import Path

import numpy as np
import pytest
from builders import (
    RING,
    SQUARE,
    annotation,
    coco,
    coco_of,
    convert,
    follow,
    labelme,
    labelme_of,
    load_json,
    only,
    rules,
    shape,
    write,
)

from maskconv import check

ELSEWHERE = [[12, 12, 20, 12, 20, 20, 12, 20]]
TWINS = (0, "wall"), (1, "wall"), (2, "door")
CAT_AND_DOG = (0, "cat"), (1, "dog")


def commands(report):
    return list(dict.fromkeys(line for f in report.findings for line in f.command_lines))


def apply(report):
    """Run the report's one `fix` command, and go on with its copy."""
    assert len(commands(report)) == 1
    follow(next(finding for finding in report.findings if finding.commands))


def categories(path):
    return [(category["id"], category["name"]) for category in load_json(path)["categories"]]


def labels(path):
    names = dict(categories(path))
    return [names.get(found["category_id"]) for found in load_json(path)["annotations"]]


def with_twins(path="a.json"):
    door = annotation(category_id=2, segmentation=ELSEWHERE)
    return coco(path, annotation(category_id=1), door, categories=TWINS)


def test_an_unused_twin_is_removed_alone():
    report = check(with_twins())
    assert "--drop" not in str(report.findings) and len(commands(report)) == 1
    apply(report)
    assert categories("a.json") == list(TWINS[1:]) and labels("a.json") == ["wall", "door"]


def test_a_twin_does_not_raise_num_classes():
    report = check(with_twins(), num_classes=2)
    assert "Set num_classes" not in str(report.findings) and len(commands(report)) == 1
    apply(report)
    assert check("a.json", num_classes=2).findings == () and labels("a.json") == ["wall", "door"]


def test_a_conversion_mentions_the_placeholder():
    assert "'wall' (id 0)" in only(convert(with_twins(), "coco"), "unused-category").message
    coco("b.json", annotation(category_id=1), categories=[(0, "project"), (1, "cat")])
    assert "--drop" in only(convert("b.json", "coco", out="b"), "unused-category").hint
    assert convert("b.json", "coco", out="c", drop=["project"]).findings == ()


def test_drop_is_not_advised_for_a_name_in_use():
    coco("a.json", annotation(category_id=1), categories=[(0, "Cat"), (1, "cat")])
    assert "--drop" not in only(check("a.json"), "unused-category").hint
    coco("in/train.json", annotation(), categories=CAT_AND_DOG)
    coco("in/val.json", annotation(), categories=[(0, "dog")])
    assert "unused-category" not in rules(check("in"))


@pytest.mark.parametrize(
    ("other", "listed"),
    [
        ({"image_id": 9}, []),
        ({"category_id": 9}, []),
        ({"category_id": 1}, [(1, "background")]),
        ({"category_id": 1}, [(1, "__ignore__")]),
        ({"category_id": 1}, [(1, "cat")]),
        ({}, [(0, "dog")]),
        ({"segmentation": {"size": [24, 32], "counts": [5, 5]}}, []),
    ],
    ids=str,
)
def test_no_command_loses_or_merges_annotations_or_fails(other, listed):
    coco("a.json", annotation(area=...), annotation(**other), categories=[(0, "cat"), *listed])
    report = check("a.json")
    assert commands(report) == [] and "No command is offered yet" in str(report.findings)


def test_only_the_finding_about_crowds_clears_them():
    report = check(coco("a.json", annotation(iscrowd=1, area=...)))
    assert [f.rule for f in report.findings if "\nmaskconv" in f.hint] == ["all-crowd"]
    assert commands(check("a.json", skip=["all-crowd"])) == []
    assert "`iscrowd` to 0" in convert("a.json", "coco", "coco", mend=True).notes[0]


def test_rewriting_reports_the_ignored_areas_that_it_leaves_out():
    listed = (0, "cat"), (1, "__ignore__")
    coco("a.json", annotation(), annotation(category_id=1), categories=listed)
    only(convert("a.json", "coco", "coco"), "ignore-lost")


def test_one_command_fixes_every_fault_of_every_split():
    both = annotation(category_id=5, id=0), annotation(category_id=9, segmentation=RING)
    coco("in/train.json", *both, categories=[(5, "cat"), (9, "dog")])
    coco("in/val [1].json", annotation(category_id=3, area=0), categories=[(3, "dog")])
    coco("in/unchecked.json", annotation(), categories=[(0, "bird")])
    paths = "in/train.json", "in/val [1].json"
    report = check(paths, num_classes=2)
    assert len(commands(report)) == 1
    apply(report)
    only(check(paths, num_classes=2), "class-missing-from-split")
    assert list(map(labels, paths)) == [["cat", "dog"], ["dog"]]


def test_a_fix_keeps_ids_that_count_from_one_and_touches_only_its_file():
    for split, faults in (("train", {}), ("val", {"area": ...})):
        coco(f"in/{split}.json", annotation(category_id=1, **faults), categories=[(1, "cat")])
    report = check("in")
    train = Path("in/train.json").read_bytes()
    apply(report)
    assert Path("in/train.json").read_bytes() == train
    assert categories("in/val.json") == [(1, "cat")] and set(rules(check("in"))) == {"sparse-ids"}


def test_the_command_keeps_the_encoding():
    write("a.json", coco_of(annotation(area=0), categories=[(0, "道路")]), "gbk")
    apply(check("a.json", encoding="gbk"))
    assert labels("a.json") == ["道路"]


@pytest.mark.parametrize(
    "fault",
    [
        {"area": 0.0},
        {"area": -1},
        {"bbox": []},
        {"bbox": [0, 0, 0, 0], "area": 0},
        {"bbox": [8, 8, -6, -6]},
        {"area": 0, "segmentation": []},
    ],
    ids=str,
)
def test_empty_boxes_and_areas_are_computed(fault):
    report = check(coco("a.json", annotation(**fault)))
    only(report, "empty-box")
    apply(report)
    (fixed,) = load_json("a.json")["annotations"]
    assert (fixed["bbox"], fixed["area"]) == ([2, 2, 6, 6], 36)


def test_an_empty_box_without_a_mask_gets_no_command():
    report = check(coco("a.json", annotation(bbox=[2, 2, 0, 6], segmentation=[])))
    assert rules(report) == ["empty-box"] and commands(report) == []


def test_a_file_without_annotations_is_reported():
    only(check(coco("a.json")), "no-annotations")
    only(convert("a.json", "coco"), "no-annotations")


@pytest.mark.parametrize("overlap", [None, "order", "smallest", "ignore"])
@pytest.mark.parametrize("source", ["coco", "labelme"])
def test_two_classes_on_one_outline(source, overlap):
    coco("coco.json", annotation(), annotation(category_id=1), categories=CAT_AND_DOG)
    labelme("labelme.json", shape(), shape("dog", SQUARE[::-1]))
    finding = only(convert(f"{source}.json", source, overlap=overlap), "hidden-shape")
    assert "same outline as" in finding.message and "Two classes" in finding.hint
    assert "--overlap" not in finding.hint


def test_overlap_smallest_is_advised_only_where_it_is_not_in_force():
    halves = [shape("dog", [[x, 2], [x + 3, 8]], "rectangle") for x in (2, 5)]
    labelme("a.json", shape(), *halves)
    assert "--overlap smallest" in only(convert("a.json", "labelme"), "hidden-shape").hint
    report = convert("a.json", "labelme", out="b", overlap="smallest")
    assert "--overlap" not in only(report, "hidden-shape").hint
    labelme("c.json", shape(), shape("_background_"))
    assert "--overlap" not in only(convert("c.json", "labelme", "coco", "c"), "hidden-shape").hint


@pytest.mark.parametrize("source", ["coco", "labelme"])
@pytest.mark.parametrize("other", ["道路", "road"])
def test_an_encoding_is_advised_only_if_it_suits_every_file(source, other):
    for name, label, encoding in (("a", "道路", "gbk"), ("b", other, "utf-8")):
        as_coco = coco_of(annotation(), categories=[(0, label)])
        write(
            f"in/{name}.json", as_coco if source == "coco" else labelme_of(shape(label)), encoding
        )
    for report in (check("in"), convert("in", source)):
        hint = only(report, "text-encoding").hint
        assert "applies to every file" in hint
        assert ("--encoding gbk" in hint) == (other == "road")
        assert ("a.json again as UTF-8" in hint) == (other != "road")


@pytest.mark.parametrize("seed", range(20))
def test_background_shapes_cut_only_the_shapes_before_them(seed):
    from pycocotools import mask as coco_mask

    rng, drawn = np.random.default_rng(seed), []
    expected = np.zeros((4, 24, 32), bool)
    for number in range(30):
        (left, right), (top, bottom) = (sorted(rng.integers(0, n, 2).tolist()) for n in (32, 24))
        group = int(rng.integers(4)) if number % 2 else None
        if group is None:
            expected[:, top : bottom + 1, left : right + 1] = False
        else:
            expected[group, top : bottom + 1, left : right + 1] = True
        label = "_background_" if group is None else f"class {'wxyz'[group]}"
        drawn.append(shape(label, [[left, top], [right, bottom]], "rectangle", group_id=group))
    convert(labelme("a.json", *drawn), "labelme", "coco")
    written = load_json("out/annotations.json")["annotations"]
    names = labels("out/annotations.json")
    assert len(written) == expected.any(axis=(1, 2)).sum()
    for name, found in zip(names, written, strict=True):
        if isinstance(found["segmentation"], dict):  # An object that nothing cuts stays a polygon.
            pixels = coco_mask.decode(found["segmentation"])
            assert np.array_equal(pixels, expected["wxyz".index(name[-1])])

"""The annotation tools' exports. tests/real_tools holds them against the tools' own code."""

import numpy as np
import pytest
from builders import (
    SQUARE,
    convert,
    errors,
    findings_of,
    load,
    load_json,
    only,
    photo,
    rules,
    write,
)
from tool_files import (
    brush_of,
    cityscapes_of,
    isat_object,
    isat_of,
    region,
    supervisely,
    supervisely_bitmap,
    supervisely_shape,
    task,
    via_of,
    via_region,
)

import maskconv

BOX = region("rectangle", x=25, y=25, width=25, height=50)
RULE_CASES = {
    "unclear-class": (
        "no class",
        lambda: convert(
            write("a.json", via_of(via_region({"n": "a"}), via_region({}))), "via", size="32x24"
        ),
    ),
    "unsupported-format": ("GIS file", lambda: maskconv.check(write("a.kml", ""))),
}


def names(report):
    return [row.name for row in report.classes]


def test_label_studio_counts_in_percent():
    assert not convert(write("a.json", [task(BOX)]), None).findings
    assert load("out/a.png").sum() == load("out/a.png")[6:18, 8:16].sum() == 96


def test_a_label_studio_box_turns_about_its_corner():
    turned = region("rectangle", x=50, y=25, width=25, height=25, rotation=90)
    convert(write("a.json", [task(turned)]), None)
    assert load("out/a.png").sum() == load("out/a.png")[6:14, 10:16].sum() == 48


def test_a_label_studio_ellipse_has_the_pixels_whose_center_is_inside():
    convert(write("a.json", [task(region("ellipse", x=50, y=50, radiusX=25, radiusY=25))]), None)
    y, x = np.mgrid[:24, :32] + 0.5
    assert np.array_equal(load("out/a.png"), ((x - 16) / 8) ** 2 + ((y - 12) / 6) ** 2 < 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_brush_has_the_pixels_with_any_alpha(seed):
    alpha = np.random.default_rng(seed).choice([0, 0, 0, 9, 255], (24, 32)).astype(np.uint8)
    convert(write("a.json", [task(region("brush", rle=brush_of(alpha)))]), None)
    assert np.array_equal(load("out/a.png"), alpha > 0)


def test_a_brush_of_another_size_is_refused_before_it_is_drawn():
    stroke = region("brush", rle=[255] * 9)
    assert "not 32x24" in only(convert(write("a.json", [task(stroke)]), None), "bad-field").message


def test_several_annotators_are_a_question():
    write("a.json", [task(BOX, by=(1, 7)), task(BOX, name="b.jpg")])
    assert "--annotator: 1, 7" in findings_of(convert, "a.json", None)[0].hint
    report = convert("a.json", None, annotator=7)
    assert report.files.written == 1 and "Skipped 1 task" in report.notes[0]


def test_label_studios_config_gives_the_order():
    write("in/a.json", [task(BOX)])
    write("in/config.xml", '<View><Label value="dog"/><Label value="cat"/></View>')
    assert names(convert("in", None)) == names(
        convert("in", None, out="b", palette="in/config.xml")
    )
    assert load("out/a.png").max() == 2


def test_supervisely_has_holes_bitmaps_and_photos():
    ring = supervisely_shape(exterior=[[0, 0], [9, 0], [9, 9], [0, 9]], interior=[SQUARE])
    supervisely(ring, supervisely_bitmap(np.eye(3), (30, 1), "dog"))
    photo("in/ds/img/a.jpg")
    photo("in/ds/masks_human/a.png")
    report, expected = convert("in", None), np.zeros((24, 32))
    expected[:10, :10], expected[2:9, 2:9], expected[[1, 2], [30, 31]] = 2, 0, 1
    assert np.array_equal(load("out/a.png"), expected) and not report.findings
    assert report.datasets[0].images.endswith("img") and not maskconv.check("in").findings


def test_via_takes_the_only_attribute_and_asks_among_several():
    photo("a.jpg")
    write("a.json", via_of(via_region({"kind": {"cat": True, "dog": False}, "note": ""})))
    assert names(convert("a.json", None)) == ["background", "cat"]
    assert load("out/a.png").sum() == 49
    write("a.json", via_of(via_region({"kind": "cat", "note": "old"})))
    assert "'kind' (such as 'cat')" in findings_of(convert, "a.json", None, out="b")[0].hint
    assert names(convert("a.json", None, out="b", class_attribute="note"))[1] == "old"


def test_via_without_classes_has_one_and_needs_a_size():
    write("a.json", via_of(via_region({}, "rect", x=1, y=2, width=3, height=4)))
    only(convert("a.json", None), "unknown-size")
    assert names(convert("a.json", None, out="b", size="32x24")) == ["background", "object"]
    assert load("b/a.png").sum() == load("b/a.png")[2:6, 1:4].sum() == 12


def test_isat_draws_by_layer_and_keeps_groups():
    far = [[20, 2], [26, 2], [26, 8]]
    hole = isat_object("__background__", [[4, 4], [6, 4], [6, 6], [4, 6]], layer=1.5)
    write("in/a.json", isat_of(hole, isat_object(), isat_object(segmentation=far)))
    write("in/isat.yaml", "label:\n- name: __background__\n- name: dog\n- name: cat\n")
    assert not convert("in", None).findings and (load("out/a.png")[:, :10] == 2).sum() == 40
    convert("in", None, "coco", "coco")
    assert len(load_json("coco/annotations.json")["annotations"]) == 1


def test_cityscapes_polygons_use_the_preset():
    shapes = [("cargroup", SQUARE), ("license plate", SQUARE), ("ego vehicle", [[2, 2], [3, 2]])]
    convert(write("a_gtFine_polygons.json", cityscapes_of(*shapes)), None)
    values, counts = np.unique(load("out/a_gtFine_polygons.png"), return_counts=True)
    assert (values.tolist(), counts[0]) == ([13, 255], 47)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.mha", b"", "MetaImage"),
        ("a.json", [{"image": "a.jpg", "annotation_id": 1}], "JSON-MIN"),
        ("a.xml", "<annotation><object/></annotation>", "VOC file of boxes"),
    ],
)
def test_a_known_format_is_refused_by_its_name(name, content, words):
    write(f"in/{name}", content)
    for function in (maskconv.check, maskconv.convert):
        assert words in findings_of(function, "in")[0].message


def test_isat_equals_its_publishers_masks(corpus):
    home = corpus.parent / "more-corpus/isat"
    assert not errors(convert(home, None))
    for path in (home / "truth_semantic").iterdir():
        assert np.array_equal(load(f"out/{path.name}"), load(path))


def test_the_other_real_exports(corpus):
    home = corpus.parent / "more-corpus"
    convert(home / "supervisely/bitmaps", None)
    assert np.count_nonzero(load("out/dog3.png")) == 183_327
    assert rules(convert(home / "supervisely/vectors", None, out="v")) == ["unsupported-shape"]
    assert np.count_nonzero(load("v/dog1.png")) == 92_231
    for name in ("all_tools", "polygons"):
        assert convert(home / f"label-studio/{name}.json", None, out=name).ok
    report = convert(home / "via/via2_superannotate.json", None, out="via", class_attribute="type")
    assert report.files.written == 1 and "unknown-size" in rules(report)


def test_a_supervisely_polygon_is_cut_at_the_last_pixel():
    """Its two prongs come in over the top, and no line along the edge joins them."""
    prongs = [[2, -9], [20, -9], [20, 5], [15, 5], [15, -3], [7, -3], [7, 5], [2, 5]]
    assert not convert(supervisely(supervisely_shape(exterior=prongs)), None).findings
    assert np.flatnonzero(load("out/a.png")[0]).tolist() == [*range(2, 8), *range(15, 21)]


def test_a_supervisely_polygon_that_crosses_itself_and_the_edge_keeps_both_loops():
    bow = supervisely_shape(exterior=[[-4, 2], [20, 12], [20, 2], [-4, 12]])
    assert "can differ" in only(convert(supervisely(bow), None), "shape-outside-image").message
    assert load("out/a.png")[7, [1, 18]].all()

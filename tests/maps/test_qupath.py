"""GeoJSON in pixels, as each version of QuPath exports it."""

import sys

import numpy as np
import pytest
from builders import cli, load_json, only, photo, rules, run, write
from shape_files import IN_PIXELS, box, burned, feature, mask_of, succeeds

import maskconv

REGION = box(2, 2, 20, 20, IN_PIXELS)
CELL = box(4, 4, 8, 8, IN_PIXELS)
TUMOR = {"name": "Tumor", "color": [200, 0, 0]}


def annotation(geometry=REGION, classification=TUMOR, kind="annotation", **more):
    return feature(geometry, objectType=kind, classification=classification, **more)


def collection(*features):
    return {"type": "FeatureCollection", "features": list(features)}


def convert(content, name="slide.geojson", **options):
    return maskconv.convert(write(name, content), "out", size="32x24", **options)


OLD = feature(REGION, classification={"name": "Tumor", "colorRGB": -3670016})


@pytest.mark.parametrize("name", ["slide.geojson", "slide.json"])
@pytest.mark.parametrize(
    "content",
    [
        collection(annotation()),
        [annotation()],
        annotation(),
        [OLD | {"id": "PathAnnotationObject"}],
    ],
)
def test_each_form_gives_the_class_and_its_color(content, name):
    report = convert(content, name)
    assert (report.classes[1].name, report.classes[1].color) == ("Tumor", (200, 0, 0))
    assert mask_of("slide").sum() == 18 * 18 and mask_of("slide")[2:20, 2:20].all()


@pytest.mark.parametrize(
    ("classification", "name"),
    [
        ("Stroma", "Stroma"),
        ({"names": ["Tumor", "Positive"], "color": [1, 2, 3]}, "Tumor: Positive"),
        (None, "object"),
    ],
)
def test_the_forms_of_a_class(classification, name):
    assert convert(annotation(REGION, classification, name="Region 1")).classes[1].name == name


def nested(key, is_in_properties):
    parent = annotation()
    cell = annotation(CELL, "Cell", "cell") | {"nucleusGeometry": box(5, 5, 6, 6, IN_PIXELS)}
    if key is None:
        return [cell, parent]
    (parent["properties"] if is_in_properties else parent)[key] = [cell]
    return feature(None, objectType="root", childObjects=[parent])


@pytest.mark.parametrize("place", [("childObjects", True), ("children", False), (None, False)])
def test_cells_lie_on_their_region(place):
    report = convert(nested(*place))
    assert not report.findings and any("nucleus of 1 cell" in note for note in report.notes)
    assert np.bincount(mask_of("slide").ravel()).tolist()[1:] == [16, 18 * 18 - 16]


def test_a_point_is_a_label_only_with_a_class():
    point = {"type": "Point", "coordinates": [25.5, 3.2]}
    mark = annotation({**point, "coordinates": [28, 8]}, None)
    assert rules(convert([annotation(), annotation(point), mark])) == ["not-an-area"]
    assert np.argwhere(mask_of("slide")[:, 20:]).tolist() == [[3, 5]]


def test_several_planes_are_refused():
    deeper = annotation(CELL | {"plane": {"c": -1, "z": 1, "t": 0}})
    assert "2 planes" in only(convert([annotation(), deeper]), "unsupported-shape").message


def test_without_a_photo_the_size_is_asked_for():
    finding = only(maskconv.convert(write("a.geojson", annotation()), "out"), "unknown-size")
    assert "--size" in finding.hint and "20x20" in finding.hint


def test_a_smaller_copy_of_the_slide_needs_the_slides_size():
    photo("in/slide.png")
    write("in/slide.geojson", annotation(box(20, 20, 200, 200, IN_PIXELS)))
    assert "--size" in only(maskconv.convert("in", "out"), "labels-miss-photo").hint
    assert "other proportions" in cli("convert in -o out --size 320x320").output
    succeeds("convert in -o out --size 320x240")
    assert mask_of("slide").sum() == 18 * 18 and mask_of("slide")[2:20, 2:20].all()


def test_resume_notices_a_moved_vertex():
    convert(annotation())
    assert convert(annotation(), resume=True).files.skipped == 1
    convert(annotation(CELL), resume=True)
    assert mask_of("slide").sum() == 16


def test_it_needs_no_extra():
    write("a.geojson", annotation())
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['rasterio', 'shapely', 'pyogrio', 'cv2']))\n"
        "import maskconv\n"
        "assert maskconv.convert('a.geojson', 'out', size='32x24').ok\n"
        "assert maskconv.convert('out', 'back', target='geojson').ok"
    )
    result = run(sys.executable, "-c", code)
    assert result.returncode == 0, result.stderr
    (written,) = load_json("back/a.geojson")["features"]
    assert written["properties"] == annotation()["properties"]


def test_the_real_exports_give_rasterios_pixels(corpus):
    home = corpus.parent / "more-corpus"
    paths = [*home.glob("qupath/*/*.geojson"), home / "geojson/qupath05.geojson"]
    assert len(paths) >= 3
    for path in paths:
        document = load_json(path)
        shapes = [one["geometry"] for one in document.get("features", [document])]
        shapes = [shape for shape in shapes if shape["type"] == "Polygon"]
        size = (
            np.max([np.max(s["coordinates"][0], axis=0) for s in shapes], axis=0).astype(int) + 500
        )
        (item,) = maskconv.open_masks(path, size=tuple(size.tolist()), class_from="none")
        assert np.array_equal(item.mask, burned([(s, 1) for s in shapes], IN_PIXELS, size)), path


def test_outlines_from_a_smaller_copy_lie_on_the_slide():
    photo("in/slide.png", (32, 24))
    write("in/slide.geojson", collection(annotation(box(8, 8, 80, 60, IN_PIXELS))))
    succeeds("convert in --size 128x96 --tile 16 -o t")
    succeeds("convert t --stitch t --to geojson -o outlines")
    (found,) = load_json("outlines/slide.geojson")["features"]
    corners = {tuple(point) for point in found["geometry"]["coordinates"][0]}
    assert corners == {(8, 8), (80, 8), (80, 60), (8, 60)}
    assert "No pixel differs" in succeeds("compare in outlines --size 128x96")
    succeeds("convert outlines -o out")
    assert mask_of("slide").shape == (24, 32) and mask_of("slide").sum() == 18 * 13


@pytest.mark.parametrize(
    "steps",
    [
        ["in --size 128x96 --tile 16 -o t", "t --stitch t -o m"],
        ["in --size 128x96 -o m"],
        ["in --size 128x96 -o t", "t --to labelme -o l", "l -o m"],
    ],
)
def test_a_later_run_still_knows_the_slide(steps):
    photo("in/slide.png", (32, 24))
    write("in/slide.geojson", collection(annotation(box(8, 8, 80, 60, IN_PIXELS))))
    for step in [*steps, "m --to geojson -o outlines"]:
        succeeds(f"convert {step}")
    (found,) = load_json("outlines/slide.geojson")["features"]
    corners = {tuple(point) for point in found["geometry"]["coordinates"][0]}
    assert corners == {(8, 8), (80, 8), (80, 60), (8, 60)}


def test_a_record_that_an_editor_has_changed_is_not_passed_over():
    test_a_later_run_still_knows_the_slide(["in --size 128x96 -o m"])
    write("m/pieces.json", dict(reversed(load_json("m/pieces.json").items())))
    succeeds("convert m --to geojson -o again")
    assert load_json("again/slide.geojson") == load_json("outlines/slide.geojson")
    write("m/pieces.json", "")
    assert "bad-piece-record" in cli("convert m --to geojson -o damaged").output

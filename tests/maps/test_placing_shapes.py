"""Which shapes belong to which photo, and what happens where they miss it."""

from pathlib import Path

import numpy as np
import pytest
from builders import cli, findings_of, need, only, photo, rules, write
from scenes import opened
from shape_files import (
    IN_PIXELS,
    NORTH_UP,
    UTM,
    answers,
    box,
    burned,
    feature,
    geojson,
    gis_file,
    mask_of,
    masks_in,
    of_class,
    reprojected,
    scene,
    shifted,
    succeeds,
)

import maskconv
from maskconv.files import extras

A, B = box(2, 2, 10, 10), box(20, 2, 30, 10)
ACROSS = box(60, 20, 70, 30)  # the edge between two photos
EAST = box(80, 2, 90, 10)
FAR = box(90000, 2, 90010, 10)


def neighbors(west="in/images/west.tif", east="in/images/east.tif"):
    scene(west)
    scene(east, shifted(64))


def has(key, *pairs, grid=NORTH_UP):
    return np.array_equal(mask_of(key), burned(pairs, grid))


def swapped(geometry):
    return {**geometry, "coordinates": [[p[::-1] for p in r] for r in geometry["coordinates"]]}


def one_file(*shapes, **keywords):
    scene("in/a.tif")
    geojson("in/a.geojson", *shapes, **keywords)
    return maskconv.convert("in", "out")


RULE_CASES = {
    "wrong-crs": ("--crs photo", lambda: one_file(A, crs=None)),
    "labels-miss-photo": ("Its shapes lie at", lambda: one_file(FAR)),
}


def test_one_layer_serves_many_photos_in_their_own_systems():
    neighbors()
    scene("in/images/empty.tif", shifted(0, 500))
    x, y = reprojected(A, "EPSG:3857")["coordinates"][0][0]
    mercator = (0.7, 0, x - 3, 0, -0.7, y + 3)
    scene("in/images/web.tif", mercator, "EPSG:3857")
    gis_file("in/all.gpkg", A, ACROSS, EAST)
    report = maskconv.convert("in", "out")
    assert masks_in() == ["east", "web", "west"] and not report.findings
    assert has("west", (A, 1), (ACROSS, 1)) and has(
        "east", (ACROSS, 1), (EAST, 1), grid=shifted(64)
    )
    assert has("web", *((reprojected(s, "EPSG:3857"), 1) for s in (A, ACROSS, EAST)), grid=mercator)
    assert any("No label was read for 1 photo" in note for note in report.notes)


@pytest.mark.parametrize(
    "names", [("west", "east"), ("west_buildings", "east_buildings"), ("labels_7", "labels_3")]
)
def test_each_photo_gets_its_own_file(names):
    neighbors()
    geojson(f"in/labels/{names[0]}.geojson", A, ACROSS)
    geojson(f"in/labels/{names[1]}.geojson", EAST)
    assert not maskconv.convert("in", "out").findings
    assert has("west", (A, 1), (ACROSS, 1)) and has("east", (EAST, 1), grid=shifted(64))


def test_names_that_mislead_give_way_to_the_place():
    neighbors("in/img_1.tif", "in/img_2.tif")
    geojson("in/label_1.geojson", EAST)
    geojson("in/label_2.geojson", A)
    assert maskconv.convert("in", "out").ok
    assert has("img_1", (A, 1)) and has("img_2", (EAST, 1), grid=shifted(64))


def test_photos_of_several_dates_keep_their_own_labels():
    for month in ("2018_01", "2018_02", "2018_03", "2018_04"):
        scene(f"in/images/site_{month}.tif")
    geojson("in/labels/site_2018_01_Buildings.geojson", A)
    geojson("in/labels/site_2018_02_Buildings.geojson", A, B)
    geojson("in/labels/site_2018_03_Buildings.geojson")
    assert maskconv.convert("in", "out").ok and len(masks_in()) == 3
    assert has("site_2018_01", (A, 1)) and has("site_2018_02", (A, 1), (B, 1))
    assert not mask_of("site_2018_03").any()


FIELD = box(0, 0, 100, 15)


@pytest.mark.parametrize(
    "files",
    [
        {"house.geojson": [A, EAST], "meadow.geojson": [FIELD]},
        {"class_1.geojson": [A, EAST], "class_2.geojson": [box(0, 0, 64, 15), box(64, 0, 100, 15)]},
        {"house.shp": [A, EAST], "meadow.shp": [FIELD]},
        {"all.gpkg:house": [A, EAST], "all.gpkg:meadow": [FIELD]},
        {
            f"{k}/img_{n}.geojson": [s]
            for k, n, s in (
                ("house", 1, A),
                ("house", 2, EAST),
                ("meadow", 1, FIELD),
                ("meadow", 2, FIELD),
            )
        },
        {
            f"img_{n}_{k}.geojson": [s]
            for k, n, s in (
                ("house", 1, A),
                ("house", 2, EAST),
                ("meadow", 1, FIELD),
                ("meadow", 2, FIELD),
            )
        },
    ],
)
def test_a_layer_for_each_class_has_the_small_shapes_on_top(files):
    neighbors("in/images/img_1.tif", "in/images/img_2.tif")
    for name, shapes in files.items():
        path, _, layer = f"in/{name}".partition(":")
        if path.endswith("geojson"):
            geojson(path, *shapes)
        else:
            gis_file(path, *shapes, layer=layer or None)
    by_layer, as_one = answers("convert in -o out")
    succeeds(by_layer)
    assert has("img_1", (FIELD, 2), (A, 1)) and has(
        "img_2", (FIELD, 2), (EAST, 1), grid=shifted(64)
    )
    assert as_one[-2:] == ["--class-from", "none"]


def test_layer_chooses_and_orders():
    scene("in/a.tif")
    for name, shape in (("house", A), ("meadow", box(5, 0, 60, 15)), ("elsewhere", FAR)):
        gis_file("in/all.gpkg", shape, layer=name)
    result = cli("convert in -o out --class-from layer")
    assert result.exit_code == 1 and "--layer" in result.output and "elsewhere" in result.output
    succeeds("convert in -o out --class-from layer --layer house --layer meadow")
    assert has("a", (A, 1), (box(5, 0, 60, 15), 2))
    assert "Did you mean 'house'" in cli("convert in --layer huose").output


def test_an_empty_layer_beside_others_is_no_fault():
    scene("in/a.tif")
    gis_file("in/all.gpkg", A, layer="house")
    need("pyogrio.raw").write(
        "in/all.gpkg", np.array([], object), [], [], layer="pond", crs=UTM, geometry_type="Polygon"
    )
    assert not maskconv.convert("in", "out").findings and has("a", (A, 1))


def test_two_peoples_labels_are_a_question():
    neighbors()
    for person, name in (("ann1", "pond"), ("ann2", "field")):
        geojson(f"in/west_{person}.geojson", of_class(name, A))
        geojson(f"in/east_{person}.geojson", of_class(name, EAST))
    first, second, both = answers("convert in --dry-run")
    assert "field" not in succeeds(first) and "pond" not in succeeds(second)
    assert "hidden-shape" in succeeds(both)


def test_the_folders_give_the_splits():
    neighbors("in/train/images/a.tif", "in/val/images/b.tif")
    geojson("in/all.geojson", A, EAST)
    assert maskconv.convert("in", "out").datasets[0].splits == {"train": 1, "val": 1}
    assert has("train/a", (A, 1))


def test_a_mask_beside_the_photo_is_no_photo():
    scene("in/a.tif")
    scene("in/truth.tif", pixels=burned([(A, 1)]))
    geojson("in/shapes.geojson", A)
    assert maskconv.convert("in", "out").ok and masks_in() == ["a"]


DEGREES = "EPSG:4326"
MISTAKES = {
    "meters without a CRS": (lambda s: s, None, "--crs photo"),
    "meters as degrees": (lambda s: s, "urn:ogc:def:crs:OGC:1.3:CRS84", "--crs photo"),
    "another zone": (lambda s: s, "EPSG:32617", "--crs photo"),
    "an unknown code": (lambda s: s, "EPSG:999999", "--crs photo"),
    "degrees as meters": (lambda s: reprojected(s, DEGREES), UTM, "--crs EPSG:4326"),
    "web mercator": (lambda s: reprojected(s, "EPSG:3857"), None, "--crs EPSG:3857"),
    "latitude first": (lambda s: swapped(reprojected(s, DEGREES)), None, "--swap-axes"),
    "northing first": (swapped, UTM, "--swap-axes"),
    "both": (swapped, DEGREES, "--swap-axes --crs photo"),
    "pixels": (lambda _: box(2, 2, 10, 10, IN_PIXELS), None, "--crs pixels"),
    "pixels of QGIS": (lambda _: box(2, -2, 10, -10, IN_PIXELS), UTM, "--crs qgis-pixels"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_reading_that_fits_is_offered(mistake):
    change, crs, flags = MISTAKES[mistake]
    scene("in/a.tif")
    geojson("in/a.geojson", change(A), crs=crs)
    (words,) = answers("convert in -o out")
    assert " ".join(words) == f"convert in -o out {flags}"
    succeeds(words)
    assert has("a", (A, 1))
    succeeds(*answers("check in"))


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg"])
def test_a_missing_crs_is_asked_for(name):
    scene("in/a.tif")
    gis_file(f"in/{name}", A, crs=None)
    assert "names no CRS" in cli("convert in -o out").output
    succeeds(*answers("convert in -o out"))
    assert has("a", (A, 1))


def test_a_wrong_flag_is_taken_back():
    one_file(A)
    assert answers("check in --swap-axes") == [["check", "in"]]
    assert "not a known CRS" in cli("check in --crs EPSG:999999").output


def test_one_false_file_among_good_ones_fails_alone():
    neighbors()
    geojson("in/west.geojson", reprojected(A, DEGREES), crs=None)
    geojson("in/east.geojson", EAST, crs=None)
    finding = only(maskconv.convert("in", "out"), "wrong-crs")
    assert "east" in finding.path and "--crs photo" in finding.hint and masks_in() == ["west"]


def test_no_mask_is_written_without_one_of_its_layers():
    scene("in/a.tif")
    geojson("in/house.geojson", A)
    write("in/pond.geojson", "{")
    report = maskconv.convert("in", "out", class_from="layer")
    assert rules(report) == ["syntax-error"] and not report.files.written


def test_a_file_that_lost_its_photo_is_a_warning():
    scene("in/a.tif")
    geojson("in/a.geojson", A)
    geojson("in/b.geojson", FAR)
    report = maskconv.convert("in", "out")
    assert report.ok and rules(report) == ["label-without-photo"]


@pytest.mark.parametrize(
    ("shapes", "words"),
    [([FAR], "misses its photo"), ([box(5.6, 5.6, 6.2, 6.2)], "too small"), ([], "no shape")],
)
def test_an_empty_mask_is_an_error(shapes, words):
    scene("in/a.tif")
    geojson("in/a.geojson", *shapes)
    for line in ("convert in -o out", "check in"):
        result = cli(line)
        assert result.exit_code == 1 and words in result.output, result.output


@pytest.mark.parametrize("crs", [DEGREES, None])
def test_degrees_are_not_taken_for_the_pixels_of_a_plain_photo(crs):
    photo("in/a.png")
    geojson("in/a.geojson", box(10.4, 10.4, 10.6, 10.6, IN_PIXELS), crs=crs)
    assert "no place on a map" in only(maskconv.convert("in", "out"), "labels-miss-photo").message


def test_only_another_crs_needs_the_extra(monkeypatch):
    scene("in/a.tif")
    in_degrees = reprojected(A, DEGREES)
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    geojson("in/a.geojson", A)
    assert maskconv.convert("in", "out").ok
    geojson("in/a.geojson", in_degrees, crs=None)
    assert [f.rule for f in findings_of(maskconv.convert, "in", "other")] == ["missing-extra"]
    assert [f.rule for f in findings_of(maskconv.check, write("a.shp", ""))] == ["missing-extra"]


def test_a_world_file_places_a_photo():
    photo("in/a.png", (64, 48))
    write(
        "in/a.pgw", "\n".join(map(str, (0.5, 0, 0, -0.5, NORTH_UP[2] + 0.25, NORTH_UP[5] - 0.25)))
    )
    geojson("in/shapes.geojson", A, crs=None)
    assert maskconv.convert("in", "out").ok and mask_of("a")[2:10, 2:10].all()
    assert mask_of("a").sum() == 64


def test_files_that_are_named_together_are_one_dataset():
    scene("in/a.tif")
    geojson("in/house.geojson", A)
    geojson("in/pond.geojson", B)
    geojson("in/old.geojson", FAR)
    succeeds(answers("convert in/house.geojson in/pond.geojson -o out")[0])
    assert has("a", (A, 1), (B, 2))
    gis_file("in/road.gpkg", B)
    assert "both lie on" in cli("convert in/house.geojson in/road.gpkg -o other").output


def test_an_outline_of_the_area_does_not_take_the_place_of_masks():
    scene("in/a.tif")
    scene("in/a_mask.tif", pixels=burned([(A, 1)]))
    geojson("in/area.geojson", box(0, 0, 64, 48))
    assert len(answers("convert in -o out")) == 2


def test_flat_photos_in_a_folder_of_their_own_are_photos():
    for name, left in (("a", 0), ("b", 64), ("c", 128)):
        scene(f"in/rasters/{name}.tif", shifted(left), pixels=np.full((48, 64, 3), left, np.uint8))
    geojson("in/shapes/all.geojson", A, EAST)
    assert maskconv.convert("in", "out").ok and masks_in() == ["a", "b"]


def test_meters_on_a_photo_in_degrees_are_tried_in_the_local_zone():
    x, y = reprojected(A, DEGREES)["coordinates"][0][0]
    scene("in/a.tif", (5e-6, 0, x - 2e-5, 0, -5e-6, y + 2e-5), DEGREES)
    gis_file("in/a.shp", A, crs=None)
    assert answers("check in") == [["check", "in", "--crs", UTM]]


def test_a_photo_of_the_whole_world_takes_local_shapes():
    world = (1, 0, -180, 0, -1, 90)
    region = box(-400_000, 0, 400_000, 600_000)
    scene("in/a.tif", world, DEGREES, size=(360, 180))
    geojson("in/a.geojson", region)
    assert maskconv.convert("in", "out").ok
    expected = burned([(reprojected(region, DEGREES), 1)], world, (360, 180))
    assert expected.any() and np.array_equal(mask_of("a"), expected)


@pytest.mark.parametrize(
    ("crs", "rule", "severity"),
    [
        (None, "wrong-crs", "error"),
        ("EPSG:32617", "wrong-crs", "warning"),
        ("no place", "labels-miss-photo", "warning"),
    ],
)
def test_one_misplaced_photo_among_several_is_named(crs, rule, severity):
    scene("in/images/west.tif")
    scene("in/images/empty.tif", shifted(640))
    if crs == "no place":
        photo("in/images/east.tif")
    else:
        scene("in/images/east.tif", shifted(64), crs)
    geojson("in/all.geojson", *(reprojected(one, "EPSG:4326") for one in (A, EAST)), crs=None)
    (finding,) = maskconv.convert("in", "out").findings
    assert (finding.rule, finding.severity) == (rule, severity)
    assert finding.path.endswith("east.tif") and masks_in() == ["west"]


def test_flags_for_the_truth_leave_our_own_polygons_alone():
    scene("in/a.tif")
    geojson("in/a.geojson", feature(swapped(A), use="roof"))
    flags = "--swap-axes --class-attribute use"
    succeeds(f"convert in {flags} --to geojson -o polygons")
    assert "No pixel differs" in succeeds(f"compare in polygons {flags}")


def test_our_own_polygons_keep_their_place_without_a_photo():
    one_file(A)
    succeeds("convert out --to geojson -o polygons")
    succeeds("convert polygons -o back")
    pixels, *place = opened("back/a.tif")
    assert np.array_equal(pixels, mask_of("a")) and place == list(opened("out/a.tif")[1:])


def test_fix_prints_the_commands_of_a_question():
    scene("in/a.tif")
    geojson("in/a.geojson", swapped(A))
    (command,) = answers("fix in -o copy")
    succeeds(command)
    assert Path("copy/a.geojson").is_file()


def test_a_scene_that_is_cut_short_fails_the_check():
    one_file(A)
    write("in/a.tif", Path("in/a.tif").read_bytes()[:-900])
    assert only(maskconv.check("in"), "damaged-image").path.endswith("a.tif")


def test_shapes_in_a_file_that_is_named_like_a_class_table():
    scene("in/image.tif")
    geojson("in/labels.json", of_class("car", A))
    succeeds("convert in -o out")
    assert has("image", (A, 1))


@pytest.mark.parametrize("suffix", [".tif", ".gtif"])
def test_a_mask_with_the_name_of_the_shapes_is_not_their_photo(suffix):
    for name in ("spring", "summer", "fall"):
        scene(f"in/{name}{suffix}")
    scene(f"in/training{suffix}", pixels=burned([(A, 1)]), nodata=0)
    geojson("in/training.geojson", A)
    succeeds("convert in -o out")
    assert masks_in() == ["fall", "spring", "summer"] and has("fall", (A, 1))


@pytest.mark.parametrize("flags", ["", "--images in"])
@pytest.mark.parametrize(("name", "tool"), [("a.jp2", "Translate"), ("a.SVS", "Export images")])
def test_a_photo_of_a_type_that_is_not_read_is_named(name, tool, flags):
    geojson("in/a.geojson", A)
    write(f"in/{name}", "")
    result = cli(f"convert in -o out {flags}")
    assert result.exit_code and f"such as {name}" in result.output and tool in result.output

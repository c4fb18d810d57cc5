"""Shapes on a map against rasterio's pixels, and their classes."""

import os

import numpy as np
import pytest
from builders import cli, load_json, need, only, rules, write
from shape_files import (
    IN_PIXELS,
    LEFT,
    NORTH_UP,
    SIZE,
    TOP,
    UTM,
    answers,
    box,
    burned,
    feature,
    geojson,
    gis_file,
    mask_of,
    of_class,
    placed,
    polygon,
    random_geometry,
    reprojected,
    scene,
    succeeds,
)

import maskconv

GRIDS = [NORTH_UP, (0.4, 0.3, LEFT, 0.2, -0.7, TOP), (2, 0, LEFT, 0, 0.3, TOP)]
A, B, C = box(2, 2, 10, 10), box(20, 2, 30, 10), box(40, 20, 50, 30)


def names(report):
    return [row.name for row in report.classes]


def with_a_speck():
    scene("in/a.tif")
    geojson("in/a.geojson", A, box(20.6, 20.6, 21.3, 21.3))
    return maskconv.convert("in", "out")


RULE_CASES = {"shape-too-small": ("center of a pixel", with_a_speck)}


def draws_as_rasterio(seed):
    rng = np.random.default_rng(seed)
    grid = GRIDS[seed % 3]
    crs = [UTM, "EPSG:4326", "EPSG:3857", UTM][seed % 4]
    save, suffix = (gis_file, "gpkg") if seed % 2 else (geojson, "geojson")
    pairs = [(random_geometry(rng, grid), n % 3 + 1) for n in range(25)]
    pairs += [(box(4 * n, 0, 4 * n + 3, 3, grid), n) for n in (1, 2, 3)]
    scene(f"{seed}/a.tif", grid)
    stored = [of_class(value, reprojected(shape, crs)) for shape, value in pairs]
    save(f"{seed}/labels.{suffix}", *stored, crs=crs)
    assert maskconv.convert(str(seed), f"out{seed}").ok
    assert np.array_equal(mask_of("a", f"out{seed}"), burned(pairs, grid))


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_give_rasterios_pixels(seed):
    draws_as_rasterio(seed)


@pytest.mark.long
def test_many_random_shapes_give_rasterios_pixels():
    for seed in range(12, 400):
        draws_as_rasterio(seed)


@pytest.mark.parametrize("seed", range(5))
def test_whole_numbers_have_rasterios_pixels_even_on_diagonals(seed):
    rng = np.random.default_rng(seed)
    shapes = [polygon(rng.integers(0, 48, (5, 2)).tolist(), transform=IN_PIXELS) for _ in range(3)]
    geojson("a.geojson", *shapes, crs=None)
    maskconv.convert("a.geojson", "out", size=SIZE)
    assert np.array_equal(mask_of("a"), burned([(shape, 1) for shape in shapes], IN_PIXELS))


@pytest.mark.parametrize(("save", "name"), [(geojson, "a.geojson"), (gis_file, "a.gpkg")])
def test_lines_and_points_give_rasterios_pixels(save, name):
    rng = np.random.default_rng(1)

    def points(number):
        return placed((rng.uniform(-1, 2, (number, 2)) * SIZE).tolist(), NORTH_UP)

    shapes = [{"type": "LineString", "coordinates": points(4)} for _ in range(12)]
    shapes.append({"type": "MultiLineString", "coordinates": [points(2), points(3)]})
    shapes.append({"type": "MultiPoint", "coordinates": points(90)})
    point = {"type": "Point", "coordinates": [LEFT + 1.1, TOP - 1.1, 300]}
    shapes.append({"type": "GeometryCollection", "geometries": [point, C]})
    scene("in/a.tif")
    save(f"in/{name}", *shapes)
    report = maskconv.convert("in", "out")
    assert np.array_equal(mask_of("a"), burned([(shape, 1) for shape in shapes]))
    assert any("one pixel wide" in note for note in report.notes)


def test_a_shapefile_has_holes_and_its_own_crs():
    ring = polygon([(2, 2), (30, 2), (30, 30), (2, 30)], [(9, 9), (9, 15), (15, 15), (15, 9)])
    scene("in/a.tif")
    stored = [of_class(n, reprojected(s, "EPSG:4326")) for n, s in (("é", ring), ("水", C))]
    gis_file("in/x/shapes.shp", *stored, crs="EPSG:4326")
    os.rename("in/x", "in/x!y.zip")  # pyogrio takes such a path for one in an archive.
    assert names(maskconv.convert("in", "out")) == ["background", "é", "水"]
    assert np.array_equal(mask_of("a"), burned([(ring, 1), (C, 2)]))


def test_a_shape_without_a_pixel_is_named_and_one_outside_is_no_fault():
    assert only(with_a_speck(), "shape-too-small").location == "feature 2"
    geojson("in/a.geojson", A, box(500, 0, 600, 10), box(63.8, 5, 70, 9))
    report = maskconv.convert("in", "other")
    assert not report.findings and "Left out 2 shapes that no photo shows." in report.notes


def test_the_photos_no_data_is_ignored():
    pixels = np.random.default_rng(0).integers(1, 256, (48, 64, 3), np.uint8)
    pixels[:, :5] = 0
    scene("in/a.tif", pixels=pixels, nodata=0)
    geojson("in/a.geojson", A)
    maskconv.convert("in", "out")
    expected = burned([(A, 1)])
    expected[:, :5] = 255
    assert np.array_equal(mask_of("a"), expected)


def test_objects_stay_objects():
    scene("in/a.tif")
    pair = {"type": "MultiPolygon", "coordinates": [B["coordinates"], C["coordinates"]]}
    geojson("in/a.geojson", A, box(10, 2, 14, 10), pair)
    assert maskconv.convert("in", "out", target="coco").ok
    found = load_json("out/annotations.json")["annotations"]
    assert [one["area"] for one in found] == [64, 32, 180]
    assert found[0]["segmentation"] == [[2, 2, 10, 2, 10, 10, 2, 10]]
    report = maskconv.convert("in", "tiles", target="yolo", tile=32)
    assert report.ok and report.pieces == 4


def two_attributes(**second):
    scene("in/a.tif")
    rows = zip((A, B, C), ("tile", "metal", "tile"), ("old", "old", "new"), strict=True)
    geojson("in/a.geojson", *(feature(s, id=id(s), roof=r, state=n, **second) for s, r, n in rows))


def test_several_attributes_are_a_question_whose_answers_work():
    two_attributes()
    found = []
    for words in answers("convert in -o out --overwrite"):
        words[words.index("out")] = f"out{len(found)}"
        succeeds(words)
        found.append(mask_of("a", f"out{len(found)}")[[5, 5, 25], [5, 25, 45]].tolist())
    assert found == [[2, 1, 2], [2, 2, 1], [1, 1, 1]]


def test_an_attribute_named_class_needs_no_question():
    two_attributes(Class="house")
    assert names(maskconv.convert("in", "out")) == ["background", "house"]


def test_a_misspelled_attribute_gets_the_right_one():
    two_attributes()
    assert "Did you mean 'roof'?" in cli("convert in --class-attribute rof").output
    succeeds(answers("convert in --class-attribute rof")[0])


@pytest.mark.parametrize("values", [(1, 255, 256), ("1", "255", "256"), (1.0, 255.0, 256.0)])
def test_255_and_256_stay_classes(values):
    scene("in/a.tif")
    geojson("in/a.geojson", *map(of_class, values, (A, B, C)))
    report = maskconv.convert("in", "out")
    assert np.array_equal(mask_of("a"), burned([(A, 1), (B, 2), (C, 3)]))
    assert "These class numbers change: 255 becomes 2, 256 becomes 3." in report.notes
    succeeds("convert in -o void --map 255=ignore")
    assert np.array_equal(mask_of("a", "void"), burned([(A, 1), (B, 255), (C, 2)]))


def test_a_class_0_is_a_question():
    scene("in/a.tif")
    geojson("in/a.geojson", of_class(0, A), of_class(1, B))
    found = []
    for words in answers("convert in -o out"):
        words[words.index("out")] = f"out{len(found)}"
        succeeds(words)
        found.append(mask_of("a", f"out{len(found)}")[[40, 5, 5], [5, 5, 25]].tolist())
    assert found == [[0, 1, 2], [0, 0, 1], [255, 0, 1]]
    succeeds("check in")
    succeeds("palette in -o p.yml")
    write("in/classes.txt", "water\nfield\n")
    assert "background or 'water'" in cli("convert in -o named").output
    succeeds("convert in -o named --drop 0")


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("[background, water, field]", (2, 1, 255)),
        (
            "[{name: background, id: 0}, {name: water, id: 40}, {name: field, id: 10}]",
            (10, 40, 255),
        ),
    ],
)
def test_numbers_are_the_palettes_ids_or_indices(table, values):
    scene("in/a.tif")
    geojson("in/a.geojson", *map(of_class, values, (A, B, C)))
    assert maskconv.convert("in", "out", palette=write("p.yml", f"classes: {table}")).ok
    assert np.array_equal(mask_of("a"), burned([(A, 2), (B, 1), (C, 255)]))


def test_a_shape_without_a_class_is_a_question():
    scene("in/a.tif")
    geojson("in/a.geojson", of_class("pond", A), of_class(None, B))
    ignoring, dropping = answers("convert in -o out --overwrite")
    succeeds(ignoring)
    assert np.array_equal(mask_of("a"), burned([(A, 1), (B, 255)]))
    succeeds(dropping)
    assert np.array_equal(mask_of("a"), burned([(A, 1)]))
    assert rules(maskconv.check("in")) == ["unclear-class"]


def test_the_other_commands_take_shapes():
    scene("in/images/a.tif")
    gis_file("in/labels/shapes.shp", of_class("pond", A), of_class("field", B))
    succeeds("convert in -o out --report page.html")
    for line in (
        "check in",
        "palette in -o p.yml",
        "convert in -o out --resume",
        "fix in -o fixed",
    ):
        succeeds(line)
    succeeds("fix in/labels/shapes.shp -o alone")
    with pytest.raises(maskconv.LabelError, match="open_masks"):
        maskconv.read_mask("in/labels/shapes.shp", "p.yml")
    assert maskconv.compare("in", "out").comparison.pixels_differing == 0
    (item,) = maskconv.open_masks("in/labels/shapes.shp")
    assert np.array_equal(item.mask, mask_of("a")) and item.image.shape == (48, 64, 3)


def test_the_real_pairs_give_rasterios_pixels(corpus):
    rasterio, raw, shapely = need("rasterio"), need("pyogrio.raw"), need("shapely")
    home = corpus.parent / "more-corpus"
    files = [p for p in home.glob("geo/*/*") if p.suffix in (".geojson", ".gpkg", ".shp")]
    assert len(files) >= 6
    for number, path in enumerate(files):
        (photo,) = path.parent.glob("*.tif")
        words = ["convert", path, "-o", f"out{number}"]
        meta, _, shapes, _ = raw.read(path)
        with rasterio.open(photo) as image:
            crs = meta["crs"]
            if path.parent.name == "solaris-custom-proj":
                (words,), crs = answers(words), image.crs
            pairs = [(reprojected(shape, image.crs, crs), 1) for shape in shapely.from_wkb(shapes)]
            expected = burned(pairs, image.transform[:6], image.shape[::-1])
            expected[image.dataset_mask() == 0] = 255
        succeeds(words)
        assert np.array_equal(mask_of("*", f"out{number}"), expected), path
    scene("photos/a.tif", (0.5, 0, 733601, 0, -0.5, 3725139), size=(900, 900))
    solaris = home / "geojson/solaris"
    succeeds(["convert", solaris / "geotiff_labels.geojson", "--images", "photos", "-o", "out"])
    assert np.array_equal(mask_of("a") > 0, mask_of("truth", solaris) > 0)

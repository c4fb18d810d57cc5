"""`--to geojson`: valid polygons, in the right place, that give the same pixels."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import SAMPLES, load, load_json, need, random_mask, save, write
from shape_files import (
    IN_PIXELS,
    LEFT,
    NORTH_UP,
    TOP,
    UTM,
    box,
    burned,
    geojson,
    mask_of,
    of_class,
    polygon,
    random_geometry,
    scene,
    succeeds,
)

import maskconv
from maskconv.pixels import packed, runs

ALBERS = "+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29.5 +lat_2=45.1 +datum=WGS84"
PLACES = [
    (NORTH_UP, UTM),
    ((0.4, 0.3, LEFT, 0.2, -0.7, TOP), UTM),
    ((2.7e-6, 0, -115.3, 0, -2.7e-6, 36.1), "EPSG:4326"),
    ((30, 0, -661905, 0, -30, 2122485), ALBERS),
]
PALETTE = "classes: [background, a, b, c]"


def read_by_gdal(path):
    meta, _, shapes, columns = need("pyogrio.raw").read(path)
    return (
        meta["crs"],
        need("shapely").from_wkb(shapes),
        dict(zip(meta["fields"], columns, strict=True)),
    )


def round_trip(seed):
    rng = np.random.default_rng(seed)
    mask = random_mask(rng, 4) if seed % 3 else rng.integers(0, 3, (30, 40), np.uint8)
    mask[0, 0] = 1
    grid, crs = PLACES[seed % 4]
    scene(f"{seed}/a.tif", grid, crs, pixels=mask)
    palette = write("palette.yml", PALETTE)
    assert maskconv.convert(
        str(seed), f"out{seed}", source="index", target="geojson", palette=palette
    ).ok
    found, shapes, columns = read_by_gdal(f"out{seed}/a.geojson")
    system = need("rasterio.crs").CRS.from_user_input
    assert system(found) == system(crs)
    assert all(shape.is_valid and shape.exterior.is_ccw for shape in shapes)
    assert not any(hole.is_ccw for shape in shapes for hole in shape.interiors)
    pairs = zip(shapes, columns["index"].tolist(), strict=True)
    assert np.array_equal(burned(list(pairs), grid, mask.shape[::-1]), mask)
    assert len(shapes) == len(list(need("rasterio.features").shapes(mask, mask > 0)))
    assert not maskconv.convert(f"out{seed}", f"back{seed}").findings
    assert np.array_equal(mask_of("a", f"back{seed}"), mask)


@pytest.mark.parametrize("seed", range(12))
def test_gdal_and_maskconv_read_back_the_same_pixels(seed):
    round_trip(seed)


@pytest.mark.long
def test_many_masks_come_back():
    for seed in range(12, 300):
        round_trip(seed)


@pytest.mark.parametrize("source", ["scenes/labelme", "scenes/masks", "cvat"])
def test_the_samples_go_to_qupath_and_back(source):
    shutil.copytree(SAMPLES, "samples")
    report = maskconv.convert(f"samples/{source}", "masks")
    assert maskconv.convert(f"samples/{source}", "shapes", target="geojson").ok
    assert maskconv.compare("masks", "shapes").comparison.pixels_differing == 0
    properties = [one["properties"] for one in load_json("shapes/street_01.geojson")["features"]]
    car = next(row for row in report.classes if row.name == "car")
    assert {
        "objectType": "annotation",
        "classification": {"name": "car", "color": list(car.color)},
    } in properties


@pytest.mark.parametrize(
    "options", [{}, {"overlap": "smallest"}, {"overlap": "ignore"}, {"unlabeled": "ignore"}]
)
def test_objects_come_back(options):
    rng = np.random.default_rng(3)
    scene("in/a.tif")
    geojson(
        "in/a.geojson", *(of_class("abc"[n % 3], random_geometry(rng, NORTH_UP)) for n in range(30))
    )
    maskconv.convert("in", "out", **options)
    assert maskconv.convert("in", "shapes", target="geojson", **options).ok
    maskconv.convert("shapes", "back")
    assert np.array_equal(mask_of("a", "back"), mask_of("a"))


def test_objects_keep_their_vertices_and_stay_apart():
    scene("in/a.tif")
    triangle = polygon([(2.25, 2.25), (9.5, 20), (20, 3)])
    geojson("in/a.geojson", triangle, box(30, 2, 40, 10), box(40, 2, 50, 10))
    maskconv.convert("in", "out", target="geojson")
    first, *others = load_json("out/a.geojson")["features"]
    assert first["geometry"] == triangle and len(others) == 2


def test_simplify_and_min_area_count_what_they_change():
    y, x = np.mgrid[:48, :64]
    mask = (np.hypot(y - 24, x - 30) < 18).astype(np.uint8)
    mask[24, 30], mask[1, 1] = 0, 1
    save("in/a.png", mask)
    report = maskconv.convert("in", "out", target="geojson", simplify=1, min_area=4)
    (found,) = load_json("out/a.geojson")["features"]
    (ring,) = found["geometry"]["coordinates"]
    changed = (burned([(found["geometry"], 1)], IN_PIXELS) != mask).sum()
    assert len(ring) < 30 and report.totals["pixels_changed"] == changed


def test_a_blank_mask_gives_a_file_without_features():
    save("in/a.png", np.zeros((8, 8), np.uint8))
    save("in/b.png", np.eye(8, dtype=np.uint8))
    succeeds("convert in --to geojson -o out")
    succeeds("convert out --to geojson -o again --min-area 1")
    succeeds("convert again -o back")
    assert not mask_of("a", "back").any() and mask_of("b", "back").sum() == 8


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(("grid", "crs"), PLACES[1:])
def test_scene_tiles_stitch_geojson_and_back_give_the_same_pixels(grid, crs, is_large, monkeypatch):
    if is_large:  # No step may then ask for a whole mask.
        monkeypatch.setattr(packed, "LARGE", 2000)
        monkeypatch.setattr(packed.Packed, "array", None)
        monkeypatch.setattr(runs.ColumnRuns, "array", None)
    rng = np.random.default_rng(5)
    size = 150, 110
    pairs = [(random_geometry(rng, grid, size), n % 3 + 1) for n in range(40)]
    scene("in/images/a.tif", grid, crs, size)
    named = need("rasterio.crs").CRS.from_user_input(crs).to_wkt()
    geojson("in/shapes.geojson", *(of_class("abc"[n - 1], shape) for shape, n in pairs), crs=named)
    succeeds("convert in --tile 40 --tile-overlap 8 -o tiles --workers 1")
    os.mkdir("predicted")
    for tile in Path("tiles").glob("*.tif"):
        save(f"predicted/{tile.stem}.png", load(tile))
    succeeds("convert predicted --stitch tiles --to geojson -o polygons --workers 1")
    succeeds("convert polygons --images in/images -o back --workers 1")
    expected = burned(pairs, grid, size)
    assert np.array_equal(mask_of("a", "back"), expected)
    _, shapes, columns = read_by_gdal("polygons/a.geojson")
    pairs = list(zip(shapes, columns["index"].tolist(), strict=True))
    assert np.array_equal(burned(pairs, grid, size), expected)

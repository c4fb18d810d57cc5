"""A mask that is not on its photo's grid is named, and placed as GDAL places it."""

import numpy as np
import pytest
from builders import cli, need, only, save, write
from scenes import GRID, UTM, blocks, geotiff, noise, opened, scene

import maskconv

X, Y = GRID[2], GRID[5]


def pair(transform, size=(32, 24), crs=UTM):
    scene("d/images/a.tif")
    geotiff("d/masks/a.tif", blocks(size), transform, crs)


def by_gdal():
    rasterio = need("rasterio")
    with rasterio.open("d/masks/a.tif") as mask:
        grid = {"crs": UTM, "transform": rasterio.Affine(*GRID), "width": 32, "height": 24}
        with need("rasterio.vrt").WarpedVRT(mask, nodata=255, **grid) as warped:
            return warped.read(1)


def written(folder):
    pixels, transform, crs, _ = opened(f"{folder}/a.tif")
    assert (transform, crs) == (GRID, UTM)
    return pixels


@pytest.mark.parametrize(
    ("transform", "size"),
    [
        ((0.5, 0, X - 4, 0, -0.5, Y + 2), (60, 50)),
        ((0.5, 0, X + 3, 0, -0.5, Y - 1), (10, 12)),
        ((1.5, 0, X - 0.5, 0, 1.5, Y - 12), (9, 9)),
        ((0, 0.5, X, -0.5, 0, Y), (24, 32)),
    ],
)
def test_one_exact_reading_needs_no_question(transform, size):
    pair(transform, size)
    report = maskconv.convert("d", "out")
    assert report.ok and report.totals["masks_aligned"] == 1
    assert np.array_equal(written("out"), by_gdal())
    (command,) = only(maskconv.check("d"), "mask-off-grid").commands
    assert cli(command).exit_code == 0
    assert np.array_equal(written("fixed-unsafe/masks"), by_gdal())


@pytest.mark.parametrize(
    ("transform", "words"),
    [
        ((0.5, 0, X + 1.5, 0, -0.5, Y), "corner lies at x=3, y=0"),
        ((0.5, 0, X + 0.3, 0, -0.5, Y), "x=0.6"),
        ((0.5, 0, X, 0, 0.5, Y - 12), "mirrored"),
        ((0.7, 0, X + 0.01, 0, -0.7, Y + 0.01), "measure 0.7 by 0.7, not 0.5 by 0.5"),
        ((0.4, 0.3, X + 0.01, 0.3, -0.4, Y - 3.02), "turned"),
    ],
)
def test_two_readings_are_two_commands(transform, words):
    pair(transform)
    finding = only(maskconv.convert("d", "out"), "mask-off-grid")
    assert words in finding.message
    for command, expected in zip(finding.commands, (by_gdal(), blocks()), strict=True):
        assert cli(command).exit_code == 0
        assert np.array_equal(written("out"), expected)


def test_another_crs():
    (x,), (y,) = need("rasterio.warp").transform(UTM, "EPSG:3857", [X], [Y])
    pair((0.6, 0, x - 2, 0, -0.6, y + 2), (40, 30), "EPSG:3857")
    finding = only(maskconv.convert("d", "out"), "mask-off-grid")
    assert "in EPSG:3857, not in EPSG:32616" in finding.message
    (command,) = finding.commands
    assert cli(command).exit_code == 0
    assert (written("out") == by_gdal()).mean() > 0.99  # GDAL rounds its way there in two ways.


@pytest.mark.parametrize(
    ("transform", "crs"), [(GRID, "EPSG:32617"), ((0.5, 0, 9, 0, -0.5, 9), UTM)]
)
def test_a_mask_from_elsewhere_is_never_placed_by_the_map(transform, crs):
    pair(transform, crs=crs)
    (command,) = only(maskconv.convert("d", "out", align="map"), "mask-off-grid").commands
    assert "pixels" in command and cli(command).exit_code == 0


def test_rounding_and_a_missing_crs_are_no_fault():
    pair((0.500001, 0, X + 0.04, 0, -0.5, Y), crs=None)
    assert maskconv.check("d").findings == maskconv.convert("d", "out").findings == ()
    assert np.array_equal(written("out"), blocks())


def test_the_same_ground_in_more_pixels_is_resized():
    pair((0.25, 0, X, 0, -0.25, Y), (64, 48))
    only(maskconv.convert("d", "out"), "size-mismatch")
    assert maskconv.convert("d", "out", resize="photo", overwrite=True).ok
    assert np.array_equal(written("out"), blocks((64, 48))[1::2, 1::2])


def test_a_prediction_is_held_against_its_truth():
    geotiff("truth/a.tif", blocks())
    geotiff("p/a.tif", blocks()[::-1], (0.5, 0, X, 0, 0.5, Y - 12))
    only(maskconv.compare("truth", "p"), "mask-off-grid")
    assert maskconv.compare("truth", "p", align="map").comparison.mean_iou == 1


def shifted():
    pair((0.5, 0, X + 1, 0, -0.5, Y))
    return maskconv.check("d")


RULE_CASES = {"mask-off-grid": ("x=2, y=0", shifted)}


def test_fix_moves_a_mask_with_a_world_file_and_changes_nothing_else():
    pixels = noise("a")
    pixels[:, :9] = 0
    geotiff("d/images/a.tif", pixels, nodata=0)
    save("d/masks/a.png", blocks((60, 50)))
    write("d/masks/a.pgw", f"0.5 0 0 -0.5 {X - 3.75} {Y + 1.75}")
    assert cli("fix d -o safe").exit_code == 1
    assert cli("fix d --unsafe -o fixed").exit_code == 0
    assert np.array_equal(written("fixed/masks"), blocks((60, 50))[4:28, 8:40])


def test_a_mask_that_is_fixed_twice_is_one_file_under_its_last_name():
    geotiff("d/images/a.tif", noise("a"))
    save("d/masks/a.png", (blocks((60, 50)) > 0).astype(np.uint8) * 255)
    write("d/masks/a.pgw", f"0.5 0 0 -0.5 {X - 3.75} {Y + 1.75}")
    values, grid = maskconv.fix("d", unsafe=True, num_classes=2).changes
    assert values.path == grid.path == "masks/a.tif"
    assert "the pixels of images/a.tif" in grid.message.replace("\\", "/")


def test_fix_does_not_choose_between_two_readings():
    assert only(shifted(), "mask-off-grid").fix is None

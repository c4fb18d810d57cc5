"""Where a scene has no data, its label is ignored."""

import numpy as np
import pytest
import tifffile
from builders import labelme, load, need, save, shape, write
from scenes import blocks, geotiff, noise

import maskconv
from maskconv.commands.view import viewing
from maskconv.report.viewer import drawing

VALID = np.ones((24, 32), bool)
VALID[:5] = VALID[:, 20:] = False


def marked(way, path="d/images/a.tif"):
    pixels = noise(path)
    if way == "value":
        pixels[~VALID] = 0
        pixels[10, 10, :2] = 0  # One band still has data.
        return geotiff(path, pixels, nodata=0)
    if way == "nan":
        return geotiff(path, np.where(VALID[..., None], pixels, np.nan).astype("f4"), nodata=np.nan)
    if way == "alpha":
        return geotiff(path, np.dstack([pixels, VALID * np.uint8(255)]))
    with need("rasterio").Env(GDAL_TIFF_INTERNAL_MASK=way == "mask band"):
        return geotiff(path, pixels, valid=VALID)


def converted(**options):
    report = maskconv.convert("d", "out", overwrite=True, **options)
    assert report.ok, report.findings
    (mask,) = maskconv.open_masks("out")
    return mask.mask, report


@pytest.mark.parametrize("way", ["value", "nan", "alpha", "mask band", "mask file"])
def test_a_mask_is_ignored_where_gdal_finds_no_data(way):
    with need("rasterio").open(marked(way)) as file:
        assert np.array_equal(file.dataset_mask() > 0, VALID)
    save("d/masks/a.png", blocks())
    expected = np.where(VALID, blocks(), 255)
    mask, report = converted()
    assert np.array_equal(mask, expected)
    assert report.totals["pixels_without_data"] == (~VALID).sum()
    assert np.array_equal(maskconv.open_masks("d")[0].mask, expected)
    assert np.array_equal(converted(no_data="keep")[0], blocks())


@pytest.mark.parametrize("options", [{}, {"overlap": "smallest"}])
def test_shapes_are_ignored_there_too(options):
    marked("value", "d/a.tif")
    labelme("d/a.json", shape(), shape("dog", [[22, 2], [30, 2], [30, 9]]), name="a.tif")
    whole, _ = converted(no_data="keep", **options)
    mask, report = converted(**options)
    assert np.array_equal(mask, np.where(VALID, whole, 255))
    assert [row.pixels for row in maskconv.check("d").classes] == [r.pixels for r in report.classes]
    assert maskconv.convert("d", "coco", target="coco").classes[1].objects == 1


def test_infrared_that_gdal_calls_alpha_is_data():
    pixels = noise("a", bands=4)
    pixels[:9, :, 3] = 0
    geotiff("d/images/a.tif", pixels)
    save("d/masks/a.png", blocks())
    assert np.array_equal(converted()[0], blocks())


def test_transparency_without_a_frame_changes_nothing():
    save("d/images/a.png", np.dstack([noise("a"), VALID * np.uint8(255)]))
    save("d/masks/a.png", blocks())
    converted()
    assert np.array_equal(load("out/a.png"), blocks())


def without_ignore_value():
    marked("value")
    save("d/masks/a.png", blocks())
    write("p.yml", "ignore_index: null\nclasses:\n- name: a\n- name: b\n- name: c\n")
    return maskconv.convert("d", "out", palette="p.yml")


RULE_CASES = {"no-data-kept": ("has no data in 388 of its pixels", without_ignore_value)}


def test_the_viewer_shows_the_truth_as_it_is_scored():
    marked("value")
    save("d/masks/a.png", blocks())
    save("p/a.png", blocks())
    with viewing(["d", "p"], {"workers": 1}) as viewer:
        truth = drawing.read(viewer.catalog, viewer.catalog.entries[0]).truth
    stored = np.array([region.stored for region in truth.regions])[truth.slots]
    assert np.array_equal(stored == "no data", ~VALID)


@pytest.mark.parametrize(
    "marks",
    [
        {"photometric": "RGB", "extrasamples": [2]},
        {"photometric": "minisblack", "extrasamples": [0, 0, 2]},
    ],
)
def test_deep_alpha_may_have_255_for_opaque(marks):
    pixels = np.dstack([noise("a", dtype=np.uint16), VALID * np.uint16(255)])
    write("d/images/a.tfw", "0.5\n0\n0\n-0.5\n700000\n3700000\n")
    tifffile.imwrite("d/images/a.tif", pixels, planarconfig="contig", **marks)
    save("d/masks/a.png", blocks())
    assert np.array_equal(converted()[0], np.where(VALID, blocks(), 255))

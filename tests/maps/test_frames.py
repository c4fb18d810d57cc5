"""Frames are read as GDAL reads them, and written so that GDAL reads the same."""

from pathlib import Path

import numpy as np
import pytest
from builders import need, photo, save, write
from scenes import GRID, OWN_CRS, UTM, blocks, geotiff, opened

import maskconv
from maskconv.files import tiff_writing
from maskconv.files.images import read_header, read_raster
from maskconv.files.map_crs import rasterio_crs
from maskconv.files.raster import Storage

TURNED = (0.4, 0.3, 700_000, 0.3, -0.4, 3_700_000)
WORLD = "0.5\n0\n0\n-0.5\n700000.25\n3699999.75\n"


def assert_as_in_gdal(path, crs=None):
    frame = read_header(path).frame
    _, transform, own_crs, _ = opened(path)
    assert frame.transform == pytest.approx(transform, abs=1e-9)
    write("copy.tif", tiff_writing.encode(blocks(), Storage(), frame))
    _, written, written_crs, _ = opened("copy.tif")
    assert written == pytest.approx(transform, abs=1e-9)
    assert rasterio_crs(frame, path) == written_crs == (crs or own_crs)
    return frame


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:32616+5703", "ESRI:54009", OWN_CRS, None])
@pytest.mark.parametrize("transform", [GRID, TURNED, (2, 0, 5, 0, 3, 7)])
def test_a_geotiff(crs, transform):
    frame = assert_as_in_gdal(geotiff("a.tif", blocks(), transform, crs, ENDIANNESS="BIG"))
    assert frame == read_raster("a.tif", 1000).frame and frame.has_crs == bool(crs)
    assert frame.crs == UTM or crs != UTM


def test_a_tie_point_at_the_center_of_a_pixel():
    with need("rasterio").open(geotiff("a.tif", blocks()), "r+") as file:
        file.update_tags(AREA_OR_POINT="Point")
    assert assert_as_in_gdal("a.tif").transform == GRID


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", OWN_CRS])
def test_gdals_notes_beside_a_png(crs):
    assert_as_in_gdal(geotiff("a.png", blocks(), TURNED, crs, driver="PNG"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.pgw", WORLD),
        ("a.PGW", "\ufeff" + WORLD.replace("\n", "\r\n")),
        ("a.pngw", WORLD.replace(".", ",")),
        ("a.wld", WORLD + "\n\n"),
        ("a.wld", WORLD.replace("\n", " ")),
        ("a.wld", WORLD + "Made by v1.2, in meters"),
    ],
)
def test_a_world_file(name, text):
    save("a.png", blocks())
    write(name, text)
    assert read_header("a.png").frame.transform == GRID


@pytest.mark.parametrize("version", ["WKT1_ESRI", "WKT1_GDAL", "WKT2_2019"])
def test_the_crs_beside_a_world_file(version):
    crs = need("rasterio.crs").CRS.from_string(UTM)
    save("a.tif", blocks())
    write("a.tfw", "0.4\n0.1\n0.2\n-0.5\n700000\n3700000\n")
    write("a.prj", crs.to_wkt(version=version))
    assert_as_in_gdal("a.tif", crs)
    write("a.shp", "")
    assert not read_header("a.tif").frame.has_crs


def test_a_crs_cannot_name_a_file():
    save("a.png", blocks())
    write("a.pgw", WORLD)
    write("a.prj", 'PROJCS["a",EXTENSION["PROJ4","+proj=utm +zone=1 +nadgrids=../grid.gsb"]]')
    with pytest.raises(maskconv.LabelError, match="names another file"):
        rasterio_crs(read_header("a.png").frame, "a.png")


def with_world_file(text):
    save("masks/a.png", blocks())
    write("masks/a.pgw", text)
    return maskconv.check("masks", num_classes=3)


@pytest.mark.parametrize(
    "text",
    [
        *["", "1 0 0 -1 5", "0 0 0 0 1 1", "nan 0 0 1 1 1", "a b c d e f"],
        *(WORLD.replace("700000.25", thousands) for thousands in ("700 000.25", "700,000")),
    ],
)
def test_a_broken_world_file_is_named(text):
    (finding,) = [found for found in with_world_file(text).findings if found.severity == "error"]
    assert (finding.rule, Path(finding.path).name) == ("bad-georeferencing", "a.pgw")


def test_an_ordinary_photo_has_no_frame():
    assert read_header(photo("a.tif")).frame is None
    assert np.array_equal(read_raster(save("b.tif", blocks()), 1000).pixels, blocks())


RULE_CASES = {"bad-georeferencing": ("six numbers", lambda: with_world_file("1 2"))}

"""GDAL finds every output of a scene in its right place."""

from pathlib import Path

import numpy as np
import pytest
from builders import COLORS, colored, labelme, load, load_json, need, save, shape, write
from scenes import GRID, OWN_CRS, UTM, blocks, geotiff, noise, opened, scene

import maskconv

SIZE = (70, 45)
TURNED = (0.4, 0.3, 700_000, 0.3, -0.4, 3_700_000)
WORLD = "0.5\n0\n0\n-0.5\n700000.25\n3699999.75\n"


def converted(source="d", **options):
    report = maskconv.convert(source, "out", overwrite=True, **options)
    assert report.ok and "georeferencing-dropped" not in str(report.findings), report.findings


def under(tile, whole):
    """What GDAL reads from the whole, at the place that it finds in the tile."""
    rasterio = need("rasterio")
    with rasterio.open(tile) as part, rasterio.open(whole) as file:
        assert part.crs == file.crs and part.res == pytest.approx(file.res)
        top, left = rasterio.transform.rowcol(file.transform, *part.xy(0, 0, offset="ul"), op=float)
        assert (left, top) == pytest.approx((round(left), round(top)), abs=1e-6)
        window = rasterio.windows.Window(round(left), round(top), part.width, part.height)
        assert np.array_equal(part.read(), file.read(window=window))
        return part.profile, part.dataset_mask(), file.dataset_mask(window=window)


@pytest.mark.parametrize(("transform", "crs"), [(GRID, UTM), (TURNED, OWN_CRS)])
def test_tiles_lie_where_they_were_cut(transform, crs):
    scene("d/images/a.tif", SIZE, 5, np.int16, transform=transform, crs=crs, nodata=-9999)
    geotiff("d/masks/a.tif", blocks(SIZE), transform, crs)
    converted(tile=32, tile_overlap=5)
    tiles = sorted(Path("out").glob("a_*.tif"))
    assert len(tiles) == 6
    for tile in tiles:
        assert under(tile, "d/masks/a.tif")[0]["nodata"] == 255
        profile, *_ = under(f"out/images/{tile.name}", "d/images/a.tif")
        assert (profile["count"], profile["dtype"], profile["nodata"]) == (5, "int16", -9999)


def test_a_mask_band_and_padding_are_no_data_in_a_tile():
    valid = blocks(SIZE) > 0
    with need("rasterio").Env(GDAL_TIFF_INTERNAL_MASK=True):
        scene("d/images/a.tif", SIZE, valid=valid)
    scene("d/images/b.tif", (20, 20), dtype=np.int16, nodata=-1)
    save("d/masks/a.png", blocks(SIZE))
    save("d/masks/b.png", blocks((20, 20)))
    converted(tile=32)
    _, ours, theirs = under("out/images/a_x38_y13.tif", "d/images/a.tif")
    assert np.array_equal(ours, theirs) and not ours.all()
    assert (opened("out/images/b_x0_y0.tif")[0][20:] == -1).all()


@pytest.mark.parametrize("options", [{}, {"colormap": True}, {"target": "ids"}, {"target": "rgb"}])
@pytest.mark.parametrize("size", [SIZE, (1100, 300)])
def test_every_kind_of_mask(options, size):
    geotiff("d/a.tif", blocks(size))
    converted(palette=COLORS, **options)
    pixels, *place = opened("out/a.tif")
    is_rgb = options.get("target") == "rgb"
    assert np.array_equal(pixels, colored(blocks(size)) if is_rgb else blocks(size))
    assert place == [GRID, UTM, None if is_rgb else 255]
    assert np.array_equal(maskconv.open_masks("out")[0].mask, blocks(size))
    assert not Path("out/pieces.json").exists()


def test_shapes_take_the_frame_of_their_photo():
    pixels = noise("a")
    save("d/a.png", pixels)
    write("d/a.pgw", WORLD)
    labelme("d/a.json", shape(), name="a.png")
    converted(copy_images=True)
    copy, transform, *_ = opened("out/images/a.tif")
    assert np.array_equal(copy, pixels) and transform == opened("out/a.tif")[1] == GRID
    assert Path("out/all.txt").read_text() == "images/a.tif a.tif\n"
    converted(target="coco")
    assert load_json("out/pieces.json")["wholes"][0]["frame"]["transform"] == list(GRID)


def test_a_geotiff_is_copied_as_it_is_and_png_can_be_asked_for():
    scene("d/images/a.tif", compress="lzw")
    save("d/masks/a.png", blocks())
    converted(copy_images=True)
    assert Path("out/images/a.tif").read_bytes() == Path("d/images/a.tif").read_bytes()
    converted(png=True)
    assert np.array_equal(load("out/a.png"), blocks()) and not Path("out/a.tif").exists()
    assert Path("out/pieces.json").exists()


def test_resume_follows_a_photo_that_was_moved_on_the_map():
    scene("d/images/a.tif")
    save("d/masks/a.png", blocks())
    converted()
    scene("d/images/a.tif", transform=TURNED)
    assert maskconv.convert("d", "out", resume=True).ok
    assert opened("out/a.tif")[1] == TURNED


def test_fix_keeps_the_place():
    geotiff("d/a.tiff", colored(blocks()))
    save("d/b.png", colored(blocks()))
    write("d/b.pgw", WORLD)
    save("d/c.bmp", colored(blocks()))
    write("d/c.bpw", WORLD)
    write("p.yml", COLORS)
    assert maskconv.fix("d", out="fixed", palette="p.yml", num_classes=3).ok
    for name in ("a.tiff", "b.png", "c.tif"):
        pixels, transform, *_ = opened(f"fixed/{name}")
        assert np.array_equal(pixels, blocks()) and transform == GRID


def test_a_mask_that_fix_resizes_covers_the_same_ground():
    scene("d/images/a.tif")
    geotiff("d/masks/a.tif", blocks((16, 12)), (1, 0, GRID[2], 0, -1, GRID[5]))
    assert maskconv.fix("d", out="fixed", num_classes=3, unsafe=True).ok
    pixels, *place = opened("fixed/masks/a.tif")
    assert pixels.shape == (24, 32) and place[:2] == [GRID, UTM]

"""Reading in windows gives what reading all at once gives. Here, "large" is made small."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import COLORS, colored, contents, findings_of, load, load_json, need, only, write
from scenes import GRID, blocks, geotiff, noise, opened
from shape_files import box, geojson

import maskconv
from maskconv.files import photo_pixels
from maskconv.files.photo_windows import PhotoWindows
from maskconv.files.raster import Window
from maskconv.files.tiff_segments import HAS_ZSTANDARD
from maskconv.pixels import packed, runs
from maskconv.report import previews, regions

SIZE = (150, 110)
TILED = {"tiled": True, "blockxsize": 32, "blockysize": 16}


@pytest.fixture
def make_large(monkeypatch):
    """From then on, nothing of a scene's size may be decoded or unpacked as a whole."""

    def refuse(*_, **__):
        raise AssertionError("a whole scene is in memory")

    def only_small(function, size_of):
        def guarded(first, *arguments):
            is_large = packed.is_large(size_of(first, *arguments))
            return (refuse if is_large else function)(first, *arguments)

        return guarded

    def within_limit(page, _file, _path, max_pixels):
        return page.shape if page.imagewidth * page.imagelength <= max_pixels else (0, 0)

    def change():
        from maskconv.files import tiff

        monkeypatch.setattr(packed, "LARGE", 5000)
        monkeypatch.setattr(packed, "_BLOCK", 1000)
        monkeypatch.setattr("maskconv.files.large_images._BAND", 1500)
        monkeypatch.setattr("maskconv.files.photo_windows._BAND", 1500)
        monkeypatch.setattr(packed.Packed, "array", property(refuse))
        monkeypatch.setattr(tiff, "_pixels", only_small(tiff._pixels, within_limit))
        whole = only_small(runs.ColumnRuns.array.func, lambda mask: mask.shape)
        monkeypatch.setattr(runs.ColumnRuns, "array", property(whole))

    return change


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"blockysize": 110},
        {"compress": "lzw", "predictor": 2, "blockysize": 7},
        {"compress": "deflate", "interleave": "band", **TILED},
        {"compress": "zstd", "ENDIANNESS": "BIG", "BIGTIFF": "YES", **TILED},
        {"compress": "deflate", "sparse_ok": True, "nodata": 0, **TILED},
        {"compress": "jpeg", "photometric": "ycbcr", **TILED},
        {"compress": "jpeg", "blockysize": 16},
    ],
)
def test_windows_are_those_of_gdal(layout, make_large):
    is_jpeg = layout.get("compress") == "jpeg"
    pixels = noise("a", SIZE, 3, np.uint8 if is_jpeg else np.uint16)
    pixels[:40, :70] = 0
    expected = opened(geotiff("a.tif", pixels, **layout))[0]
    if layout.get("compress") == "zstd" and not HAS_ZSTANDARD:
        (finding,) = findings_of(photo_pixels.decode, Path("a.tif").read_bytes(), "a.tif", 10**6)
        assert finding.rule == "unsupported-image" and "ZSTD" in finding.message.upper()
        return
    whole = photo_pixels.decode(Path("a.tif").read_bytes(), "a.tif", 10**6)
    # GDAL's JPEG decoder fills in the colors of noise in another way than Pillow's.
    assert np.array_equal(whole, load("a.tif") if is_jpeg else expected)
    make_large()
    photo = PhotoWindows("a.tif", 10**6)
    random = np.random.default_rng(0)
    for _ in range(12):
        left, right = sorted(random.choice(SIZE[0] + 1, 2, replace=False).tolist())
        top, bottom = sorted(random.choice(SIZE[1] + 1, 2, replace=False).tolist())
        part = photo.read(Window(left, top, right, bottom))
        assert np.array_equal(part, whole[top:bottom, left:right])
    assert np.array_equal(np.concatenate(list(photo.bands())), whole)


def scenes(stored=lambda mask: mask):
    for number, name in enumerate("ab"):
        pixels = noise(name, SIZE, 4, np.uint16)
        pixels[:45, :50] = 0
        geotiff(f"d/images/{name}.tif", pixels, nodata=0, compress="deflate", **TILED)
        geotiff(f"d/masks/{name}.tif", stored(blocks(SIZE, seed=number)), compress="lzw", **TILED)


def results(options):
    report = maskconv.convert("d", "out", workers=1, **options)
    assert report.ok, report.findings
    found = [report.classes, report.totals, report.findings]
    if "tile" in options and "trainer" not in options:
        assert maskconv.convert("out", "whole", stitch="out", workers=1).ok
        assert maskconv.compare("d", "whole", workers=1).comparison.mean_iou == 1
        found.append(contents("whole"))
        shutil.rmtree("whole")
    images = [*Path("out").rglob("*.tif"), *Path("out").rglob("*.png")]
    assert images
    found.append({path: opened(path)[0].tobytes() for path in images})
    shutil.rmtree("out")
    return found


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (np.uint8, {"copy_images": True}),
        (np.uint8, {"tile": 48, "tile_overlap": 8}),
        (np.float32, {"png": True, "map": "2=1"}),
        (lambda mask: mask * np.uint16(300), {"source": "ids", "bands": "4,1"}),
        (colored, {"palette": COLORS, "target": "rgb", "png": True}),
        (np.uint8, {"tile": 64, "trainer": "mmseg", "bands": "3,2,1"}),
    ],
)
def test_a_conversion_is_the_same_in_windows(stored, options, make_large):
    scenes(stored)
    expected = results(options)
    make_large()
    assert results(options) == expected


@pytest.mark.parametrize("options", [{}, {"tile": 48}])
def test_shapes_need_no_whole_mask(options, make_large):
    need("pyogrio")
    scenes()
    assert maskconv.convert("d", "shapes", target="geojson").ok
    shutil.rmtree("d/masks")
    shutil.copytree("shapes", "d/labels", ignore=shutil.ignore_patterns(".*"))
    expected = results(options)
    make_large()
    assert results(options) == expected


@pytest.mark.parametrize("stored", [np.uint8, np.float32, colored])
def test_a_fault_has_its_place_in_the_whole(stored, make_large):
    pixels = stored(blocks(SIZE))
    pixels[97, 31] = 7.5
    geotiff("a.tif", pixels, **TILED)
    options = {"source": "rgb" if stored is colored else "index", "palette": COLORS, "workers": 1}
    (expected,) = maskconv.convert("a.tif", "out", **options).findings
    checked = maskconv.check("a.tif", num_classes=3, workers=1).findings
    make_large()
    (finding,) = maskconv.convert("a.tif", "again", **options).findings
    assert (finding.rule, finding.location) == (expected.rule, "x=31, y=97")
    assert maskconv.check("a.tif", num_classes=3, workers=1).findings == checked


def test_a_damaged_or_oversized_scene_is_refused(make_large):
    scenes()
    make_large()
    found = findings_of(maskconv.convert, "d", "out", tile=48, max_pixels=9000, workers=1)
    assert {finding.rule for finding in found} == {"too-many-pixels"}
    data = Path("d/images/a.tif").read_bytes()
    for damaged in (data[:-900], data[:-900] + bytes(900)):
        write("d/images/a.tif", damaged)
        report = maskconv.convert("d", "out", tile=48, overwrite=True, workers=1)
        assert Path(only(report, "damaged-image").path) == Path("d/images/a.tif")
        assert not list(Path("out").rglob("a_*"))


def test_a_large_scene_is_shown_smaller(make_large, monkeypatch):
    scenes()
    make_large()
    monkeypatch.setattr(regions, "MAX_PIXELS", 5000)
    monkeypatch.setattr(regions, "_REDUCED_PIXELS", 150 * 110 // 25)
    item = maskconv.open_masks("d")[0]
    preview = previews.load(item._item, item._format, item._reading)
    assert preview.size == preview.photo.size == (30, 22) and preview.regions.whole_size == SIZE
    assert np.array_equal(preview.regions.slots, blocks(SIZE)[2::5, 2::5])


@pytest.fixture
def limited(monkeypatch):
    """The keywords under which the scenes are above the default limit."""
    monkeypatch.setattr("maskconv.files.raster.MAX_PIXELS", 9000)
    monkeypatch.setattr("maskconv.files.tiff_writing._SIDE", 16)
    return {"max_pixels": 9000, "workers": 1}


@pytest.mark.parametrize("labels", ["index", "geojson"])
def test_windows_need_no_higher_limit(labels, make_large, limited):
    scenes()
    assert maskconv.convert("d", "e", target=labels, workers=1).ok
    shutil.copytree("d/images", "e/images")
    make_large()
    assert maskconv.check("e", **limited).ok
    assert maskconv.convert("e", "t", tile=48, **limited).ok
    for target in ("index", "geojson"):
        assert maskconv.convert("t", target, stitch="t", target=target, **limited).ok
        assert maskconv.compare("e", target, **limited).comparison.mean_iou == 1
    for options in ({"target": "coco"}, {"resize": "30x22"}):
        found = findings_of(maskconv.convert, "e", "whole", overwrite=True, **options, **limited)
        assert {f.rule for f in found if f.severity == "error"} == {"too-many-pixels"}
    with pytest.raises(maskconv.LabelError, match="--max-pixels"):
        maskconv.open_masks("e", max_pixels=9000)[0].mask.sum()


@pytest.mark.parametrize("labels", ["masks", "shapes"])
@pytest.mark.parametrize(
    ("layout", "side", "rule"),
    [
        (TILED, 40_000, "damaged-image"),
        ({"blockysize": 110}, 40_000, "damaged-image"),
        (TILED, 4_000_000, "too-many-pixels"),
    ],
)
def test_a_header_that_lies_is_refused(labels, layout, side, rule):
    geotiff("d/a.tif", blocks(SIZE), compress="deflate", **layout)
    with tifffile.TiffFile("d/a.tif", mode="r+") as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[name].overwrite(side, dtype="I")
    if labels == "shapes":
        geojson("d/a.geojson", box(2, 2, 9, 9, GRID))
    found = findings_of(maskconv.check, "d", workers=1)
    assert {f.rule for f in found if f.severity == "error"} == {rule}


def test_a_record_that_lies_is_refused():
    scenes()
    assert maskconv.convert("d", "t", tile=48, workers=1).ok
    record = load_json("t/pieces.json")
    record["wholes"][0]["size"] = [40_000, 40_000]
    write("t/pieces.json", record)
    only(maskconv.convert("t", "s", stitch="t", no_data="keep", workers=1), "too-many-pixels")

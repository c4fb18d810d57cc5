"""TIFF masks are read as stored, or refused by name."""

import io
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from builders import COLORS, cli, colored, convert, encoded, load, only, run, save, stripes, write
from PIL import Image

from maskconv import LabelError, Palette, check, draft_palette, read_mask
from maskconv.files.images import decode_raster, read_header, read_raster

MASK = stripes(0, 1, 2)
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
LZW = 5


def tiff(path, array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return write(path, file.getvalue())


def retag(path, **tags):
    with tifffile.TiffFile(path, mode="r+b") as file:
        for name, value in tags.items():
            file.pages[0].tags[name].overwrite(value)
    return path


def lzw_of(raw):
    data = encoded(np.frombuffer(raw, np.uint8)[None], "TIFF", compression="tiff_lzw")
    page = tifffile.TiffFile(io.BytesIO(data)).pages[0]
    return data[page.dataoffsets[0] :][: page.databytecounts[0]]


def lzw_tiff(path, array, **options):
    """tifffile lays it out with Deflate. Each segment is then packed again, by Pillow."""
    tiff(path, array, compression="zlib", **options)
    with tifffile.TiffFile(path) as file, open(path, "r+b") as raw:
        page, data = file.pages[0], raw.read()
        places = zip(page.dataoffsets, page.databytecounts, strict=True)
        segments = [lzw_of(zlib.decompress(data[at : at + n])) if n else b"" for at, n in places]
        offsets = []
        for segment in segments:
            offsets.append(raw.tell() if segment else 0)
            raw.write(segment)
    kind = "Tile" if page.is_tiled else "Strip"
    tags = {f"{kind}Offsets": offsets, f"{kind}ByteCounts": list(map(len, segments))}
    return retag(path, Compression=LZW, **tags)


def pixels(path):
    return read_raster(path, 1 << 20).pixels


def noise(dtype, shape=(37, 41)):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


def no_data(value):
    return {"extratags": [(42113, "s", 0, value, True)]}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("byteorder", "<>")
def test_every_number_type_in_both_byte_orders(dtype, byteorder):
    values = noise(dtype) - 9
    layouts = [{}, {"rowsperstrip": 5}, {"tile": (16, 32)}, {"bigtiff": True}]
    if dtype[0] != "f" and dtype[1] != "8":
        layouts += [{"predictor": 2, "rowsperstrip": 5}, {"predictor": 2, "tile": (16, 16)}]
    assert np.array_equal(pixels(tiff("a.tif", values, byteorder=byteorder)), values)
    for layout in layouts:
        deflate = tiff("a.tif", values, byteorder=byteorder, compression="zlib", **layout)
        lzw = lzw_tiff("b.tif", values, byteorder=byteorder, **layout)
        assert np.array_equal(pixels(deflate), values), layout
        assert np.array_equal(pixels(lzw), values), layout
    assert np.array_equal(read_mask(tiff("c.tif", MASK.astype(dtype)), COLORS), MASK)
    assert check("c.tif", num_classes=3).ok and draft_palette("c.tif").num_classes == 3


@pytest.mark.parametrize("layout", [{"rowsperstrip": 5}, {"tile": (16, 16), "predictor": 2}])
def test_colors_in_one_plane_or_three(layout, monkeypatch):
    monkeypatch.setattr("maskconv.files.tiff_segments._AT_ONCE", 2000)
    colors = noise("u1", (37, 41, 3))
    for array, planes in ((colors, "contig"), (colors.transpose(2, 0, 1), "separate")):
        options = {"photometric": "rgb", "planarconfig": planes, **layout}
        assert np.array_equal(pixels(tiff("a.tif", array, compression="zlib", **options)), colors)
        assert np.array_equal(pixels(lzw_tiff("a.tif", array, **options)), colors)


@pytest.mark.parametrize(
    ("dtype", "compression", "tags"),
    [
        *[("?", name, {}) for name in ("raw", "group3", "group4", "tiff_ccitt", "tiff_lzw")],
        *[("u1", name, {}) for name in ("packbits", "tiff_lzw", "tiff_adobe_deflate", "lzma")],
        ("?", "group3", {292: 1}),
        ("?", "group4", {266: 2}),
        ("u2", "tiff_lzw", {317: 2}),
        ("f4", "tiff_lzw", {317: 3}),
        ("f4", "tiff_adobe_deflate", {317: 3}),
    ],
)
def test_what_libtiff_writes(dtype, compression, tags):
    values = noise("u1") > 60 if dtype == "?" else noise(dtype)
    path = save("a.tif", values, compression=compression, tiffinfo=tags)
    assert np.array_equal(pixels(path), values)


def test_four_bit_values():
    path = tiff("a.tif", np.array([[0x01, 0x2F], [0xF0, 0x10]], np.uint8))
    assert pixels(retag(path, BitsPerSample=4, ImageWidth=3)).tolist() == [[0, 1, 2], [15, 0, 1]]


@pytest.mark.parametrize("writer", [tiff, lzw_tiff])
def test_white_is_zero_gives_the_stored_values_and_a_warning(writer):
    path = writer("a.tif", MASK, photometric="miniswhite")
    report = check(path, num_classes=3)
    assert report.ok and "Pillow inverts" in only(report, "white-is-zero").message
    assert np.array_equal(load(path), 255 - MASK) and np.array_equal(pixels(path), MASK)
    for source in ("rgb", "ids"):
        report = convert(writer("b.tif", MASK == 1), source, out=source, palette="binary")
        assert only(report, "white-is-zero") and np.array_equal(load(f"{source}/b.png"), MASK == 1)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "jpeg"])
def test_an_orientation_is_reported_and_not_applied(orientation, compression):
    upright = save("a.tif", noise("u1"), compression=compression)
    turned = save("b.tif", noise("u1"), compression=compression, tiffinfo={274: orientation})
    assert np.array_equal(pixels(turned), load(upright))
    assert f"orientation {orientation}; maskconv reads it as stored" in str(check(turned).findings)
    assert read_header(turned)[:3] == ((41, 37), orientation, ".tif")


def test_any_tiff_serves_as_a_photo():
    save("masks/a.png", MASK)
    bands = np.zeros((24, 32, 7), np.float64)
    tiff("photos/a.tif", bands, planarconfig="contig", bigtiff=True, byteorder=">")
    assert check("masks", images="photos").findings == ()


def with_second(array, **options):
    tiff("a.tif", MASK, metadata=None)
    tifffile.imwrite("a.tif", array, append=True, metadata=None, **options)
    return "a.tif"


def test_overviews_and_a_mask_that_hides_nothing_are_no_pages():
    assert np.array_equal(pixels(with_second(MASK[::2, ::2], subfiletype=1)), MASK)
    assert np.array_equal(pixels(with_second(MASK < 9, subfiletype=4, photometric=4)), MASK)


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("several pages", lambda: with_second(MASK[:9])),
        ("several pages", lambda: tiff("a.tif", np.stack([MASK] * 2), imagej=True, truncate=True)),
        ("transparency mask", lambda: with_second(MASK > 0, subfiletype=4, photometric=4)),
        (
            "2 bands",
            lambda: tiff("a.tif", np.dstack([MASK] * 2), planarconfig="contig", extrasamples=[0]),
        ),
        ("5 bands", lambda: tiff("a.tif", np.dstack([MASK] * 5), planarconfig="contig")),
        (
            "fourth band",
            lambda: tiff("a.tif", np.dstack([MASK] * 4), photometric="rgb", extrasamples=[0]),
        ),
        ("16-bit color", lambda: tiff("a.tif", colored(MASK).astype("u2"))),
        ("not plain numbers", lambda: tiff("a.tif", MASK.astype("c8"))),
        ("CMYK", lambda: save("a.tif", Image.new("CMYK", (4, 4)))),
        ("LERC compression", lambda: retag(tiff("a.tif", MASK), Compression=34887)),
        ("such as 0.5", lambda: tiff("a.tif", MASK / 2)),
        ("such as nan", lambda: tiff("a.tif", MASK * np.nan)),
        ("huge numbers", lambda: tiff("a.tif", MASK.astype("u8") - np.uint64(1))),
    ],
)
def test_what_has_no_exact_reading_is_refused_by_name(name, build):
    assert name in only(check(build()), "unsupported-image").message


@pytest.mark.parametrize("writer", [tiff, lzw_tiff])
def test_damage_is_not_filled_in_and_prints_nothing(writer, caplog):
    with open(writer("a.tif", noise("u1"), rowsperstrip=5), "rb") as file:
        data = file.read()
    with open(with_second(MASK), "rb") as file:
        second_page = tifffile.TiffFile(io.BytesIO(stack := file.read())).pages[1].offset
    short = [data[:n] for n in (4, 9, 100, len(data) - 1)] + [stack[:second_page]]
    paths = [write(f"{n}.tif", part) for n, part in enumerate(short)]
    for path in [*paths, retag(write("tall.tif", data), ImageLength=50)]:
        with pytest.raises(LabelError, match="damaged-image"):
            pixels(path)
    assert not caplog.records


def test_pillow_still_reads_past_its_size_limit(monkeypatch):
    """If this fails, Pillow has changed `Image.im`, which `load_in_pillow` sets."""
    path = save("a.tif", MASK, compression="tiff_lzw")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 9)
    assert np.array_equal(pixels(path), MASK)


def test_tifffile_is_imported_only_for_a_tiff():
    code = "import sys, maskconv; maskconv.check(sys.argv[1]); print('tifffile' in sys.modules)"
    for name, imported in (("a.png", "False"), ("a.tif", "True")):
        assert run(sys.executable, "-c", code, save(name, MASK)).stdout.strip() == imported


def test_a_conversion_warns_that_it_drops_control_points():
    tie_point = (33922, "d", 6, (0, 0, 0, 500000, 4000000, 0), True)
    assert check(tiff("a.tif", MASK, extratags=[tie_point])).findings == ()
    tiff("b.tif", colored(MASK), extratags=[tie_point])
    for path, source in (("a.tif", "index"), ("b.tif", "rgb")):
        report = convert(path, source, out=source, palette=COLORS)
        assert report.ok and only(report, "georeferencing-dropped").path == path


@pytest.mark.parametrize(
    ("value", "dtype", "declared"),
    [
        (-9999, "i2", None),
        (-9999, "f4", "-9999"),
        (15, "u1", "15"),
        (2**32 - 1, "u4", "4294967295"),
        (-(2**63), "i8", "-9223372036854775808"),
        (np.nan, "f4", "nan"),
        (np.finfo("f4").min, "f4", "-3.4028234663852886e+38"),
    ],
)
def test_no_data_and_negative_values_become_ignore(value, dtype, declared):
    tiff("in/a.tif", stripes(value, 0, 1, dtype=dtype), **(no_data(declared) if declared else {}))
    result = cli("remap in -o out")
    assert result.exit_code == 0 and "become ignore" in result.output
    assert np.array_equal(load("out/a.png"), stripes(255, 0, 1))
    assert cli("palette in -o p.yml").exit_code == 0
    for table in ("p.yml", "out/palette.yml"):
        mask = read_mask("in/a.tif", Palette.load(table), source="ids")
        assert np.array_equal(mask, stripes(255, 0, 1))


def test_a_value_that_another_file_uses_stays_a_class():
    tiff("in/a.tif", MASK, **no_data("2"))
    tiff("in/b.tif", MASK)
    assert "Only some files declare 2" in cli("remap in -o out").output
    assert np.array_equal(load("out/b.png"), MASK)


@pytest.mark.parametrize("writer", [tiff, lzw_tiff])
def test_a_tile_that_is_left_out_holds_no_data(writer):
    tiles = iter([np.ones((16, 16), "i2"), None])
    options = {"shape": (16, 32), "dtype": "i2", "tile": (16, 16), **no_data("-5")}
    assert pixels(writer("a.tif", tiles, **options))[0].tolist() == [1] * 16 + [-5] * 16


@pytest.mark.parametrize("bands", [1, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "f4", "f8"])
def test_photos_that_libtiff_wrote(dtype, bands):
    """OpenCV writes with libtiff. `test_real_libtiff.py` has the layouts that it cannot write."""
    values = (noise("f8", (37, 41, bands)) * 1.7).astype(dtype)
    for compression in (LZW, 8):
        for predictor in (1, 2, 3) if dtype[0] == "f" else (1, 2):
            settings = [cv2.IMWRITE_TIFF_COMPRESSION, compression, 317, predictor]
            data = cv2.imencode(
                ".tif", values[..., [2, 1, 0, 3][:bands] if bands > 1 else 0], settings
            )
            found = decode_raster(data[1].tobytes(), "a.tif", 1 << 20, any_bands=True).pixels
            assert np.array_equal(found, values.squeeze()), (compression, predictor)

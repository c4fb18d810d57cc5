"""Every form of a mask becomes a PNG with the same pixels, which strict decoders accept."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from builders import COLORS, colored, convert, encoded, load, paletted, png_of_chunks, write
from PIL import Image

from maskconv import Palette
from maskconv.files import png
from maskconv.pixels.runs import ColumnRuns, RowRuns, find_runs

RGB = list(COLORS.values())


def stored_rows(mask):
    return np.pad(mask, [(0, 0), (1, 0)]).tobytes()


def random_mask(rng, shape, longest):
    lengths = rng.integers(1, longest + 1, 2 * shape[0] * shape[1] // longest + 50)
    pixels = rng.integers(0, 256, len(lengths), np.uint8).repeat(lengths)
    return np.resize(pixels, shape)


def test_empty_runs_leave_no_trace():
    values, starts = np.array([9, 1, 7, 8, 2, 6], np.uint8), np.array([0, 0, 5, 5, 5, 10])
    runs = RowRuns((2, 5), values, starts, np.diff(starts, append=10))
    assert np.array_equal(Image.open(io.BytesIO(png.encode_mask(runs))), [[1] * 5, [2] * 5])


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (70, 33), (400, 640), (60, 2049)])
@pytest.mark.parametrize("with_colors", [False, True])
def test_each_form_gives_the_same_pixels(shape, with_colors):
    mask = random_mask(np.random.default_rng(1), shape, 400)
    values, starts, _ = find_runs(np.ascontiguousarray(mask.T))
    by_columns = ColumnRuns(shape, values, np.append(starts, mask.size))
    colormap = np.arange(256, dtype=np.uint8).repeat(3).reshape(256, 3) if with_colors else None
    for form in (RowRuns(shape, *find_runs(mask)), by_columns):
        data = png.encode_mask(form, colormap)
        image = Image.open(io.BytesIO(data))
        assert image.mode == ("P" if with_colors else "L")
        assert np.array_equal(image, mask) and np.array_equal(form.array, mask)
        by_libpng = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
        assert np.array_equal(by_libpng, mask)


def stripes():
    return (np.arange(400 * 300).reshape(300, 400) // 777 % 3).astype(np.uint8)


@pytest.mark.parametrize("packing", ["usual", "none", "small window", "spare bytes"])
def test_a_palette_png_of_indices_is_read_however_it_is_packed(packing):
    packer = zlib.compressobj(packing != "none", wbits=9 if packing == "small window" else 15)
    packed = packer.compress(stored_rows(stripes())) + packer.flush()
    packed += b"more" if packing == "spare bytes" else b""
    head = struct.pack(">IIBB3x", 400, 300, 8, png.PALETTE)
    colors = np.array(RGB, np.uint8).tobytes()
    chunks = (b"IHDR", head), (b"PLTE", colors), (b"IDAT", packed), (b"IEND", b"")
    write("masks/a.png", png_of_chunks(*chunks))
    assert convert("masks", "rgb", palette=COLORS).ok
    with open("out/a.png", "rb") as file:
        written = png.parse(file.read())
    assert written.color_type == png.GRAY and np.array_equal(load("out/a.png"), stripes())


@pytest.mark.parametrize("image", [colored(stripes()), paletted(stripes(), RGB)])
def test_an_edit_changes_the_pixels_of_every_form(image):
    write("masks/a.png", encoded(image))
    second = list(COLORS)[1]
    assert convert("masks", "rgb", palette=COLORS, resize="200x150").ok
    assert np.array_equal(load("out/a.png"), stripes()[1::2, 1::2])
    assert convert("masks", "rgb", palette=COLORS, map={second: "ignore"}, overwrite=True).ok
    assert np.array_equal(load("out/a.png"), np.array([0, 255, 1])[stripes()])


def test_a_mask_from_a_palette_image_can_be_changed():
    mask = Palette.load(COLORS).to_index(paletted(stripes(), RGB))
    mask[0] = 2
    assert np.array_equal(mask[1:], stripes()[1:])

"""Plain files skip the ordinary decoder, and must give what it gives."""

import io
import struct
import zlib

import numpy as np
import pytest
from builders import COLORS, colored, convert, encoded, load, only, paletted, png_of_chunks, write
from PIL import Image

from maskconv import LabelError, read_mask
from maskconv.files import bmp, png
from maskconv.pixels.lookup import unpack

RGB = list(COLORS.values())


def blocks(width=203, height=120):
    mask = np.zeros((height, width), np.uint8)
    mask[5:60, 40:], mask[70:, :3], mask[-1, -1] = 1, 2, 1
    return mask


@pytest.mark.parametrize("width", range(200, 204))
@pytest.mark.parametrize("top_down", [False, True])
def test_a_bmp_has_pillows_colors(width, top_down):
    data = encoded(np.array([(1, 2, 3), (250, 9, 0), (7, 7, 8)], np.uint8)[blocks(width)], "BMP")
    if top_down:
        data = data[:22] + struct.pack("<i", -120) + data[26:]
    runs = bmp.decode_runs(data, 1 << 30)
    pixels = unpack(runs.colors.repeat(np.diff(runs.starts, append=width * 120)))
    expected = np.array(Image.open(io.BytesIO(data)).convert("RGBA"))
    assert np.array_equal(pixels.reshape(*runs.shape, 4), expected)


def test_a_short_or_large_bmp_is_refused():
    data = encoded(colored(blocks()), "BMP")
    with pytest.raises(LabelError, match="cannot be decoded"):
        read_mask(write("short.bmp", data[:-9]), COLORS, source="rgb")
    with pytest.raises(LabelError, match="--max-pixels"):
        read_mask(write("large.bmp", data), COLORS, source="rgb", max_pixels=100)


def test_resume_sees_one_changed_pixel_of_a_bmp():
    mask = blocks()
    for name in "ab":
        write(f"masks/{name}.bmp", encoded(colored(mask), "BMP"))
    convert("masks", "rgb", palette=COLORS)
    mask[1, 1] = 2
    write("masks/b.bmp", encoded(colored(mask), "BMP"))
    assert convert("masks", "rgb", palette=COLORS, resume=True).files.skipped == 1
    assert np.array_equal(load("out/b.png"), mask)


def palette_png(packed):
    return png_of_chunks(
        (b"IHDR", struct.pack(">IIBB3x", 203, 120, 8, png.PALETTE)),
        (b"PLTE", np.array(RGB, np.uint8).tobytes()),
        (b"IDAT", packed),
        (b"IEND", b""),
    )


def test_a_palette_png_is_read_with_or_without_filters():
    mask = blocks()
    rows = np.pad(mask, [(0, 0), (1, 0)])
    plain = palette_png(zlib.compress(rows.tobytes()))
    assert np.array_equal(png.intact_values(png.parse(plain)), mask)
    rows[60] = [2, *(mask[60] - mask[59])]
    path = write("a.png", palette_png(zlib.compress(rows.tobytes())))
    assert np.array_equal(read_mask(path, COLORS, source="rgb"), mask)


@pytest.mark.parametrize("damage", ["checksum", "no checksum", "rows"])
def test_a_damaged_palette_png_is_refused(damage):
    rows = np.pad(blocks(), [(0, 0), (1, 0)])
    packed = zlib.compress((rows[1:] if damage == "rows" else rows).tobytes())
    ends = {"checksum": bytes(4), "no checksum": b"", "rows": packed[-4:]}
    write("masks/a.png", palette_png(packed[:-4] + ends[damage]))
    assert only(convert("masks", "rgb", palette=COLORS), "damaged-image")


def test_a_palette_png_goes_by_color_where_only_some_values_are_indices():
    mask, colors = blocks(), [RGB[0], RGB[2], RGB[1]]
    path = write("a.png", encoded(paletted(mask, colors)))
    assert np.array_equal(read_mask(path, COLORS, source="rgb"), np.array([0, 2, 1])[mask])

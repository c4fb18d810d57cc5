"""Every way that a file can store a mask, and the encoder."""

import struct
import zlib

import numpy as np
import pytest
from builders import (
    COLORS,
    colored,
    encoded,
    load,
    need,
    paletted,
    png_of,
    png_of_chunks,
    save,
    stripes,
    write,
)
from PIL import Image

from maskconv import LabelError, check, draft_palette, read_mask
from maskconv.files import images, png

MASK = stripes(0, 1, 2, 1)
RGB = colored(MASK)
GRAYS = {"background": [0, 0, 0], "a": [85, 85, 85], "b": [255, 255, 255]}


@pytest.mark.parametrize(
    ("suffix", "mode", "options"),
    [
        (".png", "RGB", {}),
        (".PNG", "RGBA", {}),
        (".bmp", "RGB", {}),
        (".tif", "RGB", {}),
        (".tiff", "RGBA", {"compression": "tiff_lzw"}),
        (".webp", "RGB", {"lossless": True}),
    ],
)
def test_color_files(suffix, mode, options):
    path = save(f"掩码 é{suffix}", Image.fromarray(RGB).convert(mode), **options)
    assert np.array_equal(read_mask(path, COLORS, source="rgb"), MASK)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [(".png", {"bits": n}) for n in (2, 4, 8)] + [(".gif", {}), (".bmp", {}), (".tif", {})],
)
def test_a_palette_file_goes_by_its_own_colors(suffix, options):
    path = save(f"a{suffix}", paletted(2 - MASK, list(COLORS.values())[::-1]), **options)
    assert np.array_equal(read_mask(path, COLORS, source="rgb"), MASK)


def test_gray_is_a_color_at_every_depth():
    two_bits = write("2.png", png_of(4, 1, 2, 0, [bytes([0b00011100])]))
    four_bits = write("4.png", png_of(4, 1, 4, 0, [bytes([0x05, 0xF0])]))
    eight = np.array([[0, 85, 255, 0]], np.uint8)
    with_alpha = save("la.png", Image.fromarray(eight).convert("LA"))
    for path in (two_bits, four_bits, save("8.png", eight), with_alpha):
        assert read_mask(path, GRAYS, source="rgb").tolist() == [[0, 1, 2, 0]]
    assert read_mask(save("1.png", eight > 99), GRAYS, source="rgb").tolist() == [[0, 0, 2, 0]]


def test_index_masks_go_by_stored_value():
    two_bits = write("2.png", png_of(4, 1, 2, 0, [bytes([0b00011000])]))
    values = np.array([[0, 1, 2, 0]])
    wide = [save("16.png", values.astype(np.uint16)), save("32.tif", values.astype(np.int32))]
    for path in (two_bits, *wide, save("float.tif", values.astype(np.float32))):
        assert read_mask(path, GRAYS, source="index").tolist() == values.tolist()


def test_values_are_range_checked_before_the_cast():
    with pytest.raises(LabelError, match=r"holds 257 \(1 pixel\)"):
        read_mask(save("a.png", np.array([[0, 257]], np.uint16)), GRAYS, source="index")


def test_16_bit_color_is_not_cut_to_8_bits():
    def file(red):
        return write("a.png", png_of(1, 1, 16, 2, [red + bytes(4)]))

    assert read_mask(file(b"\xff\xff"), COLORS).tolist() == [[1]]
    with pytest.raises(LabelError, match="16-bit"):
        read_mask(file(b"\xff\x01"), COLORS)


def test_transparent_pixels_are_unlabeled_whatever_they_hide():
    rgba = np.array([[[255, 0, 0, 255], [255, 0, 0, 0], [9, 9, 9, 0]]], np.uint8)
    assert read_mask(save("a.png", rgba), COLORS).tolist() == [[1, 0, 0]]
    assert read_mask("a.png", COLORS, unlabeled="ignore").tolist() == [[1, 255, 255]]
    save("key.png", rgba[..., :3], transparency=(9, 9, 9))
    assert read_mask("key.png", COLORS).tolist() == [[1, 1, 0]]
    save(
        "slot.png", paletted(np.array([[0, 1]], np.uint8), [(255, 0, 0), (7, 7, 7)]), transparency=1
    )
    assert read_mask("slot.png", COLORS, source="rgb").tolist() == [[1, 0]]


def test_partial_transparency_is_an_unknown_color():
    with pytest.raises(LabelError, match="at alpha 128"):
        read_mask(save("a.png", np.array([[[255, 0, 0, 128]]], np.uint8)), COLORS)


@pytest.mark.parametrize("shape", [(7, 5), (7, 5, 3), (7, 5, 4), (1, 1), (300, 1, 3)])
def test_the_fast_decoder_agrees_with_pillow(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(images.read_raster(save("a.png", pixels), 999).pixels, load("a.png"))


@pytest.mark.parametrize("mode", ["RGB", "L", "1"])
def test_damage_is_refused_by_both_decoders(mode):
    data = encoded(Image.fromarray(RGB).convert(mode))
    flipped = data[:50] + bytes([data[50] ^ 1]) + data[51:]
    for damaged in (b"", data[:20], data[:-20], data[:-1], flipped, b"<html>"):
        with pytest.raises(LabelError, match="damaged-image"):
            images.read_raster(write("a.png", damaged), 999)


@pytest.mark.parametrize("bits", [1, 8])
def test_missing_rows_are_not_filled_with_zeros(bits):
    with pytest.raises(LabelError, match="damaged-image"):
        images.read_raster(write("a.png", png_of(8, 4, bits, 0, [b"\1" * bits] * 2)), 999)


def packed_png(size, bits, color_type, packed, interlace=0):
    header = struct.pack(">IIBBBBB", *size, bits, color_type, 0, 0, interlace)
    return write("a.png", png_of_chunks((b"IHDR", header), (b"IDAT", packed), (b"IEND", b"")))


@pytest.mark.parametrize(("bits", "color_type"), [(1, 0), (8, 0), (16, 0), (8, 2), (8, 4), (8, 6)])
def test_a_changed_pixel_is_found_by_the_checksum_of_the_stream(bits, color_type):
    rows = (b"\0" + b"\1" * bits * png.CHANNELS[color_type]) * 8
    packed = zlib.compress(rows, 0)
    for sound in (packed, zlib.compress(rows + bytes(99))):
        assert images.read_raster(packed_png((8, 8), bits, color_type, sound), 99).size == (8, 8)
    for damaged in (packed[:8] + b"\0" + packed[9:], packed[:-4]):
        with pytest.raises(LabelError, match="damaged-image"):
            images.read_raster(packed_png((8, 8), bits, color_type, damaged), 99)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("size", [(1, 2), (3, 5), (9, 2), (16, 16), (21, 13)])
def test_an_interlaced_file_needs_its_last_row(bits, size):
    values = np.random.default_rng(0).integers(0, 2**bits, size[::-1], np.uint8)
    passes = [values[::8, ::8], values[::8, 4::8], values[4::8, ::4], values[::4, 2::4]]
    passes += [values[2::4, ::2], values[::2, 1::2], values[1::2]]
    rows = [
        b"\0" + np.packbits(np.unpackbits(row[:, None], axis=1)[:, -bits:]).tobytes()
        for part in passes
        for row in part
        if len(row)
    ]
    whole = packed_png(size, bits, 0, zlib.compress(b"".join(rows)), interlace=1)
    assert np.array_equal(images.read_raster(whole, 999).pixels, values)
    short = packed_png(size, bits, 0, zlib.compress(b"".join(rows[:-1])), interlace=1)
    with pytest.raises(LabelError, match="fewer rows"):
        images.read_raster(short, 999)


def test_a_value_beyond_the_files_own_palette_has_no_color():
    path = write("a.png", png_of(4, 1, 8, 3, [b"\0\1\2\2"], (b"PLTE", b"\0\0\0\xff\0\0")))
    with pytest.raises(LabelError, match=r"x=2, y=0: holds 2 \(2 pixels\), .* no color"):
        read_mask(path, COLORS, source="rgb")
    assert read_mask(path, COLORS).tolist() == [[0, 1, 2, 2]]
    assert check(path, num_classes=3).findings == ()
    assert draft_palette(path).num_classes == 3


@pytest.mark.parametrize(
    ("suffix", "options"),
    [(".png", {}), (".png", {"default_image": True}), (".gif", {}), (".webp", {"lossless": True})],
)
@pytest.mark.parametrize("size", [(8, 8), (1200, 600)])
def test_an_animation_is_refused(suffix, options, size):
    first, second = (Image.new("RGB", size, color) for color in ("black", "red"))
    path = save(f"a{suffix}", first, save_all=True, append_images=[second], **options)
    with pytest.raises(LabelError, match="several pages or frames"):
        read_mask(path, COLORS, source="rgb")


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 1), np.uint8), ((700, 601), np.uint8), ((9, 5, 3), np.uint8), ((9, 5), np.uint16)],
)
def test_pillow_and_opencv_read_what_the_encoder_writes(shape, dtype):
    cv2 = need("cv2")
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    write("a.png", png.encode(pixels))
    assert np.array_equal(load("a.png"), pixels)
    in_opencv = cv2.imread("a.png", cv2.IMREAD_UNCHANGED)
    assert np.array_equal(in_opencv[..., ::-1] if pixels.ndim == 3 else in_opencv, pixels)


@pytest.mark.parametrize("change", [(b"\r\n", b"\n"), (b"\n", b"\r\n")])
def test_a_png_with_changed_line_ends_names_that_cause(change):
    path = write("a.png", encoded(Image.fromarray(RGB)).replace(*change))
    with pytest.raises(LabelError, match=r"(?s)copied as text.*gitattributes"):
        images.read_raster(path, 999)

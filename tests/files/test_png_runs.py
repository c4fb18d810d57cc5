"""Large color PNGs, which are read as runs: the same pixels and verdicts as any other file."""

import io
import struct
import zlib

import numpy as np
import pytest
from builders import COLORS, colored, contents, convert, encoded, only, png_of_chunks, save, write
from PIL import Image, ImageDraw

from maskconv import LabelError, read_mask
from maskconv.files import png, png_runs
from maskconv.pixels.lookup import unpack
from maskconv.pixels.runs import run_starts

NONE, SUB, UP, AVERAGE, PAETH = range(5)
LIMIT = 1 << 30


def decode_runs(data, limit):
    return png_runs.decode_runs(png.parse(data), limit)


def scene(rng, classes, size=(1200, 600)):
    """Slanted and upright edges, thin lines and specks, which also cross the border."""
    canvas = Image.new("L", size, int(rng.integers(classes)))
    pen = ImageDraw.Draw(canvas)
    for _ in range(12):
        points = rng.uniform(0, 1, 2) * size + rng.normal(0, 40, (4, 2))
        draw = rng.choice([pen.polygon, pen.line, pen.point, pen.rectangle])
        points = np.sort(points[:2], axis=0) if draw == pen.rectangle else points
        draw(points.ravel().tolist(), fill=int(rng.integers(classes)))
    pen.point([(0, 23), (1, 24), (size[0] - 1, 96), (size[0] - 1, size[1] - 1)], fill=1)
    return np.array(canvas)


def stored_rows(pixels, filters):
    """Filtered as the PNG standard describes."""
    padded = np.pad(pixels.astype(np.int16), [(1, 0), (1, 0), (0, 0)])
    left, up, corner = padded[1:, :-1], padded[:-1, 1:], padded[:-1, :-1]
    near = np.stack([left, up, corner])
    paeth = np.choose(abs(near - (left + up - corner)).argmin(axis=0), near)
    guess = np.choose(filters[:, None, None], [0, left, up, (left + up) // 2, paeth])
    rows = (pixels - guess).reshape(len(pixels), -1)
    return np.column_stack([filters, rows]).astype(np.uint8).tobytes()


def chunks_of(pixels, packed):
    height, width, channels = pixels.shape
    header = struct.pack(">IIBB3x", width, height, 8, 2 if channels == 3 else 6)
    return [(b"IHDR", header), (b"IDAT", packed[:99]), (b"IDAT", packed[99:]), (b"IEND", b"")]


def expanded(runs, channels):
    lengths = np.diff(runs.starts, append=np.prod(runs.shape))
    return unpack(runs.colors.repeat(lengths)).reshape(*runs.shape, 4)[..., :channels]


def in_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("seed", range(40))
def test_runs_equal_pillows_pixels_under_every_mix_of_filters(seed):
    rng, channels = np.random.default_rng(seed), 3 + seed % 2
    # From few levels too, so that colors differ in one channel and Paeth's guesses tie.
    levels = rng.choice([[0, 1, 2], [0, 128, 255], rng.integers(0, 256, 3)])
    colors = rng.choice(levels, (9, channels)).astype(np.uint8)
    pixels = colors[scene(rng, 9, (1200 + seed % 5, 600 + 3 * seed))]
    kinds = [[SUB], [UP], [PAETH], [UP, PAETH], [SUB, UP, PAETH]][seed % 5]
    filters = rng.choice(kinds, len(pixels))
    filters[rng.integers(0, len(pixels), seed % 3)] = NONE
    filters[0] = rng.choice([SUB, PAETH])
    data = png_of_chunks(*chunks_of(pixels, zlib.compress(stored_rows(pixels, filters))))
    assert np.array_equal(in_pillow(data), pixels)
    assert np.array_equal(expanded(decode_runs(data, LIMIT), channels), pixels)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("unknown", ["error", "ignore", "nearest", "repair"])
def test_a_conversion_gives_what_the_same_tiff_gives(mode, unknown):
    mask = scene(np.random.default_rng(0), 3)
    pixels = np.dstack([colored(mask), np.full_like(mask, 255)])[..., : len(mode)]
    pixels[:9, :9, 3:] = 0
    stained = pixels.copy()
    stained[200, 700:703, 0] ^= 1
    reports = []
    for kind in ("png", "tif"):
        save(f"{kind}/clean.{kind}", pixels)
        save(f"{kind}/stained.{kind}", stained)
        reports.append(convert(kind, "rgb", out=f"from_{kind}", palette=COLORS, unknown=unknown))
    assert decode_runs(encoded(stained), LIMIT) is not None
    rule = "unknown-color" if unknown == "error" else "colors-replaced"
    one, other = (only(report, rule) for report in reports)
    assert (one.location, one.message) == ("x=700, y=200", other.message)
    assert reports[0].classes == reports[1].classes
    masks = [
        {name: data for name, data in contents(folder).items() if str(name).endswith(".png")}
        for folder in ("from_png", "from_tif")
    ]
    assert masks[0] == masks[1] != {}


def test_files_that_runs_do_not_suit_are_still_read():
    mask = scene(np.random.default_rng(0), 3)
    checkers = np.indices(mask.shape).sum(axis=0) % 2
    for wanted, kind in ((mask, AVERAGE), (mask, UP), (mask % 2 + 1, NONE)):
        rows = stored_rows(colored(wanted), np.full(len(mask), kind))
        data = png_of_chunks(*chunks_of(colored(wanted), zlib.compress(rows)))
        assert decode_runs(data, LIMIT) is None
        assert np.array_equal(read_mask(write("a.png", data), COLORS, source="rgb"), wanted)
    for busy in (checkers, np.indices(mask.shape)[1] // 20 % 2):
        assert decode_runs(encoded(colored(busy)), LIMIT) is None
    keyed = save("a.png", colored(mask), transparency=tuple(COLORS["cat"]))
    assert np.array_equal(read_mask(keyed, COLORS, source="rgb"), np.where(mask == 1, 0, mask))


@pytest.mark.parametrize("length", [1, 8, 9, 1 << 20, (1 << 20) + 3])
@pytest.mark.parametrize("share", [0, 0.005, 0.5])
def test_run_starts_in_calm_and_busy_rows(length, share):
    starts = np.random.default_rng(0).random(length) < share
    starts[[0, -1]] = True
    assert np.array_equal(run_starts(starts.cumsum().astype(np.uint8)), starts.nonzero()[0])


def test_the_pixel_limit_holds():
    path = save("a.png", colored(scene(np.random.default_rng(0), 3)))
    report = convert(path, "rgb", palette=COLORS, max_pixels=1200 * 600 - 1)
    assert "1200x600" in only(report, "too-many-pixels").message


def test_damage_is_judged_by_the_ordinary_decoder():
    rng = np.random.default_rng(0)
    pixels = colored(scene(rng, 3))
    rows = stored_rows(pixels, np.resize([SUB, UP, PAETH], len(pixels)))
    packed = zlib.compress(rows)
    head, first, second, end = chunks_of(pixels, packed)
    assert decode_runs(png_of_chunks(head, first, second, end), LIMIT) is not None
    refused = [
        chunks_of(pixels, zlib.compress(rows[:-1])),
        chunks_of(pixels, zlib.compress(rows[: len(rows) // 2])),
        chunks_of(pixels, zlib.compress(b"\5" + rows[1:])),
        chunks_of(pixels, b"\0\0" + packed[2:]),
        [head, first, end],
        [head, first, (b"tEXt", b"a\0b"), second, end],
        [first, second, head, end],
        [(b"IHDR", head[1][:10] + b"\1\0\0"), first, second, end],
        [head, first, second],
    ]
    for chunks in refused:
        with pytest.raises(LabelError, match="damaged-image"):
            read_mask(write("a.png", png_of_chunks(*chunks)), COLORS, source="rgb")

    # Each chunk's own checksum is right here, so only that of the compressed stream tells.
    for place in [*rng.integers(len(packed), size=150), *range(-4, 0)]:
        changed = bytearray(packed)
        changed[place] ^= 1 << rng.integers(8)
        data = png_of_chunks(*chunks_of(pixels, bytes(changed)))
        try:
            zlib.decompress(changed)
        except zlib.error:
            assert decode_runs(data, LIMIT) is None
            with pytest.raises(LabelError, match="damaged-image"):
                read_mask(write("a.png", data), COLORS, source="rgb")
        else:  # The same bytes, copied from another place.
            assert np.array_equal(expanded(decode_runs(data, LIMIT), 3), pixels)

"""Decoding images to exactly the values that they store."""

from __future__ import annotations

import io
import re
from functools import lru_cache
from importlib import import_module
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from maskconv.files import bmp, npy, png
from maskconv.files.listing import ARRAY_SUFFIXES, TIFF_SUFFIXES, VOLUME_SUFFIXES, size_of_file
from maskconv.files.png_runs import decode_runs
from maskconv.files.raster import (
    SEVERAL_PAGES,
    Header,
    Raster,
    SentAsText,
    Storage,
    decoding,
    require_size,
    unsupported,
)
from maskconv.files.text import asked_once, read_bytes, reading
from maskconv.files.volumes import reading as volume_files
from maskconv.files.world_files import frame_beside
from maskconv.frames.frame import Frame, on_map
from maskconv.frames.maps import MapFrame
from maskconv.model import LabelError
from maskconv.pixels.lookup import ColorRuns
from maskconv.pixels.runs import bands

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_TIFF = rb"II[*+]\0|MM\0[*+]"
_PNG_AS_TEXT = rb"\x89PNG[\r\n]+\x1a[\r\n]"
_PLUGINS = {
    "Png": re.escape(png.SIGNATURE),
    "Jpeg": rb"\xff\xd8\xff",
    "Bmp": rb"BM",
    "Tiff": _TIFF,
    "WebP": rb"(?s)RIFF....WEBP",
    "Gif": rb"GIF8",
}
_KORNIA_MODES = {png.GRAY: "mono", png.PALETTE: "mono", png.RGB: "rgb", png.RGBA: "rgba"}
_PLAIN_MODES = ("1", "L", "P", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")
_PNG_BITS = 24  # the place of that byte
_ORIENTATION = 0x0112
_LARGE_FILE = 1 << 24  # bytes
_DECODER_MEMORY = 1 << 20


def read_raster(path: str, max_pixels: int) -> Raster:
    if path.lower().endswith(ARRAY_SUFFIXES):
        with reading(path), open(path, "rb") as file, decoding(path):
            return npy.decode(file, path, max_pixels)
    if path.lower().endswith(VOLUME_SUFFIXES):
        return volume_files.read_raster(path, max_pixels)
    try:
        return decode_raster(read_image_bytes(path, max_pixels), path, max_pixels)
    except LabelError:  # Asking first whether a TIFF is a stack would slow every flat one down.
        if not volume_files.is_volume(path):
            raise
    return volume_files.read_raster(path, max_pixels)


def read_image_bytes(path: str, max_pixels: int) -> bytes:
    """A TIFF can be gigabytes, which are not read only to be refused."""
    if path.lower().endswith(TIFF_SUFFIXES) and size_of_file(path) > _LARGE_FILE:
        require_size(read_header(path).size, max_pixels, path)
    return read_bytes(path)


def read_colors(path: str, max_pixels: int) -> Raster | ColorRuns:
    """As runs where that is quicker, for a caller that needs no more than each run's color."""
    if path.lower().endswith(VOLUME_SUFFIXES):
        hint = "Convert it with `maskconv convert`, and without --from rgb."
        raise unsupported(path, "is a volume, which holds numbers and no colors", hint)
    data = read_image_bytes(path, max_pixels)
    if not data.startswith(png.SIGNATURE):
        return bmp.decode_runs(data, max_pixels) or decode_raster(data, path, max_pixels)
    with decoding(path):
        file = png.parse(data)
        return decode_runs(file, max_pixels) or _decode_png(file, data, path, max_pixels)


def decode_raster(data: bytes, path: str, max_pixels: int, *, any_bands: bool = False) -> Raster:
    """`any_bands` is for a photo, whose bands need no reading as labels."""
    with decoding(path):
        if data.startswith(png.SIGNATURE):
            return _decode_png(png.parse(data), data, path, max_pixels)
        if re.match(_TIFF, data):
            from maskconv.files import tiff  # Only now, since tifffile takes long to import.

            return tiff.decode(data, path, max_pixels, any_bands=any_bands)
        return _decode_other(data, path, max_pixels)


def read_no_data(path: str) -> float | None:
    """A file's `Raster.no_data`, without decoding it."""
    with reading(path), open(path, "rb") as file, decoding(path):
        if not _is_tiff(file):
            return None
        from maskconv.files import tiff

        return tiff.no_data(file)


def read_header(path: str) -> Header:
    return asked_once(_read_header, path)  # A reader needs the size, and so does the check of it.


def _read_header(path: str) -> Header:
    if path.lower().endswith(VOLUME_SUFFIXES):
        return volume_files.read_header(path)
    with reading(path), open(path, "rb") as file:
        header = decode_header(file, path)
    return header._replace(frame=_with_files_beside(path, on_map(header.frame)))


def read_frame(path: str) -> Frame | None:
    """`Header.frame`. Only a TIFF is opened for it, and a damaged one is left for its reader."""
    if path.lower().endswith(TIFF_SUFFIXES):
        try:
            return read_header(path).frame
        except LabelError as error:
            if error.findings[0].path != path:
                raise
            return None
    return asked_once(_frame_beside, path)


def _with_files_beside(path: str, own: MapFrame | None) -> Frame | None:
    return frame_beside(path, own) if own else asked_once(_frame_beside, path)


def _frame_beside(path: str) -> Frame | None:
    return frame_beside(path, None)


def decode_header(file: IO[bytes], path: str) -> Header:
    with decoding(path):
        if _is_tiff(file):
            from maskconv.files import tiff

            return tiff.header(file)
        start = file.read(_PNG_BITS + 1)
        file.seek(0)
        image = open_image(file)
        suffix = ".jpg" if image.format == "JPEG" else f".{image.format}".lower()
        orientation = _exif_orientation(image.info.get("exif", b""))
        return Header(image.size, orientation, suffix, _storage(image, start))


def _storage(image: ImageFile, start: bytes) -> Storage:
    """Pillow's mode does not show that colors have 16 bits."""
    if image.mode in ("P", "CMYK"):
        return Storage()
    bands = len(image.getbands())
    dtype = "uint8"
    if image.format == "PNG" and start[_PNG_BITS] == 16:
        dtype = "uint16"
    return Storage(bands, dtype, may_have_alpha=bands in (2, 4))


def _is_tiff(file: IO[bytes]) -> bool:
    start = file.read(4)
    file.seek(0)
    return re.match(_TIFF, start) is not None


def open_image(file: IO[bytes]) -> ImageFile:
    """Like `Image.open`, without its size limit, which can only be lifted for the whole process."""
    start = file.read(12)
    file.seek(0)
    for name, magic in _PLUGINS.items():
        if re.match(magic, start):
            plugin = import_module(f"PIL.{name}ImagePlugin")
            image: ImageFile = getattr(plugin, f"{name}ImageFile")(file)
            return image
    if re.match(_PNG_AS_TEXT, start):
        raise SentAsText
    raise ValueError("it is not a PNG, JPEG, BMP, TIFF, WebP or GIF" if start else "it is empty")


def _decode_png(file: png.Png, data: bytes, path: str, max_pixels: int) -> Raster:
    require_size((file.width, file.height), max_pixels, path)
    if b"fdAT" in file.chunks:
        raise unsupported(path, *SEVERAL_PAGES)
    values = png.intact_values(file)
    if values is not None:
        pixels = values
    elif file.bits > 8 and file.color_type == png.GRAY_ALPHA:
        raise unsupported(path, "is 16-bit gray with alpha")
    elif file.bits >= 8 and file.color_type in _KORNIA_MODES and png.fast_codecs():
        pixels = _decode_in_kornia(file, data)
    elif file.bits > 8:
        pixels = _decode_16_bits(file)
    else:
        pixels = _stored_values(open_image(io.BytesIO(data)), file.bits)

    colormap = None
    transparent = ()
    if file.color_type == png.PALETTE:
        if b"PLTE" not in file.chunks:
            raise ValueError("its palette is missing")
        colormap = _colormap(file.chunk(b"PLTE"), file.chunk(b"tRNS"))
    elif file.color_type in (png.GRAY, png.RGB) and b"tRNS" in file.chunks:
        transparent = tuple(np.frombuffer(file.chunk(b"tRNS"), ">u2").tolist())
        if len(transparent) not in (0, 1 if file.color_type == png.GRAY else 3):
            raise ValueError("its transparency chunk has the wrong length")
    orientation = _exif_orientation(file.chunk(b"eXIf"))
    return Raster(pixels, file.bits, colormap, transparent, orientation=orientation)


def _decode_in_kornia(file: png.Png, data: bytes) -> NDArray[Any]:
    # Out of memory, kornia-rs panics or ends the process. numpy asks first, and raises instead.
    copies = 1 if file.bits == 8 else 2
    np.empty(copies * png.stored_size(file) + _DECODER_MEMORY, np.uint8)
    codecs = png.fast_codecs()
    decode = codecs.decode_image_png_u8 if file.bits == 8 else codecs.decode_image_png_u16
    pixels = np.asarray(decode(data, (file.height, file.width), _KORNIA_MODES[file.color_type]))
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _decode_16_bits(file: png.Png) -> NDArray[Any]:
    """Of a color, Pillow keeps one byte. Told the wrong byte order, it keeps the other."""
    from PIL import Image

    def decoded(mode: str, stored_as: str) -> NDArray[np.uint16]:
        size = file.width, file.height
        image = Image.frombytes(mode, size, file.chunk(b"IDAT"), "zip", stored_as, file.interlaced)
        return np.array(image, np.uint16)

    if file.color_type == png.GRAY:
        return decoded("I;16", "I;16B")
    mode = "RGB" if file.color_type == png.RGB else "RGBA"
    return decoded(mode, f"{mode};16B") << 8 | decoded(mode, f"{mode};16L")


def _decode_other(data: bytes, path: str, max_pixels: int) -> Raster:
    image = open_image(io.BytesIO(data))
    require_size(image.size, max_pixels, path)
    if image.mode not in _PLAIN_MODES:
        raise unsupported(path, f"is in {image.mode} mode")
    if getattr(image, "is_animated", False):
        raise unsupported(path, *SEVERAL_PAGES)
    bits = 1 if image.mode == "1" else 8
    orientation = _exif_orientation(image.info.get("exif", b""))
    pixels = _stored_values(image, bits)
    colormap = None
    if image.mode == "P":
        clear = image.info.get("transparency")
        alphas = b"\xff" * clear + b"\0" if isinstance(clear, int) else b""
        colormap = _colormap(bytes(image.getpalette() or ()), alphas)
    lossy = ""
    if image.format == "JPEG":
        lossy = "JPEG"
    elif image.format == "WEBP" and b"VP8L" not in data:
        lossy = "lossy WebP"
    return Raster(pixels, bits, colormap, lossy=lossy, orientation=orientation)


def _stored_values(image: ImageFile, bits: int) -> NDArray[Any]:
    # In bands, since converting the whole image at once holds three copies of it.
    image.load()
    row = np.asarray(image.crop((0, 0, image.width, 1)))
    dtype = np.uint8 if row.dtype == bool else row.dtype.newbyteorder("=")
    pixels = np.empty((image.height, *row.shape[1:]), dtype)
    for top, band in bands(pixels):
        band[:] = np.asarray(image.crop((0, top, image.width, top + len(band))))
    if image.mode == "L" and bits < 8:
        pixels //= 255 // (2**bits - 1)  # Pillow stretches these to 0-255.
    return pixels


@lru_cache(maxsize=16)  # The masks of one set nearly always share theirs.
def _colormap(colors: bytes, alphas: bytes) -> NDArray[np.uint8]:
    size = min(256, len(colors) // 3)
    rgb = np.frombuffer(colors[: 3 * size], np.uint8).reshape(size, 3)
    table = np.column_stack([rgb, np.frombuffer(alphas[:size].ljust(size, b"\xff"), np.uint8)])
    table.flags.writeable = False
    return table


def _exif_orientation(block: bytes) -> int:
    if not block:
        return 1
    from PIL import Image

    exif = Image.Exif()
    try:
        exif.load(block)
        orientation = exif.get(_ORIENTATION)
    except Exception:  # Viewers and loaders show an image with broken EXIF unrotated.
        return 1
    return int(orientation) if orientation and orientation in range(2, 9) else 1

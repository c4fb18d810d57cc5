"""NumPy's `.npy` files as masks. Only their header is parsed, so no pickle is ever run."""

from __future__ import annotations

import math
import os
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from maskconv.files.raster import Raster, require_size, unsupported
from maskconv.model import LabelError

_LONGEST_HEADER = 10_000  # numpy's own limit. A mask's has 128 bytes.


def decode(file: IO[bytes], path: str, max_pixels: int) -> Raster:
    """Raises ValueError for damage."""
    shape, by_columns, dtype = _header(file, path)
    if dtype.hasobject:
        raise _pickle(path)
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        hint = "Save the mask as whole numbers: numpy.save(path, mask.astype('int32'))."
        raise unsupported(path, f"holds values of the type {dtype}", hint)
    height, width = _plane(shape, path)
    require_size((width, height), max_pixels, path)
    start = file.tell()
    wanted = height * width * dtype.itemsize
    if (end := file.seek(0, os.SEEK_END)) < start + wanted:
        raise ValueError(f"it is cut short at byte {end:,}")
    if end > start + wanted:  # numpy.save appends to an open file, and numpy.load reads the first.
        raise unsupported(path, "holds more data after its array", "Save one array in each file.")
    file.seek(start)
    values = np.frombuffer(file.read(wanted), dtype)
    values = values.reshape((height, width), order="F" if by_columns else "C")
    native = np.uint8 if dtype.kind == "b" else dtype.newbyteorder("=")
    # `bits` stays 8: the faults of wide PNGs lie in image libraries, which never see this file.
    return Raster(np.ascontiguousarray(values, native))


def _header(file: IO[bytes], path: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    start = file.read(12)
    file.seek(0)
    if start.startswith(b"PK"):
        hint = (
            "Save each mask in a file of its own: numpy.save('a.npy', numpy.load('a.npz')[NAME]), "
            "where NAME is one of numpy.load('a.npz').files."
        )
        raise unsupported(path, "is an .npz archive of arrays, and not one mask", hint)
    if start.startswith(b"\x80"):
        raise _pickle(path)
    if not start.startswith(npy_format.MAGIC_PREFIX):
        raise ValueError("it is not a NumPy file" if start else "it is empty")
    is_first_version = npy_format.read_magic(file)[0] == 1
    if int.from_bytes(start[8 : 10 if is_first_version else 12], "little") > _LONGEST_HEADER:
        raise ValueError("its header is too long")
    if is_first_version:
        return npy_format.read_array_header_1_0(file)
    return npy_format.read_array_header_2_0(file)


def _pickle(path: str) -> LabelError:
    message = "holds a pickle, which maskconv never opens because a pickle can run code"
    hint = "Save only the mask, as an array of whole numbers: numpy.save(path, mask)."
    if path.lower().endswith("_seg.npy"):
        message = f"is a Cellpose file that {message}"
        hint = (
            "Open it in Cellpose, and save the masks as PNG or TIFF from the File menu. Then "
            "convert those files with --from instances."
        )
    return unsupported(path, message, hint)


def _plane(shape: tuple[int, ...], path: str) -> tuple[int, ...]:
    """The height and the width. Further axes must have the length 1."""
    plane = list(shape)
    while len(plane) > 2 and 1 in (plane[0], plane[-1]):
        del plane[-1 if plane[-1] == 1 else 0]
    if len(plane) == 2 and min(plane) > 0:
        return tuple(plane)
    hint = "Save one mask in each file, as an array of (height, width)."
    if len(plane) > 2 and math.prod(plane) > 0:
        hint += (
            " For a volume or a batch, save each slice. For a layer per class, save each layer as "
            "CLASS/NAME.npy, and convert with --from per-class. Save colors as PNG."
        )
    raise unsupported(path, f"holds an array of the shape {shape}", hint)

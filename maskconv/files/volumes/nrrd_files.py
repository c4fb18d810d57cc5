"""NRRD, with the segments of 3D Slicer, through pynrrd's headers."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import nrrd
import numpy as np

from maskconv.files.raster import unsupported
from maskconv.files.text import UNREADABLE_FILE
from maskconv.files.volumes.stored import Packed, Segment, Stored, from_fractions, packed
from maskconv.frames.scans import ScanFrame, Voxels, as_affine, unplaced

_LONGEST_HEADER = 1 << 22  # bytes. A segment takes about a thousand.
_SPACES = {  # What each axis is multiplied by, to point to the right, the front and the head.
    **dict.fromkeys(("right-anterior-superior", "ras"), (1, 1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1, 1, 1)),
}
_LPS = (-1, -1, 1)  # ITK takes any other space for this one.
_UNITS = {"mm": 1.0, "um": 0.001, "microns": 0.001, "nm": 1e-6, "cm": 10.0, "m": 1000.0}
_TEXT = ("ascii", "ASCII", "text", "txt")
_SEGMENT = re.compile(r"Segment(\d+)_(?:ID|Name)")


def describe(path: str) -> Stored:
    header, start = _header(path)
    sizes = [int(size) for size in header["sizes"]]
    axes = _axes_in_space(header, len(sizes))
    others = [axis for axis in range(len(sizes)) if axis not in axes]
    if len(axes) not in (2, 3) or others not in ([], [0], [len(axes)]):
        hint = "Save it with three axes in space, and at most one more for its channels."
        raise unsupported(path, f"has the sizes {sizes}, which are those of no volume", hint)
    width, height, depth = [*(sizes[axis] for axis in axes), 1][:3]
    channels = sizes[others[0]] if others else 1
    is_interleaved = others == [0] and channels > 1
    shape = (
        (depth, height, width, channels) if is_interleaved else (channels * depth, height, width)
    )

    data_file = header.pop("data file", header.pop("datafile", None))
    if data_file is not None:
        path, start = _beside(path, data_file), 0
    no_voxels = {"dimension": 1, "sizes": np.array([0]), "encoding": "raw"}
    kind = {key: header[key] for key in ("type", "endian") if key in header}
    if header["encoding"] in _TEXT:  # It needs no order of bytes.
        kind["endian"] = sys.byteorder
    dtype = nrrd.read_data(kind | no_voxels, io.BytesIO()).dtype
    skips = any(header.get(key) for key in ("line skip", "lineskip", "byte skip", "byteskip"))
    voxels = Packed(path, start, header["encoding"] != "raw", 0, dtype, shape)
    slabs = voxels.slabs
    is_usual = header["encoding"] in ("raw", "gzip", "gz") and not skips
    if is_usual:
        voxels.require_whole()
    else:
        slabs = partial(_at_once, header, voxels)
    return Stored(
        _frame(header, axes, (width, height, depth)),
        dtype.newbyteorder("="),
        slabs,
        channels,
        is_interleaved,
        segments=tuple(_segments(header)),
        is_plain=len(sizes) == len(axes) == 3 and data_file is None and is_usual,
        data_file="" if data_file is None else path,
        remarks={key: value for key, value in header.items() if key.startswith("Segment")},
    )


def _header(path: str) -> tuple[dict[str, Any], int]:
    """And where it ends. pynrrd is given text, since it drops all but ASCII from bytes."""
    lines: list[str] = []
    with open(path, "rb") as file:
        while (line := file.readline(max(0, _LONGEST_HEADER - file.tell()))).strip():
            lines.append(line.decode("utf-8-sig", errors="replace"))
        if not lines or not lines[0].startswith("NRRD"):
            raise ValueError("it is not an NRRD file" if lines else "it is empty")
        header = dict(nrrd.read_header(lines))
        if missing := {"sizes", "type", "encoding"} - header.keys():
            raise ValueError(f"its header lacks the field {min(missing)!r}")
        return header, file.tell()


def _beside(path: str, name: str) -> str:
    """Decided by the text alone, since a header may come from a stranger."""
    parts = name.replace("\\", "/").split("/")
    if not parts[0] or ":" in name or any(part.rstrip(" ") == ".." for part in parts):
        message = f"has its voxels in {name!r}, which is outside its folder and was not opened"
        hint = "Put that file beside this one, and write only its name after `data file:`."
        raise UNREADABLE_FILE.error(path, message, hint)
    data_file = os.path.join(os.path.dirname(path), *parts)
    if not os.path.isfile(data_file):
        hint = "Put that file beside this one, or save the volume as one .nrrd file."
        raise UNREADABLE_FILE.error(path, f"has its voxels in {name!r}, which is missing", hint)
    return data_file


def _at_once(header: Mapping[str, Any], voxels: Packed) -> Iterator[Voxels]:
    with open(voxels.path, "rb") as file:
        file.seek(voxels.start)
        values = nrrd.read_data(header, file, index_order="C")
    yield values.reshape(voxels.shape).astype(voxels.dtype.newbyteorder("="), copy=False)


def _axes_in_space(header: Mapping[str, Any], total: int) -> list[int]:
    if "space directions" in header:
        rows = enumerate(header["space directions"])
        return [axis for axis, row in rows if row is not None and not np.isnan(row).any()]
    kinds = header.get("kinds", ["domain"] * min(3, total))
    return [axis for axis, kind in enumerate(kinds) if kind in ("domain", "space", "???", "none")]


def _frame(header: Mapping[str, Any], axes: list[int], shape: tuple[int, int, int]) -> ScanFrame:
    unit = _UNITS.get(header.get("space units", ["mm"])[0].strip('"'), 1.0)
    if "space directions" not in header:
        spacings = np.nan_to_num(header.get("spacings", np.ones(4)), nan=1)
        return unplaced(shape, [*spacings[axes], 1], unit)
    matrix = np.eye(4)
    for column, axis in enumerate(axes):
        direction = header["space directions"][axis][:3]
        matrix[: len(direction), column] = direction
    origin = header.get("space origin", ())[:3]
    matrix[: len(origin), 3] = origin
    signs = _SPACES.get(header.get("space", "").lower(), _LPS)
    return ScanFrame(shape, as_affine(np.diag([*signs, 1]) @ matrix), unit=unit)


def _segments(header: Mapping[str, Any]) -> Iterator[Segment]:
    """Before version 4.11, Slicer gave each segment a layer of its own, and the value 1."""
    for number in sorted({int(match[1]) for match in map(_SEGMENT.fullmatch, header) if match}):
        start = f"Segment{number}_"
        own = {key.removeprefix(start): header[key] for key in header if key.startswith(start)}
        name = own.get("Name") or own.get("ID") or f"Segment_{number + 1}"
        layer = own.get("Layer", 0 if "LabelValue" in own else number)
        color = from_fractions(own.get("Color", "").split())
        yield Segment(name, int(own.get("LabelValue", 1)), int(layer), color)


def encode(voxels: Voxels, frame: ScanFrame, remarks: Mapping[Any, Any]) -> bytes:
    matrix = np.diag([*_LPS, 1]) @ frame.matrix + 0.0
    layers = voxels.ndim - 3
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([np.full((layers, 3), np.nan), matrix[:3, :3].T]),
        "space origin": matrix[:3, 3],
        "kinds": ["list"] * layers + ["domain"] * 3,
        "encoding": "raw",
    }
    if frame.unit != 1:
        header["space units"] = [next(name for name in _UNITS if _UNITS[name] == frame.unit)] * 3
    file = io.BytesIO()
    nrrd.write(file, voxels, header, index_order="C")
    head, _, body = file.getvalue().partition(b"\n\n")
    # pynrrd writes the date as a comment, knows only ASCII, and packs several times slower.
    lines = [line for line in head.decode().split("\n") if not line.startswith(("#", "encoding"))]
    lines += ["encoding: gzip", *(f"{k}:={v}" for k, v in _with_extents(remarks, frame).items())]
    return "\n".join([*lines, "", ""]).encode() + packed(body)


def _with_extents(remarks: Mapping[str, Any], frame: ScanFrame) -> dict[str, Any]:
    """Slicer reads only what lies in a segment's extent, and the grid may be a new one."""
    whole = " ".join(f"0 {side - 1}" for side in frame.shape)
    result = {key: whole if key.endswith("_Extent") else value for key, value in remarks.items()}
    return result | {key: "0 0 0" for key in remarks if key.endswith("ExtentOffset")}

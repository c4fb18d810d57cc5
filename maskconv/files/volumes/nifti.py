"""NIfTI 1 and 2, through nibabel's headers."""

from __future__ import annotations

import io
import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from nibabel import Nifti1Header, Nifti2Header
from nibabel.nifti1 import Nifti1Extension

from maskconv.files.raster import unsupported
from maskconv.files.volumes.stored import (
    GZIP,
    Packed,
    Segment,
    Stored,
    from_fractions,
    packed,
    unpacked,
)
from maskconv.files.xml_tree import parse_xml
from maskconv.frames.scans import Matrix, ScanFrame, Voxels, as_affine, distance, unplaced

_GEOMETRY = (
    *("qform_code", "sform_code", "xyzt_units"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_UNITS = {1: 1000.0, 2: 1.0, 3: 0.001}  # by their codes, in millimeters
_FORMS_DIFFER = 0.5  # voxels. Near a half turn, a qform is hardly more exact.
_LONGEST_SIDE = 32767  # in NIfTI 1
_UNHEARD = logging.Logger("nibabel's remarks on a header", logging.CRITICAL + 1)


def describe(path: str) -> Stored:
    with open(path, "rb") as file:
        is_gzip = file.read(2) == GZIP
        file.seek(0)
        header = _header(unpacked(file) if is_gzip else file)
    dtype = header.get_data_dtype()
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        hint = "Save it with one plain number for each voxel."
        raise unsupported(path, "holds colors or complex numbers", hint)
    sizes: list[int] = [*header.get_data_shape(), 1, 1]
    width, height, depth, *more = sizes
    channels = math.prod(more)
    offset = max(header.get_data_offset(), header.single_vox_offset)
    start, skipped = (0, offset) if is_gzip else (offset, 0)
    voxels = Packed(path, start, is_gzip, skipped, dtype, (channels * depth, height, width))
    voxels.require_whole()
    return Stored(
        _frame(header, (width, height, depth)),
        dtype.newbyteorder("="),
        voxels.slabs,
        channels,
        scaling=_scaling(header),
        table=tuple(_table(header, path)),
        is_plain=len(header.get_data_shape()) == 3,
        remarks={n: (part.get_code(), _bytes(part)) for n, part in enumerate(header.extensions)},
    )


def _header(stream: Any) -> Any:
    start = stream.read(Nifti2Header.sizeof_hdr)
    stream.seek(0)
    kinds = [kind for kind in (Nifti1Header, Nifti2Header) if kind.may_contain_header(start)]
    if not kinds:
        raise ValueError("it has no whole NIfTI header" if start else "it is empty")
    header = kinds[0].from_fileobj(stream, check=False)
    header.check_fix(_UNHEARD)
    return header


def _scaling(header: Any) -> tuple[float, float] | None:
    slope, intercept = header.get_slope_inter()
    if slope is None:  # nibabel then leaves out the intercept too, which ITK adds all the same.
        return (1.0, 0.0) if np.nan_to_num(header["scl_inter"]) else None
    return None if (slope, intercept) == (1, 0) else (slope, intercept)


def _frame(header: Any, shape: tuple[int, int, int]) -> ScanFrame:
    matrix = header.get_best_affine()
    affine = as_affine(matrix)
    is_placed = bool(header["qform_code"] or header["sform_code"])
    rival = _rival(header, matrix, shape) if is_placed else _unplaced(header, shape)
    rows = (header[name] for name in ("srow_x", "srow_y", "srow_z"))
    fields = np.hstack([*(header[name] for name in _GEOMETRY), header["pixdim"][:4], *rows])
    return ScanFrame(
        shape,
        affine,
        is_placed,
        None if rival is None else as_affine(rival),
        _UNITS.get(int(header["xyzt_units"]) & 7, 1.0),
        tuple(np.nan_to_num(fields.astype(float)).tolist()),
    )


def _unplaced(header: Any, shape: tuple[int, int, int]) -> Matrix:
    return unplaced(shape, header["pixdim"][1:4]).matrix


def _rival(header: Any, sform: Matrix, shape: tuple[int, int, int]) -> Matrix | None:
    """What ITK may take in place of the sform: the qform, or the spacing in pixdim."""
    if not header["sform_code"]:
        return None
    if header["qform_code"]:
        rival: Matrix = header.get_qform()
        upright = header.copy()
        upright.set_qform(sform)  # A qform cannot hold the shear of a tilted gantry.
        expected = upright.get_qform()
    else:
        lengths = np.linalg.norm(sform[:3, :3], axis=0)
        rival = sform @ np.diag([*header["pixdim"][1:4] / lengths, 1])
        expected = sform
    apart = distance(np.linalg.solve(expected, rival), np.eye(4), shape)
    return rival if apart > _FORMS_DIFFER else None


def _bytes(extension: Any) -> bytes:
    file = io.BytesIO()
    extension.write_to(file, False)
    return file.getvalue()[8:].rstrip(b"\0")


def _table(header: Any, path: str) -> Iterator[Segment]:
    """The label table of Caret, which TotalSegmentator writes too."""
    for content in map(_bytes, header.extensions):
        if b"<LabelTable" in content:
            for element in parse_xml(content.decode(errors="replace"), path).descendants():
                given = element.attributes
                if element.tag == "Label" and given.get("Key", "").isdecimal():
                    color = from_fractions(given.get(part, "") for part in ("Red", "Green", "Blue"))
                    yield Segment(element.text.strip(), int(given["Key"]), color=color)


def encode(voxels: Voxels, frame: ScanFrame, remarks: Mapping[Any, Any], *, gzip: bool) -> bytes:
    header = Nifti1Header() if max(voxels.shape) <= _LONGEST_SIDE else Nifti2Header()
    header.set_data_dtype(voxels.dtype)
    header.set_data_shape((*frame.shape, *voxels.shape[3:]))
    header.set_slope_inter(1, 0)
    if frame.nifti:
        fields, rows = np.split(np.array(frame.nifti), [len(_GEOMETRY)])
        for name, value in zip(_GEOMETRY, fields, strict=True):
            header[name] = value
        header["pixdim"][:4], header["srow_x"], header["srow_y"], header["srow_z"] = rows.reshape(
            4, 4
        )
    else:
        header.set_qform(frame.matrix, "scanner")
        header.set_sform(frame.matrix, "scanner")
        header["xyzt_units"] = {unit: code for code, unit in _UNITS.items()}.get(frame.unit, 0)
    header.extensions += [Nifti1Extension(*part) for part in remarks.values()]
    file = io.BytesIO()
    header.write_to(file)
    file.write(np.ascontiguousarray(np.moveaxis(voxels, 3, 0) if voxels.ndim > 3 else voxels).data)
    return packed(file.getvalue()) if gzip else file.getvalue()

"""What the header of a volume says, and reading the voxels that follow it."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from zlib_ng import gzip_ng

from maskconv.frames.scans import ScanFrame, Voxels
from maskconv.model import Color

GZIP = b"\x1f\x8b"
CUT_SHORT = "it is cut short, and holds fewer voxels than its header says"
_SLAB = 1 << 20  # voxels that are read at once. So many stay in the processor's cache.
_BEST_RATIO = 1032  # of Deflate


class Segment(NamedTuple):
    """A class that a header names."""

    name: str
    value: int
    layer: int = 0
    color: Color | None = None


class Stored(NamedTuple):
    frame: ScanFrame
    dtype: np.dtype[Any]
    # A few slices at a time, in the file's order. Interleaved channels are a last axis.
    slabs: Callable[[], Iterator[Voxels]]
    channels: int = 1
    is_interleaved: bool = False  # Otherwise each channel's slices follow those of the last.
    scaling: tuple[float, float] | None = None  # the slope and the intercept
    table: tuple[Segment, ...] = ()  # as TotalSegmentator lists the values of every file alike
    segments: tuple[Segment, ...] = ()  # as 3D Slicer numbers them anew in each file
    # It has just three axes, and its voxels are in the same file, in a way that SimpleITK reads.
    is_plain: bool = False
    data_file: str = ""  # which holds the voxels, if the header is a file of its own
    remarks: Mapping[Any, Any] = {}  # what else the header holds, which a corrected copy keeps


class Packed(NamedTuple):
    """Voxels that lie in one piece, with or without gzip."""

    path: str
    start: int  # of the voxels, or else of the gzip stream
    is_gzip: bool
    skipped: int  # bytes of that stream before the voxels
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # slices first

    def require_whole(self) -> None:
        """Without unpacking, since gzip ends with the length of what it holds."""
        if min(self.shape) < 1:
            raise ValueError("its header gives it no voxels")
        needed = self.skipped + math.prod(self.shape) * self.dtype.itemsize
        size = os.path.getsize(self.path)
        if needed > (size - self.start) * (_BEST_RATIO if self.is_gzip else 1):
            raise ValueError(
                f"it is cut short: its header promises {needed:,} bytes, and it has {size:,}"
            )
        if self.is_gzip:
            with open(self.path, "rb") as file:
                file.seek(-4, os.SEEK_END)
                length = int.from_bytes(file.read(), "little")
            if length != needed % (1 << 32):  # It may also have been packed in several parts.
                with self._opened() as stream:
                    if stream.seek(needed) < needed:
                        raise EOFError(CUT_SHORT)
                    stream.read(1)

    def slabs(self) -> Iterator[Voxels]:
        step = max(1, _SLAB // math.prod(self.shape[1:]))
        with self._opened() as stream:
            stream.seek(self.skipped, os.SEEK_CUR)
            for first in range(0, self.shape[0], step):
                slab = np.empty((min(step, self.shape[0] - first), *self.shape[1:]), self.dtype)
                if stream.readinto(slab.reshape(-1).view(np.uint8)) < slab.nbytes:
                    raise EOFError(CUT_SHORT)
                yield slab.astype(self.dtype.newbyteorder("="), copy=False)
            stream.read(1)  # Only at its end does gzip compare its checksum.

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with open(self.path, "rb") as file:
            file.seek(self.start)
            yield unpacked(file) if self.is_gzip else file


def unpacked(file: IO[bytes]) -> Any:
    return gzip_ng.GzipNGFile(fileobj=file, mode="rb")  # type: ignore[no-untyped-call]


def packed(data: bytes) -> bytes:
    """Without a date, so that equal runs write equal files."""
    result: bytes = gzip_ng.compress(data, 2, mtime=0)  # type: ignore[no-untyped-call]
    return result


def from_fractions(numbers: Any) -> Color | None:
    """A color whose red, green and blue are texts from 0 to 1."""
    try:
        red, green, blue = (round(255 * min(1, max(0, float(number)))) for number in numbers)
    except ValueError:
        return None
    return red, green, blue

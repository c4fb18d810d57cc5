"""`pieces.json`: where each file of an output folder lies in the whole that it was made from."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from maskconv.files.listing import VOLUME_SUFFIXES
from maskconv.files.text import read_text
from maskconv.frames import maps
from maskconv.frames.frame import Frame, of_volume, on_map
from maskconv.frames.scans import PLANES, is_usable, plane_shape
from maskconv.model import LabelError, Rule, Size

BAD_PIECE_RECORD = Rule(
    "bad-piece-record",
    "error",
    "`--stitch` needs the file `pieces.json`, which maskconv writes into a folder of tiles and "
    "into a trainer's folder. It is missing, damaged, or from a newer maskconv.",
)

NAME = "pieces.json"
VERSION = 1
_FORMAT = "maskconv-pieces"
_LEVELS = 4  # The record may lie so far above the labels.

_Side = Annotated[int, Meta(ge=1, lt=1 << 31)]
_Offset = Annotated[int, Meta(ge=0, lt=1 << 31)]


class PlacedPiece(Struct, frozen=True, omit_defaults=True):
    """A tile, or all of an image that was not cut. What reaches past its whole is padding."""

    key: str  # names its files in the folder
    size: tuple[_Side, _Side]
    left: _Offset = 0
    top: _Offset = 0
    split: str | None = None
    slice: _Offset = 0  # which one it is, or is a tile of


class Whole(Struct, frozen=True, omit_defaults=True):
    """One item, as it was before it was renamed, resized and cut."""

    key: str
    size: tuple[_Side, _Side]
    pieces: tuple[PlacedPiece, ...]
    frame: Frame | None = None
    resized: tuple[_Side, _Side] | None = None  # before it was cut
    slide: tuple[_Side, _Side] | None = None  # as in `Sample`
    photo: str = ""  # the original, from the output folder
    lacks_data: bool = False  # Its photo has pixels without data.
    # For a volume: its type of file, and the plane of its slices. `size` is then that of a slice.
    suffix: str = ""
    plane: str = ""

    @property
    def cut_size(self) -> Size:
        return self.resized or self.size


class _Head(Struct):
    format: str
    version: int


class _Record(_Head):
    wholes: list[Whole]


def as_json(whole: Whole) -> Any:
    return msgspec.to_builtins(whole)


def document(wholes: Iterable[Any]) -> Iterator[bytes]:
    """From what `as_json` gave. Each whole has a line."""
    yield f'{{"format": "{_FORMAT}", "version": {VERSION}, "wholes": ['.encode()
    for number, whole in enumerate(wholes):
        yield (b",\n" if number else b"\n") + json.dumps(whole).encode()
    yield b"\n]}\n"


def folder_above(folder: str) -> str | None:
    """The nearest that has a record, which may be this one."""
    for _ in range(_LEVELS):
        if os.path.isfile(os.path.join(folder, NAME)):
            return folder
        folder = os.path.normpath(os.path.join(folder, os.pardir))
    return None


def is_record(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return _FORMAT.encode() in file.read()
    return False


def read(path: str) -> list[Whole]:
    text = read_text(path, "utf-8")
    try:
        content = json.loads(text)
        version = msgspec.convert(content, _Head).version
        if version > VERSION:
            message = f"has version {version}, and this maskconv reads version {VERSION}"
            raise BAD_PIECE_RECORD.error(path, message, "Update maskconv.")
        wholes = msgspec.convert(content, _Record).wholes
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise _damaged(path, str(error)) from None
    for whole in wholes:
        width, height = whole.cut_size
        if any(piece.left >= width or piece.top >= height for piece in whole.pieces):
            raise _damaged(path, f"a piece of {whole.key} lies outside it")
        if not _fits_its_frame(whole):
            raise _damaged(path, f"the frame of {whole.key} does not fit its pieces")
    return wholes


def _fits_its_frame(whole: Whole) -> bool:
    frame = of_volume(whole.frame)
    if frame is None:
        place = on_map(whole.frame)
        return not (whole.suffix or whole.plane) and (not place or maps.is_usable(place.transform))
    if not (
        whole.suffix in (*VOLUME_SUFFIXES, ".tif")
        and is_usable(frame)
        and whole.plane in ("", *PLANES)
    ):
        return False
    if not whole.plane:
        return whole.size == frame.size
    total, height, width = plane_shape(frame, whole.plane)
    numbers = {piece.slice for piece in whole.pieces}
    return whole.size == (width, height) and len(numbers) == total == max(numbers) + 1


def _damaged(path: str, cause: str) -> LabelError:
    hint = "Run the command that wrote this folder again, with --overwrite."
    return BAD_PIECE_RECORD.error(path, f"is damaged: {cause}", hint)

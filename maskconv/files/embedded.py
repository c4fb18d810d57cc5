"""Pictures that a JSON file holds as base64."""

from __future__ import annotations

import binascii
import io
from dataclasses import replace
from typing import NamedTuple, Protocol

from msgspec import Raw

from maskconv.files.images import decode_header
from maskconv.files.json_text import BAD_FIELD
from maskconv.files.raster import Header
from maskconv.model import LabelError

_SHORT_HEADER = 1 << 12  # Enough base64 for a photo's header, unless its EXIF holds a thumbnail.


def from_base64(text: bytes, path: str, location: str) -> bytes:
    try:
        return binascii.a2b_base64(text)
    except binascii.Error as error:
        hint = "Save the file again from the tool that made it."
        raise BAD_FIELD.error(path, f"is not base64: {error}", hint, location) from None


class EmbeddedPhoto(NamedTuple):
    """It is decoded only as far as it is needed."""

    text: Raw  # a JSON string
    path: str
    key: str

    def data(self, characters: int | None = None) -> bytes:
        text = bytes(memoryview(self.text)[1:-1][:characters])
        if b"\\" in text:  # Some writers escape `/` or wrap lines.
            text = text.replace(b"\\n", b"").replace(b"\\r", b"").replace(b"\\", b"")
        return from_base64(text[: len(text) // 4 * 4], self.path, self.key)

    def header(self) -> Header:
        try:
            return decode_header(io.BytesIO(self.data(_SHORT_HEADER)), self.path)
        except LabelError:
            return decode_header(io.BytesIO(self.data()), self.path)


def bad_image_in(place: str, error: LabelError, advice: str) -> LabelError:
    """For an image inside a label file. `error` says why it cannot be decoded."""
    finding = BAD_FIELD.take_over(error.findings[0])
    return LabelError(replace(finding, location=place, advice=advice))


class Embedded(Protocol):
    """A photo that has no file of its own."""

    def data(self) -> bytes: ...

    def header(self) -> Header: ...

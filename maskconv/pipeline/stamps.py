"""Telling whether an item that an earlier run converted needs to be converted again."""

from __future__ import annotations

from zlib_ng import zlib_ng

from maskconv.dataset.items import Item
from maskconv.files.images import read_header
from maskconv.files.journal import digest, file_digest
from maskconv.files.listing import join
from maskconv.formats.format import Format
from maskconv.formats.located import frame_of_label, frame_of_photo
from maskconv.formats.writer import Destination
from maskconv.model import LabelError, Size

_LARGE = 1 << 16


def of_labels(source: Format, item: Item) -> str:
    """By content, since copies and checkouts reset the dates."""
    try:
        # On a map, the result also depends on the photo, and on the files beside the label.
        if frame_of_label(item) or frame_of_photo(item):
            return ""
        content = source.fingerprint(item)
    except LabelError:  # The reader will say why.
        return ""
    if len(content) < _LARGE:
        return digest(content)
    # Hashing a BMP would take longer than converting it. A checksum notices an edit as well.
    return f"{zlib_ng.crc32(content):08x}{len(content) % (1 << 32):08x}"


def size_if_unchanged(item: Item, destination: Destination, known: str, out: str) -> Size | None:
    """The photo is in no stamp. Where it would give a finding, the item is done again."""
    mask = join(out, destination.files[0])
    if file_digest(mask) != known:
        return None
    try:
        size = read_header(mask).size
        fits = not item.photo.path or read_header(item.photo.path)[:2] == (size, 1)
    except LabelError:
        return None
    return size if fits else None

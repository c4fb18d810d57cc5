"""The image's size, which not every file records."""

from __future__ import annotations

from dataclasses import dataclass

from maskconv.dataset.items import Item
from maskconv.dataset.reach import where_is
from maskconv.files.images import read_header
from maskconv.files.raster import require_size
from maskconv.formats.reading import Reading
from maskconv.messages import dimensions
from maskconv.model import Size
from maskconv.options import option, parse_size
from maskconv.rules.shapes import UNKNOWN_SIZE

_MOST_PIXELS = 2**31 - 1  # pycocotools counts them in 32 bits.


@dataclass(frozen=True)
class SizeOptions:
    size: Size | None = option(
        None,
        "Give the size of the photos, if the labels do not record it and you have no photos.",
        "WxH",
        parse=parse_size,
        needs="labels that record no size",
    )


def size_of(
    item: Item, reading: Reading, width: int | None = None, height: int | None = None
) -> Size:
    """The size that the file records, or that of the photo as it is shown, or else --size."""
    size: Size | None = (width, height) if width and height else None
    if size and min(size) < 0:
        hint = "Correct the width and the height."
        raise UNKNOWN_SIZE.error(item.path, f"has the size {dimensions(size)}", hint)
    takes_size = isinstance(reading.options, SizeOptions)
    if size is None and item.photo.path:
        size = read_header(item.photo.path).shown_size
    elif size is None and takes_size:
        size = reading.options.size
    if size is None:
        hint = where_is(item.photo, "Name the photos' folder with --images.")
        hint += " If all have one size, --size WxH does too." if takes_size else ""
        raise UNKNOWN_SIZE.error(item.path, "has no photo, and records no size", hint)
    require_size(size, min(reading.decoding.max_pixels, _MOST_PIXELS), item.path)
    return size[0], size[1]

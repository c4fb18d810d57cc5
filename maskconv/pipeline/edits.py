"""The options that change photos, and the samples that `--resize` and `--tile` make of one."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Final, Literal

from msgspec import structs

from maskconv.dataset.reach import where_is
from maskconv.dataset.samples import Sample
from maskconv.dataset.splits import EMPTY_SPLIT
from maskconv.files.images import read_header
from maskconv.files.raster import Scale, require_size
from maskconv.formats.format import Format
from maskconv.formats.reading import Reading
from maskconv.frames.scans import PLANES
from maskconv.model import Size
from maskconv.options import bad_option, not_applicable, option, parse_size
from maskconv.rules.log import Log
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO

if TYPE_CHECKING:
    from maskconv.pipeline.tiling import Square

SIDES = ("turned", "stored")
PHOTO = "photo"
EACH: Final = "each"


def _new_size(given: object) -> object:
    return PHOTO if str(given).casefold() == PHOTO else parse_size(given, "--resize")


def _band_numbers(given: object) -> tuple[int, ...] | None:
    """From "3,2,1" or (3, 2, 1)."""
    if given is None:
        return None
    words = list(map(str, given)) if isinstance(given, tuple | list) else str(given).split(",")
    if not words or not all(re.fullmatch(r"\s*[1-9][0-9]{0,4}\s*", word) for word in words):
        hint = "Give the bands' numbers, as in --bands 3,2,1. The first band is 1."
        raise bad_option(f"--bands cannot be {given!r}", hint)
    return tuple(map(int, words))


def _window(given: object) -> Scale | Literal["each"] | None:
    """From "-160,240" or (-160, 240)."""
    if given is None:
        return None
    if str(given).casefold() == EACH:
        return EACH
    words = given if isinstance(given, tuple | list) else str(given).split(",")
    with suppress(ValueError, TypeError):
        low, high = map(float, words)
        if -math.inf < low < high < math.inf:
            return Scale(low, high)
    hint = (
        "Give the lower value and the higher one, as in --window -160,240 for soft tissue in CT. "
        "For MRI, give --window each."
    )
    raise bad_option(f"--window cannot be {given!r}", hint)


@dataclass(frozen=True)
class Edits:
    resize: Size | Literal["photo"] | None = option(
        None,
        "Resize labels and photos to this size, or each label to its photo's.",
        "WxH|photo",
        parse=_new_size,
    )
    tile: int | None = option(
        None, "Cut labels and photos into squares of this size.", "N", type=int
    )
    tile_overlap: int = option(
        0, "Let neighboring tiles share this many pixels. The default is 0.", "N", type=int
    )
    bands: tuple[int, ...] | None = option(
        None,
        "Copy only these bands of the photos, in this order. The first band is 1.",
        "3,2,1",
        parse=_band_numbers,
    )
    exif: str | None = option(
        None,
        "Say whether the labels were drawn on the photos as their EXIF tag turns them, or as "
        "they are stored. The copies then fit the labels.",
        choices=SIDES,
    )

    slices: str | None = option(
        None, "Cut volumes and their scans into flat slices, in this plane.", choices=PLANES
    )
    window: Scale | Literal["each"] | None = option(
        None,
        "Give the values of the scans that become black and white in their slices. With `each`, "
        "every scan gets its own.",
        "LOW,HIGH|each",
        parse=_window,
    )

    def __post_init__(self) -> None:
        if self.window and not self.slices:
            raise not_applicable("window", "--slices")
        if self.tile is None:
            if self.tile_overlap:
                raise not_applicable("tile_overlap", "--tile")
        elif not isinstance(self.tile, int) or self.tile < 1:
            raise bad_option(
                f"--tile cannot be {self.tile!r}", "Give a size in pixels, such as 512."
            )
        elif not 0 <= self.tile_overlap < self.tile:
            hint = f"Give a number from 0 to {self.tile - 1}, so that each tile adds new pixels."
            raise bad_option(f"--tile-overlap cannot be {self.tile_overlap} here", hint)

    @property
    def one_window(self) -> Scale | None:
        """That of all scans."""
        return self.window if isinstance(self.window, Scale) else None

    @property
    def changes_photos(self) -> bool:
        is_edited = self.tile or self.bands or self.exif or self.slices
        return bool(is_edited) or self.resize not in (None, PHOTO)


def fitted_to_photo(sample: Sample, source: Format, reading: Reading, log: Log) -> Sample:
    from maskconv.pipeline import resizing

    path = log.item.photo.path
    if not path and not sample.embedded:
        hint = where_is(log.item.photo, "Name the photos' folder with --images.")
        raise LABEL_WITHOUT_PHOTO.error(log.item.path, "has no photo to take the size of", hint)
    header = read_header(path) if path else sample.embedded.header()  # type: ignore[union-attr]
    name = path or "the embedded photo"
    is_upright = source.holds.upright
    size = resizing.size_of_photo(sample.size, name, header, log, is_upright=is_upright)
    if path and size != sample.size:  # The embedded photo has the old size.
        sample = structs.replace(sample, embedded=None)
    return with_size(sample, size, reading, log)


def with_size(sample: Sample, size: Size, reading: Reading, log: Log) -> Sample:
    from maskconv.pipeline import resizing

    for held in (sample.size, size):
        require_size(held, reading.decoding.max_pixels, log.item.path)
    return resizing.resized(sample, size, reading, log)


def reading_of_pieces(reading: Reading, edits: Edits) -> Reading:
    """The whole image decides which shape is the smaller, and its tiles have that as layers."""
    if not edits.tile or reading.labels.overlap != "smallest":
        return reading
    return replace(reading, labels=replace(reading.labels, overlap="order"))


def tiles(
    sample: Sample, edits: Edits, reading: Reading, log: Log
) -> Iterator[tuple[Square, Sample, str | None]]:
    """Each with its split."""
    from maskconv.pipeline import tiling

    side = edits.tile or 0
    require_size((side, side), reading.decoding.max_pixels, log.item.path)
    item = log.item
    overlap = edits.tile_overlap
    splits: Mapping[Square, str | None] = {}
    if item.shares:
        splits = tiling.squares_by_split(sample.size, side, overlap, item.shares, item.path)
    if item.shares and not splits:
        message = f"is too small to give a tile to each of the {len(item.shares)} splits"
        most = max(sample.size) // len(item.shares)
        log.add(EMPTY_SPLIT, message, f"Label more files, or give a --tile of at most {most}.")
    splits = splits or dict.fromkeys(
        tiling.squares(sample.size, side, overlap, item.path), item.split
    )
    places = list(splits)
    return zip(places, tiling.cut(sample, places, reading, log), splits.values(), strict=True)

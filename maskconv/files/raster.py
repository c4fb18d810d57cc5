"""What every image decoder gives, and the errors that it may raise."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.files.text import is_pointer, pointer_error
from maskconv.frames.frame import Frame
from maskconv.messages import dimensions
from maskconv.model import LabelError, Rule, Size
from maskconv.options import MAX_PIXELS

DAMAGED_IMAGE = Rule(
    "damaged-image",
    "error",
    "An image is empty, cut short, corrupt, or not an image at all. Interrupted copies and "
    "downloads leave such files, and a data loader dies on them or pads them with zeros.",
)
UNSUPPORTED_IMAGE = Rule(
    "unsupported-image",
    "error",
    "An image is valid, but has no exact reading as a mask: it is CMYK, holds several pages or "
    "bands, holds fractions or colors finer than 8 bits, or lacks a color for one of its values.",
)
TOO_MANY_PIXELS = Rule(
    "too-many-pixels",
    "error",
    "An image's header, or the size recorded in a JSON file, exceeds `--max-pixels`. It is "
    "refused before any memory is set aside for it.",
)

_IN_WINDOWS = 20  # times the limit. It bounds the time, and the mask that is held compressed.

SEVERAL_PAGES = (
    "holds several pages or frames",
    "Export each one as an 8-bit PNG of its own. A volume must be a TIFF whose pages are alike.",
)


class Raster(NamedTuple):
    pixels: NDArray[Any]  # (H, W) or (H, W, 2 to 4), as stored: a 2-bit gray holds 0 to 3
    bits: int = 8
    colormap: NDArray[np.uint8] | None = None  # (up to 256, 4) RGBA, for a palette image
    transparent: tuple[int, ...] = ()  # the one gray or color that a PNG declares transparent
    lossy: str = ""  # the name of the lossy format, if it is one
    orientation: int = 1
    white_is_zero: bool = False
    no_data: float | None = None  # the value that a GeoTIFF declares for pixels without data
    has_control_points: bool = False  # which tie it to a map, and give it no frame
    frame: Frame | None = None
    rounded: float | None = None  # one of a volume's stored values, which were nearly whole

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]


class Window(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> Size:
        return self.right - self.left, self.bottom - self.top

    def of(self, pixels: NDArray[Any], around: Window) -> NDArray[Any]:
        """Its part of the pixels of a window that holds it."""
        width, height = self.size
        return pixels[self.top - around.top :, self.left - around.left :][:height, :width]

    def holds(self, other: Window) -> bool:
        is_across = self.left <= other.left and other.right <= self.right
        return is_across and self.top <= other.top and other.bottom <= self.bottom


class Storage(NamedTuple):
    """How a photo's pixels are stored. A palette counts as its colors."""

    bands: int = 3
    dtype: str = "uint8"  # for fewer bits too
    may_have_alpha: bool = False  # as its last band. Many programs mark any fourth band so.
    no_data: float | None = None
    band_names: tuple[str, ...] = ()
    has_mask_band: bool = False  # It tells the pixels of a GeoTIFF that have data.

    @property
    def is_deep(self) -> bool:
        return self.dtype != "uint8"

    def fits_in(self, suffix: str) -> bool:
        if suffix == ".tif":
            return True
        if self.bands in (1, 3):
            return not self.is_deep or (suffix == ".png" and self.dtype == "uint16")
        return suffix in (".png", ".webp") and self.bands in (2, 4) and not self.is_deep


class Scale(NamedTuple):
    """The values of deep photos that become 0 and 255."""

    low: float
    high: float

    @classmethod
    def spanning(cls, low: float, high: float) -> Scale:
        """Flat photos get a scale too."""
        return cls(low, high if high > low else low + max(1, abs(low)))


class Header(NamedTuple):
    size: Size
    orientation: int
    suffix: str
    storage: Storage = Storage()
    frame: Frame | None = None
    is_cut_short: bool = False  # A TIFF's header tells where its pixels end.

    @property
    def shown_size(self) -> Size:
        """The size once the EXIF orientation is applied."""
        return (self.size[1], self.size[0]) if self.orientation in (5, 6, 7, 8) else self.size


def require_size(size: Size, max_pixels: int, path: str, location: str = "") -> None:
    pixels = size[0] * size[1]
    if pixels > max_pixels:
        message = f"is {dimensions(size)}, above the --max-pixels limit of {max_pixels:,}"
        hint = f"If that size is right and memory allows, add --max-pixels {pixels}."
        raise TOO_MANY_PIXELS.error(path, message, hint, location)


def fits_in_windows(size: Size, rows: int, max_pixels: int) -> bool:
    """Only so many rows are held at once. A limit that was lowered holds for every image."""
    width, height = size
    if max_pixels < MAX_PIXELS:
        return False
    return width * rows <= max_pixels and width * height <= _IN_WINDOWS * max_pixels


def unsupported(path: str, what: str, hint: str = "Export it as an 8-bit PNG.") -> LabelError:
    return UNSUPPORTED_IMAGE.error(path, what, hint)


def out_of_memory(path: str) -> LabelError:
    hint = "Free some, or use fewer --workers."
    return TOO_MANY_PIXELS.error(path, "does not fit in memory", hint)


class SentAsText(ValueError):
    """A PNG starts with line ends of both kinds, so that a change to them shows."""


@contextmanager
def decoding(path: str) -> Iterator[None]:
    try:
        yield
    except (LabelError, ImportError):
        raise
    except MemoryError:
        raise out_of_memory(path) from None
    except SentAsText:
        hint = (
            "Get the original file. Git does this where .gitattributes has `* text`: add the line "
            "`*.png binary`, and commit the originals again. In an FTP program, use binary mode."
        )
        message = "is a PNG that was copied as text, which changed its line ends and damaged it"
        raise DAMAGED_IMAGE.error(path, message, hint) from None
    except Exception as error:  # kornia-rs raises the bare class, and Pillow a dozen others.
        if is_pointer(path):
            raise pointer_error(path) from None
        raise damaged(path, str(error)) from None


def damaged(path: str, cause: str) -> LabelError:
    hint = "Copy or export the file again, or remove it and its photo from the set."
    return DAMAGED_IMAGE.error(path, f"cannot be decoded: {cause}", hint)

"""What an image file holds beside its values, and what other programs make of that."""

from __future__ import annotations

from collections.abc import Iterator

from maskconv.files.raster import Raster
from maskconv.messages import some
from maskconv.model import Finding, LabelError, Rule
from maskconv.pixels.alpha import Strokes

WHITE_IS_ZERO = Rule(
    "white-is-zero",
    "warning",
    "A TIFF mask is marked as WhiteIsZero, which `tifffile` does for a boolean array. maskconv "
    "reads the stored values. Image viewers show them inverted, and Pillow inverts them too if "
    "they have 8 bits or fewer.",
)
GEOREFERENCING_DROPPED = Rule(
    "georeferencing-dropped",
    "warning",
    "A mask is tied to a map by control points, and has no grid on it. The output cannot keep "
    "those. Training does not need them, but putting predictions back on a map does.",
)
LABEL_IN_ALPHA = Rule(
    "label-in-alpha",
    "error",
    "Every visible pixel of a mask has the background's color, and only its transparency varies. "
    "Drawing tools save brush strokes so. Read by color, the whole mask would be background. "
    "`rgb2index --alpha` reads the alpha channel as a gray mask.",
)


def tiff_findings(raster: Raster, path: str, *, converting: bool) -> Iterator[Finding]:
    if raster.white_is_zero:
        inverter = "Pillow inverts" if raster.bits <= 8 else "image viewers invert"
        message = f"is a WhiteIsZero TIFF: maskconv reads the stored values, but {inverter} them"
        hint = (
            "If a script wrote it from an array, the stored values are right: train on a PNG that "
            "maskconv converts from it. If it was painted, check that the classes are not swapped."
        )
        yield WHITE_IS_ZERO.at(path, message, hint)
    if raster.has_control_points and converting:
        hint = "Keep the original: the output has the same pixel grid, so its coordinates apply."
        message = "is a GeoTIFF with control points, and the output does not keep them"
        yield GEOREFERENCING_DROPPED.at(path, message, hint)


def label_in_alpha(strokes: Strokes, path: str) -> LabelError:
    message = (
        f"has its label in the alpha channel: every visible pixel is {strokes.color}, and the "
        f"alpha values are {some(strokes.alphas)}"
    )
    if strokes.alphas == (0, 255):
        hint = "If the opaque pixels are the object, convert such masks with --alpha."
    else:
        hint = (
            "Convert such masks with --alpha, which reads alpha v as the gray (v, v, v). If each "
            "value is a class, list these grays in the palette. If they are the soft edges of one "
            "class, add --unknown repair too."
        )
    hint += " If the mask is meant to be empty, convert it with --unlabeled background instead."
    return LABEL_IN_ALPHA.error(path, message, hint)

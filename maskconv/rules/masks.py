"""What can be wrong with one index mask."""

from __future__ import annotations

from collections.abc import Iterable

from maskconv.files.raster import Raster
from maskconv.messages import count, position, some
from maskconv.model import Counts, Finding, Rule
from maskconv.pixels.packed import Rows
from maskconv.pixels.runs import AnyMask, as_rows, count_values, first_offset
from maskconv.rules.log import Log

VALUE_OUT_OF_RANGE = Rule(
    "value-out-of-range",
    "error",
    "A mask holds a value that is neither below `num_classes` nor the ignore value. The loss "
    "indexes its class scores with that value, which fails as `t >= 0 && t < n_classes` on a GPU "
    "and as `Target N is out of bounds` on a CPU. Remember that the background is a class.",
)
COLOR_MASK = Rule(
    "color-mask",
    "error",
    "A mask stores colors, not indices. A trainer either fails on the extra channels, or reads it "
    "as gray, where pure red becomes class 76. `maskconv convert` turns it into an index mask.",
)
REPEATED_CHANNELS = Rule(
    "repeated-channels",
    "error",
    "A mask holds one value per pixel, but stores it three times or beside an alpha channel. "
    "Trainers that load it unconverted fail on its shape.",
)
LOSSY_MASK = Rule(
    "lossy-mask",
    "error",
    "A mask is a JPEG or a lossy WebP, whatever its name says. Compression changes values along "
    "every edge, so it holds classes that nobody drew.",
)
LOW_BIT_MASK = Rule(
    "low-bit-mask",
    "error",
    "A gray mask is stored with 1, 2 or 4 bits. Pillow returns it as booleans, which crash a "
    "resize, or stretched to 0-255, so class 1 arrives as 255, 85 or 17.",
)
WIDE_MASK = Rule(
    "wide-mask",
    "warning",
    "A mask is stored with 16 bits or more. Pillow reads it correctly, but OpenCV's default read "
    "turns every small value into 0.",
)
PALETTE_READ_AS_GRAY = Rule(
    "palette-read-as-gray",
    "error",
    "The trainer converts labels to gray, and this one is a palette PNG. The trainer then gets "
    "each color's brightness in place of its index: VOC's 1 becomes 38.",
)
NOT_BINARY = Rule(
    "not-binary",
    "error",
    "A mask for one class holds more than a background of 0 and one other value or color. Its "
    "edges were blended, or it holds several classes.",
)
ALL_IGNORED = Rule(
    "all-ignored",
    "warning",
    "Every pixel of a mask is the ignore value. It teaches nothing, and a batch of such masks "
    "gives a loss of 0 or NaN.",
)


def out_of_range(
    values: Iterable[int], num_classes: int | None, ignore_index: int | None
) -> list[int]:
    limit = 256 if num_classes is None else num_classes
    return sorted(v for v in values if not 0 <= v < limit and v != ignore_index)


def held(values: list[int], counts: Counts, unit: str = "pixel") -> str:
    return some(f"{value} ({count(counts[value], unit)})" for value in values)


def first_position(mask: Rows, values: list[int], slice_height: int = 0) -> str:
    return position(first_offset(mask, values), mask.shape[1], slice_height)


def check_values(
    mask: AnyMask, counts: Counts, num_classes: int | None, ignore_index: int | None, log: Log
) -> None:
    if bad := out_of_range(counts, num_classes, ignore_index):
        last = 255 if num_classes is None else num_classes - 1
        ignore = "no ignore value" if ignore_index is None else f"{ignore_index} to ignore"
        hint = f"Repaint those {log.unit}s, or raise num_classes if they are a class."
        message = f"holds {held(bad, counts, log.unit)}; valid are 0 to {last}, with {ignore}"
        where = first_position(as_rows(mask), bad, log.slice_height)
        log.add(VALUE_OUT_OF_RANGE, message, hint, where, values=bad)
    elif list(counts) == [ignore_index]:
        hint = "Label it, or remove it and its photo from the set."
        log.add(ALL_IGNORED, f"every {log.unit} is the ignore value {ignore_index}", hint)


def check_storage(raster: Raster, counts: Counts, log: Log, *, reads_gray: bool) -> None:
    """For a mask that holds one value per pixel. `rules.advice` adds the fixes."""
    hint = "Save it as an 8-bit gray PNG."
    facts = {"bits": raster.bits}
    if raster.pixels.ndim == 3 and not reads_gray:
        log.add(REPEATED_CHANNELS, f"has {raster.pixels.shape[2]} channels, not 1", hint)
    elif raster.bits < 8 and raster.colormap is None:
        log.add(
            LOW_BIT_MASK, f"is stored with {count(raster.bits, 'bit')} per pixel", hint, facts=facts
        )
    elif raster.bits > 8 and all(0 <= value < 256 for value in counts):
        log.add(WIDE_MASK, f"is stored with {raster.bits} bits per pixel", hint, facts=facts)


def is_about_one_bit(finding: Finding) -> bool:
    """For the trainers that cast such a mask to 0 and 1 before anything resizes it."""
    return finding.rule == LOW_BIT_MASK.name and finding.facts["bits"] == 1


def without_color(raster: Raster) -> list[int]:
    """The values of a palette image that lie beyond its own colors. Viewers show them as black."""
    if raster.colormap is None or len(raster.colormap) == 256:
        return []
    if raster.pixels.max() < len(raster.colormap):
        return []
    return sorted(value for value in count_values(raster.pixels) if value >= len(raster.colormap))


def brightness(color: tuple[int, ...]) -> int:
    """What Pillow's conversion to mode L makes of a color."""
    return (color[0] * 19595 + color[1] * 38470 + color[2] * 7471 + 0x8000) >> 16


def check_gray_reading(raster: Raster, counts: Counts, log: Log) -> None:
    if raster.colormap is None:
        return
    own = dict(enumerate(raster.colormap.tolist()))
    grays = {value: brightness(own.get(value, (0, 0, 0))) for value in counts}
    if changed := sorted(value for value, gray in grays.items() if gray != value):
        reads = some(f"{value} as {grays[value]}" for value in changed)
        message = f"is a palette PNG, and the trainer reads index {reads}"
        log.add(PALETTE_READ_AS_GRAY, message, "Save it as an 8-bit gray PNG.", values=changed)

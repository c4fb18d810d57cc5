"""What becomes of the colors that a palette lacks, and how they are reported."""

from __future__ import annotations

import math

import numpy as np

from maskconv.formats.reading import Reading
from maskconv.messages import count, position, some
from maskconv.model import Counts, Rule
from maskconv.palette.derived import BLACK, WHITE
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pixels.edges import solid_areas
from maskconv.pixels.lookup import (
    OPAQUE,
    ColorRuns,
    Entries,
    Lookup,
    Packed,
    Unknown,
    pack,
    packed_colors,
    unpack,
)
from maskconv.pixels.mixing import Spot, foreign_spots
from maskconv.pixels.repair import DRIFT, NEARLY, nearest, repair
from maskconv.pixels.runs import AnyMask, Mask, as_array, bands, count_values
from maskconv.rules.labels import LabelOptions
from maskconv.rules.log import Log

UNKNOWN_COLOR = Rule(
    "unknown-color",
    "error",
    "A color mask holds a color that is not in the palette. A large area of one such color is a "
    "missing class. Many rare colors come from JPEG or from a smooth resize, and `--unknown "
    "repair` removes them.",
)
SWAPPED_CHANNELS = Rule(
    "swapped-channels",
    "error",
    "The unknown colors are palette colors with red and blue exchanged. OpenCV keeps pixels in "
    "BGR order, so masks written with it, or tables copied from its code, often come out so.",
)
COLORS_REPLACED = Rule(
    "colors-replaced",
    "warning",
    "`--unknown` replaced colors that the palette lacks. The mask is then the best available "
    "reading of the file, not an exact one.",
)

NEAREST_TOLERANCE = 128.0
_MARGIN = 16  # Rows of context that repair sees beyond a band.


def entries_of(reading: Reading) -> Entries:
    """The palette's colors in the channel order of the pixels."""
    entries = reading.classes.value_by_color
    if reading.options.order == "bgr":
        return tuple(((blue, green, red), value) for (red, green, blue), value in entries)
    return entries


def needs_pixels(labels: LabelOptions) -> bool:
    """Whether `--unknown` works on the pixels themselves, so that their runs will not do."""
    return labels.unknown in ("nearest", "repair")


def settle(
    found: Lookup,
    unknown: Unknown,
    pixels: Mask | ColorRuns,
    colormap: Mask | None,
    lossy: str,
    reading: Reading,
    log: Log,
) -> tuple[AnyMask, Counts]:
    """Apply `--unknown`. The result counts only if no error was logged."""
    mode = reading.labels.unknown
    width = pixels.shape[1]
    if mode != "ignore" and not lossy and _seems_to_hold_indices(found, unknown, reading):
        # --unknown repair would make all of it black.
        hint = (
            "It holds only gray values that are valid indices, so it may be an index mask already. "
            "If so, it needs no conversion: leave it out with --exclude. If these grays are colors "
            "of classes, add them to the palette."
        )
        where = position(int(unknown.first[0]), width)
        log.add(UNKNOWN_COLOR, _describe(unknown, reading), hint, where)
        return found.held, found.counts
    if mode == "error":
        _refuse(unknown, width, lossy, reading, log)
        return found.held, found.counts
    total = int(unknown.pixels.sum())
    if mode == "ignore":
        log.totals["pixels_ignored"] += total
        message = f"{count(total, 'pixel')} became ignore: {_describe(unknown, reading)}"
        if _are_swapped(unknown, reading):
            message += "; these match the palette with red and blue exchanged (--order bgr)"
        hint = "If one of these is a class, add it to the palette."
        log.add(COLORS_REPLACED, message, hint, position(int(unknown.first[0]), width))
        return found.held, found.counts

    assert not isinstance(pixels, ColorRuns)
    if not _can_snap(unknown, pixels, colormap, reading, log):
        return found.held, found.counts
    mask = as_array(found.held)
    total += _snap(mask, pixels, colormap, reading)
    log.totals["pixels_changed"] += total
    message = (
        f"--unknown {mode} changed {count(total, 'pixel')} of "
        f"{count(len(unknown.colors), 'unknown color')}"
    )
    hint = "Look at the result with --report. Lossless originals, if there are any, are exact."
    log.add(COLORS_REPLACED, message, hint, position(int(unknown.first.min()), width))
    return mask, count_values(mask)


def _seems_to_hold_indices(found: Lookup, unknown: Unknown, reading: Reading) -> bool:
    indices = [*range(len(reading.classes.of_source)), DEFAULT_IGNORE]
    if not np.isin(unknown.colors, [pack((n, n, n)) for n in indices]).all():
        return False
    if (unknown.colors == pack(WHITE)).all():
        return False
    known = dict(entries_of(reading))
    counts = found.counts or count_values(as_array(found.held))  # A loader's lookup counts nothing.
    # Where white is a class, a faint gray beside it is noise. Unknown pixels hold the fill value.
    return counts.keys() <= {known.get(BLACK), reading.ignore_index or 0}


def _palette_of(reading: Reading) -> np.typing.NDArray[np.float32]:
    return np.array([color for color, _ in entries_of(reading)], np.float32)


def _select(unknown: Unknown, which: np.typing.NDArray[np.bool_]) -> Unknown:
    return Unknown(*(column[which] for column in unknown))  # type: ignore[arg-type]


def _can_snap(
    unknown: Unknown, pixels: Mask, colormap: Mask | None, reading: Reading, log: Log
) -> bool:
    width = pixels.shape[1]
    options = reading.options
    alphas = unpack(unknown.colors)[:, 3]
    if reading.unlabeled is None and (alphas < 128).any():
        _refuse(_select(unknown, alphas < 128), width, "", reading, log)
        return False
    distances = np.where(alphas < 128, 0, nearest(unknown.colors, _palette_of(reading)).distance)

    is_two_tone = dict(entries_of(reading)).keys() == {BLACK, WHITE}
    far = distances > (NEARLY if is_two_tone and options.tolerance else DRIFT)
    suspects = unknown.colors[far & (unknown.pixels >= 36)]
    areas: list[int] = []
    for _, band in bands(pixels, 1 << 22) if len(suspects) else ():
        colors = packed_colors(band, colormap)
        areas += solid_areas(colors, np.isin(colors, suspects))
    if areas:
        missing = _select(unknown, np.isin(unknown.colors, areas))
        _refuse(missing, width, "", reading, log, "a large area of one color is a missing class: ")
        return False
    if 2 * unknown.pixels[far].sum() > width * len(pixels) and len(unknown.colors) > 64:
        hint = "If it is a photo, give the folder that holds only the masks."
        log.add(UNKNOWN_COLOR, "most of its pixels are far from every palette color", hint)
        return False

    default = NEAREST_TOLERANCE if reading.labels.unknown == "nearest" else math.inf
    tolerance = default if options.tolerance is None else options.tolerance
    if (beyond := distances > tolerance).any():
        stray = _select(unknown, beyond)
        message = f"beyond the tolerance of {tolerance:g}: {_describe(stray, reading)}"
        hint = f"Use --tolerance {math.ceil(distances.max())}, or add the colors to the palette."
        log.add(UNKNOWN_COLOR, message, hint, position(int(stray.first[0]), width))
        return False
    if options.tolerance is None and (
        spots := foreign_spots(pixels, colormap, unknown.colors, _palette_of(reading))
    ):
        _refuse(
            _of_spots(spots),
            width,
            "",
            reading,
            log,
            "a color that is no blend is a missing class: ",
        )
        return False
    return True


def _of_spots(spots: list[Spot]) -> Unknown:
    colors = np.array([pack(spot.color) for spot in spots], np.uint32)
    pixels = np.array([spot.pixels for spot in spots])
    return Unknown(colors, pixels, np.array([spot.first for spot in spots]))


def _snap(mask: Mask, pixels: Mask, colormap: Mask | None, reading: Reading) -> int:
    """Rewrite `mask`. Returns how many pixels of palette colors were blends, and changed too."""
    palette = _palette_of(reading)
    values = np.array([value for _, value in entries_of(reading)], np.uint8)
    unlabeled = reading.unlabeled or 0
    blends = 0
    for top, band in bands(mask, 1 << 22):
        start = max(0, top - _MARGIN)
        colors = packed_colors(pixels[start : top + len(band) + _MARGIN], colormap)
        own = slice(top - start, top - start + len(band))
        near = nearest(colors, palette)
        choice = (
            repair(colors, palette, near) if reading.labels.unknown == "repair" else near.choice
        )
        exact = (near.distance[own] == 0) & (colors[own] >= OPAQUE)
        blends += int(np.count_nonzero(exact & (choice[own] != near.choice[own])))
        band[:] = values[choice[own]]
        band[colors[own] < 0x80000000] = unlabeled  # More transparent than not.
    return blends


def _refuse(
    unknown: Unknown, width: int, lossy: str, reading: Reading, log: Log, lead: str = ""
) -> None:
    where = position(int(unknown.first[0]), width)
    message = lead + _describe(unknown, reading)
    if _are_swapped(unknown, reading):
        order = "rgb" if reading.options.order == "bgr" else "bgr"
        message += "; they match the palette with red and blue exchanged"
        hint = f"Add --order {order}, or exchange red and blue in the palette."
        log.add(SWAPPED_CHANNELS, message, hint, where)
        return
    if unknown.colors[0] >> 24 == 0:
        hint = "Say what transparent pixels are: --unlabeled background, a class, or ignore."
    elif reading.labels.unknown != "error":
        hint = "Add the color to the palette, with `index: ignore` if it is no class."
    elif len(unknown.colors) > 1000 and 2 * unknown.pixels.sum() > unknown.first.max():
        hint = "If it is a photo, give only the masks' folder. If not, add --unknown repair."
    elif lossy or len(unknown.colors) > 8:
        cause = f"It is a {lossy}" if lossy else "Its edges look blended"
        hint = f"{cause}: add --unknown repair to give such pixels the class beside them."
    else:
        hint = (
            "If it is a class, add the color to the palette. For stray pixels, add --unknown "
            "repair or --unknown ignore."
        )
    log.add(UNKNOWN_COLOR, message, hint, where)


def _are_swapped(unknown: Unknown, reading: Reading) -> bool:
    opaque = _select(unknown, unknown.colors >= OPAQUE)
    colors = opaque.colors[:256]
    pixels = opaque.pixels[:256]
    if not len(colors):
        return False
    palette = _palette_of(reading)
    straight, swapped = (nearest(colors, p).distance for p in (palette, palette[:, ::-1]))
    fits = (swapped <= DRIFT / 3) & (straight > DRIFT)
    return bool(fits.any() and 10 * pixels[fits].sum() >= 9 * pixels[straight > DRIFT].sum())


def _describe(unknown: Unknown, reading: Reading) -> str:
    shown = [
        _one_color(unknown.colors[n : n + 1], int(unknown.pixels[n]), reading)
        for n in range(min(4, len(unknown.colors)))
    ]
    rest = len(unknown.colors) - len(shown)
    return some(shown) + (f" and {count(rest, 'more color')}" if rest else "")


def _one_color(color: Packed, pixels: int, reading: Reading) -> str:
    *rgb, alpha = unpack(color)[0].tolist()
    if alpha == 0:
        return f"transparency in {count(pixels, 'pixel')}, with no background in the palette"
    closest = reading.classes.value_by_color[nearest(color, _palette_of(reading)).choice[0]][0]
    name = next(row.name for row in reading.classes.of_source.rows if row.color == closest)
    shown = tuple(rgb[::-1] if reading.options.order == "bgr" else rgb)
    opacity = "" if alpha == 255 else f" at alpha {alpha}"
    return f"{shown}{opacity} in {count(pixels, 'pixel')} (nearest: {name!r} {closest})"

"""What a fix did, in words."""

from __future__ import annotations

from collections.abc import Iterator

from maskconv.formats.table import format_named
from maskconv.messages import some
from maskconv.model import Convert, Edit

_UNKNOWN = {
    "ignore": "The pixels that had no class now hold the ignore value.",
    "nearest": "Each pixel that had no class now has the class of the nearest color.",
    "repair": "The blurred pixels now have the class of a region beside them.",
    "drop": "The labels that had no class are left out.",
}


_REGRIDDED = {
    "round": "Each value is now a whole number, stored without a scale.",
    "align": "The voxels are now on the grid of the scan. No label was changed or lost.",
    "resample": "Each voxel of the scan now has the nearest label.",
}


def what_was_done(action: Convert | Edit, *, file_type: str = "PNG") -> str:
    if isinstance(action, Convert):
        return " ".join(_converted(action, file_type))
    return _REGRIDDED.get(action.regrids) or " ".join(_edited(action))


def _edited(action: Edit) -> Iterator[str]:
    if action.spellings:
        pairs = some((f"{old!r} is now {new!r}" for old, new in action.spellings), 10)
        yield f"Labels have their usual spelling: {pairs}."
    if action.drops_broken:
        yield "The shapes that cannot be drawn are left out."
    if not action.spellings and not action.drops_broken:
        yield "The faulty rows are corrected, or left out where they hold no outline."


def _converted(action: Convert, file_type: str) -> Iterator[str]:
    holds = format_named(action.source).holds
    if action.palette == "binary":
        yield "The foreground, which was white or 255, is now 1."
    elif holds.colors:
        yield "Each color is now the index of its class."
    elif holds.needs_palette:
        yield "Each id is now the index of its class."
    if action.map:
        pairs = (pair.rpartition("=") for pair in action.map.split(","))
        yield f"Values are changed: {some((f'{old} is now {new}' for old, _, new in pairs), 20)}."
    if action.reduce_zero_label:
        yield "0 is now the ignore value, and every class is one lower."
    if action.unknown in _UNKNOWN:
        yield _UNKNOWN[action.unknown]
    if action.resize:
        yield "The mask is scaled to the size of its photo."
    if action.onto:
        yield "The mask is on the grid of its photo, and ignored where it did not reach."
    if action.remap_ids:
        yield f"The categories are numbered from {action.first_id or 0}, without gaps."
    if action.mend:
        yield "The annotations have the ids, keys, boxes and polygons that loaders need."
    if format_named(action.target).holds.pixels:
        yield f"The file is an 8-bit {file_type} of indices."
    elif not action.remap_ids and not action.mend:
        yield "The file is written again in the usual form."

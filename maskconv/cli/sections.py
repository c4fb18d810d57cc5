"""The groups in which `--help` lists a command's flags."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import click

_FEW = 14  # A command with no more flags lists them in one block.

_FIRST_BY_COMMAND = {
    "convert": "for to out images palette split",
    "check": "num-classes config images palette report",
    "fix": "out num-classes config images palette unsafe",
    "view": "images palette split port no-browser",
    "compare": "palette split images report",
}
_FIRST_OF_SHORTCUTS = "out palette images split"

# A flag stands in the first group that has it.
_GROUPS = {
    "Which files": "from include exclude pair images root find other-from other-include",
    "Classes": "palette num-classes map reduce-zero-label drop unknown unlabeled ignore-index "
    "other-palette other-map",
    "Reading masks": "tolerance order alpha channel",
    "Reading shapes": "overlap crowd size class-attribute annotator rle-order",
    "Splits": "split seed group-by unlisted",
    "Sizes and photos": "resize tile tile-overlap bands exif copy-images",
    "Maps, volumes and predictions": "stitch min-score crs align swap-axes layer class-from "
    "no-data png slices window",
    "Details of the output": "flat colormap polygons simplify min-area remap-ids first-id mend "
    "stuff",
    "A second run": "resume overwrite dry-run",
    "The result": "report strict skip min-iou list-bad json quiet",
    "Other": "encoding palette-encoding max-pixels workers scheduler help",
}


def grouped(
    command: str, flags: Sequence[click.Parameter]
) -> Iterator[tuple[str, list[click.Parameter]]]:
    if len(flags) <= _FEW:
        yield "Options", list(flags)
        return
    left = {max(flag.opts, key=len).lstrip("-"): flag for flag in flags}
    groups = {"Most used": _FIRST_BY_COMMAND.get(command, _FIRST_OF_SHORTCUTS), **_GROUPS}
    for title, names in groups.items():
        if own := [left.pop(name) for name in names.split() if name in left]:
            yield title, own
    if left:
        yield "More", list(left.values())

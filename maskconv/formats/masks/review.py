"""What `check` says about a whole set of masks."""

from __future__ import annotations

import os
from dataclasses import replace

import numpy as np

from maskconv.dataset.scans import hold_volumes
from maskconv.files.large_images import read_bands
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.nearby_tables import tables_beside
from maskconv.formats.review import Counted, Review
from maskconv.messages import unit_of
from maskconv.model import LabelError, Rule, has_error
from maskconv.palette.classes import numbered_classes
from maskconv.pixels.edges import solid_areas
from maskconv.pixels.lookup import packed_colors, unpack
from maskconv.pixels.runs import Mask, bands, find_runs
from maskconv.rules import advice
from maskconv.rules import classes as spread
from maskconv.rules.expectation import Expectation
from maskconv.rules.mask_set import ClassTable, MaskSet, Paints, mask_set
from maskconv.rules.masks import COLOR_MASK, LOSSY_MASK
from maskconv.rules.selection import scope
from maskconv.runner.mapping import Runner


def review_indices(counted: Counted, expected: Expectation, runner: Runner) -> Review:
    def paints(rule: Rule) -> dict[str, Paints]:
        paths = [finding.path for finding in counted.findings if finding.rule == rule.name]
        max_pixels = counted.reading.decoding.max_pixels
        return dict(zip(paths, runner.map(read_paints, max_pixels, paths, "reading"), strict=True))

    known = replace(_known(counted, expected), colored=paints(COLOR_MASK), lossy=paints(LOSSY_MASK))
    return _review(counted, expected, known)


def review_converted(counted: Counted, expected: Expectation, _: Runner) -> Review:
    """For colors and ids. No fix turns one of them into an index mask, to be misread among them."""
    return _review(counted, expected, _known(counted, expected))


def _known(counted: Counted, expected: Expectation) -> MaskSet:
    number = counted.reading.num_classes
    if expected.mask_classes:
        tables = [ClassTable(expected.mask_classes, expected.palette_path)]
    else:
        paths = (item.path for item in counted.dataset.items)
        beside = tables_beside(paths, counted.reading.decoding.encoding)
        tables = [table for table in beside if number in (None, len(table.classes))]
    groups = counted.counts.paths_by_traits
    known = mask_set(groups, number, expected.ignore_index, expected.setting, tuple(tables))
    return replace(
        known, void_in=counted.dataset.void_in, unit=unit_of(hold_volumes(counted.dataset.items))
    )


def _review(counted: Counted, expected: Expectation, known: MaskSet) -> Review:
    counts = counted.counts
    classes = counted.reading.classes
    ignore = expected.ignore_index
    findings, counts_hold = advice.judge(counted.findings, known, expected.skip)
    number = counted.reading.num_classes
    is_counted = number is None  # Nobody has said how many classes there are.
    values = {value for value in counts.pixels if 0 <= value < 256 and value != ignore}
    if is_counted and values:
        number = max(values) + 1
        classes = numbered_classes(number, ignore)
    rows = counts.class_stats(classes) if number else ()
    where = scope([item.path for item in counted.dataset.items])
    # Faults distort the counts, so these wait until the faults are fixed.
    if counts_hold:
        if is_counted:
            findings += spread.check_gaps(known, where)
        else:
            findings += spread.check_empty(
                [row for row in rows if row.index != ignore], where, known.unit
            )
        findings += spread.check_splits(rows, counts.present_by_split(classes), where)
    if is_counted:
        rows = tuple(row for row in rows if row.files)
        number = None if has_error(findings) else number
    if ignore is not None and counts.pixels[ignore]:
        counts.totals["pixels_of_ignore"] = counts.pixels[ignore]
    return Review(findings, rows, advice.classes_needed(findings) or number, classes)


_MOST_COLORS = 1024


def read_paints(max_pixels: int, path: str) -> Paints:
    found: set[int] = set()
    highest = 0
    try:
        for raster in read_bands(path, max_pixels):
            pixels, colormap = colors_of(raster, path)
            highest = max(highest, int((pixels[..., :3] if pixels.ndim == 3 else pixels).max()))
            for _, band in bands(pixels, 1 << 22):
                colors = packed_colors(band, colormap)
                found.update(
                    solid_areas(colors) if raster.lossy else np.unique(find_runs(colors).values)
                )
                if len(found) > _MOST_COLORS:
                    return Paints(None)
    except (LabelError, MemoryError):
        return Paints(None)
    rgba = unpack(np.array(sorted(found), np.uint32))
    packing = "" if raster.lossy else _packing(rgba, path)
    if packing or (rgba[:, 3] < 255).any():
        return Paints(None, packing=packing)
    shown = frozenset((red, green, blue) for red, green, blue, _ in rgba.tolist())
    return Paints(shown, highest)


def _packing(rgba: Mask, path: str) -> str:
    """The formats that keep numbers in the channels, each known by how it fills them."""
    red, green, blue, alpha = rgba.T
    folder = os.path.dirname(os.path.abspath(path))
    if "panoptic" in os.path.basename(folder).casefold() and os.path.isfile(folder + ".json"):
        return "a COCO panoptic mask: each color is a segment's id, listed in the JSON file"
    if len(rgba) < 4:
        return ""
    one_alpha_each = len(set(zip(blue.tolist(), alpha.tolist(), strict=True))) == len(rgba)
    if one_alpha_each and len(set(red.tolist())) > 2 and green.max() < 16 and blue.max() < 4:
        return "a BDD100K bitmask: red is the category, and blue and alpha number the objects"
    if not blue.any() and {1, 2} <= set(green.tolist()) and len(set(red.tolist())) > 1:
        return "a two-channel panoptic mask: red is the category, and green numbers the objects"
    if path.casefold().endswith("_seg.png") and not (red % 10).any():
        return "an ADE20K `_seg` mask: red and green give the class, and blue numbers the objects"
    return ""

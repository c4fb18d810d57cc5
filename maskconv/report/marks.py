"""Pictures with what a finding points at marked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from maskconv.formats.masks.unknown_colors import COLORS_REPLACED, SWAPPED_CHANNELS, UNKNOWN_COLOR
from maskconv.geometry.shapes import trace
from maskconv.messages import dimensions
from maskconv.model import Finding, Point, Size
from maskconv.report import pictures
from maskconv.report.pictures import Box, Picture
from maskconv.report.previews import Preview
from maskconv.report.regions import Flags, Regions
from maskconv.rules.masks import LOSSY_MASK

MARK = (255, 0, 255)
_SMALLEST_CROP = 12  # pixels of the mask, from the center to the top
_COLOR_RULES = {
    rule.name for rule in (UNKNOWN_COLOR, SWAPPED_CHANNELS, COLORS_REPLACED, LOSSY_MASK)
}


class Pointed(NamedTuple):
    """What a finding points at. It may be nothing, if the whole file is affected."""

    flags: Flags | None
    outlines: list[Sequence[Point]]


def for_file(finding: Finding, path: str) -> Finding:
    """Of a finding that several files share, the outlines are in the first."""
    if path == finding.path:
        return finding
    return replace(finding, mark=replace(finding.mark, outlines=()))


def pointed_at(found: Regions, finding: Finding) -> Pointed:
    if found.reduced_from:
        return Pointed(None, [])
    mark = finding.mark
    flags = found.view.strange if finding.rule in _COLOR_RULES else None
    if mark.values and found.view.values is not None:
        flags = np.isin(found.view.values, mark.values)
    named = [
        trace(part, found.size)
        for instance in found.sample.objects
        if instance.label in mark.labels
        for part in instance.parts
    ]
    outlines = [points for points in (*mark.outlines, *named) if points]
    return Pointed(flags if flags is not None and flags.any() else None, outlines)


def of_class(preview: Preview, index: int, name: str, side: int) -> Picture:
    """The class marked, in a close-up if it is small."""
    assert preview.regions is not None
    is_own = np.array([region.index == index for region in preview.regions.regions])
    flags = is_own[preview.regions.slots]
    crop = close_up(preview.size, flags, ()) if flags.any() else None
    where = preview.where or (f", in a close-up of {_described(crop)}" if crop else "")
    picture = marked(preview, crop or (0, 0, *preview.size), flags, side=side)
    return picture._replace(caption=f"{name} is marked in magenta{where}")


def _described(crop: Box) -> str:
    left, top, right, bottom = crop
    return f"x={left} to {right - 1}, y={top} to {bottom - 1}"


def of_finding(preview: Preview, finding: Finding, side: int = pictures.SIDE) -> list[Picture]:
    """The marked mask, and a close-up if the marks are small."""
    assert preview.regions is not None
    flags, outlines = pointed_at(preview.regions, finding)
    if flags is None and not outlines:
        labels = pictures.of_labels(preview, None, side)
        photo = preview.photo
        shown = f". This is slice {preview.slice_number}" if preview.where else ""
        if photo is None or photo.size == preview.size:
            return [labels._replace(caption=f"The whole file is affected{shown}")]
        return [
            labels._replace(caption=f"The labels, {dimensions(preview.size)}"),
            pictures.of_photo(photo, None, side)._replace(
                caption=f"The photo, {dimensions(photo.size)}"
            ),
        ]

    crop = close_up(preview.size, flags, outlines)
    whole = marked(preview, (0, 0, *preview.size), flags, outlines, frame=crop, side=side)
    made = [whole._replace(caption=f"The fault is marked in magenta{preview.where}")]
    if crop:
        caption = "Close-up" if preview.where else f"Close-up of {_described(crop)}"
        made.append(marked(preview, crop, flags, outlines, side=side)._replace(caption=caption))
    return made


def marked(
    preview: Preview,
    box: Box,
    flags: Flags | None,
    outlines: Sequence[Sequence[Point]] = (),
    *,
    frame: Box | None = None,
    side: int = pictures.SIDE,
) -> Picture:
    picture = pictures.of_labels(preview, box, side)
    layer = Image.new("RGBA", picture.size)
    scale = layer.width / (box[2] - box[0])
    if flags is not None:
        stencil = _stencil(flags, box, layer.size)
        if scale < 6 and np.count_nonzero(flags) * 1000 < flags.size:
            stencil = stencil.filter(ImageFilter.MaxFilter(5))
        layer.paste((*MARK, 255), mask=stencil)
    for points in outlines:
        pictures.outline(layer, points, box, MARK)
    if frame:
        scales = (scale, scale * preview.aspect) * 2
        corners = np.array(frame) * scales + (-8, -8, 8, 8)  # Around the crop, so it hides no mark.
        ImageDraw.Draw(layer).rectangle(corners.tolist(), outline="white", width=4)
    return picture._replace(layers=picture.layers | {"marks": pictures.flat_uri(layer)})


def close_up(size: Size, flags: Flags | None, outlines: Sequence[Sequence[Point]]) -> Box | None:
    width, height = size
    if flags is not None:
        if np.count_nonzero(flags) * 40 > flags.size:
            return None
        xs = np.flatnonzero(flags.any(axis=0))
        ys = np.flatnonzero(flags.any(axis=1))
        points = np.array([(xs[0], ys[0]), (xs[-1], ys[-1])], float)
        if (np.ptp(points, axis=0) * 4 > size).any():  # Scattered: show the first.
            points = np.array([divmod(int(flags.argmax()), width)[::-1]], float)
    else:
        points = np.clip(np.array(outlines[0], float), 0, size)
    reach = max(_SMALLEST_CROP, int(np.ptp(points, axis=0).max()))
    if reach * 4 > min(size):
        return None
    across = min(width // 2, reach * width // height)
    x, y = (points.min(axis=0) + points.max(axis=0)) / 2
    left, top = (
        int(np.clip(x - across, 0, width - 2 * across)),
        int(np.clip(y - reach, 0, height - 2 * reach)),
    )
    return left, top, left + 2 * across, top + 2 * reach


def _stencil(flags: Flags, box: Box, size: Size) -> Image.Image:
    """Scaled so that no single pixel is lost."""
    left, top, right, bottom = box
    part = flags[top:bottom, left:right]
    for axis, length in enumerate(size[::-1]):
        part = np.logical_or.reduceat(part, np.arange(length) * part.shape[axis] // length, axis)
    return Image.fromarray(part.astype(np.uint8) * 255)

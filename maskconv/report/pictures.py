"""A preview as a picture in layers, which the page shows alone or on top of each other."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from maskconv.model import Color, Point, Size
from maskconv.report.previews import Preview

SIDE = 800  # the longest side of a picture, which is seen when it is enlarged
SMALLEST_BYTES = 20_000
_SMALLER_SIDES = (600, 450, 320)

Box = tuple[int, int, int, int]


class Picture(NamedTuple):
    layers: dict[str, str]  # data URIs, from the bottom: photo, mask, overlay, marks
    size: Size
    caption: str = ""


def of_labels(preview: Preview, box: Box | None = None, side: int = SIDE) -> Picture:
    box = box or (0, 0, *preview.size)
    size = fitted(box, side, preview.aspect)
    mask, overlay = _layers(preview, box, size)
    if preview.photo is None or overlay is None:
        return Picture({"alone": flat_uri(mask)}, size)
    photo = of_photo(preview.photo, box, side).layers["alone"]
    return Picture({"photo": photo, "mask": flat_uri(mask), "overlay": flat_uri(overlay)}, size)


def _layers(preview: Preview, box: Box, size: Size) -> tuple[Image.Image, Image.Image | None]:
    """The mask, and what goes on top of the photo if one fits."""
    mask = scaled(Image.fromarray(np.ascontiguousarray(preview.colors)), box, size)
    has_photo = preview.photo is not None and preview.photo.size == preview.size
    overlay = _overlay(mask, preview, box) if has_photo else None
    for corners, color in preview.boxes:
        for layer in filter(None, (mask, overlay)):
            outline(layer, corners, box, color)
    return mask, overlay


def flattened(preview: Preview) -> Image.Image:
    """At its own size, with the labels on the photo."""
    mask, overlay = _layers(preview, (0, 0, *preview.size), preview.size)
    if preview.photo is None or overlay is None:
        return mask
    return Image.alpha_composite(preview.photo.convert("RGBA"), overlay).convert("RGB")


def within(room: int, preview: Preview) -> Picture:
    """The largest picture of about that many bytes, or else the smallest."""
    for side in (SIDE, *_SMALLER_SIDES):
        picture = of_labels(preview, None, side)
        if sum(map(len, picture.layers.values())) <= room:
            break
    return picture


def of_photo(
    photo: Image.Image, box: Box | None = None, side: int = SIDE, aspect: float = 1
) -> Picture:
    box = box or (0, 0, *photo.size)
    image = photo.crop(box)
    image.thumbnail(fitted(box, side))  # The browser enlarges and stretches it.
    return Picture({"alone": uri(image, "JPEG", quality=75)}, fitted(box, side, aspect))


def fitted(box: Box, side: int, aspect: float = 1) -> Size:
    width, height = box[2] - box[0], (box[3] - box[1]) * aspect
    scale = side / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def scaled(image: Image.Image, box: Box, size: Size) -> Image.Image:
    return image.resize(size, Image.Resampling.NEAREST, box)


def _overlay(mask: Image.Image, preview: Preview, box: Box) -> Image.Image:
    """A faint fill, and a solid line along the inside of each region's edge."""
    rgba = np.array(mask.convert("RGBA"))
    colors = rgba.view(np.uint32)[..., 0]
    if preview.regions:  # Two objects of one class have one color, and an edge between them.
        colors = np.array(scaled(Image.fromarray(preview.regions.slots), box, mask.size))
    edges = np.zeros(colors.shape, bool)
    for step in range(1, 2 + max(mask.size) // 500):
        for own, marked in ((colors, edges), (colors.T, edges.T)):
            differs = own[step:] != own[:-step]
            marked[step:] |= differs
            marked[:-step] |= differs
    # The noise in a JPEG mask has edges everywhere.
    rgba[..., 3] = np.where(edges, 255, preview.fill) if edges.mean() < 0.3 else 2 * preview.fill
    if preview.labeled is not None:
        rgba[~np.array(scaled(Image.fromarray(preview.labeled), box, mask.size))] = 0
    return Image.fromarray(rgba)


def outline(layer: Image.Image, points: Sequence[Point], box: Box, color: Color) -> None:
    if not points:
        return
    scale = layer.width / (box[2] - box[0])
    pen = ImageDraw.Draw(layer)
    # Held to the edge, so that a shape outside the image still shows where it left.
    placed = np.clip((np.array(points, float) - box[:2]) * scale, 2, np.subtract(layer.size, 3))
    path = [(x, y) for x, y in placed.tolist()]
    pen.line([*path, path[0]], color, 5)
    if len(path) < 3:
        for x, y in path:
            pen.ellipse((x - 6, y - 6, x + 6, y + 6), color)


def flat_uri(image: Image.Image) -> str:
    """With a palette, which keeps up to 256 colors exact and is much smaller."""
    if image.getcolors(256) is None:
        return uri(image.quantize(64, Image.Quantize.FASTOCTREE), "PNG")
    packed = np.array(image.convert("RGBA")).view(np.uint32)[..., 0]
    colors = np.unique(packed)
    indexed = Image.fromarray(colors.searchsorted(packed).astype(np.uint8))
    indexed.putpalette(colors.tobytes(), "RGBA")
    return uri(indexed, "PNG")


def uri(image: Image.Image, kind: str, **settings: int) -> str:
    data = base64.b64encode(encoded(image, kind, **settings)).decode()
    return f"data:image/{kind.lower()};base64,{data}"


def encoded(image: Image.Image, kind: str, **settings: int) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()

"""An index mask back to objects and outlines. OpenCV is loaded only when it is needed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

import numpy as np

from maskconv.geometry.spans import Patch, Spans, to_patch
from maskconv.model import Point, Rule, Size
from maskconv.pixels.runs import Mask

OPENCV_MISSING = Rule(
    "opencv-missing",
    "error",
    "Tracing regions and filling some polygons need OpenCV,"
    " which is not installed or cannot load. Its usual build needs "
    "libGL, which servers and containers often lack. Other jobs run without it.",
)


def opencv() -> Any:
    try:
        return import_module("cv2")
    except ImportError as error:
        raise OPENCV_MISSING.error(
            "",
            f"this conversion needs OpenCV, which cannot be loaded: {error}",
            "Install it with `pip install opencv-python`. If libGL is missing, run `apt-get "
            "install libgl1 libglib2.0-0`, or `pip install --force-reinstall --no-deps "
            "opencv-python-headless`.",
        ) from None


def regions(mask: Mask, values: Iterable[int]) -> Iterator[tuple[int, Patch]]:
    """Each connected region of these values. Pixels that touch at a corner are connected."""
    for value in sorted(values):
        pixels = mask == value
        rows = pixels.any(axis=1).nonzero()[0]
        columns = pixels.any(axis=0).nonzero()[0]
        top = int(rows[0])
        left = int(columns[0])
        crop = np.ascontiguousarray(pixels[top : rows[-1] + 1, left : columns[-1] + 1])
        _, labels, stats, _ = opencv().connectedComponentsWithStats(crop.view(np.uint8))
        patches = [
            Patch(left + x, top + y, labels[y : y + height, x : x + width] == number)
            for number, (x, y, width, height, _) in enumerate(stats[1:].tolist(), 1)
        ]
        # OpenCV's own numbering depends on its version and thread count.
        patches.sort(key=lambda patch: (patch.y, patch.x + int(patch.pixels[0].argmax())))
        yield from ((value, patch) for patch in patches)


def regions_of(spans: Spans, size: Size) -> list[Patch]:
    """The connected regions of one object."""
    if not len(spans):
        return []
    x, y, pixels = to_patch(spans, size)
    found = regions(np.ascontiguousarray(pixels, np.uint8), [1])
    return [Patch(x + patch.x, y + patch.y, patch.pixels) for _, patch in found]


def _contours(pixels: Any) -> list[Any]:
    cv2 = opencv()
    padded = np.ascontiguousarray(np.pad(pixels, 1), np.uint8)
    contours, _ = cv2.findContours(padded, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour[:, 0] - 1 for contour in contours]


def center_outline(patch: Patch) -> list[Point]:
    """Through the centers of the outermost pixels, which Pillow's polygons include."""
    contour = _contours(patch.pixels)[0]
    return [(float(patch.x + x), float(patch.y + y)) for x, y in contour.tolist()]


def corner_outline(patch: Patch) -> list[float]:
    """Along the outer sides of the outermost pixels, which is how pycocotools draws."""
    # At twice the size, each border pixel lies next to one corner of an original pixel.
    corners = (_contours(patch.pixels.repeat(2, 0).repeat(2, 1))[0] + 1) // 2
    corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
    ring: list[float] = np.add(corners, (patch.x, patch.y)).reshape(-1).tolist()
    return ring

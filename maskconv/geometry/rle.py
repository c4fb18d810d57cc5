"""COCO's polygons and run-length encoding. pycocotools only ever sees what is validated here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from maskconv.geometry.spans import NO_SPANS, Spans, without_empty
from maskconv.model import Size
from maskconv.pixels.runs import Ints

# pycocotools takes 80 bytes for each pixel of an outline and crashes when it gets none, and
# Pillow walks the whole rim of a circle.
MAX_COORDINATE = 1e6
_MAX_OUTLINE = 4e6

# The characters of compressed RLE start at "0". Those before "P" end a number, and carry its sign.
_DIGITS = np.array([0] * ord("0") + [*range(16), *range(-16, 0), *range(32)], np.int64)
_WEIGHTS = 32 ** np.arange(9, dtype=np.int64)
_MORE = bytes(range(ord("P"), 256))

Ring = Sequence[float]  # x, y, x, y, ...
Filled = Any  # an object's pixels as pycocotools holds them, in compressed RLE


def coordinate_fault(ring: Sequence[float | None]) -> str | None:
    """Why these coordinates cannot be drawn, if they cannot."""
    try:
        reach: float = sum(map(abs, ring))  # type: ignore[arg-type]  # None is caught below.
    except TypeError:
        reach = float("nan")
    if reach <= MAX_COORDINATE:  # The usual case, decided without numpy.
        return None
    points = np.array(ring[: len(ring) // 2 * 2], float).reshape(-1, 2)
    if reach != reach or not np.isfinite(points).all():
        return "has a coordinate that is NaN, infinite or null"
    if np.abs(points).max(initial=0) > MAX_COORDINATE:
        return f"has a coordinate beyond the limit of {MAX_COORDINATE:,.0f}"
    if np.abs(np.diff(points, axis=0)).max(axis=1).sum() > _MAX_OUTLINE:
        return f"has an outline longer than the limit of {_MAX_OUTLINE:,.0f} pixels"
    return None


def draw_polygons(rings: Sequence[Ring], size: Size) -> Spans:
    """What `annToMask` sets. Each ring has three points or more and no `coordinate_fault`."""
    return draw_each([rings], size)[0] if rings else NO_SPANS


def draw_each(objects: Sequence[Sequence[Ring]], size: Size) -> list[Spans]:
    """`draw_polygons` for each, in about the time that one takes. Each has a ring."""
    return unpacked(fill_each(objects, size))


def unpacked(objects: Sequence[Filled]) -> list[Spans]:
    if not objects:
        return []
    texts = [filled["counts"] for filled in objects]
    numbers = [len(text.translate(None, _MORE)) for text in texts]
    # With an even count of numbers in each, all gaps lie in one column and all spans in the other.
    evened = b"".join(text + b"0" * (n % 2) for text, n in zip(texts, numbers, strict=True))
    pairs = _numbers(evened).reshape(-1, 2)
    sizes = (np.array(numbers) + 1) // 2
    firsts = sizes.cumsum() - sizes
    first_gaps = pairs[firsts, 0]
    pairs[firsts, 0] = 0
    _add_up(pairs, firsts)
    pairs[firsts, 0] = first_gaps
    offsets = pairs.reshape(-1)
    starts = 2 * firsts
    has_empty = not offsets.all()
    _add_up(offsets, starts)
    spans = [offsets[at : at + n // 2 * 2] for at, n in zip(starts.tolist(), numbers, strict=True)]
    return list(map(without_empty, spans)) if has_empty else spans


def _add_up(numbers: Ints, firsts: Ints) -> None:
    """Running totals in place, which begin anew at each of `firsts`."""
    numbers[firsts[1:]] -= np.add.reduceat(numbers, firsts)[:-1]
    numbers.cumsum(axis=0, out=numbers)


def measured(objects: Sequence[Filled]) -> Iterator[tuple[int, list[float]]]:
    """The area and box of each, without expanding its runs."""
    # Each call has a cost of its own, but with numpy 2 `area` overflows past 255 objects.
    for start in range(0, len(objects), 255):
        some = list(objects[start : start + 255])
        yield from zip(coco_mask.area(some).tolist(), coco_mask.toBbox(some).tolist(), strict=True)


def fill_each(objects: Sequence[Sequence[Ring]], size: Size) -> list[Filled]:
    """Each object has a ring, and each ring has three points or more and no `coordinate_fault`."""
    if not objects:
        return []
    every_ring = [ring for rings in objects for ring in rings]
    parts = iter(coco_mask.frPyObjects(every_ring, size[1], size[0]))
    return [
        next(parts) if len(rings) == 1 else coco_mask.merge([next(parts) for _ in rings])
        for rings in objects
    ]


def read_rle(counts: str | list[int], size: Size) -> Spans:
    """Raises ValueError unless the runs fill the image exactly."""
    if isinstance(counts, str):
        if not counts.isascii() or not counts or min(counts) < "0" or max(counts) > "o":
            raise ValueError("is not valid compressed RLE")
        if counts[-1] >= "P":
            raise ValueError("is compressed RLE that is cut short")
        runs = _expand(counts.encode())
    elif any(abs(run) >= 1 << 40 for run in counts):
        raise ValueError("has a run longer than the image")
    else:
        runs = np.array(counts, np.int64)
    total = size[0] * size[1]
    if runs.min(initial=0) < 0 or runs.max(initial=0) > total or runs.sum() != total:
        if runs.min(initial=0) < 0:
            raise ValueError("has a negative run")
        raise ValueError(f"has runs that total {runs.sum():,} pixels, not the image's {total:,}")
    return _from_counts(runs)


def _from_counts(runs: Ints) -> Spans:
    return without_empty(runs.cumsum()[: len(runs) // 2 * 2])


def _expand(text: bytes) -> Ints:
    """From the fourth on, a number is the difference from the run two before it."""
    runs = _numbers(text)
    runs[1::2].cumsum(out=runs[1::2])
    runs[2::2].cumsum(out=runs[2::2])
    return runs


def _numbers(text: bytes) -> Ints:
    """Each number is signed, five bits to a character, low bits first; bit 5 means "more"."""
    codes = np.frombuffer(b"0" + text, np.uint8)
    begins = codes[:-1] < ord("P")
    offsets = np.arange(len(text))
    places = offsets - np.maximum.accumulate(offsets * begins)
    parts = _DIGITS.take(codes[1:]) * _WEIGHTS.take(places, mode="clip")
    numbers: Ints = np.add.reduceat(parts, begins.nonzero()[0])
    return numbers


def to_rle(spans: Spans, size: Size) -> dict[str, Any]:
    width, height = size
    runs = np.diff(spans, prepend=0, append=width * height).tolist()
    plain = {"size": [height, width], "counts": runs if runs[-1] else runs[:-1]}
    counts = coco_mask.frPyObjects(plain, height, width)["counts"]
    return {"size": [height, width], "counts": counts.decode()}


def bounding_box(spans: Spans, size: Size) -> list[float]:
    """x, y, width, height, as pycocotools' `toBbox` gives them."""
    if not len(spans):
        return [0.0] * 4
    (left, top), (right, bottom) = (np.divmod(e, size[1]) for e in (spans[::2], spans[1::2] - 1))
    y, last = (0, size[1] - 1) if (left != right).any() else (top.min(), bottom.max())
    return [float(n) for n in (left[0], y, right[-1] - left[0] + 1, last - y + 1)]

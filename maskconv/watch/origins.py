"""Where a traced label is from: its file, and the code that changed it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.files.images import read_raster
from maskconv.files.listing import ARRAY_SUFFIXES, IMAGE_SUFFIXES
from maskconv.messages import path_word, position, some
from maskconv.model import Finding, LabelError, Report
from maskconv.options import MAX_PIXELS
from maskconv.rules.masks import brightness
from maskconv.watch.facts import Part, Place, Step, is_gray, shown, values_in
from maskconv.watch.probe import may_be_mask

Check = Callable[..., Report]  # `maskconv.check`

_MOST_FILES = 2000  # A larger folder is judged by so many of its files.


@dataclass(frozen=True)
class LabelFile:
    path: str
    values: frozenset[float]  # as they are stored. A color mask has none.
    colors: tuple[tuple[int, ...], ...]  # of a color mask, or of a palette image
    pixels: NDArray[Any] = field(repr=False, compare=False)

    @property
    def is_color_mask(self) -> bool:
        return not self.values

    def color_with_gray(self, value: float) -> tuple[int, ...] | None:
        """OpenCV's gray may differ from Pillow's by 1."""
        colored = (color for color in self.colors if len(set(color)) > 1)
        return next((color for color in colored if abs(brightness(color) - value) <= 1), None)

    def has_in_a_channel(self, values: Collection[float]) -> bool:
        return any(set(values) <= set(channel) for channel in zip(*self.colors, strict=True))

    def likeness(self, step: Step) -> float:
        """How much of the step's values this file explains."""
        known = {*self.values, *(value for color in self.colors for value in color)}
        fitting = [v for v in step.values if v in known or self.color_with_gray(v)]
        return len(fitting) / len(step.values)

    def place_of(self, value: float) -> str:
        """The first pixel with this stored value."""
        return position(int(np.argmax(self.pixels == value)), self.pixels.shape[1])

    def contents(self) -> str:
        if self.is_color_mask:
            return f"{self.path} is a color mask"
        return f"{self.path} holds only {listed(self.values)}"


def label_files(part: Part) -> list[LabelFile]:
    """The masks among the files that an item has opened, the likeliest first."""
    files = [file for path in part.files if (file := label_file(path))]
    results = [step for step in part.steps if step.is_result]

    def rank(file: LabelFile) -> tuple[float, int]:
        likeness = max(map(file.likeness, results), default=0)
        return -likeness, len(file.values) + len(file.colors)

    return sorted(files, key=rank)


def label_file(path: str) -> LabelFile | None:
    """None for a photo, and for a file that maskconv cannot read."""
    if not path.lower().endswith((*IMAGE_SUFFIXES, *ARRAY_SUFFIXES)):
        return None
    try:
        raster = read_raster(path, MAX_PIXELS)
    except LabelError:
        return None
    pixels = raster.pixels
    if not may_be_mask(pixels):
        return None
    if pixels.ndim == 3 and (pixels.shape[2] < 3 or is_gray(pixels)):
        pixels = pixels[..., 0]
    if pixels.ndim == 3:
        packed = values_in(pixels[..., :3].astype(np.uint32) @ [65536, 256, 1])
        colors = tuple(tuple(int(color).to_bytes(4, "big")[1:]) for color in sorted(packed))
        return LabelFile(shown(path), frozenset(), colors, pixels)
    values = values_in(pixels)
    table = [] if raster.colormap is None else raster.colormap[:, :3].tolist()
    colors = tuple(tuple(color) for index, color in enumerate(table) if index in values)
    return LabelFile(shown(path), values, colors, pixels)


def number(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.3g}"


def listed(values: Iterable[float]) -> str:
    """Such as "0, 2 and 5"."""
    *others, last = texts = [number(value) for value in sorted(values)]
    if len(texts) > 12 or not others:
        return some(texts, 12)
    return f"{', '.join(others)} and {last}"


def blamed_place(stack: Sequence[Place]) -> Place | None:
    """The user's own line, or else the trainer's transform."""
    own = (place for place in stack if place.whose == "user")
    methods = (place for place in stack if place.whose == "library" and place.owner)
    return next(own, None) or next(methods, None) or next(iter(stack), None)


def maker(step: Step) -> str:
    """Such as "add_border, at train.py line 21"."""
    place = blamed_place(step.stack)
    if place is None:
        return "the code that joins the items to a batch"
    called = step.stack[: step.stack.index(place)]
    transforms = [call.owner for call in called if call.whose == "library" and call.owner]
    if transforms:
        return f"{transforms[0]}, which {place.name} calls at {place}"
    return f"{place.name}, at {place}"


def where(place: Place | None) -> tuple[str, str]:
    """A finding's path and location."""
    return (shown(place.file), f"line {place.line}") if place else ("", "")


def checked(path: str, check: Check, **keywords: object) -> list[Finding]:
    """What `check` says of this file, once it has seen the other masks of its folder."""
    folder = os.path.dirname(path) or os.curdir
    names = sorted(os.listdir(folder))
    is_large = len(names) > _MOST_FILES
    others = [os.path.join(folder, name) for name in names[:: len(names) // 200 + 1]]
    alike = [other for other in others if other.endswith(os.path.splitext(path)[1])]
    for paths in ([*{path, *alike}] if is_large else [folder], [path]):
        try:
            report = check(*paths, workers=1, **keywords)
        except LabelError:  # The folder can be read in several ways.
            continue
        found = [f for f in report.findings if f.severity == "error" and _is_about(f, path)]
        if found and is_large:  # Its commands would list those files, and correct no others.
            whole = ("check", path_word(folder), "--num-classes", str(keywords["num_classes"]))
            return [replace(finding, commands=(whole,), correction=None) for finding in found]
        if found:
            return found
    return []


def _is_about(finding: Finding, path: str) -> bool:
    return os.path.normpath(path) in map(os.path.normpath, (finding.path, *finding.files))

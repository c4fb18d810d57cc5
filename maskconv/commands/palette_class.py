"""The public `Palette`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.commands.arrays import as_indices, as_raster
from maskconv.dataset.items import Item
from maskconv.files.atomic import write_atomic
from maskconv.files.raster import unsupported
from maskconv.formats.format import Format
from maskconv.formats.masks import ids, rgb
from maskconv.formats.masks.values import map_to_indices
from maskconv.formats.reading import Reading
from maskconv.model import Color, LabelError
from maskconv.opening.options import FormatOptions, Opening, request_for, require_used
from maskconv.opening.palettes import reading_for
from maskconv.opening.source import require_writable
from maskconv.options import ENCODING, build, require_choice
from maskconv.palette import own_form
from maskconv.palette.classes import Classes, require_uint8
from maskconv.palette.loading import load_classes
from maskconv.palette.rows import resolve
from maskconv.pixels.runs import Mask, count_values, to_colors
from maskconv.rules.labels import LabelOptions
from maskconv.rules.log import Log
from maskconv.rules.masks import check_values

PathLike = str | os.PathLike[str]
Table = PathLike | Mapping[Any, Any] | Sequence[Any]

_ARRAY_FORMATS = {"rgb": rgb.FORMAT, "ids": ids.FORMAT}


class Palette:
    """The table from names, colors and ids to indices, with the ignore value.

    Make one with `Palette.load`. It is immutable, and pickles as its rows alone.
    """

    __slots__ = ("_classes",)

    def __init__(self, classes: Classes) -> None:
        self._classes = classes

    @classmethod
    def load(cls, source: Table | Palette, *, encoding: str = ENCODING) -> Palette:
        """From a class table's path, a preset's name, or a dict or list in the YAML forms."""
        if isinstance(source, Palette):
            return source
        if isinstance(source, str | os.PathLike):
            return cls(load_classes(os.fspath(source), encoding))
        return cls(Classes(*resolve(own_form.read(source, ""), "")))

    @property
    def num_classes(self) -> int:
        return len(self._classes)

    @property
    def ignore_index(self) -> int | None:
        return self._classes.ignore_index

    @property
    def names(self) -> list[str]:
        """By index."""
        return [row.name for row in self._classes.by_index]

    @property
    def colors(self) -> list[Color]:
        """By index, as `to_rgb` paints them. A class without a color gets an unused one."""
        return [self._classes.color(index) for index in range(self.num_classes)]

    def save(self, path: PathLike) -> None:
        """Write it in the long YAML form."""
        write_atomic(os.fspath(path), own_form.dump(self._classes.rows, self.ignore_index).encode())

    def to_index(
        self,
        image: Any,
        *,
        order: str = "rgb",
        unknown: str = "error",
        tolerance: float | None = None,
        unlabeled: str | None = None,
        source: str = "rgb",
    ) -> Mask:
        """An (H, W, 3 or 4) array or a PIL image as an (H, W) uint8 mask. OpenCV's are "bgr".

        With `source="ids"`, it is an (H, W) array of the palette's ids.
        """
        require_choice("source", source, _ARRAY_FORMATS)
        if _ARRAY_FORMATS[source] is ids.FORMAT:
            return self._from_ids(as_indices(image, ""), unknown)
        labels = LabelOptions(unknown=unknown, unlabeled=unlabeled)
        colors = build(rgb.Options, {"order": order, "tolerance": tolerance})
        reading = self._reading(
            rgb.FORMAT, Opening(labels=labels, formats=FormatOptions((colors,)))
        )
        log = Log(Item(""))
        raster = as_raster(image)
        mask = rgb.from_colors(raster, reading, log, counted=False).mask
        if mask is None:
            raise LabelError(*log.merged())
        return mask.copy() if mask is raster.pixels else mask  # It may be the caller's own array.

    def _reading(self, source: Format, options: Opening) -> Reading:
        require_used(options, [(source, "draw")])
        reading = reading_for(source, self._classes, request_for(source, options, "draw"))
        require_writable(source, reading)
        return reading

    def _from_ids(self, values: NDArray[Any], unknown: str) -> Mask:
        if values.ndim != 2:
            hint = "Give one (H, W) array of ids at a time."
            raise unsupported("", f"the array has the shape {values.shape}", hint)
        reading = self._reading(ids.FORMAT, Opening(labels=LabelOptions(unknown=unknown)))
        log = Log(Item(""))
        table = self._classes.value_by_id
        mask = map_to_indices(values, count_values(values), table, reading, log).mask
        if mask is None:
            raise LabelError(*log.merged())
        return mask

    def to_rgb(self, mask: Any) -> Mask:
        """An (H, W) mask as (H, W, 3) colors."""
        require_uint8(self._classes)
        values = as_indices(mask, "")
        log = Log(Item(""))
        if values.ndim != 2:
            hint = "Give to_rgb one (H, W) mask at a time. For colors to indices, use to_index."
            raise unsupported("", f"the array has the shape {values.shape}", hint)
        check_values(values, count_values(values), self.num_classes, self.ignore_index, log)
        if log.failed:
            raise LabelError(*log.merged())
        return to_colors(values.astype(np.uint8, copy=False), self._classes.colormap)

    def __reduce__(self) -> tuple[Any, ...]:
        return Palette, (self._classes,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Palette) and self._classes == other._classes

    def __hash__(self) -> int:
        return hash(self._classes)

    def __repr__(self) -> str:
        return f"<Palette of {self.num_classes} classes, ignore_index={self.ignore_index}>"

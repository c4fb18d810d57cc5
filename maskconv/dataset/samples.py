"""An item's labels once they are read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from maskconv.files.embedded import Embedded
from maskconv.frames.frame import Frame, of_volume
from maskconv.geometry.shapes import Box, Shape
from maskconv.model import Counts, Size
from maskconv.pixels.packed import Rows
from maskconv.pixels.runs import AnyMask, Mask, as_array


class Object(Struct, frozen=True, gc=False):
    """One instance of a class."""

    index: int  # its class, or IGNORE or HOLE
    parts: Sequence[Shape]  # An object that has only a box has none.
    label: str = ""  # as its file spells it
    is_crowd: bool = False
    box: Box | None = None  # as its file records it
    score: float | None = None  # how sure the model is that predicted it
    segment_id: int = 0  # in a panoptic file


class Sample(Struct, frozen=True):
    """An index mask with its counts, or objects that stay objects until pixels are needed.

    A volume is always a mask, of its slices one below the other. It may have its objects too, whose
    spans then count along the rows.
    """

    size: Size
    held: AnyMask | None = None
    counts: Counts = {}
    objects: Sequence[Object] = ()
    embedded: Embedded | None = None
    by_class: bool = False  # Each of its objects is all of one class, and not one instance.
    frame: Frame | None = None
    no_data: Rows | None = None  # where its photo has none. A mask has the ignore value there.
    slide: Size | None = None  # of the image that was labeled, where this is a smaller copy

    @property
    def mask(self) -> Mask | None:
        return None if self.held is None else as_array(self.held)

    @property
    def is_volume(self) -> bool:
        """Its reader has then held it against its scan, and against the limit on its size."""
        return of_volume(self.frame) is not None


def layers(objects: Iterable[Object]) -> list[tuple[Object, Shape]]:
    """Every part with its object, in the file's drawing order: the bottom one first."""
    parts = [(instance, part) for instance in objects for part in instance.parts]
    return sorted(parts, key=lambda pair: pair[1].layer)


def confident(sample: Sample, min_score: float) -> Sample:
    """Without the predictions that have a lower score."""
    kept = [
        instance
        for instance in sample.objects
        if instance.score is None or instance.score >= min_score
    ]
    return structs.replace(sample, objects=kept)


def count_objects(objects: Iterable[Object]) -> Counts:
    return dict(Counter(instance.index for instance in objects))

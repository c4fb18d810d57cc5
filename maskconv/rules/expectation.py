"""What labels are held to, from flags or from a trainer's config."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from maskconv.model import Size
from maskconv.palette.classes import Classes
from maskconv.rules.log import Log


@dataclass(frozen=True)
class Loader:
    """How the labels will be loaded."""

    reads_gray: bool = False  # converts each label to Pillow's mode L
    rotates: bool | None = None  # applies a photo's EXIF orientation
    decoder: Literal["", "opencv", "pillow"] = ""  # where it is known to load photos with 8 bits
    masks: Literal["required", "optional", "unused"] = "optional"  # of objects, beside their boxes
    loads_crowds: bool = False
    instead_of_rle: str = ""  # For one that trains only on polygons: the hint for an RLE mask.
    by_position: bool = False  # A category's class is its place in the list, whatever its id.
    sorts_ids: bool = False  # With `by_position`: the list is first sorted by id.
    # The trainer's own rules for an item that has been read, with its size. It runs in a worker,
    # and may add findings, or remove those that do not hold for this trainer.
    check_item: Callable[[Size, Log], None] | None = None


@dataclass(frozen=True)
class Expectation:
    num_classes: int | None = None
    ignore_index: int | None = None
    setting: str = ""  # where num_classes is set, as " in FILE, line N"
    mask_classes: Classes | None = None  # names the classes of masks, however it was found
    palette_path: str | None = None  # the file or preset that those come from
    given_classes: Classes | None = None  # from --palette. Only this one binds objects' labels.
    first_id: int | None = None
    loader: Loader = Loader()
    skip: Collection[str] = ()  # names of rules

"""What the probe has written down, as typed records."""

from __future__ import annotations

import base64
import json
import os
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from maskconv.watch.probe import FIRST_BATCHES

Kind = TypeVar("Kind")


def shown(path: str) -> str:
    """From the current folder, if it lies there."""
    here = os.path.join(os.getcwd(), "")
    return path.removeprefix(here)


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    function: str
    owner: str  # the class, for a method
    whose: Literal["user", "library", "foundation"]
    code: str

    @property
    def name(self) -> str:
        if self.function in ("__call__", "forward", "transform") and self.owner:
            return self.owner
        if self.function.startswith("<"):
            return "a lambda" if self.function == "<lambda>" else "the code"
        return f"{self.owner}.{self.function}" if self.owner else self.function

    def __str__(self) -> str:
        return f"{shown(self.file)} line {self.line}"


@dataclass(frozen=True)
class Packed:
    shape: tuple[int, ...]
    dtype: str
    data: str


@dataclass(frozen=True)
class Step:
    """One state of a mask, or of another array that looks like one."""

    array: Packed
    stack: list[Place]  # from the function that made it, outward
    is_result: bool = False

    @cached_property
    def is_colored(self) -> bool:
        return _has_channels(self._stored) and not is_gray(self._stored)

    @property
    def is_float(self) -> bool:
        return np.dtype(self.array.dtype).kind == "f"

    @property
    def pixels(self) -> NDArray[Any]:
        """With two axes: planes lie one below the other. Not kept, since there are many steps."""
        pixels = self._stored
        if _has_channels(pixels):
            pixels = np.moveaxis(pixels, -1, 0) if self.is_colored else pixels[..., 0]
        pixels = pixels.reshape(-1, pixels.shape[-1])
        return pixels.view(np.uint8) if pixels.dtype == bool else pixels

    @property
    def _stored(self) -> NDArray[Any]:
        data = zlib.decompress(base64.b64decode(self.array.data))
        return np.frombuffer(data, self.array.dtype).reshape(self.array.shape).squeeze()

    @cached_property
    def values(self) -> frozenset[float]:
        return values_in(self.pixels)


def _has_channels(pixels: NDArray[Any]) -> bool:
    return pixels.ndim > 2 and pixels.shape[-1] in (3, 4)


def is_gray(pixels: NDArray[Any]) -> bool:
    """Its channels repeat one value, as in a gray mask that OpenCV has read."""
    return bool((pixels[..., :3] == pixels[..., :1]).all())


def values_in(pixels: NDArray[Any]) -> frozenset[float]:
    flat = pixels.ravel()
    changes = flat[1:][flat[1:] != flat[:-1]]
    return frozenset(np.unique(np.append(changes, flat[:1])).tolist())


@dataclass(frozen=True)
class Item:
    index: str
    place: Place  # of the dataset's `__getitem__`


@dataclass(frozen=True)
class Part:
    """The reading of one item. Without an item, it is the code that joins the items to a batch."""

    item: Item | None
    files: list[str]
    steps: list[Step]
    classes: dict[str, list[float]]  # a detector's, by the name of their field


@dataclass(frozen=True)
class Loss:
    name: str
    kind: Literal["classes", "binary", "one_hot"]
    framework: str
    classes: int
    ignore: int | None
    shape: tuple[int, ...]
    needed_shape: tuple[int, ...]
    dtype: str
    stack: list[Place]
    values: list[float] = field(default_factory=list)  # of the first batches

    @property
    def place(self) -> Place:
        return next((place for place in self.stack if place.whose != "foundation"), self.stack[0])


@dataclass(frozen=True)
class Replay:
    parts: list[Part]
    is_found: bool  # If not, no item had the value, and this is the first one.


@dataclass(frozen=True)
class Fault:
    """The loss was about to get a value that it cannot take, or has refused a shape or a type."""

    kind: Literal["value", "shape", "type"]
    loss: Loss
    values: list[tuple[float, int]]  # the bad ones with their counts, the commonest first
    present: list[float]  # the good ones too
    time: float
    loader: Literal["none", "iterable", "map"]
    pictures: list[str]  # the last files that Pillow has opened in this process
    is_in_batch: bool | None = None  # as the loader gave it
    replay: Replay | None = None


@dataclass(frozen=True)
class Seen:
    """The good labels of one process."""

    batches: int
    losses: dict[str, Loss]
    highest: float


@dataclass(frozen=True)
class CocoFile:
    path: str
    ids: list[Any]


class Facts:
    """Each kind is read when it is first asked for."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def has(self, kind: str) -> bool:
        return any(self.folder.glob(f"{kind}-*.json"))

    def _read(self, kind: str, record: type[Kind]) -> list[Kind]:
        files = sorted(self.folder.glob(f"{kind}-*.json"))
        last = {path.name.partition(".")[0]: path for path in files}
        paths = sorted(last.values(), key=os.path.getmtime)
        return [msgspec.convert(json.loads(path.read_bytes()), record) for path in paths]

    @cached_property
    def fault(self) -> Fault | None:
        """Several processes may meet the same one. The first that has traced it counts."""
        faults = self._read("fault", Fault)
        return min(faults, key=lambda fault: (fault.replay is None, fault.time), default=None)

    @cached_property
    def seen(self) -> list[Seen]:
        return self._read("seen", Seen)

    @cached_property
    def first_batches(self) -> list[list[Part]]:
        return self._read("items", list[Part])

    @cached_property
    def handovers(self) -> list[Part]:
        """The first batch's masks as they left the loader, and then as a loss got them."""
        return self._read("handover", Part)

    @cached_property
    def coco_files(self) -> list[CocoFile]:
        return self._read("coco", CocoFile)

    @cached_property
    def crashes(self) -> list[str]:
        return self._read("crash", str)

    @cached_property
    def troubles(self) -> list[str]:
        """The probe's own errors."""
        return self._read("trouble", str)

    @property
    def losses(self) -> list[Loss]:
        return [loss for seen in self.seen for loss in seen.losses.values()]

    @property
    def batches(self) -> int:
        return max((seen.batches for seen in self.seen), default=0)

    @property
    def is_past_the_start(self) -> bool:
        return self.batches >= FIRST_BATCHES

"""Every format, with its reader and its writer."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from maskconv.formats import coco, coco_out, index, labelme, labelme_out, rgb
from maskconv.job import Item, Job, Log, Product, Sample


class Format(NamedTuple):
    read: Callable[[Item, Job, Log], Sample]
    write: Callable[[Sample, Job, Log], Product]
    suffix: str | None  # of the file written for each item; None if all share one file


FORMATS = {
    "rgb": Format(rgb.read, rgb.write, ".png"),
    "index": Format(index.read, index.write, ".png"),
    "ids": Format(index.read_ids, index.write_ids, ".png"),
    "labelme": Format(labelme.read, labelme_out.write, ".json"),
    "coco": Format(coco.read, coco_out.write, None),
}

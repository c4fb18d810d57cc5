"""RF-DETR's folder: each split's photos, with their COCO file among them."""

from __future__ import annotations

import posixpath
from dataclasses import replace

from maskconv.dataset.items import Dataset
from maskconv.formats.coco.writer import document
from maskconv.formats.writer import Converted, Done, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.model import to_type
from maskconv.trainers.export import Export, full_path
from maskconv.trainers.rfdetr.folder import ANNOTATIONS


def _writer(coco: Writer) -> Writer:
    layout, photos = Layout(photo="{split}/{key}"), PhotoNeeds(suffixes=(".png", ".jpg", ".bmp"))
    return replace(coco, layout=layout, photos=photos, documents=_documents, finish=_finish)


def _documents(_: Dataset, writing: Writing) -> list[str]:
    return [f"{split}/{ANNOTATIONS}" for split in writing.splits]


def _named_from_its_split(one: Done) -> Done:
    name = posixpath.relpath(one.destination.copy, one.destination.split)
    return one._replace(destination=one.destination._replace(photo_name=name))


def _finish(converted: Converted, writing: Writing) -> Finished:
    converted = converted._replace(done=list(map(_named_from_its_split, converted.done)))
    return Finished(
        {f"{s}/{ANNOTATIONS}": document(converted.of_split(s), writing) for s in writing.splits}
    )


def _start(writing: Writing) -> list[str]:
    return [
        "To train, run this in Python:",
        to_type("from rfdetr import RFDETRSegNano"),
        to_type(f"RFDETRSegNano().train(dataset_dir={full_path(writing)!r})"),
    ]


EXPORT = Export(
    format="coco",
    writer=_writer,
    entry=f"train/{ANNOTATIONS}",
    start=_start,
    keywords={"remap_ids": True},  # Up to version 1.4.3, each id is the number of its class.
    split_names={"val": "valid"},
)

"""Ultralytics' folder: photos, data.yaml, and either polygons or semantic masks."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from maskconv.formats.writer import Converted, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.formats.yolo.writer import DATA_FILE, data_file, document_names
from maskconv.trainers.export import Export, full_path, typed

_PHOTOS = PhotoNeeds(suffixes=(".png", ".jpg", ".bmp", ".webp"))


def _polygon_writer(yolo: Writer) -> Writer:
    return replace(yolo, photos=_PHOTOS)


def _mask_writer(masks: Writer) -> Writer:
    layout = Layout(label="masks/{split}/{key}", photo="images/{split}/{key}")
    return replace(
        masks,
        layout=layout,
        photos=_PHOTOS,
        documents=document_names,
        finish=_finish,
        caches=("masks/{split}.cache",),
    )


def _finish(_: Converted, writing: Writing) -> Finished:
    names = [row.name for row in writing.classes.by_index]
    return Finished({DATA_FILE: [data_file(writing.splits, names, masks_dir="masks")]})


def _start(task: str, model: str, writing: Writing) -> list[str]:
    data = full_path(writing, DATA_FILE)
    return ["To train, run:", typed("yolo", task, "train", f"data={data}", f"model={model}")]


_export = partial(Export, entry=DATA_FILE, opens_any_letters=True)
POLYGONS = _export(
    format="yolo", writer=_polygon_writer, start=partial(_start, "segment", "yolo11n-seg.pt")
)
MASKS = _export(
    format="index", writer=_mask_writer, start=partial(_start, "semantic", "yolo26n-sem.pt")
)

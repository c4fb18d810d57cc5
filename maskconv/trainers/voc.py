"""The VOC layout, which torchvision and the bubbliiiing repositories read. It has no config."""

from __future__ import annotations

import os
from dataclasses import replace

from maskconv.dataset.items import Dataset
from maskconv.files.listing import join, stem
from maskconv.formats.writer import Converted, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.messages import printable
from maskconv.model import LabelError, to_type
from maskconv.palette.loading import load_classes, saved_palette
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.rules.expectation import Loader
from maskconv.trainers.config import MISSING_DATA, Config
from maskconv.trainers.export import Export, full_path, text_file
from maskconv.trainers.lists import read_list, voc_list
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import Symptom

_ENTRY = "VOCdevkit/VOC2007"
_CLASS_NAMES = "class_names.txt"
_CHECK = ("maskconv check --config VOCdevkit/VOC2007",)
_SYMPTOMS = (
    Symptom(
        r"Dataset not found or corrupted",
        "torchvision cannot find the dataset's folder",
        "For VOCSegmentation, `root` is the folder that holds VOCdevkit, and `year` must match the "
        'folder inside it. The default is "2012", and `maskconv convert --for voc` writes "2007".',
        _CHECK,
    ),
    Symptom(
        r"数据集过小",
        "A split has fewer photos than one batch",
        "The bubbliiiing repositories need a full batch in both train.txt and val.txt. Lower the "
        "batch sizes in train.py, or list more photos.",
        _CHECK,
    ),
)


def _read_folder(config: Config, folder: str) -> None:
    config.expect(loader=Loader(rotates=False, decoder="pillow"), ignore_index=DEFAULT_IGNORE)
    if path := saved_palette(folder):
        try:
            classes = load_classes(path, config.encoding)
            config.expect(mask_classes=classes, palette_path=path, num_classes=len(classes))
        except LabelError as error:
            config.findings += error.findings
    config.not_checked.append("num_classes and the batch size in the training script")
    data = join(folder, _ENTRY)
    for split in ("train", "val"):
        if os.path.isfile(path := voc_list(data, split)):
            for entry in read_list(config, path, data, voc=True):
                config.add_mask(*entry, split)
        else:
            hint = "Create it, with a photo's name without .jpg on each line."
            config.findings.append(MISSING_DATA.at(path, "does not exist", hint))


def _writer(masks: Writer) -> Writer:
    layout = Layout(_ENTRY + "/SegmentationClass/{key}", _ENTRY + "/JPEGImages/{key}")
    photos = PhotoNeeds(suffixes=(".jpg",))
    return replace(masks, layout=layout, photos=photos, documents=_documents, finish=_finish)


def _lists(writing: Writing) -> dict[str, tuple[str, ...]]:
    """Each list file, with the splits that it names."""
    lists = {split: (split,) for split in writing.splits} | {"trainval": ("train", "val")}
    return {f"{_ENTRY}/ImageSets/Segmentation/{name}.txt": own for name, own in lists.items()}


def _documents(_: Dataset, writing: Writing) -> list[str]:
    return [_CLASS_NAMES, *_lists(writing)]


def _finish(converted: Converted, writing: Writing) -> Finished:
    documents = {
        path: text_file(
            stem(result.destination.copy).rpartition("/")[2]
            for result in converted.done
            if result.destination.split in splits
        )
        for path, splits in _lists(writing).items()
    }
    documents[_CLASS_NAMES] = text_file(printable(row.name) for row in writing.classes.by_index)
    return Finished(documents)


def _start(writing: Writing) -> list[str]:
    return [
        "With torchvision, open the folder like this, and give the loss ignore_index=255:",
        to_type(f"VOCSegmentation({full_path(writing)!r}, year='2007', image_set='train')"),
        "With a bubbliiiing repository, set these two values in train.py:",
        to_type(f"num_classes = {len(writing.classes)}"),
        to_type(f"VOCdevkit_path = {full_path(writing, 'VOCdevkit')!r}"),
    ]


SUPPORT = TrainerSupport(
    recognizes=lambda _: False,
    read=lambda *_: None,
    symptoms=_SYMPTOMS,
    exports=(Export(format="index", writer=_writer, entry=_ENTRY, start=_start),),
    read_folder=_read_folder,
)

"""List files, which name the outputs of each split."""

from __future__ import annotations

import os

from maskconv.dataset.items import Dataset
from maskconv.files.listing import relative
from maskconv.formats.writer import Converted, Done, Finished, Writing


def list_names(_: Dataset, writing: Writing) -> list[str]:
    return [f"{split or 'all'}.txt" for split in _listed_splits(writing)]


def _listed_splits(writing: Writing) -> list[str | None]:
    """None stands for all of them."""
    has_all = writing.has_photos and (writing.lists_all or not writing.splits)
    return [*writing.splits, None] if has_all else [*writing.splits]


def split_list_names(_: Dataset, writing: Writing) -> list[str]:
    return [f"{name}.txt" for name in writing.splits]


def lists_with_photos(converted: Converted, writing: Writing) -> Finished:
    """Lines of `photo label`, relative to the output folder, which is PaddleSeg's dataset_root."""
    if not writing.has_photos:
        return lists_of_labels(converted, writing)

    def paths(one: Done) -> list[str]:
        return [relative(one.destination.photo or "", writing.out), *one.destination.files]

    converted = _with_photos(converted, writing)
    has_spaces = any(" " in path for one in converted.done for path in paths(one))
    separator, note = " ", f"For PaddleSeg, set dataset_root: {writing.out}"
    if has_spaces:
        separator, note = "\t", note + ', and separator: "\\t", as some names hold spaces'
    documents = {
        f"{split or 'all'}.txt": [
            _line(separator.join(paths(one))) for one in converted.of_split(split)
        ]
        for split in _listed_splits(writing)
    }
    return Finished(documents, [f"{note}."])


def lists_of_labels(converted: Converted, writing: Writing) -> Finished:
    converted = _with_photos(converted, writing)
    return Finished(
        {
            f"{split}.txt": [_line(one.destination.files[0]) for one in converted.of_split(split)]
            for split in writing.splits
        }
    )


def _with_photos(converted: Converted, writing: Writing) -> Converted:
    """Where photos are given, a label without one cannot be trained on."""
    if not writing.has_photos or writing.copies_photos:
        return converted
    return converted._replace(done=[one for one in converted.done if one.item.photo.is_given])


def _line(text: str) -> bytes:
    return os.fsencode(text) + b"\n"

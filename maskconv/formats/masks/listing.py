"""Listing masks. Which of a folder's images they are is settled before."""

from __future__ import annotations

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset
from maskconv.files.listing import MASK_SUFFIXES, with_suffix
from maskconv.formats.reading import Request
from maskconv.runner.mapping import Runner


def open_dataset(folder: Folder, _: Request, __: Runner) -> Dataset:
    names = with_suffix(folder.names, MASK_SUFFIXES)
    return Dataset(folder.root, folder.items(names))

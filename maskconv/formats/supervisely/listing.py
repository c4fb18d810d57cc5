"""Finding a Supervisely project's label files, its photos and its classes."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from msgspec import Struct

from maskconv.dataset.folders import Folder, key_for
from maskconv.dataset.items import Dataset
from maskconv.dataset.photos import recorded_photo
from maskconv.files.json_text import member
from maskconv.files.listing import stem
from maskconv.formats.format import Candidate, Claim, FoundPalette
from maskconv.formats.label_files import Survey, survey_files
from maskconv.formats.own_tables import palette_of_tables
from maskconv.formats.reading import Request
from maskconv.options import Decoding
from maskconv.palette.loading import load_classes
from maskconv.runner.mapping import Runner

_TABLE = "meta.json"
_MASK_FOLDERS = ("masks_machine", "masks_human", "masks_instances")


class _Labeled(Struct, rename="camel"):
    class_title: Any = ""


def claim(folder: Folder, _: Decoding) -> Iterator[Claim]:
    """The masks that Supervisely can export with a project are drawn from its `ann` files."""
    homes = {name[:-3] for name in folder.tree if posixpath.basename(name) == "ann"}
    projects = {posixpath.join(posixpath.dirname(home.rstrip("/")), "") for home in homes}
    if not homes or not any(f"{top}{_TABLE}" in folder.tree.get(top[:-1], ()) for top in projects):
        return
    names = [n for home in sorted(homes) for n in folder.tree[f"{home}ann"] if n.endswith(".json")]
    masks = tuple(
        f"{home}{name}/" for home in homes for name in (*_MASK_FOLDERS, "img_info", "meta")
    )
    tables = [n for top in projects for n in folder.tree.get(top[:-1], ()) if n.endswith(".json")]
    if names:
        yield Claim(names, others=[*tables, *(n for n in folder.names if n.startswith(masks))])


def recognize(file: Candidate) -> bool:
    return isinstance(file.json, dict) and file.json.keys() >= {"size", "objects"}


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    names = [name for name in folder.candidates((".json",)) if posixpath.basename(name) != _TABLE]
    items = [item._replace(key=_key(item.key)) for item in folder.items(names)]
    dataset = survey_files(folder.root, items, _survey, "a Supervisely file", request, runner)
    homes = dict.fromkeys(os.path.dirname(item.path) for item in dataset.items)
    return replace(dataset, other_files=list(dict.fromkeys(filter(None, map(table_for, homes)))))


def _key(name: str) -> str:
    *folders, photo = name.split("/")
    return "/".join([*(folders[:-1] if folders[-1:] == ["ann"] else folders), key_for(photo)])


def table_for(home: str) -> str | None:
    places = (os.path.normpath(os.path.join(home, *[os.pardir] * up, _TABLE)) for up in (2, 1, 0))
    return next(filter(os.path.isfile, places), None)


def _survey(file: Candidate) -> Survey | None:
    top = file.json
    if not isinstance(top, dict) or not recognize(file):
        return None
    objects = member(top, "objects", list[_Labeled], file.path) or ()
    photo = recorded_photo(f"../img/{stem(os.path.basename(file.path))}")
    return Survey([str(one.class_title) for one in objects], photo)


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    encoding = request.decoding.encoding
    tables = {path: load_classes(path, encoding).rows for path in dataset.other_files}
    return palette_of_tables(tables, dataset, request, runner)

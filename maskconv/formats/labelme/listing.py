"""Finding labelme files, their labels and their photos."""

from __future__ import annotations

from msgspec import Struct

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Photo
from maskconv.dataset.photos import recorded_photo
from maskconv.files.json_text import member
from maskconv.formats.format import Candidate
from maskconv.formats.label_files import Survey, survey_files
from maskconv.formats.reading import Request
from maskconv.runner.mapping import Runner


class _Labeled(Struct):
    label: str | int = ""


def recognize(file: Candidate) -> bool:
    top = file.json
    return isinstance(top, dict) and bool(top.keys() & {"shapes", "imagePath", "imageData"})


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    items = folder.items(folder.candidates((".json",)))
    return survey_files(folder.root, items, _survey, "a labelme file", request, runner)


def _survey(file: Candidate) -> Survey | None:
    top = file.json
    if not isinstance(top, dict) or not recognize(file):
        return None
    name = member(top, "imagePath", str, file.path) or ""
    photo = Photo() if name.lower().endswith(".json") else recorded_photo(name)
    shapes = member(top, "shapes", list[_Labeled], file.path) or ()
    return Survey([str(shape.label) for shape in shapes], photo)

"""Finding YOLO's label files, and the photos that give them their size."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.splits import split_named
from maskconv.files.listing import IMAGE_SUFFIXES, join, stem, with_suffix
from maskconv.formats.format import Candidate, FoundPalette
from maskconv.formats.label_files import skipped
from maskconv.formats.reading import Request
from maskconv.formats.yolo.names import LISTS_OF_NAMES, Names, find_names, names_in_project
from maskconv.formats.yolo.rows import BOX_WORDS, class_number, score_in
from maskconv.messages import count
from maskconv.model import Finding, LabelError, Rule
from maskconv.palette.classes import from_rows
from maskconv.palette.derived import with_background
from maskconv.palette.rows import Row, fold, is_background
from maskconv.rules.labels import require_known, require_one_class_each
from maskconv.rules.photos import missing_photo
from maskconv.runner.mapping import Runner

NOT_YOLO_POLYGONS = Rule(
    "not-yolo-polygons",
    "error",
    "A YOLO dataset holds boxes or poses, not outlines. They do not say which pixels belong to an "
    "object, so they make no mask and train no segmentation model.",
)

UNNAMED = "yolo_"  # Not `class_`, whose number is the index, and so one higher.

_FRACTIONS = re.compile(r"\s*\d+(\.0*)?(?=.*\.)([ \t]+-?[01]?(\.\d*)?(?<=[\d.])(e-?\d+)?){4,}\s*$")
_NUMBERS = re.compile(r"\s*\d+(\.0*)?([ \t,;]+[-+\d.e]+){4}")


class Content(NamedTuple):
    names: tuple[str, ...] | None = None  # of the classes, if the dataset has them
    has_file: bool = True  # A photo without a file shows only background.
    has_scores: bool = False  # Each row ends with the model's confidence.


class _Survey(NamedTuple):
    is_yolo: bool = False
    is_empty: bool = False
    classes: Sequence[int] = ()
    boxes: int = 0
    has_scores: bool = True


def recognize(file: Candidate) -> bool:
    first = file.text.lstrip().partition("\n")[0]
    in_labels = "labels" in os.path.abspath(file.path).split(os.sep)[-3:-1]
    return bool(_FRACTIONS.match(first) or (in_labels and _NUMBERS.match(first)))


def lacks_outlines(file: Candidate) -> bool:
    survey = _survey(file.encoding, file.path)
    return survey.boxes >= len(survey.classes)


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    encoding = request.decoding.encoding
    texts = folder.candidates((".txt",))
    texts = [name for name in texts if posixpath.basename(name).casefold() not in LISTS_OF_NAMES]
    paths = [join(folder.root, name) for name in texts]
    surveys = dict(zip(texts, runner.map(_survey, encoding, paths, "reading"), strict=True))
    homes = {
        posixpath.dirname(name)
        for name, survey_of_file in surveys.items()
        if survey_of_file.is_yolo
    }
    photos = _Photos(folder.root)
    chosen: list[str] = []
    findings: list[Finding] = []
    for name, survey in surveys.items():
        is_at_home = posixpath.dirname(name) in homes or "labels" in name.split("/")[:-1]
        if survey.is_yolo or photos.of(name) or (survey.is_empty and is_at_home):
            chosen.append(name)
        elif is_at_home:
            findings.append(skipped(join(folder.root, name), "a YOLO label file"))
    if not homes and not any(surveys[name].is_empty for name in chosen):
        return Dataset(folder.root, [])

    above = posixpath.commonpath([posixpath.dirname(name) for name in chosen])
    names = find_names(join(folder.root, above).rstrip(os.sep), encoding)
    names = names or names_in_project(folder.root, above, encoding)
    # One such row may have been cut short. All rows of all files have not.
    has_scores = request.is_prediction and all(surveys[name].has_scores for name in chosen)
    if refusal := _refusal(folder.path, [surveys[name] for name in chosen], names):
        return Dataset(folder.root, [], [refusal], unreadable=[folder.path])
    content = Content(names.names if names else None, has_scores=has_scores)
    items = []
    for name in chosen:
        own = photos.of(name)
        items.append(_item(folder.root, name, own, content))
        if own[1:] and not folder.images:
            place = os.path.dirname(own[0])
            several = list(map(os.path.basename, own))
            findings.append(missing_photo(items[-1].path, "", place, several, as_warning=True))
    without_file = list(_background_photos(folder, chosen, content._replace(has_file=False)))
    notes = []
    if without_file:
        number = count(len(without_file), "photo")
        notes.append(f"YOLO reads {number} without a label file as background.")
    numbers = {join(folder.root, name): surveys[name].classes for name in chosen}
    return Dataset(
        folder.root,
        sorted([*items, *without_file], key=lambda item: item.key),
        findings,
        notes,
        other_files=[names.path] if names else [],
        label_uses=_label_uses(numbers, names),
        content=names,
        is_nameless=names is None,
        blank=Item(folder.path, content=content._replace(has_file=False)),
    )


def _survey(encoding: str, path: str) -> _Survey:
    file = Candidate(path, encoding)
    try:
        rows = [words for line in file.text.split("\n") if (words := line.split(None, BOX_WORDS))]
    except LabelError:  # If it has a photo, the reader reports it.
        return _Survey()
    numbers = [number for words in rows if (number := class_number(words[0])) is not None]
    has_scores = all(map(_ends_with_score, rows))
    boxes = sum(len(words) == BOX_WORDS or _is_box_with_score(words) for words in rows)
    return _Survey(recognize(file), not rows, numbers, boxes, has_scores)


def _ends_with_score(start: list[str]) -> bool:
    """`start` has a row's first words, and then the rest of it."""
    words = " ".join(start).split()
    return len(words) % 2 == 0 and score_in(words[-1]) is not None


def _is_box_with_score(start: list[str]) -> bool:
    return len(start) == BOX_WORDS + 1 and score_in(start[-1]) is not None


class _Photos:
    """Where Ultralytics looks: in `images` for a file in `labels`, or else beside it."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._by_stem = cache(self._list)

    def of(self, name: str) -> list[str]:
        inner, base = posixpath.split(name)
        return self._by_stem(inner).get(stem(base), [])

    def _list(self, inner: str) -> dict[str, list[str]]:
        own = join(self._root, inner)
        mirrored = _swapped(os.path.abspath(own).split(os.sep), "labels", "images")
        folder = os.sep.join(mirrored) if mirrored and os.path.isdir(os.sep.join(mirrored)) else own
        if folder != own and not os.path.isabs(own):
            folder = os.path.relpath(folder)
        found: dict[str, list[str]] = {}
        for photo in sorted(with_suffix(os.listdir(folder or "."), IMAGE_SUFFIXES)):
            found.setdefault(stem(photo), []).append(os.path.join(folder, photo))
        return found


def _swapped(folders: list[str], old: str, *new: str) -> list[str] | None:
    """With the last folder of that name replaced, or left out."""
    if old not in folders:
        return None
    at = len(folders) - 1 - folders[::-1].index(old)
    return [*folders[:at], *new, *folders[at + 1 :]]


def _item(root: str, name: str, photos: Sequence[str], content: Content) -> Item:
    *folders, base = stem(name).split("/")
    folders = _swapped(folders, "labels") or [folder for folder in folders if folder != "labels"]
    split = next(filter(None, map(split_named, reversed(folders))), None)
    photo = Photo(path=photos[0]) if len(photos) == 1 else Photo()
    return Item(join(root, name), "/".join([*folders, base]), photo, split, content=content)


def _background_photos(folder: Folder, labels: Sequence[str], content: Content) -> Iterator[Item]:
    homes = set(map(posixpath.dirname, labels))
    seen = set(labels)
    for photo in with_suffix(folder.names, IMAGE_SUFFIXES):
        *folders, base = stem(photo).split("/")
        home = "/".join(_swapped(folders, "images", "labels") or ["/"])
        name = f"{home}/{base}.txt"
        if home in homes and name not in seen and not os.path.exists(join(folder.root, name)):
            seen.add(name)
            yield _item(folder.root, name, [join(folder.root, photo)], content)


def _refusal(path: str, surveys: Sequence[_Survey], names: Names | None) -> Finding | None:
    boxes = sum(survey.boxes for survey in surveys)
    hint = "Export the labels with their outlines, in the segmentation format."
    if names and names.has_keypoints:
        return NOT_YOLO_POLYGONS.at(path, f"holds YOLO poses: {names.path} has `kpt_shape`", hint)
    if boxes and boxes >= sum(len(survey.classes) for survey in surveys):
        return NOT_YOLO_POLYGONS.at(path, "holds YOLO boxes: each row has five numbers", hint)
    return None


def _label_uses(numbers: dict[str, Sequence[int]], names: Names | None) -> dict[str, list[str]]:
    """In the order of the classes' numbers."""
    last = max((number for own in numbers.values() for number in own), default=0)
    labels = names.names if names else [f"{UNNAMED}{number}" for number in range(last + 1)]
    uses: dict[str, list[str]] = {label: [] for label in labels}
    for path, own in numbers.items():
        for number in own:
            if number < len(labels):
                uses[labels[number]].append(path)
    return uses


def palette(dataset: Dataset, request: Request, _: Runner) -> FoundPalette:
    labels = list(dataset.label_uses)
    dropped = set(map(fold, request.labels.drop))
    require_known(request.labels.drop, dataset.label_uses)
    require_one_class_each(request.labels.drop, labels)
    rows = with_background([Row(label) for label in labels if fold(label) not in dropped])
    notes = []
    if any(map(is_background, labels)):
        notes.append("YOLO's class for the background gets index 0, and the others follow it.")
    names: Names | None = dataset.content
    return FoundPalette(from_rows(rows), notes=notes, path=names.path if names else None)

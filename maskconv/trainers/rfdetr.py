"""RF-DETR: its folder, which is also its only config, and its error messages."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace

from msgspec import UNSET, structs

from maskconv.dataset.items import Dataset
from maskconv.files.json_text import plain
from maskconv.files.listing import common_folder, join
from maskconv.formats.coco import categories, structure
from maskconv.formats.coco.file import CocoFile
from maskconv.formats.coco.listing import files_of
from maskconv.formats.coco.writer import document
from maskconv.formats.review import Counted, Review
from maskconv.formats.writer import Converted, Done, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.messages import some
from maskconv.model import Finding, has_error, to_type
from maskconv.rules import classes as spread
from maskconv.rules.expectation import Loader
from maskconv.trainers import frameworks
from maskconv.trainers.config import MISSING_DATA, Config, LabelFile
from maskconv.trainers.export import Export, full_path
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import Symptom

# RF-DETR's messages.

_CHECK = ("maskconv check --config DATASET/train/_annotations.coco.json",)

SYMPTOMS = (
    Symptom(
        r"Unknown category_id",
        "An annotation has a category_id that RF-DETR has no class for",
        "RF-DETR takes its classes from the training file, for every split. Most likely the "
        "splits were exported separately, and have other ids. It also leaves out a category that "
        "is another's supercategory and has no annotation in the training file.",
        _CHECK,
    ),
    Symptom(
        r"Could not (?:detect dataset format|find class names) in"
        r"|No such file or directory: \S{0,300}_annotations\.coco\.json",
        "RF-DETR cannot find its annotation files",
        "dataset_dir must hold the folders train and valid, each with its photos and a file "
        "_annotations.coco.json. The name `val` does not work. Up to version 1.4.3 it also reads "
        "a folder named test. `maskconv convert --for rfdetr` writes this layout.",
        _CHECK,
    ),
)
LOOKUP_REMARK = (
    "Up to version 1.4.3, RF-DETR uses each category id as a class number, so the ids must count "
    "up from 0. Upgrade it, or use `maskconv convert --for rfdetr`."
)


# A folder of COCO files as RF-DETR reads it. Its classes are those of the training file.

ANNOTATIONS = "_annotations.coco.json"

# The format's own findings of these rules assume another loader.
_JUDGED_ANEW = (
    categories.SPLITS_DIFFER.name,
    categories.UNUSED_CATEGORY.name,
    structure.DROPPED_ANNOTATION.name,
    spread.CLASS_MISSING_FROM_SPLIT.name,
)


def read_folder(config: Config, folder: str) -> None:
    config.expect(loader=Loader(rotates=True, decoder="pillow", by_position=True, sorts_ids=True))
    config.reviews["coco"] = _review
    for split, name in (("train", "train"), ("val", "valid"), ("test", "test")):
        home = join(folder, name)
        if os.path.isfile(path := join(home, ANNOTATIONS)):
            config.label_files.append(LabelFile("coco", path, split, home, "`file_name`"))
        elif split == "val":
            hint = "Put the validation photos there, with their COCO file."
            if os.path.isfile(join(folder, f"val/{ANNOTATIONS}")):
                hint = "Rename the folder val to valid."
            config.findings.append(MISSING_DATA.at(path, "does not exist", hint))
    config.not_checked.append("the model, and what your code passes to it")


def _review(counted: Counted, review: Review) -> Review:
    files = files_of(counted.dataset)
    if not files or _split_of(files[0]) != "train":
        return review  # The training file has an error.
    left_out = _parents(files[0])
    files = [_as_loaded(file, left_out) for file in files]
    findings = [_softened(f, files) for f in review.findings if not _is_judged_anew(f)]
    for file in files:
        findings += categories.check_repeats(file)
        if file.heads or _split_of(file) != "test":
            findings += structure.check_dropped(file, loads_crowds=False)
        findings += (replace(f, severity="warning") for f in structure.check_has_masks(file))
    findings += (finding for file in files[1:] for finding in _check_ids(file, files[0]))
    findings += categories.check_unused(files)

    listed = sorted(files[0].categories, key=lambda category: category.id)
    indices = ((review.palette.index_of(category.label), category.id) for category in listed)
    ids = {index: number for index, number in indices if index is not None and index >= 0}
    rows = counted.counts.class_stats(review.palette, ids)
    if not has_error(findings):
        present = counted.counts.present_by_split(review.palette, ids)
        findings += spread.check_splits(rows, present, common_folder(f.path for f in files))
    return Review(findings, rows, len({category.id for category in listed}), review.palette)


def _is_judged_anew(finding: Finding) -> bool:
    is_twin = (finding.rule, finding.severity) == (structure.REPEATED_CATEGORY.name, "warning")
    return is_twin or finding.rule in _JUDGED_ANEW


def _split_of(file: CocoFile) -> str:
    return os.path.basename(os.path.dirname(os.path.abspath(file.path)))


def _parents(train: CocoFile) -> set[int]:
    """The unused categories that are another's supercategory, as Roboflow's first one is."""
    entries = plain({"": train.top["categories"]}, train.path)[""]
    above = {
        entry["supercategory"]
        for entry in entries
        if isinstance(entry.get("supercategory"), str)
        and entry["supercategory"] not in ("", "none", "null", entry.get("name"))
    }
    unused = {c.id for c in train.categories if c.label in above and c.id not in train.used_ids}
    return set() if len(unused) == len(train.categories) else unused


def _as_loaded(file: CocoFile, left_out: set[int]) -> CocoFile:
    """RF-DETR does not look at `ignore`."""
    heads = [structs.replace(head, ignore=None) if head.ignore else head for head in file.heads]
    kept = [category for category in file.categories if category.id not in left_out]
    return replace(file, heads=heads, categories=kept)


def _softened(finding: Finding, files: list[CocoFile]) -> Finding:
    """Its loader does without `iscrowd`, though other programs do not."""
    if finding.rule != structure.MISSING_KEY.name:
        return finding
    heads = (head for file in files if file.path == finding.path for head in file.heads)
    if any(UNSET in (head.id, head.area) or not len(head.bbox) for head in heads):
        return finding
    return replace(finding, severity="warning")


def _check_ids(file: CocoFile, train: CocoFile) -> Iterator[Finding]:
    """Every split's ids are looked up in the training file, and its own names are never read."""
    known: dict[object, str] = {category.id: category.label for category in train.categories}
    used = {key: name for key, name in file.names.items() if name and key in file.used_ids}
    wrong = [
        f"id {key} is {name!r} here, but {repr(known[key]) if key in known else 'no class'}"
        for key, name in used.items()
        if known.get(key) != name
    ]
    if wrong:
        message = f"{some(wrong, 1)} in {train.path}"
        hint = (
            "Give each name the same id in every split, in `categories` and in the annotations. "
            "A category that is another's supercategory is a class only if training uses it."
        )
        yield categories.SPLITS_DIFFER.at(file.path, message, hint, "categories")


# RF-DETR's folder: each split's photos, with their COCO file among them.


def _writer(coco: Writer) -> Writer:
    layout = Layout(photo="{split}/{key}")
    photos = PhotoNeeds(suffixes=(".png", ".jpg", ".bmp"))
    return replace(coco, layout=layout, photos=photos, documents=_documents, finish=_finish)


def _documents(_: Dataset, writing: Writing) -> list[str]:
    return [f"{split}/{ANNOTATIONS}" for split in writing.splits]


def _named_from_its_split(done: Done) -> Done:
    name = posixpath.relpath(done.destination.copy, done.destination.split)
    return done._replace(destination=done.destination._replace(photo_name=name))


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


SUPPORT = TrainerSupport(
    recognizes=lambda _: False,
    read=lambda *_: None,
    symptoms=SYMPTOMS,
    remarks={frameworks.LOOKUP_OUT_OF_RANGE: LOOKUP_REMARK},
    exports=(EXPORT,),
    read_folder=read_folder,
)

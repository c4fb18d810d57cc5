"""Finding COCO files, and listing an item for each of their images."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from maskconv.dataset.folders import Folder, key_for
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.photos import recorded_photo
from maskconv.files.listing import join
from maskconv.formats.coco.categories import check_placeholder
from maskconv.formats.coco.file import CocoFile, Id, Share, as_id, load
from maskconv.formats.coco.results import dataset_of
from maskconv.formats.format import Candidate, Claim, FoundPalette
from maskconv.formats.label_files import skipped
from maskconv.formats.reading import Request
from maskconv.messages import count
from maskconv.model import Finding, LabelError, Rule
from maskconv.options import Decoding
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.rows import DEFAULT_IGNORE, fold
from maskconv.palette.tool_tables import Category, category_rows
from maskconv.rules.labels import require_one_class_each
from maskconv.runner.mapping import Runner

PARTIAL_PALETTE = Rule(
    "partial-palette",
    "warning",
    "A COCO file lists more categories than a uint8 mask can hold, so only those in use became "
    "classes. Another split would get other indices, unless it is given the saved palette.",
)

_RECORDS = re.compile(rb"\[\s*[{\]]")  # the start of a list of objects
_OF_AN_OBJECT = re.compile(rb'"(category_id|segmentation|segments_info|bbox|caption)"\s*:')


def files_of(dataset: Dataset) -> list[CocoFile]:
    files: list[CocoFile] = dataset.content
    return files


def recognize(file: Candidate) -> bool:
    top = file.json
    if isinstance(top, list):
        return is_results(file)
    members = [top[key] for key in ("images", "annotations") if key in top]
    if members and "categories" in top:
        return True
    # A trainer's settings have these keys for folders, and a dataset's index for facts on photos.
    if len(members) == 2:
        return any(map(_RECORDS.match, members))
    return any(map(_OF_AN_OBJECT.search, members))


def is_results(file: Candidate) -> bool:
    """`load` refuses such a file by its name."""
    first = bytes(file.json[0]) if isinstance(file.json, list) and file.json else b""
    return b'"image_id"' in first and _OF_AN_OBJECT.search(first) is not None


def claim(folder: Folder, _: Decoding) -> Iterator[Claim]:
    """COCO's own download has the poses and the captions of the same photos beside its objects."""

    def beside_instances(kind: str) -> list[str]:
        names = [name for name in folder.names if kind in name and name.endswith(".json")]
        twins = {name: name.replace(kind, "instances_") for name in names}
        return [name for name in names if os.path.isfile(join(folder.root, twins[name]))]

    if not folder.is_one_file:
        yield Claim(
            beside_instances("person_keypoints_"),
            is_spare=True,
            others=beside_instances("captions_"),
        )


def open_dataset(folder: Folder, request: Request, runner: Runner) -> Dataset:
    candidates = folder.items(folder.candidates((".json",)))
    runner.start_before_loading(candidate.path for candidate in candidates)
    files = []
    unreadable = []
    keys = {}
    findings: list[Finding] = []
    results = set()
    for candidate in candidates:
        found = Candidate(candidate.path, request.decoding.encoding)
        try:
            if not recognize(found):
                findings.append(skipped(candidate.path, "a COCO file"))
                continue
            if isinstance(found.json, list):
                if request.is_prediction and len(candidates) == 1:
                    return dataset_of(found.json, candidate.path, folder.root)
                results.add(candidate.path)
            files.append(load(found.json, candidate.path))
            keys[candidate.path] = candidate.key
        except LabelError as error:
            findings += error.findings
            unreadable.append(candidate.path)
    if files:  # A trainer has left its predictions beside the labels.
        unreadable = [path for path in unreadable if path not in results]
        findings = [
            skipped(f.path, "a file of labels") if f.path in results else f for f in findings
        ]
    items = []
    for file in files:
        # Given several files, each gets a folder of outputs.
        prefix = keys[file.path] + "/" if len(files) + len(unreadable) > 1 else ""
        items += _items(file, prefix)
    if request.purpose == "rewrite":  # It keeps every field, so the file's own findings decide.
        items = [item._replace(is_broken=False) for item in items]
    return Dataset(
        folder.root,
        items,
        findings,
        unreadable=unreadable,
        other_files=list(keys),
        label_uses={category.label: () for file in files for category in file.categories},
        content=files,
    )


def _items(file: CocoFile, prefix: str) -> list[Item]:
    """In the file's order."""
    shares: dict[Id, Share] = {}
    repeated = set()
    for image in file.images:
        if (key := as_id(image.id)) in shares:
            repeated.add(key)
        shares[key] = Share(image.size, [], [])
    for raw, head in zip(file.annotations, file.heads, strict=True):
        if share := shares.get(as_id(head.image_id)):
            share.annotations.append(raw)
            share.labels.append(file.label(head))
    items = []
    for position, image in enumerate(file.images):
        name = image.name
        key = as_id(image.id)
        share = shares[key]
        photo = recorded_photo(name)
        is_broken = key in repeated or None in share.labels or not name or not min(share.size)
        items.append(
            Item(
                file.path,
                prefix + key_for(photo.name or f"image_{key}"),
                photo,
                place=f"image {name}",
                content=share._replace(position=position),
                is_broken=is_broken,
            )
        )
    return items


def fingerprint(item: Item) -> bytes:
    share: Share = item.content
    return b"".join([repr((share.size, share.labels, item.is_broken)).encode(), *share.annotations])


def all_categories(files: Sequence[CocoFile]) -> list[Category]:
    """Where the splits disagree on a name's id, the first file decides."""
    by_name = {
        c.label: c for f in reversed(files) for c in sorted(f.categories, key=lambda c: c.id)
    }
    return list(by_name.values())


def classes_of_categories(categories: Iterable[Category], drop: Iterable[str] = ()) -> Classes:
    dropped = set(map(fold, drop))
    return from_rows(category_rows(c for c in categories if fold(c.label) not in dropped))


def palette(dataset: Dataset, request: Request, _: Runner) -> FoundPalette:
    files = files_of(dataset)
    drop = request.labels.drop
    categories = all_categories(files)
    require_one_class_each(drop, (category.label for category in categories))
    findings = []
    if len(categories) >= DEFAULT_IGNORE and request.purpose == "draw":
        used = {file.names.get(key) for file in files for key in file.used_ids}
        message = f"lists {count(len(categories), 'category')}; the {len(used)} in use are classes"
        hint = "Convert other splits with the saved palette.yml as --palette."
        findings.append(PARTIAL_PALETTE.at(files[0].path, message, hint))
        categories = [category for category in categories if category.label in used]
    if files and not request.checking:
        findings += check_placeholder(files, drop, rewrites=request.purpose == "rewrite")
    return FoundPalette(classes_of_categories(categories, drop), findings)

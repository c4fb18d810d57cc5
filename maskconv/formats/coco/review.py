"""Which rules about the structure of COCO files apply in a conversion, and which in `check`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskconv.dataset.items import Dataset
from maskconv.files.listing import common_folder
from maskconv.formats.coco import categories, structure
from maskconv.formats.coco.file import CocoFile
from maskconv.formats.coco.joined_fix import with_one_fix
from maskconv.formats.coco.listing import all_categories, files_of
from maskconv.formats.reading import Reading
from maskconv.formats.review import Counted, Review
from maskconv.messages import count
from maskconv.model import Finding, has_error
from maskconv.rules.classes import check_splits
from maskconv.rules.expectation import Expectation
from maskconv.rules.labels import require_known
from maskconv.rules.selection import scope
from maskconv.rules.shapes import NO_SEGMENTATION
from maskconv.runner.mapping import Runner


def inspect(dataset: Dataset, reading: Reading) -> Dataset:
    """A file of boxes gets one finding, in place of one for each image."""
    files, findings = files_of(dataset), list(dataset.findings)
    if files:
        require_known(reading.labels.drop, dataset.label_uses)
    of_boxes = set()
    for file in files:
        if reading.loader.masks == "required" and (found := list(structure.check_has_masks(file))):
            findings += found
            of_boxes.add(file.path)
        elif reading.purpose in ("draw", "objects"):
            findings += structure.check_references(file, reading.purpose)
            findings += [*structure.check_annotated(file), *categories.check_merged(file)]
    items = dataset.items
    if of_boxes and reading.checking:
        items = [
            item._replace(content=item.content._replace(is_among_boxes=item.path in of_boxes))
            for item in items
        ]
    elif of_boxes:
        items = [item for item in items if item.path not in of_boxes]
    return replace(dataset, items=items, findings=findings)


def review(counted: Counted, expected: Expectation, _: Runner) -> Review:
    files, counts, classes = files_of(counted.dataset), counted.counts, counted.reading.classes
    if not files:
        return Review(counted.findings, (), expected.num_classes, classes)
    loaded = [_sorted_by_id(file) for file in files] if expected.loader.sorts_ids else files
    findings = [f for f in _check_files(loaded, expected) if f.rule not in expected.skip]
    findings = with_one_fix([*findings, *counted.findings], files, expected.first_id or 0)
    boxes_only = counts.totals["boxes_without_mask"]
    if 0 < boxes_only < counts.objects.total() and expected.loader.masks == "optional":
        message = f"has {count(boxes_only, 'annotation')} without a mask, among others with one"
        hint = "That is fine for a box detector. To train on masks, outline them."
        findings.append(
            NO_SEGMENTATION.at(scope([f.path for f in files]), message, hint, as_warning=True)
        )

    listed = all_categories(files)
    by_name = {category.label: category.id for category in listed}
    order = sorted(listed, key=lambda category: category.id)
    if expected.loader.by_position:
        order = loaded[0].categories
    indices = ((classes.index_of(category.label), by_name[category.label]) for category in order)
    ids = {index: number for index, number in indices if index is not None and index >= 0}
    rows = counts.class_stats(classes, ids)
    if not has_error(findings):
        where = common_folder(file.path for file in files)
        findings += check_splits(rows, counts.present_by_split(classes, ids), where)
    return Review(findings, rows, max(len(file.categories) for file in files), classes)


def _sorted_by_id(file: CocoFile) -> CocoFile:
    return replace(file, categories=sorted(file.categories, key=lambda category: category.id))


def _check_files(files: Sequence[CocoFile], expected: Expectation) -> Iterator[Finding]:
    loader, number = expected.loader, expected.num_classes
    ids_are_asked_for = bool(number or expected.given_classes or expected.first_id is not None)
    for file in files:
        yield from structure.check_references(file, "check")
        yield from structure.check_loading(file, checking=True, loads_crowds=loader.loads_crowds)
        yield from categories.check_repeats(file)
        if loader.by_position:
            yield from structure.check_dropped(file, loads_crowds=loader.loads_crowds)
        else:
            yield from structure.check_annotated(file)
            yield from categories.check_dense(
                file, expected.first_id or 0, as_warning=not ids_are_asked_for
            )
        if number:
            yield from categories.check_count(file, number, expected.setting)
    yield from categories.check_unused(files)
    yield from categories.check_splits(files, ids_matter=not loader.by_position)
    if loader.by_position and number:
        yield from categories.check_spare(files[0], number, expected.setting)

"""The rules about the structure of COCO files, and one fix for all that a rewrite can correct."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskconv.dataset.items import Dataset
from maskconv.files.json_text import BAD_FIELD
from maskconv.files.listing import common_folder
from maskconv.formats.coco import categories, structure
from maskconv.formats.coco.categories import SPARSE_IDS, names_used_twice
from maskconv.formats.coco.file import CocoFile
from maskconv.formats.coco.listing import all_categories, files_of
from maskconv.formats.coco.reader import BAD_POLYGON, BAD_RLE
from maskconv.formats.coco.structure import ALL_CROWD, has_orphans
from maskconv.formats.reading import Reading
from maskconv.formats.review import Counted, Review
from maskconv.messages import count, some
from maskconv.model import Convert, Finding, Fix, Safety, has_error
from maskconv.palette.rows import is_object
from maskconv.rules.classes import check_splits
from maskconv.rules.expectation import Expectation
from maskconv.rules.labels import require_known
from maskconv.rules.selection import scope
from maskconv.rules.shapes import BAD_COORDINATE, NO_SEGMENTATION
from maskconv.runner.mapping import Runner


def inspect(dataset: Dataset, reading: Reading) -> Dataset:
    """A file of boxes gets one finding, in place of one for each image."""
    files = files_of(dataset)
    findings = list(dataset.findings)
    if files:
        require_known(reading.labels.drop, dataset.label_uses)
    of_boxes = set()
    for file in files:
        if reading.loader.masks == "required" and (found := list(structure.check_has_masks(file))):
            findings += found
            of_boxes.add(file.path)
        elif reading.purpose in ("draw", "objects"):
            findings += structure.check_references(
                file, reading.purpose, drops_unknown=reading.labels.unknown == "drop"
            )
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
    files = files_of(counted.dataset)
    counts = counted.counts
    classes = counted.reading.classes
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
    loader = expected.loader
    number = expected.num_classes
    ids_are_asked_for = bool(number or expected.given_classes or expected.first_id is not None)
    for file in files:
        yield from structure.check_references(file, "check")
        yield from structure.check_loading(file)
        if not loader.loads_crowds:
            yield from structure.check_crowds(file, checking=True)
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


_STOP_A_REWRITE = {rule.name for rule in (BAD_COORDINATE, BAD_FIELD, BAD_RLE)}


def with_one_fix(
    findings: Sequence[Finding], files: Sequence[CocoFile], first_id: int
) -> list[Finding]:
    """Each rule has attached the fix for its own fault. This joins those that share a file."""
    result = _with_renumbering_last(findings)
    numbers: dict[str, list[int]] = {file.path: [] for file in files}
    for number, finding in enumerate(result):
        if finding.correction:
            numbers[finding.path].append(number)
    faulty = [file for file in files if numbers[file.path]]
    renumbers = any(map(_renumbers, result))
    # Splits whose categories were rewritten apart would no longer agree.
    together = renumbers or any(map(_categories_change, faulty))
    broken = {finding.path for finding in findings if finding.rule in _STOP_A_REWRITE}
    for group in [files] if together else [[file] for file in faulty]:
        own = [number for file in group for number in numbers[file.path]]
        joined = _join([result[number] for number in own], group, broken, first_id)
        for number, finding in zip(own, joined, strict=True):
            result[number] = finding
    return result


def _with_renumbering_last(findings: Sequence[Finding]) -> list[Finding]:
    """Some trainers need the ids as they are, so no other fix changes them for a mere warning."""

    def is_optional(finding: Finding) -> bool:
        return (finding.rule, finding.severity) == (SPARSE_IDS.name, "warning")

    others = [finding for finding in findings if finding.correction and not is_optional(finding)]
    if not others or any(map(_renumbers, others)):
        return list(findings)
    note = "Fix the other findings first, then check again for a command."
    return [_with_fix(f, None, note) if is_optional(f) else f for f in findings]


def _join(
    findings: list[Finding],
    files: Sequence[CocoFile],
    broken: set[str],
    first_id: int,
) -> list[Finding]:
    if obstacle := next((text for file in files for text in _obstacles(file, broken)), None):
        note = f"No command is offered yet, because {obstacle}. Correct that, then check again."
        return [_with_fix(finding, None, note) for finding in findings]

    fix = _fix_for(findings, files, first_id)
    corrects = any(map(_mends, findings))
    crowded = [file.path for file in files if corrects and file.only_crowds]
    effects = " ".join(_side_effects(findings, files, crowded))
    joined = []
    for finding in findings:
        if crowded and finding.rule != ALL_CROWD.name:
            note = (
                f"--mend can do that, but it also sets `iscrowd` to 0 in {some(crowded)}, where "
                "every annotation is a crowd."
            )
            joined.append(_with_fix(finding, None, note))
        else:
            joined.append(_with_fix(finding, fix, effects))
    return joined


def _fix_for(findings: list[Finding], files: Sequence[CocoFile], first_id: int) -> Fix:
    renumbers = any(map(_renumbers, findings))
    rewrite = Convert(
        "coco",
        "coco",
        remap_ids=renumbers,
        first_id=first_id if renumbers else None,
        mend=any(map(_mends, findings)),
    )
    is_safe = all(finding.fix == "safe" for finding in findings)
    return Fix(rewrite, tuple(file.path for file in files), Safety.safe_if(is_safe))


def _obstacles(file: CocoFile, broken: set[str]) -> Iterator[str]:
    """Why a rewrite of this file would lose labels, or would not be written."""
    if has_orphans(file):
        yield f"some annotations in {file.path} have an image or category that is not listed"
    if lost := [repr(name) for name in file.used_names() if not is_object(name)]:
        yield f"it would leave out the annotations of {some(lost)}, unless that gets another name"
    if twice := names_used_twice(file):
        yield f"it would merge the categories that are named {some(map(repr, twice))}"
    if None in file.names.values() or len(file.image_ids) < len(file.images):
        yield f"an id in {file.path} stands for two things"
    if file.path in broken:
        yield f"{file.path} has an annotation that cannot be read"


def _side_effects(
    findings: list[Finding], files: Sequence[CocoFile], crowded: list[str]
) -> Iterator[str]:
    if any(finding.rule == BAD_POLYGON.name and finding.fix != "safe" for finding in findings):
        yield "The fix removes any polygon of under three points, which has no pixels."
    if crowded and len(files) > 1:
        yield f"The fix sets `iscrowd` to 0 in {some(crowded)}."
    listed = dict.fromkeys(category.label for file in files for category in file.categories)
    if removed := [repr(name) for name in listed if not is_object(name)]:
        yield f"The fix removes the unused category {some(removed)}."


def _categories_change(file: CocoFile) -> bool:
    ids = [c.id for c in file.categories]
    names = [c.label for c in file.categories]
    return ids != sorted(ids) or len(set(filter(is_object, names))) < len(names)


def _rewrite_of(finding: Finding) -> Convert:
    action = finding.correction and finding.correction.action
    return action if isinstance(action, Convert) else Convert("coco", "coco")


def _renumbers(finding: Finding) -> bool:
    return _rewrite_of(finding).remap_ids


def _mends(finding: Finding) -> bool:
    return _rewrite_of(finding).mend


def _with_fix(finding: Finding, fix: Fix | None, note: str) -> Finding:
    return replace(finding, remark=note, correction=fix)

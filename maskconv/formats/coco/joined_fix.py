"""One fix for all that rewriting can correct in COCO files, and none where it would lose labels.

A rewrite changes the whole file, so what it may do depends on every fault in that file.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskconv.files.json_text import BAD_FIELD
from maskconv.formats.coco.categories import SPARSE_IDS, names_used_twice
from maskconv.formats.coco.file import CocoFile
from maskconv.formats.coco.reader import BAD_POLYGON, BAD_RLE
from maskconv.formats.coco.structure import ALL_CROWD, has_orphans
from maskconv.messages import some
from maskconv.model import Convert, Finding, Fix, Safety
from maskconv.palette.rows import is_object
from maskconv.rules.shapes import BAD_COORDINATE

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
    ids, names = [c.id for c in file.categories], [c.label for c in file.categories]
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

"""One YOLO file as objects, and what `check` says about the whole dataset."""

from __future__ import annotations

import numpy as np

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Object, Sample
from maskconv.files.text import read_bytes, read_text
from maskconv.formats.reading import Reading, class_of, size_of
from maskconv.formats.review import Counted, Review
from maskconv.formats.yolo import rows
from maskconv.formats.yolo.listing import UNNAMED, Content
from maskconv.formats.yolo.writer import class_numbers
from maskconv.geometry.rle import coordinate_fault
from maskconv.geometry.shapes import OPENCV, Polygon
from maskconv.model import Edit, Fix, Safety, Size, has_error
from maskconv.palette.classes import Classes
from maskconv.rules import classes as spread
from maskconv.rules.expectation import Expectation
from maskconv.rules.labels import TOO_MANY_LABELS, UNKNOWN_LABEL
from maskconv.rules.log import Log
from maskconv.rules.selection import scope
from maskconv.rules.shapes import BAD_COORDINATE, check_extent
from maskconv.runner.mapping import Runner


def fingerprint(item: Item) -> bytes:
    content: Content = item.content or Content()
    return ascii(content).encode() + (read_bytes(item.path) if content.has_file else b"")


def read(item: Item, reading: Reading, log: Log) -> Sample:
    content: Content = item.content or Content()
    text = read_text(item.path, reading.decoding.encoding) if content.has_file else ""
    # The rows can be checked without a size.
    is_sized = item.photo.path or reading.options.size or not reading.checking
    size = size_of(item, reading) if is_sized else (0, 0)
    objects = []
    for number, line in enumerate(text.split("\n"), 1):
        if not (words := line.split()):
            continue
        row = rows.parse_with_score(words) if content.has_scores else rows.parse(words)
        place = f"line {number}"
        if isinstance(row, rows.Fault):
            fix = None
            if reading.checking and row.fixed is not None:
                fix = Fix(Edit("yolo"), (item.path,), Safety.safe_if(row.is_safe))
            log.add(rows.BAD_ROW, row.problem, row.remedy, place, fix=fix)
        elif found := _object(row, content.names, size, place, reading, log):
            objects.append(found)
    return Sample(size, objects=objects)


def _object(
    row: rows.Row, names: tuple[str, ...] | None, size: Size, place: str, reading: Reading, log: Log
) -> Object | None:
    label = _label(row.number, names, reading.classes.of_source)
    if label is None and reading.labels.unknown == "error":
        known = len(names or reading.classes.of_source.foreground)
        message = f"has class {row.number}, but only classes 0 to {known - 1} have a name"
        hint = "YOLO counts classes from 0. Add the missing name, or correct the number."
        log.add(UNKNOWN_LABEL, message, hint, place)
        return None
    label = label or f"{UNNAMED}{row.number}"
    ring = (row.fractions * np.array(size, np.float32)).reshape(-1).tolist()
    index = class_of(label, place, reading, log, zip(ring[::2], ring[1::2], strict=True))
    if index is None:
        return None
    if not min(size) or not ring:
        return Object(index, (), label, score=row.score)
    if fault := coordinate_fault(ring):
        log.add(BAD_COORDINATE, fault, "Redraw the object.", place)
        return None
    polygon = Polygon([ring], OPENCV, place=place)
    if reading.checking and not 0 <= row.fractions.min() <= row.fractions.max() <= 1:
        check_extent(polygon, size, log)
    return Object(index, [polygon], label, score=row.score)


def _label(number: int, names: tuple[str, ...] | None, classes: Classes) -> str | None:
    """Without names, the numbers count the palette's classes after the background."""
    known = names or [row.name for row in classes.foreground]
    if not names and all(name.startswith(UNNAMED) for name in known):
        return f"{UNNAMED}{number}"  # This palette is of the labels, and --drop may have cut it.
    return known[number] if number < len(known) else None


def review(counted: Counted, expected: Expectation, _: Runner) -> Review:
    classes = counted.reading.classes
    counts = counted.counts
    findings = list(counted.findings)
    numbers = class_numbers(classes)
    uses = list(counted.dataset.label_uses.values())
    limit = expected.num_classes or len(uses)
    if files := list(dict.fromkeys(path for paths in uses[limit:] for path in paths)):
        last = max(number for number, paths in enumerate(uses) if paths)
        message = f"has classes up to {last}, but num_classes is {limit}{expected.setting}"
        hint = f"YOLO counts classes from 0. Set num_classes to {last + 1}, or correct the rows."
        findings.append(TOO_MANY_LABELS.at(files[0], message, hint, files=files))
    rows = counts.class_stats(classes, numbers)
    if not has_error(finding for finding in findings if finding.rule not in expected.skip):
        where = scope([item.path for item in counted.dataset.items])
        findings += spread.check_empty(list(rows), where)
        findings += spread.check_splits(rows, counts.present_by_split(classes, numbers), where)
    return Review(findings, rows, len(rows), classes)

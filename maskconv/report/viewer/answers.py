"""What the page is told, as JSON: about the whole set, about a card, and about one item."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from maskconv.dataset.scans import holds_volume
from maskconv.messages import count, dimensions, printable, shorten, unit_of
from maskconv.model import IGNORE, Finding
from maskconv.pipeline.comparing.doubts import Doubt
from maskconv.report import comparison, marks, summary
from maskconv.report.colors import css
from maskconv.report.regions import Regions
from maskconv.report.slices import NO_FOCUS, Focus
from maskconv.report.viewer import choosing, drawing
from maskconv.report.viewer.catalog import Catalog, Entry
from maskconv.report.viewer.choosing import TWINS, Query
from maskconv.report.wording import pieces
from maskconv.rules.oddities import WORDS, Oddity

Json = dict[str, Any]

_GENERAL = 50
_TWINS = 12
_NAMES = 6  # of classes, on a card
_SEVERITIES = ("error", "warning", "note")


def _prose(text: str) -> list[str]:
    return pieces(printable(shorten(text, 1500)))


def progress(catalog: Catalog) -> Json:
    return {"busy": catalog.busy, "checked": catalog.checked, "version": catalog.version}


def overview(catalog: Catalog) -> Json:
    # The checks go on meanwhile. Read last, this could say "done" beside older findings.
    so_far = progress(catalog)
    entries = catalog.entries
    plan = catalog.plan
    sources = [catalog.source, *([plan.other.source] if plan else [])]
    splits = Counter(entry.item.split for entry in entries if entry.item.split)
    kinds = sorted(
        catalog.kinds.items(), key=lambda pair: (_SEVERITIES.index(pair[0][0]), -pair[1])
    )
    if twins := sum(bool(entry.twins) for entry in entries):
        kinds.append((("note", TWINS), twins))
    notes = [*(summary.dataset_line(source.summary) for source in sources), *catalog.notes]
    return so_far | {
        "total": len(entries),
        "classes": list(_classes(catalog)),
        "splits": [{"name": printable(name), "files": files} for name, files in splits.items()],
        "kinds": [{"severity": s, "name": name, "files": files} for (s, name), files in kinds],
        "general": [_finding(finding) for finding in catalog.general[:_GENERAL]],
        "notes": [_prose(note) for note in dict.fromkeys(notes)],
        "hasObjects": not catalog.source.format.holds.pixels,
        "hasPredictions": plan is not None,
        "meanIou": catalog.comparison and comparison.score(catalog.comparison.mean_iou),
        "differences": drawing.DIFFERENCES,
    }


def _classes(catalog: Catalog) -> Iterator[Json]:
    ious = catalog.comparison.iou if catalog.comparison else {}
    listed = len(catalog.source.reading.classes) if catalog.has_table else 0
    is_uncounted = catalog.source.format.holds.for_detectors
    for number, own_class in enumerate(catalog.classes):
        files = catalog.files_with[number]
        iou = ious.get(own_class.name)
        if number in catalog.backgrounds and is_uncounted:
            continue
        if files or iou is not None or number < listed:
            own = {"files": files, "iou": None if iou is None else comparison.score(iou)}
            yield _class(catalog, number) | own


def _class(catalog: Catalog, number: int) -> Json:
    name, color = catalog.class_at(number)
    return {"label": number, "name": printable(shorten(name, 200)), "color": css(color)}


def card(catalog: Catalog, number: int, query: Query) -> Json:
    entry = catalog.entries[number]
    return {
        "id": number,
        "name": printable(entry.item.key),
        "line": choosing.line_of(catalog, entry),
        "split": printable(entry.item.split or ""),
        "kinds": list(entry.kinds.items()),
        "figure": _figure(catalog, entry, query),
    }


def _figure(catalog: Catalog, entry: Entry, query: Query) -> str:
    """The number by which the cards are sorted, or else the largest classes."""
    label = query.label
    if query.sort == "confused":
        return count(choosing.confused(entry, query), unit_of(holds_volume(entry.item)))
    if query.sort in ("large", "small"):
        return f"{summary.percent(choosing.share(catalog, entry, label))} of the image"
    score = choosing.score(catalog, entry, label)
    if score is not None and query.sort not in ("many", "few"):
        figure = f"IoU {comparison.score(score)}"
        if query.sort == "doubt" and entry.scored and (doubt := entry.scored.doubt):
            name = _class(catalog, doubt.predicted)["name"]
            if doubt.truth in catalog.backgrounds:
                return f"unlabeled {name}? · {figure}"
            return f"predicted as {name} · {figure}"
        return figure
    objects = choosing.objects(entry, label)
    amount = count(objects, "object") if objects else ""
    present = sorted({*entry.pixels, *entry.objects} - {IGNORE, *catalog.backgrounds})
    present.sort(key=lambda number: -entry.pixels.get(number, 0))
    names = ", ".join(_class(catalog, number)["name"] for number in present[:_NAMES])
    return " · ".join(filter(None, [amount, names]))


def item(catalog: Catalog, number: int, focus: Focus = NO_FOCUS) -> Json:
    entry = catalog.entries[number]
    found = drawing.read(catalog, entry, focus)
    ious = entry.scored.scores.iou if entry.scored else {}
    classes = []
    for label, color in sorted(found.legend.items()):
        iou = ious.get(catalog.class_at(label).name)
        own = {"color": css(color), "iou": None if iou is None else comparison.score(iou)}
        classes.append(_class(catalog, label) | own)

    known = {finding.rule for finding in entry.findings}
    findings = [*(f for f in found.findings if f.rule not in known), *entry.findings]
    findings.sort(key=lambda finding: finding.severity)
    remarks = [_finding(f) | _marks(f, entry, found.truth) for f in findings]
    if entry.scored and entry.scored.doubt:
        remarks.append(_doubt(catalog, entry.scored.doubt))
    remarks += map(_oddity, entry.oddities)
    twins = [twin for twin in entry.twins[: _TWINS + 1] if twin != number][:_TWINS]
    size = found.truth.whole_size if found.truth else found.photo and found.photo.size
    if found.truth and found.truth.slice:
        size = found.truth.slice.true_size
    return card(catalog, number, Query()) | {
        "size": size,
        "slice": _slice(found.truth),
        "isStretched": bool(found.truth and found.truth.size != size),
        "about": [printable(text) for text in _about(entry, found)],
        "photo": drawing.photo_uri(found.photo),
        "truth": found.truth and drawing.layer(catalog, found.truth, found.legend),
        "predicted": found.predicted and drawing.layer(catalog, found.predicted, found.legend),
        "classes": classes,
        "findings": remarks,
        "twins": [card(catalog, twin, Query()) for twin in twins],
        "moreTwins": max(0, len(entry.twins) - 1 - len(twins)),
    }


def _slice(truth: Regions | None) -> Json | None:
    shown = truth.slice if truth else None
    if shown is None:
        return None
    return {"number": shown.number, "total": shown.frame.shape[2], "flips": shown.flips}


def _about(entry: Entry, found: drawing.Read) -> Iterator[str]:
    size = f", {dimensions(found.truth.whole_size)}" if found.truth else ""
    shown = found.truth.slice if found.truth else None
    size = f", {dimensions(shown.frame.shape)}" if shown else size
    yield f"Labels: {', '.join(filter(None, [entry.item.path, entry.item.place]))}{size}"
    if found.truth and found.truth.reduced_from:
        yield f"It is shown at {dimensions(found.truth.size)}, so small objects may be missing."
    if shown and entry.item.photo.path:
        yield f"Scan: {entry.item.photo.path}"
    elif found.photo:
        yield f"Photo: {found.photo.path or 'in the label file'}"
    else:
        yield "It has no photo. Add --images FOLDER to see the labels on their photos."
    if entry.other:
        yield f"Predictions: {entry.other.path}"
    for _, name, dice, distance in comparison.by_case(
        [entry.scored.scores] if entry.scored else []
    ):
        yield f"{name}: Dice {comparison.score(dice)}, HD95 in mm {comparison.length(distance)}"


def _finding(finding: Finding) -> Json:
    lines = finding.command_lines
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "place": printable(shorten(summary.place(finding), 600)),
        "message": _prose(finding.message),
        "advice": _prose(summary.advice(finding, is_followed=bool(lines))),
        "commands": lines,
    }


def _marks(finding: Finding, entry: Entry, truth: Regions | None) -> Json:
    """The regions and outlines that it points at, and a box around the first."""
    if truth is None or entry.item.path not in (finding.path, *finding.files):
        return {}
    flags, outlines = marks.pointed_at(truth, marks.for_file(finding, entry.item.path))
    if flags is None and not outlines:
        return {}
    box = marks.close_up(truth.size, flags, outlines)
    if box and truth.slice:
        stretch = np.tile(np.divide(truth.slice.true_size, truth.size), 2)
        box = tuple(np.multiply(box, stretch).tolist())
    return {
        "slots": [] if flags is None else np.unique(truth.slots[flags]).tolist(),
        "outlines": [np.nan_to_num(np.array(points, float)).tolist() for points in outlines],
        "box": box,
    }


def _remark(rule: str, message: str, advice: str, box: tuple[int, ...] | None) -> Json:
    text = {"message": [message], "advice": [advice], "commands": []}
    return {"rule": rule, "severity": "note", "place": "", "box": box} | text


def _oddity(oddity: Oddity) -> Json:
    what, advice = WORDS[oddity.kind]
    if oddity.point is None:
        return _remark(oddity.kind, f"It has {what}.", advice, None)
    x, y = oddity.point
    box = x - 10, y - 10, x + 12, y + 12
    return _remark(oddity.kind, f"It has {what}, at x={x}, y={y}.", advice, box)


def _doubt(catalog: Catalog, doubt: Doubt) -> Json:
    predicted, truth = (_class(catalog, n)["name"] for n in (doubt.predicted, doubt.truth))
    has = "no label" if doubt.truth in catalog.backgrounds else f"the label {truth!r}"
    message = f"A whole region is predicted as {predicted!r}, and has {has}."
    return _remark("second-look", message, "If the model is right, correct the label.", doubt.box)

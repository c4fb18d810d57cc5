"""The page's findings: for each rule its causes, each with one fix and all of its files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from maskconv.dataset.items import Item
from maskconv.messages import command_line, path_word
from maskconv.model import Finding, Report
from maskconv.opening.source import Source
from maskconv.options import as_flags, changed
from maskconv.report import marks, summary
from maskconv.report.pictures import Picture, of_photo
from maskconv.report.slices import Focus
from maskconv.report.space import SMALL_SIDE, Row, Rows, Space
from maskconv.rules.twins import PHOTO_IN_TWO_SPLITS

_CAUSES, _EXAMPLES = 4, 3  # for each rule
_PAIRS = 12  # of twins. Only a look at both photos shows whether a pair matters.
_TWIN_SIDE = 450
_MORE_FILES = 50  # at fault, whose picture is seen when their row is chosen


class Cause(NamedTuple):
    advice: str
    commands: list[str]
    examples: list[tuple[Finding, list[Picture]]]
    files: Rows | None  # None where the examples are all that there is


class Group(NamedTuple):
    first: Finding
    files: int
    causes: list[Cause]
    rest: Rows | None  # the findings of further causes, each with its own fix


def _paths(finding: Finding) -> Sequence[str]:
    return finding.files or [finding.path]


def _focus(finding: Finding) -> Focus:
    return Focus(values=finding.mark.values)


class Files:
    """From the paths that findings name to their items."""

    def __init__(self, report: Report, sources: Sequence[Source]) -> None:
        wanted = {path for finding in report.findings for path in _paths(finding)}
        self._items: dict[tuple[str, str], tuple[Item, Source]] = {}
        self._flags: dict[str, list[str]] = {}
        for source in sources:
            flags = view_flags(source)
            for item in (item for item in source.dataset.items if item.path in wanted):
                if not source.reading.is_prediction:  # Those can be read only beside the truth.
                    self._flags[item.path] = flags
                for name in (item.key, item.photo.name if item.place else ""):
                    self._items.setdefault((item.path, name), (item, source))

    def item(self, path: str, finding: Finding) -> tuple[Item, Source] | None:
        return self._items.get((path, finding.mark.key if path == finding.path else ""))

    def row(self, path: str, text: str) -> Row:
        if path not in self._flags:
            return Row(path, text)
        return Row(path, text, command_line(["view", path_word(path), *self._flags[path]]))


def view_flags(source: Source) -> list[str]:
    """With these, `view` reads one file of the source as it was read here."""
    found = source.summary
    reading = source.reading
    holds = source.format.holds
    given: dict[str, object] = {"source": source.name}
    if found.palette and not holds.class_table:
        given["palette"] = found.palette
    elif holds.pixels and not holds.needs_palette and 0 < (reading.num_classes or 0) <= 256:
        given["num_classes"] = reading.num_classes
    if found.images:
        given["images"] = found.images
    return list(as_flags((given | changed(reading.decoding, reading.options)).items()))


def files_at_fault(report: Report, files: Files, space: Space) -> Rows:
    """Those with errors first."""
    faults: dict[str, dict[str, None]] = {}
    for group in summary.by_rule(report.findings):
        for path in (path for finding in group for path in _paths(finding) if path):
            faults.setdefault(path, {})[f"{group[0].severity} {group[0].rule}"] = None
    rows = [files.row(path, ", ".join(own)) for path, own in faults.items()]
    return space.rows(rows, "files at fault")


def more_pictures(
    report: Report, files: Files, shown: Sequence[Group], space: Space
) -> Iterator[tuple[str, Picture]]:
    """For the first files at fault that have no picture yet."""
    examples = (pair for group in shown for cause in group.causes for pair in cause.examples)
    done = {finding.path for finding, made in examples if made}
    most = len(done) + _MORE_FILES
    for finding in (finding for group in summary.by_rule(report.findings) for finding in group):
        for path in (path for path in _paths(finding) if path not in done):
            if len(done) == most:
                return
            done.add(path)
            found = files.item(path, finding)
            if found and (preview := space.preview("chosen", *found, _focus(finding))):
                made = marks.of_finding(preview, marks.for_file(finding, path), SMALL_SIDE)
                yield from ((path, picture) for picture in space.spend("chosen", made))


def groups(
    report: Report, sources: Sequence[Source], files: Files, space: Space
) -> Iterator[Group]:
    at_the_top = summary.lines_to_type(report)
    by_rule = [_by_advice(group) for group in summary.by_rule(report.findings)]

    def pictured(finding: Finding) -> list[Picture]:
        if finding.mark.twins:
            return _side_by_side(finding, sources, space)
        found = files.item(finding.path, finding)
        if not found or not (preview := space.preview("findings", *found, _focus(finding))):
            return []
        return space.spend("findings", marks.of_finding(preview, finding))

    def commands_of(finding: Finding) -> list[str]:
        return [line for line in finding.command_lines if line not in at_the_top]

    def hint_of(finding: Finding) -> str:
        lines = commands_of(finding)
        return " ".join([summary.advice(finding, is_followed=bool(lines)), *lines])

    def cause(own: list[Finding], examples: int) -> Cause:
        rows = [row for finding in own for row in _rows(finding, finding.message, files)]
        lines = commands_of(own[0])
        return Cause(
            summary.advice(own[0], is_followed=bool(lines)),
            lines,
            [(finding, pictured(finding)) for finding in own[:examples]],
            space.rows(rows, own[0].rule) if len(rows) > min(len(own), examples) else None,
        )

    for causes in by_rule:
        first = causes[0][0]
        shown = causes[:_CAUSES]
        rest = [
            row
            for own in causes[_CAUSES:]
            for f in own
            for row in _rows(f, f"{f.message}. Fix: {hint_of(f)}", files)
        ]
        examples = _PAIRS if first.rule == PHOTO_IN_TWO_SPLITS.name else _EXAMPLES
        yield Group(
            first,
            len({path for own in causes for f in own for path in _paths(f) if path}),
            [cause(own, max(1, examples // len(shown))) for own in shown],
            space.rows(rest, first.rule) if rest else None,
        )
    if space.left["findings"] <= 0:
        space.left_out.append("the pictures of the later findings")


def _side_by_side(finding: Finding, sources: Sequence[Source], space: Space) -> list[Picture]:
    """Both photos of a pair, or neither."""
    found = {
        (item.path, item.key, item.split): (item, source)
        for source in sources
        for item in source.dataset.items
        if (item.path, item.key, item.split) in finding.mark.twins
    }
    made = []
    for item, source in (found[twin] for twin in finding.mark.twins if twin in found):
        preview = space.preview("findings", item, source)
        if preview and preview.photo:
            caption = f"{item.split}: {os.path.basename(item.photo.path or item.path)}"
            picture = of_photo(preview.photo, side=_TWIN_SIDE, aspect=preview.aspect)
            made.append(picture._replace(caption=caption))
    return space.spend("findings", made) if len(made) == 2 else []


def _by_advice(group: list[Finding]) -> list[list[Finding]]:
    """Findings with the same fix have one cause. The cause with the most files comes first."""
    causes: dict[object, list[Finding]] = {}
    for finding in group:
        causes.setdefault(summary.remedy(finding), []).append(finding)
    return sorted(causes.values(), key=lambda own: -sum(len(_paths(f)) for f in own))


def _rows(finding: Finding, text: str, files: Files) -> Iterator[Row]:
    yield files.row(finding.path, ": ".join(filter(None, [finding.location, text])))
    yield from (files.row(path, "") for path in finding.files if path != finding.path)

"""What the viewer knows about each item. The checks fill it in while the page is in use."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from maskconv.dataset.items import Item
from maskconv.model import IGNORE, Color, Comparison, Counts, Finding
from maskconv.opening.source import Source
from maskconv.palette.rows import IGNORE_NAME, is_background
from maskconv.pipeline.comparing.run import Compared, Plan
from maskconv.pipeline.comparing.scores import Scored
from maskconv.pipeline.steps import Outcome
from maskconv.report import page_comparison
from maskconv.report.colors import IGNORED, shown_color
from maskconv.rules.oddities import Oddity

_NOTHING: Counts = {}  # shared, to save memory


@dataclass(slots=True)
class Entry:
    item: Item
    other: Item | None  # its prediction
    pixels: Counts  # by class
    objects: Counts
    area: int = 0  # of the whole image
    findings: tuple[Finding, ...] = ()
    oddities: tuple[Oddity, ...] = ()
    scored: Scored | None = None
    twins: Sequence[int] = ()  # the numbers of its whole group

    @property
    def kinds(self) -> dict[str, str]:
        """Each rule or oddity that it has, with the severity. Errors come first."""
        kinds: dict[str, str] = {}
        for finding in sorted(self.findings, key=lambda finding: finding.severity):
            kinds.setdefault(finding.rule, finding.severity)
        return kinds | {oddity.kind: "note" for oddity in self.oddities}


class Class(NamedTuple):
    name: str
    color: Color


class Catalog:
    """A class's number is its index, or with predictions its place in the matching."""

    def __init__(self, source: Source, plan: Plan | None, *, has_table: bool) -> None:
        self.source = source
        self.root = source.path if os.path.isdir(source.path) else os.path.dirname(source.path)
        self.plan = plan
        self.has_table = has_table
        self.entries = _entries(source, plan)
        self.classes = _classes(source, plan)
        self.backgrounds = {
            n for n, own_class in enumerate(self.classes) if is_background(own_class.name)
        }
        self.files_with: Counter[int] = Counter()  # by class
        self.kinds: Counter[tuple[str, str]] = Counter()  # entries, by severity and rule
        self.general: list[Finding] = []  # the findings that are about no one item
        self.notes = list(source.dataset.notes)
        self.comparison: Comparison | None = None
        self.busy = "Starting"  # what is going on; empty once all is done
        self.checked = 0
        self.version = 0  # It grows whenever a list may have changed.

    def class_at(self, number: int) -> Class:
        return Class(IGNORE_NAME, IGNORED) if number == IGNORE else self.classes[number]

    def number_of(self, index: int | None, *, is_predicted: bool = False) -> int | None:
        if index is None or index < 0:
            return None if index is None else IGNORE
        if self.plan is None:
            return index if index < len(self.classes) else None
        matching = self.plan.sides.matching
        places = matching.other if is_predicted else matching.truth
        return places[index] if index < len(places) else None

    def add_outcome(self, outcome: Outcome) -> None:
        """They come in the order of the entries."""
        entry = self.entries[self.checked]
        entry.area = outcome.size[0] * outcome.size[1]
        entry.pixels = self._by_class(outcome.counts)
        entry.objects = self._by_class(outcome.objects)
        entry.findings += outcome.findings
        entry.oddities = outcome.oddities
        self.files_with.update(entry.pixels.keys() | entry.objects.keys())
        self.checked += 1

    def _by_class(self, counts: Counts) -> Counts:
        ignore = self.source.reading.classes.ignore_index
        found = {}
        for value, amount in counts.items():
            number = self.number_of(IGNORE if value == ignore else value)
            if number is not None:
                found[number] = amount
        return found or _NOTHING

    def add_scores(self, compared: Compared) -> None:
        by_item = {id(scored_pair.pair.truth): scored_pair for scored_pair in compared.scored}
        for entry in self.entries:
            entry.scored = by_item.get(id(entry.item))
        self.comparison = compared.report.comparison

    def add_twins(self, groups: Sequence[int]) -> None:
        members: dict[int, list[int]] = {}
        for number, group in enumerate(groups):
            members.setdefault(group, []).append(number)
        for entry, group in zip(self.entries, groups, strict=True):
            entry.twins = members[group] if len(members[group]) > 1 else ()

    def set_findings(self, findings: Iterable[Finding]) -> None:
        """In place of those that are known so far."""
        numbers = self._numbers_by_place()
        own: dict[int, list[Finding]] = {}
        general = []
        # A finding that thousands of files share is too large to compare.
        for finding in {(f.rule, f.path, f.location, f.mark.key): f for f in findings}.values():
            named = {numbers[place] for place in _places(finding) if place in numbers}
            for number in named:
                own.setdefault(number, []).append(finding)
            if not named:
                general.append(finding)
        for number, entry in enumerate(self.entries):
            entry.findings = tuple(own.get(number, ()))
        self.general = general
        self.kinds = Counter(
            (severity, kind) for entry in self.entries for kind, severity in entry.kinds.items()
        )

    def _numbers_by_place(self) -> Mapping[tuple[str, str], int]:
        numbers = {}
        for number, entry in enumerate(self.entries):
            for item in filter(None, (entry.other, entry.item)):
                names = (
                    filter(None, (item.key, item.photo.name, item.place)) if item.place else [""]
                )
                numbers.update({(item.path, name): number for name in names})
                if item.photo.path:
                    numbers[item.photo.path, ""] = number
        return numbers


def _places(finding: Finding) -> Iterator[tuple[str, str]]:
    """Each file that it names, alone and with the image that it names there."""
    yield from ((path, "") for path in (finding.path, *finding.files))
    yield finding.path, finding.mark.key
    yield finding.path, finding.location
    yield from ((path, key) for path, key, _ in finding.mark.twins)


def _entries(source: Source, plan: Plan | None) -> list[Entry]:
    others = {id(pair.truth): pair.other for pair in plan.scope.pairs} if plan else {}
    return [Entry(item, others.get(id(item)), _NOTHING, _NOTHING) for item in source.dataset.items]


def _classes(source: Source, plan: Plan | None) -> list[Class]:
    if plan:
        colors = page_comparison.colors_of(plan)
        return [Class(name, colors[n]) for n, name in enumerate(plan.sides.matching.names)]
    classes = source.reading.classes
    return [Class(row.name, shown_color(classes, n)) for n, row in enumerate(classes.by_index)]

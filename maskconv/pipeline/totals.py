"""Adding up outcomes as they arrive. Only names and findings grow with the number of files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from maskconv.dataset.counts import SetCounts
from maskconv.dataset.items import Item
from maskconv.model import FileCounts, Finding, Report, has_error
from maskconv.opening.source import Source
from maskconv.pipeline.steps import Outcome
from maskconv.rules.inverted import share_of_class
from maskconv.rules.oddities import Oddity

_FIRST_FILES = 12


@dataclass
class Examples:
    """For a gallery: the first items, and for each value the item that has the most of it."""

    first: list[Item] = field(default_factory=list)
    best: dict[int, tuple[int, Item]] = field(default_factory=dict)

    def add(self, item: Item, outcome: Outcome) -> None:
        for value, pixels in outcome.counts.items():
            if value not in self.best or pixels > self.best[value][0]:
                self.best[value] = pixels, item
        for value in outcome.objects:
            self.best.setdefault(value, (0, item))
        if len(self.first) < _FIRST_FILES:
            self.first.append(item)


@dataclass
class Totals:
    """Of one source."""

    source: Source
    findings: list[Finding] = field(default_factory=list)
    states: Counter[str] = field(default_factory=Counter)  # "done", "skipped" or "failed"
    counts: SetCounts = field(default_factory=SetCounts)
    examples: Examples = field(default_factory=Examples)
    written: dict[str, list[Item]] = field(default_factory=dict)  # by split
    oddities: dict[str, list[tuple[Item, Oddity]]] = field(default_factory=dict)  # by kind
    pieces: int = 0  # that were written
    shares: dict[str, float] = field(default_factory=dict)  # of the class, in masks of two values

    def add(self, item: Item, outcome: Outcome, skip: Collection[str] = ()) -> None:
        """A check counts what it could read of a faulty item. A conversion counts what it wrote."""
        findings = [finding for finding in outcome.findings if finding.rule not in skip]
        self.findings += findings
        checking = self.source.reading.checking
        failed = has_error(findings) if checking else outcome.failed
        state = "skipped" if outcome.skipped else "done"
        self.states["failed" if failed else state] += 1
        if not failed:
            self.examples.add(item, outcome)
            self.pieces += 0 if outcome.skipped else len(outcome.pieces)
            if self.source.format.holds.pixels and (share := share_of_class(outcome.counts)):
                self.shares[item.path] = share
            if item.split and outcome.pieces:
                self.written.setdefault(item.split, []).append(item)
        if checking or not failed:
            self.counts.add(outcome.counts, outcome.objects, None if item.shares else item.split)
            for split, counts in outcome.by_split.items():
                self.counts.by_split.setdefault(split, Counter()).update(counts)
            if outcome.totals:
                self.counts.totals.update(outcome.totals)
        for oddity in outcome.oddities:
            self.oddities.setdefault(oddity.kind, []).append((item, oddity))
        if outcome.traits is not None:
            self.counts.paths_by_traits.setdefault(outcome.traits, []).append(item.path)


class Result(NamedTuple):
    report: Report
    totals: list[Totals]  # from which a page takes its pictures


class Fixed(NamedTuple):
    """The checks before and after `fix`, from which a page takes its pictures."""

    before: Result
    after: Result
    name_of: Callable[[str], str]  # in the copy, for a path on either side


def file_counts(totals: Iterable[Totals], *, written: bool) -> FileCounts:
    states: Counter[str] = Counter()
    for total in totals:
        states.update(total.states)
        states["failed"] += len(total.source.dataset.unreadable)
    done = states["done"] if written else 0
    return FileCounts(states.total(), done, states["skipped"], states["failed"])

"""A comparison from start to end."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from maskconv.dataset.pairing import Patterns
from maskconv.messages import count
from maskconv.model import IGNORE, FileCounts, Finding, Report, Rule
from maskconv.opening.source import Source
from maskconv.pipeline.comparing import scores
from maskconv.pipeline.comparing.counting import Resize, Sides, count_all
from maskconv.pipeline.comparing.matching import Matching, Side, match
from maskconv.pipeline.comparing.pairs import Pair, pair_items
from maskconv.pipeline.steps import Task
from maskconv.rules.causes import FOREGROUND_255
from maskconv.runner.mapping import Runner

LOW_IOU = Rule("low-iou", "error", "The mean IoU of a comparison is below `--min-iou`.")

_WORST = 20


class Labels(NamedTuple):
    """One of the two things to compare."""

    path: str
    source: Source
    side: Side


class Compared(NamedTuple):
    report: Report
    # From these, a page takes its pictures.
    sources: tuple[Source, Source]
    sides: Sides
    matching: Matching
    worst: list[Pair]


def compare(
    truth: Labels,
    other: Labels,
    patterns: Patterns,
    resize: Resize,
    min_iou: float | None,
    runner: Runner,
) -> Compared:
    sources, matching = (truth.source, other.source), match(truth.side, other.side)
    ours, theirs = (Task(source.format, source.reading) for source in sources)
    sides = Sides(ours, theirs, resize)
    pairs, unpaired = pair_items(truth.source.dataset.items, other.source.dataset.items, patterns)
    findings = [*(f for source in sources for f in source.dataset.findings), *unpaired]
    stored: Counter[tuple[int, int]] = Counter()
    states: Counter[str] = Counter()
    worst: list[tuple[float, int, scores.Pixels]] = []
    for number, counted in enumerate(count_all(sides, pairs, runner)):
        findings += counted.findings
        if counted.pixels is None:
            continue
        stored.update(counted.pixels)
        own = scores.by_class(counted.pixels, matching)
        wrong = scores.differing(own)
        states.update(compared=1, differing=wrong > 0, resized=counted.is_resized)
        if wrong:
            bisect.insort(worst, (-wrong / own.total(), number, own))
            del worst[_WORST:]

    pixels = scores.by_class(stored, matching)
    files = [scores.of_file(pairs[number], own) for _, number, own in worst]
    comparison = scores.of_set(pixels, matching, files, states["compared"], states["differing"])
    findings += _white_as_ignore(truth, {value for value, _ in stored}, matching.truth, "--")
    findings += _white_as_ignore(other, {value for _, value in stored}, matching.other, "--other-")
    findings += [*scores.suspicions(pixels, matching, other.path)] or scores.one_sided(
        pixels, matching, other.path
    )
    if min_iou is not None:
        findings += _below(min_iou, comparison.mean_iou, other.path)
    read = len(pairs) + len(unpaired) + sum(len(s.dataset.unreadable) for s in sources)
    report = Report(
        tuple(dict.fromkeys(findings)),
        files=FileCounts(read, failed=read - states["compared"]),
        notes=tuple(dict.fromkeys(_notes(truth, other, states))),
        datasets=tuple(source.summary for source in sources),
        comparison=comparison,
    )
    return Compared(report, sources, sides, matching, [pairs[number] for _, number, _ in worst])


def _white_as_ignore(
    labels: Labels, values: set[int], places: list[int], flag: str
) -> Iterator[Finding]:
    if labels.source.format.holds.pixels and values == {0, 255} and places[255] == IGNORE:
        message = "holds only 0 and 255, and 255 counts as the ignore value"
        hint = f"If 255 is the foreground, add {flag}from rgb {flag}palette binary."
        yield FOREGROUND_255.at(labels.path, message, hint)


def _below(least: float, mean: float | None, path: str) -> Iterator[Finding]:
    if mean is None:
        yield LOW_IOU.at(path, "has no pixel to compare", "Give labels that are not all ignored.")
    elif mean < least:
        message = f"has a mean IoU of {mean:.6f}, and --min-iou asks for {least}"
        yield LOW_IOU.at(path, message, "Add --report compare.html to see the worst files.")


def _notes(truth: Labels, other: Labels, states: Counter[str]) -> Iterator[str]:
    for labels in (truth, other):
        yield from labels.source.dataset.notes
    if nameless := [one.path for one in (truth, other) if one.side.numbers is not None]:
        yield f"The classes are matched by index, since {nameless[-1]} has no names for them."
    holds = truth.source.format.holds, other.source.format.holds
    have_shapes = not any(one.pixels or one.bitmaps for one in holds)
    if have_shapes and states["differing"] and truth.source.name != other.source.name:
        yield (
            "Each side's shapes are drawn as its own tool draws them. The same polygon can "
            "therefore differ by a thin line along its edge."
        )
    if resized := states["resized"]:
        yield f"Scaled {count(resized, 'pair')} to one size, with nearest neighbor."

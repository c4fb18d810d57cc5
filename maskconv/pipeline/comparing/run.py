"""A comparison from start to end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from maskconv.messages import count
from maskconv.model import IGNORE, Command, FileCounts, Finding, Report, Rule
from maskconv.opening.source import Source
from maskconv.pipeline.comparing import objects, scores
from maskconv.pipeline.comparing.counting import Sides, count_all
from maskconv.pipeline.comparing.matching import Side
from maskconv.pipeline.comparing.scope import Scope
from maskconv.rules.causes import FOREGROUND_255
from maskconv.runner.mapping import Runner

LOW_IOU = Rule("low-iou", "error", "The mean IoU of a comparison is below `--min-iou`.")

_UNSURE = 0.25  # Trainers show nothing below about this, but save far more for the AP.


class Labels(NamedTuple):
    """One of the two things to compare."""

    path: str
    source: Source
    side: Side


class Plan(NamedTuple):
    """A comparison before any pair is read."""

    truth: Labels
    other: Labels
    sides: Sides
    scope: Scope


class Compared(NamedTuple):
    report: Report
    plan: Plan
    scored: list[scores.Scored]
    flags: Command = ()  # with which `view` reads the two sides in the same way


def compare(plan: Plan, min_iou: float | None, runner: Runner) -> Compared:
    truth, other, sides, scope = plan
    sources = (truth.source, other.source)
    matching = sides.matching
    findings = [f for source in sources for f in source.dataset.findings]
    findings += [*scope.unpaired, *scope.findings]
    stored: Counter[tuple[int, int]] = Counter()
    states: Counter[str] = Counter()
    scored = []
    matched = []
    for pair, counted in zip(scope.pairs, count_all(sides, scope.pairs, runner), strict=True):
        findings += counted.findings
        if counted.pixels is None:
            continue
        stored.update(counted.pixels)
        own = scores.by_class(counted.pixels, matching)
        scored.append(scores.of_pair(pair, own, matching, counted.doubt, counted.hd95))
        states.update(differing=scores.differing(own) > 0, resized=counted.is_resized)
        if counted.objects:
            matched.append((pair.other, counted.objects))
            states["unsure"] += int((counted.objects.guesses["score"] < _UNSURE).sum())

    of_objects = None
    if matched and len(matched) == len(scored):
        position = {id(item): number for number, item in enumerate(other.source.dataset.items)}
        matched.sort(key=lambda side: position.get(id(side[0]), 0))
        of_objects = objects.scores([own for _, own in matched], sides.min_score)
    pixels = scores.by_class(stored, matching)
    comparison = scores.of_set(pixels, matching, scored, of_objects)
    findings += _white_as_ignore(truth, {value for value, _ in stored}, matching.truth, "--")
    findings += _white_as_ignore(other, {value for _, value in stored}, matching.other, "--other-")
    findings += [*scores.suspicions(pixels, matching, other.path)] or scores.one_sided(
        pixels, matching, other.path
    )
    if min_iou is not None:
        findings += _below(min_iou, comparison.mean_iou, other.path)
    read = len(scope.pairs) + len(scope.unpaired) + sum(len(s.dataset.unreadable) for s in sources)
    report = Report(
        tuple(dict.fromkeys(findings)),
        files=FileCounts(read, failed=read - len(scored)),
        notes=tuple(dict.fromkeys(_notes(plan, states))),
        datasets=tuple(source.summary for source in sources),
        comparison=comparison,
    )
    return Compared(report, plan, scored)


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
        yield LOW_IOU.at(
            path,
            message,
            "Add --report compare.html to see the worst files.",
            facts={"min_iou": least},
        )


def _notes(plan: Plan, states: Counter[str]) -> Iterator[str]:
    truth, other, sides, scope = plan
    for labels in (truth, other):
        yield from labels.source.dataset.notes
    yield from scope.notes
    if states["unsure"] and not sides.min_score:
        yield (
            f"The scores include {count(states['unsure'], 'prediction')} with a confidence below "
            f"{_UNSURE}. To leave those out of all scores but the AP, add --min-score {_UNSURE}."
        )
    if truth.source.reading.labels.unlabeled == "ignore":
        yield "The truth ignores the pixels without a shape, so a prediction there is no mistake."
    if nameless := [own.path for own in (truth, other) if own.side.numbers is not None]:
        yield f"The classes are matched by index, since {nameless[-1]} has no names for them."
    holds = truth.source.format.holds, other.source.format.holds
    have_shapes = not any(hold.pixels or hold.bitmaps for hold in holds)
    if have_shapes and states["differing"] and truth.source.name != other.source.name:
        yield (
            "Each side's shapes are drawn as its own tool draws them. The same polygon can "
            "therefore differ by a thin line along its edge."
        )
    if resized := states["resized"]:
        yield f"Scaled {count(resized, 'pair')} to one size, with nearest neighbor."

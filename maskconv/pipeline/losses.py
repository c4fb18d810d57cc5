"""What a whole source has lost, joined or exchanged, once all of its items are read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from maskconv.model import Finding, Rule, has_error
from maskconv.pipeline.totals import Totals
from maskconv.rules.inverted import check_inverted
from maskconv.rules.labels import notes_on_joined

NOTHING_LEFT = Rule(
    "nothing-left",
    "error",
    "A dataset has shapes, and every one of them is left out or covers no pixel. Its masks would "
    "be blank. Usually the file stores its points in another way, or the palette has other names.",
)

# The totals that count what a flag leaves out.
_DROPPED_BY = {
    "shapes_dropped": "--drop or --unknown drop",
    "crowds_skipped": "--crowd skip",
    "small_regions_dropped": "--min-area",
}
# After each of these rules, a shape may have no pixel in the output.
_LOSING_RULES = (
    "background-left-out",
    "bad-polygon",
    "degenerate-shape",
    "lost-in-resize",
    "not-an-area",
    "shape-outside-image",
    "shape-too-small",
    "unknown-image",
)


def check_something_left(totals: Totals) -> Iterator[Finding]:
    """One shape without pixels is a stray click. If all are so, the reading is wrong."""
    source = totals.source
    findings = [*source.dataset.findings, *totals.findings]
    if has_error(findings) or _has_labels(totals):
        return
    rules = sorted({finding.rule for finding in findings}.intersection(_LOSING_RULES))
    flags = [flag for name, flag in _DROPPED_BY.items() if totals.counts.totals[name]]
    if rules:
        hint = f"Correct what the warning {rules[0]} names. It concerns the whole dataset."
    elif flags:
        hint = f"Make sure that the names and the sizes are right, or leave out {flags[0]}."
    else:
        return
    yield NOTHING_LEFT.at(source.path, "none of its shapes gives a class any pixel", hint)


def _has_labels(totals: Totals) -> bool:
    reading = totals.source.reading
    counts = totals.counts
    classes = reading.classes
    # Boxes have no pixels, and a check draws no more classes than a mask can hold.
    is_undrawn = counts.totals["boxes_without_mask"] or reading.loader.masks == "unused"
    if counts.objects and (is_undrawn or (reading.checking and len(classes) > 255)):
        return True
    blank = {classes.background, reading.ignore_index}
    if not totals.source.format.holds.pixels and reading.unlabeled not in counts.objects:
        blank.add(reading.unlabeled)
    return any(pixels for value, pixels in counts.pixels.items() if value not in blank)


def check_none_inverted(totals: Totals) -> Iterator[Finding]:
    if len(totals.counts.pixels) == 2:
        yield from check_inverted(totals.shares)


def joined_names(totals: Sequence[Totals]) -> Iterator[str]:
    for total in totals:
        yield from notes_on_joined(total.source.dataset.label_uses, total.source.reading.classes)

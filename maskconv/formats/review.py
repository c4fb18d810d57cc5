"""What `check` says about a whole dataset, and the way that suits most formats of objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from maskconv.dataset.counts import SetCounts
from maskconv.dataset.items import Dataset
from maskconv.formats.reading import Reading
from maskconv.model import ClassStats, Finding, has_error
from maskconv.palette.classes import Classes
from maskconv.rules import classes as spread
from maskconv.rules.expectation import Expectation
from maskconv.rules.labels import similar_labels, too_many_labels
from maskconv.rules.selection import scope
from maskconv.runner.mapping import Runner


class Counted(NamedTuple):
    """A dataset whose items have all been read."""

    dataset: Dataset
    reading: Reading
    counts: SetCounts
    findings: Sequence[Finding]  # of its items


class Review(NamedTuple):
    findings: Sequence[Finding]  # in place of those of the items
    classes: tuple[ClassStats, ...]
    num_classes: int | None
    palette: Classes  # that the pictures of a report are drawn with


# A trainer's own rules that need the labels. It may add to the format's review, and correct it.
SecondReview = Callable[[Counted, Review], Review]


def review_objects(counted: Counted, expected: Expectation, _: Runner, editor: str = "") -> Review:
    """`editor` is the format, if it can give a label another spelling."""
    classes = counted.reading.classes
    counts = counted.counts
    findings = list(counted.findings)
    where = scope([item.path for item in counted.dataset.items])
    findings += similar_labels(counted.dataset.label_uses, expected.given_classes, editor)
    if expected.num_classes and not expected.given_classes:
        findings += too_many_labels(
            counted.dataset.label_uses, classes, expected.num_classes, where
        )
    rows = counts.class_stats(classes)
    if not has_error(finding for finding in findings if finding.rule not in expected.skip):
        findings += spread.check_empty([r for r in rows if r.index != classes.background], where)
        findings += spread.check_splits(rows, counts.present_by_split(classes), where)
    return Review(findings, rows, len(classes), classes)

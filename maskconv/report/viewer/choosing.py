"""The items that the page's filters leave, in the order that it asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from maskconv.dataset.name_lists import lines_for
from maskconv.report.viewer.catalog import Catalog, Entry

TWINS = "twins"  # among the kinds of findings


class Query(Struct):
    search: str = ""
    label: int | None = None  # a class
    predicted: int | None = None  # what that class is taken for
    split: str = ""
    finding: str = ""
    sort: str = ""
    marked: frozenset[str] | None = None  # only the items with these lines


def line_of(catalog: Catalog, entry: Entry) -> str:
    """Its part of a list for --include or --exclude."""
    return "\n".join(lines_for(entry.item, catalog.root))


def chosen(catalog: Catalog, query: Query) -> list[int]:
    entries = catalog.entries
    numbers = list(range(len(entries)))
    for test in _tests(catalog, query):
        numbers = [number for number in numbers if test(entries[number])]
    if key := _key(catalog, query):
        numbers.sort(key=lambda number: key(entries[number]))
    return numbers


def _tests(catalog: Catalog, query: Query) -> Iterator[Callable[[Entry], object]]:
    if search := query.search.strip().casefold().replace("\\", "/"):
        yield lambda entry: search in _names(entry)
    if query.split:
        yield lambda entry: entry.item.split == query.split
    if query.finding == TWINS:
        yield lambda entry: entry.twins
    elif query.finding:
        yield lambda entry: query.finding in entry.kinds
    if query.predicted is not None:
        yield lambda entry: confused(entry, query)
    elif (label := query.label) is not None and label in range(len(catalog.classes)):
        name = catalog.classes[label].name
        yield (
            lambda e: (
                label in e.pixels
                or label in e.objects
                or (e.scored and name in e.scored.scores.iou)
            )
        )
    if (marked := query.marked) is not None:
        yield lambda entry: marked and line_of(catalog, entry) in marked


def _names(entry: Entry) -> str:
    item = entry.item
    own = item.photo.name if item.place else item.path.replace("\\", "/")
    return f"{item.key}\n{own}".casefold()


def confused(entry: Entry, query: Query) -> int:
    """Its pixels in the chosen cell of the matrix."""
    cells = entry.scored.confused.tolist() if entry.scored else []
    return sum(n for ours, theirs, n in cells if (ours, theirs) == (query.label, query.predicted))


def share(catalog: Catalog, entry: Entry, label: int | None) -> float:
    """Of the image, for one class or for all that is labeled."""
    if label is not None:
        return entry.pixels.get(label, 0) / max(1, entry.area)
    labeled = (n for own, n in entry.pixels.items() if own >= 0 and own not in catalog.backgrounds)
    return sum(labeled) / max(1, entry.area)


def objects(entry: Entry, label: int | None) -> int:
    return sum(entry.objects.values()) if label is None else entry.objects.get(label, 0)


def score(catalog: Catalog, entry: Entry, label: int | None) -> float | None:
    if entry.scored is None:
        return None
    if label is None or label not in range(len(catalog.classes)):
        return entry.scored.scores.mean_iou
    return entry.scored.scores.iou.get(catalog.classes[label].name)


def _key(catalog: Catalog, query: Query) -> Callable[[Entry], Any] | None:
    label = query.label

    def low_score(entry: Entry) -> float:
        own = score(catalog, entry, label)
        return 2 if own is None else own

    def high_score(entry: Entry) -> float:
        own = score(catalog, entry, label)
        return 1 if own is None else -own

    def doubt(entry: Entry) -> tuple[float, float]:
        found = entry.scored and entry.scored.doubt
        if found and label in (None, found.truth, found.predicted):
            return -found.share, 0
        return 0, low_score(entry)

    def severity(entry: Entry) -> tuple[bool, ...]:
        severities = entry.kinds.values()
        return tuple(severity not in severities for severity in ("error", "warning", "note"))

    keys: dict[str, Callable[[Entry], Any]] = {
        "large": lambda entry: -share(catalog, entry, label),
        "small": lambda entry: share(catalog, entry, label),
        "many": lambda entry: -objects(entry, label),
        "few": lambda entry: objects(entry, label),
        "worst": low_score,
        "best": high_score,
        "doubt": doubt,
        "confused": lambda entry: -confused(entry, query),
        "findings": severity,
    }
    return keys.get(query.sort)

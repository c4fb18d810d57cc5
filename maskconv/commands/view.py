"""`view`: look at every label in a browser, while the checks run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from urllib.parse import urlencode

from maskconv.commands import compare, shared
from maskconv.commands.call import Call, Inputs
from maskconv.commands.shared import Workers
from maskconv.dataset.folders import Pairing, Selection
from maskconv.files.listing import NO_INPUT
from maskconv.fixes import offer_fixes
from maskconv.model import Finding, LabelError, Report
from maskconv.opening.options import require_used
from maskconv.opening.source import Source, report_unpaired
from maskconv.options import Decoding, keywords_of, not_applicable, option
from maskconv.palette.mapping import MapOptions
from maskconv.pipeline import check
from maskconv.pipeline.comparing import run
from maskconv.pipeline.comparing.run import Plan
from maskconv.pipeline.comparing.scope import in_split
from maskconv.pipeline.twins import find_twins, leaks
from maskconv.report.viewer.catalog import Catalog
from maskconv.rules.expectation import Expectation, Loader
from maskconv.rules.labels import LabelOptions
from maskconv.rules.twins import PHOTO_IN_TWO_SPLITS
from maskconv.runner.mapping import Runner

# Those that `fix` does not take.
_NOT_FOR_FIX = keywords_of([compare.CompareOptions, LabelOptions, MapOptions]) | {"tolerance"}


@dataclass(frozen=True)
class ViewOptions:
    port: int | None = option(
        None, "Listen on this port. The default is 8642, or else a free one.", "N", type=int
    )
    no_browser: bool = option(False, "Only print the address, and do not open a browser.")
    find: str = option("", "Start with the images whose name holds this text.", "NAME")


RECORDS = (
    ViewOptions,
    compare.CompareOptions,
    Inputs,
    Selection,
    Pairing,
    LabelOptions,
    MapOptions,
    Decoding,
    Workers,
)


class Viewer(NamedTuple):
    address: str
    catalog: Catalog
    examine: Callable[[], None]  # It runs the checks, and returns when they are done.


@contextmanager
def viewing(paths: Sequence[str], keywords: Mapping[str, Any]) -> Iterator[Viewer]:
    """`paths` are the labels, and perhaps predictions."""
    from maskconv.report.viewer.server import serving  # Only now, since it imports Flask.

    call = Call("view", (), keywords).on(paths)
    options = call.build(ViewOptions)
    with shared.running(call.build(Workers)) as runner:
        # Workers that start later hold a copy of all items, and no fork may follow a thread.
        runner.start()
        catalog = _with_predictions(call, runner) if paths[1:] else _alone(call, runner)
        runner.lower_priority()

        def examine() -> None:
            _examine(catalog, call, runner)
            runner.stop()

        with serving(catalog, options.port) as address:
            yield Viewer(address + _start(catalog, options.find), catalog, examine)


def _alone(call: Call, runner: Runner) -> Catalog:
    for name in keywords_of([compare.CompareOptions]) & call.given.keys() - {"source", "split"}:
        raise not_applicable(name, "PREDICTIONS")
    # As for a check, which reads what it can of faulty labels.
    opening = call.opening(purpose="check", lent_palette=compare.any_index)
    with call.asking():
        (source,) = shared.opened(call.paths, opening, runner)
        if source.format.holds.needs_palette and source.table is None:  # A check makes none.
            derived = replace(opening, purpose="draw", derives_palette=True)
            (source,) = shared.opened(call.paths, derived, runner)
    require_used(opening, [(source.format, "draw")])
    source = source.with_dataset(items=in_split(source.dataset, call.given.get("split")))
    return _catalog(source, None)


def _with_predictions(call: Call, runner: Runner) -> Catalog:
    plan = compare.planned(call, runner)
    source = plan.truth.source
    shown = {id(item) for item in (*(pair.truth for pair in plan.scope.pairs), *plan.scope.alone)}
    items = [item for item in source.dataset.items if id(item) in shown]
    return _catalog(source.with_dataset(items=items), plan)


def _catalog(source: Source, plan: Plan | None) -> Catalog:
    if not source.dataset.items:
        advice = "Give a folder of masks or other labels, or a label file."
        raise LabelError(
            *source.dataset.findings or [NO_INPUT.at(source.path, "has no image", advice)]
        )
    return Catalog(source, plan, has_table=source.reading.classes is not compare.ANY_INDEX)


def _start(catalog: Catalog, search: str) -> str:
    """The end of the address. One image that is asked for is opened."""
    state: dict[str, object] = {"search": search} if search else {}
    keys = [entry.item.key for entry in catalog.entries]
    if search in keys or len(keys) == 1:
        state["item"] = keys.index(search) if search in keys else 0
    return f"#{urlencode(state, errors='replace')}" if state else ""


def _examine(catalog: Catalog, call: Call, runner: Runner) -> None:
    """The page shows the result of each step as soon as it is there."""
    findings: list[Finding] = []
    steps = {"Comparing": _compare, "Checking": _check, "Looking for twins": _find_twins}
    for name, step in steps.items():
        catalog.busy = name
        try:
            report = step(catalog, call, runner)
        except LabelError as error:
            report = Report(error.findings)
        findings += report.findings
        catalog.set_findings(findings)
        catalog.notes += report.notes
        catalog.version += 1
    catalog.busy = ""


def _compare(catalog: Catalog, _: Call, runner: Runner) -> Report:
    if catalog.plan is None:
        return Report()
    sides = replace(catalog.plan.sides, wants_doubts=True)
    compared = run.compare(catalog.plan._replace(sides=sides), None, runner)
    catalog.add_scores(compared)
    return compared.report


def _check(catalog: Catalog, call: Call, runner: Runner) -> Report:
    source = catalog.source
    source = replace(source, reading=replace(source.reading, purpose="check", loader=Loader()))
    expected = Expectation(skip=(PHOTO_IN_TWO_SPLITS.name,))
    if catalog.has_table and source.format.holds.pixels:
        classes = source.reading.classes
        expected = replace(expected, mask_classes=classes, palette_path=source.dataset.table)
    held = check.held_to(source, [source], expected, source.name)
    findings = report_unpaired(source, as_warning="images" not in call.given)
    result = check.check([held], check.Around(held[1], findings), runner, catalog.add_outcome)
    left_out = _NOT_FOR_FIX | keywords_of([ViewOptions])
    options = [(name, value) for name, value in call.given.items() if name not in left_out]
    return offer_fixes(result.report, call.paths[:1], [*options, ("source", source.name)])


def _find_twins(catalog: Catalog, _: Call, runner: Runner) -> Report:
    twins = find_twins([catalog.source], runner)
    catalog.add_twins(twins.groups)
    return Report(tuple(leaks([catalog.source], twins)))

"""Fitting a conversion to what its output folder already holds. A first run finds nothing there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from maskconv.dataset.splits import SPLIT_OPTIONS, SplitOptions
from maskconv.files import journal
from maskconv.files.journal import Entry
from maskconv.files.listing import join
from maskconv.opening.source import Source, items_of
from maskconv.palette.classes import Classes
from maskconv.pipeline import earlier_splits, numbering, other_sources, resuming
from maskconv.pipeline.history import History, recall
from maskconv.pipeline.other_sources import Others
from maskconv.pipeline.output_folder import Author, OutputFolder
from maskconv.pipeline.plan import Plan
from maskconv.pipeline.targets import Target


@dataclass
class Continuation:
    sources: Sequence[Source]  # Their labels lead to the folder's numbers.
    target: Target
    splits: SplitOptions
    settings: dict[str, Any]  # for the journal
    history: History
    others: Others
    earlier_splits: Mapping[int, str]  # by an item's position. Empty where the split is drawn anew.
    earlier_classes: Classes | None
    differences: list[str]  # the options in which it is not the earlier run over again
    starts_over: bool  # The values in the earlier files do not mean what they will mean.
    notes: Sequence[str]

    @property
    def moves_files(self) -> bool:
        """Whether an item's old files go before its new ones come."""
        items = items_of(self.sources)
        is_moved = (
            entry.key != items[n].key or items[n].split not in (None, entry.split)
            for n, entry in self.history.earlier.items()
        )
        return self.starts_over or bool(self.differences) or any(is_moved)

    @property
    def departed(self) -> list[Entry]:
        """The entries without files whose split is still to be kept."""
        if not SPLIT_OPTIONS.isdisjoint(self.differences):
            return []
        return [entry for entry in [*self.history.gone, *self.others.displaced] if entry.split]

    @property
    def stamps(self) -> dict[int, Entry]:
        """The entries of the items that --resume may skip."""
        earlier = self.history.journal
        names = ("palette", "from")
        if earlier is None or any(earlier.settings.get(n) != self.settings[n] for n in names):
            return {}
        return {n: entry for n, entry in self.history.earlier.items() if entry.summary}


def continuation(
    sources: Sequence[Source],
    paths: Sequence[str],
    target: Target,
    splits: SplitOptions,
    options: Mapping[str, object],
    *,
    is_palette_given: bool,
) -> Continuation:
    out = target.writing.out
    settings = resuming.as_json(options)
    earlier = journal.read(out)
    history = recall(earlier, sources, paths, out)
    keeps_split = earlier is not None and not earlier_splits.asks_for_another(settings, earlier)
    if earlier and keeps_split:
        kept = earlier_splits.with_earlier_options(splits, settings, earlier)
        if kept.split != splits.split:
            target = _with_split_names(target, tuple(name for name, _ in kept.split))
        splits = kept
    remembered = earlier_splits.complete(history, items_of(sources), target)
    others = other_sources.sort_others(history, target, settings)
    target = _with_split_names(
        target, other_sources.split_names(others.staying, target.writing.splits)
    )
    sources, target, old, keeps_numbers, notes = numbering.numbered(
        sources,
        target,
        settings,
        history,
        is_given=is_palette_given,
        others_stay=bool(others.staying),
    )
    classes = target.writing.classes
    settings["palette"] = resuming.palette_digest(classes, *(s.reading.classes for s in sources))
    differences = []
    starts_over = False
    if earlier:
        keeps_numbers = keeps_numbers or settings["palette"] == earlier.settings.get("palette")
        differences = resuming.differences(settings, earlier, keeps_numbers=keeps_numbers)
        moves_ignore = old is not None and old.ignore_index != classes.ignore_index
        starts_over = not keeps_numbers or moves_ignore or "to" in differences
    return Continuation(
        sources,
        target,
        splits,
        settings,
        history,
        others,
        remembered if keeps_split else {},
        old,
        differences,
        starts_over,
        notes,
    )


def _with_split_names(target: Target, names: tuple[str, ...]) -> Target:
    if set(names) <= set(target.writing.splits):
        return target
    names = tuple(dict.fromkeys([*target.writing.splits, *names]))
    return replace(target, writing=replace(target.writing, splits=names))


def require_one_meaning(run: Continuation, folder: OutputFolder) -> None:
    """For the masks that this run leaves as they are."""

    def masks() -> Iterator[str]:
        edited = run.history.earlier.values() if folder.keeps_edits else ()
        for entries, authors in ((run.others.staying, set(Author)), (edited, {Author.EDITOR})):
            for entry in entries:
                paths = other_sources.label_files(entry, run.target)
                yield from (join(folder.path, n) for n in paths if folder.author(n) in authors)

    if run.earlier_classes and run.target.writer.category_ids is None:
        numbering.require_no_old_ignore(masks(), run.earlier_classes, run.target.writing.classes)


def unchanged_entries(run: Continuation) -> Iterator[Entry]:
    """Those of the items that are not in this run. One that has left keeps only its split."""
    yield from run.others.staying
    keys = {entry.key for entry in run.history.entries}
    for entry in run.departed:
        if entry.origin or entry.key not in keys:
            yield entry._replace(pieces=(), files={}, photo="", stamp="", summary=None, whole=None)


def known_records(run: Continuation, plan: Plan, folder: OutputFolder) -> Iterator[object]:
    """What the next run must know if this one is killed: each item's split, and every file."""
    history = run.history
    yield from unchanged_entries(run)
    skippable = run.stamps if folder.keeps_edits else {}
    for position, item in enumerate(plan.items):
        entry = history.entries[position]._replace(split=item.split)
        if earlier := history.earlier.get(position):
            names = dict.fromkeys([*earlier.files, *plan.files[position]])
            own = (name for name in names if name not in folder.orphans)
            entry = entry._replace(pieces=earlier.pieces, files=folder.on_record(own))
            if position in skippable:
                entry = entry._replace(
                    stamp=earlier.stamp, summary=earlier.summary, whole=earlier.whole
                )
        if earlier or item.split:
            yield entry
    if history.journal:
        yield {"wrote": folder.on_record(history.journal.files)}

"""Which files of earlier runs must leave before a second run writes its first.

They leave first, so that a run that is killed never leaves an item in two splits, or masks with
two sets of numbers.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from maskconv.dataset.splits import SPLIT_OPTIONS
from maskconv.files.journal import VERSION, Entry
from maskconv.files.listing import SCAN_SUFFIXES, identity, join
from maskconv.palette.loading import SAVED_PALETTE
from maskconv.pipeline.output_folder import Author, OutputFolder
from maskconv.pipeline.plan import Plan
from maskconv.pipeline.second_run import Continuation
from maskconv.rules.earlier_runs import Reason


@dataclass
class Clearing:
    # Each with the reason to keep a copy. None is for a file that this run makes again.
    removals: dict[str, Reason | None] = field(default_factory=dict)
    renames: dict[str, str] = field(default_factory=dict)  # edited files that follow their item
    orphans: dict[str, Reason] = field(default_factory=dict)  # as in `OutputFolder`
    inputs: list[str] = field(default_factory=list)  # earlier output that this run reads


def plan_clearing(
    folder: OutputFolder,
    run: Continuation,
    plan: Plan,
    documents: Collection[str],
    inputs: Iterable[str],
) -> Clearing:
    clearing = Clearing()
    history = run.history
    starts_over = run.starts_over
    planned = set(plan.names)
    for position, entry in history.earlier.items():
        _clear_item(clearing, folder, entry, plan, position, starts_over=starts_over)
    lost = [(entry, Reason.GONE) for entry in history.gone]
    lost += [(entry, Reason.OTHER_SOURCE) for entry in run.others.displaced]
    for entry, reason in lost:
        for name in entry.files:
            # Where the new file turns out to be the same, no copy is needed.
            if name in planned and not starts_over:
                clearing.orphans[name] = reason
            else:
                clearing.removals[name] = reason
    _clear_documents(clearing, folder, run, plan, documents)
    if starts_over and not folder.keeps_edits:
        clearing.removals = dict.fromkeys(plan.names) | clearing.removals

    present = (name for name in clearing.removals if folder.author(name) is not Author.NOBODY)
    clearing.removals = {name: clearing.removals[name] for name in present}
    read = set(map(identity, inputs)) - {None} if clearing.removals else set()
    clearing.inputs = [n for n in clearing.removals if identity(join(folder.path, n)) in read]
    for name in clearing.inputs:
        del clearing.removals[name]
    return clearing


def _clear_item(
    clearing: Clearing,
    folder: OutputFolder,
    entry: Entry,
    plan: Plan,
    position: int,
    *,
    starts_over: bool,
) -> None:
    planned = set(plan.files[position])
    for name in entry.files:
        is_kept = folder.keeps(name)
        if position in plan.failed:
            if not is_kept:
                clearing.removals[name] = Reason.FAILED
        elif name in planned:
            if starts_over and not is_kept:
                clearing.removals[name] = None
        elif is_kept and (new_name := _new_name(name, entry, plan, position, folder)):
            clearing.renames[name] = new_name
        else:
            clearing.removals[name] = None


def _new_name(name: str, entry: Entry, plan: Plan, position: int, folder: OutputFolder) -> str:
    """Among the item's planned files, the one that differs only by its split or its key."""
    _, key, ending = name.rpartition(entry.key.rpartition("/")[2])
    new_ending = plan.items[position].key.rpartition("/")[2] + ending
    fitting = [new for new in plan.files[position] if key and new.endswith(new_ending)]
    if fitting[1:]:  # a mask and its photo, or the masks of several classes
        fitting = [new for new in fitting if new.partition("/")[0] == name.partition("/")[0]]
    if len(fitting) == 1 and folder.author(fitting[0]) is Author.NOBODY:
        return fitting[0]
    return ""


def _clear_documents(
    clearing: Clearing,
    folder: OutputFolder,
    run: Continuation,
    plan: Plan,
    documents: Collection[str],
) -> None:
    """For every file in the journal that is no item's."""
    history = run.history
    starts_over = run.starts_over
    earlier = history.journal
    if earlier is None:
        return
    owned = {name for entry in earlier.entries.values() for name in entry.files}
    planned = set(plan.names)
    reason = _reason_to_keep_documents(run, plan)
    is_rearranged = starts_over or bool(SPLIT_OPTIONS.intersection(run.differences))
    is_rearranged = is_rearranged or any(
        entry.split != plan.items[position].split for position, entry in history.earlier.items()
    )
    for name in earlier.files.keys() - owned - {SAVED_PALETTE}:
        author = folder.author(name)
        if name in planned and author is Author.MASKCONV and not starts_over:
            clearing.orphans[name] = Reason.GONE
        elif name in earlier.left or (name not in documents and name not in planned):
            is_test_scan = name.endswith(SCAN_SUFFIXES)
            is_gone = name in earlier.left or is_test_scan
            clearing.removals[name] = Reason.GONE if is_gone else reason
        elif name not in documents:
            continue
        elif author is Author.MASKCONV and is_rearranged:
            clearing.removals[name] = reason
        elif author is Author.MASKCONV and reason:
            clearing.orphans[name] = reason
        elif not folder.keeps_edits and is_rearranged:
            clearing.removals[name] = None
    clearing.removals = dict(sorted(clearing.removals.items()))


def _reason_to_keep_documents(run: Continuation, plan: Plan) -> Reason | None:
    """A list can always be made again. A COCO file cannot, once one of its items is missing."""
    history = run.history
    assert history.journal is not None
    if "to" in run.differences:
        return Reason.OTHER_FORMAT
    if plan.target.writer.share_of is not None:
        return None
    if _has_pieces(run.others.displaced):
        return Reason.OTHER_SOURCE
    if _has_pieces(history.gone):
        return Reason.GONE
    if history.journal.version < VERSION:  # It did not record the items.
        return Reason.OLDER
    return Reason.FAILED if plan.failed else None


def _has_pieces(entries: Sequence[Entry]) -> bool:
    return any(entry.pieces for entry in entries)


def clear(folder: OutputFolder, clearing: Clearing) -> None:
    for old, new in clearing.renames.items():
        folder.rename(old, new)
    for name, reason in clearing.removals.items():
        folder.remove(name, reason)
    folder.orphans = clearing.orphans

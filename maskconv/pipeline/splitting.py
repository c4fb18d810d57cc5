"""The split of each item that has none: its earlier one, that of its twins, or a new one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from maskconv.dataset import new_split
from maskconv.dataset.groups import connected, group_of
from maskconv.dataset.items import Item
from maskconv.dataset.new_split import Member
from maskconv.dataset.scans import hold_volumes
from maskconv.dataset.splits import Split, SplitOptions
from maskconv.dataset.twin_names import before_augmenting
from maskconv.formats.writer import Writing
from maskconv.model import Finding
from maskconv.opening.source import Source, items_of, with_items
from maskconv.pipeline.other_sources import Departed
from maskconv.pipeline.twins import Twins, find_twins, leaks
from maskconv.rules.twins import Reason
from maskconv.runner.mapping import Runner

_COPIES = (Reason.SAME_FILE, Reason.SAME_BYTES, Reason.AUGMENTED, Reason.PATIENT)


class Splits(NamedTuple):
    items: list[Item]
    findings: list[Finding]
    notes: list[str]
    contents: list[str]  # for `Entry.content`, or empty where twins do not matter


def with_shared_tiles(sources: Sequence[Source], options: SplitOptions) -> Sequence[Source]:
    """One large scene is often all that is labeled. Whole images would then leave a split empty."""
    items = items_of(sources)
    shares = tuple(sorted(options.split, key=lambda pair: -pair[1]))
    if not 0 < len(items) < len(shares) or any(item.split for item in items):
        return sources
    first, *others = with_items(
        sources, [i._replace(split=shares[0][0], shares=shares) for i in items]
    )
    note = (
        "There are fewer images than splits, so each split gets a stretch of every image. No two "
        "share a pixel, but the scores will be better than on a new scene."
    )
    return [first.with_dataset(notes=[*first.dataset.notes, note]), *others]


def with_splits(
    sources: Sequence[Source],
    staying: Sequence[Item],
    departed: Sequence[Departed],
    classes: Mapping[int, Collection[int]],
    earlier: Mapping[int, str],
    options: SplitOptions,
    writing: Writing,
    runner: Runner,
) -> Splits:
    """`classes` has the values of each item that can be converted, by its position.

    `staying` are the items of other sources in the output folder.
    """
    items = items_of(sources)
    free = {position for position in classes if not items[position].split}
    for position, split in earlier.items():
        if not items[position].split and split in writing.splits:
            items[position] = items[position]._replace(split=split)
    everything = [*items, *staying]
    # Only the photos of the staying items matter, so the first source's format serves for them.
    wider = [*sources, sources[0].with_dataset(items=staying)]
    twins = Twins([], [])
    if writing.splits[1:]:
        gone = sources[0].with_dataset(items=[entry.item for entry in departed])
        twins = find_twins([*wider, gone], runner)
    for position, split in _inherited(items, len(everything), departed, twins).items():
        if not everything[position].split and split in writing.splits:
            everything[position] = everything[position]._replace(split=split)
    pairs = [pair for pair in twins.pairs if max(pair.first, pair.second) < len(everything)]
    contents = [digest[:8].hex() for digest in twins.digests]
    twins = Twins(twins.groups[: len(everything)], pairs)
    findings: list[Finding] = []
    notes: list[str] = []
    if free and writing.splits:
        shares = options.split or _present_shares(everything, writing.splits)
        present = [*classes, *range(len(items), len(everything))]
        positions = [n for n in present if everything[n].split in (None, *dict(shares))]
        members = _members(everything, positions, twins, classes, options, len(items))
        drawn = new_split.draw(members, shares, options.seed or 0)
        for position, split, member in zip(positions, drawn.splits, members, strict=True):
            everything[position] = everything[position]._replace(split=split, group=member.group)
        blank = {writing.classes.value(writing.classes.background)}
        labeled = {
            everything[position].split or ""
            for position in positions
            if position not in classes or set(classes[position]) - blank
        }
        findings += new_split.check_filled(drawn, shares, writing.out)
        findings += new_split.check_labeled(drawn.splits, labeled, writing.out)
        notes += new_split.describe(drawn, shares, "volume" if hold_volumes(items) else "image")
    elif writing.volume_suffix and twins.groups:
        everything = [
            item._replace(group=n) for item, n in zip(everything, twins.groups, strict=True)
        ]
    if twins.pairs:
        findings += leaks(with_items(wider, everything), twins)
    return Splits(everything[: len(items)], findings, notes, contents)


def _inherited(
    items: Sequence[Item], start: int, departed: Sequence[Departed], twins: Twins
) -> dict[int, str]:
    """A photo that returns under another name keeps its split.

    Among the twins, the departed photos come last, from the position `start`.
    """
    splits = {}
    for pair in twins.pairs if departed else ():
        first, second = sorted((pair.first, pair.second))
        if first < len(items) and second >= start:
            splits[first] = departed[second - start].item.split or ""
    by_content = {gone.content: gone.item.split or "" for gone in departed if gone.content}
    by_name: dict[str | None, set[str]] = {}
    for gone in departed:
        by_name.setdefault(before_augmenting(gone.item.key), set()).add(gone.item.split or "")
    by_name.pop(None, None)
    for position, digest in enumerate(twins.digests[: len(items)] if departed else ()):
        named = by_name.get(before_augmenting(items[position].key), set())
        if digest[:8].hex() in by_content:
            splits[position] = by_content[digest[:8].hex()]
        elif len(named) == 1:
            splits.setdefault(position, min(named))
    return splits


def _present_shares(items: Sequence[Item], names: Sequence[str]) -> Split:
    """New photos join a dataset's own splits in the shares that those have."""
    sizes = Counter(item.split for item in items if item.split in names)
    return tuple((name, sizes[name] / sizes.total()) for name in names if sizes[name])


def _members(
    items: Sequence[Item],
    positions: Sequence[int],
    twins: Twins,
    classes: Mapping[int, Collection[int]],
    options: SplitOptions,
    own: int,
) -> list[Member]:
    """The first `own` items are of this run."""

    def joined_by(reasons: Collection[Reason]) -> list[int]:
        links: list[list[Hashable]] = [[position] for position in range(len(items))]
        for pair in twins.pairs:
            if pair.reason in reasons:
                links[pair.second].append(pair.first)
        for position in positions:
            if options.group_by and position < own:
                links[position].append(("group", group_of(items[position], options.group_by)))
        return connected(links)

    groups = joined_by(list(Reason))
    cores = joined_by(_COPIES)
    return [
        Member(
            items[n].old_key or items[n].key,
            groups[n],
            cores[n],
            classes.get(n, ()),
            items[n].split,
        )
        for n in positions
    ]

"""Drawing a split, the same way on every machine, and saying what came of it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from maskconv.dataset.splits import EMPTY_SPLIT, Split
from maskconv.messages import count
from maskconv.model import Finding
from maskconv.palette.derived import natural_order

_NEARLY_ALL = 0.9


class Member(NamedTuple):
    """An item that is to be in one of the splits."""

    key: str
    group: Hashable  # The members of one group share a split.
    core: Hashable  # Those of one core do so even where their group must be cut.
    classes: Collection[int]
    split: str | None = None  # the one that it already has


@dataclass
class Drawn:
    splits: list[str]  # for each member
    reasons: list[str] = field(default_factory=list)  # why the shares may not be met
    is_cut: bool = False  # One group held nearly all members, and was cut into stretches.


@dataclass
class _Group:
    key: str
    positions: list[int]
    classes: set[int]
    split: str | None = None

    def __len__(self) -> int:
        return len(self.positions)


class _Drawing:
    """The splits while they fill."""

    def __init__(self, members: Sequence[Member], shares: Split) -> None:
        self.members = members
        self.splits = [member.split for member in members]
        self.sizes = Counter(filter(None, self.splits))
        self.quotas = _quotas(shares, len(members))
        largest = max(self.quotas, key=self.quotas.__getitem__)
        self.train = "train" if "train" in self.quotas else largest
        self.others = [name for name in self.quotas if name != self.train]

    def give(self, group: _Group, name: str) -> None:
        """A member that came with a split keeps it."""
        group.split = name
        for position in group.positions:
            if self.members[position].split is None:
                self.sizes[self.splits[position] or ""] -= 1
                self.sizes[name] += 1
                self.splits[position] = name

    def fits(self, group: _Group, name: str) -> bool:
        return self.sizes[name] + len(group) / 2 <= self.quotas[name]

    def still_free(self, groups: Sequence[_Group]) -> list[_Group]:
        """New members join the old. A model may have learned those, so train comes first."""
        for group in groups:
            present = Counter(filter(None, (self.splits[n] for n in group.positions)))
            if self.train in present:
                self.give(group, self.train)
            elif present:
                self.give(group, present.most_common(1)[0][0])
        return [group for group in groups if group.split is None]


def draw(members: Sequence[Member], shares: Split, seed: int) -> Drawn:
    """Train gets every class, rarest first. Then the others do, if they can."""
    drawing = _Drawing(members, shares)
    reasons = ["the images that had a split keep it"] if any(drawing.splits) else []
    groups = _groups(members, range(len(members)), lambda member: member.group)
    largest = max(groups, key=len)
    cores = _groups(members, largest.positions, lambda member: member.core)
    is_cut = len(cores) > 1 and len(largest) > _NEARLY_ALL * len(members)
    if is_cut:
        groups.remove(largest)
        _cut_into_stretches(drawing, drawing.still_free(cores), seed)
    free = sorted(drawing.still_free(groups), key=lambda group: _rank(f"{seed}:{group.key}"))

    _give_every_class(drawing, free, drawing.train)
    spare = [group for group in free if group.split is None]
    if len(spare) < len(free) and drawing.sizes[drawing.train] > drawing.quotas[drawing.train]:
        reasons.append(f"{drawing.train} gets an image of every class first")
    for name in drawing.others:
        _give_every_class(drawing, spare, name)
    for group in spare:
        if group.split is None:
            # Train comes last, so that what it took early is missing from its own share.
            fitting = (name for name in drawing.others if drawing.fits(group, name))
            drawing.give(group, next(fitting, drawing.train))
    _fill_empty_splits(drawing, spare)

    if any(len(group) > 1 for group in [*groups, *cores]):
        reasons.append("photos that belong together stay in one split")
    if all(drawing.sizes[name] == quota for name, quota in drawing.quotas.items()):
        reasons = []
    return Drawn([split or drawing.train for split in drawing.splits], reasons, is_cut)


def _rank(text: str) -> int:
    """A hash, because `random` promises no sequence across versions."""
    return int.from_bytes(sha256(text.encode(errors="backslashreplace")).digest(), "big")


def _groups(
    members: Sequence[Member], positions: Sequence[int], by: Callable[[Member], Hashable]
) -> list[_Group]:
    groups: dict[Hashable, _Group] = {}
    for position in positions:
        member = members[position]
        group = groups.setdefault(by(member), _Group(member.key, [], set()))
        group.positions.append(position)
        group.classes.update(member.classes)
    return list(groups.values())


def _give_every_class(drawing: _Drawing, groups: Sequence[_Group], name: str) -> None:
    covered: set[int] = set()
    frequency: Counter[int] = Counter()
    for member, split in zip(drawing.members, drawing.splits, strict=True):
        frequency.update(member.classes)
        if split == name:
            covered.update(member.classes)
    holders: dict[int, list[_Group]] = {}
    for group in groups:
        for index in group.classes:
            holders.setdefault(index, []).append(group)
    for index in sorted(holders, key=lambda index: (frequency[index], index)):
        if index in covered:
            continue
        for group in holders[index]:
            if group.split is None and (name == drawing.train or drawing.fits(group, name)):
                drawing.give(group, name)
                covered |= group.classes
                break


def _fill_empty_splits(drawing: _Drawing, spare: Sequence[_Group]) -> None:
    """No group fitted there, but a split that is too large is better than an empty one."""
    for name, quota in drawing.quotas.items():
        if quota and not drawing.sizes[name]:
            movable = [group for group in spare if drawing.sizes[group.split or ""] > len(group)]
            if movable:
                drawing.give(min(movable, key=len), name)


def _cut_into_stretches(drawing: _Drawing, cores: Sequence[_Group], seed: int) -> None:
    """Neighbors by name are most alike, so each split gets one unbroken run of names."""
    waiting = sorted(cores, key=lambda core: natural_order(core.key))
    if seed and waiting:
        start = _rank(str(seed)) % len(waiting)
        waiting = waiting[start:] + waiting[:start]
    spared = 0 if drawing.sizes[drawing.train] else 1
    for name in reversed(drawing.others):  # From the end, so that train is the first stretch.
        while len(waiting) > spared and (
            drawing.fits(waiting[-1], name) or not drawing.sizes[name]
        ):
            drawing.give(waiting.pop(), name)
    for core in waiting:
        drawing.give(core, drawing.train)


def _quotas(shares: Split, total: int) -> dict[str, int]:
    quotas = {name: math.floor(share * total + 1e-9) for name, share in shares}
    by_remainder = sorted(shares, key=lambda pair: quotas[pair[0]] - pair[1] * total)
    for name, _ in by_remainder[: total - sum(quotas.values())]:
        quotas[name] += 1
    for name in quotas:  # No split is empty while another can spare a file.
        largest = max(quotas, key=quotas.__getitem__)
        if not quotas[name] and quotas[largest] > 1:
            quotas[name] = 1
            quotas[largest] -= 1
    return quotas


def describe(drawn: Drawn, shares: Split, noun: str = "image") -> Iterator[str]:
    """The real counts, and why they differ from the shares."""
    total = len(drawn.splits)
    if not total:
        return
    sizes = Counter(drawn.splits)
    real = [f"{sizes[name] / total:.0%}" for name, _ in shares]
    wanted = [f"{share:.0%}" for _, share in shares]
    parts = [f"{n} has {sizes[n]:,} ({r})" for (n, _), r in zip(shares, real, strict=True)]
    note = f"Of {count(total, noun)}, {_listed(parts)}."
    if real != wanted:
        reasons = drawn.reasons or [f"{count(total, noun)} cannot be divided more exactly"]
        note += f" That is not {_listed(wanted)}, because {', and '.join(reasons)}."
    yield note
    if drawn.is_cut:
        yield (
            "Nearly all photos look alike, as those of a fixed camera or of one video do. So they "
            "were cut into stretches, in the order of their names. The scores will be better than "
            "on a new scene."
        )


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def check_filled(drawn: Drawn, shares: Split, out: str) -> Iterator[Finding]:
    chosen = drawn.splits
    what = f"none of the {count(len(chosen), 'file')}"
    hint = "Label more files."
    if len(chosen) == 1:
        what = "no file, because there is only one"
    elif len(chosen) >= len(shares) and drawn.reasons:
        what += f", because {', and '.join(drawn.reasons)}"
        hint = (
            "Label more files, or --drop the rarest classes. Or sort the files into a folder for "
            "each split, and convert each with the saved palette.yml as --palette."
        )
    for name, _ in shares:
        if chosen and name not in chosen:
            yield EMPTY_SPLIT.at(out, f"{name} gets {what}", hint)


def check_labeled(chosen: Sequence[str], labeled: Collection[str], out: str) -> Iterator[Finding]:
    """`labeled` are the splits that have more than background."""
    for name in dict.fromkeys(chosen):
        if labeled and name not in labeled:
            message = (
                f"{name} gets {count(chosen.count(name), 'file')}, with only background, because "
                "the files that have objects are needed in the other splits"
            )
            hint = "A trainer cannot compute its scores on that. Label more files."
            yield EMPTY_SPLIT.at(out, message, hint)

"""Which images a comparison is about, and what becomes of those that only one side has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.pairing import Patterns
from maskconv.dataset.splits import split_named
from maskconv.messages import count, some
from maskconv.model import Finding
from maskconv.options import bad_option
from maskconv.pipeline.comparing.pairs import UNPAIRED_ITEM, Pair, pair_items, unpaired


@dataclass
class Scope:
    pairs: list[Pair]  # in the truth's order
    alone: list[Item] = field(default_factory=list)  # of the truth, which lack a prediction
    unpaired: list[Finding] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # the others
    notes: list[str] = field(default_factory=list)


def in_split(truth: Dataset, split: str | None) -> Sequence[Item]:
    if split is None:
        return truth.items
    names = list(dict.fromkeys(item.split for item in truth.items if item.split))
    alike = [name for name in names if (split_named(name) or name) == (split_named(split) or split)]
    chosen = [split] if split in names else alike
    if not chosen:
        hint = f"Use one of: {some(names)}." if names else "It has no splits. Leave --split out."
        raise bad_option(f"TRUTH has no split {split!r}", hint)
    return [item for item in truth.items if item.split in chosen]


def scope_of(
    truth: Dataset, other: Dataset, split: str | None, patterns: Patterns, *, are_files: bool
) -> Scope:
    """Two files that the user gave, each with one image, are a pair whatever their names."""
    wanted = in_split(truth, split)
    pairs = pair_items(wanted, other.items, patterns)
    if are_files and not patterns and len(wanted) == len(other.items) == 1:
        pairs = [Pair(wanted[0], other.items[0])]
    scope = Scope(pairs)
    ours = {id(pair.truth) for pair in pairs}
    theirs = {id(pair.other) for pair in pairs}
    missing = [item for item in wanted if id(item) not in ours]
    extra = [item for item in other.items if id(item) not in theirs]

    chosen = set(map(id, wanted))
    unwanted = [*(item for item in truth.items if id(item) not in chosen), *truth.left_out]
    if extra and unwanted:
        elsewhere = {id(pair.other) for pair in pair_items(unwanted, extra, patterns)}
        extra = [item for item in extra if id(item) not in elsewhere]

    answered = {pair.truth.split for pair in pairs}
    is_held_out = all(split_named(name or "") in ("val", "test") for name in answered)
    if pairs and is_held_out and any(item.split not in answered for item in missing):
        before = len(missing)
        missing = [item for item in missing if item.split in answered]
        scope.notes.append(
            f"The predictions are only for {some(sorted(filter(None, answered)))}, so the other "
            f"{count(before - len(missing), 'image')} of TRUTH stayed out of the scores."
        )

    # With a prediction that fits no image, a missing one may only have another name.
    if other.blank and missing and not extra:
        scope.pairs += (Pair(item, other.blank._replace(key=item.key)) for item in missing)
        position = {id(item): number for number, item in enumerate(wanted)}
        scope.pairs.sort(key=lambda pair: position[id(pair.truth)])
        scope.findings.append(_nothing_predicted(missing, other.blank.path))
        missing = []
    scope.alone = missing
    scope.unpaired = [
        *unpaired(missing, wanted, "TRUTH", "PREDICTIONS"),
        *unpaired(extra, other.items, "PREDICTIONS", "TRUTH"),
    ]
    return scope


def _nothing_predicted(items: Sequence[Item], path: str) -> Finding:
    message = (
        f"has nothing for {count(len(items), 'image')}: {some(item.key for item in items)}. "
        "Their objects count as missed"
    )
    hint = (
        "That is right if the model found nothing there. If it never saw them, choose the images "
        "with --split or --include."
    )
    return UNPAIRED_ITEM.at(path, message, hint, as_warning=True)

"""Giving each item its split, the same way on every machine."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from hashlib import sha256

from maskconv.dataset.items import Item
from maskconv.messages import count
from maskconv.model import Finding, Rule
from maskconv.options import bad_option, option
from maskconv.records import Record

EMPTY_SPLIT = Rule(
    "empty-split",
    "warning",
    "`--split` left a split without labels, and a trainer cannot evaluate on that. maskconv first "
    "puts one file of each class into train, which can take all the files of a small set. "
    "With `--for`, this is an error if the trainer would stop at it.",
)

Split = tuple[tuple[str, float], ...]

_HINT = "Write it as train=0.8,val=0.2: plain names, and shares that add up to 1."
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


def parse(given: str | Mapping[str, float] | None) -> Split:
    if given is None:
        return ()
    pairs = (
        [p.partition("=")[::2] for p in given.split(",")]
        if isinstance(given, str)
        else given.items()
    )
    try:
        split = tuple((name.strip(), float(share)) for name, share in pairs)
    except (TypeError, ValueError):
        raise bad_option(f"--split {given!r} is not a list of shares", _HINT) from None
    names = {name.casefold() for name, _ in split if re.fullmatch(r"\w[\w.-]*", name)}
    if len(names) < len(split):
        raise bad_option(f"--split {given!r} has a name that is repeated or no file's", _HINT)
    total = sum(share for _, share in split)
    if not all(share > 0 for _, share in split) or not any(
        math.isclose(total, whole, rel_tol=0.011) for whole in (1, 100)
    ):
        raise bad_option(f"the shares of --split {given!r} add up to {total:g}", _HINT)
    return tuple((name, share / total) for name, share in split)


def _pattern(given: str | None) -> str | None:
    try:
        re.compile(given or "")
    except re.error as error:
        hint = "Give `folder`, or a regular expression such as '^[^_]+' for `video1_0042`."
        raise bad_option(f"--group-by {given!r} is no pattern: {error}", hint) from None
    return given


class SplitOptions(Record):
    split: Split = option(
        (), "Split the files, as in train=0.8,val=0.2.", "SHARES", parse=parse, has_commas=True
    )
    seed: int = option(0, "Get another --split of the same files. The default is 0.", "N", type=int)
    group_by: str | None = option(
        None,
        "Keep related files in one split: those of one folder, or those in whose names this "
        "pattern finds the same text.",
        "folder|REGEX",
        parse=_pattern,
    )


def settled(items: Sequence[Item], options: SplitOptions) -> tuple[Sequence[Item], tuple[str, ...]]:
    """The names of the splits. Those that came with the data stay, if every item has one."""
    own = dict.fromkeys(item.split for item in items)
    if not options.split and None not in own:
        return items, tuple(filter(None, own))
    if any(own):
        items = [item._replace(split=None) for item in items]
    return items, tuple(name for name, _ in options.split)


def split_named(folder: str) -> str | None:
    """The split, if the whole name is that of one: `train`, `valid` or `val2017`."""
    match = re.fullmatch(rf"{_SPLIT_WORD.pattern}\d*", folder.casefold())
    return match[1] if match else None


def named_in(path: str) -> str | None:
    """The split that a path's last telling word names: `lbl/valid/1.png`, `instances_val2017`."""
    words: list[str] = _SPLIT_WORD.findall(path.casefold())
    return words[-1] if words else None


def _quotas(split: Split, total: int) -> dict[str, int]:
    quotas = {name: math.floor(share * total + 1e-9) for name, share in split}
    by_remainder = sorted(split, key=lambda pair: quotas[pair[0]] - pair[1] * total)
    for name, _ in by_remainder[: total - sum(quotas.values())]:
        quotas[name] += 1
    for name in quotas:  # No split is empty while another can spare a file.
        largest = max(quotas, key=quotas.__getitem__)
        if not quotas[name] and quotas[largest] > 1:
            quotas[name], quotas[largest] = 1, quotas[largest] - 1
    return quotas


def assign_groups(
    keys: Sequence[str],
    groups: Sequence[Hashable],
    classes: Sequence[Collection[int]],
    options: SplitOptions,
) -> list[str]:
    """Each file's split, where the files of one group stay together."""
    members: dict[Hashable, list[int]] = {}
    for number, group in enumerate(groups):
        members.setdefault(group, []).append(number)
    held = [{index for n in numbers for index in classes[n]} for numbers in members.values()]
    # Two labels of one photo count as one, but a long video counts for more than a short one.
    weights = [len(numbers) if options.group_by else 1 for numbers in members.values()]
    names = [keys[numbers[0]] for numbers in members.values()]
    chosen = _assign(names, held, options.split, options.seed, weights)
    by_group = dict(zip(members, chosen, strict=True))
    return [by_group[group] for group in groups]


def _assign(
    keys: Sequence[str],
    classes: Sequence[Collection[int]],
    split: Split,
    seed: int,
    weights: Sequence[int],
) -> list[str]:
    """Each file's split. Train gets every class, rarest first; then the others do, if they can."""
    # A hash, because `random` promises no sequence across versions.
    ranks = [sha256(f"{seed}:{key}".encode(errors="backslashreplace")).digest() for key in keys]
    order = sorted(range(len(keys)), key=ranks.__getitem__)
    holders: dict[int, list[int]] = {}
    for number in order:
        for index in classes[number]:
            holders.setdefault(index, []).append(number)
    quotas = _quotas(split, sum(weights))
    train = "train" if "train" in quotas else max(quotas, key=quotas.__getitem__)

    chosen: dict[int, str] = {}
    sizes: Counter[str] = Counter()
    for name in dict.fromkeys([train, *quotas]):
        covered: set[int] = set()
        for index in sorted(holders, key=lambda index: (len(holders[index]), index)):
            free = next((number for number in holders[index] if number not in chosen), None)
            has_room = name == train or sizes[name] < quotas[name]
            if index not in covered and free is not None and has_room:
                chosen[free] = name
                sizes[name] += weights[free]
                covered.update(classes[free])
    for number in order:
        if number not in chosen:
            # Train comes last, so that what it took early is missing from its own share.
            middle = weights[number] / 2
            fitting = (
                n for n in quotas if sizes[n] + middle <= quotas[n] or (quotas[n] and not sizes[n])
            )
            name = next((n for n in fitting if n != train), train)
            chosen[number] = name
            sizes[name] += weights[number]
    return [chosen[number] for number in range(len(keys))]


def check_filled(chosen: Sequence[str], split: Split, out: str) -> Iterator[Finding]:
    empty = [name for name, _ in split if chosen and name not in chosen]
    what, hint = f"none of the {count(len(chosen), 'file')}", "Label more files."
    if len(chosen) == 1:
        what = "no file, because there is only one"
    elif len(chosen) >= len(split):
        what += ", because training needs them to see every class"
        hint = (
            "Label more files, or --drop the rarest classes. Or sort the files into a folder for "
            "each split, and convert each with the saved palette.yml as --palette."
        )
    for name in empty:
        yield EMPTY_SPLIT.at(out, f"{name} gets {what}", hint)


def check_labeled(chosen: Sequence[str], labeled: Collection[str], out: str) -> Iterator[Finding]:
    """`labeled` are the splits that have more than background."""
    for name in dict.fromkeys(chosen):
        if labeled and name not in labeled:
            message = (
                f"{name} gets {count(chosen.count(name), 'file')}, with only background, because "
                "the files that have objects are needed for training"
            )
            hint = "A trainer cannot compute its scores on that. Label more files."
            yield EMPTY_SPLIT.at(out, message, hint)

"""Giving each item its split, the same way on every machine."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from maskconv.dataset.items import Item
from maskconv.model import Rule
from maskconv.options import bad_option, option

EMPTY_SPLIT = Rule(
    "empty-split",
    "warning",
    "`--split` left a split without labels, and a trainer cannot evaluate on that. maskconv first "
    "puts one file of each class into train, with its twins, which can take all of a small set. "
    "With `--for`, this is an error if the trainer would stop at it.",
)

Split = tuple[tuple[str, float], ...]

_HINT = "Write it as train=0.8,val=0.2: plain names, and shares that add up to 1."
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")
_WORD = re.compile(r"训练|验证|测试|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]")
_JOINED = re.compile(
    r"^(train(?:ing|val)?|val(?:id|idation)?|test(?:ing)?)(set|data(?:set)?|list)$"
)

SPLIT_BY_WORD = {
    **dict.fromkeys(("train", "training", "trainval", "训练"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "验证"), "val"),
    **dict.fromkeys(("eval", "evaluation"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "测试"), "test"),
}
# As in nnU-Net's `imagesTr` and in `DUTS-TE`.
_WORD_BY_ENDING = {"tr": "train", "ts": "test", "te": "test"}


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


@dataclass(frozen=True)
class SplitOptions:
    split: Split = option(
        (), "Split the files, as in train=0.8,val=0.2.", "SHARES", parse=parse, has_commas=True
    )
    seed: int | None = option(
        None, "Get another --split of the same files. A new folder starts with 0.", "N", type=int
    )
    group_by: str | None = option(
        None,
        "Keep related files in one split: those of one folder, or those in whose names this "
        "pattern finds the same text.",
        "folder|REGEX",
        parse=_pattern,
    )
    unlisted: str | None = option(
        None,
        "Say what becomes of the files that the dataset's own splits leave out: they are shared "
        "out among those splits, go into train, or are skipped.",
        choices=("share", "train", "skip"),
    )


SPLIT_OPTIONS = frozenset({"split", "seed", "group_by"})  # those that ask for a certain split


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
    words: list[str] = _SPLIT_WORD.findall(" ".join(words_of(path)))
    return words[-1] if words else None


def words_of(name: str) -> list[str]:
    """`TrainDataset_v2` gives train, dataset, v and 2."""
    words = (word.casefold() for word in _WORD.findall(name))
    return [part for word in words for part in _JOINED.sub(r"\1 \2", word).split()]


def split_word_in(name: str) -> str | None:
    """The word in a name that may stand for a split. `train_test_split` names no single one."""
    words = words_of(name)
    found = [word for word in words if word in SPLIT_BY_WORD]
    splits = {SPLIT_BY_WORD[word] for word in found}
    if splits == {"train", "val"} and "split" not in words:
        return "trainval"
    if len(splits) == 1:
        return found[0]
    return _WORD_BY_ENDING.get(words[-1]) if words[1:] and not found else None


def splits_for(words: Collection[str]) -> dict[str, str]:
    """The split of each of these words. Beside a `val` or a `dev`, `eval` is the test."""
    splits = {word: SPLIT_BY_WORD[word] for word in words}
    unsure = [word for word in words if word.startswith("eval")]
    if any(split == "val" and word not in unsure for word, split in splits.items()):
        splits |= dict.fromkeys(unsure, "test")
    return splits

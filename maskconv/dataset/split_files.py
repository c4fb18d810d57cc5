"""Reading the files that say which photo is in which split. Their form decides, not their name."""

from __future__ import annotations

import csv
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from maskconv.dataset.splits import SPLIT_BY_WORD, split_word_in, words_of
from maskconv.files.json_text import plain, read_json
from maskconv.files.listing import stem, with_suffix
from maskconv.files.text import SYNTAX_ERROR, read_text
from maskconv.files.yaml_tree import parse_yaml

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (".txt", ".lst", ".list", ".csv", ".tsv", ".json", *YAML_SUFFIXES)

# With the word for a split, these make the usual name of a list.
_LIST_WORDS = re.compile(
    r"\d+|v|(auto)?splits?|(file|data|name)?lists?|sets?|ids?|idx|(file)?names?|files?|folds?"
    r"|images?|imgs?|data(set)?|samples|cases|pairs?|paths?|seg|final"
)
_MOST_LISTS = 60  # in one folder. Any more are labels, such as `train_001.txt`.
_MOST_KEYS = 60
_DEEPEST = 2

Entry = Sequence[str]  # the cells of a line, of which one names a photo or a label


class Listing(NamedTuple):
    path: str
    word: str  # for its split, as in `SPLIT_BY_WORD`
    entries: Sequence[Entry]


def split_lists(tree: Mapping[str, Sequence[str]]) -> list[str]:
    """The files with a list's usual name, such as `train.txt` or `lists/val_fold0.lst`."""
    lists = []
    for names in tree.values():
        found = [name for name in with_suffix(names, SUFFIXES) if has_usual_name(name)]
        if len(found) <= _MOST_LISTS:
            lists += found
    return lists


def has_usual_name(name: str) -> bool:
    words = words_of(stem(posixpath.basename(name)))
    others = [word for word in words if word not in SPLIT_BY_WORD]
    if not all(map(_LIST_WORDS.fullmatch, others)):
        return False
    return len(others) < len(words) or any(word.startswith("split") for word in others)


def read_listings(path: str, encoding: str, word: str | None = None) -> list[Listing]:
    """One for each split that the file names, or for `word`. Of several folds, it is the first."""
    word = word or split_word_in(stem(posixpath.basename(path.replace("\\", "/"))))
    entries: list[Entry]
    if path.lower().endswith((".json", *YAML_SUFFIXES)):
        tree = read_tree(path, encoding)
        if found := list(_in_tree(tree, path, _DEEPEST)):
            return found
        entries = _entries(tree) if isinstance(tree, list) else []
    else:
        entries = read_lines(path, encoding)
    if found := _by_column(entries, path):
        return found
    return [Listing(path, word, entries)] if word and entries else []


def read_tree(path: str, encoding: str) -> Any:
    if path.lower().endswith(YAML_SUFFIXES):
        return parse_yaml(read_text(path, encoding), path, typed=False)[0]
    return plain(read_json(path, encoding), path)


def read_lines(path: str, encoding: str) -> list[Entry]:
    lines = [line.strip() for line in read_text(path, encoding).split("\n")]
    lines = [line for line in lines if line.strip(",;") and not line.startswith("# ")]
    head = lines[:20]
    delimiter = max("\t;,|", key=lambda mark: sum(mark in line for line in head))
    if 2 * sum(delimiter in line for line in head) <= len(head):
        # A name may have spaces in it, so the whole line is a cell too.
        return [[line.strip('"'), *line.split()] for line in lines]
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        hint = "Write one file's name on each line."
        raise SYNTAX_ERROR.error(path, f"is not a list: {error}", hint) from None
    return [[cell.strip() for cell in row] for row in rows]


def _entries(values: Sequence[Any]) -> list[Entry]:
    """Each value is a name, a pair of names, or a record such as `{"image": ..., "label": ...}`."""
    records = [value for value in values if isinstance(value, dict)]
    # Records may lack a key, or have their keys in another order.
    keys = [key for key, _ in Counter(chain(*records)).most_common(_MOST_KEYS)]
    entries: list[Entry] = []
    for value in values:
        cells = list(map(value.get, keys)) if isinstance(value, dict) else value
        cells = cells if isinstance(cells, list) else [cells]
        entries.append([str(cell).strip() if isinstance(cell, str | int) else "" for cell in cells])
    return entries


def _in_tree(tree: Any, path: str, depth: int) -> Iterator[Listing]:
    if isinstance(tree, list):
        first = tree[0] if tree else None
        if isinstance(first, dict) and any(isinstance(value, list) for value in first.values()):
            yield from _by_key(first, path)
        return
    if not isinstance(tree, dict):
        return
    records = [{"": k, **v} if isinstance(v, dict) else [k, v] for k, v in tree.items()]
    found = list(_by_key(tree, path)) or _by_column(_entries(records), path)
    for value in tree.values() if depth else ():
        if not found and isinstance(value, list):
            found = _by_column(_entries(value), path)
        found = found or list(_in_tree(value, path, depth - 1))
    yield from found


def _by_key(tree: Mapping[str, Any], path: str) -> Iterator[Listing]:
    for key, value in tree.items():
        if value and isinstance(value, list) and (word := split_word_in(str(key))):
            yield Listing(path, word, _entries(value))


def _by_column(entries: Sequence[Entry], path: str) -> list[Listing]:
    """For a table that has a column of `train`, `val` and `test`, whatever its title is."""
    for column in range(max(map(len, entries[:20]), default=0)):
        cells = _as_splits(["".join(entry[column : column + 1]).casefold() for entry in entries])
        words = [word for word in dict.fromkeys(cells) if word in SPLIT_BY_WORD]
        if words[1:] and 2 * sum(cell in SPLIT_BY_WORD for cell in cells) > sum(map(bool, cells)):
            rows = list(zip(entries, cells, strict=True))
            return [Listing(path, w, [entry for entry, cell in rows if cell == w]) for w in words]
    return []


def _as_splits(cells: list[str]) -> list[str]:
    """A column such as fastai's `is_valid` says yes for its own split, and no for the other."""
    title = words_of(cells[0])
    if len(title) != 2 or title[0] != "is" or title[1] not in SPLIT_BY_WORD:
        return cells
    other = "val" if SPLIT_BY_WORD[title[1]] == "train" else "train"
    splits = dict.fromkeys(("true", "yes", "1"), title[1])
    splits |= dict.fromkeys(("false", "no", "0"), other)
    return [splits.get(cell, "") for cell in cells]

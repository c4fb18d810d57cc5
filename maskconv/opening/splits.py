"""The splits that a dataset declares: in `data.yaml`, by its folders' names, or in lists."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from maskconv.dataset.arranging import with_every_split
from maskconv.dataset.folders import Folder, key_for
from maskconv.dataset.image_folders import is_label_folder, shared_folders, split_of_path
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.split_files import (
    SUFFIXES,
    YAML_SUFFIXES,
    Entry,
    Listing,
    has_usual_name,
    read_listings,
    read_tree,
    split_lists,
)
from maskconv.dataset.splits import SPLIT_BY_WORD, named_in, split_word_in, splits_for, words_of
from maskconv.files.listing import (
    MASK_SUFFIXES,
    is_inside,
    join,
    list_files,
    matching,
    relative,
    size_of_file,
    stem,
    with_suffix,
)
from maskconv.messages import count, shorten, some
from maskconv.model import Finding, LabelError, Rule
from maskconv.opening.options import Opening
from maskconv.questions import Answer, Question

UNUSABLE_SPLIT = Rule(
    "unusable-split",
    "error",
    "The dataset says which files are in train and val, but maskconv cannot follow it: a list "
    "cannot be read or fits no label, two lists differ, or `data.yaml` names a folder that is not "
    "there. `convert` stops, since a new split would train on the photos that were meant for "
    "validation. Correct the file, leave it out with `--exclude`, or ask for a new `--split`.",
)

_ORDER = ("train", "val", "test")  # A file that two splits name stays in the earlier one.
_FOLDER_OF_LISTS = re.compile("split|list|sets|annotation|meta|index|fold", re.IGNORECASE)
_FEW = 12  # files of one type in a folder. Where there are more, each belongs to a photo.
_MOST_OPENED = 200
_LARGEST = 1 << 24  # bytes, for a file that only may be a list
_SAMPLED = 200


def with_folder_splits(dataset: Dataset) -> Dataset:
    """Before the pairing, which keeps a label and its photo in one split."""
    # A file that is alone, such as `instances_val2017.json`, splits nothing.
    files = {item.path for item in dataset.items if item.place}.union(dataset.unreadable)
    of_file = {path: named_in(stem(relative(path, dataset.root))) for path in files}
    items = []
    for item in dataset.items:
        if not item.place:
            split = split_of_path(item.key.rpartition("/")[0])
        else:
            split = of_file[item.path] if len(files) > 1 else None
        items.append(item._replace(split=split) if split and not item.split else item)
    return replace(dataset, items=items)


def with_declared_splits(dataset: Dataset, everything: Folder, options: Opening) -> Dataset:
    """After the pairing, since a list may name the photos."""
    if everything.is_one_file:
        return with_every_split(dataset)
    search = _Search(dataset, everything, options, [item.split for item in dataset.items])
    if not _follow_data_file(search):
        _follow_folder_words(search)
        if not {"train", "val"} <= set(search.splits):
            _follow_lists(search)
        if not any(search.splits):
            _follow_file_words(search)
    items = [
        item if item.split == split else item._replace(split=split)
        for item, split in zip(dataset.items, search.splits, strict=True)
    ]
    dataset = replace(
        dataset,
        items=items,
        notes=[*dataset.notes, *search.notes],
        findings=[*dataset.findings, *search.findings],
        other_files=[*dataset.other_files, *search.read],
    )
    return with_every_split(dataset)


def _follow_file_words(search: _Search) -> None:
    """As in `train_01.png` or `01_val.png`, if every name has such a word."""
    splits = []
    for item in search.dataset.items:
        named = {SPLIT_BY_WORD.get(word) for word in words_of(posixpath.basename(item.key))} - {
            None
        }
        if len(named) != 1:
            return
        splits.append(named.pop())
    if "train" in splits and len(set(splits)) > 1:
        search.splits[:] = splits


@dataclass
class _Search:
    """What is known so far about one dataset's splits."""

    dataset: Dataset
    everything: Folder
    options: Opening
    splits: list[str | None]  # of each item
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    read: list[str] = field(default_factory=list)

    @cached_property
    def top(self) -> str:
        """`data/masks` is a part of the dataset `data`, whose lists count for it."""
        root = self.everything.root
        if is_label_folder(os.path.basename(os.path.abspath(root))):
            return os.path.normpath(os.path.join(root, os.pardir))
        return root

    @cached_property
    def files(self) -> list[str]:
        """Those that may declare splits, the nearest first. They are named as in `Folder`."""
        tree = self.everything.tree
        if self.top != self.everything.root:
            tree = tree | _lists_above(self.top)
        names = split_lists(tree)
        for in_folder in tree.values():
            texts = with_suffix(in_folder, SUFFIXES)
            for suffix in SUFFIXES:
                alike = with_suffix(texts, (suffix,))
                names += alike if len(alike) <= _FEW else ()
        left_out = set(matching(names, self.options.selection.exclude))
        labels = {item.path for item in self.dataset.items}.union(self.dataset.unreadable)
        names = [n for n in set(names) - left_out if join(self.everything.root, n) not in labels]
        names.sort(key=lambda name: (not has_usual_name(name), name.count("/"), name))
        return names[:_MOST_OPENED]

    def path_of(self, name: str) -> str:
        return os.path.normpath(join(self.everything.root, name))

    def refuse(
        self,
        path: str,
        message: str,
        causes: Sequence[Finding] = (),
        choices: Sequence[Sequence[str]] = (),
    ) -> None:
        """Each of the `choices` lists the files that one answer leaves out."""
        lead = "Correct the file, or leave it out, or split the dataset anew:"
        if not self.options.needs_splits:
            if self.options.checking and causes:
                self.findings += causes
            elif self.options.checking:
                advice = "Correct the file, or leave it out with --exclude."
                self.findings.append(UNUSABLE_SPLIT.at(path, message, advice))
            return
        if causes:
            advice = "To do without it, leave it out with --exclude, or ask for a new --split."
            raise LabelError(*causes, UNUSABLE_SPLIT.at(path, message, advice))
        answers = []
        for paths in choices or [[path]]:
            names = [relative(file, self.everything.root) for file in paths]
            answers.append(Answer({"exclude": (*self.options.selection.exclude, *names)}))
        answers.append(Answer({"split": "train=0.8,val=0.2"}))
        raise Question(UNUSABLE_SPLIT.at(path, message, lead), lead, answers)

    def take(self, chosen: Mapping[int, str]) -> None:
        for number, split in chosen.items():
            self.splits[number] = split


def _lists_above(top: str) -> dict[str, list[str]]:
    """The files in `top` and in its folders of lists, as seen from another of its folders."""
    if not os.access(top, os.R_OK):
        return {}
    tree: dict[str, list[str]] = {"..": []}
    for name in sorted(os.listdir(top)):
        path = os.path.join(top, name)
        if os.path.isfile(path):
            tree[".."].append(f"../{name}")
        elif _FOLDER_OF_LISTS.search(name) and not is_label_folder(name) and os.path.isdir(path):
            tree[f"../{name}"] = [f"../{name}/{inner}" for inner in list_files(path)]
    return tree


def _follow_folder_words(search: _Search) -> None:
    """`Training Set`, `imagesTs` or `dev`. One such name alone may be a scene's: `test_tube`."""
    if None not in search.splits:
        return
    items = search.dataset.items
    is_one_file = len({item.path for item in items}) == 1

    @cache
    def word_of(path: str) -> str | None:
        names = relative(path or ".", search.everything.root).split("/")
        return next(filter(None, map(split_word_in, names)), None)

    words: dict[int, str] = {}
    for number, item in enumerate(items):
        if search.splits[number]:
            continue
        word = None
        if not is_one_file:
            word = word_of(stem(item.path) if item.place else os.path.dirname(item.path))
        if not word and item.photo.path:
            word = word_of(os.path.dirname(item.photo.path))
        if word:
            words[number] = word
    known = set(filter(None, search.splits))
    meaning = splits_for({*words.values(), *known})
    found = set(meaning.values())
    if found == {"train"}:  # Test photos often have no labels.
        tree = search.everything.tree
        homes = (home for home in tree if with_suffix(tree[home], MASK_SUFFIXES))
        others = (word_of(join(search.everything.root, home)) for home in homes)
        found.update(SPLIT_BY_WORD[word] for word in others if word)
    if "train" in found and len(found) > 1:
        search.take({number: meaning[word] for number, word in words.items()})


def _follow_data_file(search: _Search) -> bool:
    """Ultralytics' `data.yaml` names a folder or a list of photos for each split."""
    results: dict[str, dict[int, str]] = {}
    lost: dict[str, str] = {}
    whole = set()  # the files whose train is the whole dataset, which leaves nothing to follow
    for path in map(search.path_of, with_suffix(search.files, YAML_SUFFIXES)):
        tree = _data_file(search, path)
        if tree is None:
            continue
        named: dict[str, set[int]] = {}
        for split, entry in _data_entries(tree):
            numbers = _items_of_entry(search, path, tree, entry)
            named.setdefault(split, set()).update(numbers)
            if not numbers and split != "test":  # Test photos often have no labels.
                lost[path] = f"names {shorten(entry, 80)!r} for {split}, and no label is there"
        if len(named.get("train", ())) == len(search.splits):
            whole.add(path)
        # Ultralytics needs train and val, so a dataset without splits names itself twice.
        if any(0 < len(numbers) < len(search.splits) for numbers in named.values()):
            results[path] = _in_one_split(search, named, path)
    if len({frozenset(chosen.items()) for chosen in results.values()}) > 1:
        _refuse_rivals(search, [[path] for path in results])
    for path, chosen in list(results.items())[:1]:
        search.take(chosen)
        search.read.append(path)
    for path, message in lost.items():
        if results and path not in results:
            continue  # It describes another dataset.
        if None in search.splits and not results and _has_lists(search):
            continue
        if None in search.splits and path not in whole:
            search.refuse(path, message)
        search.notes.append(f"{path} {message}.")
    return bool(results)


def _has_lists(search: _Search) -> bool:
    return any(map(has_usual_name, search.files))


def _data_file(search: _Search, path: str) -> Mapping[str, Any] | None:
    try:
        tree = read_tree(path, search.options.decoding.encoding)
    except LabelError as error:
        if stem(os.path.basename(path)).casefold() in ("data", "dataset"):
            search.refuse(path, "names the dataset's splits, and cannot be read", error.findings)
        return None
    return tree if isinstance(tree, dict) and tree.keys() & {"names", "nc"} else None


def _data_entries(tree: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key in ("train", "val", "valid", "validation", "test"):
        given = tree.get(key)
        for entry in given if isinstance(given, list) else [given]:
            if isinstance(entry, str) and entry not in ("", "null", "~"):
                yield SPLIT_BY_WORD[key], entry


def _items_of_entry(search: _Search, path: str, tree: Mapping[str, Any], entry: str) -> set[int]:
    home = os.path.dirname(path)
    start = str(tree.get("path") or "")
    # Where the photos are missing, the labels still lie in folders of the same names.
    folders = ("images", "labels", str(tree.get("masks_dir") or "masks"))
    places = (_place_of(home, start, entry.replace("images", f), search.top) for f in folders)
    place = next(filter(None, places), None)
    if place is None:
        return set()
    items = search.dataset.items
    if os.path.isdir(place):
        return _in_folder(items, place, search.top)
    try:
        listings = read_listings(place, search.options.decoding.encoding, "train")
    except LabelError as error:
        search.refuse(path, f"names the list {place}, which cannot be read", error.findings)
        return set()
    search.read.append(place)
    finder = _Finder(items, range(len(items)))
    return {n for listing in listings for n in _fitting(search, finder, listing, notes=True)}


def _place_of(home: str, start: str, entry: str, top: str) -> str | None:
    """Where an entry leads. Its path is often that of another computer, or begins with `../`."""
    entry = entry.replace("\\", "/")
    whole = posixpath.normpath(posixpath.join(start.replace("\\", "/"), entry))
    names = [name for name in whole.split("/") if name not in ("", "..") and ":" not in name]
    # `train/images` must not become `images`, which holds the other splits too.
    shortest = 2 if names[1:] and split_word_in(names[-2]) else 1
    tails = ["/".join(names[first:]) for first in range(len(names) - shortest + 1)]
    # Only the names are compared at first, so that no other computer's path is ever opened.
    inside = os.path.join(os.path.abspath(top), "")
    for base in (home, top):
        for tail in (whole, *tails):
            place = os.path.normpath(os.path.join(base, tail))
            if os.path.join(os.path.abspath(place), "").startswith(inside) and (
                os.path.isdir(place) or (os.path.isfile(place) and is_inside(place, top))
            ):
                return place
    return None


def _in_folder(items: Sequence[Item], folder: str, top: str) -> set[int]:
    """Those whose photo is in it. Without a photo, the label's folder stands for `images`."""
    wanted = [name for name in relative(folder, top).split("/") if name != "."]

    @cache
    def is_in(home: str, *, of_label: bool) -> bool:
        names = relative(home or ".", top).split("/")
        pairs = zip(names, wanted, strict=False)
        fits = all(name == want or (of_label and want == "images") for name, want in pairs)
        return fits and len(names) >= len(wanted)

    numbers = set()
    for number, item in enumerate(items):
        photo = item.photo.path
        has_photo_there = photo and is_in(os.path.dirname(photo), of_label=False)
        has_label_there = not item.place and is_in(os.path.dirname(item.path), of_label=not photo)
        if has_photo_there or has_label_there:
            numbers.add(number)
    return numbers


def _in_one_split(search: _Search, named: Mapping[str, set[int]], path: str) -> dict[int, str]:
    chosen: dict[int, str] = {}
    twice = set()
    for split in _ORDER:
        for number in named.get(split, ()):
            if chosen.setdefault(number, split) != split:
                twice.add(number)
    if twice:
        search.notes.append(
            f"{count(len(twice), 'file')}, such as {search.dataset.items[min(twice)].path}, are in "
            f"the lists of two splits, as {path} has them. Each stays in the first of train, val "
            "and test."
        )
    return chosen


class _Finder:
    """The items that the lines of a list name: by the label, the photo, or a folder of them."""

    def __init__(self, items: Sequence[Item], numbers: Collection[int]) -> None:
        self._by_ending: dict[str, list[int]] = {}
        self._by_folder: dict[str, list[int]] = {}
        self._items = items
        self._nearest = cache(self._nearest_to)
        self._keys = {number: items[number].key for number in numbers}
        self._shared = _shared_ending(list(self._keys.values()))
        for number in numbers:
            item = items[number]
            photo = stem((item.photo.path or "").replace("\\", "/"))
            label = "" if item.place else stem(item.path.replace("\\", "/"))
            names = {item.key, item.key.removesuffix(self._shared), photo, label}
            for ending in {ending for name in names for ending in _endings(name)}:
                self._by_ending.setdefault(ending, []).append(number)
            for folder in set(item.key.casefold().split("/")[:-1]):
                self._by_folder.setdefault(folder, []).append(number)

    def named_by(self, cell: str, home: str) -> Sequence[int]:
        """`home` is the list's folder, which tells two files of one name apart."""
        if not cell:
            return ()
        name = posixpath.normpath(cell.replace("\\", "/"))
        name = posixpath.join(posixpath.dirname(name), key_for(posixpath.basename(name)))
        bare = re.sub(r"\.[A-Za-z]+(\.gz)?$", "", name)
        for ending in (*_endings(f"{home}/{name}"), *_endings(bare)):
            found = self._by_ending.get(ending, ())
            if len(found) == 1 and not self._is_elsewhere(found[0], name):
                return found
        return self._by_folder.get(name.casefold()) or self._nearest(bare.casefold(), home)

    def _is_elsewhere(self, number: int, name: str) -> bool:
        """The line `v1/5` has no label. It does not name `v2/5`, where other labels are in `v1`."""
        scenes = {word for word in name.casefold().split("/")[:-1] if word in self._by_folder}
        if not scenes:
            return False
        item = self._items[number]
        paths = f"{item.key}/{item.path}/{item.photo.path}".replace("\\", "/")
        return not scenes <= set(paths.casefold().split("/"))

    def _nearest_to(self, name: str, home: str) -> Sequence[int]:
        """Of several with this name, the one in the same part of the dataset as the list."""
        own = [*os.path.abspath(home).split(os.sep), ""]
        shared = {
            number: shared_folders(own, os.path.abspath(self._items[number].path).split(os.sep))
            for number in self._by_ending.get(name, ())
        }
        most = max(shared.values(), default=0)
        nearest = [number for number in shared if shared[number] == most]
        return nearest if len(nearest) == 1 else ()

    @cached_property
    def _by_serial(self) -> dict[str, list[int]]:
        """By the one number in which the names differ, such as 7 for `leaf_007_v2`."""
        names = {number: posixpath.basename(key) for number, key in self._keys.items()}
        # Where other labels are called `2` and `4`, the line `3` does not name `3_flip`.
        bare = {n: name for n, name in names.items() if name.removesuffix(self._shared).isdigit()}
        serials = {
            number: [_serial(digits) for digits in re.findall("[0-9]+", name)]
            for number, name in (bare or names).items()
        }
        varying = [
            column for column in zip(*serials.values(), strict=False) if len(set(column)) > 1
        ]
        found: dict[str, list[int]] = {}
        if len(varying) == 1:
            for number, serial in zip(serials, varying[0], strict=True):
                found.setdefault(serial, []).append(number)
        return found

    def numbered(self, cell: str) -> Sequence[int]:
        found = self._by_serial.get(_serial(cell), ()) if cell.isdigit() else ()
        return found if len(found) == 1 else ()

    def column_of(self, entries: Sequence[Entry], home: str) -> int:
        """A column of numbers may fit by chance, so one of file names is preferred."""
        sample = entries[:: len(entries) // _SAMPLED + 1]

        def score(column: int) -> tuple[int, bool]:
            cells = {cell for entry in sample for cell in entry[column : column + 1]}
            found = {tuple(self.named_by(cell, home)[:1]) for cell in cells} - {()}
            return len(found), not all(cell.isdigit() or not cell for cell in cells)

        return max(range(max(map(len, sample))), key=score, default=0)


def _serial(digits: str) -> str:
    return digits.lstrip("0")


def _bare_number(entry: Entry) -> str:
    """Beside a name, a number may be a row's or a class's."""
    cells = {cell for cell in entry if cell and cell.casefold() not in SPLIT_BY_WORD}
    is_bare = len(cells) == 1 and all(map(str.isdigit, cells))
    return cells.pop() if is_bare else ""


def _shared_ending(keys: Sequence[str]) -> str:
    """Such as `_mask`, which a list of the photos' names lacks."""
    shared = posixpath.commonprefix([key[::-1] for key in keys])[::-1]
    ending = re.search(r"[_.-][^/]*$", shared)
    return ending[0] if ending else ""


def _endings(name: str) -> Iterator[str]:
    """`a/b/c`, `b/c` and `c`."""
    words = name.casefold().split("/")[-4:]
    return ("/".join(words[start:]) for start in range(len(words)) if words[-1])


def _fitting(search: _Search, finder: _Finder, listing: Listing, *, notes: bool) -> set[int]:
    home = os.path.dirname(listing.path).replace("\\", "/")
    column = finder.column_of(listing.entries, home)
    numbers: set[int] = set()
    lost = []
    for position, entry in enumerate(listing.entries):
        cell = "".join(entry[column : column + 1])
        found = finder.named_by(cell, home) or finder.numbered(_bare_number(entry))
        numbers.update(found)
        is_header = position == 0 and listing.path.lower().endswith((".csv", ".tsv"))
        if not found and not is_header:
            lost.append(cell)
    if lost and notes:
        search.notes.append(
            f"No label fits {count(len(lost), 'line')} of {listing.path}, such as "
            f"{shorten(lost[0], 80)!r}."
        )
    return numbers


@dataclass
class _Family:
    """Lists that belong together, such as `train_fold0.txt` and `val_fold0.txt`."""

    name: str  # of its first file, as in `Folder`
    listings: list[Listing] = field(default_factory=list)
    named: list[set[int]] = field(default_factory=list)  # the items of each listing

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(listing.path for listing in self.listings))

    @property
    def rank(self) -> int:
        """VOC's `ImageSets` also has lists for other tasks, with other splits."""
        if not has_usual_name(self.name):
            return 2
        return 0 if "segmentation" in posixpath.dirname(self.name).casefold() else 1

    def by_split(self) -> dict[str, set[int]]:
        meaning = splits_for({listing.word for listing in self.listings})
        named: dict[str, set[int]] = {}
        held_out: set[int] = set()
        for listing, numbers in zip(self.listings, self.named, strict=True):
            if meaning[listing.word] != "train":
                held_out |= numbers
        has_train = any(
            meaning[listing.word] == "train" and listing.word != "trainval"
            for listing in self.listings
        )
        for listing, numbers in zip(self.listings, self.named, strict=True):
            if listing.word == "trainval":
                numbers = set() if has_train else numbers - held_out
            named.setdefault(meaning[listing.word], set()).update(numbers)
        return named


def _follow_lists(search: _Search) -> None:
    """Beside a folder `train`, the lists say which of its files are held out."""
    families = _families(search)
    if not families:
        return
    items = search.dataset.items
    by_folders = set(filter(None, search.splits))
    free = [number for number, split in enumerate(search.splits) if split in (None, "train")]
    finder = _Finder(items, free)
    for family in families:
        family.listings = [
            listing
            for listing in family.listings
            if SPLIT_BY_WORD[listing.word] not in by_folders - {"train"}
        ]
        family.named = [_fitting(search, finder, found, notes=False) for found in family.listings]
    taken = _agreeing(search, [family for family in families if _is_convincing(family, len(free))])
    for family in taken:
        if _may_be_positions(family, finder, len(free)):
            message = "has numbers that no label has in its name, so they may count the files"
            search.refuse(family.paths[0], message, choices=[family.paths])
            return
    named: dict[str, set[int]] = {}
    for family in taken:
        for split, numbers in family.by_split().items():
            named.setdefault(split, set()).update(numbers)
        search.read += family.paths
    if taken:
        search.take(_in_one_split(search, named, taken[0].paths[0]))
    if taken and "train" not in named:  # A list of the files to hold out leaves the others.
        search.splits = [split or "train" for split in search.splits]

    for family in taken or [family for family in families if _is_plainly_a_list(family.name)]:
        for listing, numbers in zip(family.listings, family.named, strict=True):
            if not numbers and None in search.splits and _is_needed(listing, family, search):
                message = f"lists the files of {SPLIT_BY_WORD[listing.word]}, and fits no label"
                example = shorten(" ".join(listing.entries[-1][:1]), 80)
                message += f": it has {example!r}, and a label is {items[0].path}"
                search.refuse(listing.path, message, choices=[family.paths])
            if not by_folders:
                _fitting(search, finder, listing, notes=True)


def _may_be_positions(family: _Family, finder: _Finder, labels: int) -> bool:
    """0 to 59, for the files 1 to 60, would give each file the split of its neighbor."""
    numbers = {_bare_number(entry) for listing in family.listings for entry in listing.entries}
    home = os.path.dirname(family.paths[0]).replace("\\", "/")
    is_lost = any(not finder.numbered(n) and not finder.named_by(n, home) for n in numbers - {""})
    return is_lost and len(set().union(*family.named)) < labels


def _is_needed(listing: Listing, family: _Family, search: _Search) -> bool:
    """Test photos often have no labels, and a part of the dataset may lack a whole split."""
    is_part = search.options.selection.include or search.top != search.everything.root
    is_for_another_part = is_part and (any(family.named) or len(family.listings) == 1)
    return SPLIT_BY_WORD[listing.word] != "test" and not is_for_another_part


def _families(search: _Search) -> list[_Family]:
    families: dict[tuple[str, ...], _Family] = {}
    keys = {posixpath.basename(item.key) for item in search.dataset.items}
    for name in search.files:
        path = search.path_of(name)
        base = stem(posixpath.basename(name))
        if base in keys or (size_of_file(path) > _LARGEST and not _is_plainly_a_list(name)):
            continue
        try:
            listings = read_listings(path, search.options.decoding.encoding)
        except LabelError as error:
            if _is_plainly_a_list(name):
                search.refuse(
                    path, "lists the files of a split, and cannot be read", error.findings
                )
            continue
        if _is_a_log(listings):
            continue
        is_for_all_splits = _is_plainly_a_list(name) and not split_word_in(base)
        if not listings and is_for_all_splits and None in search.splits:
            search.refuse(path, "does not say `train`, `val` or `test` for each file")
        words = [word for word in words_of(base) if word not in SPLIT_BY_WORD]
        key = (posixpath.dirname(name), *words, posixpath.splitext(name)[1])
        if listings:
            families.setdefault(key, _Family(name)).listings += listings
    return sorted(families.values(), key=lambda family: (family.rank, family.name.count("/")))


def _is_plainly_a_list(name: str) -> bool:
    """`runs/train.txt` may be anything, but `train.txt` at the top is meant as a list."""
    folder = posixpath.dirname(name)
    is_in_place = folder in ("", "..") or _FOLDER_OF_LISTS.search(folder) is not None
    is_tree = name.lower().endswith((".json", *YAML_SUFFIXES))
    # `train.json` and `train.yaml` are more often labels and a trainer's config.
    if is_tree and split_word_in(stem(posixpath.basename(name))):
        return False
    return is_in_place and has_usual_name(name)


def _is_a_log(listings: Iterable[Listing]) -> bool:
    cells = (cell for listing in listings for entry in listing.entries[:5] for cell in entry)
    return bool({"loss", "epoch"}.intersection(words_of(" ".join(cells))))


def _is_convincing(family: _Family, labels: int) -> bool:
    """Under an unusual name, lists must divide the labels, and fit most lines or most labels."""
    fitting = sum(map(len, family.named))
    if has_usual_name(family.name):
        return fitting > 0
    lines = sum(len(listing.entries) for listing in family.listings if listing.word != "test")
    return 2 * fitting > min(lines, labels) and sum(map(bool, family.by_split().values())) > 1


def _agreeing(search: _Search, families: Sequence[_Family]) -> list[_Family]:
    """Those of the best rank. Of several folds it is the first, and other rivals are a question."""
    taken: list[_Family] = []
    chosen: dict[int, str] = {}
    folds = _folds(families)
    for family in families:
        if family.rank > families[0].rank or any(family is fold for fold in folds[1:]):
            continue
        named = family.by_split()
        splits = {n: split for split in _ORDER[::-1] for n in named.get(split, ())}
        rivals = [n for n, split in splits.items() if chosen.get(n, split) != split]
        if rivals:
            _refuse_rivals(search, [[path for f in taken for path in f.paths], family.paths])
            continue
        chosen |= splits
        taken.append(family)
    if folds[1:]:
        search.notes.append(
            f"The dataset has {len(folds)} folds, and the first is used: {some(folds[0].paths)}. "
            "For another, leave out the earlier ones with --exclude."
        )
    return taken


def _folds(families: Sequence[_Family]) -> list[_Family]:
    numbered = []
    for family in families:
        if match := re.search(r"(?:fold|split|cv)[ _-]?(\d+)", family.name, re.IGNORECASE):
            numbered.append((int(match[1]), family))
    return [family for _, family in sorted(numbered, key=lambda pair: pair[0])]


def _refuse_rivals(search: _Search, rivals: Sequence[Sequence[str]]) -> None:
    """Each of them is the files of one reading."""
    everything = [path for paths in rivals for path in paths]
    choices = [[path for path in everything if path not in paths] for paths in rivals]
    message = f"gives other splits than {some(everything[len(rivals[0]) :])}"
    search.refuse(everything[0], message, choices=choices)

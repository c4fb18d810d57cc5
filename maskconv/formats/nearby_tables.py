"""Finding the class tables that lie beside the labels.

A file's name says how much to expect of it. `classes.txt` is the table, and must be readable.
`kinds.txt` is the table only if it reads as one and fits the labels.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice

from maskconv.dataset.image_folders import is_label_folder, is_photo_folder
from maskconv.dataset.splits import split_named, split_word_in, words_of
from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    VOLUME_SUFFIXES,
    folders_of,
    identity,
    is_inside,
    join,
    matching,
    relative,
    size_of_file,
    stem,
    with_suffix,
)
from maskconv.files.text import SYNTAX_ERROR, TEXT_ENCODING, read_bytes
from maskconv.model import Color, LabelError
from maskconv.palette.classes import Classes
from maskconv.palette.loading import SAVED_PALETTE, load_classes
from maskconv.palette.rows import BAD_PALETTE, fold, is_background, is_object
from maskconv.palette.table_files import WORKBOOK_SUFFIXES
from maskconv.palette.text_tables import VOID_NAMES, is_a_header, is_blank
from maskconv.rules.mask_set import ClassTable

_TREES = (".json", ".yaml", ".yml", ".xml", ".pbtxt")
_SUFFIXES = (".csv", ".tsv", ".txt", ".names", ".label", ".labels", *_TREES)
_OTHER_SUFFIXES = (*WORKBOOK_SUFFIXES, ".toml", ".ini", ".py", ".mat", ".pkl")
_MOST_FOLDERS = 20
_FEW = 12  # files that are alike. Where there are more, each belongs to a photo.
_LARGEST = 1 << 19  # bytes
_LONGEST_ROW = 60  # characters
# Only to notice a table that needs --palette-encoding. No name is ever read by a guess.
_CODE_PAGES = ("utf-8", "gbk", "big5", "cp932", "cp949", "cp1251", "cp1252", "utf-16")

_SUBJECT = r"(class(es)?|labels?|palettes?|colou?rs?|categor(y|ies)|legend|类别|标签)"
_KIND = r"(names?|map(ping)?|dict|list|table|ids?|idx|index|indices|codes?|rgb|defs?|info)"
_PLAIN_NAME = re.compile(rf"(.* )?({_SUBJECT} ?)+((to )?{_KIND} ?)*|codes|(obj )?names")
_TELLING_NAME = re.compile(rf"\b{_SUBJECT}+{_KIND}?\b")
_DATASET_FILES = ("data.yaml", "data.yml", "dataset.yaml", "dataset.json", "dataset_meta.json")
_ABOUT_OTHER_THINGS = re.compile(
    r"\b(read ?me|licen[cs]e|copying|requirements?|changelog|notes?|todo|authors?|citation|logs?"
    r"|guide(lines)?|counts?|weights?|freq\w*|stat(istic)?s|distribution|report|metrics|results?"
    r"|scores?|hist(ogram)?|predictions?|submission|people|annotators?|contributors?|pip|packages"
    r"|folders|files)\b"
)
_TRAINING = re.compile(
    r"(?<![a-z])(lr0?|learning.rate|epochs?|batch.?size|optimizer|backbone|architectures)\W*[:=]",
    re.IGNORECASE,
)
_KEYS = "(names|labels|label_map|classes|class_names)"
# In YAML, only at the top. Further in, `labels` is as likely a container's or a chart's.
_KEY_OF_CLASSES = re.compile(rf'(^\ufeff?{_KEYS}|"{_KEYS}")\s*:', re.MULTILINE)
_NUMBERED_NAME = re.compile(r"""^\s*["']?\d+["']?\s*:\s*["']?[^\W\d]""", re.MULTILINE)
_NAMED_COLOR = re.compile(r'"\s*:\s*(\[\s*\d{1,3}\s*,\s*\d{1,3}\s*,\s*\d{1,3}\s*\]|"#\w{6}")')
_SENTENCE = re.compile(r"\s\S+\s.*[.!?:]$|[\u3002\uff01\uff1f\uff1a]$")
_KEY_OF_LABELS = re.compile(
    r'"(shapes|images|annotations|objects|regions|result|imagePath)"\s*:|<annotations?[\s>]'
    r'|"type"\s*:\s*"Feature(Collection)?"'
)
_MARKED_UP_CLASS = re.compile(r"""(<(class|label|category)\b|\bitem\s*\{)[^/}]{0,200}\bid\W+\d""")
_TITLE_OF_PHOTOS = re.compile(r"(?<![a-z])(image|img|file|photo|patient|case)(.?(name|id|path))?\b")
_PHOTO_NAME = re.compile(
    rf"\w({'|'.join(map(re.escape, IMAGE_SUFFIXES + VOLUME_SUFFIXES))})\b", re.IGNORECASE
)
_NO_NAME = re.compile(r"[=<>{}]|://|[.:!?]$|^[-*#]|(\S+\s+){8}")
_NAME = re.compile(r"[^\W\d][\w\s/,()'&-]*")
_WORD_OF_A_TABLE = re.compile(
    r"class|label|categor|background|\bbg\b|void|unlabel|背景|类别", re.IGNORECASE
)


@dataclass(frozen=True)
class Labels:
    """What a search needs to know of them."""

    paths: Sequence[str]
    top: str  # the folder that the user gave
    encoding: str  # of a table
    written: str | None = None  # a file that this run writes, and so is no input
    left_out: Sequence[str] = ()  # the patterns of --exclude


def tables_beside(paths: Iterable[str], encoding: str) -> Iterator[ClassTable]:
    """Those in the masks' folders, and in the folders just above, that can be read."""
    folders = sorted({folder or "." for folder in folders_of(paths)})[:_MOST_FOLDERS]
    above = [os.path.normpath(os.path.join(folder, os.pardir)) for folder in folders]
    for folder in dict.fromkeys([*folders, *above]):
        for path in filter(_has_telling_name, _candidates(folder)):
            with suppress(LabelError):
                yield ClassTable(load_classes(path, encoding), path)


def named_tables(labels: Labels) -> list[ClassTable]:
    """Those whose names say what they are. One that cannot be read stops the run."""
    keys = _keys(labels.paths)

    def read(path: str) -> ClassTable | None:
        if not _has_telling_name(path):
            return None
        text = _glance(path)
        try:
            classes = load_classes(path, labels.encoding)
        except LabelError as error:
            if _is_meant_as_a_table(path, text, error) and not _is_about_photos(text, keys):
                raise _unreadable(path, error) from None
            return None
        if _lists_photos(path, text, classes, keys) or _is_prose(classes):
            return None
        if not is_plainly_a_table(path) and not _reads_like_classes(text, classes):
            return None
        return ClassTable(classes, path)

    return _nearest(labels, read)


def fitting_tables(
    labels: Labels,
    fits: Callable[[Classes, bool], bool],
    colors: Collection[Color] = (),
    names: Callable[[], Collection[str]] = tuple,
) -> list[ClassTable]:
    """Those under any name. `fits` also learns whether the file's own words speak of classes.

    A file must be readable if it has the masks' `colors`, the objects' `names` or a table's form.
    """
    keys = _keys(labels.paths)

    def read(path: str) -> ClassTable | None:
        if _ABOUT_OTHER_THINGS.search(_name_of(path)):
            return None
        text = _glance(path)
        if _TRAINING.search(text) or _KEY_OF_LABELS.search(text):
            return None
        try:
            classes = load_classes(path, labels.encoding)
        except LabelError as error:
            is_a_table = (
                _has_colors(text, colors)
                or _has_a_tables_form(text, error)
                or _has_rows_of_classes(path, names)
            )
            if is_a_table and not _is_about_photos(text, keys):
                raise _unreadable(path, error) from None
            return None
        if _lists_photos(path, text, classes, keys) or not _reads_like_classes(text, classes):
            return None
        is_fitting = len(classes.rows) > 1 and fits(
            classes, _speaks_of_classes(path, text, classes)
        )
        return ClassTable(classes, path) if is_fitting else None

    if tables := _nearest(labels, read):
        return tables
    paths = (path for folder in _folders_of_documents(labels.top) for path in _candidates(folder))
    return list(filter(None, map(read, _inputs(labels, paths))))


def possible_tables(labels: Labels, fits: Callable[[Classes], bool]) -> list[ClassTable]:
    """Lists that nothing marks as classes, nor as anything else, such as `kinds.txt`."""

    def is_possible(classes: Classes, _: bool) -> bool:
        names = [row.name for row in classes.rows]
        are_names = all(len(name.split()) <= 4 and _NAME.fullmatch(name) for name in names)
        are_files = all(os.path.exists(join(labels.top, name)) for name in names)
        return are_names and not are_files and fits(classes)

    tables = fitting_tables(labels, is_possible)
    return [table for table in tables if not split_word_in(_name_of(table.path or ""))]


def require_no_workbook(labels: Labels) -> None:
    """For labels without a table. `labels.xlsx` is more often a diagnosis for each photo."""
    for path in with_suffix(of_other_types(labels), WORKBOOK_SUFFIXES):
        if "label" not in _name_of(path):
            try:
                load_classes(path, labels.encoding)
            except LabelError as error:
                raise _unreadable(path, error) from None


def of_other_types(labels: Labels) -> list[str]:
    """Files with a table's name that are never read, such as `classes.xlsx` or `colormap.py`."""
    folders = (folder for home in _homes(labels.paths) for folder in _upward(home, labels.top))
    paths = []
    for folder in dict.fromkeys(folders):
        names = with_suffix(_names_in(folder), _OTHER_SUFFIXES)
        paths += [join(folder, name) for name in names if _stands_out(name)]
    return paths


def _speaks_of_classes(path: str, text: str, classes: Classes) -> bool:
    """In its name, a title or a key, or by having a background. `labelme` in a list is no sign."""
    if any(not is_object(row.name) or fold(row.name) in VOID_NAMES for row in classes.rows):
        return True
    names = {row.name for row in classes.rows}
    around = " ".join(line for line in text.splitlines() if line.strip("\ufeff \t") not in names)
    words = f"{os.path.basename(path)} {around}"
    return bool(_WORD_OF_A_TABLE.search(words) or _KEY_OF_CLASSES.search(text))


def _has_a_tables_form(text: str, error: LabelError) -> bool:
    has_key = _KEY_OF_CLASSES.search(text) is not None
    if _MARKED_UP_CLASS.search(text):
        return True
    if _is_damaged(error):
        return has_key or _has_a_header(text)
    return _is_a_sheet_of_classes(text) or (has_key and len(_NUMBERED_NAME.findall(text)) > 1)


def _is_a_sheet_of_classes(text: str) -> bool:
    """`id,name,age` has other titles too, and a list of diagnoses repeats its words."""
    head, _, body = text.lstrip().partition("\n")
    rows = [row for row in body.splitlines() if not is_blank(row)]
    words = {re.sub(r"[\W\d]", "", row) for row in rows}
    return is_a_header(head, has_no_others=True) and 4 * len(words) > 3 * len(rows)


def _has_rows_of_classes(path: str, names: Callable[[], Collection[str]]) -> bool:
    """A background, or most of the `names`, each on a line with nothing else but numbers."""

    def letters(text: str) -> str:
        return re.sub(r"[\W\d_]", "", text.casefold())

    if path.lower().endswith(_TREES):
        return False
    wanted = set(map(letters, names())) - {""}
    for encoding in _CODE_PAGES:
        lines = _glance(path, encoding).splitlines()
        rows = set(map(letters, lines))
        has_most = 2 * len(rows & wanted) > len(wanted)
        is_a_list = 2 * len(rows) > len(lines) and max(map(len, lines)) < _LONGEST_ROW
        if is_a_list and (has_most or "背景" in rows or any(map(is_background, rows))):
            return True
    return False


def _is_damaged(error: LabelError) -> bool:
    return error.findings[0].rule in (TEXT_ENCODING.name, SYNTAX_ERROR.name)


def _unreadable(path: str, error: LabelError) -> LabelError:
    message = "is the class table of these labels, and cannot be read"
    advice = (
        "Correct it, or name another table with --palette. If it is no class table, leave it out "
        "with --exclude."
    )
    return LabelError(*error.findings, BAD_PALETTE.at(path, message, advice))


def _nearest(labels: Labels, read: Callable[[str], ClassTable | None]) -> list[ClassTable]:
    """For each folder of labels, those in the first folder above it that has any.

    Where there is none, they may lie among the photos.
    """

    @cache
    def tables_in(folder: str) -> list[ClassTable]:
        paths = _inputs(labels, _candidates(folder))
        # A palette.yml is how a user settles a doubt, so the others need not be readable.
        saved = [path for path in paths if os.path.basename(path) == SAVED_PALETTE]
        tables = list(filter(None, map(read, saved)))
        for path in (path for path in paths if path not in saved):
            try:
                tables += filter(None, [read(path)])
            except LabelError:
                if not saved or not tables:
                    raise
        return tables

    homes = _homes(labels.paths)
    nearest = (next(filter(tables_in, _upward(home, labels.top)), None) for home in homes)
    folders = list(filter(None, nearest))
    if not folders:
        above = dict.fromkeys(folder for home in homes for folder in _upward(home, labels.top))
        folders = [inner for folder in above for inner in _folders_of_photos(folder)]
    return [table for folder in dict.fromkeys(folders) for table in tables_in(folder)]


def _inputs(labels: Labels, paths: Iterable[str]) -> list[str]:
    written = labels.written and identity(labels.written)
    paths = (path for path in paths if not written or identity(path) != written)
    return [path for path in paths if not matching([relative(path, labels.top)], labels.left_out)]


def _folders_of_photos(above: str) -> Iterator[str]:
    """`images` and `images/train`."""
    for name in filter(is_photo_folder, _few_names_in(above)):
        folder = join(above, name)
        yield folder
        yield from (join(folder, split) for split in filter(split_named, _few_names_in(folder)))


def _homes(paths: Sequence[str]) -> list[str]:
    """Some from every part of the set, since each split may have a table of its own."""
    folders = sorted({folder or "." for folder in folders_of(paths)})
    return list(dict.fromkeys([*folders[:: len(folders) // _MOST_FOLDERS + 1], *folders[-1:]]))


def _upward(folder: str, top: str) -> Iterator[str]:
    """Up to `top`, and past it from a folder with a name such as `masks` or `train`."""
    yield folder
    while not is_inside(top or ".", folder) or _is_part_of_a_layout(folder):
        folder = os.path.normpath(os.path.join(folder, os.pardir))
        yield folder


def _is_part_of_a_layout(folder: str) -> bool:
    name = os.path.basename(os.path.abspath(folder))
    return bool(split_named(name)) or is_label_folder(name) or name == "data_annotated"


def _folders_of_documents(top: str, depth: int = 2) -> Iterator[str]:
    """Such as `meta`. A folder with anything but a few text files may be another dataset."""
    for name in _few_names_in(top):
        folder = join(top, name)
        inside = _names_in(folder)
        if len(inside) > _FEW:
            continue
        if inside == with_suffix(inside, (*_SUFFIXES, ".md")):
            yield folder
        elif depth > 1 and all(os.path.isdir(join(folder, inner)) for inner in inside):
            yield from _folders_of_documents(folder, depth - 1)


def _few_names_in(folder: str) -> list[str]:
    """None of a folder that is full of photos or labels."""
    try:
        with os.scandir(folder or ".") as entries:
            names = [entry.name for entry in islice(entries, 2 * _MOST_FOLDERS + 1)]
    except OSError:
        return []
    return sorted(names) if len(names) <= 2 * _MOST_FOLDERS else []


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or "."))
    except OSError:
        return []


def _candidates(folder: str) -> list[str]:
    """Without the files that belong to a photo each, however many of those there are."""
    everything = _names_in(folder)
    names = [name for name in with_suffix(everything, _SUFFIXES) if not name.startswith(".")]
    if not names:
        return []
    photos = set(map(stem, with_suffix(everything, (*IMAGE_SUFFIXES, *VOLUME_SUFFIXES))))
    # A picture of the table often has the table's name.
    names = [name for name in names if stem(name) not in photos or _stands_out(name)]
    by_suffix = Counter(os.path.splitext(name)[1] for name in names)
    names = [n for n in names if by_suffix[os.path.splitext(n)[1]] <= _FEW or _stands_out(n)]
    paths = [join(folder, name) for name in names]
    return [path for path in paths if 0 < size_of_file(path) <= _LARGEST]


def _stands_out(name: str) -> bool:
    """Whether it is a table among many label files. `color_7.json` is one of the many."""
    is_numbered = stem(name)[-1:].isdigit()
    return not is_numbered and (is_plainly_a_table(name) or name.casefold() in _DATASET_FILES)


def _name_of(path: str) -> str:
    """Its words, without a version."""
    name = stem(os.path.basename(path))
    name = " ".join(word for word in words_of(name) if not word.isdigit() and word != "v")
    return re.sub(r"(?<=[^\x00-\x7f]) (?=[^\x00-\x7f])", "", name)


def is_plainly_a_table(path: str) -> bool:
    """`my_classes.txt` or `label_colors.csv`, but not `class_weights.json` or `val_labels.csv`."""
    if path.lower().endswith(".names"):
        return True
    name = _name_of(path)
    is_other = _ABOUT_OTHER_THINGS.search(name) or split_word_in(name)
    return not is_other and _PLAIN_NAME.fullmatch(name) is not None


def is_a_broken_table(path: str) -> bool:
    """Of classes or splits, for a file that cannot be parsed. `labels.json` may be a COCO file."""
    if size_of_file(path) > _LARGEST or _KEY_OF_LABELS.search(text := _glance(path)):
        return False
    if is_plainly_a_table(path) or os.path.basename(path).casefold() in _DATASET_FILES:
        return True
    if words_of(os.path.basename(path))[0] in ("split", "splits"):
        return not split_word_in(_name_of(path))
    has_the_form = _KEY_OF_CLASSES.search(text) or len(_NAMED_COLOR.findall(text)) > 1
    return bool(has_the_form) and not _PHOTO_NAME.search(text)


def _has_telling_name(path: str) -> bool:
    name = _name_of(path)
    if is_plainly_a_table(path) or os.path.basename(path).casefold() in _DATASET_FILES:
        return True
    return _TELLING_NAME.search(name) is not None and not _ABOUT_OTHER_THINGS.search(name)


def _glance(path: str, encoding: str = "utf-8") -> str:
    """Enough of a file's text to tell what it is about, even if it is in another encoding."""
    try:
        return read_bytes(path).decode(encoding, errors="ignore").replace("\0", "")
    except LabelError:
        return ""


def _is_meant_as_a_table(path: str, text: str, error: LabelError) -> bool:
    if _KEY_OF_LABELS.search(text) or not text.strip():
        return False
    if is_plainly_a_table(path):
        return True
    if path.lower().endswith(_TREES):
        return _KEY_OF_CLASSES.search(text) is not None and not _TRAINING.search(text)
    has_rows = "\n" in text.strip()
    return _is_damaged(error) and has_rows and not split_word_in(_name_of(path))


def _keys(paths: Sequence[str]) -> set[str]:
    """The names that a file about each photo would have. A plain number may be a class's."""
    names = {stem(os.path.basename(path)) for path in paths[:1000]}
    return {name for name in names if not re.fullmatch(r"0|[1-9]\d{0,2}", name)}


def _is_about_photos(text: str, keys: Collection[str]) -> bool:
    if _KEY_OF_CLASSES.search(text):
        return False
    head = text.lstrip().partition("\n")[0].casefold()
    has_title = re.search("[,;\t]", head) and _TITLE_OF_PHOTOS.match(head.lstrip('\ufeff",; '))
    if has_title or _PHOTO_NAME.search(text):
        return True
    words = set(re.findall(r"[\w-]+", text))
    named = [key for key in keys if key in words or key.rpartition("_")[0] in words]
    return len(named) > 1 and 2 * len(named) > min(len(keys), text.count("\n") or len(words))


def _lists_photos(path: str, text: str, classes: Classes, keys: set[str]) -> bool:
    """A file such as `train_labels.txt` may list the files instead."""
    names = [row.name for row in classes.rows]
    if with_suffix(names, IMAGE_SUFFIXES) or keys.issuperset(names):
        return True
    is_surely_classes = classes.value_by_color or classes.background is not None
    return not is_surely_classes and not path.endswith(_TREES) and _is_about_photos(text, keys)


def _is_prose(classes: Classes) -> bool:
    rows = classes.rows
    sentences = [r for r in rows if (r.id, r.color) == (None, None) and _SENTENCE.search(r.name)]
    return 2 * len(sentences) > len(rows)


def _reads_like_classes(text: str, classes: Classes) -> bool:
    """Any text is a list of lines, and any config is a table of names and numbers."""
    if _has_a_header(text):
        return True
    odd = [row for row in classes.rows if not row.color and _NO_NAME.search(row.name)]
    return 4 * len(odd) < len(classes.rows) and not _TRAINING.search(text)


def _has_a_header(text: str) -> bool:
    return is_a_header(text.lstrip().partition("\n")[0])


def _has_colors(text: str, colors: Collection[Color]) -> bool:
    patterns = [rf"{bytes(c).hex()}|\b{c[0]}\D{{1,20}}{c[1]}\D{{1,20}}{c[2]}\b" for c in colors]
    found = [pattern for pattern in patterns[:64] if re.search(pattern, text, re.IGNORECASE)]
    return bool(found) and 2 * len(found) >= len(patterns[:64])

"""What a format provides in order to be written, and the list files that name its outputs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from maskconv.dataset.counts import CategoryIds
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Sample
from maskconv.dataset.splits import split_named
from maskconv.files.listing import relative
from maskconv.files.raster import Scale
from maskconv.formats.reading import Purpose, Reading
from maskconv.model import Counts, Finding, Size
from maskconv.options import NoOptions
from maskconv.palette.classes import Classes
from maskconv.rules.log import Log


class Layout(NamedTuple):
    """Where an item's files go in the output folder, without their suffix."""

    label: str = "{key}"
    photo: str = "images/{key}"
    for_test: Layout | None = None  # where only that split has folders of its own

    def of(self, split: str | None) -> Layout:
        return self.for_test if self.for_test and split == "test" else self


@dataclass(frozen=True)
class PhotoNeeds:
    """What a trainer needs of the photos' copies. A photo that has it is copied byte for byte.

    With any of these, a copy has no EXIF orientation: its pixels are turned as its label is.
    """

    upright: bool = False  # only that
    # The file types that it opens, of .png, .jpg, .tif, .bmp and .webp. Others become the first.
    suffixes: tuple[str, ...] = ()
    one_suffix: bool = False  # Where the photos differ, all become the first of those, or .png.
    rgb: bool = False  # three channels of 8 bits. Otherwise gray may stay gray.
    any_bands: bool = False  # It takes every band at its full depth, and 0 for missing data.

    # These follow from a look at all the photos.
    scale: Scale | None = None  # brings deep photos to 8 bits
    drops_alpha: bool = False  # No photo has data in a band that is marked as transparency.
    labels_fit: str = ""  # "stored" or "turned", for a label whose size fits its photo both ways
    band_files: int = 0  # Each band gets a file, as in a_0000.png and a_0001.png.


def placed(pattern: str, key: str, split: str | None) -> str:
    """A key's own folder for its split is not repeated. Without a split there is none."""
    if split and "{split}" in pattern:
        *folders, name = key.split("/")
        key = "/".join([*(folder for folder in folders if split_named(folder) != split), name])
    if not split:
        pattern = pattern.replace("_{split}", "")
    parts = pattern.format(key=key, split=split or "").split("/")
    return "/".join(filter(None, parts))


@dataclass(frozen=True, kw_only=True)
class Writing:
    """The same for every item of a conversion."""

    classes: Classes
    out: str
    options: Any = field(default_factory=NoOptions)  # the writer's own record
    splits: tuple[str, ...] = ()
    photo_root: str = ""  # the folder that photos' names start from
    has_photos: bool = False  # whether photos are given or copied, so that lists can name them
    copies_photos: bool = False
    lists_all: bool = False  # in `all.txt`, even beside the lists of the splits
    volume_suffix: str = ""  # the type of file, where the labels are written as volumes


class Destination(NamedTuple):
    """Where one sample goes."""

    key: str
    split: str | None
    files: tuple[str, ...]  # relative to the output folder
    photo: str | None  # the path of the photo, or of its copy
    photo_name: str  # from `Writing.photo_root`. It is made up where no photo is known.
    copy: str = ""  # the name of the photo's copy in the output folder
    more_copies: tuple[str, ...] = ()  # where each band has a file

    @property
    def copies(self) -> tuple[str, ...]:
        return (self.copy, *self.more_copies) if self.copy else ()

    @property
    def written(self) -> tuple[str, ...]:
        return (*self.files, *self.copies)


Content = Callable[[], bytes | Iterable[bytes]]  # of a file


class Written(NamedTuple):
    """What a writer makes of a sample."""

    counts: Counts
    objects: Counts
    # One for each of the destination's files. They are called only if the file is really written.
    # None stands for a file that is planned, and not needed after all.
    contents: Sequence[Callable[[], bytes] | None] = ()
    share: Any = None  # its part of a file for the whole set. It is small, and never a mask.


class Done(NamedTuple):
    """A sample that is written. One item can give several."""

    item: Item
    destination: Destination
    size: Size
    share: Any


class Finished(NamedTuple):
    """The files for the whole set, in pieces. One that is planned may be left out."""

    documents: Mapping[str, Iterable[bytes]]
    notes: Sequence[str] = ()
    totals: Mapping[str, int] = {}
    unwritten: int = 0  # items without an error, whose file is not written all the same


class Converted(NamedTuple):
    """What `finish` is given."""

    done: Sequence[Done]
    dataset: Dataset  # the first, which is the only one for a rewriter
    reading: Reading
    faulty: Collection[str]  # the label files that have an error

    def of_split(self, split: str | None) -> list[Done]:
        return [
            result for result in self.done if split is None or result.destination.split == split
        ]


def one_file(suffix: str) -> Callable[[str, Writing], list[str]]:
    return partial(_with_suffix, suffix)  # A closure could not travel to a worker.


def mask_file(stem: str, writing: Writing) -> list[str]:
    return [stem + (writing.volume_suffix or ".png")]


def _with_suffix(suffix: str, stem: str, _: Writing) -> list[str]:
    return [stem + suffix]


def _no_files(*_: object) -> list[str]:
    return []


def same_classes(classes: Classes, _: Any) -> Classes:
    return classes


def _unchanged(classes: Classes) -> Classes:
    return classes


def no_share(_: str) -> None:
    return None


def _nothing_to_say(*_: object) -> Iterable[Finding]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Writer:
    """The functions are listed in the order of their calls. `files` and `write` run in workers."""

    purpose: Purpose = "draw"  # what it needs from the reader
    options: type = NoOptions  # the record of the flags that only this writer has
    layout: Layout = Layout()
    photos: PhotoNeeds = field(default_factory=PhotoNeeds)
    # From an item's key to a name that the trainer can open. The plan keeps equal names apart.
    rename: Callable[[str], str] | None = None
    # Completes the palette for these options, or refuses it.
    prepare: Callable[[Classes, Any], Classes] = same_classes
    # A trainer's own order of the classes, and its ignore value. The pixels follow, by name.
    palette: Callable[[Classes], Classes] = _unchanged
    inspect: Callable[[Dataset, Reading, Writing], Iterable[Finding]] = _nothing_to_say
    # The names of one sample's files, from its place in the layout.
    files: Callable[[str, Writing], list[str]] = _no_files
    # The names of the files for the whole set.
    documents: Callable[[Dataset, Writing], list[str]]
    write: Callable[[Sample, Destination, Reading, Writing, Log], Written]
    finish: Callable[[Converted, Writing], Finished]
    # For a detector's format: the classes that it has.
    category_ids: Callable[[Classes, Any], CategoryIds] | None = None
    # A sample's share, from the path of its label file. With this, the samples of an earlier run
    # can stay in the files for the whole set. It is None where those files hold the labels.
    share_of: Callable[[str], Any] | None = None
    # What a trainer computes from a split's labels, and does not renew when they change.
    caches: tuple[str, ...] = ()

    joins_objects: bool = False  # It keeps only the mask that they draw.
    ignores_no_data: bool = False  # It can mark the pixels where a photo has no data.
    writes_volumes: bool = False
    keeps_frames: bool = False  # Its files say where they lie, so the folder need not.
    takes_rows: bool = False  # It never holds all of a large mask.
    writes_geotiff: bool = False  # for the mask and the photo of an item on a map
    writes_ids: bool = False  # in place of indices
    # On --resume: an item's files depend on it alone, and its share is at most its set of values.
    can_skip: bool = False
    needs_unlabeled: bool = True  # whether it needs a value for the pixels that no shape covers
    prefers_objects: bool = False  # to class masks, in a layout that has both
    writes_json: bool = False  # which can hold only valid text as a photo's name


def list_names(_: Dataset, writing: Writing) -> list[str]:
    return [f"{split or 'all'}.txt" for split in _listed_splits(writing)]


def _listed_splits(writing: Writing) -> list[str | None]:
    """None stands for all of them."""
    has_all = writing.has_photos and (writing.lists_all or not writing.splits)
    return [*writing.splits, None] if has_all else [*writing.splits]


def split_list_names(_: Dataset, writing: Writing) -> list[str]:
    return [f"{name}.txt" for name in writing.splits]


def lists_with_photos(converted: Converted, writing: Writing) -> Finished:
    """Lines of `photo label`, relative to the output folder, which is PaddleSeg's dataset_root."""
    if not writing.has_photos:
        return lists_of_labels(converted, writing)

    def paths(done: Done) -> list[str]:
        return [relative(done.destination.photo or "", writing.out), *done.destination.files]

    converted = _with_photos(converted, writing)
    has_spaces = any(" " in path for result in converted.done for path in paths(result))
    separator = " "
    note = f"The paths in the lists start in {writing.out}"
    if has_spaces:
        separator = "\t"
        note = f'{note}. Some names hold spaces, so a tab parts them (separator: "\\t")'
    documents = {
        f"{split or 'all'}.txt": [
            _line(separator.join(paths(done))) for done in converted.of_split(split)
        ]
        for split in _listed_splits(writing)
    }
    return Finished(documents, [f"{note}."])


def lists_of_labels(converted: Converted, writing: Writing) -> Finished:
    converted = _with_photos(converted, writing)
    return Finished(
        {
            f"{split}.txt": [
                _line(result.destination.files[0]) for result in converted.of_split(split)
            ]
            for split in writing.splits
        }
    )


def _with_photos(converted: Converted, writing: Writing) -> Converted:
    """Where photos are given, a label without one cannot be trained on."""
    if not writing.has_photos or writing.copies_photos:
        return converted
    return converted._replace(
        done=[result for result in converted.done if result.item.photo.is_given]
    )


def _line(text: str) -> bytes:
    return os.fsencode(text) + b"\n"


def on_file_names(converted: Converted, writing: Writing) -> str:
    """For a file that names the photos."""
    if any(image.destination.photo for image in converted.done):
        return f"Each file_name is relative to {writing.photo_root or '.'}."
    return (
        "No photos were found, so each file_name comes from the labels, and may not be the "
        "photo's. To name the real photos, add --images PHOTOS."
    )

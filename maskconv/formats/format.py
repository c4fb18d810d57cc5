"""What a format provides, under the name `FORMAT`. Other code asks what it holds, not its name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Raw
from numpy.typing import NDArray

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Sample
from maskconv.files.json_text import read_json
from maskconv.files.text import read_bytes, read_text
from maskconv.formats.foreign import is_foreign_json
from maskconv.formats.reading import Reading, Request
from maskconv.formats.review import Counted, Review, review_objects
from maskconv.formats.writer import Writer, same_classes
from maskconv.frames.scans import ScanFrame
from maskconv.model import Edit, Finding, LabelError
from maskconv.options import Decoding, NoOptions
from maskconv.palette.classes import Classes
from maskconv.pixels.runs import Mask
from maskconv.rules.expectation import Expectation
from maskconv.rules.labels import LabelOptions
from maskconv.rules.log import Log
from maskconv.runner.mapping import Runner


@dataclass(frozen=True)
class Holds:
    pixels: bool = False  # one class for each pixel. Otherwise it holds objects.
    colors: bool = False  # Its pixels are colors, not numbers.
    needs_palette: bool = False  # Its pixels mean nothing without one.
    one_file: bool = False  # for many photos. Otherwise each photo has a file of its own.
    file_for_each_class: bool = False  # of a photo
    crowds: bool = False
    # Its objects are stored as pixels. Its reader settles the pixels that none of them has.
    bitmaps: bool = False
    # Its objects are a detector's: they have no background class, and are not drawn by `check`.
    for_detectors: bool = False
    class_table: bool = False  # Its own files, or those that its tool saves, list the classes.
    finds_photos: bool = False  # Its `open` pairs the labels with `Folder.photos` by itself.
    upright: bool = False  # Its tool shows a photo as its EXIF orientation turns it.

    @property
    def ids(self) -> bool:
        """Its pixels are numbers that a palette turns into indices."""
        return self.needs_palette and not self.colors


@dataclass
class Candidate:
    """A file that may hold labels. It is parsed once, however many formats look at it.

    Its members raise LabelError for a file that cannot be read.
    """

    path: str
    encoding: str

    @cached_property
    def json(self) -> dict[str, Raw] | list[Raw]:
        """Empty for a file that is surely no label file, and is not one JSON value either."""
        try:
            return read_json(self.path, self.encoding)
        except LabelError:
            if is_foreign_json(self.path):
                return {}
            raise

    @cached_property
    def text(self) -> str:
        return read_text(self.path, self.encoding)


class Claim(NamedTuple):
    """Files that a format takes for one dataset of its own, by the look of a whole folder."""

    names: Sequence[str]  # its label files, as in `Folder.names`. No other format gets them.
    table: str | None = None  # the preset that --palette defaults to
    is_spare: bool = False  # In its layout, class masks say the same, and `convert` prefers those.
    others: Sequence[str] = ()  # files that belong to it and are no labels, such as previews


class FoundPalette(NamedTuple):
    classes: Classes
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    path: str | None = None  # of the class table that it comes from


class StoredView(NamedTuple):
    """A mask as it is stored, faults included, for a picture. It has values or colors."""

    values: NDArray[Any] | None = None
    index_of: Callable[[int], int | None] = int  # what a value stands for, if anything
    colors: Mask | None = None  # (H, W, 3)
    strange: NDArray[Any] | None = None  # the pixels whose color is no class's
    frame: ScanFrame | None = None  # of a volume


class Truth(NamedTuple):
    """What predictions are compared with."""

    dataset: Dataset
    classes: Classes
    predicted_classes: Classes  # that the predictions are read with
    has_own_table: bool  # The user has named those.
    first_id: int | None
    is_stitched: bool = False  # The dataset is the folder that `--stitch` names.


def _as_it_is(dataset: Dataset, _: object) -> Dataset:
    return dataset


def _files_and_content(item: Item) -> bytes:
    own = [] if item.place else [item.path]
    content = b"" if item.content is None else repr(item.content).encode(errors="replace")
    # Joining one piece copies nothing.
    return b"".join(filter(None, [*map(read_bytes, [*own, *item.more_files]), content]))


def _any_options(*_: object) -> None:
    pass


def _never(*_: object) -> bool:
    return False


def _no_claims(_: Folder, __: Decoding) -> Iterable[Claim]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Format:
    """The functions are listed in the order of their calls. Workers run those that take an Item."""

    title: str  # as in "holds no labelme files"
    holds: Holds
    # For a format that no single file gives away, such as one made of images. It is asked first,
    # on every folder, which may have 100,000 names: go by `Folder.tree`, open a few files at most,
    # and raise nothing. Images that nobody claims are class masks or photos.
    claim: Callable[[Folder, Decoding], Iterable[Claim]] = _no_claims
    suffixes: tuple[str, ...] = ()  # of the files that `recognize` is asked about
    recognize: Callable[[Candidate], bool] = _never
    # Whether a recognized file is only a model's output, which is skipped beside any labels.
    is_results: Callable[[Candidate], bool] = _never
    # For a format whose reader refuses a detector's boxes: whether a recognized file has no more.
    lacks_outlines: Callable[[Candidate], bool] | None = None
    # Lists the items. Where the folder has nothing in this format, the dataset is empty.
    open: Callable[[Folder, Request, Runner], Dataset]
    # The classes, where the user gives none.
    palette: Callable[[Dataset, Request, Runner], FoundPalette]
    # Completes any palette for this reader's options, or refuses it.
    fit_palette: Callable[[Classes, Any], Classes] = same_classes
    # Adds the findings that need the palette, but no item.
    inspect: Callable[[Dataset, Reading], Dataset] = _as_it_is
    # Bytes that change whenever an item's labels do, for --resume.
    fingerprint: Callable[[Item], bytes] = _files_and_content
    read: Callable[[Item, Reading, Log], Sample]
    # For predictions that name their images and classes only by the truth's numbers.
    fit_to_truth: Callable[[Dataset, Truth], Dataset] = _as_it_is
    # What `check` says about the whole set, once every item is read.
    review: Callable[[Counted, Expectation, Runner], Review] = review_objects
    # For `fix`: a file's new bytes, from what a `Fix` asks for and whether --unsafe is given.
    edit: Callable[[str, Edit, Decoding, bool], bytes] | None = None
    view: Callable[[Item, Reading], StoredView] | None = None  # for a format of pixels

    writer: Writer | None = None
    rewriter: Writer | None = None  # for a source in this same format, whose fields it keeps

    options: type = NoOptions  # the record of the flags that only this reader has
    unknown_modes: tuple[str, ...] = ("error", "ignore", "drop")
    require_options: Callable[[Any, LabelOptions], None] = _any_options
    overlap: str = "order"  # as its tool draws. This and the next are what the flags default to.
    unlabeled: str | None = None

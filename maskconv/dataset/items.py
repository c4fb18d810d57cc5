"""A dataset before any label is read."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from maskconv.frames.frame import Frame
from maskconv.frames.maps import MapFrame
from maskconv.model import Finding, Size


class Photo(NamedTuple):
    name: str = ""  # as the label records it, with `/`. Only `reach` makes a path of it.
    expected: str | None = None  # where that name leads, whether a file is there or not
    path: str | None = None  # where the photo is
    is_given: bool = False  # by --images or a config, so that a fault in it is the user's concern
    folders: tuple[str, ...] = ("",)  # where its name may start, from the label's own folder
    refusal: Literal["", "outside", "no-image"] = ""  # why its name was not followed
    more_paths: tuple[str, ...] = ()  # where each further channel is a file
    channel_names: tuple[str, ...] = ()  # as the dataset declares them

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, *self.more_paths) if self.path else ()


class Origin(NamedTuple):
    """Where a label of this size lies, although neither its file nor its photo says so."""

    size: Size
    frame: MapFrame | None = None
    slide: Size | None = None  # as in `Sample`


class Item(NamedTuple):
    """One photo's place in a dataset. It is small, and travels to a worker."""

    path: str  # its label file, which findings name
    key: str = ""  # its relative name without an extension, which names its outputs
    photo: Photo = Photo()
    split: str | None = None
    place: str = ""  # where it is in a file that holds several, such as "image a.jpg"
    content: Any = None  # what its format needs besides the path
    more_files: tuple[str, ...] = ()  # further files with its labels
    is_broken: bool = False  # An error in it was reported with the structure of its file.
    old_key: str = ""  # where a writer has asked for another
    group: Hashable = None  # Once it has its split: the same for all that must share one.
    frame: Frame | None = None  # where neither its label file nor its photo has to tell it
    shares: tuple[tuple[str, float], ...] = ()  # of the splits, where its own tiles are shared out
    label_suffix: str = ""  # in place of the writer's own, for an output that holds a frame
    origin: Origin | None = None


@dataclass(frozen=True)
class Dataset:
    """Labels of one format. It stays in the parent process."""

    root: str  # the folder that its keys and its photos' names start from
    items: Sequence[Item]
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    unreadable: Sequence[str] = ()  # files of several items, which therefore gave none
    other_files: Sequence[str] = ()  # read besides the items' own, such as a class table
    # For objects: the label file of each shape, by label. A label may be listed and not used.
    label_uses: Mapping[str, Sequence[str]] = field(default_factory=dict)
    table: str | None = None  # the file or the preset that its classes come from
    content: Any = None  # what its format knows about the whole set
    # For masks, if all were opened for their meaning: the values of each, by its path.
    stored_values: Mapping[str, Collection[int]] | None = None
    void_in: str | None = None  # a file that shows 255 to be void, where the masks alone do not
    is_nameless: bool = False  # Its objects have only a number for their class.
    # For predictions that leave out an image where nothing was found: that image's item.
    blank: Item | None = None
    left_out: Sequence[Item] = ()  # by a list of names

    def files(self) -> Iterator[str]:
        """Everything that is read for it, some files more than once."""
        yield from self.other_files
        yield from self.unreadable
        for item in self.items:
            yield item.path
            yield from item.more_files
            yield from item.photo.paths

"""A conversion that is ready to run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from maskconv.dataset.photos import Album
from maskconv.dataset.splits import SplitOptions
from maskconv.files.listing import join
from maskconv.model import DatasetSummary
from maskconv.opening.source import Source
from maskconv.options import bad_option, option
from maskconv.palette.loading import SAVED_PALETTE
from maskconv.pipeline.targets import Target


@dataclass(frozen=True)
class RunOptions:
    """None of these changes what is written."""

    dry_run: bool = option(False, "Do everything but write.")
    overwrite: bool = option(
        False, "Write earlier output again. Files that you have edited go to OUT/.replaced."
    )
    resume: bool = option(
        False, "Bring earlier output up to date, and keep the files that you have edited."
    )

    def __post_init__(self) -> None:
        if self.overwrite and self.resume:
            raise bad_option("--overwrite and --resume contradict each other", "Give one of them.")


@dataclass(frozen=True)
class Conversion:
    sources: Sequence[Source]  # They have one palette, and no key in common.
    target: Target
    splits: SplitOptions
    run: RunOptions
    settings: Mapping[str, object]  # the formats and the changed options, for the journal
    paths: Sequence[str]  # of the sources, as they were given
    is_palette_given: bool
    albums: Sequence[Album] = ()
    summaries: tuple[DatasetSummary, ...] = ()

    def tables(self) -> Iterator[str]:
        """Where no palette is given, one that lies beside the labels belongs to them."""
        for source in self.sources:
            yield source.dataset.table or join(source.dataset.root, SAVED_PALETTE)
            yield from source.dataset.other_files

    def inputs(self) -> Iterator[str]:
        yield from self.tables()
        for album in self.albums:
            yield from album.paths()
        for source in self.sources:
            yield from source.dataset.files()

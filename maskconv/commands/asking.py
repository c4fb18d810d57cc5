"""What the user has said about a folder, and how its masks are read where that leaves it open."""

from __future__ import annotations

from dataclasses import dataclass

from maskconv.dataset.folders import Folder, Selection
from maskconv.dataset.image_folders import has_photo_pixels
from maskconv.files import journal
from maskconv.files.listing import join
from maskconv.formats.masks import evidence
from maskconv.formats.masks.evidence import UNCLEAR_DATASET, Verdict
from maskconv.formats.table import PLAIN_MASKS, format_named
from maskconv.formats.unsupported import refusal
from maskconv.messages import path_word
from maskconv.model import Finding, LabelError
from maskconv.options import Decoding
from maskconv.pipeline.discovery import Recognized, doubtful_formats
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner


@dataclass(frozen=True)
class Asked:
    path: str
    name: str | None  # of the format
    table: ClassTable | None  # the palette
    selection: Selection
    decoding: Decoding
    images: str | None = None
    out: str | None = None
    settles_masks: bool = True  # False where the caller reads plain masks in any way that fits
    maps_values: bool = False  # --map then says what the stored values are.

    @property
    def words(self) -> list[str]:
        """The command so far, to which an answer to a question is added."""
        palette = self.table.path if self.table else None
        flags = [("--images", self.images), ("--palette", palette)]
        flags += (("--include", pattern) for pattern in self.selection.include)
        flags += (("--exclude", pattern) for pattern in self.selection.exclude)
        given = (word for flag, value in flags if value for word in (flag, value))
        return ["convert", path_word(self.path), *given]


def settle_masks(
    chosen: Recognized, table: ClassTable | None, asked: Asked, runner: Runner
) -> Verdict:
    folder, decoding = chosen.folder, asked.decoding
    paths, again = [join(folder.root, n) for n in folder.names], asked.words
    name = asked.name or journal.format_in(folder.root or ".")
    name = name if name and format_named(name).holds.pixels else None
    is_open = not name and asked.settles_masks and not (table and len(table.classes) <= 2)
    if is_open and (others := doubtful_formats(folder, decoding)):
        hint = (
            "If each file holds all the classes of its photo, add --from index, ids or rgb. "
            f"If they are {format_named(others[0]).title}, run this:"
        )
        commands = [(*again, "--from", others[0])]
        message = f"may hold {format_named(others[0]).title}, such as {paths[0]}"
        raise UNCLEAR_DATASET.error(asked.path, message, hint, commands=commands)
    seen = evidence.sample(paths, decoding.max_pixels)
    given, table = table, table or evidence.table_beside(seen, paths, folder.root, decoding)
    if name or (given and not asked.settles_masks):
        return Verdict(name or PLAIN_MASKS, table)
    if asked.settles_masks or table:
        seen = evidence.enough(seen, table, paths, decoding.max_pixels, runner)
    if table:
        return evidence.by_table(seen, table, again)
    if asked.maps_values and all(one.value is not None for one in seen):
        return Verdict(PLAIN_MASKS if evidence.are_indices(seen) else "ids")
    if asked.settles_masks or any(one.value is None for one in seen):
        return evidence.without_table(seen, again)
    return Verdict(PLAIN_MASKS)


def refusal_of_photos(one: Recognized, everything: Folder, encoding: str) -> Finding | None:
    """For images that are photos, beside labels that maskconv knows and does not read."""
    finding = None if one.is_known else refusal(everything.root, everything.names, encoding)
    return finding if finding and _has_photo_pixels(one) else None


def _has_photo_pixels(one: Recognized) -> bool:
    ends = (one.claim.names[0], one.claim.names[-1])
    return all(has_photo_pixels(join(one.folder.root, name)) for name in ends)


def require_masks(one: Recognized, everything: Folder, asked: Asked) -> None:
    """Any gray photo is a valid index mask, so no reader would refuse it."""
    if finding := refusal_of_photos(one, everything, asked.decoding.encoding):
        raise LabelError(finding)
    are_photos = not one.is_known and _has_photo_pixels(one)
    if are_photos and not doubtful_formats(one.folder, asked.decoding):  # such as tiny cells
        first = join(one.folder.root, one.claim.names[0])
        message = f"holds images that look like photos, such as {first}, and no labels"
        hint = "Give the folder of the labels. If these are masks, add --from rgb, index or ids."
        raise UNCLEAR_DATASET.error(asked.path, message, hint)

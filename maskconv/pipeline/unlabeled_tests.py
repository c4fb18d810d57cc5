"""The photos and scans in `imagesTs` that have no label, as the Medical Decathlon has them.

Nothing without a label is an item. But nnU-Net predicts only scans that are named and parted
into channels as its cases are, so those join the files that its folder has for the whole set.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from maskconv.dataset.channels import with_channels
from maskconv.dataset.folders import Selection
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.keys import marked
from maskconv.dataset.name_lists import files_named
from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    SCAN_SUFFIXES,
    join,
    list_files,
    matching,
    relative,
    stem,
    with_suffix,
)
from maskconv.files.volumes.reading import require_voxels
from maskconv.formats.writer import Converted, Finished, Writer, Writing
from maskconv.messages import count
from maskconv.model import Finding, LabelError
from maskconv.opening.source import Source, items_of
from maskconv.pipeline.conversion import Conversion
from maskconv.pipeline.scan_copies import ScanCopy, scan_copy
from maskconv.pipeline.targets import Target, destination_for, in_pieces
from maskconv.rules.log import Log
from maskconv.rules.photos import MISSING_BAND
from maskconv.rules.scans import check_channels
from maskconv.trainers.nnunet_volumes import spacing_file

_TRAIN = "imagesTr"
_TEST = "imagesTs"


def with_unlabeled_tests(asked: Conversion, selection: Selection) -> Conversion:
    """For a trainer's folder. Whatever is not copied is named."""
    target = asked.target
    first, *others = asked.sources
    suffixes = SCAN_SUFFIXES if target.writing.volume_suffix else IMAGE_SUFFIXES + SCAN_SUFFIXES
    found = [item for source in asked.sources for item in _unlabeled(source, suffixes, selection)]
    if not found:
        return asked
    if not target.writing.volume_suffix:
        note = (
            f"Left out {count(len(found), 'test image')} without a label, such as {found[0].path}."
        )
        first = first.with_dataset(notes=[*first.dataset.notes, note])
        return replace(asked, sources=[first, *others])

    max_pixels = first.reading.decoding.max_pixels
    scans: list[Item] = []
    findings = list(first.dataset.findings)
    for item in _renamed(found, items_of(asked.sources), target.writer):
        faults = _faults(item, scan_copy(item, target, max_pixels))
        findings += map(_as_left_out, faults[:1])
        scans += [] if faults else [item]
    read = [*first.dataset.other_files, *(path for item in found for path in item.photo.paths)]
    writer = replace(
        target.writer,
        documents=partial(_with_names, target.writer.documents, scans, target),
        finish=partial(_with_copies, target.writer.finish, scans, target, max_pixels),
    )
    first = first.with_dataset(findings=findings, other_files=read)
    return replace(asked, sources=[first, *others], target=replace(target, writer=writer))


def _unlabeled(source: Source, suffixes: tuple[str, ...], selection: Selection) -> Iterator[Item]:
    """Each with its scan in the place of its label."""
    dataset = source.dataset
    used = [path for item in (*dataset.items, *dataset.left_out) for path in item.photo.paths]
    taken = set(map(os.path.abspath, used))
    for home in sorted(set(map(os.path.dirname, used))):
        folder = os.path.join(os.path.dirname(home), _TEST)
        if os.path.basename(home) != _TRAIN or not os.path.isdir(folder):
            continue
        names = with_suffix(list_files(folder), suffixes)
        items = [
            Item(path, stem(name).removesuffix("_0000"), Photo(path=path), "test")
            for name in names
            if os.path.abspath(path := join(folder, name)) not in taken
        ]
        items = _with_channels(items, source.reading.decoding.encoding)
        yield from (item for item in items if not _is_excluded(item, dataset.root, selection))


def _with_channels(items: Sequence[Item], encoding: str) -> list[Item]:
    """The file of a further channel is no case of its own."""
    firsts = [item for item in items if stem(item.path).endswith("_0000")]
    cases = with_channels(firsts, encoding)
    joined = {path for item in cases for path in item.photo.paths}
    return [*cases, *(item for item in items if item.path not in joined)]


def _is_excluded(item: Item, root: str, selection: Selection) -> bool:
    names = [relative(path, root) for path in item.photo.paths]
    listed = files_named(names, root, selection.skipped_names)
    return bool(listed or matching(names, selection.exclude_globs))


def _renamed(scans: Sequence[Item], cases: Sequence[Item], writer: Writer) -> Iterator[Item]:
    assert writer.rename
    taken = {writer.rename(item.key).casefold() for item in cases if item.split in (None, "test")}
    for item in scans:
        key = writer.rename(item.key)
        while not key or key.casefold() in taken:
            key = marked(key, item.key)
        taken.add(key.casefold())
        yield item._replace(key=key)


def _faults(item: Item, scan: ScanCopy) -> Sequence[Finding]:
    """As far as the headers show them."""
    log = Log(item)
    try:
        check_channels(item.photo, scan.frame, log)
        require_voxels(scan.frame, scan.max_pixels, item.path, scan.files[0].channels)
        if not log.failed and scan.storage.bands != scan.band_files:
            own = count(scan.storage.bands, "channel")
            message = f"has {own}, but the scans for training have {scan.band_files}"
            log.add(MISSING_BAND, message, "Give it the same channels.")
    except LabelError as error:
        return error.findings
    return log.findings


def _as_left_out(fault: Finding) -> Finding:
    return replace(fault, severity="warning", remark="This test scan was not copied.")


def _copies(item: Item, target: Target) -> tuple[str, ...]:
    return destination_for(item, item.key, target.writing.volume_suffix, target).copies


def _spacing_files(item: Item, target: Target) -> list[str]:
    """A stack has one, as in the training."""
    first, *_ = _copies(item, target)
    return [first.removesuffix("_0000.tif") + ".json"] if first.endswith(".tif") else []


def _with_names(
    documents: Callable[[Dataset, Writing], list[str]],
    scans: Sequence[Item],
    target: Target,
    dataset: Dataset,
    writing: Writing,
) -> list[str]:
    names = (n for item in scans for n in (*_copies(item, target), *_spacing_files(item, target)))
    return [*documents(dataset, writing), *names]


def _with_copies(
    finish: Callable[[Converted, Writing], Finished],
    scans: Sequence[Item],
    target: Target,
    max_pixels: int,
    converted: Converted,
    writing: Writing,
) -> Finished:
    finished = finish(converted, writing)
    if not scans:
        return finished

    @lru_cache(maxsize=1)  # It holds its voxels, once they are decoded for the first channel.
    def opened(item: Item) -> ScanCopy:
        return scan_copy(item, target, max_pixels)

    def copy(item: Item, channel: int) -> Iterator[bytes]:
        yield from in_pieces(opened(item).contents()[channel]())

    documents = dict(finished.documents)
    for item in scans:
        documents |= {name: copy(item, n) for n, name in enumerate(_copies(item, target))}
        for name in _spacing_files(item, target):
            documents[name] = [spacing_file(opened(item).frame)]
    note = (
        f"{join(writing.out, _TEST)} gets {count(len(scans), 'test scan')} without a label, for "
        "nnUNetv2_predict."
    )
    return finished._replace(documents=documents, notes=[*finished.notes, note])

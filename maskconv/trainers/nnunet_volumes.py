"""What nnU-Net's folder needs only for volumes: five folds, and the spacing of TIFF stacks."""

from __future__ import annotations

import json
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial

from maskconv.dataset.groups import connected
from maskconv.dataset.keys import marked
from maskconv.dataset.samples import Sample
from maskconv.dataset.scans import patients
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Converted, Destination, Done, Writer, Writing, Written
from maskconv.frames.scans import ScanFrame
from maskconv.messages import count
from maskconv.rules.log import Log
from maskconv.trainers.export import Write


def folds(
    converted: Converted, earlier: Sequence[Collection[str]], total: int
) -> tuple[list[dict[str, list[str]]], list[str]]:
    """With the notes on them. The first is the folder's split, and the others share out its train.

    `earlier` has the validation cases of each fold of the last run, which they keep.
    """
    groups = _groups(converted.of_split("train"))
    parts: list[list[str]] = [[] for _ in range(total - 1)]
    kept = {key: part for part, keys in zip(parts, earlier[1:], strict=False) for key in keys}
    # The largest first, and then in an order that has nothing to do with the names.
    groups.sort(key=lambda keys: (kept.keys().isdisjoint(keys), -len(keys), marked("", keys[0])))
    for keys in groups:
        part = next((kept[key] for key in keys if key in kept), min(parts, key=len))
        part += keys
    val = [done.destination.key for done in converted.of_split("val")]
    every = sorted([*val, *(key for part in parts for key in part)])
    result = [
        {"train": sorted(set(every).difference(part)), "val": sorted(part)}
        for part in (val, *(filter(None, parts) if val else ()))
    ]
    note = "The folds keep the scans of a patient together, as far as their names tell."
    if len(result) < total:
        note += f" There are too few patients for {total} folds, so there are only {len(result)}."
    return result, [f"{note} Fold 0 has the {count(len(val), 'case')} of val."]


def _groups(cases: Sequence[Done]) -> list[list[str]]:
    """The cases of another source in the folder have only their names to go by."""
    links: list[list[Hashable]] = [
        [] if done.item.group is None else [done.item.group] for done in cases
    ]
    for number, positions in enumerate(patients([done.item for done in cases])):
        for position in positions:
            links[position].append(("patient", number))
    groups: dict[int, list[str]] = {}
    for done, group in zip(cases, connected(links), strict=True):
        groups.setdefault(group, []).append(done.destination.key)
    return list(groups.values())


def with_spacing_files(writer: Writer) -> Writer:
    """nnU-Net reads a stack's spacing from a JSON file, beside the label and beside the scan."""
    return replace(writer, files=_files, write=partial(_with_spacing, writer.write))


def _files(stem: str, _: Writing) -> list[str]:
    return [f"{stem}.tif", f"{stem}.json", f"{stem.replace('labels', 'images', 1)}.json"]


def _with_spacing(
    write: Write,
    sample: Sample,
    destination: Destination,
    reading: Reading,
    writing: Writing,
    log: Log,
) -> Written:
    assert isinstance(sample.frame, ScanFrame)
    written = write(sample, destination, reading, writing, log)
    spacing = partial(spacing_file, sample.frame)
    return written._replace(contents=[*written.contents, spacing, spacing])


def spacing_file(frame: ScanFrame) -> bytes:
    return json.dumps({"spacing": frame.spacing[::-1].tolist()}).encode()

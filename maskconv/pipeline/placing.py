"""Putting the new files of an item, or of the whole set, in the place of the old ones."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from maskconv.dataset.items import Item
from maskconv.files.atomic import is_about_the_name
from maskconv.files.listing import join, relative
from maskconv.model import LabelError
from maskconv.pipeline import resuming
from maskconv.pipeline.history import History
from maskconv.pipeline.output_folder import OutputFolder
from maskconv.pipeline.steps import Outcome
from maskconv.pipeline.targets import Staged, Target
from maskconv.rules.earlier_runs import Reason


def add_item(
    folder: OutputFolder,
    history: History,
    position: int,
    item: Item,
    outcome: Outcome,
    target: Target,
) -> Outcome:
    """Put its new files in the place of its old ones. The outcome says how that went."""
    entry = history.entries[position]._replace(split=item.split)
    earlier = history.earlier[position].files if position in history.earlier else {}
    if outcome.failed:
        edited = [name for name in earlier if folder.keeps(name)]
        for name in earlier.keys() - edited:
            folder.remove(name, Reason.FAILED)
        folder.record(entry._replace(files=folder.on_record(edited)))
        return outcome._replace(pieces=())

    files = dict(outcome.files)
    if not folder.scratch:  # A dry run has only the names.
        names = (name for piece in outcome.pieces for name in piece.destination.written)
        files = dict.fromkeys(names, Staged("", "")) | files
    for name in earlier.keys() - files.keys():
        if folder.keeps(name):
            files[name] = Staged("", "")
        else:
            folder.remove(name, None)
    is_listed = target.writing.has_photos and not target.writing.copies_photos
    entry = entry._replace(
        pieces=tuple(piece.destination.key for piece in outcome.pieces),
        photo=relative(item.photo.path, folder.path) if is_listed and item.photo.path else "",
        stamp=outcome.stamp,
        summary=resuming.summary_of(outcome),
        whole=outcome.whole,
        other_splits={
            place.key: place.split
            for place, _, _ in outcome.pieces
            if place.split and place.split != item.split
        },
    )
    try:
        is_new = folder.add_item(entry, files)
    except LabelError as error:
        if not is_about_the_name(error):
            raise  # A full disk ends the run.
        for name, file in files.items():
            if file.path and not os.path.exists(file.path):  # No half of an item stays.
                os.remove(join(folder.path, name))
        folder.record(entry._replace(pieces=(), stamp="", summary=None, whole=None))
        findings = (*outcome.findings, *error.findings)
        return outcome._replace(findings=findings, failed=True, pieces=())
    return outcome if is_new else outcome._replace(skipped=True)


def add_documents(
    folder: OutputFolder,
    planned: Sequence[str],
    documents: Mapping[str, Iterable[bytes]],
) -> None:
    assert documents.keys() <= set(planned), "a document was not planned"
    earlier = folder.earlier.files if folder.earlier else {}
    for name in planned:
        if name in documents:
            folder.add_document(name, documents[name])
        elif name in earlier:
            folder.remove(name, folder.orphans.get(name))

"""Making the output folder ready for a run's first item, or refusing it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack

from maskconv.dataset.splits import SPLIT_OPTIONS
from maskconv.files import journal
from maskconv.files.listing import identity, join
from maskconv.files.text import read_bytes
from maskconv.options import ENCODING, changed
from maskconv.palette import own_form
from maskconv.palette.loading import SAVED_PALETTE
from maskconv.pipeline import numbering, output, steps
from maskconv.pipeline.clearing import Clearing, clear, plan_clearing
from maskconv.pipeline.conversion import Conversion
from maskconv.pipeline.output_folder import Author, OutputFolder, scratch_in
from maskconv.pipeline.plan import Plan
from maskconv.pipeline.second_run import (
    Continuation,
    known_records,
    require_one_meaning,
    unchanged_entries,
)
from maskconv.runner.mapping import Runner


def prepared_folder(
    asked: Conversion,
    run: Continuation,
    plan: Plan,
    documents: Sequence[str],
    runner: Runner,
    stack: ExitStack,
) -> OutputFolder:
    """Without the files that must leave, and with this run's journal and palette.

    Every refusal comes before the first change.
    """
    writing = asked.target.writing
    earlier = run.history.journal
    keeps_edits = asked.run.resume and earlier is not None
    folder = OutputFolder(writing.out, earlier, keeps_edits, output.is_empty(writing.out))
    palette = _palette_file(asked)
    names = [*plan.names, *documents, *([SAVED_PALETTE] if palette else [])]
    output.require_inside(writing.out, [*names, *(earlier.files if earlier else ())])
    folder.look_at(dict.fromkeys([*names, *(earlier.files if earlier else ())]), runner)
    if palette and folder.digest_of(SAVED_PALETTE) == journal.digest(palette):
        names.remove(SAVED_PALETTE)
    elif earlier is None and folder.author(SAVED_PALETTE) is Author.UNKNOWN:
        run.starts_over = True
    clearing = plan_clearing(folder, run, plan, documents, asked.inputs())
    _require_free(asked, run, plan, folder, names, clearing)
    require_one_meaning(run, folder)

    if not asked.run.dry_run:
        folder.scratch = stack.enter_context(scratch_in(writing.out, runner.stop))
        steps.require_visible(runner, [folder.scratch])
        if earlier and (clearing.removals or clearing.renames):
            journal.reopen(writing.out)
    caches = asked.target.writer.caches
    folder.caches = [name.format(split=split) for name in caches for split in writing.splits]
    clear(folder, clearing)
    if not asked.run.dry_run:
        drawn_by = {k: v for k, v in changed(run.splits).items() if k in SPLIT_OPTIONS}
        known = known_records(run, plan, folder)
        classes = numbering.as_record(writing.classes)
        folder.recording = stack.enter_context(
            journal.recording(writing.out, run.settings, classes, drawn_by, known)
        )
    for entry in unchanged_entries(run):
        folder.record(entry._replace(files=folder.on_record(entry.files)))
    if clearing.inputs:
        folder.record({"wrote": folder.on_record(clearing.inputs)})
    if palette:
        folder.add_document(SAVED_PALETTE, [palette])
    return folder


def _require_free(
    asked: Conversion,
    run: Continuation,
    plan: Plan,
    folder: OutputFolder,
    names: Sequence[str],
    clearing: Clearing,
) -> None:
    out = folder.path
    earlier = run.history.journal
    existing = [name for name in names if folder.author(name) is not Author.NOBODY]
    guarded = set(existing)
    is_own_palette = folder.author(SAVED_PALETTE) is Author.MASKCONV
    if is_own_palette and not _is_read(join(out, SAVED_PALETTE), asked):
        guarded.discard(SAVED_PALETTE)  # It only lies beside the labels.
    output.require_no_inputs(out, guarded, asked.inputs())
    unknown = [name for name in existing if folder.author(name) is Author.UNKNOWN]
    if earlier and not earlier.names_every_file and "copy_images" in earlier.settings:
        unknown = []
    # A person may have moved a copy into another split.
    copied = set(earlier.files.values()) if earlier else set()
    named = earlier.files if earlier else {}
    unknown = [n for n in unknown if n not in named and folder.digest_of(n) not in copied]
    output.require_no_photos(out, unknown, plan.photos)
    changed_files = [*existing, *clearing.removals]
    if changed_files and not asked.run.overwrite and not folder.keeps_edits:
        users = [name for name in changed_files if folder.author(name) is not Author.MASKCONV]
        can_resume = earlier is not None and not run.differences
        raise output.refusal(out, changed_files, list(dict.fromkeys(users)), can_resume=can_resume)


def _palette_file(asked: Conversion) -> bytes | None:
    """Its content, or None where the run reads the folder's own palette, which then stays."""
    writing = asked.target.writing
    encoding = asked.sources[0].reading.decoding.encoding
    classes = writing.classes
    path = join(writing.out, SAVED_PALETTE)
    # In ASCII it reads the same under the --encoding that the labels need.
    text = own_form.dump(classes.rows, classes.ignore_index, ascii_only=encoding != ENCODING)
    if not os.path.isfile(path) or read_bytes(path) == text.encode():
        return text.encode()
    if identity(path) in map(identity, asked.tables()):
        is_detector = asked.target.writer.category_ids is not None
        if is_detector or numbering.describes(path, encoding, classes):
            return None
    return text.encode()


def _is_read(path: str, asked: Conversion) -> bool:
    return any(identity(source.dataset.table or "") == identity(path) for source in asked.sources)

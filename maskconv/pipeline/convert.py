"""A conversion from start to end, once its sources are settled."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from maskconv.dataset.counts import added
from maskconv.dataset.photos import Album
from maskconv.dataset.splits import SplitOptions
from maskconv.files import journal
from maskconv.files.listing import identity, join
from maskconv.files.lock import locked
from maskconv.files.text import read_bytes, with_encoding_advice
from maskconv.formats.writer import Converted, Done
from maskconv.model import DatasetSummary, Finding, Report, has_error
from maskconv.options import ENCODING, bad_option, option
from maskconv.palette import own_form
from maskconv.palette.loading import SAVED_PALETTE
from maskconv.pipeline import output, resuming, steps
from maskconv.pipeline.output_folder import OutputFolder, writing_to
from maskconv.pipeline.plan import make_plan
from maskconv.pipeline.sources import Source
from maskconv.pipeline.targets import Target
from maskconv.pipeline.totals import Result, Totals, file_counts
from maskconv.records import Record
from maskconv.rules.classes import check_splits
from maskconv.rules.earlier_runs import stale_output
from maskconv.rules.photos import PhotoUse, check_sharing
from maskconv.runner.mapping import Runner


class RunOptions(Record):
    """None of these changes what is written."""

    dry_run: bool = option(False, "Do everything but write.")
    overwrite: bool = option(False, "Replace existing output.")
    resume: bool = option(False, "Finish an earlier run, and redo the files that changed.")

    def __post_init__(self) -> None:
        if self.overwrite and self.resume:
            raise bad_option("--overwrite and --resume contradict each other", "Give one of them.")


class Conversion(Record):
    sources: Sequence[Source]  # They have one palette, and no key in common.
    target: Target
    splits: SplitOptions
    run: RunOptions
    settings: Mapping[str, object]  # the formats and the changed options, for the journal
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


def convert(asked: Conversion, runner: Runner) -> Result:
    writer, writing = asked.target.writer, asked.target.writing
    findings = [finding for source in asked.sources for finding in source.dataset.findings]
    if has_error(findings) and not any(source.dataset.items for source in asked.sources):
        return _nothing_to_convert(asked, findings)
    output.require_safe(asked.sources, asked.target)
    # A mask could be taken for a photo there, but an editor wants its JSON files beside them.
    for album in asked.albums if writer.files("", writing) and not writer.writes_json else ():
        output.require_apart(writing.out, album.folder)
    documents = writer.documents(asked.sources[0].dataset, writing)
    settings = resuming.settings(asked.settings, writing.classes)

    with ExitStack() as stack:
        if not asked.run.dry_run:
            stack.enter_context(locked(writing.out))
        earlier = journal.read(writing.out)
        resumed = earlier if asked.run.resume else None
        if resumed:
            resuming.require_same(settings, resumed)
        plan = make_plan(asked.sources, asked.target, asked.splits, runner)
        asked = replace(asked, sources=plan.sources, target=plan.target)
        palette, keeps_palette = _palette_file(asked)
        names = [*plan.names, *documents, *([] if keeps_palette else [SAVED_PALETTE])]
        mode: output.Mode = "overwrite" if asked.run.overwrite else "resume" if resumed else "new"
        output.require_inside(writing.out, names)
        output.require_free(writing.out, names, asked.inputs(), earlier, mode, plan.photos)

        entries = resumed.entries if resumed else {}
        folder = OutputFolder(writing.out, dict(earlier.files if earlier else {}))
        if not asked.run.dry_run:
            folder = stack.enter_context(
                writing_to(writing.out, settings, earlier, names, entries.values(), runner.stop)
            )
            steps.require_visible(runner, [folder.scratch or ""])
        if not keeps_palette:
            folder.write(SAVED_PALETTE, [palette])
        elif (
            SAVED_PALETTE in folder.left and read_bytes(join(writing.out, SAVED_PALETTE)) == palette
        ):
            folder.adopt(SAVED_PALETTE)
        totals, done = _convert_items(asked, folder, entries, runner, keep=bool(documents))

        findings += [*(finding for one in totals for finding in one.findings), *plan.findings]
        faulty = {finding.path for finding in findings if finding.severity == "error"}
        first = asked.sources[0]
        finished = writer.finish(Converted(done, first.dataset, first.reading, faulty), writing)
        for name, pieces in finished.documents.items():
            assert name in documents, f"{name} was not planned"
            folder.write(name, pieces)
        folder.finish(asked.inputs)

    totals[0].states.update(done=-finished.unwritten, failed=finished.unwritten)
    totals[0].counts.totals.update(finished.totals)
    findings += [
        *check_sharing(_photo_uses(asked)),
        *stale_output(writing.out, folder.left),
    ]
    return Result(_report(asked, totals, findings, finished.notes), totals)


def _nothing_to_convert(asked: Conversion, findings: list[Finding]) -> Result:
    out = asked.target.writing.out
    if earlier := journal.read(out):
        read = set(map(identity, asked.inputs()))
        old = [name for name in earlier.files if identity(join(out, name)) not in read]
        findings += stale_output(out, set(old) - {SAVED_PALETTE})
    failed = len({finding.path for finding in findings if finding.severity == "error"})
    report = Report(tuple(findings))
    return Result(replace(report, files=replace(report.files, read=failed, failed=failed)), [])


def _palette_file(asked: Conversion) -> tuple[bytes, bool]:
    """Its content, and whether the file in the output folder is to stay as it is."""
    writing = asked.target.writing
    # In ASCII it reads the same under the --encoding that the labels need.
    ascii_only = asked.sources[0].reading.decoding.encoding != ENCODING
    classes, path = writing.classes, join(writing.out, SAVED_PALETTE)
    text = own_form.dump(classes.rows, classes.ignore_index, ascii_only=ascii_only).encode()
    if not os.path.isfile(path):
        return text, False
    return text, identity(path) in map(identity, asked.tables()) or read_bytes(path) == text


def _convert_items(
    asked: Conversion,
    folder: OutputFolder,
    entries: Mapping[str, bytes],
    runner: Runner,
    *,
    keep: bool,
) -> tuple[list[Totals], list[Done]]:
    """The written samples are returned only if they are to be kept."""
    target, stamps = replace(asked.target, scratch=folder.scratch), resuming.stamps_in(entries)
    totals = [Totals(source) for source in asked.sources]
    done: list[Done] = []
    for own in totals:
        source = own.source
        task = steps.Task(source.format, source.reading, target)
        own.counts.by_split = {name: Counter() for name in target.writing.splits}
        for item, outcome in steps.run(runner, task, source.dataset.items, stamps):
            if outcome.skipped:
                outcome = resuming.restore(item, outcome, entries[item.key])
            own.add(item, outcome)
            names = [name for piece in outcome.pieces for name in piece.destination.written]
            names = list(outcome.files) or names  # A dry run has only the plan.
            folder.record(names, resuming.entry(item, outcome) if outcome.files else None)
            if item.split and outcome.pieces:
                own.counts.totals[f"files_in_{item.split}"] += len(outcome.pieces)
            if keep:
                done += (Done(item, *piece) for piece in outcome.pieces)
    return totals, done


def _photo_uses(asked: Conversion) -> Iterator[PhotoUse]:
    """A file for the whole set lists a photo that is named twice, whether it is there or not."""
    is_listed = asked.target.writer.category_ids and not asked.target.writing.copies_photos
    for item in (item for source in asked.sources for item in source.dataset.items):
        named = item.photo.expected if is_listed and not item.place else None
        if path := item.photo.path or named:
            yield PhotoUse(path, item.path, item.split)


def _report(
    asked: Conversion, totals: Sequence[Totals], findings: list[Finding], notes: Sequence[str]
) -> Report:
    writer, writing = asked.target.writer, asked.target.writing
    classes, counts = writing.classes, added([one.counts for one in totals])
    ids = writer.category_ids(classes, writing.options) if writer.category_ids else None
    rows = counts.class_stats(classes, ids)
    findings += check_splits(rows, counts.present_by_split(classes, ids), writing.out)
    paths = (item.path for source in asked.sources for item in source.dataset.items)
    encoding = asked.sources[0].reading.decoding.encoding
    notes = [*(note for source in asked.sources for note in source.dataset.notes), *notes]
    if asked.run.dry_run:
        notes.append("Dry run: nothing was written.")
    sizes = {f"files_in_{name}": 0 for name in writing.splits}
    return Report(
        tuple(with_encoding_advice(findings, paths, encoding)),
        rows,
        file_counts(totals, written=not asked.run.dry_run),
        len(rows),
        classes.ignore_index if ids is None else None,
        dict(sorted({**sizes, **counts.totals}.items())),
        tuple(notes),
        out=writing.out,
        detector=ids is not None,
        datasets=asked.summaries,
    )

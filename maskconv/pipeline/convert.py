"""A conversion from start to end, once its sources are settled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from maskconv.dataset.counts import added
from maskconv.dataset.keys import renamed
from maskconv.files import journal, piece_record
from maskconv.files.listing import identity, join
from maskconv.files.lock import locked
from maskconv.files.text import with_encoding_advice
from maskconv.formats.writer import Converted, Done
from maskconv.messages import count
from maskconv.model import Finding, Report, has_error
from maskconv.opening.source import items_of, with_items
from maskconv.palette.loading import SAVED_PALETTE
from maskconv.pipeline import (
    losses,
    other_sources,
    output,
    photo_ranges,
    places,
    placing,
    resuming,
    steps,
)
from maskconv.pipeline.conversion import Conversion
from maskconv.pipeline.output_folder import OutputFolder
from maskconv.pipeline.plan import make_plan
from maskconv.pipeline.preparing import prepared_folder
from maskconv.pipeline.second_run import (
    Continuation,
    continuation,
)
from maskconv.pipeline.totals import Result, Totals, file_counts
from maskconv.rules.classes import check_splits
from maskconv.rules.earlier_runs import Reason, check_kept, notes_on_moved, stale_output
from maskconv.rules.photos import PhotoUse, check_sharing
from maskconv.runner.mapping import Runner


class Finished(NamedTuple):
    result: Result
    conversion: Conversion  # with the numbers and the splits that were written


def convert(asked: Conversion, runner: Runner) -> Finished:
    writer = asked.target.writer
    writing = asked.target.writing
    findings = [finding for source in asked.sources for finding in source.dataset.findings]
    if has_error(findings) and not items_of(asked.sources):
        return Finished(_nothing_to_convert(asked, findings), asked)
    output.require_safe(asked.sources, asked.target)
    # A mask could be taken for a photo there, but an editor wants its JSON files beside them.
    if writer.files("", writing) and not writer.writes_json:
        for album in asked.albums:
            output.require_apart(writing.out, album.folder)
    sources = asked.sources
    if writer.rename:
        sources = with_items(sources, renamed(items_of(sources), writer.rename))
    on_a_map = set() if writer.rename else places.on_a_map(items_of(sources), runner)
    if on_a_map and writer.writes_geotiff:
        sources = with_items(sources, places.as_geotiffs(items_of(sources), on_a_map))

    with ExitStack() as stack:
        if not asked.run.dry_run:
            stack.enter_context(locked(writing.out))
        run = continuation(
            sources,
            asked.paths,
            asked.target,
            asked.splits,
            asked.settings,
            is_palette_given=asked.is_palette_given,
        )
        if asked.run.resume and run.differences:
            raise resuming.refusal(writing.out, run.differences)
        scaling = photo_ranges.continued(run, resume=asked.run.resume)
        run.target = scaling.target
        documents = [*writer.documents(sources[0].dataset, run.target.writing), *scaling.documents]
        if places.needs_record(run, has_frames=bool(on_a_map)):
            run.target = replace(run.target, records_pieces=True)
            documents.append(piece_record.NAME)
        plan = make_plan(
            run.sources,
            run.target,
            run.splits,
            run.others,
            run.earlier_splits,
            list(other_sources.departed(run.departed, writing.out)),
            runner,
            needs_trial=run.moves_files,
        )
        asked = replace(asked, sources=plan.sources, target=plan.target)
        entries = run.history.entries
        for position, content in enumerate(plan.contents[: len(entries)]):
            entries[position] = entries[position]._replace(content=content)
        folder = prepared_folder(asked, run, plan, documents, runner, stack)
        totals, done, wholes = _convert_items(asked, run, folder, runner, keep=bool(documents))

        findings += [
            *(finding for own_total in totals for finding in own_total.findings),
            *plan.findings,
        ]
        faulty = {finding.path for finding in findings if finding.severity == "error"}
        first = asked.sources[0]
        if documents:
            done[:0] = other_sources.as_done(run.others.staying, asked.target)
        converted = Converted(done, first.dataset, first.reading, faulty)
        finished = asked.target.writer.finish(converted, asked.target.writing)
        if faulty and asked.target.writer.share_of is None:  # They held the faulty items' labels.
            folder.orphans = dict.fromkeys(documents, Reason.FAILED) | folder.orphans
        contents = {**finished.documents, **scaling.documents}
        if wholes := [*(entry.whole for entry in run.others.staying if entry.whole), *wholes]:
            contents[piece_record.NAME] = piece_record.document(wholes)
        placing.add_documents(folder, documents, contents)
        folder.remove_empty_folders()
        if folder.recording:
            folder.recording.finish()

    totals[0].states.update(done=-finished.unwritten, failed=finished.unwritten)
    totals[0].counts.totals.update(finished.totals)
    findings += [*check_sharing(_photo_uses(asked)), *check_kept(writing.out, folder.displaced)]
    for total in totals:
        findings += [*losses.check_something_left(total), *losses.check_none_inverted(total)]
    notes = [*run.notes, *scaling.notes, *plan.notes, *finished.notes, *losses.joined_names(totals)]
    if staying := len(run.others.staying):
        notes.append(
            f"{writing.out} also holds {count(staying, 'image')} of another source. They stay, and "
            "the counts below leave them out."
        )
    notes += notes_on_moved(writing.out, folder.displaced, dry_run=asked.run.dry_run)
    return Finished(Result(_report(asked, totals, findings, notes), totals), asked)


def _nothing_to_convert(asked: Conversion, findings: list[Finding]) -> Result:
    out = asked.target.writing.out
    if earlier := journal.read(out):
        read = set(map(identity, asked.inputs()))
        old = [name for name in earlier.files if identity(join(out, name)) not in read]
        findings += stale_output(out, set(old) - {SAVED_PALETTE})
    failed = len({finding.path for finding in findings if finding.severity == "error"})
    report = Report(tuple(findings))
    return Result(replace(report, files=replace(report.files, read=failed, failed=failed)), [])


def _convert_items(
    asked: Conversion, run: Continuation, folder: OutputFolder, runner: Runner, *, keep: bool
) -> tuple[list[Totals], list[Done], list[object]]:
    """The written samples are returned only if they are to be kept. The last are their places."""
    target = replace(asked.target, scratch=folder.scratch)
    skippable = run.stamps if asked.run.resume else {}
    totals = [Totals(source) for source in asked.sources]
    done: list[Done] = []
    wholes: list[object] = []
    start = 0
    for own in totals:
        source = own.source
        items = own.source.dataset.items
        positions = range(start, start := start + len(items))
        stamps = [skippable[n].stamp if n in skippable else "" for n in positions]
        own.counts.by_split = {name: Counter() for name in target.writing.splits}
        outcomes = steps.run(
            runner, steps.Task(source.format, source.reading, target), items, stamps
        )
        for position, (item, outcome) in zip(positions, outcomes, strict=True):
            if outcome.skipped:
                outcome = resuming.restore(item, outcome, skippable[position])
            outcome = placing.add_item(folder, run.history, position, item, outcome, target)
            own.add(item, outcome)
            for piece in outcome.pieces if item.split else ():
                own.counts.totals[f"files_in_{piece.destination.split}"] += 1
            if outcome.whole and outcome.pieces:
                wholes.append(outcome.whole)
            if keep:
                done += (Done(item, *piece) for piece in outcome.pieces)
    return totals, done, wholes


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
    writer = asked.target.writer
    writing = asked.target.writing
    classes = writing.classes
    counts = added([total.counts for total in totals])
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
        pieces=sum(total.pieces for total in totals),
    )

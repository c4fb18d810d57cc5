"""`convert --for`: what a trainer's folder adds to a conversion, before it and after it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from maskconv.commands.check import Checking, CheckOptions, run
from maskconv.dataset.arranging import UNLISTED
from maskconv.dataset.items import Dataset
from maskconv.dataset.reach import where_is
from maskconv.dataset.scans import case_name
from maskconv.dataset.splits import EMPTY_SPLIT, Split, split_named
from maskconv.files.listing import join
from maskconv.formats.coco.structure import ALL_CROWD, DROPPED_ANNOTATION
from maskconv.formats.table import format_named
from maskconv.formats.writer import Converted, Finished, Writer, Writing
from maskconv.messages import count, some
from maskconv.model import Finding, LabelError, Report, has_error
from maskconv.opening.options import Opening
from maskconv.opening.source import Source, items_of, photos_embedded
from maskconv.options import Decoding, bad_option
from maskconv.palette.classes import Classes
from maskconv.palette.rows import fold
from maskconv.palette.text_tables import VOID_NAMES
from maskconv.pipeline.conversion import Conversion
from maskconv.pipeline.photo_survey import survey
from maskconv.pipeline.scan_copies import survey_scans
from maskconv.questions import Answer, Question, question
from maskconv.rules.log import Log
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, PhotoUse, check_sharing
from maskconv.runner.mapping import Runner
from maskconv.trainers.config import MISSING_DATA, NO_SAMPLES
from maskconv.trainers.export import RENAMED, Export, renaming, table_of_names, with_written_palette

_DEFAULT_SHARES: Split = (("train", 0.8), ("val", 0.2))
_SPLITS = ("train", "val", "test")
_SYMPTOMS_OF_AN_EMPTY_SPLIT = (MISSING_DATA.name, NO_SAMPLES.name, DROPPED_ANNOTATION.name)


def writer_of(export: Export) -> Writer:
    target = format_named(export.format)
    assert target.writer, f"{export.format} cannot be written"
    writer = export.writer(target.writer)
    writer = replace(
        writer,
        photos=replace(writer.photos, upright=True),
        keeps_frames=False,
        writes_geotiff=False,
        documents=partial(_with_table_name, writer.documents),
        finish=partial(_with_table, writer.finish),
        writes_volumes=export.fit_volumes is not None,
    )
    if not target.holds.pixels:
        return writer
    return with_written_palette(replace(writer, palette=export.palette))


def _with_table_name(
    documents: Callable[[Dataset, Writing], list[str]], dataset: Dataset, writing: Writing
) -> list[str]:
    return [*documents(dataset, writing), RENAMED]


def _with_table(
    finish: Callable[[Converted, Writing], Finished], converted: Converted, writing: Writing
) -> Finished:
    if not converted.done:
        return Finished({})
    finished = finish(converted, writing)
    changed = (done.item for done in converted.done if done.item.old_key)
    rows = list(dict.fromkeys((item.old_key, item.key, item.path) for item in changed))
    if not rows:
        return finished
    noun = "case" if writing.volume_suffix else "photo"
    note = (
        f"The trainer needs other names for {count(len(rows), noun)}. "
        f"{join(writing.out, RENAMED)} has the old and the new ones."
    )
    documents = {**finished.documents, RENAMED: [table_of_names(rows)]}
    return finished._replace(documents=documents, notes=[*finished.notes, note])


def adapted(asked: Conversion, export: Export, trainer: str, runner: Runner) -> Conversion:
    """With the trainer's splits, photos, file names and palette."""
    _require_photos(asked.sources, trainer)
    _require_one_label_each(asked.sources)
    if format_named(export.format).holds.crowds:
        _require_single_objects(asked.sources, trainer)
    asked = _with_splits(asked, export)
    writer = asked.target.writer
    writing = asked.target.writing
    edits = asked.target.edits
    first, *others = asked.sources
    items = items_of(asked.sources)
    if writing.volume_suffix and export.fit_volumes:
        scans = survey_scans(items, first.reading.decoding.max_pixels, edits.bands)
        writer = export.fit_volumes(writer, scans.suffix, scans.channels, scans.is_sheared)
        writing = replace(writing, volume_suffix=scans.suffix)
        notes: Sequence[str] = scans.notes
    else:
        photos = survey(asked.sources, writer.photos, edits, trainer, runner)
        writer = replace(writer, photos=photos.needs)
        writer = export.fit(writer, photos.storage) if export.fit else writer
        notes = photos.notes
    first = first.with_dataset(notes=[*first.dataset.notes, *notes])
    are_cases = bool(writing.volume_suffix or edits.slices)
    keys = [case_name(item.key) if are_cases else item.key for item in items]
    rename = writer.rename or renaming(keys, any_letters=export.opens_any_letters)
    rename = partial(_as_case, rename) if are_cases else rename
    writing = replace(writing, classes=writer.palette(writing.classes))
    return replace(
        asked,
        sources=[first, *others],
        target=replace(asked.target, writer=replace(writer, rename=rename), writing=writing),
        settings={**asked.settings, "for": trainer},
    )


def _as_case(rename: Callable[[str], str], key: str) -> str:
    return rename(case_name(key))


def _require_photos(sources: Sequence[Source], trainer: str) -> None:
    for source in sources:
        items = source.dataset.items
        if (
            items
            and not any(item.photo.path for item in items)
            and not any(photos_embedded(source))
        ):
            unpaired = [f for f in source.dataset.findings if f.rule == LABEL_WITHOUT_PHOTO.name]
            message = f"--for {trainer} needs the photos, and no label has one. Nothing was written"
            hint = "Name the photos' folder with --images. A photo needs the name of its label."
            hint = where_is(items[0].photo, hint)
            first = LABEL_WITHOUT_PHOTO.at(source.dataset.root or ".", message, hint)
            raise LabelError(first, *unpaired[:1])


def _require_one_label_each(sources: Sequence[Source]) -> None:
    items = items_of(sources)
    uses = (PhotoUse(item.photo.path, item.path, item.split) for item in items if item.photo.path)
    for finding in check_sharing(uses):
        raise LabelError(replace(finding, severity="error"))


def _require_single_objects(sources: Sequence[Source], trainer: str) -> None:
    """The first photo with an object nearly always settles this."""
    crowds = 0
    for source in sources:
        if not source.format.holds.crowds or source.reading.labels.crowd != "class":
            return
        for item in source.dataset.items:
            with suppress(LabelError):  # The conversion reports it.
                objects = source.format.read(item, source.reading, Log(item)).objects
                if not all(found.is_crowd for found in objects):
                    return
                crowds += len(objects)
    if crowds:
        message = (
            f"every object is marked as a crowd ({crowds:,} of them), and {trainer} does not train "
            "on crowds. Nothing was written"
        )
        lead = (
            "Some tools mark every brush mask so. If they are single objects, add --crowd object."
        )
        finding = ALL_CROWD.at(sources[0].path, message, lead)
        raise Question(finding, lead, [Answer({"crowd": "object"})])


def _with_splits(asked: Conversion, export: Export) -> Conversion:
    """Train and val, and perhaps test, each by the trainer's word for it."""
    usual_names = _usual_names(asked)
    shares = asked.splits.split
    note = ""
    if shares:
        shares = tuple((usual_names[name], share) for name, share in shares)
        if not {"train", "val"} <= dict(shares).keys() or len(dict(shares)) < len(shares):
            hint = "Write it as train=0.8,val=0.2, with a share for test too if you want one."
            raise bad_option("a trainer needs one share for train and one for val", hint)
        kept = set()
    elif {"train", "val"} <= set(usual_names.values()):
        kept = set(usual_names.values())
    else:
        shares = _DEFAULT_SHARES
        kept = {"test"} & set(usual_names.values()) if len(set(usual_names.values())) > 1 else set()
        what = "Its training files were" if kept else "The files were"
        note = f"The dataset lacks train or val. {what} split, and --split sets the shares."

    def word(split: str) -> str:
        return export.split_names.get(split, split)

    new = {name: word(usual) for name, usual in usual_names.items() if usual in kept}
    sources = [
        replace(source, dataset=_in_splits(source.dataset, new, "" if number else note))
        for number, source in enumerate(asked.sources)
    ]
    used = tuple(word(split) for split in _SPLITS if split in kept or split in dict(shares))
    return replace(
        asked,
        sources=sources,
        target=replace(asked.target, writing=replace(asked.target.writing, splits=used)),
        splits=replace(asked.splits, split=tuple((word(name), share) for name, share in shares)),
    )


def _usual_names(asked: Conversion) -> dict[str, str]:
    usual = {name: split_named(name) or "" for name in asked.target.writing.splits}
    if UNLISTED in usual and not asked.splits.split:
        raise _question_on_unlisted(asked)
    if others := [name for name in usual if not usual[name]]:
        hint = "Split the files anew with --split train=0.8,val=0.2."
        raise bad_option(f"a trainer knows train, val and test, but not {some(others)}", hint)
    return usual


def _question_on_unlisted(asked: Conversion) -> LabelError:
    paths = [item.path for item in items_of(asked.sources) if item.split == UNLISTED]
    message = f"no split of the dataset has {count(len(paths), 'file')}, such as {paths[0]}"
    hint = (
        "The listed files keep their splits. Add --unlisted share to share the others out among "
        "those splits, --unlisted train to train on them, or --unlisted skip to leave them out."
    )
    answers = [Answer({"unlisted": choice}) for choice in ("share", "train", "skip")]
    return question("", message, hint, answers)


def _in_splits(dataset: Dataset, new: dict[str, str], note: str) -> Dataset:
    items = [item._replace(split=new.get(item.split or "")) for item in dataset.items]
    return replace(dataset, items=items, notes=[*dataset.notes, *filter(None, [note])])


def checked(report: Report, asked: Conversion, export: Export, runner: Runner) -> Report:
    """With what the trainer's rules say of the written folder, and how to start training."""
    writing = asked.target.writing
    failed = {(f.path, f.location) for f in report.findings if f.severity == "error"}
    # A missing photo is an error here, which the warning would only repeat.
    findings = [
        finding
        for finding in report.findings
        if not (_warns_of_no_photo(finding) and (finding.path, finding.location) in failed)
    ]
    if asked.run.dry_run or not report.files.written + report.files.skipped:
        return replace(report, findings=tuple(findings))
    options = CheckOptions(config=join(writing.out, export.entry))
    decoding = Decoding(max_pixels=asked.sources[0].reading.decoding.max_pixels)
    opening = Opening(decoding=decoding, purpose="check", takes_all=True)
    found = run(Checking([], opening, options, None, only_faults=True), runner)[0].report.findings
    findings = _joined(findings, found)
    steps = [] if has_error(found) else export.start(writing)
    if steps and failed:
        steps.insert(0, "The files that have errors are not in this folder.")
    notes = list(report.notes)
    if format_named(export.format).holds.pixels:
        notes += _on_void_classes(writing.classes, report)
    return replace(
        report,
        findings=tuple(findings),
        notes=(*notes, f"{writing.out} was checked by the trainer's own rules."),
        next_steps=tuple(steps),
    )


def _warns_of_no_photo(finding: Finding) -> bool:
    if finding.rule != LABEL_WITHOUT_PHOTO.name or finding.severity != "warning":
        return False
    return finding.facts.get("rivals") == 0


def _joined(of_conversion: Sequence[Finding], of_folder: Sequence[Finding]) -> list[Finding]:
    """Where an empty split stops the trainer, that is the error, and not the files we wrote."""
    known = {finding.rule for finding in of_conversion}
    more = [f for f in of_folder if f.severity == "error" or f.rule not in known]
    others = [f for f in more if f.severity != "error" or f.rule not in _SYMPTOMS_OF_AN_EMPTY_SPLIT]
    if EMPTY_SPLIT.name not in known or len(others) == len(more):
        return [*of_conversion, *more]
    return [
        *(replace(f, severity="error") if f.rule == EMPTY_SPLIT.name else f for f in of_conversion),
        *others,
    ]


def _on_void_classes(classes: Classes, report: Report) -> list[str]:
    """A table such as CamVid's lists Void like any class, and the papers leave it out."""
    return [
        f"{row.name!r} is class {row.index} here, so the model learns to predict it. To leave it "
        f"out of the loss, add --map {row.name}=ignore."
        for row in classes.foreground
        if fold(row.name) in VOID_NAMES
        and classes.ignore_index is not None
        and report.classes[row.index or 0].pixels
    ]

"""One call of a public function: the options that it was given, and commands that repeat it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from maskconv.commands.palette_class import Palette, PathLike
from maskconv.dataset.folders import Pairing, Selection
from maskconv.files.listing import native
from maskconv.formats.table import all_formats
from maskconv.messages import path_word
from maskconv.model import Command, Finding, LabelError, Report
from maskconv.opening.options import FormatOptions, Opening
from maskconv.opening.source import Source
from maskconv.options import Decoding, as_flags, build, option
from maskconv.palette.loading import DERIVED
from maskconv.palette.mapping import MapOptions
from maskconv.questions import Answer, Question
from maskconv.rules.labels import LabelOptions
from maskconv.rules.mask_set import ClassTable

Record = TypeVar("Record")

# These say how a call runs, and no command needs to repeat them.
_NOT_FOR_A_COMMAND = ("progress", "executor")


@dataclass(frozen=True)
class Inputs:
    palette: Any = option(
        None,
        "Use this class table, or a preset: voc, cityscapes, coco, ade20k, camvid or binary. "
        "With auto, each color or value of the masks is a class.",
        "FILE",
    )
    num_classes: int | None = option(
        None, "Give the number of classes, if you have no palette.", "N", type=int
    )
    images: PathLike | None = option(
        None, "Take the photos from this folder. They are paired with the labels by name.", "FOLDER"
    )
    palette_encoding: str | None = option(
        None, "Read the palette in this encoding, if it differs from --encoding.", "NAME"
    )


_COMMON = {"source", *(f.name for kind in (Inputs, Decoding, LabelOptions) for f in fields(kind))}


@dataclass(frozen=True)
class Call:
    """Only a public function holds one. It builds its records from it, and passes those on."""

    command: str  # Empty for a function that the command line lacks.
    paths: Sequence[str]
    given: Mapping[str, Any] = field(default_factory=dict)  # without those at their default

    @classmethod
    def of(
        cls, function: Callable[..., object], arguments: Mapping[str, Any], command: str = ""
    ) -> Call:
        """`arguments` are the function's `locals()`."""
        given = {
            name: arguments[name]
            for name, default in (function.__kwdefaults__ or {}).items()
            if not _is_default(arguments[name], default)
        }
        return cls(command, (), given)

    def on(self, paths: Sequence[PathLike]) -> Call:
        return replace(self, paths=[native(os.fspath(path)) for path in paths])

    def but(self, **changes: object) -> Call:
        """None takes an option away."""
        given = {**self.given, **changes}
        gone = [name for name, value in changes.items() if value is None]
        return replace(self, given={n: value for n, value in given.items() if n not in gone})

    def build(self, record: type[Record]) -> Record:
        return build(record, self.given)

    def opening(self, **needs: Any) -> Opening:
        """`needs` are the command's own fields of `Opening`."""
        inputs = self.build(Inputs)
        decoding = self.build(Decoding)
        palette = None
        derives_palette = isinstance(inputs.palette, str) and inputs.palette == DERIVED
        if inputs.palette is not None and not derives_palette:
            encoding = inputs.palette_encoding or decoding.encoding
            is_named = isinstance(inputs.palette, str | os.PathLike)
            classes = Palette.load(inputs.palette, encoding=encoding)._classes
            palette = ClassTable(classes, os.fspath(inputs.palette) if is_named else None)
        options = Opening(
            source=self.given.get("source"),
            palette=palette,
            derives_palette=derives_palette,
            num_classes=inputs.num_classes,
            palette_encoding=inputs.palette_encoding,
            images=None if inputs.images is None else native(os.fspath(inputs.images)),
            selection=self.build(Selection).with_lists(decoding.encoding),
            pairing=self.build(Pairing),
            decoding=decoding,
            labels=self.build(LabelOptions),
            mapping=self.build(MapOptions),
            formats=self._format_options(),
        )
        return replace(options, **needs)

    def _format_options(self) -> FormatOptions:
        if self.given.keys() <= _COMMON:  # `read_mask` gets here for each file.
            return FormatOptions()
        kinds = dict.fromkeys(format_records(writers=True))
        given = (kind for kind in kinds if any(f.name in self.given for f in fields(kind)))
        return FormatOptions(tuple(map(self.build, given)))

    @property
    def can_be_typed(self) -> bool:
        palettes = (self.given.get(name, "") for name in ("palette", "other_palette"))
        return bool(self.command) and all(isinstance(p, str | os.PathLike) for p in palettes)

    def words(self) -> Command:
        options = [pair for pair in self.given.items() if pair[0] not in _NOT_FOR_A_COMMAND]
        return (self.command, *map(path_word, self.paths), *as_flags(options))

    @contextmanager
    def asking(self, keywords: Mapping[str, str] = {}) -> Iterator[None]:
        """A question gets this call once for each answer. `keywords` rename the answers' own."""
        try:
            yield
        except Question as question:
            answers = [_renamed(answer, keywords) for answer in question.answers]
            raise LabelError(self._with_answers(question, answers)) from None

    def with_remarks(self, sources: Sequence[Source], **more: object) -> list[Source]:
        """A remark on another reading becomes a warning. Its command also has `more`."""
        result = []
        for source in sources:
            if remark := source.remark:
                finding = self.but(**more)._with_answers(remark, remark.answers)
                source = source.with_dataset(findings=[*source.dataset.findings, finding])
            result.append(source)
        return result

    def answering(self, report: Report, **more: object) -> Report:
        """A worker cannot ask. Its finding has the keywords of each reading, as `answers`."""

        def with_commands(finding: Finding) -> Finding:
            calls = (self.but(**more, **answer) for answer in finding.facts.get("answers", ()))
            commands = tuple(call.words() for call in calls)
            return replace(finding, commands=commands) if commands else finding

        if not self.can_be_typed:
            return report
        return replace(report, findings=tuple(map(with_commands, report.findings)))

    def _with_answers(self, question: Question, answers: Sequence[Answer]) -> Finding:
        (finding,) = question.findings
        if not self.can_be_typed:
            advice = f"{question.lead.rstrip(':.')}. In Python, give {_in_python(answers)}."
            return replace(finding, advice=advice)
        commands = []
        for answer in answers:
            paths = [answer.path or p if p == finding.path else p for p in self.paths]
            commands.append(self.but(**answer.options).on(paths).words())
        return replace(finding, commands=tuple(commands))


def _is_default(value: object, default: object) -> bool:
    return value is default or (default is not None and value == default)


def _renamed(answer: Answer, keywords: Mapping[str, str]) -> Answer:
    options = {keywords.get(name, name): value for name, value in answer.options.items()}
    return replace(answer, options=options)


def _in_python(answers: Sequence[Answer]) -> str:
    return " or ".join(map(_as_keywords, answers))


def _as_keywords(answer: Answer) -> str:
    parts = [f"the path {answer.path!r}"] if answer.path else []
    parts += (f"{name}={value!r}" for name, value in answer.options.items() if value)
    return ", ".join(parts)


def format_records(*, writers: bool) -> Iterator[type]:
    """The options of every format. This imports them all."""
    for _, source in all_formats():
        yield source.options
        if writers:
            yield from (writer.options for writer in (source.writer, source.rewriter) if writer)

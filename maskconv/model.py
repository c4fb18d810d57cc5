"""What maskconv tells its callers: findings, the rules behind them, and the report of a run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import Enum
from typing import Any, Literal, NamedTuple

from maskconv.messages import command_line, some

Severity = Literal["error", "warning"]
Point = tuple[float, float]
Color = tuple[int, int, int]
Size = tuple[int, int]  # width, height
Counts = dict[int, int]  # pixels by value
Command = tuple[str, ...]  # the words after `maskconv`, unquoted

# Stands for the ignore value in rows and shapes, which exist before that value is known.
IGNORE = -1
# A background shape on its way to COCO, where it only cuts and so needs no row in the palette.
HOLE = -2


@dataclass(frozen=True, slots=True)
class Mark:
    """What a picture of a finding points at."""

    key: str = ""  # which image, in a file that holds several
    values: tuple[int, ...] = ()
    outlines: tuple[tuple[Point, ...], ...] = ()
    labels: tuple[str, ...] = ()  # of labelme shapes
    twins: tuple[tuple[str, str, str | None], ...] = ()  # each item's path, key and split


class Safety(Enum):
    SAFE = "safe"  # Only one reading fits, and no label is lost or invented.
    UNSAFE = "unsafe"  # It loses or invents something, so `maskconv fix` needs --unsafe.
    CHOICE = "choice"  # Only the user knows whether it is right, so `maskconv fix` never does it.

    @classmethod
    def safe_if(cls, condition: bool) -> Safety:
        return cls.SAFE if condition else cls.UNSAFE


@dataclass(frozen=True)
class Convert:
    """A conversion whose output takes the place of its input. The fields are `convert`'s."""

    source: str
    target: str
    palette: str | None = None
    num_classes: int | None = None
    map: str | None = None
    unknown: str | None = None
    reduce_zero_label: bool = False
    resize: str | None = None
    remap_ids: bool = False
    first_id: int | None = None
    mend: bool = False
    palette_from: str | None = None  # a mask from which to create the palette first
    onto: str | None = None  # a photo on whose grid the mask is put

    def keywords(self) -> dict[str, Any]:
        """Those of `maskconv.convert` that are set."""
        given = asdict(replace(self, palette_from=None, onto=None))
        return {name: value for name, value in given.items() if value}


@dataclass(frozen=True)
class Edit:
    """A change that the format's own `edit` makes in one file, leaving the rest as it is."""

    format: str
    spellings: tuple[tuple[str, str], ...] = ()  # each label, and what it becomes
    drops_broken: bool = False
    # For a volume: its values become whole numbers, on the grid of `scan` if that is given.
    regrids: Literal["", "round", "align", "resample"] = ""
    scan: str = ""


@dataclass(frozen=True)
class Fix:
    """What corrects a finding."""

    action: Convert | Edit
    # Not compared, since thousands of findings may share a fix that lists all of their files.
    files: tuple[str, ...] = field(compare=False)
    safety: Safety

    @property
    def is_safe(self) -> bool:
        return self.safety is Safety.SAFE


@dataclass(frozen=True)
class Change:
    """What `fix` changed in one file."""

    path: str  # in the copy
    rule: str
    message: str  # of the finding that is gone
    safe: bool
    result: str = ""  # what was done

    @classmethod
    def of(cls, finding: Finding, folder: str, path: str, result: str, *, safe: bool) -> Change:
        """`folder` holds the copy only while it is made, so every path is given from there."""
        message = finding.message.replace(os.path.join(folder, ""), "")
        return cls(path, finding.rule, message, safe, result)


@dataclass(frozen=True, slots=True)
class Finding:
    """One rule broken in one file. A cause that many files share lists them all in `files`."""

    rule: str
    severity: Severity
    path: str
    location: str
    message: str
    advice: str
    files: tuple[str, ...] = ()
    commands: tuple[Command, ...] = ()
    # What code needs to know about the fault. No code reads the message or the advice.
    facts: Mapping[str, Any] = field(default_factory=dict, compare=False)
    mark: Mark = field(default=Mark(), repr=False, compare=False)
    correction: Fix | None = field(default=None, repr=False, compare=False)
    remark: str = ""  # what only the whole run can add to the advice

    @property
    def guidance(self) -> str:
        """The hint without its commands."""
        return f"{self.advice} {self.remark}" if self.remark else self.advice

    @property
    def command_lines(self) -> list[str]:
        """The commands, ready to paste."""
        return [command_line(command) for command in self.commands]

    @property
    def hint(self) -> str:
        """The advice, and then one line for each command."""
        return "\n".join([self.guidance, *self.command_lines])

    @property
    def fix(self) -> Literal["safe", "unsafe"] | None:
        """Whether `maskconv fix` corrects it, does so only with --unsafe, or does not."""
        if self.correction is None or self.correction.safety is Safety.CHOICE:
            return None
        return "safe" if self.correction.is_safe else "unsafe"

    def __str__(self) -> str:
        place = ", ".join(part for part in (self.path, self.location) if part)
        return f"{place}{': ' if place else ''}{self.message} [{self.rule}]\n{self.hint}"

    def to_dict(self) -> dict[str, Any]:
        keys = ("rule", "severity", "path", "location", "message", "hint")
        return {key: getattr(self, key) for key in keys} | {
            "files": list(self.files),
            "fix": self.fix,
            "commands": self.command_lines,
            "facts": _for_json(self.facts),
        }


def _for_json(fact: Any) -> Any:
    if isinstance(fact, Mapping):
        return {str(name): _for_json(value) for name, value in fact.items()}
    if isinstance(fact, tuple | list):
        return [_for_json(value) for value in fact]
    return fact


class LabelError(ValueError):
    """A label cannot be read, or a run cannot start or go on. `findings` says why."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)  # Exceptions pickle through `args`.
        # A PyTorch DataLoader raises a worker's error anew, from its text alone.
        self.findings = tuple(finding for finding in findings if isinstance(finding, Finding))

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class Rule(NamedTuple):
    """A kind of fault. Each is declared beside the code that detects it."""

    name: str
    severity: Severity
    explanation: str

    def at(
        self,
        path: str,
        message: str,
        advice: str,
        location: str = "",
        *,
        commands: Iterable[Command] = (),
        facts: Mapping[str, Any] | None = None,
        as_warning: bool = False,
        files: Iterable[str] = (),
        mark: Mark | None = None,
        fix: Fix | None = None,
    ) -> Finding:
        """`as_warning` makes it a warning, in the cases that the explanation names.

        `facts` hold only what JSON can hold: texts, numbers, and lists and tables of those.
        """
        return Finding(
            rule=self.name,
            severity="warning" if as_warning else self.severity,
            path=path,
            location=location,
            message=message,
            advice=advice,
            files=tuple(files),
            commands=tuple(commands),
            facts=dict(facts or {}),
            mark=mark or Mark(),
            correction=fix,
        )

    def error(
        self,
        path: str,
        message: str,
        advice: str,
        location: str = "",
        *,
        commands: Iterable[Command] = (),
        facts: Mapping[str, Any] | None = None,
    ) -> LabelError:
        return LabelError(self.at(path, message, advice, location, commands=commands, facts=facts))

    def take_over(self, finding: Finding) -> Finding:
        """The same fault, where it counts as a breach of this rule."""
        return replace(finding, rule=self.name, severity=self.severity)


def joint_message(findings: Sequence[Finding]) -> str:
    """For one finding that stands for all of these, and is located at the first."""
    places: dict[Finding, list[str]] = {}
    for finding in findings:
        places.setdefault(replace(finding, location=""), []).append(finding.location)
    (first, locations), *others = places.items()
    parts = [first.message]
    if locations[1:]:
        parts[0] += f" (also {some(locations[1:], 20)})"
    parts += (f"{some(locations, 20)}: {finding.message}" for finding, locations in others)
    return "; ".join(parts)


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


@dataclass(frozen=True, slots=True)
class ClassStats:
    index: int
    name: str
    color: Color
    pixels: int
    share: float
    files: int
    objects: int
    splits: dict[str, int]  # pixels by split
    id: int | None = None  # the COCO category id, for a detector


@dataclass(frozen=True, slots=True)
class FileCounts:
    """Each image of a COCO file counts as a file."""

    read: int = 0
    written: int = 0
    skipped: int = 0
    failed: int = 0


@dataclass(frozen=True)
class DatasetSummary:
    """What was taken for one dataset."""

    format: str
    path: str
    files: int
    palette: str | None  # the file or the preset that its classes come from
    images: str | None  # the folder that holds its photos
    splits: dict[str, int]  # those that came with it, and their files
    holds_volumes: bool = False


@dataclass(frozen=True)
class ComparedFile:
    name: str
    truth: str  # the two paths
    other: str
    pixels_differing: int
    pixel_accuracy: float
    mean_iou: float


@dataclass(frozen=True, slots=True)
class ItemScores:
    """Of one pair, for the classes that either side has there."""

    name: str
    pixels: int
    pixels_differing: int
    mean_iou: float | None
    iou: dict[str, float]
    dice: dict[str, float]
    # For volumes, in mm. None for a class that only one side has.
    hd95: dict[str, float | None] = field(default_factory=dict)

    @property
    def share_differing(self) -> float:
        return self.pixels_differing / max(1, self.pixels)

    @property
    def badness(self) -> tuple[float, float]:
        """A small class that is missed altogether is worse than a wide edge."""
        return (1 - (self.mean_iou or 0) if self.pixels_differing else 0), self.share_differing


@dataclass(frozen=True)
class ObjectScores:
    """A prediction matches an object of its class at an IoU of 0.5. None is for no objects."""

    precision: float | None
    recall: float | None
    f1: float | None
    ap: float | None  # None too where the predictions have no scores
    in_truth: int
    predicted: int
    matched: int


@dataclass(frozen=True)
class Comparison:
    """Over the whole set, without the pixels that the truth ignores. None is for no pixels."""

    mean_iou: float | None
    pixel_accuracy: float | None
    pixels: int
    pixels_differing: int
    files: int
    files_differing: int
    iou: dict[str, float | None]
    dice: dict[str, float | None]
    confusion: list[list[int]]  # pixels, with a row for each class of the truth, in `iou`'s order
    ignored_in_other: dict[str, int]  # pixels of each class that are in no column
    worst: list[ComparedFile]
    items: list[ItemScores]
    # Means over the items, in which a small object weighs as much as a large one.
    item_mean_iou: float | None
    item_iou: dict[str, float | None]
    item_dice: dict[str, float | None]
    objects: ObjectScores | None
    item_hd95: dict[str, float | None] = field(default_factory=dict)  # empty for flat images


class LineToType(str):
    """A next step that is a command or code, and no sentence. `to_type` makes one."""

    __slots__ = ()


def to_type(line: str) -> LineToType:
    """It is indented, since in JSON nothing else sets it apart."""
    return LineToType(f"  {line}")


@dataclass(frozen=True)
class Report:
    """The result of a conversion or a check."""

    findings: tuple[Finding, ...] = ()
    classes: tuple[ClassStats, ...] = ()
    files: FileCounts = FileCounts()
    num_classes: int | None = None
    ignore_index: int | None = None
    totals: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()
    out: str | None = None
    detector: bool = False  # `num_classes` then counts no background
    strict: bool = False
    next_steps: tuple[str, ...] = ()  # sentences, and each `LineToType`
    comparison: Comparison | None = None
    loss_weights: tuple[float, ...] | None = None  # by index, where the counts can be trusted
    datasets: tuple[DatasetSummary, ...] = ()
    changes: tuple[Change, ...] = ()
    batches: int | None = None  # the good ones that `watch` has seen
    pieces: int = 0  # what the written files became, which is more where they were cut
    is_of_copy: bool = False  # Its findings are those that `fix` has left.

    @property
    def ok(self) -> bool:
        return not (self.findings if self.strict else has_error(self.findings))

    @property
    def bad_paths(self) -> list[str]:
        """Every file with an error (or, when strict, a warning), once."""
        failing = (f for f in self.findings if self.strict or f.severity == "error")
        return list(dict.fromkeys(path for f in failing for path in f.files or [f.path] if path))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "ok": self.ok,
            "num_classes": self.num_classes,
            "ignore_index": self.ignore_index,
            "files": asdict(self.files),
            "classes": [asdict(row) | {"color": list(row.color)} for row in self.classes],
            "findings": [finding.to_dict() for finding in self.findings],
            "totals": self.totals,
            "notes": list(self.notes),
            "not_checked": list(self.not_checked),
            "out": self.out,
            "detector": self.detector,
            "next_steps": list(self.next_steps),
            "comparison": self.comparison and asdict(self.comparison),
            "loss_weights": self.loss_weights and list(self.loss_weights),
            "datasets": list(map(asdict, self.datasets)),
            "changes": list(map(asdict, self.changes)),
            "batches": self.batches,
        }

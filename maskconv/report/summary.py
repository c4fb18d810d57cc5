"""What the terminal and the page say in the same words."""

from __future__ import annotations

from collections.abc import Iterable
from contextvars import ContextVar

from maskconv.messages import command_line, count, unit_of
from maskconv.model import Command, DatasetSummary, Finding, LineToType, Report

# What the user typed, while a command runs. A call from Python has none.
TYPED_COMMAND: ContextVar[Command] = ContextVar("typed_command", default=())

# The totals whose JSON key is not clear as words.
_TOTALS = {
    "pixels_of_ignore": "pixels that hold the ignore value",
    "pixels_ignored": "pixels set to the ignore value",
    "pixels_without_shape": "pixels that no shape covers, set to the ignore value",
    "pixels_without_data": "pixels where the photo has no data, set to the ignore value",
    "volumes_realigned": "volumes put on their scan's grid without a loss",
    "volumes_resampled": "volumes resampled with nearest neighbor",
    "volumes_rounded": "volumes whose scaled values were rounded",
    "masks_aligned": "masks put on their photo's grid without a loss",
    "masks_resampled": "masks put on their photo's grid with nearest neighbor",
    "tiles_without_data": "tiles that have no data at all, left out",
    "predictions_below_min_score": "predictions below --min-score, left out",
    "objects_joined_without_overlap": "objects joined across tiles that do not overlap",
    "shapes_ignored": "shapes set to the ignore value",
    "ignore_pixels_lost": "ignored pixels that this format cannot keep",
    "ignore_shapes_lost": "ignored shapes that this format cannot keep",
    "objects_bridged": "objects whose parts are joined by a thin line",
    "polygons_reshaped": "polygons that were not in COCO's own form",
    "boxes_measured": "empty boxes and areas that are computed from the outline",
    "files_without_crs": "files that name no CRS, so that you must set it in QGIS",
    "holes_bridged": "holes joined to their outline by a thin cut",
}
_DETECTOR_TOTALS = {
    "pixels_changed": "pixels changed (each tool fills and stacks outlines in its own way)"
}


def typed_line() -> str:
    typed = TYPED_COMMAND.get()
    return command_line(typed) if typed else ""


def advice(finding: Finding, *, is_followed: bool) -> str:
    """`is_followed` says whether its command comes right after it."""
    if not (finding.fix and finding.commands):
        return finding.guidance
    flag = " --unsafe" if finding.fix == "unsafe" else ""
    return f"{finding.guidance} `maskconv fix{flag}` can correct this{':' if is_followed else '.'}"


def lines_to_type(report: Report) -> set[str]:
    return {step.strip() for step in report.next_steps if is_to_type(step)}


def is_to_type(step: str) -> bool:
    return isinstance(step, LineToType)


def by_rule(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Errors first, and otherwise in the order found."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.rule), []).append(finding)
    return sorted(groups.values(), key=lambda group: group[0].severity)


def remedy(finding: Finding) -> tuple[str, tuple[Command, ...]]:
    """Findings that share it are shown together, with their hint once."""
    return finding.guidance, finding.commands


def place(finding: Finding) -> str:
    return ", ".join(filter(None, [finding.path, finding.location]))


def verdict(report: Report) -> str:
    errors = sum(finding.severity == "error" for finding in report.findings)
    warnings = len(report.findings) - errors
    if not report.findings:
        return "Every file could be compared" if report.comparison else "No faults found"
    if not errors:
        remark = ", which --strict fails" if report.strict else ""
        return f"No errors, {count(warnings, 'warning')}{remark}"
    if not warnings:
        return count(errors, "error")
    return f"{count(errors, 'error')}, {count(warnings, 'warning')}"


def files_line(report: Report) -> str:
    if report.batches is not None:
        return f"{count(report.batches, 'good batch')} seen"
    files = report.files
    parts = [f"{count(files.read, 'file')} read"]
    if report.is_of_copy:
        changed = len({change.path for change in report.changes})
        parts.append(f"{changed:,} {'changed' if report.out else 'would be changed'}")
        if files.failed:
            parts.append(f"{files.failed:,} still with errors")
        return ", ".join(parts)
    if report.out is not None:
        cut = f" as {count(report.pieces, 'piece')}" if report.pieces > files.written > 0 else ""
        parts.append(f"{files.written:,} written{cut} to {report.out}")
    if files.skipped:
        parts.append(f"{files.skipped:,} already done")
    if files.failed:
        parts.append(f"{files.failed:,} failed")
    return ", ".join(parts)


def dataset_line(dataset: DatasetSummary) -> str:
    labels = f"labels for {count(dataset.files, 'volume' if dataset.holds_volumes else 'image')}"
    line = f"Found {labels} at {_folder(dataset.path)}, in the format {dataset.format}."
    if dataset.palette:
        from maskconv.palette.loading import is_preset  # Only now, since --help needs no numpy.

        kind = "the preset " if is_preset(dataset.palette) else ""
        line += f" The classes are from {kind}{dataset.palette}."
    if dataset.images:
        photos = "scans" if dataset.holds_volumes else "photos"
        line += f" The {photos} are in {_folder(dataset.images)}."
    if dataset.splits:
        line += (
            f" The splits are {', '.join(f'{name} ({n:,})' for name, n in dataset.splits.items())}."
        )
    return line


def _folder(path: str) -> str:
    """Before the sentence's period, `.` would read as `..`."""
    return "the current folder" if path == "." else path


def unit(report: Report) -> str:
    """What the labels are counted in."""
    return unit_of(bool(report.datasets) and all(own.holds_volumes for own in report.datasets))


def totals_line(report: Report) -> str:
    titles = _TOTALS | _DETECTOR_TOTALS if report.detector else _TOTALS
    totals = report.totals.items()
    line = "; ".join(f"{titles.get(key, key.replace('_', ' '))}: {n:,}" for key, n in totals)
    return line.replace("pixel", unit(report))


def settings(report: Report) -> list[tuple[str, str, str]]:
    """What to put in the training config: each key, its value and a remark."""
    if report.num_classes is None:
        return []
    if report.detector:
        return [("num_classes", str(report.num_classes), "a detector counts no background")]
    ignore = "null" if report.ignore_index is None else str(report.ignore_index)
    return [("num_classes", str(report.num_classes), ""), ("ignore_index", ignore, "")]


def settings_lines(report: Report) -> list[str]:
    return [
        f"{key}: {value}" + (f"  # {remark}" if remark else "")
        for key, value, remark in settings(report)
    ]


def percent(share: float) -> str:
    return "<0.01%" if 0 < share < 0.0001 else f"{share:.2%}"

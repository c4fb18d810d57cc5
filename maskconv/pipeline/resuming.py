"""What `--resume` needs from the journal: the same settings, and each finished item's outcome."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from maskconv.dataset.items import Item
from maskconv.dataset.splits import SPLIT_OPTIONS
from maskconv.files.journal import Entry, Journal, digest
from maskconv.messages import some
from maskconv.model import Finding, LabelError, Mark, Rule
from maskconv.palette.classes import Classes
from maskconv.pipeline.earlier_splits import asks_for_another
from maskconv.pipeline.numbering import as_record
from maskconv.pipeline.steps import Outcome

CANNOT_RESUME = Rule(
    "cannot-resume",
    "error",
    "`--resume` keeps the files that you have edited, so it needs the class numbers and the "
    "options of the earlier run. Otherwise one folder would hold labels of two meanings.",
)

# These matter only by what they do to the numbers and to the split.
_COMPARED_ELSEWHERE = ("palette", "from", "unlisted", *SPLIT_OPTIONS)


def as_json(options: Mapping[str, object]) -> dict[str, Any]:
    """`options` has only what differs from its default, so a new one sets no old run apart."""
    result: dict[str, Any] = json.loads(json.dumps(options))
    return result


def palette_digest(*palettes: Classes) -> str:
    """Of the palette that is written, and of how each source's labels lead to it."""
    records: list[object] = as_record(palettes[0])
    for classes in palettes[1:]:
        if classes.renumbering:
            records += [as_record(classes.of_source), list(classes.renumbering.by_row.values())]
    return digest(json.dumps(records).encode())


def differences(now: Mapping[str, Any], earlier: Journal, *, keeps_numbers: bool) -> list[str]:
    """The options that keep this run from being a continuation of that one."""
    before = earlier.settings
    names = [name for name in {**now, **before} if name not in _COMPARED_ELSEWHERE]
    changed = [name for name in names if now.get(name) != before.get(name)]
    changed += asks_for_another(now, earlier)
    if "split" in before and "split" not in now and "for" not in now:
        changed.append("split")
    return changed if changed or keeps_numbers else ["palette"]


def refusal(folder: str, changed: list[str]) -> LabelError:
    flags = some("--" + name.replace("_", "-") for name in changed)
    hint = (
        "Give the same palette and options as before, or choose another folder with -o. Or give "
        "--overwrite in place of --resume. That moves the files that you edited to `.replaced`."
    )
    return CANNOT_RESUME.error(folder, f"was begun with another {flags}", hint)


def summary_of(outcome: Outcome) -> object:
    if not outcome.stamp:  # It is never skipped.
        return None
    warnings = [_as_stored(finding) for finding in outcome.findings]
    return [
        sorted(outcome.counts.items()),
        sorted(outcome.objects.items()),
        outcome.totals,
        warnings,
    ]


def _as_stored(warning: Finding) -> list[object]:
    texts = [warning.rule, warning.location, warning.message, warning.advice]
    return [*texts, warning.mark.values, warning.commands, warning.facts]


def _as_warning(
    item: Item,
    rule: str,
    location: str,
    message: str,
    advice: str,
    values: Sequence[int],
    commands: Sequence[Sequence[str]] = (),  # Older journals end with the values.
    facts: Mapping[str, Any] | None = None,
) -> Finding:
    return Finding(
        rule=rule,
        severity="warning",
        path=item.path,
        location=location,
        message=message,
        advice=advice,
        commands=tuple(map(tuple, commands)),
        facts=facts or {},
        mark=Mark(item.key, tuple(values)),
    )


def restore(item: Item, skipped: Outcome, entry: Entry) -> Outcome:
    """What the earlier run found, so that the summary covers the whole folder."""
    counts, objects, totals, warnings = entry.summary
    findings = tuple(_as_warning(item, *stored) for stored in warnings)
    return skipped._replace(
        findings=findings,
        counts=dict(counts),
        objects=dict(objects),
        totals=totals,
        pieces=tuple(piece._replace(share=frozenset(dict(counts))) for piece in skipped.pieces),
        stamp=entry.stamp,
        whole=entry.whole,
    )

"""Judging a set of masks as a whole: one cause and at most one fix for each file."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from maskconv.model import Convert, Finding, Fix, Safety, has_error
from maskconv.rules import classes, masks
from maskconv.rules.causes import NUM_CLASSES_TOO_SMALL, find_causes
from maskconv.rules.color_advice import Advice, for_color_masks, for_lossy_masks
from maskconv.rules.mask_set import MaskSet, Paints

_SYMPTOMS = (masks.VALUE_OUT_OF_RANGE.name, masks.ALL_IGNORED.name)
_STORAGE = {
    rule.name
    for rule in (
        masks.REPEATED_CHANNELS,
        masks.LOW_BIT_MASK,
        masks.WIDE_MASK,
        masks.PALETTE_READ_AS_GRAY,
    )
}
_SAVE = "Save it as an 8-bit gray PNG."


class Verdict(NamedTuple):
    findings: list[Finding]
    counts_hold: bool  # No fault distorts the counts of the classes.


def judge(findings: Sequence[Finding], known: MaskSet, skip: Collection[str]) -> Verdict:
    """`findings` are those of the single files."""
    known = _with_grays_as_colors(findings, known)
    shuffled = [f for f in classes.check_palettes(known) if f.rule not in skip]
    if has_error(shuffled):  # The values that these files store mean nothing.
        known = known.without([path for group in known.palettes.values() for path in group])
    places = {f.path: f.location for f in findings if f.rule == masks.VALUE_OUT_OF_RANGE.name}
    causes = [replace(f, location=places.get(f.path, "")) for f in find_causes(known, skip)]
    explained = {path for cause in causes for path in cause.files} | known.colored.keys()
    rest = [f for f in findings if not (f.rule in _SYMPTOMS and f.path in explained)]

    by_color = for_color_masks(known)
    by_value = _for_stray_values(rest, known.without(explained))
    # A fix writes 8-bit gray, so it also corrects how its files are stored.
    fixes = {path: f.correction for f in (*shuffled, *causes) if f.correction for path in f.files}
    fixes |= {path: advice.fix for path, advice in by_value.items() if advice.fix}
    stored = [f.path for f in rest if f.rule in _STORAGE and f.path not in by_color]
    by_storage = _for_storage([p for p in stored if p not in fixes], known, explained, fixes)
    by_storage |= {path: Advice(_SAVE, fixes[path]) for path in stored if path in fixes}
    by_rule = {
        masks.VALUE_OUT_OF_RANGE.name: by_value,
        masks.COLOR_MASK.name: by_color,
        masks.LOSSY_MASK.name: for_lossy_masks(known) if known.lossy else {},
        **dict.fromkeys(_STORAGE, by_storage | by_color),
    }
    advised = [_advised(finding, by_rule.get(finding.rule, {})) for finding in rest]
    everything = [*causes, *advised, *shuffled]
    return Verdict(everything, not causes and not has_error(everything))


def _advised(finding: Finding, by_path: Mapping[str, Advice]) -> Finding:
    """A reader sees one file, so its advice gives way to what the whole set shows."""
    advice = by_path.get(finding.path)
    if advice is None or finding.correction:
        return finding
    return replace(finding, advice=advice.text, correction=advice.fix)


def _with_grays_as_colors(findings: Sequence[Finding], known: MaskSet) -> MaskSet:
    """Among color masks, one that shows only black, white or gray is a color mask too."""
    if not any(paints.colors for paints in known.colored.values()):
        return known
    limit = known.num_classes or 64
    grays = {
        finding.path: Paints(frozenset((value, value, value) for value in values))
        for finding in findings
        if finding.rule == masks.REPEATED_CHANNELS.name
        and (values := known.held.get(finding.path))
        and not any(0 < value < limit for value in values)
    }
    return replace(known.without(grays), colored={**known.colored, **grays})


def _for_stray_values(findings: Sequence[Finding], known: MaskSet) -> dict[str, Advice]:
    """For values out of range that no cause explains."""
    name = masks.VALUE_OUT_OF_RANGE.name
    number = known.num_classes
    files = [f.path for f in findings if f.rule == name and f.path in known.held]
    if number is None:
        hint = (
            "An index mask holds 0 to 255. If these numbers stand for classes, give each its index "
            "with `maskconv remap`. If they number single objects, leave the file out."
        )
        return dict.fromkeys(files, Advice(hint))
    hint = (
        "If it is another class, raise num_classes. If it stands for one of your classes, or for "
        f"void, give it that index or `ignore` with `maskconv remap --num-classes {number} --map`. "
        "Otherwise repaint it."
    )
    advice = dict.fromkeys(files, Advice(hint))
    likely_classes = known.areas | {number}  # The next index is one, however few its pixels are.
    strays = [path for path in files if likely_classes.isdisjoint(known.bad(known.held[path]))]
    # Where a class is missing, a few pixels may be all that there is of it.
    if strays and known.values() >= set(range(number)) and known.ignore_index == 255:
        ignore = Convert("index", "index", num_classes=number, unknown="ignore")
        fix = Fix(ignore, tuple(strays), Safety.UNSAFE)
        hint = (
            f"Repaint those {known.unit}s, or raise num_classes if they are a class. "
            "Or ignore them."
        )
        advice |= dict.fromkeys(strays, Advice(hint, fix))
    return advice


def _for_storage(
    files: list[str], known: MaskSet, explained: Collection[str], fixed: Collection[str]
) -> dict[str, Advice]:
    """Saved anew with the wrong values, a mask would only look corrected."""
    files = sorted(set(files))
    if not files:
        return {}
    if any(p in explained or p not in known.held or known.bad(known.held[p]) for p in files):
        return dict.fromkeys(files, Advice(f"Correct the masks' values first. {_SAVE}"))
    rest = known.without(fixed)
    if known.num_classes is None and not fixed and classes.gaps_in(rest.values()):
        hint = f"{_SAVE} Its values may not be indices: add --num-classes to get a command."
        return dict.fromkeys(files, Advice(hint))
    fix = Fix(Convert("index", "index"), tuple(files), Safety.SAFE)
    return dict.fromkeys(files, Advice(_SAVE, fix))


def classes_needed(findings: Sequence[Finding]) -> int | None:
    """The number of classes that the masks need, where it is more than was given."""
    too_small = (f for f in findings if f.rule == NUM_CLASSES_TOO_SMALL.name)
    return max((max(f.mark.values) + 1 for f in too_small), default=None)

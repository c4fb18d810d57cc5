"""Where a reader or a writer notes what it finds in one item."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from maskconv.dataset.items import Item
from maskconv.messages import unit_of
from maskconv.model import Command, Edit, Finding, Fix, Mark, Point, Rule, has_error, joint_message


@dataclass(slots=True)
class Log:
    """Readers report, and their callers decide what is fatal."""

    item: Item
    findings: list[Finding] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    traits: Hashable = None  # what its format's rules over the whole set need to know
    slice_height: int = 0  # of a volume, whose places name a slice

    @property
    def unit(self) -> str:
        return unit_of(bool(self.slice_height))

    @property
    def failed(self) -> bool:
        return self.item.is_broken or (bool(self.findings) and has_error(self.findings))

    def add(
        self,
        rule: Rule,
        message: str,
        advice: str,
        location: str = "",
        *,
        commands: Iterable[Command] = (),
        facts: Mapping[str, Any] | None = None,
        as_warning: bool = False,
        values: Iterable[int] = (),
        outline: Iterable[Point] = (),
        fix: Fix | None = None,
    ) -> None:
        points = tuple(outline)
        mark = Mark(values=tuple(values), outlines=(points,) if points else ())
        finding = rule.at(
            self.item.path,
            message,
            advice,
            location,
            commands=commands,
            facts=facts,
            as_warning=as_warning,
            mark=mark,
            fix=fix,
        )
        self.findings.append(finding)

    def merged(self) -> tuple[Finding, ...]:
        """One finding for each rule."""
        if not self.findings:
            return ()
        groups: dict[tuple[str, str], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.rule, finding.severity), []).append(finding)
        return tuple(self._merge(group) for group in groups.values())

    def _merge(self, group: list[Finding]) -> Finding:
        first = group[0]
        outlines = tuple(points for finding in group[:20] for points in finding.mark.outlines)
        return replace(
            first,
            location=", ".join(filter(None, [first.location, self.item.place])),
            message=joint_message(group),
            correction=_fix_of(group),
            mark=Mark(self.item.key, first.mark.values, outlines),
        )


def _fix_of(group: list[Finding]) -> Fix | None:
    fixes = [finding.correction for finding in group if finding.correction]
    if not fixes:
        return None
    safe = next((fix for fix in fixes if fix.is_safe), None)
    unsafe = next((fix for fix in fixes if not fix.is_safe), None)
    if isinstance(fixes[0].action, Edit):  # An edit can leave the unsafe part out.
        return safe or unsafe
    return unsafe or safe  # A conversion does all of it or nothing.

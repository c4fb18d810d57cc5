"""A report as one self-contained HTML page, of bounded size."""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2

import maskconv
from maskconv.messages import count, printable, shorten
from maskconv.model import Report
from maskconv.opening.source import Source
from maskconv.pipeline.comparing.run import Compared
from maskconv.pipeline.totals import Fixed, Totals
from maskconv.report import (
    comparison,
    page_changes,
    page_classes,
    page_comparison,
    page_findings,
    summary,
    weights,
    wording,
)
from maskconv.report.colors import css
from maskconv.report.regions import forget_volumes
from maskconv.report.space import Space


def render(
    report: Report,
    totals: Sequence[Totals],
    explanations: dict[str, str],
    fixed: Fixed | None = None,
) -> str:
    space = Space()
    return _filled(
        "labels.html",
        report,
        [part.source for part in totals],
        space,
        headline=wording.headline(report),
        explanations=explanations,
        classes=page_classes.class_rows(report, totals, space),
        rare=wording.about_rare_classes(report.classes),
        doubt=weights.doubt_about_counts(report),
        can_have_weights=weights.can_have_weights(report),
        changes=page_changes.changes(report, fixed, space) if fixed else None,
        splits=page_classes.splits(report, totals, space),
        gallery=page_classes.gallery(report, totals, space),
    )


def render_comparison(report: Report, compared: Compared, explanations: dict[str, str]) -> str:
    assert report.comparison is not None
    space = Space()
    scores = comparison.scores(report.comparison)
    return _filled(
        "comparison.html",
        report,
        [compared.plan.truth.source, compared.plan.other.source],
        space,
        headline=comparison.headline(report.comparison, report.findings),
        explanations=explanations,
        comparison=report.comparison,
        said=comparison,
        scores=scores,
        colors=page_comparison.colors_of(compared.plan),
        matrix=page_comparison.matrix(report.comparison, space),
        files=page_comparison.files(compared, space),
        worst=list(page_comparison.worst(compared, space)),
    )


def _folders(sources: Sequence[Source]) -> list[str]:
    """For each dataset, the folder that holds its labels."""
    found: list[str] = []
    for source in sources:
        own = sorted({os.path.dirname(item.path) for item in source.dataset.items})
        own = [os.path.abspath(folder) for folder in own]
        on_one_drive = len({os.path.splitdrive(folder)[0] for folder in own}) == 1
        found += [os.path.commonpath(own)] if on_one_drive else own
    return list(dict.fromkeys(found))


def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("maskconv.report", "page_parts"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(shorten(value, 1500)) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {
        "count": count,
        "css": css,
        "number": "{:,}".format,
        "percent": summary.percent,
        "pieces": wording.pieces,
        "short": shorten,
        "whole": lambda text: _Whole(printable(text)),
    }
    return made


def _filled(
    template: str, report: Report, sources: Sequence[Source], space: Space, **values: Any
) -> str:
    style = _part("shared.css") + _part("page.css")
    script = _part("shared.js") + _part("page.js")
    at_fault = page_findings.Files(report, sources)
    groups = list(page_findings.groups(report, sources, at_fault, space))
    more_pictures = list(page_findings.more_pictures(report, at_fault, groups, space))
    forget_volumes()
    return (
        environment()
        .get_template(template)
        .render(
            report=report,
            summary=summary,
            version=maskconv.__version__,
            command_line=summary.typed_line(),
            working_folder=os.getcwd(),
            folders=_folders(sources),
            at_fault=page_findings.files_at_fault(report, at_fault, space),
            groups=groups,
            more_pictures=more_pictures,
            left_out=space.left_out,
            style=style,
            script=script,
            # The browser runs this script and no other. Users' text is never a part of it.
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            **values,
        )
    )


def _part(name: str) -> str:
    return (files("maskconv.report") / "page_parts" / name).read_text("utf-8")


class _Whole(str):
    """Still escaped, but not shortened."""

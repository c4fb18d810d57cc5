"""The palette of a format whose tool keeps a class table beside its labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from maskconv.dataset.items import Dataset
from maskconv.formats.format import FoundPalette
from maskconv.formats.label_files import palette_of_labels
from maskconv.formats.reading import Request
from maskconv.palette.classes import Classes
from maskconv.palette.loading import load_classes, saved_palette
from maskconv.palette.rows import Row, Table, fold, is_background, resolve
from maskconv.palette.tool_tables import united
from maskconv.rules.labels import require_known
from maskconv.runner.mapping import Runner


def palette_saved_in(folder: str, request: Request) -> FoundPalette | None:
    """The one that a conversion has left there."""
    path = saved_palette(folder)
    return FoundPalette(load_classes(path, request.decoding.encoding), path=path) if path else None


def palette_of_tables(
    tables: Mapping[str, Sequence[Row]], dataset: Dataset, request: Request, runner: Runner
) -> FoundPalette:
    """`tables` has each file's rows. Several are joined by name, in the order of the first.

    Where there is no table, or a file's is empty, the labels give the classes.
    """
    if not tables or not all(tables.values()):
        return palette_of_labels(dataset, request, runner)
    rows, drop = [row for own in tables.values() for row in own], request.labels.drop
    require_known(drop, [*(row.name for row in rows), *dataset.label_uses])
    dropped = {fold(name) for name in drop if not is_background(name)}
    path = next(iter(tables))
    kept = united(row for row in rows if fold(row.name) not in dropped)
    return FoundPalette(Classes(*resolve(Table(kept), path)), path=path)

"""The room on a page, which is shared out so that the page stays under 10 MB."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from maskconv.dataset.items import Item
from maskconv.messages import count, printable, shorten
from maskconv.model import LabelError
from maskconv.opening.source import Source
from maskconv.report import previews
from maskconv.report.pictures import Picture
from maskconv.report.slices import NO_FOCUS, Focus
from maskconv.report.wording import pieces

_BYTES = {"findings": 1_800_000, "gallery": 4_000_000, "lists": 2_000_000, "chosen": 1_400_000}
_FIRST_ROWS = 10
SMALL_SIDE = 400  # of the pictures that are seen only when their file or class is chosen


class Row(NamedTuple):
    place: str
    text: str = ""  # what there is to say about it
    command: str = ""  # that shows it
    facts: Mapping[str, float] = {}  # by which the page's script can choose and order rows


class Rows(NamedTuple):
    """A list that may be very long. The page's script unpacks it when it is needed."""

    first: Sequence[Row]
    total: int
    packed: str = ""


@dataclass
class Space:
    left: dict[str, int] = field(default_factory=_BYTES.copy)
    left_out: list[str] = field(default_factory=list)

    def spend(self, purpose: str, made: list[Picture]) -> list[Picture]:
        self.left[purpose] -= sum(len(uri) for picture in made for uri in picture.layers.values())
        return made

    def preview(
        self, purpose: str, item: Item, source: Source, focus: Focus = NO_FOCUS
    ) -> previews.Preview | None:
        if self.left[purpose] <= 0:
            return None
        try:
            return previews.load(item, source.format, source.reading, focus)
        except (LabelError, MemoryError):
            return None

    def rows(self, rows: Sequence[Row], title: str) -> Rows:
        if len(rows) <= _FIRST_ROWS and not any(row.facts for row in rows):
            return Rows(rows, len(rows))
        kept = rows
        packed = _pack(rows)
        room = self.left["lists"] // 2  # The other half is for the lists that follow.
        if len(packed) > room:
            self.left_out.append(f"the details in the list of {title}")
            kept = [Row(row.place) for row in rows]
            while len(packed := _pack(kept)) > room and len(kept) > _FIRST_ROWS:
                kept = kept[: max(_FIRST_ROWS, len(kept) * 3 // 4)]
        if len(kept) < len(rows):
            self.left_out.append(f"the last {count(len(rows) - len(kept), 'line')} of that list")
        self.left["lists"] -= len(packed)
        return Rows(rows[:_FIRST_ROWS], len(rows), packed)


def _pack(rows: Sequence[Row]) -> str:
    shown = [
        (printable(row.place), pieces(printable(shorten(row.text, 700))), row.command, row.facts)
        for row in rows
    ]
    return base64.b64encode(gzip.compress(json.dumps(shown).encode(), 6, mtime=0)).decode()

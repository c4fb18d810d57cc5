"""The one scale of a trainer's deep photos: its file, and keeping it in a second run."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from maskconv.files.listing import join
from maskconv.files.raster import Scale
from maskconv.files.text import read_bytes
from maskconv.pipeline.output import OUTPUT_EXISTS
from maskconv.pipeline.resuming import CANNOT_RESUME
from maskconv.pipeline.second_run import Continuation
from maskconv.pipeline.targets import Target

NAME = "photo_scale.json"

_FORMULA = "clip(round((value - low) / (high - low) * 255), 0, 255)"


class _Record(msgspec.Struct):
    low: int | float
    high: int | float


class Scaling(NamedTuple):
    target: Target
    documents: Mapping[str, list[bytes]] = {}
    notes: Sequence[str] = ()


def continued(run: Continuation, *, resume: bool) -> Scaling:
    """A model has learned the recorded scale, so it stays as long as it covers the photos."""
    target = run.target
    needed = target.writer.photos.scale
    earlier = run.history.journal
    path = join(target.writing.out, NAME)
    is_recorded = earlier is not None and NAME in earlier.files and os.path.isfile(path)
    recorded = _read(path) if is_recorded else None
    if "bands" in run.differences and not run.others.staying:
        recorded = None
    scale = needed or (recorded if run.others.staying else None)
    if scale is None:
        return Scaling(target)
    if recorded:
        scale = Scale(min(recorded.low, scale.low), max(recorded.high, scale.high))

    notes = [
        f"The trainer reads 8 bits, so the values from {_range(scale)} in the deeper photos became "
        f"0 to 255. Scale new photos in the same way before you predict. {path} has the numbers."
    ]
    if recorded and scale != recorded:
        if run.others.staying:
            message = (
                f"holds another source's photos, scaled from {_range(recorded)}, and the new ones "
                f"need {_range(scale)}"
            )
            hint = "Convert both sources with one command, or choose another folder with -o."
            raise OUTPUT_EXISTS.error(target.writing.out, message, hint)
        notes.append(
            f"New photos fall outside the earlier scale of {_range(recorded)}, so all were scaled "
            "anew. A model that was trained on this folder needs the old scale, or new training."
        )
    if resume and earlier and is_recorded and scale != recorded and not earlier.is_unchanged(NAME):
        hint = "Move that file out of the folder, and run the command again."
        raise CANNOT_RESUME.error(path, "was edited, and does not cover the photos", hint)
    writer = replace(target.writer, photos=replace(target.writer.photos, scale=scale))
    content = {**scale._asdict(), "bands": target.edits.bands, "formula": _FORMULA}
    text = json.dumps(content, indent=2) + "\n"
    return Scaling(replace(target, writer=writer), {NAME: [text.encode()]}, notes)


def _read(path: str) -> Scale | None:
    try:
        record = msgspec.json.decode(read_bytes(path), type=_Record)
    except msgspec.MsgspecError:
        return None
    return Scale(record.low, record.high) if record.low < record.high else None


def _range(scale: Scale) -> str:
    return f"{scale.low:g} to {scale.high:g}"

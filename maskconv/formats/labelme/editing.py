"""What `fix` changes in a labelme file. Every other field stays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from maskconv.dataset.items import Item
from maskconv.files import json_text
from maskconv.formats.labelme import reader
from maskconv.formats.labelme.writer import encode
from maskconv.formats.reading import Request, with_classes
from maskconv.model import Edit
from maskconv.options import Decoding
from maskconv.palette.classes import numbered_classes
from maskconv.rules.labels import LabelOptions
from maskconv.rules.log import Log


def edit(path: str, asked: Edit, decoding: Decoding, _: bool) -> bytes:
    document = json_text.plain(json_text.read_json(path, decoding.encoding), path)
    spellings = dict(asked.spellings)
    broken = _broken_shapes(path, decoding) if asked.drops_broken else set()
    document["shapes"] = [
        shape | {"label": spellings[shape["label"]]} if _is_spelled(shape, spellings) else shape
        for number, shape in enumerate(document["shapes"], 1)
        if number not in broken
    ]
    return encode(document)


def _is_spelled(shape: Any, spellings: Mapping[str, str]) -> bool:
    return isinstance(shape, dict) and str(shape.get("label")) in spellings


def _broken_shapes(path: str, decoding: Decoding) -> set[int]:
    """By their numbers, as the reader finds them. The classes play no part in that."""
    request = Request(purpose="check", decoding=decoding, labels=LabelOptions(unknown="ignore"))
    log = Log(Item(path))
    reader.read_objects(
        json_text.read_json(path, decoding.encoding),
        (1, 1),
        with_classes(request, numbered_classes(1, 255)),
        log,
    )
    return {finding.facts["shape"] for finding in log.findings if finding.correction}

"""What `fix` changes in a YOLO file. The rows without a fault stay as they are written."""

from __future__ import annotations

from maskconv.files.text import read_text
from maskconv.formats.yolo import rows
from maskconv.model import Edit
from maskconv.options import Decoding


def edit(path: str, _: Edit, decoding: Decoding, unsafe: bool) -> bytes:
    lines = []
    for line in read_text(path, decoding.encoding).splitlines():
        row = rows.parse(line.split()) if line.strip() else None
        fixed = row.fixed if isinstance(row, rows.Fault) and (row.is_safe or unsafe) else None
        if fixed is None:
            lines.append(line)
        elif fixed:
            lines.append(" ".join(fixed))
    return "".join(f"{line}\n" for line in lines).encode(decoding.encoding)

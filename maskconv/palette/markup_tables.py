"""Class tables in XML and in protobuf's text form, as records for `data_tables`."""

from __future__ import annotations

import re

from maskconv.files.xml_tree import Element
from maskconv.palette.rows import BAD_PALETTE

Record = dict[str, str]

_TAG_OF_A_CLASS = re.compile("class|label|categor|legend|palette|colou?r", re.IGNORECASE)
_TOKEN = re.compile(
    r"""\s+|\#.*|[,;]|(?P<open>\w+\s*:?\s*\{)|(?P<close>\})"""
    r"""|(?P<key>\w+)\s*:\s*(?P<value>"[^"\n]*"|'[^'\n]*'|[\w.+-]+)|(?P<wrong>.+)"""
)


def xml_records(root: Element) -> list[Record]:
    """Of the longest run of elements such as `<class id="1">road</class>`."""
    runs = (
        [_record(c) for c in parent.children if _TAG_OF_A_CLASS.search(f"{parent.tag} {c.tag}")]
        for parent in (root, *root.descendants())
        if any(child.attributes or child.children for child in parent.children)
        or len({child.tag for child in parent.children}) == 1  # Otherwise they are its fields.
    )
    return max(runs, key=len, default=[])


def _record(element: Element) -> Record:
    fields = {child.tag: child.text.strip() for child in element.children}
    record = {"name": element.text.strip(), **element.attributes, **fields}
    return {key: value for key, value in record.items() if value}


def pbtxt_records(text: str, path: str) -> list[Record]:
    """Of TensorFlow's `item { id: 1 name: 'road' }`."""
    records: list[Record] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        if token["open"] and depth == 0:
            records.append({})
        depth += bool(token["open"]) - bool(token["close"])
        if token["wrong"] or depth < 0:
            line = text.count("\n", 0, token.start()) + 1
            hint = "Write each class as item { id: 1 name: 'road' }."
            raise BAD_PALETTE.error(path, "is not a label map", hint, f"line {line}")
        if token["key"] and depth == 1:
            records[-1][token["key"]] = token["value"].strip("\"'")
    if depth:
        raise BAD_PALETTE.error(path, "has a { that is not closed", "Add the missing }.")
    if not all("id" in record for record in records):
        raise BAD_PALETTE.error(path, "has an item without an id", "Give each item its `id`.")
    # Beside a `display_name`, the `name` is a code such as /m/01g317.
    return [r | {"name": r["display_name"]} if "display_name" in r else r for r in records]

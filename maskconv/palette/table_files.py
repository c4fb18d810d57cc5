"""Choosing the reader for a class table's file."""

from __future__ import annotations

from functools import lru_cache

from maskconv.files import json_text
from maskconv.files.text import read_text
from maskconv.files.xml_tree import parse_xml
from maskconv.palette import own_form, text_tables, tool_tables
from maskconv.palette.rows import BAD_PALETTE, Table


def read_table_file(source: str, suffix: str, encoding: str) -> Table:
    if suffix in (".xlsx", ".xls", ".ods"):
        raise BAD_PALETTE.error(source, "is a workbook", "Save the sheet as CSV.")
    if suffix == ".json":
        top = json_text.read_json(source, encoding)
        return tool_tables.read_json_table(top, source) or own_form.read(
            json_text.plain(top, source), source
        )
    text = read_text(source, encoding)
    if suffix == ".xml":
        rows = tool_tables.xml_rows(parse_xml(text, source))
        return Table(tool_tables.united(rows) if rows else [])
    if suffix in (".yml", ".yaml"):
        return _yaml_table(text, source)
    lines = text.split("\n")
    return Table(text_tables.read_csv(lines, source) or text_tables.read_lines(lines, source))


@lru_cache(maxsize=2)  # A table beside the labels is asked for several times, and YAML is slow.
def _yaml_table(text: str, source: str) -> Table:
    tree = own_form.parse(text, source)
    if tool_tables.is_isat_table(tree):
        return Table(tool_tables.isat_rows(tree, source))
    return tool_tables.read_yaml_table(tree, source) or own_form.read(tree, source)

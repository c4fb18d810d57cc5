"""Choosing the reader for a class table's file."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from maskconv.files import json_text
from maskconv.files.text import read_text
from maskconv.files.xml_tree import parse_xml
from maskconv.messages import near_match
from maskconv.model import IGNORE, LabelError
from maskconv.palette import data_tables, markup_tables, own_form, text_tables, tool_tables
from maskconv.palette.rows import BAD_PALETTE, DEFAULT_IGNORE, Row, Table, fold, whole_number

WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
_JSON = re.compile(r'\s*(\{\s*"|\[\s*["\[{])')
_PYTHON = re.compile(r"\s*(\{\s*['\d]|\[\s*')")  # A printed dict or list is valid YAML.


def read_table_file(source: str, suffix: str, encoding: str) -> Table:
    table = _by_suffix(source, suffix, encoding)
    if table.ignore_index is None:
        return table
    return table._replace(rows=[_with_void(row) for row in table.rows])


def _with_void(row: Row) -> Row:
    """Under another name, 255 may be the foreground of a mask of 0 and 255."""
    is_void = row.id in (-1, DEFAULT_IGNORE) and fold(row.name) in text_tables.VOID_NAMES
    return replace(row, index=IGNORE) if is_void and row.index is None else row


def _by_suffix(source: str, suffix: str, encoding: str) -> Table:
    if suffix in WORKBOOK_SUFFIXES:
        raise BAD_PALETTE.error(source, "is a workbook", "Save the sheet as CSV.")
    if suffix == ".json":
        return _json_table(source, encoding)
    text = read_text(source, encoding)
    if suffix == ".xml":
        return _xml_table(text, source)
    if suffix == ".pbtxt":
        return Table(data_tables.read(markup_tables.pbtxt_records(text, source), source) or [])
    if suffix in (".yml", ".yaml") or _PYTHON.match(text):
        return _yaml_table(text, source)
    if _JSON.match(text):
        return _json_table(source, encoding)
    lines = text.split("\n")
    return Table(text_tables.read_csv(lines, source) or text_tables.read_lines(lines, source))


def _json_table(source: str, encoding: str) -> Table:
    top = json_text.read_json(source, encoding)
    table = tool_tables.read_json_table(top, source)
    return table or _own_or_made_up(json_text.plain(top, source), source)


def _xml_table(text: str, source: str) -> Table:
    root = parse_xml(text, source)
    rows = tool_tables.xml_rows(root)
    records = [] if root.named("meta") else markup_tables.xml_records(root)
    # The tools do not number their labels, so a table with numbers is someone's own.
    if rows and not any(record.keys() & {"id", "index"} for record in records):
        return Table(tool_tables.united(rows))
    return Table(data_tables.read(records, source) or [])


@lru_cache(maxsize=2)  # A table beside the labels is asked for several times, and YAML is slow.
def _yaml_table(text: str, source: str) -> Table:
    tree = own_form.parse(text, source)
    if tool_tables.is_isat_table(tree):
        return Table(tool_tables.isat_rows(tree, source))
    if table := tool_tables.read_yaml_table(tree, source):
        return tool_tables.for_ultralytics_masks(table, tree, source)
    # In our own form, an unknown key is a typo.
    keys = map(str, tree) if isinstance(tree, dict) and "classes" in tree else ()
    is_own = any(near_match(key, ["ignore_index"]) for key in keys)
    if is_own or os.path.basename(source) == "palette.yml":
        return own_form.read(tree, source)
    return _own_or_made_up(tree, source)


def _own_or_made_up(tree: Any, source: str) -> Table:
    if _is_numbered(tree) and (rows := data_tables.read(tree, source)):
        return Table(rows)
    try:
        return own_form.read(tree, source)
    except LabelError:
        if rows := data_tables.read(tree, source):
            return Table(rows)
        raise


def _is_numbered(tree: Any) -> bool:
    """Its numbers then give the order. In our own form, the order of the rows does."""
    if isinstance(tree, list):
        return all(isinstance(entry, dict) and "id" in entry for entry in tree)
    numbers = set(map(whole_number, tree)) if isinstance(tree, dict) else set()
    return 0 in numbers and None not in numbers

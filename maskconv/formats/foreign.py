"""Telling another program's JSON file, such as a trainer's log, from a damaged label file."""

from __future__ import annotations

import json
import os
import re

from maskconv.files.listing import IMAGE_SUFFIXES, stem

_START = 1 << 20  # bytes that are looked at
_KEY = re.compile(r'"([^"\\]{1,80})"\s*:')
# Every JSON format that maskconv reads has its labels under one of these keys.
_LABEL_KEYS = {
    "annotations",
    "categories",
    "completions",
    "coordinates",
    "imageData",
    "imagePath",
    "images",
    "objects",
    "regions",
    "shapes",
}
# A label file that was cut short early may have no more than these.
_FIRST_KEYS = {
    "_via_settings",
    "description",
    "filename",
    "id",
    "imageHeight",
    "imgHeight",
    "imgWidth",
    "info",
    "licenses",
    "size",
    "tags",
    "version",
}


def is_foreign_json(path: str) -> bool:
    """For a file that cannot be read as one JSON object or list. In doubt, it is a label file."""
    try:
        with open(path, "rb") as file:
            text = file.read(_START).decode("utf-8-sig", errors="replace").strip()
    except OSError:
        return False
    if any(os.path.exists(stem(path) + suffix) for suffix in IMAGE_SUFFIXES):
        return False
    keys = set(_KEY.findall(text))
    try:
        first, _ = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return len(keys) > 1 and keys.isdisjoint(_LABEL_KEYS | _FIRST_KEYS)
    # A whole value, perhaps the first of many lines. A log may count its `images`.
    if isinstance(first, dict):
        keys -= {key for key, value in first.items() if isinstance(value, int | float)}
    return keys.isdisjoint(_LABEL_KEYS)

"""Shapefiles and GeoPackages as layers.

GDAL chooses its driver by a file's content, and some drivers follow paths and addresses. So it
gets only a copy in memory, of files whose kind has been checked.
"""

from __future__ import annotations

import io
import os
import re
import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Any
from urllib.parse import quote

import numpy as np

from maskconv.files.extras import require_extra
from maskconv.files.listing import size_of_file, stem
from maskconv.files.text import TEXT_ENCODING, is_pointer, pointer_error, read_bytes, reading
from maskconv.formats.vector.layers import Layer, column_of, require_small
from maskconv.frames.projection import crs_named, names_a_file, offline
from maskconv.geometry.parts import AREA, LINE, POINT, Parts, offsets
from maskconv.messages import shorten
from maskconv.model import LabelError, Rule

DAMAGED_LAYER = Rule(
    "damaged-layer",
    "error",
    "A shapefile or a GeoPackage is cut short, lacks one of its files, is still open in another "
    "program, or is another kind of file under that name.",
)
UNSAFE_LAYER = Rule(
    "unsafe-layer",
    "error",
    "A shapefile or a GeoPackage would make GDAL open another file or an address: its CRS names a "
    "file, or a layer is a view or a virtual table. maskconv does not read it.",
)

_SHAPEFILE = b"\0\0\x27\x0a"
_SQLITE = b"SQLite format 3\0"
_AGAIN = "Copy the file again, or export the layer again from QGIS."
_PLAIN_COPY = "If you trust the file, export the layer from QGIS to a new file, in the photos' CRS."
_PLAIN_SQL = re.compile(
    r"CREATE\s+(TABLE|(UNIQUE\s+)?INDEX|TRIGGER)\b"
    r'|CREATE\s+VIRTUAL\s+TABLE\s+("([^"]|"")*"|\w+)\s+USING\s+rtree\s*\(',
    re.IGNORECASE,
)
_VIEW = re.compile(r"CREATE\s+VIEW\b", re.IGNORECASE)
# Older versions of GDAL add these views to every GeoPackage. Nothing reads them.
_USUAL_VIEWS = ("st_spatial_ref_sys", "spatial_ref_sys", "st_geometry_columns", "geometry_columns")


def read_shapefile(path: str, encoding: str) -> list[Layer]:
    import zipfile

    require_extra("geo", path, "is a shapefile")
    _require_start(path, _SHAPEFILE, "a shapefile")
    files = {".shp": path, **_sidecars(path)}
    for own in files.values():
        require_small(own)
    contents = {suffix: read_bytes(own) for suffix, own in files.items()}
    _require_whole(files, contents)
    if names_a_file(contents.get(".prj", b"").decode(errors="replace")):
        raise UNSAFE_LAYER.error(files[".prj"], "names another file in its CRS", _PLAIN_COPY)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for suffix, content in contents.items():
            archive.writestr(f"layer{suffix}", content)
    names_encoding = ".cpg" in contents or contents[".dbf"][29]
    options = {} if names_encoding else {"encoding": encoding}
    layer = _layer(path, packed.getvalue(), "", options)
    layer.more_files = tuple(files.values())[1:]
    return [layer]


def _require_start(path: str, start: bytes, kind: str) -> None:
    require_small(path)
    with reading(path), open(path, "rb") as file:
        if file.read(len(start)) == start:
            return
    if is_pointer(path):
        raise pointer_error(path)
    raise DAMAGED_LAYER.error(path, f"is not {kind}, although it has that name", _AGAIN)


def _sidecars(path: str) -> dict[str, str]:
    found = {}
    for suffix in (".shx", ".dbf", ".prj", ".cpg"):
        paths = (stem(path) + spelling for spelling in (suffix, suffix.upper()))
        if own := next(filter(os.path.isfile, paths), None):
            found[suffix] = own
        elif suffix in (".shx", ".dbf"):
            message = f"lacks its file {os.path.basename(stem(path))}{suffix}"
            hint = "A shapefile is several files with one name. Copy all of them into this folder."
            raise DAMAGED_LAYER.error(path, message, hint)
    return found


def _require_whole(files: dict[str, str], contents: dict[str, bytes]) -> None:
    """GDAL reads what is left of a file that is cut short, and says nothing of the rest."""
    table = contents[".dbf"]
    rows, head, row = (int.from_bytes(table[a:b], "little") for a, b in ((4, 8), (8, 10), (10, 12)))
    lengths = {".dbf": max(32, head + rows * row)}
    for suffix in (".shp", ".shx"):
        lengths[suffix] = max(100, 2 * int.from_bytes(contents[suffix][24:28], "big"))
    for suffix, length in lengths.items():
        if len(contents[suffix]) < length:
            message = f"is cut short: it has {len(contents[suffix]):,} of {length:,} bytes"
            raise DAMAGED_LAYER.error(files[suffix], message, _AGAIN)
    if (shapes := (lengths[".shx"] - 100) // 8) != rows:
        message = f"has {shapes:,} shapes, but {files['.dbf']} has {rows:,} rows"
        raise DAMAGED_LAYER.error(files[".shp"], message, _AGAIN)


def read_geopackage(path: str, _: str) -> list[Layer]:
    require_extra("geo", path, "is a GeoPackage")
    _require_start(path, _SQLITE, "a GeoPackage")
    if size_of_file(f"{path}-wal"):
        message = f"has changes that are not saved in it yet, but in {os.path.basename(path)}-wal"
        hint = "Close QGIS. If it is closed, open the file there once, and close it again."
        raise DAMAGED_LAYER.error(path, message, hint)
    names = _plain_layers(path)
    content = read_bytes(path)
    options = {"LIST_ALL_TABLES": "NO"}
    return [
        _layer(path, content, name if names[1:] else "", {"layer": name, **options})
        for name in names
    ]


def _plain_layers(path: str) -> list[str]:
    """The names of the layers of shapes. Python's own SQLite has no module that opens a file."""
    import sqlite3

    address = f"file:{quote(os.fsencode(path), safe='')}?immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            for name, sql in database.execute("SELECT name, sql FROM sqlite_master").fetchall():
                _require_plain(path, str(name), str(sql or "CREATE INDEX"))
            query = "SELECT table_name FROM gpkg_contents WHERE data_type = 'features'"
            names = [str(name) for (name,) in database.execute(query)]
            systems = database.execute("SELECT * FROM gpkg_spatial_ref_sys")
            wanted = [
                n for n, one in enumerate(systems.description) if "definition" in one[0].lower()
            ]
            definitions = [str(row[number]) for row in systems for number in wanted]
    except sqlite3.Error as error:
        raise _damaged(path, error) from None
    if any(map(names_a_file, definitions)):
        raise UNSAFE_LAYER.error(path, "names another file in its CRS", _PLAIN_COPY)
    if view := next((name for name in names if name.lower() in _USUAL_VIEWS), None):
        raise _no_table(path, view)
    return names


def _require_plain(path: str, name: str, sql: str) -> None:
    if not _PLAIN_SQL.match(sql) and not (_VIEW.match(sql) and name in _USUAL_VIEWS):
        raise _no_table(path, name)


def _no_table(path: str, name: str) -> LabelError:
    message = f"has {shorten(name, 60)!r}, which is a view or a virtual table"
    return UNSAFE_LAYER.error(path, message, _PLAIN_COPY)


def _damaged(path: str, cause: object) -> LabelError:
    words = re.sub(r"/vsi\S*", "the file", str(cause))
    return DAMAGED_LAYER.error(path, f"cannot be read: {shorten(words, 160)}", _AGAIN)


def _layer(path: str, content: bytes, name: str, options: dict[str, str]) -> Layer:
    import pyogrio.raw
    import shapely

    try:
        with offline(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about heights, and the name of the copy.
            meta, ids, shapes, fields = pyogrio.raw.read(
                content, force_2d=True, return_fids=True, datetime_as_string=True, **options
            )
            parts = _parts(shapely.from_wkb(shapes if shapes is not None else []))
    except UnicodeError:
        hint = "Name its encoding: --encoding gbk (Chinese Windows) or cp1252 (Western Windows)."
        raise TEXT_ENCODING.error(path, "has attributes in another encoding", hint) from None
    except (RuntimeError, ValueError, LookupError, shapely.errors.ShapelyError) as error:
        raise _damaged(path, error) from None
    columns = {
        str(field): column_of(range(len(ids)), values.tolist())
        for field, values in zip(meta["fields"], fields, strict=True)
    }
    crs = meta["crs"]
    is_undefined = not crs or "Undefined" in crs[:40]  # as a GeoPackage says that it has none
    return Layer(
        path, parts, len(ids), columns, None if is_undefined else crs_named(crs), name, numbers=ids
    )


def _parts(geometries: Sequence[Any]) -> Parts:
    import shapely

    shapes = np.asarray(geometries, object)
    features = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, owners = shapely.get_parts(shapes, return_index=True)
        features = features[owners]
    has_points = shapely.get_num_coordinates(shapes) > 0
    shapes = shapes[has_points]
    kinds = np.array([POINT, LINE, AREA])[shapely.get_dimensions(shapes)]
    rings, owners = shapely.get_rings(shapes, return_index=True)
    others = np.flatnonzero(kinds != AREA)
    owners = np.concatenate([owners, others])
    sizes = shapely.get_num_coordinates(np.concatenate([rings, shapes[others]]))
    owners, sizes = owners[sizes > 0], sizes[sizes > 0]
    return Parts(
        shapely.get_coordinates(shapes),
        offsets(sizes[owners.argsort(kind="stable")]),
        offsets(np.bincount(owners, minlength=len(shapes))),
        kinds,
        features[has_points],
    )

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
from itertools import compress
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
from maskconv.pixels.runs import Ints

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
_WORDS_OF_NO_SHAPE = 2  # the length of a record that is empty on purpose
_SQLITE = b"SQLite format 3\0"
_AGAIN = "Copy the file again, or export the layer again from QGIS."
_PLAIN_COPY = "If you trust the file, export the layer from QGIS to a new file, in the photos' CRS."
_PLAIN_SQL = re.compile(
    r"CREATE\s+(TABLE|(UNIQUE\s+)?INDEX|TRIGGER)\b"
    r'|CREATE\s+VIRTUAL\s+TABLE\s+("([^"]|"")*"|\w+)\s+USING\s+rtree\s*\(',
    re.IGNORECASE,
)
_LAYERS = (
    "SELECT table_name, column_name FROM gpkg_contents JOIN gpkg_geometry_columns "
    "USING (table_name) WHERE data_type = 'features' ORDER BY table_name"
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
    layer, missing = _layer(path, packed.getvalue(), "", options)
    words = np.frombuffer(contents[".shx"], ">i4", len(contents[".shx"]) // 4)[26::2]
    _require_shapes(layer, missing[words[missing] > _WORDS_OF_NO_SHAPE])
    layer.more_files = tuple(files.values())[1:]
    return [layer]


def _require_shapes(layer: Layer, damaged: Sequence[int] | Ints) -> None:
    """GDAL gives no shape in place of a damaged one, and no error."""
    if len(damaged):
        place = ", ".join(filter(None, [f"feature {damaged[0]}", layer.place]))
        raise DAMAGED_LAYER.error(layer.path, "has a shape that cannot be read", _AGAIN, place)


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
    without_shape = _plain_layers(path)
    content = read_bytes(path)
    layers = []
    for name, empty in without_shape.items():
        options = {"layer": name, "LIST_ALL_TABLES": "NO"}
        layer, missing = _layer(path, content, name if len(without_shape) > 1 else "", options)
        _require_shapes(layer, np.setdiff1d(missing, empty))
        layers.append(layer)
    return layers


def _plain_layers(path: str) -> dict[str, list[int]]:
    """Each layer, with its features that store no shape. Python's SQLite opens no other file."""
    import sqlite3

    address = f"file:{quote(os.fsencode(path), safe='')}?immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            for name, sql in database.execute("SELECT name, sql FROM sqlite_master").fetchall():
                _require_plain(path, str(name), str(sql or "CREATE INDEX"))
            systems = database.execute("SELECT * FROM gpkg_spatial_ref_sys")
            are_definitions = ["definition" in title.lower() for title, *_ in systems.description]
            if any(names_a_file(str(d)) for row in systems for d in compress(row, are_definitions)):
                raise UNSAFE_LAYER.error(path, "names another file in its CRS", _PLAIN_COPY)
            layers = {}
            for name, column in database.execute(_LAYERS).fetchall():
                if str(name).lower() in _USUAL_VIEWS:
                    raise _no_table(path, name)
                query = f"SELECT rowid FROM {_quoted(name)} WHERE {_quoted(column)} IS NULL"
                layers[str(name)] = [number for (number,) in database.execute(query)]
    except sqlite3.Error as error:
        raise _damaged(path, error) from None
    return layers


def _quoted(name: object) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def _require_plain(path: str, name: str, sql: str) -> None:
    if not _PLAIN_SQL.match(sql) and not (_VIEW.match(sql) and name in _USUAL_VIEWS):
        raise _no_table(path, name)


def _no_table(path: str, name: str) -> LabelError:
    message = f"has {shorten(name, 60)!r}, which is a view or a virtual table"
    return UNSAFE_LAYER.error(path, message, _PLAIN_COPY)


def _damaged(path: str, cause: object) -> LabelError:
    words = re.sub(r"/vsi\S*", "the file", str(cause))
    return DAMAGED_LAYER.error(path, f"cannot be read: {shorten(words, 160)}", _AGAIN)


def _layer(path: str, content: bytes, name: str, options: dict[str, str]) -> tuple[Layer, Ints]:
    """With the ids of the features for which GDAL has no shape."""
    import pyogrio.raw
    import shapely

    try:
        with offline(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about heights, and the name of the copy.
            meta, ids, shapes, fields = pyogrio.raw.read(
                content, force_2d=True, return_fids=True, datetime_as_string=True, **options
            )
            shapes = shapely.from_wkb([None] * len(ids) if shapes is None else shapes)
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
    crs = None if is_undefined else crs_named(crs)
    layer = Layer(path, _parts(shapes), len(ids), columns, crs, name, numbers=ids)
    return layer, ids[shapely.is_missing(shapes)]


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

"""GeoJSON as a layer, with what QuPath adds to it. No address or file that it names is opened."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec import Raw, Struct, json

from maskconv.files.json_text import BAD_FIELD, decode, member, read_json
from maskconv.formats.vector.layers import QUPATH_CLASS, Grid, Layer, column_of, require_small
from maskconv.frames.maps import MapFrame, Transform
from maskconv.frames.projection import DEGREES, crs_named
from maskconv.geometry.parts import AREA, LINE, POINT, Floats, Parts, offsets
from maskconv.model import Color, Size
from maskconv.palette.rows import as_color
from maskconv.rules.shapes import UNSUPPORTED_SHAPE

GRID_KEY = "pixel_grid"

_POSITIONS_AT_ONCE = 1 << 14
_TYPE_KEYS = ("objectType", "object_type")
_CHILD_KEYS = {"childObjects", "children"}
_DETECTIONS = ("detection", "cell", "tile")
# Before version 0.3, QuPath gave the type as the id.
_OLD_TYPES = {f"Path{kind.title()}Object": kind for kind in ("annotation", *_DETECTIONS)}


class _Position(Struct, array_like=True, gc=False):
    """A height after these is skipped."""

    x: float
    y: float


class _Geometry(Struct, tag_field="type", kw_only=True, gc=False):
    plane: dict[str, int] | None = None


class _Point(_Geometry, tag="Point"):
    coordinates: list[float]


class _MultiPoint(_Geometry, tag="MultiPoint"):
    coordinates: list[_Position]


class _Line(_Geometry, tag="LineString"):
    coordinates: list[_Position]


class _MultiLine(_Geometry, tag="MultiLineString"):
    coordinates: list[list[_Position]]


class _Polygon(_Geometry, tag="Polygon"):
    coordinates: list[list[_Position]]


class _MultiPolygon(_Geometry, tag="MultiPolygon"):
    coordinates: list[list[list[_Position]]]


class _Collection(_Geometry, tag="GeometryCollection"):
    geometries: list[_AnyGeometry]


_AnyGeometry = _Point | _MultiPoint | _Line | _MultiLine | _Polygon | _MultiPolygon | _Collection
GEOMETRY_TYPES = [kind.__struct_config__.tag for kind in _AnyGeometry.__args__]


class _Feature(Struct, gc=False):
    type: str = "Feature"
    geometry: _AnyGeometry | None = None
    properties: dict[str, Any] | list[None] | None = None  # PHP writes an empty table as a list.
    id: Any = None
    nucleusGeometry: Raw = Raw()
    childObjects: list[Raw] | None = None
    children: list[Raw] | None = None


class RecordedGrid(Struct, omit_defaults=True):
    width: int
    height: int
    transform: Transform | None = None
    slide: Size | None = None  # The grid is a smaller copy, and the coordinates are of this size.


class _Crs(Struct):
    type: str = "name"
    properties: dict[str, Any] = {}


@dataclass
class _Growing:
    """A layer's arrays, while its features are read."""

    packed: list[Floats] = field(default_factory=list)
    waiting: list[_Position] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    kinds: list[int] = field(default_factory=list)
    features: list[int] = field(default_factory=list)

    def add(self, geometry: _AnyGeometry, feature: int) -> None:
        if isinstance(geometry, _Polygon):
            self._add_part(AREA, geometry.coordinates, feature)
        elif isinstance(geometry, _MultiPolygon):
            for rings in geometry.coordinates:
                self._add_part(AREA, rings, feature)
        elif isinstance(geometry, _Line):
            self._add_part(LINE, [geometry.coordinates], feature)
        elif isinstance(geometry, _MultiLine):
            for line in geometry.coordinates:
                self._add_part(LINE, [line], feature)
        elif isinstance(geometry, _MultiPoint):
            for point in geometry.coordinates:
                self._add_part(POINT, [[point]], feature)
        elif isinstance(geometry, _Collection):
            for inner in geometry.geometries:
                self.add(inner, feature)
        elif geometry.coordinates[1:]:
            self._add_part(POINT, [[_Position(*geometry.coordinates[:2])]], feature)

    def _add_part(self, kind: int, rings: Sequence[Sequence[_Position]], feature: int) -> None:
        before = len(self.sizes)
        for ring in rings:
            if ring:
                self.waiting += ring
                self.sizes.append(len(ring))
        if len(self.sizes) > before:
            self.counts.append(len(self.sizes) - before)
            self.kinds.append(kind)
            self.features.append(feature)
        if len(self.waiting) > _POSITIONS_AT_ONCE:
            self._pack()

    def _pack(self) -> None:
        xs = [position.x for position in self.waiting]
        ys = [position.y for position in self.waiting]
        self.packed.append(np.column_stack([np.fromiter(own, np.float64) for own in (xs, ys)]))
        self.waiting = []

    def parts(self) -> Parts:
        sizes, counts, kinds, features = (
            np.array(own, np.int64) for own in (self.sizes, self.counts, self.kinds, self.features)
        )
        self._pack()
        return Parts(np.concatenate(self.packed), offsets(sizes), offsets(counts), kinds, features)


def read_layers(path: str, encoding: str) -> list[Layer]:
    require_small(path)
    top = read_json(path, encoding)
    growing = _Growing()
    attributes: dict[str, dict[int, object]] = defaultdict(dict)
    planes = set()
    nuclei = total = 0
    for feature in _features(top, path):
        if feature.geometry:
            growing.add(feature.geometry, total)
            plane = feature.geometry.plane
            planes.add((plane.get("z", 0), plane.get("t", 0)) if plane else (0, 0))
        for name, value in feature.properties.items():  # type: ignore[union-attr]
            attributes[name][total] = value
        nuclei += len(feature.nucleusGeometry) > len("null")
        total += 1
    if len(planes) > 1:
        message = f"has shapes on {len(planes)} planes of a stack, and a mask has only one"
        raise UNSUPPORTED_SHAPE.error(path, message, "Export each plane to a file of its own.")

    types = {n: kind for key in _TYPE_KEYS for n, kind in attributes.get(key, {}).items()}
    colors = _with_class_names(attributes.get(QUPATH_CLASS, {}))
    is_from_qupath = bool(colors) or any(
        kind in ("annotation", *_DETECTIONS) for kind in types.values()
    )
    parts = growing.parts()
    if detections := [number for number, kind in types.items() if kind in _DETECTIONS]:
        # A cell lies in a region, wherever the file lists the two.
        parts = parts.taken(np.isin(parts.features, detections).argsort(kind="stable"))
    crs = _crs(top, path)
    layer = Layer(
        path,
        parts,
        total,
        {name: column_of(own, list(own.values())) for name, own in attributes.items()},
        crs,
        default_crs=DEGREES,
        is_from_qupath=is_from_qupath,
        colors={name: color for name, color in colors.items() if color},
        grid=_grid(top, crs or "", path),
        nuclei=nuclei,
    )
    return [layer]


def _features(top: dict[str, Raw] | list[Raw], path: str) -> Iterator[_Feature]:
    """Each before its children. They are decoded one at a time, which takes little memory."""
    pending = _listed(top, path)[::-1]
    number = 1
    while pending:
        raw = pending.pop()
        place = f"feature {number}"
        feature = decode(raw, _Feature, path, place)
        if feature.type != "Feature":
            feature.geometry = decode(raw, _AnyGeometry, path, place)  # type: ignore[arg-type]
        properties = feature.properties = feature.properties or {}
        if not isinstance(properties, dict):
            raise BAD_FIELD.error(path, "has a list as its `properties`", "Correct it.", place)
        if isinstance(feature.id, str) and feature.id in _OLD_TYPES:
            properties.setdefault(_TYPE_KEYS[0], _OLD_TYPES[feature.id])
        if feature.childObjects or feature.children or not _CHILD_KEYS.isdisjoint(properties):
            pending += reversed(_children(feature, properties))
        if feature.geometry or all(properties.get(key) != "root" for key in _TYPE_KEYS):
            number += 1
            yield feature


def _children(feature: _Feature, properties: dict[str, Any]) -> list[Raw]:
    children = [*(feature.childObjects or ()), *(feature.children or ())]
    for key in sorted(_CHILD_KEYS):
        if isinstance(inner := properties.get(key), list):
            children += (Raw(json.encode(child)) for child in inner if isinstance(child, dict))
    return children


def _listed(top: dict[str, Raw] | list[Raw], path: str) -> list[Raw]:
    if isinstance(top, list):
        return top
    if "features" in top:
        return member(top, "features", list[Raw], path) or []
    if member(top, "type", str, path) in ("Feature", *GEOMETRY_TYPES):
        return [Raw(json.encode(top))]
    hint = "Export the shapes again as GeoJSON."
    raise BAD_FIELD.error(path, "has no `features` list, and is no single feature", hint)


def _with_class_names(classes: dict[int, object]) -> dict[str, Color | None]:
    """QuPath's tables become names, in place. Each of those is returned with its color."""
    colors: dict[str, Color | None] = {}
    for number, table in classes.items():
        if not isinstance(table, dict):
            continue
        names = table.get("names")
        name = ": ".join(map(str, names)) if isinstance(names, list) else table.get("name")
        classes[number] = name
        if isinstance(name, str) and colors.get(name.strip()) is None:
            colors[name.strip()] = _color(table.get("color", table.get("colorRGB")))
    return colors


def _color(value: object) -> Color | None:
    if isinstance(value, int):
        return value >> 16 & 255, value >> 8 & 255, value & 255
    return as_color(value[:3] if isinstance(value, list) else value)


def _crs(top: dict[str, Raw] | list[Raw], path: str) -> str | None:
    given = member(top, "crs", _Crs | str, path) if isinstance(top, dict) else None
    if given is None:
        return None
    if isinstance(given, str):
        return crs_named(given)
    if given.type.upper() == "EPSG":
        return crs_named(f"EPSG:{given.properties.get('code')}")
    return crs_named(str(given.properties.get("name", "")))


def _grid(top: dict[str, Raw] | list[Raw], crs: str, path: str) -> Grid | None:
    grid = member(top, GRID_KEY, RecordedGrid, path) if isinstance(top, dict) else None
    if grid is None:
        return None
    a, b, _, d, e, _ = grid.transform or (1, 0, 0, 0, 1, 0)
    sides = grid.width, grid.height, *(grid.slide or ())
    if not 0 < min(sides) <= max(sides) < 1 << 24 or a * e == b * d:
        hint = "Remove that member, and name the photos' folder with --images."
        raise BAD_FIELD.error(path, "describes no grid of pixels", hint, GRID_KEY)
    frame = grid.transform and MapFrame(grid.transform, crs)
    return Grid((grid.width, grid.height), frame, grid.slide)

"""GeoJSON, on a map or in pixels as QuPath exports it."""

from __future__ import annotations

from msgspec import Raw

from maskconv.files.json_text import decode
from maskconv.formats.format import Candidate
from maskconv.formats.outlining import OutlineOptions
from maskconv.formats.vector import features, writer
from maskconv.formats.vector.listing import Files, vector_format
from maskconv.formats.writer import Writer, lists_of_labels, no_share, one_file, split_list_names

_TYPES = {
    f'"{name}"'.encode() for name in ("FeatureCollection", "Feature", *features.GEOMETRY_TYPES)
}


def recognize(file: Candidate) -> bool:
    if file.path.lower().endswith(".geojson"):
        return True
    top = file.json
    if isinstance(top, list):
        if not top or bytes(memoryview(top[0])[:1]) != b"{":
            return False
        top = decode(top[0], dict[str, Raw], file.path, "")
    has_shapes = not top.keys().isdisjoint(("features", "geometry", "coordinates"))
    return has_shapes and "type" in top and bytes(top["type"]) in _TYPES


FORMAT = vector_format(
    "GeoJSON file",
    Files((".geojson", ".json"), recognize, features.read_layers, "GeoJSON"),
    Writer(
        options=OutlineOptions,
        files=one_file(".geojson"),
        documents=split_list_names,
        write=writer.write,
        finish=lists_of_labels,
        share_of=no_share,
        needs_unlabeled=False,
        writes_json=True,
        takes_rows=True,
    ),
)

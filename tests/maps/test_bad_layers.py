"""Files of shapes that are damaged, too large, or lead out of their dataset."""

import os
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from builders import MASKCONV, findings_of, run, write
from shape_files import (
    IN_PIXELS,
    answers,
    box,
    feature,
    geojson,
    gis_file,
    mask_of,
    of_class,
    polygon,
    reprojected,
    scene,
    succeeds,
)

import maskconv
from maskconv.formats.vector import layers

A = box(2, 2, 10, 10)


def dataset(name, *shapes, **keywords):
    scene("in/a.tif")
    return (geojson if name.endswith("json") else gis_file)(
        f"in/{name}", *(shapes or [of_class("pond", A)]), **keywords
    )


def refusal():
    finding, *_ = (f for f in findings_of(maskconv.convert, "in", "out") if f.severity == "error")
    assert not list(Path().glob("out/a.*"))
    return finding


def sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def without_index():
    os.remove(dataset("a.shp").replace(".shp", ".shx"))
    return maskconv.check("in")


def with_a_view():
    sql(dataset("a.gpkg"), "ALTER TABLE a RENAME TO b; CREATE VIEW a AS SELECT * FROM b")
    return maskconv.check("in")


def with_a_scribble():
    ring = [(n % 2 * 20000, n) for n in range(12000)]
    path = geojson("a.geojson", polygon(ring, transform=IN_PIXELS), crs=None)
    return maskconv.check(path, size="20000x20000")


RULE_CASES = {
    "damaged-layer": ("lacks its file a.shx", without_index),
    "unsafe-layer": ("is a view", with_a_view),
    "too-large-layer": ("longer than the limit", with_a_scribble),
}


@pytest.fixture
def server():
    """The address of a server of the test's own, and the requests that it has had."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}", requests
        http.shutdown()


@pytest.mark.parametrize("suffix", [".shp", ".shx", ".dbf", ".gpkg", ".geojson"])
@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_a_file_that_is_cut_short_is_named(suffix, share):
    dataset("a.shp" if suffix in (".shx", ".dbf") else f"a{suffix}")
    path = Path(f"in/a{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    finding = refusal()
    assert finding.rule in ("damaged-layer", "syntax-error") and finding.path == str(path)


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg"])
def test_a_damaged_shape_is_an_error(name):
    path = dataset(name, A, box(20, 2, 30, 10))
    if name.endswith("shp"):
        data = bytearray(Path(path).read_bytes())
        data[148:152] = b"\xff\xff\xff\x0f"  # the first shape's number of points
        write(path, bytes(data))
    else:
        with closing(sqlite3.connect(path)) as database:
            triggers = database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
            drops = "".join(f"DROP TRIGGER {name};" for (name,) in triggers)
        sql(path, f"{drops} UPDATE a SET geom = substr(geom, 1, 60) WHERE fid = 1")
    assert refusal().rule == "damaged-layer"


@pytest.mark.parametrize(
    ("geometry", "rule"),
    [
        ({"type": "Polygon", "coordinates": [[[0, 0], [1, float("nan")], [2, 2]]]}, "bad-field"),
        ({"type": "Polygon", "coordinates": [[0, 0], [1, 1]]}, "bad-field"),
        ({"type": "Circle", "coordinates": [0, 0]}, "bad-field"),
        ({"type": "Point", "coordinates": [0, 1e300]}, "bad-coordinate"),
    ],
)
def test_a_bad_feature_is_named(geometry, rule):
    dataset("a.geojson", A, geometry)
    assert (refusal().rule, refusal().location) == (rule, "feature 2")


def test_a_feature_without_a_shape_is_a_warning():
    dataset("a.geojson", A, feature(None), {"type": "Polygon", "coordinates": []})
    (finding,) = maskconv.convert("in", "out").findings
    assert (finding.rule, finding.location) == ("degenerate-shape", "feature 2")


@pytest.mark.parametrize("name", ["a.geojson", "a.shp", "a.gpkg"])
def test_a_file_above_the_limit_is_refused(name, monkeypatch):
    dataset(name)
    monkeypatch.setattr(layers, "MOST_BYTES", 100)
    assert refusal().rule == "too-large-layer"


def test_changes_that_a_geopackage_does_not_have_yet_are_not_lost():
    path = dataset("a.gpkg")
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; DELETE FROM gpkg_ogr_contents")
        assert "Close QGIS" in refusal().hint
    succeeds("convert in -o out")


def test_a_shapefile_in_capitals_and_another_encoding():
    dataset("a.shp", of_class("水体", A), encoding="gbk")
    os.remove("in/a.cpg")
    for path in Path("in").glob("a.[sdp]*"):
        path.rename(path.with_name(path.name.upper()))
    assert refusal().rule == "text-encoding"
    assert maskconv.convert("in", "out", encoding="gbk").classes[1].name == "水体"


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson"])
@pytest.mark.parametrize("start", [b"", b"\0\0\x27\x0a", b"SQLite format 3\0"])
def test_another_kind_of_file_under_the_name_is_not_followed(name, start, server):
    address, requests = server
    dataset(name)
    sources = [os.path.abspath(geojson("private/a.geojson", A)), f"/vsicurl/{address}/a.geojson"]
    for source in sources:
        layer = f'<OGRVRTLayer name="a"><SrcDataSource>{source}</SrcDataSource></OGRVRTLayer>'
        write(f"in/{name}", start + f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>".encode())
        assert refusal().rule in ("damaged-layer", "syntax-error")
    assert not requests


@pytest.mark.parametrize("kind", ["link", "name", "grid"])
def test_the_crs_of_geojson_is_never_fetched(kind, server):
    address, requests = server
    scene("in/a.tif")
    text = (
        f"+proj=utm +zone=16 +ellps=clrk66 +nadgrids={address}/a.tif" if kind == "grid" else address
    )
    crs = {"type": kind, "properties": {"href": text, "name": text}}
    write("in/a.geojson", {"type": "FeatureCollection", "crs": crs, "features": [feature(A)]})
    assert "cannot follow" in refusal().message
    succeeds(*answers("convert in -o out"))
    assert not requests


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg"])
def test_a_crs_that_names_a_file_is_refused(name):
    path = dataset(name)
    grid = os.path.abspath(write("private/grid.tif", ""))
    datum = f'DATUM["x",SPHEROID["y",6378137,298],EXTENSION["PROJ4_GRIDS","{grid}"]]'
    text = f'GEOGCS["z",{datum},PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]'
    if name.endswith("shp"):
        write("in/a.prj", text)
    else:
        sql(path, f"UPDATE gpkg_spatial_ref_sys SET definition = '{text}'")
    assert refusal().rule == "unsafe-layer"


def test_a_virtual_table_is_refused():
    source = os.path.abspath(gis_file("private/a.shp", A))
    definition = f"CREATE VIRTUAL TABLE b USING VirtualShape(''{source}'', UTF-8, 32616)"
    row = f"'table', 'b', 'b', 0, '{definition}'"
    sql(dataset("a.gpkg"), f"PRAGMA writable_schema = ON; INSERT INTO sqlite_master VALUES ({row})")
    assert refusal().rule == "unsafe-layer"


def test_proj_downloads_no_grid(server):
    address, requests = server
    scene("in/a.tif")
    geojson("in/a.geojson", reprojected(A, "EPSG:4267"), crs="EPSG:4267")
    network = {
        "PROJ_NETWORK": "ON",
        "PROJ_NETWORK_ENDPOINT": address,
        "PROJ_USER_WRITABLE_DIRECTORY": ".",
    }
    result = run(*MASKCONV, "convert", "in", "-o", "out", env=os.environ | network)
    assert result.returncode == 0 and not requests and mask_of("a").sum() == 64

"""Shapes on a map, beside a plain rasterio script."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks import data
from benchmarks.jobs import Row, Setup, both, require
from benchmarks.measure import measure, peer

SIDE = 10_000
POLYGONS = 50_000
GRID = rasterio.Affine(0.5, 0, 700_000, 0, -0.5, 3_700_000)


def _town(folder: Path) -> None:
    """Buildings of 4 to 12 corners and about 25 pixels across. Every tenth has a yard."""
    rng = np.random.default_rng(0)
    profile = {"width": SIDE, "height": SIDE, "count": 3, "dtype": "uint8", "crs": "EPSG:32616"}
    block = rng.integers(0, 256, (3, 16, 16), np.uint8)
    with rasterio.open(
        folder / "town.tif", "w", transform=GRID, tiled=True, compress="deflate", **profile
    ) as photo:
        for top in range(0, SIDE, 2000):
            photo.write(np.tile(block, (1, 125, SIDE // 16)), window=Window(0, top, SIDE, 2000))
    features = []
    for number in range(POLYGONS):
        corners = rng.integers(4, 13)
        angles = (np.arange(corners) + rng.uniform(0, 0.8, corners)) * 2 * np.pi / corners
        outline = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(6, 20)
        center = rng.uniform(0, SIDE, 2)
        rings = [outline] if number % 10 else [outline, outline[::-1] / 3]
        on_map = [np.column_stack(GRID * (ring + center).T).round(4).tolist() for ring in rings]
        geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in on_map]}
        properties = {"id": number, "class": number % 5 + 1}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32616"}}
    document = {"type": "FeatureCollection", "crs": crs, "features": features}
    (folder / "town.geojson").write_text(json.dumps(document))


def geojson2index(setup: Setup) -> Iterator[Row]:
    src = data.kept(setup.work / "town", _town)
    rival = peer("rasterize", src, setup.work)
    timings = measure(*both("convert", src, out=setup.ours), rival)
    with (
        rasterio.open(setup.ours / "town.tif") as ours,
        rasterio.open(rival.out / "town.tif") as theirs,
    ):
        require(ours.transform == theirs.transform and ours.crs == theirs.crs, "the place")
        require(np.array_equal(ours.read(), theirs.read()), "the pixels")
    job = f"`convert`, {POLYGONS:,} polygons in GeoJSON on {SIDE}x{SIDE}"
    yield Row(job, "`json.load` and rasterio's `rasterize`", *timings)


JOBS = (geojson2index,)

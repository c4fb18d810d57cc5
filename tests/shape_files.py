"""Shapes on a map, and photos for them. GDAL writes what is no plain JSON, and draws the truth."""

import json
import warnings
from pathlib import Path

import numpy as np
from builders import cli, load, need, words_of, write
from scenes import UTM, geotiff, noise

LEFT, TOP = 733600.0, 3725100.0
NORTH_UP = (0.5, 0, LEFT, 0, -0.5, TOP)
IN_PIXELS = (1, 0, 0, 0, 1, 0)
SIZE = 64, 48


def shifted(columns, rows=0):
    return (0.5, 0, LEFT + columns / 2, 0, -0.5, TOP - rows / 2)


def scene(path, transform=NORTH_UP, crs=UTM, size=SIZE, pixels=None, **more):
    return geotiff(path, noise(path, size) if pixels is None else pixels, transform, crs, **more)


def placed(points, transform):
    a, b, c, d, e, f = transform
    return [[a * x + b * y + c, d * x + e * y + f] for x, y in points]


def polygon(*rings, transform=NORTH_UP):
    """From rings in pixels."""
    rings = [placed([*ring, ring[0]], transform) for ring in rings]
    return {"type": "Polygon", "coordinates": rings}


def box(left, top, right, bottom, transform=NORTH_UP):
    return polygon(
        [(left, top), (right, top), (right, bottom), (left, bottom)], transform=transform
    )


def feature(geometry, **properties):
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def of_class(name, geometry):
    return feature(geometry, **{"class": name})


def geojson(path, *features, crs=UTM):
    features = [one if one["type"] == "Feature" else feature(one) for one in features]
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    return write(path, {"type": "FeatureCollection", **named, "features": features})


def gis_file(path, *features, crs=UTM, layer=None, **options):
    """A shapefile or a GeoPackage, by the suffix."""
    raw, shapely = need("pyogrio.raw"), need("shapely")
    features = [one if one["type"] == "Feature" else feature(one) for one in features]
    shapes = shapely.from_geojson([json.dumps(one["geometry"]) for one in features])
    names = list(features[0]["properties"])
    columns = [np.array([one["properties"][name] for one in features]) for name in names]
    columns = [own.astype(object) if own.dtype.kind == "U" else own for own in columns]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    kind = "Polygon" if str(path).endswith(".shp") else "Unknown"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some tests leave out the CRS.
        raw.write(
            str(path),
            shapely.to_wkb(shapes),
            columns,
            names,
            crs=crs,
            layer=layer,
            geometry_type=kind,
            **options,
        )
    return str(path)


def reprojected(geometry, target, source=UTM):
    return need("rasterio.warp").transform_geom(source, target, geometry)


def burned(pairs, transform=NORTH_UP, size=SIZE):
    """What rasterio draws for pairs of a geometry and its value."""
    affine = need("rasterio").Affine(*transform)
    return need("rasterio.features").rasterize(pairs, size[::-1], transform=affine, dtype="uint8")


def mask_of(key, out="out"):
    (path,) = [p for p in Path(out).glob(f"{key}.*") if p.suffix in (".png", ".tif")]
    return load(path)


def masks_in(out="out"):
    return sorted(p.stem for p in Path(out).iterdir() if p.suffix in (".png", ".tif"))


def star(rng, center, radius):
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 12)))
    radii = rng.uniform(radius / 2, radius, len(angles))
    return (np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None] + center).tolist()


def random_geometry(rng, transform, size=SIZE):
    """With holes, several parts or crossings, often over the edge, and some very large."""

    def one():
        center = rng.uniform(-0.1, 1.1, 2) * size
        radius = rng.choice([2, 8, 20, 150], p=[0.2, 0.4, 0.35, 0.05])
        rings = [star(rng, center, radius / 3**n) for n in range(rng.integers(1, 4))]
        if rng.random() < 0.1:
            rings[0] = rng.permutation(rings[0]).tolist()
        return polygon(*rings, transform=transform)

    if rng.random() < 0.8:
        return one()
    return {"type": "MultiPolygon", "coordinates": [one()["coordinates"] for _ in range(3)]}


def answers(line):
    """The commands that a question prints."""
    result = cli(line)
    assert result.exit_code == 2, result.output
    lines = (text.strip() for text in result.output.splitlines())
    return [words_of(text)[1:] for text in lines if text.startswith("maskconv ")]


def succeeds(line):
    result = cli(line)
    assert result.exit_code == 0, result.output
    return result.output

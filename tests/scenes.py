"""Georeferenced photos and masks, written and read by the real GDAL."""

import warnings
import zlib
from pathlib import Path

import numpy as np
from builders import need

UTM = "EPSG:32616"
GRID = (0.5, 0, 700_000, 0, -0.5, 3_700_000)
OWN_CRS = "+proj=aea +lat_0=23 +lon_0=-96.5 +lat_1=29.5 +lat_2=45.5 +ellps=GRS80 +units=m"


def geotiff(path, pixels, transform=GRID, crs=UTM, valid=None, driver="GTiff", **options):
    rasterio = need("rasterio")
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    count, height, width = bands.shape
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": crs, "transform": rasterio.Affine(*transform), "dtype": bands.dtype}
    with rasterio.open(path, "w", driver, width, height, count, **place, **options) as file:
        file.write(bands)
        if valid is not None:
            file.write_mask(valid)
    return str(path)


def scene(path, size=(32, 24), bands=3, dtype=np.uint8, **options):
    """Noise without a 0. Each path gets another, since equal photos are twins."""
    pixels = noise(path, size, bands, dtype)
    geotiff(path, pixels, **options)
    return pixels


def noise(name, size=(32, 24), bands=3, dtype=np.uint8):
    random = np.random.default_rng(zlib.crc32(str(name).encode()))
    return random.integers(1, 255 if dtype == np.uint8 else 4000, (*size[::-1], bands)).astype(
        dtype
    )


def opened(path):
    """Its pixels, transform, CRS and no-data value."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Rasterio warns of a file that has no frame.
        with need("rasterio").open(path) as file:
            pixels = np.moveaxis(file.read(), 0, 2)
            pixels = pixels[..., 0] if file.count == 1 else pixels
            return pixels, tuple(file.transform)[:6], file.crs, file.nodata


def blocks(size=(32, 24), classes=3, side=5, seed=0):
    """A mask of squares."""
    few = np.random.default_rng(seed).integers(
        0, classes, (size[1] // side + 1, size[0] // side + 1)
    )
    return few.astype(np.uint8).repeat(side, 0).repeat(side, 1)[: size[1], : size[0]]

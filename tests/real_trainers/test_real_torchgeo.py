"""torchgeo pairs photos and masks by where they lie, so each file must say that rightly."""

from pathlib import Path

import numpy as np
import pytest
from builders import need, save
from scenes import GRID, blocks, geotiff, noise

import maskconv

SIZE = (150, 110)


@pytest.mark.parametrize("stitched", [False, True])
def test_a_sample_has_the_labels_of_its_own_pixels(stitched):
    datasets = need("torchgeo.datasets")
    samplers = need("torchgeo.samplers")

    class Masks(datasets.RasterDataset):
        is_image = False

    mask = blocks(SIZE)
    pixels = noise("a", SIZE, 4, np.uint16)
    pixels[..., 3] = 100 + mask  # So a sample's photo shows what its mask must be.
    pixels[:30, :40] = 0
    geotiff("d/images/a.tif", pixels, nodata=0)
    save("d/masks/a.png", mask)
    assert maskconv.convert("d", "tiles", tile=64, tile_overlap=8).ok
    assert maskconv.convert("tiles", "whole", stitch="tiles").ok
    labels = [str(path) for path in Path("whole" if stitched else "tiles").glob("*.tif")]
    both = datasets.RasterDataset("d/images" if stitched else "tiles/images") & Masks(labels)
    assert both.res == (GRID[0], GRID[0]) and both.crs.to_epsg() == 32616

    seen = set()
    for query in samplers.GridGeoSampler(both, size=32, stride=16):
        sample = both[query]
        band = sample["image"][3].numpy()
        assert band.shape == (32, 32)
        assert np.array_equal(sample["mask"].numpy(), np.where(band, band - 100, 255))
        seen.update(sample["mask"].unique().tolist())
    assert seen == {0, 1, 2, 255}

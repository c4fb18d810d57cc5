"""Our TIFF decoding against libtiff's. It runs here since nnU-Net brings imagecodecs."""

import io
import itertools

import numpy as np
import pytest
import tifffile
from builders import need

from maskconv.files.images import decode_raster


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("bands", [1, 2, 3, 5])
def test_every_predictor_and_layout(dtype, bands):
    libtiff = need("imagecodecs").tiff_decode
    values = np.random.default_rng(0).uniform(0, 120, (21, 35, bands)).astype(dtype).squeeze()
    for compression, predictor, planes, cut, order in itertools.product(
        ("lzw", "zlib", "zstd"),
        (1, 3 if dtype[0] == "f" else 2),
        ("contig", "separate") if bands > 1 else (None,),
        ({"rowsperstrip": 8}, {"tile": (16, 32)}),
        "<>",
    ):
        case = {"compression": compression, "predictor": predictor, "planarconfig": planes, **cut}
        laid_out = np.moveaxis(values, 2, 0) if planes == "separate" else values
        file = io.BytesIO()
        tifffile.imwrite(file, laid_out, photometric="minisblack", byteorder=order, **case)
        theirs = libtiff(file.getvalue())
        theirs = np.moveaxis(theirs, 0, 2) if planes == "separate" else theirs
        ours = decode_raster(file.getvalue(), "a.tif", 1 << 20, any_bands=True).pixels
        assert np.array_equal(ours, theirs) and np.array_equal(ours, values), (case, order)

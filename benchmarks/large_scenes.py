"""The time and the memory for one large GeoTIFF: checked, cut into tiles, stitched and compared.

Run `python -m benchmarks.large_scenes`. The scene repeats one pattern, so that its file is small.
"""

import argparse
import shutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.measure import Command, measure
from maskconv.files.geo_tags import NO_DATA, tags_for
from maskconv.frames.maps import MapFrame

_TILE = 512
_FRAME = MapFrame((0.5, 0, 700_000, 0, -0.5, 3_700_000), "EPSG:32616")


def _write(path: Path, side: int, tiles: list[np.ndarray], no_data: int | None = None) -> None:
    """The first of the tiles fills the top left corner, and the others take turns."""
    packed = [zlib.compress(tile.tobytes()) for tile in tiles]
    across = -(-side // _TILE)

    def each() -> Iterator[bytes]:
        for row, column in np.ndindex(across, across):
            is_corner = row + column < across // 4
            yield packed[0 if is_corner else 1 + (3 * row + column) % (len(tiles) - 1)]

    tags = tags_for(_FRAME)
    if no_data is not None:
        tags.append((NO_DATA, "s", 0, str(no_data), True))
    path.parent.mkdir(parents=True)
    tifffile.imwrite(
        path,
        each(),
        shape=(side, side, *tiles[0].shape[2:]),
        dtype=tiles[0].dtype,
        tile=(_TILE, _TILE),
        compression="zlib",
        photometric="minisblack",
        planarconfig="contig" if tiles[0].ndim == 3 else None,
        extratags=tags,
    )


def make_scene(folder: Path, side: int) -> None:
    """Four bands of 16 bits with a corner that has no data, and a mask of four classes."""
    random = np.random.default_rng(0)
    rows = random.integers(1, 4000, (7, 1, 64, 4), np.uint16)
    photos = [np.tile(row, (_TILE, _TILE // 64, 1)) for row in rows]
    _write(folder / "images/scene.tif", side, [0 * photos[0], *photos], no_data=0)
    fields = random.integers(0, 4, (8, 16, 16), np.uint8)
    _write(folder / "masks/scene.tif", side, list(fields.repeat(32, 1).repeat(32, 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=30_000)
    parser.add_argument("--work", type=Path, default=Path("build/large-scenes"))
    parser.add_argument("--jobs", nargs="+", default=["check", "cut", "stitch", "compare"])
    options = parser.parse_args()
    work = options.work
    data, tiles, whole = (work / name for name in ("data", "tiles", "whole"))
    shutil.rmtree(data, ignore_errors=True)
    make_scene(data, options.side)
    jobs = {
        "check": (["check", data], None),
        "cut": (["convert", data, "--tile", 512, "--tile-overlap", 32], tiles),
        # The tiles' own masks stand for a model's predictions.
        "stitch": (["convert", tiles, "--stitch", tiles], whole),
        "compare": (["compare", data, whole, "--min-iou", 1], None),
        "trainer": (
            ["convert", data, "--tile", 512, "--for", "mmseg", "--bands", "3,2,1"],
            work / "t",
        ),
    }
    for name in options.jobs:
        words, out = jobs[name]
        words = [*words, *(["-o", out] if out else [])]
        command = Command([sys.executable, "-m", "maskconv", *words], out)
        (timing,) = measure(command, repeats=1, cpu=True)
        print(f"{name}: {timing.seconds:.1f} s of CPU time, {timing.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()

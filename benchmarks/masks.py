"""The jobs on masks, each beside its peer."""

import json
import sys
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.jobs import Row, Setup, both, require, require_same_masks
from benchmarks.measure import Command, Timing, maskconv, measure, peer
from maskconv import Palette

TABLE = "OpenCV and a 24-bit table"


def _color_peer(name: str, src: Path, setup: Setup) -> Command:
    return peer(name, src, setup.work, Palette.load(setup.palette)._classes.value_by_color)


def _large_masks(setup: Setup, name: str) -> tuple[str, Timing, Timing, Timing]:
    src = setup.masks or data.files(setup.work, data.color_mask, 200)
    rival = _color_peer(name, src, setup)
    one, every, theirs = measure(
        *both("rgb2index", src, "--palette", setup.palette, out=setup.ours), rival
    )
    require_same_masks(setup, rival)
    what = f"the masks in {src.name}" if setup.masks else "200 masks of 2048x1024"
    return f"`rgb2index`, {what}", one, every, theirs


def rgb2index(setup: Setup) -> Iterator[Row]:
    job, *timings = _large_masks(setup, "opencv_table")
    yield Row(job, TABLE, *timings)


def datumaro(setup: Setup) -> Iterator[Row]:
    job, *timings = _large_masks(setup, "datumaro")
    yield Row(job, "Datumaro's `unpaint_mask`", *timings)


def _everyday_sets(setup: Setup) -> Iterator[tuple[str, Path]]:
    if setup.masks:
        yield f"the masks in {setup.masks.name}", setup.masks
        return
    yield "500 RGB PNGs of 960x720", data.files(setup.work, data.camvid_mask, 500)
    yield "2,000 palette PNGs of 500x375", data.files(setup.work, data.voc_mask, 2000)
    yield "1,000 BMPs of 480x448", data.files(setup.work, data.suim_mask, 1000)


def everyday(setup: Setup) -> Iterator[Row]:
    for what, src in _everyday_sets(setup):
        rival = _color_peer("opencv_table", src, setup)
        ours, _ = both("rgb2index", src, "--palette", setup.palette, out=setup.ours)
        one, theirs = measure(ours, rival, cpu=True)
        require_same_masks(setup, rival)
        yield Row(f"`rgb2index`, {what}, CPU time", TABLE, one, None, theirs)


def check(setup: Setup) -> Iterator[Row]:
    src = data.files(setup.work, data.index_mask, 400)
    ours = both("check", src, "--num-classes", len(data.COLORS), "--json")
    one, every, theirs = measure(*ours, peer("unique", src, setup.work))
    found = [row["index"] for row in json.loads(every.stdout)["classes"] if row["pixels"]]
    require(found == json.loads(theirs.stdout), found)
    yield Row("`check`, 400 masks of 2048x1024", "Pillow and `np.unique`", one, every, theirs)


def compare(setup: Setup, total: int = 400) -> Iterator[Row]:
    truth, other = (
        data.files(setup.work, f, total) for f in (data.index_mask, data.predicted_mask)
    )
    rival = peer("bincount", truth, setup.work, [str(other), len(data.COLORS)])
    one, every, theirs = measure(*both("compare", truth, other, "--json"), rival)
    matrix = json.loads(every.stdout)["comparison"]["confusion"]
    require(matrix == json.loads(theirs.stdout), "the confusion matrices")
    job = f"`compare`, {total} pairs of 2048x1024"
    yield Row(job, "Pillow and `np.bincount`", one, every, theirs)


def to_index(_: Setup) -> Iterator[Row]:
    table = np.zeros(1 << 24, np.uint8)
    table[data.COLORS.astype(np.int32) @ [1 << 16, 1 << 8, 1]] = range(len(data.COLORS))

    def shifts(rgb: np.ndarray) -> np.ndarray:
        red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
        return table[red << 16 | green << 8 | blue]

    def timed(function: Callable[[np.ndarray], np.ndarray], mask: np.ndarray) -> Timing:
        rgb = data.COLORS[mask]
        require(np.array_equal(function(rgb), mask), function)
        return Timing(timeit.repeat(lambda: function(rgb), number=1, repeat=51))

    noise = np.random.default_rng(0).integers(0, len(data.COLORS), (1024, 2048))
    for what, mask in (("one such mask", data.street(0)), ("pure noise", noise)):
        ours, theirs = timed(data.PALETTE.to_index, mask), timed(shifts, mask)
        job = f"`Palette.to_index`, {what}"
        yield Row(job, "shifts and a 24-bit table", ours, None, theirs)


def startup(_: Setup) -> Iterator[Row]:
    numpy = Command([sys.executable, "-c", "import numpy"])
    ours, theirs = measure(maskconv("--help"), numpy, repeats=21)
    yield Row("`maskconv --help`", '`python -c "import numpy"`', ours, None, theirs)


JOBS = (rgb2index, datumaro, everyday, check, compare, to_index, startup)

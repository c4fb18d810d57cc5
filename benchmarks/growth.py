"""How time and memory grow with many files, a large COCO file, huge masks, edits and twins."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import data
from benchmarks.jobs import Setup
from benchmarks.measure import Command, Timing, maskconv, measure


class Row(NamedTuple):
    job: str
    timing: Timing
    note: str = ""


def _convert(setup: Setup, *words: object) -> Timing:
    return measure(maskconv(*words, out=setup.ours), repeats=3)[0]


def _added(job: str, timing: Timing, before: Timing) -> Row:
    share = timing.seconds / before.seconds - 1
    return Row(job, timing, f"{share:+.1%}")


def many_files(setup: Setup) -> Iterator[Row]:
    sources = [data.files(setup.work, data.small_mask, total) for total in (10_000, 100_000)]
    outs = [setup.ours.with_name(src.name) for src in sources]
    commands = [
        maskconv("rgb2index", src, "--palette", "cityscapes", out=out)
        for src, out in zip(sources, outs, strict=True)
    ]
    few, many = measure(*commands, repeats=3)
    yield Row("`rgb2index`, 10,000 masks of 64x64", few)
    growth, each = many.seconds / few.seconds, (many.megabytes - few.megabytes) / 0.09
    note = f"{growth:.1f} times the time; {each:.0f} bytes more for each file"
    yield Row("`rgb2index`, 100,000 such masks", many, note)

    page, checking = setup.work / "report.html", ("check", outs[1])
    plain, pictured = measure(maskconv(*checking), maskconv(*checking, "--report", page), repeats=3)
    yield Row("`check`, those 100,000", plain)
    size = page.stat().st_size / 1e6
    yield Row("the same with `--report`", pictured, f"a page of {size:.2f} MB")


def recognition(setup: Setup) -> Iterator[Row]:
    checking = "check", data.linked_masks(setup.work, 100_000)
    named, plain = measure(maskconv(*checking, "--from", "index"), maskconv(*checking))
    yield Row("`check --from index`, 100,000 masks of 64x64", named)
    yield _added("the same without `--from`", plain, named)


def pairs(setup: Setup) -> Iterator[Row]:
    """CPU time with one worker. Small files hide little of the recognition behind their reading."""
    script = Path(__file__).with_name("time_opening.py")
    for names in (("images/{}.jpg", "masks/{}.png"), ("scans/{}_scan.jpg", "drawn/{}_expert1.png")):
        src = data.linked_pairs(setup.work, 100_000, *names)
        (timing,) = measure(Command([sys.executable, script, src]), repeats=3, cpu=True)
        photo, mask = (name.format("N") for name in names)
        yield Row(
            f"`check`, 100,000 pairs of `{photo}` and `{mask}`", timing, timing.stdout.strip()
        )


def large_coco(setup: Setup) -> Iterator[Row]:
    src = data.coco_file(setup.work, 118_000, 860_000)
    timing, size = _convert(setup, "coco2index", src), src.stat().st_size / 1e6
    job = f"`coco2index`, 118,000 images and 860,000 annotations in {size:.0f} MB"
    times = timing.megabytes / size
    yield Row(job, timing, f"{times:.1f} times its size")


def huge_masks(setup: Setup) -> Iterator[Row]:
    src = data.files(setup.work, data.huge_mask, 2)
    for what, path in (("one mask", src / "0.png"), ("two masks", src)):
        timing = _convert(setup, "rgb2index", path, "--palette", "cityscapes", "--workers", 2)
        job = f"`rgb2index --workers 2`, {what} of 20000x20000"
        yield Row(job, timing)


def tiles(setup: Setup) -> Iterator[Row]:
    mask = data.files(setup.work, data.huge_mask, 2) / "0.png"
    photos = data.files(setup.work, data.huge_photo, 1)
    flags = "--palette", "cityscapes", "--images", photos, "--copy-images", "--tile", 1024
    timing = _convert(setup, "rgb2index", mask, *flags)
    job = "`rgb2index --tile 1024`, one mask of 20000x20000 with its JPEG photo"
    yield Row(job, timing)


def mapping(setup: Setup) -> Iterator[Row]:
    words = "rgb2index", data.files(setup.work, data.color_mask, 200), "--palette", "cityscapes"
    merging = "--map", "truck=car,bus=car,rider=person,pole=ignore"
    commands = (maskconv(*words, *more, out=setup.ours) for more in ((), merging))
    plain, mapped = measure(*commands, repeats=9)
    yield Row("`rgb2index`, 200 masks of 2048x1024", plain)
    yield _added("the same with `--map`", mapped, plain)


def twins(setup: Setup) -> Iterator[Row]:
    """CPU time, start-up included. Small photos hide little of the search behind their decoding."""
    sets = ((data.vga_photo, 2_000), (data.small_photo, 10_000), (data.small_photo, 100_000))
    script = Path(__file__).with_name("search_twins.py")
    commands = [Command([sys.executable, script, data.files(setup.work, *one)]) for one in sets]
    usual, few, many = measure(*commands, repeats=3, cpu=True)
    each = 1000 * usual.seconds / 2_000
    note = f"{each:.1f} ms for each; {usual.stdout.strip()}"
    yield Row("The search for twins, 2,000 JPEGs of 640x480", usual, note)
    yield Row("The search for twins, 10,000 JPEGs of 160x120", few, few.stdout.strip())
    growth = many.seconds / few.seconds
    note = f"{growth:.1f} times the time; {many.stdout.strip()}"
    yield Row("The search for twins, 100,000 such JPEGs", many, note)


JOBS = (many_files, recognition, pairs, large_coco, huge_masks, tiles, mapping, twins)

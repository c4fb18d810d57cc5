"""Run the jobs, and print their rows as the tables of docs/performance.md."""

import argparse
import compileall
import os
import platform
from collections.abc import Iterable
from pathlib import Path

import maskconv
from benchmarks import growth, masks, objects, shapes, whole_jobs
from benchmarks.jobs import Row, Setup
from benchmarks.measure import Timing

SPEED_JOBS = (*whole_jobs.JOBS, *masks.JOBS, *objects.JOBS, *shapes.JOBS)


def _cell(timing: Timing | None) -> str:
    if timing is None:
        return ""
    short = timing.seconds < 0.2
    low, middle, high = (
        f"{1000 * seconds:.1f}" if short else f"{seconds:.2f}"
        for seconds in (min(timing.runs), timing.seconds, max(timing.runs))
    )
    spread = f"{low} to {high}" if timing.runs[1:] else "one run"
    memory = f", {timing.megabytes:,.0f} MB" if timing.megabytes and not short else ""
    return f"{middle} {'ms' if short else 's'} ({spread}){memory}"


def _line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _speed_table(rows: Iterable[Row]) -> None:
    _line("Job", "Against", "Theirs", "One worker", "Ratio", "All cores", "Ratio")
    _line(*["---"] * 7)
    for row in rows:
        cells = []
        for ours in (row.one, row.every):
            ratio = f"{row.theirs.seconds / ours.seconds:.1f}x" if ours else ""
            cells += [_cell(ours), ratio]
        _line(row.job, row.against, _cell(row.theirs), *cells)


def _growth_table(rows: Iterable[growth.Row]) -> None:
    _line("Job", "Time, memory", "Note")
    _line(*["---"] * 3)
    for row in rows:
        _line(row.job, _cell(row.timing), row.note)


def main() -> None:
    names = [job.__name__ for job in (*SPEED_JOBS, *growth.JOBS)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"Default: all of {', '.join(names)}.")
    parser.add_argument("--work", type=Path, default="out/bench", help="Where the data is kept.")
    parser.add_argument("--masks", type=Path, help="Real color masks, for rgb2index and everyday.")
    parser.add_argument("--palette", default="cityscapes", help="The palette of those masks.")
    asked = parser.parse_args()
    if unknown := set(asked.jobs) - set(names):
        parser.error(f"no such job: {', '.join(unknown)}")
    setup = Setup(asked.work.resolve(), asked.masks, asked.palette)
    # As pip does for the peers. An editable install would otherwise compile at each start.
    compileall.compile_dir(maskconv.__path__[0], quiet=1)
    print(f"{len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}")
    for table, jobs in ((_speed_table, SPEED_JOBS), (_growth_table, growth.JOBS)):
        if chosen := [job for job in jobs if job.__name__ in (asked.jobs or names)]:
            print()
            table(row for job in chosen for row in job(setup))


if __name__ == "__main__":
    main()

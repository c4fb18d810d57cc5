"""The search for twins alone, in one process, on a folder that `data.py` has filled."""

import os
import sys

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.formats.reading import Request, with_classes
from maskconv.formats.table import format_named
from maskconv.opening.source import Source
from maskconv.palette.classes import numbered_classes
from maskconv.pipeline.twins import find_twins
from maskconv.runner.mapping import Runner


def main(folder: str) -> None:
    names = sorted(os.listdir(folder))
    items = [Item(name, name[:-4], Photo(path=os.path.join(folder, name))) for name in names]
    index = format_named("index")
    reading = with_classes(Request(), numbered_classes(2, 255, None))
    source = Source("index", index, Dataset(folder, items), reading)
    groups = find_twins([source], Runner(1)).groups
    copies = range(1, len(items), 100)
    found = sum(groups[number] == groups[number - 1] for number in copies)
    wrong = len(items) - len(set(groups)) - found
    print(f"found {found:,} of {len(copies):,} copies, and joined {wrong:,} others")


if __name__ == "__main__":
    main(sys.argv[1])

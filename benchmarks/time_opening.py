"""Check the dataset in the given folder, and print how much CPU time opening it adds."""

import sys
import time
from collections.abc import Sequence
from typing import Any

from maskconv import cli
from maskconv.commands import shared
from maskconv.opening.source import Source, items_of


def main(folder: str) -> None:
    open_datasets = shared.opened
    opening = 0.0

    def timed(*arguments: Any) -> Sequence[Source]:
        nonlocal opening
        began = time.process_time()
        sources = open_datasets(*arguments)
        opening += time.process_time() - began
        if not all(item.photo.path for item in items_of(sources)):
            sys.exit("A mask got no photo.")
        return sources

    shared.opened = timed
    sys.argv[1:] = ["check", folder, "--workers", "1", "--quiet"]
    began = time.process_time()
    try:
        cli.main()
    except SystemExit as end:
        if end.code:
            raise
    rest = time.process_time() - began - opening
    print(f"opening takes {opening:.2f} s, and adds {opening / rest:.1%} to the other {rest:.2f} s")


if __name__ == "__main__":
    main(sys.argv[1])

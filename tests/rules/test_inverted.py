from pathlib import Path

import numpy as np
import pytest
from builders import convert, only, rules, save

from maskconv import check


def masks(*rows, value=255):
    """A mask for each number, of whose 100 rows that many are the class."""
    for number, filled in enumerate(rows):
        mask = np.zeros((100, 20), np.uint8)
        mask[:filled] = value
        save(f"masks/m{number}.png", mask)
    return "masks"


SMALL = range(2, 22, 2)
RULE_CASES = {
    "inverted-mask": ("may be exchanged", lambda: check(masks(93, *SMALL, value=1))),
}


def test_a_conversion_names_each_inverted_mask():
    finding = only(convert(masks(93, 80, *SMALL), "rgb", palette="binary"), "inverted-mask")
    assert [Path(path).name for path in finding.files] == ["m0.png", "m1.png"]
    assert "93% of it, but at most 20% of 10 other masks" in finding.message


@pytest.mark.parametrize(
    "rows",
    [(93, 60, 45, *SMALL), (100, 0, *SMALL), (93, 4, 6), (*[90] * 5, *SMALL)],
    ids=["some in between", "full and empty", "too few", "a third"],
)
def test_large_objects_alone_are_no_fault(rows):
    assert rules(check(masks(*rows, value=1))) == []

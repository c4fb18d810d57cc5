"""What `check` only notes: crossed outlines, specks, and files with no shape."""

import itertools
import os

import numpy as np
import pytest
from builders import labelme, save, shape, stripes

from maskconv import check
from maskconv.geometry.crossings import edges_of, first_crossing
from maskconv.pixels.specks import first_speck


def noted(report, words):
    notes = [note.replace(os.sep, "/") for note in report.notes]
    return [note for note in notes if words in note]


def test_odd_shapes_are_noted_and_fail_nothing():
    labelme("in/bow.json", shape("cat", [[2, 2], [20, 20], [20, 2], [2, 20]]))
    labelme("in/dot.json", shape(), shape("cat", [[25, 20], [26, 20], [26, 21]]))
    labelme("in/empty.json")
    keyhole = [[2, 2], [20, 2], [20, 20], [2, 20], [2, 2], [6, 6], [6, 9], [9, 9], [6, 6]]
    labelme("in/hole.json", shape("cat", keyhole))
    report = check("in", strict=True)
    assert report.ok
    assert noted(report, "1 image has an outline that crosses itself: in/bow.json (x=11, y=11).")
    assert noted(report, "1 image has a speck of at most 4 pixels: in/dot.json (x=25, y=20).")
    assert noted(report, "1 image has no shape: in/empty.json.")


def test_a_speck_in_a_mask_is_noted_but_a_thin_line_is_not():
    thin = stripes(0, 0, 1)
    thin[np.arange(12), np.arange(12)] = 1
    save("in/line.png", thin)
    thin[20:22, 3:5] = 1
    save("in/speck.png", thin)
    report = check("in", num_classes=2)
    assert noted(report, "1 image has a speck of at most 4 pixels: in/speck.png (x=3, y=20).")
    assert not noted(report, "no shape")


@pytest.mark.parametrize("x, y", [(0, 0), (31, 0), (0, 23), (31, 23)])
def test_a_speck_is_found_in_a_corner(x, y):
    mask = stripes(0)
    mask[y, x] = 3
    assert first_speck(mask, (0,)) == (x, y) and first_speck(mask, (0, 3)) is None


def test_crossings_are_those_that_every_pair_of_edges_gives():
    def side(a, b, c):
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    def crosses(ring):
        edges = zip(ring, np.roll(ring, 1, axis=0), strict=True)
        return any(
            side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0
            for (a, b), (c, d) in itertools.combinations(edges, 2)
        )

    rng = np.random.default_rng(0)
    for _ in range(300):
        rings = [rng.integers(0, 6, (rng.integers(3, 6), 2)) for _ in range(2)]
        found = first_crossing(edges_of([ring.reshape(-1).tolist() for ring in rings]))
        assert (found is not None) == any(map(crosses, rings))

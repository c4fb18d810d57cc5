import numpy as np
import pytest

from maskconv.pixels import runs


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (13, 7), (300, 301)])
def test_masks_are_compared_by_their_runs_down_the_columns(shape):
    rng = np.random.default_rng(0)
    first, second = (rng.choice(np.uint8([0, 1, 255]), shape, p=[0.9, 0.05, 0.05]) for _ in "ab")
    ours, theirs = runs.find_column_runs(first), runs.find_column_runs(second)
    assert np.array_equal(ours.array, first)
    assert runs.count_differing(ours, theirs) == np.count_nonzero(first != second)

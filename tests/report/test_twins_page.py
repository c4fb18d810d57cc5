import numpy as np
from builders import cli
from pages import opened, pixels_of
from PIL import ImageOps
from twin_photos import in_split, scene


def test_twins_are_side_by_side(browser):
    for seed in range(5):
        in_split("train", f"a{seed}", scene(seed))
        in_split("val", f"b{seed}", ImageOps.mirror(scene(seed)))
    assert cli("check d --report a.html").exit_code == 0
    pairs = opened(browser).locator(".finding .pictures").all()
    assert len(pairs) == 5
    for seed, pair in enumerate(pairs):
        captions = pair.locator("figcaption").all_inner_texts()
        assert captions == [f"train: a{seed}.jpg", f"val: b{seed}.jpg"]
        left, right = pair.locator("img").all()
        assert left.bounding_box()["y"] == right.bounding_box()["y"]
        assert np.abs(pixels_of(left)[..., :3] - np.array(scene(seed), int)).mean() < 5
        assert np.abs(pixels_of(right)[:, ::-1, :3] - np.array(scene(seed), int)).mean() < 5

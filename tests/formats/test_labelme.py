"""labelme to masks, against the installed labelme."""

import importlib
import importlib.metadata

import numpy as np
import pytest
from builders import (
    SQUARE,
    convert,
    in_base64,
    labelme,
    load,
    mask_shape,
    need,
    only,
    photo,
    shape,
    write,
)

from maskconv import Palette, read_mask

NAMES = ["background", "a", "b", "c"]
SIZE = 61, 47
POINTS = {"polygon": 6, "rectangle": 2, "circle": 2, "line": 2, "linestrip": 4, "point": 1}


def reference(shapes, size=SIZE):
    need("labelme")
    module = "labelme._utils" if is_version_7() else "labelme.utils"
    values = {name: index for index, name in enumerate(NAMES)} | {"__ignore__": 255}
    return importlib.import_module(module).shapes_to_label(
        img_shape=size[::-1], shapes=shapes, label_name_to_value=values
    )[0]


def is_version_7():
    return int(importlib.metadata.version("labelme").split(".")[0]) >= 7


def random_shape(rng):
    """As written, and as labelme's converter takes it."""
    label = str(rng.choice([*NAMES, "__ignore__"]))
    kind = str(rng.choice([*POINTS, "mask", "oriented_rectangle"]))
    if kind == "mask":
        pixels = rng.random(rng.integers(1, 12, 2)) < 0.6
        # Version 6 cannot clip, and truncates where 7 rounds.
        corner = rng.uniform(-8, 55, 2) if is_version_7() else rng.integers(0, 30, 2)
        written = mask_shape(label, corner.tolist(), pixels)
        return written, written | {"mask": pixels}
    number = 2 if kind == "linestrip" and not is_version_7() else POINTS.get(kind, 4)
    points = rng.uniform(-10, 70, (number, 2)).round(rng.choice([0, 1, 9]))
    return (shape(label, points.tolist(), kind),) * 2


@pytest.mark.parametrize("seed", range(150))
def test_masks_equal_labelmes(seed):
    need("labelme")
    rng = np.random.default_rng(seed)
    # More than 255 shapes take another path.
    pairs = [random_shape(rng) for _ in range(300 if seed % 50 == 0 else rng.integers(1, 9))]
    written, given = zip(*pairs, strict=True)
    assert np.array_equal(
        read_mask(labelme("a.json", *written, size=SIZE), NAMES), reference(given)
    )


@pytest.mark.parametrize("seed", range(40))
def test_the_other_overlap_orders_use_the_same_pixels(seed):
    need("labelme")
    rng = np.random.default_rng(seed)
    written, given = zip(*(random_shape(rng) for _ in range(5)), strict=True)
    labelme("a.json", *written, size=SIZE)
    alone = [reference([one | {"label": "a"}]) > 0 for one in given]
    values = [255 if one["label"] == "__ignore__" else NAMES.index(one["label"]) for one in given]

    expected = np.zeros(SIZE[::-1], np.uint8)
    for n in sorted(range(5), key=lambda n: -alone[n].sum()):
        expected[alone[n]] = values[n]
    assert np.array_equal(read_mask("a.json", NAMES, overlap="smallest"), expected)

    claims = [
        np.any([a for a, v in zip(alone, values, strict=True) if v == value], 0)
        for value in set(values)
    ]
    expected[np.sum(claims, 0) > 1] = 255
    assert np.array_equal(read_mask("a.json", NAMES, overlap="ignore"), expected)


def drawn(*shapes):
    return read_mask(labelme("a.json", *shapes), NAMES)


def test_dialects_draw_as_their_plain_forms():
    square = drawn(shape("a"))
    assert square.sum() == 49  # Both edges are included.
    untyped = {"label": "a", "points": SQUARE}
    four_corners, dragged = (
        shape("a", SQUARE, "rectangle"),
        shape("a", [[8, 2], [2, 8]], "rectangle"),
    )
    for same in (
        untyped,
        shape("a", kind=None),
        shape("a", kind="rotation"),
        four_corners,
        dragged,
    ):
        assert np.array_equal(drawn(same), square)
    dots = drawn(shape("a", [[5, 5]], "point"), shape("a", [[20, 9]], "point"))
    assert np.array_equal(drawn(shape("a", [[5, 5], [20, 9]], "points")), dots)


def test_where_versions_differ_7_is_followed():
    assert drawn(shape("a", [[2, 10], [15, 10], [15, 22]], "linestrip"))[7, 17] == 1
    corner = drawn(mask_shape("a", (3.6, -0.6), np.ones((2, 2))))
    assert np.argwhere(corner).tolist() == [[0, 4], [0, 5]]


def test_an_old_file_takes_its_size_from_the_photo():
    old = {"shapes": [{"label": "a", "points": SQUARE}], "imagePath": "..\\photos\\linked.jpg"}
    write("in/embedded.json", old | {"imageData": in_base64(np.zeros((11, 13), np.uint8))})
    write("in/linked.json", old)
    assert "linked.jpg" in only(convert("in", "labelme", out="first"), "unknown-size").message
    photo("photos/linked.jpg", (20, 10), orientation=6)
    assert convert("in", "labelme").ok
    assert (load("out/embedded.png").shape, load("out/linked.png").shape) == ((11, 13), (20, 10))


def test_a_label_outside_the_palette_names_the_shape_and_the_near_match():
    labelme("in/a.json", shape("person"), shape("persn"))
    finding = only(convert("in", "labelme", palette=["background", "person"]), "unknown-label")
    assert finding.location == "shape 2 'persn'" and "Did you mean 'person'" in finding.hint


def test_a_derived_palette_covers_all_files_in_natural_order():
    labelme("in/a.json", shape("zebra"), shape("__ignore__", [[9, 9], [20, 20]], "rectangle"))
    labelme("in/b.json", shape("10 wheels"), shape("2 wheels", [[9, 9], [20, 20]], "rectangle"))
    convert("in", "labelme")
    assert Palette.load("out/palette.yml").names == ["background", "2 wheels", "10 wheels", "zebra"]
    assert np.unique(load("out/a.png")).tolist() == [0, 3, 255]


def test_unwanted_shapes_are_dropped_on_request_and_counted():
    labelme("in/a.json", shape("a"), shape("weed", [[9, 9], [20, 20]], "rectangle"))
    by_name = convert("in", "labelme", drop="weed")
    unlisted = convert("in", "labelme", out="other", palette=NAMES, unknown="drop")
    assert by_name.totals == unlisted.totals == {"shapes_dropped": 1}
    assert load("out/a.png").sum() == load("other/a.png").sum() == 49


def test_a_palette_without_background_needs_unlabeled():
    labelme("in/a.json", shape("a"))
    with pytest.raises(ValueError, match="--unlabeled"):
        convert("in", "labelme", palette=["a"])
    convert("in", "labelme", palette=["a"], unlabeled="ignore")
    assert np.unique(load("out/a.png")).tolist() == [0, 255]

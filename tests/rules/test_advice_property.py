"""True masks are spoiled in a known way. `fix` gives them back, or `check` says why it cannot."""

from pathlib import Path

import numpy as np
import pytest
from builders import load, mostly_long, save, stripes
from following import follow_all
from PIL import Image

import maskconv
from maskconv.palette.derived import VOID_COLOR, voc_color

SEEDS = 25


def true_masks(rng, classes, void, tiny):
    """Boxes on a background. A mask may lack any class, and a `tiny` box is two pixels."""
    masks = []
    for _ in range(rng.integers(1, 7)):
        mask = np.zeros((40, 48), np.uint8)
        for _ in range(rng.integers(0, 6)):
            y, x = rng.integers(1, 30, 2)
            height, width = (1, 2) if rng.random() < tiny else rng.integers(5, 16, 2)
            mask[y : y + height, x : x + width] = rng.integers(1, classes)
        if void and mask.any():
            mask[-2:] = 255
        masks.append(mask)
    return masks


def by_table(values, void=255):
    table = np.zeros((256, *np.shape(values[0])), np.uint8)
    table[: len(values)], table[255] = values, void
    return table.__getitem__


def rising(rng, classes, low, high):
    """No file can show that its values are in another order than its classes."""
    return [0, *sorted(rng.choice(np.arange(low, high), classes - 1, replace=False))]


def voc_colors(rng, classes):
    return by_table([voc_color(index) for index in range(classes)], VOID_COLOR)


def voc_grays(rng, classes):
    colored = voc_colors(rng, classes)
    return lambda mask: np.array(Image.fromarray(colored(mask)).convert("L"))


def any_colors(rng, classes):
    return by_table([(0, 0, 0), *rng.integers(0, 256, (classes - 1, 3))], VOID_COLOR)


def tripled(spoil):
    def choose(rng, classes):
        change = spoil(rng, classes)
        return lambda mask: np.dstack([change(mask)] * 3)

    return choose


SPOILERS = {
    "grays": lambda rng, n: by_table(rising(rng, n, 30, 255)),
    "gray steps": lambda rng, n: by_table([index * 255 // (n - 1) for index in range(n)]),
    "voc grays": voc_grays,
    "voc colors": voc_colors,
    "colors": any_colors,
    "0 and 255": lambda rng, n: by_table([0, 255]),
    "three channels": tripled(lambda rng, n: by_table(range(n))),
    "sparse ids": lambda rng, n: by_table(rising(rng, n, 1, 3 * n)),
    "from one": lambda rng, n: by_table(range(1, n + 1)),
}
SPOILERS["grays in three channels"] = tripled(SPOILERS["grays"])
SPOILERS["0 and 255 in three channels"] = tripled(SPOILERS["0 and 255"])


@pytest.mark.parametrize("counted", [True, False], ids=["num-classes", "no count"])
@pytest.mark.parametrize("share", [1, 0.5], ids=["all", "some"])
@pytest.mark.parametrize("kind", mostly_long(SPOILERS, 1))
def test_the_true_masks_come_back_or_each_unusable_one_is_named(kind, share, counted):
    for seed in range(SEEDS):
        rng = np.random.default_rng([seed, list(SPOILERS).index(kind)])
        classes = 2 if kind.startswith("0 and 255") else int(rng.integers(2, 7))
        # Where 255 becomes a class, void would be lost in the spoiling itself.
        void = rng.random() < 0.3 and not kind.startswith(("0 and 255", "gray steps"))
        spoil, folder = SPOILERS[kind](rng, classes), f"set {seed}"
        # Among correct masks, two pixels of another value are exactly what stray pixels are.
        masks = true_masks(rng, classes, void, tiny=0.15 if share == 1 else 0)
        # Nothing in a set of one class says that its index is other than 1.
        if not counted and len(set(np.unique(masks).tolist()) - {0, 255}) == 1:
            masks = [np.where(mask == 255, mask, mask > 0).astype(np.uint8) for mask in masks]
        truth = {f"{folder}/{('train', 'val')[n % 2]}/{n // 2}.png": m for n, m in enumerate(masks)}
        stored = {path: spoil(m) if rng.random() < share else m for path, m in truth.items()}
        for path, mask in stored.items():
            save(path, mask)
        count = classes if counted else None
        if follow_all(f"check '{folder}'" + (f" --num-classes {classes}" if counted else "")):
            assert [path for path, m in truth.items() if not np.array_equal(load(path), m)] == []
        else:
            assert_left_to_the_user(folder, stored, count)


def assert_left_to_the_user(folder, stored, count):
    """Nothing is changed on a guess, and each mask that would stop a trainer has an error."""
    report = maskconv.fix(folder, num_classes=count, unsafe=True, out=f"copy of {folder}")
    assert report.changes == ()
    named = {Path(path).relative_to(report.out).as_posix() for path in report.bad_paths}
    unusable = {
        path.removeprefix(f"{folder}/")
        for path, mask in stored.items()
        if mask.ndim == 3 or (count and ((mask >= count) & (mask != 255)).any())
    }
    assert unusable <= named
    if not unusable:  # A set of 0 and 255 alone trains, but learns nothing.
        assert {f.rule for f in report.findings if f.severity == "error"} <= {"foreground-255"}


@pytest.mark.parametrize(
    ("kind", "classes", "spoiled", "counted"),
    [
        *((kind, 2, 4, True) for kind in SPOILERS),
        *((kind, 4, 4, True) for kind in SPOILERS if "255" not in kind and kind != "colors"),
        *(
            (kind, classes, spoiled, counted)
            for kind, classes in [
                ("0 and 255", 2),
                ("0 and 255 in three channels", 2),
                ("three channels", 4),
                ("voc grays", 4),
                ("voc colors", 4),
            ]
            for spoiled, counted in [(2, True), (2, False), (4, False)]
            # Without a count, 255 in some masks and 1 in others may be two classes.
            if counted or spoiled == 4 or "255" not in kind
        ),
        ("colors", 2, 2, True),
        ("colors", 2, 4, False),
    ],
)
def test_the_common_cases_get_a_command(kind, classes, spoiled, counted):
    spoil = SPOILERS[kind](np.random.default_rng(0), classes)
    truth = {f"in/{n}.png": np.roll(stripes(*range(classes)), n, axis=1) for n in range(4)}
    for number, (path, mask) in enumerate(truth.items()):
        save(path, spoil(mask) if number < spoiled else mask)
    replaced = follow_all("check in" + (f" --num-classes {classes}" if counted else ""))
    assert replaced == list(truth)[:spoiled]
    assert all(np.array_equal(load(path), mask) for path, mask in truth.items())

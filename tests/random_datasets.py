"""Datasets whose truth is known, in layouts that are drawn at random."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from builders import paletted, save, write
from PIL import Image, ImageFilter

HEIGHT, WIDTH = 48, 64
Y, X = np.mgrid[:HEIGHT, :WIDTH]
NAMES = ["background", "crack", "rust", "dent", "weld"]
PHOTO_FOLDERS = ["images", "img", "raw", "Original", "scans", "rgb", "input", "x", "原图", "data"]
MASK_FOLDERS = ["masks", "gt", "1st_manual", "Outlines", "truth", "y", "标注", "drawn", "targets"]
PHOTO_AFFIXES = ["{}", "{}", "{}_scan", "img{}", "image_{}", "{}-orig", "{}_training", "{} raw"]
MASK_AFFIXES = [
    "{}",
    "{}_mask",
    "{}_expert1",
    "seg{}",
    "gt_{}",
    "{}-Outline",
    "{}_manual1",
    "{}.ah",
]


@dataclass
class Truth:
    masks: dict = field(default_factory=dict)  # by the bytes of the photo
    splits: dict = field(default_factory=dict)  # likewise
    names: list | None = None
    has_order: bool = True  # Colors without a table have none.
    told: str = ""


def pick(rng, things):
    return things[rng.integers(len(things))]


def word(rng, letters="bcdfghklmnprstvz"):
    return "".join(pick(rng, letters) + pick(rng, "aeiou") for _ in range(3))


def keys_of(rng, total):
    numbers = rng.choice(5 * total + 20, total, replace=False)
    style = pick(rng, ["padded", "plain", "case", "words", "hashes", "tiles", "dotted"])
    spell = {
        "padded": lambda n: f"{n:04}",
        "plain": str,
        "case": lambda n: f"case{n // 7}_{n % 7}",
        "words": lambda n: word(rng) + word(rng),
        "hashes": lambda n: rng.bytes(6).hex(),
        "tiles": lambda n: f"scene{n // 16}_x{n % 4}_y{n // 4 % 4}",
        "dotted": lambda n: f"2019.{n // 30}.{n % 30}",
    }[style]
    return [spell(number) for number in numbers]


def places_of(rng):
    """The paths of a photo and of its mask, without extensions."""
    photos, masks = pick(rng, PHOTO_FOLDERS), pick(rng, MASK_FOLDERS)
    photo, mask = pick(rng, PHOTO_AFFIXES).format("{key}"), pick(rng, MASK_AFFIXES).format("{key}")
    marked = mask if mask != photo else "{key}_seg"
    layouts = [
        (f"{photos}/{photo}", f"{masks}/{mask}"),
        (f"{photos}/{photo}", f"{masks}/{mask}"),
        (photo, marked),
        (photo, f"{masks}/{mask}"),
        (f"{{split}}/{photos}/{photo}", f"{{split}}/{masks}/{mask}"),
        (f"{photos}/{{split}}/{photo}", f"{masks}/{{split}}/{mask}"),
        (f"{{split}}/{photo}", f"{{split}}/{marked}"),
        (f"{{key}}/{photos}", f"{{key}}/{masks}"),
        (f"{{key}}/{photos}/{photo}", f"{{key}}/{masks}/{mask}"),
        (f"{photos}/{{group}}/{photo}", f"{masks}/{{group}}/{mask}"),
        (f"{{group}}/{photos}/{photo}", f"{{group}}/{masks}/{mask}"),
    ]
    top = pick(rng, ["", "", "release 2/", "a/b/"])
    return [top + place for place in pick(rng, layouts)]


def photo_of(rng, is_gray):
    patches = Image.fromarray(rng.integers(0, 256, (4, 5, 3), np.uint8))
    smooth = np.array(patches.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
    pixels = np.clip(smooth + rng.integers(-8, 9, smooth.shape), 0, 255).astype(np.uint8)
    return pixels[..., 0] if is_gray else pixels


def discs(rng, values):
    """Each in a cell of its own, so that none hides another."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for cell, value in zip(rng.permutation(12), values, strict=False):
        y, x = 16 * (cell // 4) + 8, 16 * (cell % 4) + 8
        mask[np.maximum(abs(Y - y), abs(X - x)) + np.hypot(Y - y, X - x) < rng.integers(13, 16)] = (
            value
        )
    return mask


def classes_of(rng, total, is_first):
    """The first mask has every class. A class may have several regions."""
    every = list(range(1, total)) if is_first else []
    return discs(rng, [*every, *rng.integers(1, total, rng.integers(1, 5))])


def by_table(table):
    return lambda mask: np.array(table, np.uint8)[mask]


def blurred(mask):
    return np.array(Image.fromarray(mask * np.uint8(255)).filter(ImageFilter.GaussianBlur(1.2)))


def storing(rng, way, total):
    """How a mask is stored, and the extensions that can hold it."""
    colors = [[0, 0, 0], *(rng.permutation(180)[: 3 * total - 3].reshape(-1, 3) + 70).tolist()]
    sparse = [0, *sorted(rng.choice(np.arange(2, 200), total - 1, replace=False))]
    gray = [".png", ".png", ".tif", ".bmp", ".gif"]
    ways = {
        "indices": (lambda mask: mask, [*gray[:4], ".npy"]),
        "white": (by_table([0, 255]), gray),
        "white in three channels": (by_table([[0] * 3, [255] * 3]), [".png", ".bmp"]),
        "one bit": (lambda mask: mask > 0, [".png", ".tif"]),
        "white in 16 bits": (lambda mask: mask.astype(np.uint16) * 65535, [".png", ".tif"]),
        "one color": (by_table(colors), [".png"]),
        "soft": (blurred, [".png"]),
        "objects": (lambda mask: mask.astype(np.uint16), [".png", ".tif"]),
        "steps": (by_table(np.linspace(0, 255, total).round()), gray[:4]),
        "sparse": (by_table(sparse), gray[:4]),
        "from one": (lambda mask: mask + 1, gray[:4]),
        "palette": (lambda mask: paletted(mask, colors), [".png"]),
        "colors": (by_table(colors), [".png", ".bmp", ".tif"]),
        "a channel": (lambda mask: np.dstack([mask * 0, mask, mask * 0]), [".png"]),
    }
    return *ways[way], colors


TWO_CLASSES = ["white", "white", "white in three channels", "one bit", "white in 16 bits"]
TWO_CLASSES += ["one color", "soft", "objects"]
MORE_CLASSES = [
    "indices",
    "indices",
    "steps",
    "sparse",
    "from one",
    "palette",
    "colors",
    "a channel",
]


def write_table(rng, names, colors):
    if colors:
        rows = [f"{name},{r},{g},{b}" for name, (r, g, b) in zip(names, colors, strict=True)]
        write("d/" + pick(rng, ["class_dict.csv", "legend.csv"]), "\n".join(["name,r,g,b", *rows]))
    else:
        write("d/" + pick(rng, ["classes.txt", "labels.txt", "class_names.txt"]), "\n".join(names))


def write_strays(rng, photos):
    strays = {
        "text": lambda: write("d/README.md", "# Data\n\nSee the paper.\n"),
        "log": lambda: write("d/logs/train.log", "epoch 1 loss 0.3\n"),
        "photo": lambda: save("d/overview.jpg", np.tile(photo_of(rng, False), (2, 3, 1))),
        "drawing": lambda: save("d/figure.png", np.tile(discs(rng, [90, 200]), (2, 3))),
        "previews": lambda: [
            save(f"d/small/{path.name}", Image.open(path).resize((16, 12))) for path in photos
        ],
    }
    chosen = [name for name in strays if rng.random() < 0.25]
    if len({path.name for path in photos}) < len(photos) and "previews" in chosen:
        chosen.remove("previews")
    for name in chosen:
        strays[name]()
    return chosen


def write_dataset(seed):
    """Into the folder `d`."""
    rng = np.random.default_rng(seed)
    total = int(200.5 ** rng.random() ** 1.5)
    way = pick(rng, TWO_CLASSES + MORE_CLASSES)
    classes = 2 if way in TWO_CLASSES else int(rng.integers(3, 6))
    store, suffixes, colors = storing(rng, way, classes)
    photo_place, mask_place = places_of(rng)
    photo_place += pick(rng, [".jpg", ".jpg", ".png", ".tif", ".bmp", ".JPG"])
    mask_place += pick(rng, suffixes)
    is_gray = rng.random() < 0.3
    groups = [word(rng) for _ in range(3)]
    truth = Truth()
    photos = []
    for number, key in enumerate(keys_of(rng, total)):
        split = "val" if number % 4 == 1 else "train"
        words = {"key": key, "split": split, "group": pick(rng, groups)}
        if way == "objects":
            drawn = discs(rng, range(1, 1 + rng.integers(3 if number == 0 else 1, 9)))
        else:
            drawn = classes_of(rng, classes, number == 0)
        stored = store(drawn)
        path = Path("d", mask_place.format(**words))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, stored) if path.suffix == ".npy" else save(path, stored)
        photos.append(Path(save("d/" + photo_place.format(**words), photo_of(rng, is_gray))))
        photo = photos[-1].read_bytes()
        truth.masks[photo] = {"objects": drawn > 0, "soft": np.array(stored) > 127}.get(way, drawn)
        truth.splits[photo] = split if "{split}" in photo_place else None
    has_colors = way in ("colors", "one color")
    if rng.random() < 0.4:
        truth.names = NAMES[:classes]
        write_table(rng, truth.names, colors if has_colors else None)
    truth.has_order = not has_colors or bool(truth.names)
    strays = write_strays(rng, photos)
    truth.told = f"{total} of {photo_place} and {mask_place}, {way}, {truth.names}, {strays}"
    return truth

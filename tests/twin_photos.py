"""Photos with shapes of every size, as real ones have."""

import numpy as np
from builders import save
from PIL import Image


def scene(seed, size=(320, 240)):
    """Unlike that of any other seed."""
    random = np.random.default_rng(seed)
    pixels = np.zeros((size[1], size[0], 3))
    for side, weight in ((60, 0.5), (24, 0.3), (8, 0.2)):
        patches = random.integers(0, 256, (size[1] // side + 2, size[0] // side + 2, 3), np.uint8)
        pixels += weight * np.array(Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC))
    return Image.fromarray(pixels.astype(np.uint8))


def in_split(split, name, photo, root="d"):
    mask = np.zeros(photo.size[::-1], np.uint8)
    mask[10:40, 10:40] = 1
    save(f"{root}/masks/{split}/{name}.png", mask)
    save(f"{root}/images/{split}/{name}.jpg", photo)

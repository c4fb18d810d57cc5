"""Several masks for each photo, whose names hold the photo's number and one of their own."""

import random
from pathlib import Path

import numpy as np
import pytest
from builders import cli, load, mostly_long, photo, save
from following import printed_commands

import maskconv
from maskconv.dataset.photos import Album
from maskconv.opening.mask_photos import fitting_photos

LAYOUTS = [  # {0} is the number of the photo.
    ("{0}", "{0}_{1}"),
    ("{0}", "{0}/{1}"),
    ("{0}", "{1}/{0}"),
    ("{0}", "{1}_{0}"),
    ("img{0}", "seg{0}_{1}"),
    ("img{0:03}", "img{0:03}_mask_{1}"),
    ("cam1_{0}", "cam1_{0}_{1}"),
    ("{0}_training", "{0}_manual{1}"),
    ("case_{0}_0000", "case_{0}_seg{1}"),
    ("sub-{0:02}_T1w", "sub-{0:02}_T1w_{1}"),
    ("eye_{0:02}L", "eye_{0:02}L_{1}HO"),
    ("p{0}", "class{1}_p{0}"),
    ("{0}", "{0}_cell_{1}"),
]


def paired(masks, photos):
    return fitting_photos("d", sorted(masks), Album("d", sorted(photos)), (), {})


@pytest.mark.parametrize(("photo_name", "mask_name"), LAYOUTS)
def test_each_mask_gets_its_own_photo_or_none(photo_name, mask_name):
    chance = random.Random(0)
    for _ in range(10):
        total = chance.choice([12, 30, 60])
        most = chance.choice([2, 3, 6])
        least = chance.choice([1, most])
        truth = {
            f"masks/{mask_name.format(key, part)}.png": (f"images/{photo_name.format(key)}.jpg",)
            for key in range(1, total + 1)
            for part in range(1, chance.randint(least, most) + 1)
        }
        photos = chance.sample(sorted(set(truth.values())), total - chance.choice([0, 2]))
        expected = {mask: own for mask, own in truth.items() if own in photos}
        assert paired(truth, [name for (name,) in photos]) == expected


@pytest.mark.parametrize(
    ("masks", "photos", "expected"),
    [
        ("sub-01_T1w_x sub-02_T1w_x sub-03_T1w_x", "sub-01_T1w", "sub-01_T1w - -"),
        ("eye_02L_x eye_03L_x", "eye_02L", "eye_02L -"),
        ("2_manual1 3_manual1", "1_training 2_training", "2_training -"),
        ("cam1_2_1 cam1_2_2 cam1_3_1 cam2_3_1", "cam1_2 cam1_3", "cam1_2 cam1_2 cam1_3 -"),
        ("2_cat_1 2_cat_2 2_cat_3 3_dog_1", "2 3", "2 2 2 3"),
        ("cow_1 cow_2 cow_3 dog_1 dog_2", "cow_3 dog_1 dog_2", "- - cow_3 dog_1 dog_2"),
    ],
)
def test_a_number_that_fits_by_chance_gives_no_photo(masks, photos, expected):
    masks = [f"masks/{name}.png" for name in masks.split()]
    found = paired(masks, [f"images/{name}.jpg" for name in photos.split()])
    assert [Path(found.get(mask, "-")[0]).stem for mask in masks] == expected.split()


@pytest.mark.parametrize("lost", [(), (7, 9)])
@pytest.mark.parametrize("layout", mostly_long(LAYOUTS, 2))
def test_every_answer_puts_each_mask_on_its_own_photo(layout, lost):
    photo_name, mask_name = layout
    row_of = {}
    for key in range(1, 15):
        if key not in lost:
            path = photo(f"d/images/{photo_name.format(key)}.jpg")
            row_of[Path(path).read_bytes()] = key
        for part in range(1, key % 3 + 2):
            mask = np.zeros((24, 32), np.uint8)
            mask[key, 8 * part :][:8] = 255
            save(f"d/masks/{mask_name.format(key, part)}.png", mask)
    commands = printed_commands("convert d --copy-images -o out")
    assert len(commands) == 4
    for number, (words, total) in enumerate(zip(commands, (14, 10, 5, 14), strict=True)):
        out = words[words.index("out")] = f"out{number}"
        result = cli(words)
        items = list(maskconv.open_masks(out))
        assert result.exit_code == (len(items) < total), result.output
        assert len(items) >= total - len(lost)
        for item in items:
            rows = np.flatnonzero(load(item._item.path).any(axis=1))
            assert rows.tolist() == [row_of[Path(item.image_path).read_bytes()]]

"""maskconv against the real Ultralytics, which is kept from the network and the home folder."""

import logging
import os
import shlex
from pathlib import Path

import numpy as np
import pytest
from builders import convert, errors, load, need, photo, random_mask, rules, save, write
from trainer_inputs import INPUTS, assert_same_inside, is_same_photo
from ultralytics_data import DATA, FAULTS, HARMLESS, dataset

from maskconv import check, explain


@pytest.fixture(autouse=True, scope="module")
def ultralytics(tmp_path_factory):
    home = tmp_path_factory.mktemp("ultralytics")
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # It would download them.
        write(home / "Ultralytics" / font, b"")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLO_OFFLINE", "1")
        patch.setenv("YOLO_AUTOINSTALL", "0")
        patch.setenv("YOLO_CONFIG_DIR", str(home))
        module = need("ultralytics")
        patch.setattr(module.utils.checks, "USER_CONFIG_DIR", home / "Ultralytics")
        module.settings.update(sync=False)
        yield module


def loaded(path, task):
    """The class names, and the datasets for training and for validation."""
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.data.utils import check_det_dataset

    data = check_det_dataset(path, autodownload=False)
    names, settings = list(data["names"].values()), get_cfg(overrides={"task": task})
    splits = [build_yolo_dataset(settings, data[s], 1, data, mode="val") for s in ("train", "val")]
    return names, splits


def drawn(path):
    """Ultralytics' own mask of each photo's polygons, with 0 for the background."""
    names, splits = loaded(path, "semantic")
    masks = {}
    for split in splits:
        for number, label in enumerate(split.labels):
            mask = split.load_mask(number, label["shape"])
            # Its background is the last class, except where there is only one other.
            masks[label["im_file"]] = (mask + 1) % (len(names) + 1) if names[1:] else mask
    return masks


def assert_same_photos(data, splits):
    from ultralytics.utils.patches import imread

    paths = [path for split in splits for path in split.im_files]
    assert sorted(map(data.old_name, paths)) == sorted(data.masks) and all(map(len, splits))
    for path in paths:
        assert is_same_photo(imread(path)[..., ::-1], data.photos[data.old_name(path)])


@pytest.mark.parametrize("name", INPUTS)
def test_it_loads_our_polygons(name):
    data = INPUTS[name]()
    data.convert("ultralytics")
    names, splits = loaded("out/data.yaml", "segment")
    assert names == data.classes[1:]
    assert_same_photos(data, splits)
    for split in splits:
        for number, label in enumerate(split.labels):
            found = sorted(names[int(index)] for index in label["cls"].ravel())
            expected = data.objects[data.old_name(label["im_file"])]
            assert found == expected
            assert len(split[number]["cls"]) == len(found)
    for path, mask in drawn("out/data.yaml").items():
        expected = data.masks[data.old_name(path)]
        assert_same_inside(mask, expected)
        if name == "awkward":  # Its corners are whole numbers.
            assert np.array_equal(mask, np.where(expected == 255, 0, expected))


@pytest.mark.parametrize("name", INPUTS)
def test_it_loads_our_masks(name):
    data = INPUTS[name]()
    data.convert("ultralytics", target="index")
    names, splits = loaded("out/data.yaml", "semantic")
    assert names == data.classes
    assert_same_photos(data, splits)
    for split in splits:
        for number, path in enumerate(split.im_files):
            assert np.array_equal(split.load_mask(number), data.masks[data.old_name(path)])


@pytest.mark.parametrize("target", ["yolo", "index"])
def test_the_printed_command_trains_a_step(target, ultralytics):
    report = INPUTS["awkward"]().convert("ultralytics", "my data", target=target)
    program, task, mode, *words = shlex.split(report.next_steps[-1])
    given = dict(word.split("=", 1) for word in words)
    # The same model without its weights, which would be downloaded.
    model = ultralytics.YOLO(given["model"].replace(".pt", ".yaml"))
    assert (program, task, mode) == ("yolo", model.task, "train")
    losses = []
    model.add_callback("on_train_batch_end", lambda trainer: losses.append(trainer.loss.item()))
    small = {"epochs": 1, "imgsz": 64, "batch": 4, "workers": 0, "device": "cpu"}
    model.train(data=given["data"], project=os.getcwd(), plots=False, amp=False, **small)
    assert len(losses) == 1 and 0 < losses[0] < np.inf


def photos_with_labels(task):
    _, splits = loaded(DATA, task)
    return sum(task == "semantic" or len(one["cls"]) == 2 for s in splits for one in s.labels)


@pytest.mark.parametrize(("task", "change"), HARMLESS)
def test_what_we_pass_is_loaded_whole(task, change):
    dataset(task)
    change()
    assert photos_with_labels(task) == 3


@pytest.mark.parametrize(("task", "rule", "damage"), FAULTS)
def test_what_we_report_loses_a_photo_and_its_message_is_known(task, rule, damage, caplog):
    dataset(task)
    damage()
    logger = logging.getLogger("ultralytics")
    logger.addHandler(caplog.handler)
    try:
        total, log = photos_with_labels(task), caplog.text
    except Exception as error:
        total, log = 0, f"{caplog.text}\n{error}"
    finally:
        logger.removeHandler(caplog.handler)
    assert total < 3
    if rule != "label-without-photo":  # That one is silent.
        assert "check --config data.yaml" in explain(log)


def test_no_stock_config_gets_a_false_error(ultralytics):
    paths = sorted(Path(ultralytics.__file__).parent.glob("cfg/datasets/*.yaml"))
    assert len(paths) > 40
    for path in paths:
        report = check(config=path)
        # Its data is not here, which is an error unless it has a download.
        is_downloaded = "\ndownload:" in path.read_text("utf-8")
        assert set(rules(report)) <= (set() if is_downloaded else {"missing-data"}), path


def data_file(names):
    return write("data/data.yaml", {"train": "images", "val": "images", "names": names})


@pytest.mark.parametrize("seed", range(25))
def test_we_read_polygons_as_it_draws_them(seed):
    """Concave and crossing outlines, which overlap, and may lie on or a little past the edge."""
    from ultralytics.data.utils import polygon2mask

    rng = np.random.default_rng(seed)
    total = int(rng.integers(1, 5))
    for name in range(6):
        size = tuple(rng.integers(10, 700, 2).tolist())
        photo(f"data/images/{name}.jpg", size, orientation=int(rng.choice([1, 1, 3, 6])))
        shown = load_size(f"data/images/{name}.jpg")
        rows = {}
        for _ in range(rng.integers(1, 7)):
            points = rng.random(2) + rng.normal(
                0, rng.choice([0.02, 0.3]), (rng.integers(3, 12), 2)
            )
            points = points.clip(-0.004, 1.004)
            if rng.random() < 0.5:  # On pixels' edges, where the rounding decides.
                points = np.round(points * shown).clip(0, shown) / shown
            words = [f"{n:.6f}" for n in points.ravel()]
            ring = np.array(words, np.float32).reshape(-1, 2) * np.float32(shown)
            # It leaves open which of two equal areas is on top.
            area = polygon2mask(shown[::-1], [ring.ravel()]).sum()
            rows[area] = f"{rng.integers(total)} {' '.join(words)}\n"
        write(f"data/labels/{name}.txt", "".join(rows.values()))
    masks = drawn(data_file([f"c{n}" for n in range(total)]))
    assert not errors(convert("data", "yolo", flat=True)) and len(masks) == 6
    for path, mask in masks.items():
        assert np.array_equal(load(f"out/{Path(path).stem}.png"), mask)


def load_size(path):
    from ultralytics.utils.patches import imread

    return imread(path).shape[1::-1]


@pytest.mark.parametrize("seed", range(25))
def test_it_draws_the_masks_that_we_wrote_as_polygons(seed):
    """With holes, islands in them, diagonals and single pixels."""
    rng = np.random.default_rng(seed)
    total, masks = int(rng.integers(2, 6)), {}
    for name in "abcdef":
        mask = random_mask(rng, total, ignore=False)
        masks[name] = np.pad(mask, [(rng.integers(9, 20), 0), (0, rng.choice([9, 640, 1900]))])
        save(f"masks/{name}.png", masks[name])
        photo(f"photos/{name}.jpg", masks[name].shape[::-1])
    options = {"images": "photos", "num_classes": total, "trainer": "ultralytics"}
    assert not errors(convert("masks", "index", None, "data", **options))
    assert not errors(convert("data", "yolo", flat=True))
    theirs = {Path(path).stem: mask for path, mask in drawn("data/data.yaml").items()}
    for name, mask in masks.items():
        assert np.array_equal(theirs[name], mask) and np.array_equal(load(f"out/{name}.png"), mask)

"""maskconv against RF-DETR's real datasets. Its models would download weights."""

import ast
import os

import numpy as np
import pytest
from builders import SAMPLES, need, photo
from rfdetr_data import FAULTS, HARMLESS, dataset
from trainer_inputs import INPUTS, assert_same_inside, is_same_photo

from maskconv import explain


@pytest.fixture(autouse=True)
def rfdetr(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    return need("rfdetr")


def loaded(folder):
    """The datasets for training and validation, as a segmentation model builds them."""
    from rfdetr._namespace import _namespace_from_configs
    from rfdetr.config import RFDETRSegNanoConfig, SegmentationTrainConfig
    from rfdetr.datasets import build_roboflow

    model = RFDETRSegNanoConfig()
    settings = _namespace_from_configs(model, SegmentationTrainConfig(dataset_dir=folder))
    return [build_roboflow(split, settings, model.resolution) for split in ("train", "val")]


def unchanged(split):
    """Its samples before any resizing or flipping."""
    split._transforms = split._draft_size = None
    return [split[number] for number in range(len(split))]


def drawn(target):
    result = np.zeros(target["masks"].shape[1:], np.uint8)
    for mask, label in zip(target["masks"], target["labels"], strict=True):
        result[mask.numpy()] = label + 1
    return result


@pytest.mark.parametrize("name", INPUTS)
def test_it_loads_our_folder(name, rfdetr):
    data = INPUTS[name]()
    *_, first, second = data.convert("rfdetr", "it's here").next_steps
    _, call = ast.parse(f"{first.strip()}\n{second.strip()}").body
    folder, model = call.value.keywords[0].value.value, getattr(rfdetr, first.split()[-1])
    assert model._load_classes(folder) == data.classes[1:]
    seen = []
    for split in loaded(folder):
        pixels, target = split[0]
        assert pixels.shape[1:] == target["masks"].shape[1:]
        for image, target in unchanged(split):
            file_name = split.coco.imgs[int(target["image_id"])]["file_name"]
            seen.append(old := data.old_name(file_name, folder))
            assert is_same_photo(image, data.photos[old])
            assert sorted(data.classes[n + 1] for n in target["labels"]) == data.objects[old]
            assert_same_inside(drawn(target), data.masks[old])
    assert sorted(seen) == sorted(data.masks) and os.path.samefile(folder, "it's here")


def test_objects_from_masks_keep_every_pixel():
    data = INPUTS["scenes"]()
    data._replace(src=SAMPLES / "scenes/masks").convert("rfdetr", source="rgb")
    masks = {
        data.old_name(split.coco.imgs[int(target["image_id"])]["file_name"]): drawn(target)
        for split in loaded("out")
        for _, target in unchanged(split)
    }
    for name, expected in data.masks.items():
        assert np.array_equal(masks[name], np.where(expected == 255, 0, expected))


def objects():
    targets = [target for split in loaded("data") for _, target in unchanged(split)]
    return [
        (one["labels"].tolist(), one["masks"].shape, int(one["masks"].sum())) for one in targets
    ]


WHOLE = [([0, 1], (2, 24, 32), 72)] * 2


@pytest.mark.parametrize("change", HARMLESS)
def test_what_we_pass_is_loaded_whole(change):
    dataset(), change()
    assert objects() == WHOLE


def test_it_turns_a_photo_that_lies_on_its_side():
    dataset(), photo("data/train/a.jpg", (24, 32), orientation=6)
    assert objects() == WHOLE


@pytest.mark.parametrize(("rule", "damage"), FAULTS)
def test_what_we_report_stops_it_or_changes_a_label(rule, damage):
    dataset(), damage()
    try:
        assert objects() != WHOLE
    except (KeyError, FileNotFoundError) as error:
        if rule in ("splits-differ", "missing-data"):
            assert "RF-DETR" in explain(str(error))

"""mmseg itself opens our folder and trains on it, and does what our rules say that it does."""

from pathlib import Path

import numpy as np
import pytest
from builders import labelme, need, photo, rules, shape, write
from mmlab_configs import mmseg
from mmlab_runs import dataset_of, stock_errors, train
from trainer_inputs import INPUTS, is_same_photo

import maskconv
from maskconv.trainers.config import as_list
from maskconv.trainers.mmseg.datasets import BUILT_IN


@pytest.fixture(autouse=True)
def _with_mmseg():
    need("mmseg")


@pytest.mark.parametrize("name", INPUTS)
def test_it_loads_every_photo_and_pixel(name):
    data = INPUTS[name]()
    data.convert("mmseg")
    seen = []
    for split in ("train", "val"):
        dataset = dataset_of("mmseg", split)
        assert list(dataset.metainfo["classes"]) == data.classes
        for item in map(dataset.__getitem__, range(len(dataset))):
            seen.append(old := data.old_name(item["img_path"]))
            assert np.array_equal(item["gt_seg_map"], data.masks[old])
            assert is_same_photo(item["img"][..., ::-1], data.photos[old])
    assert sorted(seen) == sorted(data.masks)


def test_the_printed_command_trains_and_validates():
    report = INPUTS["awkward"]().convert("mmseg")
    one_step = "train_cfg.max_iters=1", "train_cfg.val_interval=1"
    assert 0 <= train("mmseg", report, "model.pretrained=None", *one_step)["mIoU"] <= 100


@pytest.mark.parametrize("out", ["it's 数据", "{{fileDirname}}"])
def test_names_stay_text(out):
    name = "{{fileDirname}} {{$HOME:x}} {{_base_.a}} \"'\\"
    for key in "ab":
        labelme(f"in/{key}.json", shape(name))
        photo(f"in/{key}.jpg")
    assert maskconv.convert("in", out, trainer="mmseg").ok
    dataset = dataset_of("mmseg", "train", f"{out}/dataset.py")
    assert dataset.metainfo["classes"][1] == name and dataset[0]["gt_seg_map"].max() == 1


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {"CustomDataset"}))
def test_our_table_of_dataset_classes(name):
    extra = {"ann_file": "list.txt"} if name.startswith("Pascal") else {}
    photo("img/a.jpg")
    write("list.txt", "a")
    real = getattr(need("mmseg.datasets"), name)
    prefix = {"img_path": "img", "seg_map_path": "ann"}
    dataset = real(data_prefix=prefix, metainfo={}, lazy_init=True, **extra)
    ours, classes = BUILT_IN[name], tuple(real.METAINFO.get("classes", ()))
    assert ours.defaults == {key: getattr(dataset, key) for key in ours.defaults}
    assert len(ours) == len(classes) and ours.names in ((), classes)


def test_a_subset_of_a_dataset_class_is_renumbered():
    photos = ("data_root=", "img_suffix='.jpg', seg_map_suffix='.png', data_root=")
    names = ("'background', 'cat', 'dog'", "'road', 'car', 'sky'")
    report = mmseg(("BaseSegDataset", "CityscapesDataset"), names, photos)
    assert "classes-renumbered" in rules(report) and not report.ok
    assert set(dataset_of("mmseg", "train", "seg.py")[0]["gt_seg_map"].flat) == {0, 255}


@pytest.mark.parametrize(
    "name", ["_base_/models/cgnet.py", "pidnet/pidnet-s_2xb6-120k_1024x1024-cityscapes.py"]
)
def test_class_weights_fail_on_a_correct_255_in_stock_configs_too(name):
    torch, path = need("torch"), Path(need("mmseg").__file__).parent / ".mim/configs" / name
    settings = need("mmengine").Config.fromfile(path).model.decode_head.loss_decode
    need("mmseg.models")
    loss = need("mmseg.registry").MODELS.build(as_list(settings)[0])
    with pytest.raises(IndexError) as raised:
        loss(torch.zeros(1, 19, 1, 2), torch.tensor([[[1, 255]]]), ignore_index=255)
    assert "class_weight" in maskconv.explain(str(raised.value))


def test_no_stock_config_gets_a_false_error():
    checked, found = stock_errors("mmseg", ".mim/configs")
    assert checked >= 759 and found == {}

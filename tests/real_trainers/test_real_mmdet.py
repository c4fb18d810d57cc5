"""mmdet itself opens our folder and trains on it, and does what our rules say that it does."""

import numpy as np
import pytest
from builders import need, rules
from mmlab_configs import RLE, mmdet
from mmlab_runs import dataset_of, stock_errors, train
from trainer_inputs import INPUTS, is_same_photo

from maskconv.trainers.mmdet import BUILT_IN


@pytest.fixture(autouse=True)
def _with_mmdet():
    need("mmdet")


@pytest.mark.parametrize("name", INPUTS)
def test_it_loads_every_photo_and_object(name):
    data = INPUTS[name]()
    data.convert("mmdet")
    seen = []
    for split in ("train", "val"):
        dataset = dataset_of("mmdet", split)
        names = dataset.metainfo["classes"]
        assert list(names) == data.classes[1:]
        for item in map(dataset.__getitem__, range(len(dataset))):
            seen.append(old := data.old_name(item["img_path"]))
            assert not item["gt_ignore_flags"].any()
            assert sorted(names[label] for label in item["gt_bboxes_labels"]) == data.objects[old]
            assert is_same_photo(item["img"][..., ::-1], data.photos[old])
            if name == "awkward":  # The scenes' objects overlap.
                cat = item["gt_masks"].masks[list(item["gt_bboxes_labels"]).index(0)]
                assert np.array_equal(cat, data.masks[old] == 1)
    assert sorted(seen) == sorted(data.masks)


def test_the_printed_command_trains_and_validates():
    report = INPUTS["awkward"]().convert("mmdet")
    changes = ["model.backbone.init_cfg=None", "train_cfg.max_epochs=1"]
    changes += ["model.train_cfg.rcnn.sampler.num=16", "model.test_cfg.rpn.max_per_img=20"]
    # Random weights may find no object, and mmdet then logs no score.
    changes += ["model.test_cfg.rcnn.score_thr=0.0"]
    changes += (
        f"{split}_dataloader.dataset.pipeline.{step}.scale=(96,64)"
        for split, step in (("train", 2), ("val", 1))
    )
    assert "coco/segm_mAP" in train("mmdet", report, *changes)


@pytest.mark.parametrize("name", BUILT_IN)
def test_our_table_of_dataset_classes(name):
    assert BUILT_IN[name].names == tuple(getattr(need("mmdet.datasets"), name).METAINFO["classes"])


def test_classes_in_another_order_are_mislabeled():
    assert "class-order" in rules(mmdet(("'cat', 'dog'", "'dog', 'cat'")))
    dataset = dataset_of("mmdet", "train", "det.py")
    the_cat = dataset[0]["gt_bboxes_labels"][0]
    assert dataset.metainfo["classes"][the_cat] == "dog"


def test_no_stock_config_gets_a_false_error():
    checked, found = stock_errors("mmdet", ".mim/configs")
    assert checked >= 850
    for path, message in found.items():  # One names a base that is not there.
        assert message.startswith("its base")
        with pytest.raises(FileNotFoundError):
            need("mmengine").Config.fromfile(path)


def test_rle_is_ignored_without_poly2mask():
    report = mmdet(("mask=True", "mask=True, poly2mask=False"), segmentation=RLE)
    assert "unreadable-rle" in rules(report)
    assert dataset_of("mmdet", "train", "det.py")[0]["gt_ignore_flags"].tolist() == [False, True]

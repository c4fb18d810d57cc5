"""detectron2 itself opens our folder and trains on it."""

import json
import math
import operator
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from builders import need, run
from mmlab_runs import stock_errors
from trainer_inputs import INPUTS, is_same_photo

from maskconv.trainers.detectron2.script import USUAL_FOR_MASK_MODELS, ZOO_OF_MASK_MODELS


@pytest.fixture(autouse=True)
def _with_detectron2():
    need("detectron2")
    lacking = {"bool", "int", "float"} - vars(np).keys()
    yield
    for name in lacking:  # register.py adds them, and other tests must not profit from that.
        vars(np).pop(name, None)


@pytest.mark.parametrize("name", INPUTS)
def test_it_loads_every_photo_and_object(name):
    from detectron2.config import get_cfg
    from detectron2.data import DatasetCatalog, DatasetMapper, MetadataCatalog

    data, cfg, seen = INPUTS[name](), get_cfg(), []
    data.convert("detectron2")
    runpy.run_path("out/register.py")["configure"](cfg)
    cfg.MODEL.MASK_ON = True
    mapper = DatasetMapper(cfg, is_train=True, augmentations=[])
    for dataset in (*cfg.DATASETS.TRAIN, *cfg.DATASETS.TEST):
        names = MetadataCatalog.get(dataset).thing_classes
        assert names == data.classes[1:] and len(names) == cfg.MODEL.ROI_HEADS.NUM_CLASSES
        for item in map(mapper, DatasetCatalog.get(dataset)):
            seen.append(old := data.old_name(item["file_name"]))
            labels = item["instances"].gt_classes.tolist()
            assert sorted(names[label] for label in labels) == data.objects[old]
            assert is_same_photo(item["image"].permute(1, 2, 0).flip(2), data.photos[old])
            if name == "awkward":  # The scenes' objects overlap.
                cat = item["instances"].gt_masks.tensor[labels.index(0)]
                assert np.array_equal(cat, data.masks[old] == 1)
    assert sorted(seen) == sorted(data.masks)


@pytest.mark.parametrize("name", INPUTS)
def test_it_loads_every_mask_and_segment(name):
    from detectron2.data import DatasetCatalog, MetadataCatalog
    from detectron2.data.detection_utils import read_image

    data = INPUTS[name]()
    for target in ("index", "panoptic"):
        data.convert("detectron2", target, target=target)
        prefix = runpy.run_path(f"{target}/register.py")["PREFIX"]
        assert MetadataCatalog.get(prefix + "train").stuff_classes == data.classes
        records = DatasetCatalog.get(prefix + "train") + DatasetCatalog.get(prefix + "val")
        assert len(records) == len(data.masks)
        for record in records:
            old = data.old_name(record["file_name"], target)
            assert is_same_photo(read_image(record["file_name"], "RGB"), data.photos[old])
            assert np.array_equal(read_image(record["sem_seg_file_name"]), data.masks[old])
            if target == "panoptic":
                ids = read_image(record["pan_seg_file_name"], "RGB").astype(int) @ [1, 256, 65536]
                drawn = np.full(ids.shape, 255)
                for segment in record["segments_info"]:
                    drawn[ids == segment["id"]] = segment["category_id"]
                    assert segment["isthing"] == (segment["category_id"] > 0)
                assert np.array_equal(drawn, data.masks[old])


@pytest.mark.parametrize(
    ("target", "keys"),
    [
        ("coco", ["loss_mask", "segm/AP"]),
        ("index", ["total_loss", "sem_seg/mIoU"]),
        ("panoptic", ["loss_mask", "loss_sem_seg", "segm/AP", "sem_seg/mIoU"]),
    ],
)
def test_the_printed_command_trains_and_validates(target, keys):
    report = INPUTS["awkward"]().convert("detectron2", target=target)
    _, script = shlex.split(report.next_steps[1])
    # Without weights to download, the frozen statistics would let the values grow too large.
    changes = shlex.split(
        "MODEL.WEIGHTS '' MODEL.RESNETS.NORM BN MODEL.DEVICE cpu SOLVER.MAX_ITER 1 "
        "INPUT.MIN_SIZE_TRAIN (64,) INPUT.MIN_SIZE_TEST 64 DATALOADER.NUM_WORKERS 0 "
        "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE 16 MODEL.RPN.POST_NMS_TOPK_TEST 20 "
        # Random weights may find no object, and detectron2 then logs no score for the masks.
        "SEED 1 MODEL.ROI_HEADS.SCORE_THRESH_TEST 0.0"
    )
    result = run(sys.executable, script, *changes)
    assert result.returncode == 0, result.stderr
    lines = Path("output/metrics.json").read_text().splitlines()
    logged = {key: value for line in lines for key, value in json.loads(line).items()}
    assert math.isfinite(logged["total_loss"]) and logged[keys[0]] > 0 and logged.keys() >= {*keys}


@pytest.mark.parametrize(("pattern", "at_least"), [("*.yaml", 60), ("*.py", 10)])
def test_no_stock_config_gets_a_false_error(pattern, at_least):
    checked, found = stock_errors("detectron2", "model_zoo/configs", pattern)
    assert checked >= at_least and found == {}


def test_what_we_take_for_granted_of_the_mask_models():
    zoo = need("detectron2.model_zoo")
    paths = list((Path(zoo.__file__).parent / "configs" / ZOO_OF_MASK_MODELS).glob("*.yaml"))
    assert len(paths) >= 10
    for path in paths:
        cfg = zoo.get_config(ZOO_OF_MASK_MODELS + path.name)
        assert {
            k: operator.attrgetter(k)(cfg) for k in USUAL_FOR_MASK_MODELS
        } == USUAL_FOR_MASK_MODELS

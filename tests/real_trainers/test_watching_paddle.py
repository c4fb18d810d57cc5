"""`watch` with Paddle, PaddleSeg and PaddleDetection."""

import os
import runpy
import warnings

import pytest
from builders import annotation, coco, edit, need, photo, write
from trainer_inputs import INPUTS
from watching import (
    BINARY,
    FAULTS,
    assert_clean,
    assert_named,
    assert_named_by_command,
    python_without_maskconv,
    scenes,
    with_void,
)

import maskconv


@pytest.fixture(autouse=True)
def paddle(monkeypatch):
    monkeypatch.setenv("SEG_HOME", os.getcwd())
    return need("paddle")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return python_without_maskconv(tmp_path_factory.mktemp("environment"))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_in_an_environment_without_maskconv(name, python):
    assert_named_by_command(name, python, "--framework", "paddle")


@pytest.mark.parametrize(
    ("words", "change"),
    [("random_flip", with_void), ("soft_binary --loss binary --dtype float32", BINARY)],
)
def test_a_correct_training_has_the_same_losses_and_no_alarm(words, change):
    scenes(change)
    train, words = runpy.run_path("train.py")["train"], [*words.split(), "--framework", "paddle"]
    alone = train(*words)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        with maskconv.watch():
            assert train(*words) == alone


def test_to_static_still_takes_the_loss(paddle):
    source = "import paddle\ndef loss(x, y):\n    return paddle.nn.functional.cross_entropy(x, y)\n"
    loss = runpy.run_path(write("static.py", source))["loss"]
    scores, labels = paddle.zeros([2, 3]), paddle.to_tensor([0, 2])
    with pytest.warns(UserWarning, match="compiled code"), maskconv.watch():
        result = paddle.jit.to_static(loss, full_graph=True)(scores, labels)
    assert float(result) == float(loss(scores, labels))


# What tools/train.py does, which the wheel lacks.
PADDLESEG = """\
from paddleseg.core import train
from paddleseg.cvlibs import Config, SegBuilder
from paddleseg.utils import set_seed

set_seed(10)
builder = SegBuilder(Config("out/dataset.yml"))
train(builder.model, builder.train_dataset, optimizer=builder.optimizer, losses=builder.loss,
      iters=3, batch_size=2, num_workers=1)
"""


def test_paddleseg(python):
    INPUTS["awkward"]().convert("paddleseg")
    command = [python, write("train.py", PADDLESEG)]
    assert_clean(*command)
    # Only a label that has shrunk is padded.
    edit("out/dataset.yml", "max_scale_factor: 2.0", "max_scale_factor: 0.75")
    edit(
        "out/dataset.yml",
        "type: RandomPaddingCrop",
        "type: RandomPaddingCrop\n      label_padding_value: 250",
    )
    assert_named(command, "value-made-in-code", "made by RandomPaddingCrop", "Pad labels with 255")


PADDLEDETECTION = """\
import pycocotools.mask  # After Paddle, its import crashes.
import paddle
from ppdet.core.workspace import load_config
from ppdet.engine import Trainer, set_random_seed

set_random_seed(0)
Trainer(load_config("solo.yml"), mode="train").train()
"""
SOLO = """\
{use_gpu: false, log_iter: 1, save_dir: output, snapshot_epoch: 9, epoch: 1, worker_num: 0,
 metric: COCO, num_classes: 7, architecture: SOLOv2,
 SOLOv2: {backbone: ResNet, neck: FPN, solov2_head: SOLOv2Head, mask_head: SOLOv2MaskHead},
 ResNet: {depth: 18, freeze_at: 0, return_idx: [0, 1, 2, 3], num_stages: 4},
 FPN: {out_channel: 32},
 SOLOv2Head: {in_channels: 32, seg_feat_channels: 32, stacked_convs: 1,
   num_grids: [8, 8, 8, 8, 8], kernel_out_channels: 32,
   solov2_loss: SOLOv2Loss, mask_nms: MaskMatrixNMS},
 SOLOv2MaskHead: {in_channels: 32, mid_channels: 32, out_channels: 32,
   start_level: 0, end_level: 3},
 LearningRate: {base_lr: 0.0001, schedulers:
   [!PiecewiseDecay {gamma: 0.1, milestones: [8]}, !LinearWarmup {steps: 1}]},
 OptimizerBuilder: {optimizer: {momentum: 0.9, type: Momentum}},
 TrainDataset: !COCODataSet {dataset_dir: data, image_dir: images, anno_path: train.json,
   data_fields: [image, gt_bbox, gt_class, gt_poly, is_crowd]},
 TrainReader: {batch_size: 2,
   sample_transforms: [{Decode: {}}, {Poly2Mask: {}}, {NormalizeImage: {}}, {Permute: {}}],
   batch_transforms: [{PadBatch: {pad_to_stride: 32}},
     {Gt2Solov2Target: {num_grids: [8, 8, 8, 8, 8]}}]}}
"""


def test_paddledetection_with_one_class_for_seven_categories(python):
    names = [f"{number}.jpg" for number in range(7)]
    for name in names:
        photo(f"data/images/{name}", (64, 64))
    square = {"segmentation": [[8, 8, 40, 8, 40, 40, 8, 40]], "bbox": [8, 8, 32, 32]}
    objects = [annotation(image_id=n + 1, category_id=n, **square) for n in range(7)]
    coco("data/train.json", *objects, categories=enumerate("abcdefg"), images=names, size=(64, 64))
    write("solo.yml", SOLO)
    command = [python, write("train.py", PADDLEDETECTION)]
    assert_clean(*command)
    edit("solo.yml", "num_classes: 7", "num_classes: 1")
    told = ("data/train.json", "lists 7 categories", "Set num_classes to 7.")
    assert_named(command, "too-few-outputs", *told)

"""For each trainer, a small config and its data, with no fault in them."""

from builders import annotation, coco, photo, save, stripes, write

PADDLESEG = """\
batch_size: 2
iters: 10
train_dataset:
  type: Dataset
  dataset_root: data
  train_path: data/train.txt
  num_classes: 2
  mode: train
  transforms:
    - type: Normalize
optimizer: {type: SGD}
lr_scheduler: {type: PolynomialDecay, learning_rate: 0.01}
loss:
  types:
    - type: CrossEntropyLoss
  coef: [1]
model:
  type: UNet
"""
PADDLEDETECTION = """\
metric: COCO
num_classes: 1
architecture: SOLOv2
TrainDataset:
  !COCODataSet
    dataset_dir: data
    image_dir: images
    anno_path: train.json
    data_fields: [image, gt_bbox, gt_class, gt_poly, is_crowd]
"""
BONNETAL = """\
train:
  batch_size: 2
  crop_prop: {width: 16, height: 16}
backbone: {name: ERFNet}
dataset:
  name: persons
  location: data
  img_means: [0.5, 0.5, 0.5]
  img_stds: [0.2, 0.2, 0.2]
  img_prop: {width: 32, height: 24, depth: 3}
  labels: {0: background, 1: cat}
  labels_w: {0: 1.0, 1: 1.0}
  color_map: {0: [0, 0, 0], 1: [0, 255, 0]}
"""
PYSOT = """\
META_ARC: siamrpn
BACKBONE:
  TYPE: resnet50
DATASET:
  NAMES: [VID]
  VID: {ROOT: crops, ANNO: crops.json}
"""


def pairs(photos, labels, label=None):
    label = stripes(0, 1) if label is None else label
    return [(photo(f"{photos}/{n}.jpg"), save(f"{labels}/{n}.png", label)) for n in range(3)]


def paddleseg(label=None):
    pairs("data/images", "data/labels", label)
    write("data/train.txt", "".join(f"images/{n}.jpg labels/{n}.png\n" for n in range(3)))
    return write("paddleseg.yml", PADDLESEG)


def paddledetection(*annotations, **more):
    photo("data/images/a.jpg")
    coco("data/train.json", *annotations or [annotation()], **more)
    return write("paddledetection.yml", PADDLEDETECTION)


def bonnetal(label=None):
    for split in ("train", "valid"):
        pairs(f"data/{split}/img", f"data/{split}/lbl", label)
    return write("bonnetal.yaml", BONNETAL)


def pysot():
    photo("crops/walk/000001.00.x.jpg")
    write("crops.json", {"walk": {"00": {"000001": [1, 1, 9, 9]}}})
    return write("pysot.yaml", PYSOT)

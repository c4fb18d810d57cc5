"""Each trainer's own loader gives the picture, whatever the photos' depth and bands."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from builders import load_json, need, save
from mmlab_runs import dataset_of
from test_real_huggingface import loaded as huggingface_splits
from test_real_rfdetr import loaded as rfdetr_splits
from test_real_rfdetr import unchanged
from test_real_ultralytics import loaded as ultralytics_splits
from trainer_inputs import is_same_photo

import maskconv

ROWS, COLUMNS = np.mgrid[:64, :96]
BANDS = np.dstack([COLUMNS * 255 // 95, ROWS * 4, 250 - COLUMNS * 2, ROWS + COLUMNS]).astype("u1")
COLOR = BANDS[..., :3]
GRAY = BANDS[..., [0, 0, 0]]
# What is stored, its file type, and the picture that a loader of 8-bit colors must give.
PHOTOS = {
    "8-bit color": (COLOR, ".png", COLOR),
    "8-bit gray": (GRAY[..., 0], ".png", GRAY),
    "12-bit gray": (GRAY[..., 0].astype("u2") * 12 + 300, ".png", GRAY),
    "16-bit color": (COLOR.astype("u2") * 257, ".tif", COLOR),
    "float gray": (GRAY[..., 0] / np.float32(255), ".tif", GRAY),
    "four bands": (BANDS, ".tif", COLOR[..., ::-1]),
}


def convert(kind, trainer):
    stored, suffix, _ = PHOTOS[kind]
    # The splits are given, since a new one would keep these equal photos together.
    for number, split in enumerate(["train"] * 4 + ["val"]):
        mask = np.zeros((64, 96), np.uint8)
        mask[8:40, 8 + number : 60] = 1
        save(f"{kind}/masks/{split}/p{number}.png", mask)
        path = save(f"{kind}/images/{split}/p{number}{suffix}", COLOR)
        (save if suffix == ".png" else tifffile.imwrite)(path, stored)
    options = {"images": f"{kind}/images", "trainer": trainer}
    if kind == "four bands" and trainer != "nnunet":
        with pytest.raises(maskconv.LabelError, match="has 4 bands"):
            maskconv.convert(f"{kind}/masks", "out", **options)
        options["bands"] = "3,2,1"
    assert maskconv.convert(f"{kind}/masks", "out", **options).ok


def mmseg():
    return dataset_of("mmseg", "train")[0]["img"][..., ::-1]


def mmdet():
    return dataset_of("mmdet", "train")[0]["img"][..., ::-1]


def detectron2():
    from detectron2.config import get_cfg
    from detectron2.data import DatasetCatalog, DatasetMapper, MetadataCatalog

    config = get_cfg()
    had_bool = "bool" in vars(np)
    runpy.run_path("out/register.py")["configure"](config)
    if not had_bool:  # register.py adds it, and other tests must not profit from that.
        vars(np).pop("bool", None)
    entry = DatasetCatalog.get(config.DATASETS.TRAIN[0])[0]
    for name in (*config.DATASETS.TRAIN, *config.DATASETS.TEST):
        DatasetCatalog.remove(name), MetadataCatalog.remove(name)
    return DatasetMapper(config, False, augmentations=[])(entry)["image"].permute(1, 2, 0).flip(2)


def paddleseg():
    from paddleseg.cvlibs import Config, SegBuilder

    dataset = SegBuilder(Config("out/dataset.yml")).train_dataset
    dataset.transforms.transforms = []
    return dataset[0]["img"].transpose(1, 2, 0)


def paddledetection():
    import ppdet.data
    from ppdet.core import workspace
    from ppdet.data.transform import Decode

    workspace.global_config.pop("TrainDataset", None)  # It keeps what earlier configs said.
    settings = workspace.load_config("out/dataset.yml")["TrainDataset"]
    dataset = getattr(ppdet.data.source, settings.pop("name"))(**settings)
    dataset.parse_dataset()
    return Decode()(dataset.roidbs[0])["image"]


def ultralytics():
    from ultralytics.utils import checks

    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # It would download them.
        (checks.USER_CONFIG_DIR / font).touch()
    dataset = ultralytics_splits("out/data.yaml", "segment")[1][0]
    dataset.imgsz = 96
    return dataset.load_image(0)[0][..., ::-1]


def huggingface():
    return huggingface_splits("out")["train"][0]["image"]


def rfdetr():
    return unchanged(rfdetr_splits("out")[0])[0][0]


def voc():
    from torchvision.datasets import VOCSegmentation

    return VOCSegmentation("out", year="2007", image_set="train")[0][0]


def bonnetal():
    if not (checkout := os.environ.get("MASKCONV_BONNETAL")):
        pytest.skip("MASKCONV_BONNETAL is not set")
    module = runpy.run_path(f"{checkout}/train/tasks/segmentation/dataset/persons/parser.py")
    folder = Path(yaml.safe_load(Path("out/cfg.yaml").read_text())["dataset"]["location"])
    return module["load_image"](next(folder.glob("train/img/*"))).convert("RGB")


PACKAGES = {
    mmseg: "mmseg",
    mmdet: "mmdet",
    detectron2: "detectron2",
    paddleseg: "paddle",
    paddledetection: "paddle",
    ultralytics: "ultralytics",
    huggingface: "datasets",
    rfdetr: "rfdetr",
    voc: "torchvision",
    bonnetal: "torchvision",
}


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path_factory):
    for name in ("HF_HUB_OFFLINE", "YOLO_OFFLINE", "NO_ALBUMENTATIONS_UPDATE"):
        monkeypatch.setenv(name, "1")
    for name in ("HF_HOME", "YOLO_CONFIG_DIR", "SEG_HOME"):
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp()))


@pytest.mark.parametrize("kind", PHOTOS)
@pytest.mark.parametrize("loader", PACKAGES)
def test_a_loader_of_8_bits_gives_the_picture(loader, kind):
    need(PACKAGES[loader])
    convert(kind, loader.__name__)
    assert is_same_photo(loader(), PHOTOS[kind][2])


@pytest.mark.parametrize("kind", PHOTOS)
def test_nnunet_gives_every_band_as_it_is_stored(kind):
    need("nnunetv2")
    from nnunetv2.experiment_planning.verify_dataset_integrity import check_cases
    from nnunetv2.imageio.reader_writer_registry import determine_reader_writer_from_dataset_json

    convert(kind, "nnunet")
    settings = load_json("out/dataset.json")
    reader = determine_reader_writer_from_dataset_json(settings)
    files = sorted(map(str, Path("out/imagesTr").glob("p0_*")))
    label = f"out/labelsTr/p0{settings['file_ending']}"
    assert check_cases(files, label, len(settings["channel_names"]), reader)
    pixels = reader().read_images(files)[0][:, 0].transpose(1, 2, 0)
    assert np.array_equal(pixels.squeeze(), PHOTOS[kind][0])

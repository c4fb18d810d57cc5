"""Whole jobs with photos: a trainer's folder and a check, each beside what people run today."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import data
from benchmarks.jobs import Row, Setup, both, require
from benchmarks.measure import Command, measure, peer

IMAGES = 2000


def _dataset(setup: Setup) -> Path:
    """`annotations/instances.json`, and a photo of about 100 KB in `images` for each image."""

    def build(folder: Path) -> None:
        for name in ("annotations", "images"):
            (folder / name).mkdir()
        labels = data.coco_file(setup.work, IMAGES, 15_280)
        (folder / "annotations/instances.json").hardlink_to(labels)
        photos = data.files(setup.work, data.coco_photo, IMAGES)
        for number in range(IMAGES):
            (folder / f"images/{number + 1:012}.jpg").hardlink_to(photos / f"{number:06}.jpg")

    return data.kept(setup.work / f"coco_with_photos-{IMAGES}", build)


def _rows(
    job: str, ours: tuple[Command, Command], rivals: dict[str, Command], agree: object
) -> Iterator[Row]:
    one, every, *theirs = measure(*ours, *rivals.values())
    for (name, rival), timing in zip(rivals.items(), theirs, strict=True):
        if callable(agree) and rival.words[0] != "cp":
            agree(ours[0].out, rival.out)
        yield Row(job, name, one, every, timing)


def _copying(setup: Setup, src: Path) -> Command:
    out = setup.work / "output" / "cp"
    return Command(["cp", "-r", src, out], out)


def _classes_in_rows(folder: Path) -> dict[str, set[str]]:
    files = (path for path in folder.rglob("*.txt") if path.stem.isdigit())
    texts = {path.stem: path.read_text() for path in files}
    return {name: {row.split()[0] for row in text.splitlines()} for name, text in texts.items()}


def _require_same_rows(ours: Path, theirs: Path) -> None:
    """The others leave out crowds or tiny objects, so they may have fewer classes in a photo."""
    own, other = _classes_in_rows(ours), _classes_in_rows(theirs)
    require(len(own) == IMAGES and len(other) > 0.99 * IMAGES, "the number of files")
    agreeing = sum(other[name] == own[name] for name in other)
    require(agreeing > 0.85 * IMAGES, f"the classes of {IMAGES - agreeing} photos in {theirs}")


def _require_same_masks(ours: Path, theirs: Path) -> None:
    """The others stack objects in another order, and round the vertices."""
    masks = {p.stem: p for p in ours.rglob("*.png") if p.parent.name != "imagesTr"}
    others = sorted(p for p in theirs.rglob("*.png") if "Object" not in p.parent.name)
    others = [path for path in others if path.parent.name != "imagesTr"]
    require(len(masks) == IMAGES and len(others) > 0.99 * IMAGES, "the number of masks")
    pairs = ((Image.open(masks[path.stem]), Image.open(path)) for path in others[::20])
    share = np.mean([np.mean(np.asarray(own) == np.asarray(other)) for own, other in pairs])
    require(share > 0.97, f"{1 - share:.1%} of the pixels in {theirs}")


def for_ultralytics(setup: Setup) -> Iterator[Row]:
    src = _dataset(setup)
    ours = both("convert", src, "--for", "ultralytics", out=setup.ours)
    rivals = {
        "A plain script": peer("plain_yolo", src, setup.work),
        "Datumaro": peer("datumaro_yolo", src, setup.work),
        "supervision": peer("supervision_yolo", src, setup.work),
        "`cp -r`": _copying(setup, src),
    }
    return _rows("`--for ultralytics`", ours, rivals, _require_same_rows)


def _writers_of_masks(setup: Setup, src: Path, photos: str) -> dict[str, Command]:
    return {
        "A plain script": peer("plain_masks", src, setup.work, photos),
        "Datumaro": peer("datumaro_masks", src, setup.work, photos),
        "supervision": peer("supervision_masks", src, setup.work, photos),
    }


def for_mmseg(setup: Setup) -> Iterator[Row]:
    src = _dataset(setup)
    ours = both("convert", src, "--for", "mmseg", out=setup.ours)
    rivals = _writers_of_masks(setup, src, "jpg")
    return _rows("`--for mmseg`", ours, rivals, _require_same_masks)


def for_nnunet(setup: Setup) -> Iterator[Row]:
    """nnU-Net takes no JPEG, so each photo is decoded and saved as a PNG."""
    src = _dataset(setup)
    ours = both("convert", src, "--for", "nnunet", out=setup.ours.with_name("Dataset001_Bench"))
    rivals = _writers_of_masks(setup, src, "png")
    return _rows("`--for nnunet`", ours, rivals, _require_same_masks)


def check_with_photos(setup: Setup) -> Iterator[Row]:
    src = _dataset(setup)
    ours = both("check", src, "--json")
    rivals = {
        "Datumaro's validator": peer("datumaro_check", src, setup.work),
        "supervision's loader": peer("supervision_check", src, setup.work),
    }
    for row in _rows("`check`, with photos", ours, rivals, None):
        found = json.loads(row.one.stdout)["files"]["read"], int(row.theirs.stdout.split()[-1])
        require(found == (IMAGES, IMAGES), f"the number of images, {found}")
        yield row


JOBS = (for_ultralytics, for_mmseg, for_nnunet, check_with_photos)

"""What people run today, each as a script of its own: `python peers.py NAME SRC OUT TABLE`.

TABLE is a JSON list of colors or names. Each script imports only what it needs.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any


def opencv_table(src: Path, out: Path, colors: list) -> None:
    import cv2
    import numpy as np

    table = np.full(1 << 24, 255, np.uint8)
    for (red, green, blue), index in colors:
        table[red << 16 | green << 8 | blue] = index
    for path in sorted([*src.glob("*.png"), *src.glob("*.bmp")]):
        bgr = cv2.imread(str(path)).astype(np.int32)
        mask = table[bgr[..., 2] << 16 | bgr[..., 1] << 8 | bgr[..., 0]]
        cv2.imwrite(str(out / f"{path.stem}.png"), mask)


def datumaro(src: Path, out: Path, colors: list) -> None:
    import cv2
    from datumaro.util.mask_tools import unpaint_mask

    inverse = {tuple(color): index for color, index in colors}
    for path in sorted(src.glob("*.png")):
        cv2.imwrite(str(out / path.name), unpaint_mask(cv2.imread(str(path)), inverse))


def labelme(src: Path, out: Path, names: list) -> None:
    import numpy as np
    from labelme.utils import shapes_to_label
    from PIL import Image

    values = {name: index for index, name in enumerate(names)}
    for path in sorted(src.glob("*.json")):
        document = json.loads(path.read_bytes())
        size = document["imageHeight"], document["imageWidth"]
        mask, _ = shapes_to_label(
            img_shape=size, shapes=document["shapes"], label_name_to_value=values
        )
        Image.fromarray(mask.astype(np.uint8)).save(out / f"{path.stem}.png")


def labelme2coco(src: Path, out: Path, _: list) -> None:
    import labelme2coco

    labelme2coco.convert(str(src), str(out))


def category_indices(file: Any) -> dict[int, int]:
    return {category: number for number, category in enumerate(sorted(file.cats), 1)}


def coco_mask(file: Any, image: dict, index: dict[int, int]) -> Any:
    import numpy as np

    mask = np.zeros((image["height"], image["width"]), np.uint8)
    for annotation in file.imgToAnns[image["id"]]:
        mask[file.annToMask(annotation) > 0] = index[annotation["category_id"]]
    return mask


def pycocotools(src: Path, out: Path, _: list) -> None:
    from PIL import Image
    from pycocotools.coco import COCO

    file = COCO(str(src))
    index = category_indices(file)
    for image in file.dataset["images"]:
        mask = coco_mask(file, image, index)
        Image.fromarray(mask).save(out / Path(image["file_name"]).with_suffix(".png"))


def supervision(src: Path, out: Path, _: list) -> None:
    import numpy as np
    from PIL import Image
    from supervision import DetectionDataset

    paths = (str(src / name) for name in ("images/train", "labels/train", "data.yaml"))
    dataset = DetectionDataset.from_yolo(*paths, force_masks=True)
    for path, objects in dataset.annotations.items():  # Iterating the dataset would decode photos.
        mask = np.zeros(Image.open(path).size[::-1], np.uint8)
        for number, class_id in enumerate(objects.class_id):
            mask[objects.mask[number]] = class_id + 1
        Image.fromarray(mask).save(out / f"{Path(path).stem}.png")


def unique(src: Path, out: Path, _: list) -> None:
    import numpy as np
    from PIL import Image

    values = set()
    for path in sorted(src.glob("*.png")):
        values.update(np.unique(np.asarray(Image.open(path))).tolist())
    print(json.dumps(sorted(values)))


def bincount(src: Path, out: Path, table: list) -> None:
    import numpy as np
    from PIL import Image

    predictions, classes = table
    matrix = np.zeros(classes * classes, np.int64)
    for path in sorted(src.glob("*.png")):
        truth = np.asarray(Image.open(path))
        other = np.asarray(Image.open(Path(predictions, path.name)))
        kept = truth != 255
        codes = classes * truth[kept].astype(np.int64) + other[kept]
        matrix += np.bincount(codes, minlength=len(matrix))
    print(json.dumps(matrix.reshape(classes, classes).tolist()))


# Whole jobs, from `annotations/instances.json` and `images`. TABLE is "png" where photos must be.


def copy_photo(path: Path, out: Path, kind: object) -> None:
    if kind != "png":
        shutil.copyfile(path, out / "images" / path.name)
        return
    import cv2  # It writes a PNG several times as fast as Pillow does.

    cv2.imwrite(str(out / "imagesTr" / f"{path.stem}_0000.png"), cv2.imread(str(path)))


def make_folders(out: Path) -> None:
    for name in ("images", "imagesTr", "labels"):
        (out / name).mkdir()


def plain_yolo(src: Path, out: Path, _: list) -> None:
    """It checks nothing, and leaves out the crowds, as Ultralytics' own converter does."""
    file = json.loads((src / "annotations/instances.json").read_bytes())
    numbers = {category["id"]: n for n, category in enumerate(file["categories"])}
    by_image: dict[int, list] = {}
    for annotation in file["annotations"]:
        by_image.setdefault(annotation["image_id"], []).append(annotation)
    make_folders(out)
    for image in file["images"]:
        size, rows = (image["width"], image["height"]), []
        for annotation in by_image.get(image["id"], []):
            for ring in [] if annotation["iscrowd"] else annotation["segmentation"]:
                words = (f"{value / size[n % 2]:.6f}" for n, value in enumerate(ring))
                rows.append(f"{numbers[annotation['category_id']]} {' '.join(words)}\n")
        (out / "labels" / image["file_name"]).with_suffix(".txt").write_text("".join(rows))
        copy_photo(src / "images" / image["file_name"], out, "jpg")


def plain_masks(src: Path, out: Path, kind: object) -> None:
    from PIL import Image
    from pycocotools.coco import COCO

    file = COCO(str(src / "annotations/instances.json"))
    index = category_indices(file)
    make_folders(out)
    for image in file.dataset["images"]:
        path = (out / "labels" / image["file_name"]).with_suffix(".png")
        Image.fromarray(coco_mask(file, image, index)).save(path)
        copy_photo(src / "images" / image["file_name"], out, kind)


def datumaro_dataset(src: Path) -> Any:
    import datumaro

    path = str(src / "annotations/instances.json")
    return datumaro.Dataset.import_from(path, "coco_instances", subset="")


def datumaro_yolo(src: Path, out: Path, _: list) -> None:
    """Its exporter writes boxes, which is less work than outlines."""
    dataset = datumaro_dataset(src)
    dataset.transform("random_split", splits=[("train", 0.8), ("val", 0.2)])
    dataset.transform("shapes_to_boxes")
    dataset.export(str(out), "yolo_ultralytics", save_media=True)


def datumaro_masks(src: Path, out: Path, kind: object) -> None:
    dataset = datumaro_dataset(src)
    dataset.transform("polygons_to_masks")
    more = {"image_ext": ".png"} if kind == "png" else {}
    options = {"save_media": True, "apply_colormap": False, "label_map": "source"}
    dataset.export(str(out), "voc_segmentation", **options, **more)
    for path in (out / "JPEGImages").glob("*.png"):
        path.unlink()  # The benchmark would take it for a mask.


def datumaro_check(src: Path, out: Path, _: list) -> None:
    from datumaro.plugins.validators import SegmentationValidator

    dataset = datumaro_dataset(src)
    SegmentationValidator().validate(dataset)
    print(len(dataset))


def supervision_dataset(src: Path) -> Any:
    from supervision import DetectionDataset

    paths = str(src / "images"), str(src / "annotations/instances.json")
    return DetectionDataset.from_coco(*paths, force_masks=True)


def supervision_yolo(src: Path, out: Path, _: list) -> None:
    paths = (str(out / name) for name in ("images", "labels", "data.yaml"))
    supervision_dataset(src).as_yolo(*paths)


def supervision_masks(src: Path, out: Path, kind: object) -> None:
    import numpy as np
    from PIL import Image

    make_folders(out)
    for path, objects in supervision_dataset(src).annotations.items():
        mask = np.zeros(Image.open(path).size[::-1], np.uint8)
        for number, class_id in enumerate(objects.class_id):
            mask[objects.mask[number]] = class_id + 1
        Image.fromarray(mask).save(out / "labels" / f"{Path(path).stem}.png")
        copy_photo(Path(path), out, kind)


def supervision_check(src: Path, out: Path, _: list) -> None:
    """It has no check, so this only loads the objects."""
    print(len(supervision_dataset(src)))


def rasterize(src: Path, out: Path, _: list) -> None:
    import rasterio
    from rasterio import features

    with rasterio.open(src / "town.tif") as photo:
        profile = photo.profile | {"count": 1}
    found = json.loads((src / "town.geojson").read_bytes())["features"]
    pairs = [(one["geometry"], one["properties"]["class"]) for one in found]
    shape = profile["height"], profile["width"]
    mask = features.rasterize(pairs, shape, transform=profile["transform"], dtype="uint8")
    with rasterio.open(out / "town.tif", "w", **profile) as file:
        file.write(mask, 1)


if __name__ == "__main__":
    name, src, out, table = sys.argv[1:]
    globals()[name](Path(src), Path(out), json.loads(table))

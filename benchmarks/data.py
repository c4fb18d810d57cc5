"""Seeded inputs with the statistics of real sets. Each is built once, and kept."""

import base64
import io
import json
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from maskconv import Palette

PALETTE = Palette.load("cityscapes")
COLORS = np.array(PALETTE.colors, np.uint8)
LABELS = ["_background_", *(f"thing_{number}" for number in range(1, 11))]


def kept(folder: Path, build: Callable[[Path], object]) -> Path:
    """Built under another name first, so that an interrupted build is never taken as whole."""
    if not folder.exists():
        print(f"building {folder}", file=sys.stderr)
        partial_folder = folder.with_suffix(".partial")
        shutil.rmtree(partial_folder, ignore_errors=True)
        partial_folder.mkdir(parents=True)
        build(partial_folder)
        partial_folder.rename(folder)
    return folder


def files(work: Path, write: Callable[[Path, int], None], total: int) -> Path:
    def build(folder: Path) -> None:
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(write, folder), range(total), chunksize=max(1, total // 50)))

    return kept(work / f"{write.__name__}-{total}", build)


def blob(rng: np.random.Generator, size: tuple[int, int], radius: float, corners: int) -> NDArray:
    """A wavy outline, as (corners, 2) points inside the image."""
    angles = np.sort(rng.uniform(0, 2 * np.pi, corners))
    waves = sum(np.sin(n * angles + rng.uniform(0, 7)) * 0.3 / n for n in (2, 3, 5, 9))
    reach = radius * (1 + waves + rng.normal(0, 0.03, corners))
    offsets = np.column_stack([np.cos(angles), np.sin(angles)]) * reach[:, None]
    return np.clip(offsets + rng.uniform(0.1, 0.9, 2) * size, 0, np.subtract(size, 1))


def street(seed: int, size: tuple[int, int] = (2048, 1024), objects: int = 70) -> NDArray:
    """About 15,000 runs at the default size. Real Cityscapes masks have 11,000 to 21,000."""
    rng, canvas = np.random.default_rng(seed), Image.new("L", size)
    radii = np.sort(rng.lognormal(np.log(size[1] / 21), 0.9, objects))[::-1]
    for radius in radii:
        points = blob(rng, size, radius, 40).ravel().tolist()
        ImageDraw.Draw(canvas).polygon(points, fill=int(rng.integers(len(COLORS))))
    return np.asarray(canvas)


def color_mask(folder: Path, number: int) -> None:
    Image.fromarray(COLORS[street(number)]).save(folder / f"{number:04}.png")


def camvid_mask(folder: Path, number: int) -> None:
    """About 10,000 runs, as CamVid's masks have."""
    Image.fromarray(COLORS[street(number, (960, 720), 75)]).save(folder / f"{number:04}.png")


def voc_mask(folder: Path, number: int) -> None:
    """About 2,900 runs, and a palette of 256 colors, as VOC's masks have."""
    image = Image.fromarray(street(number, (500, 375), 40))
    image.putpalette(COLORS.tobytes().ljust(768, b"\1"))
    image.save(folder / f"{number:04}.png")


def suim_mask(folder: Path, number: int) -> None:
    Image.fromarray(COLORS[street(number, (480, 448), 10)]).save(folder / f"{number:04}.bmp")


def index_mask(folder: Path, number: int) -> None:
    Image.fromarray(street(number)).save(folder / f"{number:04}.png")


def predicted_mask(folder: Path, number: int) -> None:
    """Its edges are a few pixels off, and one class is taken for another."""
    mask = np.roll(street(number), (3, 5), (0, 1))
    Image.fromarray(np.where(mask == 4, np.uint8(3), mask)).save(folder / f"{number:04}.png")


def small_mask(folder: Path, number: int) -> None:
    path = folder / f"{number // 1000:03}" / f"{number:06}.png"
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(COLORS[street(number, (64, 64), 4)]).save(path)


def linked_masks(work: Path, total: int) -> Path:
    """Small index masks with their palette. Every folder links to the thousand of the first."""

    def build(folder: Path) -> None:
        PALETTE.save(folder / "palette.yml")
        for number in range(total):
            path = folder / f"{number // 1000:03}" / f"{number:06}.png"
            path.parent.mkdir(exist_ok=True)
            if number < 1000:
                Image.fromarray(street(number, (64, 64), 4)).save(path)
            else:
                path.hardlink_to(folder / "000" / f"{number % 1000:06}.png")

    return kept(work / f"linked_masks-{total}", build)


def linked_pairs(work: Path, total: int, photo_name: str, mask_name: str) -> Path:
    """Small photos and their masks. `{}` in a name is the number. Most are links to a thousand."""

    def build(folder: Path) -> None:
        PALETTE.save(folder / "palette.yml")
        for name in (photo_name, mask_name):
            (folder / name).parent.mkdir()
        for number in range(total):
            if number < 1000:
                _scene(number, (64, 64)).convert("RGB").save(folder / photo_name.format(number))
                Image.fromarray(street(number, (64, 64), 4)).save(folder / mask_name.format(number))
                continue
            for name in (photo_name, mask_name):
                (folder / name.format(number)).hardlink_to(folder / name.format(number % 1000))

    return kept(work / f"pairs_{Path(mask_name).parent}-{total}", build)


def huge_mask(folder: Path, number: int) -> None:
    image = Image.fromarray(street(number, (20_000, 20_000), 400))
    image.putpalette(COLORS.tobytes())
    image.convert("RGB").save(folder / f"{number}.png")


def photo_of(rng: np.random.Generator, size: tuple[int, int]) -> bytes:
    grain = Image.fromarray(rng.integers(0, 256, (135, 240, 3), np.uint8))
    photo = io.BytesIO()
    grain.filter(ImageFilter.BoxBlur(1)).resize(size, Image.Resampling.BICUBIC).save(photo, "JPEG")
    return photo.getvalue()


def huge_photo(folder: Path, number: int) -> None:
    (folder / f"{number}.jpg").write_bytes(photo_of(np.random.default_rng(number), (20_000,) * 2))


def _scene(seed: int, size: tuple[int, int]) -> Image.Image:
    """Patches of three sizes. Each is unlike that of any other seed."""
    rng, gray = np.random.default_rng(seed), Image.new("L", (80, 60))
    for columns, share in ((6, 1), (16, 0.4), (40, 0.2)):
        patches = Image.fromarray(rng.integers(0, 256, (columns * 3 // 4, columns), np.uint8))
        gray = Image.blend(gray, patches.resize(gray.size, Image.Resampling.BICUBIC), share)
    return gray.resize(size, Image.Resampling.BILINEAR)


def _scene_or_twin(number: int, size: tuple[int, int]) -> Image.Image:
    """Every hundredth is the one before it, mirrored and cropped by 5%."""
    if number % 100 != 1:
        return _scene(number, size)
    mirrored = _scene(number - 1, size).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return mirrored.crop((size[0] // 40, size[1] // 40, size[0] * 39 // 40, size[1] * 39 // 40))


def vga_photo(folder: Path, number: int) -> None:
    _save_with_grain(_scene_or_twin(number, (640, 480)), folder, number)


def coco_photo(folder: Path, number: int) -> None:
    _save_with_grain(_scene(number, (640, 480)), folder, number)


def _save_with_grain(scene: Image.Image, folder: Path, number: int) -> None:
    """With so much that it takes about 100 KB, as a camera's 640x480 JPEG does."""
    gray = np.asarray(scene)[..., None]
    grain = np.random.default_rng(number).integers(-20, 21, (*gray.shape[:2], 3))
    pixels = (gray + grain).clip(0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(folder / f"{number:06}.jpg", quality=90)


def small_photo(folder: Path, number: int) -> None:
    _scene_or_twin(number, (160, 120)).save(folder / f"{number:06}.jpg")


def coco_outline(rng: np.random.Generator) -> NDArray:
    """As in COCO 2017: 24 points to a polygon, and a median area near 1,100."""
    return blob(rng, (640, 480), min(200, rng.lognormal(3.1, 1)), rng.integers(8, 41))


def yolo_folder(work: Path, images: int) -> Path:
    def row(rng: np.random.Generator) -> str:
        fractions = (coco_outline(rng) / (640, 480)).ravel()
        return " ".join([str(rng.integers(80)), *(f"{n:.6f}" for n in fractions)]) + "\n"

    def build(folder: Path) -> None:
        rng = np.random.default_rng(0)
        photo, names = photo_of(rng, (640, 480)), [f"thing_{n}" for n in range(80)]
        (folder / "data.yaml").write_text(json.dumps({"train": "images/train", "names": names}))
        for name in ("images", "labels"):
            (folder / name / "train").mkdir(parents=True)
        for number in range(images):
            rows = [row(rng) for _ in range(1 + rng.poisson(6.5))]
            (folder / f"images/train/{number:04}.jpg").write_bytes(photo)
            (folder / f"labels/train/{number:04}.txt").write_text("".join(rows))

    return kept(work / f"yolo-{images}", build)


def labelme_file(folder: Path, number: int) -> None:
    rng, size = np.random.default_rng(number), (1920, 1080)
    photo = photo_of(rng, size)
    shapes = [
        {
            "label": str(rng.choice(LABELS[1:])),
            "points": blob(rng, size, rng.lognormal(4.4, 0.5), 30).tolist(),
            "group_id": None,
            "shape_type": "polygon",
            "flags": {},
        }
        for _ in range(20)
    ]
    document = {
        "version": "5.5.0",
        "flags": {},
        "shapes": shapes,
        "imagePath": f"{number:04}.jpg",
        "imageData": base64.b64encode(photo).decode(),
        "imageHeight": size[1],
        "imageWidth": size[0],
    }
    (folder / f"{number:04}.jpg").write_bytes(photo)
    (folder / f"{number:04}.json").write_text(json.dumps(document, indent=2))


def coco_file(work: Path, images: int, annotations: int) -> Path:
    """As in COCO 2017, 1% of the annotations are crowds."""
    from pycocotools import mask as coco_mask

    def annotation(rng: np.random.Generator, number: int) -> dict:
        points = coco_outline(rng)
        corner, sides = points.min(axis=0), np.ptp(points, axis=0)
        outline, crowd = [points.round(2).ravel().tolist()], number % 100 == 0
        if crowd:
            pixels = coco_mask.decode(coco_mask.frPyObjects(outline, 480, 640)).ravel("F")
            edges = np.flatnonzero(np.diff(pixels, prepend=0))
            runs = np.diff(edges, prepend=0, append=pixels.size).tolist()
            outline = {"counts": runs, "size": [480, 640]}
        return {
            "segmentation": outline,
            "area": float(sides.prod() * 0.6),
            "iscrowd": int(crowd),
            "image_id": int(rng.integers(images)) + 1,
            "bbox": [*corner.round(2).tolist(), *sides.round(2).tolist()],
            "category_id": int(rng.integers(80)) + 1,
            "id": number,
        }

    def build(folder: Path) -> None:
        rng = np.random.default_rng(0)
        head = {
            "images": [
                {"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480}
                for n in range(1, images + 1)
            ],
            "categories": [{"id": n, "name": f"thing_{n}"} for n in range(1, 81)],
        }
        with open(folder / "instances.json", "w") as file:
            file.write(json.dumps(head)[:-1] + ', "annotations": [')
            for number in range(1, annotations + 1):
                file.write((", " if number > 1 else "") + json.dumps(annotation(rng, number)))
            file.write("]}")

    return kept(work / f"coco-{images}", build) / "instances.json"

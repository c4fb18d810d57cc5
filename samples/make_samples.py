"""Draws the samples. It uses only Pillow and nibabel, so that the files can test maskconv."""

import json
import random
import shutil
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

HERE = Path(__file__).parent
WIDTH, HEIGHT, HORIZON = 400, 300, 170
MAP_SIDE, EAST, NORTH = 320, 412_000.0, 5_318_000.0
# name: mask color, COCO category id
CLASSES = {
    "road": ((128, 64, 128), 3),
    "building": ((230, 145, 56), 7),
    "tree": ((66, 160, 71), 12),
    "car": ((30, 110, 230), 21),
    "person": ((220, 20, 60), 40),
}


def shape(label, kind, points, paint, group=None):
    points = [[round(x, 1), round(y, 1)] for x, y in points]
    return {"label": label, "points": points, "group_id": group, "shape_type": kind, "paint": paint}


def placed(outline, x, y, scale):
    return [(x + dx * scale, y + dy * scale) for dx, dy in outline]


def scene(rng):
    top = rng.uniform(196, 206)
    road = [(0, top), (WIDTH - 1, top - 6), (WIDTH - 1, HEIGHT - 14), (0, HEIGHT - 8)]
    shapes = [shape("road", "polygon", road, (84, 86, 94))]
    x = rng.uniform(4, 30)
    while x < WIDTH - 90:
        width, height = rng.uniform(52, 86), rng.uniform(64, 136)
        wall = rng.choice([(196, 170, 140), (172, 112, 92), (150, 160, 176), (214, 204, 186)])
        corners = [(x, HORIZON + 8 - height), (x + width, HORIZON + 8)]
        shapes.append(shape("building", "rectangle", corners, wall))
        x += width + rng.uniform(10, 60)
    for group, x in enumerate(rng.sample(range(34, WIDTH - 30, 80), 2)):
        radius = rng.uniform(20, 28)
        trunk = [(x - 3, 140), (x + 3, 140), (x + 5, 188), (x - 5, 188)]
        shapes.append(shape("tree", "polygon", trunk, (98, 72, 50), group))
        shapes.append(shape("tree", "circle", [(x, 130), (x + radius, 130)], (58, 118, 62), group))
    car = [(0, 0), (0, -14), (14, -18), (24, -31), (54, -31), (66, -18), (82, -14), (82, 0)]
    car += [(72, 0), (70, 7), (60, 7), (58, 0), (24, 0), (22, 7), (12, 7), (10, 0)]
    for x, y, scale in ((rng.uniform(20, 110), 226, 0.9), (rng.uniform(190, 280), 266, 1.25)):
        paint = rng.choice([(190, 40, 40), (236, 236, 240), (40, 80, 160), (236, 190, 50)])
        shapes.append(shape("car", "polygon", placed(car, x, y, scale), paint))
    body = [(-5, 0), (-4, -16), (-7, -17), (-6, -30), (6, -30), (7, -17), (4, -16), (5, 0)]
    for group in range(10, 10 + rng.randint(1, 2)):
        x, y = rng.uniform(140, 170) + 190 * (group - 10), rng.uniform(190, 194)
        shapes.append(shape("person", "polygon", placed(body, x, y, 1), (52, 60, 120), group))
        head = [(x, y - 34), (x + 4.5, y - 34)]
        shapes.append(shape("person", "circle", head, (224, 178, 150), group))
    return shapes


def draw(pen, item, color, scale=1):
    points = [(x * scale, y * scale) for x, y in item["points"]]
    if item["shape_type"] == "circle":
        (x, y), radius = points[0], abs(points[1][0] - points[0][0])
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), color, color)
    elif item["shape_type"] == "rectangle":
        pen.rectangle(points, color, color)
    else:
        pen.polygon(points, color, color)


def photo(shapes, seed):
    heights = np.linspace(0, 1, 2 * HEIGHT)[:, None, None]
    sky = (120, 170, 226) + heights * np.array((190, 110, 30))
    ground = (160, 176, 128) - heights * np.array((40, 30, 40))
    rows = np.where(heights < HORIZON / HEIGHT, sky, ground).clip(0, 255)
    image = Image.fromarray(rows.repeat(2 * WIDTH, axis=1).astype(np.uint8))
    pen = ImageDraw.Draw(image)
    for item in shapes:
        draw(pen, item, item["paint"], 2)
        points = [(2 * x, 2 * y) for x, y in item["points"]]
        if item["label"] == "building":
            (left, top), (right, bottom) = np.array(points, int)
            for x in range(left + 14, right - 22, 30):
                for y in range(top + 16, bottom - 36, 38):
                    pen.rectangle((x, y, x + 14, y + 20), (70, 90, 116))
        elif item["label"] == "road":
            for x in range(10, 2 * WIDTH, 110):
                pen.rectangle((x, 488 - x // 70, x + 56, 493 - x // 70), (226, 224, 210))
        elif item["label"] == "car":
            window = np.array(points[2:6])
            pen.polygon((window * 0.8 + window.mean(0) * 0.2).ravel().tolist(), (60, 78, 96))
            pen.polygon(points[8:12], (28, 28, 30))
            pen.polygon(points[12:], (28, 28, 30))
    image = image.filter(ImageFilter.GaussianBlur(0.8)).resize((WIDTH, HEIGHT))
    grain = np.random.default_rng(seed).normal(0, 3, (HEIGHT, WIDTH, 1))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


def mask(shapes, colors, mode="RGB"):
    image = Image.new(mode, (WIDTH, HEIGHT))
    for item in shapes:
        if item["label"] in colors:
            draw(ImageDraw.Draw(image), item, colors[item["label"]])
    return image


def ring(item):
    points = np.array(item["points"])
    if item["shape_type"] == "rectangle":
        points = points[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]
    elif item["shape_type"] == "circle":
        angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
        points = points[0] + np.ptp(points[:, 0]) * np.c_[np.cos(angles), np.sin(angles)]
    return points.round(1)


def coco(scenes):
    images, annotations = [], []
    for number, (name, shapes) in enumerate(scenes.items(), 1):
        images.append({"id": number, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT})
        objects = {}
        for position, item in enumerate(shapes):
            key = ("single", position) if item["group_id"] is None else item["group_id"]
            objects.setdefault(key, []).append(item)
        for parts in objects.values():
            corners = np.concatenate([ring(part) for part in parts])
            pixels = np.count_nonzero(mask(parts, {parts[0]["label"]: 1}, "L"))
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": CLASSES[parts[0]["label"]][1],
                    "segmentation": [ring(part).ravel().tolist() for part in parts],
                    "bbox": [*corners.min(0).tolist(), *np.ptp(corners, axis=0).round(1).tolist()],
                    "area": int(pixels),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": number, "name": name} for name, (_, number) in CLASSES.items()]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def labelme(name, shapes):
    return {
        "version": "5.5.0",
        "flags": {},
        "shapes": [{k: v for k, v in s.items() if k != "paint"} | {"flags": {}} for s in shapes],
        "imagePath": f"../photos/{name}.jpg",
        "imageData": None,
        "imageHeight": HEIGHT,
        "imageWidth": WIDTH,
    }


def save(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content) + "\n")


def write_scenes(folder, scenes):
    colors = {name: color for name, (color, _) in CLASSES.items()}
    for seed, (name, shapes) in enumerate(scenes.items()):
        save(folder / "photos" / f"{name}.jpg", photo(shapes, seed), quality=82)
        save(folder / "masks" / f"{name}.png", mask(shapes, colors))
        save(folder / "labelme" / f"{name}.json", labelme(name, shapes))
    save(folder / "instances.json", coco(scenes))
    rows = [f"{name}: {list(color)}\n" for name, color in colors.items()]
    save(folder / "palette.yml", "background: [0, 0, 0]\n" + "".join(rows))


def write_broken(folder, scenes):
    """A set with one class, car. Each file's name says what is wrong with it."""
    names = ["good", "red", "white", "stray", "gray", "jpeg", "cut_short", "one_bit"]
    cars = {}
    for seed, (name, shapes) in enumerate(zip(names, scenes.values(), strict=True)):
        save(folder / "photos" / f"{name}.jpg", photo(shapes, seed), quality=70)
        cars[name] = [item for item in shapes if item["label"] == "car"]
    masks = folder / "masks"
    red = {name: mask(shapes, {"car": (255, 0, 0)}) for name, shapes in cars.items()}
    index = {name: mask(shapes, {"car": 1}, "L") for name, shapes in cars.items()}
    ImageDraw.Draw(index["stray"]).line([(301, 90), (303, 91)], 7)
    for name in ("good", "stray", "cut_short"):
        save(masks / f"{name}.png", index[name])
    (masks / "cut_short.png").write_bytes((masks / "cut_short.png").read_bytes()[:200])
    save(masks / "red.png", red["red"])
    save(masks / "white.png", mask(cars["white"], {"car": 255}, "L"))
    save(masks / "gray.png", red["gray"].convert("L"))
    save(masks / "jpeg.png", red["jpeg"], format="JPEG", quality=80)
    save(masks / "one_bit.png", mask(cars["one_bit"], {"car": 1}, "1"))
    save(folder / "palette.yml", "background: [0, 0, 0]\ncar: [255, 0, 0]\n")

    first, second = cars["good"]
    click = shape("car", "polygon", [(330, 96), (338, 101)], None)
    x, y = second["points"][2]
    under = shape("car", "rectangle", [(x + 14, y + 2), (x + 26, y + 12)], None)
    shapes = [first, click, under, second | {"label": "Car"}]
    save(folder / "labelme" / "good.json", labelme("good", shapes))

    document = coco({name: cars[name] for name in names[:3]})
    document["categories"] = [{"id": CLASSES["car"][1], "name": "car"}]
    document["annotations"][3]["category_id"] = 5
    save(folder / "instances.json", document)


def write_cvat(folder, scenes):
    """Five of the scenes, laid out as CVAT exports them with their photos."""
    lines = ['<?xml version="1.0" encoding="utf-8"?>', "<annotations>", "  <version>1.1</version>"]
    lines += ["  <meta><job><labels>"]
    for name, (color, _) in CLASSES.items():
        lines += [f"    <label><name>{name}</name><color>#{bytes(color).hex()}</color></label>"]
    lines += ["  </labels></job></meta>"]
    for number, (name, shapes) in enumerate(list(scenes.items())[:5]):
        save(folder / "images" / f"{name}.jpg", photo(shapes, number), quality=70)
        lines += [f'  <image id="{number}" name="{name}.jpg" width="{WIDTH}" height="{HEIGHT}">']
        for layer, item in enumerate(shapes):
            points = ";".join(f"{x},{y}" for x, y in ring(item))
            lines += [f'    <polygon label="{item["label"]}" points="{points}" z_order="{layer}"/>']
        lines += ["  </image>"]
    save(folder / "annotations.xml", "\n".join([*lines, "</annotations>\n"]))


def abdomen(rng):
    """A CT scan and its labels, as (x, y, slices). The ids are 1, 2 and 4."""
    x, y, z = np.ogrid[:56, :48, :16]

    def blob(center, radii):
        center = center + rng.uniform(-1.5, 1.5, 3)
        parts = zip((x, y, z), center, radii, strict=True)
        return sum(((axis - middle) / radius) ** 2 for axis, middle, radius in parts) < 1

    labels = np.zeros((56, 48, 16), np.uint8)
    labels[blob((36, 27, 9), (12, 10, 6))] = 1
    labels[blob((16, 17, 6), (5, 6, 4))] = 2
    labels[blob((38, 28, 9), (4, 4, 2))] = 4
    tissue = np.array([-30, 110, 190, 0, 40])[labels] + 10 * rng.integers(-3, 4, labels.shape)
    tissue[blob((28, 10, 8), (3.5, 3.5, 99))] += 500
    return np.where(blob((28, 23, 8), (25, 21, 99)), tissue, -1000).astype(np.int16), labels


def write_volumes(folder, _):
    """One label is flipped against its scan, and one is scaled."""
    rng = np.random.default_rng(7)
    affine = nibabel.affines.from_matvec(np.diag([5.5, 5.5, 10]), [-150, -130, 400])
    names = ["patient1_pre", "patient1_post", *(f"patient{number}" for number in range(2, 6))]
    for name in names:
        scan, labels = (nibabel.Nifti1Image(voxels, affine) for voxels in abdomen(rng))
        if name == "patient2":
            labels = labels.as_reoriented(np.array([[0, -1], [1, 1], [2, 1]]))
        if name == "patient3":
            labels = nibabel.Nifti1Image(labels.get_fdata(), affine, labels.header)
        for kind, image in (("images", scan), ("labels", labels)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            nibabel.save(image, folder / kind / f"{name}.nii.gz")


def village(rng):
    """Seen from above: each shape's class, paint and rings, in the pixels of both photos."""

    def around(x, y, radii, turn=0.0):
        angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False) + turn
        return (np.c_[np.cos(angles), np.sin(angles)] * np.c_[radii] + (x, y)).tolist()

    bends = [(x, 150 + 24 * np.sin(x / 110)) for x in range(-20, 2 * MAP_SIDE + 40, 20)]
    road = [*bends, *((x, y + 14) for x, y in reversed(bends))]
    shapes = [("road", (128, 126, 122), [road])]
    for x in (110, 430):
        shore = around(x, 262, [rng.uniform(36, 46) for _ in range(14)])
        shapes.append(("water", (52, 92, 128), [shore, around(x + 6, 258, [10] * 8)[::-1]]))
    for x, y in bends[2:-2:2]:
        for offset in rng.sample((-84, -36, 44), 2):
            roof = rng.choice([(176, 84, 62), (196, 190, 180), (110, 100, 104)])
            corners = around(x, y + offset, [rng.uniform(10, 16)] * 4, rng.uniform(0.5, 1.1))
            shapes.append(("building", roof, [corners]))
    return shapes


def write_maps(folder, _):
    """Two neighboring GeoTIFFs with pixels of half a meter, and one GeoJSON file for both."""
    shapes = village(random.Random(3))
    grass = np.random.default_rng(0).normal(0, 9, (10, 20, 1)) + np.array((104, 134, 84))
    image = Image.fromarray(grass.astype(np.uint8)).resize((2 * MAP_SIDE, MAP_SIDE))
    features = []
    for name, paint, rings in shapes:
        for points, color in zip(rings, (paint, (104, 134, 84)), strict=False):
            ImageDraw.Draw(image).polygon([(x - 0.5, y - 0.5) for x, y in points], color)
        on_map = [[[round(EAST + x / 2, 2), round(NORTH - y / 2, 2)] for x, y in r] for r in rings]
        geometry = {"type": "Polygon", "coordinates": [[*own, own[0]] for own in on_map]}
        features.append({"type": "Feature", "properties": {"class": name}, "geometry": geometry})
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}}
    save(folder / "labels.geojson", {"type": "FeatureCollection", "crs": crs, "features": features})
    grain = np.random.default_rng(1).normal(0, 4, (MAP_SIDE, 2 * MAP_SIDE, 1))
    pixels = (np.asarray(image.filter(ImageFilter.GaussianBlur(0.6))) + grain).astype(np.uint8)
    for name, left in (("west", 0), ("east", MAP_SIDE)):
        tags = {
            33550: (0.5, 0.5, 0.0),  # the size of a pixel
            33922: (0.0, 0.0, 0.0, EAST + left / 2, NORTH, 0.0),  # the top left corner
            34735: (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32633),  # the CRS
        }
        part = Image.fromarray(pixels[:, left : left + MAP_SIDE]).convert("YCbCr")
        save(folder / "images" / f"{name}.tif", part, tiffinfo=tags, compression="jpeg", quality=85)


def main():
    rng = random.Random(7)
    scenes = {f"street_{number:02}": scene(rng) for number in range(1, 9)}
    writers = {"scenes": write_scenes, "broken": write_broken, "cvat": write_cvat}
    for name, write in (writers | {"volumes": write_volumes, "maps": write_maps}).items():
        shutil.rmtree(HERE / name, ignore_errors=True)
        write(HERE / name, scenes)


if __name__ == "__main__":
    main()

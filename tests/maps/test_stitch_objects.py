"""Predicted objects stay apart where they touch, and stay one where tiles cut them."""

from pathlib import Path

import numpy as np
import pytest
from builders import load, load_json, mostly_long, need, only, photo, save, write
from pycocotools import mask as rle
from scenes import GRID, UTM, geotiff, noise

import maskconv
from maskconv.geometry import seams
from maskconv.geometry.spans import Patch, from_patch, to_patch
from maskconv.pipeline.tiling import squares

SIZE = (90, 70)


def nuclei(seed, size=SIZE, total=40):
    """The number of each pixel's object. Most touch others."""
    centers = np.random.default_rng(seed).uniform(0, size, (total, 2))
    rows, columns = np.mgrid[: size[1], : size[0]]
    distances = np.hypot(columns - centers[:, :1, None], rows - centers[:, 1:, None])
    return np.where(distances.min(0) < 7, distances.argmin(0) + 1, 0)


def each(numbers):
    return [numbers == number for number in np.unique(numbers) if number]


def as_set(masks):
    return sorted(np.flatnonzero(mask).tolist() for mask in masks)


def join(see, size=SIZE, side=32, overlap=8):
    """`see` gives the class and the mask of each object that a model finds in a window."""
    tiles = []
    for left, top, _ in squares(size, side, overlap, ""):
        found = [(kind, mask) for kind, mask in see(np.s_[top : top + side, left : left + side])]
        spans = [(kind, from_patch(Patch(0, 0, mask), side)) for kind, mask in found if mask.any()]
        tiles.append(seams.Tile((left, top), (side, side), size, spans))
    masks = []
    for found in seams.joined(tiles, size):
        x, y, pixels = to_patch(found.spans, size)
        masks.append(np.zeros(size[::-1], bool))
        masks[-1][y : y + len(pixels), x : x + pixels.shape[1]] = pixels
    return masks


def exactly(numbers):
    return lambda window: [(1, mask) for mask in each(numbers[window])]


@pytest.mark.parametrize("seed", mostly_long(range(15, 60), 4))
def test_with_any_overlap_right_predictions_give_the_truth(seed):
    truth = nuclei(seed)
    truth[33:36, 5:85] = 99  # A road through several tiles, which parts some of the others.
    found = join(exactly(truth), overlap=[1, 5, 8, 16, 20, 3][seed % 6])
    assert as_set(found) == as_set(each(truth))


@pytest.mark.parametrize("seed", mostly_long(range(5, 45), 2))
def test_rough_predictions_give_each_object_once(seed):
    """Each tile sees them a pixel aside, and misses what its edge leaves too little of."""
    truth = nuclei(seed, total=30)
    random = np.random.default_rng(seed)

    def see(window):
        moved = np.roll(np.pad(truth, 1), random.integers(0, 2, 2), (0, 1))[1:-1, 1:-1]
        pairs = ((mask[window], mask.sum()) for mask in each(moved))
        return [(1, part) for part, whole in pairs if part.sum() >= min(12, whole)]

    found = join(see, overlap=12)
    assert len(found) == len(each(truth))
    for mask in (mask for mask in each(truth) if mask.sum() > 50):
        assert max((mask & other).sum() / (mask | other).sum() for other in found) > 0.5


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("start", [3, 5, 7])
def test_row_houses_in_tiles_that_only_touch(start, turned):
    """The first two have a wall one pixel from the edge of a tile."""
    truth = np.zeros((64, 96), int)
    truth[27:38, start : start + 84] = np.arange(1, 13).repeat(7)
    truth = truth.T if turned else truth
    if start == 7:  # Here two outlines stop a pixel short of that edge.
        truth[:, 31:33] = 0
    found = join(exactly(truth), truth.shape[::-1], overlap=0)
    assert as_set(found) == as_set(each(truth))


@pytest.mark.parametrize("overlap", [0, 8])
def test_arms_that_a_tile_sees_apart_belong_to_their_building(overlap):
    truth = np.zeros((32, 64 - overlap), np.uint8)
    truth[4:28, 10:50] = 1
    truth[12:22, 16:] = 0

    def see(window):
        parts = need("cv2").connectedComponents(truth[window])[1]
        return [(1, mask) for mask in each(parts)]

    assert as_set(join(see, truth.shape[::-1], overlap=overlap)) == as_set([truth])


def two_tiles(left, right):
    """The first has the columns up to 32, and the second those from 16 on."""

    def see(window):
        for kind, start, end in right if window[1].start else left:
            mask = np.zeros((32, 48), bool)
            mask[10:20, start:end] = True
            yield kind, mask[window]

    columns = (np.flatnonzero(mask[10]) for mask in join(see, (48, 32), overlap=16))
    return sorted((own[0], own[-1] + 1) for own in columns)


def test_the_tile_that_sees_an_object_best_decides():
    assert two_tiles([(1, 20, 26)], [(2, 20, 27)]) == [(20, 26)]  # on its class
    assert two_tiles([(1, 27, 31)], []) == []
    assert two_tiles([], [(1, 22, 31)]) == [(22, 31)]
    assert two_tiles([(1, 24, 32)], [(1, 24, 29), (1, 29, 36)]) == [(24, 29), (29, 36)]


def prepared(truth, pixels=None, **options):
    """Tiles of a scene, with COCO results and YOLO rows from a model that makes no mistake."""
    size = truth.shape[::-1]
    geotiff("d/images/a.tif", noise("a", size) if pixels is None else pixels, nodata=0)
    save("d/masks/a.png", truth.clip(0, 1).astype(np.uint8))
    write("d/classes.txt", "background\nnucleus")
    options = {"tile": 32, "tile_overlap": 8, "target": "coco", **options}
    assert maskconv.convert("d", "t", **options).ok
    (labels,) = [path for path in Path("t").glob("*.json") if path.name != "pieces.json"]
    document = load_json(labels)
    ids = {Path(image["file_name"]).stem: image["id"] for image in document["images"]}
    (whole,) = load_json("t/pieces.json")["wholes"]
    if "resized" in whole:
        truth = truth.repeat(2, 0).repeat(2, 1)
    results = []
    for piece in whole["pieces"]:
        for mask in each(truth[piece.get("top", 0) :, piece.get("left", 0) :][:32, :32]):
            runs = rle.encode(np.asfortranarray(mask, np.uint8))
            results.append(
                {
                    "image_id": ids[piece["key"]],
                    "category_id": document["categories"][0]["id"],
                    "segmentation": {**runs, "counts": runs["counts"].decode()},
                    "score": 0.5 if piece.get("left") else 0.75,
                }
            )
    write("p.json", results)


def stitched(target, source="p.json", **options):
    report = maskconv.convert(source, target, stitch="t", target=target, **options)
    assert report.ok, report.findings
    return report


def features(size=SIZE):
    """Each with the pixels that rasterio gives it."""
    burn = need("rasterio.features").rasterize
    place = need("rasterio").Affine(*GRID)
    document = load_json("geojson/a.geojson")
    assert document["crs"]["properties"]["name"].endswith(UTM[5:])
    return [
        (one["properties"], burn([one["geometry"]], size[::-1], transform=place))
        for one in document["features"]
    ]


def test_coco_results_keep_their_objects_in_each_format():
    truth = nuclei(0)
    prepared(truth)
    assert stitched("geojson", map="nucleus=cell").findings == ()
    assert as_set(mask for _, mask in features()) == as_set(each(truth))
    assert {(own["class"], own["score"]) for own, _ in features()} == {
        ("cell", 0.5),
        ("cell", 0.75),
    }
    for target in ("coco", "yolo", "labelme", "instances", "panoptic"):
        (row,) = [row for row in stitched(target).classes if row.name == "nucleus"]
        assert (row.objects, row.pixels) == (len(each(truth)), np.count_nonzero(truth)), target
    stitched("index", png=True)
    assert np.array_equal(load("index/a.png"), truth > 0)


def test_resizing_is_undone():
    truth = nuclei(1, (45, 35), 12)
    prepared(truth, resize="90x70")
    stitched("geojson")
    assert as_set(mask for _, mask in features((45, 35))) == as_set(each(truth))


def test_nothing_is_predicted_where_the_photo_has_no_data():
    truth = nuclei(2)
    pixels = noise("a", SIZE)
    pixels[:, :40] = 0
    prepared(truth, pixels)
    stitched("geojson")
    truth[:, :40] = 0
    assert as_set(mask for _, mask in features()) == as_set(each(truth))


def test_yolo_rows_for_a_part_of_a_scene():
    truth = np.zeros((32, 320), int)
    truth[8:20, 5:315] = np.arange(1, 32).repeat(10)
    shapes = [
        {"label": "house", "shape_type": "rectangle", "points": [[x, 8], [x + 9, 19]]}
        for x in range(5, 315, 10)
    ]
    photo("d/a.png", (320, 32))
    write("d/a.json", {"shapes": shapes, "imagePath": "a.png"})
    assert maskconv.convert("d", "t", trainer="ultralytics", tile=32).ok
    for path in Path("t/labels/val").glob("*.txt"):
        write(f"p/{path.name}", "".join(f"{row} 0.9\n" for row in path.read_text().splitlines()))
    report = stitched("geojson", "p")
    assert report.totals["objects_joined_without_overlap"] == 1
    spans = {}
    for one in load_json("geojson/a.geojson")["features"]:
        xs = [x for x, _ in one["geometry"]["coordinates"][0]]
        spans[min(xs), max(xs)] = one["properties"]["classification"]["name"]
    houses = {(max(x, 256), x + 10): "house" for x in range(255, 315, 10)}
    assert spans == {(0, 256): "__ignore__", **houses}
    assert only(stitched("coco", "p"), "ignore-lost").severity == "warning"


def test_numbered_objects_as_predictions():
    truth = nuclei(3)
    prepared(truth)
    for piece in load_json("t/pieces.json")["wholes"][0]["pieces"]:
        window = truth[piece.get("top", 0) :, piece.get("left", 0) :][:32, :32]
        numbers = np.unique([0, *window.flat]).searchsorted(window)  # Each tile counts from 1.
        save(f"p/{piece['key']}.png", numbers.astype(np.uint16))
    assert maskconv.convert("p", "geojson", source="instances", stitch="t", target="geojson").ok
    assert as_set(mask for _, mask in features()) == as_set(each(truth))

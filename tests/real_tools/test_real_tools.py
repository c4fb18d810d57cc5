"""The readers against the publishers' own code, on seeded shapes. `make test-tools` runs this."""

import os

import numpy as np
import pytest
from builders import errors, in_base64, load, load_json, need, photo, random_mask, rules, write
from pycocotools import mask as coco_mask
from tool_files import (
    META,
    cityscapes_of,
    isat_object,
    isat_of,
    region,
    supervisely,
    supervisely_of,
    supervisely_shape,
    task,
    via_of,
    via_region,
)

import maskconv

SIZE = np.array([32, 24])
INDEX = {"background": 0, "dog": 1, "cat": 2}


@pytest.fixture(params=range(int(os.environ.get("MASKCONV_SEEDS", 60))))
def rng(request):
    return np.random.default_rng(request.param)


def ours(path, palette=tuple(INDEX), **options):
    report = maskconv.convert(path, "out", palette=palette and list(palette), **options)
    assert not errors(report)
    return load("out/a.png")


def labels(rng):
    return rng.choice(["cat", "dog"], rng.integers(1, 5)).tolist()


def scribble(rng, beyond=0):
    """It may cross itself. Half of them have whole numbers."""
    points = rng.uniform(-beyond, SIZE + beyond - 0.01, (rng.integers(3, 9), 2))
    return (np.floor(points) if rng.random() < 0.5 else points).tolist()


def star(rng, center, near, far):
    corners = rng.integers(6, 14)
    angles = (np.arange(corners) + rng.uniform(0, 0.6, corners)) * 2 * np.pi / corners
    points = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(near, far, (corners, 1))
    return np.floor(points + center).astype(int)[:: rng.choice([1, -1])].tolist()


def with_pycocotools(ring):
    return coco_mask.decode(coco_mask.frPyObjects([list(ring)], 24, 32))[..., 0] > 0


def drawn_by_supervisely(objects):
    sly = need("supervisely")
    tagged = supervisely_of(*({**one, "tags": []} for one in objects))
    canvas = np.zeros((24, 32, 3), np.uint8)
    annotation = sly.Annotation.from_json(tagged, sly.ProjectMeta.from_json(META))
    annotation.draw_class_idx_rgb(canvas, INDEX)
    return canvas[..., 0]


def supervisely_object(rng, title):
    sly, kind = need("supervisely"), rng.choice(["polygon", "rectangle", "line", "point", "bitmap"])
    if kind == "bitmap":
        pixels = random_mask(rng, 2, ignore=False) > 0
        pixels[0, 0] = True
        bitmap = sly.Bitmap(pixels, sly.PointLocation(*rng.integers(-3, 20, 2).tolist()))
        return {"classTitle": title, **bitmap.to_json()}
    points = scribble(rng, 6 if kind == "rectangle" else 0)
    holes = [scribble(rng) for _ in range(rng.integers(3))] if kind == "polygon" else []
    return supervisely_shape(kind, points[: {"rectangle": 2, "point": 1}.get(kind)], holes, title)


def test_supervisely(rng):
    objects = [supervisely_object(rng, title) for title in labels(rng)]
    assert np.array_equal(ours(supervisely(*objects), None), drawn_by_supervisely(objects))


def test_supervisely_cuts_a_polygon_and_its_holes_at_the_edge(rng):
    center = rng.uniform(-2, SIZE + 2)
    holes = [star(rng, center, 4, 6)] if rng.random() < 0.5 else []
    objects = [supervisely_shape("polygon", star(rng, center, 11 if holes else 4, 30), holes)]
    assert np.array_equal(ours(supervisely(*objects), None), drawn_by_supervisely(objects))


def test_a_tangled_supervisely_shape_over_the_edge_is_equal_or_reported(rng):
    objects = [supervisely_shape(rng.choice(["polygon", "line"]), scribble(rng, 8))]
    report = maskconv.convert(supervisely(*objects), "out")
    is_equal = np.array_equal(load("out/a.png"), drawn_by_supervisely(objects))
    assert is_equal or "shape-outside-image" in rules(report)


def test_a_nested_supervisely_project_with_bound_shapes():
    sly = need("supervisely")
    meta = sly.ProjectMeta.from_json(META)
    project = sly.Project("in", sly.OpenMode.CREATE)
    project.set_meta(meta)
    project.create_dataset("batch")
    nested = project.create_dataset("batch/one", "batch/datasets/one")
    shapes = [
        sly.Label(sly.Rectangle(2, left, 8, left + 3), meta.get_obj_class(name), binding_key=key)
        for name, left, key in [
            ("cat", 1, "k"),
            ("dog", 8, None),
            ("cat", 15, "k"),
            ("cat", 22, None),
        ]
    ]
    annotation = sly.Annotation((24, 32), shapes)
    nested.add_item_file("a.jpg", str(photo("a.jpg")), ann=annotation)

    (item,) = maskconv.open_masks("in")
    canvas = np.zeros((24, 32, 3), np.uint8)
    annotation.draw_class_idx_rgb(canvas, INDEX)
    assert np.array_equal(item.mask, canvas[..., 0])
    assert not errors(maskconv.convert("in", "out", target="coco"))
    bindings = annotation.get_bindings()
    expected = [len(bindings["k"]), *[1] * len(bindings[None])]
    found = load_json("out/annotations.json")["annotations"]
    assert [len(fields["segmentation"]) for fields in found] == expected


def test_label_studio_brushes(rng):
    brush = need("label_studio_sdk.converter.brush")
    regions, expected = [], np.zeros((24, 32), np.uint8)
    for label in labels(rng):
        rgba = rng.choice([0, 0, 0, 1, 127, 255], (24, 32, 4)).astype(np.uint8)
        rgba[rng.integers(24) :] = rng.choice([0, 255])
        rle = brush.encode_rle(rgba.reshape(-1))
        expected[brush.decode_rle(rle).reshape(24, 32, 4)[..., 3] > 0] = INDEX[label]
        regions.append(region("brush", label, format="rle", rle=rle))
    assert np.array_equal(ours(write("a.json", [task(*regions)])), expected)


def test_label_studio_polygons_are_those_of_its_coco_export(rng):
    converter = need("label_studio_sdk.converter").Converter
    config = """<View><Image name="image" value="$image"/><PolygonLabels name="x" toName="image">
        <Label value="dog"/><Label value="cat"/></PolygonLabels></View>"""
    regions = [
        region("polygon", label, points=(scribble(rng, 4) / SIZE * 100).tolist())
        | {"from_name": "x", "to_name": "image"}
        for label in labels(rng)
    ]
    # With the photo where the export expects it, nothing is fetched.
    photo("coco/images/a.jpg")
    path = write("a.json", [task(*regions) | {"id": 1, "data": {"image": "coco/images/a.jpg"}}])
    converter(config, ".", download_resources=False).convert_to_coco(path, "coco", is_dir=False)
    export, expected = load_json("coco/result.json"), np.zeros((24, 32), np.uint8)
    names = {one["id"]: one["name"] for one in export["categories"]}
    for one in export["annotations"]:
        expected[with_pycocotools(one["segmentation"][0])] = INDEX[names[one["category_id"]]]
    assert expected.any() and np.array_equal(ours(path), expected)


def test_label_studio_boxes_have_the_corners_of_its_export(rng):
    corners = need("label_studio_sdk.converter.utils").convert_annotation_to_yolo_obb
    box = dict(zip(("x", "y", "width", "height"), rng.uniform(10, 60, 4).tolist(), strict=True))
    one = region("rectangle", **box, rotation=rng.choice([0, rng.uniform(0, 360)]))
    expected = with_pycocotools(np.ravel(corners(one | one["value"], normalize=False)))
    assert np.array_equal(ours(write("a.json", [task(one)])) == 2, expected)


def test_a_label_studio_box_that_is_only_a_labels_result(rng):
    converter = need("label_studio_sdk.converter").Converter
    config = """<View><Image name="image" value="$image"/><Labels name="x" toName="image">
        <Label value="cat"/></Labels></View>"""
    box = dict(zip(("x", "y", "width", "height"), rng.uniform(10, 50, 4).tolist(), strict=True))
    result = region("", **box) | {"from_name": "x", "to_name": "image"}
    photo("coco/images/a.jpg")
    path = write("a.json", [task(result) | {"id": 1, "data": {"image": "coco/images/a.jpg"}}])
    converter(config, ".", download_resources=False).convert_to_coco(path, "coco", is_dir=False)
    (exported,) = load_json("coco/result.json")["annotations"]
    x, y, width, height = exported["bbox"]
    expected = with_pycocotools([x, y, x + width, y, x + width, y + height, x, y + height])
    assert np.array_equal(ours(path) == 2, expected)


def test_a_bitmask_that_label_studio_accepts(rng):
    """Its SDK draws no bitmask, so it only vouches for the form."""
    interface = need("label_studio_sdk.label_interface").LabelInterface(
        """<View><Image name="image" value="$image"/><BitmaskLabels name="x" toName="image">
        <Label value="cat"/></BitmaskLabels></View>"""
    )
    pixels = np.zeros((24, 32, 4), np.uint8)
    pixels[..., 3] = rng.choice([0, 255], (24, 32))
    result = region("bitmask", imageDataURL=f"data:image/png;base64,{in_base64(pixels)}")
    result |= {"from_name": "x", "to_name": "image"}
    assert interface.validate_region(result)
    assert np.array_equal(ours(write("a.json", [task(result)])) == 2, pixels[..., 3] > 0)


def test_cityscapes(rng):
    draw = need("cityscapesscripts.preparation.json2labelImg")
    names = [*draw.name2label, "cargroup", "persongroup", "ridergroup", "bicyclegroup"]
    document = cityscapes_of(*((name, scribble(rng, 8)) for name in rng.choice(names, 6)))
    document["objects"][rng.integers(6)]["deleted"] = int(rng.integers(2))
    draw.json2labelImg(write("a.json", document), "theirs.png", "trainIds")
    assert np.array_equal(ours("a.json", None), load("theirs.png"))


def test_cityscapes_instance_masks_give_the_classes_of_their_polygons(rng):
    draw = need("cityscapesscripts.preparation.json2labelImg")
    instances = need("cityscapesscripts.preparation.json2instanceImg")
    names = [*draw.name2label, "cargroup", "persongroup"]
    path = write("a.json", cityscapes_of(*((n, scribble(rng, 8)) for n in rng.choice(names, 6))))
    draw.json2labelImg(path, "theirs.png", "trainIds")
    annotation = instances.Annotation()
    annotation.fromJsonFile(path)
    instances.createInstanceImage(annotation, "ids").convert("I;16").save("a_instanceIds.png")
    (item,) = maskconv.open_masks("a_instanceIds.png")
    assert np.array_equal(item.mask, load("theirs.png"))


def test_via(rng):
    draw = need("skimage.draw")
    regions, expected = [], np.zeros((24, 32), np.uint8)
    for label in labels(rng):
        kind, (cx, cy, rx, ry) = rng.integers(4), rng.uniform(1, 24, 4).round(3).tolist()
        if kind == 0:
            fields, pixels = {"name": "circle", "r": rx}, draw.disk((cy, cx), rx, shape=(24, 32))
        elif kind == 1:
            theta = rng.uniform(-3, 3)
            fields = {"name": "ellipse", "rx": rx, "ry": ry, "theta": theta}
            pixels = draw.ellipse(cy, cx, ry, rx, (24, 32), -theta)
        else:
            xs, ys = np.array(scribble(rng, 5), int).T.tolist()
            fields = {"name": "polygon", "all_points_x": xs, "all_points_y": ys}
            pixels = draw.polygon(ys, xs, (24, 32))
        expected[pixels] = INDEX[label]
        regions.append(via_region({"kind": label}, cx=cx, cy=cy, **fields))
    assert np.array_equal(ours(write("a.json", via_of(*regions)), size="32x24"), expected)


def test_isat(rng):
    draw = need("skimage.draw")
    objects = [
        isat_object(label, scribble(rng), int(rng.integers(3)), int(rng.integers(2)))
        for label in [*labels(rng), "__background__"]
    ]
    expected = np.zeros((24, 32), np.uint8)
    for one in sorted(objects, key=lambda one: one["layer"]):
        xs, ys = np.array(one["segmentation"], int).T
        expected[draw.polygon(ys, xs, (24, 32))] = INDEX.get(one["category"], 0)
    assert np.array_equal(ours(write("a.json", isat_of(*objects))), expected)

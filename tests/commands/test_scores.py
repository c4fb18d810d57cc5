"""The scores for each item and object, and predictions as trainers save them."""

import contextlib
import io
import json

import numpy as np
import pytest
from builders import cli, coco_of, labelme, only, photo, rules, save, shape, stripes, write
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from maskconv import LabelError, compare
from maskconv.pixels.components import components

LEFT = "0.125 0.25 0.375 0.25 0.375 0.75 0.125 0.75"
RIGHT = "0.625 0.25 0.875 0.25 0.875 0.75 0.625 0.75"
SQUARE = [[4, 4, 14, 4, 14, 14, 4, 14]]


def pycocotools_ap(truth, results):
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO(str(truth))
        evaluation = COCOeval(labels, labels.loadRes(str(results)), "segm")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[0]


def rle_of(box):
    x, y, width, height = np.maximum(box, [0, 0, 1, 1])
    pixels = np.zeros((24, 32), np.uint8, order="F")
    pixels[y : y + height, x : x + width] = 1
    return {"size": [24, 32], "counts": coco_mask.encode(pixels)["counts"].decode()}


@pytest.mark.parametrize("seed", range(6))
def test_the_mask_ap_is_that_of_pycocotools(seed):
    """With crowds, ties, sparse ids, images without a guess, and over 100 guesses in one."""
    rng = np.random.default_rng(seed)
    ids, categories = rng.permutation(50)[:6].tolist(), [3, 7, 20]
    annotations, results = [], []
    for image in ids:
        for _ in range(rng.integers(0, 7)):
            box = rng.integers([0, 0, 4, 4], [20, 14, 12, 10])
            own = {"image_id": image, "category_id": int(rng.choice(categories))}
            is_crowd = int(rng.random() < 0.2)
            fields = {
                "id": len(annotations) + 1,
                "iscrowd": is_crowd,
                "area": 9,
                "bbox": [0, 0, 3, 3],
            }
            annotations.append(own | fields | {"segmentation": rle_of(box)})
            repeats = 110 if not results else rng.integers(0, 4) * (image != ids[-1])
            for _ in range(repeats):
                moved = rle_of(box + rng.integers(-1, 2, 4))
                results.append(own | {"segmentation": moved, "score": round(rng.random(), 1)})
    truth = {
        "info": {},
        "images": [{"id": n, "file_name": f"{99 - n}.jpg", "width": 32, "height": 24} for n in ids],
        "categories": [{"id": n, "name": f"kind {n}"} for n in categories],
        "annotations": annotations,
    }
    paths = write("truth.json", json.dumps(truth)), write("results.json", json.dumps(results))
    report = compare(*paths)
    assert report.ok and report.comparison.files == 6
    assert report.comparison.objects.ap == pytest.approx(pycocotools_ap(*paths), abs=1e-12)


def test_the_mask_ap_of_real_results_is_that_of_pycocotools(corpus):
    folder = corpus.parent / "more-corpus/coco-results/faster-coco-eval"
    if not folder.is_dir():
        pytest.skip("needs more-corpus beside the corpus")
    paths = folder / "gt_dataset.json", folder / "dt_dataset.json"
    assert compare(*paths).comparison.objects.ap == pytest.approx(pycocotools_ap(*paths), abs=1e-12)


def test_each_items_scores_are_numpys():
    rng, names, expected = np.random.default_rng(0), ["background", "cat", "dog", "bird"], []
    for number in range(8):
        truth = rng.choice([0, 1, 2, 3, 255][number % 3 :], (9, 11)).astype(np.uint8)
        other = np.where(rng.random(truth.shape) < number / 8, 1, truth % 255).astype(np.uint8)
        save(f"truth/{number}.png", truth)
        save(f"other/{number}.png", other)
        ours, theirs = truth[truth != 255], other[truth != 255]
        sides = {name: (ours == n, theirs == n) for n, name in enumerate(names)}
        sides = {name: (a, b) for name, (a, b) in sides.items() if (a | b).any()}
        iou = {name: (a & b).sum() / (a | b).sum() for name, (a, b) in sides.items()}
        dice = {name: 2 * (a & b).sum() / (a.sum() + b.sum()) for name, (a, b) in sides.items()}
        mean = pytest.approx(np.mean(list(iou.values())))
        wrong = (ours != theirs).sum()
        expected.append(
            {
                "name": str(number),
                "pixels": ours.size,
                "pixels_differing": wrong,
                "mean_iou": mean,
                "iou": iou,
                "dice": dice,
                "hd95": {},
            }
        )
    result = compare("truth", "other", palette=names, source="index").to_dict()["comparison"]
    assert json.loads(json.dumps(result))["items"] == expected and result["objects"] is None
    assert result["item_dice"]["dog"] == pytest.approx(
        np.mean([e["dice"]["dog"] for e in expected])
    )


def test_a_pooled_score_does_not_hide_the_small_objects():
    small = stripes(0)
    small[:2, :2] = 1
    for name, truth, other in [
        ("large", stripes(0, 1), stripes(0, 1)),
        ("small", small, stripes(0)),
    ]:
        save(f"truth/{name}.png", truth)
        save(f"other/{name}.png", other)
    save("truth/edge.png", stripes(0, 0, 1, 1, 1, 1, 1, 1))
    save("other/edge.png", stripes(0, 1, 1, 1, 1, 1, 1, 1))
    result = compare("truth", "other").comparison
    assert result.dice["class_1"] > 0.94 and result.item_dice["class_1"] < 0.65
    text = cli("compare truth other").stdout
    assert text.index("\nsmall ") < text.index("\nedge ")  # though fewer of its pixels differ
    assert "Dice by file" in text and "File by file, the mean IoU is 0.7253" in text


def test_cells_that_are_merged_into_one_object_are_not_found():
    def box(left, right):
        return shape("cell", [[left, 4], [right, 12]], "rectangle")

    labelme("truth/a.json", box(2, 9), box(10, 17), box(18, 25))
    labelme("other/a.json", box(2, 25))
    result = compare("truth", "other").comparison
    objects = result.objects
    assert result.mean_iou == 1
    assert (objects.precision, objects.recall, objects.f1, objects.ap) == (0, 0, 0, None)
    assert compare("truth", "truth").comparison.objects.f1 == 1


def yolo_data():
    write("data/data.yaml", "train: images/train\nval: images/val\nnames: [cat, dog]\n")
    for split, name in [("train", "t"), ("val", "007"), ("val", "b")]:
        photo(f"data/images/{split}/{name}.jpg")
        write(f"data/labels/{split}/{name}.txt", f"0 {LEFT}\n1 {RIGHT}\n")


@pytest.mark.parametrize("flags", [{}, {"split": "val"}, {"palette": "data/data.yaml"}])
def test_yolo_rows_with_a_confidence_need_no_names_photos_or_train(flags):
    yolo_data()
    write("runs/labels/007.txt", f"0 {LEFT} 0.9\r\n1 {RIGHT} 0.8\r\n1 {LEFT} 0.1\r\n0 0.05\r\n")
    report = compare("data", "runs/labels", min_score=0.25, **flags)
    result = report.comparison
    assert report.ok and "nothing for 1 image" in only(report, "unpaired-item").message
    assert (result.files, result.iou["cat"], result.iou["dog"]) == (2, 0.5, 0.5)
    assert (result.objects.precision, result.objects.recall) == (1, 0.5)
    assert result.objects.ap == pytest.approx(51 / 101)
    assert compare("data", "runs/labels", **flags).comparison.objects.precision == 0.5


def test_one_row_that_was_cut_short_is_no_confidence():
    yolo_data()
    write("runs/labels/007.txt", f"0 {LEFT[:-5]}\n")
    write("runs/labels/b.txt", f"0 {LEFT}\n")
    assert rules(compare("data", "runs/labels")) == ["bad-row"]


def test_a_split_is_chosen_by_name_and_a_missing_one_is_not_excused():
    yolo_data()
    assert compare("data", "data", split="train").comparison.files == 1
    assert not compare("data", "data", split="validation").findings
    assert "Use one of: train, val" in cli("compare data data --split test").stderr
    save("masks/t.png", stripes(0))
    assert rules(compare("data", "masks")).count("unpaired-item") == 2


def test_a_detectors_table_does_not_hide_false_positives():
    write("data.yaml", "names: [cat, dog]\n")
    labelme("truth/a.json", shape("cat", [[4, 6], [12, 6], [12, 18], [4, 18]]))
    write("other/a.txt", f"0 {LEFT} 0.9\n0 {RIGHT} 0.9\n")
    report = compare("truth", "other", palette="data.yaml", min_iou=0.99)
    assert report.comparison.iou["cat"] == 0.5 and rules(report) == ["low-iou"]
    labelme("shapes/a.json", shape("cat", [[0, 0], [31, 23]], "rectangle"))
    assert compare("truth", "shapes", palette="data.yaml").comparison.iou["cat"] < 0.2
    save("masks/a.png", stripes(1))
    with pytest.raises(LabelError) as asked:
        compare("truth", "masks", palette="data.yaml")
    assert [command[-1] for command in asked.value.findings[0].commands] == ["background", "ignore"]


def results(*changes):
    record = {"image_id": 7, "category_id": 1, "segmentation": SQUARE, "score": 0.9}
    return write("results.json", json.dumps([record | change for change in changes]))


def predicted_classes(report):
    columns = np.array(report.comparison.confusion).sum(axis=0)
    return [name for name, pixels in zip(report.comparison.iou, columns, strict=True) if pixels][1:]


def test_results_for_labels_without_ids_are_read_by_name_or_asked_about():
    yolo_data()
    assert predicted_classes(compare("data", results({"file_name": "007.jpg"}))) == ["cat"]
    assert predicted_classes(compare("data", results({"category_id": 0}))) == ["cat"]
    assert predicted_classes(compare("data", results({"category_id": 2}))) == ["dog"]
    with pytest.raises(LabelError, match="may be 'dog' or 'cat'"):
        compare("data", results({}))
    assert predicted_classes(compare("data", results({}), first_id=0)) == ["dog"]


@pytest.mark.parametrize(
    "change, words",
    [
        ({"image_id": 99}, "is in PREDICTIONS, but no single file"),
        ({"category_id": 5}, "category_id that no class has: 5"),
        ({"segmentation": None}, "1 box and no mask"),
        ({"segmentation": {"size": [5, 5], "counts": [25]}}, "bad-rle"),
        ({"category_id": None}, "prediction 1"),
    ],
)
def test_faulty_results_are_named(change, words):
    truth = coco_of(categories=((1, "cat"),))
    write("truth.json", json.dumps(truth))
    results({"image_id": truth["images"][0]["id"]} | change)
    result = cli("compare truth.json results.json")
    assert result.exit_code and words in result.output


def test_components_are_those_of_opencv():
    import cv2

    mask = np.random.default_rng(0).integers(0, 2, (60, 70), np.uint8)
    ours, (total, theirs) = components(mask), cv2.connectedComponents(mask, connectivity=4)
    pairs = set(zip(ours[mask > 0], theirs[mask > 0], strict=True))
    assert len(pairs) == len(set(ours[mask > 0])) == total - 1

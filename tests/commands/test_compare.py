"""`compare`, against scikit-learn and against conversions."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from builders import (
    COLORS,
    SAMPLES,
    SQUARE,
    cli,
    colored,
    convert,
    errors,
    labelme,
    load,
    need,
    only,
    photo,
    random_mask,
    rules,
    save,
    shape,
    stripes,
    words_of,
    write,
)
from following import printed_commands
from tool_files import cityscapes_of, isat_object, isat_of, region, task

from maskconv import LabelError, compare
from maskconv.formats.table import all_formats
from maskconv.pixels.edges import interior
from maskconv.pixels.runs import count_pairs

SCENES = SAMPLES / "scenes"
WRITTEN = [name for name, one in all_formats() if one.writer]
# These keep a polygon's points, and the target's tool fills it by another rule.
REDRAWN = [("labelme", "coco"), ("labelme", "yolo"), ("instances.json", "yolo")]


def of_masks(truth, other, **options):
    save("truth/a.png", truth)
    save("other/a.png", other)
    return compare("truth", "other", **options)


def with_an_extra_file():
    save("other/b.png", stripes(0, 1))
    return of_masks(stripes(0, 1), stripes(0, 1))


def with_other_names():
    names = {"palette": ["background", "cat"], "other_palette": ["background", "kitten"]}
    return of_masks(stripes(0, 1), stripes(0, 1), **names)


RULE_CASES = {
    "guessed-order": (
        "from A to Z: background, cat, dog",
        lambda: compare(
            labelme("a.json", shape("dog"), shape("cat", [[20, 2], [28, 8]], "rectangle")),
            save("a.png", stripes(0, 1, 2)),
        ),
    ),
    "unpaired-item": ("is in PREDICTIONS", with_an_extra_file),
    "sizes-differ": ("--resize", lambda: of_masks(stripes(0, 1), stripes(0, 1)[::2, ::2])),
    "classes-exchanged": (
        "'cat' and 'dog' exchanged",
        lambda: of_masks(stripes(0, 1, 2), stripes(0, 2, 1), palette=COLORS),
    ),
    "classes-shifted": (
        "one higher than TRUTH: 'background' is 'cat'",
        lambda: of_masks(stripes(0, 1, 2), stripes(1, 2, 3), palette=COLORS),
    ),
    "class-on-one-side": ("lists 'cat', and only PREDICTIONS lists 'kitten'", with_other_names),
    "low-iou": ("0.250000", lambda: of_masks(stripes(0, 1), stripes(0, 0), min_iou=0.3)),
}


@pytest.mark.parametrize("seed", range(25))
def test_it_agrees_with_scikit_learn(seed):
    metrics, rng = need("sklearn.metrics"), np.random.default_rng(seed)
    total, ours, theirs = int(rng.integers(2, 9)), [], []
    names = [
        "background",
        *(f"kind {index}" for index in range(1, total + 1)),
    ]  # The last is absent.
    order = rng.permutation(len(names)) if seed % 2 else np.arange(len(names))
    stored = np.full(256, 255, np.uint8)
    stored[order] = range(len(names))
    for number in range(5):
        truth = random_mask(rng, total)
        truth[0, 0] = 0
        errors_in = np.resize(random_mask(rng, total), truth.shape)
        other = np.where(rng.random(truth.shape) < rng.random(), errors_in, truth)
        save(f"truth/{number}.png", truth)
        save(f"other/{number}.png", stored[other])
        ours += truth[truth != 255].tolist()
        theirs += other[truth != 255].tolist()
    own = {"other_palette": [names[index] for index in order]} if seed % 2 else {}
    report = compare("truth", "other", palette=names, other_from="index", **own)
    result, labels = report.comparison, list(range(len(names)))

    expected = metrics.confusion_matrix(ours, theirs, labels=[*labels, 255])[:-1]
    assert report.ok and result.confusion == expected[:, :-1].tolist()
    assert [result.ignored_in_other.get(name, 0) for name in names] == expected[:, -1].tolist()
    present = sorted({*ours, *theirs} - {255})
    for found, score in ((result.iou, metrics.jaccard_score), (result.dice, metrics.f1_score)):
        values = score(ours, theirs, labels=present, average=None)
        by_name = {names[index]: value for index, value in zip(present, values, strict=True)}
        assert found == pytest.approx(dict.fromkeys(names) | by_name)
    mean = metrics.jaccard_score(ours, theirs, labels=present, average="macro")
    assert result.mean_iou == pytest.approx(mean)
    assert result.pixel_accuracy == pytest.approx(metrics.accuracy_score(ours, theirs))
    assert result.pixels_differing == np.count_nonzero(np.not_equal(ours, theirs))
    accuracies = [file.pixel_accuracy for file in result.worst]
    assert accuracies == sorted(accuracies)
    assert sum(file.pixels_differing for file in result.worst) == result.pixels_differing


def test_pairs_are_counted_exactly_in_large_masks():
    rng = np.random.default_rng(0)
    one, other = (rng.integers(0, 256, (1500, n), np.uint8).repeat(1500 // n, 1) for n in (3, 5))
    totals = np.bincount((one.astype(int) * 256 + other).ravel())
    assert count_pairs(one, other) == {divmod(c, 256): totals[c] for c in totals.nonzero()[0]}


@pytest.mark.parametrize(
    "source, target",
    [
        pair
        for pair in product(["masks", "labelme", "instances.json"], WRITTEN)
        if pair not in REDRAWN
    ],
)
def test_no_pixel_differs_between_a_source_and_its_conversion(source, target):
    flags = ["--images", SCENES / "photos"]
    flags += ["--rle-order", "columns"] if target == "rle-csv" else []
    assert cli(["convert", SCENES / source, "--to", target, "-o", "out", *flags]).exit_code == 0
    for sides in ((SCENES / source, "out"), ("out", SCENES / source)):
        result = cli(["compare", *sides, "--json", *flags])
        printed = json.loads(result.stdout)
        assert result.exit_code == 0, printed["findings"]
        assert (printed["comparison"]["files"], printed["comparison"]["pixels_differing"]) == (8, 0)


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.json", [task(region("ellipse", x=50, y=50, radiusX=25, radiusY=25))]),
        ("a.json", isat_of(isat_object())),
        ("a_gtFine_polygons.json", cityscapes_of(("car", SQUARE))),
    ],
)
def test_no_pixel_differs_for_a_tools_export(name, content):
    convert(write(name, content), None)
    result = compare(name, "out").comparison
    assert result.pixels > 0 and result.pixels_differing == 0


@pytest.mark.parametrize("source, target", REDRAWN)
def test_a_polygon_that_another_tool_draws_differs_only_along_its_edge(source, target):
    options = {"images": SCENES / "photos", "palette": SCENES / "palette.yml"}
    convert(SCENES / source, None, target, **options)
    convert(SCENES / source, None, out="before", **options)
    convert("out", None, out="after", images=SCENES / "photos")
    differing = 0
    for path in Path("before").glob("*.png"):
        before, after = load(path), load(Path("after", path.name))
        differing += np.count_nonzero(before != after)
        assert not (interior(before, 1) & interior(after, 1) & (before != after)).any()
    report = compare(SCENES / source, "out", **options)
    assert report.comparison.pixels_differing == differing > 0
    assert "along its edge" in report.notes[-1]


def test_one_changed_pixel_is_found_and_never_rounded_away():
    truth = stripes(0, 1).repeat(20, 0).repeat(20, 1)
    other = truth.copy()
    other[3, 4] = 1
    assert of_masks(truth, other).comparison.worst[0].pixels_differing == 1
    result = cli("compare truth other")
    assert result.exit_code == 0 and "mean IoU of 0.9999" in result.stdout
    assert cli("compare truth other --min-iou 1").exit_code == 1
    assert cli("compare truth truth --min-iou 1").exit_code == 0
    assert cli("compare truth other --min-iou 90").exit_code == 2


def test_the_text_has_the_scores_the_confusions_and_the_worst_files():
    of_masks(stripes(0, 1, 1, 2), stripes(0, 1, 2, 2))
    write("names.txt", "background\ncat\x1b\ndog\nbird")
    text = cli("compare truth other --palette names.txt").stdout
    lines = [line.split() for line in text.splitlines()]
    assert ["dog", "0.5000", "0.6667", "192", "384"] in lines
    assert ["mean", "0.6667", "0.7778"] in lines
    assert ["cat\\x1b", "dog", "192", "50.00%"] in lines
    assert ["a", "192", "25.00%", "0.6667"] in lines
    assert "matched by index" in text and "leaves out 1 class" in text


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ("a{}", "A{}_pred"),
        ("a{}_mask", "a{}"),
        ("a{}", "a{}_mask"),
        ("val/a{}", "a{}"),
        ("a{}_gtFine_labelTrainIds", "a{}_leftImg8bit"),
    ],
)
def test_names_pair_as_people_write_them(ours, theirs):
    for number in (1, 2):
        save(f"truth/{ours.format(number)}.png", stripes(0, number))
        save(f"other/{theirs.format(number)}.png", stripes(0, number))
    report = compare("truth", "other")
    assert report.ok and (report.comparison.files, report.comparison.pixels_differing) == (2, 0)


def test_a_missing_a_doubled_and_a_damaged_file_are_errors_and_the_rest_is_compared():
    for name in (
        "truth/gone.png",
        "truth/two.png",
        "other/two.png",
        "other/two.bmp",
        "truth/c.png",
    ):
        save(name, stripes(0, 1))
    write("other/c.png", b"\x89PNG")
    report = of_masks(stripes(0, 1), stripes(0, 1))
    bad = {"truth/gone.png", "truth/two.png", "other/two.png", "other/two.bmp", "other/c.png"}
    assert {Path(path).as_posix() for path in report.bad_paths} == bad
    assert report.comparison.files == 1 and not report.ok


@pytest.mark.parametrize(
    "line, pixels",
    [
        ("truth other --resize", 768),
        ("--resize truth other", 768),
        ("truth other --resize truth", 768),
        ("truth other --resize 8x6", 48),
        ("truth other --resize photo --images photos", 3072),
    ],
)
def test_resize(line, pixels):
    photo("photos/a.jpg", (64, 48))
    assert rules(of_masks(stripes(0, 2), stripes(0, 2)[::2, ::2])) == ["sizes-differ"]
    result = json.loads(cli(f"compare {line} --json").stdout)["comparison"]
    assert (result["pixels"], result["pixels_differing"]) == (pixels, 0)


def test_resize_refuses_what_it_cannot_do():
    turned = only(of_masks(stripes(0, 1), stripes(0, 1).T.copy(), resize=True), "sizes-differ")
    assert "--resize" not in turned.hint
    only(of_masks(stripes(0, 1), stripes(0, 1), resize="photo"), "label-without-photo")
    only(of_masks(stripes(0, 1), stripes(0, 1), resize="90000x90000"), "too-many-pixels")


@pytest.mark.parametrize(
    "truth, other, expected",
    [
        ((0, 1, 2, 3), (255, 0, 1, 2), ["classes-shifted"]),
        ((0, 1, 2, 3), (0, 0, 1, 2), ["classes-shifted"]),
        ((0, 1, 2, 3), (0, 2, 3, 4), ["classes-shifted"]),
        ((0, 1, 2, 3), (1, 0, 3, 2), ["classes-exchanged"] * 2),
        ((0, 1), (1, 0), ["classes-exchanged"]),
        ((0, 1, 2, 3), (0, 2, 3, 3), []),
        ((0, 1, 2, 3), (0, 0, 0, 0), []),
        ((0, 1), (1, 1), []),
    ],
)
def test_it_says_only_where_classes_look_moved(truth, other, expected):
    assert rules(of_masks(stripes(*truth), stripes(*other))) == expected


def test_masks_of_0_and_255_are_two_classes():
    assert of_masks(stripes(0, 255), stripes(0, 0, 0, 1)).comparison.iou["class_1"] == 0.5
    named = of_masks(stripes(0, 1), stripes(0, 0, 0, 255), palette=["background", "polyp"])
    assert named.comparison.iou["polyp"] == 0.5
    finding = only(of_masks(stripes(0, 1), stripes(0, 255), other_from="index"), "foreground-255")
    flags = finding.hint.partition("add ")[2].rstrip(".")
    assert "No pixel differs" in cli(f"compare truth other {flags}").stdout


@pytest.mark.parametrize("other", [stripes(0, 128, 255), stripes(0, 1, 2)])
def test_predictions_may_hold_the_ids_of_the_truth_or_its_indices(other):
    save("truth/a.png", stripes(0, 128, 255))
    save("other/a.png", other)
    result = cli(printed_commands("compare truth other")[0])
    assert result.exit_code == 0 and "No pixel differs" in result.stdout


def test_masks_without_a_table_are_read_by_that_of_the_truth():
    assert of_masks(stripes(7, 26, 0), stripes(0, 13, 5), palette="cityscapes", source="ids").ok
    result = compare("truth", "other", palette="cityscapes", source="ids").comparison
    assert (result.iou["car"], result.iou["pole"], result.mean_iou) == (1, None, 1)
    voc_colors = {"background": [0, 0, 0], "dog": [0, 128, 0], "cat": [128, 0, 0]}
    for colors in (COLORS, voc_colors):
        mask = stripes(0, 1, 2)
        assert of_masks(mask, colored(mask, colors), palette=colors).comparison.mean_iou == 1
    names = [f"kind {index}" for index in range(80)]
    assert of_masks(stripes(0, 77), stripes(0, 77), palette=names).comparison.iou["kind 77"] == 1


def test_the_truths_ignore_value_holds_for_masks_without_a_table():
    palette = {"ignore_index": 9, "classes": [{"name": "background"}, {"name": "cat"}]}
    result = of_masks(stripes(0, 1, 1, 9), stripes(0, 1, 9, 1), palette=palette).comparison
    assert (result.pixels, result.ignored_in_other) == (576, {"cat": 192})


def test_a_numbered_name_keeps_its_index():
    save("truth/a.png", stripes(0, 1, 3))
    labelme("shapes/a.json", shape("class_3", [[22, 0], [31, 23]], "rectangle"))
    assert compare("truth", "shapes").comparison.iou["class_3"] == 1


def test_two_spellings_are_one_class_with_a_palette():
    labelme("one/a.json", shape("cat"))
    labelme("two/a.json", shape("kitten"))
    only(compare("one", "two"), "class-on-one-side")
    rows = [{"name": n, "index": i} for n, i in (("background", 0), ("cat", 1), ("kitten", 1))]
    assert compare("one", "two", palette={"classes": rows}).comparison.mean_iou == 1


def test_a_flag_goes_to_the_side_that_can_use_it():
    labelme("in/a.json", shape("cat"), shape("dog", [[0, 0], [20, 20]], "rectangle"))
    convert("in", "labelme", overlap="smallest")
    assert compare("out", "in").comparison.pixels_differing == 49
    for sides in (("out", "in"), ("in", "out")):
        assert compare(*sides, overlap="smallest").comparison.pixels_differing == 0
    with pytest.raises(LabelError, match="--overlap applies only"):
        compare("out", "out", overlap="smallest")


def test_a_question_about_a_side_is_answered_by_a_command_of_compare():
    with pytest.raises(LabelError) as error:
        of_masks(stripes(0, 38, 75), stripes(0, 1, 2))
    first = error.value.findings[0].hint.split("\nmaskconv ")[1]
    assert first == "compare truth other --from ids"
    assert "No pixel differs" in cli(first).stdout
    labelme("other/shapes/a.json", shape())
    write("other/coco.json", (SCENES / "instances.json").read_bytes())
    hints = cli("compare truth other --from ids").stderr.split("maskconv ")[1:]
    assert hints and all(words_of(hint)[5].startswith("--other-") for hint in hints)


def test_nothing_to_compare_gives_nulls():
    report = of_masks(stripes(255), stripes(0, 1), map="255=ignore", min_iou=0.1, report="a.html")
    assert report.comparison.mean_iou is None and "no pixel to compare" in errors(report)[0]
    assert "No pixels could be compared" in cli("compare truth other --map 255=ignore").stdout


def test_workers_give_the_same_result():
    sides = SCENES / "labelme", SCENES / "instances.json"
    assert compare(*sides, workers=2).to_dict() == compare(*sides, workers=1).to_dict()


@pytest.mark.parametrize("ending", ["", "_mask"])
def test_tiles_that_lack_their_partners_are_not_compared_with_each_other(ending):
    tiles = [f"{row}_{column}" for row in range(3) for column in range(3)]
    for tile in tiles:
        if tile not in ("1_0", "2_1"):
            save(f"truth/{tile}{ending}.png", stripes(0, 1, 2))
        if tile not in ("0_1", "1_2"):
            save(f"other/{tile}.png", stripes(0, 1, 2))
    report = compare("truth", "other")
    assert len(report.comparison.items) == 5 and rules(report).count("unpaired-item") == 4

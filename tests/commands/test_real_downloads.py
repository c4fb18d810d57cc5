"""What real downloads have beside their labels, and what a quick look at them can miss."""

import os
from pathlib import Path

import numpy as np
import pytest
from builders import (
    SAMPLES,
    annotation,
    cli,
    coco,
    convert,
    edit,
    findings_of,
    load,
    only,
    photo,
    save,
    stripes,
    write,
)
from following import printed_commands
from tool_files import region, task

import maskconv

MASK, HALF = stripes(0, 1, 2), stripes(0, 255)
NOISE = np.random.default_rng(0).integers(0, 200, (24, 32), np.uint8)


def said(line="convert in -o out"):
    result = cli(line)
    assert result.exit_code == 0, result.output
    return result.output.replace("\\", "/")


def one_among(usual, rare):
    """As a BMP it is no larger than the others, so that only reading all of them finds it."""
    for number in range(13):
        save(f"in/{number:02}.bmp", rare if number == 1 else usual)
    return "in"


def test_one_binary_mask_among_empty_ones_keeps_its_foreground():
    assert maskconv.convert(one_among(stripes(0), HALF), "out").num_classes == 2
    assert np.array_equal(load("out/01.png"), stripes(0, 1))


def test_one_class_among_masks_of_0_and_255_makes_255_the_ignore_value():
    assert maskconv.convert(one_among(HALF, stripes(0, 1, 255)), "out").ok
    assert np.array_equal(load("out/00.png"), HALF)


@pytest.mark.parametrize(
    ("rare", "table"),
    [(stripes(0, 38, 75), ""), (stripes(0, 1), "name,index,id\nground,0,0\ncat,1,5\ndog,2,1\n")],
)
def test_one_mask_among_empty_ones_can_raise_the_question(rare, table):
    if table:
        write("in/classes.csv", table)
    (finding,) = findings_of(maskconv.convert, one_among(stripes(0), rare), "out")
    assert finding.rule == "unclear-dataset"


def test_nnunets_folder_has_its_photos_and_its_table():
    photo("in/imagesTr/a_0000.png")
    save("in/labelsTr/a.png", MASK)
    labels = {"background": 0, "cat": 1, "dog": 2}
    write("in/dataset.json", {"channel_names": {}, "labels": labels})
    report = maskconv.check("in")
    assert not report.findings and report.datasets[0].images.endswith("imagesTr")


def test_one_file_alone_is_no_split():
    coco("in/instances_val2017.json", annotation())
    assert not maskconv.convert("in", "out").datasets[0].splits


def test_cocos_poses_and_captions_are_not_mixed_with_its_objects():
    for split in ("train", "val"):
        for kind in ("instances", "person_keypoints"):
            coco(f"in/annotations/{kind}_{split}2017.json", annotation(), images=[f"{split}.jpg"])
        write(f"in/annotations/captions_{split}2017.json", {"images": [], "annotations": []})
        photo(f"in/{split}2017/{split}.jpg")
    assert "person_keypoints_train2017.json. To read one" in said()
    assert sorted(os.listdir("out/val")) == ["val.png"] and not maskconv.check("in").findings


def test_kaggles_example_answer_is_no_label():
    for name in ("train", "sample_submission"):
        write(f"in/{name}.csv", f"img,rle_mask\n{name}.jpg,3 4\n")
    assert "Skipped sample_submission" in said("convert in --rle-order rows --size 8x8 -o out")
    assert [name for name in os.listdir("out") if name.endswith(".png")] == ["train.png"]


def test_masks_beside_a_table_of_their_name_are_a_second_dataset():
    write("in/train_masks.csv", "img,rle_mask\na.jpg,3 4\n")
    save("in/train_masks/a_mask.gif", HALF)
    assert "several datasets" in findings_of(maskconv.convert, "in", "out")[0].message


def test_cityscapes_coarse_masks_are_left_out_beside_the_fine_ones():
    for kind in ("gtFine", "gtCoarse"):
        save(f"in/{kind}/train/a/a_{kind}_labelIds.png", stripes(7, 8))
    assert "Left out the masks such as in/gtCoarse" in said()
    assert maskconv.convert("in/gtCoarse", "coarse").files.written == 1


def test_arrays_have_their_photos():
    photo("in/images/a.jpg")
    os.mkdir("in/masks")
    np.save("in/masks/a.npy", MASK)
    assert maskconv.convert("in", "out").datasets[0].images
    assert np.array_equal(load("out/a.png"), MASK)


def test_gray_photos_are_not_taken_for_masks():
    save("in/scans/a.png", NOISE)
    assert "look like photos" in findings_of(maskconv.convert, "in", "out")[0].message
    save("in/lungs/a.png", HALF)
    assert "The photos are in in/scans" in said()
    assert np.array_equal(load("out/a.png"), stripes(0, 1))


def test_masks_without_a_number_in_their_name_are_not_one_for_each_class():
    for name in ("paris", "rome"):
        save(f"in/masks/{name}.png", HALF)
    assert maskconv.convert("in", "out").files.written == 2


def test_the_tables_of_all_splits_must_agree():
    for folder in (*(f"train/{number}" for number in range(30)), "val/deep/er"):
        save(f"in/{folder}/a.png", MASK)
    write("in/train/classes.txt", "background\ncat\ndog")
    write("in/val/classes.txt", "background\ndog\ncat")
    assert "tables that differ" in findings_of(maskconv.convert, "in", "out")[0].message


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("train.txt", "a\ngone\n", "No label fits 1 line of in/train.txt, such as 'gone'"),
        ("roads.kml", "{}", "Left out in/roads.kml"),
        ("images/other.jpg", "", "No label has the name of a photo in in/images"),
    ],
)
def test_what_is_not_used_is_said(name, content, words):
    save("in/masks/a.png", MASK)
    write(f"in/{name}", content)
    assert words in said()


@pytest.mark.parametrize("name", ["autosplit_val.txt", "annotations/val.txt"])
def test_more_places_for_a_split_list(name):
    for key in "ab":
        save(f"in/masks/{key}.png", MASK)
    write(f"in/{name}", "./images/b.jpg\n")
    assert maskconv.convert("in", "out").datasets[0].splits == {"train": 1, "val": 1}


def test_the_command_for_a_set_of_many_folders_reads_that_set():
    for kind in ("masks", "labels"):
        for number in range(40):
            save(f"in/{kind}/scene{number}/a.png", MASK)
    assert [Path(words[-1]).name for words in printed_commands("convert in")] == ["labels", "masks"]


def instance_masks():
    save("in/train/a.png", stripes(2, 0, 2, 1))
    maskconv.convert("in", "objects", target="instances")


def test_one_split_of_instance_masks_keeps_its_classes():
    instance_masks()
    assert maskconv.convert("objects/train", "out").ok
    assert np.array_equal(load("out/a.png"), stripes(2, 0, 2, 1))


def test_instance_masks_are_not_read_without_their_classes():
    instance_masks()
    save("objects/train/b.png", MASK)
    only(maskconv.convert("objects", "out"), "unknown-id")
    edit("objects/objects.json", "]", "")
    assert findings_of(maskconv.convert, "objects", "again")[0].rule == "syntax-error"


@pytest.mark.parametrize("other", [{"to_name": "right"}, {"item_index": 1}])
def test_the_photos_of_one_label_studio_task_are_not_drawn_into_one_mask(other):
    box = region("rectangle", x=25, y=25, width=25, height=50) | {"to_name": "left"}
    report = convert(write("a.json", [task(box, box | other), task(box, name="b.jpg")]), None)
    assert "several photos" in only(report, "bad-field").message and report.files.written == 1


def test_a_loader_reads_converted_masks_as_they_were_written():
    """Index 0 is road, and black is the color of Cityscapes' unlabeled pixels."""
    maskconv.convert(save("a_gtFine_labelIds.png", stripes(7)), "out")
    assert not maskconv.open_masks("out")[0].mask.any()


def test_yolo_is_found_where_most_files_are_empty():
    for number in range(30):
        write(f"in/labels/{number:02}.txt", "0 0.1 0.1 0.9 0.1 0.9 0.9" if number == 1 else "")
    assert maskconv.convert("in", "out", size="32x24").files.written == 30


@pytest.mark.parametrize("command", [maskconv.check, maskconv.convert])
@pytest.mark.parametrize(
    ("name", "text"), [("a.xml", "<annotation></annotation>"), ("a.kml", "{}")]
)
def test_labels_that_are_not_read_are_named_beside_their_photos(command, name, text):
    photo("in/JPEGImages/a.jpg")
    write(f"in/Annotations/{name}", text)
    assert [one.rule for one in findings_of(command, "in")] == ["unsupported-format"]


def test_written_yolo_files_that_are_all_empty_are_read_again():
    save("in/masks/a.png", stripes(0))
    photo("in/images/a.jpg")
    maskconv.convert("in", "rows", target="yolo", palette=["background", "cat"], copy_images=True)
    assert maskconv.convert("rows", "out").datasets[0].format == "yolo"


def test_a_photos_name_that_has_its_split_does_not_get_it_twice():
    for split in ("train", "val"):
        coco(f"{split}.json", annotation(), images=[f"{split}/a.jpg"])
    assert "at the current folder," in said("convert -o out") and os.path.isfile("out/val/a.png")


@pytest.mark.parametrize("trainer", ["nnunet", "huggingface"])
def test_the_json_files_that_maskconv_wrote_for_a_trainer_are_no_unknown_labels(trainer):
    maskconv.convert(SAMPLES / "cvat", "out", trainer=trainer)
    assert not maskconv.check("out").findings


def test_a_questions_commands_keep_the_choice_of_files():
    save("in/masks/a.png", stripes(0, 38, 75))
    save("in/masks/bad.png", stripes(0, 99))
    save("in/labels/a.png", MASK)
    ids, *_ = printed_commands("convert in --include 'masks/*' --exclude bad.png")
    assert cli([*ids, "-o", "out"]).exit_code == 0 and not os.path.exists("out/bad.png")
    assert np.array_equal(load("out/a.png"), MASK)


@pytest.mark.parametrize("pairs", ["1=0", "dog=0", "1=dog"])
def test_a_number_does_not_map_shapes(pairs):
    """YOLO's 1 is the dog and its 0 the cat. In a mask, 1 is the cat and 0 the background."""
    write("in/labels/a.txt", "0 0.1 0.1 0.9 0.1 0.9 0.9")
    write("in/data.yaml", "names: [cat, dog]")
    (finding,) = findings_of(maskconv.convert, "in", "out", size="8x8", map=pairs)
    assert "background, cat, dog" in finding.hint


def test_a_number_maps_only_the_masks_among_several_sources():
    sources = [save("masks/b.png", stripes(0, 1)), coco("a.json", annotation())]
    report = maskconv.convert(sources, "out", map="1=dog")
    assert [row.name for row in report.classes] == ["background", "dog", "cat"]
    assert (load("out/b.png").max(), load("out/a.png").max()) == (1, 2)


def test_the_foreground_of_binary_masks_can_be_named():
    report = maskconv.convert(save("a.png", HALF), "out", map="foreground=road")
    assert [row.name for row in report.classes] == ["background", "road"]


def test_reduce_zero_label_says_how_it_read_the_table():
    save("in/a.png", MASK)
    write("in/classes.txt", "cat\ndog")
    assert "the first class is 'cat'" in said("convert in --reduce-zero-label -o out")

"""detectron2's configs, scripts and folder, without detectron2."""

import shutil
from pathlib import Path

import pytest
from builders import SAMPLES, errors, only, paletted, photo, rules, save, stripes, write
from following import printed_commands
from mmlab_configs import RLE, coco_files, detectron2

import maskconv
from maskconv import check

SEMANTIC = """\
from detectron2.data import DatasetCatalog
from detectron2.data.datasets import load_sem_seg
DatasetCatalog.register("pets", lambda: load_sem_seg("ann", "img"))
cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES = 2
"""


def semantic(photos="ab", masks="ab", mask=None):
    for name in photos:
        photo(f"img/{name}.jpg")
    for name in masks:
        save(f"ann/{name}.png", mask or stripes(0, 1, 255))
    return check(config=write("train.py", SEMANTIC))


RULE_CASES = {
    "ignore-refused": ("set `iscrowd` to 1", lambda: detectron2(ignore=1)),
}


def test_a_folder_of_masks_is_checked_with_the_names_of_its_classes():
    made = maskconv.convert(SAMPLES / "cvat", "out", trainer="detectron2", target="index")
    names = [row.name for row in made.classes]
    assert [row.name for row in check(config="out/register.py").classes] == names


def test_a_clean_script_is_read_and_not_run():
    report = detectron2(("cfg = ", "img = open('ran', 'w')\ncfg = "))
    assert rules(report) == [] and report.num_classes == 2 and not Path("ran").exists()
    assert report.notes[0] == "The config was read by the rules of detectron2."


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("CLASSES = 2", "CLASSES = 1"), "NUM_CLASSES in train.py, line 9"),
        (('("pets_train",)', '("pets_train")'), "add a comma"),
        (("data/img", "data"), "train.jpg"),
    ],
)
def test_a_fault_in_the_script(change, words):
    assert words in errors(detectron2(change))[0]


def test_the_default_of_80_classes_applies():
    report = detectron2(("cfg.MODEL.ROI_HEADS.NUM_CLASSES = 2", ""))
    assert report.ok and "80" in str(report.findings[0])


def test_a_function_counts_where_it_is_called():
    detectron2()
    write("model.yaml", "MODEL: {ROI_HEADS: {NUM_CLASSES: 1}}")
    script = """\
from detectron2.data.datasets import register_coco_instances
def ours(cfg):
    register_coco_instances("pets", {}, "data/train.json", "data/img")
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = 2
def main(args):
    cfg.merge_from_file("model.yaml")
    ours(cfg)
launch(main)
"""
    report = check(config=write("train.py", script))
    assert rules(report) == [] and report.num_classes == 2


def test_a_yaml_file_takes_its_data_from_a_script_beside_it():
    detectron2()
    write("base.yaml", "MODEL: {META_ARCHITECTURE: RetinaNet, RETINANET: {NUM_CLASSES: 1}}")
    path = write("own.yaml", '_BASE_: base.yaml\nDATASETS:\n  TRAIN: ("pets_train", "other")')
    report = check(config=path)
    assert "RETINANET.NUM_CLASSES in base.yaml" in errors(report)[0]
    assert report.not_checked[0].startswith("the files of other")


def test_a_tag_that_detectron2_would_run_is_not_run():
    coco_files()
    text = """MODEL:\n  SIZES: !!python/object/apply:eval ["open('ran', 'w')"]"""
    assert rules(check(config=write("own.yaml", text))) == [] and not Path("ran").exists()


def test_masks_are_read_as_gray():
    assert rules(semantic()) == []
    assert not semantic(mask=paletted(stripes(0, 1), [(0, 0, 0), (128, 0, 0)])).ok


def test_only_unequal_folders_pair_by_name():
    assert "mispaired-files" in rules(semantic("ab", "bc"))
    assert only(semantic("ab", "abc"), "label-without-photo").severity == "warning"


@pytest.mark.parametrize(
    ("target", "label"), [("index", "masks/val"), ("panoptic", "panoptic_val")]
)
def test_the_check_of_a_folder_of_masks_reads_them(target, label):
    scenes = SAMPLES / "scenes"
    options = {"images": scenes / "photos", "trainer": "detectron2", "target": target}
    assert not maskconv.convert(scenes / "labelme", "out", **options).findings
    shutil.move("out", "moved")
    assert check(config="moved").ok
    save(min(Path("moved", label).iterdir()), stripes(0, 77))
    assert not check(config="moved").ok


def test_the_folder_can_be_moved():
    scenes = SAMPLES / "scenes"
    options = {"images": scenes / "photos", "split": "train=0.5,val=0.25,test=0.25"}
    assert maskconv.convert(scenes / "labelme", "out", trainer="detectron2", **options).ok
    shutil.move("out", "moved")
    report = check(config="moved")
    assert report.ok and report.num_classes == 5 and report.files.read >= 6
    Path("moved/annotations/val.json").unlink()
    assert "missing-data" in rules(check(config="moved"))


@pytest.mark.parametrize(
    "base",
    ['"model.yaml"', 'get_config_file("COCO-InstanceSegmentation/mask_rcnn_R_50_C4_1x.yaml")'],
)
def test_rle_needs_the_bitmask_format(base):
    merged = ('"model.yaml"', base)
    (error,) = errors(detectron2(merged, segmentation=RLE))
    assert 'MASK_FORMAT = "bitmask"' in error
    bitmask = ("cfg.MODEL", 'cfg.INPUT.MASK_FORMAT = "bitmask"\ncfg.MODEL')
    assert rules(detectron2(merged, bitmask, segmentation=RLE)) == []


def scenes_for(target, **options):
    scenes = SAMPLES / "scenes"
    options |= {"images": scenes / "photos", "trainer": "detectron2", "target": target}
    return maskconv.convert(scenes / "labelme", "out", **options)


def test_the_check_of_a_folder_of_masks_knows_the_number_of_classes():
    scenes_for("index")
    assert not any("number of classes" in line for line in check(config="out").not_checked)


def test_the_panoptic_folder_is_read_as_one_dataset():
    written = scenes_for("panoptic", stuff="road,tree")
    report = check("out")
    assert rules(report) == [] and report.files.read == written.files.written
    maskconv.convert("out", "again", target="panoptic")
    for path in Path("out/panoptic_val").iterdir():
        assert path.read_bytes() == Path("again/panoptic_val", path.name).read_bytes()
    assert maskconv.convert("out", "objects", source="coco").ok


def test_the_pngs_of_segments_beside_annotations_are_no_masks():
    scenes_for("panoptic")
    Path("out/.maskconv.jsonl").unlink()
    commands = [" ".join(words) for words in printed_commands("convert out -o again")]
    assert "--from panoptic" in commands[0]
    assert not any("panoptic_train" in command for command in commands)


def test_a_panoptic_folder_without_validation_is_an_error():
    report = scenes_for("panoptic", include=[min((SAMPLES / "scenes/labelme").glob("*.json")).name])
    assert only(report, "empty-split").severity == "error"
    assert "not-a-label-file" not in rules(report) and not report.next_steps

"""`--include @FILE` and `--exclude @FILE`."""

from pathlib import Path

import pytest
from builders import SAMPLES, cli, labelme, load_json, photo, save, shape, stripes, write

from maskconv import LabelError, check, compare, convert, open_masks

SCENES = SAMPLES / "scenes"


def keys(path, **options):
    return [item.key.removeprefix("masks/") for item in open_masks(path, **options)]


@pytest.fixture
def data():
    for name in ("a", "b[1]", "sub/a", "sub/ü"):
        save(f"data/masks/{name}.png", stripes(0, 1))
        photo(f"data/images/{name}.jpg")
    return "data"


@pytest.mark.parametrize(
    "text, encoding",
    [
        ("masks/b[1].png\nmasks/sub/ü.png", "utf-8"),
        ('\r\n"data\\masks\\b[1].png" \r\n\r\ndata\\masks\\sub\\ü.png\r\n', "utf-8-sig"),
        ("b[1]\r\nü\r\n", "utf-8"),
        ("b[1].jpg\nimages/sub/ü.jpg\n", "utf-8"),
    ],
)
def test_a_list_names_labels_photos_or_keys(data, text, encoding):
    Path("list.txt").write_bytes(text.encode(encoding))
    assert keys(data, include="@list.txt") == ["b[1]", "sub/ü"]
    assert keys(data, exclude="@list.txt") == ["a", "sub/a"]


def test_a_whole_path_names_only_its_own_file(data):
    write("list.txt", "a.png\n")
    assert keys("data/masks", include="@list.txt") == ["a"]
    assert keys("data/masks", exclude="@list.txt") == ["b[1]", "sub/a", "sub/ü"]


def test_the_paths_at_fault_are_such_a_list(data):
    write("data/masks/cut.png", b"\x89PNG")
    write("bad.txt", cli("check data --list-bad").stdout)
    assert convert(data, out="out", exclude="@bad.txt").files.written == 4


def test_a_label_that_is_left_out_adds_no_class():
    labelme("in/a.json", shape("cat"))
    labelme("in/b.json", shape("catt"))
    write("list.txt", "a\nnothing\n")
    report = convert("in", out="out", include="@list.txt")
    assert [row.name for row in report.classes] == ["background", "cat"]
    assert any("fits 1 line of the lists of names: nothing" in note for note in report.notes)


@pytest.mark.parametrize("text", ["", "nothing\n"])
def test_a_list_that_leaves_nothing_stops_the_run(data, text):
    write("list.txt", text)
    with pytest.raises(LabelError, match="no label that the lists"):
        check(data, include="@list.txt")
    assert cli("check data --include @missing.txt").exit_code == 2


def test_images_of_one_coco_file_are_chosen_and_keep_their_annotations():
    source = load_json(SCENES / "instances.json")
    wanted = source["images"][2:4]
    write("list.txt", f"instances.json::{wanted[0]['file_name']}\n{wanted[1]['file_name']}")
    convert(SCENES / "instances.json", out="out", target="coco", include="@list.txt")
    written = load_json(next(Path("out").glob("[a-z]*.json")))
    ids = [image["id"] for image in wanted]
    assert [image["id"] for image in written["images"]] == ids
    assert len(written["annotations"]) == sum(a["image_id"] in ids for a in source["annotations"])


@pytest.mark.parametrize("flag, files", [("include", 1), ("exclude", 3)])
def test_a_comparison_leaves_out_the_predictions_too(data, flag, files):
    for name in ("a", "b[1]", "sub/a", "sub/ü"):
        save(f"other/{name}.png", stripes(0, 1))
    write("list.txt", "masks/b[1].png")
    report = compare(data, "other", **{flag: "@list.txt"})
    assert not report.findings and report.comparison.files == files

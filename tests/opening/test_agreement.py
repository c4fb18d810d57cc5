"""Every command finds the same format, class table, photos and splits."""

import os
from collections import Counter
from pathlib import Path

import pytest
from builders import SAMPLES, cli, findings_of, labelme, load, photo, rules, save, shape, write
from layouts import LAYOUTS, MASK, labelme_exports, two_sets

import maskconv
from maskconv import LabelError

CORPUS = Path(os.environ.get("MASKCONV_CORPUS") or "no corpus")
REAL = [
    folder
    for top in (CORPUS, CORPUS.with_name("more-corpus"))
    for folder in (sorted(top.iterdir()) if CORPUS.is_dir() and top.is_dir() else ())
    if folder.is_dir()
]
OWN = [SAMPLES / "scenes", *(path for path in sorted(SAMPLES.glob("*/*")) if path.is_dir())]


def stop_of(function, *arguments, **keywords):
    with pytest.raises(LabelError) as raised:
        function(*arguments, **keywords)
    return raised.value.findings[0]


def assert_that_all_agree(path):
    try:
        report = maskconv.convert(path, "out", dry_run=True, workers=1)
    except LabelError as error:
        stop = error.findings[0]
        if stop.rule in ("unclear-dataset", "no-input", "unsupported-format"):
            assert stop_of(maskconv.open_masks, path).message == stop.message
            try:
                compared = maskconv.compare(path, path, workers=1)
            except LabelError as of_compare:
                assert of_compare.findings[0].message == stop.message
            else:  # It keeps indices with small gaps as they are, which is one of the answers.
                assert compared.datasets[0].format == "index"
                assert any(line.endswith("--from index") for line in stop.command_lines)
        return
    if not report.datasets:  # No file of it can be read.
        assert set(rules(report)) <= set(rules(maskconv.check(path)))
        return
    (found,) = report.datasets
    named = maskconv.convert(path, "out", source=found.format, target="index", dry_run=True)
    assert named.datasets == (found,)
    assert found in maskconv.check(path, workers=1).datasets
    assert maskconv.draft_palette(path, "new.yml", dry_run=True).datasets == (found,)
    assert maskconv.compare(path, path, workers=1).datasets == (found, found)
    if not findings_of(lambda: maskconv.open_masks(path) and maskconv.Report()):
        masks = maskconv.open_masks(path)
        assert masks.palette.names == [row.name for row in report.classes]
        assert Counter(item.split for item in masks if item.split) == found.splits
        photos = [item.image_path for item in masks if os.path.isfile(item.image_path or "")]
        assert len(masks) == found.files and bool(photos) == bool(found.images)


@pytest.mark.parametrize("layout", [*LAYOUTS, labelme_exports, two_sets])
def test_in_a_published_layout(layout):
    layout()
    assert_that_all_agree("in")


@pytest.mark.parametrize("folder", [*OWN, *REAL], ids=lambda folder: "/".join(folder.parts[-2:]))
def test_in_a_real_folder_and_in_each_of_its_own(folder):
    for path in [folder, *(path for path in sorted(folder.iterdir()) if path.is_dir())]:
        assert_that_all_agree(str(path))


@pytest.mark.parametrize(
    "line", ["labelme2index d", "convert d --from labelme --to index", "convert d"]
)
def test_a_shortcut_numbers_the_classes_by_the_table(line):
    labelme("d/a.json", shape("zebra"))
    labelme("d/b.json", shape("ant"))
    write("d/labels.txt", "_background_\nzebra\nant\n")
    assert cli(f"{line} -o o").exit_code == 0 and load("o/a.png").max() == 1


def test_a_mask_that_does_not_fit_its_photo_fails_every_command():
    for name, size in (("a", (32, 24)), ("b", (40, 24))):
        save(f"d/masks/{name}.png", MASK), photo(f"d/images/{name}.jpg", size)
    reports = [
        maskconv.check("d/masks"),
        maskconv.check("d/masks/b.png"),
        maskconv.convert("d/masks", "first"),
        maskconv.convert("d/masks", "second", source="index", target="index"),
    ]
    assert [rules(report) for report in reports] == [["size-mismatch"]] * 4


def test_one_file_is_held_to_the_table_of_its_folder():
    save("d/masks/a.png", MASK), write("d/masks/classes.txt", "background\ncat\n")
    for report in (maskconv.check("d/masks/a.png"), maskconv.convert("d/masks/a.png", "o")):
        assert rules(report) == ["value-out-of-range"]


def test_a_shortcut_keeps_the_paths_of_its_outputs():
    for split, name in (("train", "a"), ("val", "b")):
        labelme(f"d/labels/{split}/{name}.json", shape()), photo(f"p/{split}/{name}.jpg")
    cli("labelme2index d --images p -o o"), cli("labelme2coco d -o c")
    assert os.path.isfile("o/labels/val/b.png") and os.path.isfile("c/annotations.json")
    assert len(Path("o/all.txt").read_text().splitlines()) == 2
    assert Path("o/val.txt").read_text() == "../p/val/b.jpg labels/val/b.png\n"

"""The pages of `check`, `fix` and `--for` lead from a fault or a number to its files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import SAMPLES, cli, need, photo, save, stripes, words_of
from pages import opened, pixels_of, press

from maskconv import check, convert, fix
from maskconv.palette.derived import voc_color
from maskconv.report import page_findings

MAGENTA = (255, 0, 255, 255)


def expect(locator):
    return need("playwright.sync_api").expect(locator)


def test_a_chosen_file_shows_its_picture_or_the_command(browser, monkeypatch):
    monkeypatch.setattr(page_findings, "_MORE_FILES", 3)
    for number in range(12):
        mask = stripes(0, 1)
        mask[3, 21] = 9
        save(f"my masks/{number:02}.png", mask)
    check("my masks", num_classes=2, report="a.html")
    page = opened(browser)
    assert "--images" in page.inner_text("#no-photos")
    page.locator("#at-fault .choose", has_text="05.png").click()
    assert page.inner_text("#enlarged").startswith("my masks/05.png")
    assert (pixels_of(page.locator("#large .marks")) == MAGENTA).all(axis=2).any()
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#enlarged").startswith("my masks/04.png")
    page.mouse.click(2, 2)
    expect(page.locator("dialog")).to_be_hidden()

    files = page.locator(".rule .files")
    files.locator("input").fill("11.png")
    expect(files.locator("li")).to_have_count(1)
    press(files.locator(".choose"))
    command = words_of(files.locator(".how pre").inner_text())
    assert command == [
        "maskconv",
        "view",
        "my masks/11.png",
        "--from",
        "index",
        "--num-classes",
        "2",
    ]

    page.evaluate("navigator.clipboard.writeText('kept')")
    files.locator("input").fill("x=21")  # A place is no name.
    expect(files.locator("[role=status]")).to_have_text("No file has that name.")
    press(files.locator(".copy-names"))
    assert page.evaluate("navigator.clipboard.readText()") == "kept"


def test_a_small_class_is_marked_in_a_close_up_and_near_colors_are_set_apart(browser):
    mask = np.zeros((300, 400), np.uint8)
    mask[:100], mask[200:205, 300:305] = 1, 2
    rows = [("background", (0, 0, 0)), ("road", voc_color(1)), ("coin", (130, 5, 5))]
    palette = [{"name": name, "color": list(color)} for name, color in rows]
    check(save("a.png", mask), palette=palette, report="a.html")
    page = opened(browser, 360)
    press(page.get_by_label("Show pictures of coin"))
    shown = page.locator(".one-class:visible")
    assert "coin is marked in magenta, in a close-up of x=286" in shown.inner_text()
    assert (pixels_of(shown.locator(".marks")) == MAGENTA).all(axis=2).mean() > 0.02
    picture = pixels_of(page.locator("#gallery .alone")).astype(int)
    assert np.linalg.norm(picture[0, 0] - picture[404, 604]) > 60


@pytest.mark.parametrize("dry_run", [False, True])
def test_the_page_of_fix_shows_each_change_before_and_after(browser, dry_run):
    shutil.copytree(SAMPLES / "broken", "data")
    report = fix("data", out="fixed", unsafe=dry_run, dry_run=dry_run, report="a.html")
    page = opened(browser)
    names = {change.path for change in report.changes}
    verb = "would be" if dry_run else "were"
    assert page.inner_text("h1").startswith(f"{len(names)} files {verb} corrected, but errors")
    assert set(page.locator(".change h3").all_inner_texts()) == names
    red = page.locator(".change", has_text="red.png")
    assert "Done: Each color is now the index of its class." in red.inner_text()
    assert red.locator("figcaption").all_inner_texts() == ["Before", "After"]
    text = page.inner_text("body")
    assert "damaged-image in " in page.inner_text("header")
    assert not [word for word in (".maskconv", " failed", "above.") if word in text]


def test_the_terminal_says_what_fix_did():
    save("masks/a.png", stripes(0, 255))
    text = cli("fix masks --num-classes 2").stdout
    assert "done: The foreground, which was white or 255, is now 1." in text
    assert "1 file read, 1 changed." in text


def test_the_page_of_a_trainers_folder_has_the_real_split(browser):
    options = {"palette": SAMPLES / "scenes/palette.yml", "images": SAMPLES / "scenes/photos"}
    masks = SAMPLES / "scenes/masks"
    convert(masks, out="out", trainer="mmseg", tile=200, report="a.html", **options)
    page = opened(browser)
    assert "8 written as 32 pieces to out" in page.inner_text("#verdict")
    titles = ["val has 2 images (25%), in 8 pieces", "train has 6 images (75%), in 24 pieces"]
    assert page.locator(".split h3").all_inner_texts() == titles
    shown = page.locator(".split").first.locator("li").all_inner_texts()
    written = {path.name[:9] for path in Path("out").glob("*/val/*")}
    assert {name.strip()[-13:-4] for name in shown} == written


def test_many_classes_do_not_bury_a_finding_and_no_trainer_is_named_unasked():
    save("masks/a.png", np.arange(255, dtype=np.uint8).repeat(8).reshape(-1, 8).repeat(9, 0))
    save("masks/b.png", stripes(0, 1))
    photo("photos/b.jpg")
    text = cli("check masks/a.png --num-classes 255 --images photos").stdout
    assert "label-without-photo" in text and len(text.splitlines()) < 40
    text = cli("convert masks/b.png --num-classes 2 --images photos -o out").stdout
    assert "The paths in the lists start in out." in text and "Paddle" not in text

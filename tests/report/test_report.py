"""The page, in headless Chromium."""

import hashlib
import os
import re
import shutil

import numpy as np
import pytest
from builders import SAMPLES, cli, convert, labelme, need, photo, save, shape, stripes, write
from pages import CONTRAST, column, copied_by, opened, pixels_of, press

from maskconv import Report, check
from maskconv.report import page as pages
from maskconv.report import space
from maskconv.rules.masks import VALUE_OUT_OF_RANGE

SCENES = SAMPLES / "scenes"
MAGENTA = (255, 0, 255, 255)
WIDTHS = pytest.mark.parametrize("width", [340, 1200])


def wait_for(locator, text):
    need("playwright.sync_api").expect(locator).to_contain_text(text, timeout=20_000)


def is_marked(frame):
    layers = frame.locator(".marks").all()
    return any((pixels_of(layer) == MAGENTA).all(axis=2).any() for layer in layers)


def eighty_classes():
    """Class n has n + 1 pixels in one file, except that 70 and 71 have none."""
    for number in range(16):
        mask = np.zeros((24, 32), np.uint8)
        for index in set(range(number, 80, 16)) - {70, 71}:
            mask.reshape(-1)[index // 16 * 128 :][: index + 1] = index
        save(f"masks/{number}.png", mask)
        photo(f"photos/{number}.jpg")
    names = "\n".join(["background", *(f"kind {index}" for index in range(1, 80))])
    return check("masks", palette=write("names.txt", names), images="photos", report="a.html")


def test_the_top_has_the_verdict_the_files_and_the_origin(browser):
    shutil.copytree(SAMPLES / "broken", "my data")
    cli("check 'my data' --report a.html")
    page = opened(browser)
    assert page.inner_text("h1") == "Do not train yet: these labels have errors"
    assert page.inner_text("#verdict").startswith("7 errors, 5 warnings.")
    faults = [(f.path, f"{f.severity} {f.rule}") for f in check("my data").findings]
    lines = page.locator("#at-fault li").all_inner_texts()
    assert all(any(path in line and what in line for line in lines) for path, what in faults)
    assert copied_by(page.locator("#origin .copy")) == "maskconv check 'my data' --report a.html"
    assert os.path.abspath("my data/masks") in page.inner_text("#origin")
    check(SCENES / "labelme", report="a.html")
    page = opened(browser)
    assert page.inner_text("h1") == "The labels have no errors"
    assert "from Python" in page.inner_text("#origin") and not page.locator("#origin pre").count()


def test_each_fault_of_the_broken_sample_is_shown(browser):
    report = check(SAMPLES / "broken", report="a.html")
    page = opened(browser)
    assert page.inner_text("#settings").split() == ["num_classes:", "2", "ignore_index:", "255"]
    assert "`" not in page.inner_text("body") and not page.locator("#weights").count()
    marks = {}
    for finding in report.findings:
        card = page.locator(".rule", has=page.locator("h3", has_text=finding.rule))
        lines = [finding.severity, finding.path, finding.guidance.replace("`", "")]
        assert all(line in card.inner_text() for line in lines)
        assert all(page.inner_text("body").count(line) == 1 for line in finding.command_lines)
        marks[finding.rule] = [is_marked(frame) for frame in card.locator(".frame").all()]
    assert marks == {
        **dict.fromkeys(["value-out-of-range", "degenerate-shape", "hidden-shape"], [True] * 2),
        **dict.fromkeys(["saved-as-gray", "lossy-mask", "foreground-255"], [True] * 1),
        **dict.fromkeys(["unlisted-category", "similar-labels"], [True] * 1),
        **dict.fromkeys(["low-bit-mask", "color-mask"], [False] * 1),
        "damaged-image": [],
        "sparse-ids": [],
    }


@pytest.mark.parametrize("x, y", [(0, 0), (301, 90), (639, 199)])
def test_a_close_up_names_the_pixels_that_it_shows(browser, x, y):
    mask = np.zeros((200, 640), np.uint8)
    mask[100:150], mask[y, x] = 1, 7
    check(save("a.png", mask), num_classes=2, report="a.html")
    figure = opened(browser).locator("figure", has_text="Close-up")
    left, right, top, bottom = map(int, re.findall(r"\d+", figure.inner_text()))
    marked = (pixels_of(figure.locator(".marks")) == MAGENTA).all(axis=2)
    scale = marked.shape[1] / (right - left + 1)
    assert marked.shape[0] == round(scale * (bottom - top + 1))
    assert (np.argwhere(marked).mean(axis=0) // scale).tolist() == [y - top, x - left]


@WIDTHS
@pytest.mark.parametrize("stray, rule", [(1, "foreground-255"), (9, "value-out-of-range")])
def test_300_files_have_one_cause_and_one_fix_and_are_all_in_reach(browser, width, stray, rule):
    mask = stripes(0, 255) if stray == 1 else stripes(0, 1)
    paths = []
    for number in range(300):
        mask[0, 0] = 0 if stray == 1 else stray + number % 5
        paths.append(save(f"in/{number:03}.png", mask))
    (hint,) = {finding.hint for finding in check("in", num_classes=2, report="a.html").findings}
    card = opened(browser, width).locator(".rule")
    assert f"{rule} in 300 files" in card.inner_text() and card.locator(".fix").count() == 1
    assert copied_by(card.page.get_by_label("Copy the command")) == hint.split("\n")[-1]
    assert copied_by(card.locator(".copy-names")).split("\n") == paths
    press(card.locator(".more"), "Space")
    wait_for(card.locator("[role=status]"), "300 of 300")
    assert card.locator("li .place").all_inner_texts() == paths
    press(card.locator("input"), "2")
    card.page.keyboard.type("99.png")
    wait_for(card.locator("[role=status]"), "1 of 1 ")
    assert card.locator("li .place").all_inner_texts() == ["in/299.png"]


@WIDTHS
def test_pictures_switch_and_enlarge(browser, width):
    options = {"images": SCENES / "photos", "palette": SCENES / "palette.yml"}
    convert(SCENES / "masks", "rgb", report="a.html", **options)
    page = opened(browser, width)
    frames, large = page.locator("#gallery .frame"), page.locator("#large .frame")

    def layers(frame):
        return [image.get_attribute("class") for image in frame.locator("img:visible").all()]

    assert layers(frames.first) == ["photo", "overlay"]
    press(page.locator("nav input:checked"), "ArrowLeft")
    assert layers(frames.first) == ["mask"]
    press(frames.first)
    assert layers(large) == ["mask"] and page.locator("#large-legend .chip").count()
    assert large.bounding_box()["width"] > (800 if width > 800 else 290)
    press(page.locator("dialog input:checked"), "ArrowLeft")
    press(page.locator("#next"))
    assert layers(large) == ["photo"]
    assert page.inner_text("#enlarged") == frames.nth(1).get_attribute("data-title")
    page.keyboard.press("Escape")
    need("playwright.sync_api").expect(frames.nth(1)).to_be_focused()
    assert page.locator("nav input:checked").input_value() == "photo" and not large.is_visible()


def test_a_label_has_a_solid_outline_and_lets_the_photo_through(browser):
    save("masks/a.png", stripes(0, 1, 1, 0))
    photo("photos/a.jpg")
    check("masks", palette="binary", images="photos", report="a.html")
    alpha = pixels_of(opened(browser).locator("#gallery .overlay"))[300, :, 3]
    assert alpha[[199, 200, 599, 600]].tolist() == [0, 255, 255, 0] and 0 < alpha[400] < 100


@WIDTHS
def test_80_classes_are_sorted_searched_and_lead_to_their_pictures(browser, width):
    eighty_classes()
    page = opened(browser, width)
    table = page.locator("#balance")
    rarest, empty = table.locator(".rare").all_inner_texts()
    assert re.findall(r"kind \d+", rarest) == ["kind 1", "kind 2", "kind 3"]
    assert empty == "2 classes occur in no file: kind 70, kind 71."
    titles = ["index", "class", "share of pixels", "pixels", "files", "weight", "pictures"]
    assert table.locator("th:visible").all_inner_texts() == titles
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert table.locator(".scrolls").evaluate("e => e.scrollWidth <= e.clientWidth")
    for first in (["kind 1", "kind 2", "kind 3"], ["background", "kind 79", "kind 78"]):
        press(table.get_by_role("button", name=re.compile("^pixels")))
        assert column(table, "class")[:3] == first
    press(table.locator("input"), "D")
    page.keyboard.type(" 37")
    assert column(table, "class") == ["kind 37"]
    press(table.locator(".show:visible"))
    assert "masks/5.png" in page.locator("#gallery figure:visible").inner_text()
    press(page.locator("#every-class"))
    assert page.locator("#gallery figure:visible").count() == 16


def test_the_balance_is_by_split_and_the_gallery_shows_every_class(browser):
    options = {"images": SCENES / "photos", "split": "train=0.5,val=0.5", "report": "a.html"}
    report = convert(SCENES / "masks", "rgb", palette=SCENES / "palette.yml", **options)
    page = opened(browser)
    assert page.locator(".bar").count() == 2 * len(report.classes)
    swatches = page.locator("#balance .swatch").evaluate_all(
        "all => all.map(e => e.style.background)"
    )
    assert swatches == [f"rgb{row.color}" for row in report.classes]
    assert set(page.locator(".chip").all_inner_texts()) == {row.name for row in report.classes}


def test_a_detectors_class_leads_to_its_own_pictures(browser):
    labelme("in/a.json", shape("cat"))
    labelme("in/b.json", shape("dog"))
    convert("in", "labelme", "coco", report="a.html")
    page = opened(browser)
    press(page.get_by_label("Show pictures of dog"))
    assert "in/b.json" in page.locator("#gallery figure:visible").inner_text()


def test_the_weights_of_255_classes_are_copied_whole(browser):
    mask = np.arange(255, dtype=np.uint8).repeat(40).reshape(-1, 40).repeat(8, axis=0)
    report = check(save("a.png", mask), num_classes=255, report="a.html")
    page = opened(browser)
    assert len(report.loss_weights) == 255
    button = page.get_by_label("Copy the weights")
    assert copied_by(button) == f"weight: {report.to_dict()['loss_weights']}"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_readable_in_a_narrow_window(browser, scheme):
    check(SAMPLES / "broken", report="a.html")
    page = opened(browser, 340, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.evaluate(CONTRAST) >= 4.5
    flags = page.locator("pre span", has_text="--")
    assert set(flags.evaluate_all("all => all.map(e => e.getClientRects().length)")) == {1}


def test_labels_and_names_stay_text(browser):
    label = '"></script><script>x=1</script><b id=bold> `x` {{7*7}}'
    for number in range(20):
        labelme(f"in/&amp; '<i id=bold>{number}.json", shape(label), shape(label, [[1, 1]]))
    check("in", report="a.html")
    page = opened(browser)
    for control in (page.locator(".rule .more"), page.locator(".show").last):
        press(control)
    press(page.locator("#gallery .frame:visible").first)
    wait_for(page.locator(".rule [role=status]"), "20 of 20")
    assert page.locator("script").count() == 1 and page.locator("#bold").count() == 0
    assert "&amp; '<i id=bold>" in page.inner_text("#enlarged")
    for place in ("#balance", ".rule li >> nth=-1", ".words", "#gallery [role=status]", "dialog"):
        assert label in page.locator(place).first.inner_text()


def test_a_large_set_gives_a_small_page_that_says_what_it_left_out(browser):
    rng = np.random.default_rng(0)
    for number in range(60):
        noise = rng.integers(0, 4, (320, 320), np.uint8) + np.uint8(4 * number)
        save(f"in/{number}.png", noise, compress_level=1)
        photo(f"photos/{number}.jpg", (320, 320))
    check("in", num_classes=240, images="photos", skip=["blended-edges"], report="a.html")
    assert os.path.getsize("a.html") < 10_000_000
    assert "the pictures of" in opened(browser).inner_text("#left-out")


def many_findings(total):
    names = (hashlib.md5(bytes(str(n), "ascii")).hexdigest() for n in range(total))
    findings = (VALUE_OUT_OF_RANGE.at(f"{n}.png", f"holds {n[::-1]}", "Repaint.") for n in names)
    html = pages.render(Report(tuple(findings)), [], {VALUE_OUT_OF_RANGE.name: ""})
    write("a.html", html)
    return html


def test_lists_that_do_not_fit_lose_their_details_first_and_say_so(browser, monkeypatch):
    monkeypatch.setitem(space._BYTES, "lists", 300_000)
    many_findings(3000)
    page = opened(browser)
    assert len(copied_by(page.locator(".rule .copy-names")).split()) == 3000
    assert "the details" in page.inner_text("#left-out")
    assert len(many_findings(20_000)) < 350_000
    page = opened(browser)
    assert "lines of that list" in page.inner_text("#left-out")
    assert "20,000 files to look at" in page.inner_text("#at-fault")

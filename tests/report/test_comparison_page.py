"""The page of a comparison, in headless Chromium."""

import os

import numpy as np
import pytest
from builders import need, photo, save, stripes, write
from pages import CONTRAST, column, opened, pixels_of, press

from maskconv import compare

CAT = "<b id=bold>cat"


@pytest.mark.parametrize("width, scheme", [(340, "dark"), (1200, "light")])
def test_it_shows_the_scores_the_matrix_and_the_difference(browser, width, scheme):
    save("truth/a.png", stripes(0, 1, 1, 2, 2, 2, 255, 255))
    save("other/a.png", stripes(0, 1, 2, 2, 2, 255, 0, 0))
    photo("photos/a.jpg")
    compare("truth", "other", palette=["background", CAT, "dog"], images="photos", report="a.html")
    page = opened(browser, width, color_scheme=scheme)
    assert page.inner_text("h1") == "The labels differ, with a mean IoU of 0.6667"
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(CONTRAST) >= 4.5 and not page.locator("#bold").count()
    table, matrix = page.locator("#score-table"), page.locator("#matrix")
    press(table.get_by_role("button", name="IoU", exact=True))
    assert column(table, "class") == [CAT, "dog", "background"]
    assert [column(matrix, title) for title in (CAT, "dog", "ignore")] == [
        ["", "50", ""],
        ["", "50", "67"],
        ["", "", "33"],
    ]
    truth, other, difference = page.locator(".pair .frame").all()
    marked = pixels_of(difference.locator(".marks"))[0, 40::80, 3]
    assert marked.tolist() == [0, 0, 255, 0, 0, 255, 0, 0]
    ours, theirs = (pixels_of(frame.locator(".mask"))[0, 40::80] for frame in (truth, other))
    assert (ours == theirs).all(axis=1).tolist() == [1, 1, 0, 1, 1, 0, 0, 0]
    press(truth)
    press(page.locator("#next"))
    assert page.inner_text("#enlarged") == "a: Predictions" and CAT in page.inner_text(
        "#large-legend"
    )


@pytest.mark.long
def test_noise_in_250_classes_stays_under_10_mb(browser):
    rng = np.random.default_rng(0)
    for name in (f"{side}/{number}.png" for side in ("truth", "other") for number in range(8)):
        save(name, rng.integers(0, 250, (640, 640), np.uint8), compress_level=0)
    compare("truth", "other", num_classes=250, report="a.html")
    assert os.path.getsize("a.html") < 10_000_000
    assert "100 classes with high IoU" in opened(browser).inner_text("#left-out")


def test_every_file_is_in_reach_from_a_class_or_a_cell(browser):
    """The first file misses a small dog altogether, and differs in the fewest pixels."""
    for number in range(24):
        truth, other = stripes(0, 1), stripes(0, 1)
        other[:number, 16:] = 0
        truth[0, 0] = 0 if number else 2
        save(f"truth/{number:02}.png", truth)
        save(f"other/{number:02}.png", other)
    names = write("names.txt", "background\ncat\ndog")
    compare("truth", "other", palette=names, min_iou=0.9, report="a.html")
    page, expect = opened(browser, 360), need("playwright.sync_api").expect
    assert page.inner_text("h1").endswith("which fails --min-iou 0.9")
    assert (
        "weakest class is 'dog', with an IoU of 0.0000. 100.00% of it is taken for 'background'"
        in page.inner_text("header")
    )
    assert "4 more files" in page.inner_text("#more-differ")
    assert page.locator("#score-table .scrolls").evaluate("e => e.scrollWidth <= e.clientWidth")
    places = page.locator("#every-file .place")
    page.click("#score-table >> text=dog")
    expect(places).to_have_text(["00"])
    page.click("#matrix button[value='1>0']")
    expect(places).to_have_text([f"{number:02}" for number in range(23, 0, -1)])
    places.last.click()
    assert page.inner_text(".how pre") == "maskconv view truth other --palette names.txt --find 01"
    places.first.click()
    assert page.inner_text("#enlarged") == "23: Truth"

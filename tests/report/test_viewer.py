"""`maskconv view`: its server, and its page in headless Chromium."""

import http.client
import json
import os
import signal
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from builders import (
    SAMPLES,
    cli,
    contents,
    labelme,
    need,
    photo,
    save,
    shape,
    stripes,
    write,
)
from pages import CONTRAST, press
from processes import start, wait_until
from volume_data import cases, organs, volume

from maskconv import convert, open_masks
from maskconv.commands.view import viewing
from maskconv.formats.table import FORMAT_NAMES, format_named
from maskconv.report import summary

NAMES = ["background", "cat", "dog"]
PIXEL = """([pane, x, y]) => {
  const canvas = document.querySelector(`.pane.${pane} canvas`);
  const photo = canvas.previousSibling.getBoundingClientRect();
  const own = canvas.getBoundingClientRect();
  const scale = photo.width / canvas.previousSibling.naturalWidth;
  const left = photo.left + (x + 0.5) * scale, top = photo.top + (y + 0.5) * scale;
  const color = canvas.getContext("2d").getImageData(left - own.left, top - own.top, 1, 1).data;
  return { left, top, color: [...color] };
}"""


def expect(locator):
    return need("playwright.sync_api").expect(locator)


@pytest.fixture
def view():
    with ExitStack() as stack:

        def start(*paths, examined=True, **keywords):
            viewer = stack.enter_context(
                viewing(list(map(str, paths)), {"port": 0, "workers": 1, **keywords})
            )
            if examined:
                viewer.examine()
            return viewer

        yield start


@pytest.fixture
def visit(browser):
    pages, errors = [], []

    def start(viewer, state="", width=1200, **options):
        need("playwright.sync_api").expect.set_options(timeout=20_000)
        page = browser.new_page(viewport={"width": width, "height": 700}, **options)
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: errors.append(error))
        home = viewer.address.partition("#")[0]
        page.on(
            "request", lambda r: r.url.startswith((home, "data:", "blob:")) or errors.append(r.url)
        )
        page.goto(viewer.address + state)
        pages.append(page)
        return page

    yield start
    for page in pages:
        page.context.close()
    assert errors == []


def request(viewer, path, body=None, **headers):
    """`path` is below the page's address, unless it starts with a slash."""
    address = urlsplit(viewer.address)
    connection = http.client.HTTPConnection(address.hostname, address.port)
    path = path if path.startswith("/") else address.path + path
    headers["Content-Type"] = "application/json"
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def answer(viewer, path, body=None):
    status, data = request(viewer, path, body)
    assert status == 200, data
    return json.loads(data)


def expect_names(page, *names):
    expect(page.locator(".tile")).to_have_count(len(names))
    for number, name in enumerate(names):
        page.wait_for_function(
            """([n, name]) => [...document.querySelectorAll(".tile")]
              .sort((a, b) => a.offsetTop - b.offsetTop || a.offsetLeft - b.offsetLeft)[n]
              ?.querySelector(".title").textContent === name""",
            arg=[number, name],
        )


def pixel(page, x, y, pane="truth"):
    page.evaluate("new Promise(done => requestAnimationFrame(done))")
    return page.evaluate(PIXEL, [pane, x, y])


def small_set():
    stray = stripes(0, 1, 1, 2)
    stray[5, 3] = 9
    masks = {
        "train/a": stripes(0, 0, 0, 1),
        "train/b": stray,
        "val/c": stripes(0, 2),
        "val/d": stray,
    }
    for name, mask in masks.items():
        save(f"data/masks/{name}.png", mask)
        rng = np.random.default_rng(0 if name in ("train/a", "val/c") else ord(name[-1]))
        save(f"data/images/{name}.jpg", rng.integers(0, 255, (24, 32, 3), np.uint8), "JPEG")
    write("data/masks/val/d.png", Path("data/masks/val/d.png").read_bytes()[:50])
    write("data/classes.txt", "\n".join(NAMES))
    return "data"


def test_it_answers_only_its_own_host_its_token_and_its_items(view):
    viewer = view(small_set())
    address = urlsplit(viewer.address)
    assert address.hostname == "127.0.0.1"
    if os.name != "nt":  # Wine does not say which sockets a process has.
        own = need("psutil").Process().net_connections()
        assert {c.laddr.ip for c in own if c.laddr.port == address.port} == {"127.0.0.1"}
    assert request(viewer, "overview", Host="localhost:9000")[0] == 200  # through a tunnel
    for host in ("example.invalid", f"127.0.0.1.example.invalid:{address.port}"):
        assert request(viewer, "overview", Host=host)[0] == 403
    for path in ("/", "/overview", "/wrong/overview", "/wrong/items/0", address.path[:-2] + "/"):
        assert request(viewer, path)[0] == 403
    for path in ("items/4", "items/-1", "static/../server.py", "static/..%2Fserver.py", "scores"):
        assert request(viewer, path)[0] == 404
    assert request(viewer, "list", {"label": "x"})[0] == 400
    assert request(viewer, "cards", {"query": {}, "ids": [-1]})[0] == 404


@pytest.mark.parametrize("name", [name for name in FORMAT_NAMES if format_named(name).writer])
def test_every_format_that_can_be_written_is_shown(view, name):
    options = {"rle_order": "columns"} if name == "rle-csv" else {}
    convert(SAMPLES / "cvat", out="out", target=name, copy_images=True, **options)
    viewer = view("out", source=name, **options)
    item = answer(viewer, "items/0")
    assert item["photo"] and "car" in [one["name"] for one in item["classes"]]
    assert request(viewer, "thumbnails/0")[1].startswith(b"\xff\xd8")
    (car,) = (one for one in answer(viewer, "overview")["classes"] if one["name"] == "car")
    assert len(answer(viewer, "list", {"label": car["label"]})) == car["files"] > 0
    write("first.txt", item["line"])
    assert len(open_masks("out", source=name, include="@first.txt", **options)) == 1


def test_color_masks_without_a_table_get_a_class_for_each_color(view):
    save("in/a.png", np.array([(0, 0, 0), (9, 200, 70), (250, 3, 90)], np.uint8)[stripes(0, 1, 2)])
    item = answer(view("in", source="rgb"), "items/0")
    assert len(item["classes"]) == 3 and not item["findings"]
    assert "color 9, 200, 70" in [region["stored"] for region in item["truth"]["regions"]]


def test_each_broken_mask_has_a_card_and_its_finding(view):
    viewer = view(SAMPLES / "broken/masks", num_classes=2)
    items = {item["name"]: item for item in (answer(viewer, f"items/{n}") for n in range(8))}
    assert all(request(viewer, f"thumbnails/{n}")[0] == 200 for n in range(8))
    assert [name for name, item in items.items() if not item["kinds"]] == ["good"]
    assert items["cut_short"]["findings"][0]["rule"] == "damaged-image"


def test_the_grid_is_searched_filtered_and_sorted_and_its_address_keeps_that(view, visit):
    before = contents(small_set())
    viewer = view("data", examined=False)
    page = visit(viewer)
    expect_names(page, "train/a", "train/b", "val/c", "val/d")
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")
    viewer.examine()
    expect(page.locator("#progress")).to_contain_text("Errors found")
    expect(page.locator(".tile", has_text="val/d")).to_contain_text("damaged-image")
    page.click("#by-class >> text=dog")
    page.select_option("#sort", "large")
    expect_names(page, "val/c", "train/b")
    page.reload()
    expect_names(page, "val/c", "train/b")
    page.click("#by-split >> text=train")
    expect_names(page, "train/b")
    page.go_back()
    page.fill("#search", "VAL/")
    expect_names(page, "val/c")
    page.goto(viewer.address + "#finding=value-out-of-range")
    expect_names(page, "train/b")
    assert contents("data") == before


def held_back(page, path):
    """The next answer is made at once, but reaches the page only at `release`."""
    made = []
    page.route(f"**/{path}", lambda route: made.append((route, route.fetch())), times=1)

    def wait():
        wait_until(lambda: page.evaluate("0") or made)  # Playwright works only while it is called.

    def release():
        ((route, response),) = made
        with page.expect_request_finished(lambda request: request == route.request):
            route.fulfill(response=response)
        page.evaluate("fetch('progress').then(answer => answer.json())")  # The page has read it.

    return wait, release


def test_checks_that_end_between_two_requests_still_give_their_result(view, visit):
    viewer = view(small_set(), examined=False)
    page = visit(viewer)
    expect_names(page, "train/a", "train/b", "val/c", "val/d")

    def end_the_checks(route):
        viewer.examine()
        route.continue_()

    page.route("**/overview", end_the_checks, times=1)
    viewer.catalog.version += 1
    expect(page.locator("#progress")).to_contain_text("Errors found")


def test_an_overview_never_says_done_with_the_findings_of_before(view, monkeypatch):
    viewer = view(small_set(), examined=False)
    with monkeypatch.context() as patch:
        patch.setattr(summary, "dataset_line", lambda _: viewer.examine() or "")
        overview = answer(viewer, "overview")
    assert overview["busy"] and not overview["kinds"]
    overview = answer(viewer, "overview")
    assert not overview["busy"] and overview["kinds"]


@pytest.mark.parametrize(
    ("path", "state", "place", "text"),
    [
        ("cards", "#search=train/b", ".tile", "value-out-of-range"),
        ("items/0?*", "#item=0", "#twins", "val/c"),
    ],
)
def test_a_late_answer_does_not_replace_a_newer_one(view, visit, path, state, place, text):
    viewer = view(small_set(), examined=False)
    page = visit(viewer, "#search=nothing")
    expect(page.locator("#nothing")).to_be_visible()
    wait, release = held_back(page, path)
    page.goto(viewer.address + state)
    wait()
    viewer.examine()
    expect(page.locator("#progress")).to_contain_text("Errors found")
    expect(page.locator(place)).to_contain_text(text)
    release()
    assert text in page.inner_text(place)


def test_an_address_that_changes_while_the_page_starts_is_followed(view, visit):
    viewer = view(small_set())
    page = visit(viewer)
    expect_names(page, "train/a", "train/b", "val/c", "val/d")
    wait, release = held_back(page, "list")
    page.reload()
    wait()
    page.goto(viewer.address + "#split=val")
    release()
    expect_names(page, "val/c", "val/d")


def test_an_arrow_key_enters_the_grid_but_does_not_leave_the_search(view, visit):
    page = visit(view(small_set()))
    expect_names(page, "train/a", "train/b", "val/c", "val/d")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tile a", has_text="train/a")).to_be_focused()
    page.click("#by-split >> text=val")
    expect_names(page, "val/c", "val/d")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".tile a", has_text="val/c")).to_be_focused()
    page.press("#search", "ArrowLeft")
    expect(page.locator("#search")).to_be_focused()


def test_one_item_is_zoomed_read_and_left_by_keyboard(view, visit):
    page = visit(view(small_set()))
    expect_names(page, "train/a", "train/b", "val/c", "val/d")
    press(page.locator(".tile a").first)
    expect(page.locator("#twins")).to_contain_text("val/c")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#name")).to_have_text("train/b")
    stray = pixel(page, 3, 5)
    page.mouse.move(stray["left"], stray["top"])
    expect(page.locator("#pointer")).to_have_text("x=3, y=5: no class (value 9)")
    assert stray["color"][:3] == [255, 0, 255] and pixel(page, 4, 5)["color"][3] == 0
    fitted = page.inner_text("#fit")
    page.mouse.wheel(0, -300)
    expect(page.locator("#fit")).not_to_have_text(fitted)
    assert pixel(page, 3, 5)["left"] == pytest.approx(stray["left"], abs=3)
    page.mouse.down()
    page.mouse.move(stray["left"] + 60, stray["top"])
    page.mouse.up()
    assert pixel(page, 3, 5)["left"] == pytest.approx(stray["left"] + 60, abs=3)
    page.keyboard.press("0")
    page.locator("#opacity").fill("100")
    assert pixel(page, 12, 5)["color"][3] == 255
    page.locator("#legend label", has_text="cat").click()
    page.locator("#stage").hover()
    assert pixel(page, 12, 5)["color"][3] == 0 and pixel(page, 28, 5)["color"][3] == 255
    page.keyboard.press("Escape")
    expect(page.locator(".tile a", has_text="train/b")).to_be_focused()
    for key in ("End", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#findings")).to_contain_text("damaged-image")


def test_marked_and_shown_names_are_lists_that_other_commands_take(view, visit):
    page = visit(view(small_set()), "#split=val")
    expect_names(page, "val/c", "val/d")
    press(page.locator(".tile a").first, "ArrowRight")
    page.keyboard.press("m")
    page.reload()
    page.click("#open-lists")
    for name in ("marked", "shown"):
        with page.expect_download() as download:
            page.click(f"#download-{name}")
        download.value.save_as(download.value.suggested_filename)
    assert [i.key for i in open_masks("data", include="@shown.txt", exclude="@marked.txt")] == [
        "masks/val/c"
    ]
    page.keyboard.press("Escape")
    page.click("#by-mark button")
    expect_names(page, "val/d")


def test_predictions_lead_from_the_matrix_to_files_and_doubtful_labels_come_first(view, visit):
    pairs = {
        "edge": (stripes(0, 1, 1, 1), stripes(0, 0, 0, 1)),
        "same": (stripes(0, 1, 2), stripes(0, 1, 2)),
        "taken": (stripes(0, 0, 0, 0, 0, 0, 0, 1), stripes(0, 0, 0, 0, 0, 0, 0, 2)),
        "unlabeled": (stripes(0, 0, 0, 1), stripes(2, 0, 0, 1)),
    }
    for name, (truth, other) in pairs.items():
        save(f"truth/{name}.png", truth)
        save(f"other/{name}.png", other)
        photo(f"photos/{name}.jpg")
    page = visit(view("truth", "other", palette=NAMES, images="photos"))
    expect_names(page, "unlabeled", "taken", "edge", "same")
    expect(page.locator(".tile", has_text="unlabeled")).to_contain_text("unlabeled dog?")
    page.click("#open-scores")
    page.click("#matrix button[value='1>0']")
    expect_names(page, "edge")
    page.click(".tile a")
    expect(page.locator(".pane.difference")).to_be_visible()
    shown = [pixel(page, x, 12, "difference")["color"][3] > 0 for x in (4, 12, 20, 28)]
    assert shown == [False, True, True, False]
    place = pixel(page, 12, 12, "predicted")
    page.mouse.move(place["left"], place["top"])
    expect(page.locator("#pointer")).to_contain_text("cat (value 1), predicted as background")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_names_stay_text_and_80_classes_fit_in_360_pixels(view, visit, scheme):
    label = '"><img src=x id=bold><b id=bold>{{7*7}}'
    name = "&amp; '<i id=bold>" if os.name != "nt" else "&amp; '"
    others = [shape(f"kind {number}", [[20, 2], [30, 2], [30, 9]]) for number in range(79)]
    labelme(f"in{name}/{name}.json", *others, shape(label), shape(label, [[1, 1]]))
    page = visit(view(f"in{name}", f"in{name}"), width=360, color_scheme=scheme)
    expect(page.locator("#legend")).to_contain_text(label)
    expect(page.locator("#findings")).to_contain_text(label)
    assert (
        page.inner_text("#name") == name
        and page.evaluate(CONTRAST.replace("(texts)", "('aside :is(p, span), header *')")) >= 4.5
    )
    assert page.evaluate("document.querySelector('#item').scrollWidth") <= 360
    page.click("#close")
    page.click("#open-filters")
    page.fill("#class-search", "bold")
    page.click("#by-class button:visible")
    expect(page.locator("#chips")).to_contain_text(label)
    assert page.evaluate("document.querySelector('#browse').scrollWidth") <= 360
    page.click("#open-scores")
    expect(page.locator("#score-table")).to_contain_text(label)
    assert page.locator("#bold").count() == 0


def test_only_the_cards_near_the_window_exist(view, visit):
    data = Path(save("in/0000.png", stripes(0, 1))).read_bytes()
    for number in range(2000):
        Path(f"in/{number:04}.png").write_bytes(data)
    page = visit(view("in", examined=False))
    expect(page.locator("#count")).to_have_text("2,000 images")
    page.locator(".tile a").first.press("End")
    expect(page.locator(".tile a:focus")).to_contain_text("1999")
    assert page.locator(".tile").count() < 40


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_the_command_prints_its_address_opens_it_and_stops_at_ctrl_c():
    opener = write("opener.py", "import sys\nprint('opened', sys.argv[1], flush=True)")
    environment = os.environ | {"BROWSER": f"{sys.executable} {opener} %s"}
    with start("view", small_set(), "--find", "val/c", env=environment) as process:
        try:
            *_, address, opened = (process.stdout.readline().strip() for _ in range(4))
        finally:
            process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "Stopped.\n"
    assert address.endswith("/#search=val%2Fc&item=2") and opened == f"opened {address}"


def test_a_busy_port_and_a_flag_for_predictions_are_refused():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = cli(f"view {small_set()} --port {busy.getsockname()[1]}")
    assert result.exit_code == 2 and "cannot be used" in result.stderr
    assert "only with PREDICTIONS" in cli("view data --min-score 0.5").stderr


def test_a_volume_opens_at_the_slice_that_matters_and_steps_through_the_others(view, visit):
    predicted = organs()
    predicted[14:18, 2:5, 7] = 1
    volume("predicted/case_0.nii.gz", predicted)
    assert answer(view(cases(number=1)), "items/0")["slice"]["number"] in range(2, 5)
    page = visit(view("data", "predicted"))
    expect(page.locator("#slice-number")).to_have_text("Slice 7")
    expect(page.locator("#paths")).to_contain_text("HD95 in mm")
    # The file's y points to the front, which is shown at the top. A voxel is 0.8 by 1.1 mm.
    assert answer(view("data"), "items/0")["size"] == [20, 22]
    place = page.evaluate(PIXEL, ["predicted", 15, 17])
    page.mouse.move(place["left"], place["top"])
    expect(page.locator("#pointer")).to_contain_text("x=15, y=3: background")
    expect(page.locator("#pointer")).to_contain_text("predicted as class_1")
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    expect(page.locator("#slice-number")).to_have_text("Slice 4")
    page.locator("#slice").fill("0")
    expect(page.locator("#slice-number")).to_have_text("Slice 0")

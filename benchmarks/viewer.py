"""`maskconv view` in Chromium: the first pictures, the next image, scrolling and memory.

Run `python -m benchmarks.viewer`. It needs playwright and Chromium.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks import data
from benchmarks.measure import watch_memory

_DISTINCT = 200
_ROW_OF_PICTURES = "() => [...document.images].filter(image => image.naturalWidth).length >= 4"
# From a key to the frame after the one that shows the next image.
_STEP = """() => new Promise(done => {
  const began = performance.now(), frame = requestAnimationFrame;
  const observer = new MutationObserver(() => {
    observer.disconnect();
    frame(() => frame(() => done(performance.now() - began)));
  });
  observer.observe(document.querySelector("#stage"), { childList: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
})"""
_SCROLL = """async () => {
  const scroller = document.querySelector("#scroller"), gaps = [];
  scroller.scrollTop = scroller.scrollHeight / 2;
  for (let last = await new Promise(requestAnimationFrame); gaps.length < 300; ) {
    scroller.scrollTop += 30;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""


def _dataset(work: Path, total: int, size: tuple[int, int], photos: Path) -> Path:
    """Index masks with a palette. Links repeat the masks, and the photos if there are too few."""

    def build(folder: Path) -> None:
        data.PALETTE.save(folder / "palette.yml")
        masks, images, own = folder / "masks", folder / "images", sorted(photos.iterdir())
        masks.mkdir()
        images.mkdir()
        for number in range(total):
            (images / f"{number:06}.jpg").hardlink_to(own[number % len(own)])
            path = masks / f"{number:06}.png"
            if number < _DISTINCT:
                Image.fromarray(data.street(number, size, 20)).save(path)
            else:
                path.hardlink_to(masks / f"{number % _DISTINCT:06}.png")

    return data.kept(work / f"viewed-{total}", build)


@contextmanager
def _viewing(folder: Path, page: Page) -> Iterator[list[int]]:
    """It gives the peak memory of the command with its workers, so far."""
    words = [sys.executable, "-m", "maskconv", "view", folder, "--no-browser", "--port", "0"]
    peak, began = [0], time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        threading.Thread(target=watch_memory, args=(process.pid, peak), daemon=True).start()
        try:
            address = next(line for line in process.stdout if "http://" in line).strip()
            printed = time.perf_counter() - began
            page.goto(address)
            page.wait_for_function(_ROW_OF_PICTURES, polling=20)
            shown = time.perf_counter() - began
            print(f"  the address after {printed:.2f} s, the first pictures after {shown:.2f} s")
            yield peak
        finally:
            process.terminate()


def _in_ms(times: list[float]) -> str:
    slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return f"median {statistics.median(times):.0f} ms, 95% within {slow:.0f} ms"


def _steps(page: Page) -> None:
    page.click(".tile a")
    page.wait_for_selector("canvas")
    times = []
    for _ in range(12):
        time.sleep(0.25)
        times.append(page.evaluate(_STEP))
    page.keyboard.press("Escape")
    print(f"  the next image: {_in_ms(times)} (then: {page.inner_text('#progress')})")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.viewer", description=__doc__)
    parser.add_argument("--work", type=Path, default="out/bench", help="Where the data is kept.")
    parser.add_argument("--only", type=int, choices=(10_000, 100_000))
    asked = parser.parse_args()
    sets = {
        10_000: ((640, 480), data.vga_photo, _DISTINCT),
        100_000: ((160, 120), data.small_photo, 100_000),
    }
    folders = {
        total: _dataset(asked.work, total, size, data.files(asked.work, photo, distinct))
        for total, (size, photo, distinct) in sets.items()
        if asked.only in (None, total)
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(1_800_000)
        for total, folder in folders.items():
            print(f"{total:,} images", flush=True)
            began = time.perf_counter()
            with _viewing(folder, page) as peak:
                _steps(page)
                page.wait_for_selector("#progress:not(:has-text('…'))")
                print(f"  all checks done after {time.perf_counter() - began:.0f} s")
                print(f"  a frame while scrolling: {_in_ms(page.evaluate(_SCROLL))}")
                print(f"  at most {peak[0] / 1e6:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()

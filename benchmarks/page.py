"""Measure the web page in Chromium: the time to the first tiles, and the size of the DOM."""

import shutil
import statistics
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.harness import Setup
from benchmarks.scale import generate_query_texts
from benchmarks.server import run_server
from benchmarks.synthetic import get_or_create_synthetic_library
from semblant import Library
from semblant.media.samples import list_sample_photographs
from semblant.storage.previews import store_preview

if TYPE_CHECKING:
    from playwright.sync_api import Page

_DEFAULT_LIBRARY_SIZE = 100_000
_QUERY_COUNT = 12  # of each type; the first is a warm-up
_CACHED_HIT_COUNT = 100  # for each query
_THUMBNAIL_PIXELS = 480
_SCROLL_STEP_COUNT = 300
_JUMP_COUNT = 10
_IDLE_SECONDS = 0.4  # between measurements, for the page's background requests

# Calls `start`, and resolves to the milliseconds of its search request, and until a frame has the
# first new thumbnail in the viewport and all of them.
_TIMER_SCRIPT = """window.measureTiles = async (start) => {
  const oldTiles = new Set(document.querySelectorAll(".tile"));
  const listImages = () => [...document.querySelectorAll(".tile")]
    .filter((tile) => {
      const { top, bottom } = tile.getBoundingClientRect();
      return !oldTiles.has(tile) && bottom > 0 && top < innerHeight;
    })
    .map((tile) => tile.querySelector("img"));
  const isLoaded = (image) => image?.classList.contains("loaded");
  const waitUntil = async (predicate) => {
    while (!predicate()) {
      if (performance.now() - startTime > 30000) throw new Error("No new thumbnails within 30 s");
      await new Promise(requestAnimationFrame);
    }
    return performance.now() - startTime;
  };
  performance.clearResourceTimings();
  const startTime = performance.now();
  start();
  const first = await waitUntil(() => listImages().some(isLoaded));
  const all = await waitUntil(() => listImages().every(isLoaded));
  const requests = performance.getEntriesByType("resource");
  return [requests.find(({ name }) => name.includes("api/search")).duration, first, all];
}"""
_SEARCH_SCRIPT = """(query) => measureTiles(() => {
  document.getElementById("search-input").value = query;
  document.getElementById("search").requestSubmit();
})"""
_NEXT_YEAR_SCRIPT = """() => measureTiles(() => {
  const event = new KeyboardEvent("keydown", { key: "PageDown" });
  document.querySelector(".scrubber").dispatchEvent(event);
})"""
# Scrolls by screens, and resolves to the number of pictures passed and the largest element count.
_SCROLL_SCRIPT = """async (stepCount) => {
  const links = new Set();
  let maxElementCount = 0;
  for (let step = 0; step < stepCount; ) {
    const previousY = scrollY;
    scrollBy(0, innerHeight);
    if (scrollY > previousY) step += 1;
    await new Promise(requestAnimationFrame);
    for (const link of document.querySelectorAll(".tile a")) links.add(link.href);
    maxElementCount = Math.max(maxElementCount, document.querySelectorAll("*").length);
    if (document.querySelector(".results-footer > .muted")) break; // the end of the results
  }
  return [links.size, maxElementCount];
}"""


def run_suite(setup: Setup) -> None:
    """Measure the page on a copy of a synthetic library of each size."""
    texts = list(generate_query_texts(setup.data))[:_QUERY_COUNT]
    for size in setup.library_sizes or [_DEFAULT_LIBRARY_SIZE]:
        library_path = setup.scratch / str(size)
        shutil.copytree(get_or_create_synthetic_library(setup, size), library_path)
        print(f"\nThe page on {size:,} pictures")
        measure_page(library_path, texts)


def measure_page(library_path: Path, texts: list[str]) -> None:
    """Serve the library at `library_path`, and print the measurements for the queries `texts`."""
    from playwright.sync_api import sync_playwright

    conditions = [
        f"person >= {index % 4} and rating >= {index // 4}" for index in range(len(texts))
    ]
    _cache_thumbnails(library_path, texts + conditions)
    with run_server(library_path) as (address, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.add_init_script(_TIMER_SCRIPT)
        url = f"http://{address}/"
        while page.request.get(f"{url}api/status").json()["indexing"]["running"]:
            time.sleep(1)
        print(f"{'Medians, ms':44}{'search':>8}{'first':>8}{'ratio':>8}{'all visible':>13}")
        for cache_name in ("server", "browser"):  # the first round fills the browser's cache
            page.goto(url)
            for title, queries in (("words", texts), ("a condition", conditions)):
                rows = [_measure_step(page, _SEARCH_SCRIPT, query) for query in queries]
                _print_medians(f"{title}, thumbnails in the {cache_name}", rows[1:])
            page.goto(url)
            page.get_by_role("slider").wait_for()
            rows = [_measure_step(page, _NEXT_YEAR_SCRIPT) for _ in range(_JUMP_COUNT)]
            _print_medians(f"a jump by a year, thumbnails in the {cache_name}", rows)
        for title, query in (("the timeline", ""), ("a search", "?q=people")):
            page.goto(url + query)
            page.locator(".tile").first.wait_for()
            picture_count, element_count = page.evaluate(_SCROLL_SCRIPT, _SCROLL_STEP_COUNT)
            print(f"  {picture_count:,} tiles of {title}: at most {element_count:,} elements")


def _cache_thumbnails(library_path: Path, queries: list[str]) -> None:
    """Store sample photographs as the thumbnails of the hits of `queries`, and of each year."""
    with Library(library_path) as library:
        jpegs = [library.preview(path).jpeg for path in list_sample_photographs()]
        searches: list[dict[str, Any]] = [
            {"text": text, "where": where, "cutoff": cutoff}
            for text, where in map(library.interpret, queries)
            for cutoff in (True, False)
        ]
        offset = 0
        for each in library.count_by_month():
            if offset == 0 or str(each.month).endswith("-12"):
                searches.append({"sort": "date", "offset": max(0, offset - _CACHED_HIT_COUNT // 2)})
            offset += each.pictures
        for search in searches:
            for hit in library.search(**search, limit=_CACHED_HIT_COUNT):
                jpeg = jpegs[hit.id % len(jpegs)]
                store_preview(library_path, bytes.fromhex(hit.digest), _THUMBNAIL_PIXELS, jpeg)


def _measure_step(page: "Page", script: str, argument: str | None = None) -> list[float]:
    """Return the times that `measureTiles` gives for `script`, once the page is idle."""
    time.sleep(_IDLE_SECONDS)
    return page.evaluate(script, argument)


def _print_medians(title: str, rows: list[list[float]]) -> None:
    search_ms, first_ms, all_ms = map(statistics.median, zip(*rows, strict=True))
    ratio = statistics.median(row[1] / row[0] for row in rows)
    print(f"  {title:42}{search_ms:8.0f}{first_ms:8.0f}{ratio:7.2f}x{all_ms:13.0f}")
